package difftest

import (
	"fmt"
	"testing"
)

// However an error arises, optimized code must soon catch it without a deoptimization.
func TestCatchingDoesNotDeoptimize(t *testing.T) {
	needJIT(t)
	const rounds = 3000
	const prelude = `
		local function deep(n, v) if n == 0 then error(v) end return (deep(n - 1, v)) end
		local resource, none, failed = setmetatable({}, {__close = function() end}), {}, 0`
	for name, call := range map[string]string{
		"inlined":     "pcall(function() error('no') end)",
		"late":        "pcall(function() if i > 100 then error({}) end end)",
		"real calls":  "pcall(deep, 30, i)",
		"an operator": "pcall(function() return none.a.b end)",
		"a tail call": "pcall(function() return none.missing(i) end)",
		"a builtin":   "pcall(string.rep)",
		"a handler":   "xpcall(deep, type, 1, i)",
		"a variable":  "pcall(function() local r <close> = resource error('no') end)",
		"a coroutine": "pcall(coroutine.wrap(deep), 1, i)",
	} {
		t.Run(name, func(t *testing.T) {
			r := agrees(t, Eager, fmt.Sprintf("%s for i = 1, %d do if not %s then failed = failed + 1 end end print(failed)", prelude, rounds, call))
			if deopts := r.JIT.EagerDeopts + r.JIT.LazyDeopts; deopts > 20 || r.State.NativeSteps < rounds/2 {
				t.Errorf("%d deoptimizations and %d optimized steps in %d rounds", deopts, r.State.NativeSteps, rounds)
			}
		})
	}
}
