package save_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/save"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

func (w *World) Crowd() []*Unit        { return []*Unit{w.ByID[7], &w.Units[1], nil} }
func (w *World) Trail() []Vec          { return w.Units[0].Route }
func (w *World) Bases() map[string]Vec { return w.Camps }
func (w *World) Grid() [][]int         { return [][]int{{3, 1, 2}, {}, nil, {4}} }
func (w *World) Twins() []map[int]int  { m := map[int]int{1: 1}; return []map[int]int{m, m} }
func (w *World) ByPlace() map[Vec]int  { return map[Vec]int{{1, 2}: 3, {4, 5}: 6} }
func (w *World) Marks() map[string]Vec { return map[string]Vec{"a": {1, 2}, "b": {3, 4}} }

func lockstepConfig() tycho.Config {
	w := newWorld()
	cfg, many := configOf(w), map[int]int{}
	for i := range 70 {
		many[i] = i
	}
	cfg.Deterministic = true
	maps.Copy(cfg.Globals, map[string]any{
		"names": w.Names, "grid": w.Grid, "crowd": w.Crowd, "path": w.Path, "counts": w.Counts, "bases": w.Bases, "marks": w.Marks,
		"many": func() map[int]int { return maps.Clone(many) }, "numbers": many,
		"tree": func() any { return map[string]any{"a": []any{1, "b", map[string]any{"c": 2.5}}, "d": []string{"e"}} },
		"sum":  func(list []int) int { return len(list) },
	})
	return cfg
}

// slicesOf runs src in slices, moves it after each, and returns its output with the steps of each slice.
func slicesOf(e engines.Engine, src string, steps int64, m move) string {
	var out strings.Builder
	cfg := lockstepConfig()
	cfg.Stdout = &out
	st := e.State(cfg)
	co, err := e.Run(st, "return function() "+src+"\nend").Function().NewCoroutine()
	must(e.T, err)
	for {
		before := st.Stats().Steps
		_, status, err := co.ResumeFor(e.T.Context(), steps)
		fmt.Fprintf(&out, "<%d>", st.Stats().Steps-before)
		if must(e.T, err); status == api.Done {
			return out.String()
		} else if m != nil {
			var kept []api.Value
			st, kept = m(e, st, cfg, co.Value())
			co = kept[0].Coroutine()
		}
	}
}

func TestGoValuesTakeTheSameStepsAfterAMove(t *testing.T) {
	scripts := scriptsWithGoValues()
	// Each of these runs with results that are read-only, and with writable ones.
	for name, src := range map[string]string{
		"lists": `
			local list = get "Names"
			for i, name in pairs(list) do print(i, name, #list, table.concat(list)) end
			table.sort(list)
			for i = 1, 3 do list[#list + 1] = "n" .. i print(list[i], #list) end
			for i, name in ipairs(list) do print(i, name) end`,
		"nested": `
			local rows = get "Grid"
			local first, last = rows[1], get("Grid")[4]
			for i, row in ipairs(rows) do print(i, #row, sum(row), row == first, last[1]) end
			first[1], last[1] = 9, 8
			for _ = 1, 2 do print(rows[1][1], rows[4][1], last[1], sum(first)) end`,
		"structs": `
			local list, spots = get "Path", get "Marks"
			local seen = {[list[2]] = "second", [spots.b] = "b"}
			for _, spot in ipairs(list) do print(spot.x, seen[spot], pcall(function() spot.x = 7 end)) end
			for key, spot in pairs(spots) do print(key, spot.x, seen[spot], list[1].x) end
			table.remove(list, 1)
			for _ = 1, 2 do print(seen[list[1]], list[1].x) end`,
		"pointers": `
			local list = get "Crowd"
			for _, unit in ipairs(list) do print(unit.name, #list, unit == world.by_id[7], unit == world.units[2], pcall(function() unit.name = "x" end)) end`,
		"maps": `
			local t = get "Counts"
			for key, n in next, t do print(key, n, #t) end
			for key, n in pairs(t) do t[key] = n + 1 print(t[key]) end
			for key, n in next, t do t[key] = nil print(key, n) end`,
		"the host's own": `
			local camps = get "Bases"
			for i = 1, 3 do world.camps.north.x = i print(camps.north.x, camps == world.camps) end`,
	} {
		scripts[name] = `local function get(name) return _G[name:lower()]() end ` + src
		scripts[name+", writable"] = `local function get(name) return world[name](world) end ` + src
	}
	maps.Copy(scripts, map[string]string{
		"interfaces": `
			local t = tree()
			local inner = t.a[3]
			for _, x in pairs(t.a) do print(type(x), t.d[1], inner.c) end
			inner.c = 1
			for _ = 1, 2 do print(t.a[3].c) end`,
		"sorting leaves the host's alone": `
			local trail = world:Trail()
			for _ = 1, 2 do trail[1].y = trail[1].y + 1 end
			table.sort(trail, function(a, b) return a.x > b.x end)
			print(trail[1].x, world.units[1].route[1].x, world.units[1].route[1].y)`,
		"next": `
			for key in next, world.camps do print(key) world.camps.south = nil end
			local key = next(shown.camps)
			while key do print(key) key = next(shown.camps, key) end
			for _ = 1, 4 do print(next(numbers), next(many())) end
			for _ = 1, 3 do print(next(numbers, 5), next(many(), 5)) end`,
	})
	for name, src := range scripts {
		t.Run(name, func(t *testing.T) {
			e := engines.Engine{Engine: tycho.New(vectors), T: t}
			want := slicesOf(e, src, 1, nil)
			for name, m := range moves {
				if got := slicesOf(e, src, 1, m); got != want {
					t.Errorf("%s: got\n%s\nwant\n%s", name, got, want)
				}
			}
		})
	}
}

