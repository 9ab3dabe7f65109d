package difftest

import (
	"strings"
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

// prompt compiles as Warm does, but samples its steps.
var prompt = Mode{Name: "prompt", JIT: jit.Options{Mode: jit.Eager, Threshold: 2000}}

func TestNestsAreCompiledOnce(t *testing.T) {
	needJIT(t)
	for name, src := range map[string]string{
		"three loops": `local s, n = 0, 12
			for i = 1, 2000 do for j = 1, n do for k = 1, n do s = s + i * j - k end end end print(s)`,
		"while loops": `local s, i = 0, 0
			while i < 2000 do i = i + 1 local j = 0 repeat j = j + 1 s = s + j until j == 100 end print(s)`,
		"a function": `local function sum(n) local s = 0 for i = 1, n do s = s + i end return s end
			print(` + strings.Repeat("sum(500), ", 200) + `0)`,
	} {
		t.Run(name, func(t *testing.T) {
			r := agrees(t, prompt, src)
			if r.JIT.Compiled != 1 || r.State.OSREntries > 1 || r.State.NativeSteps < r.State.Steps*9/10 {
				t.Errorf("%d compilations and %d entries into loops, for %d of %d steps", r.JIT.Compiled, r.State.OSREntries, r.State.NativeSteps, r.State.Steps)
			}
		})
	}
}

func TestLoopThatOutlastsItsNestGetsCode(t *testing.T) {
	needJIT(t)
	r := agrees(t, prompt, `local s = 0 for i = 1, 2 do for j = 1, i == 1 and 10 or 200000 do s = s + j end end print(s)`)
	if r.JIT.Compiled != 2 || r.State.NativeSteps < r.State.Steps*9/10 {
		t.Errorf("%d compilations, for %d of %d steps", r.JIT.Compiled, r.State.NativeSteps, r.State.Steps)
	}
}

func TestLoopSurvivesOtherValuesThanDeclared(t *testing.T) {
	needJIT(t)
	r := agrees(t, Warm, `local divisor, s = 7, 0
		debug.setlocal(1, 1, 11)
		for i = 1, 1000 do s = s + i % divisor end print(s)`)
	if n := r.JIT.DeoptsByReason["shape"]; n != 1 || r.State.NativeSteps < 900 {
		t.Errorf("%d failures of the guard, and %d native steps", n, r.State.NativeSteps)
	}
}
