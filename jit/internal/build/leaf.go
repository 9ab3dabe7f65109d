package build

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file calls the Go functions that cannot use the State, which vm/leaf.go describes. It
// does inline what vm.State.Pass and Receive do. For sum + lerp(e.x, 1, dt):
//
//	guard eq (load closure.Proto), the builtin of all func(float64, float64, float64) float64
//	guard eq dt's tag, float
//	store e.x, 1.0 and dt in Context.GoRegisters
//	store the closure's Go function in Context.GoFunc
//	call Stubs.Leaf, closure, Leaf
//	fadd sum, (load Context.GoRegisters)
//
// The call has a lazy frame state, for a panic or an error in a result. But unlike any other
// it leaves views virtual, as no script runs that could move their values, and it forgets only
// what is known of Go's memory.

var (
	classIdentity    = at(unsafe.Offsetof(object.Class{}.Identity), 8, immutable)
	ctxGoFunc        = at(unsafe.Offsetof(abi.Context{}.GoFunc), 8, untracked)
	ctxGoValues      = at(unsafe.Offsetof(vm.State{}.Space)+object.GoValuesOffset, 8, untracked)
	closureGoIndex   = at(unsafe.Offsetof(object.Closure{}.Go), 4, immutable)
	goValueData      = at(object.GoValueData, 8, untracked)
	hostFunctionFunc = at(unsafe.Offsetof(vm.HostFunction{}.Func), 8, untracked)
)

// goRegister returns the low size bytes of a register.
func goRegister(r goabi.Reg, size uint8) member {
	return at(unsafe.Offsetof(abi.Context{}.GoRegisters)+8*uintptr(r), uintptr(size), untracked)
}

// leafFor returns the Leaf with which the current instruction can call p, or nil.
func (b *builder) leafFor(p *object.Proto, args list) *vm.Leaf {
	// The checks of the arguments must be able to start the instruction over.
	if p == nil || !p.IsBuiltin || b.st.frame.proto.IsBuiltin || b.st.after {
		return nil
	}
	l := vm.BuiltinOf(p).Leaf.Load()
	if l == nil || !args.isFixed() && len(args.vals) < len(l.Params) || (l.Lend != nil || b.lua51()) && b.hasFailed(feedback.Domain) {
		return nil
	}
	if last := len(l.Params) - 1; l.Otherwise != nil && !b.sawArg(last, object.TagUserdata) {
		return l.Otherwise
	}
	return l
}

// sawArg reports whether argument i is known to have had the tag.
func (b *builder) sawArg(i int, tag object.Tag) bool {
	tags := &b.lua().cache().ArgTags
	return i < len(tags) && object.TagSet(tags[i].Load()).Has(tag)
}

// callLeaf makes the call of the current instruction to fn, whose Leaf is l.
func (b *builder) callLeaf(fn val, l *vm.Leaf, args list, then func(list)) {
	var words [len(goabi.Registers{})]*ir.Value
	count := int64(heap.AddressOf(l))
	for i, v := range b.take(args, len(l.Params)) {
		op := &l.Params[i]
		if op.Kind == vm.StringOperand && b.goString(v) == nil && b.asVirtual(v) == nil {
			count |= vm.HasLuaStrings
		}
		for part, word := range b.unbox(op, i, v) {
			words[op.Parts[part].Reg] = word
		}
		if b.dead() {
			return
		}
	}
	if l.TimeOp != 0 {
		if v := b.timeOp(l.TimeOp, goTime{words[0], words[1]}, goTime{words[3], words[4]}); !b.dead() {
			b.st.steps++
			b.commitToCall()
			then(one(v))
		}
		return
	}
	for r, word := range words {
		if word != nil {
			b.init(b.f.Context(), goRegister(goabi.Reg(r), 8), word)
		}
	}
	if l.IsDirect() && count&vm.HasLuaStrings == 0 {
		count |= abi.DirectLeaf
		b.init(b.f.Context(), ctxGoFunc, b.goFunc(fn, l))
	}
	b.st.steps++
	b.commitToCall()
	b.keepBorrowed()
	b.charge(0)
	state := b.frameState(feedback.Invalidated)
	call := b.effect(ir.Call, ir.Word, 0, b.int(int64(b.Stubs.Leaf)), fn.bits, b.int(count))
	call.State = state
	b.landingPad(call)
	// Converting a result may come to the memory limit, and then the collector marks.
	if converts(l) {
		b.clobber(allMemory)
	} else {
		restore := b.knownOfViews(0)
		b.clobber(changedByCalls.set() | goScalars.set())
		restore()
	}
	if l.Next != nil {
		b.when(ir.Eq, call, b.int(0), hot, func() {
			b.checkAfterLeaf(l, one(b.nilVal()))
			then(one(b.nilVal()))
		})
	}
	b.takeLeafResults(l, then)
}

