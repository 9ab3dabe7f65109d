package difftest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"runtime"
	"runtime/pprof"
	"runtime/trace"
	"sync"
	"testing"

	"github.com/tycho-lua/tycho"
)

func TestSharedCodeUnderGoRuntime(t *testing.T) {
	// Either fails only if the test binary is doing that already, which is as good.
	if pprof.StartCPUProfile(io.Discard) == nil {
		defer pprof.StopCPUProfile()
	}
	if trace.Start(io.Discard) == nil {
		defer trace.Stop()
	}
	eng := Background.Engine()
	prog := compile(t, eng, `
local function tree(d) return d == 0 and {leaf = twice(1)} or {left = tree(d - 1), right = tree(d - 1)} end
local function sum(t) return t.leaf or sum(t.left) + sum(t.right) end
local total, words = 0, {}
local next_tree = coroutine.wrap(function() while true do coroutine.yield(tree(5)) end end)
for i = 1, 150 do
  total = total + select(2, pcall(sum, next_tree()))
  words[("k%d"):format(i % 20)] = i
end
table.sort({3, 1, 2}, function(a, b) return a < b end)
return total + words.k7`)

	stop := make(chan struct{})
	var collector, workers sync.WaitGroup
	collector.Go(func() {
		for {
			select {
			case <-stop:
				return
			default:
				runtime.GC()
			}
		}
	})
	for range 8 {
		workers.Go(func() {
			// Each goes on until it has run in machine code a few times.
			for native := 0; native < 3 && !t.Failed(); {
				st, err := eng.NewState(tycho.Config{Globals: map[string]any{"twice": func(n int) int { return 2 * n }}})
				if err != nil {
					t.Error(err)
					return
				}
				if results, err := st.Run(t.Context(), prog); err != nil || fmt.Sprint(results) != "[9747]" {
					t.Errorf("got %v, %v, want 9747", results, err)
				}
				if stats := st.Stats(); stats.NativeSteps > stats.Steps/2 || eng.Stats().Unavailable != nil {
					native++
				}
			}
		})
	}
	workers.Wait()
	close(stop)
	collector.Wait()
}

func TestEndlessLoopLetsGoCollectAndIsCancelled(t *testing.T) {
	for _, loop := range []string{
		"while true do end",
		"local function f() return f() end f()",
		"local function f(n) return n == 0 and 0 or f(n - 1) + f(n - 1) end f(200)",
		"local co = coroutine.wrap(function() while true do coroutine.yield() end end) while true do pcall(co) end",
	} {
		eng, started := Warm.Engine(), make(chan struct{})
		st := newState(t, eng, map[string]any{"start": func() { close(started) }})
		ctx, cancel := context.WithCancel(t.Context())
		go func() {
			defer cancel()
			<-started
			for stats := eng.Stats(); stats.Compiled == 0 && stats.Unavailable == nil; stats = eng.Stats() {
				runtime.Gosched()
			}
			// Each must stop the world, and so the loop.
			for range 5 {
				runtime.GC()
			}
		}()
		if _, err := st.Run(ctx, compile(t, eng, "start() "+loop)); !errors.Is(err, context.Canceled) {
			t.Errorf("%s: got %v, want cancellation", loop, err)
		}
		Result{State: st.Stats(), JIT: eng.Stats()}.RequireNative(t)
	}
}
