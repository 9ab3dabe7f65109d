package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An intrinsic builds the usual cases of a builtin in place of
// the call. Its checks send all other cases, errors included, to the builtin itself,
// which starts from the beginning. So every check comes before the first side effect.
type intrinsic struct {
	minArgs, maxArgs int
	// One of these is set. Each must end its paths, as results does.
	fixed    func(b *builder, args []val)
	variadic func(b *builder, fn val, args list)
	// applies, if set, reports whether the intrinsic can do anything with these arguments.
	applies func(b *builder, args []val) bool
	// iterates says that it may be the iterator of a generic for.
	iterates bool
}

func (in intrinsic) onlyIf(applies func(b *builder, args []val) bool) intrinsic {
	in.applies = applies
	return in
}

func (in intrinsic) asIterator() intrinsic {
	in.iterates = true
	return in
}

// fixed returns an intrinsic for calls that are known to pass from min to max arguments.
func fixed(min, max int, build func(b *builder, args []val)) intrinsic {
	return intrinsic{minArgs: min, maxArgs: max, fixed: build}
}

// variadic returns an intrinsic for any list that starts with min known arguments.
func variadic(min int, build func(b *builder, fn val, args list)) intrinsic {
	return intrinsic{minArgs: min, variadic: build}
}

// intrinsicOf returns the intrinsic that id names. A table would not do: the one for
// pcall builds calls, which come back here, and Go forbids that cycle in an initializer.
func intrinsicOf(id vm.Intrinsic) intrinsic {
	switch id {
	case vm.IntrinsicPcall:
		return variadic(1, (*builder).pcall)
	case vm.IntrinsicXpcall:
		return variadic(2, (*builder).pcall)
	case vm.IntrinsicError:
		return variadic(0, (*builder).throw)
	case vm.IntrinsicCoroutineResume:
		return variadic(1, (*builder).resume)
	case vm.IntrinsicCoroutineWrapped:
		return variadic(0, (*builder).resumeWrapped).asIterator()
	case vm.IntrinsicCoroutineYield:
		return variadic(0, (*builder).yield)
	case vm.IntrinsicCoroutineStatus:
		return fixed(1, 1, (*builder).coroutineStatus)
	case vm.IntrinsicAssert:
		return variadic(1, (*builder).assert)
	case vm.IntrinsicSelect:
		return variadic(1, (*builder).selectArgs)

	case vm.IntrinsicType:
		return fixed(1, 1, func(b *builder, a []val) { b.result(b.typeName(a[0])) })
	case vm.IntrinsicToString:
		return fixed(1, 1, (*builder).tostring)
	case vm.IntrinsicToNumber:
		return fixed(1, 1, (*builder).tonumber)
	case vm.IntrinsicIpairs:
		return fixed(1, 1, (*builder).ipairs)
	case vm.IntrinsicPairs55:
		return fixed(1, 1, (*builder).pairs55)
	case vm.IntrinsicPairs:
		return fixed(1, 1, (*builder).pairs)
	case vm.IntrinsicSetMetatable:
		return fixed(2, 2, (*builder).setmetatable)
	case vm.IntrinsicGetMetatable:
		return fixed(1, 1, (*builder).getmetatable)
	case vm.IntrinsicRawGet:
		return fixed(2, 2, (*builder).rawget)
	case vm.IntrinsicRawEqual:
		return fixed(2, 2, (*builder).rawequal)
	case vm.IntrinsicNext:
		return fixed(1, 2, (*builder).nextAfter)
	case vm.IntrinsicNextItem:
		return fixed(2, 2, (*builder).itemAfter)
	case vm.IntrinsicRawLen:
		return fixed(1, 1, (*builder).rawlen)

	case vm.IntrinsicTableInsert:
		return fixed(2, 2, (*builder).tableInsert)
	case vm.IntrinsicTableRemove:
		return fixed(1, 1, (*builder).tableRemove)
	case vm.IntrinsicTableUnpack:
		return fixed(1, 3, (*builder).tableUnpack)

	case vm.IntrinsicStringLen:
		return fixed(1, 1, func(b *builder, a []val) {
			b.result(b.intVal(b.load(b.expect(a[0], object.TagString).bits, stringLen)))
		})
	case vm.IntrinsicStringByte:
		return fixed(1, 3, (*builder).stringByte)
	case vm.IntrinsicStringSub:
		return fixed(2, 3, (*builder).stringSub)
	case vm.IntrinsicStringChar:
		return fixed(1, 8, (*builder).stringChar)
	case vm.IntrinsicStringFind:
		return fixed(2, 4, (*builder).stringFind).onlyIf((*builder).canFind)
	case vm.IntrinsicStringMatch:
		return fixed(2, 3, (*builder).stringMatch).onlyIf((*builder).canMatch)
	case vm.IntrinsicStringGsub:
		return fixed(3, 3, (*builder).stringGsub).onlyIf((*builder).canGsub)
	case vm.IntrinsicStringFormat:
		return fixed(1, 1+maxFormatArgs, (*builder).stringFormat).onlyIf((*builder).canFormat)
	case vm.IntrinsicStringGmatch:
		return variadic(2, (*builder).stringGmatch)
	case vm.IntrinsicNextMatch:
		return variadic(0, (*builder).nextMatch).onlyIf((*builder).canNextMatch).asIterator()
	case vm.IntrinsicNextCode:
		return fixed(2, 2, (*builder).nextCode).asIterator()

	case vm.IntrinsicMathFloor:
		return fixed(1, 1, func(b *builder, a []val) { b.roundFloat(a[0], ir.FFloor) })
	case vm.IntrinsicMathCeil:
		return fixed(1, 1, func(b *builder, a []val) { b.roundFloat(a[0], ir.FCeil) })
	case vm.IntrinsicMathAbs:
		return fixed(1, 1, (*builder).abs)
	case vm.IntrinsicMathMin:
		return fixed(2, 4, func(b *builder, a []val) { b.extreme(a, false) })
	case vm.IntrinsicMathMax:
		return fixed(2, 4, func(b *builder, a []val) { b.extreme(a, true) })
	case vm.IntrinsicMathToInteger:
		return fixed(1, 1, (*builder).tointeger)
	case vm.IntrinsicMathType:
		return fixed(1, 1, (*builder).numberType)
	case vm.IntrinsicMathSqrt:
		return fixed(1, 1, (*builder).sqrt)
	case vm.IntrinsicMathRandom:
		return fixed(0, 2, (*builder).random)
	case vm.IntrinsicMathModf:
		return fixed(1, 1, (*builder).modf)
	case vm.IntrinsicMathFmod:
		return fixed(2, 2, (*builder).fmod)
	case vm.IntrinsicMathPow:
		return fixed(2, 2, func(b *builder, a []val) {
			b.result(b.floatVal(b.floatArith(object.EventPow, b.floatArg(a, 0), b.floatArg(a, 1))))
		})
	case vm.IntrinsicMathAtan:
		return fixed(1, 2, (*builder).atan)
	case vm.IntrinsicMathDeg:
		return fixed(1, 1, func(b *builder, a []val) { b.scale(a, vm.DegreesPerRadian) })
	case vm.IntrinsicMathRad:
		return fixed(1, 1, func(b *builder, a []val) { b.scale(a, vm.RadiansPerDegree) })
	case vm.IntrinsicMathTan:
		return fixed(1, 1, func(b *builder, a []val) { b.mathFunction(a, vm.MathTan) })
	case vm.IntrinsicMathAsin:
		return fixed(1, 1, func(b *builder, a []val) { b.mathFunction(a, vm.MathAsin) })
	case vm.IntrinsicMathAcos:
		return fixed(1, 1, func(b *builder, a []val) { b.mathFunction(a, vm.MathAcos) })
	case vm.IntrinsicMathSin:
		return fixed(1, 1, func(b *builder, a []val) { b.mathFunction(a, vm.MathSin) })
	case vm.IntrinsicMathCos:
		return fixed(1, 1, func(b *builder, a []val) { b.mathFunction(a, vm.MathCos) })
	case vm.IntrinsicMathExp:
		return fixed(1, 1, func(b *builder, a []val) { b.mathFunction(a, vm.MathExp) })
	case vm.IntrinsicMathLog:
		return fixed(1, 1, func(b *builder, a []val) { b.mathFunction(a, vm.MathLog) })

	case vm.IntrinsicHeapSize:
		return variadic(0, (*builder).heapSize)

	case vm.IntrinsicIpairs51:
		return fixed(1, 1, func(b *builder, a []val) { b.ipairs([]val{b.plainTable(a)}) })
	case vm.IntrinsicMathModf51:
		return fixed(1, 1, (*builder).modf51)
	case vm.IntrinsicMathAtan51:
		return fixed(1, 1, (*builder).atan)
	case vm.IntrinsicMathAtan2:
		return fixed(2, 2, (*builder).atan)
	}
	return bitIntrinsic(id)
}

