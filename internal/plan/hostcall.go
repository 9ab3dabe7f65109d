package plan

import (
	"context"
	"reflect"
	"runtime/debug"
	"unsafe"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/host"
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

// A hostFunction is a Go function among the host's globals.
type hostFunction struct {
	name                  string
	f                     reflect.Value
	params                []*Type
	result                *Type // or nil
	takesContext, canFail bool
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
	return h
}

// Calls is the record of the calls that a run has made.
type Calls struct {
	list  []call
	first [2]call
}

type call struct {
	*hostFunction
	results []reflect.Value
	panic   *api.Panic
}

// callHost returns the result of h, which is nil if it has none. The planner has made sure that
// a struct among args is the host's own, and no copy.
func (m *machine) callHost(h *hostFunction, args []value) value {
	var room [4]reflect.Value
	in := room[:0]
	if h.takesContext {
		in = append(in, reflect.ValueOf(m.ctx))
	}
	for i, t := range h.params {
		if v := args[i]; t.form == bind.Pointer && v.t == t.elem {
			in = append(in, reflect.NewAt(v.t.typ, v.p))
		} else if x := reflect.New(t.typ); t.typ != nothingType && m.store(t, x.UnsafePointer(), v) {
			in = append(in, x.Elem())
		} else {
			return value{}
		}
	}
	if !m.allocate(int(unsafe.Sizeof(call{}))) {
		return value{}
	} else if m.calls == nil {
		m.calls = new(Calls)
		m.calls.list = m.calls.first[:0]
	}
	c := h.call(in)
	m.calls.list = append(m.calls.list, c)
	switch {
	case c.panic != nil || h.canFail && !c.results[len(c.results)-1].IsNil() || m.ctx.Err() != nil:
		return value{}
	case h.result == nil:
		return basic(kindNil)
	}
	return m.copyOf(h.result, c.results[0])
}

func (h *hostFunction) call(in []reflect.Value) (c call) {
	c.hostFunction = h
	defer func() {
		if r := recover(); r != nil {
			c.panic = &api.Panic{Value: r, Stack: debug.Stack()}
		}
	}()
	c.results = h.f.Call(in)
	return c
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
			c := rest[0]
			if rest = rest[1:]; c.panic != nil {
				panic(c.panic.Value)
			}
			return c.results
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
