// Package interp is the first tier: an interpreter in machine code, which is generated ahead
// of time from handlers that are written in SSA.
//
// A handler does the common cases of one instruction, and ends by jumping to the handler of the
// next. Five registers are pinned: the State, the fuel, the frame, the instruction and the dispatch
// table. On amd64, adding two integers comes to:
//
//	movzx ecx, byte [rbx+2]       B
//	shl   rcx, 4                  and the same for C, in rsi
//	cmp   qword [rsp+rcx+48], 3   is R[B] an integer?
//	jne   ...                     and the same for R[C]
//	test  byte [rbx+8], 1         does the feedback know of two integers?
//	je    slow
//	...                           add, and store in R[A]
//	add   rbx, 32
//	movzx ecx, byte [rbx]
//	jmp   [r13+rcx*8]
//
// A handler makes all its checks before its first side effect. If one fails it leaves the whole
// instruction to the slow path in package vm, which has the meaning of each, and then comes
// back for the next. An instruction with no handler always goes that way. So handlers raise no
// errors, refill no allocator, and need no stack maps.
//
// Frames are those of the interpreter in Go, which runs them while a hook or a breakpoint is
// set. Calls between interpreted functions are jumps. Optimized code calls and
// returns into the interpreter, and is called by it, without Go.
//
// After changing a handler, or a struct that layout.go reads, run "go generate" here.
package interp

//go:generate go run ./gen

import (
	"encoding/binary"
	"fmt"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/execmem"
)

// globals is what PinTable points to. It has all that differs from one process to the next.
type globals struct {
	handlers [numHandlers]uintptr

	absent               object.Value // what a search finds for a key that is not there
	hashSeed, hashFactor uint64
	chars                uintptr
	empty                *object.String
	typeNames            [object.NumTags]*object.String
	eventKeys            [object.NumEvents]*object.String
	// These are the addresses of closures.
	nextItem, nextPair, pcall uint64
}

// An Interpreter is the generated code in executable memory, which is never freed. Its user must keep
// it alive for as long as a State may run.
type Interpreter struct{ globals globals }

// Load maps the interpreter for t, which must be the back end of this machine.
//
// The offsets in the code are those of the Go release that generated it. Another release may lay
// out a struct differently, and then Load generates the code anew.
func Load(t codegen.Target) (*Interpreter, error) {
	in, image, list := new(Interpreter), generated, handlers()
	if len(image) < 8 || binary.LittleEndian.Uint64(image) != fingerprint(list) {
		var err error
		if image, err = Generate(t); err != nil {
			return nil, fmt.Errorf("generating the interpreter: %w", err)
		}
	}
	// This is among the first code of the process, so no core can have fetched other
	// instructions from its addresses.
	region, err := execmem.MapAhead(image)
	if err != nil {
		return nil, err
	}
	in.link(image, list, region.Addr())
	return in, nil
}

func (in *Interpreter) link(image []byte, list []handler, base uintptr) {
	g := &in.globals
	for i, h := range list {
		g.handlers[h.id] = base + uintptr(binary.LittleEndian.Uint32(image[8+4*i:]))
	}
	for id := range numHandlers {
		if g.handlers[id] == 0 {
			g.handlers[id] = g.handlers[id.fallback()]
		}
	}
	g.hashSeed, g.hashFactor, g.chars = object.HashSeed, object.HashFactor, heap.AddressOf(&object.CharTable)
	g.absent, g.empty, g.typeNames = object.Nil, object.Empty, object.TypeNames
	for e := range object.NumEvents {
		g.eventKeys[e] = e.Key()
	}
	g.nextItem, g.nextPair, g.pcall = vm.NextItem.Value().Bits, vm.NextPair.Value().Bits, vm.Pcall.Value().Bits
}

// Attach returns stubs with the entry points of the interpreter.
func (in *Interpreter) Attach(stubs abi.Stubs) abi.Stubs {
	table := &in.globals.handlers
	stubs.Enter, stubs.Receive, stubs.Run = table[enterEntry], table[receiveEntry], table[runEntry]
	stubs.Handlers = heap.AddressOf(&in.globals)
	return stubs
}
