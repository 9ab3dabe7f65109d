package object

import (
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Flags of an object.
const (
	// Scanned says that the collector has been through the object and must hear
	// of the next reference stored in it.
	Scanned = 1 << iota
	// InSnapshot says that the object must be saved before any write, for Reset.
	InSnapshot
	// LengthGuarded says that a field guard relies on the table's length.
	LengthGuarded
	finalizable
	// Recorded says that the record of origins must hear of each assignment to the table.
	Recorded
	// Forwards says that the table is empty, and stands for a view. See Forwarded.
	Forwards
	// IsList says that the table is a JSON array even when it is empty.
	IsList
	// HasSleepers says that only Go may traverse the table, as a key may have to be woken.
	HasSleepers
)

// A Space is the objects of one State.
type Space struct {
	Heap   heap.Heap
	Shapes *Shapes
	// Megamorphic is read by machine code.
	Megamorphic MegamorphicCache

	collector
	shapePins
	goValues  goValues
	views     viewRegistry
	pins      map[UnitID]pin
	youngPins []UnitID
	snapshot  snapshot
	// These are the first and the last Program that the State has started.
	firstProgram, lastProgram UnitID
	// hasCoroutines is set by NoteCoroutine.
	hasCoroutines bool
	// Quota is that of the program that the State last started, or nil.
	Quota *Quota

	// SliceHoles says that a slice may have items beyond its length, which only the metamethods find.
	SliceHoles bool
	// ViewsInherit says that a view may have a metatable of the script's, through a table that Forwards.
	ViewsInherit bool
	// PointsIntoCells says that a Go pointer may lead to a Cell whose stores must be copied back.
	PointsIntoCells bool
	// Twinned has the types whose stores are left to the metamethods, as they may have to be made twice.
	Twinned TypeSet
	// Lua51 says that the State runs Lua 5.1. No fast path reads it.
	Lua51 bool
	// storedTexts and storedKeys have the Go copies of the strings last stored in Go data.
	storedTexts, storedKeys textCache

	// ExternalBytes is bytes that count as in use, though no object holds them.
	ExternalBytes int64
	origins       origins
}

// An Owner is the State of a Space.
type Owner interface {
	heap.Governor
	// MarkRoots calls Mark on every value that is not in an object.
	MarkRoots()
	// MarkStack calls Mark on every value in t's frames.
	MarkStack(t *Thread)
	// PollMarking is called now and then while marking takes long. It may panic, which
	// leaves the rest of the collection to later steps.
	PollMarking()
}

// Init readies sp to allocate from free.
func (sp *Space) Init(owner Owner, shapes *Shapes, free *abi.Region) {
	sp.Heap.Init(free, owner)
	sp.Megamorphic.init()
	sp.Shapes, sp.owner, sp.epoch = shapes, owner, 1
	sp.nursery, sp.fullAt, sp.dueAt = firstNursery, minFullAt, firstNursery
}

// Barrier must be called before every write to an object, with no safepoint
// between the two. It serves the generational and the incremental collector, and Reset.
func (sp *Space) Barrier(h *heap.Header) {
	if h.Flags&(Scanned|InSnapshot) != 0 {
		sp.barrier(h)
	}
}

func (sp *Space) barrier(h *heap.Header) {
	// The flags exclude each other. Clearing them makes further writes skip this call.
	if h.Flags&InSnapshot != 0 {
		sp.save(h)
	} else {
		sp.remembered = heap.Push(sp.remembered, heap.AddressOf(h))
	}
	h.Flags &^= Scanned | InSnapshot
}

// Charge counts size bytes of Go's heap as allocated by the State.
func (sp *Space) Charge(size int64) {
	sp.charged += size
	sp.owner.Refilling()
}

// Allocated returns the number of bytes ever allocated or charged.
func (sp *Space) Allocated() int64 { return sp.Heap.Allocated() + sp.charged }

// discount takes the object at addr, which is known to be dead, out of InUse.
func (sp *Space) discount(addr uintptr) {
	switch mark := heap.At[heap.Header](addr).Mark; {
	case mark == 0:
		sp.sweptAt += int64(sizeOf(addr))
	case mark < heap.Permanent:
		sp.live -= int64(sizeOf(addr))
	}
}

// InUse returns the bytes that the last collection kept, and those allocated since.
func (sp *Space) InUse() int64 {
	return sp.live + sp.snapshot.bytes + sp.ExternalBytes + sp.Allocated() - sp.sweptAt
}
