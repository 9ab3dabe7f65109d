package save_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
	"github.com/tycho-lua/tycho/jit"
)

// Each script is moved to another State at every step. A first line such as "-- debug" adds to its Config.
func TestScriptsCannotTell(t *testing.T) {
	paths, err := filepath.Glob("testdata/moved/*.lua")
	if err != nil || len(paths) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			src, err := os.ReadFile(path)
			must(t, err)
			first, _, _ := strings.Cut(string(src), "\n")
			cfg := tycho.Config{Deterministic: true, Seed: 7, Modules: fstest.MapFS{
				"counter.lua": {Data: []byte(`print("loading") local n = 0 return {up = function() n = n + 1 return n end}`)},
			}}
			if strings.HasPrefix(first, "-- debug") {
				cfg.Grants, cfg.Compat51 = tycho.GrantDebug|tycho.GrantFiles|tycho.GrantBinaryChunks, true
			}
			checkMoves(t, tycho.Options{}, func() tycho.Config { return cfg }, string(src))
		})
	}
}

func TestKeptValuesComeBackInOrder(t *testing.T) {
	for name, m := range moves {
		e := engines.Default(t)
		st := e.State(tycho.Config{})
		f := e.Run(st, `shared = {n = 1} return function() shared.n = shared.n + 1 return shared.n end`)
		twin, kept := m(e, st, tycho.Config{}, api.Int(3), f, api.String("x"), api.Value{}, st.Global("shared"))
		results, err := kept[1].Function().Call(t.Context())
		must(t, err)
		n := kept[4].Table().Get("n")
		if got := fmt.Sprint(kept[0], kept[2], kept[3], results[0], n, e.Run(twin, "return shared.n"), e.Run(st, "return shared.n")); got != "3 x nil 2 2 2 1" {
			t.Errorf("%s: got %s", name, got)
		}
	}
}

func TestMisuse(t *testing.T) {
	e := engines.Default(t)
	var st *tycho.State
	st = e.State(tycho.Config{Globals: map[string]any{
		"save": func(context.Context) error { return st.Save(io.Discard) },
		"fork": func(context.Context) error { _, _, err := st.Fork(); return err },
	}})
	for _, src := range []string{"save()", "fork()"} {
		if err := e.Fail(st, src); !errors.Is(err, api.ErrBusy) {
			t.Errorf("%s: %v", src, err)
		}
	}
	if err := st.Save(io.Discard, e.State(tycho.Config{}).NewTable().Value()); !errors.Is(err, api.ErrHandle) {
		t.Errorf("a handle of another State: %v", err)
	}
	reader, writer := io.Pipe()
	reader.Close()
	if err := st.Save(writer); err != io.ErrClosedPipe {
		t.Errorf("a closed pipe: %v", err)
	}
	must(t, st.Close(t.Context()))
	if _, _, err := st.Fork(); !errors.Is(err, api.ErrClosed) || !errors.Is(st.Save(io.Discard), api.ErrClosed) {
		t.Errorf("a closed State: %v", err)
	}
}

func TestSavesCanShareAStream(t *testing.T) {
	e := engines.Default(t)
	var stream bytes.Buffer
	for i := range 2 {
		must(t, e.State(tycho.Config{}).Save(&stream, api.Int(int64(i))))
	}
	for i := range 2 {
		_, kept, err := e.Restore(&stream, tycho.Config{})
		if must(t, err); fmt.Sprint(kept[0]) != fmt.Sprint(i) {
			t.Errorf("save %d keeps %v", i, kept)
		}
	}
	if _, _, err := e.Restore(&stream, tycho.Config{}); !errors.Is(err, io.EOF) {
		t.Errorf("past the last: %v", err)
	}
}

