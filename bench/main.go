// Command bench times the programs in workloads/ on Tycho and its peers. From the repository's root:
//
//	go run -C bench .
//	go run -C bench . -engines tycho,lua54,luajit -workloads 'nbody|json' -runs 5
//	go run -C bench . -real /path/to/libraries
//	go run -C bench . -real /path/to/libraries -small
//	go run -C bench . -cliffs
//	go run -C bench . -idioms
//	go run -C bench . -load
//	go run -C bench . -kernels
//	go run -C bench . -loops
//	go run -C bench . -embedding
//	go run -C bench . -boundary -workloads 'string|map'
//	go run -C bench . -frames
//	go run -C bench . -saving
//	go run -C bench . -limits
//	go run -C bench . -aging
//	go run -C bench . -engines tycho,tycho-limited
//	go run -C bench . -engines tycho,tycho-5.1
//
// Every run is a fresh process, so start-up and warm-up count. Engines take turns, so that a change
// in the machine's load falls on all of them. The exit status is 1 if any run fails or prints the
// wrong output.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/tycho-lua/tycho/bench/boundary"
	"github.com/tycho-lua/tycho/bench/embedding"
	"github.com/tycho-lua/tycho/bench/loops"
	"github.com/tycho-lua/tycho/bench/saving"
	"github.com/tycho-lua/tycho/internal/testing/workload"
)

// root is the repository's root, as seen from this module's directory.
const root = ".."

type options struct {
	workloads, engines   string
	runs                 int
	oneThread, small     bool
	embedding, frames    bool
	saving               bool
	limits, aging        bool
	boundary             bool
	timeout              time.Duration
	tycho, lua54, luajit string
	real                 string
	cliffs, load         bool
	idioms               bool
	kernels, loops       bool
	svg                  string
}

