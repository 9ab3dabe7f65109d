package number

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestAppendInt(t *testing.T) {
	cases := []int64{math.MinInt64, math.MaxInt64}
	for i := range 63 {
		cases = append(cases, 1<<i, int64(powersOfTen[i%19]))
	}
	for _, near := range cases {
		for _, n := range []int64{near - 1, near, near + 1, 1 - near, -near} {
			if got, want := string(AppendInt([]byte("x"), n)), "x"+strconv.FormatInt(n, 10); got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
	}
}

func TestShortDecimalsAgreeWithStrconv(t *testing.T) {
	r, written := rand.New(rand.NewPCG(1, 2)), 0
	for range 100_000 {
		f, precision := float64(r.Uint64N(powersOfTen[r.IntN(18)]))/float64(powersOfTen[r.IntN(7)]), 1+r.IntN(18)
		want := strconv.FormatFloat(f, 'g', precision, 64)
		if got, ok := AppendShort(nil, f, precision); ok && string(got) != want {
			t.Fatalf("%%.%dg gives %s, want %s", precision, got, want)
		} else if ok {
			written++
		}
		text := strconv.FormatFloat(-f, 'f', 1+r.IntN(6), 64)
		parsed, _ := strconv.ParseFloat(text, 64)
		if got, ok := Parse(text); !ok || math.Float64bits(got.Float) != math.Float64bits(parsed) {
			t.Fatalf("%s reads as %v", text, got)
		}
	}
	if written < 10_000 {
		t.Errorf("only %d were short", written)
	}
}
