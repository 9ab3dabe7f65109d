//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"math/rand/v2"
	"runtime/metrics"
	"time"
)

// Go has no priorities: among 200 busy goroutines a worker runs for 10 ms, and then waits a
// second for its next turn. A timer to watch for that would wait as long. So the scripts
// that wait for code look at the queue, since they have the CPU, and start another worker if
// it stands still. A new goroutine runs next on the thread that started it.

const (
	stallTime  = 3 * time.Millisecond
	maxWorkers = 64
)

// Waiting implements vm.Optimizer.
func (c *compiler) Waiting() {
	// The clock costs as much as a call, so only some look at it.
	if q := &c.queue; q.backlog.Load() && rand.Uint32()%32 == 0 && q.isStalled(time.Now()) && isOversubscribed() {
		q.hire()
	}
}

// isStalled reports whether no request has been taken for stallTime. It says so once a period.
func (q *queue) isStalled(now time.Time) bool {
	last, taken := q.lastLook.Load(), q.taken.Load()
	if last != nil && last.taken == taken && now.Sub(last.at).Abs() < stallTime { // a synctest bubble has its own clock
		return false
	}
	return q.lastLook.CompareAndSwap(last, &look{now, taken}) && last != nil && last.taken == taken
}

// A look is the number of requests that a queue had taken at some time.
type look struct {
	at    time.Time
	taken uint64
}

func (q *queue) hire() {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) > 0 && q.workers < maxWorkers {
		q.workers++
		go q.work()
	}
}

// isOversubscribed reports whether several goroutines wait for each thread that Go may use.
// If not, a queue that stands still only has a large function in hand.
func isOversubscribed() bool {
	samples := []metrics.Sample{{Name: "/sched/goroutines/runnable:goroutines"}, {Name: "/sched/gomaxprocs:threads"}}
	metrics.Read(samples)
	return samples[0].Value.Uint64() > 2*samples[1].Value.Uint64()
}
