package heap

// reporting makes the Governor hear of every small allocation, by keeping the free
// region empty between them.
type reporting struct {
	reportsEach bool
	// end is the real end of the free region, while that seems to end at cut.
	cut, end uintptr
}

// ReportEachAllocation has Refilling called before every small allocation from now
// on. It is for tests that fail each in turn.
func (h *Heap) ReportEachAllocation() {
	h.reporting = reporting{true, h.free.Next, h.free.End}
	h.handedOut -= int64(h.free.End - h.free.Next)
	h.free.End = h.free.Next
}

func (h *Heap) allocReported(size uintptr) uintptr {
	if h.reportsEach = false; h.free.End == h.cut { // else a sweep has dropped the region
		h.handedOut += int64(h.end - h.cut)
		h.free.End = h.end
	}
	h.Governor.Refilling()
	addr := h.Alloc(size)
	h.ReportEachAllocation()
	return addr
}
