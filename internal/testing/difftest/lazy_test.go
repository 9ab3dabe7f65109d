package difftest

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/deopt"
	"github.com/tycho-lua/tycho/ffi"
)

// A callback three inlined calls deep breaks what the loop relies on. The operation
// after the call must see that.
func TestCallbackBreaksAssumption(t *testing.T) {
	needJIT(t)
	changes := []struct {
		name, change, probe, want string
		invalidates               bool
	}{
		{"global function", "function answer() return 2 end", "answer()", "2", true},
		{"field type", "config.size = 'big'", "config.size", "big", true},
		{"array length", "config.triple[4] = 4", "#config.triple", "4", true},
		{"method", "function Old.get() return 3 end", "object:get()", "3", true},
		// The metatable is loaded again after any call, so a guard finds the change.
		{"metatable", "setmetatable(object, New)", "object:get()", "2", false},
	}
	calls := map[string]string{
		"plain":    "local function mid(i) return (inner(i)) end",
		"varargs":  "local function mid(...) local r = inner(...) return r, ... end",
		"open":     "local function mid(i) return (select(2, i, inner(i))) end",
		"__call":   "local callable = setmetatable({}, {__call = function(_, i) return (inner(i)) end}) local function mid(i) return (callable(i)) end",
		"pcall":    "local function mid(i) return (select(2, pcall(inner, i))) end",
		"leaf":     "callback = leaf local function mid(i) return (inner(i)) end",
		"iterator": "local function each(i, done) if not done then return (inner(i)) end end local function mid(i) for r in each, i do return r end end",
	}
	for _, c := range changes {
		for form, mid := range calls {
			t.Run(c.name+"/"+form, func(t *testing.T) {
				src := fmt.Sprintf(`
function answer() return 1 end
config = {size = 1, triple = {1, 2, 3}}
Old = {get = function() return 1 end, old = true}
Old.__index = Old
New = {__index = {new = true, get = function() return 2 end}}
object = setmetatable({}, Old)
local function inner(i) callback(i) return %s end
%s
local function outer(i) return (mid(i)) end
local first = outer(0)
for i = 1, 2000 do
  local seen = outer(i)
  if seen ~= first then return i, tostring(seen) end
end`, c.probe, mid)
				var events []deopt.Event
				m := Late
				m.JIT.OnDeopt = func(e deopt.Event) { events = append(events, e) }
				eng := m.Engine()
				var st *tycho.State
				leaf := func(ctx context.Context, i int) (err error) {
					if i == 1500 {
						events = nil
						_, err = st.Run(ctx, compile(t, eng, c.change))
					}
					return err
				}
				st = newState(t, eng, map[string]any{"leaf": leaf, "callback": func(ctx context.Context, i ...int) error { return leaf(ctx, i[0]) }})
				results, err := st.Run(t.Context(), compile(t, eng, src))
				if err != nil || fmt.Sprint(results) != "[1500 "+c.want+"]" {
					t.Fatalf("got %v, %v, want the value %s at 1500", results, err, c.want)
				}
				if eng.Stats().InlinedCalls < 3 || len(events) == 0 {
					t.Fatalf("%d calls inlined, and the change gave the events %v", eng.Stats().InlinedCalls, events)
				}
				want := deopt.Event{Function: "test.lua:8", Line: 8, Reason: "invalidated", Lazy: true}
				if form == "leaf" && registersAreKnown() {
					want.Reason = "general" // as soon as the function enters the State
				}
				if c.invalidates && events[0] != want {
					t.Errorf("got the event %v, want %v", events[0], want)
				}
			})
		}
	}
}

func compile(t *testing.T, eng *tycho.Engine, src string) *tycho.Program {
	t.Helper()
	prog, err := eng.Compile("test.lua", []byte(src))
	if err != nil {
		t.Fatal(err)
	}
	return prog
}

func newState(t *testing.T, eng *tycho.Engine, globals map[string]any) *tycho.State {
	t.Helper()
	st, err := eng.NewState(tycho.Config{Globals: globals})
	if err != nil {
		t.Fatal(err)
	}
	return st
}

