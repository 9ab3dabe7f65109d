package heap

// A watch makes the Governor hear of every small allocation, by keeping the free
// region empty between them.
type watch struct {
	watched bool
	// end is the real end of the free region, while that seems to end at cut.
	cut, end uintptr
}

// Watch has Refilling called before every small allocation from now on. It is for
// tests that fail each in turn.
func (h *Heap) Watch() {
	h.watch = watch{true, h.free.Next, h.free.End}
	h.handedOut -= int64(h.free.End - h.free.Next)
	h.free.End = h.free.Next
}

func (h *Heap) allocWatched(size uintptr) uintptr {
	if h.watched = false; h.free.End == h.cut { // else a sweep has dropped the region
		h.handedOut += int64(h.end - h.cut)
		h.free.End = h.end
	}
	h.Governor.Refilling()
	addr := h.Alloc(size)
	h.Watch()
	return addr
}
