package difftest

import (
	"fmt"
	"math"
	"regexp"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/deopt"
	"github.com/tycho-lua/tycho/internal/debugflags"
)

func TestRemovedObjectsKeepTheirIdentity(t *testing.T) {
	var trace strings.Builder
	m := Late
	m.Debug.Trace, m.Debug.Output = debugflags.TraceDeopt, &trace
	got := agrees(t, m, `
local function link(i)
  local shared = {n = i}
  local ring = {left = shared, right = shared, list = {shared, {i}}}
  shared.back = ring
  local count = 0
  local function bump() count = count + 1 return ring end
  bump()
  if i == 3000 then
    print(ring.left == ring.right, ring.list[1] == shared, shared.back == ring, bump() == ring, count, ring.list[2][1])
  end
  return ring.left.n + count
end
local sum = 0
for i = 1, 3000 do sum = sum + link(i) end
print(sum)`)
	if got.JIT.Unavailable != nil {
		return
	}
	// Four tables, a closure and its two boxes.
	if got.JIT.MaterializedObjects != 7 || !strings.Contains(trace.String(), "line 9: eager unreached") {
		t.Errorf("%d objects materialized, want 7; trace:\n%s", got.JIT.MaterializedObjects, &trace)
	}
	if got.State.AllocatedBytes > 300<<10 {
		t.Errorf("allocated %d bytes, want only those of warming up", got.State.AllocatedBytes)
	}
}

func TestVectorArithmeticAllocatesNothing(t *testing.T) {
	needJIT(t)
	allocated := func(m Mode, n int) int64 {
		return agrees(t, m, fmt.Sprintf(`
local V = {}
local function vec(x, y) return setmetatable({x = x, y = y}, V) end
function V.__add(a, b) return vec(a.x + b.x, a.y + b.y) end
function V.__mul(k, a) return vec(a.x * k, a.y * k) end
function V.__unm(a) return vec(-a.x, -a.y) end
local position, velocity = vec(0.0, 0.0), vec(1.0, 0.5)
for i = 1, %d do position = position + 0.5 * (velocity + -vec(0.25, i / 1)) end
print(position.x > 0)`, n)).State.AllocatedBytes
	}
	if few, many := allocated(Late, 2000), allocated(Late, 20000); many != few {
		t.Errorf("allocated %d bytes in 2,000 iterations and %d in 20,000", few, many)
	}
	without := Late
	without.Debug.Disabled = []string{"escape"}
	if few, many := allocated(without, 2000), allocated(without, 20000); many < 5*few {
		t.Errorf("without escape analysis, allocated only %d and %d bytes", few, many)
	}
}

// The loop leaves once by a guard and once by a poll, whose slow path saves registers.
func TestValuesComeBackFromEveryPlace(t *testing.T) {
	needJIT(t)
	const src = `
local finalized = false
local function spin(limit)
  local a, b, c, d, e, f, g, h, j, k, l, m, n = 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13
  local x, y, z, i = 0.5, 1.5, 2.5, 0
  while not finalized and i < limit do
    local constant = 42
    i, a, b, c, d, e, f, g = i + 1, a + 1, b + 2, c + 3, d + 4, e + 5, f + 6, g + 7
    h, j, k, l, m, n, x, y, z = h + 8, j + 9, k + 10, l + 11, m + 12, n + 13, x + 1, y + 2, z + 3
    if i == 3000 then print(constant, a, g, n, x, z) end
  end
  i = i + 1
  print(a == i, b == 2 * i, c == 3 * i, d == 4 * i, e == 5 * i, f == 6 * i, g == 7 * i, h == 8 * i, j == 9 * i,
    k == 10 * i, l == 11 * i, m == 12 * i, n == 13 * i, x == i - 0.5, y == 2 * i - 0.5, z == 3 * i - 0.5)
end
spin(5000)
setmetatable({}, {__gc = function() finalized = true end})
spin(math.huge)`
	want := Off.Run("test.lua", src, nil)
	for _, registers := range []int{0, 4} {
		var maps strings.Builder
		m := Late
		m.Debug = debugflags.Flags{MaxRegisters: registers, Dump: debugflags.DumpMaps, Output: &maps}
		got := m.Run("test.lua", src, nil)
		if got.Err != nil || got.Output != want.Output || strings.Contains(got.Output, "false") {
			t.Fatalf("%d registers: error %v, printed\n%swant\n%s", registers, got.Err, got.Output, want.Output)
		}
		got.RequireDeopt(t, "unreached")
		got.RequireDeopt(t, "collector")
		places := []string{`unreached.*\n.* 3:42\b`, `unreached.*\n.* 3:r\d`, `unreached.*\n.* 4:f\d`, `collector.*\n.* 3:r\d`, `collector.*\n.* 4:f\d`}
		if registers != 0 {
			places = append(places, `unreached.*\n.* 3:\[sp`)
		}
		for _, place := range places {
			if !regexp.MustCompile(place).MatchString(maps.String()) {
				t.Errorf("%d registers: no stack map matches %s", registers, place)
			}
		}
	}
}

