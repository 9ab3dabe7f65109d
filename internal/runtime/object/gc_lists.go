package object

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Space has lists on Go's heap beside its objects. What an object needs of them for as long
// as it lives counts as in use, like the object. Their whole storage counts in the footprint.
type lists struct {
	listBytes int64 // at the last collection
	// roomy has the threads with a roomy stack that this major collection has marked.
	roomy []*Thread
}

// Footprint returns the bytes that sp ties up, whether they are in use or not. It leaves
// out chunks and the Go values that objects refer to.
func (sp *Space) Footprint() int64 {
	return sp.Heap.Footprint() + sp.listBytes + heap.ListBytes(sp.Megamorphic.entries)
}

func (sp *Space) countLists() {
	g := &sp.goValues
	sp.listBytes = heap.ListBytes(sp.gray) + heap.ListBytes(sp.edges) + heap.ListBytes(sp.revisit) + heap.ListBytes(sp.remembered) + heap.ListBytes(sp.weak) +
		heap.ListBytes(sp.unmarkedKeys) + heap.ListBytes(sp.withFinalizer) + heap.ListBytes(sp.queue) +
		heap.ListBytes(g.slots) + heap.ListBytes(g.free) + heap.ListBytes(g.young) +
		heap.ListBytes(sp.views.Slots) + heap.ListBytes(sp.views.young) + heap.ListBytes(sp.written) + heap.ListBytes(sp.rescans)
}

// countRecords adds to the marked bytes what the lists hold for the objects that have been
// marked. It must come before the origins are swept.
func (sp *Space) countRecords(major bool) {
	finalizers, origins := sp.newWithFinalizer, sp.origins.list[sp.origins.old:]
	if major {
		finalizers, origins = len(sp.withFinalizer)+len(sp.pending), sp.origins.list
	}
	sp.marked += int64(finalizers) * finalizerSize
	for _, o := range origins {
		if !sp.isDead(o.table) {
			sp.marked += o.size()
		}
	}
}

// resize counts a change in the size of an object's record. No minor collection counts
// that of an old object again.
func (sp *Space) resize(growth int64, old bool) {
	if old {
		sp.live += growth
		sp.sweptAt += max(growth, 0)
	}
	sp.Charge(max(growth, 0))
}

// shrinkLists ends a major collection. It drops the storage that a peak has left. A list that is
// emptied by each collection keeps a share of the live bytes, so that a steady heap does not grow it anew.
func (sp *Space) shrinkLists() {
	keep := sp.marked / 16
	g := &sp.goValues
	sp.gray, sp.remembered = shrinkBeyond(sp.gray, keep), shrinkBeyond(sp.remembered, keep)
	sp.unmarkedKeys, sp.weak = shrinkBeyond(sp.unmarkedKeys, keep), shrinkBeyond(sp.weak, keep)
	sp.edges, sp.revisit = shrinkBeyond(sp.edges, keep), shrinkBeyond(sp.revisit, keep)
	sp.written, sp.rescans = shrinkBeyond(sp.written, keep), shrinkBeyond(sp.rescans, keep)
	sp.views.young, g.young = shrinkBeyond(sp.views.young, keep), shrinkBeyond(g.young, keep)
	sp.withFinalizer, sp.origins.list = heap.Shrink(sp.withFinalizer), heap.Shrink(sp.origins.list)
	if len(sp.pending) == 0 {
		sp.queue = shrinkBeyond(sp.queue[:0], keep)
		sp.pending = sp.queue
	}

	// Objects have the indexes of their Go values, so only the end of that table can go.
	n := len(g.slots)
	for n > g.permanent && g.slots[n-1].owner == 0 {
		n--
	}
	if n < len(g.slots) {
		g.free = heap.Shrink(slices.DeleteFunc(g.free, func(i GoIndex) bool { return int(i) > n }))
		g.slots = heap.Shrink(g.slots[:n])
	}
}

func shrinkBeyond[T any](list []T, bytes int64) []T {
	if heap.ListBytes(list) > bytes {
		return heap.Shrink(list)
	}
	return list
}

// Trim gives up the memory that sp keeps only for speed, and aims for a footprint of goal.
// It must directly follow Collect.
func (sp *Space) Trim(goal int64) {
	sp.countLists()
	sp.Heap.Trim(goal - sp.listBytes)
}

// TakeRoomyThreads returns, once, the threads for which HasRoomyStack held when the last
// collection marked them, if that was a major one. They are valid until the next begins.
func (sp *Space) TakeRoomyThreads() (threads []*Thread) {
	if sp.phase != markingMajor {
		threads, sp.roomy = sp.roomy, nil
	}
	return threads
}

// RoomyBytes returns the size of the stacks of the threads that TakeRoomyThreads would.
func (sp *Space) RoomyBytes() (bytes uintptr) {
	for i := 0; i < len(sp.roomy) && sp.phase != markingMajor; i++ {
		bytes += sp.roomy[i].Top - sp.roomy[i].Limit
	}
	return bytes
}
