package difftest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"runtime"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

type link struct {
	N    int
	Next *link
}

// runIterating runs src with iterators that call each before they yield. It returns what a host can
// observe, and how many loop bodies ran on an iterator's goroutine.
func runIterating(t *testing.T, ctx context.Context, m Mode, src string, each func(i int)) (outcome string, bodies int64, err error) {
	t.Helper()
	script, shared, stopped := goroutine.Current(), &link{}, 0
	upTo := func(n int) iter.Seq[int] {
		return func(yield func(int) bool) {
			defer func() {
				if r := recover(); r != nil {
					panic(fmt.Sprint("through the iterator: ", r))
				}
			}()
			for i := 1; i <= n; i++ {
				if each(i); !yield(i + shared.N) {
					if ctx.Err() == nil {
						stopped++
					}
					return
				}
			}
		}
	}
	eng := m.Engine()
	prog, err := eng.Compile("=loop", []byte(src))
	if err != nil {
		t.Fatal(err)
	}
	st, err := eng.NewState(tycho.Config{Limits: api.Limits{Memory: 4 << 20, Steps: 1e6}, Globals: map[string]any{
		"shared": ffi.Ref(shared), "upTo": upTo,
		"onScript": func() bool { return goroutine.Current() == script },
		"texts": func(n int) iter.Seq2[int, string] {
			return func(yield func(int, string) bool) {
				upTo(n)(func(i int) bool { return yield(i, strings.Repeat("x", i%7+i/3000*(8<<20))) })
			}
		},
		"links": func(n int) iter.Seq[*link] {
			return func(yield func(*link) bool) {
				upTo(n)(func(i int) bool { return yield(&link{i, &link{N: -2 * i}}) })
			}
		},
	}})
	if err != nil {
		t.Fatal(err)
	}
	results, err := st.Run(ctx, prog)
	outcome, bodies = fmt.Sprint(results, err), testhooks.Isolate(st).Stats().Bodies
	if err == nil {
		outcome += fmt.Sprint(" ", st.Stats().Steps, " steps, ", stopped, " stopped")
	}
	if err := st.Close(t.Context()); err != nil {
		t.Error(err)
	}
	return outcome, bodies, err
}

func TestIteratorRunsTheBodyAsTheScriptWould(t *testing.T) {
	needJIT(t)
	for name, c := range map[string]struct{ src, want string }{
		"sum":    {`local s = 0 for i in upTo(2000) do s = s + i end return s`, "[2001000]"},
		"turns":  {`local s = 0 for i in upTo(2000) do shared.N = i % 5 s = s + i end return s`, "[2003000]"},
		"break":  {`for i in upTo(2000) do if i == 1500 then return i end end`, "[1500]"},
		"error":  {`return pcall(function() for i in upTo(2000) do local _ = 1 // (1500 - i) end end)`, "attempt to divide by zero"},
		"host":   {`local s = 0 for i in upTo(2000) do if i % 10 == 0 and onScript() then s = s + 1 end end return s`, "[200]"},
		"nested": {`local s = 0 for i in upTo(60) do for j in upTo(i) do s = s + j end end return s`, "[37820]"},
		"zipped": {`local a, b, s = upTo(2000), upTo(2000), 0 for i in a do s = s + i * b() end return s`, "[2668667000]"},
		"yield": {`local s = 0 for i in coroutine.wrap(function() for i in upTo(2000) do coroutine.yield(i) end end) do s = s + i end
			return s`, "[2001000]"},
		"allocating": {`local t = {} for i, s in texts(2000) do t[i % 9] = {s .. i} end return t[2][1]`, "[xxxxx2000]"},
		"borrowed":   {`local s, last = 0, shared for l in links(2000) do s, last = s + last.N + l.N, l.Next end return s`, "[-1997000]"},
		"steps":      {`for i in upTo(1e9) do end`, "step limit"},
		"memory":     {`for i, s in texts(4000) do end`, "memory"},
	} {
		t.Run(name, func(t *testing.T) {
			collect := func(i int) {
				if i%500 == 0 && i < 5000 {
					runtime.GC()
				}
			}
			want, _, _ := runIterating(t, t.Context(), Off, c.src, collect)
			if !strings.Contains(want, c.want) || strings.Contains(want, "through the iterator") {
				t.Errorf("the interpreter gives %s, want %s", want, c.want)
			}
			for _, m := range []Mode{Warm, StressGC} {
				if got, bodies, _ := runIterating(t, t.Context(), m, c.src, collect); got != want || bodies == 0 {
					t.Errorf("%s gives %s with %d bodies on the iterator's goroutine, want %s", m.Name, got, bodies, want)
				}
			}
		})
	}
}

func TestIteratorThatRunsTheBodyEndsWithTheContext(t *testing.T) {
	needJIT(t)
	for round := range 40 {
		ctx, cancel := context.WithCancel(t.Context())
		release := make(chan struct{})
		if round%2 == 0 {
			close(release)
		}
		// The iterator blocks until the State is closed, or else races with the context.
		_, bodies, err := runIterating(t, ctx, Warm, `for i in upTo(1e9) do end`, func(i int) {
			if i == 1000+round {
				cancel()
				<-release
			}
		})
		if !errors.Is(err, context.Canceled) || bodies < 900 {
			t.Errorf("error is %v after %d bodies", err, bodies)
		}
		if round%2 != 0 {
			close(release)
		}
	}
}
