package bind

import (
	"context"
	"errors"
	"iter"
	"runtime"
	"runtime/debug"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
	"github.com/tycho-lua/tycho/internal/runtime/locks"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A producer runs a Go iterator on a goroutine of its own, in turns with the script. The two
// switch by iter.Pull, which bypasses Go's scheduler. Pull alone is not safe for the host, in four ways:
//
//   - It ends the process if a goroutine that is locked to its thread switches, unless that has made
//     the Pull, and a State may change hands. So a locked goroutine has another switch for it.
//   - It passes on a Goexit to the script's goroutine. So one that has no other work takes that.
//   - It cannot stop waiting, and an iterator may block for longer than the call's context
//     lasts. But any goroutine may yield. When the context ends a third one does, and so takes
//     the script's place in the queue. A watch makes sure that the iterator does not yield too.
//   - Under testing/synctest the goroutine is in the bubble, and synctest.Test does not return
//     before it has ended. The only sign that the test is over is that its context ends, so
//     in a bubble the iterator stops with the context of the call that last used it. Nor may a
//     goroutine in a bubble switch with one outside, so then too another switches for it.
//
// To start one costs as much as fifty items. So once its iterator has returned, a producer may rest
// until it gets another, or until the host's call ends.
type producer struct {
	// body runs the iterator. It calls yield once it has stored each item.
	body   func(yield func() bool)
	writes bool // the iterator comes from data behind a Ref

	toIterator func() (turn, bool)
	toScript   func(turn) bool
	// The script sets these for the iterator's next turn.
	wanted  bool
	mayRest bool
	watch   *watch // nil if the context cannot end
	// consumer, if set, gets each item on the iterator's goroutine. It is set for one turn only, as it has the State.
	consumer *consumer

	// finished is set once the script is done with the iterator.
	finished bool
	bubbled  bool
	asker    goroutine.ID // the last caller of crossesBubbles
	crosses  bool
	outside  *goroutine.Outsider // nil if bubbled
	cleanup  runtime.Cleanup     // for a State that is dropped
	// handOver is held around each turn in a bubble, where a watch may stop the iterator.
	handOver sync.Mutex
	// stopping is set by whoever gives the iterator its last turn.
	stopping atomic.Bool
	worker   locks.Worker
	// ended is set and done closed when the iterator returns, with failure. By then the bubble
	// of the channel may be gone.
	ended   atomic.Bool
	done    chan struct{}
	failure error
}

// A turn says why the script runs again.
type turn uint8

const (
	returned turn = iota
	rested        // the iterator has returned, and the goroutine waits for another
	yielded
	consumed  // the consumer has had the item, and does not want the next yet
	exited    // the goroutine is in runtime.Goexit, and needs one more turn
	cancelled // the iterator is still running
)

// A watch ends the script's wait when a context ends.
type watch struct {
	done  <-chan struct{}
	stop  func() bool
	state atomic.Int32
	// waiting is held until the script has stopped waiting. A channel would belong to its bubble.
	waiting sync.Mutex
}

// The states of a watch. The script waits for certain only in watchRunning.
const (
	watchIdle = iota
	watchRunning
	watchEnded
)

var (
	errSeqExit   = errors.New("a Go iterator called runtime.Goexit")
	errSeqBubble = errors.New("a Go iterator has stopped: under testing/synctest, it ends with the context of the call that last used it")
)

// unlocked calls f on a goroutine that is not locked to its thread, and waits for it.
func unlocked(f func()) {
	if !goroutine.MayBeLocked() {
		f()
		return
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		f()
	}()
	<-done
}

func (p *producer) started() bool { return p.toIterator != nil }

func (p *producer) start(s *host.Isolate) {
	p.done, p.bubbled = make(chan struct{}), goroutine.InBubble()
	if p.mayRest = !p.bubbled; !p.bubbled {
		p.outside, p.cleanup = goroutine.NewOutsider(), runtime.AddCleanup(s, (*producer).Cancel, p)
	}
	pooled := s.Pooled
	unlocked(func() {
		p.toIterator, _ = iter.Pull(func(yield func(turn) bool) {
			if p.toScript = yield; pooled {
				p.worker.Run(p.run)
			} else {
				p.run()
			}
		})
	})
}

// run is the iterator's side.
func (p *producer) run() {
	var w *watch
	more, mayRest := false, false
	begin := func() {
		if w, more, mayRest = p.watch, p.wanted, p.mayRest; w != nil && !w.state.CompareAndSwap(watchIdle, watchRunning) {
			more = false
			go p.toScript(cancelled) // the context has ended already
		}
	}
	// end reports whether the script is still waiting for this goroutine.
	end := func() bool { return w == nil || w.state.CompareAndSwap(watchRunning, watchIdle) }
	p.failure = errSeqExit
	defer func() {
		if r := recover(); r != nil {
			p.failure = &vm.Panic{Value: r, Stack: debug.Stack()}
		}
		const deepestLock = 64
		for i := 0; i < deepestLock && goroutine.MayBeLocked(); i++ {
			runtime.UnlockOSThread() // the last switch is this goroutine's own
		}
		more = false
		p.ended.Store(true)
		close(p.done)
		if !end() {
			w.waiting.Lock() // Pull's variables are the script's until then
		} else if p.failure == errSeqExit {
			p.toScript(exited)
		}
	}()
	t := yielded
	giveBack := func() { p.toScript(t) }
	for begin(); more; begin() {
		over := false // an iterator may keep its yield function, which must not reach the next loop
		p.body(func() bool {
			if over {
				return false
			} else if more = more && end(); !more {
				return false
			}
			wantsNext := false
			if t = yielded; p.consumer != nil && p.consumer.state.MayRunBody() {
				t, wantsNext = consumed, p.consumer.consume()
			}
			switch {
			case wantsNext:
			case goroutine.MayBeLocked():
				unlocked(giveBack)
			default:
				p.toScript(t)
			}
			begin()
			return more
		})
		if over = true; !mayRest || goroutine.MayBeLocked() || !end() {
			break
		}
		p.toScript(rested)
	}
	p.failure = nil
}

// takeTurn lets the iterator run until it yields, or if no item is wanted, until it returns.
func (p *producer) takeTurn(wanted bool) (t turn) {
	if p.wanted = wanted; goroutine.MayBeLocked() || p.crossesBubbles() {
		t = p.switchByProxy()
	} else {
		t, _ = p.toIterator()
	}
	if t != yielded && t != rested {
		p.windUp(t)
	}
	return t
}

// windUp follows the last turn.
func (p *producer) windUp(t turn) {
	switch t {
	case exited:
		p.outside.Go(func() { p.toIterator() })
	case cancelled:
		p.watch.waiting.Unlock()
	}
	p.stopping.Store(true)
	p.outside.Close()
	p.cleanup.Stop()
	if p.watch != nil {
		p.watch.stop()
	}
}

// crossesBubbles reports whether the caller is in a bubble and the iterator is not. Finding that
// out takes as long as a turn, so the answer stands until another goroutine asks.
func (p *producer) crossesBubbles() bool {
	if id := goroutine.Current(); id != p.asker {
		p.asker, p.crosses = id, !p.bubbled && goroutine.InBubble()
	}
	return p.crosses
}

// switchByProxy has another goroutine switch. A bubble takes a wait for a mutex as one that the
// outside may end, and a wait for a switch or for its own channel as one that only it can.
func (p *producer) switchByProxy() (t turn) {
	if p.bubbled {
		unlocked(func() { t, _ = p.toIterator() })
		return t
	}
	var waiting sync.Mutex
	waiting.Lock()
	p.outside.Go(func() {
		defer waiting.Unlock()
		t, _ = p.toIterator()
	})
	waiting.Lock()
	return t
}

// watchContext makes the next turns end with ctx.
func (p *producer) watchContext(ctx context.Context) {
	done := ctx.Done()
	if p.watch != nil && p.watch.done == done {
		return
	} else if p.watch != nil {
		p.watch.stop()
	}
	if p.watch = nil; done == nil {
		return
	}
	w := &watch{done: done}
	w.waiting.Lock()
	p.watch = w
	w.stop = context.AfterFunc(ctx, func() {
		if w.state.Swap(watchEnded) == watchRunning {
			p.outside.Go(func() { p.toScript(cancelled) })
		} else if p.bubbled {
			p.handOver.Lock()
			last := p.watch == w && !p.stopping.Swap(true)
			if p.handOver.Unlock(); last {
				p.lastTurn()
			}
		}
	})
}

// lastTurn stops the iterator, however long that takes. The caller has set stopping.
func (p *producer) lastTurn() {
	p.watchContext(context.Background())
	p.mayRest = false
	p.takeTurn(false)
}

// advance is the script's side of a turn. It ends the host's call if the iterator fails or the context ends first.
func (p *producer) advance(s *host.Isolate, wanted bool) turn {
	if p.finished = p.finished || !wanted && !p.started(); p.finished {
		return returned
	} else if !p.started() {
		p.start(s)
	}
	if s.HoldsLocks() {
		defer p.lendLocks(s).End()
	}
	t, stopped := p.turnUnder(s.Context(), wanted)
	switch p.finished = t != yielded && t != rested; {
	case stopped && wanted && s.Context().Err() == nil:
		s.Abort(errSeqBubble)
	case stopped && wanted:
		p.report(s, cancelled)
	case stopped:
		p.wait()
	case p.finished:
		p.report(s, t)
	}
	return t
}

// report ends the host's call, unless the iterator's last turn t has ended well.
func (p *producer) report(s *host.Isolate, t turn) {
	if p.finished = true; t == cancelled {
		if p.writes && s.HoldsLocks() {
			p.wait() // it must be out of the data before the next call gets the lock
		}
		s.Abort(s.Context().Err())
	} else if p.failure != nil {
		s.Abort(p.failure)
	}
}

// isAsBefore reports whether advance would do nothing but call toIterator, as for most items. The
// caller then does that itself, because after a switch the CPU mispredicts each return.
func (p *producer) isAsBefore(s *host.Isolate) bool {
	var watched <-chan struct{}
	if p.finished || !p.started() || p.bubbled || s.HoldsLocks() {
		return false
	} else if p.watch != nil {
		watched = p.watch.done
	}
	return watched == s.Context().Done() && !goroutine.MayBeLocked() && !p.crossesBubbles()
}

// turnUnder takes a turn, unless the iterator has been stopped with an earlier context.
func (p *producer) turnUnder(ctx context.Context, wanted bool) (t turn, stopped bool) {
	if p.bubbled {
		p.handOver.Lock()
		defer p.handOver.Unlock()
	}
	if p.stopping.Load() {
		return returned, true
	}
	p.watchContext(ctx)
	return p.takeTurn(wanted), false
}

func (p *producer) wait() {
	if !p.ended.Load() {
		<-p.done
	}
}

// lendLocks lets the iterator make calls that share a Ref with s, until the Loan ends.
func (p *producer) lendLocks(s *host.Isolate) *locks.Loan {
	loan := s.LendLocks()
	p.worker.Loan.Store(loan)
	return loan
}

// claim reports whether the iterator is waiting for a turn, and leaves its last one to the caller.
func (p *producer) claim() bool {
	if p.bubbled {
		p.handOver.Lock()
		defer p.handOver.Unlock()
	}
	return p.started() && !p.stopping.Swap(true)
}

// maxResting bounds the producers that a State keeps, which is one for each level of nested loops.
const maxResting = 4

// takeProducer returns one that has no iterator.
func takeProducer(s *host.Isolate) *producer {
	// Another goroutine, such as that of a nested call, may be in a bubble.
	c := converterOf(s)
	if last := len(c.resting) - 1; last >= 0 && c.resting[last].asker == goroutine.Current() {
		p := c.resting[last]
		c.resting = slices.Delete(c.resting, last, last+1)
		return p
	}
	p := new(producer)
	s.Track(p)
	return p
}

// rest follows the turn of that name.
func (p *producer) rest(s *host.Isolate) {
	c := converterOf(s)
	if p.body, p.wanted = nil, true; len(c.resting) == maxResting || p.crossesBubbles() || s.OutlastsReset(p) {
		p.Stop(s)
		return
	}
	c.resting = append(c.resting, p)
	cleanUpAtCallEnd(s)
}

// stopResting is for the end of the host's call.
func stopResting(s *host.Isolate) {
	c := converterOf(s)
	for _, p := range c.resting {
		p.Stop(s)
	}
	c.resting = slices.Delete(c.resting, 0, len(c.resting))
}

// Done implements host.Task.
func (p *producer) Done() bool { return p.finished }

// Cancel implements host.Task.
func (p *producer) Cancel() {
	if p.claim() {
		p.outside.Go(p.lastTurn)
	}
}

// Stop implements host.Task. It waits, so that the iterator's deferred calls have run.
func (p *producer) Stop(s *host.Isolate) {
	if !p.finished && p.started() {
		defer p.lendLocks(s).End()
		if p.claim() {
			p.lastTurn()
		}
		p.wait()
	}
	p.finished = true
}