// hasIntrinsic reports whether the current instruction can use an intrinsic to call p with args.
func (b *builder) hasIntrinsic(p *object.Proto, args list) bool {
	if p == nil || !p.IsBuiltin {
		return false
	}
	in, n := intrinsicOf(vm.BuiltinOf(p).Intrinsic), len(args.vals)
	return n >= in.minArgs && (in.variadic != nil || in.fixed != nil && n <= in.maxArgs && args.isFixed()) &&
		(in.iterates || b.lua().code().Op != bytecode.ForIn) && (in.applies == nil || !b.dead() && in.applies(b, args.vals))
}

// callIntrinsic builds a call for which hasIntrinsic holds.
func (b *builder) callIntrinsic(fn val, args list) {
	if in := intrinsicOf(vm.BuiltinOf(fn.proto).Intrinsic); in.fixed != nil {
		in.fixed(b, b.take(args, len(args.vals)))
	} else {
		in.variadic(b, fn, args)
	}
}

// results ends the call of an intrinsic, which costs the step that any call does.
func (b *builder) results(l list) {
	if !b.dead() {
		b.st.steps++
		b.commitToCall()
		b.finish(l)
	}
}

func (b *builder) result(vals ...val) { b.results(list{vals: vals}) }

// switchArg is switchTag for argument i. Types that it does not handle go to the builtin.
func (b *builder) switchArg(args []val, i int, handled object.TagSet, body func(v val, tag object.Tag)) {
	seen := object.TagSet(b.lua().cache().ArgTags[min(i, 2)].Load())
	if seen&^handled != 0 {
		b.stopSpeculating(feedback.OperandType)
	}
	b.switchTag(args[i], seen, handled, body)
}

