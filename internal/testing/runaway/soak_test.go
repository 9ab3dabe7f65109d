package runaway_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io/fs"
	"iter"
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/jit"
)

var cycles = flag.Int("cycles", 800, "cycles of the soak; the long form has 100000")

// tenant is a script that differs in each cycle. It uses all that a State or an
// Engine has to give back: code, shapes, modules, loaded chunks, coroutines, handles and goroutines.
const tenant = `
local seed = %[1]d
local scale = load("return function(x) return x * " .. seed %% 7 .. " end")()
local record = require("module%[1]d")
local function point(i) return {x = i, field%[1]d = "tenant %[1]d"} end
global%[1]d = {["key" .. seed] = record}
return function(rounds)
	local sum = 0
	for i = 1, rounds do
		sum = sum + scale(point(i).x)
		if i == rounds // 2 then halfway() end
	end
	coroutine.wrap(function() for _ in numbers() do coroutine.yield() end end)()
	keep(setmetatable({}, {__gc = point}))
	return sum
end`

const tenantRounds = 600

type cancelKey struct{}

// modules has a module of every name, each with a field of its own.
type modules struct{}

func (modules) Open(path string) (fs.File, error) {
	name, _, _ := strings.Cut(path, ".")
	return fstest.MapFS{path: {Data: fmt.Appendf(nil, "return {%s = true, x = 'text', y = {}}", name)}}.Open(path)
}

var tenantConfig = tycho.Config{Limits: api.Limits{Memory: 4 << 20, Steps: 1e6}, Modules: modules{}, Globals: map[string]any{
	"halfway": func(ctx context.Context) {
		if cancel, ok := ctx.Value(cancelKey{}).(context.CancelFunc); ok {
			cancel()
		}
	},
	"numbers": func() iter.Seq[int] { return slices.Values([]int{1, 2, 3}) },
	"keep":    func(api.Table) {},
}}

// configFor returns tenantConfig with a global whose name is new.
func configFor(n int) tycho.Config {
	cfg := tenantConfig
	cfg.Globals = maps.Clone(cfg.Globals)
	cfg.Globals[fmt.Sprint("setting", n)] = n
	return cfg
}

// A host is what lasts through the soak.
type host struct {
	engine *tycho.Engine
	pool   *tycho.Pool
}

// cycle compiles a tenant, runs it hot in one of the ways that there are, and drops it.
func (h host) cycle(ctx context.Context, n int, random *rand.Rand) error {
	prog, err := h.engine.Compile("tenant.lua", fmt.Appendf(nil, tenant, n))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	switch random.IntN(4) {
	case 0:
		defer time.AfterFunc(time.Duration(random.IntN(500))*time.Microsecond, cancel).Stop()
	case 1:
		ctx = context.WithValue(ctx, cancelKey{}, cancel)
	}

	var sum int64
	run := func(st *tycho.State) error {
		results, err := st.Run(ctx, prog)
		if err == nil {
			results, err = results[0].Function().Call(ctx, tenantRounds)
		}
		if err == nil {
			sum, _ = results[0].Int()
		}
		return err
	}
	switch way := random.IntN(4); way {
	case 0:
		err = h.pool.Do(run)
	case 1:
		var rule func(context.Context, int) (int64, error)
		if rule, err = tycho.Prepare[int, int64](ctx, prog, tenantConfig); err == nil {
			sum, err = rule(ctx, tenantRounds)
		}
	default:
		var st *tycho.State
		if st, err = h.engine.NewState(configFor(n)); err != nil {
			return err
		}
		if err = run(st); way == 2 {
			defer st.Close(ctx)
		}
	}
	if want := int64(n % 7 * tenantRounds * (tenantRounds + 1) / 2); err == nil && sum != want {
		return fmt.Errorf("sum is %d, want %d", sum, want)
	}
	return err
}

// A speed is what a newcomer's run comes to, in counts that no clock affects.
type speed struct{ nativeSteps, allocated, compiled, deopts int64 }

// newcomer uses the tenants' field names with other types. Its records are never allocated,
// and its rows have no hash part, unless they are refused shapes.
const newcomer = `
local function add(a, b) return {x = a.x + b.x, y = a.y + b.y} end
local p, rows = {x = 0, y = 0}, {}
for i = 1, 50 do
	rows[i] = {}
	for _, key in ipairs{"x", "y"} do rows[i][key] = i end
end
for i = 1, 5000 do p = add(p, rows[i % 50 + 1]) end`

