package profiler_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/pprof/profile"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
	"github.com/tycho-lua/tycho/jit"
	"github.com/tycho-lua/tycho/profiler"
)

// A busy machine ticks seldom and unevenly. So scripts run until the profile has had
// enough ticks, and tests ask only for wide margins in one of several attempts.
const enoughTicks, attempts = 120, 12

// The sampler tells lines apart only if it can run while a script does.
func TestMain(m *testing.M) {
	runtime.GOMAXPROCS(max(runtime.GOMAXPROCS(0), 4))
	os.Exit(m.Run())
}

// pacer returns a function that reports whether fewer than enoughTicks have passed,
// on a ticker like the sampler's.
func pacer() func() bool {
	done := make(chan struct{})
	start := sync.OnceFunc(func() {
		go func() {
			defer close(done)
			ticker := time.NewTicker(time.Millisecond)
			defer ticker.Stop()
			for range enoughTicks {
				<-ticker.C
			}
		}()
	})
	return func() bool {
		select {
		case <-done:
			return false
		default:
			start()
			return true
		}
	}
}

// engine returns an Engine that compiles what is hot without delay.
func engine(t testing.TB, mode jit.Mode) engines.Engine {
	opt := tycho.Options{JIT: jit.Options{Mode: mode, Threshold: 3000}}
	e := engines.Engine{Engine: testhooks.NewEngine(opt, debugflags.Flags{Verify: true}), T: t}
	if mode != jit.Off && e.Stats().Unavailable != nil {
		t.Skip(e.Stats().Unavailable)
	}
	return e
}

func eachTier(t *testing.T, test func(t *testing.T, e engines.Engine)) {
	t.Run("interpreted", func(t *testing.T) { test(t, engine(t, jit.Off)) })
	t.Run("compiled", func(t *testing.T) {
		e := engine(t, jit.Eager)
		if test(t, e); e.Stats().Compiled == 0 {
			t.Error("nothing was compiled")
		}
	})
}

func start(e engines.Engine) *profiler.Profile {
	e.T.Helper()
	p, err := profiler.Start(e.Engine)
	if err != nil {
		e.T.Fatal(err)
	}
	e.T.Cleanup(p.Stop)
	return p
}

// running returns a function that profiles src, which has the global function more to pace it.
func running(e engines.Engine, src string, globals map[string]any) func() *profiler.Profile {
	return func() *profiler.Profile { return run(e, src, globals) }
}

func run(e engines.Engine, src string, globals map[string]any) *profiler.Profile {
	e.T.Helper()
	st := e.State(tycho.Config{Globals: globals, Grants: tycho.GrantDebug})
	if err := st.SetGlobal("more", pacer()); err != nil {
		e.T.Fatal(err)
	}
	p := start(e)
	e.Run(st, src)
	p.Stop()
	return p
}

// stacks is the time of each stack, as in "inner:3+outer:7 main chunk:9 ", where + is inlining.
type stacks map[string]time.Duration

func stacksOf(t *testing.T, p *profiler.Profile) stacks {
	t.Helper()
	var data bytes.Buffer
	if err := p.WritePprof(&data); err != nil {
		t.Fatal(err)
	}
	parsed, err := profile.Parse(&data)
	if err != nil {
		t.Fatal(err)
	}
	all := stacks{}
	for _, s := range parsed.Sample {
		text := ""
		for _, location := range s.Location {
			var lines []string
			for _, l := range location.Line {
				lines = append(lines, fmt.Sprintf("%s:%d", l.Function.Name, l.Line))
			}
			text += strings.Join(lines, "+") + " "
		}
		all[text] += time.Duration(s.Value[1])
	}
	return all
}

func (all stacks) time(prefix string) (sum time.Duration) {
	for stack, spent := range all {
		if strings.HasPrefix(stack, prefix) {
			sum += spent
		}
	}
	return sum
}

// wantMost checks that most of the time in a profile has a stack that starts with one of the prefixes.
func wantMost(t *testing.T, take func() *profiler.Profile, prefixes ...string) {
	t.Helper()
	var all stacks
	for range attempts {
		var sum time.Duration
		all = stacksOf(t, take())
		for _, prefix := range prefixes {
			sum += all.time(prefix)
		}
		if sum > all.time("")/2 {
			return
		}
	}
	t.Errorf("%q has at most half of the time in %v", prefixes, all)
}

// The hot function has no loop and calls nothing, so no safepoint is ever in it.
const hotLeaf = `local function hot(x)
	return ((((((((x / 3 + 1) / 5 + 1) / 7 + 1) / 9 + 1) / 11 + 1) / 13 + 1) / 15 + 1) / 17 + 1) / 19 + 1
end
local function cold(x) return x + 1 end
local function work()
	local x = 0.5
	for i = 1, 20000 do x = hot(x) x = cold(x) end
	return x
end
`