func main() {
	var o options
	flag.StringVar(&o.workloads, "workloads", "", "run the workloads that match this `regexp`, or \"core\" for the 16 core ones")
	flag.StringVar(&o.engines, "engines", strings.Join(defaultEngines, ","), "comma-separated `list`; there are also "+strings.Join(otherEngines, ", "))
	flag.IntVar(&o.runs, "runs", 3, "runs of each workload on each engine; the median is reported")
	flag.BoolVar(&o.oneThread, "one-thread", false, "run the engines with GOMAXPROCS=1")
	flag.BoolVar(&o.small, "small", false, "use the 20 ms sizes of the workloads, or a twentieth of the work of the real programs")
	flag.StringVar(&o.real, "real", "", "time real programs instead, whose libraries are in this `folder`; real/SOURCES.tsv lists them")
	flag.BoolVar(&o.cliffs, "cliffs", false, "time the programs in cliffs/ instead, each of which passes a fixed size in the engine")
	flag.BoolVar(&o.load, "load", false, "time the programs in load/ instead, which compile large and small chunks, on Tycho and Lua 5.4")
	flag.BoolVar(&o.idioms, "idioms", false, "time the everyday idioms of idioms.lua instead, side by side; -workloads picks among them")
	flag.BoolVar(&o.kernels, "kernels", false, "time the programs in kernels/ instead, which are classic algorithms over arrays")
	flag.BoolVar(&o.loops, "loops", false, "time loops over arrays of numbers instead, beside the same loops in Go")
	flag.BoolVar(&o.embedding, "embedding", false, "time States, rules, calls and bound Go values instead, in this process; -workloads picks among them")
	flag.BoolVar(&o.boundary, "boundary", false, "time single operations on Go data and Go functions instead, beside tables, Go and gopher-lua; -workloads picks among them")
	flag.BoolVar(&o.frames, "frames", false, "time the frames of a loop over 100 MB of live data instead, on Tycho and Lua 5.4")
	flag.BoolVar(&o.saving, "saving", false, "time Save, Restore and Fork instead, beside a JSON round trip and a deep copy")
	flag.BoolVar(&o.limits, "limits", false, "measure how far runaway scripts get past deadlines and memory limits instead; -workloads picks among them")
	flag.BoolVar(&o.aging, "aging", false, "time new code on an Engine that has run and dropped up to 100,000 Programs instead")
	flag.DurationVar(&o.timeout, "timeout", 2*time.Minute, "limit for one run")
	flag.StringVar(&o.tycho, "tycho", "", "`path` of tycho (default: build ../cmd/tycho)")
	flag.StringVar(&o.lua54, "lua54", "", "`path` of Lua 5.4 (default: $LUA54, or lua5.4, lua54 or lua on PATH)")
	flag.StringVar(&o.luajit, "luajit", "", "`path` of LuaJIT (default: luajit on PATH)")
	flag.StringVar(&o.svg, "svg", "", "also draw a chart in this `file`")
	flag.Parse()

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	if err := bench(ctx, o); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func bench(ctx context.Context, o options) error {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; choose workloads with -workloads", flag.Arg(0))
	}
	if o.runs < 1 {
		return fmt.Errorf("-runs is %d, want 1 or more", o.runs)
	}
	if name := os.Getenv(hoardVariable); name != "" {
		return hoard(ctx, name)
	}
	if o.loops {
		return loops.Run(ctx, os.Stdout, 50_000_000, o.runs)
	}
	if o.saving {
		return saving.Run(ctx, os.Stdout, 10_000, o.runs)
	}
	if o.aging {
		return measureAging(ctx, o, os.Stdout)
	}
	if o.limits {
		return measureLimits(ctx, o, os.Stdout)
	}
	if o.embedding || o.boundary {
		wanted, err := regexp.Compile(o.workloads)
		if err != nil {
			return fmt.Errorf("-workloads: %w", err)
		}
		if o.boundary {
			return boundary.Run(ctx, os.Stdout, wanted.MatchString, o.runs)
		}
		return embedding.Run(ctx, os.Stdout, wanted.MatchString, 3*o.runs)
	}
	if (o.frames || o.load) && o.engines == strings.Join(defaultEngines, ",") {
		o.engines = tycho + "," + lua54
	}
	if (o.real != "" || o.cliffs || o.kernels) && o.engines == strings.Join(defaultEngines, ",") {
		o.engines = strings.Join(realEngines, ",")
	}
	if o.idioms && o.engines == strings.Join(defaultEngines, ",") {
		o.engines = tycho + "," + luajit + "," + lua54
	}
	workloads, err := chooseWorkloads(o)
	if err != nil && !o.idioms { // which have names of their own
		return err
	}
	dir, err := os.MkdirTemp("", "tycho-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	engines, err := findEngines(ctx, o, dir)
	if err != nil {
		return err
	}
	if o.idioms {
		return measureIdioms(ctx, o, engines, os.Stdout)
	}
	if o.frames {
		return measureFrames(ctx, o, engines, os.Stdout)
	}
	r, err := measure(ctx, o, dir, engines, workloads)
	if err != nil {
		return err
	}
	if o.real != "" {
		empty, err := measure(ctx, o, dir, engines, []workload.Workload{emptyProgram})
		if err != nil {
			return err
		}
		r.empty = &empty.rows[0]
	}
	r.print(os.Stdout)
	if o.svg != "" {
		chart, err := r.chart()
		if err == nil {
			err = os.WriteFile(o.svg, chart, 0o666)
		}
		return errors.Join(err, r.failures())
	}
	return r.failures()
}

func chooseWorkloads(o options) ([]workload.Workload, error) {
	all, err := loadWorkloads(o)
	if err != nil {
		return nil, err
	}
	wanted, err := regexp.Compile(o.workloads)
	if err != nil {
		return nil, fmt.Errorf("-workloads: %w", err)
	}
	all = slices.DeleteFunc(all, func(w workload.Workload) bool {
		return !wanted.MatchString(w.Name) && !(o.workloads == "core" && w.Core)
	})
	if len(all) == 0 {
		return nil, fmt.Errorf("no workload matches %q", o.workloads)
	}
	return all, nil
}

func loadWorkloads(o options) (all []workload.Workload, err error) {
	switch {
	case o.real != "":
		return loadReal(o.real, o.small)
	case o.cliffs:
		return loadFolder("cliffs", ".out")
	case o.load:
		return loadLoaders()
	case o.kernels:
		return loadFolder("kernels", ".out")
	case o.small:
		all, err = workload.LoadSmall(root)
	default:
		all, err = workload.Load(root)
	}
	if err != nil {
		return nil, fmt.Errorf("%w (%s)", err, ownDirectory)
	}
	return all, nil
}

const ownDirectory = "bench runs in its own directory: go run -C bench ."
