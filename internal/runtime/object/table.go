package object

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Table has three parts, and a key is in at most one of them.
//
// The array part holds the keys 1 to Len. It may have holes, but its last value
// is not nil and the key Len+1 is never in the hash part, so Len is a border.
// The slots hold the string keys of the shape, and keep nil for a removed one.
// The hash part holds the rest, in order of insertion.
//
// For example, after t = {10, 20, x = 1} and t[4] = 40, the array part has 10 and 20, slot
// 0 has x, and the hash part has the key 4. Then t[3] = 30 appends, and moves 40 to the
// array part too, so Len is 4.
//
// Slots and Array point either into the table's own object, after the Table and
// in that order, or into a buffer. Header.Small counts the words after the Table.
// table_items.go has the layout of the array part.
type Table struct {
	heap.Header
	Shape   ShapeID
	SlotCap uint8
	// ItemTag is TagInt or TagFloat only if every item of the array part has that. It is Mixed otherwise.
	ItemTag uint8
	Meta    uintptr
	Slots   uintptr
	Array   uintptr
	Len     uint32
	// AppendLimit is the capacity of the array part, or 0 while an append has more
	// to do than store: when t is LengthGuarded or has positive integers in its hash part.
	AppendLimit uint32
	Hash        uintptr
}

// TableSize is the size of a table without its inline values.
const TableSize = unsafe.Sizeof(Table{})

// maxInline bounds each of a table's inline parts.
const maxInline = 64

// A buffer is storage that one object owns.
type buffer struct {
	heap.Header
	words uint32 // its size, header included
}

const bufferData = unsafe.Sizeof(buffer{})

func (sp *Space) newBuffer(size uintptr) uintptr { return initBuffer(sp.Heap.AllocAny(size), size) }

func initBuffer(addr, size uintptr) uintptr {
	*heap.At[buffer](addr) = buffer{heap.Header{Kind: uint8(TagBuffer)}, uint32(size / 8)}
	return addr
}

// newValues returns room for n values, of which the first keep are copied from old.
func (sp *Space) newValues(n int, old uintptr, keep int) uintptr {
	addr := sp.newBuffer(bufferData+uintptr(min(n, heap.MaxObject))*ValueSize) + bufferData
	copy(heap.Slice[Value](addr, keep), heap.Slice[Value](old, keep))
	return addr
}

// NewTable returns an empty table with room for the given numbers of list items
// and string keys.
func (sp *Space) NewTable(items, fields int) *Table {
	inline := items
	if items > maxInline {
		inline = 0
	}
	fields = min(fields, maxInline)
	itemBytes, below := InlineItemBytes(inline)
	slotBytes := uintptr(fields) * ValueSize
	addr := sp.Heap.Alloc(TableSize + slotBytes + itemBytes)
	t := heap.At[Table](addr)
	t.Header = heap.Header{Kind: uint8(TagTable), Small: uint8((slotBytes + itemBytes) / 8)}
	t.Shape, t.SlotCap, t.ItemTag = EmptyShape, uint8(fields), uint8(Mixed)
	t.Slots, t.Array = addr+TableSize, addr+TableSize+slotBytes+below
	t.Meta, t.Len, t.AppendLimit, t.Hash = 0, 0, uint32(inline), 0
	if items > inline {
		sp.resizeArray(t, items)
	}
	return t
}

func (t *Table) Value() Value { return Value{uint64(heap.AddressOf(t)), TagTable} }

func (t *Table) size() uintptr { return TableSize + uintptr(t.Small)*8 }

// isInline reports whether addr, which is t.Slots or t.Array, points into t.
func (t *Table) isInline(addr uintptr) bool {
	return addr-heap.AddressOf(t)-TableSize <= uintptr(t.Small)*8
}

// Slot returns a slot of t's shape.
func (t *Table) Slot(i int) *Value { return ValueAt(t.Slots, i) }

// Metatable returns t's metatable, or nil.
func (t *Table) Metatable() *Table { return heap.At[Table](t.Meta) }

// GetInt returns t[i], raw.
func (t *Table) GetInt(i int64) Value {
	if uint64(i-1) < uint64(t.Len) {
		return t.Item(int(i - 1))
	}
	return t.hashed(Int(i))
}

// GetString returns t[key], raw.
func (sp *Space) GetString(t *Table, key *String) Value {
	if f := sp.Shapes.At(t.Shape).Find(key); f != nil {
		return *t.Slot(int(f.Slot))
	}
	return t.hashedString(key)
}

