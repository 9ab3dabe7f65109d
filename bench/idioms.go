package main

import (
	"context"
	"fmt"
	"io"
	"math"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// idiomTimes has the seconds that one idiom takes on each engine, or NaN where the engine lacks it.
type idiomTimes struct {
	name    string
	seconds []float64
}

// measureIdioms prints the idioms of idioms.lua side by side. Each run is a fresh process, which
// times the idiom itself.
func measureIdioms(ctx context.Context, o options, engines []engine, out io.Writer) error {
	wanted, err := regexp.Compile(o.workloads)
	if err != nil {
		return fmt.Errorf("-workloads: %w", err)
	}
	list, err := runIdioms(ctx, o, engines[0], "--list")
	if err != nil {
		return err
	}
	var rows []idiomTimes
	for name := range strings.FieldsSeq(list) {
		if !wanted.MatchString(name) {
			continue
		}
		fmt.Fprintln(os.Stderr, name)
		row, err := timeIdiom(ctx, o, engines, name)
		if err != nil {
			return err
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		return fmt.Errorf("no idiom matches %q", o.workloads)
	}
	return printIdioms(out, engines, rows)
}

func timeIdiom(ctx context.Context, o options, engines []engine, name string) (idiomTimes, error) {
	runs := make([][]float64, len(engines))
	for range o.runs {
		for i, e := range engines {
			line, err := runIdioms(ctx, o, e, name)
			if err != nil {
				return idiomTimes{}, err
			}
			seconds := math.NaN()
			if figure := strings.TrimSpace(strings.TrimPrefix(line, name)); figure != "-" {
				if seconds, err = strconv.ParseFloat(figure, 64); err != nil {
					return idiomTimes{}, fmt.Errorf("%s printed %q for %s", e.name, line, name)
				}
			} else if !e.lua51 {
				return idiomTimes{}, fmt.Errorf("%s failed on %s", name, e.name)
			}
			runs[i] = append(runs[i], seconds)
		}
	}
	row := idiomTimes{name: name}
	for _, times := range runs {
		slices.Sort(times)
		row.seconds = append(row.seconds, times[len(times)/2])
	}
	return row, nil
}

func runIdioms(ctx context.Context, o options, e engine, arg string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	cmd := exec.CommandContext(ctx, e.path, slices.Concat(e.flags, []string{"idioms.lua", arg})...)
	if cmd.Stderr = os.Stderr; o.oneThread {
		cmd.Env = append(os.Environ(), "GOMAXPROCS=1")
	}
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s idioms.lua %s: %w (%s)", e.name, arg, err, ownDirectory)
	}
	return string(out), nil
}

// printIdioms prints the time on each engine, and the speed of the first against each of the others.
func printIdioms(out io.Writer, engines []engine, rows []idiomTimes) error {
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	line := func(label string, time func(engine int) string, speed func(base int) string) {
		fmt.Fprintf(w, "%-20s\t", label)
		for i := range engines {
			fmt.Fprintf(w, "%s\t", time(i))
		}
		for base := 1; base < len(engines); base++ {
			fmt.Fprintf(w, "%s\t", speed(base))
		}
		fmt.Fprintln(w)
	}
	line("", func(i int) string { return engines[i].name + " ms" }, func(base int) string { return "against " + engines[base].name })
	speeds := make([][]float64, len(engines))
	for _, row := range rows {
		line(row.name, func(i int) string { return show("%.1f", 1000*row.seconds[i]) }, func(base int) string {
			speed := row.seconds[base] / row.seconds[0]
			if !math.IsNaN(speed) {
				speeds[base] = append(speeds[base], speed)
			}
			return show("%.2fx", speed)
		})
	}
	blank := func(int) string { return "" }
	line("geomean", blank, func(base int) string {
		logs := 0.0
		for _, speed := range speeds[base] {
			logs += math.Log(speed)
		}
		return show("%.2fx", math.Exp(logs/float64(len(speeds[base]))))
	})
	line("under 0.8x", blank, func(base int) string {
		return strconv.Itoa(len(slices.DeleteFunc(speeds[base], func(speed float64) bool { return speed >= 0.8 })))
	})
	return w.Flush()
}
