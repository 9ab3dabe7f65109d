//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A queue runs requests in the background. Its goroutines live only while there is
// work, so an Engine needs no Close.
//
// It has one worker, so that scripts cannot fill the machine with compilations, unless that
// is starved: see starvation.go.
type queue struct {
	serve func(request)

	mu      sync.Mutex
	waiting []request
	workers int

	backlog  atomic.Bool   // some request is waiting
	taken    atomic.Uint64 // counts the requests that workers have started
	lastLook atomic.Pointer[look]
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

func (q *queue) add(r request) {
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
	if q.backlog.Store(true); q.workers == 0 {
		q.workers = 1
		go q.work()
	}
}

// reserveStack grows the goroutine's stack in one step to what most compilations need. Each doubling
// in the depths of the builder would have to adjust all of its frames. The function takes a large
// frame whatever i is, and touches none of its pages if i is 0.
//
//go:noinline
func reserveStack(i int) byte {
	if i == 0 {
		return 0
	}
	var room [96 << 10]byte
	room[i] = 1
	return room[i/2]
}

// dropInlined sends away the requests for functions that new code has inlined, as their callers
// may all be in it. They keep half of their heat, in case others are not.
func (q *queue) dropInlined(inlined []*object.Proto) {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.waiting = slices.DeleteFunc(q.waiting, func(r request) bool {
		if r.loop != nil || r.proto.Code.Load() != nil || !slices.Contains(inlined, r.proto) {
			return false
		}
		r.proto.Heat.Store(r.proto.Heat.Load() / 2)
		r.proto.History.Busy.Store(false)
		return true
	})
	q.backlog.Store(len(q.waiting) > 0)
}

func (q *queue) work() {
	reserveStack(0)
	for r, ok := q.next(nil); ok; r, ok = q.next(r.proto.Unit.Quota) {
		q.serve(r)
	}
}

// next takes the oldest request, but from another program than the last if it can, so
// that a script with many hot functions does not hold up the others.
func (q *queue) next(last *object.Quota) (request, bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.waiting) == 0 {
		q.workers--
		return request{}, false
	}
	i := max(slices.IndexFunc(q.waiting, func(r request) bool { return r.proto.Unit.Quota != last }), 0)
	r := q.waiting[i]
	q.waiting = slices.Delete(q.waiting, i, i+1)
	q.taken.Add(1)
	q.backlog.Store(len(q.waiting) > 0)
	return r, true
}
