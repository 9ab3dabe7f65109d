// Package boundary times single operations on Go data and Go functions, each in a hot loop
// over thousands of entities. The same Lua source runs on the host's data, on tables that
// have the same data, and in gopher-lua with bindings written by hand.
package boundary

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/bench/cputime"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/jit"
)

// A contender makes new data for a row, and returns the function that makes one pass over it.
type contender struct {
	name    string
	prepare func(r row) (pass func() float64)
}

// The positions in contenders.
const (
	bound = iota
	tables
	plainGo
	gopherLua
	boundInterpreted
)

var contenders = [...]contender{
	bound: {"tycho", func(r row) func() float64 { return tychoPass(jit.Auto, hostGlobals(), r.source) }},
	tables: {"tables", func(r row) func() float64 {
		return tychoPass(jit.Auto, map[string]any{"population": population, "neighbours": neighbours}, tablesSource, r.source)
	}},
	plainGo: {"go", func(r row) func() float64 {
		w := newWorld()
		return func() float64 { return r.plain(w) }
	}},
	gopherLua:        {"gopher-lua", func(r row) func() float64 { return gopherPass(r.source) }},
	boundInterpreted: {"jit.Off", func(r row) func() float64 { return tychoPass(jit.Off, hostGlobals(), r.source) }},
}

func hostGlobals() map[string]any {
	w := newWorld()
	entities := []*Entity(w)
	return map[string]any{"entities": ffi.Ref(&entities), "lerp": lerp, "all": w.All}
}

// tychoPass runs the sources in one State, and returns the function that the last returns.
func tychoPass(mode jit.Mode, globals map[string]any, sources ...string) func() float64 {
	eng := tycho.New(tycho.Options{JIT: jit.Options{Mode: mode}, Types: []ffi.TypeSpec{
		ffi.Type[Vec](map[string]any{"__add": Vec.Add, "__mul": Vec.Scale}),
	}})
	st := must(eng.NewState(tycho.Config{Globals: globals, Limits: api.Limits{Steps: 100_000_000, Memory: 64 << 20}}))
	ctx := context.Background()
	var results []api.Value
	for _, source := range sources {
		results = must(st.Run(ctx, must(eng.Compile("bench.lua", []byte(source)))))
	}
	pass := must(ffi.As[func(context.Context, float64) (float64, error)](results[0]))
	return func() float64 { return must(pass(ctx, dt)) }
}

// A cost is that of one operation, with its turn of the loop.
type cost struct{ cpu, wall, allocations float64 }

const warmUp, sampleTime = 60 * time.Millisecond, 20 * time.Millisecond

func sample(pass func() float64, passes int) cost {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	start, used := time.Now(), cputime.Used()
	for range passes {
		pass()
	}
	cpu, wall := cputime.Used()-used, time.Since(start)
	runtime.ReadMemStats(&after)
	n := float64(passes * population)
	return cost{float64(cpu) / n, float64(wall) / n, float64(after.Mallocs-before.Mallocs) / n}
}

// warm lets the compiler finish, and returns how many passes take about sampleTime.
func warm(pass func() float64) int {
	for start := cputime.Used(); cputime.Used()-start < warmUp; {
		pass()
		runtime.Gosched()
	}
	return 1 + int(float64(sampleTime)/max(sample(pass, 4).cpu*population, 1000))
}

// measure lets the contenders take turns, and returns the median sample of each.
func (r row) measure(rounds int) (costs [len(contenders)]cost) {
	var passes [len(contenders)]func() float64
	var counts [len(contenders)]int
	var samples [len(contenders)][]cost
	for i, c := range contenders {
		passes[i] = c.prepare(r)
		counts[i] = warm(passes[i])
	}
	for range rounds {
		runtime.GC()
		for i, pass := range passes {
			samples[i] = append(samples[i], sample(pass, counts[i]))
		}
	}
	for i := range costs {
		slices.SortFunc(samples[i], func(a, b cost) int { return cmp.Compare(a.cpu, b.cpu) })
		costs[i] = samples[i][rounds/2]
	}
	return costs
}

// Run measures each row whose name wanted accepts, and prints a table.
func Run(ctx context.Context, out io.Writer, wanted func(name string) bool, rounds int) error {
	fmt.Fprintf(out, "%s/%s, %d CPUs, %s; nanoseconds of CPU time for each operation, median of %d samples\n\n",
		runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), rounds)
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(w, "\ttycho\t(wall)\tallocations\ttables\tgo\tgopher-lua\tjit.Off\tx tables\ttarget\t\n")
	var logs, counted float64
	var slower []string
	for _, r := range rows {
		if ctx.Err() != nil || !wanted(r.name) {
			continue
		}
		c := r.measure(rounds)
		ratio, target := c[bound].cpu/c[tables].cpu, ""
		if r.target > 0 {
			logs, counted = logs+math.Log(ratio), counted+1
			target = fmt.Sprintf("%.1fx, %g ns", r.target/r.onTables, r.target)
		}
		if c[bound].cpu > c[gopherLua].cpu {
			slower = append(slower, r.name)
		}
		fmt.Fprintf(w, "%-16s\t%.1f\t%.1f\t%.2f\t%.1f\t%.1f\t%.0f\t%.0f\t%.1fx\t%s\t\n", r.name, c[bound].cpu, c[bound].wall, c[bound].allocations,
			c[tables].cpu, c[plainGo].cpu, c[gopherLua].cpu, c[boundInterpreted].cpu, ratio, target)
	}
	if err := w.Flush(); err != nil {
		return err
	}
	if counted > 0 {
		fmt.Fprintf(out, "\nGeometric mean of the %g rows with a target: %.1fx tables (target: 5x or less)\n", counted, math.Exp(logs/counted))
	}
	fmt.Fprintf(out, "Slower than gopher-lua: %d %v (target: none)\n", len(slower), slower)
	return ctx.Err()
}

func must[T any](x T, err error) T {
	check(err)
	return x
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
