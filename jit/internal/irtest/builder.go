package irtest

import (
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A testCase builds the same functions each time, and links the one to run last.
type testCase struct {
	name     string
	args     uint64 // the count word of the first call
	build    func(w *world)
	isRandom bool
}

// A builder appends to one function of a case.
type builder struct {
	w       *world
	f       *ir.Func
	at      *ir.Block
	results int // how many words of output are taken
	sites   int
}

// layout is never read. It is there to take offsets from.
var layout memory

const (
	inputOffset     = int64(unsafe.Offsetof(layout.input))
	outputOffset    = int64(unsafe.Offsetof(layout.output))
	transferOffset  = int64(unsafe.Offsetof(layout.transfer))
	suspendedOffset = int64(unsafe.Offsetof(layout.suspended))
	argsOffset      = int64(unsafe.Offsetof(layout.context.Args))
	operateOffset   = int64(unsafe.Offsetof(layout.context.Stubs) + unsafe.Offsetof(layout.context.Stubs.Operate))
	callStubOffset  = int64(unsafe.Offsetof(layout.context.Stubs) + unsafe.Offsetof(layout.context.Stubs.Call))
)

func newBuilder(w *world, name string, kind ir.Kind) *builder {
	f := &ir.Func{Name: name, Kind: kind}
	return &builder{w: w, f: f, at: f.NewBlock()}
}

// single returns a case of one function, which fill need not end.
func single(name string, fill func(b *builder)) testCase {
	return testCase{name: name, build: func(w *world) {
		b := newBuilder(w, name, ir.Function)
		fill(b)
		b.ret(b.int(0), b.int(0), b.int(0))
		w.link(b.f)
	}}
}

func (b *builder) int(n int64) *ir.Value { return b.f.Const(n) }

func (b *builder) constant(t ir.Type, bits uint64) *ir.Value {
	if t == ir.Float {
		return b.f.ConstFloat(bits)
	}
	return b.int(int64(bits))
}

// address returns a constant for an offset in the memory. Context is its offset 0.
func (b *builder) address(offset int64) *ir.Value {
	return b.int(int64(addressOf(b.w.memory)) + offset)
}

func (b *builder) add(op ir.Op, t ir.Type, aux int64, args ...*ir.Value) *ir.Value {
	return b.at.Append(b.f.NewValue(op, t, aux, args...))
}

func (b *builder) word(op ir.Op, args ...*ir.Value) *ir.Value { return b.add(op, ir.Word, 0, args...) }
func (b *builder) float(op ir.Op, args ...*ir.Value) *ir.Value {
	return b.add(op, ir.Float, 0, args...)
}

func (b *builder) effect(op ir.Op, aux int64, args ...*ir.Value) *ir.Value {
	return b.add(op, ir.Void, aux, args...)
}

func (b *builder) compare(op ir.Op, t ir.Type, cond ir.Cond, args ...*ir.Value) *ir.Value {
	v := b.add(op, t, 0, args...)
	v.Cond = cond
	return v
}

func (b *builder) load(t ir.Type, offset int64) *ir.Value {
	return b.add(ir.Load64, t, offset, b.f.Context())
}

func (b *builder) store(v *ir.Value, offset int64) { b.effect(ir.Store64, offset, v, b.f.Context()) }

// input returns the offset of a new word of input.
func (b *builder) input(bits uint64) int64 {
	b.w.input[b.w.inputs] = bits
	b.w.inputs++
	return inputOffset + 8*int64(b.w.inputs-1)
}

// opaque returns a value that no pass can know.
func (b *builder) opaque(t ir.Type, bits uint64) *ir.Value { return b.load(t, b.input(bits)) }

// output returns the offset of a new word of output.
func (b *builder) output() int64 {
	b.results++
	return outputOffset + 8*int64(b.results-1)
}

func (b *builder) result(v *ir.Value) { b.store(v, b.output()) }

func (b *builder) state(values ...*ir.Value) *ir.FrameState {
	b.sites++ // nothing charges Steps here, so it numbers the frame states for the two runs to compare
	return &ir.FrameState{Map: &stackmap.FrameState{Steps: int32(b.sites)}, Frame: &ir.Env{Values: slices.Clone(values)}}
}

// callRuntime makes a call that Go performs, which no register survives.
func (b *builder) callRuntime(state *ir.FrameState) *ir.Value {
	v := b.word(ir.Call, b.load(ir.Word, callStubOffset), b.int(goCallee), b.int(0))
	v.State = state
	return v
}

func (b *builder) callLeaf(op ir.Op, aux int64, x, y *ir.Value) *ir.Value {
	b.store(x, argsOffset)
	b.store(y, argsOffset+8)
	b.effect(op, aux)
	return b.load(ir.Word, argsOffset)
}

func (b *builder) jump(to *ir.Block) {
	b.effect(ir.Jump, 0)
	b.at.Link(to)
}

// branch ends the block, goes on in the first successor, and returns the second.
func (b *builder) branch(cond ir.Cond, x, y *ir.Value) (otherwise *ir.Block) {
	b.compare(ir.Branch, ir.Void, cond, x, y)
	then, otherwise := b.f.NewBlock(), b.f.NewBlock()
	b.at.Link(then)
	b.at.Link(otherwise)
	b.at = then
	return otherwise
}

// choose returns what then or otherwise does, by a Branch.
func (b *builder) choose(cond ir.Cond, x, y *ir.Value, then, otherwise func() *ir.Value) *ir.Value {
	second, join := b.branch(cond, x, y), b.f.NewBlock()
	first := then()
	b.jump(join)
	b.at = second
	last := otherwise()
	b.jump(join)
	b.at = join
	return b.add(ir.Phi, first.Type, 0, first, last)
}

func always(v *ir.Value) func() *ir.Value { return func() *ir.Value { return v } }

// linkRoutine links a routine with a loop that uses registers of both classes.
func linkRoutine(w *world) (addr int64) {
	b := newBuilder(w, "routine", ir.SharedRoutine)
	x, y := b.load(ir.Word, argsOffset), b.load(ir.Word, argsOffset+8)
	header := b.f.NewBlock()
	b.jump(header)
	b.at = header
	i, sum := b.word(ir.Phi, b.int(0)), b.word(ir.Phi, x)
	half := b.float(ir.FMul, b.float(ir.IntToFloat, sum), b.float(ir.IntToFloat, b.word(ir.Add, y, i)))
	total := b.word(ir.Add, b.word(ir.Mul, sum, b.int(abi.TailCall+7)), b.word(ir.FloatBits, half))
	next := b.word(ir.Add, i, b.int(1))
	done := b.branch(ir.Lt, next, b.int(3))
	b.jump(header)
	i.Args, sum.Args = append(i.Args, next), append(sum.Args, total)
	b.at = done
	b.store(total, argsOffset)
	b.effect(ir.Return, 0)
	addr, _ = w.link(b.f)
	return addr
}

// ret returns count results, of which the first has the words bits and tag.
func (b *builder) ret(count, bits, tag *ir.Value) {
	b.effect(ir.Pass, 0, bits)
	b.effect(ir.Pass, 1, tag)
	b.effect(ir.Return, 0, count)
}
