// Package walk has what a deep walk over a Lua value needs, as when that is converted to Go
// or encoded as JSON: a meter that holds the walk to its State's limits, and errors that
// give the path to the fault.
package walk

import (
	"iter"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Value is a Lua value.
type Value = object.Value

// MaxDepth bounds the nesting of what is converted, in either direction, and that of JSON.
const MaxDepth = 1000

// What one step pays for.
const (
	ScannedPerStep = 64   // bytes that are parsed or escaped
	CopiedPerStep  = 2048 // bytes that are copied
)

// A Meter holds one conversion to the limits of its State. A table that is shared
// is copied each time that it is met, so a small value can have a huge copy.
type Meter struct {
	State *vm.State // nil for a value that belongs to no State
	// Free is set if the host asked for the conversion, which then takes no steps.
	Free            bool
	Bytes, reserved int64 // of Go's heap
	positions       int64 // in the tables that were entered
	open            []*object.Table
}

const reserveEvery = 32 << 10

// Charge must be called before size bytes are allocated.
func (m *Meter) Charge(size int64) {
	if m.Bytes += size; m.Bytes-m.reserved > reserveEvery && m.State != nil {
		m.State.Reserve(m.Bytes)
		m.Spend((m.Bytes - m.reserved) / CopiedPerStep)
		m.reserved = m.Bytes
	}
}

// Spend charges steps, unless the walk is Free.
func (m *Meter) Spend(steps int64) {
	if !m.Free && m.State != nil {
		m.State.Spend(steps)
	}
}

// Enter must be called before the contents of t, which may be nil, and Leave after.
func (m *Meter) Enter(t *object.Table) *Mismatch {
	m.Spend(int64(1 + len(m.open)/ScannedPerStep))
	if t != nil && t.Span() > ScannedPerStep {
		// Holes take time but no memory, and a free conversion has no other bound.
		m.positions += int64(t.Span())
		m.State.Reserve(min(m.positions, heap.MaxObject+1))
	}
	if t != nil && slices.Contains(m.open, t) {
		return Mismatchf("table contains itself")
	} else if len(m.open) == MaxDepth {
		return Mismatchf("value is nested more than %d deep", MaxDepth)
	}
	m.open = append(m.open, t)
	return nil
}

// Leave undoes Enter.
func (m *Meter) Leave() { m.open = m.open[:len(m.open)-1] }

// Ancestors yields the tables and views that t inherits from, by __index.
func (m *Meter) Ancestors(t Value) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := 0; i < MaxDepth && t.Tag == object.TagTable; i++ {
			own := m.State.OwnMetatable(t.Table())
			if own == nil {
				return
			}
			m.Spend(1)
			if t = m.State.GetString(own, object.EventIndex.Key()); vm.TypeOf(t) != object.TagTable || !yield(t) {
				return
			}
		}
	}
}

// IsMetamethod reports whether a table that has v at key is a metatable.
func IsMetamethod(key, v Value) bool {
	if key.Tag != object.TagString || v.Tag != object.TagFunction && (v.Tag != object.TagTable || key.Str().Text() != "__index") {
		return false
	}
	for e := range object.NumEvents {
		if e.Key().Equal(key.Str()) {
			return true
		}
	}
	return false
}

// A Layout says what the keys of a table are.
type Layout uint8

const (
	Record Layout = iota // strings, or none
	List                 // 1 to n, or none in a table that is marked as a list
	Mixed
)

// LayoutOf returns the Layout of t.
func (m *Meter) LayoutOf(t *object.Table) Layout {
	list, record := true, true
	for key := range m.State.Pairs(t) {
		list, record = list && IsIndex(t, key), record && key.Tag == object.TagString
	}
	switch {
	case list && (t.Len > 0 || t.Flags&object.IsList != 0):
		return List
	case record:
		return Record
	}
	return Mixed
}

// IsIndex reports whether key is one of 1 to #t.
func IsIndex(t *object.Table, key Value) bool {
	return key.Tag == object.TagInt && key.Bits-1 < uint64(t.Len)
}
