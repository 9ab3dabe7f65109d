package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"runtime"
	"slices"
	"strings"
	"text/tabwriter"
)

// Figures are NaN where there is nothing to report.

func cpuSeconds(s sample) float64  { return s.cpu.Seconds() }
func wallSeconds(s sample) float64 { return s.wall.Seconds() }
func megabytes(s sample) float64   { return float64(s.peakRSS) / 1e6 }

func (c cell) median(figure func(sample) float64) float64 {
	var values []float64
	for _, s := range c.samples {
		values = append(values, figure(s))
	}
	slices.Sort(values)
	n := len(values)
	if n == 0 || values[n/2] == 0 {
		return math.NaN()
	}
	return (values[(n-1)/2] + values[n/2]) / 2
}

// speed returns how many times faster engine is than base, by CPU time.
func (r row) speed(engine, base int) float64 {
	return r.cells[base].median(cpuSeconds) / r.cells[engine].median(cpuSeconds)
}

// mean is the geometric mean of speed over the workloads that both engines can run.
// A failure leaves no mean, since dropping its workload could flatter an engine.
func (r *results) mean(engine, base int, coreOnly bool) float64 {
	sum, n := 0.0, 0.0
	for _, row := range r.rows {
		if coreOnly && !row.Core {
			continue
		}
		if row.cells[engine].err != nil || row.cells[base].err != nil {
			return math.NaN()
		}
		if speed := row.speed(engine, base); !math.IsNaN(speed) {
			sum, n = sum+math.Log(speed), n+1
		}
	}
	return math.Exp(sum / n)
}

// betterOf returns the runs of whichever of two engines was faster, or did not fail.
func (r row) betterOf(x, y int) cell {
	if r.cells[x].err != nil || r.speed(y, x) > 1 {
		return r.cells[y]
	}
	return r.cells[x]
}

// withBetterOf returns r with one more cell in each row, which is the better of two.
func (r *results) withBetterOf(x, y int) *results {
	more := &results{rows: slices.Clone(r.rows)}
	for i, row := range r.rows {
		more.rows[i].cells = append(slices.Clip(row.cells), row.betterOf(x, y))
	}
	return more
}

func (r *results) index(name string) int {
	return slices.IndexFunc(r.engines, func(e engine) bool { return e.name == name })
}

func (r *results) failures() error {
	var errs []error
	for _, row := range r.rows {
		for i, c := range row.cells {
			if c.err != nil {
				errs = append(errs, fmt.Errorf("%s on %s: %w", row.Name, r.engines[i].name, c.err))
			}
		}
	}
	return errors.Join(errs...)
}

func show(format string, figure float64) string {
	if math.IsNaN(figure) {
		return "-"
	}
	return fmt.Sprintf(format, figure)
}

var means = []struct {
	label    string
	coreOnly bool
}{{"geomean, core", true}, {"geomean, all", false}}

func (r *results) print(out io.Writer) {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	defer w.Flush()
	line := func(label string, text func(engine int) string) {
		fmt.Fprintf(w, "%-20s\t", label)
		for i := range r.engines {
			fmt.Fprintf(w, "%s\t", text(i))
		}
		fmt.Fprintln(w)
	}
	table := func(title string, text func(row row, engine int) string) {
		fmt.Fprintf(w, "\n%s\n", title)
		line("", func(i int) string { return r.engines[i].name })
		for _, row := range r.rows {
			line(row.Name, func(i int) string {
				if row.cells[i].err != nil {
					return "FAILED"
				}
				return text(row, i)
			})
		}
	}

	fmt.Fprintf(w, "\n%s/%s, %d CPUs, %s; %s\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), r.method)
	table("CPU seconds / wall seconds / peak resident MB", func(row row, i int) string {
		c := row.cells[i]
		if len(c.samples) == 0 {
			return "-"
		}
		return strings.Join([]string{show("%.3f", c.median(cpuSeconds)), show("%6.3f", c.median(wallSeconds)), show("%4.0f", c.median(megabytes))}, " /")
	})
	if r.empty != nil {
		table("Peak resident MB above a program that does nothing", func(row row, i int) string {
			return show("%.1f", max(row.cells[i].median(megabytes)-r.empty.cells[i].median(megabytes), 0))
		})
	}
	if on, off := r.index(luajit), r.index(luajitOff); on >= 0 && off >= 0 {
		best := r.withBetterOf(on, off)
		table("Speed relative to the better mode of luajit, by CPU time", func(row row, i int) string {
			return show("%.2fx", row.betterOf(on, off).median(cpuSeconds)/row.cells[i].median(cpuSeconds))
		})
		line("geomean", func(i int) string { return show("%.2fx", best.mean(i, len(r.engines), false)) })
	}
	for _, name := range []string{luajit, lua54} {
		base := r.index(name)
		if base < 0 {
			continue
		}
		table("Speed relative to "+name+", by CPU time (higher is faster)", func(row row, i int) string {
			return show("%.2fx", row.speed(i, base))
		})
		for _, m := range means {
			if !m.coreOnly || slices.ContainsFunc(r.rows, func(row row) bool { return row.Core }) {
				line(m.label, func(i int) string { return show("%.2fx", r.mean(i, base, m.coreOnly)) })
			}
		}
	}
}
