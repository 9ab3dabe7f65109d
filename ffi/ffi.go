// Package ffi converts between Go values and Lua values.
//
// A host needs nothing from here to give a script a value: globals, arguments and
// the results of Go functions convert by themselves.
//
//	Go                          Lua
//	bool, numbers, string       the same; a copy
//	[]byte                      string
//	time.Duration               seconds; from Lua also text such as "1m30s"
//	time.Time                   a value with Time's methods, <, ==, + and -; from Lua also RFC 3339 text, or a date
//	struct, slice, array, map   a read-only view, which scripts use as a table; from Lua also a table
//	pointer, interface          what it holds, or nil
//	func                        function
//	iter.Seq, iter.Seq2         what a generic for takes
//	JSON, json.RawMessage       a document that reads as tables do; from Lua any value, encoded
//	Document                    the same, validated and indexed once
//	api.Value and its kin       that value
//
// [As] converts the other way. Conversions are exact or fail: 1.5 is no int, 300 is
// no uint8, "80" is no number, nil is no bool or function, and an int64 never passes
// through a float.
//
// A struct field goes by its lua tag, else its json tag, else its Go name, and the
// tag "-" hides it. Methods go by their Go names, and are called with a colon.
// [Ref] lets a script write, [Copy] gives it tables of its own, and [Type] adds members.
//
// # Functions
//
// Any Go function will do. It may take a context.Context first, and may return an
// error last, which becomes a Lua error. To call back into Lua, it passes its
// context on. It may use its State in other ways if it takes a context, is given a
// handle, or can return a handle or an error. To raise a table, it returns an
// *api.Error with that as its Value. A result of type [Yield] suspends the coroutine that called it.
//
// A function needs no adapter to be fast. One that wants to convert its arguments
// itself has one of these types, and must not keep the slice:
//
//	func(args []api.Value) (api.Value, error)
//	func(args []api.Value) ([]api.Value, error)
//
// A Lua function converts to any Go function type, and may be stored. If that type
// takes no context, a call fails while the State is busy, except during the Go
// function that was given it. If it returns no error, a failure is a panic.
// [AsFunc1] and [AsFunc2] avoid reflection.
package ffi

import (
	"context"
	"reflect"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	types "github.com/tycho-lua/tycho/internal/ffi"
)

// As converts v to a T, or says where and why it cannot, as in
//
//	backends[2].port: want uint16, got string "80"
//
// Tables are copied, within the State's memory limit, and a key that a struct has
// no field for is an error. A view gives back its Go value. As an any, an integer is
// an int64, a table is a []any, a map[string]any or a map[any]any, and a function
// or a coroutine is an api.Value.
func As[T any](v api.Value) (T, error) { return bind.As[T](v) }

// Ref returns a value that converts as target does, but that scripts can write to,
// as they can to all that it leads to. They can call all its methods, and insert,
// remove and sort as in tables. target is a pointer to a struct, a slice, an array or
// a map; or a map itself, or a slice, which then keeps its length.
//
// Scripts use the host's memory in place. They see what the host changes between
// calls, and it must change nothing from another goroutine during one.
func Ref(target any) any { return bind.Ref{Target: target} }

// Copy returns a value that converts as v does, but as a deep copy in real tables, which
// is the script's own. What v has twice is one table, so cycles stay cycles. Functions,
// times and opaque values are not copied.
func Copy(v any) any { return bind.Copy{Target: v} }

// A TypeSpec adds members to a Go type, as an item of tycho.Options.Types.
type TypeSpec bind.TypeSpec

// Type returns the TypeSpec that gives T these members besides its fields and methods. T is
// a struct, a slice, an array, a map, or a pointer to one, and the host need not own it.
//
// Members are as those of an [Opaque] type, and work on read-only views too. __index and
// __newindex get only the names that T lacks. A fault in members is an error from
// whatever makes a State.
func Type[T any](members map[string]any) TypeSpec {
	return TypeSpec(bind.NewTypeSpec(reflect.TypeFor[T](), members))
}

// JSON is a []byte, as in ffi.JSON(body), that scripts read as they do tables, without
// decoding what they do not touch. Invalid JSON, or a repeated key, is an error when it is
// converted. Integers are exact. A null reads as nil, and json.isnull tells it from an
// absent key. It converts to a Go type as by json.Unmarshal.
//
// As[JSON] encodes any Lua value that JSON can express.
type JSON = types.JSON

// A Module is a map[string]any that converts to an ordinary table of its members. It is
// usually a value of Config.Preload.
type Module = types.Module

// Yield, as the result of a Go function, suspends the coroutine that called the
// function. Its resumer gets Value, and what that passes to the next resume is what
// the function returns. Outside a coroutine it is Lua's usual error. A function that
// does not always yield returns it as an any. Its definition is
//
//	struct{ Value any }
type Yield = types.Yield

// Opaque is implemented by a type whose fields and methods scripts should not see.
// They get the members that it names instead, whether or not it comes through [Ref].
type Opaque interface {
	// LuaMembers returns Go functions by name. Those called with a colon get the
	// value first. A name may be that of a metamethod, other than __gc, __mode and
	// __metatable, and __name may be a string. It is called once in a process, on
	// a zero value.
	LuaMembers() map[string]any
}

// Func1 returns f, which needs no adapter. It is for programs that were written when one did.
func Func1[A, R any](f func(A) R) any { return f }

// Func2 is [Func1] for two arguments.
func Func2[A, B, R any](f func(A, B) R) any { return f }

// Func3 is [Func1] for three arguments.
func Func3[A, B, C, R any](f func(A, B, C) R) any { return f }

// AsFunc1 is [As] for a function of one argument, which is then called without
// reflection. Booleans, numbers and pointers pass without allocation. An R of
// struct{} ignores the result.
func AsFunc1[A, R any](v api.Value) (func(context.Context, A) (R, error), error) {
	return bind.AsFunc1[A, R](v)
}

// AsFunc2 is [AsFunc1] for two arguments.
func AsFunc2[A, B, R any](v api.Value) (func(context.Context, A, B) (R, error), error) {
	return bind.AsFunc2[A, B, R](v)
}
