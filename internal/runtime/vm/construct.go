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
}

// Larger tables are too various to allocate ahead for.
const maxHintedItems, maxHintedFields = 8, 24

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
	if items > old.Items() || fields > old.Fields() {
		sample.site.Aux.Store(uint32(feedback.MakeSizes(max(items, old.Items()), max(fields, old.Fields()))))
	}
	*sample = tableSample{}
}

// TableSizes returns how many list items and string keys to make room for at the
// NewTable instruction in of p.
func TableSizes(p *object.Proto, in *object.Instr) (items, fields int) {
	t, more, hint := &p.Templates[in.D], &p.Source.Templates[in.D], feedback.Sizes(in.Aux.Load())
	return max(t.Items+int(min(more.MoreItems, 256)), hint.Items()), max(len(t.Keys)+int(more.MoreFields), hint.Fields())
}

func (s *State) newTable(p *object.Proto, in *object.Instr, values []Value) *object.Table {
	sample := &s.samples[heap.AddressOf(in)/object.InstrSize%uintptr(len(s.samples))]
	s.learnSize(sample)
	t := s.NewTable(TableSizes(p, in))
	*sample, s.sampled = tableSample{t, in}, true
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