func TestTimeGoesToTheLineOfAnInlinedFunction(t *testing.T) {
	e := engine(t, jit.Eager)
	wantMost(t, running(e, hotLeaf+"while more() do work() end", nil),
		"hot:2+work:7 main chunk:10 ", "hot:2+work:7+main chunk:10 ")
}

func TestTimeGoesToTheLineOfAnInterpretedFunction(t *testing.T) {
	wantMost(t, running(engine(t, jit.Off), hotLeaf+"while more() do work() end", nil), "hot:2 work:7 main chunk:10 ")
}

func TestStepsDoNotStandInForTime(t *testing.T) {
	// slow is one step, too large to inline, and has returned by the time of almost any safepoint.
	src := "local function slow(x) " + strings.Repeat("x = x / 3 + 1 ", 200) + `return x end
		local x = 0.5
		while more() do
			for i = 1, 1000 do x = slow(x) for j = 1, 20 do x = x + j end end
		end`
	wantMost(t, running(engine(t, jit.Eager), src, nil), "slow:1 main chunk:4 ")
}

func TestTimeInGoGoesToThatFunction(t *testing.T) {
	wait := func() { time.Sleep(2 * time.Millisecond) }
	for _, c := range []struct {
		name, call, want string
		f                any
	}{
		{"reflection", "f(1)", "f:0 ", func(int) { wait() }},
		{"leaf", "f(1)", "f:0 ", ffi.Func1(func(x int) int { wait(); return x })},
		{"error", "pcall(f)", "[Go function]:0 pcall:0", func() error { wait(); return errors.New("late") }},
		{"callback", "f(function() end)", "f:0 ", func(ctx context.Context, back func(context.Context) error) error {
			wait()
			return back(ctx)
		}},
		{"yield", "coroutine.wrap(function() f() end)()", "f:0 ", func() ffi.Yield { wait(); return ffi.Yield{} }},
		{"library", "text:find('%d')", "string.find:0 ", nil},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			eachTier(t, func(t *testing.T, e engines.Engine) {
				src := "local text = ('x'):rep(1e6) local function call() " + c.call + ` end
					local skip = true -- until the loop is compiled
					local function turn() for i = 1, 200 do if i == 200 and not skip then call() end end end
					for i = 1, 100 do skip = i < 98 turn() end
					while more() do turn() end`
				wantMost(t, running(e, src, map[string]any{"f": c.f}), c.want)
			})
		})
	}
}

func TestACoroutineIsBelowItsResumer(t *testing.T) {
	eachTier(t, func(t *testing.T, e engines.Engine) {
		wantMost(t, running(e, `local function body() local x = 0.5 while true do for i = 1, 1e4 do x = x / 3 + 1 end coroutine.yield(x) end end
			local co = coroutine.create(body)
			while more() do coroutine.resume(co) end`, nil),
			"body:1 coroutine.resume:0 main chunk:3 ", "body:1 coroutine.resume:0+main chunk:3 ")
	})
}

func TestTheCollectorHasItsOwnFrame(t *testing.T) {
	wantMost(t, running(engine(t, jit.Off), "local t = {} for i = 1, 1e4 do t[i] = {} end while more() do collectgarbage() end", nil),
		"[garbage collector]:0 collectgarbage:0 main chunk:1 ")
}

func TestIdleTimeDoesNotCount(t *testing.T) {
	e := engine(t, jit.Off)
	var busy time.Duration
	st := e.State(tycho.Config{Globals: map[string]any{"wait": func() { time.Sleep(20 * time.Millisecond) }}})
	p := start(e)
	for range 3 {
		began := time.Now()
		e.Run(st, "wait()")
		busy += time.Since(began)
		time.Sleep(100 * time.Millisecond)
	}
	if total := stacksOf(t, p).time(""); total < busy/3 || total > busy+100*time.Millisecond {
		t.Errorf("the profile has %v, and the State ran for %v", total, busy)
	}
}

