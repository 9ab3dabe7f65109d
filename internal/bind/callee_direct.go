package bind

import (
	"context"
	"runtime"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A directCallee is a Lua function as a Go function whose arguments and results all travel in
// registers. It gives what callee.call does, without reflection.
//
// A conversion that can raise an error must run inside the VM. So a call of an idle State
// first tries those that cannot, outside, and enters only to run the function. Any other call
// does all three steps in one entry.
type directCallee struct {
	callee
	*signature
	in, out []wordOperand // for each parameter and result
	fixed   bool          // the numbers of arguments and results suit the fast path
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
	fixed := sig.variadic == nil && max(len(sig.params), len(sig.results)) <= vm.MaxEntryResults
	in := words(sig.params, plan.arguments)
	for i := range in {
		if in[i].tag == object.TagInt && f.State.Lua51 { // which may refuse it
			in[i].tag = object.TagDead
		}
	}
	return &directCallee{f, sig, in, words(sig.results, plan.returned), fixed}
}

// run is the goabi.Body. Nothing that it calls may let r or pointers escape.
func (f *directCallee) run(r *goabi.Registers, pointers *goabi.Pointers) {
	ctx := context.Background()
	if f.takesContext {
		ctx = *(*context.Context)(unsafe.Pointer(pointers)) // the first parameter has the first two registers
	}
	var err error
	if function, ok := lockCallee(f.Handle); !ok {
		err = f.callInside(ctx, r, pointers)
	} else if s := f.State; !f.fixed || !f.tryArguments(s, r, pointers) {
		s.UnlockIfOpen()
		err = f.callInside(ctx, r, pointers)
	} else {
		if err = s.CallLocked(ctx, function, len(f.in), len(f.out)); err == nil {
			results := s.Results(len(f.out))
			for i, op := range f.out {
				if v := results[i]; v.Tag == op.tag {
					r[op.reg] = v.Bits
				} else if !tryToRegisters(s, &f.registers.returned[i], v, r, pointers) {
					err = f.convertResults(ctx, results, r, pointers)
					break
				}
			}
		}
		s.UnlockIfOpen()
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

// tryArguments puts the arguments in the transfer area, if they are the usual ones.
func (f *directCallee) tryArguments(s *host.Isolate, r *goabi.Registers, pointers *goabi.Pointers) bool {
	args := s.Results(len(f.in))
	for i, op := range f.in {
		if op.tag != object.TagDead {
			args[i] = Value{Bits: r[op.reg], Tag: op.tag}
		} else if !f.params[i].tryFromRegisters(s, &f.registers.arguments[i], r, pointers, &args[i]) {
			return false
		}
	}
	return true
}

func (f *directCallee) convertResults(ctx context.Context, results []Value, r *goabi.Registers, pointers *goabi.Pointers) error {
	return f.State.DoLocked(ctx, func() { f.setResults(results, r, pointers) })
}

func (f *directCallee) callInside(ctx context.Context, r *goabi.Registers, pointers *goabi.Pointers) error {
	if err := f.Check(); err != nil {
		return err
	}
	s, plan := f.State, f.registers
	body := func() {
		function := s.Resolve(f.Handle)
		var room [8]Value
		args := room[:0]
		for i, c := range f.params {
			var v Value
			if op := &plan.arguments[i]; !c.tryFromRegisters(s, op, r, pointers, &v) {
				p := c.alloc()
				r.Store(op.Parts, pointers, p)
				v = c.copyToLua(s, c.valueAt(p), 0)
			}
			args = append(args, v)
		}
		if c := f.variadic; c != nil {
			list, n := pointers[plan.variadic[0].Reg], uintptr(r[plan.variadic[1].Reg])
			for i := range n {
				args = append(args, c.copyToLua(s, c.valueAt(unsafe.Add(list, i*c.typ.Size())), 0))
			}
		}
		f.setResults(s.Call(function, args...), r, pointers)
	}
	defer runtime.KeepAlive(f.Handle)
	if f.takesContext {
		return s.Do(ctx, body)
	}
	return s.DoWithToken(f.token, !f.canFail, body)
}

// setResults converts what the function has returned, or raises an error.
func (f *directCallee) setResults(results []Value, r *goabi.Registers, pointers *goabi.Pointers) {
	s := f.State
	var d *decoder
	for i, c := range f.results {
		v, op := vm.First(results[min(i, len(results)):]), &f.registers.returned[i]
		if tryToRegisters(s, op, v, r, pointers) {
			continue
		}
		if d == nil {
			d = new(newDecoder(s))
		}
		p := c.alloc()
		if m := d.decode(c, v, p); m != nil {
			s.Fail(m)
		}
		r.Load(op.Parts, p)
		pointers.Keep(op.Parts, p)
	}
}

// tryFromRegisters is tryToLua for an argument of the type c.
func (c *codec) tryFromRegisters(s *host.Isolate, op *vm.Operand, r *goabi.Registers, pointers *goabi.Pointers, to *Value) bool {
	switch {
	case op.Scalar == object.GoInt64 && c.kind == kindScalar:
		return c.giveOther(s, unsafe.Pointer(&r[op.Parts[0].Reg]), to)
	case op.Kind != vm.BoxedOperand:
		*to = c.fromRegisters(s, op, r, pointers, 0)
		return true
	case c.kind == kindString:
		text := unsafe.String((*byte)(pointers[op.Parts[0].Reg]), r[op.Parts[1].Reg])
		return c.giveOther(s, unsafe.Pointer(&text), to)
	case c.kind == kindPointer:
		return c.giveOther(s, unsafe.Pointer(&pointers[op.Parts[0].Reg]), to)
	case c.kind == kindScalar:
		return c.giveOther(s, unsafe.Pointer(&r[op.Parts[0].Reg]), to)
	}
	return false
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
