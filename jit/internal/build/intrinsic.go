package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/feedback"
	"github.com/tycho-lua/tycho/internal/object"
	"github.com/tycho-lua/tycho/internal/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An intrinsic builds the usual cases of a builtin in place. Its checks send all
// others, errors included, to the builtin itself.
type intrinsic struct {
	// It takes from min to max arguments, or with max -1 any list that starts with min known ones.
	min, max int
	build    func(b *builder, fn val, args list)
}

var intrinsics map[string]intrinsic

func plain(min, max int, build func(b *builder, args []val)) intrinsic {
	return intrinsic{min, max, func(b *builder, _ val, args list) { build(b, b.take(args, len(args.vals))) }}
}

func init() {
	intrinsics = map[string]intrinsic{
		"pcall":             {1, -1, (*builder).pcall},
		"xpcall":            {2, -1, (*builder).pcall},
		"coroutine.resume":  {1, -1, (*builder).resume},
		"coroutine.wrapped": {0, -1, (*builder).resumeWrapped},
		"coroutine.yield":   {0, -1, (*builder).yield},
		"coroutine.status":  plain(1, 1, (*builder).coroutineStatus),
		"assert":            {1, -1, (*builder).assert},
		"select":            {1, -1, (*builder).selectArgs},

		"type":         plain(1, 1, func(b *builder, a []val) { b.result(b.typeName(a[0])) }),
		"tostring":     plain(1, 1, (*builder).tostring),
		"tonumber":     plain(1, 1, (*builder).tonumber),
		"ipairs":       plain(1, 1, (*builder).ipairs),
		"pairs":        plain(1, 1, (*builder).pairs),
		"setmetatable": plain(2, 2, (*builder).setmetatable),
		"getmetatable": plain(1, 1, (*builder).getmetatable),
		"rawget":       plain(2, 2, (*builder).rawget),
		"rawequal":     plain(2, 2, (*builder).rawequal),
		"next":         plain(1, 2, (*builder).nextAfter),
		"rawlen":       plain(1, 1, func(b *builder, a []val) { b.result(b.intVal(b.arrayLen(b.expect(a[0], object.TagTable)))) }),

		"table.insert": plain(2, 2, (*builder).tableInsert),
		"table.remove": plain(1, 1, (*builder).tableRemove),
		"table.unpack": plain(1, 3, (*builder).tableUnpack),

		"string.len": plain(1, 1, func(b *builder, a []val) {
			b.result(b.intVal(b.load(b.expect(a[0], object.TagString).bits, stringLen)))
		}),
		"string.byte": plain(1, 3, (*builder).stringByte),
		"string.sub":  plain(2, 3, (*builder).stringSub),
		"string.char": plain(1, 8, (*builder).stringChar),

		"math.floor":     plain(1, 1, func(b *builder, a []val) { b.roundFloat(a[0], ir.FFloor) }),
		"math.ceil":      plain(1, 1, func(b *builder, a []val) { b.roundFloat(a[0], ir.FCeil) }),
		"math.abs":       plain(1, 1, (*builder).abs),
		"math.min":       plain(2, 4, func(b *builder, a []val) { b.extreme(a, false) }),
		"math.max":       plain(2, 4, func(b *builder, a []val) { b.extreme(a, true) }),
		"math.tointeger": plain(1, 1, (*builder).tointeger),
		"math.type":      plain(1, 1, (*builder).numberType),
		"math.sqrt":      floatFunction(func(b *builder, x *ir.Value) *ir.Value { return b.op(ir.FSqrt, x) }),
		"math.random":    plain(0, 2, (*builder).random),
		"math.modf":      plain(1, 1, (*builder).modf),
		"math.fmod":      plain(2, 2, (*builder).fmod),
		"math.pow": plain(2, 2, func(b *builder, a []val) {
			b.result(b.floatVal(b.floatArith(object.EventPow, b.floatArg(a, 0), b.floatArg(a, 1))))
		}),
		"math.atan":  plain(1, 2, (*builder).atan),
		"math.atan2": plain(1, 2, (*builder).atan),
		"math.deg":   scaling(vm.DegreesPerRadian),
		"math.rad":   scaling(vm.RadiansPerDegree),
		"math.tan":   mathFunction(vm.MathTan),
		"math.asin":  mathFunction(vm.MathAsin),
		"math.acos":  mathFunction(vm.MathAcos),
		"math.sin":   mathFunction(vm.MathSin),
		"math.cos":   mathFunction(vm.MathCos),
		"math.exp":   mathFunction(vm.MathExp),
		"math.log":   mathFunction(vm.MathLog),
	}
}

func (b *builder) intrinsicFor(p *object.Proto, args list) func(*builder, val, list) {
	if p == nil || !p.IsBuiltin || b.lua().code().Op == bytecode.ForIn && p != &vm.Wrapped.Proto {
		return nil
	}
	in := intrinsics[vm.BuiltinOf(p).Name]
	if len(args.vals) < in.min || in.max >= 0 && (len(args.vals) > in.max || !args.isFixed()) {
		return nil
	}
	return in.build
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
			meta := b.typed(object.TagTable, b.load(b.f.Context(), ctxStringMeta))
			b.check(ir.Ne, meta.bits, b.int(0), feedback.Metatable)
			b.check(ir.Eq, b.rawAnyShape(meta, object.EventToString.Key()).tag, b.tagConst(object.TagNil), feedback.Metatable)
			b.result(v)
			return
		}
		b.check(ir.Eq, b.load(b.f.Context(), ctxNumberMeta), b.int(0), feedback.Metatable)
		b.result(b.numberToString(v))
	})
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
	if b.when(ir.Ne, x.tag, y.tag, hot, func() { b.result(b.literal(object.False)) }); !b.dead() {
		b.result(b.boolean(b.identical(x, y)))
	}
}
