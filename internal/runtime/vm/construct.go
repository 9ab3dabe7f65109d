package vm

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A tableSample is a recent table of a constructor. What it has grown to sizes
// the next ones.
type tableSample struct {
	table *object.Table
	site  *object.Instr
	room  int // what it was given by roomAfter
}

// Room for more than this is not given to every table of a constructor, as most may have no use for it.
const maxHintedItems, maxHintedFields = 8, 24

// minLongList is the length from which a list is given the room that the one before it took.
// That is a runtime call, which a shorter one would not repay.
const minLongList = 65

func (s *State) learnSizes() {
	for i := range s.samples {
		s.learnSize(&s.samples[i])
	}
}

func (s *State) learnSize(sample *tableSample) {
	if sample.table == nil {
		return
	}
	t, old := sample.table, feedback.Sizes(sample.site.Aux.Load())
	items, fields := min(int(t.Len), maxHintedItems), min(len(s.Shapes.At(t.Shape).Fields), maxHintedFields)
	sizes := feedback.MakeSizes(max(items, old.Items()), max(fields, old.Fields())) | old&(feedback.LongList|feedback.VariousLists)
	if t.Len >= minLongList {
		sizes |= feedback.LongList
	}
	if sizes != old {
		sample.site.Aux.Store(uint32(sizes))
		sample.site.Word.Store(0) // its plan is out of date
	}
	*sample = tableSample{}
}

// TableSizes returns how many list items and string keys to make room for at the
// NewTable instruction in of p.
func TableSizes(p *object.Proto, in *object.Instr) (items, fields int) {
	t, more, hint := &p.Templates[in.D], &p.Source.Templates[in.D], feedback.Sizes(in.Aux.Load())
	return max(t.Items+int(min(more.MoreItems, 256)), hint.Items()), max(len(t.Keys)+int(more.MoreFields), hint.Fields())
}

// roomAfter returns the room for a list whose constructor, in, always makes long ones, or else 0. It is
// what the State's last list from there has grown to, such as the row before in a matrix.
//
// A hint must not decide whether a script fits its memory limit. So the room is one that growth
// would have led to, and the first list that does not use it ends the hints of its constructor.
func (s *State) roomAfter(last *tableSample, in *object.Instr) int {
	if last.site != in || !feedback.Sizes(in.Aux.Load()).AlwaysLong() {
		return 0
	}
	n := int(last.table.Len)
	if n < minLongList || n <= last.room/2 {
		in.Aux.Or(uint32(feedback.VariousLists))
		return 0
	}
	if s.deterministic { // a save has the room of each table
		return 0
	}
	return min(object.RoomFor(n), object.MaxHintedRoom)
}

func (s *State) newTable(p *object.Proto, in *object.Instr, values []Value) *object.Table {
	sample := &s.samples[heap.AddressOf(in)/object.InstrSize%uintptr(len(s.samples))]
	room := s.roomAfter(sample, in)
	s.learnSize(sample)
	items, fields := TableSizes(p, in)
	if items > maxHintedItems || s.memoryLimit() > 0 && !s.hasRoom(2*object.MaxHintedRoom*object.ItemSize) {
		room = 0
	}
	t := s.NewTable(max(items, room), fields)
	*sample, s.sampled = tableSample{t, in, room}, true
	template := &p.Templates[in.D]
	if len(template.Keys) == 0 {
		s.SetList(t, 1, values)
		return t
	}
	if template.Items > 0 {
		var items, fields [bytecode.MaxTemplateItems]Value
		list, named := items[:0], fields[:0]
		for i, key := range p.Source.Templates[in.D].Keys {
			if key == bytecode.Positional {
				list = append(list, values[i])
			} else {
				named = append(named, values[i])
			}
		}
		s.SetList(t, 1, list)
		values = named
	}
	shape := template.Shape.Load()
	if shape == nil {
		if shape = s.ShapeOf(p.Unit.Transitions(), template.Keys); shape == nil {
			s.FillByKey(t, p.Unit.Transitions(), template.Keys, values)
			return t
		}
		template.Shape.Store(shape)
	}
	s.Fill(t, shape, values)
	return t
}

// The plan of a table is all that the generated interpreter needs to know to perform a NewTable. Its
// low 16 bits are the table's shape, and these are where the other parts begin.
const (
	PlanFields     = 16 // the room for slots
	PlanItems      = 24 // the room for items
	PlanPositional = 32 // a bit for each value that is an item; the last stands for all later ones
)

// unplannedTables is how many tables a constructor makes without outgrowing its sizes before
// it gets a plan. After that only a few of its tables are sampled.
const unplannedTables = 3

// planTable is for the NewTable in, which has just made t.
func planTable(p *object.Proto, in *object.Instr, t *object.Table) {
	// Until there is a plan, its place counts the tables, above a shape that no table has.
	word, template := in.Word.Load(), &p.Templates[in.D]
	if object.ShapeID(word) != object.NoShape || word>>PlanFields > unplannedTables || feedback.Sizes(in.Aux.Load()).AlwaysLong() {
		return
	}
	items, fields := TableSizes(p, in)
	itemBytes, _ := object.InlineItemBytes(items)
	fits := t.ItemRoom() == items && int(t.SlotCap) == fields && 8*int(t.Small) == int(itemBytes)+fields*object.ValueSize
	hasShape := len(template.Keys) == 0 || template.Shape.Load() != nil && (template.Items == 0 || in.C < 64-PlanPositional)
	if word>>PlanFields < unplannedTables || !fits || !hasShape {
		in.Word.Store(word + 1<<PlanFields)
		return
	}
	shape, positional := object.EmptyShape, ^uint64(0)
	if len(template.Keys) > 0 {
		shape, positional = template.Shape.Load().ID, 0
		for i, key := range p.Source.Templates[in.D].Keys {
			if key == bytecode.Positional {
				positional |= 1 << i
			}
		}
	}
	in.Word.Store(uint64(shape) | uint64(fields)<<PlanFields | uint64(items)<<PlanItems | positional<<PlanPositional)
}

func (s *State) newClosure(h *header, p *object.Proto) Value {
	upvalues := p.Source.Upvalues
	c := s.NewClosure(p, len(upvalues))
	for i := range upvalues {
		if u := &upvalues[i]; u.InParent {
			c.SetBox(i, h.reg(u.Index).Box())
		} else {
			c.SetBox(i, h.function().Box(int(u.Index)))
		}
	}
	return c.Value()
}
