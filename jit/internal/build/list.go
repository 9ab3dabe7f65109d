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
	if l.tail == stackmap.TransferTail {
		if n, known := b.constant(i); !known {
			b.initValue(b.transfer(), nil, 0, untracked, l.first)
		} else if n == 0 {
			return b.refine(l.first)
		}
	}
	return b.loadFromTail(l, i)
}

// loadFromTail is tailValue for a value that is in memory.
func (b *builder) loadFromTail(l list, i *ir.Value) val {
	offset := b.opConst(ir.Shl, i, 4)
	if l.tail == stackmap.TransferTail {
		return b.loadValue(b.transfer(), offset, 0, untracked)
	}
	tag := b.shared(key{op: ir.VarArgLoad, x: offset, aux: abi.TagOffset}, ir.Word)
	return b.refine(b.dynamic(tag, b.shared(key{op: ir.VarArgLoad, x: offset}, ir.Word), object.AnyTag))
}

// pass puts l in the transfer area, and returns its length.
func (b *builder) pass(l list) *ir.Value {
	l.vals = b.allAllocated(l.vals)
	return b.passFrom(l, 0)
}

// asResults makes l a TransferTail, which is the form that a return passes.
func (b *builder) asResults(l list) list {
	if len(l.vals) == 0 && l.tail == stackmap.TransferTail {
		return l
	}
	l.vals = b.allAllocated(l.vals)
	count := b.passFrom(l, 1)
	first := b.take(l, 1)[0]
	return list{tail: stackmap.TransferTail, count: count, first: val{tag: b.resolve(first.tag), bits: b.word(first)}}
}

// firstWords returns what the TransferTail l passes in registers.
func (l list) firstWords() []*ir.Value { return []*ir.Value{l.first.bits, l.first.tag} }

func (b *builder) allAllocated(vals []val) []val {
	all := b.vals.Make(len(vals))
	for i, v := range vals {
		all[i] = b.allocated(v)
	}
	return all
}

// passFrom is pass for allocated values. It may leave out those before start.
func (b *builder) passFrom(l list, start int) *ir.Value {
	// Make room before taking the address of the transfer area, which moves when it grows.
	count, shift := b.countOf(l), int64(len(l.vals))*abi.ValueSize
	movesTail := l.tail == stackmap.VarArgTail || !l.isFixed() && len(l.vals) > 0
	if len(l.vals) > vm.MinTransfer || movesTail {
		b.whenAbove(count, vm.MinTransfer, func() { b.helper(vm.HelperTransfer, count) })
	}
	if l.isFixed() && len(l.vals) <= start {
		return count
	}
	transfer := b.transfer()
	if l.tail == stackmap.TransferTail {
		b.initValue(transfer, nil, 0, untracked, l.first)
	}
	if movesTail {
		// Last first, as the tail may be moving up within the area.
		done, c := b.newJoin(), b.beginBriefLoop(b.tailCount(l))
		b.when(ir.Eq, c.vars[0], b.int(0), hot, func() { done.arrive() })
		i := b.add(c.vars[0], -1)
		b.initValue(transfer, b.opConst(ir.Shl, i, 4), shift, untracked, b.loadFromTail(l, i))
		c.repeat(i)
		done.meet(0)
	}
	for i := start; i < len(l.vals); i++ {
		b.initValue(transfer, nil, int64(i)*abi.ValueSize, untracked, l.vals[i])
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
		case i == len(l.vals) && l.tail == stackmap.TransferTail:
			vals[i] = b.refine(l.first)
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
	onlyFirst := l.tail == stackmap.TransferTail && n == len(l.vals)+1 // which is there whatever the count
	if !onlyFirst && (seen == 0 || seen != feedback.ManyCounts && int(seen-1) >= n) && !b.hasFailed(feedback.ValueCount) {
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