// goFunc returns the Go function of fn, whose Leaf is l.
func (b *builder) goFunc(fn val, l *vm.Leaf) *ir.Value {
	if l.Func != nil {
		return b.int(int64(uintptr(l.Func)))
	}
	offset := b.opConst(ir.Mul, b.add(b.load(fn.bits, closureGoIndex), -1), int64(object.GoValueSize))
	slot := b.op(ir.Add, b.load(b.f.Context(), ctxGoValues), offset)
	return b.load(b.load(slot, goValueData), hostFunctionFunc)
}

// converts reports whether Go makes a Lua value of some result of l.
func converts(l *vm.Leaf) bool {
	return slices.ContainsFunc(l.Results, func(op vm.Operand) bool { return op.Kind == vm.BoxedOperand && op.UsesTransfer() })
}

func (b *builder) checkAfterLeaf(l *vm.Leaf, results list) {
	// An iterator takes several steps, and converting a result may take any number.
	if b.checkInvalidated(results); converts(l) || l.Next != nil {
		b.checkFuel()
	}
}

// takeLeafResults builds then with the results of l, which has just returned.
func (b *builder) takeLeafResults(l *vm.Leaf, then func(list)) {
	if b.dead() {
		return
	}
	vals, borrowed := make([]val, len(l.Results)), -1
	for i := range l.Results {
		if op := &l.Results[i]; op.Borrowed != nil {
			borrowed = i
		} else {
			vals[i] = b.receive(op, i)
		}
	}
	op := b.lua().code().Op
	if borrowed >= 0 {
		result := &l.Results[borrowed]
		addr := b.load(b.f.Context(), goRegister(result.Parts[0].Reg, 8))
		if result.Borrowed.Sequence != object.GoSlice {
			// A path that went on with nil would have the other materialize its view, where they merge.
			expected := b.seenTags().Has(object.TagNil) || b.hasFailed(feedback.ResultType) || op == bytecode.ForIn && borrowed == 0
			b.when(ir.Eq, addr, b.int(0), likelihood(!expected), func() {
				results := list{vals: slices.Clone(vals)}
				results.vals[borrowed] = b.nilVal()
				b.guardSafeResults(l, results.vals)
				if b.checkAfterLeaf(l, results); !expected {
					b.deopt(feedback.ResultType)
				}
				then(results)
			})
		}
		vals[borrowed] = b.borrowResult(result.Borrowed, addr)
	}
	b.guardSafeResults(l, vals)
	b.checkAfterLeaf(l, list{vals: vals})
	if len(vals) > 0 && l.Results[0].Kind == vm.BoxedOperand && op == bytecode.Call && !b.dead() {
		vals = slices.Concat([]val{b.specialize(vals[0])}, vals[1:])
	}
	then(list{vals: vals})
}

