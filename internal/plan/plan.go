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
// nothing, because nothing has been done; hostcall.go and resume.go have the one exception.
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
	"github.com/tycho-lua/tycho/internal/runtime/nest"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Plan is immutable but for its backoff, and any goroutine may run it.
type Plan struct {
	code []instr
	// fuel and laps are what a run starts with. See machine.
	fuel, laps int32
	registers  uint8
	// keepsArgument is set if it calls the host, and its argument is not a copy of what a pointer leads to.
	keepsArgument bool
	lua51, lua55  bool
	// backoff is how many calls go straight to a State, after one was too long for a plan.
	backoff atomic.Int32
}

// Limits says how long a plan may run.
type Limits struct {
	// Steps is the State's limit, or 0 if it has none.
	Steps int64
	// DefaultSteps is set if a deadline lifts that limit.
	DefaultSteps bool
	// LoopSteps bounds the steps of Lua's own loops, past which machine code does better. 0 is no bound.
	LoopSteps int32
	// NoReflection leaves to a State the calls of the host that a plan would make by reflection.
	NoReflection bool
}

const (
	// maxFuel ends a run within milliseconds, so a plan polls its context only around slow work.
	maxFuel = 1 << 18
	// maxGarbage bounds the bytes that a run allocates, which no memory limit sees.
	maxGarbage = 32 << 10
	// backoffCalls makes the time that is lost in runs that are too long a small part of the whole.
	backoffCalls = 64
)

type forbidKey struct{}

// forbiddenSomewhere spares a process that never calls Forbid from searching each call's context.
var forbiddenSomewhere atomic.Bool

// Forbid returns a context whose calls all run in a State.
func Forbid(ctx context.Context) context.Context {
	if !forbiddenSomewhere.Load() {
		forbiddenSomewhere.Store(true)
	}
	return context.WithValue(ctx, forbidKey{}, true)
}

// A Signature runs plans that take an In and give an Out.
type Signature[In, Out any] struct {
	signature
	copies sync.Pool // of *In
}

// signature is the part that is not generic. Go compiles that better.
type signature struct {
	engine  *vm.Engine
	in, out *Type
	// byWord is set if the argument is one pointer, which stands for itself.
	byWord bool
	// isCondition is set if only the truth of a result counts.
	isCondition bool
}

// NewSignature returns a Signature. If isCondition is set, Out must be a bool.
func NewSignature[In, Out any](engine *vm.Engine, types *Types, isCondition bool) *Signature[In, Out] {
	in, sig := types.of(reflect.TypeFor[In]()), &Signature[In, Out]{}
	byWord := in.form == bind.Pointer && in.elem.form == bind.Struct || in.form == bind.Map || in.form == bind.Document
	sig.signature = signature{engine, in, types.of(reflect.TypeFor[Out]()), byWord, isCondition}
	sig.copies.New = func() any { return new(In) }
	return sig
}

// Input returns the type of the argument.
func (sig *signature) Input() *Type { return sig.in }

// Func returns a function that runs p, and if that exits, inState. p may be nil.
func (sig *Signature[In, Out]) Func(p *Plan, inState func(context.Context, In, *Calls) (Out, error)) func(context.Context, In) (Out, error) {
	if common := &sig.signature; sig.byWord { // this saves the call of Run
		return func(ctx context.Context, in In) (out Out, err error) {
			if calls, ok := common.run(ctx, p, *(*unsafe.Pointer)(unsafe.Pointer(&in)), unsafe.Pointer(&out)); !ok {
				return inState(ctx, in, calls)
			}
			return out, nil
		}
	}
	return func(ctx context.Context, in In) (Out, error) {
		out, calls, ok := sig.Run(ctx, p, in)
		if !ok {
			return inState(ctx, in, calls)
		}
		return out, nil
	}
}

// Run runs p, which may be nil. If that fails, the caller must run the call in a State, by the
// Finish of calls unless that is nil.
func (sig *Signature[In, Out]) Run(ctx context.Context, p *Plan, in In) (out Out, calls *Calls, ok bool) {
	if p == nil {
		return out, nil, false
	} else if sig.byWord {
		calls, ok = sig.run(ctx, p, *(*unsafe.Pointer)(unsafe.Pointer(&in)), unsafe.Pointer(&out))
		return out, calls, ok
	}
	// To pass the address of in would move it to Go's heap.
	copied := sig.copies.Get().(*In)
	*copied = in
	calls, ok = sig.run(ctx, p, unsafe.Pointer(copied), unsafe.Pointer(&out))
	*copied = *new(In)
	sig.copies.Put(copied)
	return out, calls, ok
}

// run takes the argument if that is byWord, and else its address.
func (sig *signature) run(ctx context.Context, p *Plan, in, out unsafe.Pointer) (calls *Calls, ok bool) {
	// A profile is of what States do, and only a State can report that a context has ended.
	// A call in another must count its steps exactly.
	if p == nil || sig.engine.Sampling() || ctx.Err() != nil || nest.Inside() || forbiddenSomewhere.Load() && ctx.Value(forbidKey{}) != nil {
		return nil, false
	} else if p.backoff.Load() > 0 {
		p.backoff.Add(-1)
		return nil, false
	}
	// Whole structs are not copied here. The CPU would wait for the stores of their fields,
	// for as long as a short rule takes.
	var m machine
	var frame [smallFrame]value
	m.fuel, m.laps, m.room, m.ctx, m.lua51, m.lua55 = int64(p.fuel), int64(p.laps), maxGarbage, ctx, p.lua51, p.lua55
	switch t := sig.in; {
	case !sig.byWord:
		frame[0] = m.load(t, in)
	case t.form != bind.Pointer:
		frame[0] = t.loadWord(in)
	case in == nil:
		frame[0].t = nilType
	default:
		frame[0].t, frame[0].p = t.elem, in
	}
	var result value
	if frame[0].t == nil {
		return nil, false
	} else if p.keepsArgument {
		m.argument = frame[0]
	}
	if p.registers <= smallFrame {
		result = m.execute(p.code, unsafe.Pointer(&frame))
	} else {
		result = m.executeLarge(p, frame[0])
	}
	switch {
	case result.t == nil:
		if m.fuel < 0 || m.laps < 0 || m.room < 0 {
			p.backoff.Store(backoffCalls)
		}
	case sig.isCondition || sig.out.scalar == goBool && result.isBool():
		*(*bool)(out), ok = result.truth(), true
	default:
		ok = m.store(sig.out, out, result) && m.fuel >= 0
	}
	if ok && m.calls != nil {
		m.calls.release()
		return nil, true
	} else if m.calls != nil && m.calls.list[len(m.calls.list)-1].resumption != nil {
		sig.rehearse(ctx, p, in, m.calls, m.argument)
	}
	return m.calls, ok
}

// rehearse finds out whether a run from the top would still make the given calls.
func (sig *signature) rehearse(ctx context.Context, p *Plan, in unsafe.Pointer, calls *Calls, argument value) {
	m := machine{fuel: int64(p.fuel), laps: int64(p.laps), room: maxGarbage, ctx: ctx, calls: calls, argument: argument}
	m.lua51, m.lua55 = p.lua51, p.lua55
	if calls.diverged = true; argument.t == nil {
		argument = m.load(sig.in, in)
	}
	if argument.t != nil {
		m.executeLarge(p, argument)
	}
}
