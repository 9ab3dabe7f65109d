package object

import (
	"math/bits"
	"sync/atomic"
	"weak"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A shape is a hidden class: the string keys of a table, in the order that they were
// added. The table holds only the values, in slots. Shapes form a tree, in which each edge
// is a transition that adds one key, so tables that are built alike share a shape:
//
//	                 shape      slots    hash part
//	t = {}           {}
//	t.x = 1          {x}        1
//	t.y = 2          {x y}      1 2
//	t.x = nil        {x y}      nil 2
//	t[true] = 3      {x y}+1    nil 2    true: 3
//	t.z = 4          {x y}+1    nil 2    true: 3, z: 4
//
// The +1 is the Hashed bit of the ShapeID. A comparison of that ID proves where a key's
// slot is, or without the bit that the key is absent. It does not prove that the slot has
// a value: removing a key changes no shape, so a load must still allow for nil.
//
// Each Program grows its own branches of the tree (table_transitions.go). A shape goes when
// nothing uses it, and its ID is then given out again (table_shape_registry.go).

// A ShapeID names a Shape, and says in its lowest bit whether the table also has
// a hash part. Such a table takes no more slots: that keeps its keys in the order
// of insertion, slots first.
type ShapeID uint16

const (
	// NoShape stands for the absence of a table in feedback.
	NoShape ShapeID = 0
	// EmptyShape is the shape of {}.
	EmptyShape ShapeID = 2
	// Hashed is the bit of a table with a hash part.
	Hashed ShapeID = 1
)

// Limits on shapes. A key that they refuse goes to the hash part.
const (
	MaxSlots       = 250
	maxShapes      = 1 << 15
	maxShapeKeyLen = 64

	// maxComputedSlots bounds the slots of keys computed at run time, which are often data.
	maxComputedSlots = 32
)

// A Shape maps string keys to the slots of a table. Those never change.
type Shape struct {
	// Index is an open-addressed table of slot+1 by hash, with 0 for no key.
	Index  []uint8
	Fields []*Field // by slot
	// Events has slot+1 for each metamethod, or 0.
	Events   [NumEvents]uint8
	ID       ShapeID
	last     *Field
	lastHash uint32

	parent   *Shape
	self     weak.Pointer[Shape]
	extended bool         // a child has the spare capacity of Fields; guarded by Shapes.mu
	computed atomic.Int32 // branches made for computed keys
}

// Find returns the field for key, or nil.
func (s *Shape) Find(key *String) *Field {
	hash, mask := key.Hash(), uint32(len(s.Index)-1)
	for i := hash >> HashTagBits; ; i++ {
		slot := s.Index[i&mask]
		if slot == 0 {
			return nil
		}
		if f := s.Fields[slot-1]; f.Hash == hash && f.Key.Equal(key) {
			return f
		}
	}
}

// Last returns the field that s added to its parent.
func (s *Shape) Last() *Field { return s.last }

// newChild returns the shape that adds key to s. The caller holds Shapes.mu.
func (s *Shape) newChild(id ShapeID, key *String, family *Quota) *Shape {
	f := &Field{Key: newShapeKey(key, id), Hash: key.Hash(), Slot: uint8(len(s.Fields)), family: family}
	fields := s.Fields
	if s.extended {
		fields = fields[:len(fields):len(fields)] // only the first branch shares the array
	}
	s.extended = true
	next := &Shape{ID: id, Fields: append(fields, f), Events: s.Events, last: f, lastHash: f.Hash, parent: s}
	next.self = weak.Make(next)
	next.Index = make([]uint8, 2<<bits.Len(uint(len(s.Fields))))
	for _, f := range next.Fields {
		i, mask := int(f.Hash>>HashTagBits), len(next.Index)-1
		for next.Index[i&mask] != 0 {
			i++
		}
		next.Index[i&mask] = f.Slot + 1
	}
	for e, name := range eventKeys {
		if name.Equal(key) {
			next.Events[e] = f.Slot + 1
		}
	}
	return next
}

// isShapeKey is the flag of a Shared string whose Owner is a ShapeID. The bit means
// something else in a table.
const isShapeKey = IsList

// newShapeKey copies key, as a shape outlives the heap that it came from. A traversal
// hands the copy to scripts, so it names the shape that their States must then pin.
func newShapeKey(key *String, owner ShapeID) *String {
	s := Static(key.Text())
	s.Mark, s.Flags, s.Owner = heap.Shared, isShapeKey, UnitID(owner)
	return s
}
