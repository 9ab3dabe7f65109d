package object

import (
	"encoding/binary"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Mark keeps v and all that it refers to alive.
func (sp *Space) Mark(v Value) {
	if v.Tag >= TagString && v.header().Mark != sp.epoch {
		sp.mark(uintptr(v.Bits))
	}
}

func (sp *Space) markAddr(addr uintptr) {
	if addr != 0 && heap.At[heap.Header](addr).Mark != sp.epoch {
		sp.mark(addr)
	}
}

func (sp *Space) mark(addr uintptr) {
	h := heap.At[heap.Header](addr)
	if h.Mark >= heap.Permanent {
		// A Shared string is in the memory of a shape or of a chunk, which must stay pinned.
		if h.Mark == heap.Shared && h.Flags == isShapeKey {
			sp.markShape(ShapeID(heap.At[String](addr).Owner))
		} else if h.Mark == heap.Shared {
			sp.markUnit(heap.At[String](addr).Owner)
		}
		return
	}
	h.Mark = sp.epoch
	size := sizeOf(addr)
	heap.Keep(addr, size)
	sp.marked += int64(size)
	if kind := Tag(h.Kind); kind != TagString && kind != TagBuffer {
		sp.gray = heap.Push(sp.gray, addr)
	} else if h.Small != 0 {
		sp.markAddr(heap.At[AppendString](addr).Buffer)
	}
	if sp.visited != nil {
		sp.visited(addr)
	}
}

func sizeOf(addr uintptr) uintptr {
	switch h := heap.At[heap.Header](addr); Tag(h.Kind) {
	case TagTable:
		return heap.At[Table](addr).size()
	case TagString:
		if h.Small != 0 {
			return unsafe.Sizeof(AppendString{})
		}
		return StringSize(int(heap.At[String](addr).Len))
	case TagBuffer:
		return 8 * uintptr(heap.At[buffer](addr).words)
	case TagFunction:
		return ClosureBoxes + 8*uintptr(h.Small)
	case TagBox:
		return unsafe.Sizeof(Box{})
	case TagUserdata:
		if heap.At[Userdata](addr).Embeds() {
			return EmbeddedOffset + MaxEmbedded
		}
		return unsafe.Sizeof(Userdata{})
	case TagThread:
		return unsafe.Sizeof(Thread{})
	}
	panic("tycho: the collector met a freed or damaged object")
}

func (sp *Space) isDead(addr uintptr) bool {
	mark := heap.At[heap.Header](addr).Mark
	return mark != sp.epoch && mark < heap.Permanent
}

// grayRemembered has a batch of the remembered objects scanned again.
func (sp *Space) grayRemembered() {
	rest := max(len(sp.revisit)-edgeBatch, 0)
	for _, addr := range sp.revisit[rest:] {
		// A major collection will get to the others if they are alive.
		if heap.At[heap.Header](addr).Mark == sp.epoch {
			sp.gray = heap.Push(sp.gray, addr)
		}
	}
	sp.revisit = sp.revisit[:rest]
	heap.Prefetch(sp.revisit[max(rest-edgeBatch, 0):])
	sp.work += edgeBatch * ValueSize
}

// drain scans until nothing is gray, which it reports, or until the work done
// reaches limit.
func (sp *Space) drain(limit int64) bool {
	for len(sp.gray)+len(sp.edges)+len(sp.revisit)+len(sp.rescans)+len(sp.scans) > 0 {
		if sp.work >= limit {
			return false
		}
		if n := len(sp.gray); n > 0 && len(sp.edges) < maxEdges {
			addr := sp.gray[n-1]
			sp.gray = sp.gray[:n-1]
			sp.scan(addr)
		} else if len(sp.edges) >= edgeBatch || len(sp.revisit)+len(sp.rescans)+len(sp.scans) == 0 {
			sp.traceEdges(limit)
		} else if len(sp.revisit) > 0 {
			sp.grayRemembered()
		} else if len(sp.rescans) > 0 {
			sp.rescanPlaces()
		} else {
			sp.scanPage()
		}
	}
	return true
}

// drainAll scans until nothing is gray, and polls the owner between slices.
func (sp *Space) drainAll() {
	for !sp.drain(sp.pollAt) {
		sp.poll()
	}
}

// chargeMarking brings the next poll closer, for work that is done outside drain.
func (sp *Space) chargeMarking(work int64) {
	if sp.pollAt -= work; sp.work >= sp.pollAt {
		sp.poll()
	}
}

// poll gives the owner the chance to break off. All that is marked must be scanned or gray.
func (sp *Space) poll() {
	was := sp.interrupted
	sp.pollAt, sp.dueAt, sp.interrupted = sp.work+pollWork, min(sp.dueAt, sp.Allocated()), true
	sp.owner.PollMarking()
	sp.interrupted = was
}

func (sp *Space) scan(addr uintptr) {
	h := heap.At[heap.Header](addr)
	// A snapshot object that was written is a root of every round, so it needs no barrier.
	if h.Mark != heap.Permanent {
		h.Flags |= Scanned
	}
	sp.work += int64(TableSize)
	switch Tag(h.Kind) {
	case TagTable:
		sp.scanTable(heap.At[Table](addr))
	case TagBox:
		sp.follow(heap.At[Box](addr).Value)
	case TagFunction:
		c := heap.At[Closure](addr)
		if u := c.Proto().Unit; u != nil {
			sp.markUnit(u.id)
		}
		for i := range c.NumBoxes() {
			if box := *c.boxAddr(i); box != 0 {
				sp.edges = heap.Push(sp.edges, box)
			}
		}
		sp.countGoValue(c.Go)
	case TagUserdata:
		sp.scanUserdata(heap.At[Userdata](addr))
	case TagThread:
		t := heap.At[Thread](addr)
		sp.markAddr(t.stackBuffer())
		sp.markAddr(t.Parent)
		sp.markAddr(t.Paused)
		sp.Mark(t.Hook)
		sp.Mark(t.Error)
		sp.owner.MarkStack(t)
		sp.work += int64(t.Top - t.SP)
		if sp.phase == markingMajor && h.Mark != heap.Permanent && t.HasRoomyStack() {
			sp.roomy = append(sp.roomy, t)
		}
	}
}

func (sp *Space) countGoValue(i GoIndex) {
	if int(i) > sp.goValues.permanent {
		if slot := &sp.goValues.slots[i-1]; slot.counted != sp.epoch {
			slot.counted = sp.epoch
			sp.marked += slot.size
		}
	}
}

func (sp *Space) scanTable(t *Table) {
	sp.markParts(t)
	if t.Meta != 0 {
		if mode := sp.modeOf(t); mode != 0 {
			if t.Flags&InSnapshot != 0 {
				sp.barrier(&t.Header) // clearing it names no places to the undo log
			}
			sp.weak = append(sp.weak, weakTable{t, mode})
			sp.scanWeak(t, mode)
			sp.work += int64(len(sp.Shapes.At(t.Shape).Fields)+t.numValues()) * ValueSize
			return
		}
	}
	sp.scanSlots(t)
	switch {
	case t.Flags&InSnapshot != 0:
		sp.scanWritten(t)
	case t.Hash == 0 && (t.Len == 0 || !t.mayHoldObjects()):
	case t.numValues() >= minBigTable:
		sp.scans = append(sp.scans, tableScan{table: t})
	default:
		sp.scanItemRange(t, 0, int(t.Len))
		sp.scanEntryRange(t, 0, len(t.entries()))
	}
}

// markParts marks all that t refers to, other than its keys and values.
func (sp *Space) markParts(t *Table) {
	sp.markShape(t.Shape)
	if !t.isInline(t.Slots) {
		sp.markAddr(t.Slots - bufferData)
	}
	if !t.isInline(t.Array) {
		sp.markAddr(t.itemBuffer())
	}
	sp.markAddr(t.Hash)
	sp.markAddr(t.Meta)
}

func (sp *Space) scanSlots(t *Table) {
	slots := len(sp.Shapes.At(t.Shape).Fields)
	sp.markValues(t.Slots, slots)
	sp.work += int64(slots) * ValueSize
}

func (sp *Space) scanItemRange(t *Table, first, end int) {
	if first >= end || !t.mayHoldObjects() {
		return
	}
	// A run of booleans and numbers is passed a word of tags at a time.
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for ; first+8 <= end && (binary.NativeEndian.Uint64(t.tags(first, 8))+ones*uint64(0x80-TagString))&highBits == 0; first += 8 {
		sp.work += 8
	}
	sp.work += int64(end-first) * ValueSize
	sp.markItems(t, first, end)
}

func (sp *Space) markItems(t *Table, first, end int) {
	for array := t.Array; first < end; first++ {
		if Tag(*tagAt(array, first)) >= TagString {
			sp.edges = heap.Push(sp.edges, uintptr(*payloadAt(array, first)))
		}
	}
}

func (sp *Space) scanEntryRange(t *Table, first, end int) {
	entries := t.entries()
	for i := first; i < end; i++ {
		sp.work += 2 * ValueSize
		if e := &entries[i]; e.Value.IsNil() {
			sp.dropKey(t, i, e)
		} else {
			sp.follow(e.key())
			sp.follow(e.Value)
		}
	}
}

// An entryRange is the entries of a table from first to last.
type entryRange struct {
	table       *Table
	first, last int
}

// dropKey deals with e, the removed entry i of t, whose key must not keep its object
// alive, and reports whether that is marked anyway. The entry keeps its place for as
// long as the key can come back. One that is equal by its contents always can, and leaves
// a tombstone. Any other is left to eraseDeadKeys, as a new object may get its address.
func (sp *Space) dropKey(t *Table, i int, e *Entry) (marked bool) {
	switch key := e.key(); {
	case !e.hasObjectKey():
	case equalByContents(key):
		e.Key, e.Hash = fingerprint(key), e.Hash|uint32(TagDead)
	case !sp.isDead(uintptr(key.Bits)):
		return true
	default:
		const maxGap = 8
		if n := len(sp.unmarkedKeys) - 1; n >= 0 && sp.unmarkedKeys[n].table == t && uint(i-sp.unmarkedKeys[n].last) <= maxGap {
			sp.unmarkedKeys[n].last = i
		} else {
			sp.unmarkedKeys = append(sp.unmarkedKeys, entryRange{t, i, i})
		}
	}
	return false
}

// eraseDeadKeys erases the removed keys that marking has not reached in the end. A table
// whose entries have moved since dropKey has passed the barrier, and was scanned again.
func (sp *Space) eraseDeadKeys() {
	for _, r := range sp.unmarkedKeys {
		entries := r.table.entries()
		for i := r.first; i <= r.last && i < len(entries); i++ {
			if e := &entries[i]; e.Value.IsNil() && e.hasObjectKey() && sp.isDead(uintptr(e.Key)) {
				e.erase()
			}
		}
	}
}
