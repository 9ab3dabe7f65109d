package object

import "github.com/tycho-lua/tycho/internal/runtime/heap"

// To look at an object is a cache miss, and marking each in turn would wait for one at a time. So
// scanning only lists the edges that it finds, and traceEdges takes them through a pipeline, a batch
// at each stage:
//
//	1. The headers of the objects are prefetched.
//	2. Those that are marked already drop out. The rest of each other one is prefetched.
//	3. They are marked. A table that is all in one object, as most are, is scanned at once.
//	   The buffers of any other are prefetched.
//	4. Those others are scanned.

const (
	// edgeBatch is about the number of cache misses that a CPU can wait for together.
	edgeBatch = 32
	cacheLine = 64
	// maxEdges bounds the list, which unlike the gray one can have an object many times.
	maxEdges = 1024
	// maxTinyTable is the Small of a table whose size is heap.MaxTiny.
	maxTinyTable = uint8((heap.MaxTiny - TableSize) / 8)
)

// follow is Mark for a value in an object. It leaves the rest to traceEdges.
func (sp *Space) follow(v Value) {
	if v.Tag >= TagString {
		sp.edges = heap.Push(sp.edges, uintptr(v.Bits))
	}
}

// markValues follows the n values at addr.
func (sp *Space) markValues(addr uintptr, n int) {
	for n > 0 {
		if len(sp.edges) == cap(sp.edges) {
			sp.edges = heap.Push(sp.edges, 0)[:len(sp.edges)]
		}
		some := min(n, cap(sp.edges)-len(sp.edges))
		sp.followInRoom(addr, some)
		addr, n = addr+uintptr(some)*ValueSize, n-some
	}
}

// followInRoom is markValues for when the list of edges has room. It does not branch on tags, which
// the CPU cannot predict.
func (sp *Space) followInRoom(addr uintptr, n int) {
	list, used := sp.edges[:cap(sp.edges)], len(sp.edges)
	for ; n > 0; n, addr = n-1, addr+ValueSize {
		v := heap.At[Value](addr)
		list[used] = uintptr(v.Bits)
		used += int((uint64(TagString-1) - uint64(v.Tag)) >> 63)
	}
	sp.edges = sp.edges[:used]
}

// A batch is the objects at one stage of traceEdges.
type batch struct {
	n     int
	addrs [edgeBatch]uintptr
}

func (b *batch) all() []uintptr { return b.addrs[:b.n] }

// traceEdges marks and scans from the latest edges, until there are none or the work done reaches limit.
func (sp *Space) traceEdges(limit int64) {
	var (
		taken, unmarked, scattered batch
		lines                      [3 * edgeBatch]uintptr
		// The script does not run meanwhile, so a metatable that is not weak stays so.
		strongMeta uintptr
	)
	// The stages run last to first, so that each has all the others to wait for its memory.
	for {
		for _, addr := range scattered.all() {
			if sp.work < limit && len(sp.edges) < maxEdges {
				sp.scan(addr)
			} else {
				sp.gray = heap.Push(sp.gray, addr)
			}
		}
		if scattered.n = 0; unmarked.n > 0 {
			strongMeta = sp.markBatch(&unmarked, &scattered, strongMeta)
		}
		if scattered.n > 0 {
			prefetchBuffers(&scattered, &lines)
		}
		// Along a list each object is wanted too soon for a prefetch to gain anything.
		if sp.keepUnmarked(&taken, &unmarked); unmarked.n > 1 {
			prefetchBodies(&unmarked, &lines)
		}
		if taken.n = 0; sp.work < limit && len(sp.edges) > 0 {
			rest := max(len(sp.edges)-edgeBatch, 0)
			taken.n, sp.edges = copy(taken.addrs[:], sp.edges[rest:]), sp.edges[:rest]
			if taken.n+unmarked.n <= 2 {
				unmarked.n, taken.n = unmarked.n+copy(unmarked.addrs[unmarked.n:], taken.all()), 0
			} else {
				heap.Prefetch(taken.all())
			}
		}
		if taken.n+unmarked.n+scattered.n == 0 {
			return
		}
	}
}

func (sp *Space) keepUnmarked(from, to *batch) {
	n, epoch := 0, sp.epoch
	for _, addr := range from.all() {
		var isNew int
		if heap.At[heap.Header](addr).Mark != epoch {
			isNew = 1
		}
		to.addrs[n%edgeBatch], n = addr, n+isNew
	}
	to.n = n
}

// prefetchBodies takes each object for a table. That is only wasteful for any other.
func prefetchBodies(objects *batch, lines *[3 * edgeBatch]uintptr) {
	for i, addr := range objects.all() {
		last := addr + TableSize + uintptr(heap.At[heap.Header](addr).Small)*8 - 8
		lines[3*i], lines[3*i+1], lines[3*i+2] = min(addr+cacheLine, last), last, heap.MarksOf(addr)
	}
	heap.Prefetch(lines[:3*objects.n])
}

func prefetchBuffers(tables *batch, lines *[3 * edgeBatch]uintptr) {
	list := lines[:0]
	for _, addr := range tables.all() {
		if len(list) > len(lines)-7 {
			heap.Prefetch(list)
			list = list[:0]
		}
		t := heap.At[Table](addr)
		if !t.isInline(t.Slots) {
			list = append(list, t.Slots-bufferData, t.Slots-bufferData+cacheLine)
		}
		if !t.isInline(t.Array) {
			list = append(list, t.Array-2*bufferData, t.Array-2*bufferData+cacheLine)
		}
		if t.Hash != 0 {
			list = append(list, t.Hash, t.Hash+cacheLine, t.Hash+2*cacheLine)
		}
	}
	heap.Prefetch(list)
}

// markBatch is mark and scan for the usual table. It leaves a table that has buffers or is weak in
// scattered. It takes and returns a metatable that is marked and not weak, or 0.
func (sp *Space) markBatch(objects, scattered *batch, strongMeta uintptr) uintptr {
	for _, addr := range objects.all() {
		h := heap.At[heap.Header](addr)
		if h.Mark == sp.epoch {
			continue
		}
		if Tag(h.Kind) != TagTable || h.Mark >= heap.Permanent || h.Small > maxTinyTable || sp.visited != nil || len(sp.edges) >= maxEdges {
			sp.mark(addr)
			continue
		}
		t := heap.At[Table](addr)
		t.Mark = sp.epoch
		heap.KeepTiny(addr, t.size())
		sp.marked += int64(t.size())
		if t.Hash != 0 || !t.isInline(t.Slots) || !t.isInline(t.Array) || t.Meta != 0 && t.Meta != strongMeta && sp.modeOf(t) != 0 {
			scattered.addrs[scattered.n] = addr
			scattered.n++
			continue
		}
		if t.Meta != 0 && t.Meta != strongMeta {
			strongMeta = t.Meta
			sp.markAddr(t.Meta)
		}
		t.Flags |= Scanned
		sp.markShape(t.Shape)
		slots := len(sp.Shapes.At(t.Shape).Fields)
		sp.work += int64(TableSize) + int64(slots)*ValueSize
		if slots <= cap(sp.edges)-len(sp.edges) {
			sp.followInRoom(t.Slots, slots)
		} else {
			sp.markValues(t.Slots, slots)
		}
		if t.Len != 0 {
			sp.scanItemRange(t, 0, int(t.Len))
		}
	}
	return strongMeta
}
