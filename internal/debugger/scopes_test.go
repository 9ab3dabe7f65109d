package debugger_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/difftest"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
	"github.com/tycho-lua/tycho/jit"
)

// showScopes returns the blocks of f, as in "1{x=2} 0{x=1}".
func showScopes(f api.Frame) string {
	var blocks []string
	for _, scope := range must(f.Scopes()) {
		blocks = append(blocks, fmt.Sprintf("%d{%s}", scope.Depth, show(scope.Variables, nil)))
	}
	return strings.Join(blocks, " ")
}

func TestEachKindOfBlockIsAScope(t *testing.T) {
	for src, wanted := range map[string]string{
		"\nx = 1":                   "",
		"local a = 1 do\nx = 1 end": "0{a=1}",
		"do local a = 1 end do local b = 2\nx = 1 end":                    "1{b=2}",
		"local a = 1 while a do local a = 2\nx = 1 break end":             "1{a=2} 0{a=1}",
		"local a = 1 repeat local a = 2 until\ntype(a)":                   "1{a=2} 0{a=1}",
		"if x then elseif x then else local a = 2\nx = 1 end":             "1{a=2}",
		"for k, v in ipairs{7} do local k = 2\nx = 1 end":                 "1{k=1 v=7 k=2}",
		"do local a <close> = false do do local a = 2\nx = 1 end end end": "3{a=2} 1{a=false}",
		"do local a = 1; (function(a) local a = 3\nx = 1\nend)(2) end":    "0{a=2 a=3}",
	} {
		var frame api.Frame
		stopAt(engines.Default(t), tycho.Config{}, src, 2, func(stop *api.Stop) {
			if frame != (api.Frame{}) {
				return // the line has more code after the block
			}
			frame = stop.Frames()[0]
			if got := showScopes(frame); got != wanted {
				t.Errorf("%s\n got %s\nwant %s", src, got, wanted)
			}
		})
		_, err := frame.Scopes()
		wantIs(t, err, api.ErrHandle)
	}
}

// The script stops in another chunk, which leaves the frames below in machine code.
func TestScopesOfOptimizedFrames(t *testing.T) {
	const src = `local function inner(x)
  local y = x * 2
  do
    local x = x + 0.5
    for x = 7, 7 do
      probe()
      y = y + x
    end
    y = y + x
  end
  return y + x
end
local x = 0
for i = 1, 50 do
  local i = -i
  x = inner(i)
end
return x`
	for _, mode := range []difftest.Mode{
		difftest.Off, difftest.Auto, difftest.Eager, difftest.Warm, difftest.Late, difftest.Background, difftest.Cramped, difftest.StressDeopt, difftest.StressGC,
	} {
		t.Run(mode.Name, func(t *testing.T) {
			var st *tycho.State
			eng, calls, target, stops, optimized := mode.Engine(), 0, 0, 0, 0
			trap, prog := must(eng.Compile("trap.lua", []byte("return"))), must(eng.Compile("test.lua", []byte(src)))
			// A variadic function is no leaf, so its caller stays optimized when it enters the State.
			st = must(eng.NewState(tycho.Config{Globals: map[string]any{"probe": func(ctx context.Context, _ ...any) {
				if calls++; calls == target {
					must(st.Run(ctx, trap))
				}
			}}}))
			for range 20 {
				must(st.Run(t.Context(), prog))
			}
			st.Debug(func(stop *api.Stop) api.Action {
				stops++
				frames, inside := stop.Frames(), testhooks.Isolate(st)
				inner, main := frames[2], frames[3]
				want(t, showScopes(frames[1]), "")
				want(t, showScopes(inner), "2{x=7} 1{x=-49.5} 0{x=-50 y=-100}")
				if f, _ := inside.FrameAt(inside.Thread(), 2); f.Optimized() {
					optimized++ // still, so reading did not deoptimize it
				}
				want(t, strings.HasPrefix(showScopes(main), "1{i=50 i=-50} 0{inner="), true)
				for i, scope := range must(inner.Scopes()) {
					want(t, scope.Variables[0].Set([]int{1, 20, 3000}[i]), nil)
				}
				return api.Continue
			}).Break("trap.lua", 1)
			target = calls + 50
			want(t, fmt.Sprint(must(st.Run(t.Context(), prog)), stops), "[2921] 1")

			// The other modes compile in the background or deoptimize at random.
			if compiles := mode.JIT.Mode == jit.Eager && eng.Stats().Unavailable == nil; compiles && st.Stats().NativeSteps == 0 {
				t.Error("no machine code ran")
			} else if compiles && mode.Name != difftest.StressDeopt.Name && optimized == 0 {
				t.Error("the frame was not optimized")
			}
		})
	}
}
