package bind

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/locks"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A producer runs an iter.Seq on a goroutine of its own, in turns with the script.
// iter.Pull would be cheaper, but it ends the process if it is resumed or stopped
// by a goroutine that is locked to another thread, and a State may change hands.
//
// Under testing/synctest the goroutine is in the bubble, as the iterator may use its
// channels and clock. synctest.Test does not return before it has ended, and a cleanup
// may not wake it. The only sign that the test is over is that its context ends, so
// in a bubble the iterator stops with the context of the call that last used it.
type producer struct {
	seq reflect.Value
	// The channels are made with the goroutine, and so belong to its bubble.
	wanted    chan context.Context // in a bubble, that of the call
	items     chan []reflect.Value // closed when the goroutine ends
	cancelled chan struct{}
	cancel    func()
	worker    locks.Worker
	// ended is set when the goroutine ends, with failure. Its bubble may be gone by now.
	ended   atomic.Bool
	failure error

	// started is set once there is a goroutine, and finished once the script is done with it.
	started, finished bool
	bubbled           bool
	writes            bool // the iterator comes from data behind a Ref
}

var (
	errSeqExit   = errors.New("a Go iterator called runtime.Goexit")
	errSeqBubble = errors.New("a Go iterator has stopped: under testing/synctest, it ends with the context of the call that last used it")
)

func (it *iterator) start(s *host.Isolate) {
	p := it.producer // the goroutine must not keep it alive
	cancelled := make(chan struct{})
	p.wanted, p.items, p.cancelled = make(chan context.Context, 1), make(chan []reflect.Value), cancelled
	p.cancel = sync.OnceFunc(func() { close(cancelled) })
	if p.started, p.bubbled = true, goroutine.InBubble(); !p.bubbled {
		runtime.AddCleanup(it, func(cancel func()) { cancel() }, p.cancel) // for a State that is dropped
	}
	if ctx := p.lifetime(s); s.Pooled {
		go p.worker.Run(func() { p.run(ctx) })
	} else {
		go p.run(ctx)
	}
}

// lifetime returns the context with which the goroutine ends.
func (p *producer) lifetime(s *host.Isolate) context.Context {
	if p.bubbled {
		return s.Context()
	}
	return context.Background()
}

func (p *producer) run(lifetime context.Context) {
	p.failure = errSeqExit
	defer func() {
		if r := recover(); r != nil {
			p.failure = &vm.Panic{Value: r, Stack: debug.Stack()}
		}
		p.ended.Store(true)
		close(p.items)
	}()
	var cutShort error
	p.seq.Call([]reflect.Value{reflect.MakeFunc(p.seq.Type().In(0), func(item []reflect.Value) []reflect.Value {
		select {
		case p.items <- item:
		case <-p.cancelled:
		}
		select {
		case lifetime = <-p.wanted:
			return []reflect.Value{reflect.ValueOf(true)}
		case <-lifetime.Done():
			cutShort = errSeqBubble
		case <-p.cancelled:
		}
		return []reflect.Value{reflect.ValueOf(false)}
	})})
	p.failure = cutShort
}

// lendLocks lets the iterator make calls that share a Ref with s, until the Loan ends.
func (p *producer) lendLocks(s *host.Isolate) *locks.Loan {
	loan := s.LendLocks()
	p.worker.Loan.Store(loan)
	return loan
}

// next returns the next item, or nil.
func (it *iterator) next(s *host.Isolate) []reflect.Value {
	if it.finished {
		return nil
	}
	defer it.lendLocks(s).End()
	if !it.started {
		it.start(s)
	} else if !it.ended.Load() {
		it.wanted <- it.lifetime(s)
	}
	item := it.receive(s)
	if it.finished && it.failure == errSeqBubble {
		s.Abort(cmp.Or(s.Context().Err(), errSeqBubble))
	}
	return item
}

func (p *producer) receive(s *host.Isolate) (item []reflect.Value) {
	ok := false
	if !p.ended.Load() {
		select {
		case item, ok = <-p.items:
		case <-s.Context().Done():
			if p.writes && s.HoldsLocks() {
				p.drain() // it must be out of the data before the next call gets the lock
			}
			p.Cancel()
			p.finished = true
			s.Abort(s.Context().Err())
		}
	}
	if p.finished = !ok; !ok && p.failure != nil && p.failure != errSeqBubble {
		s.Abort(p.failure)
	}
	return item
}

