package amd64

import (
	"testing"

	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A builder writes IR for tests.
type builder struct {
	*ir.Func
	at *ir.Block
}

func newBuilder(name string) *builder {
	f := &ir.Func{Name: name}
	return &builder{f, f.NewBlock()}
}

func (b *builder) add(op ir.Op, t ir.Type, aux int64, args ...*ir.Value) *ir.Value {
	return b.at.Append(b.NewValue(op, t, aux, args...))
}

func (b *builder) word(op ir.Op, args ...*ir.Value) *ir.Value { return b.add(op, ir.Word, 0, args...) }

// arg loads Context.Args[i].
func (b *builder) arg(i int64, t ir.Type) *ir.Value {
	return b.add(ir.Load64, t, contextArg.Imm+8*i, b.Context())
}

func (b *builder) setArg(i int64, v *ir.Value) {
	b.add(ir.Store64, ir.Void, contextArg.Imm+8*i, v, b.Context())
}

func state(values ...*ir.Value) *ir.FrameState { return &ir.FrameState{Frame: &ir.Env{Values: values}} }

func (b *builder) guard(cond ir.Cond, x, y *ir.Value, s *ir.FrameState) {
	v := b.add(ir.Guard, ir.Void, 0, x, y)
	v.Cond, v.State = cond, s
}

// callGo calls Stubs.Call.
func (b *builder) callGo(s *ir.FrameState) *ir.Value {
	v := b.word(ir.Call, b.add(ir.Load64, ir.Word, stubCall.Imm, b.Context()), b.Const(0), b.Const(0))
	v.State = s
	return v
}

func (b *builder) jump(to *ir.Block) {
	b.add(ir.Jump, ir.Void, 0)
	b.at.Link(to)
	b.at = to
}

// branch goes on in the first of two new blocks, and returns the second.
func (b *builder) branch(cond ir.Cond, x, y *ir.Value) (otherwise *ir.Block) {
	b.add(ir.Branch, ir.Void, 0, x, y).Cond = cond
	then, otherwise := b.NewBlock(), b.NewBlock()
	b.at.Link(then)
	b.at.Link(otherwise)
	b.at = then
	return otherwise
}

// loop runs body n times, at least once. Body maps the carried values to the next ones.
func (b *builder) loop(n *ir.Value, carried []*ir.Value, body func(i *ir.Value, carried []*ir.Value) []*ir.Value) []*ir.Value {
	header := b.NewBlock()
	b.jump(header)
	i := b.word(ir.Phi, b.Const(0), nil)
	var phis []*ir.Value
	for _, v := range carried {
		phis = append(phis, b.add(ir.Phi, v.Type, 0, v, nil))
	}
	next := body(i, phis)
	for k, phi := range phis {
		phi.Args[1] = next[k]
	}
	i.Args[1] = b.word(ir.Add, i, b.Const(1))
	exit := b.branch(ir.Lt, i.Args[1], n)
	b.jump(header)
	b.at = exit
	return next
}

// when runs body in a block of its own if cond holds.
func (b *builder) when(cond ir.Cond, x, y *ir.Value, cold bool, body func()) {
	join := b.branch(cond, x, y)
	b.at.Cold = cold
	body()
	b.jump(join)
}

func (b *builder) ret(count *ir.Value) { b.add(ir.Return, ir.Void, 0, count) }

func (b *builder) compile(t testing.TB, maxRegisters int) *codegen.Output {
	t.Helper()
	out, err := codegen.Compile(b.Func, Target(), codegen.Options{MaxRegisters: maxRegisters, Verify: true})
	if err != nil {
		t.Fatal(err)
	}
	return out
}
