package tycho_test

import (
	"context"
	"iter"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

// counter returns a Go function whose iterators count, pause between items, and add to stopped.
func counter(pause time.Duration, stopped *atomic.Int32) map[string]any {
	return map[string]any{"count": func(ctx context.Context) iter.Seq[int] {
		return func(yield func(int) bool) {
			defer stopped.Add(1)
			for i := 1; ctx.Value("unset") == nil && yield(i); i++ {
				time.Sleep(pause)
			}
		}
	}}
}

const suspend = "co = coroutine.wrap(function() for x in count() do coroutine.yield(x) end end) return co()"

// collectUntil runs Go's collector until cleanups have made done true.
func collectUntil(done func() bool) {
	for !done() {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}

func TestDroppedStateStopsAnIteratorThatHoldsItsContext(t *testing.T) {
	var stopped atomic.Int32
	e := engines.Default(t)
	for range 5 {
		wantText(t, e.Run(e.State(tycho.Config{Globals: counter(0, &stopped)}), suspend), "1")
	}
	collectUntil(func() bool { return stopped.Load() == 5 })
}

func TestBubbleEndsWithIteratorsUnfinished(t *testing.T) {
	var stopped, freed atomic.Int32
	e := engines.Default(t)
	cfg := tycho.Config{Globals: counter(time.Millisecond, &stopped), Limits: api.Limits{Steps: 10_000}}
	kept := e.State(cfg)
	synctest.Test(t, func(t *testing.T) {
		e, start := engines.Engine{Engine: e.Engine, T: t}, time.Now()
		for _, st := range []*tycho.State{kept, e.State(cfg)} {
			runtime.AddCleanup(st, func(n int32) { freed.Add(n) }, 1)
			e.Run(st, "unused = count() "+suspend)
			wantText(t, e.Run(st, "return co()"), "2")
			wantIs(t, e.Fail(st, "for x in count() do while true do end end"), api.ErrSteps)
		}
		wantText(t, time.Since(start), "2ms") // the iterators sleep on the bubble's clock
	})
	wantText(t, stopped.Load(), "4")
	collectUntil(func() bool { return freed.Load() == 1 })
	if err := e.Fail(kept, "return co()"); !strings.Contains(err.Error(), "synctest") {
		t.Error(err)
	}
	wantText(t, e.Run(kept, "return unused()"), "1")
	synctest.Test(t, func(t *testing.T) {
		wantText(t, engines.Engine{Engine: e.Engine, T: t}.Run(kept, "return unused()"), "2")
	})
	wantIs(t, kept.Close(t.Context()), nil)
	wantText(t, stopped.Load(), "5")
}

func TestBubblesKeepTheirClock(t *testing.T) {
	e := engines.Default(t)
	pool := must(e.NewPool(tycho.Config{
		Limits:  api.Limits{Memory: 1 << 20},
		Globals: map[string]any{"drop": func(api.Table) {}, "hits": ffi.Ref(map[int]int{})},
	}, nil))
	// The dropped handles fill the State, which then asks for Go's collector.
	prog := e.Program("for i = 1, 30 do hits[1] = i drop{('x'):rep(1e5)} end for i = 1, 1e5 do end")
	use := func(t *testing.T) {
		wantIs(t, pool.Do(func(st *tycho.State) error {
			_, err := st.Run(t.Context(), prog)
			return err
		}), nil)
	}
	for range 2 {
		use(t)
		synctest.Test(t, func(t *testing.T) {
			start := time.Now()
			use(t)
			wantText(t, time.Since(start), "0s")
		})
	}
}
