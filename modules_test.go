package tycho_test

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
	"github.com/tycho-lua/tycho/jit"
)

func withLib(text string) tycho.Config {
	return tycho.Config{Modules: fstest.MapFS{"lib.lua": {Data: []byte(text)}}}
}

// libUnit requires lib, which returns a function, in a new State.
func libUnit(e engines.Engine, cfg tycho.Config) *object.Unit {
	st := e.State(cfg)
	e.Run(st, `lib = require "lib"`)
	s := testhooks.Isolate(st)
	defer runtime.KeepAlive(st)
	return s.GetName(s.Globals, "lib").Closure().Proto().Unit
}

func TestModuleIsCompiledOnce(t *testing.T) {
	const lib = `return {work = function(n) local s = 0 for i = 1, n do s = s + i * i % 7 end return s end}`
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "lib.lua"), []byte(lib), 0o644); err != nil {
		t.Fatal(err)
	}
	onPath := tycho.Config{Grants: tycho.GrantFiles, Globals: map[string]any{"path": filepath.Join(dir, "?.lua")}}
	for name, cfg := range map[string]tycho.Config{"Modules": withLib(lib), "package.path": onPath} {
		e := engines.Engine{Engine: tycho.New(tycho.Options{JIT: jit.Options{Mode: jit.Eager}}), T: t}
		prog := e.Program(`package.path = path return require("lib").work(7000)`)
		for i := range 200 {
			if n, _ := must(e.State(cfg).Run(t.Context(), prog))[0].Int(); n != 14000 {
				t.Fatalf("%s: result is %d", name, n)
			}
			if i%50 == 0 {
				runtime.GC()
			}
		}
		if n := e.Stats().Compiled; n > 20 || n == 0 && e.Stats().Unavailable == nil {
			t.Errorf("%s: %d compilations for 200 States", name, n)
		}
	}
}

func TestChangedModuleIsSeenAtOnce(t *testing.T) {
	e := engines.Default(t)
	files := fstest.MapFS{"lib.lua": {}, "twin.lua": {}}
	pool := must(e.NewPool(tycho.Config{Modules: files}, nil))
	for _, version := range []string{"a", "b", "a"} {
		text := []byte(`return "` + version + `" .. select(2, pcall(function() error("") end))`)
		files["lib.lua"].Data, files["twin.lua"].Data = text, text
		err := pool.Do(func(st *tycho.State) error {
			got := e.Run(st, `return require("lib") .. require("twin")`).String()
			if want := version + "lib.lua:1: " + version + "twin.lua:1: "; got != want {
				t.Errorf("got %q, want %q", got, want)
			}
			return nil
		})
		wantIs(t, err, nil)
	}
}

func TestCachedModuleCostsTheSame(t *testing.T) {
	lib := "local function f() " + strings.Repeat("x = x + 1 ", 3000) + "end return f"
	for _, mode := range []jit.Mode{jit.Off, jit.Eager} {
		e := engines.Engine{Engine: tycho.New(tycho.Options{JIT: jit.Options{Mode: mode}}), T: t}
		prog := e.Program(`for _ = 1, 2 do kept = {kept, (require "lib")} package.loaded.lib = nil end
			collectgarbage() return collectgarbage("count")`)
		cost := func(memory int64) string {
			cfg := withLib(lib)
			cfg.Limits.Memory = memory
			st := e.State(cfg)
			results, err := st.Run(t.Context(), prog)
			return fmt.Sprint(results, err, st.Stats().Steps, st.Stats().PeakMemory)
		}
		// The first limit stops the compiler, and the second the linker.
		limits := []int64{512 << 10, 2 << 20, 64 << 20}
		var cold []string
		for _, limit := range limits {
			cold = append(cold, cost(limit))
		}
		for i, limit := range limits {
			if warm := cost(limit); warm != cold[i] || strings.Contains(warm, api.ErrMemory.Error()) != (i < 2) {
				t.Errorf("with %d bytes: %s at first, and then %s", limit, cold[i], warm)
			}
		}
	}
}

