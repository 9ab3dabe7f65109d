// Package embedding times what hosts spend their time on besides scripts: setting
// up States, converting values and crossing between Go and Lua.
package embedding

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"slices"
	"text/tabwriter"
	"time"
)

// A job is one piece of work, as each contender does it. The first is Tycho.
type job struct {
	name       string
	contenders []contender
	targets    []target
}

type contender struct {
	name string
	// prepare returns a function that does the work n times, and panics if the result is wrong.
	prepare func() func(n int)
}

// A cost is that of doing the work once.
type cost struct{ nanoseconds, allocations, bytes float64 }

// A target judges Tycho's cost, which is under the name ours.
type target func(costs map[string]cost) (figure, goal string, met bool)

const ours = "tycho"

func speed(peer string, least float64) target {
	return func(costs map[string]cost) (string, string, bool) {
		ratio := costs[peer].nanoseconds / costs[ours].nanoseconds
		return fmt.Sprintf("%.2fx the speed of %s", ratio, peer), fmt.Sprintf("%gx or more", least), ratio >= least
	}
}

func within(peer string, most float64) target {
	return func(costs map[string]cost) (string, string, bool) {
		ratio := costs[ours].nanoseconds / costs[peer].nanoseconds
		return fmt.Sprintf("%.2fx the time of %s", ratio, peer), fmt.Sprintf("%gx or less", most), ratio <= most
	}
}

func noAllocation(costs map[string]cost) (string, string, bool) {
	n := costs[ours].allocations
	return fmt.Sprintf("%.2f Go allocations", n), "none", n < 0.005
}

func size(most float64) target {
	return func(costs map[string]cost) (string, string, bool) {
		n := costs[ours].bytes
		return fmt.Sprintf("%.0f bytes", n), fmt.Sprintf("%g or less", most), n <= most
	}
}

func jobs() []job {
	return []job{
		hotRule(), rulesInTurn(), loadRule(), rulesOnJSON(), rulesInParallel(), nestedRule(),
		structRule(), jsonRule(), luaCallsGo(), goCallsLua(), goCallsHandler(), entityUpdate(), newState(), coroutines(), parallelRule(),
	}
}

const sampleTime = 40 * time.Millisecond

func sample(work func(int), n int) cost {
	var before, after runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&before)
	start := time.Now()
	work(n)
	elapsed := time.Since(start)
	runtime.ReadMemStats(&after)
	return cost{
		float64(elapsed) / float64(n),
		float64(after.Mallocs-before.Mallocs) / float64(n),
		float64(after.TotalAlloc-before.TotalAlloc) / float64(n),
	}
}

// measure lets the contenders take turns, and returns the median sample of each.
func (j job) measure(rounds int) map[string]cost {
	works, counts := make([]func(int), len(j.contenders)), make([]int, len(j.contenders))
	for i, c := range j.contenders {
		works[i], counts[i] = c.prepare(), 2
		for sample(works[i], counts[i]).nanoseconds*float64(counts[i]) < float64(sampleTime) {
			counts[i] *= 2
		}
	}
	samples := make([][]cost, len(works))
	for range rounds {
		for i, work := range works {
			samples[i] = append(samples[i], sample(work, counts[i]))
		}
	}
	costs := map[string]cost{}
	for i, c := range j.contenders {
		slices.SortFunc(samples[i], func(a, b cost) int { return int(1000 * (a.nanoseconds - b.nanoseconds)) })
		costs[c.name] = samples[i][rounds/2]
	}
	return costs
}

// Run measures each job whose name wanted accepts, and prints its figures and targets.
func Run(ctx context.Context, out io.Writer, wanted func(name string) bool, rounds int) error {
	fmt.Fprintf(out, "%s/%s, %d CPUs, %s; median of %d samples\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), rounds)
	for _, j := range jobs() {
		if ctx.Err() != nil || !wanted(j.name) {
			continue
		}
		fmt.Fprintf(out, "\n%s\n", j.name)
		costs, w := j.measure(rounds), tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
		for _, c := range j.contenders {
			x := costs[c.name]
			fmt.Fprintf(w, "%-22s\t%.1f ns\t%.1f allocations\t%.0f bytes\t\n", c.name, x.nanoseconds, x.allocations, x.bytes)
		}
		if err := w.Flush(); err != nil {
			return err
		}
		for _, judge := range j.targets {
			figure, goal, met := judge(costs)
			fmt.Fprintf(out, "  %-6s  %s (target: %s)\n", map[bool]string{true: "met", false: "MISSED"}[met], figure, goal)
		}
	}
	return ctx.Err()
}

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func expect[T comparable](got, want T) {
	if got != want {
		panic(fmt.Sprintf("result is %v, want %v", got, want))
	}
}
