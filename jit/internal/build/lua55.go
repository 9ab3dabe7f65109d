package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// varArgList returns the variable arguments of f.
func (f *activation) varArgList() list {
	if f.stackVarArgs {
		return list{tail: stackmap.VarArgTail}
	}
	return list{vals: f.varArgs}
}

// getVarArg builds a GetVarArg for a key that is an integer.
func (b *builder) getVarArg(f *activation, key val) {
	position, args := b.add(b.expect(key, object.TagInt).bits, -1), f.varArgList()
	if b.dead() {
		return
	}
	j := b.newValueJoin()
	for i, v := range args.vals {
		b.when(ir.Eq, position, b.int(int64(i)), hot, func() { j.arrive(v) })
	}
	if !args.isFixed() {
		b.when(ir.Below, position, b.tailCount(args), hot, func() { j.arrive(b.tailValue(args, position)) })
	}
	j.arrive(b.nilVal())
	b.produce(b.specialize(j.meet()))
}

// undefined builds an Undefined. The interpreter raises its error.
func (b *builder) undefined(v val) {
	b.when(ir.Ne, v.tag, b.tagConst(object.TagNil), cold, func() { b.deopt(feedback.General) })
	b.next()
}

func (b *builder) pairs55(args []val) {
	b.result(b.literal(vm.NextPair.Value()), b.plainTable(args, object.EventPairs), b.nilVal(), b.nilVal())
}