// intArg returns argument i as an integer.
func (b *builder) intArg(args []val, i int) *ir.Value {
	j := b.newJoin()
	b.switchArg(args, i, numberTags, func(v val, _ object.Tag) { j.arrive(b.exactInt(v)) })
	return j.meet(1)[0]
}

// floatArg returns argument i as a float.
func (b *builder) floatArg(args []val, i int) *ir.Value {
	j := b.newJoin()
	b.switchArg(args, i, numberTags, func(v val, _ object.Tag) { j.arrive(b.toFloat(v)) })
	if x := j.meet(1)[0]; !b.dead() {
		return x
	}
	return b.float(0)
}

func (b *builder) assert(_ val, args list) {
	b.check(ir.Above, args.vals[0].tag, b.tagConst(object.TagFalse), feedback.Domain)
	b.results(args)
}

func (b *builder) selectArgs(_ val, args list) {
	rest := args.from(1)
	if k := b.constantString(b.refine(args.vals[0])); k != nil && k.Text() == "#" {
		b.result(b.intVal(b.countOf(rest)))
		return
	}
	i, in := b.expect(args.vals[0], object.TagInt).bits, b.lua().code()
	if n, ok := b.constant(i); ok && n >= 1 && n <= int64(len(rest.vals))+1 {
		b.results(rest.from(int(n - 1)))
		return
	}
	if in.Op != bytecode.Call || in.D&bytecode.OpenResults != 0 || in.C != 1 || len(rest.vals) > 0 && !rest.isFixed() {
		b.takeGeneric()
		return
	}
	// Only the first result is wanted.
	position := b.add(i, -1)
	b.check(ir.Below, position, b.countOf(rest), feedback.Bounds)
	for n, v := range rest.vals {
		if n == len(rest.vals)-1 {
			b.result(v)
			return
		}
		b.when(ir.Eq, position, b.int(int64(n)), hot, func() { b.result(v) })
	}
	if !b.dead() {
		b.result(b.tailValue(rest, position))
	}
}

func (b *builder) tostring(args []val) {
	b.switchArg(args, 0, numberTags|object.TagString.Set(), func(v val, tag object.Tag) {
		if tag == object.TagString {
			b.checkPlainStrings()
			b.result(v)
			return
		}
		b.check(ir.Eq, b.load(b.f.Context(), ctxNumberMeta), b.int(0), feedback.Metatable)
		b.result(b.numberToString(v))
	})
}

// checkPlainStrings checks that strings have no __tostring.
func (b *builder) checkPlainStrings() {
	meta := b.typed(object.TagTable, b.load(b.f.Context(), ctxStringMeta))
	b.check(ir.Ne, meta.bits, b.int(0), feedback.Metatable)
	b.check(ir.Eq, b.metamethod(meta, object.EventToString).tag, b.tagConst(object.TagNil), feedback.Metatable)
}

func (b *builder) tonumber(args []val) {
	b.switchArg(args, 0, numberTags, func(v val, _ object.Tag) { b.result(v) })
}

func (b *builder) rawequal(args []val) {
	x, y := b.refine(args[0]), b.refine(args[1])
	if b.is(x, object.TagFloat) || b.is(y, object.TagFloat) {
		b.takeGeneric()
		return
	}
	b.checkTags(x, wordKeyTags|object.TagNil.Set(), feedback.OperandType)
	b.check(ir.Ne, y.tag, b.tagConst(object.TagUserdata), feedback.OperandType)
	if b.when(ir.Ne, x.tag, y.tag, hot, func() { b.result(b.literal(object.False)) }); !b.dead() {
		b.result(b.boolean(b.identical(x, y)))
	}
}

// heapSize calls a builtin that may report the size of the heap. It allocates the virtual tables
// first, even dead ones, so that a loop which makes garbage until the heap has grown comes to an end.
func (b *builder) heapSize(fn val, args list) {
	for _, o := range b.st.objects {
		if o.kind == stackmap.VirtualTable {
			b.materialize(b.refTo(o))
		}
	}
	b.invoke(fn, args, b.finish)
}
