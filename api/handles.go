package api

import (
	"context"
	"errors"
	"fmt"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// handle returns v's handle if it has the kind k, and else one that gives an error.
func (v Value) handle(k Kind) *host.Handle {
	if v.Kind() == k || v.Kind() == KindInvalid {
		return v.inner().Handle()
	}
	return host.Invalid(fmt.Errorf("want %v, got %v", k, v.Kind())).Handle()
}

// A Table is a handle of a Lua table, or of a view of a Go struct, slice or map or of
// JSON. Its methods are raw: they call no metamethod. Keys and values are Values, or Go
// values as package ffi converts them.
type Table host.HandleRef

func (t Table) handle() *host.Handle { return host.HandleRef(t).Handle() }

// Table returns v as a Table. If it is none, each method of the result says so in its error.
func (v Value) Table() Table {
	if v.Kind() == KindUserdata {
		return Table(v.inner().Handle().Ref()) // only its State can tell whether it is a view
	}
	return Table(v.handle(KindTable).Ref())
}

func (t Table) access(body func(s *host.Isolate, t object.Value)) error {
	return t.handle().Read(func(s *host.Isolate, v object.Value) {
		if vm.TypeOf(v) != object.TagTable {
			s.Fail(fmt.Errorf("want %v, got %v", KindTable, KindUserdata))
		}
		body(s, v)
	})
}

// Value returns t as a Value, which shares its handle.
func (t Table) Value() Value { return Value(t.handle().Value()) }

// Get returns t[key]. If that fails, the Value carries the error.
func (t Table) Get(key any) (v Value) {
	if err := t.access(func(s *host.Isolate, t object.Value) {
		v = Value(s.Export(s.RawGet(t, s.Converter.ToLua(s, key))))
	}); err != nil {
		v = Value(host.Invalid(err))
	}
	return v
}

// Set does t[key] = value.
func (t Table) Set(key, value any) error {
	return t.access(func(s *host.Isolate, t object.Value) {
		s.RawSet(t, s.Converter.ToLua(s, key), s.Converter.ToLua(s, value))
	})
}

// Len returns #t.
func (t Table) Len() (n int, err error) {
	err = t.access(func(s *host.Isolate, t object.Value) { n = int(s.RawLen(t)) })
	return n, err
}

// Append does t[#t+1] = value.
func (t Table) Append(value any) error {
	return t.access(func(s *host.Isolate, t object.Value) {
		s.RawSet(t, object.Int(s.RawLen(t)+1), s.Converter.ToLua(s, value))
	})
}

// Metatable returns t's metatable, even if that has a __metatable field. It is nil if t has none,
// and for a view. If that fails, the Value carries the error.
func (t Table) Metatable() (v Value) {
	if err := t.access(func(s *host.Isolate, t object.Value) {
		if meta := s.Metatable(t); meta != nil && !vm.IsTableView(t) {
			v = Value(s.Export(meta.Value()))
		}
	}); err != nil {
		v = Value(host.Invalid(err))
	}
	return v
}

// SetMetatable gives t the metatable meta, even if its present one has a __metatable field. meta is
// nil, a Table, or a Go value that becomes a Lua table, as one from ffi.Copy does. t must not be a view.
func (t Table) SetMetatable(meta any) error {
	return t.access(func(s *host.Isolate, t object.Value) {
		switch m := s.Converter.ToLua(s, meta); {
		case vm.IsTableView(t):
			s.Fail(errors.New("cannot set the metatable of Go data"))
		case m.IsNil():
			s.SetMetatable(t, nil)
		case m.Tag != object.TagTable || vm.IsTableView(m):
			s.Fail(errors.New("a metatable must be a Lua table or nil; see ffi.Copy"))
		default:
			s.SetMetatable(t, m.Table())
		}
	})
}

// Each calls f for each pair of t, in the order of pairs, and stops at the first
// error. As in Lua, f may change or remove keys, but should add none.
func (t Table) Each(f func(key, value Value) error) error {
	var key, value Value
	for cursor := object.Cursor(0); ; {
		err := t.access(func(s *host.Isolate, t object.Value) {
			var k, v object.Value
			if view, u := vm.TabularOf(t); view != nil {
				k, v = view.Next(s.State, u, s.Import(key.inner()))
			} else {
				k, v, cursor = s.Next(t.Table(), cursor)
			}
			key, value = Value(s.Export(k)), Value(s.Export(v))
		})
		if err != nil || key.Kind() == KindNil {
			return err
		}
		if err := f(key, value); err != nil {
			return err
		}
	}
}

// A Function is a handle of a Lua function. ffi.As gives it a Go signature.
type Function host.HandleRef

func (f Function) handle() *host.Handle { return host.HandleRef(f).Handle() }

// Function returns v as a Function. If it is none, each method of the result says so in its error.
func (v Value) Function() Function { return Function(v.handle(KindFunction).Ref()) }

// Value returns f as a Value, which shares its handle.
func (f Function) Value() Value { return Value(f.handle().Value()) }

// Call calls f and returns its results. If the script fails, the error is an [*Error].
func (f Function) Call(ctx context.Context, args ...any) (results []Value, err error) {
	h := f.handle()
	err = h.Call(ctx, func() vm.Results { return h.State.PassAll(args) }, func(list []object.Value) { results = exportAll(h.State, list) })
	if err != nil {
		return nil, err
	}
	return results, nil
}

// NewCoroutine returns a suspended coroutine whose body is f.
func (f Function) NewCoroutine() (c Coroutine, err error) {
	err = f.handle().Access(func(s *host.Isolate, f object.Value) { c = Coroutine(s.NewHandle(s.NewCoroutine(f).Value()).Ref()) })
	return c, err
}

func exportAll(s *host.Isolate, list []object.Value) []Value {
	return host.ExportAll(s, make([]Value, 0, len(list)), list)
}