// running reports whether there is a goroutine, and so whether the channels may be used.
func (p *producer) running() bool { return p.started && !p.ended.Load() }

func (p *producer) drain() {
	if p.running() {
		p.cancel()
		for range p.items {
		}
	}
}

// Done implements host.Task.
func (p *producer) Done() bool { return p.finished }

// Cancel implements host.Task.
func (p *producer) Cancel() {
	if p.running() {
		p.cancel()
	}
}

// Stop implements host.Task. It waits, so that the iterator's deferred calls have run.
func (p *producer) Stop(s *host.Isolate) {
	if !p.finished {
		defer p.lendLocks(s).End()
		p.drain()
	}
	p.finished = true
}

// An iterator is the Go value of a userdata that a generic for calls and closes.
type iterator struct {
	*producer
	mode mode
}

var iteratorClass = new(object.Class)

var iteratorName = object.Static("iterator")

func init() {
	self := func(s *vm.State) *iterator { return (*iterator)(s.Arg(1).Userdata().Pointer()) }
	stop := vm.NewBuiltin("host.iterator.close", func(s *vm.State) vm.Results {
		if object.ClassOf(s.Arg(1)) == iteratorClass {
			it := self(s)
			if it.started && !it.finished {
				defer it.lendLocks(host.Of(s)).End()
				it.Cancel()
				for it.receive(host.Of(s)) != nil {
				}
			}
			it.finished = true
		}
		return 0
	}).Value()
	iteratorClass.Identity = heap.AddressOf(iteratorClass)
	iteratorClass.SetMembers(nil)
	iteratorClass.Events[object.EventName] = iteratorName.Value()
	iteratorClass.Events[object.EventClose], iteratorClass.Events[object.EventGC] = stop, stop
	iteratorClass.Events[object.EventCall] = vm.NewBuiltin("host.iterator", func(s *vm.State) vm.Results {
		if object.ClassOf(s.Arg(1)) != iteratorClass {
			s.TypeError(1, "iterator")
		}
		const switchSteps = 8
		s.Spend(switchSteps)
		var values [2]Value
		item := self(s).next(host.Of(s))
		for i, x := range item {
			values[i] = reflectedToLua(host.Of(s), x, self(s).mode|made)
		}
		return s.Return(values[:max(len(item), 1)]...)
	}).Value()
}

// iterate returns the four values with which a generic for runs seq, and stops it
// however the loop ends.
func iterate(s *host.Isolate, seq reflect.Value, m mode) vm.Results {
	const size = 8 << 10 // of a goroutine
	it := &iterator{&producer{seq: seq, finished: seq.IsNil(), writes: m&writable != 0}, m}
	s.Track(it.producer)
	u := s.NewView(iteratorClass, unsafe.Pointer(it), 0, size)
	s.FinalizeLater(u.Value())
	return s.Return(u.Value(), object.Nil, object.Nil, u.Value())
}

// toSeq converts a list to an iter.Seq, or a table to an iter.Seq2, of a copy.
func (d *decoder) toSeq(c *codec, v Value, p unsafe.Pointer) *walk.Mismatch {
	if v.Tag != object.TagTable {
		return c.refuse(v)
	}
	t, yield := v.Table(), c.typ.In(0)
	if m := d.Enter(t); m != nil {
		return m
	}
	defer d.Leave()
	var items [][]reflect.Value
	for key, v := range d.s.Pairs(t) {
		if yield.NumIn() == 1 && !walk.IsIndex(t, key) {
			return walk.Mismatchf("want %s, got a table with the key %s", c.name(), walk.Literal(key)).At(t, key)
		}
		d.Spend(1)
		var item []reflect.Value
		var size int64
		for i, part := range []Value{key, v}[2-yield.NumIn():] {
			size += int64(yield.In(i).Size()) + 64
			d.Charge(int64(yield.In(i).Size()) + 64)
			x := reflect.New(yield.In(i))
			if m := d.decode(codecOf(yield.In(i)), part, x.UnsafePointer()); m != nil {
				return m.Under(t, key)
			}
			item = append(item, x.Elem())
		}
		d.recordAllocation(unsafe.Pointer(&item[0]), size)
		items = append(items, item)
	}
	c.valueAt(p).Set(reflect.MakeFunc(c.typ, func(in []reflect.Value) []reflect.Value {
		for _, item := range items {
			if !in[0].Call(item)[0].Bool() {
				break
			}
		}
		return nil
	}))
	return nil
}