func TestAWarmRuleIsProfiledWithoutDeoptimizing(t *testing.T) {
	e := engine(t, jit.Eager)
	rule, err := tycho.Prepare[int, float64](t.Context(), e.Program(hotLeaf+"return work"), tycho.Config{})
	if err != nil {
		t.Fatal(err)
	}
	want, _ := rule(t.Context(), 0)
	serve := func(more func() bool) {
		var wg sync.WaitGroup
		for range 2 {
			wg.Go(func() {
				for more() {
					if got, err := rule(t.Context(), 0); got != want || err != nil {
						t.Errorf("got %v, %v, want %v", got, err, want)
					}
				}
			})
		}
		wg.Wait()
	}
	serve(pacer())
	warm := e.Stats()
	var compiled []int64
	for range 2 {
		wantMost(t, func() *profiler.Profile {
			p := start(e)
			serve(pacer())
			return p
		}, "hot:2+work:7 ")
		compiled = append(compiled, e.Stats().Compiled)
	}
	if warm.Compiled == 0 || compiled[0] == warm.Compiled || compiled[1] > 2*warm.Compiled {
		t.Errorf("%d compilations before, and %v after each profile: want at most one more of each", warm.Compiled, compiled)
	}
	if now := e.Stats(); now.EagerDeopts != warm.EagerDeopts || now.LazyDeopts != warm.LazyDeopts {
		t.Errorf("deopts went from %v to %v", warm.DeoptsByReason, now.DeoptsByReason)
	}
}

func TestAProfileStartsAndStopsUnderARunningLoop(t *testing.T) {
	eachTier(t, func(t *testing.T, e engines.Engine) {
		ctx, cancel := context.WithCancel(t.Context())
		st, prog, ended := e.State(tycho.Config{}), e.Program("local x = 0.5 while true do x = x / 3 + 1 end"), make(chan error)
		go func() {
			_, err := st.Run(ctx, prog)
			ended <- err
		}()
		for range 2 {
			time.Sleep(10 * time.Millisecond)
			wantMost(t, func() *profiler.Profile {
				p := start(e)
				for more := pacer(); more(); {
					time.Sleep(time.Millisecond)
				}
				return p
			}, "main chunk:1 ")
		}
		if stats := e.Stats(); stats.EagerDeopts+stats.LazyDeopts != 0 {
			t.Errorf("deopts: %v", stats.DeoptsByReason)
		}
		if cancel(); !errors.Is(<-ended, context.Canceled) {
			t.Error("the loop did not end by cancellation")
		}
	})
}

func TestFunctionsHaveTheirNames(t *testing.T) {
	wantMost(t, running(engine(t, jit.Off), `local M, first = {}, nil
		local function spin() for i = 1, 1e4 do end end
		function M.field() spin() end
		function M:method() M.field() end
		function global() M:method() end
		local t = {key = function() global() end, other = 1}
		local function recursive() local _ = recursive t.key() end
		local assigned = function() recursive() end
		first = function() (function() assigned() end)() end
		local twin = first
		do local function twin2() twin() end first = twin2 end
		local function twin2() first() end
		while more() do twin2() end`, nil),
		"spin:2 M.field:3 M.method:4 global:5 key:6 recursive:7 assigned:8 function@test.lua:9:9 first:9 "+
			"twin2@test.lua:11:11 twin2@test.lua:12:12 main chunk:13 ")
}

func TestAnEngineHasOneProfileAtATime(t *testing.T) {
	e := engines.Default(t)
	p := start(e)
	if _, err := profiler.Start(e.Engine); err == nil || !strings.Contains(err.Error(), "already") {
		t.Errorf("a second Start gave %v", err)
	}
	if all := stacksOf(t, p); len(all) != 0 {
		t.Errorf("an idle Engine has %v", all)
	}
	second := start(e)
	p.Stop()
	if _, err := profiler.Start(e.Engine); err == nil {
		t.Error("the first profile's Stop ended the second")
	}
	for _, err := range []error{second.WritePprof(fullDisk{}), second.Explain(fullDisk{}, nil)} {
		if err != errFull {
			t.Errorf("writing to a full disk gave %v", err)
		}
	}
}

type fullDisk struct{}

var errFull = errors.New("no space left")

func (fullDisk) Write([]byte) (int, error) { return 0, errFull }

func TestOnlyThisPackageLinksPprof(t *testing.T) {
	out, err := exec.Command("go", "list", "-deps", "..", "../ffi").Output()
	if err != nil {
		t.Skip(err)
	}
	if deps := strings.Fields(string(out)); len(deps) == 0 || slices.Contains(deps, "github.com/google/pprof/profile") {
		t.Errorf("package tycho depends on %v", deps)
	}
}

func TestPprofStringsAreUTF8(t *testing.T) {
	p := run(engine(t, jit.Off), `load([[
local t = {}
t["é\xff"] = function() repeat until not more() end
t["é\xff"]()]], "@caf\xe9.lua")()`, nil)
	var data bytes.Buffer
	if err := p.WritePprof(&data); err != nil {
		t.Fatal(err)
	}
	parsed, err := profile.Parse(&data)
	if err != nil {
		t.Fatal(err)
	}
	if text := parsed.String(); !utf8.ValidString(text) || !strings.Contains(text, `t.é\xFF caf\xE9.lua`) {
		t.Errorf("the profile is\n%s", text)
	}
}
