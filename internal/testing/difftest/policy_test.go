package difftest

import (
	"testing"

	"github.com/tycho-lua/tycho/deopt"
	"github.com/tycho-lua/tycho/jit"
)

// patient has the policy of Auto for code that fails, and compiles soon.
var patient = Mode{Name: "patient", JIT: jit.Options{Threshold: 100}, Unverified: true}

// untilCompiled gives Lua a loop that runs step until the background compiler has had its turn.
const untilCompiled = `local function run(step) for i = 1, 20000 do step(i) end
	local stop = os.clock() + 0.05 repeat step(1) until os.clock() > stop end `

func TestFailingTailCallKeepsItsCode(t *testing.T) {
	needJIT(t)
	r := agrees(t, Warm, `local t = {}
		local function probe(i) return t.missing(i) end
		local protect = pcall
		for i = 1, 2000 do
			local _, message = protect(probe, i)
			if i % 1000 == 0 then print(message) end
		end`)
	if n := r.JIT.DeoptsByReason[deopt.Reason("general")]; n != 0 || r.State.NativeSteps == 0 {
		t.Errorf("%d general deoptimizations, and %d native steps", n, r.State.NativeSteps)
	}
}

func TestCodeThatKeepsRaisingStopsRunning(t *testing.T) {
	needJIT(t)
	r := patient.Run("=t", untilCompiled+`
		local function sum(n) local s = 0 for i = 1, n do s = s + i end return s end
		local function failing(i) return sum(i % 2 == 0 and 2) end
		run(function(i) pcall(failing, i) end)
		for i = 1, 100000 do pcall(failing, i) end`, nil)
	deopts := r.JIT.EagerDeopts + r.JIT.LazyDeopts
	if r.Err != nil || deopts == 0 || deopts > 15_000 {
		t.Errorf("error %v, and %d deoptimizations in more than 60,000 failing calls", r.Err, deopts)
	}
}

func TestOnlyWhatRepaysIsCompiled(t *testing.T) {
	needJIT(t)
	// Each of these functions is called 5,000 times, which would make it hot if it were alone.
	r := Auto.Run("=t", untilCompiled+`
		local all = load("return {" .. ("function(x) if x > 0 then return tostring(x):upper() end end,"):rep(100) .. "}")()
		for _ = 1, 5000 do for _, f in ipairs(all) do f(1) end end
		run(function() end)`, nil)
	if r.Err != nil || r.JIT.Compiled == 0 || r.JIT.Compiled > 10 {
		t.Errorf("error %v, and %d compilations, want those of the loops only", r.Err, r.JIT.Compiled)
	}
}
