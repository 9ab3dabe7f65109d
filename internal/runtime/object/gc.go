package object

import (
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// The collector is an incremental, generational mark and sweep that moves nothing.
//
// An object is marked if its header has the current epoch. A new one has 0. Marks are
// sticky: they stay after a collection, and so the marked objects are the old generation.
// A minor collection stops at them, and traces only what is new. A major collection
// starts a new epoch, which unmarks every object at once.
//
// Scanning an object sets its Scanned flag. The next write to it clears the flag and puts
// it in the remembered set, to be scanned again. That one barrier finds both the old
// objects that point to new ones, and the objects that changed while marking was under
// way. For example:
//
//	local t = {}   t has the mark 0
//	(minor)        t gets the epoch, 1, and is Scanned
//	t.x = {}       the barrier remembers t; the new table has the mark 0
//	t.y = 2        no barrier, as t is no longer Scanned
//	(minor)        t is scanned again, which marks t.x; no other old table is read
//	t = nil
//	(major)        the epoch is 2; neither table is reached, and both are swept
//
// Marking is done in slices, paced by allocation, and the script runs between them. Roots
// have no barrier, so an empty gray list does not mean that marking is over. A new round
// then starts from the roots and the remembered set. Marking ends with the first round
// that fits in one slice, since the script cannot have changed anything during that. If
// maxRounds pass without one, the last is finished in a single pause. In a small heap that
// comes as soon as rounds stop getting shorter, as when a scheduler keeps waking all its coroutines.
//
// The sweep is done in slices too. After a minor collection it has only the blocks that were
// allocated from.
//
// Marking that has to be finished in one pause polls the owner, which panics if its deadline
// has passed. That leaves a collection that is under way like any other.

// collector is the state of the collector of a Space.
type collector struct {
	owner Owner
	epoch heap.Mark
	phase phase
	// stale is set when marks cannot be trusted until the next major collection starts.
	stale bool
	// interrupted is set if the owner has broken off the marking that is under way.
	interrupted bool
	pollAt      int64 // the work at which to poll the owner
	rounds      int
	roundStart  int64 // the work at which this round began
	lastRound   int64 // the work of the one before
	debt        int64 // bytes allocated during the collection and not yet paid for

	gray, remembered []uintptr
	revisit          []uintptr    // what was remembered when the round began
	edges            []uintptr    // references that have been scanned, to objects that may not be marked
	unmarkedKeys     []entryRange // has the removed keys that were not marked when scanned
	lastUnit         UnitID
	visited          func(addr uintptr) // if set, hears of each object that is marked
	marked           int64              // bytes newly marked in this collection
	work             int64              // bytes scanned in it

	charged int64
	live    int64
	sweptAt int64 // Allocated at the last sweep
	dueAt   int64 // Allocated at which there is work to do
	nursery int64
	fullAt  int64 // the size at which a major collection starts
	// recentFullAt is the most that fullAt has had to be, less a share for each major collection since.
	recentFullAt int64
	majorAt      int64 // Allocated at the last major collection

	lists
	bigTables
	weakTables
	finalizers

	// Poison makes sweeps overwrite what they free.
	Poison bool
	// MaxNursery, if not zero, bounds the bytes allocated between collections.
	MaxNursery int64
	// Collections counts finished collections.
	Collections int64
}

const (
	firstNursery = 256 << 10
	minNursery   = 1 << 20
	maxNursery   = 4 << 20
	minFullAt    = 2 << 20
	// A collection scans sliceWork bytes for each sliceGap that is allocated.
	sliceGap  = 16 << 10
	sliceWork = 80 << 10
	maxRounds = 8
	// pollWork is the marking between two polls of the owner.
	pollWork = 4 * sliceWork
	// sweepGap is what is allocated between two slices of a sweep.
	sweepGap = 64 << 10
	// cachedHeap is the size up to which a heap is quick to mark, as it stays in the CPU's cache.
	cachedHeap = 16 << 20
	// A heap that does not grow gets a major collection when it has allocated this many
	// times its size. Nothing else would shrink it after a peak.
	turnover = 8
)

// A phase is what the collector is in the middle of.
type phase uint8

const (
	idle phase = iota
	markingMinor
	markingMajor
	sweepingMinor
	sweepingMajor
)

// Overdue returns the bytes allocated since Step has had work to do. It is
// negative if there is none yet.
func (sp *Space) Overdue() int64 { return sp.Allocated() - sp.dueAt }

// AdvanceIfObservable brings the next Step closer, as if size bytes had been allocated,
// if a script could be waiting to see a collection.
func (sp *Space) AdvanceIfObservable(size int64) {
	if (sp.hasWeak || len(sp.withFinalizer) > 0) && !sp.HoldsWeak {
		sp.dueAt -= size
	}
}

// AddPressure brings the next Step closer, for size bytes that may have been allocated.
func (sp *Space) AddPressure(size int64) { sp.dueAt -= size }

// RequestMajor makes the next collection a major one.
func (sp *Space) RequestMajor() {
	sp.finishSweep()
	sp.fullAt = 0
}

// Step does a bounded amount of collection, and reports whether it finished
// marking for a major one.
func (sp *Space) Step() bool {
	var done bool
	switch sp.phase {
	case sweepingMinor, sweepingMajor:
		if sp.sweep(); sp.Allocated()-sp.sweptAt > sp.live/4 {
			sp.finishSweep() // large objects are outrunning it
		}
		// What a large object has made due starts now, while that object is still in use, as
		// in reference Lua. A weak table could tell if it came at some later safepoint.
		if sp.isSweeping() || sp.Overdue() < 0 {
			return false
		}
		fallthrough
	case idle:
		overshoot := sp.Overdue()
		sp.beginDue(sp.size() >= sp.fullAt)
		done = sp.drain(sp.roundWork() + sp.urgentWork(overshoot))
	default:
		limit := sp.work + sp.budget()
		done = sp.drain(limit) && sp.nextRound(limit)
	}
	if !done {
		sp.dueAt = sp.Allocated() + sp.capped(sliceGap)
		return false
	}
	major := sp.phase == markingMajor
	sp.finish()
	return major
}

// StepEarly is Step for time that is free: it also starts a collection that would
// soon be due. It reports whether there was anything to do.
func (sp *Space) StepEarly() bool {
	if sp.phase == idle {
		if !sp.stale && sp.Allocated()-sp.sweptAt < sp.nursery/2 {
			return false
		}
		if sp.size() >= sp.fullAt/8*7 {
			sp.RequestMajor()
		}
	}
	sp.Step()
	return true
}

// budget returns the work of the next slice. What large objects have overshot the
// gap by is spread over the following slices, unless the heap would run away.
func (sp *Space) budget() int64 {
	sp.debt += max(sp.Overdue(), 0)
	paid := sp.debt
	if paid < sp.live/4 {
		paid = min(paid, sliceGap/2)
	}
	sp.debt -= paid
	return sliceWork + sliceWork/sliceGap*paid
}

// urgentWork returns what the first slice does besides, if large objects have overshot its start by so much
// that the heap would run away. A script that allocates little else would come to few more slices.
func (sp *Space) urgentWork(overshoot int64) int64 {
	if overshoot < max(sp.live/4, minNursery) {
		return 0
	}
	return sliceWork / sliceGap * overshoot
}

// roundWork returns the first slice of a round. Most minor collections need no other.
func (sp *Space) roundWork() int64 {
	if sp.live < cachedHeap {
		return 8 * sliceWork
	}
	return 2 * sliceWork
}

// nextRound catches up with the script, and reports whether marking can end. limit is the work that the slice may come to.
func (sp *Space) nextRound(limit int64) bool {
	sp.markRoots()
	sp.rounds++
	round := sp.work - sp.roundStart
	stalled := sp.rounds > 1 && round >= sp.lastRound/4*3 && sp.live+sp.marked < cachedHeap
	sp.roundStart, sp.lastRound = sp.work, round
	return stalled || sp.rounds >= maxRounds || sp.drain(max(limit, sp.work+sp.roundWork()))
}

// StressStep does a small piece of collection whether or not any is due, for stress.
// The kind of piece follows from choice.
func (sp *Space) StressStep(choice uint64) {
	switch {
	case sp.isSweeping():
		sp.sweep()
	case sp.phase == idle:
		if sp.beginDue(choice%16 == 0); sp.phase == markingMinor && choice%4 != 1 {
			sp.finish()
		}
	case choice%4 != 0:
		sp.drain(sp.work + sp.live/4)
	default:
		sp.markRoots()
		sp.finish()
	}
}

// Collect runs a whole major collection.
func (sp *Space) Collect() {
	sp.beginMajor()
	sp.finish()
	sp.finishSweep()
	sp.Heap.DropBigSpares()
}

// Measure returns the bytes that are reachable, and frees nothing. It is for a
// large request in Go code whose new objects are not rooted.
func (sp *Space) Measure() int64 {
	sp.beginMajor()
	sp.markAll()
	sp.countRecords(true)
	sp.phase, sp.stale = idle, true
	sp.live, sp.sweptAt, sp.dueAt = sp.marked, sp.Allocated(), 0
	return sp.InUse()
}

// markAll completes the marking, and clears and frees nothing.
func (sp *Space) markAll() {
	sp.converge()
	sp.markEach(sp.withFinalizer)
	sp.converge()
}

// MeasuredFootprint returns what Footprint could come down to. It must follow Measure.
func (sp *Space) MeasuredFootprint() int64 { return sp.Heap.MarkedFootprint(sp.epoch) }

// size is what paces major collections. It counts fragmentation too.
func (sp *Space) size() int64 { return max(sp.live, sp.Heap.Occupied()-sp.nursery) }

func (sp *Space) capped(size int64) int64 {
	if sp.MaxNursery > 0 {
		return min(size, sp.MaxNursery)
	}
	return size
}

// beginDue starts a major collection if that is wanted or needed, and else a minor one.
func (sp *Space) beginDue(major bool) {
	turnedOver := sp.size() > minFullAt && (sp.Allocated()-sp.majorAt)/turnover > sp.fullAt
	if major || sp.stale || sp.idleMinors >= maxIdleMinors || turnedOver {
		sp.beginMajor()
	} else {
		sp.begin(markingMinor)
	}
}

func (sp *Space) begin(p phase) {
	sp.phase, sp.rounds, sp.roundStart, sp.debt = p, 0, 0, 0
	sp.marked, sp.work, sp.pollAt, sp.interrupted = 0, 0, pollWork, false
	sp.roomy = nil
	sp.weak, sp.unmarkedKeys = sp.weak[:0], sp.unmarkedKeys[:0]
	sp.markRoots()
}

func (sp *Space) beginMajor() {
	// Epochs wrap around. If one marking after another were broken off and dropped, an object
	// that none had reached would come to have the current mark, without being scanned.
	if sp.interrupted && sp.phase == markingMajor {
		visited := sp.visited // which is to hear of each object once
		sp.visited = nil
		sp.markRoots()
		sp.markAll()
		sp.visited = visited
	}
	// A sweep reads the marks of words and clears them, so it must end before any are set.
	// Marking that never got to its sweep has left some, which would keep dead words.
	if sp.finishSweep(); sp.phase != idle || sp.stale {
		sp.Heap.Unmark()
	}
	sp.newEpoch()
	sp.begin(markingMajor)
}

// newEpoch unmarks every object, and drops what marking was under way.
func (sp *Space) newEpoch() {
	sp.epoch, sp.stale = sp.epoch%heap.LastEpoch+1, false
	sp.gray, sp.edges, sp.remembered, sp.revisit, sp.roomy = sp.gray[:0], sp.edges[:0], sp.remembered[:0], sp.revisit[:0], nil
	sp.forgetScans()
	sp.unmarkShapes()
}

func (sp *Space) markRoots() {
	sp.lastUnit = 0
	sp.owner.MarkRoots()
	for _, addr := range sp.pending {
		sp.markAddr(addr)
	}
	sp.revisit, sp.remembered = handOver(sp.revisit, sp.remembered)
	sp.takeWritten()
	// Snapshot objects are never marked or remembered. Only those that were written can
	// point to newer objects.
	sp.gray = append(sp.gray, sp.snapshot.written...)
}

// handOver moves the items of a log to the work list of a round, without a copy if it can.
func handOver[T any](work, log []T) (fullWork, emptyLog []T) {
	if len(work) == 0 {
		return log, work
	}
	return append(work, log...), log[:0]
}

// finish completes the marking, with the roots as last marked, and sweeps.
func (sp *Space) finish() {
	sp.converge()
	sp.holdFinalizable()
	// The order is Lua's. An object that only its finalizer can reach leaves weak values
	// before it is resurrected, but stays a weak key until it dies again.
	sleepers := sp.markHostKeys()
	sp.clearWeak(false)
	waiting, weakTables := len(sp.pending), len(sp.weak)
	sp.resurrect()
	sp.putToSleep(sleepers, len(sp.weak) > weakTables)
	emptyEntries := sp.clearWeak(true)
	// Resurrection marks more, so only now is an unmarked object dead. All that holds the
	// address of one must drop it before the sweep lets that address be used again.
	sp.eraseDeadKeys()
	major := sp.phase == markingMajor
	sp.countRecords(major)
	sp.sweepGoValues(major)
	sp.sweepPins(major)
	sp.Megamorphic.forgetLongKeys()
	if major {
		sp.Heap.BeginSweep(sp.epoch, max(sp.marked/2, min(sp.recentFullAt-sp.marked, sp.marked))+2*sp.capped(sp.nursery), sp.Poison)
		sp.shrinkLists()
		sp.live, sp.majorAt = sp.marked, sp.Allocated()
		sp.idleMinors, sp.hasWeak = 0, sp.hasWeak && (len(sp.weak) > 0 || sp.snapshot.bytes > 0)
	} else {
		sp.Heap.BeginYoungSweep(sp.epoch, sp.Poison)
		sp.live += sp.marked
		// Survivors ask for more time to die, and old objects that are scanned
		// again and again for fewer collections. The empty entries of weak tables count for little:
		// a larger nursery makes more of them, and the two would grow without end.
		sp.nursery = max(min(max(8*sp.marked, minNursery), maxNursery), sp.work-sp.marked-emptyEntries*int64(EntrySize)*7/8)
		if sp.hasWeak || len(sp.withFinalizer) > 0 {
			sp.idleMinors += max(sp.nursery*maxIdleMinors/(2*sp.fullAt), 1)
		}
	}
	// Scripts take a finalizer's run for the end of a whole cycle, and then look at
	// their weak tables. In a small heap it costs little to make that so.
	if len(sp.pending) > waiting && sp.hasWeak && sp.live < minFullAt {
		sp.idleMinors = maxIdleMinors
	}
	sp.countLists()
	sp.Collections++
	sp.sweptAt = sp.Allocated()
	if sp.phase = sweepingMinor; major {
		sp.phase = sweepingMajor
	}
	sp.sweep()
}

func (sp *Space) isSweeping() bool { return sp.phase >= sweepingMinor }

// sweep does a slice of the sweep.
func (sp *Space) sweep() {
	if !sp.Heap.SweepSome() {
		sp.dueAt = sp.Allocated() + sp.capped(sweepGap)
		return
	}
	if sp.phase == sweepingMinor {
		sp.becomeIdle()
		return
	}
	// The room to grow follows the live bytes, or fragmentation would feed on itself. A large
	// heap gets less, and grows by about another quarter while it is being marked.
	const largeHeap = 40 << 20
	room := max(min(sp.live, largeHeap)*3/5, sp.live/4)
	size := max(sp.live, sp.Heap.Occupied())
	// A heap that swells and shrinks again and again may go back to where it lately was. That
	// saves the collections on the way up, and makes its peak no higher.
	sp.fullAt = max(minFullAt, size+room, min(sp.recentFullAt, size+sp.live))
	sp.recentFullAt = max(size+room, sp.recentFullAt-sp.recentFullAt/16)
	sp.becomeIdle()
}

func (sp *Space) finishSweep() {
	for sp.isSweeping() {
		sp.sweep()
	}
}

func (sp *Space) becomeIdle() { sp.phase, sp.dueAt = idle, sp.sweptAt+sp.capped(sp.nursery) }
