package vm

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// A Sampler profiles all States of an Engine.
//
// Reading the clock around each builtin would cost as much as most builtins do. So
// one goroutine reads it every SamplePeriod, and sets the flag Ticked of each State
// that has subscribed since the last tick. A State tests that wherever its time
// starts to belong to something else: between Lua, a builtin and the collector. It
// then gives all the time since its last sample to what has just ended, and subscribes
// again. A tick that it finds as the host enters fell in idle time, and is dropped.
type Sampler struct {
	engine     *Engine
	stop, done chan struct{}

	mu          sync.Mutex
	recorder    Recorder      // nil once stopped
	now         time.Duration // of the last tick
	subscribers []*State
	marked      []*stackmap.Code
	lines       map[stackmap.LineMarker]InstrumentedLine
}

// SamplePeriod is the least time between two samples of a State.
const SamplePeriod = time.Millisecond

// A Recorder hears from a Sampler, from one goroutine at a time.
type Recorder interface {
	// Sample says that a State has spent a time, which may be 0, at the line, or if
	// that is zero at the top of the stack. The stack is innermost first, and only
	// valid during the call. It may be newer than the line: Sample reports whether it
	// would like to see some more that soon follow.
	Sample(stack []Call, line InstrumentedLine, spent time.Duration) (more bool)
	Deopt(site *stackmap.Safepoint, why Deopt)
}

// An InstrumentedLine is what a stackmap.LineMarker stands for.
type InstrumentedLine struct {
	Code  *stackmap.Code
	Frame *stackmap.VirtualFrame
}

// engineSampling is an Engine's part in sampling.
type engineSampling struct {
	sampler    atomic.Pointer[Sampler]
	lastMarker atomic.Uint32
}

// StartSampler starts a Sampler, or returns nil if e has one.
func (e *Engine) StartSampler(r Recorder) *Sampler {
	p := &Sampler{engine: e, recorder: r, stop: make(chan struct{}), done: make(chan struct{}), lines: map[stackmap.LineMarker]InstrumentedLine{}}
	if !e.sampler.CompareAndSwap(nil, p) {
		return nil
	}
	go p.run(time.Now())
	return p
}

// JoinSampler has the Sampler that other has now, if any, profile e too. e must have no Optimizer.
func (e *Engine) JoinSampler(other *Engine) { e.sampler.Store(other.sampler.Load()) }

func (p *Sampler) run(start time.Time) {
	defer close(p.done)
	ticker := time.NewTicker(SamplePeriod)
	defer ticker.Stop()
	for {
		select {
		case <-p.stop:
			return
		case <-ticker.C:
			p.mu.Lock()
			p.now = time.Since(start)
			p.tick()
			p.mu.Unlock()
		}
	}
}

func (p *Sampler) tick() {
	for _, s := range p.subscribers {
		s.tickMarker = stackmap.LineMarker(atomic.LoadUint32(&s.Ctx.LineMarker))
		s.Ctx.Ticked.Store(true)
	}
	clear(p.subscribers)
	p.subscribers = p.subscribers[:0]
}

// Stop ends the sampling, and takes instrumented code out of use. Call it once.
func (p *Sampler) Stop() {
	close(p.stop)
	<-p.done
	p.mu.Lock()
	defer p.mu.Unlock()
	p.tick()
	for _, code := range p.marked {
		code.Deinstrument()
	}
	p.recorder, p.marked, p.lines = nil, nil, nil
	p.engine.sampler.Store(nil)
}

// Optimizes reports whether e has an Optimizer.
func (e *Engine) Optimizes() bool { return e.optimizer != nil }

// Sampling reports whether code should be compiled with line markers.
func (e *Engine) Sampling() bool { return e.sampler.Load() != nil }

// ReserveLineMarkers returns the first of n new line markers.
func (e *Engine) ReserveLineMarkers(n int) stackmap.LineMarker {
	return stackmap.LineMarker(e.lastMarker.Add(uint32(n)) - uint32(n) + 1)
}

// whileSampling runs f under the lock of e's Sampler, and reports whether it has one.
func (e *Engine) whileSampling(f func(p *Sampler)) bool {
	p := e.sampler.Load()
	if p == nil {
		return false
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.recorder != nil {
		f(p)
	}
	return p.recorder != nil
}

// NoteCode must be called once code is in use.
func (e *Engine) NoteCode(code *stackmap.Code) {
	if code.Instrumented && !e.whileSampling(func(p *Sampler) { p.learn(code) }) {
		code.Deinstrument()
	}
}

func (p *Sampler) learn(code *stackmap.Code) {
	p.marked = append(p.marked, code)
	for i, f := range code.LineTable.Lines {
		p.lines[code.LineTable.First+stackmap.LineMarker(i)] = InstrumentedLine{code, f}
	}
}

// NoteDeopt tells the Sampler, if there is one, of a deoptimization.
func (e *Engine) NoteDeopt(site *stackmap.Safepoint, why Deopt) {
	e.whileSampling(func(p *Sampler) { p.recorder.Deopt(site, why) })
}
