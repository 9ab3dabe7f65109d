package object

import (
	"fmt"
	"maps"
	"runtime/debug"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Verify returns the first broken invariant among the reachable objects of sp, or
// nil. Nothing may be running. It is for tests, which should set Poison so that
// freed objects show.
func Verify(sp *Space) (err error) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if sp.visited = nil; err == nil {
			if r := recover(); r != nil {
				err = fmt.Errorf("damaged heap: %v", r)
			}
		}
	}()
	// What a missed barrier hides from a minor collection is freed by it.
	for sp.Step(); sp.phase != idle; {
		sp.Step()
	}
	// Only the collector can read stacks, so a marking finds what they hold.
	v := verifier{sp: sp, seen: map[uintptr]bool{}}
	sp.visited = v.reach
	sp.Measure()
	for _, addr := range sp.snapshot.written {
		v.reach(addr)
	}
	for len(v.work) > 0 {
		addr := v.work[len(v.work)-1]
		v.work = v.work[:len(v.work)-1]
		v.object(addr)
	}
	var end uintptr
	for _, addr := range slices.Sorted(maps.Keys(v.seen)) {
		require(addr >= end, "two objects overlap")
		end = addr + sizeOf(addr)
	}
	for _, o := range sp.withFinalizer {
		require(heap.At[heap.Header](o).Flags&finalizable != 0, "an object with a finalizer is not flagged")
	}
	return nil
}

type verifier struct {
	sp   *Space
	seen map[uintptr]bool
	work []uintptr
}

func require(holds bool, otherwise string) {
	if !holds {
		panic(otherwise)
	}
}

func (v *verifier) reach(addr uintptr) {
	if !v.seen[addr] {
		v.seen[addr], v.work = true, append(v.work, addr)
	}
}

// link checks a reference, which may be 0, to an object of the given kind.
func (v *verifier) link(addr uintptr, kind Tag) {
	if addr != 0 {
		require(Tag(heap.At[heap.Header](addr).Kind) == kind, "a reference leads to a freed object, or to one of another kind")
		v.reach(addr)
	}
}

func (v *verifier) value(x Value) {
	require(x.Tag < TagBox, "a value has no valid tag")
	require(x.Tag > TagTrue || x.Bits == 0, "nil or a boolean has a payload")
	if x.IsObject() {
		require(x.Bits != 0, "a value has no object")
		v.link(uintptr(x.Bits), x.Tag)
	}
}

func (v *verifier) object(addr uintptr) {
	switch Tag(heap.At[heap.Header](addr).Kind) {
	case TagString:
		s := heap.At[String](addr)
		if s.IsAppendString() {
			v.link(s.holder(), TagBuffer)
			require(LongString < s.Len && s.Len <= heap.At[appendBuffer](s.holder()).used, "an append string is short, or longer than its buffer")
			return
		}
		require(*heap.At[[8]byte](addr + StringData + uintptr(s.Len)) == [8]byte{}, "a string has lost its padding")
		require(s.Mark != heap.Shared || s.Flags == isShapeKey || v.sp.pins[s.Owner].unit != nil, "the chunk of a constant is not pinned")
	case TagTable:
		v.table(heap.At[Table](addr))
	case TagBox:
		v.value(heap.At[Box](addr).Value)
	case TagFunction:
		c := heap.At[Closure](addr)
		unit := c.Proto().Unit
		require(unit == nil || v.sp.pins[unit.id].unit == unit, "the chunk of a function is not pinned")
		for i := range c.NumBoxes() {
			require(*c.boxAddr(i) != 0, "a function lacks an upvalue")
			v.link(*c.boxAddr(i), TagBox)
		}
		v.goValue(c.Go, addr)
	case TagUserdata:
		u := heap.At[Userdata](addr)
		v.link(u.Meta, TagTable)
		v.link(u.Owner, TagUserdata)
		v.value(u.User)
		if u.ID.isTable() {
			v.link(uintptr(u.ID), TagTable)
		}
		require(u.Key == 0 || v.sp.views.has(u), "a view is missing from the registry")
		v.goValue(u.Go, addr)
	case TagThread:
		t := heap.At[Thread](addr)
		v.link(t.stackBuffer(), TagBuffer)
		require(t.Limit <= t.SP && t.SP <= t.Top && t.Top <= t.stackBuffer()+sizeOf(t.stackBuffer()), "a stack is outside its buffer")
		v.link(t.Parent, TagThread)
		v.link(t.Paused, TagThread)
		require(t.Parent == 0 || t.PausedRoot() != nil, "a coroutine was left running")
		v.value(t.Hook)
		v.value(t.Error)
	}
}

func (v *verifier) goValue(i GoIndex, owner uintptr) {
	slots := v.sp.goValues.slots
	require(i == 0 || int(i) <= len(slots) && slots[i-1].owner == owner, "an object has lost its Go value")
}

func (v *verifier) table(t *Table) {
	v.link(t.Meta, TagTable)
	v.link(t.Hash, TagBuffer)
	if !t.isInline(t.Slots) {
		v.link(t.Slots-bufferData, TagBuffer)
	}
	if !t.isInline(t.Array) {
		v.link(t.itemBuffer(), TagBuffer)
		require(sizeOf(t.itemBuffer()) == itemBufferSize(t.arrayCap()), "an array part is wrong about its capacity")
	}

	require(int(t.Len) <= t.arrayCap() && int(t.AppendLimit) <= t.arrayCap(), "an array part is longer than its storage")
	require(t.Len == 0 || !t.Item(int(t.Len)-1).IsNil(), "an array part ends in a hole")
	require(t.hashed(Int(int64(t.Len)+1)).IsNil(), "the length of a table is no border")
	require(Tag(t.ItemTag).Summary() == Tag(t.ItemTag), "an array has a summary that is no number")
	for _, item := range t.Items() {
		v.value(item)
		require(Tag(t.ItemTag) == Mixed || Tag(t.ItemTag) == item.Tag, "an item differs from the summary of its array")
	}

	shape := v.sp.Shapes.At(t.Shape)
	require(len(shape.Fields) <= int(t.SlotCap), "a table has more fields than slots")
	require((t.Shape&Hashed != 0) == (t.Hash != 0), "a shape is wrong about the hash part")
	for i, f := range shape.Fields {
		x, guard := *t.Slot(i), v.sp.Shapes.Guards.Read(f)
		v.value(x)
		require(guard.Tags.Has(x.Tag) &&
			(x.Tag != TagFunction || guard.Proto == nil || guard.Proto == x.Closure().Proto()) &&
			(x.Tag != TagTable || guard.Length == 0 || guard.Length == x.Table().Len), "a field holds what its guard excludes")
	}

	entries, intKeys := t.entries(), 0
	for i := range entries {
		e := &entries[i]
		if e.Value.IsNil() {
			continue
		}
		key := e.key()
		v.value(key)
		v.value(e.Value)
		require(t.find(key) == e, "a key of a hash part cannot be found")
		require(key.Tag != TagString || shape.Find(key.Str()) == nil, "a key is in a slot and in the hash part")
		if key.Tag == TagInt && key.Int() > 0 {
			require(key.Int() > int64(t.Len), "a key is in the array part and in the hash part")
			intKeys++
		}
	}
	require(intKeys == 0 || intKeys <= int(t.hash().IntKeys) && t.AppendLimit == 0, "a table does not know of its hashed integers")
}
