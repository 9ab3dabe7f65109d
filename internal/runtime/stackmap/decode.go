package stackmap

import (
	"sort"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
)

// A decodedCache holds the Safepoints of a Code that are in use. It is weak, so Go's
// collector empties it once nobody has any of them.
type decodedCache struct {
	current atomic.Pointer[weak.Pointer[decodedSafepoints]]
}

type decodedSafepoints struct {
	byOffset sync.Map // from int to *Safepoint
}

func (c *decodedCache) get() *decodedSafepoints {
	for {
		old := c.current.Load()
		if old != nil {
			if d := old.Value(); d != nil {
				return d
			}
		}
		if d := new(decodedSafepoints); c.current.CompareAndSwap(old, new(weak.Make(d))) {
			return d
		}
	}
}

// SafepointAt returns the safepoint whose return address is addr. While a caller holds
// that, all get the same one, so its frames can be compared by address. Any goroutine may
// call it.
func (c *Code) SafepointAt(addr uintptr) *Safepoint {
	cache, offset := c.decoded.get(), int(addr-c.Entry)
	known, ok := cache.byOffset.Load(offset)
	if !ok {
		point := c.decode(offset)
		point.cache, point.roots = cache, point.findRoots()
		known, _ = cache.byOffset.LoadOrStore(offset, point)
	}
	return known.(*Safepoint)
}

func (c *Code) decode(offset int) *Safepoint {
	runs := c.maps.runs
	if i := sort.Search(len(runs), func(i int) bool { return int(runs[i].offset) > offset }); i > 0 {
		d := c.startRun(runs[i-1])
		for range runs[i-1].safepoints {
			if d.advance(); d.offset == offset {
				return d.safepoint()
			}
		}
	}
	panic("tycho: a return address has no stack map")
}

// Safepoints yields all safepoints of c by rising offset, to be listed or checked.
func (c *Code) Safepoints(yield func(*Safepoint) bool) {
	for _, r := range c.maps.runs {
		d := c.startRun(r)
		for range r.safepoints {
			if d.advance(); !yield(d.safepoint()) {
				return
			}
		}
	}
}

type decoder struct {
	code   *Code
	in     bitReader
	grid   grid
	offset int
}

func (c *Code) startRun(r run) decoder {
	return decoder{code: c, in: bitReader{bytes: c.maps.bytes[r.start:]}, offset: int(r.offset)}
}

// advance applies the edits of the next safepoint.
func (d *decoder) advance() {
	skip := func() int { return int(d.in.number(skipOrder)) }
	for i, rows := -1, skip(); rows != 0; rows = skip() {
		i += rows
		row := d.grid.row(i, 32)
		for column, columns := -1, skip(); columns != 0; columns = skip() {
			if column += columns; column >= len(row) {
				row = d.grid.row(i, 2*column)
			}
			if column == 0 {
				n := d.in.number(pcOrder)
				row[0] += n>>1 ^ -(n & 1)
			} else {
				row[column] = d.in.number(cellOrder)
			}
		}
	}
	d.offset += int(d.grid.row(stateRow, stateDistance+1)[stateDistance])
}

// safepoint returns what the grid stands for.
func (d *decoder) safepoint() *Safepoint {
	row := d.grid.row(stateRow, stateSpeculatedProto+1)
	s := &FrameState{
		After: row[stateFlags]&isAfter != 0, LandingPad: row[stateFlags]&hasLandingPad != 0, Steps: int32(row[stateSteps]),
		Reason: feedback.Reason(row[stateReason]), Age: feedback.Age(row[stateAge]),
	}
	for depth := range int(row[stateFrames]) {
		s.Frame = d.frame(depth, s.Frame)
	}
	for i := range int(row[stateObjects]) {
		s.Objects = append(s.Objects, d.object(i))
	}
	if row[stateFlags]&hasOpen != 0 {
		open := d.grid.row(openRow, openValues)
		s.Open = &Open{Tail: Tail(open[openTail]), Values: d.appendValues(nil, openRow, openValues, int(open[openLength]))}
	}
	s.SpeculatedAt = s.Frame.Position
	if p := row[stateSpeculatedProto]; p != 0 {
		s.SpeculatedAt = Position{d.code.maps.protos[p-1], bytecode.PC(row[stateSpeculatedPC])}
	}
	return &Safepoint{Code: d.code, Offset: d.offset, State: s}
}

func (d *decoder) frame(depth int, parent *VirtualFrame) *VirtualFrame {
	i := frameRow(depth)
	row := d.grid.row(i, frameValues)
	f := &VirtualFrame{
		Parent: parent, Position: Position{d.code.maps.protos[row[frameProto]], bytecode.PC(row[framePC])},
		After: row[frameFlags]&isAfter != 0, StackVarArgs: row[frameFlags]&hasStackVarArgs != 0,
	}
	live, varArgs := f.Registers(), int(row[frameVarArgs])
	f.Values = d.appendValues(make(Values, 0, 2*(FirstRegisterValue+live.Len()+varArgs)), i, frameValues, FirstRegisterValue)
	for r := range live.All() {
		f.Values = d.appendValues(f.Values, i, registerColumn(int(r)), 1)
	}
	f.Values = d.appendValues(f.Values, i, varArgColumn(f.Proto), varArgs)
	return f
}

func (d *decoder) object(index int) *Object {
	row, m := d.grid.row(objectRow(index), objectValues), &d.code.maps
	return &Object{
		ID: ObjectID(row[objectID]), Kind: ObjectKind(row[objectKind]), Shape: m.shapes[row[objectShape]], Proto: m.protos[row[objectProto]],
		Values: d.appendValues(nil, objectRow(index), objectValues, int(row[objectLength])),
	}
}

// appendValues appends the n Lua values that start at a column of a row.
func (d *decoder) appendValues(to Values, row, column, n int) Values {
	for _, cell := range d.grid.row(row, column+2*n)[column:][:2*n] {
		to = append(to, Location(cell))
	}
	return to
}
