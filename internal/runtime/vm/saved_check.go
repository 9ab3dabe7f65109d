package vm

import (
	"errors"
	"fmt"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Both tiers trust the frames that they find on a stack. Those from a save may be forged, so
// this file holds them to what a run could have left:
//
//   - A Lua frame waits at an instruction that can call, or is paused at the head of a loop.
//     Its registers hold what the verifier proved of that place: boxes, cursors, tables under
//     construction and the counters of loops, and anywhere else no box.
//   - A builtin is one that can wait, with the arguments and state that its Continue reads.
//   - Paused coroutines form chains, each resuming the next, which end in a pause.
//
// A failed coroutine never runs again, so it may have stopped anywhere.

// A BoxUse is a register that holds a captured variable, in a frame that will run.
type BoxUse struct {
	Box   *object.Box
	Proto *object.Proto
	PC    bytecode.PC
	Reg   bytecode.Reg
	// Trusted and Stored are as in a bytecode.FrameRule.
	Trusted, Stored bool
}

type frameChecker struct {
	rules  map[*object.Proto]map[bytecode.PC]*bytecode.FrameRule
	useBox func(BoxUse) error
}

// CheckCoroutines checks all those that RestoreFrame has built, and links the paused ones. It
// leaves to useBox which variable a box may be.
func (s *State) CheckCoroutines(threads []*object.Thread, useBox func(BoxUse) error) error {
	c := frameChecker{map[*object.Proto]map[bytecode.PC]*bytecode.FrameRule{}, useBox}
	var frames []SavedFrame
	for _, t := range threads {
		frames = s.AppendFrames(frames[:0], t)
		for i := range frames {
			c.want(&frames[i])
		}
	}
	for p, rules := range c.rules {
		bytecode.FindFrameRules(p.Source, rules)
	}
	for _, t := range threads {
		frames = s.AppendFrames(frames[:0], t)
		if err := c.stack(t, frames); err != nil {
			return err
		}
	}
	return s.linkPaused(threads)
}

func (c *frameChecker) want(f *SavedFrame) {
	if !f.Kind.IsLua() {
		return
	}
	rules := c.rules[f.h.proto()]
	if rules == nil {
		rules = map[bytecode.PC]*bytecode.FrameRule{}
		c.rules[f.h.proto()] = rules
	}
	if rules[f.PC] == nil {
		rules[f.PC] = new(bytecode.FrameRule)
	}
}

func (c *frameChecker) stack(t *object.Thread, frames []SavedFrame) error {
	runs := t.Status == object.Suspended || t.Status == object.Active
	if runs && len(frames) == 0 || t.Status == object.Finished && len(frames) > 0 {
		return errors.New("a coroutine has the wrong frames for its status")
	}
	for i := range frames {
		f := &frames[i]
		var err error
		switch {
		case !f.hasItsArguments():
			err = errors.New("has the wrong arguments")
		case runs && !c.mayWait(t, frames, i):
			err = errors.New("cannot wait there")
		case f.Kind.IsLua():
			err = c.registers(f, runs)
		}
		if err != nil {
			return fmt.Errorf("frame %d of a coroutine %w", i+1, err)
		}
	}
	return nil
}

func (f *SavedFrame) hasItsArguments() bool {
	args, state := f.Args(), int(f.State)
	switch f.Kind {
	case FrameBottom:
		return len(args) == 1 && (state == 0 || state == 1)
	case FrameCloser:
		return 0 <= state && state < len(args)
	case FrameKeepingOpen:
		return len(args) > 0
	case FrameConcatenator:
		return 0 < state && state < len(args)
	case FramePause:
		return state == pausedAtLoop || (state == pausedAtCall || state == pausedAtTailCall) && First(args).Tag == object.TagFunction
	}
	return true
}

// mayWait reports whether frames[i] fits its place on the stack of t, which will run.
func (c *frameChecker) mayWait(t *object.Thread, frames []SavedFrame, i int) bool {
	f, onTop := &frames[i], i == len(frames)-1
	b := BuiltinOf(f.h.proto())
	if endsChain := f.Kind == FramePause || b == Resume || b == Wrapped; endsChain != (onTop && t.Status == object.Active) ||
		(f.Kind == FrameBottom) != (i == 0) {
		return false
	}
	switch f.Kind {
	case FrameWaiting:
		op := f.h.instr().Op
		return op.Kind() != bytecode.Other || op == bytecode.Call || op == bytecode.TailCall || op == bytecode.ForIn ||
			op == bytecode.Close || op == bytecode.Len || op == bytecode.Concat
	case FrameBefore:
		return !onTop && frames[i+1].Kind == FramePause && frames[i+1].State == pausedAtLoop && c.rules[f.h.proto()][f.PC].IsTarget
	case FrameBuiltin:
		// A builtin that is added to these must not rely on its arguments or its state.
		return b == Pcall || b == Xpcall || b == Yield || b == Resume || b == Wrapped || b.Name == "pairs" || b.Name == "dofile"
	case FrameBottom:
		return f.State == 1 || onTop
	case FrameCloser:
		catcher := BuiltinOf(frames[i-1].h.proto())
		return catcher != nil && catcher.Catch != nil
	case FramePause:
		return f.State != pausedAtLoop || frames[i-1].Kind == FrameBefore
	}
	return true
}

func (c *frameChecker) registers(f *SavedFrame, runs bool) error {
	p, registers, in := f.h.proto(), f.Registers(), f.h.instr()
	rule := c.rules[p][f.PC]
	if !rule.Reached {
		return errors.New("is in code that cannot be reached")
	}
	for r := range f.Live().All() {
		v := registers[r]
		ok := v.Tag != object.TagBox
		switch {
		case f.Kind == FrameWaiting && (in.Op == bytecode.Self && r == in.A+1 || in.Op == bytecode.Close && r == in.A):
			// The instruction has written it already.
		case rule.Boxes.Has(r):
			if ok = !ok; ok && runs {
				if err := c.useBox(BoxUse{v.Box(), p, f.PC, r, rule.Trusted.Has(r), rule.Stored.Has(r)}); err != nil {
					return err
				}
			}
		case rule.Cursors.Has(r):
			ok = v.Tag == object.TagInt && object.Cursor(v.Int()) >= object.NoCursor
		case rule.Tables.Has(r):
			ok = v.Tag == object.TagTable && v.Table().Flags&object.Forwards == 0
		}
		if !ok {
			return fmt.Errorf("has a %s in register %d", v.Tag.TypeName(), r)
		}
	}
	for r := range rule.Counters.All() {
		if runs && f.Live().Has(r) && !isLoopState(registers[r], registers[r+1], registers[r+2]) {
			return errors.New("is in a loop that could not have begun")
		}
	}
	return nil
}

// isLoopState reports whether ForPrep and ForLoop can leave these values.
func isLoopState(counter, limit, step Value) bool {
	switch {
	case counter.Tag != step.Tag || limit.Tag != step.Tag:
		return false
	case step.Tag != object.TagInt:
		return step.Tag == object.TagFloat
	case step.Int() > 0:
		return counter.Int() <= limit.Int() && (limit.Bits-counter.Bits)%step.Bits == 0
	}
	return step.Int() < 0 && counter.Int() >= limit.Int() && (counter.Bits-limit.Bits)%-step.Bits == 0
}

// resumedBy returns the coroutine that the Active thread t waits for, or nil if t ends its chain.
func resumedBy(t *object.Thread) (Value, bool) {
	switch h := headerAt(t.SP); builtinOf(h.proto()) {
	case Resume:
		return First(h.varArgs()), true
	case Wrapped:
		return h.function().Box(0).Value, true
	}
	return object.Nil, false
}

// linkPaused sets Parent, Paused and Depth from the frames, as pause.go describes them.
func (s *State) linkPaused(threads []*object.Thread) error {
	errChain := errors.New("paused coroutines do not resume one another in a chain")
	unlinked := 0
	for _, t := range threads {
		if t.Status != object.Active {
			continue
		}
		unlinked++
		if v, resumes := resumedBy(t); resumes {
			if v.Tag != object.TagThread || v.Thread() == s.Main || v.Thread().Status != object.Active || v.Thread().Parent != 0 {
				return errChain
			}
			v.Thread().Parent = heap.AddressOf(t)
		}
	}
	for _, root := range threads {
		if root.Status != object.Active || root.Parent != 0 {
			continue
		}
		for v, more, depth := root.Value(), true, 1; more; depth++ {
			if depth > MaxResumeDepth {
				return errChain
			}
			t := v.Thread()
			t.Depth, root.Paused = uint16(depth), heap.AddressOf(t)
			unlinked--
			v, more = resumedBy(t)
		}
	}
	if unlinked > 0 { // they form a ring
		return errChain
	}
	return nil
}
