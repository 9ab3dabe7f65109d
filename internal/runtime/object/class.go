package object

import (
	"math/bits"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Class describes the views of one Go type in one mode of access. It never changes
// once a view has it, and outlives the States and the machine code that use it.
type Class struct {
	// Identity is the same for all modes of the type.
	Identity uintptr
	// Members are the fields and methods that have a fixed name. Use SetMembers and Find.
	Members []Member
	index   []uint16 // open-addressed by hash; a position in Members plus 1

	Sequence Sequence
	Len      int64   // of a GoArray
	ItemSize uintptr // the distance between items
	Item     Place   // of a Sequence or a Map; its Offset is 0
	// Map is set for a map whose entries are reached without the metamethods.
	Map *MapType

	// IsTable says that scripts take the views for tables.
	IsTable bool
	// ColonOnly says that the Members are methods which only v:name() finds, as any
	// string may be a key.
	ColonOnly bool
	// NullItems says that a nil among the items is JSON's null, and does not end ipairs.
	NullItems bool
	// Unstable says that a view can change to another Class.
	Unstable bool
	// ByAddress says that views at different addresses are not equal, unless one is Copied.
	ByAddress bool

	// TypeBit stands for the type in a TypeSet.
	TypeBit TypeBit

	// Copy is set if views embed the copies of the type.
	Copy *CopyLayout

	// Events holds permanent values, or nil. They are a view's metamethods, and its Meta is not consulted.
	Events [NumEvents]Value
	// Equals is nil, or the permanent function that == calls with a view and a value whose
	// tag is in EqualsTags.
	Equals Value
	// Hash and Equal identify the views that are ByValue.
	Hash  func(p unsafe.Pointer) uintptr
	Equal func(p, q unsafe.Pointer) bool

	Binding Binding
}

// EqualsTags are those of the values that a view with an Equals may be equal to.
const EqualsTags TagSet = 1<<TagInt | 1<<TagFloat | 1<<TagString | 1<<TagTable

// A Binding is the rest of a Class, in the package that made it.
type Binding interface {
	// TypeName returns what messages call the type.
	TypeName() string
}

// A Sequence says how a view has the items 1 to n. Any other integer key reads nil.
type Sequence uint8

const (
	NoSequence Sequence = iota
	// GoSlice has a SliceHeader at Addr.
	GoSlice
	// GoArray has Len items at Addr.
	GoArray
)

// A SliceHeader is how Go lays out a slice. Of a string it has Data and Len.
type SliceHeader struct {
	Data     unsafe.Pointer
	Len, Cap int64
}

// A Member is a named Place.
type Member struct {
	Key *String
	Place
}

// A Place is a field, an item, an entry, or the contents of an interface.
type Place struct {
	Form   Form
	Scalar Scalar // of a Plain
	// Writable says that StorePlace may assign to it, or that an Inline takes an embedded copy.
	Writable bool
	// NonEmpty says that an empty Map is left to the metamethods too.
	NonEmpty bool
	Offset   uintptr
	Class    *Class     // of the view that an Inline, a Pointer or a Map yields
	Held     *HeldTypes // of an Interface
	Value    Value      // of a Constant
}

// Size returns the bytes of a Place that is a Plain, a Text, a Pointer, a Map or an Interface.
func (p *Place) Size() uintptr {
	switch p.Form {
	case Plain:
		return p.Scalar.Size()
	case Text, Interface:
		return unsafe.Sizeof(Words{})
	}
	return unsafe.Sizeof(uintptr(0))
}

// A Form says how a Place is read.
type Form uint8

const (
	// Indirect is left to the metamethods.
	Indirect Form = iota
	// Plain is a Scalar. A load or a store that it refuses is left to the metamethods.
	Plain
	// Text is a Go string, which is copied.
	Text
	// Inline is a struct, an array or a slice header. It yields a view for that memory.
	Inline
	// Pointer yields nil, or a view of what it points to.
	Pointer
	// Map yields a view of the map that it points to. A nil one is left to the metamethods.
	Map
	// Constant is a permanent Value, such as a method.
	Constant
	// Atomic yields an embedded copy, of a time or another value that is identified by its contents.
	Atomic
	// Interface yields nil, or its contents as a Held says.
	Interface
	// BoxedFloat is a float64 in an interface. See UnboxFloat.
	BoxedFloat
)

// SetMembers gives c its members, whose keys differ.
func (c *Class) SetMembers(members []Member) {
	c.Members, c.index = members, make([]uint16, 2<<bits.Len(uint(len(members))))
	for n, m := range members {
		i, mask := int(m.Key.Hash()>>HashTagBits), len(c.index)-1
		for c.index[i&mask] != 0 {
			i++
		}
		c.index[i&mask] = uint16(n + 1)
	}
}

// Find returns the position of key in Members, or -1.
func (c *Class) Find(key *String) int {
	hash, mask := key.Hash(), uint32(len(c.index)-1)
	for i := hash >> HashTagBits; ; i++ {
		n := int(c.index[i&mask]) - 1
		if n < 0 || c.Members[n].Key.CachedHash == hash && c.Members[n].Key.Equal(key) {
			return n
		}
	}
}

// ClassOf returns the Class of v if it is a view, and else nil.
func ClassOf(v Value) *Class {
	if v.Tag != TagUserdata {
		return nil
	}
	return heap.At[Class](v.Userdata().Class)
}

// Items returns where the items of the view u are, and how many.
func (c *Class) Items(u *Userdata) (data unsafe.Pointer, n int64) {
	if c.Sequence == GoSlice {
		h := (*SliceHeader)(u.Pointer())
		return h.Data, h.Len
	}
	return u.Pointer(), c.Len
}

// Method returns the method of the view v that v:name() calls, or nil.
func Method(v Value, name *String) Value {
	if c := ClassOf(v); c != nil && c.ColonOnly {
		if n := c.Find(name); n >= 0 {
			return c.Members[n].Value
		}
	}
	return Nil
}

// NewClass returns a class that stands for no Go type, and has no members.
func NewClass(name string, b Binding) *Class {
	class := &Class{Binding: b}
	class.Identity = heap.AddressOf(class)
	class.Events[EventName] = className(name).Value()
	class.SetMembers(nil)
	return class
}

var classNames []*String

// className keeps name for the process. It must be called while the package is initialized.
func className(name string) *String {
	classNames = append(classNames, Static(name))
	return classNames[len(classNames)-1]
}
