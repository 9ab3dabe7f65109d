package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	lua "github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/runaway"
	"github.com/tycho-lua/tycho/jit"
)

const (
	deadline = 20 * time.Millisecond
	// hoardVariable has a child process run one script, under the limit in hoardLimitVariable.
	hoardVariable, hoardLimitVariable = "TYCHO_BENCH_HOARD", "TYCHO_BENCH_LIMIT"
)

// measureLimits prints how well the scripts that match o.workloads are held to
// their deadlines and their memory limits.
func measureLimits(ctx context.Context, o options, out io.Writer) error {
	wanted, err := regexp.Compile(o.workloads)
	if err != nil {
		return fmt.Errorf("-workloads: %w", err)
	}
	var slow, greedy []runaway.Script
	for _, s := range limitScripts() {
		switch {
		case !wanted.MatchString(string(s.Kind) + " " + s.Name):
		case s.Kind == runaway.Spins || s.Kind == runaway.Stalls:
			slow = append(slow, s)
		case s.Kind == runaway.Hoards || s.Kind == runaway.Litters:
			greedy = append(greedy, s)
		}
	}
	if len(slow)+len(greedy) == 0 {
		return fmt.Errorf("no script matches %q", o.workloads)
	}
	if err := measureDeadlines(ctx, 3*o.runs, slow, out); err != nil {
		return err
	}
	return measureHoards(ctx, o, greedy, out)
}

// limitScripts returns the runaway scripts, and a sweep over the sizes of objects and the
// share of them that survives. Each of those fails if the limit ends it before its
// live data has come to three quarters of that.
func limitScripts() []runaway.Script {
	scripts := runaway.Scripts()
	sweep := func(name, value string, size int) {
		for _, every := range []int{1, 2, 5, 25} {
			scripts = append(scripts, runaway.Script{
				Name:  fmt.Sprintf("sweep-%s-1-in-%d", name, every),
				Kind:  runaway.Hoards,
				SetUp: fmt.Sprintf(sweepScript, value, every, size+16),
				Body:  "keep(math.huge)",
			})
		}
	}
	sweep("table-0", "{}", 48)
	sweep("table-16", "{a=i,b=i,c=i,d=i,e=i,f=i,g=i,h=i,i=i,j=i,k=i,l=i,m=i,n=i,o=i,p=i}", 304)
	for _, n := range []int{100, 260, 1000, 2500, 4100, 33_000, 300_000, 1_500_000} {
		sweep(fmt.Sprint("string-", n), fmt.Sprintf("text:sub(1, %d)", n), n+32)
	}
	return scripts
}

// sweepScript takes an expression, how many to make for each that is kept, and the bytes of one.
const sweepScript = `local text, kept, page = ("x"):rep(1500001), {}, {}
function keep(count)
  for _ = 1, count do
    for i = 1, %[2]d do last = %[1]s end
    if #page == 512 then kept[#kept + 1], page = page, {} end
    page[#page + 1] = last
  end
end
keep(limit * 3 // 4 // %[3]d)`

func middle[T time.Duration | float64](values []T) T {
	return slices.Sorted(slices.Values(values))[len(values)/2]
}

func measureDeadlines(ctx context.Context, runs int, scripts []runaway.Script, out io.Writer) error {
	if len(scripts) == 0 {
		return nil
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "median ms past a deadline of %v\t%s\t%s\n", deadline, tycho, tychoOff)
	var medians [2][]float64
	for _, s := range scripts {
		fmt.Fprint(w, s.Kind, " ", s.Name)
		for i, mode := range []jit.Mode{jit.Auto, jit.Off} {
			eng, late := lua.New(lua.Options{JIT: jit.Options{Mode: mode}}), make([]time.Duration, runs)
			for run := range late {
				var err error
				if late[run], err = overshoot(ctx, eng, s); err != nil {
					return fmt.Errorf("%s: %w", s.Name, err)
				}
			}
			medians[i] = append(medians[i], middle(late).Seconds()*1000)
			fmt.Fprintf(w, "\t%.2f", middle(late).Seconds()*1000)
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintf(w, "median\t%.2f\t%.2f\n", middle(medians[0]), middle(medians[1]))
	fmt.Fprintf(w, "worst\t%.2f\t%.2f\n\n", slices.Max(medians[0]), slices.Max(medians[1]))
	return w.Flush()
}

func overshoot(ctx context.Context, eng *lua.Engine, s runaway.Script) (time.Duration, error) {
	st, body, err := s.Prepare(ctx, eng, api.Limits{Memory: 256 << 20}, func() {})
	if err != nil {
		return 0, err
	}
	end := time.Now().Add(deadline)
	ctx, cancel := context.WithDeadline(ctx, end)
	defer cancel()
	if _, err := st.Run(ctx, body); !errors.Is(err, context.DeadlineExceeded) {
		return 0, fmt.Errorf("ended with %v, want its deadline", err)
	}
	return time.Since(end), nil
}

// measureHoards runs each script in a process of its own, under two limits. The
// difference between the peaks leaves out what any process takes.
func measureHoards(ctx context.Context, o options, scripts []runaway.Script, out io.Writer) error {
	if len(scripts) == 0 {
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	const low, high = 32, 256 // MiB
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(w, "peak MiB of the process\tlimit %d\tlimit %d\tper MiB of limit\n", low, high)
	var slopes []float64
	for _, s := range scripts {
		var peaks [2]float64
		for i, limit := range []int{low, high} {
			ctx, cancel := context.WithTimeout(ctx, o.timeout)
			child := exec.CommandContext(ctx, self)
			child.Env = append(os.Environ(), hoardVariable+"="+s.Name, hoardLimitVariable+"="+strconv.Itoa(limit<<20))
			var complaint strings.Builder
			child.Stderr = &complaint
			peak, err := runForPeak(child)
			if cancel(); err != nil {
				return fmt.Errorf("%s: %w: %.500s", s.Name, err, &complaint)
			}
			peaks[i] = float64(peak) / (1 << 20)
		}
		slopes = append(slopes, (peaks[1]-peaks[0])/(high-low))
		fmt.Fprintf(w, "%s %s\t%.0f\t%.0f\t%.2f\n", s.Kind, s.Name, peaks[0], peaks[1], slopes[len(slopes)-1])
	}
	fmt.Fprintf(w, "median\t\t\t%.2f\nworst\t\t\t%.2f\n", middle(slopes), slices.Max(slopes))
	return w.Flush()
}

// hoard is the child process of measureHoards.
func hoard(ctx context.Context, name string) error {
	limit, err := strconv.ParseInt(os.Getenv(hoardLimitVariable), 10, 64)
	if err != nil {
		return err
	}
	for _, s := range limitScripts() {
		if s.Name != name {
			continue
		}
		st, body, err := s.Prepare(ctx, lua.New(lua.Options{}), api.Limits{Memory: limit}, func() {})
		if err != nil {
			return err
		}
		if _, err = st.Run(ctx, body); s.Kind == runaway.Litters {
			return err
		} else if !errors.Is(err, api.ErrMemory) {
			return fmt.Errorf("ended with %v, want the memory limit", err)
		}
		return nil
	}
	return fmt.Errorf("there is no script %q", name)
}
