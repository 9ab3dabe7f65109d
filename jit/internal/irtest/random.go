package irtest

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A generator writes a structured program over variables, in SSA form. Like the
// builder of Lua functions, it gives every variable a phi in every loop.
type generator struct {
	*builder
	*rand.Rand
	// vars holds words, then floats, then payloads: words that are only moved,
	// stored and taken as floats.
	vars          []*ir.Value
	words, floats int
	version       ir.Version // of the output
	versions      ir.Version
	tests         []test // those that hold here
	loops         []*loop
	last          *ir.FrameState
	routine       int64
	callable      [][2]int64 // address and callee
	budget        int
}

type test struct {
	cond ir.Cond
	x, y *ir.Value
}

// A path is the end of a block, with the variables there.
type path struct {
	block *ir.Block
	vars  []*ir.Value
}

type loop struct {
	header  *ir.Block
	counter *ir.Value // bounds the iterations
	index   *ir.Value // starts and stops anywhere, and may wrap
	step    int64
	exits   []path
}

// randomCase returns a program of up to three functions, each of which may call those before it.
func randomCase(seed uint64) testCase {
	return testCase{name: fmt.Sprint("seed-", seed), args: seed % 6, isRandom: true, build: func(w *world) {
		r := newRand(seed)
		routine := linkRoutine(w)
		var callable [][2]int64
		for i := range 1 + r.IntN(3) {
			g := generator{builder: newBuilder(w, fmt.Sprint("f", i), ir.Function), Rand: r, routine: routine, callable: callable}
			g.function(10 + r.IntN(90))
			addr, callee := w.link(g.f)
			callable = append(callable, [2]int64{addr, callee})
		}
	}}
}

func newRand(seed uint64) *rand.Rand { return rand.New(rand.NewPCG(seed, 0x7c40)) }

func pick[T any](g *generator, from ...T) T { return from[g.IntN(len(from))] }

func (g *generator) oneIn(n int) bool { return g.IntN(n) == 0 }

func (g *generator) function(statements int) {
	g.f.Params, g.f.IsVararg, g.budget = g.IntN(4), g.oneIn(4), statements
	g.words, g.floats, g.versions = pick(g, 3, 3, 6, 14, 32), pick(g, 1, 2, 5, 18, 36), ir.Immutable
	g.clobber()
	g.vars = []*ir.Value{g.word(ir.Callee), g.word(ir.CountWord)}
	for i := range 2 * min(g.f.Params, abi.RegisterArgs) {
		if g.f.Kind == ir.Function && !g.f.IsVararg && !g.oneIn(4) {
			g.vars = append(g.vars, g.add(ir.Param, ir.Word, int64(i)))
		}
	}
	for g.words = max(g.words, len(g.vars)); len(g.vars) < g.words; {
		g.vars = append(g.vars, g.opaque(ir.Word, uint64(g.number())))
	}
	for i := range g.floats + 3 {
		t := ir.Float
		if i >= g.floats {
			t = ir.Word
		}
		g.vars = append(g.vars, g.opaque(t, math.Float64bits(g.NormFloat64()*10)))
	}
	for g.budget > 0 {
		g.statement()
	}
	for i, v := range g.vars {
		if !g.oneIn(4) {
			g.store(v, outputOffset+8*int64(32+i))
		}
	}
	g.finish()
}

func (g *generator) finish() {
	switch g.IntN(8) {
	case 0:
		g.effect(ir.Deopt, 0).State = g.frameState()
	case 1, 2:
		target, callee := g.callee()
		count := g.word(ir.Or, g.masked(7), g.int(abi.TailCall))
		g.effect(ir.TailCall, 0, g.maybePass(target), callee, count)
	default:
		g.ret(g.anyWord(), g.anyWord(), g.anyWord())
	}
}

func (g *generator) number() int64 {
	if g.oneIn(3) {
		return pick(g, edgeWords...)
	}
	return g.Int64N(20) - 4
}

func (g *generator) wordVar() *ir.Value { return g.vars[g.IntN(g.words)] }

