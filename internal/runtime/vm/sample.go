package vm

import (
	"strings"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// sampling is a State's part in the work of a Sampler.
type sampling struct {
	// looks is the number of short slices of fuel to come, after each of which the
	// Recorder is shown the stack.
	looks   int32
	sampler *Sampler
	since   time.Duration // the tick up to which time is accounted for
	// tickMarker is the Mark at the first tick after that. The Sampler's lock guards it.
	tickMarker stackmap.LineMarker

	// stride is the number of instructions after which the interpreter gives the time
	// owed to the next.
	stride int32
	owed   time.Duration
	stack  []Call
}

// A Call is a frame of a sampled stack.
type Call struct {
	stackmap.Position
	// Code is the optimized code that it is part of, or nil.
	Code *object.Code
	// Inlined is set if the next Call is part of the same frame of that code.
	Inlined bool
}

const (
	maxSampledCalls = 128
	maxLooks        = 6
	maxShortSlice   = 64
	maxStride       = 128
)

// CollectorFrame is on top of a stack that is sampled while garbage is collected.
var CollectorFrame = Define(&Builtin{Name: "[garbage collector]"})

// IsHostFunction reports whether p is a Proto that functions of the host share.
func IsHostFunction(p *object.Proto) bool { return p.IsBuiltin && builtinOf(p).isHost }

// BindingPrefix starts the names of the builtins that call the host's functions or work on its data.
const BindingPrefix = "host."

// IsBinding reports whether p is such a builtin.
func IsBinding(p *object.Proto) bool {
	return p.IsBuiltin && strings.HasPrefix(builtinOf(p).Name, BindingPrefix)
}

// skipIdleTime is called as the host enters.
func (s *State) skipIdleTime() {
	if s.Ctx.Ticked.Load() || s.sampler != s.Engine.sampler.Load() {
		s.subscribe()
		s.requestSafepoint() // so that the function which the host calls is instrumented
	}
}

// subscribe asks for the next tick. It returns the time up to the last one that is not
// accounted for, and the line of machine code that last ran before it.
func (s *State) subscribe() (spent time.Duration, line InstrumentedLine) {
	was := s.sampler
	s.sampler = nil
	s.Ctx.Ticked.Store(false)
	s.Engine.whileSampling(func(p *Sampler) {
		if p == was {
			spent, line = p.now-s.since, p.lines[s.tickMarker]
		}
		s.Ctx.Ticked.Store(false) // an earlier Sampler may have stopped meanwhile
		s.sampler, s.since, p.subscribers = p, p.now, append(p.subscribers, s)
	})
	if s.sampler != was {
		s.looks, s.stride, s.owed, s.stack = 0, 0, 0, nil
	}
	return spent, line
}

// sampledSlice returns the fuel to use in place of a slice.
func (s *State) sampledSlice(slice int64) int64 {
	if s.sampler != s.Engine.sampler.Load() {
		s.subscribe()
	}
	if s.looks > 0 {
		s.looks--
		return min(slice, 1+int64(s.nextRandom()%maxShortSlice))
	}
	return slice
}

// account gives the time since the last sample to the running function.
func (s *State) account() {
	if s.Ctx.Ticked.Load() {
		s.sample(nil)
	}
}

// accountTo is account for b, which has run without a frame.
func (s *State) accountTo(b *Builtin) {
	if s.Ctx.Ticked.Load() {
		s.sample(b)
	}
}

func (s *State) sample(top *Builtin) {
	spent, _ := s.subscribe()
	if s.stack = s.stack[:0]; top != nil {
		s.stack = append(s.stack, Call{Position: stackmap.Position{Proto: &top.Proto}})
	}
	s.walkStack()
	s.report(InstrumentedLine{}, spent)
}

// walkStack appends the calls of the running coroutine and of those that resumed it.
func (s *State) walkStack() {
	for t := s.thread; t != nil; t = heap.At[object.Thread](t.Parent) {
		for f := range s.allFrames(t) {
			c := Call{Position: stackmap.Position{Proto: f.Proto, PC: f.PC}}
			if f.Optimized() {
				c.Code, c.Inlined = &f.reader.Safepoint.Code.Code, f.inlined.Parent != nil
			}
			if s.stack = append(s.stack, c); len(s.stack) >= maxSampledCalls && !c.Inlined {
				return
			}
		}
	}
}

func (s *State) report(line InstrumentedLine, spent time.Duration) (more bool) {
	s.Engine.whileSampling(func(p *Sampler) { more = p.recorder.Sample(s.stack, line, spent) })
	clear(s.stack)
	return more
}

// sampleExit is account for machine code that calls the runtime, if there has been a tick or
// a look is due.
func (s *State) sampleExit() {
	ticked := s.Ctx.Ticked.Load()
	// A Helper has no stack map. Its time goes to its line, at the next runtime call.
	if s.Ctx.Exit == abi.ExitHelper || s.Ctx.Exit == abi.ExitAfterLeaf || !ticked && s.Ctx.Fuel > 0 {
		return
	}
	if !s.native { // the generated interpreter has made the call
		s.oweTick()
		return
	}
	var spent time.Duration
	var line InstrumentedLine
	if ticked {
		spent, line = s.subscribe()
	}
	if s.stack = s.stack[:0]; s.Ctx.Exit == abi.ExitCall {
		p := heap.At[object.Closure](s.Ctx.Callee).Proto()
		if code := p.Code.Load(); code != nil { // its prologue has stopped the call
			s.stack = append(s.stack, Call{Position: stackmap.Position{Proto: p}, Code: code})
		}
	}
	s.walkStack()
	for i, c := range s.stack {
		if c.Code != nil && !c.Code.Instrumented && s.sampler != nil {
			if s.wantInstrumented(c.Code); i == 0 {
				line = InstrumentedLine{} // other code has left it
			}
		}
	}
	if more := s.report(line, spent); !more {
		s.looks = 0
	} else if ticked {
		s.looks = maxLooks
		s.setFuel(min(s.Ctx.Fuel, s.sampledSlice(maxShortSlice)))
	}
}

// wantInstrumented has code that is older than the Sampler replaced with an instrumented variant.
func (s *State) wantInstrumented(code *object.Code) {
	if code == nil || code.Instrumented {
		return
	}
	if variant := code.SwapVariant(); variant != nil {
		s.Engine.NoteCode((*stackmap.Code)(unsafe.Pointer(variant))) // of which it is the first field
	} else if code.Current() {
		s.optimize(code.Proto, code.Loop)
	}
}

// slowPathSampled is slowPath with a sample where one is due. Its time is its
// instruction's. That of the fast path is not the fault of the instruction that ended it,
// so it goes to a random one of those that follow.
func (s *State) slowPathSampled() action {
	s.oweTick()
	sp, pc := s.Ctx.SP, s.top().pc
	if s.stride > 0 {
		if s.stride--; s.stride == 0 {
			s.sampleInstruction(pc, s.owed)
			s.owed = 0
		}
	}
	next := s.slowPath(s.top())
	if s.Ctx.Ticked.Load() && next != leave {
		if next != run || s.Ctx.SP != sp {
			pc = 0
		}
		spent, _ := s.subscribe()
		s.sampleInstruction(pc, spent)
	}
	return next
}

// oweTick keeps the time of a tick that fell in the fast path for an instruction to come.
func (s *State) oweTick() {
	if s.Ctx.Ticked.Load() {
		if spent, _ := s.subscribe(); spent > 0 {
			s.stride, s.owed = 1+int32(s.nextRandom()%maxStride), s.owed+spent
		}
	}
}

// sampleInstruction gives time to the running function, at pc if that is not 0.
func (s *State) sampleInstruction(pc uintptr, spent time.Duration) {
	s.stack = s.stack[:0]
	if s.walkStack(); pc != 0 {
		s.stack[0].PC = s.stack[0].Proto.PC(pc)
	}
	s.report(InstrumentedLine{}, spent)
}