func TestSiteSettlesAfterManyReasons(t *testing.T) {
	needJIT(t)
	run := func(rounds int) (Result, map[deopt.Reason]bool) {
		reasons := map[deopt.Reason]bool{}
		m := Warm
		m.JIT.OnDeopt = func(e deopt.Event) {
			if e.Line == 1 {
				reasons[e.Reason] = true
			}
		}
		return agrees(t, m, fmt.Sprintf(`local function get(t, k) return t[k] end
local inputs = {
  {{1, 2}, 1}, {{1.5}, 1}, {{1}, 7}, {{a = 1}, "a"}, {{[2.5] = 1}, 2.5},
  {setmetatable({}, {__index = function() return 1 end}), 1}, {"text", "len"},
}
local found = 0
for round = 1, %d do
  for _, input in ipairs(inputs) do
    local t, k = input[1], input[2]
    for i = 1, 2000 do if get(t, k) then found = found + 1 end end
  end
end
print(found)`, rounds)), reasons
	}
	early, reasons := run(6)
	for _, want := range []deopt.Reason{"result-type", "bounds", "operand-type", "domain"} {
		if !reasons[want] {
			t.Errorf("the site never failed for %s, only for %v", want, reasons)
		}
	}
	late, _ := run(12)
	if late.JIT.EagerDeopts != early.JIT.EagerDeopts || late.JIT.Compiled > 60 {
		t.Errorf("%d deoptimizations after 6 rounds, and %d after 12 with %d compilations", early.JIT.EagerDeopts, late.JIT.EagerDeopts, late.JIT.Compiled)
	}
	if native, all := late.State.NativeSteps-early.State.NativeSteps, late.State.Steps-early.State.Steps; native < all*9/10 {
		t.Errorf("once settled, only %d of %d steps ran in machine code", native, all)
	}
}

func TestDeoptimizingAtEachPointInTurn(t *testing.T) {
	needJIT(t)
	for name, body := range map[string]string{
		"arithmetic": `local x = i * 2 + 0.5; if x > 9 then x = x // 2 end; out = x % 7 .. "|" .. -i`,
		"objects":    `local p = {x = i, {i}}; p.me = p; local f = function() p.x = p.x + 1 end; f(); out = p.me.x + p[1][1]`,
		"varargs":    `local function v(...) return select("#", ...), ... end; out = table.concat({v(v(i, math.modf(i / 2)))}, ",")`,
		"metamethod": `local o = setmetatable({n = i}, M); out = (o + o).n .. o.missing .. tostring(o < o) .. #o .. o(1)`,
		"pcall":      `local ok, e = pcall(function(n) local c <close> = setmetatable({}, M); if n % 2 == 0 then error({}) end return n end, i); out = tostring(ok) .. type(e)`,
		"coroutine":  `out = co(i) .. select(2, coroutine.resume(coroutine.create(function(n) return n + 1 end), i))`,
		"iteration":  `out = 0; for k, v in pairs{i, a = 2} do out = out + v end; for _, v in ipairs{1, i} do out = out + v end; for j = i, 1, -9 do out = out + j end`,
		"tail":       `local function down(n) if n == 0 then return tostring(i) end return down(n - 1) end; out = down(2) .. ("abc"):sub(2):upper()`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			src := `
local M = {__add = function(a, b) return {n = a.n + b.n} end, __index = function(_, k) return k end, __lt = function() return 1 end,
  __len = function() return 3 end, __call = function(self, n) return self.n + n end, __close = function() end}
local co = coroutine.wrap(function(n) while true do n = coroutine.yield(n * 2) end end)
local function step(i) local out ` + body + ` return out end
for i = 1, 9 do print(step(i)) end`
			points := 0
			for point := int64(1); ; point++ {
				m := Mode{Name: fmt.Sprint("point ", point), JIT: Eager.JIT, Unverified: point > 1}
				m.JIT.Threshold = 4
				m.Debug.Stress.Deopt = func(n uint64) int64 {
					if n == 0 {
						return point
					}
					return math.MaxInt64
				}
				if agrees(t, m, src).JIT.DeoptsByReason["stress"] == 0 {
					break
				}
				if points++; testing.Short() {
					point += 9
				}
			}
			if points < 3 {
				t.Errorf("only %d deopt points", points)
			}
		})
	}
}
