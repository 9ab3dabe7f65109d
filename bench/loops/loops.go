// Package loops times loops over arrays of numbers: in Go, and in Lua over tables and over Go slices.
package loops

import (
	"context"
	"fmt"
	"io"
	"math"
	"text/tabwriter"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/bench/cputime"
	"github.com/tycho-lua/tycho/ffi"
)

// length is that of each array. Three of them fit in a CPU's first cache.
const length = 1000

// Arrays is the data of the loops. The script has the same under names in lower case.
type Arrays struct {
	X, Y, Z []float64
	A, B, C []int
}

func newArrays() *Arrays {
	d := &Arrays{Z: make([]float64, length), C: make([]int, length)}
	for i := range length {
		d.X, d.Y = append(d.X, float64(i%17)/8+1), append(d.Y, float64(i%5)/4)
		d.A, d.B = append(d.A, i*7919%length+1), append(d.B, i%64)
	}
	return d
}

// A loop is one row. Both forms leave their result in z, c or s.
type loop struct {
	name string
	lua  string
	run  func(x, y, z []float64, a, b, c []int) float64
}

var all = []loop{
	{"add floats", "for i = 1, #x do z[i] = x[i] + y[i] end", func(x, y, z []float64, _, _, _ []int) float64 {
		for i := range x {
			z[i] = x[i] + y[i]
		}
		return 0
	}},
	{"scale and add", "for i = 1, #x do z[i] = 0.5 * z[i] + x[i] end", func(x, _, z []float64, _, _, _ []int) float64 {
		for i := range x {
			z[i] = float64(0.5*z[i]) + x[i]
		}
		return 0
	}},
	{"lengths of vectors", "for i = 1, #x do z[i] = math.sqrt(x[i] * x[i] + y[i] * y[i]) end", func(x, y, z []float64, _, _, _ []int) float64 {
		for i := range x {
			z[i] = math.Sqrt(float64(x[i]*x[i]) + float64(y[i]*y[i]))
		}
		return 0
	}},
	{"smooth", "for i = 2, #x - 1 do z[i] = (x[i - 1] + x[i] + x[i + 1]) * 0.25 end", func(x, _, z []float64, _, _, _ []int) float64 {
		for i := 1; i < len(x)-1; i++ {
			z[i] = (x[i-1] + x[i] + x[i+1]) * 0.25
		}
		return 0
	}},
	{"mix integers", "for i = 1, #a do c[i] = (a[i] << 3) + b[i] ~ a[i] end", func(_, _, _ []float64, a, b, c []int) float64 {
		for i := range a {
			c[i] = (a[i]<<3 + b[i]) ^ a[i]
		}
		return 0
	}},
	{"sum of integers", "for i = 1, #a do s = s + a[i] end", func(_, _, _ []float64, a, _, _ []int) float64 {
		s := 0
		for _, v := range a {
			s += v
		}
		return float64(s)
	}},
	{"greatest integer", "for i = 1, #a do if a[i] > s then s = a[i] end end", func(_, _, _ []float64, a, _, _ []int) float64 {
		s := 0
		for _, v := range a {
			s = max(s, v)
		}
		return float64(s)
	}},
	{"dot product", "for i = 1, #x do s = s + x[i] * y[i] end", func(x, y, _ []float64, _, _, _ []int) (s float64) {
		for i := range x {
			s += float64(x[i] * y[i])
		}
		return s
	}},
	{"running sum", "for i = 1, #a do s = s + a[i]; c[i] = s end", func(_, _, _ []float64, a, _, c []int) float64 {
		s := 0
		for i := range a {
			s += a[i]
			c[i] = s
		}
		return float64(s)
	}},
	{"gather", "for i = 1, #a do z[i] = x[a[i]] end", func(x, _, z []float64, a, _, _ []int) float64 {
		for i := range a {
			z[i] = x[a[i]-1]
		}
		return 0
	}},
	{"histogram", "for i = 1, #b do local k = b[i] + 1; c[k] = c[k] + 1 end", func(_, _, _ []float64, _, b, c []int) float64 {
		for _, k := range b {
			c[k]++
		}
		return 0
	}},
}

const script = `
local data, rounds, inTables = ...
local function take(slice) return inTables and table.move(slice, 1, #slice, 1, {}) or slice end
local function loop(x, y, z, a, b, c) local s = 0; %s; return s end
local x, y, z, a, b, c = take(data.X), take(data.Y), take(data.Z), take(data.A), take(data.B), take(data.C)
local s
for _ = 1, rounds do s = loop(x, y, z, a, b, c) end
for i = 1, #z do s = s + z[i] + c[i] end
return s`

// inGo returns what the script does.
func (l loop) inGo(rounds int) (s float64) {
	d := newArrays()
	for range rounds {
		s = l.run(d.X, d.Y, d.Z, d.A, d.B, d.C)
	}
	for i := range d.Z {
		s = s + d.Z[i] + float64(d.C[i])
	}
	return s
}

// inLua runs l in a new Engine, so the time to compile it counts.
func (l loop) inLua(ctx context.Context, rounds int, inTables bool) (float64, error) {
	eng := tycho.New(tycho.Options{})
	prog, err := eng.Compile(l.name, fmt.Appendf(nil, script, l.lua))
	if err != nil {
		return 0, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	st, err := eng.NewState(tycho.Config{})
	if err != nil {
		return 0, err
	}
	defer st.Close(ctx)
	results, err := st.Run(ctx, prog, ffi.Ref(newArrays()), rounds, inTables)
	if err != nil {
		return 0, err
	}
	sum, _ := results[0].Float() // anything else is not what Go gives
	return sum, nil
}

// Run prints the CPU time that each loop takes for an element, as the least of some runs over that many elements.
func Run(ctx context.Context, w io.Writer, elements, runs int) error {
	rounds := elements / length
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprintln(table, "ns an element\tGo\ttables\t\tGo slices\t\t")
	for _, l := range all {
		forms := [...]func() (float64, error){
			func() (float64, error) { return l.inGo(rounds), nil },
			func() (float64, error) { return l.inLua(ctx, rounds, true) },
			func() (float64, error) { return l.inLua(ctx, rounds, false) },
		}
		least, want := [...]float64{math.Inf(1), math.Inf(1), math.Inf(1)}, l.inGo(rounds)
		for range runs {
			for i, form := range forms {
				start := cputime.Used()
				got, err := form()
				least[i] = min(least[i], float64(cputime.Used()-start)/float64(rounds*length))
				if err != nil {
					return fmt.Errorf("%s: %w", l.name, err)
				} else if got != want {
					return fmt.Errorf("%s: Lua gives %v, and Go %v", l.name, got, want)
				}
			}
		}
		fmt.Fprintf(table, "%s\t%.2f\t%.2f\t%.2fx\t%.2f\t%.2fx\t\n", l.name, least[0], least[1], least[1]/least[0], least[2], least[2]/least[0])
	}
	return table.Flush()
}
