package bind

import (
	"runtime/metrics"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A link that is awake keeps the whole Go object that its place is in, and all that this leads to. Nothing
// tells how much that is, so a few hundred links may hold gigabytes that the host has dropped. But Go's
// heap then grows. So a State that makes links probes them when it has, and when a script calls collectgarbage.

// fewLinks is how many are not worth a wait for Go's collector, or a look at its heap.
const fewLinks = 16

type heapWatch struct {
	// newLinks counts those that outlast their call, since the last look.
	newLinks int
	// goal is the size of Go's live heap at which the next probe is due, or 0 before the first look.
	goal uint64
	// asked is set if this call has called collectgarbage, and timesAsked counts such calls.
	asked      bool
	timesAsked int
}

// NoteFullCollection implements host.Converter. The probe must wait until no script runs.
func (c *Converter) NoteFullCollection(s *host.Isolate) {
	if c.watch.goal != 0 {
		c.watch.asked = true
		cleanUpAtCallEnd(s)
	}
}

func countLinks(links *object.Table) int {
	if copies := links.GetInt(copiesKey); !copies.IsNil() {
		return int(links.Len) + int(copies.Table().Len)
	}
	return int(links.Len)
}

func liveGoHeap() uint64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return sample[0].Value.Uint64()
}

// probeIfHeavy keeps what dead links hold in proportion to the rest of Go's heap.
func probeIfHeavy(s *host.Isolate, links *object.Table) {
	const leastGrowth, alwaysGranted = 16 << 20, 8 // some scripts call collectgarbage in each frame
	w := &converterOf(s).watch
	asked := w.asked
	if w.asked = false; !asked && w.newLinks < fewLinks || countLinks(links) < fewLinks || !mayTryLinks(s) {
		return
	}
	if w.newLinks = 0; asked {
		w.timesAsked++
	}
	live := liveGoHeap()
	switch {
	case w.goal == 0: // a State that serves one call never waits
	case live < w.goal && (!asked || w.timesAsked > alwaysGranted && !s.ProbeIsCheap()):
		return
	case probeLinks(s, links):
		live = liveGoHeap()
	}
	w.goal = live + live/2 + leastGrowth
}
