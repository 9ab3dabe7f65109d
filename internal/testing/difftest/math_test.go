package difftest

import (
	"fmt"
	"testing"
)

// mathScript prints, for each function, a hash of the bits of its results on special and random arguments.
const mathScript = `
local count, seed = %d, 1
local function bits() seed = seed * 6364136223846793005 + 1442695040888963407; return seed ~ seed >> 29 end
local special = {0.0, -0.0, 1.0, -1.0, 2.0, -2.0, 0.5, -0.5, 1.5, 3.0, 10.0, 16.0, 16.5, 17.0, -1.5, 0.75, 699.9, 700.0, -700.0, 709.9, -745.0,
  2.0^30, -2.0^30, 2.0^50, 2.0^-50, 2.0^64, 2.0^-1022, 2.0^-1074, 1e308, math.huge, -math.huge, math.pi, math.pi / 2, math.pi / 128, 1 + 2.0^-52}
local function number()
  local kind, unit = bits() %% 8, (bits() >> 11) / 2.0^53
  if kind == 0 then return special[bits() %% #special + 1] end
  if kind == 1 then return (string.unpack("d", string.pack("i8", bits()))) end
  if kind == 2 then return bits() %% 200 / 2 - 20 end
  if kind == 3 then return bits() %% 4096 * math.pi / 128 end
  if kind == 4 then return 1 + (unit - 0.5) * 2.0^-(bits() %% 50) end
  return (unit - 0.25) * 2.0^(bits() %% 48 - 16)
end
for _, e in ipairs {"math.sin(x)", "math.cos(x)", "math.exp(x)", "math.log(x)", "x^y", "2^y", "x^0.5", "x^3", "x^4", "x^7", "x^16", "x^17", "x %% 8"} do
  local f, hash = load("local x, y = ...; return " .. e), 0
  local function add(r) hash = hash * 31 + (r == r and string.unpack("i8", string.pack("d", r)) or 1) end
  for _ = 1, count do add(f(number(), number())) end
  for _, x in ipairs(special) do for _, y in ipairs(special) do add(f(x, y)) end end
  print(e, hash)
end`

func TestMathIsTheSameInMachineCode(t *testing.T) {
	count := 30_000
	if testing.Short() {
		count = 2000
	}
	src := fmt.Sprintf(mathScript, count)
	want := Off.Run("math", src, nil)
	if want.Err != nil {
		t.Fatal(want.Err)
	}
	for _, m := range []Mode{Warm, Cramped} {
		got, fault := differs(m, src, want)
		if fault != "" {
			t.Errorf("%s: %s", m.Name, fault)
		}
		if got.JIT.Unavailable == nil && got.State.NativeSteps == 0 {
			t.Errorf("%s: no machine code ran", m.Name)
		}
	}
}
