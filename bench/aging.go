package main

import (
	"context"
	"fmt"
	"io"
	"runtime"
	"text/tabwriter"
	"time"

	lua "github.com/tycho-lua/tycho"
)

// passingProgram is what comes and goes. Its names and keys are new each time.
const passingProgram = `
local set = {}
set["user" .. %[1]d] = true
global%[1]d = {rule%[1]d = 1, a = 1, b = 1, c = 1, d = 1, e = 1, f = 1, g = 1, h = 1, i = 1}
point = {px = "text", py = set}`

// newPrograms are compiled anew for each measurement.
var newPrograms = []string{`
local function add(a, b) return {px = a.px + b.px, py = a.py + b.py} end
local p, d = {px = 0, py = 0}, {px = 1, py = 2}
for i = 1, 2e7 do p = add(p, d) end`, `
local rows, sum = {}, 0
for i = 1, 100 do
  rows[i] = {}
  for j, key in ipairs{"price", "count", "weight"} do rows[i][key] = j end
end
for _ = 1, 1e5 do
  for i = 1, #rows do local r = rows[i] sum = sum + r.price * r.count + r.weight end
end`}

// measureAging prints how new code runs on an Engine that has seen more and more Programs,
// against a fresh one. The two take turns, and the best run of each counts.
func measureAging(ctx context.Context, o options, out io.Writer) error {
	ages := []int{0, 1000, 10_000, 100_000}
	if o.small {
		ages = ages[:2]
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "Programs dropped\trecords, x fresh\tcomputed keys, x fresh\tGo heap MB\tshapes\trefused")
	aged, dropped := lua.New(lua.Options{}), 0
	for _, age := range ages {
		for ; dropped < age; dropped++ {
			if _, err := timeProgram(ctx, aged, fmt.Sprintf(passingProgram, dropped)); err != nil {
				return err
			}
		}
		fmt.Fprint(w, age)
		for _, src := range newPrograms {
			best := [2]time.Duration{time.Hour, time.Hour}
			for range 3 * o.runs {
				for i, engine := range []*lua.Engine{lua.New(lua.Options{}), aged} {
					took, err := timeProgram(ctx, engine, src)
					if err != nil {
						return err
					}
					best[i] = min(best[i], took)
				}
			}
			fmt.Fprintf(w, "\t%.2f", best[1].Seconds()/best[0].Seconds())
		}
		var m runtime.MemStats
		for range 4 { // cleanups let go of things a cycle late
			runtime.GC()
			time.Sleep(10 * time.Millisecond)
		}
		runtime.ReadMemStats(&m)
		stats := aged.Stats()
		fmt.Fprintf(w, "\t%.1f\t%d\t%d\n", float64(m.HeapAlloc)/1e6, stats.Shapes, stats.ShapesRefused)
	}
	return w.Flush()
}

// timeProgram runs src in a new State, and returns the CPU time of the process meanwhile.
func timeProgram(ctx context.Context, engine *lua.Engine, src string) (time.Duration, error) {
	prog, err := engine.Compile("script.lua", []byte("local start = os.clock() do "+src+" end return os.clock() - start"))
	if err != nil {
		return 0, err
	}
	st, err := engine.NewState(lua.Config{})
	if err != nil {
		return 0, err
	}
	results, err := st.Run(ctx, prog)
	if err != nil {
		return 0, err
	}
	seconds, _ := results[0].Float()
	return time.Duration(seconds * float64(time.Second)), nil
}
