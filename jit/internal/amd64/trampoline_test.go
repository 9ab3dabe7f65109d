//go:build amd64

package amd64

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
	"github.com/tycho-lua/tycho/jit/internal/execmem"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A host stands in for the VM.
type host struct {
	abi.Context // first, so that handleHost can find the host
	stack       []uint64
	results     []int64 // keeps memory that code writes off the movable Go stack
	transfer    [2 * abi.RegisterArgs]uint64
	entering    bool
	onCall      func()
}

func handleHost(ctx *abi.Context) {
	h := (*host)(unsafe.Pointer(ctx))
	switch {
	case h.entering:
		h.entering, h.Resume = false, abi.ResumeCall
	case h.Exit == abi.ExitCall:
		h.onCall()
		h.Count, h.Resume = 0, abi.ResumeReturn
	case h.Exit == abi.ExitPoll:
		h.Fuel, h.Resume = 10_000, abi.ResumeRegisters
	default:
		h.Resume = abi.ResumeHost
	}
}

func load(t testing.TB, code []byte) uintptr {
	t.Helper()
	if err := Target().Available(); err != nil {
		t.Skip(err)
	}
	region, err := execmem.Map(code)
	if err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { region.Free() })
	return region.Addr()
}

func newHost(t testing.TB) *host {
	code, s, err := codegen.Stubs(Target())
	if err != nil {
		t.Fatal(err)
	}
	h, base := &host{stack: make([]uint64, 1<<12)}, load(t, code)
	h.Stubs, h.Transfer = s.At(base), uintptr(unsafe.Pointer(&h.transfer))
	bottom := uintptr(unsafe.Pointer(&h.stack[0]))
	h.StackLimit, h.SP = bottom+abi.RedZone, (bottom+8*uintptr(len(h.stack)))&^15
	return h
}

// call runs the function at entry below the frames that are on the stack, and
// returns its count of results.
func (h *host) call(entry uintptr, arg uint64) uint64 {
	sp := h.SP
	defer func() { h.SP = sp }()
	h.SP -= 16
	h.Target, h.Args[0], h.Fuel, h.entering = entry, arg, 10_000, true
	trampoline.Run(&h.Context, handleHost, nil, false)
	return h.Count
}

// summer compiles a function that adds the numbers below Args[0], and calls Go for
// those that have no bit of mask.
func summer(t testing.TB, mask int64) uintptr {
	b := newBuilder("summer")
	sum := b.loop(b.arg(0, ir.Word), []*ir.Value{b.ConstFloat(0)}, func(i *ir.Value, c []*ir.Value) []*ir.Value {
		b.add(ir.Poll, ir.Void, 1).State = state(i, c[0])
		b.when(ir.NoBits, i, b.Const(mask), mask != 0, func() { b.callGo(state(i, c[0])) })
		return []*ir.Value{b.add(ir.FAdd, ir.Float, 0, c[0], b.add(ir.IntToFloat, ir.Float, 0, i))}
	})
	b.ret(b.word(ir.FloatToInt, sum[0]))
	return load(t, b.compile(t, 0).Code)
}

func (h *host) checkSum(t testing.TB, entry uintptr, n uint64) {
	if got, want := h.call(entry, n), n*(n-1)/2; got != want {
		t.Errorf("the sum below %d is %d, want %d", n, got, want)
	}
}

//go:noinline
func growStack(depth int) byte {
	var pad [512]byte
	if pad[depth%len(pad)] = 1; depth > 0 {
		return growStack(depth-1) + pad[0]
	}
	return pad[1]
}

func TestReentryWhileTheStackMoves(t *testing.T) {
	h, entry := newHost(t), summer(t, 0xf)
	depth, deepest := 0, 0
	h.onCall = func() {
		growStack(depth * 20)
		if depth++; depth < 50 && depth > deepest {
			deepest = depth
			h.checkSum(t, entry, 40)
			runtime.GC() // shrinks the stack
		}
		depth--
	}
	h.checkSum(t, entry, 100)
	if deepest != 49 {
		t.Errorf("reached depth %d, want 49", deepest)
	}
}

func TestPanicPassesThrough(t *testing.T) {
	h, entry := newHost(t), summer(t, 0xf)
	caught, inner := 0, false
	h.onCall = func() {
		if inner {
			panic("inner")
		}
		defer func() {
			if inner = false; recover() == "inner" {
				caught++
			}
		}()
		inner = true
		h.call(entry, 10)
	}
	h.checkSum(t, entry, 64)
	if caught != 4 {
		t.Errorf("caught %d panics, want 4", caught)
	}
}

func TestGoexitPassesThrough(t *testing.T) {
	h, entry := newHost(t), summer(t, 0xf)
	h.onCall = runtime.Goexit
	var wg sync.WaitGroup
	wg.Go(func() {
		h.call(entry, 10)
		t.Error("the call returned")
	})
	wg.Wait()
	h.onCall = func() {}
	h.checkSum(t, entry, 64)
}

func TestTrampolineUnderGoRuntimeTools(t *testing.T) {
	// Either fails only if the test binary was told to run that tool already.
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	if trace.Start(io.Discard) == nil {
		defer trace.Stop()
	}
	var done atomic.Bool
	var wg sync.WaitGroup
	// The last mask leaves Poll as the only place to stop the goroutine.
	for _, mask := range []int64{0, 0xff, -1} {
		h, entry := newHost(t), summer(t, mask)
		calls := 0
		h.onCall = func() {
			if calls++; calls%4096 == 0 {
				growStack(100)
				runtime.Gosched()
			}
		}
		wg.Go(func() {
			for first := true; first || !done.Load(); first = false {
				h.checkSum(t, entry, 200_000)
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

func BenchmarkRoundTrip(bench *testing.B) {
	b := newBuilder("caller")
	b.loop(b.arg(0, ir.Word), nil, func(*ir.Value, []*ir.Value) []*ir.Value {
		b.callGo(state())
		return nil
	})
	b.ret(b.Const(0))
	h, entry := newHost(bench), load(bench, b.compile(bench, 0).Code)
	h.onCall = func() {}
	bench.ResetTimer()
	h.call(entry, uint64(bench.N))
}
