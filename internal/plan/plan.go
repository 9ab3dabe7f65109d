// Package plan runs calls that store nothing, without a State.
//
// A call in a State pays for a lock, two frames, a view of each Go value that it reads and a
// reset: far more than the work of a typical rule. Machine code would not help thousands of
// rules that take turns, as it is dear to make and cold to run. A plan is a function's bytecode
// made specific to the Go type of its argument, and to the globals and upvalues that set-up has
// left. Those cannot change, since a plan stores nothing. So the planner folds them, and
// inlines every call.
//
//	req.user and contains(req.user.roles, "admin")
//
//	0  field.pointer  r1, r0+0
//	1  if not r1      go to 5
//	2  field.pointer  r1, r0+0
//	3  field.list     r1, r1+24
//	4  contains       r1, r1, "admin"
//	5  return         r1
//
// A plan has only the cases that succeed. At anything else it exits: at an error, a store, a
// library function that it does not know, or a limit. Its caller then runs the whole call in a
// State, which is the only place that has Lua's full meaning and its messages. An exit undoes
// nothing, because nothing has been done; hostcall.go has the one exception.
//
// A plan does not count steps exactly. It charges at least what the State would, and exits if
// that passes the limit. So a step limit ends exactly the same calls with and without a plan.
//
//	environment.go   a copy of what set-up left
//	planner.go       from bytecode to a plan
//	run.go           the evaluator
package plan

import (
	"context"
	"reflect"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bind"
)

// A Plan is immutable but for its backoff, and any goroutine may run it.
type Plan struct {
	code []instr
	// fuel and laps are what a run starts with. See machine.
	fuel, laps int32
	registers  uint8
	// backoff is how many calls go straight to a State, after one was too long for a plan.
	backoff atomic.Int32
}

// Limits says how long a plan may run.
type Limits struct {
	// Steps is the State's limit, or 0 if it has none.
	Steps int64
	// LoopSteps bounds the steps of Lua's own loops, past which machine code does better. 0 is no bound.
	LoopSteps int32
}

const (
	// maxFuel ends a run within milliseconds, so a plan need not poll its context.
	maxFuel = 1 << 20
	// maxGarbage bounds the bytes that a run allocates, which no memory limit sees.
	maxGarbage = 32 << 10
	// backoffCalls makes the time that is lost in runs that are too long a small part of the whole.
	backoffCalls = 64
)

// A Signature runs plans that take an In and give an Out.
type Signature[In, Out any] struct {
	in, out *Type
	// isCondition is set if only the truth of a result counts.
	isCondition bool
	copies      sync.Pool // of *In
}

// NewSignature returns a Signature. If isCondition is set, Out must be a bool.
func NewSignature[In, Out any](types *Types, isCondition bool) *Signature[In, Out] {
	sig := &Signature[In, Out]{in: types.of(reflect.TypeFor[In]()), out: types.of(reflect.TypeFor[Out]()), isCondition: isCondition}
	sig.copies.New = func() any { return new(In) }
	return sig
}

// Input returns the type of the argument.
func (sig *Signature[In, Out]) Input() *Type { return sig.in }

// Run runs p. If it exits, the caller must run the call in a State, after a Replay of calls.
func (sig *Signature[In, Out]) Run(ctx context.Context, p *Plan, in In) (out Out, calls *Calls, ok bool) {
	if p.backoff.Load() > 0 {
		p.backoff.Add(-1)
		return out, nil, false
	}
	if ctx.Err() != nil {
		return out, nil, false
	}
	m := machine{fuel: int64(p.fuel), laps: int64(p.laps), room: maxGarbage, ctx: ctx}
	var copied *In
	// To take the address of in would move it to Go's heap.
	switch t := sig.in; {
	case t.form == bind.Pointer && t.elem.form == bind.Struct:
		if m.value.t, m.value.p = t.elem, *(*unsafe.Pointer)(unsafe.Pointer(&in)); m.value.p == nil {
			m.value.t = nilType
		}
	case t.form == bind.Map || t.form == bind.Document:
		m.value = t.loadWord(*(*unsafe.Pointer)(unsafe.Pointer(&in)))
	default:
		copied = sig.copies.Get().(*In)
		*copied = in
		m.value = m.load(t, unsafe.Pointer(copied))
	}
	switch {
	case m.value.t == nil || !m.run(p):
		if m.fuel < 0 || m.laps < 0 || m.room < 0 {
			p.backoff.Store(backoffCalls)
		}
	case sig.isCondition || sig.out.scalar == goBool && m.value.isBool():
		*(*bool)(unsafe.Pointer(&out)), ok = m.value.truth(), true
	default:
		ok = m.store(sig.out, unsafe.Pointer(&out), m.value) && m.fuel >= 0
	}
	if copied != nil {
		*copied = *new(In)
		sig.copies.Put(copied)
	}
	return out, m.calls, ok
}
