package stackmap

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// An Encoder makes the maps of one Code. Its zero value is ready to use.
type Encoder struct {
	out       bitWriter
	runs      []run
	constants pool[int64]
	protos    pool[*object.Proto]
	shapes    pool[*object.Shape]

	grid   grid // as a decoder will have it
	offset int  // of the last safepoint
	// runEnd is the length of out at which a new run starts.
	runEnd int
	// nextRow and nextColumn follow the last edit. nextColumn is 0 if the row has had none.
	row, nextRow, nextColumn int
	frames                   []*VirtualFrame
}

// A run ends when it has minRunBytes, and runGrowth times those of its first safepoint,
// which is the only one to be written in full.
const minRunBytes, runGrowth = 256, 6

// A pool numbers distinct values in the order that they come.
type pool[T comparable] struct {
	values  []T
	indexes map[T]uint32
}

func (p *pool[T]) index(v T) uint32 {
	i, known := p.indexes[v]
	if !known {
		if p.indexes == nil {
			p.indexes = map[T]uint32{}
		}
		i = uint32(len(p.values))
		p.indexes[v], p.values = i, append(p.values, v)
	}
	return i
}

// Constant returns a Location that always holds word.
func (e *Encoder) Constant(word int64) Location {
	if uint64(word) < 1<<16 {
		return Location(word) << kindBits // the kind immediate is 0
	}
	return Location(e.constants.index(word))<<kindBits | inPool
}

// Add encodes the safepoint at offset, which must be above those so far. It does not keep state.
func (e *Encoder) Add(offset int, state *FrameState) {
	if len(e.runs) == 0 {
		e.protos.index(nil)
		e.shapes.index(nil)
	}
	starts := len(e.out.bytes) >= e.runEnd
	if starts {
		e.out.align()
		e.runs, e.offset = append(e.runs, run{offset: int32(offset), start: int32(len(e.out.bytes))}), offset
		e.grid.clear()
	}
	e.frames = e.frames[:0]
	for f := state.Frame; f != nil; f = f.Parent {
		e.frames = append(e.frames, f)
	}
	slices.Reverse(e.frames)

	// Edits must come in the order of the rows.
	e.nextRow = 0
	e.state(offset-e.offset, state)
	if state.Open != nil {
		e.open(state.Open)
	}
	for i := range max(len(e.frames), len(state.Objects)) {
		if i < len(e.frames) {
			e.frame(i, e.frames[i])
		}
		if i < len(state.Objects) {
			e.object(i, state.Objects[i])
		}
	}
	e.out.number(0, skipOrder)

	r := &e.runs[len(e.runs)-1]
	r.safepoints++
	if e.offset = offset; starts {
		e.runEnd = int(r.start) + max(minRunBytes, runGrowth*(len(e.out.bytes)-int(r.start)))
	}
}

// Finish gives c the maps. It is the last call.
func (e *Encoder) Finish(c *Code) {
	e.out.align()
	c.maps = encoded{
		bytes: slices.Concat(e.out.bytes, make([]byte, readAhead)), runs: slices.Clone(e.runs),
		constants: slices.Clone(e.constants.values), protos: slices.Clone(e.protos.values), shapes: slices.Clone(e.shapes.values),
	}
}

func flag(set bool, bit uint32) uint32 {
	if set {
		return bit
	}
	return 0
}

func (e *Encoder) state(distance int, s *FrameState) {
	row := e.beginRow(stateRow, stateSpeculatedProto+1)
	var speculated uint32
	if s.SpeculatedAt != s.Frame.Position {
		speculated = 1 + e.protos.index(s.SpeculatedAt.Proto)
		e.set(row, stateSpeculatedPC, uint32(s.SpeculatedAt.PC))
	}
	e.set(row, stateReason, uint32(s.Reason))
	e.set(row, stateDistance, uint32(distance))
	e.set(row, stateSteps, uint32(s.Steps))
	e.set(row, stateAge, uint32(s.Age))
	e.set(row, stateFrames, uint32(len(e.frames)))
	e.set(row, stateObjects, uint32(len(s.Objects)))
	e.set(row, stateFlags, flag(s.After, isAfter)|flag(s.Open != nil, hasOpen)|flag(s.LandingPad, hasLandingPad))
	e.set(row, stateSpeculatedProto, speculated)
	e.endRow()
}

func (e *Encoder) open(o *Open) {
	row := e.beginRow(openRow, openValues+len(o.Values))
	e.set(row, openTail, uint32(o.Tail))
	e.set(row, openLength, uint32(o.Values.Len()))
	e.setValues(row, openValues, o.Values)
	e.endRow()
}

func (e *Encoder) frame(depth int, f *VirtualFrame) {
	live := f.Registers()
	varArgs := f.Values[2*(FirstRegisterValue+live.Len()):]
	row := e.beginRow(frameRow(depth), varArgColumn(f.Proto)+len(varArgs))
	e.set(row, framePC, uint32(f.PC))
	e.set(row, frameFlags, flag(f.After, isAfter)|flag(f.StackVarArgs, hasStackVarArgs))
	if e.protos.values[row[frameProto]] != f.Proto { // which saves most lookups
		e.set(row, frameProto, e.protos.index(f.Proto))
	}
	e.set(row, frameVarArgs, uint32(varArgs.Len()))
	e.setValues(row, frameValues, f.Values[:2*FirstRegisterValue])
	rest := f.Values[2*FirstRegisterValue:]
	for r := range live.All() {
		column := registerColumn(int(r))
		e.set(row, column, uint32(rest[0]))
		e.set(row, column+1, uint32(rest[1]))
		rest = rest[2:]
	}
	e.setValues(row, varArgColumn(f.Proto), varArgs)
	e.endRow()
}

func (e *Encoder) object(index int, o *Object) {
	row := e.beginRow(objectRow(index), objectValues+len(o.Values))
	e.set(row, objectID, uint32(o.ID))
	e.set(row, objectKind, uint32(o.Kind))
	e.set(row, objectShape, e.shapes.index(o.Shape))
	e.set(row, objectProto, e.protos.index(o.Proto))
	e.set(row, objectLength, uint32(o.Values.Len()))
	e.setValues(row, objectValues, o.Values)
	e.endRow()
}

func (e *Encoder) beginRow(i, columns int) []uint32 {
	e.row, e.nextColumn = i, 0
	return e.grid.row(i, columns)
}

func (e *Encoder) endRow() {
	if e.nextColumn > 0 {
		e.out.number(0, skipOrder)
	}
}

func (e *Encoder) setValues(row []uint32, first int, values Values) {
	for i, l := range values {
		e.set(row, first+i, uint32(l))
	}
}

// set must be called in the order of the columns.
func (e *Encoder) set(row []uint32, column int, n uint32) {
	if row[column] != n {
		e.edit(row, column, n)
	}
}

func (e *Encoder) edit(row []uint32, column int, n uint32) {
	if e.nextColumn == 0 {
		e.out.number(uint32(1+e.row-e.nextRow), skipOrder)
		e.nextRow = e.row + 1
	}
	if column < e.nextColumn {
		panic("the columns of a stack map are out of order")
	}
	e.out.number(uint32(1+column-e.nextColumn), skipOrder)
	if column == 0 {
		d := int32(n - row[0])
		e.out.number(uint32(d<<1^d>>31), pcOrder) // the sign goes in the low bit
	} else {
		e.out.number(n, cellOrder)
	}
	row[column], e.nextColumn = n, column+1
}
