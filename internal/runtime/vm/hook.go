package vm

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// The events that a hook can ask for.
const (
	HookCall uint8 = 1 << iota
	HookReturn
	HookLine
	HookCount
)

type hookState struct {
	event *hookEvent // the innermost, or nil
}

// A hookEvent is a call or a return whose hook is running.
type hookEvent struct {
	thread    *object.Thread
	depth     uintptr // of its frame, from the top of the stack
	returning bool
	count     int // of arguments or results
	roots     int // where the results are
	outer     *hookEvent
}

// eventAt returns the event that f is the subject of, or nil.
func (s *State) eventAt(t *object.Thread, f *Activation) *hookEvent {
	e := s.event
	for e != nil && (e.thread != t || e.depth != t.Top-f.sp) {
		e = e.outer
	}
	return e
}

// beginEvent makes the running frame the subject of an event, until endEvent.
func (s *State) beginEvent(returning bool, count int) {
	s.event = &hookEvent{s.thread, s.thread.Top - s.Ctx.SP, returning, count, len(s.roots), s.event}
}

func (s *State) endEvent() { s.event = s.event.outer }

var (
	callEvent, tailCallEvent     = object.Static("call"), object.Static("tail call")
	returnEvent, tailReturnEvent = object.Static("return"), object.Static("tail return")
	lineEvent, countEvent        = object.Static("line"), object.Static("count")
)

// SetHook makes t call hook at the events of mask, and after every period
// instructions if that has HookCount. A thread with a hook is only interpreted.
func (s *State) SetHook(t *object.Thread, hook Value, mask uint8, period int32) {
	if mask != 0 {
		s.Deoptimize(t, math.MaxInt, feedback.Debugger)
	}
	s.Barrier(&t.Header)
	t.Hook, t.HookMask, t.HookPeriod, t.HookCount = hook, mask, period, period
}

func (s *State) hooks(event uint8) bool {
	return s.thread.HookMask&event != 0 && !s.thread.InHook && !s.top().proto().Hidden
}

// runHook calls the hook, and keeps the first n values of the transfer area.
func (s *State) runHook(event *object.String, line Value, n int, paused bool) {
	t := s.thread
	t.InHook, s.top().paused = true, paused
	defer func() { t.InHook = false }()
	s.keeping(n, func() {
		s.transfer[0], s.transfer[1] = event.Value(), line
		s.callFor(ForHook, t.Hook, 2)
	})
	s.top().paused = false
}

func (s *State) hookCall() {
	if !s.hooks(HookCall) {
		return
	}
	h := s.top()
	event, count := callEvent, int(h.proto().Params)
	if h.tail && !s.Lua51 {
		event = tailCallEvent
	}
	if h.proto().IsBuiltin {
		count = int(h.count)
	}
	s.beginEvent(false, count)
	defer s.endEvent()
	s.runHook(event, object.Nil, 0, true)
}

func (s *State) hookReturn(n int) {
	if s.hooks(HookReturn) {
		s.beginEvent(true, n)
		defer s.endEvent()
		s.runHook(returnEvent, object.Nil, n, s.top().proto().IsBuiltin)
		f, _ := s.FrameAt(s.thread, 0)
		for i := f.TailCalls(); s.Lua51 && i > 0 && s.hooks(HookReturn); i-- {
			s.runHook(tailReturnEvent, object.Nil, n, false)
		}
	}
}

// hookInstruction runs the count and line hooks before the next instruction.
func (s *State) hookInstruction() {
	if !s.hooks(HookLine | HookCount) {
		return
	}
	t, p := s.thread, s.top().proto()
	pc, open := p.PC(s.top().pc), 0
	if p.Source.InPrologue(pc) {
		return
	} else if p.Source.Code[pc].UsesOpen() {
		open = s.open
	}
	if t.HookMask&HookCount != 0 {
		if t.HookCount--; t.HookCount <= 0 {
			t.HookCount = t.HookPeriod
			s.runHook(countEvent, object.Nil, open, true)
		}
	}
	last := bytecode.PC(s.top().state - 1)
	s.top().state = int32(pc) + 1
	if line := p.Source.Line(pc); t.HookMask&HookLine != 0 && (last < 0 || pc <= last || line != p.Source.Line(last) || entersLoop51(p.Source, last, pc)) {
		v := object.Int(int64(line))
		if line < 0 {
			v = object.Nil
		}
		s.runHook(lineEvent, v, open, true)
	}
	s.open = open
}
