package object

import (
	"errors"
	"math/bits"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A save has a table as its list items and then its other keys in order, with the removed
// ones among them. This file reads a table in those terms, and builds one from them. Which
// keys get slots may differ afterwards, and table_order.go says why no script can tell.
//
// The functions that build trust nothing that they are given. They run no barrier, so the
// table must be new, and no collection may run until it is whole.

// A HashOrder is what, besides the keys, decides where later keys will come in a traversal.
type HashOrder struct {
	// Room is how many keys fit before the removed ones are dropped, and Fixed how many at the
	// start never are. Both count those in slots.
	Room, Fixed int
	// IntKeys and IntLimit are those of a HashPart.
	IntKeys, IntLimit int
}

// HashOrder returns that of t, which must have a hash part.
func (sp *Space) HashOrder(t *Table) HashOrder {
	h, slots := t.hash(), len(sp.Shapes.At(t.Shape).Fields)
	return HashOrder{slots + int(h.capacityEnd()-h.First)/int(EntrySize), int(h.fixedLiterals), int(h.IntKeys), int(h.IntLimit)}
}

// ItemRoom returns the capacity of t's array part.
func (t *Table) ItemRoom() int { return t.arrayCap() }

// Entries returns the hash part, in order and with the removed keys.
func (t *Table) Entries() []Entry { return t.entries() }

// KeyOf returns the key of e, an entry of t. If that has gone, it has TagDead, and its Bits are
// a fingerprint or 0.
func (sp *Space) KeyOf(t *Table, e *Entry) Value {
	if key := e.key(); t.Flags&HasSleepers == 0 || !e.hasObjectKey() || sp.wakeKey(key) {
		return key
	}
	return Value{Tag: TagDead}
}

// Weakness reports whether t's keys and its values are weak, even if collections hold them for now.
func (sp *Space) Weakness(t *Table) (keys, values bool) {
	held := sp.HoldsWeak
	sp.HoldsWeak = false
	mode := sp.modeOf(t)
	sp.HoldsWeak = held
	return mode&weakKeys != 0, mode&weakValues != 0
}

// Family returns the Quota of the chunks whose code added f, or nil if the host did.
func (f *Field) Family() *Quota { return f.family }

// KeyCursor returns the position in t that has n keys before it, not counting list items.
func (sp *Space) KeyCursor(t *Table, n int) Cursor {
	if slots := len(sp.Shapes.At(t.Shape).Fields); n > slots {
		return HashCursor + Cursor(n-slots)
	}
	return SlotCursor + Cursor(n)
}

// KeysBefore undoes KeyCursor.
func (sp *Space) KeysBefore(t *Table, c Cursor) int {
	if c >= HashCursor {
		return int(c-HashCursor) + len(sp.Shapes.At(t.Shape).Fields)
	}
	return int(c - SlotCursor)
}

// A Layout is the string keys with which many tables start.
type Layout struct {
	shape *Shape
	// Unshaped has the keys from the first that a limit refused a slot.
	Unshaped []*String
}

// ErrRepeatedKey is the fault of a table that would have a key twice.
var ErrRepeatedKey = errors.New("a table has a key twice")

// A LayoutBuilder makes the Layouts of one State.
type LayoutBuilder struct {
	sp *Space
	// orphans has the shapes for keys whose chunk is gone, if the State has no Program.
	orphans *Transitions
}

// NewLayoutBuilder returns a LayoutBuilder.
func (sp *Space) NewLayoutBuilder() *LayoutBuilder { return &LayoutBuilder{sp: sp} }

// Empty returns the Layout of no keys.
func (b *LayoutBuilder) Empty() Layout { return Layout{shape: b.sp.Shapes.empty} }

// Add appends key to l. It takes the shape that the code of by, which the State has pinned, would
// give the table, so that its machine code fits. If by is nil it takes the host's, but makes none of
// those, as no Quota bounds them.
func (b *LayoutBuilder) Add(l *Layout, key *String, by *Unit) error {
	if l.shape.Find(key) != nil {
		return ErrRepeatedKey
	}
	var next *Shape
	if len(l.Unshaped) == 0 {
		next = b.extend(l.shape, key, by)
	}
	if next == nil {
		l.Unshaped = append(l.Unshaped, key)
	} else {
		l.shape = next
		b.sp.markShape(next.ID)
	}
	return nil
}

func (b *LayoutBuilder) extend(s *Shape, key *String, by *Unit) *Shape {
	sp := b.sp
	if by != nil {
		return sp.extend(by.Transitions(), s, key, Literal)
	}
	sp.Shapes.mu.Lock()
	next := sp.Shapes.edges[edge{nil, s.ID, key.Text()}].Value()
	sp.Shapes.mu.Unlock()
	switch {
	case next != nil:
		return next
	case sp.program != nil:
		return sp.extend(sp.program, s, key, Literal)
	case b.orphans == nil:
		b.orphans = &Transitions{family: new(Quota)}
		sp.noteFamily(b.orphans.family)
	}
	return sp.extend(b.orphans, s, key, Literal)
}

// Fields returns those of l's keys that have slots.
func (l *Layout) Fields() []*Field { return l.shape.Fields }

// NewTableOf returns a table with n list items, room for more of them, and the slots of l. The caller
// must set all of those, and Summarize the items. The length is final at once, because a field guard may record it.
func (sp *Space) NewTableOf(l *Layout, n, room int) *Table {
	slots := len(l.shape.Fields)
	t := sp.NewTable(room, slots)
	if slots > int(t.SlotCap) {
		t.Slots, t.SlotCap = sp.newValues(slots, 0, 0), uint8(slots)
	}
	t.Shape, t.Len = l.shape.ID, uint32(n)
	return t
}

// MaxHashRoom bounds HashOrder.Room, as the offsets in a HashPart have 32 bits.
const MaxHashRoom = heap.MaxObject / int(EntrySize)

// BeginHash gives t, which has the Layout l, a hash part for the Unshaped keys and n more. o is zero
// for a table that had none.
func (sp *Space) BeginHash(t *Table, l *Layout, n int, o HashOrder) error {
	slots := len(l.shape.Fields)
	shaped := slots + len(l.Unshaped)
	if o.Room == 0 {
		o.Room, o.IntLimit = max(4, 1<<bits.Len(uint(shaped-1))), minIntLimit
	}
	if o.Room < shaped+n || o.Room == slots || o.Fixed > shaped+n {
		return errors.New("a table has more keys than room")
	}
	sp.newHashPart(t, o.Room-slots, slots)
	h := t.hash()
	h.Free, h.IntLimit, h.fixedLiterals = h.First, uint32(o.IntLimit), uint32(o.Fixed)
	if len(l.Unshaped) > 0 {
		h.fixedLiterals = uint32(max(o.Fixed, shaped))
	}
	clear(heap.Slice[uint32](t.Hash+HashBuckets, int(h.Mask)+1))
	return nil
}

// AppendEntry adds a pair to the hash part that BeginHash has made. key is as KeyOf returns it, and v
// is nil if it has been removed.
func (sp *Space) AppendEntry(t *Table, key, v Value) error {
	if key.Tag == TagDead {
		t.appendTombstone(key.Bits)
		return nil
	}
	key = sp.NormalKey(key)
	switch {
	case !ValidKey(key):
		return errors.New("a table has a key that is nil or NaN")
	case key.Tag == TagString && key.Str().IsAppendString():
		return errors.New("a table has a key that shares its bytes")
	case key.Tag == TagString && key.Str().Len > LongString && t.find(key) != nil:
		return ErrRepeatedKey // even a removed one, or a few bytes of a save could each cost a long comparison
	case key.Tag == TagString && sp.Shapes.At(t.Shape).Find(key.Str()) != nil, t.find(key) != nil,
		key.Tag == TagInt && (key.Bits-1 < uint64(t.Len) || key.Bits-1 == uint64(t.Len) && !v.IsNil()):
		if v.IsNil() {
			t.appendTombstone(0)
			return nil
		}
		return ErrRepeatedKey
	case key.Tag == TagInt && key.Int() > 0:
		t.hash().IntKeys++
	}
	t.insert(key, v)
	return nil
}

func (t *Table) appendTombstone(fingerprint uint64) {
	if h := t.hash(); fingerprint == 0 || *t.findForeignTombstone(fingerprint) != 0 {
		*t.entryAt(h.Free) = Entry{Hash: uint32(TagDead)}
		h.Free += uint32(EntrySize)
	} else {
		t.link(fingerprint, foreignHash(fingerprint), Nil)
		h.Flags |= HasForeignTombstones
	}
}

// EndHash follows the last AppendEntry.
func (t *Table) EndHash(o HashOrder) {
	h := t.hash()
	if h.IntKeys = max(h.IntKeys, uint32(o.IntKeys)); h.Flags&HasForeignTombstones != 0 {
		h.End = h.Free
	}
	t.resetAppendLimit()
}

// Finalizable returns the objects that have finalizers, oldest first, and the dead ones whose
// finalizers are due, in the order that those will run.
func (sp *Space) Finalizable() (live, due []Value) {
	values := func(list []uintptr) (values []Value) {
		for _, addr := range list {
			values = append(values, objectAt(addr))
		}
		return values
	}
	return values(sp.withFinalizer), values(sp.pending)
}

// FinalizeSoon makes the finalizer of the new object v due, after those that are.
func (sp *Space) FinalizeSoon(v Value) {
	if v.header().Flags&finalizable == 0 {
		v.header().Flags |= finalizable
		sp.enqueue(uintptr(v.Bits))
		sp.Charge(finalizerSize)
	}
}

func objectAt(addr uintptr) Value { return Value{uint64(addr), Tag(heap.At[heap.Header](addr).Kind)} }
