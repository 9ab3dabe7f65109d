// Package irtest checks passes and back ends against an evaluator of the SSA form.
//
// A test case builds a few functions. They run twice in the same memory and against
// the same make-believe runtime: once evaluated as built, and once optimized or as
// machine code. Both runs must leave the same memory and fuel, and call the runtime
// in the same order with the same values in every frame's frame state.
package irtest

import (
	"encoding/binary"
	"fmt"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

const (
	inputWords   = 2048
	outputWords  = 2048
	transferSize = 320 // in values
	heapSize     = 256

	// goCallee is the low byte of a callee that the runtime runs. That of any other
	// is its index in world.code.
	goCallee = 0xff
	// refill is the fuel after a runtime call. It is small, so that fuel runs out everywhere.
	refill = 11
)

// memory is all that a case may address. It holds no pointers, and stays in place
// because it is on Go's heap.
type memory struct {
	context   abi.Context
	suspended uintptr // where a Switch stores SP
	observed
}

// observed is the memory that both runs must leave the same.
type observed struct {
	input    [inputWords]uint64 // never written once the case is built
	output   [outputWords]uint64
	transfer [2 * transferSize]uint64
	heap     [2 * heapSize / 8]uint64 // Context.Free, and then what HelperAlloc returns
}

// A world is the memory and the runtime of a case.
type world struct {
	*memory
	stubs      abi.Stubs
	otherStack uintptr // the SP to which a Switch goes

	code   []linked
	inputs int // how many words of input are taken
	// place makes a function callable and returns its address.
	place  func(f *ir.Func) uintptr
	events []event
}

type linked struct {
	f    *ir.Func
	addr uintptr
}

// An event is a call of the runtime, with all that the runtime saw.
type event struct {
	name  string
	words []uint64
}

func addressOf[T any](p *T) uintptr { return uintptr(unsafe.Pointer(p)) }

func (m *memory) bytes() []byte { return unsafe.Slice((*byte)(unsafe.Pointer(m)), unsafe.Sizeof(*m)) }

// reset prepares for building and running a case.
func (w *world) reset(place func(f *ir.Func) uintptr) {
	w.observed, w.code, w.inputs, w.events, w.place = observed{}, nil, 0, nil, place
	for i := range w.transfer {
		w.transfer[i] = uint64(i+1) * 0x0101010101
	}
	heap := addressOf(&w.heap)
	w.context = abi.Context{
		Fuel: refill, Transfer: addressOf(&w.transfer),
		Free: abi.Region{Next: heap, End: heap + heapSize}, Stubs: w.stubs,
	}
}

// link returns the address of f and the callee that stands for it. The last function
// linked is the one that runs.
func (w *world) link(f *ir.Func) (addr, callee int64) {
	w.code = append(w.code, linked{f, w.place(f)})
	return int64(w.code[len(w.code)-1].addr), int64(len(w.code) - 1)
}

func (w *world) log(name string, words ...uint64) {
	w.events = append(w.events, event{name, slices.Clone(words)})
}

func (w *world) helper(h abi.Helper) {
	args := &w.context.Args
	switch h {
	case abi.HelperAlloc:
		w.log("alloc", args[0])
		args[0] = uint64(addressOf(&w.heap) + heapSize)
		w.context.Free.Next = addressOf(&w.heap)
	case abi.HelperBarrier:
		w.log("barrier", args[0])
	case abi.HelperYield:
		w.log("yield", uint64(w.context.Cycles))
		w.context.Cycles = refill
	default:
		w.log("helper", uint64(h), args[0], args[1])
		args[0], args[1] = args[1]+uint64(h), args[0]^0x55
	}
}

func (w *world) refuel(why string, frames []uint64) {
	w.log(why, append(frames, uint64(w.context.Fuel))...)
	w.context.Fuel = refill
}

// call performs a call of the runtime, and returns the number of results.
func (w *world) call(why string, callee, count uint64, frames []uint64) uint64 {
	w.log(why, append(frames, callee, count, w.transfer[0], uint64(w.context.Fuel))...)
	w.transfer[0] += callee
	return (callee>>8 + count) & 3
}

// An outcome is what a run left behind.
type outcome struct {
	observed
	events []event
}

func (w *world) outcome() *outcome {
	w.log("end", uint64(w.context.Fuel), uint64(w.context.Free.Next))
	return &outcome{w.observed, w.events}
}

// compare returns the first way in which got differs from want. Writers has the
// store that last wrote each word of output in the run that gave want.
func compare(got, want *outcome, writers []*ir.Value) error {
	for i, e := range want.events {
		if g := got.events[min(i, len(got.events)-1)]; g.name != e.name || !slices.Equal(g.words, e.words) {
			return fmt.Errorf("runtime call %d is\n%s %x, want\n%s %x", i, g.name, g.words, e.name, e.words)
		}
	}
	for i, word := range want.output {
		if got.output[i] != word {
			by := "no store"
			if store := writers[i]; store != nil {
				by = store.LongString() + ", of " + store.Args[0].LongString()
			}
			return fmt.Errorf("output word %d is %#x, want %#x from %s", i, got.output[i], word, by)
		}
	}
	if got.observed != want.observed {
		return fmt.Errorf("the input, the heap or the transfer area differs: the last starts %x, want %x", got.transfer[:16], want.transfer[:16])
	}
	return nil
}

var littleEndian = binary.LittleEndian
