package irtest

import (
	"fmt"
	"math"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// edgeWords are at the limits of the immediates of either CPU.
var edgeWords = []int64{
	0, 1, -1, 2, -2, 3, 5, 7, -7, 8, 9, 10, 63, 64, 65, 127, 128, -128, -129, 255, 256, -256, -257,
	4095, 4096, 4097, -4095, -4096, -4097, 65535, 65536, -65536, -65537, 0xfff000, 0xfff001, 1 << 24, -0xfff000, 1000000007,
	math.MaxInt32, 1 << 31, math.MinInt32, math.MinInt32 - 1, math.MaxUint32, 1 << 32, 0xffff1234,
	0x5555555555555555, 0x00ff00ff00ff00ff, 0x123456789abcdef1, -0x1234_0000_5679, 1<<53 + 1, 1 << 62,
	math.MaxInt64 - 1, math.MaxInt64, math.MinInt64, math.MinInt64 + 1,
}

var edgeFloats = []float64{
	0, math.Copysign(0, -1), 1, -1, 0.5, -0.5, 2, 1.5, -2.5, 0.1, 0.125, 0.0625, 31, 32, 1.9375, 1.96875, 1e15 + 0.5,
	1 << 53, -1 << 63, 1<<63 - 1024, 1 << 63, 0x1p1023, 0x1p-1022, math.MaxFloat64, math.SmallestNonzeroFloat64,
	math.Inf(1), math.Inf(-1), math.NaN(),
}

var edgeOffsets = []int64{
	0, 1, -1, 4, 8, -8, 127, 128, -128, -129, 255, 256, 257, -256, -257, 4095, 4096, -4096, 8190, 8192, 16380, 16384,
	32760, 32761, 32768, 1 << 20, 1<<24 - 8, 1 << 24, -1 << 24, math.MaxInt32, 1 << 31, math.MinInt32, math.MinInt32 - 1, 1<<40 + 3,
}

func edges(t ir.Type) (all []uint64) {
	if t == ir.Float {
		for _, x := range edgeFloats {
			all = append(all, math.Float64bits(x))
		}
		return all
	}
	for _, n := range edgeWords {
		all = append(all, uint64(n))
	}
	return all
}

// A form is a way for an operand to reach an instruction.
type form int

const (
	constant form = iota
	register      // a value with a later use
	dying         // a value whose register the result may take
	loaded        // a load that the instruction may absorb
	spilled       // a value from before a call
	numForms
)

// An operand is a number in some form.
type operand struct {
	t    ir.Type
	bits uint64
	form form
}

// each calls use with the values of each list of operands.
func (b *builder) each(lists [][]operand, use func(list []operand, args []*ir.Value)) {
	args := make([][]*ir.Value, len(lists))
	for i, list := range lists {
		args[i] = make([]*ir.Value, len(list))
		for j, o := range list {
			if o.form == spilled {
				args[i][j] = b.opaque(o.t, o.bits)
			}
		}
	}
	b.callRuntime(b.state())
	for i, list := range lists {
		for j, o := range list {
			switch {
			case o.form == constant:
				args[i][j] = b.constant(o.t, o.bits)
			case o.form == dying && o.t == ir.Float:
				args[i][j] = b.float(ir.FNeg, b.opaque(o.t, o.bits^1<<63))
			case o.form == dying:
				args[i][j] = b.word(ir.Not, b.opaque(o.t, ^o.bits))
			case o.form != spilled:
				args[i][j] = b.opaque(o.t, o.bits)
			}
		}
		use(list, args[i])
		for j, o := range list {
			if o.form == register {
				b.result(args[i][j])
			}
		}
	}
}

// pairs puts every edge value, as a constant and not, on either side of an equal,
// a neighbouring and an unrelated value.
func pairs(t ir.Type) (lists [][]operand) {
	all := edges(t)
	for i, x := range all {
		for j, y := range [...]uint64{x, x + 1 - 2*uint64(i&1), all[(7*i+3)%len(all)]} {
			varied, other := operand{t, y, 1 + form(i+j)%(numForms-1)}, operand{t, x, form(i/4+j) % numForms}
			lists = append(lists, []operand{varied, {t, x, constant}}, []operand{{t, x, constant}, varied})
			if j == i%3 {
				lists = append(lists, []operand{other, varied}, []operand{{t, y, constant}, other})
			}
		}
	}
	return lists
}

func arithmeticCase(op ir.Op, from, to ir.Type, arity int) testCase {
	return single(op.String(), func(b *builder) {
		lists := pairs(from)
		if arity == 1 {
			lists = nil
			for _, x := range edges(from) {
				for f := range numForms {
					lists = append(lists, []operand{{from, x, f}})
				}
			}
		}
		b.each(lists, func(list []operand, args []*ir.Value) {
			if isSpecified(op, list[0].bits, list[arity-1].bits) {
				b.result(b.add(op, to, 0, args...))
			}
		})
	})
}

func comparisonCase(op ir.Op, cond ir.Cond) testCase {
	t := ir.Word
	if cond.IsFloat() {
		t = ir.Float
	}
	return single(fmt.Sprint(op, "-", cond), func(b *builder) {
		lists := pairs(t)
		if op == ir.Select {
			all := edges(ir.Word)
			for i := range lists {
				then, otherwise := operand{ir.Word, all[i%len(all)], form(i/2) % numForms}, operand{ir.Word, all[i/3%7], form(i/11) % numForms}
				lists[i] = append(lists[i], then, otherwise)
			}
		}
		b.each(lists, func(list []operand, args []*ir.Value) {
			b.observe(op, cond, args, holds(cond, list[0].bits, list[1].bits))
		})
	})
}

// observe makes a comparison show in the outcome. A guard is turned so that it passes.
func (b *builder) observe(op ir.Op, cond ir.Cond, args []*ir.Value, result bool) {
	switch op {
	case ir.Guard:
		if !result {
			cond = cond.Negate()
		}
		b.compare(op, ir.Void, cond, args...).State = b.state()
	case ir.Branch:
		b.result(b.choose(cond, args[0], args[1], always(b.int(1)), always(b.int(2))))
	default:
		b.result(b.compare(op, ir.Word, cond, args...))
	}
}

// narrowComparisons compares narrow loads with constants at the limits of their width.
func narrowComparisons(b *builder) {
	for _, op := range [...]ir.Op{ir.Load8, ir.Load16, ir.Load32} {
		top := uint64(1) << (8 * op.Size())
		limits := [...]uint64{0, top/2 - 1, top / 2, top - 1, top, math.MaxUint64}
		for _, x := range limits[:4] {
			at := b.input(x | ^(top - 1))
			for cond := ir.Eq; cond <= ir.AnyBits; cond++ {
				for i, y := range limits {
					args := []*ir.Value{b.add(op, ir.Word, at, b.f.Context()), b.int(int64(y))}
					if (i+int(cond/2))%2 == 0 {
						args[0], args[1] = args[1], args[0]
					}
					b.observe([...]ir.Op{ir.Branch, ir.Test}[(x^uint64(cond))&1], cond, args, false)
				}
			}
		}
	}
}

// divisions tries each edge value as a constant divisor, around its multiples and at the extremes.
func divisions(op ir.Op) testCase {
	return single(op.String()+"-constant", func(b *builder) {
		for _, d := range edgeWords {
			top := math.MaxInt64 - math.MaxInt64%max(d, -d, 1)
			for _, x := range [...]int64{d - 1, -d, 1 - d, top, top - 1, -top, 1 - top, math.MaxInt64, math.MinInt64} {
				if d != 0 && d != -1 {
					v := b.opaque(ir.Word, uint64(x))
					b.result(b.word(op, v, b.int(d)))
					b.result(b.word(op, b.word(ir.And, v, b.int(math.MaxInt64)), b.int(d)))
				}
			}
		}
	})
}

// memoryCase reaches words of input or output through each edge offset, with and
// without an index, and with each part of the address constant in turn.
func memoryCase(op ir.Op, t ir.Type) testCase {
	return single(fmt.Sprint(op, "-", t), func(b *builder) {
		source := b.input(0x8877665544332211)
		b.input(0xf0e0d0c0b0a09080)
		all, n := edges(t), 0
		for _, offset := range edgeOffsets {
			for shape := range 8 {
				n++
				target := source
				if op.Has(ir.Writes) {
					target = b.output()
					b.output()
				}
				misalignment := int64(n % 3)
				args := b.addressParts(int64(addressOf(b.w.memory))+target+misalignment-offset, shape, edgeWords[n%len(edgeWords)])
				if op.Has(ir.Reads) {
					b.result(b.add(op, t, offset, args...))
					if misalignment == 0 {
						acquired := b.add(op, t, offset, args...)
						acquired.Memory = ir.Acquire
						b.result(acquired)
					}
					continue
				}
				v := b.constant(t, all[n%len(all)])
				if n%3 == 0 {
					v = b.opaque(t, all[n%len(all)])
				}
				b.effect(op, offset, append([]*ir.Value{v}, args...)...)
			}
		}
	})
}

// addressParts returns one or two values whose sum is addr.
func (b *builder) addressParts(addr int64, shape int, index int64) []*ir.Value {
	hidden := func(n int64) *ir.Value { return b.opaque(ir.Word, uint64(n)) }
	switch shape {
	case 0:
		return []*ir.Value{hidden(addr)}
	case 1:
		return []*ir.Value{b.int(addr)}
	case 2:
		return []*ir.Value{hidden(addr - index), hidden(index)}
	case 3:
		return []*ir.Value{hidden(addr - index), b.int(index)}
	case 4:
		return []*ir.Value{b.int(addr - index), hidden(index)}
	case 5:
		return []*ir.Value{b.int(addr - index), b.int(index)}
	case 6:
		return []*ir.Value{b.f.Context(), hidden(addr - int64(addressOf(b.w.memory)))}
	}
	scale := index & 7 % 5
	return []*ir.Value{hidden(addr - (index-1)<<scale), b.word(ir.Shl, b.word(ir.Add, hidden(index), b.int(-1)), b.int(scale))}
}

func runtimeCalls(b *builder) {
	kept, keptFloat := b.opaque(ir.Word, 77), b.opaque(ir.Float, math.Float64bits(0.3))
	for _, steps := range [...]int64{0, 1, refill - 1, refill, 127, 128, 4095, 4096, 4097, 1 << 24, 1 << 31, 1 << 40} {
		b.effect(ir.Poll, steps).State = b.state(kept, keptFloat)
		b.effect(ir.Charge, steps)
		b.effect(ir.Charge, 0, b.opaque(ir.Word, uint64(-steps/2)))
		b.effect(ir.Charge, 0, b.int(steps/2))
		fuel := b.word(ir.Fuel)
		b.effect(ir.Poll, 0).State = b.state(kept, fuel)
	}
	b.effect(ir.Prefetch, 0, kept)
	b.effect(ir.Prefetch, 0, b.int(0))
	for _, cycles := range [...]int64{1, refill, 1, 127, 128, 4095, 4096, 4097, 1 << 24, 1<<31 - 1} {
		b.effect(ir.Cycles, cycles)
	}
	for _, size := range [...]int64{8, heapSize - 8, 8, heapSize, 4088, 4096, 4104, 1 << 24, 1 << 32} {
		b.result(b.word(ir.Alloc, b.int(size)))
		b.result(b.word(ir.Alloc, b.word(ir.Not, b.opaque(ir.Word, uint64(^size)))))
		b.word(ir.Alloc, b.int(16))
	}
	for _, mask := range [...]int64{1, 2, 5, 6, 0x7f, 0x80, 0xa5, 0xff} {
		for _, flags := range [...]uint64{0, 1, 4, 0x80, 0x5a} {
			object := b.address(b.input(^(flags ^ 0xff) << (8 * abi.FlagsOffset)))
			b.effect(ir.Barrier, mask, object)
			b.effect(ir.Barrier, mask, b.opaque(ir.Word, uint64(object.Aux)))
		}
	}
	b.result(b.callLeaf(ir.Helper, int64(abi.FirstRuntimeHelper)+70000, kept, b.int(5)))
	b.result(b.callLeaf(ir.Routine, linkRoutine(b.w), kept, b.int(5)))
	b.result(kept)
	b.result(keptFloat)
}

// prologueCase enters a function with a given number of arguments.
func prologueCase(kind ir.Kind, params int, isVararg bool, args uint64) testCase {
	name := fmt.Sprintf("%v-%d-%v-given-%d", kind, params, isVararg, uint32(args))
	return testCase{name: name, args: args, build: func(w *world) {
		b := newBuilder(w, name, kind)
		b.f.Params, b.f.IsVararg = params, isVararg
		count, callee := b.word(ir.CountWord), b.word(ir.Callee)
		b.callRuntime(b.state(count, callee))
		for i := 0; isVararg && i < 2*(int(uint32(args))-params); i++ {
			parts := [...]*ir.Value{b.int(8 * int64(i)), b.int(0), b.opaque(ir.Word, uint64(8*i)), b.opaque(ir.Word, 1<<20)}
			b.result(b.add(ir.VarArgLoad, ir.Word, [...]int64{0, 8 * int64(i), 0, 8*int64(i) - 1<<20}[i%4], parts[i%4]))
		}
		if isVararg {
			b.result(b.word(ir.VarArgCount))
		}
		if params%2 == 0 {
			b.ret(count, callee, count)
		} else {
			b.effect(ir.TailCall, 0, b.load(ir.Word, callStubOffset), b.int(goCallee), count)
		}
		w.link(b.f)
	}}
}

// registerCase passes arguments only in registers, and often enough for the callee to run out of fuel.
func registerCase(params int, isVararg bool, args int64) testCase {
	name := fmt.Sprintf("registers-%d-%v-given-%d", params, isVararg, args)
	return testCase{name: name, build: func(w *world) {
		const words = 2 * abi.RegisterArgs
		callee := newBuilder(w, "callee", ir.Function)
		callee.f.Params, callee.f.IsVararg = params, isVararg
		var got []*ir.Value
		for i := range int64(2 * params) {
			if isVararg || i >= words {
				got = append(got, callee.load(ir.Word, transferOffset+8*i))
			} else {
				got = append(got, callee.add(ir.Param, ir.Word, i))
			}
		}
		sum := callee.int(0)
		for _, v := range got {
			sum = callee.word(ir.Add, callee.word(ir.Mul, sum, callee.int(31)), v)
		}
		// The first two words change places on their way back.
		got = append(got, callee.int(1), callee.int(2))
		callee.ret(sum, got[1], got[0])
		addr, id := w.link(callee.f)

		b := newBuilder(w, name, ir.Function)
		call := func(round int64, target *ir.Value, id int64) *ir.Value {
			target = b.word(ir.Add, target, b.int(abi.RegisterEntry))
			for i := range int64(words) {
				b.effect(ir.Pass, i, b.opaque(ir.Word, uint64(100*round+i)))
			}
			v := b.word(ir.Call, target, b.int(id), b.int(args))
			v.State = b.state()
			bits, tag := b.add(ir.Result, ir.Word, 0), b.add(ir.Result, ir.Word, 1)
			b.result(bits)
			b.result(tag)
			return v
		}
		for round := range int64(2 * refill) {
			b.result(call(round, b.int(addr), id))
		}
		call(99, b.load(ir.Word, callStubOffset), goCallee)
		b.ret(b.int(0), b.int(0), b.int(0))
		w.link(b.f)
	}}
}

// largeFrame keeps more values across a call than a scaled 12-bit offset reaches.
func largeFrame(b *builder) {
	values := []*ir.Value{b.opaque(ir.Word, 1), b.opaque(ir.Float, math.Float64bits(1.5))}
	for i := range 4200 {
		values = append(values, b.add([...]ir.Op{ir.Add, ir.FAdd}[i%2], values[i].Type, 0, values[i], values[i%2]))
	}
	b.callRuntime(b.state(values...))
	for i := 0; i < len(values); i += 7 {
		b.result(values[i])
	}
}

// longBranches has a loop around, and branches over, n instructions or more.
func longBranches(n int) testCase {
	return single(fmt.Sprint("branches-over-", n), func(b *builder) {
		zero, header := b.opaque(ir.Word, 0), b.f.NewBlock()
		b.jump(header)
		b.at = header
		i := b.word(ir.Phi, zero)
		b.compare(ir.Guard, ir.Void, ir.NoBits, i, b.int(4)).State = b.state(i)
		b.compare(ir.Guard, ir.Void, ir.Lt, i, b.int(3)).State = b.state(i)
		b.effect(ir.Poll, 5).State = b.state(i)
		b.result(b.choose(ir.NoBits, i, b.int(1), func() *ir.Value {
			return b.choose(ir.Eq, i, b.int(0), func() *ir.Value {
				x := i
				for k := range int64(n / 5) {
					x = b.word([...]ir.Op{ir.Xor, ir.Sub}[k%2], x, b.int((k+1)*0x123456789abcdef))
				}
				return x
			}, always(i))
		}, always(zero)))
		next := b.word(ir.Add, i, b.int(1))
		done := b.branch(ir.Ne, next, b.int(9))
		b.jump(header)
		i.Args, b.at = append(i.Args, next), done
	})
}

// formCases returns the cases that try each op, condition and kind of operand.
func formCases() []testCase {
	cases := []testCase{
		divisions(ir.Div), divisions(ir.Rem), memoryCase(ir.Load64, ir.Float), memoryCase(ir.Store64, ir.Float),
		single("narrow-comparisons", narrowComparisons), single("runtime-calls", runtimeCalls),
		single("large-frame", largeFrame), longBranches(10_000), longBranches(300_000),
	}
	for op := range ir.Ops {
		if arity, from := op.Arithmetic(); arity > 0 {
			cases = append(cases, arithmeticCase(op, from, op.Result(), arity))
		} else if op.Size() > 0 {
			cases = append(cases, memoryCase(op, ir.Word))
		}
	}
	for cond := ir.Eq; cond <= ir.FNotLe; cond++ {
		for _, op := range [...]ir.Op{ir.Test, ir.Select, ir.Guard, ir.Branch} {
			cases = append(cases, comparisonCase(op, cond))
		}
	}
	for params := range abi.RegisterArgs + 2 {
		for _, args := range [...]int64{0, 2, 3, 5} {
			cases = append(cases, registerCase(params, false, args), registerCase(params, true, args))
		}
	}
	for _, params := range [...]int{0, 1, 2, 255} {
		for _, args := range [...]uint64{0, 1, 2 | abi.TailCall, 3, 300} {
			cases = append(cases, prologueCase(ir.Function, params, false, args), prologueCase(ir.Function, params, true, args))
		}
		cases = append(cases, prologueCase(ir.OSR, params, false, 1), prologueCase(ir.OSR, params, true, 5))
	}
	return cases
}
