package object

import (
	"math"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Tag is the representation of a Value. It is also the Kind of its object.
type Tag uint64

const (
	TagNil Tag = iota
	TagFalse
	TagTrue
	TagInt
	TagFloat
	TagLight // a light userdata
	TagString
	TagTable
	TagFunction
	TagUserdata
	TagThread
	TagBox // a captured variable; scripts never see one
	NumTags

	TagBuffer = NumTags // the storage of a table, a thread or an AppendString
	// TagDead replaces the tag of a removed key whose object may be gone.
	TagDead Tag = 15
)

// TypeName returns what Lua's type function does.
func (t Tag) TypeName() string {
	return [NumTags]string{"nil", "boolean", "boolean", "number", "number", "userdata",
		"string", "table", "function", "userdata", "thread", "box"}[t]
}

// A TagSet is a set of Tags.
type TagSet uint16

// AnyTag is the set of all Tags.
const AnyTag TagSet = 1<<NumTags - 1

// Set returns the set of t alone.
func (t Tag) Set() TagSet { return 1 << (t & 15) }

// Has reports whether t is in s.
func (s TagSet) Has(t Tag) bool { return s&t.Set() != 0 }

// A Value is a Lua value. Bits is zero for nil and the booleans.
type Value struct {
	Bits uint64
	Tag  Tag
}

var (
	Nil   = Value{}
	False = Value{Tag: TagFalse}
	True  = Value{Tag: TagTrue}
)

func Bool(b bool) Value {
	if b {
		return Value{Tag: TagTrue}
	}
	return Value{Tag: TagFalse}
}

func Int(i int64) Value     { return Value{uint64(i), TagInt} }
func Float(f float64) Value { return Value{math.Float64bits(f), TagFloat} }

// Number converts a parsed numeral.
func Number(n number.Number) Value {
	if n.IsFloat {
		return Float(n.Float)
	}
	return Int(n.Int)
}

func (v Value) IsNil() bool    { return v.Tag == TagNil }
func (v Value) Truthy() bool   { return v.Tag > TagFalse }
func (v Value) IsNumber() bool { return v.Tag-TagInt <= 1 }

// IsObject reports whether Bits is the address of an object.
func (v Value) IsObject() bool { return v.Tag >= TagString }

// The accessors assume the matching tag.

func (v Value) Int() int64          { return int64(v.Bits) }
func (v Value) Float() float64      { return math.Float64frombits(v.Bits) }
func (v Value) Str() *String        { return heap.At[String](uintptr(v.Bits)) }
func (v Value) Table() *Table       { return heap.At[Table](uintptr(v.Bits)) }
func (v Value) Closure() *Closure   { return heap.At[Closure](uintptr(v.Bits)) }
func (v Value) Userdata() *Userdata { return heap.At[Userdata](uintptr(v.Bits)) }
func (v Value) Thread() *Thread     { return heap.At[Thread](uintptr(v.Bits)) }
func (v Value) Box() *Box           { return heap.At[Box](uintptr(v.Bits)) }

func (v Value) header() *heap.Header { return heap.At[heap.Header](uintptr(v.Bits)) }

// AsFloat returns a number as a float.
func (v Value) AsFloat() float64 {
	if v.Tag == TagInt {
		return float64(v.Int())
	}
	return v.Float()
}

// ToNumber returns v if it is a number, and the number that it spells if it is a string.
func (v Value) ToNumber() (Value, bool) {
	if v.Tag == TagString {
		n, ok := number.Parse(v.Str().Text())
		return Number(n), ok
	}
	return v, v.IsNumber()
}

// ToInteger returns the integer that v, as a number, equals exactly.
func (v Value) ToInteger() (int64, bool) {
	v, ok := v.ToNumber()
	if ok && v.Tag == TagFloat {
		return number.ToInt(v.Float())
	}
	return v.Int(), ok
}

// RawEqual is Lua's equality without metamethods.
func RawEqual(a, b Value) bool {
	switch {
	case a.Tag != b.Tag:
		if a.Tag == TagInt && b.Tag == TagFloat {
			return number.IntEqFloat(a.Int(), b.Float())
		}
		return a.Tag == TagFloat && b.Tag == TagInt && number.IntEqFloat(b.Int(), a.Float()) ||
			a.Tag > TagString && b.Tag > TagString && Normalize(a) == Normalize(b)
	case a.Tag == TagFloat:
		return a.Float() == b.Float()
	}
	return a.Bits == b.Bits || a.Tag == TagString && a.Str().Equal(b.Str()) ||
		a.Tag == TagUserdata && sameView(a.Userdata(), b.Userdata())
}

// ValueSize is the size of a Value in memory.
const ValueSize = 16

// ValueAt returns element i of the array of values at base.
func ValueAt(base uintptr, i int) *Value { return heap.At[Value](base + uintptr(i)*ValueSize) }
