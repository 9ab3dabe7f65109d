package debugger_test

import (
	"context"
	"fmt"
	"sync"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/difftest"
)

const twoLoops = `
local function rare(x)
  return x + 1 -- line 3
end
local function common(x) return x * 2 % 7 end
local function sum(f, n)
  local total = 0
  for i = 1, n do total = total + f(i) end
  return total
end
function callsRare(n) local total = 0 for i = 1, n do total = total + rare(i) end return total end
function callsCommon(n)
  local total = sum(common, n) -- line 13
  return total
end`

// nativeShare returns the part of a call's steps that machine code took.
func nativeShare(t *testing.T, st *tycho.State, function string) float64 {
	before := st.Stats()
	must(st.Global(function).Function().Call(t.Context(), 5000))
	after := st.Stats()
	return float64(after.NativeSteps-before.NativeSteps) / float64(after.Steps-before.Steps)
}

func TestOnlyFunctionsWithBreakpointsSlowDown(t *testing.T) {
	needJIT(t)
	eng := difftest.Warm.Engine()
	prog := must(eng.Compile("test.lua", []byte(twoLoops)))
	debugged, other := must(eng.NewState(tycho.Config{})), must(eng.NewState(tycho.Config{}))
	wantNative := func(when string, st *tycho.State, function string) {
		t.Helper()
		if share := nativeShare(t, st, function); share < 0.99 {
			t.Errorf("%s, %s took %.2f of its steps in machine code", when, function, share)
		}
	}
	warm := func() {
		for range 20 {
			nativeShare(t, other, "callsRare")
			nativeShare(t, other, "callsCommon")
		}
	}
	must(debugged.Run(t.Context(), prog))
	must(other.Run(t.Context(), prog))
	if warm(); eng.Stats().InlinedCalls == 0 {
		t.Fatal("nothing was inlined")
	}

	stops, action := 0, api.Continue
	dbg := debugged.Debug(func(stop *api.Stop) api.Action {
		if stops++; stop.Reason() == api.StoppedAtBreakpoint {
			return action
		}
		return api.Continue
	})
	wantNative("with no breakpoint", debugged, "callsRare")
	dbg.Break("test.lua", 3)
	for range 2 {
		nativeShare(t, debugged, "callsRare")
		warm()
	}

	compiled := eng.Stats().Compiled
	for range 3 {
		stops = 0
		if nativeShare(t, debugged, "callsRare"); stops != 5000 {
			t.Errorf("%d stops, want 5000", stops)
		}
		before := eng.Stats()
		wantNative("with a breakpoint elsewhere", debugged, "callsCommon")
		wantNative("in another State", other, "callsRare")
		if after := eng.Stats(); after.EagerDeopts+after.LazyDeopts != before.EagerDeopts+before.LazyDeopts {
			t.Errorf("code without a breakpoint deoptimized: %v, then %v", before.DeoptsByReason, after.DeoptsByReason)
		}
	}
	if stats := eng.Stats(); stats.Compiled != compiled || stats.DeoptsByReason["debugger"] == 0 {
		t.Errorf("%d more compilations and deoptimizations %v, want none and some for the debugger", stats.Compiled-compiled, stats.DeoptsByReason)
	}

	dbg.Clear("test.lua", 3)
	wantNative("after Clear", debugged, "callsRare")
	dbg.Break("test.lua", 3)
	dbg.Break("test.lua", 13)
	stops, action = 0, api.StepOver
	if wantNative("under a step over", debugged, "callsCommon"); stops != 2 {
		t.Errorf("%d stops, want 2", stops)
	}
	dbg.Detach()
	wantNative("after Detach", debugged, "callsRare")
}

