package tycho_test

import (
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
	"github.com/tycho-lua/tycho/jit"
)

// Each round stores new objects in old tables in every way, few enough for their places to be
// logged, and reads back those of the round before.
const writesToBigTables = `
	local n = 10000
	local list, map, weak = {}, {}, setmetatable({}, {__mode = "v"})
	local function box(i) return {"box " .. i} end
	for i = 1, n do list[i], map["k" .. i], map[-i] = box(i), box(i), box(i) weak[i] = list[i] end
	collectgarbage()
	local function store(r)
		list[r] = box(r)
		list[#list + 1] = box(r)
		table.insert(list, box(r))
		table.insert(list, #list, box(r))
		list.field = box(r)
		map["k" .. r] = nil
		map["k" .. r] = box(r)
		map["new" .. r], map[-r], map[r + 0.5] = box(r), box(r), box(r)
		map[box(r)] = r
		rawset(map, "raw", box(r))
		setmetatable(list, {tag = box(r)})
		weak[r] = list[r]
	end
	local function check(r)
		for _, v in ipairs{list[r], list[#list], list[#list - 1], list[#list - 2], list.field, map["k" .. r],
			map["new" .. r], map[-r], map[r + 0.5], map.raw, getmetatable(list).tag, weak[r]} do
			assert(v[1] == "box " .. r)
		end
	end
	for r = 1, 300 do
		store(r)
		collectgarbage("step")
		check(r)
	end
	kept = {list, map, weak}`

func TestWritesToBigTablesAreSeenByTheCollector(t *testing.T) {
	for name, mode := range map[string]jit.Mode{"off": jit.Off, "eager": jit.Eager} {
		t.Run(name, func(t *testing.T) {
			e := engines.Engine{Engine: tycho.New(tycho.Options{JIT: jit.Options{Mode: mode}}), T: t}
			st := e.State(tycho.Config{})
			space := &testhooks.Isolate(st).Space
			space.Poison = true
			if e.Run(st, writesToBigTables); space.Collections < 100 {
				t.Errorf("%d collections ran, want one for most rounds", space.Collections)
			}
			if err := object.Verify(space); err != nil {
				t.Error(err)
			}
			if stats := e.Stats(); mode == jit.Eager && stats.Unavailable == nil && st.Stats().NativeSteps == 0 {
				t.Error("no machine code ran")
			}
		})
	}
}