func TestSavingTakesNoSteps(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{Limits: api.Limits{Steps: 50}, Globals: map[string]any{"list": func() []int { return make([]int, 1000) }}})
	e.Run(st, "held = list()")
	before := st.Stats().Steps
	saved(t, st)
	forked(t, st)
	if after := st.Stats().Steps; after != before {
		t.Errorf("%d steps, want %d", after, before)
	}
}

func TestLimitsHoldAfterwards(t *testing.T) {
	for name, m := range moves {
		e, cfg := engines.Default(t), tycho.Config{Limits: api.Limits{Memory: 1 << 20, Steps: 1e6}}
		st := e.State(cfg)
		e.Run(st, `held = ("x"):rep(600 * 1024)`)
		twin, _ := m(e, st, cfg)
		if err := e.Fail(twin, `more = ("y"):rep(600 * 1024)`); !errors.Is(err, api.ErrMemory) {
			t.Errorf("%s: %v", name, err)
		}
		if err := e.Fail(twin, `while true do end`); !errors.Is(err, api.ErrSteps) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

const hotLoop = `
	local SIZE, points = 50, {}
	for i = 1, SIZE do points[i] = {x = i, y = 0} end
	local function move(p) p.y = p.y + p.x end
	return function()
		for _ = 1, 20 do for i = 1, SIZE do move(points[i]) end end
		return points[SIZE].y
	end`

func TestMovedCodeIsWarm(t *testing.T) {
	for name, m := range moves {
		e := engines.Engine{Engine: tycho.New(tycho.Options{JIT: jit.Options{Mode: jit.Eager, Threshold: 20}}), T: t}
		if e.Stats().Unavailable != nil {
			t.Skip(e.Stats().Unavailable)
		}
		st := e.State(tycho.Config{})
		f := e.Run(st, hotLoop)
		for range 60 {
			_, err := f.Function().Call(t.Context())
			must(t, err)
		}
		before := e.Stats()
		twin, kept := m(e, st, tycho.Config{}, f)
		results, err := kept[0].Function().Call(t.Context())
		must(t, err)
		after, steps := e.Stats(), twin.Stats()
		if fmt.Sprint(results[0]) != "61000" || after.Compiled != before.Compiled || after.EagerDeopts != before.EagerDeopts || steps.NativeSteps < steps.Steps*9/10 {
			t.Errorf("%s: got %v in %d of %d native steps, with %+v after %+v", name, results, steps.NativeSteps, steps.Steps, after, before)
		}
		runtime.KeepAlive(st)
	}
}

func TestForksRunSideBySide(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{})
		f := e.Run(st, hotLoop)
		var group sync.WaitGroup
		for range 4 {
			_, kept := forked(t, st, f)
			group.Go(func() {
				if results, err := kept[0].Function().Call(t.Context()); err != nil || fmt.Sprint(results[0]) != "1000" {
					t.Error(results, err)
				}
			})
		}
		must(t, st.Close(t.Context()))
		group.Wait()
	})
}

func TestStateOfAPool(t *testing.T) {
	e := engines.Default(t)
	pool, err := e.NewPool(tycho.Config{}, func(st *tycho.State) error {
		_, err := st.Run(t.Context(), e.Program(`names = {} for i = 1, 9000 do names[i], names["k" .. i] = "name" .. i, i end`))
		return err
	})
	must(t, err)
	var twins []*tycho.State
	must(t, pool.Do(func(st *tycho.State) error {
		e.Run(st, `names[1] = "changed"`)
		for _, m := range moves {
			twin, _ := m(e, st, tycho.Config{})
			twins = append(twins, twin)
		}
		return nil
	}))
	runtime.GC()
	for _, twin := range twins {
		if got := fmt.Sprint(e.Run(twin, `collectgarbage() names.new = 1 return names[1] .. names[9000] .. names.k77`)); got != "changedname900077" {
			t.Error(got)
		}
	}
}

