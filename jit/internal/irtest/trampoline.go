package irtest

import (
	"io"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"sync"
	"sync/atomic"
	"testing"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/trampoline"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// CheckTrampoline runs code of target while Go's runtime moves stacks, unwinds,
// collects, profiles and traces. It skips t if this machine cannot run the code.
func CheckTrampoline(t *testing.T, target codegen.Target) {
	stubs := mapStubs(t, target)
	out, err := codegen.Compile(summer(), target, codegen.Options{Verify: true})
	if err != nil {
		t.Fatal(err)
	}
	entry := mapCode(t, out.Code)
	newHost := func(t *testing.T, mask uint64) *host {
		h := &host{t: t, entry: entry, mask: mask, stack: make([]uint64, 1<<12)}
		h.Stubs, h.StackLimit, h.SP = stubs, addressOf(&h.stack[0])+abi.RedZone, addressOf(&h.stack[len(h.stack)-1])&^15
		h.Transfer = addressOf(&h.transfer)
		return h
	}
	t.Run("reentry", func(t *testing.T) { checkReentry(newHost(t, 15)) })
	t.Run("panic", func(t *testing.T) { checkPanic(newHost(t, 15)) })
	t.Run("goexit", func(t *testing.T) { checkGoexit(newHost(t, 15)) })
	// With the last mask, Poll is the only place where the goroutine can stop.
	t.Run("tools", func(t *testing.T) { checkTools(newHost(t, 0), newHost(t, 255), newHost(t, 1<<32-1)) })
}

// summer returns a function that adds up the numbers below its count word, and passes
// to Stubs.Operate those that have no bit of its callee.
func summer() *ir.Func {
	b := newBuilder(nil, "summer", ir.Function)
	mask, n, header := b.word(ir.Callee), b.word(ir.CountWord), b.f.NewBlock()
	b.jump(header)
	b.at = header
	i, sum := b.word(ir.Phi, b.int(0)), b.float(ir.Phi, b.f.ConstFloat(0))
	b.effect(ir.Poll, 1).State = b.state(i, sum)
	term := b.choose(ir.NoBits, i, mask, func() *ir.Value {
		echo := b.word(ir.Call, b.load(ir.Word, operateOffset), i, b.int(0))
		echo.State = b.state(i, sum)
		return echo
	}, always(i))
	next, total := b.word(ir.Add, i, b.int(1)), b.float(ir.FAdd, sum, b.float(ir.IntToFloat, term))
	done := b.branch(ir.Lt, next, n)
	b.jump(header)
	i.Args, sum.Args, b.at = append(i.Args, next), append(sum.Args, total), done
	b.effect(ir.Return, 0, b.word(ir.FloatToInt, total))
	return b.f
}

// A host is a runtime for summer.
type host struct {
	abi.Context // first, so that handleHost can find the rest
	transfer    [2 * abi.RegisterArgs]uint64
	t           *testing.T
	entry       uintptr
	mask        uint64
	stack       []uint64
	entering    bool
	onOperate   func()
}

const hostFuel = 10_000

func handleHost(ctx *abi.Context) {
	switch h := (*host)(unsafe.Pointer(ctx)); {
	case h.entering:
		h.entering, h.Resume = false, abi.ResumeCall
	case h.Exit == abi.ExitOperate:
		term := h.Callee
		h.onOperate()
		h.Count, h.Resume = uint64(term), abi.ResumeReturn
	case h.Exit == abi.ExitPoll:
		h.Fuel, h.Resume = hostFuel, abi.ResumeRegisters
	default:
		h.Resume = abi.ResumeHost
	}
}

// sum runs summer below the frames that are on the stack, and checks its result.
func (h *host) sum(n uint64) {
	defer func(sp uintptr) { h.SP = sp }(h.SP)
	h.SP -= 16
	h.Target, h.Callee, h.Count, h.Fuel, h.entering = h.entry, uintptr(h.mask), n, hostFuel, true
	if trampoline.Run(&h.Context, handleHost, nil, false); h.Count != n*(n-1)/2 {
		h.t.Errorf("the sum below %d is %d, want %d", n, h.Count, n*(n-1)/2)
	}
}

//go:noinline
func growStack(kilobytes int) byte {
	var pad [1024]byte
	if pad[kilobytes%len(pad)] = 1; kilobytes > 0 {
		return growStack(kilobytes-1) + pad[0]
	}
	return pad[1]
}

func checkReentry(h *host) {
	const want = 30
	deepest := 0
	h.onOperate = func() {
		if growStack(10 * deepest); deepest < want {
			deepest++
			h.sum(40)
			runtime.GC() // shrinks the stack
		}
	}
	if h.sum(100); deepest != want {
		h.t.Errorf("reached depth %d, want %d", deepest, want)
	}
}

func checkPanic(h *host) {
	caught, inner := 0, false
	h.onOperate = func() {
		if inner {
			panic(h)
		}
		defer func() {
			if inner = false; recover() == h {
				caught++
			}
		}()
		inner = true
		h.sum(10)
	}
	if h.sum(64); caught != 4 {
		h.t.Errorf("caught %d panics, want 4", caught)
	}
}

func checkGoexit(h *host) {
	h.onOperate = runtime.Goexit
	var wg sync.WaitGroup
	wg.Go(func() {
		h.sum(10)
		h.t.Error("the goroutine went on")
	})
	wg.Wait()
	h.onOperate = func() {}
	h.sum(64)
}

func checkTools(hosts ...*host) {
	// Either fails only if the test binary was told to run that tool already.
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	if trace.Start(io.Discard) == nil {
		defer trace.Stop()
	}
	var done atomic.Bool
	var wg sync.WaitGroup
	for _, h := range hosts {
		calls := 0
		h.onOperate = func() {
			if calls++; calls%4096 == 0 {
				growStack(50)
				runtime.Gosched()
			}
		}
		wg.Go(func() {
			for h.sum(200_000); !done.Load(); {
				h.sum(200_000)
			}
		})
	}
	stacks := make([]byte, 1<<16)
	for range 15 {
		runtime.GC()
		runtime.Stack(stacks, true)
	}
	done.Store(true)
	wg.Wait()
}
