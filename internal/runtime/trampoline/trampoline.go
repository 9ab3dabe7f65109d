// Package trampoline passes control from Go to machine code and back.
//
// Machine code runs on a Lua stack, which Go's unwinder cannot read, and it often needs
// Go: to allocate, to call a builtin, to deoptimize. Such a request is a runtime call.
// Go code cannot be called from the Lua stack, so the trampoline, [Run], keeps one
// assembly frame on the goroutine's stack and loops in it:
//
//  1. Call the [Handler], which handles ctx.Exit and sets ctx.Resume.
//  2. If that is ResumeHost, return.
//  3. Save Go's stack and frame pointers in ctx.Go. Only amd64 needs to, as arm64 keeps
//     the Lua stack in a register of its own.
//  4. Jump to Stubs.Resume, which switches to the Lua stack and continues machine code.
//  5. For a runtime call, machine code calls an exit stub. That saves its state in ctx,
//     sets ctx.Exit, switches back to Go's stack, and jumps to step 1.
//
// For example, a host calls a compiled "function(x) return g(x) + 1 end", where g is
// written in Go:
//
//	Go stack           Lua stack   what happens
//	Run > Handler                  sets Target to the function, and ResumeCall
//	Run                function    runs up to the call of g; Stubs.Call sets ExitCall
//	Run > Handler > g  function    g runs; Handler sets Count to 1, and ResumeReturn
//	Run                function    adds 1 and returns; Stubs.Return sets ExitReturn
//	Run > Handler                  takes the result, and sets ResumeHost
//
// Whenever Go code runs, the goroutine's stack has only Go frames and that of Run. So
// Go can grow it, scan it and unwind a panic through it. Steps 4 and 5 jump, and do not
// call or return, so that calls and returns stay paired for the CPU's return predictor.
//
// Two short cuts serve the boundary with the host. A caller that has set ctx.Resume itself starts
// at step 3. And for an [abi.DirectLeaf], step 1 is the call of the host's function, with no Handler.
//
// Step 3 must come after step 1, each time round. The Handler may move the goroutine's stack,
// or start an inner Run that overwrites ctx.Go. The address of step 1 is the same for
// every Run, so it is stored only on entry.
package trampoline

//lint:file-ignore U1000 The assembly uses these names.

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
)

// A Handler serves runtime calls. It handles ctx.Exit, or starts the work when a
// Run first calls it, and sets ctx.Resume. It may call Run, panic, or end the goroutine.
//
// Machine code cannot be preempted, so the stack check of the Handler is where the
// goroutine yields to Go's scheduler and collector. To have one, it must call
// some function that is not inlined, if only on a rare path.
type Handler func(ctx *abi.Context)

// Held is where Run keeps the targets of the Context's Borrowed list across a DirectLeaf. It must be on
// the goroutine's stack, where a store needs no write barrier, and last as long as the frames of machine code.
// A Run that has none leaves every leaf to the Handler.
type Held [abi.MaxBorrowed]unsafe.Pointer

// runtimeCall lets assembly call a Handler by the stable convention, ABI0.
//
//go:noinline
func runtimeCall(ctx *abi.Context, handle Handler) { handle(ctx) }

// The assembly reads these from go_asm.h.
const (
	offsetResume     = unsafe.Offsetof(abi.Context{}.Resume)
	offsetResumeStub = unsafe.Offsetof(abi.Context{}.Stubs) + unsafe.Offsetof(abi.Context{}.Stubs.Resume)
	offsetGoSP       = unsafe.Offsetof(abi.Context{}.Go) + unsafe.Offsetof(abi.Context{}.Go.SP)
	offsetGoFP       = unsafe.Offsetof(abi.Context{}.Go) + unsafe.Offsetof(abi.Context{}.Go.FP)
	offsetGoPC       = unsafe.Offsetof(abi.Context{}.Go) + unsafe.Offsetof(abi.Context{}.Go.PC)
	offsetExit       = unsafe.Offsetof(abi.Context{}.Exit)
	offsetCount      = unsafe.Offsetof(abi.Context{}.Count)
	offsetTicked     = unsafe.Offsetof(abi.Context{}.Ticked)
	offsetAlerted    = unsafe.Offsetof(abi.Context{}.Alerted)
	offsetGoFunc     = unsafe.Offsetof(abi.Context{}.GoFunc)
	offsetInts       = unsafe.Offsetof(abi.Context{}.GoRegisters)
	offsetFloats     = offsetInts + 8*goabi.NumInts

	offsetBorrowedCount = unsafe.Offsetof(abi.Context{}.Borrowed) + unsafe.Offsetof(abi.Borrowed{}.Count)
	offsetBorrowedHeld  = unsafe.Offsetof(abi.Context{}.Borrowed) + unsafe.Offsetof(abi.Borrowed{}.Held)
	offsetBorrowedAddrs = unsafe.Offsetof(abi.Context{}.Borrowed) + unsafe.Offsetof(abi.Borrowed{}.Addrs)

	resumeHost    = abi.ResumeHost
	resumeReturn  = abi.ResumeReturn
	exitLeaf      = abi.ExitLeaf
	exitAfterLeaf = abi.ExitAfterLeaf
	directLeaf    = abi.DirectLeaf
)