func TestFinalizersThatAreDueKeepTheirOrder(t *testing.T) {
	for name, m := range moves {
		var out strings.Builder
		e, cfg := engines.Default(t), tycho.Config{Stdout: &out}
		st := e.State(cfg)
		e.Run(st, `
			collectgarbage("stop")
			local meta = {__gc = function(o) print(o[1]) end}
			alive = setmetatable({"alive"}, meta)
			for i = 1, 3 do setmetatable({i}, meta) end`)
		s := testhooks.Isolate(st)
		must(t, s.Access(s.Collect)) // which runs no finalizer
		twin, _ := m(e, st, cfg)
		must(t, twin.Close(t.Context()))
		if out.String() != "3\n2\n1\nalive\n" {
			t.Errorf("%s: printed %q", name, out.String())
		}
	}
}

func TestConfigMayGrow(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{Globals: map[string]any{"level": 1, "removed": 2}})
	e.Run(st, `level, removed, taken = 5, nil, "script's"`)
	twin, _ := restored(e, saved(t, st), tycho.Config{
		Globals: map[string]any{"level": 1, "removed": 2, "taken": "host's", "added": func() int { return 7 }},
		Preload: map[string]any{"new": 8},
	})
	if got := fmt.Sprint(e.Run(twin, `return ("%s %s %s %s %s"):format(level, removed, taken, added(), require "new")`)); got != "5 nil script's 7 8" {
		t.Error(got)
	}
}

func TestStringsGoOnSharingTheirBytes(t *testing.T) {
	e, cfg := engines.Default(t), tycho.Config{Limits: api.Limits{Memory: 1 << 20}}
	st := e.State(cfg)
	e.Run(st, `past = {("x"):rep(50000)} for i = 2, 40 do past[i] = past[i - 1] .. i end local _ = past[40] .. ("s"):rep(3) .. "ecret"`)
	file := saved(t, st)
	if strings.Contains(string(file), "sssecret") {
		t.Error("the save has a string that has gone")
	}
	st, _ = restored(e, file, cfg)
	e.Run(st, `for i = 2, 40 do assert(past[i] == past[i - 1] .. i) end assert((past[40] .. "!"):sub(-3) == "40!")`)
}

func TestAForkInTheMemoryOfAClosedOneIsWhole(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{})
	e.Run(st, `for i = 1, 8000 do chain = {next = chain, name = "link " .. i, list = {i, {i}}} end`)
	for range 4 {
		twin, _ := forked(t, st)
		must(t, st.Close(t.Context()))
		st = twin
		e.Run(st, `
			for i = 1, 5000 do junk = {i, tostring(i)} end
			collectgarbage()
			local link = chain
			for i = 8000, 1, -1 do assert(link.name == "link " .. i and link.list[2][1] == i) link = link.next end`)
		must(t, vm.Verify(testhooks.Isolate(st).State))
	}
}

// A restored table has tombstones that only Go can find, and its queue must go on as in the original.
func TestQueueBesideRemovedStrings(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{})
	e.Run(st, `
		q = {[false] = true}
		for i = 1, 40 do q["key " .. i] = i end
		for i = 1, 40 do q["key " .. i] = nil end
		for i = 101, 110 do q[i] = i end
		for i = 101, 110 do q[i] = nil end
		collectgarbage()`)
	twin, _ := restored(e, saved(t, st), tycho.Config{})
	const goOn = `
		for i = 39, 1, -2 do q["key " .. i] = i end
		for i = 111, 5000 do q[i - 1] = nil q[i] = i end
		for i = 41, 1, -1 do q["key " .. i] = i end
		local pairsOf = {}
		for k, v in pairs(q) do pairsOf[#pairsOf + 1] = tostring(k) .. "=" .. tostring(v) end
		return table.concat(pairsOf, " ")`
	got, want := fmt.Sprint(e.Run(twin, goOn)), fmt.Sprint(e.Run(st, goOn))
	if got != want || !strings.HasSuffix(got, "key 40=40 5000=5000 key 41=41") {
		t.Errorf("the twin has %s\nand the original %s", got, want)
	}
}
