package difftest_test

import (
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/difftest"
)

func TestFunctionOverTheBudgetStaysInterpreted(t *testing.T) {
	for name, body := range map[string]string{
		"many values":             strings.Repeat("t[a] = os.difftime(b, a) ", 3000),
		"bytecode without values": strings.Repeat("a, b = b, a ", 12_000),
	} {
		r := difftest.Eager.Run(name, "local function f(t, a, b) "+body+" return a end for i = 1, 300 do x = f({}, i, 0) end print(x)", nil)
		if r.JIT.Unavailable != nil {
			t.Skip(r.JIT.Unavailable)
		}
		if r.Err != nil || r.Output != "300\n" || r.JIT.Declined != 1 {
			t.Errorf("%s: printed %q with the error %v, and declined %d functions", name, r.Output, r.Err, r.JIT.Declined)
		}
	}
}
