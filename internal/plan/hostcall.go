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
// The State must also take the same way to each call as the plan did, so no call may have changed
// what was read before it. Here take may, and a State would find that nothing is left:
//
//	quota.left > 0 and take()
//
// So a plan gives no pointer to a function, and calls none once it may have read the host's data.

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

// callsAfterReading reports whether a call of the host may follow a read of Go data other than the argument.
func (p *planner) callsAfterReading() bool {
	if !slices.ContainsFunc(p.nodes, func(n planNode) bool { return n.op == opHost }) {
		return false
	}
	reads, calls, seen := false, false, map[value]bool{}
	for _, n := range p.nodes {
		switch {
		case !n.reached:
		case reads && (n.op == opHost || calls && n.op.goesBack()):
			return true
		case n.op == opHost:
			t := (*hostFunction)(n.p).result
			calls, reads = true, t != nil && !slices.Contains([]bind.Form{bind.Scalar, bind.String, bind.Duration, bind.Time}, t.form)
		case n.op == opConst && !reads && !seen[n.constant()]:
			seen[n.constant()], reads = true, mayLeadToGoData(n.constant())
		}
	}
	return false
}

func mayLeadToGoData(v value) bool {
	if v.is(kindTable) {
		t := v.table()
		return !allPlain(t.items) || !allPlain(t.values) || t.sparse != nil
	}
	return v.is(kindStruct) || v.is(kindList) || v.is(kindMap)
}

// Calls is the record of the calls that a run has made.
type Calls struct{ list []call }

// spareCalls has the records of the runs that did not exit.
var spareCalls = sync.Pool{New: func() any { return new(Calls) }}

func (calls *Calls) release() {
	clear(calls.list)
	calls.list = calls.list[:0]
	spareCalls.Put(calls)
}

type call struct {
	*hostFunction
	// A direct call has a result, and any other has results.
	result  value
	results []reflect.Value
	panic   *api.Panic
}

// callHost returns the result of h, which is nil if it has none.
func (m *machine) callHost(h *hostFunction, args []value) value {
	var direct [2]value
	var room [4]reflect.Value
	reflected, ok := room[:0], m.allocate(int(unsafe.Sizeof(call{})))
	for i := 0; ok && i < len(h.kinds); i++ {
		direct[i], ok = converted(args[i], h.kinds[i])
		ok = ok && (!direct[i].is(kindString) || m.spend(direct[i].n/walk.ScannedPerStep))
	}
	if ok && h.direct == nil {
		reflected, ok = m.appendArguments(reflected, h, args)
	}
	if !ok {
		return value{}
	} else if m.calls == nil {
		m.calls = spareCalls.Get().(*Calls)
	}
	m.calls.list = append(m.calls.list, call{hostFunction: h})
	c := &m.calls.list[len(m.calls.list)-1]
	switch c.run(direct[0], direct[1], reflected); {
	case c.panic != nil || h.canFail && !c.results[len(c.results)-1].IsNil() || m.ctx.Err() != nil:
		return value{}
	case h.direct != nil:
		return c.result
	case h.result == nil:
		return basic(kindNil)
	}
	return m.copyOf(h.result, c.results[0])
}

// nestedKey marks the context that a plan gives to a function. That may run a rule in turn, and
// only States bound how deep such calls go.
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

func (c *call) run(a, b value, reflected []reflect.Value) {
	defer func() {
		if r := recover(); r != nil {
			c.panic = &api.Panic{Value: r, Stack: debug.Stack()}
		}
	}()
	if c.direct != nil {
		c.result = c.direct(a, b)
	} else {
		c.results = c.f.Call(reflected)
	}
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

// Replay gives s the stand-ins for the functions that were called, until it is reset. It may
// raise an error. calls may be nil, here and in RestoreStack.
func (calls *Calls) Replay(s *host.Isolate) {
	if calls == nil {
		return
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
}

// RestoreStack gives the error of a replay the stack of the panic that it has repeated.
func (calls *Calls) RestoreStack(err error) {
	if e, ok := err.(*api.Error); ok && calls != nil {
		if p, ok := e.Cause.(*api.Panic); ok && calls.list[len(calls.list)-1].panic != nil {
			p.Stack = calls.list[len(calls.list)-1].panic.Stack
		}
	}
}
