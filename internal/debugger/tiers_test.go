package debugger_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/difftest"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

// dump describes all that a stop shows.
func dump(stop *api.Stop) string {
	var b strings.Builder
	var variables func(list []api.Variable, depth int)
	variables = func(list []api.Variable, depth int) {
		for _, v := range list {
			if fmt.Fprintf(&b, " %s=%v", v.Name, v.Value); v.Value.Kind() == api.KindTable && depth < 2 && v.Name != "_ENV" {
				b.WriteString("{")
				variables(must(stop.Fields(v.Value, 0, 10)), depth+1)
				b.WriteString("}")
			}
		}
	}
	frames := stop.Frames()
	for _, co := range stop.Coroutines() {
		frames = append(frames, must(stop.FramesOf(co))...)
	}
	for _, f := range frames {
		fmt.Fprintf(&b, "\n%s %s:%d", f.Function, f.Source, f.Line)
		b.WriteString(showScopes(f))
		for _, list := range [][]api.Variable{must(f.Locals()), must(f.Upvalues()), must(f.VarArgs())} {
			variables(list, 0)
			b.WriteString(" |")
		}
	}
	return b.String()
}

var endsBlock = regexp.MustCompile(`^\s*(return|::continue::|--)`)

// withProbes calls probe at the start of each line where a statement may stand.
func withProbes(src string) string {
	lines := strings.Split(src, "\n")
	for i := len(lines) - 2; i > 0; i-- {
		if !endsBlock.MatchString(lines[i-1]) {
			lines[i] = "probe() " + lines[i]
		}
	}
	return strings.Join(lines, "\n")
}

// A survey is what a script shows at each of its pause points.
type survey struct {
	dumps     []string
	points    int
	optimized int // frames that were in machine code when they were shown
}

// surveyOf has one run of a warm script for each stop, since a stop may deoptimize.
func surveyOf(t *testing.T, mode difftest.Mode, src string) (s survey) {
	var (
		st            *tycho.State
		dbg           *api.Debugger
		calls, target int
		act           func(context.Context)
	)
	eng := mode.Engine()
	trap, plain := must(eng.Compile("trap.lua", []byte("return"))), must(eng.Compile("test.lua", []byte(src)))
	probed := must(eng.Compile("probed.lua", []byte(withProbes(src))))
	run := func(prog *tycho.Program, prepare func()) {
		// A variadic function is no leaf, so its caller stays optimized when it enters the State.
		calls, st = 0, must(eng.NewState(tycho.Config{Globals: map[string]any{"probe": func(ctx context.Context, _ ...any) {
			if calls++; calls == target {
				act(ctx)
			}
		}}}))
		dbg = st.Debug(func(stop *api.Stop) api.Action {
			inside := testhooks.Isolate(st)
			for level := 0; ; level++ {
				if f, ok := inside.FrameAt(inside.Thread(), level); !ok {
					break
				} else if f.Optimized() {
					s.optimized++
				}
			}
			s.dumps = append(s.dumps, stop.Reason().String()+dump(stop))
			return api.Continue
		})
		prepare()
		result := must(st.Run(t.Context(), prog))
		s.dumps = append(s.dumps, fmt.Sprint(result, st.Stats().Steps))
	}
	for range 30 {
		run(plain, func() {})
		run(probed, func() {})
	}
	s.points = calls
	for target = 1; target <= s.points; target++ {
		// A stop above the frames reads them as they are. A pause deoptimizes the innermost.
		act = func(ctx context.Context) { must(st.Run(ctx, trap)) }
		run(probed, func() { dbg.Break("trap.lua", 1) })
		act = func(context.Context) { dbg.Pause() }
		run(probed, func() {})
	}
	run(plain, func() { dbg.StopOnErrors(api.AllErrors) })
	for line := range strings.Count(src, "\n") {
		run(plain, func() { dbg.Break("test.lua", line+1) })
		run(plain, func() {}) // to compile again what the breakpoint has invalidated
	}
	return s
}

func TestEveryTierShowsTheSame(t *testing.T) {
	needJIT(t)
	modes := []difftest.Mode{difftest.Warm, difftest.Eager, difftest.Cramped, difftest.StressGC}
	if testing.Short() {
		modes = modes[:1]
	}
	for _, file := range must(filepath.Glob("testdata/*.lua")) {
		src := string(must(os.ReadFile(file)))
		want := surveyOf(t, difftest.Off, src)
		for _, mode := range modes {
			t.Run(filepath.Base(file)+"/"+mode.Name, func(t *testing.T) {
				mode.Unverified = mode.Name != difftest.Warm.Name || testing.Short()
				got := surveyOf(t, mode, src)
				if len(got.dumps) != len(want.dumps) {
					t.Errorf("%d stops and results, want %d", len(got.dumps), len(want.dumps))
				}
				for i := range min(len(got.dumps), len(want.dumps)) {
					if got.dumps[i] != want.dumps[i] {
						t.Fatalf("stop %d shows\n%s\nwant\n%s", i, got.dumps[i], want.dumps[i])
					}
				}
				if got.optimized < got.points {
					t.Errorf("only %d frames were optimized at %d points", got.optimized, got.points)
				}
			})
		}
	}
}
