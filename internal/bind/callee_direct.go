package bind

import (
	"context"
	"runtime"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A directCallee is a Lua function as a Go function whose arguments and results all travel in
// registers. It gives what callee.call does, without reflection.
type directCallee struct {
	callee
	*signature
	in, out    []wordOperand // for each parameter and result
	takesWords bool          // and nothing else
}

// A wordOperand is an argument or a result. Unless tag is TagDead, it is a Lua value's payload as it is.
type wordOperand struct {
	tag object.Tag
	reg goabi.Reg
}

func newDirectCallee(f callee, sig *signature) *directCallee {
	words := func(codecs []*codec, ops []vm.Operand) (list []wordOperand) {
		for i, c := range codecs {
			if list = append(list, wordOperand{tag: c.word}); c.word != object.TagDead {
				list[i].reg = ops[i].Parts[0].Reg
			}
		}
		return list
	}
	plan := sig.registers
	in := words(sig.params, plan.arguments)
	for i := range in {
		if in[i].tag == object.TagInt && f.State.Lua51 { // which may refuse it
			in[i].tag = object.TagDead
		}
	}
	takesWords := sig.variadic == nil && !slices.ContainsFunc(in, func(op wordOperand) bool { return op.tag == object.TagDead })
	return &directCallee{f, sig, in, words(sig.results, plan.returned), takesWords}
}

// run is the goabi.Body. Nothing that it calls may let r or pointers escape.
func (f *directCallee) run(r *goabi.Registers, pointers *goabi.Pointers) {
	ctx := context.Background()
	if f.takesContext {
		ctx = *(*context.Context)(unsafe.Pointer(pointers)) // the first parameter has the first two registers
	}
	pass, take := func() vm.Results { return f.pass(r, pointers) }, func(results []Value) { f.take(results, r, pointers) }
	done, err := f.CallIfIdle(ctx, pass, take)
	if !done {
		err = f.callInside(ctx, pass, take)
	}
	if err != nil {
		f.fail(err, r, pointers)
	} else if f.canFail {
		reg := f.registers.failure[0].Reg
		r[reg], r[reg+1] = 0, 0
	}
}

func (f *directCallee) fail(err error, r *goabi.Registers, pointers *goabi.Pointers) {
	if !f.canFail {
		panic(err)
	}
	*r, *pointers = goabi.Registers{}, goabi.Pointers{}
	reg, words := f.registers.failure[0].Reg, (*[2]unsafe.Pointer)(unsafe.Pointer(&err))
	pointers[reg], pointers[reg+1] = words[0], words[1]
	r[reg], r[reg+1] = uint64(uintptr(words[0])), uint64(uintptr(words[1]))
}

// callInside makes a call from a Go function that the script has called, or finds why it cannot.
func (f *directCallee) callInside(ctx context.Context, pass func() vm.Results, take func([]Value)) error {
	if err := f.Check(); err != nil {
		return err
	}
	s := f.State
	body := func() { take(s.CallPrepared(s.Resolve(f.Handle), int(pass()))) }
	defer runtime.KeepAlive(f.Handle)
	if f.takesContext {
		return s.Do(ctx, body)
	}
	return s.DoWithToken(f.token, !f.canFail, body)
}

// pass converts the arguments, or raises an error.
func (f *directCallee) pass(r *goabi.Registers, pointers *goabi.Pointers) vm.Results {
	if !f.takesWords {
		return f.passAny(r, pointers)
	}
	args := f.State.Results(len(f.in))
	for i, op := range f.in {
		args[i] = Value{Bits: r[op.reg], Tag: op.tag}
	}
	return vm.Results(len(args))
}

func (f *directCallee) passAny(r *goabi.Registers, pointers *goabi.Pointers) vm.Results {
	var room [4]Value
	s, plan, args := f.State, f.registers, room[:0]
	for i, op := range f.in {
		if op.tag != object.TagDead {
			args = append(args, Value{Bits: r[op.reg], Tag: op.tag})
		} else {
			args = append(args, f.params[i].argumentFrom(s, &plan.arguments[i], r, pointers))
		}
	}
	if c := f.variadic; c != nil {
		list, n := pointers[plan.variadic[0].Reg], uintptr(r[plan.variadic[1].Reg])
		for i := range n {
			args = append(args, c.copyToLua(s, c.valueAt(unsafe.Add(list, i*c.typ.Size())), 0))
		}
	}
	return s.Return(args...)
}

// argumentFrom converts an argument of the type c.
func (c *codec) argumentFrom(s *host.Isolate, op *vm.Operand, r *goabi.Registers, pointers *goabi.Pointers) Value {
	switch {
	case op.Kind != vm.BoxedOperand || c.kind == kindString:
		return c.fromRegisters(s, op, r, pointers, 0)
	case c.kind == kindPointer:
		return c.elem.pointeeToLua(s, pointers[op.Parts[0].Reg], 0)
	case c.kind == kindMap:
		return c.mapView(s, c.mapAt(pointers[op.Parts[0].Reg]), 0)
	case c.kind == kindInterface && c.typ.NumMethod() == 0:
		return heldToLua(s, *(*any)(unsafe.Pointer(&pointers[op.Parts[0].Reg])), detached.deeper(s))
	}
	p := c.alloc()
	r.Store(op.Parts, pointers, p)
	return c.toLua(s, p, detached)
}

// take converts what the function has returned, or raises an error.
func (f *directCallee) take(results []Value, r *goabi.Registers, pointers *goabi.Pointers) {
	for i, op := range f.out {
		var v Value
		if i < len(results) {
			v = results[i]
		}
		if v.Tag == op.tag {
			r[op.reg] = v.Bits
		} else if op := &f.registers.returned[i]; !tryToRegisters(f.State, op, v, r, pointers) {
			f.results[i].resultTo(f.State, op, v, r, pointers)
		}
	}
}

// resultTo converts v to a result of the type c.
func (c *codec) resultTo(s *host.Isolate, op *vm.Operand, v Value, r *goabi.Registers, pointers *goabi.Pointers) {
	d, p := newDecoder(s), c.alloc()
	if m := d.decode(c, v, p); m != nil {
		s.Fail(m)
	}
	r.Load(op.Parts, p)
	pointers.Keep(op.Parts, p)
}

// tryToRegisters converts a result, for the cases that cannot raise an error. What it points to
// must outlast v, so all its pointers are kept.
func tryToRegisters(s *host.Isolate, op *vm.Operand, v Value, r *goabi.Registers, pointers *goabi.Pointers) bool {
	if !s.Pass(op, v, r, pointers) {
		return false
	}
	for _, part := range op.Parts {
		if part.IsPointer {
			pointers[part.Reg] = *(*unsafe.Pointer)(unsafe.Pointer(&r[part.Reg]))
		}
	}
	return true
}
