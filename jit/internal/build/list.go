package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// maxSpeculatedCount bounds the open values whose number is worth speculating on.
const maxSpeculatedCount = 8

// after returns l with vals in front.
func (l list) after(vals ...val) list {
	l.vals, l.byCall = slices.Concat(vals, l.vals), false
	return l
}

// from returns l without its first n values, which it must have.
func (l list) from(n int) list {
	l.vals, l.byCall = l.vals[n:], false
	return l
}

func (l list) isFixed() bool { return l.tail == stackmap.NoTail }

func (b *builder) tailCount(l list) *ir.Value {
	switch l.tail {
	case stackmap.TransferTail:
		return l.count
	case stackmap.VarArgTail:
		return b.shared(key{op: ir.VarArgCount}, ir.Word)
	}
	return b.int(0)
}

func (b *builder) countOf(l list) *ir.Value { return b.add(b.tailCount(l), int64(len(l.vals))) }

// tailValue returns value i of the tail of l, which must have it.
func (b *builder) tailValue(l list, i *ir.Value) val {
	offset := b.opConst(ir.Shl, i, 4)
	if l.tail == stackmap.TransferTail {
		return b.loadValue(b.transfer(), offset, 0, untracked)
	}
	tag := b.shared(key{op: ir.VarArgLoad, x: offset, aux: abi.TagOffset}, ir.Word)
	return b.refine(b.dynamic(tag, b.shared(key{op: ir.VarArgLoad, x: offset}, ir.Word), object.AnyTag))
}

// pass puts l in the transfer area, and returns its length.
func (b *builder) pass(l list) *ir.Value {
	// Allocate and make room before taking the address of the transfer area, which moves
	// when it grows.
	vals := b.vals.Make(len(l.vals))
	for i, v := range l.vals {
		vals[i] = b.allocated(v)
	}
	count, shift := b.countOf(l), int64(len(vals))*abi.ValueSize
	if len(vals) > vm.MinTransfer || l.tail == stackmap.VarArgTail || !l.isFixed() && len(vals) > 0 {
		b.whenAbove(count, vm.MinTransfer, func() { b.helper(vm.HelperTransfer, count) })
	}
	if l.isFixed() && len(vals) == 0 {
		return count
	}
	transfer := b.transfer()
	if l.tail == stackmap.VarArgTail || !l.isFixed() && len(vals) > 0 {
		// Last first, as the tail may be moving up within the area.
		done, c := b.newJoin(), b.beginLocalLoop(b.tailCount(l))
		b.when(ir.Eq, c.vars[0], b.int(0), hot, func() { done.arrive() })
		i := b.add(c.vars[0], -1)
		b.initValue(transfer, b.opConst(ir.Shl, i, 4), shift, untracked, b.tailValue(l, i))
		c.repeat(i)
		done.meet(0)
	}
	for i, v := range vals {
		b.initValue(transfer, nil, int64(i)*abi.ValueSize, untracked, v)
	}
	return count
}

// take returns the first n values of l, padded with nil.
func (b *builder) take(l list, n int) []val {
	vals := b.vals.Make(n)
	for i := range vals {
		switch index := b.int(int64(i - len(l.vals))); {
		case i < len(l.vals):
			vals[i] = b.refine(l.vals[i])
		case l.isFixed():
			vals[i] = b.nilVal()
		default:
			j := b.newValueJoin()
			b.when(ir.Gt, b.tailCount(l), index, hot, func() { j.arrive(b.tailValue(l, index)) })
			j.arrive(b.nilVal())
			vals[i] = j.meet()
		}
	}
	return vals
}

// takeResults is take for the results of a call, which speculates that there are
// enough of them and that the first has the type that it always had.
func (b *builder) takeResults(l list, n int) []val {
	if n <= len(l.vals) || l.isFixed() {
		return b.take(l, n)
	}
	seen := feedback.Count(b.lua().instr().Aux.Load())
	if b.lua().code().Op != bytecode.Call {
		seen = 0
	}
	if (seen == 0 || seen != feedback.ManyCounts && int(seen-1) >= n) && !b.hasFailed(feedback.ValueCount) {
		b.guard(ir.Ge, b.tailCount(l), b.int(int64(n-len(l.vals))), feedback.ValueCount)
		l = b.spread(l, n)
	}
	vals := b.take(l, n)
	vals[0] = b.specialize(vals[0])
	return vals
}

// spread returns the first n values of l, which has that many, as a fixed list.
func (b *builder) spread(l list, n int) list {
	vals := slices.Clip(l.vals)
	for i := range n - len(l.vals) {
		vals = append(vals, b.tailValue(l, b.int(int64(i))))
	}
	return list{vals: vals}
}

// usualCount returns the number of open values that the instruction has always made.
func (b *builder) usualCount() (int, bool) {
	seen := feedback.Count(b.lua().instr().Aux.Load())
	return int(seen) - 1, seen != 0 && seen <= maxSpeculatedCount+1 && !b.hasFailed(feedback.ValueCount)
}

// fixCount guards that l has the number of values that the instruction has always
// made, if there is one.
func (b *builder) fixCount(l list) list {
	n, ok := b.usualCount()
	if l.isFixed() || !ok || n < len(l.vals) {
		return l
	}
	b.guard(ir.Eq, b.tailCount(l), b.int(int64(n-len(l.vals))), feedback.ValueCount)
	return b.spread(l, n)
}

func (b *builder) varArg(f *activation, in bytecode.Instr) {
	l := list{vals: f.varArgs}
	if f.stackVarArgs {
		l = b.fixCount(list{tail: stackmap.VarArgTail})
	}
	if in.D&bytecode.OpenResults != 0 {
		b.st.open = l
	}
	for i, v := range b.take(l, int(in.C)) {
		b.setReg(in.A+bytecode.Reg(i), v)
	}
	b.next()
}