// HasFieldValue reports whether the object v is a value of t outside its array part.
func (sp *Space) HasFieldValue(t *Table, v Value) bool {
	return slices.Contains(heap.Slice[Value](t.Slots, len(sp.Shapes.At(t.Shape).Fields)), v) ||
		slices.ContainsFunc(t.entries(), func(e Entry) bool { return e.Value == v })
}

// Get returns t[key], raw.
func (sp *Space) Get(t *Table, key Value) Value {
	switch key = sp.NormalKey(key); key.Tag {
	case TagInt:
		return t.GetInt(key.Int())
	case TagString:
		return sp.GetString(t, key.Str())
	}
	return t.hashed(key)
}

// Normalize returns the one form that a key has in tables. A whole float becomes an
// integer, and a view for which a table stands becomes that table.
func Normalize(key Value) Value {
	if key.Tag == TagFloat {
		if i, ok := number.ToInt(key.Float()); ok {
			return Int(i)
		}
	} else if key.Tag == TagUserdata && key.Userdata().ID.isTable() {
		return Value{uint64(key.Userdata().ID), TagTable}
	}
	return key
}

// ValidKey reports whether a table can hold the key: it is neither nil nor NaN.
func ValidKey(key Value) bool {
	return key.Tag != TagNil && (key.Tag != TagFloat || !math.IsNaN(key.Float()))
}

// Set does t[key] = v, raw, for a ValidKey.
func (sp *Space) Set(t *Table, key, v Value) {
	switch key = sp.NormalKey(key); key.Tag {
	case TagInt:
		sp.SetInt(t, key.Int(), v)
	case TagString:
		sp.SetString(t, key.Str(), v, Computed)
	default:
		sp.TableBarrier(t)
		sp.setHashed(t, key, v)
	}
}

// SetString does t[key] = v, raw. A Literal key is one that the host or a library chose.
func (sp *Space) SetString(t *Table, key *String, v Value, keyKind KeyKind) {
	var ts *Transitions
	if keyKind == Computed {
		ts = sp.program
	}
	sp.setString(t, key, v, ts, keyKind)
}

// SetField does t[key] = v, raw, for a key that is written in the chunk which has ts. The
// State must hold ts, as it does if it has pinned the chunk.
func (sp *Space) SetField(t *Table, key *String, v Value, ts *Transitions) {
	sp.setString(t, key, v, ts, Literal)
}

func (sp *Space) setString(t *Table, key *String, v Value, ts *Transitions, keyKind KeyKind) {
	sp.TableBarrier(t)
	shape := sp.Shapes.At(t.Shape)
	if f := shape.Find(key); f != nil {
		sp.UpdateGuard(f, v)
		*t.Slot(int(f.Slot)) = v
		return
	}
	if t.Hash == 0 && !v.IsNil() {
		if next := sp.extend(sp.orHost(ts), shape, key, keyKind); next != nil {
			// The host's literals are not constants, and their addresses will be used again.
			if sp.AddSlot(t, next, v); keyKind == Computed || ts != nil {
				sp.Megamorphic.fill(shape.ID, key, keyKind, next.ID, next.Last())
			}
			return
		}
	}
	if keyKind == Literal {
		sp.setHashedLiteral(t, key, v)
	} else {
		sp.setHashed(t, key.Value(), v)
	}
}

// SetName does t[name] = v, raw, for a name that the host or a library chose.
func (sp *Space) SetName(t *Table, name string, v Value) {
	sp.SetString(t, sp.NewString(name).Str(), v, Literal)
}

// GetName returns t[name], raw.
func (sp *Space) GetName(t *Table, name string) Value {
	return sp.GetString(t, sp.NewString(name).Str())
}

// AddSlot gives t the shape next, which adds one key to its own, and stores v
// there. The caller has run the Barrier.
func (sp *Space) AddSlot(t *Table, next *Shape, v Value) {
	f := next.Last()
	if f.Slot == t.SlotCap {
		sp.GrowSlots(t)
	}
	sp.UpdateGuard(f, v)
	*t.Slot(int(f.Slot)) = v
	t.Shape = next.ID
}

// GrowSlots makes room for more slots in a table whose slots are all in use.
func (sp *Space) GrowSlots(t *Table) {
	n := min(max(4, 2*int(t.SlotCap)), MaxSlots)
	t.Slots = sp.newValues(n, t.Slots, int(t.SlotCap))
	t.SlotCap = uint8(n)
}

