package runaway_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/testing/difftest"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

// A saboteur is a State's Governor, for which memory runs out at one allocation.
type saboteur struct {
	heap.Governor
	s    *vm.State
	left int // allocations until that one
	// absurd makes it Lua's own "not enough memory", which only a large request gets.
	absurd bool
}

func (g *saboteur) strikes() bool {
	g.left--
	return g.left == 0
}

func (g *saboteur) Refilling() {
	if !g.absurd && g.strikes() {
		g.s.Limits.Memory = 1
	}
	g.Governor.Refilling()
}

func (g *saboteur) Reserve(size int64) {
	if strikes := g.strikes(); strikes && g.absurd {
		size = heap.MaxObject + 1
	} else if strikes {
		g.s.Limits.Memory = 1
	}
	g.Governor.Reserve(size)
}

type record struct {
	Name string
	Tags []string
}

func exhaustConfig() tycho.Config {
	return tycho.Config{Limits: api.Limits{Memory: api.Unlimited}, Globals: map[string]any{
		"records":  ffi.Ref(&[]record{{"a", []string{"x"}}}),
		"document": ffi.JSON(`{"list": [1, {"deep": "text"}], "name": "document"}`),
		"echo":     func(r record) record { return r },
		"call": func(ctx context.Context, f func(context.Context, string) (string, error)) (string, error) {
			return f(ctx, "from Go")
		},
	}}
}

// TestEveryAllocationMayFail runs each script of testdata once for each allocation
// that it makes. The scripts keep what they build in globals, for the verifier to see.
func TestEveryAllocationMayFail(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.lua")
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no scripts: %v", err)
	}
	for _, path := range paths {
		source, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, mode := range []difftest.Mode{difftest.Off, difftest.Eager} {
			t.Run(filepath.Base(path)+"/"+mode.Name, func(t *testing.T) {
				t.Parallel()
				mode.Unverified = true
				eng := mode.Engine()
				prog, err := eng.Compile(path, source)
				if err != nil {
					t.Fatal(err)
				}
				pool, err := eng.NewPool(exhaustConfig(), nil)
				if err != nil {
					t.Fatal(err)
				}
				runs, failures := 0, 0
				for _, absurd := range []bool{false, true} {
					for n, reached := 1, true; reached; n++ {
						attempt := func(st *tycho.State) (err error) {
							var failed bool
							if reached, failed, err = failAllocation(t.Context(), st, prog, n, absurd); failed {
								failures++
							}
							return err
						}
						// A Pool's State has a snapshot, which a failure must not damage either.
						st, err := eng.NewState(exhaustConfig())
						if err == nil {
							err = errors.Join(pool.Do(attempt), attempt(st))
						}
						if runs += 2; err != nil {
							t.Fatalf("failing allocation %d (absurd: %v): %v", n, absurd, err)
						}
					}
				}
				// What comes after the last safepoint is not noticed.
				if t.Logf("%d of %d runs failed", failures, runs); failures < runs*3/4 {
					t.Error("too few allocations failed")
				}
				if stats := eng.Stats(); mode.Name == difftest.Eager.Name && stats.Unavailable == nil && stats.Compiled == 0 {
					t.Error("nothing was compiled")
				}
			})
		}
	}
}

// failAllocation runs prog so that its nth allocation fails, if it has so many, and
// then without harm. It returns what is wrong with the State after either.
func failAllocation(ctx context.Context, st *tycho.State, prog *tycho.Program, n int, absurd bool) (reached, failed bool, err error) {
	s := testhooks.Isolate(st).State
	g := &saboteur{s.Heap.Governor, s, n, absurd}
	s.Poison, s.Heap.Governor = true, g
	s.Heap.ReportEachAllocation()
	_, err = st.Run(ctx, prog)
	s.Limits.Memory, s.Heap.Governor = 0, g.Governor
	reached, failed = g.left <= 0, err != nil
	// A script that catches Lua's error goes on to fail its own checks.
	if failed && !(reached && errors.Is(err, api.ErrMemory)) && !(reached && absurd && !strings.Contains(err.Error(), "panic")) {
		return reached, failed, err
	}
	if err := vm.Verify(s); err != nil {
		return reached, failed, err
	}
	if _, err := st.Run(ctx, prog); err != nil {
		return reached, failed, err
	}
	return reached, failed, vm.Verify(s)
}

func TestVerifierFindsDamage(t *testing.T) {
	for want, damage := range map[string]func(s *vm.State){
		"ends in a hole":   func(s *vm.State) { s.GetName(s.Globals, "t").Table().SetItem(1, vm.Value{}) },
		"left rooted":      func(s *vm.State) { s.Root(s.Globals.Value()) },
		"lost its padding": func(s *vm.State) { s.GetName(s.Globals, "s").Str().Len-- },
		"freed": func(s *vm.State) {
			s.Collect()
			s.GetName(s.Globals, "t").Table().SetItem(0, s.NewTable(60, 0).Value())
		},
		"its guard excludes": func(s *vm.State) { *s.GetName(s.Globals, "t").Table().Slot(0) = s.Globals.Value() },
		"cannot be found":    func(s *vm.State) { s.GetName(s.Globals, "key").Str().CachedHash ^= 1 << 20 },
		"outside its buffer": func(s *vm.State) { s.GetName(s.Globals, "co").Thread().SP += 4096 },
	} {
		eng := difftest.Off.Engine()
		st, err := eng.NewState(tycho.Config{})
		if err != nil {
			t.Fatal(err)
		}
		prog, err := eng.Compile("=objects", []byte(`
			t, s, key, co = {1, 2, only_here = 1}, ("x"):rep(9), ("k"):rep(99), coroutine.create(print)
			t[key] = true`))
		if err == nil {
			_, err = st.Run(t.Context(), prog)
		}
		if err != nil {
			t.Fatal(err)
		}
		s := testhooks.Isolate(st).State
		s.Poison = true
		damage(s)
		if err := vm.Verify(s); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("the verifier says %v, want %q", err, want)
		}
	}
}
