package difftest

import (
	"testing"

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
