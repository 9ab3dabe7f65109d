package build

import (
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A marker notes which line each value comes from, for code that stores a
// stackmap.LineMarker at each. The stores go in after the passes, so that a profile is
// of the code that would have run without one.
type marker struct {
	stackmap.LineTable
	lines   map[lineKey]int32 // indexes in Lines
	byValue []int32           // likewise, plus 1
}

type lineKey struct {
	parent *stackmap.VirtualFrame
	proto  *object.Proto
	line   int
}

func (m *marker) lineOf(f *activation) int32 {
	at := &stackmap.VirtualFrame{Position: stackmap.Position{Proto: f.proto, PC: f.pc}}
	if f.caller != nil {
		parent := m.lineOf(f.caller)
		at.Parent = m.Lines[parent]
	}
	key := lineKey{at.Parent, f.proto, at.Line()}
	i, known := m.lines[key]
	if !known {
		i = int32(len(m.Lines))
		m.lines[key], m.Lines = i, append(m.Lines, at)
	}
	return i
}

func (m *marker) note(v *ir.Value, f *activation) {
	if f == nil || v.Op == ir.Callee || v.Op == ir.CountWord || v.Op == ir.Param || v.Op == ir.Result || v.Op == ir.Phi || v.Op == ir.Jump {
		return
	}
	if short := int(v.ID) + 1 - len(m.byValue); short > 0 {
		m.byValue = append(m.byValue, make([]int32, short)...)
	}
	m.byValue[v.ID] = m.lineOf(f) + 1
}

func (m *marker) noteFailedInline(f *activation, callee *object.Proto, why stackmap.InlineFailure) {
	r := stackmap.FailedInline{Position: stackmap.Position{Proto: f.proto, PC: f.pc}, Callee: callee, Why: why}
	if !slices.Contains(m.FailedInlines, r) {
		m.FailedInlines = append(m.FailedInlines, r)
	}
}

// Instrument adds the stores of line markers to the optimized Func, if a profile was being taken
// as it was built. reserve returns the first of n new line markers.
func (g *Graph) Instrument(reserve func(n int) stackmap.LineMarker) {
	m := g.marker
	if m == nil {
		return
	}
	marks := m.LineTable
	marks.First = reserve(len(m.Lines))
	g.code.LineTable, g.code.Instrumented = &marks, true

	f := g.Func
	last := make([]int32, f.NumBlocks()) // the line stored at the end of each block, or 0
	for _, block := range f.Blocks {
		stored := int32(0)
		if preds := block.Preds; len(preds) > 0 && !slices.ContainsFunc(preds, func(p *ir.Block) bool { return last[p.ID] != last[preds[0].ID] }) {
			stored = last[preds[0].ID]
		}
		values := block.Values
		block.Values = nil
		for i, v := range values {
			if line := m.of(v); line != 0 && line != stored && m.worthMarking(values[i:]) {
				mark := f.Const(int64(marks.First) + int64(line) - 1)
				block.Append(f.NewValue(ir.Store32, ir.Void, int64(unsafe.Offsetof(abi.Context{}.LineMarker)), mark, f.Context()))
				stored, g.markBytes = line, g.markBytes+markSize
			}
			if block.Append(v); v.Op.Has(ir.RunsCode) {
				stored = 0
			}
		}
		last[block.ID] = stored
	}
}

func (m *marker) of(v *ir.Value) int32 {
	if int(v.ID) >= len(m.byValue) || v.Op == ir.Phi {
		return 0
	}
	return m.byValue[v.ID]
}

// worthMarking reports whether the line that values start with does more there than
// its line marker would cost. If not, its time counts for the line before.
func (m *marker) worthMarking(values []*ir.Value) bool {
	line := m.of(values[0])
	for i, v := range values {
		if other := m.of(v); other != 0 && other != line {
			break
		}
		if i == cheapLine || v.Op.Has(ir.RunsCode|ir.Leaf) || v.Op == ir.Div || v.Op == ir.Rem || v.Op == ir.FDiv || v.Op == ir.FSqrt {
			return true
		}
	}
	return false
}

// markSize is about the size of a store of a line marker, in bytes.
const markSize = 8

// cheapLine is the number of simple instructions that get no line marker.
const cheapLine = 1
