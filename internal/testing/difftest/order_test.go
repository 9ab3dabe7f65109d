package difftest

import (
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

// When collection runs differs between tiers, so it must not show in the order of pairs.
func TestKeySetAgainKeepsItsPlaceAcrossACollection(t *testing.T) {
	const src = `
local t, keys = {[true] = 0}, {}
for i = 1, 40 do keys[i] = i % 2 == 0 and {} or "key " .. i end
for i, key in ipairs(keys) do t[key] = i end
for round = 1, 300 do
  for i = 40, 1, -3 do t[keys[i]] = nil end
  if round % 10 == 0 then collectgarbage() end
  for i = 40, 1, -3 do t[i % 2 == 0 and keys[i] or "key " .. i] = i end
end
local count = 0
for _, i in pairs(t) do assert(i == count, i) count = count + 1 end
print(count)`
	for _, m := range []Mode{Off, Eager, Warm, StressGC} {
		got := m.Run("order.lua", src, nil)
		if got.Err != nil || got.Output != "41\n" {
			t.Errorf("%s: error %v, printed %q", m.Name, got.Err, got.Output)
		}
		if m.Name == Warm.Name {
			got.RequireNative(t)
		}
	}
}

// Addresses are used again at times that differ between tiers.
func TestNewKeyDoesNotTakeThePlaceOfADeadOne(t *testing.T) {
	const src = `
local function objects(n)
  local list = {}
  for i = 1, n do list[i] = {} end
  return list
end
local misplaced = 0
for _, n in ipairs{40, 600, 4500} do
  for _, mode in ipairs{"", "k", "v"} do
    local t, old = setmetatable({}, {__mode = mode}), objects(n)
    for _, key in ipairs(old) do t[key] = true end
    t[true] = true
    for _, key in ipairs(old) do t[key] = nil end
    old = nil
    collectgarbage()
    local new = objects(2 * n + 1000)
    collectgarbage()
    for i = 1, #new, #new // 20 do t[new[i]] = true end
    if next(t) ~= true then misplaced = misplaced + 1 end
  end
end
print(misplaced)`
	for _, m := range []Mode{Off, Eager, Warm} {
		if got := m.Run("order.lua", src, nil); got.Err != nil || got.Output != "0\n" {
			t.Errorf("%s: error %v, printed %q", m.Name, got.Err, got.Output)
		}
	}
}

// A struct and its first field have one address, and so one hash.
func TestVirtualViewsOfOneAddressKeepTheirOwnPlaces(t *testing.T) {
	const src = `
local p = world.Pointed[1]
local t = {}
t[p], t[p.Vel], t[p.Pos] = 1, 2, 3
local order = {}
for key in pairs(t) do order[#order + 1] = key end
local first, middle, last = table.unpack(order)
t[last], t[first] = nil, nil
collectgarbage()
print(next(t, first) == middle)
t[first], t[last] = 1, 3
print(next(t) == first, next(t, middle) == last)`
	got := Off.Run("order.lua", src, map[string]any{"world": ffi.Ref(newSwarm())})
	if got.Err != nil || got.Output != "true\ntrue\ttrue\n" {
		t.Errorf("error %v, printed %q", got.Err, got.Output)
	}
}

// Machine code is refused memory that fits only after a collection, and the interpreter then repeats the store.
func TestKeysMoveToTheArrayAlikeNearTheMemoryLimit(t *testing.T) {
	const src = `
local function fill(t, first, last) for key = first, last, -1 do t[key] = key end end
for room = 20000, 320000, 50000 do
  local t = {[true] = 1}
  fill(t, 8000, 4000)
  fill(t, -1, -1500)
  t[true] = nil
  collectgarbage() collectgarbage "stop"
  local garbage = ("x"):rep((8 << 20) - math.floor(collectgarbage "count" * 1024) - room)
  collectgarbage()
  garbage = nil
  fill(t, 3999, 3905)
  t[true] = 1
  local position = 0
  for key in pairs(t) do
    position = position + 1
    if key == true then print(position, #t) end
  end
end`
	for _, m := range []Mode{Off, Eager, Warm} {
		var out strings.Builder
		eng := m.Engine()
		prog, err := eng.Compile("order.lua", []byte(src))
		if err != nil {
			t.Fatal(err)
		}
		st, err := eng.NewState(tycho.Config{Stdout: &out, Limits: api.Limits{Memory: 8 << 20}})
		if err != nil {
			t.Fatal(err)
		}
		if _, err := st.Run(t.Context(), prog); err != nil || out.String() != strings.Repeat("5597\t8000\n", 7) {
			t.Errorf("%s: error %v, printed\n%s", m.Name, err, &out)
		}
		if m.Name != Off.Name {
			Result{State: st.Stats(), JIT: eng.Stats()}.RequireNative(t)
		}
	}
}
