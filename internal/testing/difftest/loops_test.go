package difftest

import (
	"fmt"
	"math"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/cpu"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

// loopFrame runs a loop with a given body, on given arrays, for 24 lengths and so with every remainder. It prints
// a digest of each array after each run.
const loopFrame = `
local ints = {0, 1, -1, 7, math.maxinteger, math.mininteger, 1 << 53 | 1, -(1 << 53) - 3, 1 << 32, (1 << 31) - 1, 0x123456789abcdef, -300, 2}
local floats = {0.0, -0.0, 1.5, -2.5, 1 / 0, -1 / 0, 0 / 0, 1e308, 5e-324, 0.1, 2^53, -7.0, 1 / 3}
local function fill(f) local t = {} for i = 1, 90 do t[i] = f(i) end return t end
local function edges(from, by) return fill(function(i) return from[i * by %% #from + 1] end) end
local function tame(by) return fill(function(i) return i * by %% 37 / 7 + 0.01 end) end
local function bits(v)
  return math.type(v) == "integer" and v or v ~= v and 1 or math.type(v) and string.unpack("i8", string.pack("d", v)) or #tostring(v)
end
local function digest(t) local h = 0 for i = 1, 90 do h = h * 1000003 ~ bits(t[i]) end return h end
local function loop(a, b, c, first, last)
  local s, f = 1, 0.5
  for i = first, last do %s end
  return s, f
end
for round = 1, 24 do
  local a, b, c = %s
  local ok, s, f = pcall(loop, a, b, c, 6, 50 + round)
  print(ok, ok and bits(s) or s, bits(f), digest(a), digest(b), digest(c))
end`

const (
	intArrays   = "edges(ints, 1), edges(ints, round), edges(ints, 5)"
	floatArrays = "edges(floats, 1), edges(floats, round), edges(floats, 5)"
	tameArrays  = "tame(3), tame(round), tame(5)"
)

// vectorLoops has loops that must get a kernel with the given instruction.
var vectorLoops = []struct{ instr, body, arrays string }{
	{"vadd", "c[i] = a[i] + b[i] - i", intArrays},
	{"vxor", "c[i] = ~a[i] & b[i] | -b[i + 1]", intArrays},
	{"vshr", "c[i] = a[i] << 9 ~ b[i] >> 63 ~ a[i] // 8", intArrays},
	{"vmul", "c[i] = a[i] * b[i]", intArrays},
	{"vadd", "c[i] = (i + first) * (7 - 3 * i) + a[i]", intArrays},
	{"vadd", "s = s + (i << 40) * (i * 0x123456789 + 1) + i * last", intArrays},
	{"vselect", "c[i] = math.max(a[i], b[i]) + math.abs(a[i])", intArrays},
	{"veq", "if a[i] == b[i] then s = s + i end", intArrays},
	{"vgt", "if a[i] + i >= s then s = a[i] + i end", intArrays},
	{"vgt", "s = math.min(s, a[i] ~ b[i])", intArrays},
	{"vsub", "s = s - a[i] + b[i - 1]", intArrays},
	{"vor", "s = s | a[i] & 1 << 33", intArrays},
	{"vinttofloat", "c[i] = a[i] + b[i] + 0.0", "edges(ints, 1), edges(ints, round), tame(1)"},
	{"vfdiv", "c[i] = (a[i] + b[i]) * a[i] / (b[i] - a[i + 2])", floatArrays},
	{"vfsqrt", "c[i] = math.sqrt(math.abs(a[i])) + -b[i]", floatArrays},
	{"vffloor", "c[i] = a[i] // b[i]", floatArrays},
	{"vflt", "c[i] = math.min(a[i], b[i])", floatArrays},
	{"vfle", "if a[i] <= b[i] then s = s + 1 end", floatArrays},
	{"vfeq", "if a[i] ~= b[i] then s = s + 3 end", floatArrays},
	{"vfaddinorder", "f = f + a[i] / b[i]", tameArrays},
	{"vfsubinorder", "f = f - a[i] / i", tameArrays},
	{"vcheck", "if a[i] == b[1] then s = i break end", "fill(function(i) return i end), {30 + round}, {}"},
	{"vstoretags", "c[i - 5] = a[i] * 2", "tame(3), {}, {}"},
	{"vstoretags", "c[i - 5] = true", "{}, {}, {}"},
	{"vchecktags", "c[i] = a[i] * 0.5", "tame(3), {}, fill(function() return 0 end); a[round * 3] = round"},
	// The arrays are one, at each distance.
	{"vstore", "c[i + b[1]] = a[i] + 1", "edges(ints, 1); b, c = {round % 11 - 5}, a"},
	{"vstore", "c[i] = 1.5; b[i] = a[i + #b - 95]", "tame(1), tame(2); c = a; for i = 91, 90 + round % 11 do b[i] = 0.5 end"},
	{"vstore", "c[i] = c[i] + a[30]", "edges(ints, 1), {}; c = round % 2 == 0 and a or edges(ints, 2)"},
	{"vstore", "c[i - 5] = a[i - 5] + 1", "tame(1), {}; c = round > 12 and a or {}"},
	// An array ends too soon.
	{"vstore", "c[i] = a[i] + b[i]", tameArrays + "; for i = 90, 84 - round, -1 do b[i] = nil end"},
	// Go slices.
	{"vstore", "c[i] = a[i] * 3 + b[i]", "go.Floats, tame(round), go.Floats"},
	{"vstore", "c[i] = a[i] ~ i", "go.Ints, {}, round % 2 == 0 and go.Later or go.Ints"},
	{"vstore", "c[i] = a[i] + 1", "go.Later, {}, go.Ints"},
	{"vfloattosingle", "c[i] = a[i] * b[i]", "go.Singles, tame(round), go.Singles"},
	{"vload", "s = s + a[i] + b[i] + c[i]", "go.Bytes, go.Shorts, go.Words"},
	{"vstore", "c[i] = (a[i] + b[i] & 255) - 128", "go.Bytes, edges(ints, round), go.Bytes"},
	{"vstore", "c[i] = a[i] - 1500", "go.Shorts, {}, go.Shorts"}, // which comes to overflow
	{"vstore", "c[i] = a[i] >> 1 | 0x8000", "go.Ports, {}, go.Ports"},
	{"vstore", "c[i] = b[i] - a[i]", "go.Words, go.Shorts, go.Words"},
}

type numberSlices struct {
	Floats      []float64
	Singles     []float32
	Ints, Later []int
	Words       []int32
	Shorts      []int16
	Bytes       []int8
	Ports       []uint16
}

func newNumberSlices() *numberSlices {
	s := new(numberSlices)
	for i := range 95 {
		s.Floats, s.Singles, s.Ints = append(s.Floats, math.Sqrt(float64(i))), append(s.Singles, 1/float32(i+1)), append(s.Ints, i*i*i-9000)
		s.Words, s.Shorts, s.Bytes = append(s.Words, int32(70000*(i-50))), append(s.Shorts, int16(-50*i)), append(s.Bytes, int8(i*7))
		s.Ports = append(s.Ports, uint16(i*690))
	}
	s.Later = s.Ints[1:]
	return s
}

// runLoop returns the result of src, the IR that it was compiled to, and whether a kernel has run.
func runLoop(t *testing.T, m Mode, src string) (r Result, listing string, vectorized bool) {
	t.Helper()
	var out, dump strings.Builder
	m.Debug.Dump, m.Debug.Only, m.Debug.Output = debugflags.DumpIR, "loop:11", &dump
	eng := m.Engine()
	prog, err := eng.Compile("loop", []byte(src))
	if err != nil {
		t.Fatal(err)
	}
	st, err := eng.NewState(tycho.Config{Stdout: &out, Globals: map[string]any{"go": ffi.Ref(newNumberSlices())}})
	if err != nil {
		t.Fatal(err)
	}
	if _, err := st.Run(t.Context(), prog); err != nil {
		t.Fatal(err)
	}
	return Result{Output: out.String(), State: st.Stats(), JIT: eng.Stats()}, dump.String(), testhooks.Isolate(st).Ctx.Vector[1] != 0
}

// hasVectors reports whether this CPU has kernels with the instruction.
func hasVectors(instr string) bool {
	return cpu.X86.HasAVX2 || runtime.GOARCH == "arm64" && instr != "vmul"
}

func TestVectorLoops(t *testing.T) {
	for _, c := range vectorLoops {
		t.Run(c.body, func(t *testing.T) {
			src := fmt.Sprintf(loopFrame, c.body, c.arrays)
			want, _, _ := runLoop(t, Off, src)
			for _, m := range []Mode{Late, Cramped} {
				got, listing, vectorized := runLoop(t, m, src)
				if got.Output != want.Output || got.State.Steps != want.State.Steps {
					t.Fatalf("%s: %d steps, printed\n%swant %d steps and\n%s", m.Name, got.State.Steps, got.Output, want.State.Steps, want.Output)
				}
				if got.JIT.Unavailable == nil && hasVectors(c.instr) && (!vectorized || !strings.Contains(listing, " "+c.instr)) {
					t.Errorf("%s: no kernel with %s has run", m.Name, c.instr)
				}
			}
		})
	}
}

func TestStoredItemIsCarried(t *testing.T) {
	const src = `%slocal function f(a, b)
		for i = 2, #a do %s end
		return a[#a]
	end
	local a, b = {}, {}
	for i = 1, 50 do a[i], b[i] = i / 2, i / 4 end
	for _ = 1, 400 do print(f(a, b)) end`
	for body, carried := range map[string]bool{
		"a[i] = a[i - 1] * 0.5 + b[i]":              true,
		"a[i] = b[i - 1] * 0.5":                     false,
		"a[i] = a[i - 1] * 0.5 + 1.0; b[i] = 1.0":   false, // b may be a
		"if i % 3 > 0 then a[i] = a[i - 1] / 2 end": false,
	} {
		src := fmt.Sprintf(src, strings.Repeat("\n", 10), body)
		want, _, _ := runLoop(t, Off, src)
		got, listing, _ := runLoop(t, Eager, src)
		phisAfter := func(pass string) int {
			text, _, _ := strings.Cut(listing[max(strings.LastIndex(listing, ": "+pass+"\n"), 0):], "\n== ")
			return strings.Count(text, " = phi ")
		}
		if got.Output != want.Output {
			t.Errorf("%s: the results differ", body)
		} else if got.JIT.Unavailable == nil && phisAfter("carry") > phisAfter("blocks") != carried {
			t.Errorf("%s: want carried to be %v in\n%s", body, carried, listing)
		}
	}
}

// Each of these leaves a strip in the middle, or ends one early.
var countedLoops = []struct{ body, arrays string }{
	{"s = s * 3 + a[i] + a[i - 1] + a[i + 2]", intArrays},
	{"s = s * 3 + a[i]; if i == last - first then break end", intArrays},
	{"s = s * 3 + a[i] * b[96 - i]", intArrays + "; if round > 12 then b[round] = 0.5 end"},
	{"f = f * 0.5 + a[i + 20] * i + b[i]", tameArrays},
	{"f = f * 0.5 + (i + b[1])", "{}, {round > 12 and (1 << 53) - 30 or -30}, {}"},
	{"if a[i] > 2 then s = math.max(s, i) end f = f * 0.5 + b[i]", tameArrays + "; b[85 - round] = nil"},
}

var chargesStrips = regexp.MustCompile(`(?s)== [^\n]*: counted\n.*?charge v`)

func TestCountedLoops(t *testing.T) {
	for _, c := range countedLoops {
		t.Run(c.body, func(t *testing.T) {
			src := fmt.Sprintf(loopFrame, c.body, c.arrays)
			want, _, _ := runLoop(t, Off, src)
			for _, m := range []Mode{Late, Cramped, StressDeopt} {
				got, listing, _ := runLoop(t, m, src)
				if got.Output != want.Output || got.State.Steps != want.State.Steps {
					t.Fatalf("%s: %d steps, printed\n%swant %d steps and\n%s", m.Name, got.State.Steps, got.Output, want.State.Steps, want.Output)
				}
				if got.JIT.Unavailable == nil && !chargesStrips.MatchString(listing) {
					t.Errorf("%s: the loop does not run in strips", m.Name)
				}
			}
		})
	}
}

func TestChecksOfEveryPathLeaveTheLoop(t *testing.T) {
	const mixed = "fill(function(i) return i % 5 == 0 and 1 / 0 or i * 7 % 11 end)"
	const arrays = mixed + ", " + mixed + ", edges(ints, 1); for i = 90, 88 - round, -1 do b[i] = nil end" // which comes to end too soon
	for body, stays := range map[string]bool{
		"if a[i] + a[3] < b[i] then s = s * 3 + 1 end":                        false,
		"if c[i] > 0 then s = s * 3 + c[i + 1] else s = s * 5 - c[i + 1] end": false,
		"if c[i] > 0 then s = s * 3 + c[i + 1] else s = s * 5 - c[i + 2] end": true,
	} {
		src := fmt.Sprintf(loopFrame, body, arrays)
		want, _, _ := runLoop(t, Off, src)
		got, listing, _ := runLoop(t, Late, src)
		if got.Output != want.Output || got.State.Steps != want.State.Steps {
			t.Fatalf("%s: %d steps, printed\n%swant %d steps and\n%s", body, got.State.Steps, got.Output, want.State.Steps, want.Output)
		} else if got.JIT.Unavailable != nil {
			continue
		}
		// A check that stays in a strip becomes a branch to a block that deoptimizes.
		_, first, _ := strings.Cut(listing, ": counted\n")
		first, _, _ = strings.Cut(first, "\n== ")
		if got.State.NativeSteps == 0 || !strings.Contains(first, "charge v") || strings.Contains(first, "deopt {before, bounds") != stays {
			t.Errorf("%s: want a check in the strip to be %v in\n%s", body, stays, first)
		}
	}
}

func TestLongLoopsPauseOnTheExactStep(t *testing.T) {
	const src = `
local a, b, sum, mix = {}, {}, 0, 0
for i = 1, 3000 do a[i] = i end
for round = 1, 6 do
  for i = 1, #a do b[i] = a[i] + round end
  for i = #a, 1, -1 do mix = mix * 3 + math.abs(b[i]); if i == round then break end end
  for _, v in ipairs(b) do sum = sum + v end
end
print(sum, mix)`
	for seed, most := range []int64{90, 700, 20000} {
		if native := comparePauses(t, src, uint64(seed), most, []Mode{Warm, Late}); native == 0 && Warm.Engine().Stats().Unavailable == nil {
			t.Error("no machine code ran")
		}
	}
}
