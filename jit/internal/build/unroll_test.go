package build_test

import (
	"strings"
	"testing"
)

func TestUnrollingHasABudget(t *testing.T) {
	const loops, trips = 150, 8
	ir := listing(t, "local function f(a, s, k)\n"+strings.Repeat("for i = 1, 8 do s, k = s / 1.5 + a[k], 3 - k end\n", loops)+`return s end
		local a = {0.25, 0.25}
		for _ = 1, 40 do assert(math.abs(f(a, 0.5, 1) - 0.75) < 1e-9) end`)
	// A loop that is not unrolled has two copies of its body.
	if n := strings.Count(ir, " fdiv "); n <= 2*loops || n > loops*trips*3/4 {
		t.Errorf("%d copies of the bodies of %d loops, want only the first loops unrolled", n, loops)
	}
}
