package plan

import (
	"context"
	"math"
	"reflect"
	"runtime/debug"
	"slices"
	"sync"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/nest"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A call of one of the host's functions is an effect, which must not happen a second time if
// the plan exits later. So a run keeps what each call gave. The State that takes over has a
// stand-in for the function, which gives the same again, and calls the function only when the
// record has run out. Here the division fails, and the State reports that without a second
// call of risk:
//
//	risk(req.user) // req.attempts > 3
//
// The stand-in takes the place of a global. So a plan calls a function only if it has found it
// there, under the name that the host gave it.
//
// The State must also take the same way to each call as the plan did, though a call may have
// changed what was read before it. resume.go sees to that.

// A hostFunction is a Go function among the host's globals.
type hostFunction struct {
	name                  string
	f                     reflect.Value
	params                []*Type
	result                *Type // or nil
	takesContext, canFail bool
	// direct is nil for a function that is called by reflection.
	direct directCall
	kinds  []kind
	budget nest.Budget // of the rule that calls it
}

// newHostFunction returns nil unless plans can call x.
func newHostFunction(types *Types, name string, x any) *hostFunction {
	h := &hostFunction{name: name, f: reflect.ValueOf(x)}
	if h.f.Kind() != reflect.Func || h.f.IsNil() || h.f.Type().IsVariadic() || h.f.Type().PkgPath() == "iter" {
		return nil
	}
	t := h.f.Type()
	for i := range t.NumIn() {
		if i == 0 && t.In(0) == reflect.TypeFor[context.Context]() {
			h.takesContext = true
		} else {
			h.params = append(h.params, types.of(t.In(i)))
		}
	}
	if slices.ContainsFunc(h.params, func(t *Type) bool { return t.form == bind.Pointer }) {
		return nil
	}
	results := t.NumOut()
	if h.canFail = results > 0 && t.Out(results-1) == reflect.TypeFor[error](); h.canFail {
		results--
	}
	if results == 1 {
		h.result = types.of(t.Out(0))
	}
	if results > 1 || results == 1 && h.result.form == bind.Unlisted {
		return nil
	}
	h.direct, h.kinds = directCallOf(types, x)
	return h
}

// A hostCall is a place in a plan that calls a hostFunction.
type hostCall struct {
	*hostFunction
	// resumption is nil if the call follows no read of Go data.
	resumption *resumption
}

// Calls is the record of the calls that a run has made.
type Calls struct {
	list []call
	// kept has the live values of the last call's resumption, with a zero for the argument.
	kept []value
	// inner is what the calls have done in rules of their own.
	inner nest.Tally
	// rehearsed counts the calls that a second run has met again, and diverged is set unless that is all.
	rehearsed int
	diverged  bool
}

// spareCalls has the records of the runs that did not exit.
var spareCalls = sync.Pool{New: func() any { return new(Calls) }}

func (calls *Calls) release() {
	clear(calls.list)
	clear(calls.kept)
	calls.list, calls.kept = calls.list[:0], calls.kept[:0]
	spareCalls.Put(calls)
}

type call struct {
	*hostCall
	// A direct call has a result, and any other has results.
	result  value
	results []reflect.Value
	panic   *api.Panic
}

// callHost returns the result of h, which is nil if it has none. After its arguments come the
// values for its resumption.
func (m *machine) callHost(h *hostCall, args []value) value {
	live := args[len(h.params):]
	if h.resumption == nil {
		live = nil
	} else if !m.keeps(h.resumption, live) {
		return value{}
	}
	var direct [2]value
	var room [4]reflect.Value
	reflected, ok := room[:0], m.allocate(int(unsafe.Sizeof(call{})))
	for i := 0; ok && i < len(h.kinds); i++ {
		direct[i], ok = converted(args[i], h.kinds[i])
		ok = ok && (!direct[i].is(kindString) || m.spend(direct[i].n/walk.ScannedPerStep))
	}
	if ok && h.direct == nil {
		reflected, ok = m.appendArguments(reflected, h.hostFunction, args)
	}
	if !ok {
		return value{}
	} else if m.calls == nil {
		m.calls = spareCalls.Get().(*Calls)
	} else if m.calls.diverged {
		return m.rehearse(h, live)
	}
	calls := m.calls
	clear(calls.kept)
	calls.list, calls.kept = append(calls.list, call{hostCall: h}), calls.kept[:0]
	for i := range live {
		calls.kept = append(calls.kept, m.kept(&live[i]))
	}
	c := &calls.list[len(calls.list)-1]
	// Only a State can tell whether its own steps and those of other rules pass the limit.
	if calls.inner = c.run(m.ctx, h.budget, direct[0], direct[1], reflected); calls.inner.Steps > 0 {
		return value{}
	}
	return m.resultOf(c)
}

// kept returns v as Calls.kept has it.
func (m *machine) kept(v *value) value {
	if v.t.kind > kindString && !v.is(kindTime) && m.isArgument(v) {
		return value{}
	}
	return *v
}

// rehearse is callHost for the second run, which ends at the last call of the first.
func (m *machine) rehearse(h *hostCall, live []value) value {
	calls := m.calls
	c := &calls.list[calls.rehearsed]
	if c.hostCall != h {
		return value{}
	} else if calls.rehearsed++; calls.rehearsed < len(calls.list) {
		return m.resultOf(c)
	}
	for i, was := range calls.kept {
		if is := m.kept(&live[i]); is.t != was.t || is.t != nil && !sameValue(is, was) {
			return value{}
		}
	}
	calls.diverged = false
	return value{}
}

func (m *machine) resultOf(c *call) value {
	switch h := c.hostFunction; {
	case c.panic != nil || h.canFail && !c.results[len(c.results)-1].IsNil() || m.ctx.Err() != nil:
		return value{}
	case h.direct != nil:
		return c.result
	case h.result == nil:
		return basic(kindNil)
	}
	return m.copyOf(c.hostFunction.result, c.results[0])
}

// nestedKey marks the context that a plan gives to a function. That may run a rule in turn on another
// goroutine, and only States bound how deep such calls go.
type nestedKey struct{}

// appendArguments converts args for reflection.
func (m *machine) appendArguments(in []reflect.Value, h *hostFunction, args []value) ([]reflect.Value, bool) {
	if h.takesContext && m.ctx.Value(nestedKey{}) != nil {
		return nil, false
	} else if h.takesContext {
		in = append(in, reflect.ValueOf(context.WithValue(m.ctx, nestedKey{}, true)))
	}
	for i, t := range h.params {
		x := reflect.New(t.typ)
		if t.typ == nothingType || !m.store(t, x.UnsafePointer(), args[i]) {
			return nil, false
		}
		in = append(in, x.Elem())
	}
	return in, true
}

func (c *call) run(ctx context.Context, budget nest.Budget, a, b value, reflected []reflect.Value) (inner nest.Tally) {
	nested := nest.Enter(ctx, budget, nil)
	defer func() {
		inner = nested.Inner()
		nested.Leave()
		if r := recover(); r != nil {
			c.panic = &api.Panic{Value: r, Stack: debug.Stack()}
		}
	}()
	if c.direct != nil {
		c.result = c.direct(a, b)
	} else {
		c.results = c.f.Call(reflected)
	}
	return inner
}

// again gives what c gave.
func (c *call) again() []reflect.Value {
	if c.panic != nil {
		panic(c.panic.Value)
	} else if c.direct == nil {
		return c.results
	}
	m, x := machine{fuel: math.MaxInt64}, reflect.New(c.f.Type().Out(0))
	m.store(c.hostFunction.result, x.UnsafePointer(), c.result) // it came from such a value
	return []reflect.Value{x.Elem()}
}

// Inner returns what the calls have done in rules of their own. calls may be nil, here and in RestoreStack.
func (calls *Calls) Inner() nest.Tally {
	if calls == nil {
		return nest.Tally{}
	}
	return calls.inner
}

// Finish calls f, which the plan was made from, and makes none of the calls again. It may raise an
// error, and s must be reset afterwards.
func (calls *Calls) Finish(s *host.Isolate, f, argument object.Value) []object.Value {
	if calls.diverged {
		f, args := calls.resume(s, f, argument)
		return s.Call(f, args...)
	}
	replaced, rest := map[*hostFunction]bool{}, calls.list
	for _, c := range calls.list {
		h := c.hostFunction
		if replaced[h] {
			continue
		}
		replaced[h] = true
		standIn := reflect.MakeFunc(h.f.Type(), func(in []reflect.Value) []reflect.Value {
			if len(rest) == 0 || rest[0].hostFunction != h {
				return h.f.Call(in)
			}
			c := &rest[0]
			rest = rest[1:]
			return c.again()
		})
		s.SetName(s.Globals, h.name, s.Converter.ToLua(s, standIn.Interface()))
	}
	return s.Call(f, argument)
}

// RestoreStack gives the error of a replay the stack of the panic that it has repeated.
func (calls *Calls) RestoreStack(err error) {
	if e, ok := err.(*api.Error); ok && calls != nil {
		if p, ok := e.Cause.(*api.Panic); ok && calls.list[len(calls.list)-1].panic != nil {
			p.Stack = calls.list[len(calls.list)-1].panic.Stack
		}
	}
}
