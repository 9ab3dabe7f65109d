package jit

import (
	"slices"
	"sync"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A queue runs requests in the background. Its goroutine lives only while there is
// work, so an Engine needs no Close.
type queue struct {
	mu      sync.Mutex
	waiting []request
	running bool
}

// A waiting request keeps its program alive, though the host may have dropped it.
const maxWaiting, maxWaitingPerProgram = 256, 128

// makeRoom reports whether r may wait, and sends the oldest request away if it must.
func (q *queue) makeRoom(r request) bool {
	same := 0
	for _, other := range q.waiting {
		if other.proto.Unit.Quota == r.proto.Unit.Quota {
			same++
		}
	}
	if same == maxWaitingPerProgram {
		return false
	}
	if len(q.waiting) == maxWaiting {
		q.waiting[0].postpone()
		q.waiting = slices.Delete(q.waiting, 0, 1)
	}
	return true
}

// postpone has r made again if its code goes on being hot.
func (r request) postpone() {
	if r.proto.Heat.Store(0); r.loop != nil {
		r.loop.Aux.Store(0)
	}
	r.proto.History.Busy.Store(false)
}

func (q *queue) add(r request, serve func(request)) {
	if !r.proto.Unit.Retain() {
		return // the function stays Busy, and so interpreted
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if !q.makeRoom(r) {
		r.postpone()
		return
	}
	q.waiting = append(q.waiting, r)
	if !q.running {
		q.running = true
		go func() {
			for r, ok := q.next(nil); ok; r, ok = q.next(r.proto.Unit.Quota) {
				serve(r)
			}
		}()
	}
}

// next takes the oldest request, but from another program than the last if it can, so
// that a script with many hot functions does not hold up the others.
func (q *queue) next(last *object.Quota) (request, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.running = false
		return request{}, false
	}
	i := max(slices.IndexFunc(q.waiting, func(r request) bool { return r.proto.Unit.Quota != last }), 0)
	r := q.waiting[i]
	q.waiting = slices.Delete(q.waiting, i, i+1)
	return r, true
}
