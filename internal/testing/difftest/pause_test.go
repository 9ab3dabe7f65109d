package difftest

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/progen"
)

// A slicedRun is a run of a script as a coroutine, in slices.
type slicedRun struct {
	output string
	// pauses has the step and the traceback of each pause.
	pauses []string
	state  tycho.Stats
	deopts int64
}

func runSliced(t *testing.T, m Mode, src string, budget func() int64) (r slicedRun) {
	t.Helper()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("%s: %v", m.Name, err)
		}
	}
	var out strings.Builder
	ctx, eng := t.Context(), m.Engine()
	st, err := eng.NewState(tycho.Config{Stdout: &out, Grants: tycho.GrantDebug, Globals: map[string]any{"source": src}})
	check(err)
	setup, err := eng.Compile("setup", []byte(`return coroutine.create(assert(load(source, "`+progen.ChunkName+`"))), debug.traceback`))
	check(err)
	values, err := st.Run(ctx, setup)
	check(err)
	co, traceback, steps := values[0].Coroutine(), values[1].Function(), int64(0)
	for {
		before := st.Stats().Steps
		_, status, err := co.ResumeFor(ctx, budget())
		check(err)
		if steps += st.Stats().Steps - before; status == api.Done {
			break
		}
		where, err := traceback.Call(ctx, co)
		check(err)
		r.pauses = append(r.pauses, fmt.Sprint(status, " at step ", steps, ", ", where[0]))
	}
	r.output, r.state, r.deopts = out.String(), st.Stats(), eng.Stats().EagerDeopts+eng.Stats().LazyDeopts
	r.state.Steps = steps
	return r
}

// comparePauses runs src in slices of up to most steps, and returns the steps in machine code.
func comparePauses(t *testing.T, src string, seed uint64, most int64, modes []Mode) (native int64) {
	t.Helper()
	budgets := func() func() int64 {
		random := rand.New(rand.NewPCG(seed, 0))
		return func() int64 { return 1 + random.Int64N(most) }
	}
	whole, want := runSliced(t, Off, src, func() int64 { return 1 << 62 }), runSliced(t, Off, src, budgets())
	if want.output != whole.output || want.state.Steps != whole.state.Steps {
		t.Fatalf("seed %d: in slices it took %d steps and printed\n%s\nwant %d and\n%s", seed, want.state.Steps, want.output, whole.state.Steps, whole.output)
	}
	if len(want.pauses) == 0 && whole.state.Steps > 2*most {
		t.Fatalf("seed %d: no pause in %d steps", seed, whole.state.Steps)
	}
	for _, m := range modes {
		got := runSliced(t, m, src, budgets())
		for i := range min(len(got.pauses), len(want.pauses)) {
			if got.pauses[i] != want.pauses[i] {
				t.Fatalf("seed %d, %s: pause %d is\n%s\nwant\n%s", seed, m.Name, i, got.pauses[i], want.pauses[i])
			}
		}
		if got.output != want.output || len(got.pauses) != len(want.pauses) {
			t.Fatalf("seed %d, %s: paused %d times and printed\n%s\nwant %d and\n%s", seed, m.Name, len(got.pauses), got.output, len(want.pauses), want.output)
		}
		if got.deopts > 0 {
			native += got.state.NativeSteps
		}
	}
	return native
}

func wantNative(t *testing.T, steps int64) {
	t.Helper()
	if steps == 0 && Auto.Engine().Stats().Unavailable == nil {
		t.Error("no machine code ran and was deoptimized")
	}
}

func TestGeneratedProgramsPauseAlike(t *testing.T) {
	var native int64
	for i := range uint64(max(*programs/4, 1)) {
		seed := *firstSeed + i
		native += comparePauses(t, progen.Generate(seed).Source(), seed, []int64{100, 400, 3000}[seed%3], modesFor(seed))
	}
	wantNative(t, native)
}

// In these, optimized code would go far without a test of its fuel, were it not for build/poll.go.
func TestPausesAreExactWhereCodeSeldomPolls(t *testing.T) {
	for name, src := range map[string]string{
		"returns of a recursion": `
			local abs = math.abs
			local function f(n) if n == 0 then return 0 end return 1 + abs(f(n - 1)) end
			for i = 1, 20 do print(f(300)) end`,
		"tail calls of a builtin": `
			local abs = math.abs
			local function f(n) if n == 0 then return 0 end return abs((f(n - 1))) end
			for i = 1, 20 do print(f(300)) end`,
		"a run of inlined calls": `
			local function id(x) return x end
			local function f(x) ` + strings.Repeat("x = id(x) + 1\n", 150) + ` return x end
			for i = 1, 60 do print(f(i)) end`,
		"a run of generic operations": `
			local abs, long = math.abs, ("x"):rep(5000)
			local function f(x) ` + strings.Repeat("x = abs(x) + ('1' + 0) + #(long .. x)\n", 60) + ` return x end
			for i = 1, 30 do print(f(i)) end`,
		"a run of short loops": `
			local function f(x, n) ` + strings.Repeat("for i = 1, n do x = x + i end\n", 70) + ` return x end
			for i = 1, 80 do print(f(i, 2)) end`,
		"unrolled loops": `
			local function f(x) for i = 1, 8 do for j = 1, 5 do x = x + j end end return x end
			local x = 0
			for i = 1, 200 do x = f(x) end print(x)`,
		"a run of switches": `
			local yield = coroutine.yield
			local co = coroutine.wrap(function() while true do ` + strings.Repeat("yield(1)\n", 60) + ` end end)
			local function f(x) ` + strings.Repeat("x = x + co()\n", 50) + ` return x end
			for i = 1, 60 do print(f(i)) end`,
		"a tree of calls": `
			local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end
			print(fib(19))`,
		"calls from Go": `
			local function inc(s) for i = 1, 30 do s = s + 1 end return s end
			for i = 1, 60 do print((("123"):gsub(".", inc)), #("x"):rep(i * 1000), inc(1)) end`,
	} {
		t.Run(name, func(t *testing.T) { wantNative(t, comparePauses(t, src, 1, 500, []Mode{Eager, Warm})) })
	}
}
