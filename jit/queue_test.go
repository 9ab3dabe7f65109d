package jit

import (
	"testing"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

func TestQueueIsBounded(t *testing.T) {
	q := queue{running: true} // as if the compiler were busy
	add := func(quota *object.Quota) *object.Proto {
		p := &object.Proto{Unit: &object.Unit{Quota: quota}}
		p.History.Busy.Store(true)
		q.add(request{proto: p}, nil)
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