// speedOf runs a newcomer. The engine must be idle, and compile without a queue.
func speedOf(t *testing.T, engine *tycho.Engine) speed {
	e, before := engines.Engine{Engine: engine, T: t}, engine.Stats()
	st := e.State(tycho.Config{})
	start := st.Stats().AllocatedBytes
	e.Run(st, newcomer)
	after := engine.Stats()
	return speed{st.Stats().NativeSteps, st.Stats().AllocatedBytes - start, after.Compiled - before.Compiled,
		after.EagerDeopts + after.LazyDeopts - before.EagerDeopts - before.LazyDeopts}
}

// A level is what the process holds.
type level struct {
	heap, code, shapes int64
	goroutines         int
}

func measure(hosts []host) (l level) {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	for _, h := range hosts {
		l.code += h.engine.Stats().CodeBytes
		l.shapes = max(l.shapes, h.engine.Stats().Shapes)
	}
	l.heap, l.goroutines = int64(m.HeapAlloc)+heap.Mapped(), runtime.NumGoroutine()
	return l
}

// settle returns the level once the compiler and the cleanups have caught up, or
// have had ample time to.
func settle(hosts []host, goroutines int) level {
	for start, calm := time.Now(), 0; ; time.Sleep(time.Millisecond) {
		l := measure(hosts)
		if l.code == 0 && l.goroutines <= goroutines {
			calm++
		}
		if calm == 3 || time.Since(start) > 20*time.Second {
			return l
		}
	}
}

func TestSoak(t *testing.T) {
	const workers, stages = 8, 5
	var hosts []host
	for _, mode := range []jit.Mode{jit.Auto, jit.Eager} {
		engine := tycho.New(tycho.Options{JIT: jit.Options{Mode: mode, Threshold: 50}})
		pool, err := engine.NewPool(tenantConfig, nil)
		if err != nil {
			t.Fatal(err)
		}
		hosts = append(hosts, host{engine, pool})
	}
	goroutines := runtime.NumGoroutine()
	var first level
	fresh := speedOf(t, hosts[1].engine)
	for stage := range stages {
		var wg sync.WaitGroup
		var cancelled [workers]int
		for w := range workers {
			wg.Go(func() {
				random := rand.New(rand.NewPCG(uint64(stage), uint64(w)))
				for n := *cycles*stage/stages + w; n < *cycles*(stage+1)/stages; n += workers {
					if err := hosts[random.IntN(len(hosts))].cycle(t.Context(), n, random); errors.Is(err, context.Canceled) {
						cancelled[w]++
					} else if err != nil {
						t.Errorf("cycle %d: %v", n, err)
					}
				}
			})
		}
		wg.Wait()
		busy, l := measure(hosts), settle(hosts, goroutines)
		t.Logf("after %6d cycles: heap %5d KiB, code %d KiB, %d shapes, %d goroutines (before settling: %d KiB, %d KiB, %d)",
			*cycles*(stage+1)/stages, l.heap>>10, l.code>>10, l.shapes, l.goroutines, busy.heap>>10, busy.code>>10, busy.goroutines)
		if stage == 0 {
			first = l
		}
		// A cycle that leaked its Program alone would add 10 KiB. The shapes of the host's
		// names go a few hundred at a time, and each Engine keeps its last 1,024 modules.
		modules := int64(min(*cycles*(stage+1)/stages, 1024*len(hosts)))
		if l.heap > first.heap+2<<20+modules*4<<10 || l.shapes > 700+2*modules || l.code > 0 || l.goroutines > goroutines {
			t.Fatalf("the level is %+v, after %+v at first", l, first)
		}
		if aged := speedOf(t, hosts[1].engine); aged != fresh {
			t.Errorf("a new Program comes to %+v, and in a fresh Engine to %+v", aged, fresh)
		}
		if slices.Max(cancelled[:]) == 0 {
			t.Error("no cycle was cancelled")
		}
	}
	for _, h := range hosts {
		stats := h.engine.Stats()
		t.Logf("compiled %d functions and loops", stats.Compiled)
		if stats.ShapesRefused > 0 {
			t.Errorf("%d shapes were refused", stats.ShapesRefused)
		}
		if stats.Unavailable == nil && (stats.Compiled < int64(*cycles/100) || fresh.nativeSteps < 5000) {
			t.Error("the tenants did not run hot")
		}
	}
}