func (g *generator) anyWord() *ir.Value {
	switch {
	case g.oneIn(4):
		return g.int(g.number())
	case len(g.loops) > 0 && g.oneIn(3):
		l := pick(g, g.loops...)
		return pick(g, l.counter, l.index)
	}
	return g.wordVar()
}

func (g *generator) anyFloat() *ir.Value {
	if g.oneIn(5) {
		return g.f.ConstFloat(math.Float64bits(pick(g, edgeFloats[:16]...)))
	}
	return g.vars[g.words+g.IntN(g.floats)]
}

func (g *generator) payload() **ir.Value { return &g.vars[g.words+g.floats+g.IntN(3)] }

func (g *generator) masked(mask int64) *ir.Value { return g.word(ir.And, g.anyWord(), g.int(mask)) }

func (g *generator) setWord(v *ir.Value) { g.vars[g.IntN(g.words)] = v }

// clobber says that the output may have changed.
func (g *generator) clobber() {
	g.versions++
	g.version = g.versions
}

// frameState returns a frame state of some variables, which often shares an Env with the last.
func (g *generator) frameState() *ir.FrameState {
	s := g.state()
	for _, v := range g.vars {
		if !g.oneIn(3) {
			s.Frame.Values = append(s.Frame.Values, v)
		}
	}
	if g.last != nil && g.oneIn(2) {
		s.Frame.Parent = g.last.Frame
	} else {
		s.Others = []*ir.Env{{Values: []*ir.Value{g.anyWord(), g.anyFloat()}}}
		g.last = s
	}
	return s
}

func (g *generator) test() test {
	switch cond := ir.Cond(g.IntN(int(ir.FNotLe) + 1)); {
	case len(g.tests) > 0 && g.oneIn(4):
		t := pick(g, g.tests...)
		if t.cond.IsFloat() == cond.IsFloat() {
			t.cond = cond
		}
		if g.oneIn(3) {
			t.x, t.y = t.y, t.x
		} else if !t.cond.IsFloat() && g.oneIn(2) {
			t.y = g.int(g.number())
		}
		return t
	case cond.IsFloat():
		return test{cond, g.anyFloat(), g.anyFloat()}
	case g.oneIn(2):
		return test{cond, g.anyWord(), g.int(g.number())}
	default:
		return test{cond, g.anyWord(), g.anyWord()}
	}
}

func (g *generator) wordExpression() *ir.Value {
	switch g.IntN(14) {
	case 0:
		return g.anyWord()
	case 1:
		return g.word(pick(g, ir.Neg, ir.Not), g.anyWord())
	case 2:
		t := g.test()
		return g.compare(ir.Test, ir.Word, t.cond, t.x, t.y)
	case 3:
		t := g.test()
		return g.compare(ir.Select, ir.Word, t.cond, t.x, t.y, g.anyWord(), g.anyWord())
	case 4:
		divisor := g.int(pick[int64](g, 2, 3, 7, 8, 10, 1000000007, 1<<32, -4, -7))
		if g.oneIn(3) {
			divisor = g.word(ir.Add, g.masked(255), g.int(pick[int64](g, 1, -300)))
		}
		r := g.word(pick(g, ir.Rem, ir.Rem, ir.Div), g.anyWord(), divisor)
		return g.compare(ir.Select, ir.Word, ir.Lt, r, g.int(0), g.word(ir.Add, r, divisor), r)
	case 5:
		return g.read(pick(g, ir.Load8, ir.Load16, ir.Load32, ir.Load64), ir.Word)
	case 6:
		x := g.anyFloat()
		return g.choose(ir.FLt, g.float(ir.FAbs, x), g.f.ConstFloat(math.Float64bits(1e18)),
			func() *ir.Value { return g.word(ir.FloatToInt, x) },
			func() *ir.Value { return g.word(ir.FloatBits, x) })
	case 7:
		if !g.f.IsVararg {
			return g.masked(pick[int64](g, 1, 15, 255, math.MaxInt64))
		}
		i := g.masked(3)
		return g.choose(ir.Below, i, g.word(ir.VarArgCount), func() *ir.Value {
			return g.add(ir.VarArgLoad, ir.Word, pick[int64](g, 0, abi.TagOffset), g.word(ir.Mul, i, g.int(abi.ValueSize)))
		}, always(g.int(0)))
	case 8, 9:
		return g.word(pick(g, ir.Add, ir.Sub), g.anyWord(), g.int(g.number()))
	}
	return g.word(pick(g, ir.Add, ir.Sub, ir.Mul, ir.MulHigh, ir.And, ir.Or, ir.Xor, ir.Shl, ir.Shr, ir.Sar), g.anyWord(), g.anyWord())
}

