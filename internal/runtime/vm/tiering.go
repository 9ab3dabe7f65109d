package vm

import (
	"runtime"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// The interpreter finds what is hot by sampling its steps, so that it needs no counter of
// its own. The sample point is a level of fuel. The call or back edge that reaches it adds
// a whole period to the heat of its function or loop, so heat estimates how often that ran.
// The period varies, or it could keep time with a loop and always miss some call in it.
//
// Take a threshold of 3000, and this in a chunk of a few instructions:
//
//	for i = 1, 1e6 do f(i) end
//
// Half of the steps are calls and half are back edges, so each gets half of the samples.
// After about 3000 iterations both are hot, and the Optimizer is asked for code. The script goes
// on meanwhile. Once f has code, its next call enters that. Once the loop has code, the
// next sample at its back edge replaces the frame, by on-stack replacement.
//
// Invalidating code sets its heat back to 0. The threshold of a function doubles for every
// two pieces of its code that were invalidated or replaced in the last few minutes.

// samplePeriod is the mean number of steps between samples, unless the threshold is low.
const samplePeriod = 256

// BusyCalls is the number of calls after which a call site counts as busy. The
// interpreter counts that far.
func (e *Engine) BusyCalls() int32 { return min(e.Threshold/32, 256) }

func (s *State) period() int32 { return min(samplePeriod, max(s.Engine.Threshold/32, 1)) }

func (s *State) setSamplePoint() {
	s.samplePoint = max(s.Ctx.Fuel-pollPeriod, 0)
	if s.profiling {
		period := uint64(s.period())
		s.samplePoint = max(s.Ctx.Fuel-int64(period/2+s.nextRandom()%period), 0)
	}
}

// safepointBeforeCall is a safepoint that keeps the call that is set up.
func (s *State) safepointBeforeCall() {
	callee, count, roots := s.Ctx.Callee, s.Ctx.Count, len(s.roots)
	s.Root(heap.At[object.Closure](callee).Value())
	s.keeping(int(uint32(count)), func() {
		s.safepoint()
		s.collectOnSchedule()
		s.runFinalizers()
	})
	s.roots = s.roots[:roots]
	s.Ctx.Callee, s.Ctx.Count = callee, count
	if s.sampler != nil {
		s.wantInstrumented(heap.At[object.Closure](callee).Proto().Code.Load()) // it may never call the runtime
	}
	if s.profiling {
		s.samplePoint = s.Ctx.Fuel // so that the next call is sampled
	}
}

// sampleCall counts a call of p. Each call from machine code is a sample, as it
// costs two passes through the trampoline.
func (s *State) sampleCall(p *object.Proto) {
	if p.Code.Load() == nil && s.thread.HookMask == 0 && !s.approaching() {
		if p.Heat.Load() >= s.threshold(p) {
			s.optimize(p, nil)
		} else if s.Ctx.Fuel <= s.samplePoint {
			p.Heat.Add(s.period())
		} else {
			p.Heat.Add(max(s.period()/4, 1))
		}
	}
	if s.Ctx.Fuel <= s.samplePoint {
		s.setSamplePoint()
	}
}

// threshold is the heat at which p is worth optimizing. It grows with the cost of
// that, and with each time that it was in vain.
func (s *State) threshold(p *object.Proto) int32 {
	base := int64(s.Engine.Threshold)
	base += base * int64(len(p.Instrs)) / 256
	return int32(min(base<<min(p.History.Deopts.Load()/2, 8), 1<<28))
}

func (s *State) optimize(p *object.Proto, loop *object.Instr) {
	// The load keeps a function that is busy from costing a contended write each time.
	if p.History.Busy.Load() {
		s.Engine.optimizer.Waiting()
	} else if p.History.Busy.CompareAndSwap(false, true) {
		s.Engine.optimizer.Optimize(p, loop)
		if p.History.Busy.Load() && runtime.GOMAXPROCS(0) == 1 {
			runtime.Gosched() // or the compiler would wait for Go to preempt us
		}
	}
}

// afterBackEdge is the slow end of the back edge loop, which has been taken and
// charged: a safepoint, a sample, or both.
func (s *State) afterBackEdge(loop *object.Instr) action {
	if s.Ctx.Fuel < 0 {
		if s.onlyApproaching() {
			return run
		}
		s.top().paused = true
		s.safepoint()
		s.collectOnSchedule()
		s.runFinalizers()
		if s.top().paused = false; s.mustPause() {
			return s.pauseAtLoop()
		}
	}
	s.checkContext()
	s.setSamplePoint()
	if !s.profiling || s.approaching() || s.thread.HookMask != 0 || s.Ctx.TraceMask != 0 && s.traced() {
		return run
	}
	p, site := s.top().proto(), loop.Cache()
	if site.OSR.Load() == nil {
		heat, threshold := int32(loop.Aux.Load()), s.threshold(p)
		switch {
		case heat < threshold:
			loop.Aux.Add(uint32(s.period()))
		case p.Heat.Load() >= 2*s.period() && p.Code.Load() == nil && s.period() > 1:
			// The function is called again and again, so its next call may do.
			loop.Aux.Store(uint32(threshold / 2))
			s.optimize(p, nil)
		default:
			s.optimize(p, loop)
		}
	}
	if code := site.OSR.Load(); code != nil {
		return s.replaceOnStack(code)
	}
	return run
}

// replaceOnStack turns the running interpreter frame into one of code, which takes
// all registers as its parameters.
func (s *State) replaceOnStack(code *object.Code) action {
	registers, extra := int(code.Proto.Source.Registers), int(s.top().count)
	size := code.FrameSize + uintptr(extra)*object.ValueSize
	if s.thread.Top-s.Ctx.SP+size > maxStack {
		return run
	}
	// Growing the stack may measure the heap or raise an error, so it comes while the
	// frame is whole. After the pop its values are only in the transfer area.
	s.top().paused = true
	s.needStack(size)
	list, h := s.Results(registers+extra), s.top()
	copy(list[copy(list, h.regs(0, registers)):], h.varArgs())
	s.Ctx.Callee, s.Ctx.Count = h.closure, uint64(len(list))
	if h.tail {
		s.Ctx.Count |= abi.TailCall
	}
	s.pop()
	s.stats.OSREntries++
	return s.enterCode(code)
}

func (s *State) enterCode(code *object.Code) action {
	// If machine code made the call, its return address is in place. Otherwise a real call
	// is made, so that the return to Go pairs with it.
	s.holdCode(code)
	s.Ctx.Target, s.Ctx.Resume = code.Entry, abi.ResumeJump
	if *returnAddress(s.Ctx.SP) == s.Ctx.Stubs.Return {
		s.Ctx.Resume = abi.ResumeCall
	}
	s.enterNative()
	return leave
}
