// Package api holds the types through which a host sees a running script: its
// values, its errors and its limits.
//
// A [Value] that is nil, a boolean, a number or a string is a copy. Any other is a
// handle, which keeps its object alive and belongs to one State. A handle gives an
// error, and never harms memory, if it is used on another State, after Release,
// after Close, or after a Pool has reset the State that made it. Go's collector
// releases a handle that is dropped; Release does so sooner.
//
// Package ffi turns a Value into a Go value of a chosen type.
package api

import (
	"strconv"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A Kind is the type of a Value. Integers and floats are apart, as math.type has them.
type Kind uint8

// The kinds of Value.
const (
	KindNil Kind = iota
	KindBool
	KindInt
	KindFloat
	KindString
	KindTable
	KindFunction
	KindUserdata // such as a bound Go value
	KindCoroutine
	KindInvalid // the Value has only an error; see [Value.Err]
)

// String returns a name such as "integer" or "table".
func (k Kind) String() string {
	names := [...]string{"nil", "boolean", "integer", "float", "string", "table", "function", "userdata", "thread", "invalid"}
	return names[min(k, KindInvalid)]
}

// A Value is any Lua value. The zero Value is nil.
//
// Go's == compares handles and not their objects, so one table that is fetched twice
// gives unequal Values. It also tells an integer from a float, and a float that Lua 5.5
// prints in its own way from one that [Float] made. Compare numbers by [Value.Float].
type Value host.Value

func (v Value) inner() host.Value { return host.Value(v) }

// Bool returns a Lua boolean.
func Bool(b bool) Value { return Value(host.Scalar(object.Bool(b))) }

// Int returns a Lua integer.
func Int(i int64) Value { return Value(host.Scalar(object.Int(i))) }

// Float returns a Lua float.
func Float(f float64) Value { return Value(host.Scalar(object.Float(f))) }

// String returns a Lua string.
func String(s string) Value { return Value(host.String(s)) }

var kinds = [...]Kind{
	object.TagFalse: KindBool, object.TagTrue: KindBool, object.TagInt: KindInt, object.TagFloat: KindFloat,
	object.TagLight: KindUserdata, object.TagString: KindString, object.TagTable: KindTable,
	object.TagFunction: KindFunction, object.TagUserdata: KindUserdata, object.TagThread: KindCoroutine,
	object.TagDead: KindInvalid,
}

// Kind returns the type of v.
func (v Value) Kind() Kind { return kinds[v.inner().Tag()] }

// Err returns why v could not be had, as when it is a global of a closed State, or
// nil. Every use of such a Value gives this error too.
func (v Value) Err() error {
	if h := v.inner().Handle(); h != nil {
		return h.Err
	}
	return nil
}

func (v Value) scalar() object.Value { return v.inner().Scalar() }

// Truthy reports whether v counts as true: it is valid, and neither nil nor false.
func (v Value) Truthy() bool { return v.scalar().Truthy() && v.Kind() != KindInvalid }

// Int returns v if it is a number with an integer value.
func (v Value) Int() (int64, bool) {
	if v.inner().Tag() == object.TagInt {
		return v.scalar().Int(), true
	}
	if v.inner().Tag() == object.TagFloat {
		return v.scalar().ToInteger()
	}
	return 0, false
}

// Float returns v if it is a number that a float64 holds exactly.
func (v Value) Float() (float64, bool) { return v.scalar().ExactFloat() }

// String returns the text of a string. Other values give what tostring does, but
// without an address or a metamethod: "nil", "1.5", "table".
func (v Value) String() string {
	switch v.Kind() {
	case KindString:
		return v.inner().Text()
	case KindBool:
		return strconv.FormatBool(v.Truthy())
	case KindInt, KindFloat:
		return v.inner().NumberText()
	}
	return v.Kind().String()
}

// Release lets the script's collector have the object of a handle, and makes all
// copies of v invalid. It is optional, safe from any goroutine, and does nothing to
// a Value that is no handle.
func (v Value) Release() { v.inner().Handle().Release() }