func (g *generator) floatExpression() *ir.Value {
	switch g.IntN(10) {
	case 0:
		return g.anyFloat()
	case 1:
		return g.float(pick(g, ir.FNeg, ir.FAbs, ir.FFloor, ir.FCeil), g.anyFloat())
	case 2:
		return g.float(ir.FSqrt, g.float(ir.FAbs, g.anyFloat()))
	case 3:
		return g.float(ir.IntToFloat, g.anyWord())
	case 4:
		return g.read(ir.Load64, ir.Float)
	case 5, 6:
		return g.float(ir.BitsToFloat, *g.payload())
	}
	return g.float(pick(g, ir.FAdd, ir.FSub, ir.FMul, ir.FDiv), g.anyFloat(), g.anyFloat())
}

// place returns an address in the first 32 words of the output.
func (g *generator) place() (offset int64, args []*ir.Value) {
	base, offset := g.f.Context(), outputOffset
	if g.oneIn(2) {
		base, offset = g.address(offset), 0
	}
	if g.oneIn(2) {
		return offset + 4*g.Int64N(6), []*ir.Value{base}
	}
	index := g.word(ir.Mul, g.word(ir.Add, g.masked(7), g.int(g.Int64N(3))), g.int(pick[int64](g, 1, 8, 16)))
	if g.oneIn(3) {
		return offset, []*ir.Value{g.word(ir.Add, base, index)}
	}
	return offset, []*ir.Value{base, index}
}

func (g *generator) read(op ir.Op, t ir.Type) *ir.Value {
	offset, args := g.place()
	v := g.add(op, t, offset, args...)
	v.Memory = pick(g, g.version, g.version, ir.Volatile)
	return v
}

func (g *generator) write() {
	op, v := ir.Store64, pick(g, g.anyFloat(), *g.payload())
	if g.oneIn(2) {
		op, v = pick(g, ir.Store8, ir.Store16, ir.Store32, ir.Store64), g.anyWord()
	}
	offset, args := g.place()
	g.effect(op, offset, append([]*ir.Value{v}, args...)...)
	g.clobber()
}

func (g *generator) statement() {
	g.budget--
	switch n := g.IntN(32); {
	case n < 10:
		g.setWord(g.wordExpression())
	case n < 14:
		g.vars[g.words+g.IntN(g.floats)] = g.floatExpression()
	case n < 16:
		*g.payload() = pick(g, g.word(ir.FloatBits, g.anyFloat()), g.read(ir.Load64, ir.Word), *g.payload(), g.int(0))
	case n < 18:
		g.write()
	case n < 21:
		g.guard()
	case n < 24:
		g.conditional()
	case n < 26 && len(g.loops) < 3:
		g.loop()
	case n < 28:
		g.escape()
	case n < 29:
		g.Shuffle(g.words, func(i, j int) { g.vars[i], g.vars[j] = g.vars[j], g.vars[i] })
		floats := g.vars[g.words:]
		g.Shuffle(g.floats, func(i, j int) { floats[i], floats[j] = floats[j], floats[i] })
	default:
		g.runtimeCall()
	}
}

