package main

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// Go's collector, left to itself, starts at 4 MiB and then lets the heap double. Neither suits
// the command. A short run is over before a collection could repay its cost, which includes some
// megabytes that the first one touches. And Lua's heap holds no pointers and costs nothing to mark,
// so a large one needs much less room to grow.
const (
	firstGoal   = 16 << 20
	minGoal     = 10 << 20
	minHeadroom = 2 << 20
	// goMinGoal is the least heap at which Go collects, if GOGC is 100. It scales with GOGC.
	goMinGoal = 4 << 20
)

// paceCollector sets the size of Go's heap at which it is next collected, now and after each collection.
func paceCollector() {
	debug.SetGCPercent(100 * firstGoal / goMinGoal)
	afterCollections()
}

func afterCollections() {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
		metrics.Read(heap)
		live, scanned := heap[0].Value.Uint64()+1, heap[1].Value.Uint64()
		goal := max(minGoal, live+max(minHeadroom, live/4+scanned/2))
		debug.SetGCPercent(int(min(100*(goal-live)/live, 100*goal/goMinGoal)))
		afterCollections()
	}, struct{}{})
}
