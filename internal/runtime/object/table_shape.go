package object

import (
	"math/bits"
	"sync"
	"sync/atomic"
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
// The tree belongs to the Engine, and States on any goroutine extend it. Readers take no
// lock. Writers hold Shapes.mu, and publish a shape only when it is complete.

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

	// Keys computed at run time are often data, so they get far less.
	maxComputedSlots    = 16
	maxComputedBranches = 24
	maxComputedShapes   = 1 << 11
)

// A Shape maps string keys to the slots of a table. It is immutable but for its
// transitions, and lives as long as its Engine.
type Shape struct {
	// Index is an open-addressed table of slot+1 by hash, with 0 for no key.
	Index  []uint8
	Fields []*Field // by slot
	// Events has slot+1 for each metamethod, or 0.
	Events   [NumEvents]uint8
	ID       ShapeID
	last     *Field
	lastHash uint32

	transitions atomic.Pointer[[]atomic.Pointer[Shape]] // open-addressed by the new key's hash
	branches    int
	computed    atomic.Int32 // branches made for computed keys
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

// Transition returns the shape that adds key to s, if there is one yet.
func (s *Shape) Transition(key *String) *Shape {
	table := s.transitions.Load()
	if table == nil {
		return nil
	}
	hash, mask := key.Hash(), uint32(len(*table)-1)
	for i := hash >> HashTagBits; ; i++ {
		next := (*table)[i&mask].Load()
		if next == nil || next.lastHash == hash && next.Last().Key.Equal(key) {
			return next
		}
	}
}

func (s *Shape) link(next *Shape) {
	insert := func(table []atomic.Pointer[Shape], next *Shape) {
		i, mask := int(next.Last().Hash>>HashTagBits), len(table)-1
		for table[i&mask].Load() != nil {
			i++
		}
		table[i&mask].Store(next)
	}
	s.branches++
	old := s.transitions.Load()
	if old != nil && 2*s.branches <= len(*old) {
		insert(*old, next)
		return
	}
	table := make([]atomic.Pointer[Shape], 1<<bits.Len(uint(2*s.branches-1)))
	for i := 0; old != nil && i < len(*old); i++ {
		if child := (*old)[i].Load(); child != nil {
			insert(table, child)
		}
	}
	insert(table, next)
	s.transitions.Store(&table)
}

// Shapes holds the shapes of an Engine and the guards of their fields.
type Shapes struct {
	// All is indexed by half the ShapeID. An ID is only learnt from an atomic load
	// that follows the store here.
	All [maxShapes]*Shape

	mu          sync.Mutex
	count       atomic.Int32 // written under mu
	computed    atomic.Int32
	megamorphic map[string]MegamorphicCache

	Guards Guards
}

// NewShapes returns a table that has only the empty shape.
func NewShapes() *Shapes {
	t := new(Shapes)
	t.count.Store(2)
	t.All[1] = &Shape{ID: EmptyShape, Index: []uint8{0}}
	return t
}

// At returns the shape with the given id.
func (t *Shapes) At(id ShapeID) *Shape { return t.All[id>>1] }

// A KeyOrigin says whether a key is written in the source or computed.
type KeyOrigin bool

const (
	Literal  KeyOrigin = false
	Computed KeyOrigin = true
)

// extend returns the shape that adds key to s, or nil if a limit refuses it.
func (sp *Space) extend(s *Shape, key *String, origin KeyOrigin) *Shape {
	if next := s.Transition(key); next != nil {
		return next
	}
	t := sp.Shapes
	if len(s.Fields) == MaxSlots || key.Len > maxShapeKeyLen || !sp.Quota.allowsShape(t.count.Load()) ||
		origin == Computed && (len(s.Fields) >= maxComputedSlots ||
			s.computed.Load() >= maxComputedBranches || t.computed.Load() >= maxComputedShapes) {
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// Another State may have added it before the lock was taken.
	if next := s.Transition(key); next != nil || t.count.Load() == maxShapes {
		return next
	}
	if sp.Quota != nil {
		sp.Quota.shapes.Add(1)
	}
	if origin == Computed {
		s.computed.Add(1)
		t.computed.Add(1)
	}
	// The key is copied, as the shape outlives the heap that it came from.
	f := &Field{Key: Static(key.Text()), Hash: key.Hash(), Slot: uint8(len(s.Fields))}
	fields := s.Fields
	if s.branches > 0 {
		fields = fields[:len(fields):len(fields)] // only the first branch shares the array
	}
	next := &Shape{ID: ShapeID(t.count.Load() << 1), Fields: append(fields, f), Events: s.Events, last: f, lastHash: f.Hash}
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
	// The transition is linked last, so that whoever finds it can also look its ID up.
	t.All[t.count.Load()] = next
	t.count.Add(1)
	s.link(next)
	return next
}

// ShapeOf returns the shape with the given literal keys, or nil if a limit refuses it.
func (sp *Space) ShapeOf(keys []*String) *Shape {
	s := sp.Shapes.At(EmptyShape)
	for _, key := range keys {
		if s = sp.extend(s, key, Literal); s == nil {
			break
		}
	}
	return s
}
