package object

import (
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Code is one piece of optimized code.
type Code struct {
	// Holds is what machine code tests after a call, to deoptimize unless it is 0. It counts
	// 1 for Invalid, and 1 for each State that has suspended the code.
	Holds atomic.Int32
	// Invalid is set when the code must not be entered or returned into any more.
	Invalid   atomic.Bool
	Entry     uintptr
	Size      int // in bytes, roughly if it is instrumented
	FrameSize uintptr
	Proto     *Proto
	// Loop is the back edge at which the code is entered, or nil for a call.
	Loop *Instr
	// WithoutBreakpoints lists the functions in the code that had no BreakpointBit, until Install.
	WithoutBreakpoints []*Proto
	// Instrumented code tells a profiler which line it is at.
	Instrumented bool
	// Steps estimates the steps that it has taken.
	Steps atomic.Int64
	// Failures counts the times that one of its guards has failed.
	Failures atomic.Int32

	variant *Code // guarded by Proto.codeMu
	retired bool  // likewise
}

// Invalidate withdraws c. Frames that use it find out when a call returns to them.
func (c *Code) Invalidate() {
	c.Proto.codeMu.Lock()
	defer c.Proto.codeMu.Unlock()
	if !c.Invalid.Swap(true) {
		c.Holds.Add(1)
	}
	if !c.place().CompareAndSwap(c, nil) {
		return
	}
	c.Proto.History.NoteDeopt()
	if c.Loop != nil {
		c.Loop.Aux.Store(0)
	} else {
		c.Proto.SetEntry(c.Proto.Unit.stubs.Interpreted)
		c.Proto.Heat.Store(0)
	}
}

func (c *Code) publish() {
	c.Proto.codeMu.Lock()
	defer c.Proto.codeMu.Unlock()
	c.Proto.codes = append(c.Proto.codes, c)
	if old := c.place().Swap(c); old != nil && c.Instrumented && !old.Instrumented {
		c.variant, old.variant = old, c
	} else if old != nil {
		c.Proto.History.NoteDeopt()
	}
	if c.Loop == nil {
		c.Proto.SetEntry(c.Entry)
	}
	c.coolLoops()
}

// coolLoops takes the heat from the loops in c, so that they get code of their own only if
// the interpreter goes on running them in spite of c.
func (c *Code) coolLoops() {
	p := c.Proto
	instrs := p.Instrs
	if c.Loop != nil {
		last := p.PC(heap.AddressOf(c.Loop))
		instrs = instrs[p.Source.Code[last].D:last]
	}
	for i := range instrs {
		if instrs[i].Op.IsBackEdge() {
			instrs[i].Aux.Store(0)
		}
	}
}

// place is where the interpreter looks for c.
func (c *Code) place() *atomic.Pointer[Code] {
	if c.Loop != nil {
		return &c.Loop.Cache().OSR
	}
	return &c.Proto.Code
}

// Current reports whether c is the code that its function or loop is entered by.
func (c *Code) Current() bool { return c.place().Load() == c }
