package object

import (
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Cloner copies objects from one Space to a new one of the same Engine, as a copying collector
// would, but with the forwarding addresses in an AddressIndex. An object is copied bit for bit
// when it is first met. It then gets buffers of its own and has its references replaced. For a
// table that is at once, while it is in the CPU's cache, and so it also ends up near its parts.
// Other objects, and the tables that would take the recursion too deep, wait on a stack.
//
// A table keeps its shape, and its values their types, functions and lengths. So every field guard
// still holds, and machine code fits the copy as it did the original. Neither Space may collect meanwhile.
type Cloner struct {
	from, to *Space
	parts    CloneParts
	// index has for each object where its copy is: the number of one of spans, from 1, and a word in that.
	index      AddressIndex
	spans      []uintptr
	unfinished []uintptr
	depth      int

	// Userdata has each that has been copied.
	Userdata []UserdataCopy
}

// A UserdataCopy is a userdata and its copy, which has the same Go value until that is replaced.
type UserdataCopy struct{ From, To *Userdata }

// CloneParts does for a Cloner what this package cannot.
type CloneParts interface {
	// Interpret leaves only interpreter frames on t.
	Interpret(t *Thread)
	// CloneFrames replaces each reference in the frames of t, which is a copy.
	CloneFrames(t *Thread)
}

// NewCloner starts a copy of from in sp. It gives sp the same chunks and Program.
func (sp *Space) NewCloner(from *Space, parts CloneParts) *Cloner {
	if from.hasCoroutines {
		sp.NoteCoroutine()
	}
	for _, p := range from.pins {
		sp.Pin(p.unit, p.size)
	}
	sp.program, sp.families = from.program, slices.Clone(from.families)
	sp.Quota, sp.firstProgram, sp.lastProgram = from.Quota, from.firstProgram, from.lastProgram
	sp.hasWeak, sp.ViewsInherit, sp.views.made = from.hasWeak, from.ViewsInherit, from.views.made
	sp.PointsIntoCells, sp.Twinned, sp.Heap.ShortLived = from.PointsIntoCells, from.Twinned, true
	return &Cloner{from: from, to: sp, parts: parts}
}

// Substitute makes to, which is whole, stand for the object from.
func (c *Cloner) Substitute(from, to Value) {
	*c.index.Of(from) = c.pack(uintptr(to.Bits))
}

const spanWordBits, spanSize = 10, 8 << 10

// pack returns an address as the index has it. A heap allocates from two regions at a time.
func (c *Cloner) pack(addr uintptr) uint32 {
	span, n := addr&^(spanSize-1), len(c.spans)
	if n > 1 && c.spans[n-2] == span {
		n--
	} else if n == 0 || c.spans[n-1] != span {
		c.spans, n = append(c.spans, span), n+1
	}
	return uint32(n)<<spanWordBits | uint32(addr%spanSize/8)
}

// Value returns the copy of v, which is whole only after Finish.
func (c *Cloner) Value(v Value) Value {
	if v.IsObject() {
		v.Bits = c.object(v)
	}
	return v
}

// Address is Value for the address of an object, or 0.
func (c *Cloner) Address(addr uintptr) uintptr {
	if addr == 0 {
		return 0
	}
	return uintptr(c.object(objectAt(addr)))
}

func (c *Cloner) values(list []Value) {
	for i := range list {
		if v := &list[i]; v.IsObject() {
			v.Bits = c.object(*v)
		}
	}
}

func (c *Cloner) object(v Value) uint64 {
	if h := v.header(); h.Mark == heap.Shared {
		if h.Flags == isShapeKey {
			c.to.markShape(ShapeID(v.Str().Owner))
		}
		return v.Bits
	}
	at := c.index.Of(v)
	if *at != 0 {
		return uint64(c.spans[*at>>spanWordBits-1] + uintptr(*at%(1<<spanWordBits))*8)
	} else if v.Tag == TagTable {
		return uint64(c.copyTable(v.Table(), at))
	}
	to := c.shallowCopy(v)
	if *at = c.pack(to); to != uintptr(v.Bits) && v.Tag != TagBuffer && (v.Tag != TagString || v.Str().IsAppendString()) {
		c.unfinished = append(c.unfinished, to)
	}
	return uint64(to)
}

func (c *Cloner) copyTable(t *Table, at *uint32) uintptr {
	const maxDepth = 32
	from, size := heap.AddressOf(t), t.size()
	addr := c.copyTo(c.to.Heap.Alloc(size), from, size)
	to := heap.At[Table](addr)
	if t.isInline(t.Slots) {
		to.Slots = t.Slots + addr - from
	}
	if t.isInline(t.Array) {
		to.Array = t.Array + addr - from
	}
	if *at = c.pack(addr); c.depth == maxDepth {
		c.unfinished = append(c.unfinished, addr)
		return addr
	}
	c.depth++
	c.table(to)
	c.depth--
	return addr
}

func (c *Cloner) shallowCopy(v Value) uintptr {
	addr := uintptr(v.Bits)
	switch v.Tag {
	case TagString, TagBuffer:
		// A Permanent string may be in the snapshot of a Pool, which can go before the copy does.
		if v == PrivateWeakKeys.Value() {
			return addr
		} else if v.Tag == TagString && v.Str().Len <= 1 {
			return uintptr(c.to.NewString(v.Str().Text()).Bits)
		}
		size := sizeOf(addr)
		return c.copyTo(c.to.Heap.AllocAny(size), addr, size)
	case TagFunction:
		if f := v.Closure(); f.Proto().IsBuiltin && f.Go == 0 && f.NumBoxes() == 0 {
			return addr
		}
	case TagThread:
		c.parts.Interpret(v.Thread())
	}
	size := sizeOf(addr)
	to := c.copyTo(c.to.Heap.Alloc(size), addr, size)
	if v.Tag == TagUserdata {
		c.Userdata = append(c.Userdata, UserdataCopy{v.Userdata(), heap.At[Userdata](to)})
	}
	return to
}

func (c *Cloner) copyTo(to, from, size uintptr) uintptr {
	copy(unsafe.Slice(heap.At[byte](to), size), unsafe.Slice(heap.At[byte](from), size))
	h := heap.At[heap.Header](to)
	h.Mark, h.Flags = 0, heap.At[heap.Header](from).Flags&^(Scanned|InSnapshot|Recorded|finalizable)
	return to
}

// Finish copies all that the copies refer to.
func (c *Cloner) Finish() {
	for len(c.unfinished) > 0 {
		v := objectAt(c.unfinished[len(c.unfinished)-1])
		switch c.unfinished = c.unfinished[:len(c.unfinished)-1]; v.Tag {
		case TagTable:
			c.table(v.Table())
		case TagString:
			s := heap.At[AppendString](uintptr(v.Bits))
			capacity := heap.At[appendBuffer](s.Buffer).usable()
			s.Buffer = c.Address(s.Buffer)
			heap.At[appendBuffer](s.Buffer).capacity = capacity
		case TagBox:
			v.Box().Value = c.Value(v.Box().Value)
		case TagFunction:
			f := v.Closure()
			for i := range f.NumBoxes() {
				f.SetBox(i, c.Value(f.Box(i).Ref()).Box())
			}
			if f.Go != 0 {
				f.Go = c.attach(&f.Header, f.Go)
			}
		case TagUserdata:
			c.userdata(v.Userdata())
		case TagThread:
			c.thread(v.Thread())
		}
	}
}

func (c *Cloner) table(t *Table) {
	c.to.markShape(t.Shape)
	if t.Meta != 0 {
		t.Meta = uintptr(c.object(t.Metatable().Value()))
	}
	slots := len(c.to.Shapes.At(t.Shape).Fields)
	if !t.isInline(t.Slots) {
		t.Slots = c.to.newValues(int(t.SlotCap), t.Slots, slots)
	}
	if !t.isInline(t.Array) {
		t.Array = c.to.newItems(t.arrayCap(), t.Array, int(t.Len))
	}
	c.values(heap.Slice[Value](t.Slots, slots))
	c.items(t)
	if t.Hash != 0 {
		c.hashPart(t)
	}
	t.resetAppendLimit()
}

// items is values for an array part.
func (c *Cloner) items(t *Table) {
	if !t.mayHoldObjects() {
		return
	}
	for i := range int(t.Len) {
		if v := t.Item(i); v.IsObject() {
			t.Payloads()[i] = c.object(v)
		}
	}
}

func (c *Cloner) hashPart(t *Table) {
	t.Hash = c.copyTo(c.to.Heap.AllocAny(sizeOf(t.Hash)), t.Hash, uintptr(t.hash().Free))
	entries, moved := t.entries(), false
	for i := range entries {
		e := &entries[i]
		if e.Value = c.Value(e.Value); !e.hasObjectKey() {
			continue
		}
		key := e.key()
		if e.Key = c.object(key); !equalByContents(key) {
			e.Hash, moved = hashOf(Value{e.Key, key.Tag}), true
		}
	}
	if !moved {
		return
	}
	h := t.hash()
	clear(heap.Slice[uint32](t.Hash+HashBuckets, int(h.Mask)+1))
	h.Free = h.First
	for _, e := range entries {
		if e.Hash == uint32(TagDead) && e.Key == 0 {
			t.appendTombstone(0) // they would all be in one bucket
		} else {
			t.link(e.Key, e.Hash, e.Value)
		}
	}
}

func (c *Cloner) attach(owner *heap.Header, i GoIndex) GoIndex {
	slot := &c.from.goValues.slots[i-1]
	return c.to.Attach(owner, slot.value, slot.size-int64(unsafe.Sizeof(*slot)))
}

// userdata leaves u unregistered, as its Key may have to change.
func (c *Cloner) userdata(u *Userdata) {
	u.Owner, u.Companion, u.Meta, u.User = c.Address(u.Owner), c.Address(u.Companion), c.Address(u.Meta), c.Value(u.User)
	if u.ID.isTable() {
		u.ID = ViewID(c.Address(uintptr(u.ID)))
	}
	if u.Go != 0 {
		u.Go = c.attach(&u.Header, u.Go)
	}
}

func (c *Cloner) thread(t *Thread) {
	t.Parent, t.Paused, t.Hook, t.Error = c.Address(t.Parent), c.Address(t.Paused), c.Value(t.Hook), c.Value(t.Error)
	old := *t
	used, size := old.Top-old.SP, old.Top-old.Limit
	if old.HasRoomyStack() {
		size = 2*used + 1<<10
	}
	t.SP, t.Top = 0, 0
	c.to.MoveStack(t, size)
	t.SP -= used
	copy(heap.Slice[byte](t.SP-8, int(used+8)), heap.Slice[byte](old.SP-8, int(used+8)))
	c.parts.CloneFrames(t)
}

// Close gives the copies their finalizers, and ends the copying. The Go values and the Keys of
// Userdata may then be changed, until Register.
func (c *Cloner) Close() {
	for _, addr := range c.from.withFinalizer {
		c.to.FinalizeLater(c.Value(objectAt(addr)))
	}
	for _, addr := range c.from.pending {
		c.to.FinalizeSoon(c.Value(objectAt(addr)))
	}
	c.Finish()
	for _, u := range c.Userdata {
		u.moveEmbedded()
	}
	c.index.Release()
}

// moveEmbedded points u at the copy of its memory, if that is in a view.
func (u UserdataCopy) moveEmbedded() {
	if u.From.Owner == 0 || !u.From.OwnerOf().Embeds() {
		return
	}
	for _, at := range [...]*uintptr{&u.To.Addr, &u.To.Key} {
		if *at-u.From.OwnerOf().Addr < MaxEmbedded {
			*at += u.To.Owner - u.From.Owner
		}
	}
}

// Register lets the copies of views be found.
func (c *Cloner) Register() {
	for _, u := range c.Userdata {
		if u.To.Key != 0 {
			c.to.Register(u.To, u.To.Key)
		}
	}
}

// SetGoValue replaces the Go value of u.
func (sp *Space) SetGoValue(u *Userdata, v any) { sp.goValues.slots[u.Go-1].value = v }
