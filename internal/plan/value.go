package plan

import (
	"math"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
)

// A kind says what the other fields of a value mean.
type kind uint8

const (
	kindNil kind = iota
	kindFalse
	kindTrue
	kindInt    // n
	kindFloat  // n has its bits
	kindString // n bytes at p
	kindTable  // p is a *table
	kindObject // p is a *luajson.Node
	kindArray  // the same
	kindFunc   // p is a *function
	kindStruct // at p
	kindList   // a slice or an array: n items at p
	kindMap    // p is the map
	kindTime   // p, n and m are the words of a time.Time
	kindOpaque // it is true in a condition, and any other use of it exits
	numKinds
)

// A value is a Lua value that refers to Go memory directly. An operation that has to exit
// returns the zero value, which has no Type.
type value struct {
	t *Type
	p unsafe.Pointer
	n int64
	m uint64
}

// basicTypes has the Types of the values that need no Go type to describe them.
var basicTypes = func() (types [numKinds]Type) {
	for k := range types {
		types[k].kind = kind(k)
	}
	return types
}()

var nilType = &basicTypes[kindNil]

func basic(k kind) value { return value{t: &basicTypes[k]} }

func boolean(b bool) value {
	if b {
		return basic(kindTrue)
	}
	return basic(kindFalse)
}

func integer(i int64) value { return value{t: &basicTypes[kindInt], n: i} }
func float(f float64) value { return value{t: &basicTypes[kindFloat], n: int64(math.Float64bits(f))} }

func text(s string) value {
	return value{t: &basicTypes[kindString], p: unsafe.Pointer(unsafe.StringData(s)), n: int64(len(s))}
}

// scalar converts nil, a boolean or a number, whose tags are the same numbers as their kinds.
func scalar(v object.Value) value { return value{t: &basicTypes[v.Tag], n: int64(v.Bits)} }

// lua is the inverse of scalar.
func (v value) lua() object.Value {
	if v.t.kind < kindInt {
		return object.Value{Tag: object.Tag(v.t.kind)}
	}
	return object.Value{Bits: uint64(v.n), Tag: object.Tag(v.t.kind)}
}

// timeWords has the layout of a time.Time, which a test checks. A time keeps its monotonic
// reading this way, and a new one needs no allocation.
type timeWords struct {
	wall uint64
	ext  int64
	loc  unsafe.Pointer
}

// instant returns x as a value of t, which is the Type of time.Time.
func instant(t *Type, x time.Time) value {
	w := (*timeWords)(unsafe.Pointer(&x))
	return value{t, w.loc, w.ext, w.wall}
}

func node(n *luajson.Node) value {
	switch tag := n.Value.Tag; {
	case tag == object.TagString:
		return text(n.Text)
	case tag <= object.TagFloat:
		return scalar(n.Value)
	case tag != object.TagTable:
		return value{}
	case n.IsArray():
		return value{t: &basicTypes[kindArray], p: unsafe.Pointer(n)}
	}
	return value{t: &basicTypes[kindObject], p: unsafe.Pointer(n)}
}

func (v value) is(k kind) bool { return v.t.kind == k }
func (v value) truth() bool    { return v.t.kind > kindFalse }
func (v value) isBool() bool   { return v.t.kind-kindFalse <= 1 }
func (v value) isNumber() bool { return v.t.kind-kindInt <= 1 }

// The accessors assume the matching kind.

func (v value) float() float64      { return math.Float64frombits(uint64(v.n)) }
func (v value) text() string        { return unsafe.String((*byte)(v.p), v.n) }
func (v value) table() *table       { return (*table)(v.p) }
func (v value) node() *luajson.Node { return (*luajson.Node)(v.p) }
func (v value) function() *function { return (*function)(v.p) }
func (v value) time() time.Time     { return *(*time.Time)(unsafe.Pointer(&timeWords{v.m, v.n, v.p})) }

// header is a string, or the start of a slice.
type header struct {
	p unsafe.Pointer
	n int64
}

// asFloat returns a number as a float.
func (v value) asFloat() float64 {
	if v.is(kindInt) {
		return float64(v.n)
	}
	return v.float()
}

// asInt returns the integer that v is, if it is a number with such a value.
func (v value) asInt() (int64, bool) {
	if !v.is(kindFloat) {
		return v.n, v.is(kindInt)
	}
	return v.lua().ToInteger()
}