// Fill gives a new table a shape for which it has room, and the values of its slots.
func (sp *Space) Fill(t *Table, shape *Shape, values []Value) {
	for i, f := range shape.Fields {
		sp.UpdateGuard(f, values[i])
	}
	sp.Refill(t, shape, values)
}

// Refill is Fill for values that the shape's field guards have met before, and that are no tables.
func (sp *Space) Refill(t *Table, shape *Shape, values []Value) {
	if len(values) > int(t.SlotCap) {
		t.Slots, t.SlotCap = sp.newValues(len(values), 0, 0), uint8(len(values))
	}
	copy(heap.Slice[Value](t.Slots, len(shape.Fields)), values)
	t.Shape = shape.ID
}

// FillByKey is Fill for keys that ShapeOf has refused a shape.
func (sp *Space) FillByKey(t *Table, ts *Transitions, keys []*String, values []Value) {
	for i, key := range keys {
		if values[i].IsNil() {
			sp.SetField(t, key, True, ts) // in a shape it would have its place too
		}
		sp.SetField(t, key, values[i], ts)
	}
}

// SetMetatable sets the metatable of a table or a userdata; meta may be nil.
func (sp *Space) SetMetatable(v Value, meta *Table) {
	addr := heap.AddressOf(meta)
	if v.Tag == TagTable {
		sp.TableBarrier(v.Table())
		v.Table().Meta = addr
	} else {
		sp.Barrier(v.header())
		v.Userdata().Meta = addr
	}
	if !sp.Handler(addr, EventGC).IsNil() && !(sp.Lua51 && v.Tag == TagTable) {
		sp.FinalizeLater(v)
	}
	if !sp.Handler(addr, EventMode).IsNil() {
		sp.hasWeak = true
	}
}

// A Cursor is a position in a traversal. The array part has the positions from
// 0, the slots those from SlotCursor, and the hash part those from HashCursor.
type Cursor int64

const (
	// NoCursor marks a traversal whose position is known only from its last key.
	NoCursor   Cursor = -1
	SlotCursor Cursor = 1 << 32
	HashCursor Cursor = 2 << 32
)

// Next returns the first pair at or after c and the position after it. The key
// is nil at the end.
func (sp *Space) Next(t *Table, c Cursor) (key, v Value, after Cursor) {
	for ; uint64(c) < uint64(t.Len); c++ {
		if v := t.Item(int(c)); !v.IsNil() {
			return Int(int64(c) + 1), v, c + 1
		}
	}
	fields := sp.Shapes.At(t.Shape).Fields
	for c = max(c, SlotCursor); int(c-SlotCursor) < len(fields); c++ {
		if v := *t.Slot(int(c - SlotCursor)); !v.IsNil() {
			return fields[c-SlotCursor].Key.Value(), v, c + 1
		}
	}
	entries := t.entries()
	for c = max(c, HashCursor); int(c-HashCursor) < len(entries); c++ {
		if e := &entries[c-HashCursor]; !e.Value.IsNil() && (t.Flags&HasSleepers == 0 || sp.wakeKey(e.key())) {
			return e.key(), e.Value, c + 1
		}
	}
	return Nil, Nil, c
}

// Span returns the number of positions in t's array part and hash part, holes included.
func (t *Table) Span() int { return int(t.Len) + len(t.entries()) }

// Passed returns about how many positions of t lie between two cursors.
func (t *Table) Passed(from, to Cursor) int {
	n := int(min(to, Cursor(t.Len)) - min(from, Cursor(t.Len)))
	return n + int(max(to, HashCursor)-max(from, HashCursor))
}

// CursorAfter returns the position after key, which may have been removed during
// the traversal, or NoCursor if t never had it.
func (sp *Space) CursorAfter(t *Table, key Value) Cursor {
	if key.Tag == TagUserdata || sp.Lua51 {
		key = sp.NormalKey(key)
	}
	switch key.Tag {
	case TagNil:
		return 0
	case TagInt:
		if uint64(key.Int()-1) < uint64(t.Len) {
			return Cursor(key.Int())
		}
	case TagString:
		if f := sp.Shapes.At(t.Shape).Find(key.Str()); f != nil {
			return SlotCursor + Cursor(f.Slot) + 1
		}
	}
	if i := t.entryIndex(key); i >= 0 {
		return HashCursor + Cursor(i) + 1
	}
	if key.Tag == TagInt && uint64(key.Int()-1) < uint64(t.arrayCap()) {
		return SlotCursor // the array part has shrunk
	}
	return NoCursor
}
