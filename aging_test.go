package tycho_test

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
	"github.com/tycho-lua/tycho/jit"
)

func eagerEngine(t *testing.T) engines.Engine {
	e := engines.Default(t)
	e.Engine = tycho.New(tycho.Options{JIT: jit.Options{Mode: jit.Eager}})
	return e
}

// awaitShapes collects until e has at most n shapes.
func awaitShapes(t *testing.T, e engines.Engine, n int64) {
	t.Helper()
	for start := time.Now(); e.Stats().Shapes > n; time.Sleep(time.Millisecond) {
		if runtime.GC(); time.Since(start) > 30*time.Second {
			t.Fatalf("%d shapes are in use, want at most %d", e.Stats().Shapes, n)
		}
	}
}

func hasSlotsOnly(st *tycho.State, global string) bool {
	s := testhooks.Isolate(st)
	return s.GetName(s.Globals, global).Table().Shape&object.Hashed == 0
}

// manyShapes returns a chunk that makes 1,000 shapes.
func manyShapes(n int) string {
	var src strings.Builder
	for i := range 100 {
		fmt.Fprintf(&src, "local _ = {rule%d_%d=1,a=1,b=1,c=1,d=1,e=1,f=1,g=1,h=1,i=1}\n", n, i)
	}
	return src.String()
}

func TestShapesGoWithTheirPrograms(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{})
	library := e.Stats().Shapes
	for n := range 40 {
		e.Run(e.State(tycho.Config{}), manyShapes(n))
		if n%10 == 9 {
			awaitShapes(t, e, library)
		}
	}
	if e.Run(st, "point = {north = 1, east = 2}"); !hasSlotsOnly(st, "point") || e.Stats().ShapesRefused > 0 {
		t.Errorf("a new Program got no shape; %d were refused", e.Stats().ShapesRefused)
	}
}

func TestShapesGoWithLoadedChunksAndHostNames(t *testing.T) {
	e := engines.Default(t)
	prog := e.Program(`local run = ... for i = 1, 1000 do load(("return {k%d_%d = 1}"):format(run, i))() end`)
	for run := range 5 {
		must(e.State(tycho.Config{}).Run(t.Context(), prog, run))
		for i := range 300 {
			e.State(tycho.Config{Globals: map[string]any{fmt.Sprint("name", run, "_", i): 1}})
		}
		awaitShapes(t, e, 800)
	}
	if n := e.Stats().ShapesRefused; n > 0 {
		t.Errorf("%d shapes were refused", n)
	}
	runtime.KeepAlive(prog)
}

// The IDs of dead shapes are given out again, so none may linger in a table, a cache or code.
func TestTablesAndKeysOutliveTheirPrograms(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		const setup = `
			tables, keys, grown = {}, {}, {}
			function total(t, n) local s = 0 for _ = 1, 400 do s = s + t.size end assert(s == 400 * n) end
			for i = 1, 12 do grown[i] = {} end
			collectgarbage()`
		const tenant = `
			local n, pad = %[1]d, {%[2]s size = %[1]d}
			total(pad, n)
			tables[n], keys[n] = {%[2]s own%[1]d = n}, next{key%[1]d = 1}
			local function grow(t) t.grown%[1]d = n end
			for _ = 1, 20 do grow{} end
			grow(grown[n])`
		const check = `
			collectgarbage()
			for n, t in pairs(tables) do
				assert(t["own" .. n] == n and keys[n] == "key" .. n and next(grown[n]) == "grown" .. n)
			end`
		st := e.State(tycho.Config{})
		e.Run(st, setup)
		pool := must(e.NewPool(tycho.Config{}, func(st *tycho.State) error { e.Run(st, setup); return nil }))
		for n := 1; n <= 12; n++ {
			src := fmt.Sprintf(tenant, n, "a = 0, b = 0, c = 0,"[:min(7*(n%4), 20)])
			e.Run(st, src)
			if err := pool.Do(func(st *tycho.State) error { e.Run(st, src); return nil }); err != nil {
				t.Fatal(err)
			}
			e.Run(st, check)
			runtime.GC()
		}
	})
}

func TestAnotherProgramsKeysTakeNoShapes(t *testing.T) {
	const sets = `for i = 1, 30 do local t = {} t["user" .. i] = true end `
	e := engines.Default(t)
	neighbour, st := e.State(tycho.Config{}), e.State(tycho.Config{})
	e.Run(neighbour, sets)
	if e.Run(st, `row = {} for _, k in ipairs{"price", "count"} do row[k] = 1 end`); !hasSlotsOnly(st, "row") {
		t.Error("another Program's sets left no shape")
	}
	// The States of one Program share its limits, which spare the names of its fields.
	if e.Run(neighbour, sets+`row = {} row["pri" .. ("ce"):lower()] = 1 return row.price`); !hasSlotsOnly(neighbour, "row") {
		t.Error("a Program's sets left no shape for its records")
	}
}