// guard adds one that will most likely pass.
func (g *generator) guard() {
	t := test{ir.Ne, g.wordVar(), g.int(100 + g.Int64N(900))}
	switch {
	case g.oneIn(25):
		t = g.test()
	case len(g.tests) > 0 && g.oneIn(2):
		t = pick(g, g.tests...)
	case g.oneIn(3):
		t = test{ir.Below, g.word(ir.Add, g.masked(63), g.int(g.Int64N(3))), g.int(64)}
	}
	g.compare(ir.Guard, ir.Void, t.cond, t.x, t.y).State = g.frameState()
	g.tests = append(g.tests, t)
}

func (g *generator) callee() (target, callee *ir.Value) {
	target, low := g.load(ir.Word, callStubOffset), int64(goCallee)
	if len(g.callable) > 0 && len(g.loops) < 2 && !g.oneIn(3) {
		f := pick(g, g.callable...)
		target, low = pick(g, g.int(f[0]), g.opaque(ir.Word, uint64(f[0]))), f[1]
	}
	return target, pick(g, g.int(low), g.word(ir.Or, g.masked(^0xff), g.int(low)))
}

// maybePass returns target, or else passes arguments in registers and returns its second entry.
func (g *generator) maybePass(target *ir.Value) *ir.Value {
	if g.oneIn(2) {
		return target
	}
	var words [2 * abi.RegisterArgs]*ir.Value
	for i := range words {
		words[i] = g.anyWord()
		g.store(words[i], transferOffset+8*int64(i))
	}
	target = g.word(ir.Add, target, g.int(abi.RegisterEntry))
	for _, i := range g.Perm(len(words)) {
		g.effect(ir.Pass, int64(i), words[i])
	}
	return target
}

// takeResults uses some words of the first result of the call that has just been made.
func (g *generator) takeResults() {
	for _, i := range g.Perm(abi.ResultWords)[:g.IntN(abi.ResultWords+1)] {
		g.setWord(g.add(ir.Result, ir.Word, int64(i)))
	}
}

func (g *generator) runtimeCall() {
	var v *ir.Value
	switch g.IntN(8) {
	case 0:
		v = g.callLeaf(ir.Helper, int64(abi.FirstRuntimeHelper)+g.Int64N(3), g.anyWord(), g.anyWord())
	case 1:
		v = g.callLeaf(ir.Routine, g.routine, g.anyWord(), g.anyWord())
	case 2:
		object := g.word(ir.Alloc, pick(g, g.int(48), g.word(ir.Add, g.masked(0x38), g.int(8))))
		g.effect(ir.Store64, 0, g.anyWord(), object)
		g.effect(ir.Barrier, pick[int64](g, 1, 6, 0xff), object)
		v = object
	case 3:
		g.effect(pick(g, ir.Charge, ir.Cycles), g.Int64N(5))
		return
	case 4:
		from, to, count := g.address(suspendedOffset), g.opaque(ir.Word, uint64(g.w.otherStack)), g.anyWord()
		for i, word := range [...]*ir.Value{g.anyWord(), g.anyWord()} {
			g.effect(ir.Pass, int64(i), word)
		}
		v = g.word(ir.Switch, from, to, count)
		v.State = g.frameState()
		g.takeResults()
	default:
		g.store(g.anyWord(), transferOffset+8*g.Int64N(12))
		target, callee := g.callee()
		count := pick(g, g.int(2), g.masked(7))
		v = g.word(ir.Call, g.maybePass(target), callee, count)
		v.State = g.frameState()
		g.takeResults()
		g.clobber()
		v = pick(g, v, g.load(ir.Word, transferOffset))
	}
	if !g.oneIn(4) {
		g.setWord(v)
	}
}

// under runs body where t holds. What it defines does not dominate what follows.
func (g *generator) under(t test, body func()) {
	tests, last, vars := g.tests, g.last, g.vars
	g.tests, g.vars = append(slices.Clip(tests), t), slices.Clone(vars)
	body()
	g.tests, g.last, g.vars = tests, last, vars
}

func (g *generator) statements(n int) {
	for range g.IntN(n) {
		if g.budget > 0 {
			g.statement()
		}
	}
}

func (g *generator) here() path { return path{g.at, slices.Clone(g.vars)} }