// Each script runs for ever in machine code, until the debugger changes a variable.
func TestAttachToRunningCode(t *testing.T) {
	needJIT(t)
	const prelude = `local done = false
local function spin(n)
  return not done and n + 1
end
`
	scripts := map[string]string{
		"loop":      "local n = 0 repeat n = spin(n) if n == 5000 then warm() end until not n",
		"recursion": "local function go(n) if n == 5000 then warm() end return n and go(spin(n)) end go(0)",
		"library":   "local n = 0 repeat n = spin(n) if n == 100 then warm() end local s = ('x'):rep(1e5):upper() until not n",
		"coroutine": `local co = coroutine.wrap(function() local n = 0 while true do n = spin(n) coroutine.yield(n) end end)
			for n in co do if n == 5000 then warm() elseif not n then break end end`,
	}
	for name, script := range scripts {
		for _, how := range []string{"breakpoint", "pause"} {
			t.Run(name+"/"+how, func(t *testing.T) {
				eng := difftest.Warm.Engine()
				prog := must(eng.Compile("test.lua", []byte(prelude+script)))
				// The second time, the code has the test that the first breakpoint brought.
				for range 2 {
					warm := make(chan bool)
					st := must(eng.NewState(tycho.Config{Globals: map[string]any{"warm": sync.OnceFunc(func() { close(warm) })}}))
					ended := make(chan error)
					go func() {
						_, err := st.Run(t.Context(), prog)
						ended <- err
					}()
					<-warm
					var first sync.Once
					dbg := st.Debug(func(stop *api.Stop) api.Action {
						first.Do(func() { want(t, stop.Reason().String(), how) })
						if top := stop.Frames()[0]; top.Line == 3 {
							must(top.Evaluate(stop.Context(), "done = true"))
							return api.Continue
						}
						return api.StepIn
					})
					if how == "pause" {
						dbg.Pause()
					} else {
						dbg.Break("test.lua", 3)
					}
					if err := <-ended; err != nil || st.Stats().NativeSteps == 0 {
						t.Errorf("error %v, after %d steps in machine code", err, st.Stats().NativeSteps)
					}
				}
			})
		}
	}
}

// The frame passed its test on entry, before there was a breakpoint.
func TestBreakpointInAWaitingFrame(t *testing.T) {
	needJIT(t)
	eng := difftest.Warm.Engine()
	st := must(eng.NewState(tycho.Config{}))
	body := must(st.Run(t.Context(), must(eng.Compile("test.lua", []byte(`local function wait(n) coroutine.yield(n) end
return function(n)
  wait(n)
  return n + 1
end`)))))[0].Function()
	stops := 0
	dbg := st.Debug(func(*api.Stop) api.Action { stops++; return api.Continue })
	for round := range 3 {
		var co api.Coroutine
		for range 100 {
			co = must(body.NewCoroutine())
			co.Resume(t.Context(), 1)
			co.Resume(t.Context())
		}
		co = must(body.NewCoroutine())
		co.Resume(t.Context(), 1)
		before := eng.Stats().LazyDeopts
		dbg.Break("test.lua", 4)
		results, _, err := co.Resume(t.Context())
		dbg.Clear("test.lua", 4)
		want(t, fmt.Sprint(results, err, stops, eng.Stats().LazyDeopts-before), fmt.Sprint("[2] <nil> ", round+1, " 1"))
	}
}

// A script that spends its time in Go takes minutes to reach a safepoint.
func TestRequestsAreHeededAfterAGoFunction(t *testing.T) {
	for _, mode := range []difftest.Mode{difftest.Off, difftest.Warm} {
		var dbg *api.Debugger
		tick := func(i int64) bool {
			if i == 300 {
				dbg.Pause()
			}
			return true
		}
		for _, f := range []any{tick, ffi.Func1(tick), func(_ context.Context, i int64) { tick(i) }} {
			eng := mode.Engine()
			st := must(eng.NewState(tycho.Config{Globals: map[string]any{"tick": f}}))
			seen := ""
			dbg = st.Debug(func(stop *api.Stop) api.Action {
				seen += fmt.Sprint(stop.Frames()[0].Line, show(stop.Frames()[0].Locals()))
				return api.Continue
			})
			must(st.Run(t.Context(), must(eng.Compile("test.lua", []byte("for i = 1, 400 do\ntick(i)\nlocal after = i\nend")))))
			want(t, seen, "3i=300")
		}
	}
}
