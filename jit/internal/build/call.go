package build

import (
	"cmp"
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A call is specialized in two steps. dispatch finds out which function is called: from
// what is known, or by comparing prototypes with those in the feedback. Then the call
// becomes an intrinsic, is inlined, or is made through the callee's entry point.
//
// A real call may run any code. So it needs a lazy frame state, it forgets all memory,
// and it is followed by a guard that the code has not been invalidated meanwhile.

// emitCall calls the code at target with the arguments in the transfer area.
func (b *builder) emitCall(target, callee, count *ir.Value) list {
	return b.suspend(ir.Call, nil, target, callee, count)
}

// suspend emits a Call or a Switch, which passes the given words in registers. It is the one place
// that makes lazy frame states.
func (b *builder) suspend(op ir.Op, passed []*ir.Value, args ...*ir.Value) list {
	if b.dead() {
		return list{}
	}
	// The frame state must describe the frame as it is during the call: past the point of
	// starting over, and with no steps owed.
	b.commitToCall()
	b.charge(0)
	exposed := b.exposeViews()
	state := b.frameState(feedback.Invalidated)
	b.passWords(passed)
	call := b.effect(op, ir.Word, 0, args...)
	call.State = state
	bits := b.effect(ir.Result, ir.Word, 0)
	first := b.dynamic(b.effect(ir.Result, ir.Word, 1), bits, object.AnyTag)
	b.clobber(allMemory)
	if b.hideViews(exposed); op == ir.Call {
		b.landingPad(call)
	}
	results := b.wanted(list{tail: stackmap.TransferTail, count: call, first: first})
	b.checkInvalidated(results)
	b.checkBreakpoints(b.st.frame.breakpointBits())
	if b.st.unpolled.called = true; op == ir.Switch {
		b.checkFuel()
	}
	return results
}

// wanted cuts the results of a call to what the running frame will take of them, if that is at most
// one. Then not even a frame state needs their number.
func (b *builder) wanted(results list) list {
	f := b.st.frame
	if f.proto.IsBuiltin {
		return results
	}
	in := f.code()
	kind, fixed := in.Op.Kind(), in.Op == bytecode.Call && in.D&bytecode.OpenResults == 0
	switch {
	case fixed && in.C == 0, kind == bytecode.TableSet:
		return list{}
	case fixed && in.C == 1, kind == bytecode.TableGet, kind == bytecode.Arithmetic, kind == bytecode.Comparison:
		results.count = b.int(1)
	}
	return results
}

// checkInvalidated deoptimizes if what the instruction has just done invalidated the code.
// The flag is shared, so it also tells of what another State did before this one
// broke the same guard without noticing.
func (b *builder) checkInvalidated(results list) {
	b.st.open = results
	b.guard(ir.Eq, b.load(address(b, &b.graph.code.Code), codeInvalid), b.int(0), feedback.Invalidated)
	b.stress()
}

func (b *builder) protoOf(fn val) *ir.Value {
	if fn.proto != nil {
		return b.pin(fn.proto)
	}
	return b.load(fn.bits, closureProto)
}

// prepareCall chooses the entry of fn for args. It puts in the transfer area those that go there, and
// returns the words of the others.
func (b *builder) prepareCall(fn val, args list) (target, count *ir.Value, passed []*ir.Value) {
	if p := fn.proto; !args.isFixed() || len(args.vals) > maxInlinedArgs || p != nil && (p.IsBuiltin || p.IsVararg) {
		count = b.pass(args)
		return b.load(b.protoOf(fn), protoEntry), count, nil
	}
	vals := b.allAllocated(args.vals)
	for _, v := range vals[:min(len(vals), abi.RegisterArgs)] {
		passed = append(passed, b.word(v), b.resolve(v.tag))
	}
	if len(vals) > abi.RegisterArgs {
		transfer := b.transfer()
		for i := abi.RegisterArgs; i < len(vals); i++ {
			b.initValue(transfer, nil, int64(i)*abi.ValueSize, untracked, vals[i])
		}
	}
	return b.load(b.protoOf(fn), protoRegisterEntry), b.int(int64(len(vals))), passed
}

func (b *builder) passWords(words []*ir.Value) {
	for i, word := range words {
		b.effect(ir.Pass, ir.Void, int64(i), word)
	}
}

// callFunction calls the function fn without inlining it.
func (b *builder) callFunction(fn val, args list, flags *ir.Value) list {
	fn = b.materialize(fn)
	target, count, passed := b.prepareCall(fn, args)
	results := b.suspend(ir.Call, passed, target, fn.bits, b.op(ir.Or, count, flags))
	b.st.unpolled.charged = 0 // the callee has tested the fuel
	return results
}

// callFlags returns the top half of the count word of a call that keeps the current frame.
func (b *builder) callFlags(args list) *ir.Value {
	if args.byCall && b.Engine.Version == bytecode.Lua55 {
		return b.int(1 << abi.ReplacedShift)
	}
	return b.int(0)
}

func (b *builder) inTailPosition() bool {
	f := b.st.frame
	return !f.proto.IsBuiltin && f.code().Op == bytecode.TailCall
}

// callOut makes the call of the current instruction to the function fn, and hands
// the results to then.
func (b *builder) callOut(fn val, args list, then func(list)) {
	if b.dead() {
		return
	}
	// A builtin is called in the ordinary way even in tail position, so that it finds its
	// caller on the stack.
	if !b.inTailPosition() || fn.proto != nil && fn.proto.IsBuiltin {
		then(b.callFunction(fn, args, b.callFlags(args)))
		return
	}
	if fn.proto == nil {
		b.when(ir.Ne, b.load(b.protoOf(fn), protoIsBuiltin), b.int(0), hot, func() { then(b.callFunction(fn, args, b.callFlags(args))) })
	}
	f := b.st.frame
	// An inlined frame has no machine frame to give up. Drop it from the frame state, and
	// call from its caller.
	if f.caller != nil {
		flags := b.tailFlags()
		b.popFrame(f)
		f.onReturn(b.callFunction(fn, args, flags))
		return
	}
	fn = b.materialize(fn)
	target, count, passed := b.prepareCall(fn, args)
	count = b.op(ir.Or, count, b.tailFlags())
	b.charge(0)
	b.passWords(passed)
	b.effect(ir.TailCall, ir.Void, 0, target, fn.bits, count)
	b.detach()
}

// callAnything makes the call of the current instruction to any value.
func (b *builder) callAnything(callee val, args list) {
	b.when(ir.Eq, callee.tag, b.tagConst(object.TagFunction), hot, func() { b.callOut(b.refine(callee), args, b.finish) })
	if b.dead() {
		return
	}
	bits, count := b.word(callee), b.pass(args)
	if b.inTailPosition() {
		count = b.opConst(ir.Or, count, abi.TailCall)
	}
	b.passArgs([]*ir.Value{bits, callee.tag})
	b.finish(b.emitCall(b.int(int64(b.Stubs.Operate)), address(b, b.st.frame.instr()), count))
}

// call builds a Call or a TailCall, or the call of an iterator.
func (b *builder) call(callee val, args list) {
	if b.saw(feedback.Unusual) {
		b.when(ir.Ne, callee.tag, b.tagConst(object.TagFunction), cold, b.takeGeneric)
	}
	b.dispatch(callee, args, &b.lua().cache().Targets, true, func(fn val, args list) {
		if b.hasIntrinsic(fn.proto, args) {
			b.callIntrinsic(fn, args)
		} else {
			b.invoke(fn, args, b.finish)
		}
	})
}

// callMetamethod makes the call of a metamethod.
func (b *builder) callMetamethod(handler val, args ...val) {
	b.dispatch(b.expect(handler, object.TagFunction), list{vals: args}, &b.lua().cache().Targets, false,
		func(fn val, args list) { b.invoke(fn, args, b.finish) })
}

// dispatch builds body for each function that callee has been and that is worth
// knowing, with its proto set, and once for all others. It only checks: body is
// still before the instruction.
func (b *builder) dispatch(callee val, args list, cache *feedback.Cache[object.Target], intrinsics bool, body func(fn val, args list)) {
	cases := cache.Cases()
	slices.SortStableFunc(cases, func(x, y feedback.Case[object.Target]) int { return cmp.Compare(y.Count, x.Count) })
	var direct, indirect []*object.Proto
	var via []object.ShapeID
	for _, c := range cases {
		if c.Value.Via == object.NoShape {
			direct = append(direct, c.Value.Proto)
		} else if indirect = append(indirect, c.Value.Proto); !slices.Contains(via, c.Value.Via) {
			via = append(via, c.Value.Via)
		}
	}
	byProto := func(fn val, args list, protos []*object.Proto) {
		b.switchProto(b.expect(fn, object.TagFunction), args, protos, cache.Megamorphic(), intrinsics, body)
	}
	if len(via) > 0 {
		b.when(ir.Eq, callee.tag, b.tagConst(object.TagTable), hot, func() {
			all := args.after(callee)
			all.byCall = true
			b.withMetamethod(b.refine(callee), via, object.EventCall, func(handler val) { byProto(handler, all, indirect) })
		})
	}
	byProto(callee, args, direct)
}

func (b *builder) switchProto(fn val, args list, protos []*object.Proto, open, intrinsics bool, body func(fn val, args list)) {
	if b.dead() {
		return
	}
	if fn.proto != nil {
		body(fn, args)
		return
	}
	// Knowing the callee pays only if the call then goes away.
	useful := slices.DeleteFunc(slices.Clone(protos), func(p *object.Proto) bool {
		return !(intrinsics && b.hasIntrinsic(p, args)) && b.leafFor(p, args) == nil && (open || !b.canInline(p, args))
	})
	// A function that is called out needs no check at all.
	open = open || len(useful) < len(protos) || len(protos) == 0 || b.hasFailed(feedback.CallTarget)
	for i, p := range useful {
		known := fn
		known.proto = p
		last := !open && i == len(useful)-1
		if same := b.sameClosure(p); last && same.bits != nil {
			b.guard(ir.Eq, fn.bits, same.bits, feedback.OtherClosure)
			body(same, args)
		} else if last {
			b.guard(ir.Eq, b.protoOf(fn), b.pin(p), feedback.CallTarget)
			body(known, args)
		} else {
			b.when(ir.Eq, b.protoOf(fn), b.pin(p), hot, func() { body(known, args) })
		}
	}
	if open && !b.dead() {
		body(fn, args)
	}
}

// sameClosure returns the closure of p that a frame is running, on the speculation that a
// recursive call is to that very one. Its upvalues are then loaded only once.
//
// A frame that a tail call has replaced does not count. No stack map has its closure,
// so that may have been collected, and its address be another function's by now.
func (b *builder) sameClosure(p *object.Proto) val {
	for f := b.st.frame; f != nil && !b.hasFailed(feedback.OtherClosure); f = f.caller {
		if f.proto == p && f.closure.object == 0 {
			return f.closure
		}
	}
	return val{}
}

// invoke makes the call of the current instruction to the function fn.
func (b *builder) invoke(fn val, args list, then func(list)) {
	if b.dead() {
		return
	}
	if fn.proto != nil && b.canInline(fn.proto, args) {
		b.inline(fn, args, then)
	} else if l := b.leafFor(fn.proto, args); l != nil && !b.landsAfterHandler() {
		b.callLeaf(fn, l, args, then)
	} else {
		b.callOut(fn, args, then)
	}
}

// returnFrom ends the current path by returning from f.
func (b *builder) returnFrom(f *activation, results list) {
	if f.caller != nil {
		b.popFrame(f)
	}
	f.onReturn(results)
}

// emitReturn returns from the machine frame.
func (b *builder) emitReturn(results list) {
	b.checkFuelAfter(results)
	results = b.asResults(results)
	b.charge(0)
	b.passWords(results.firstWords())
	b.effect(ir.Return, ir.Void, 0, results.count)
	b.detach()
}
