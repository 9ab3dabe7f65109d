package locks

import (
	"context"
	"runtime"
	"testing"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
)

func TestSetForgetsOnlyCollectedData(t *testing.T) {
	s, kept := NewSet(), new([64]byte)
	add := func(p *[64]byte) {
		if err := s.Add(t.Context(), unsafe.Pointer(p)); err != nil {
			t.Fatal(err)
		}
	}
	if err := s.Acquire(t.Context()); err != nil {
		t.Fatal(err)
	}
	add(kept)
	// The objects are all alive at first, so that no address comes twice.
	var many []*[64]byte
	for i := range 20 * maxPins {
		many = append(many, new([64]byte))
		add(many[i])
	}
	for len(s.recent) > 10*maxPins {
		runtime.GC()
		for range maxPins {
			add(new([64]byte))
		}
	}
	l := Open(Key{Address: uintptr(unsafe.Pointer(kept))})
	defer l.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	const other goroutine.ID = 1<<31 - 1
	if l.Acquire(ended, other, Running) == nil {
		t.Fatal("the Set has let go of live data")
	}
	s.Reset()
	if err := l.Acquire(ended, other, Running); err != nil || !s.Empty() {
		t.Fatalf("after Reset, the Set has %d locks, and Acquire gives %v", len(s.recent), err)
	}
	l.Release(other)
	runtime.KeepAlive(kept)
}

func TestCycleBorrowsFromTheCallThatHasNotStarted(t *testing.T) {
	const running, starting goroutine.ID = 2, 3
	x, y := Open(Key{Value: "x"}), Open(Key{Value: "y"})
	defer x.Close()
	defer y.Close()
	take := func(l *Lock, id goroutine.ID, phase Phase) {
		if err := l.Acquire(t.Context(), id, phase); err != nil {
			t.Error(err)
		}
	}
	take(y, running, Running)
	take(x, starting, Starting)
	ran := false
	first := goroutine.Go(func() bool {
		take(x, running, Running)
		ran = true
		x.Release(running)
		y.Release(running)
		return true
	})
	for x.word.Load() != inflated {
		runtime.Gosched()
	}
	if take(y, starting, Starting); !ran {
		t.Error("the running call was interrupted")
	}
	y.Release(starting)
	x.Release(starting)
	if _, err := first.Wait(t.Context()); err != nil || len(graph.waits)+len(graph.inflated)+len(graph.lent) > 0 {
		t.Errorf("error is %v, and the graph has %v, %v, %v", err, graph.waits, graph.inflated, graph.lent)
	}
}
