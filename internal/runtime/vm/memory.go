package vm

import "github.com/tycho-lua/tycho/internal/runtime/heap"

// A small allocation cannot fail or collect, since its caller may hold objects that are not
// rooted. It asks for a safepoint, which collects and aborts if the State is still over its
// limit. A large one calls Reserve first, which can refuse.
//
// The limit bounds two figures. The bytes in use may come up to it. The footprint is all that
// the State ties up, with the holes between objects and the lists of the runtime, and may be
// a third more. Objects do not move, so that is what stops a script that keeps a few bytes of
// every block and then asks for what fits no hole.

// A memoryMeter holds a State to its memory limit.
type memoryMeter struct {
	// exempt is set while the runtime allocates what it cannot do without.
	exempt bool
	// backoffUntil is Allocated at which the limit may force another collection.
	backoffUntil int64
	// trimmedTo is the footprint after the last collection that the limit forced.
	trimmedTo int64
	// graceLimit stands in for the limit from an ErrMemory until the State is within
	// that again, and is 0 otherwise. It never passes maxGraceLimit.
	graceLimit, maxGraceLimit int64
}

const (
	// backoffShare is the part of its limit that a State may allocate between two
	// collections that the limit forces.
	backoffShare = 32
	// freeFootprint is what any State may tie up beside its objects.
	freeFootprint = 1 << 20
	// A call may keep graceStep bytes more than the last one that failed. All such calls
	// together may keep one graceShare of the limit, or minGrace if that is more.
	graceStep, graceShare, minGrace = 4 << 10, 16, 64 << 10
)

// Reserve must be called before Go code allocates size bytes for a script, unless
// that is small. It raises an error if they are too many.
func (s *State) Reserve(size int64) {
	limit := s.memoryLimit()
	switch {
	case s.exempt:
	case s.helping && !s.helperMayAllocate(size):
		panic(raised{}) // the interpreter will try again
	case limit > 0 && (size > limit || !s.hasRoom(size) && !s.wouldHaveRoom(size) && (!s.freeHandles() || !s.wouldHaveRoom(size))),
		limit > 0 && (s.Heap.Occupied()-s.snapshotWaste-freeFootprint+size)/3 > limit: // the garbage of one builtin
		s.exceedMemory()
	case size > heap.MaxObject:
		s.raiseUnhandled(notEnoughMemory.Value())
	}
	if s.noteGrowth(); size > 64<<10 {
		s.requestSafepoint()
	}
}

// helperMayAllocate reports whether size more bytes need neither a collection nor an error, which a helper cannot have.
func (s *State) helperMayAllocate(size int64) bool {
	return size <= heap.MaxObject && (s.memoryLimit() == 0 || s.hasRoom(size))
}

// hasRoom reports whether size more bytes fit without a collection. What a modest
// request adds to the footprint can wait for the next safepoint.
func (s *State) hasRoom(size int64) bool {
	limit := s.memoryLimit()
	return s.InUse()+size <= limit && (size <= limit/16 || weigh(s.footprint()+size) <= limit)
}

// wouldHaveRoom reports whether they would fit after one.
func (s *State) wouldHaveRoom(size int64) bool {
	inUse := s.measure()
	limit := s.memoryLimit() // measuring may have ended the grace
	return inUse+size <= limit && (size <= limit/16 || weigh(s.MeasuredFootprint()-s.snapshotWaste-freeFootprint+size) <= limit)
}

// unlimited runs f, whose allocations must not fail.
func (s *State) unlimited(f func()) {
	was := s.exempt
	s.exempt = true
	f()
	s.exempt = was
}

// memoryLimit returns the limit that is in force, or 0.
func (s *State) memoryLimit() int64 {
	limit := s.Limits.Memory
	switch {
	case limit == 0:
		return 0
	case s.overdraft:
		limit += limit / 8
	}
	return max(limit, s.graceLimit)
}

// footprint returns the bytes that s ties up, less what any State may waste.
func (s *State) footprint() int64 {
	lists := heap.ListBytes(s.transfer) + heap.ListBytes(s.roots) + heap.ListBytes(s.anchors.values)
	return s.Footprint() + lists - s.snapshotWaste - freeFootprint
}

// weigh returns the least limit that allows a footprint.
func weigh(footprint int64) int64 { return footprint - footprint/4 }

// softFootprint returns the footprint beyond which a heap is collected before it grows.
func softFootprint(limit int64) int64 { return limit + min(limit/8, 1<<40) }

// usage returns the least limit that s is within.
func (s *State) usage() int64 { return max(s.InUse(), weigh(s.footprint())) }

// overMemory reports whether only a collection could keep s within its limit.
func (s *State) overMemory() bool {
	limit := s.memoryLimit()
	return limit > 0 && s.usage() > limit
}

// underPressure reports whether a collection is due for the limit. The next one backs off
// for some allocation, or a script that only just fits would do little else.
func (s *State) underPressure() bool {
	limit := s.memoryLimit()
	if limit == 0 {
		return false
	}
	footprint := s.footprint()
	over := s.InUse() > limit || footprint > limit && (weigh(footprint) > limit || footprint > max(softFootprint(limit), s.trimmedTo))
	return over && s.Allocated() >= s.backoffUntil
}

// exceedMemory ends the host's call with ErrMemory. What the script has kept may leave s over
// its limit, and then no later call could run, not even one that lets go of it. So
// the limit is raised to a little more than s has now.
func (s *State) exceedMemory() {
	if limit, usage := s.Limits.Memory, s.usage(); usage > limit {
		if s.graceLimit == 0 {
			s.maxGraceLimit = usage + max(limit/graceShare, minGrace)
		}
		s.graceLimit = min(usage+graceStep, s.maxGraceLimit)
	}
	s.Abort(ErrMemory)
}

func (s *State) endGraceIfWithin() {
	if s.Limits.Memory == 0 || s.usage() <= s.Limits.Memory {
		s.graceLimit = 0
	}
}
