package difftest

import (
	"fmt"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/lang"
)

// These are hot at each pause, in what optimized code keeps in its own way. They suit every version of Lua.
var hotStates = map[string]string{
	"arrays of one type": `
		local ints, floats, mixed, grid, sum = {}, {}, {}, {}, 0
		for i = 1, 300 do ints[i], floats[i], mixed[i] = i, i + 0.5, i % 3 == 0 and "s" .. i or i end
		for i = 1, 8 do grid[i] = {i, i / 2, {i}} end
		for round = 1, 12 do
			for i = 1, #floats do floats[i] = floats[i] * 0.5 + ints[i] end
			for i = 2, #ints do ints[i] = (ints[i] + ints[i - 1]) % 1000 end
			if round == 5 then ints[7] = 0.25 elseif round == 7 then floats[9] = 3 elseif round == 8 then mixed[100] = nil end
			if round == 9 then grid[2], floats.name = floats, ints end
			table.insert(floats, 1, table.remove(floats))
			for _, v in pairs(mixed) do sum = sum + #tostring(v) end
			for _, row in ipairs(grid) do sum = sum + row[1] + #row end
			print(sum, ints[7], ints[300], floats[9], floats[300])
		end`,
	"frames under landing pads": `
		local function fail(i, at) for j = 1, 6 do if j == at then error({i = i, j = j}) end end return i end
		local function relay(i) local p = {x = i, y = -i} local v = fail(i, i % 9) return v + p.x - p.y end
		local function guard(i)
			local box = i
			local ok, e = pcall(function() box = box + relay(i) return relay(i + 1) end)
			if not ok and e.j % 2 == 0 then error(e) end
			return box
		end
		local sum = 0
		for i = 1, 200 do
			local held = {i, i * 0.5}
			local ok, v = xpcall(function() return guard(i) end, function(e) return e.i * e.j end)
			sum = sum + v + held[2]
			if i % 20 == 0 then print(ok, sum, select(2, pcall(function() for _ = 1, 5 do end return held.none.x end))) end
		end`,
	"coroutines and arguments in registers": `
		local function add(a, b, c) for _ = 1, 2 do a = a + b end return a, c end
		local function spread(...) local n = 0 for i = 1, select("#", ...) do n = n + (select(i, ...) or 1) end return n, ... end
		local function walk(depth, x)
			if depth == 0 then return coroutine.yield(add(x, 0.5, x)) end
			return (walk(depth - 1, x + 1)) + spread(x, nil, depth)
		end
		local co, sum = coroutine.wrap(function() for i = 1, 1e9 do walk(i % 4, i) end end), 0
		for i = 1, 200 do
			local ok, a, b = pcall(co, i)
			sum = sum + a + b + select(2, coroutine.resume(coroutine.create(spread), i, nil))
			if i % 20 == 0 then print(ok, sum) end
		end`,
}

func TestHotStatesSurviveSaves(t *testing.T) {
	for _, version := range []lang.Version{lang.Lua54, lang.Lua51, lang.Lua55} {
		for name, src := range hotStates {
			t.Run(fmt.Sprint(version, " ", name), func(t *testing.T) {
				modes := []Mode{Warm.In(version), Baseline.In(version), Late.In(version), Off.In(version)}
				for seed := *firstSeed; seed <= *firstSeed+uint64(*programs/100); seed++ {
					cfg := tycho.Config{Deterministic: seed%2 == 1}
					want := runBroken(t, "test", src, cfg, seed, 1<<62, modes[3:])
					got := runBroken(t, "test", src, cfg, seed, want.steps/20, modes)
					if got.output != want.output || got.steps != want.steps {
						t.Fatalf("seed %d: after %d steps it had printed\n%s\nwant %d and\n%s", seed, got.steps, got.output, want.steps, want.output)
					}
					wantNative(t, got.native)
				}
			})
		}
	}
}