func TestAnotherProgramWidensNoGuard(t *testing.T) {
	e := eagerEngine(t)
	st := e.State(tycho.Config{})
	sum := e.Run(st, `
		local p = {x = 1, pair = {1, 2}, f = function() return 1 end}
		return function() local s = 0 for _ = 1, 50 do s = s + p.x + p.pair[2] + p.f() + math.floor(1.5) end return s end`).Function()
	run := func() jit.Stats {
		for range 4 {
			must(sum.Call(t.Context()))
		}
		return e.Stats()
	}
	before := run()
	e.Run(e.State(tycho.Config{}), `local p = {x = "one", pair = {1, 2}, f = print} p.pair[3] = 3`)
	if after := run(); after.Compiled != before.Compiled || after.Unavailable == nil && st.Stats().NativeSteps == 0 {
		t.Errorf("%d compilations after %d, and %d native steps", after.Compiled, before.Compiled, st.Stats().NativeSteps)
	}
}

func TestKeyOrderIgnoresTheQuota(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		var fields strings.Builder
		for i := range 40 {
			fmt.Fprintf(&fields, "t.f%d = 1 ", i)
		}
		prog := e.Program(`
			kept = {}
			for i = 1, ... do kept[i] = load("return {k" .. i .. "=1,a=1,b=1,c=1,d=1,e=1,f=1,g=1,h=1,i=1}")() end
			local function order()
				local t, keys = {first = nil, second = 1}, {}
				` + fields.String() + `
				t.second, t.f3, t.f37 = nil
				for i = 1, 200 do t[-i] = 1 t[1 - i] = nil end
				t.last, t.f37, t.f3, t.second, t.first = 1, 1, 1, 1, 1
				for k in pairs(t) do keys[#keys + 1] = k end
				return table.concat(keys, " ")
			end
			for _ = 1, 4 do order() end
			return order()`)
		starved := must(e.State(tycho.Config{}).Run(t.Context(), prog, 420))[0].String()
		if e.Stats().ShapesRefused == 0 {
			t.Error("no shape was refused")
		}
		want := "first second " + strings.NewReplacer("t.", "", " = 1", "").Replace(fields.String()) + "-200 last"
		if starved != want {
			t.Errorf("keys are %s\nwant     %s", starved, want)
		}
	})
}

func TestStateLetsGoOfOldPrograms(t *testing.T) {
	e := engines.Default(t)
	body := strings.Repeat("if a == 1 then total = b * c + 1 end\n", 250)
	st, before := e.State(tycho.Config{Limits: api.Limits{Memory: 2 << 20}}), goHeap()
	for i := range 150 {
		e.Run(st, fmt.Sprintf("version = %d function handle(a, b, c) %s end", i, body))
	}
	if kept := goHeap() - before; kept > 4<<20 {
		t.Errorf("the State keeps %d bytes", kept)
	}
	var err error
	for i := 0; i < 150 && err == nil; i++ {
		_, err = st.Run(t.Context(), e.Program(fmt.Sprintf("function handle%d(a, b, c) %s end", i, body)))
	}
	wantIs(t, err, api.ErrMemory)
}

func TestFirstAndLastProgramsTakeNoMemory(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{Limits: api.Limits{Memory: 256 << 10}})
	for _, name := range []string{"library", "tenant"} {
		e.Run(st, "function "+name+"(a) "+strings.Repeat("if a == 1 then total = a end\n", 2000)+" end collectgarbage()")
	}
}

func TestOverrunLeavesCodeToOtherStates(t *testing.T) {
	e := eagerEngine(t)
	// On its way back up it allocates, and passes no call or loop.
	prog := e.Program(`
		local function build(n)
			if n == 0 then return end
			local rest = build(n - 1)
			return {rest, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n, n}
		end
		build(...)`)
	run := func(depth int) (tycho.Stats, error) {
		st := e.State(tycho.Config{Limits: api.Limits{Memory: 2 << 20}})
		_, err := st.Run(t.Context(), prog, depth)
		return st.Stats(), err
	}
	for range 4 {
		must(run(100))
	}
	compiled := e.Stats().Compiled
	greedy, err := run(10_000)
	if wantIs(t, err, api.ErrMemory); greedy.PeakMemory > 3<<20 {
		t.Errorf("the State got to %d bytes", greedy.PeakMemory)
	}
	before := e.Stats()
	modest := must(run(100))
	if after := e.Stats(); after.Compiled != compiled || after.LazyDeopts != before.LazyDeopts ||
		after.Unavailable == nil && (modest.NativeSteps < 100 || before.DeoptsByReason["invalidated"] == 0) {
		t.Errorf("%d native steps; %d compilations before the overrun, then %+v, then %+v", modest.NativeSteps, compiled, before, after)
	}
}