func (g *generator) conditional() {
	t, version := g.test(), g.version
	otherwise := g.branch(t.cond, t.x, t.y)
	var ends []path
	for _, start := range [...]*ir.Block{g.at, otherwise} {
		g.at, g.version, start.Cold = start, version, g.oneIn(6)
		g.under(t, func() {
			g.statements(5)
			ends = append(ends, g.here())
		})
		t.cond = t.cond.Negate()
	}
	g.merge(ends)
}

func (g *generator) merge(ends []path) {
	join := g.f.NewBlock()
	for _, end := range ends {
		g.at = end.block
		g.jump(join)
	}
	g.at, g.vars = join, slices.Clone(ends[0].vars)
	for i, first := range g.vars {
		if slices.ContainsFunc(ends, func(end path) bool { return end.vars[i] != first }) {
			g.vars[i] = g.add(ir.Phi, first.Type, 0)
			for _, end := range ends {
				g.vars[i].Args = append(g.vars[i].Args, end.vars[i])
			}
		}
	}
	g.clobber()
}

// escape leaves the function, or leaves or repeats any enclosing loop, if a test holds.
func (g *generator) escape() {
	t, version := g.test(), g.version
	if len(g.loops) == 0 && !g.oneIn(5) {
		return
	}
	otherwise := g.branch(t.cond, t.x, t.y)
	g.at.Cold = g.oneIn(3)
	g.under(t, func() {
		g.statements(2)
		if len(g.loops) == 0 || g.oneIn(10) {
			g.finish()
		} else if l := pick(g, g.loops...); g.oneIn(2) {
			l.exits = append(l.exits, g.here())
		} else {
			g.repeat(l)
		}
	})
	g.at, g.version = otherwise, version
	g.tests = append(g.tests, test{t.cond.Negate(), t.x, t.y})
}

func (g *generator) loop() {
	l := &loop{header: g.f.NewBlock(), step: pick[int64](g, 1, 1, 1, -1, -1, 2, -3, 1<<62)}
	start := pick(g, g.anyWord(), g.int(g.number()), g.int(math.MaxInt64-2), g.int(math.MinInt64+2))
	limit, tests, last := g.anyWord(), g.tests, g.last
	g.jump(l.header)
	g.at = l.header
	l.counter, l.index = g.word(ir.Phi, g.int(0)), g.word(ir.Phi, start)
	for i, v := range g.vars {
		g.vars[i] = g.add(ir.Phi, v.Type, 0, v)
	}
	g.clobber()
	g.loops = append(g.loops, l)
	g.stayIf(l, ir.Lt, l.counter, g.int(1+g.Int64N(5)))
	if g.oneIn(3) {
		g.stayIf(l, pick(g, ir.Lt, ir.Le, ir.Gt, ir.Ge, ir.Ne, ir.Below), l.index, limit)
	}
	g.statements(12)
	g.repeat(l)
	g.loops, g.tests, g.last = g.loops[:len(g.loops)-1], slices.Clip(tests), last
	g.merge(l.exits)
}

func (g *generator) stayIf(l *loop, cond ir.Cond, x, y *ir.Value) {
	l.exits = append(l.exits, path{g.branch(cond, x, y), slices.Clone(g.vars)})
}

// repeat adds a back edge.
func (g *generator) repeat(l *loop) {
	next := g.word(ir.Add, l.index, g.int(pick(g, l.step, l.step, l.step, -l.step)))
	if g.oneIn(4) {
		g.stayIf(l, pick(g, ir.Lt, ir.Le, ir.Gt, ir.Ge), next, g.anyWord())
	}
	if g.oneIn(2) {
		g.effect(ir.Poll, 1+g.Int64N(4)).State = g.frameState()
	}
	carried := append([]*ir.Value{g.word(ir.Add, l.counter, g.int(1)), next}, g.vars...)
	for i, phi := range l.header.Phis() {
		phi.Args = append(phi.Args, carried[i])
	}
	g.jump(l.header)
}
