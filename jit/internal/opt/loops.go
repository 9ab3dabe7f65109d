package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file has what the passes over long loops share. Each adds blocks around a loop and asks
// u.flow only about the old ones, so it can go on to the next loop without a new analysis.

// A longLoop is one that the builder has marked, and that has the usual form: a single back edge, which polls.
type longLoop struct {
	*ir.Loop
	u          *unit
	blocks     []*ir.Block // as they were
	latch      *ir.Block
	mark, poll *ir.Value
}

func isMark(v *ir.Value) bool {
	return v.Op == ir.Poll && v.Aux == 0 && v.State.Map != nil && v.State.Map.Reason == feedback.Collector
}

func (u *unit) longLoops() (loops []*longLoop) {
	for _, l := range u.flow.Loops {
		h := l.Header
		mark := h.Values[len(h.Phis())]
		if !isMark(mark) || h.Cold || len(h.Preds) != 2 {
			continue
		}
		latch := h.Preds[1]
		if n := len(latch.Values); n >= 2 && latch.Values[n-2].Op == ir.Poll && latch.Values[n-2].Aux > 0 {
			blocks := slices.Clone(u.f.Blocks[slices.Index(u.f.Blocks, h) : slices.Index(u.f.Blocks, l.Last)+1])
			loops = append(loops, &longLoop{l, u, blocks, latch, mark, latch.Values[n-2]})
		}
	}
	return loops
}

func (l *longLoop) has(b *ir.Block) bool { return slices.Contains(l.blocks, b) }

// defines reports whether v may differ from one iteration to the next.
func (l *longLoop) defines(v *ir.Value) bool { return v.Block != nil && l.has(v.Block) }

func (l *longLoop) removeMark() {
	l.Header.Values = slices.DeleteFunc(l.Header.Values, isMark)
}

// wrap makes a new header for the loop, with a phi for each of the old header's. That is left with no
// predecessors, and its phis with no arguments.
func (l *longLoop) wrap() (header *ir.Block, outer map[*ir.Value]*ir.Value) {
	old := l.Header
	header, outer = l.u.f.NewBlock(), map[*ir.Value]*ir.Value{}
	header.Preds, old.Preds = old.Preds, nil
	for _, pred := range header.Preds {
		pred.Succs[slices.Index(pred.Succs, old)] = header
	}
	for _, phi := range old.Phis() {
		outer[phi] = header.Append(l.u.f.NewValue(ir.Phi, phi.Type, 0, phi.Args...))
		phi.Args = nil
	}
	return header, outer
}

// A writer appends to a block.
type writer struct {
	f     *ir.Func
	block *ir.Block
}

func (w *writer) int(n int64) *ir.Value { return w.f.Const(n) }

func (w *writer) emit(op ir.Op, t ir.Type, aux int64, args ...*ir.Value) *ir.Value {
	return w.block.Append(w.f.NewValue(op, t, aux, args...))
}

func (w *writer) op(op ir.Op, args ...*ir.Value) *ir.Value {
	if v := Fold(w.f, op, 0, args...); v != nil {
		return v
	}
	return w.emit(op, op.Result(), 0, args...)
}

func (w *writer) plus(x *ir.Value, n int64) *ir.Value { return w.op(ir.Add, x, w.int(n)) }

func (w *writer) times(x *ir.Value, n int64) *ir.Value {
	if n == -1 {
		return w.op(ir.Neg, x)
	}
	return w.op(ir.Mul, x, w.int(n))
}

func (w *writer) choose(cond ir.Cond, x, y, yes, no *ir.Value) *ir.Value {
	v := w.emit(ir.Select, ir.Word, 0, x, y, yes, no)
	v.Cond = cond
	return v
}

// least compares as unsigned.
func (w *writer) least(x, y *ir.Value) *ir.Value { return w.choose(ir.Below, x, y, x, y) }

// copyOf emits what v is with other arguments. A copy of a load equals no other load.
func (w *writer) copyOf(v *ir.Value, arg func(*ir.Value) *ir.Value) *ir.Value {
	args := make([]*ir.Value, len(v.Args))
	for i := range args {
		args[i] = arg(v.Args[i])
	}
	c := w.emit(v.Op, v.Type, v.Aux, args...)
	c.Cond, c.Scale = v.Cond, v.Scale
	return c
}

// affordable returns a number of iterations, of at most the given steps each, whose polls would all pass.
func (w *writer) affordable(steps int64) *ir.Value {
	fuel, shift := w.emit(ir.Fuel, ir.Word, 0), int64(0)
	for 1<<shift < steps {
		shift++
	}
	return w.op(ir.Shr, w.choose(ir.Lt, fuel, w.int(0), w.int(0), fuel), w.int(shift))
}

// branch ends the block, and goes on in a new one for the case that cond holds. It returns that for the other case.
func (w *writer) branch(cond ir.Cond, x, y *ir.Value) (otherwise *ir.Block) {
	w.emit(ir.Branch, ir.Void, 0, x, y).Cond = cond
	from, yes, no := w.block, w.f.NewBlock(), w.f.NewBlock()
	from.Link(yes)
	from.Link(no)
	w.block = yes
	return no
}

func (w *writer) jump(to *ir.Block) {
	w.emit(ir.Jump, ir.Void, 0)
	w.block.Link(to)
}
