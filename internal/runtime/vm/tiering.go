package vm

import (
	"cmp"
	"math/bits"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Optimizing a function takes as long as interpreting it some thousands of times, and nobody
// knows how long a script will run. So code is optimized once the interpreter has lost about as much
// time on it as that will take (payback.go). It has to wait longer if it is a small share of what its
// Program does: such code is plentiful, and less likely to go on running.
//
// The interpreter finds what is hot by sampling its steps, so that it needs no counter of its
// own. The sample point is a level of fuel. The call or back edge that takes that very step adds a
// whole period to the heat of its function or loop, so heat estimates how often that ran. Every
// step has the same chance, whatever optimized code or a builtin has taken just before it.
//
// Take this in a chunk of a few instructions:
//
//	for i = 1, 1e7 do f(i) end
//
// Half of the steps are calls and half are back edges, so each gets half of the samples.
// After some thousands of iterations both are hot, and the Optimizer is asked for code. The script goes
// on meanwhile. Once f has code, its next call enters that. Once the loop has code, the
// next sample at its back edge replaces the frame, by on-stack replacement. loop_nest.go has the case of loops in loops.
//
// Invalidating code sets its heat back to 0. The threshold of a function doubles for every
// two pieces of its code that were invalidated or replaced in the last few minutes.

// samplePeriod is the mean number of steps between samples, unless the threshold is low.
const samplePeriod = 256

// BusyCalls is the number of calls after which a call site counts as busy. The
// interpreter counts that far.
func (e *Engine) BusyCalls() int32 { return min(e.Threshold/32, 256) }

// period returns the mean number of steps between samples. Once a State has shown that it has much code
// to interpret, a threshold is many samples long, and fewer will do. Go's interpreter polls at them, and so keeps all.
func (s *State) period() int32 {
	const muchCode = 1 << 13
	if s.stats.SlowPaths > muchCode && s.generated && s.Engine.MaxThreshold != 0 {
		return 4 * samplePeriod
	}
	return min(samplePeriod, max(s.Engine.Threshold/32, 1))
}

func (s *State) setSamplePoint() {
	if s.Ctx.Fuel <= 0 && s.onlyApproaching() {
		s.samplePoint = s.lastOfApproach()
		return
	}
	s.samplePoint = max(s.Ctx.Fuel-pollPeriod, 0)
	if s.profiling {
		// The distance is about geometric: each further halfLife is half as likely.
		r, halfLife := s.nextRandom(), uint64(s.period())*2/3
		distance := uint64(min(bits.LeadingZeros16(uint16(r)), 7))*halfLife + r>>16&0xff*halfLife>>8
		s.samplePoint = max(s.Ctx.Fuel-int64(distance), 0)
	}
}

// isSample reports whether a step that began with the given fuel is the one to be sampled. It
// allows for the step of an iterator, which does not stop at the sample point.
func (s *State) isSample(fuel int64) bool { return uint64(s.samplePoint-fuel) <= 1 || s.period() == 1 }

// safepointBeforeCall is a safepoint that keeps the call that is set up.
func (s *State) safepointBeforeCall() {
	callee, count, roots := s.Ctx.Callee, s.Ctx.Count, len(s.roots)
	s.sampleCode(heap.At[object.Closure](callee).Proto().Code.Load())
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

// sampleCall counts a call of p that Go makes. One from optimized code has cost two passes
// through the trampoline, and so counts even if it is no sample.
func (s *State) sampleCall(p *object.Proto) {
	if p.Code.Load() == nil && s.thread.HookMask == 0 && !s.approaching() {
		var more int32
		if s.isSample(s.Ctx.Fuel) {
			more = s.takeSample(p)
		} else if s.native {
			more = min(s.period(), 4)
		}
		if heat := p.Heat.Load(); s.isHot(p, nil, true, heat, more) {
			s.optimize(p, nil)
		} else if more != 0 {
			p.Heat.Add(more)
		}
	}
	if s.Ctx.Fuel <= s.samplePoint {
		s.setSamplePoint()
	}
}

// interpretedSteps returns the count of the steps that have been interpreted for the running Program.
func (s *State) interpretedSteps(p *object.Proto) *atomic.Int64 {
	return &cmp.Or(s.Quota, p.Unit.Quota).Interpreted
}

// hotShare is the share of its Program's interpreted steps, as a denominator, that makes a function or
// a loop hot before it has reached Engine.MaxThreshold.
const hotShare = 24

// takeSample counts a sample in p, and returns the heat that it stands for.
func (s *State) takeSample(p *object.Proto) int32 {
	if n := s.interpretedSteps(p); n.Load() < hotShare*int64(s.Engine.MaxThreshold) { // beyond which it is only read
		n.Add(int64(s.period()))
	}
	return s.period()
}

// isHot reports whether heat is enough to optimize p as a whole, or else only its loop. The heat is
// that of the loop, or of p if that is nil. more is about to be added to it.
func (s *State) isHot(p *object.Proto, loop *object.Instr, whole bool, heat, more int32) bool {
	e := s.Engine
	base := max(int64(e.Threshold), min(s.interpretedSteps(p).Load()/hotShare, int64(e.MaxThreshold)))
	if e.MaxThreshold == 0 {
		base += base * int64(len(p.Instrs)) / 256
	}
	if base = min(base<<min(p.History.Deopts.Load()/2, 8), 1<<26); int64(heat) < base {
		return false
	}
	if e.MaxThreshold == 0 || int64(heat) >= maxPayback*base || p.History.Busy.Load() {
		return true
	}
	// An estimate takes time, so one is made only now and then.
	if interval := int32(base/2) + 1; heat/interval == (heat+more)/interval {
		return false
	}
	var cost, runs estimate
	if loop != nil {
		last := p.PC(heap.AddressOf(loop))
		runs = estimateRange(p, bytecode.PC(p.Source.Code[last].D), last)
		cost = runs
	}
	if whole {
		if cost = estimateRange(p, 0, bytecode.PC(len(p.Instrs)-1)); loop == nil {
			runs = cost
		}
	}
	if e.Published.Load() == 0 {
		cost.cost += firstCost
	}
	return float32(heat) >= float32(base)*estimate{cost.cost, runs.gain}.payback()
}

// sampleCode is for a safepoint. It adds the steps since the last one to the optimized code that is
// running, if any, and to the code that is being called, which may be nil.
func (s *State) sampleCode(callee *object.Code) {
	steps := min(s.Steps()-s.sampledAt, fuelSlice)
	if s.sampledAt = s.Steps(); callee != nil {
		callee.Steps.Add(steps)
	}
	code := callee
	if ret := *returnAddress(s.Ctx.SP); ret != s.Ctx.Stubs.Return {
		if code = s.Engine.optimizer.CodeAt(ret); code != callee {
			code.Steps.Add(steps)
		}
	}
	if code == nil {
		return
	}
	// A Program that mostly runs optimized has shown that this pays, and grows less cautious.
	if n := s.interpretedSteps(code.Proto); n.Load() > 0 {
		n.Add(-steps / 4)
	}
}

func (s *State) optimize(p *object.Proto, loop *object.Instr) {
	// The load keeps a function that is busy from costing a contended write each time.
	if p.History.Busy.Load() {
		s.Engine.optimizer.Waiting()
	} else if p.History.Busy.CompareAndSwap(false, true) {
		s.Engine.optimizer.Optimize(p, loop)
	}
}

// afterBackEdge is the slow end of the back edge loop, which has been taken and
// charged: a safepoint, a sample, or both.
func (s *State) afterBackEdge(loop *object.Instr) action {
	isSample := s.isSample(s.Ctx.Fuel + 1)
	if s.Ctx.Fuel < 0 {
		if s.onlyApproaching() {
			s.setSamplePoint()
			return run
		}
		s.sampledAt = s.Steps()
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
	if s.isLongLoop(p, loop) {
		loop.See(feedback.LongLoop)
	}
	if site.OSR.Load() == nil {
		var more int32
		if isSample {
			more = s.takeSample(p)
		}
		// If the function is called again and again, its next call may do.
		heat, whole := int32(loop.Aux.Load()), p.Heat.Load() >= 2*s.period() && p.Code.Load() == nil && s.period() > 1
		switch {
		case !s.isHot(p, loop, whole, heat, more):
			loop.Aux.Add(uint32(more))
		case p.History.Busy.Load():
			s.Engine.optimizer.Waiting()
		case whole:
			s.optimize(p, nil)
		default:
			s.optimize(p, nestAround(p, loop))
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
	s.Ctx.Callee, s.Ctx.Count = h.closure, uint64(len(list))|uint64(h.replaced)<<abi.ReplacedShift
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
