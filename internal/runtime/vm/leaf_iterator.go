package vm

import (
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/trampoline"
)

// A Go iterator has a goroutine of its own, and a switch there and back costs far more than most loop
// bodies. But machine code needs no goroutine in particular. So the iterator's may run the body itself,
// for as long as that needs nothing of Go but the next item:
//
//	script's goroutine           iterator's goroutine
//	exitToLeaf > Leaf.Next       yield(a) > RunBody    the body asks for the next item
//	(waits)                      yield(b) > RunBody    the body calls print
//	handles that runtime call    (waits in yield(b))
//
// The iterator and the body take the same turns as they would with switches. Host functions, errors and
// the collector stay on the script's goroutine.

// An Advance is the outcome of a Leaf's Next.
type Advance uint8

const (
	// IteratorEnded has no item.
	IteratorEnded Advance = iota
	// IteratorYielded has left the next item as a call would its results.
	IteratorYielded
	// BodyExited says that RunBody has taken the item, and that Ctx has a later runtime call.
	BodyExited
)

// IteratorSteps is what an item costs besides the call.
const IteratorSteps = 8

// MayRunBody reports whether s has no need to hear of the item that an iterator has just yielded.
func (s *State) MayRunBody() bool {
	return s.sampler == nil && !s.Ctx.Ticked.Load() && !s.Ctx.Alerted.Load()
}

// RunBody continues the machine code that waits in l.Next for iterator, with the item in
// the places that Next was given. It reports true if the next runtime call is the same
// again, and has then charged its steps. It panics if the item is past the memory limit.
func (s *State) RunBody(l *Leaf, iterator *object.Closure) bool {
	ctx := &s.Ctx
	if l.needsGo {
		s.boxResults(l)
	}
	ctx.Resume = abi.ResumeReturn
	s.stats.Bodies++
	trampoline.Run(ctx, leaveMachineCode, nil, true)
	if ctx.Exit != abi.ExitLeaf || s.calledLeaf() != l || ctx.Callee != heap.AddressOf(iterator) ||
		ctx.Thread != heap.AddressOf(s.thread) || ctx.Fuel < IteratorSteps {
		return false
	}
	s.Engine.Published.Load()
	s.holdBorrowed()
	s.spend(IteratorSteps)
	return true
}

func leaveMachineCode(ctx *abi.Context) { ctx.Resume = abi.ResumeHost }