// borrowResult returns the virtual view of a result, as vm/leaf_result.go has it.
func (b *builder) borrowResult(c *object.Class, addr *ir.Value) val {
	v := b.newViewIn(c, addr, address(b, &vm.ResultOwner), b.add(address(b, c), vm.IsResult), addr, b.int(0))
	if o := b.asVirtual(v); o != nil && c.Sequence == object.GoSlice {
		returned := o.with(o.vals)
		returned.returned = true
		b.update(returned)
	}
	return v
}

// goString returns the string that v is, if that is known and Go code may keep its bytes.
func (b *builder) goString(v val) *object.String {
	if s := b.constantString(v); s != nil && vm.IsGoString(s) && s.Len <= object.LongString {
		return s
	}
	return nil
}

// unbox checks that v, which is argument i, suits op, and returns the words of its parts.
func (b *builder) unbox(op *vm.Operand, i int, v val) []*ir.Value {
	if op.LeadsToSlices {
		b.check(ir.Eq, b.load(b.f.Context(), ctxSliceHoles), b.int(0), feedback.Domain)
	}
	switch op.Kind {
	case vm.ScalarOperand:
		return []*ir.Value{b.toScalar(op.Scalar, v)}
	case vm.DurationOperand:
		return []*ir.Value{b.eitherNumber(v, object.TagFloat, b.toDuration)}
	case vm.StringOperand:
		if s := b.goString(v); s != nil {
			return []*ir.Value{b.add(v.bits, int64(object.StringData)), b.int(int64(s.Len))}
		}
		if v = b.expect(v, object.TagString); v.object != 0 {
			data, length := b.textOf(v)
			return []*ir.Value{data, length}
		}
		b.check(ir.BelowEq, b.load(v.bits, stringLen), b.int(object.LongString), feedback.Domain)
		return []*ir.Value{v.bits, b.int(vm.LuaString)}
	case vm.PointerOperand:
		j := b.newJoin()
		if op.Class == nil && (b.is(v, object.TagNil) || b.sawArg(i, object.TagNil)) {
			b.when(ir.Eq, v.tag, b.tagConst(object.TagNil), hot, func() { j.arrive(b.int(0)) })
		}
		if p := b.viewFor(op, v); !b.dead() {
			if b.checkCurrent(p); p.object == 0 {
				b.check(ir.Ne, p.addr, b.add(p.bits, int64(object.EmbeddedOffset)), feedback.Domain)
			}
			j.arrive(p.addr)
		}
		return j.meet(1)
	}
	if o := b.asCopy(v); o != nil && suits(op, o.class) {
		return b.currentParts(o)
	}
	p := b.viewFor(op, v)
	if b.dead() {
		return nil
	}
	b.checkCurrent(p)
	return b.loadParts(op.Parts, p.addr)
}

func suits(op *vm.Operand, c *object.Class) bool {
	return c.Identity == op.Identity && (op.Class == nil || c == op.Class)
}

// viewFor checks that v is a view that suits op and has an address. Its class may be unknown.
func (b *builder) viewFor(op *vm.Operand, v val) view {
	if v = b.expect(v, object.TagUserdata); b.dead() {
		return view{}
	}
	if o := b.asVirtual(v); o != nil {
		if o.kind != stackmap.VirtualView || !suits(op, o.class) {
			b.takeGeneric()
			return view{}
		}
		return view{v, o.class, o.vals[stackmap.ViewAddr].bits}
	}
	class := b.load(v.bits, viewClass)
	if known, ok := b.constant(class); op.Class != nil {
		b.check(ir.Eq, class, address(b, op.Class), feedback.Shape)
	} else if !ok || known == 0 || !suits(op, heap.At[object.Class](uintptr(known))) {
		b.check(ir.Ne, class, b.int(0), feedback.Shape)
		b.check(ir.Eq, b.load(class, classIdentity), b.int(int64(op.Identity)), feedback.Shape)
	}
	return view{v, op.Class, b.load(v.bits, viewAddr)}
}