func TestResultsThatCannotBeCopiedBecomeTables(t *testing.T) {
	checkMoves(t, vectors, lockstepConfig, `
		local twins, places = world:Twins(), world:ByPlace()
		for i = 1, 2 do twins[1][1] = i + 5 print(twins[2][1]) end
		for place, n in pairs(places) do print(place.x, n) end`)
}

func TestALoopOverStructKeysGoesOn(t *testing.T) {
	config := func() tycho.Config {
		cfg := configOf(newWorld())
		cfg.Globals["places"] = new(World).ByPlace
		return cfg
	}
	for _, src := range []string{"places()", "world:ByPlace()"} {
		checkMoves(t, vectors, config, `for place, n in pairs(`+src+`) do print(place.x, n) end`)
	}
}

func TestCopiesOfResultsFitTheLimit(t *testing.T) {
	cfg := tycho.Config{Deterministic: true, Limits: api.Limits{Memory: 1 << 20}, Globals: map[string]any{"noise": func(n int) []int8 { return make([]int8, n) }}}
	e := engines.Default(t)
	st := e.State(cfg)
	e.Run(st, `a = noise(10000)`)
	restored(e, saved(t, st), cfg)
	e.Run(st, `b, c = noise(40000), noise(40000)`)
	if err := st.Save(io.Discard); !errors.Is(err, api.ErrMemory) {
		t.Errorf("got %v", err)
	}
}

func TestForgedResultsDoNoHarm(t *testing.T) {
	e, random, accepted := newTarget(t), rand.New(rand.NewPCG(3, 4)), 0
	small := engines.Engine{Engine: e.Engine, T: t}
	st := small.State(gameConfig())
	keep := small.Run(st, `
		local spots, names, trail, crowd, seen = shown.spots(), world:Names(), world:Trail(), world:Crowd(), shown.units[1].route
		local list, key = spots.a, next(shown.camps, (next(shown.camps)))
		table.sort(names)
		return function()
			for _, t in ipairs{spots, names, trail, crowd, seen, list} do
				pcall(function() t[1].x = 9 end) pcall(function() t[1].pos.x = 9 end) pcall(table.insert, t, t[1]) pcall(next, t, key)
			end
			return next(shown.camps, key), next(shown.camps)
		end`)
	code, data, err := save.Unseal(saved(t, st, keep))
	must(t, err)
	// The origins come after the names of the Config, and before the registry.
	first, end := bytes.Index(data, []byte("tools")), bytes.Index(data, []byte("_LOADED"))
	for range *mutations / 5 {
		data, at := slices.Clone(data), first+random.IntN(end-first)
		for unicode.IsLetter(rune(data[at])) {
			at++
		}
		if data[at] = [...]byte{data[at] + 1, data[at] - 1, byte(random.IntN(24))}[random.IntN(3)]; e.attack(t, code, data) {
			accepted++
		}
	}
	if accepted == 0 {
		t.Error("none was accepted")
	}
}

func TestADeterministicSaveRefusesWhatTheHostHides(t *testing.T) {
	e := engines.Default(t)
	st := e.State(lockstepConfig())
	e.Run(st, `queue = world:Queue()`)
	wantError(t, st.Save(new(strings.Builder)), "the Go value []int at queue: the host has it too")
}