func TestStatesShareNoValuesOfAModule(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		plain := withLib(`local step = 1 return function() local s = 0 for _ = 1, 100 do s = s + step * scale end return s end`)
		plain.Globals = map[string]any{"scale": 1}
		debug, compat := plain, plain
		debug.Grants, compat.Compat51 = tycho.GrantDebug, true
		var group sync.WaitGroup
		for _, c := range []struct {
			cfg    tycho.Config
			change string
			want   int64
		}{
			{plain, "", 100}, {debug, "", 100}, {compat, "", 100}, {plain, "scale = 2", 200},
			{debug, "debug.setupvalue(f, 1, 3)", 300}, {compat, "setfenv(f, {scale = 4})", 400},
		} {
			prog := e.Program(`local f = require "lib" f() ` + c.change + ` return f()`)
			group.Go(func() {
				for range 5 {
					if got, _ := must(must(e.NewState(c.cfg)).Run(t.Context(), prog))[0].Int(); got != c.want {
						t.Errorf("after %q: got %d, want %d", c.change, got, c.want)
					}
				}
			})
		}
		if group.Wait(); libUnit(e, plain).UpvaluesMutable.Load() {
			t.Error("a State with a grant has slowed the module for those without")
		}
	})
}

func TestCachedBinaryModuleNeedsItsGrant(t *testing.T) {
	e := engines.Default(t)
	cfg := withLib(e.Run(e.State(tycho.Config{}), `return string.dump(function() return 7 end)`).String())
	granted := cfg
	granted.Grants = tycho.GrantBinaryChunks
	e.Run(e.State(granted), `assert(require "lib" == 7)`)
	if err := e.Fail(e.State(cfg), `require "lib"`); !strings.Contains(err.Error(), "the host does not allow them") {
		t.Error(err)
	}
}

func TestModuleLendsNoQuota(t *testing.T) {
	e := engines.Default(t)
	st, prog := e.State(withLib(`return function() end`)), e.Program(`lib = require "lib" own, loaded = function() end, load ""`)
	must(st.Run(t.Context(), prog))
	s := testhooks.Isolate(st)
	quota := func(name string) *object.Quota { return s.GetName(s.Globals, name).Closure().Proto().Unit.Quota }
	if quota("lib") == quota("own") || quota("loaded") != quota("own") {
		t.Error("the module and the program draw on one quota")
	}
}

func TestModuleCacheIsBounded(t *testing.T) {
	padding := "--" + strings.Repeat("x", 1<<20)
	before := goHeap()
	// The text of a module goes only after its cleanup has had a turn.
	settled := func(limit int64) (kept int64) {
		for range 100 {
			if kept = goHeap() - before; kept <= limit {
				break
			}
		}
		return kept
	}
	e := engines.Default(t)
	inUse := withLib("return function() end")
	first := libUnit(e, inUse)
	for i := range 64 {
		libUnit(e, withLib(fmt.Sprint("return function() end ", padding, i)))
	}
	if kept := settled(36 << 20); kept > 36<<20 {
		t.Errorf("the Engine keeps %d bytes of old modules", kept)
	}
	if libUnit(e, inUse) != first {
		t.Error("a module that is alive was compiled again")
	}
	if kept := settled(2 << 20); kept > 2<<20 {
		t.Errorf("%d bytes outlive the Engine", kept)
	}
}

// BenchmarkRequire has each call of a Pool get a module of 100 small functions, from
// require or from its own chunk.
func BenchmarkRequire(b *testing.B) {
	lib := "local M = {}\n"
	for i := range 100 {
		lib += fmt.Sprintf("function M.f%d(a, b) if a > b then return a - b + %[1]d end return a * b end\n", i)
	}
	for name, text := range map[string]string{"require": `return require("lib").f1(2, 3)`, "inline": lib + "return M.f1(2, 3)"} {
		b.Run(name, func(b *testing.B) {
			e := engines.Default(b)
			pool, prog := must(e.NewPool(withLib(lib+"return M"), nil)), e.Program(text)
			for b.Loop() {
				if err := pool.Do(func(st *tycho.State) error { _, err := st.Run(b.Context(), prog); return err }); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
