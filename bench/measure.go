package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/tycho-lua/tycho/internal/testing/workload"
)

// A sample is what one run cost.
type sample struct {
	cpu, wall time.Duration
	peakRSS   int64 // bytes, or 0 where the system does not say
}

// A cell holds the runs of one workload on one engine. It has no samples if the
// engine cannot run the workload, or if any run failed.
type cell struct {
	samples []sample
	err     error
}

type row struct {
	workload.Workload
	cells []cell // one for each engine
}

type results struct {
	engines []engine
	rows    []row
	method  string
	// empty has the runs of a program that does nothing, if memory is reported above that.
	empty *row
}

func measure(ctx context.Context, o options, dir string, engines []engine, workloads []workload.Workload) (*results, error) {
	r := &results{engines: engines, method: fmt.Sprintf("median of %d, whole process", o.runs)}
	if o.oneThread {
		r.method += ", GOMAXPROCS=1"
	}
	if o.small {
		r.method += ", small sizes"
	}
	for i, w := range workloads {
		script := filepath.Join(dir, w.Name+".lua")
		if err := os.WriteFile(script, []byte(w.Source), 0o666); err != nil {
			return nil, err
		}
		cells := make([]cell, len(engines))
		for run := range o.runs {
			fmt.Fprintf(os.Stderr, "[%2d/%d] %-19s run %d:", i+1, len(workloads), w.Name, run+1)
			for turn := range engines {
				n := (turn + run) % len(engines) // no engine always goes first
				e, c := engines[n], &cells[n]
				if c.err != nil || e.lua51 && w.NeedsIntegers {
					continue
				}
				fmt.Fprintf(os.Stderr, "  %s ", e.name)
				s, err := runOnce(ctx, o, e, script, w)
				if ctx.Err() != nil {
					return nil, context.Cause(ctx)
				} else if err != nil {
					*c = cell{err: err}
					fmt.Fprint(os.Stderr, "FAILED")
				} else {
					c.samples = append(c.samples, s)
					fmt.Fprintf(os.Stderr, "%.2fs", s.cpu.Seconds())
				}
			}
			fmt.Fprintln(os.Stderr)
		}
		r.rows = append(r.rows, row{w, cells})
	}
	return r, nil
}

func runOnce(ctx context.Context, o options, e engine, script string, w workload.Workload) (sample, error) {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	var stdout, stderr strings.Builder
	cmd := exec.CommandContext(ctx, e.path, e.flags...)
	cmd.Args = append(append(cmd.Args, script), w.Args...)
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if o.oneThread {
		cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	}
	start := time.Now()
	peak, err := runForPeak(cmd)
	wall := time.Since(start)
	if ctx.Err() != nil {
		return sample{}, fmt.Errorf("still running after %v", o.timeout)
	} else if err != nil {
		return sample{}, fmt.Errorf("%w: %.500s", err, strings.TrimSpace(stderr.String()))
	}
	if got := strings.ReplaceAll(stdout.String(), "\r\n", "\n"); got != w.Want {
		return sample{}, fmt.Errorf("printed %.500q, want %q", got, w.Want)
	}
	state := cmd.ProcessState
	return sample{state.UserTime() + state.SystemTime(), wall, peak}, nil
}
