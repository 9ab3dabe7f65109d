package number_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/testing/reflua"
	"github.com/tycho-lua/tycho/internal/testing/reflua/reftest"
)

var elementary = []struct {
	lua   string // an expression in x
	f     func(float64) float64
	units int64 // how far in the last place the C library may be from f
}{
	{"math.sin(x)", number.Sin, 1}, {"math.cos(x)", number.Cos, 1}, {"math.tan(x)", number.Tan, 1},
	{"math.asin(x)", number.Asin, 1}, {"math.acos(x)", number.Acos, 1},
	{"math.atan(x, 1)", func(x float64) float64 { return number.Atan2(x, 1) }, 1},
	{"math.atan(-3, x)", func(x float64) float64 { return number.Atan2(-3, x) }, 1},
	{"math.exp(x)", number.Exp, 1}, {"math.log(x)", number.Log, 1}, {"math.log(x, 2)", number.Log2, 1}, {"math.log(x, 10)", number.Log10, 2},
	{"math.sinh and math.sinh(x)", number.Sinh, 3}, {"math.cosh and math.cosh(x)", number.Cosh, 3}, {"math.tanh and math.tanh(x)", number.Tanh, 4},
}

// arguments returns the same floats of all sizes on every call.
func arguments() []float64 {
	all := []float64{0, math.Copysign(0, -1), 1, -1, math.Inf(1), math.Inf(-1), math.MaxFloat64, 5e-324, 710.3, -745}
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 2000 {
		x := float64(r.Int64()-1<<62) * 0x1p-62
		all = append(all, x, 30*x, math.Ldexp(x, r.IntN(2000)-1000), math.Ldexp(x, r.IntN(80)-40), float64(i)*(math.Pi/2))
	}
	return all
}

func TestElementaryFunctionsAgreeWithReferenceLua(t *testing.T) {
	lua, xs := reftest.Lua(t), arguments()
	var list strings.Builder
	for _, x := range xs {
		fmt.Fprintf(&list, "%#x,", math.Float64bits(x))
	}
	for _, e := range elementary {
		out, err := reflua.Run(t.Context(), lua, fmt.Sprintf(`for _, bits in ipairs{%s} do
			local x = string.unpack("d", string.pack("j", bits))
			local y = %s
			if y then print((string.unpack("j", string.pack("d", y)))) end
		end`, &list, e.lua))
		if err != nil {
			t.Fatal(err)
		}
		inexact := 0
		for i, line := range strings.Fields(out) {
			n, _ := number.Parse(line)
			got, want := e.f(xs[i]), math.Float64frombits(uint64(n.Int))
			if math.IsNaN(got) && math.IsNaN(want) {
				continue
			}
			off := int64(math.Float64bits(got)) - n.Int
			if off != 0 {
				inexact++
			}
			if off < -e.units || off > e.units {
				t.Fatalf("%s for %x is %x, want %x", e.lua, xs[i], got, want)
			}
		}
		t.Logf("%s differs for %d of %d", e.lua, inexact, len(xs))
	}
}

func TestElementaryFunctionsAreTheSameOnEveryCPU(t *testing.T) {
	var digest uint64
	for _, e := range elementary {
		for _, x := range arguments() {
			if y := e.f(x); !math.IsNaN(y) {
				digest = digest*1099511628211 + math.Float64bits(y)
			}
		}
	}
	if want := uint64(0x8025efbc3c3e8aa9); digest != want {
		t.Errorf("digest is %#x, want %#x", digest, want)
	}
}

func TestFloatNearestToAMultipleOfARightAngle(t *testing.T) {
	if got, want := number.Cos(0x1.6ac5b262ca1ffp+849), -4.6871659242546276e-19; got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestLogarithmsOfPowersAreExact(t *testing.T) {
	for n := -1074; n < 1024; n++ {
		if got := number.Log2(math.Ldexp(1, n)); got != float64(n) {
			t.Errorf("Log2(2^%d) = %v", n, got)
		}
	}
	for n := -300; n <= 300; n++ {
		if got := number.Log10(number.Pow(10, float64(n))); got != float64(n) {
			t.Errorf("Log10(10^%d) = %v", n, got)
		}
	}
}

func BenchmarkElementary(b *testing.B) {
	for _, e := range elementary {
		b.Run(e.lua, func(b *testing.B) {
			for i := 0; b.Loop(); i++ {
				e.f(float64(i&1023) / 1024)
			}
		})
	}
}
