//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"context"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

func TestQueueIsBounded(t *testing.T) {
	q := queue{workers: 1} // as if the compiler were busy
	add := func(quota *object.Quota) *object.Proto {
		p := &object.Proto{Unit: &object.Unit{Quota: quota}}
		p.History.Busy.Store(true)
		q.add(request{proto: p})
		return p
	}
	modest, greedy := add(new(object.Quota)), new(object.Quota)
	for range 2 * maxWaiting {
		add(greedy)
	}
	if refused := add(greedy); !modest.History.Busy.Load() || refused.History.Busy.Load() {
		t.Error("one program took the place of another")
	}
	for range 2 * maxWaiting {
		add(new(object.Quota))
	}
	if len(q.waiting) != maxWaiting || modest.History.Busy.Load() {
		t.Errorf("%d requests wait, want %d, and the oldest free to be made again", len(q.waiting), maxWaiting)
	}
}

func TestStallIsReportedOnceAPeriod(t *testing.T) {
	var q queue
	start := time.Now()
	for i, c := range []struct {
		periods float64
		taken   uint64
		want    bool
	}{{0, 0, false}, {0.5, 0, false}, {1.1, 0, true}, {1.2, 0, false}, {3, 1, false}, {3.5, 1, false}, {4.1, 1, true}} {
		q.taken.Store(c.taken)
		if got := q.isStalled(start.Add(time.Duration(c.periods * float64(stallTime)))); got != c.want {
			t.Errorf("look %d: stalled is %v", i, got)
		}
	}
}

func TestWorkersAreBounded(t *testing.T) {
	q := queue{workers: maxWorkers, waiting: make([]request, 1)}
	if q.hire(); q.workers != maxWorkers {
		t.Errorf("%d workers, want %d", q.workers, maxWorkers)
	}
}

// The first worker stands still, as if it had lost its turn, while goroutines crowd the scheduler.
func TestStarvedQueueIsServed(t *testing.T) {
	first, second := new(object.Proto), new(object.Proto)
	served := make(chan struct{})
	c := new(compiler)
	q := &c.queue
	q.serve = func(r request) {
		if r.proto == second {
			close(served)
		}
		<-served
	}
	var crowd sync.WaitGroup
	defer crowd.Wait()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for range 8 * runtime.GOMAXPROCS(0) {
		crowd.Go(func() {
			for ctx.Err() == nil {
				c.Waiting()
			}
		})
	}
	for _, p := range []*object.Proto{first, second} {
		p.Unit = &object.Unit{Quota: new(object.Quota)}
		q.add(request{proto: p})
	}
	select {
	case <-served:
	case <-ctx.Done():
		t.Error("the second request was not served")
	}
}

func TestInlinedFunctionsLeaveTheQueue(t *testing.T) {
	q := queue{workers: 1}
	inlined, other := new(object.Proto), new(object.Proto)
	for _, p := range []*object.Proto{inlined, other} {
		p.Unit = &object.Unit{Quota: new(object.Quota)}
		p.Heat.Store(100)
		p.History.Busy.Store(true)
		q.add(request{proto: p})
	}
	q.dropInlined([]*object.Proto{inlined})
	if len(q.waiting) != 1 || q.waiting[0].proto != other || inlined.History.Busy.Load() || inlined.Heat.Load() != 50 {
		t.Errorf("%d requests wait, and the inlined function has heat %d", len(q.waiting), inlined.Heat.Load())
	}
}