// State B waits deep in code that relies on a guard while State A breaks it. B then
// breaks it too, which widens nothing any more, and returns into that code.
func TestOtherStateBreaksGuard(t *testing.T) {
	needJIT(t)
	const src = `
local point = {coordinate = 1}
local function poke(_, value) point.coordinate = value end
local function deep(n, last)
  if n == 0 then
    -- The site of this call has been too various to inline.
    wait(last, point, poke)
    return 0
  end
  local below = deep(n - 1, last)
  return below + point.coordinate
end
local busy = {}
for i = 1, 8 do busy[i] = load("local x = 0 for i = 1, 200 do x = x + i * " .. i .. " end return x") end
return function(last)
  if last then for _, f in ipairs(busy) do f() end end -- keeps the compiler at work
  return deep(10, last)
end, poke`
	for _, m := range []Mode{Late, Background} {
		t.Run(m.Name, func(t *testing.T) {
			eng := m.Engine()
			prog := compile(t, eng, src)
			waiting, broken := make(chan struct{}), make(chan struct{})
			type poker = func(context.Context, bool, float64) error
			start := func(wait func(ctx context.Context, last bool) error) (*tycho.State, func(context.Context, bool) (float64, error), poker) {
				st := newState(t, eng, map[string]any{"wait": wait})
				results, err := st.Run(t.Context(), prog)
				if err != nil {
					t.Fatal(err)
				}
				run, err := ffi.As[func(context.Context, bool) (float64, error)](results[0])
				poke, err2 := ffi.As[poker](results[1])
				if err != nil || err2 != nil {
					t.Fatal(err, err2)
				}
				return st, run, poke
			}
			_, _, pokeA := start(func(context.Context, bool) error { return nil })
			var pokeB poker
			b, runB, pokeB := start(func(ctx context.Context, last bool) error {
				if !last {
					return nil
				}
				close(waiting)
				<-broken
				return pokeB(ctx, true, 0.5)
			})
			// Warm up until a whole call runs in machine code, through the last branch too.
			for native := false; !native; {
				before := b.Stats()
				if sum, err := runB(t.Context(), false); sum != 10 || err != nil {
					t.Fatalf("got %v, %v, want 10", sum, err)
				}
				after := b.Stats()
				native = after.NativeSteps-before.NativeSteps >= 11
			}
			go func() {
				defer close(broken)
				<-waiting
				if err := pokeA(t.Context(), true, 2.5); err != nil {
					t.Error(err)
				}
			}()
			if sum, err := runB(t.Context(), true); sum != 5 || err != nil {
				t.Errorf("got %v, %v, want 5", sum, err)
			}
			Result{JIT: eng.Stats()}.RequireDeopt(t, "invalidated")
		})
	}
}

func TestSuspendedCoroutineSurvivesInvalidation(t *testing.T) {
	for _, m := range []Mode{Late, Cramped} {
		got := agrees(t, m, `
local settings = {factor = 2}
local function emit(x) coroutine.yield(x) return x * settings.factor end
local function produce()
  local total = 0
  for i = 1, 1e9 do total = total + emit(i) ; coroutine.yield(total) end
end
local many = {}
for i = 1, 5 do many[i] = coroutine.wrap(produce) end
for round = 1, 1001 do for _, resume in ipairs(many) do resume() end end
settings.factor = 0.25
for _, resume in ipairs(many) do print(resume(), resume(), resume()) end`)
		got.RequireDeopt(t, "invalidated")
		if got.JIT.Unavailable == nil && got.JIT.LazyDeopts < 5 {
			t.Errorf("%d lazy deoptimizations, want one for each coroutine", got.JIT.LazyDeopts)
		}
	}
}

// The debug library must see the same in optimized, inlined frames as in interpreted ones.
func TestDebugLibrarySeesOptimizedFrames(t *testing.T) {
	got := agrees(t, Late, `
local function show(v) return type(v) == "table" and "{" .. tostring(v.n) .. "}" or type(v) == "function" and "f" or tostring(v) end
local function report(i)
  if i % 500 ~= 0 then return end
  print(debug.traceback("at " .. i))
  for level = 2, 4 do
    local info = debug.getinfo(level, "nlt")
    print(level, info.name, info.currentline, info.istailcall)
    for n = -2, 9 do
      local name, value = debug.getlocal(level, n)
      if name and info.currentline > 0 and name ~= "(temporary)" then print("", name, show(value)) end
    end
  end
  debug.setlocal(2, 2, -1)
end
local probe = setmetatable({}, {__index = function(_, i) return report end})
local function leaf(i, ...)
  local half, temporary = i / 2, {n = i}
  local function get() return temporary.n end
  for _, name in ipairs{1} do probe[i](i) end
  return half + get()
end
local function jump(i) return leaf(i, "extra", i + 1) end
local sum = 0
for i = 1, 2000 do
  local ok, x = assert(pcall(jump, i))
  sum = sum + x
end
print(sum)`)
	got.RequireDeopt(t, "debugger")
	if !strings.Contains(got.Output, "temporary\t{2000}") {
		t.Errorf("the removed table is missing from\n%s", got.Output)
	}
}