// eitherNumber checks that v is a number, and returns what convert makes of it. Only the
// first arguments have feedback, so it goes by the parameter's type for the usual tag.
func (b *builder) eitherNumber(v val, usual object.Tag, convert func(v val) *ir.Value) *ir.Value {
	j := b.newJoin()
	b.when(ir.Ne, v.tag, b.tagConst(usual), cold, func() {
		if other := b.expect(v, object.TagInt+object.TagFloat-usual); !b.dead() {
			j.arrive(convert(other))
		}
	})
	if !b.dead() {
		j.arrive(convert(b.refine(v)))
	}
	return j.meet(1)[0]
}

// toScalar is object.Scalar.Store, for a register.
func (b *builder) toScalar(k object.Scalar, v val) *ir.Value {
	switch k {
	case object.GoBool:
		b.checkTags(v, object.TagTrue.Set()|object.TagFalse.Set(), feedback.OperandType)
		return b.add(v.tag, -int64(object.TagFalse))
	case object.GoFloat64:
		return b.eitherNumber(v, object.TagFloat, b.exactFloat)
	case object.GoFloat32:
		return b.eitherNumber(v, object.TagFloat, func(v val) *ir.Value { return b.toSingle(b.exactFloat(v)) })
	}
	x := b.eitherNumber(v, object.TagInt, b.exactInt)
	b.fitInt(x, k)
	return x
}

// toSingle returns the bits of x as a float32. It leaves NaN, the infinities and what would
// round to them to Go.
func (b *builder) toSingle(x *ir.Value) *ir.Value {
	b.check(ir.FLe, b.op(ir.FAbs, x), b.float(math.MaxFloat32), feedback.Domain)
	return b.op(ir.FloatToSingle, x)
}

// fromScalar is object.Scalar.Load, for bits that are extended with zeros.
func (b *builder) fromScalar(k object.Scalar, x *ir.Value) val {
	switch _, m := scalarAt(x, k); k {
	case object.GoBool:
		return b.boolean(ir.Ne, x, b.int(0))
	case object.GoFloat64:
		return b.floatVal(x)
	case object.GoFloat32:
		return b.floatVal(b.op(ir.SingleToFloat, x))
	case object.GoInt8, object.GoInt16, object.GoInt32:
		x = b.signExtend(x, m.size)
	}
	return b.intVal(x)
}

// receive returns op, which is result i of the call that has just returned.
func (b *builder) receive(op *vm.Operand, i int) val {
	inTransfer := b.nilVal()
	if op.UsesTransfer() {
		inTransfer = b.loadValue(b.transfer(), nil, int64(i)*abi.ValueSize, untracked)
	}
	if op.Kind == vm.BoxedOperand {
		return inTransfer
	}
	var words []*ir.Value
	for _, part := range op.Parts {
		words = append(words, b.load(b.f.Context(), goRegister(part.Reg, part.Size)))
	}
	switch op.Kind {
	case vm.ScalarOperand:
		return b.fromScalar(op.Scalar, words[0])
	case vm.DurationOperand:
		return b.fromDuration(words[0])
	}
	return b.newCopy(op.Layout, inTransfer, words)
}

// viewOperator builds the call of the metamethod e for the views that x or y has been.
func (b *builder) viewOperator(e object.Event, x, y val) {
	if b.lua().cache().Classes.Size() == 0 {
		return
	}
	call := func(c *object.Class) {
		if handler := c.Events[e]; handler.Tag == object.TagFunction {
			b.invoke(b.literal(handler), list{vals: []val{x, y}}, b.finish)
		}
		b.takeGeneric()
	}
	if b.sawArg(0, object.TagUserdata) {
		b.whenClass(x, call)
	}
	if b.sawArg(0, object.TagInt) || b.sawArg(0, object.TagFloat) {
		b.whenClass(y, func(c *object.Class) {
			b.checkTags(x, numberTags, feedback.OperandType)
			b.check(ir.Eq, b.load(b.f.Context(), ctxNumberMeta), b.int(0), feedback.Metatable)
			call(c)
		})
	}
}
