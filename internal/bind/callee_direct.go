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
}

// run is the goabi.Body. Nothing that it calls may let r or pointers escape.
func (f *directCallee) run(r *goabi.Registers, pointers *goabi.Pointers) {
	ctx, plan := context.Background(), f.registers
	if f.takesContext {
		ctx = *(*context.Context)(unsafe.Pointer(&pointers[plan.context[0].Reg])) // its two words are neighbours
	}
	done, err := f.callIdle(ctx, r, pointers)
	if !done {
		err = f.callInside(ctx, r, pointers)
	}
	if err != nil {
		if !f.canFail {
			panic(err)
		}
		*r, *pointers = goabi.Registers{}, goabi.Pointers{}
	}
	if f.canFail {
		reg, words := plan.failure[0].Reg, (*[2]unsafe.Pointer)(unsafe.Pointer(&err))
		pointers[reg], pointers[reg+1] = words[0], words[1]
		r[reg], r[reg+1] = uint64(uintptr(words[0])), uint64(uintptr(words[1]))
	}
}

// callIdle makes the call if the State is idle and the arguments are the usual ones.
func (f *directCallee) callIdle(ctx context.Context, r *goabi.Registers, pointers *goabi.Pointers) (done bool, err error) {
	if f.variadic != nil || len(f.results) > vm.MaxEntryResults {
		return false, nil
	}
	function, ok := lockCallee(f.Handle)
	if !ok {
		return false, nil
	}
	s, plan := f.State, f.registers
	args := s.Results(len(f.params))
	for i, c := range f.params {
		if op := &plan.arguments[i]; c.word != object.TagDead {
			args[i] = Value{Bits: r[op.Parts[0].Reg], Tag: c.word}
		} else if !c.tryFromRegisters(s, op, r, pointers, &args[i]) {
			s.UnlockIfOpen()
			return false, nil
		}
	}
	if err = s.CallLocked(ctx, function, len(args), len(f.results)); err == nil {
		results := s.Results(len(f.results))
		for i, c := range f.results {
			if op := &plan.returned[i]; results[i].Tag == c.word {
				r[op.Parts[0].Reg] = results[i].Bits
			} else if !tryToRegisters(s, op, results[i], r, pointers) {
				err = s.DoLocked(ctx, func() { f.setResults(results, r, pointers) })
				break
			}
		}
	}
	s.UnlockIfOpen()
	return true, err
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
