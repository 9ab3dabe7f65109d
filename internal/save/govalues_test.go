package save_test

import (
	"errors"
	"fmt"
	"iter"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type Vec struct {
	X float64 `lua:"x"`
	Y float64 `lua:"y"`
}

func (a Vec) Add(b Vec) Vec { return Vec{a.X + b.X, a.Y + b.Y} }

type Unit struct {
	Name   string            `lua:"name"`
	Pos    Vec               `lua:"pos"`
	Target *Unit             `lua:"target"`
	Labels map[string]string `lua:"labels"`
	Route  []Vec             `lua:"route"`
	Note   any               `lua:"note"`
}

func (u *Unit) Move(by float64)          { u.Pos.X += by }
func (u *Unit) Wait(n int) ffi.Yield     { return ffi.Yield{Value: n} }
func (w *World) Names() (names []string) { return []string{w.Units[0].Name, w.Units[1].Name} }
func (w *World) Each() iter.Seq[Unit]    { return slices.Values(w.Units) }
func (w *World) Path() []Vec             { return []Vec{{1, 2}, {3, 4}} }

func (w *World) Queue() []int           { return w.queue[1:] }
func (w *World) Score() map[string]int  { return w.scores["red"] }
func (w *World) Counts() map[string]int { return map[string]int{"a": 1, "b": 2} }
func (w *World) Zoned() time.Time       { return w.Start.In(time.FixedZone("east", 5400)) }

func (w *World) Scout() Unit { return Unit{Route: []Vec{{1, 2}, {3, 4}}, Target: w.ByID[7]} }

func (w *World) Zones() map[string]map[string][]Vec {
	return map[string]map[string][]Vec{"a": {"x": {{1, 2}}, "y": {{3, 4}}}, "b": {"z": {{5, 6}}}}
}

type World struct {
	queue  []int
	scores map[string]map[string]int

	Units  []Unit                  `lua:"units"`
	Camps  map[string]Vec          `lua:"camps"`
	Extras map[string]any          `lua:"extras"`
	ByID   map[int]*Unit           `lua:"by_id"`
	Roll   func(n int) int         `lua:"roll"`
	Spots  func() map[string][]Vec `lua:"spots"`
	Start  time.Time               `lua:"start"`
}

type Settings struct {
	Title string `lua:"title"`
	Spawn Vec    `lua:"spawn"`
}

func newWorld() *World {
	w := &World{
		Units:  []Unit{{Name: "orc", Pos: Vec{1, 1}, Route: []Vec{{1, 2}, {3, 4}}, Note: 2.5}, {Name: "elf", Pos: Vec{5, 5}, Labels: map[string]string{"a": "b"}}},
		queue:  []int{1, 2, 3},
		scores: map[string]map[string]int{"red": {"a": 1, "b": 2}},
		Camps:  map[string]Vec{"north": {0, 9}, "south": {0, -9}, "west": {-9, 0}},
		Extras: map[string]any{"list": []any{1, map[string]any{"deep": 2}}},
		ByID:   map[int]*Unit{7: {Name: "boss"}},
		Roll:   func(n int) int { return n + 1 },
		Spots:  func() map[string][]Vec { return map[string][]Vec{"a": {{1, 2}}, "b": {{3, 4}}} },
		Start:  time.Date(2020, 1, 2, 3, 4, 5, 6, time.UTC),
	}
	w.Units[0].Target = w.ByID[7]
	return w
}

func configOf(w *World) tycho.Config {
	return tycho.Config{
		Globals: map[string]any{
			"world": ffi.Ref(w), "shown": w, "settings": Settings{"title", Vec{2, 3}}, "doc": ffi.JSON(`{"a": {"b": [1, 2]}}`),
			"vec": func(x, y float64) Vec { return Vec{x, y} }, "wait": func() ffi.Yield { return ffi.Yield{} },
		},
		Preload: map[string]any{"tools": ffi.Module{"twice": func(n int) int { return 2 * n }}, "later": ffi.Module{"n": 1}},
	}
}

var vectors = tycho.Options{Types: []ffi.TypeSpec{ffi.Type[Vec](map[string]any{"__add": Vec.Add})}}

func scriptsWithGoValues() map[string]string {
	return map[string]string{
		"places": `
			local orc, pos, boss, camp, deep = world.units[1], world.units[2].pos, world.by_id[7], world.camps.north, world.extras.list[2]
			local roll, twice, spawn, inner = world.roll, require("tools").twice, settings.spawn, doc.a.b
			for i = 1, 2 do orc:Move(1) pos.y = pos.y + 1 camp.x = i deep.deep = roll(deep.deep) end
			print(world.units[1].pos.x, world.units[2].pos.y, world.camps.north.x, world.extras.list[2].deep, twice(2), spawn.y, inner[2])
			print(orc == world.units[1], orc.target == boss, shown.units[1] == orc, require("later").n)`,
		"read-only": `
			local orc, writable = shown.units[1], world.units[1]
			for _ = 1, 2 do print(pcall(function() orc.name = "x" end), orc == writable) end`,
		"keys": `
			local hp, weak = {[world.units[1]] = 1, [world.start] = 2}, setmetatable({[world.units[2]] = 3}, {__mode = "k"})
			for _ = 1, 2 do collectgarbage() print(hp[shown.units[1]], hp[world.start], weak[world.units[2]]) end`,
		"copies": `
			local sum, later, old = vec(1, 2) + vec(3, 4), world.start + 60, world.units[1].pos
			world.units[1].pos = sum:Add(vec(wait() or 1, 1))
			for _ = 1, 2 do old.x = old.x + 1 end
			print(sum.x, sum.y, later, later - world.start, old.x, world.units[1].pos.x, pcall(function() sum.x = 0 end))`,
		"methods": `
			local move, orc = world.units[1].Move, world.units[1]
			orc:Move(orc:Wait(1) or 2)
			move(orc, 3)
			print(orc.pos.x, move == orc.Move)`,
		"results": `
			local names, spots = world:Names(), shown.spots()
			for _, spot in ipairs(world:Path()) do spot.x = spot.x + 1 print(spot.x) end
			for i, name in ipairs(names) do print(i, name) end
			for key, list in pairs(spots) do print(key, list[1].x, #list) end
			table.insert(names, "own")
			for _ = 1, 2 do print(#names, names[3], spots.a == spots.a) end`,
		"fresh maps": `
			local counts = world:Counts()
			for key, n in pairs(counts) do counts[key] = n + 1 print(key, n) end
			for _, zone in pairs(world:Zones()) do
				for name, spots in pairs(zone) do for _, spot in ipairs(spots) do spot.x = spot.x + 1 print(name, spot.x, spots[1].x) end end
			end
			print(counts.a, counts.b)`,
		"loops over hidden data": `
			for i, n in ipairs(world:Queue()) do print(i, n) end
			for key, n in pairs(world:Score()) do print(key, n) end`,
		"removed structs": `
			local elf = table.remove(world.units)
			local orc = table.remove(world.units)
			local pos, route, last, labels = orc.pos, orc.route, orc.route[2], elf.labels
			for i, spot in ipairs(route) do spot.y, pos.x, last.x, labels.c = i, i + 5, i + 7, "d" .. i end
			orc:Move(1)
			print(orc.name, orc.note, pos.x, orc.pos == pos, orc.route[2].x, orc.route[1].y, elf.labels.a, elf.labels.c, #elf.route, orc.target == world.by_id[7])
			table.insert(world.units, orc)
			for _ = 1, 2 do orc.route = {last} end
			print(#route, route[1].x, #world.units[1].route)`,
		"replaced maps and returned structs": `
			local labels, scout = world.units[2].labels, world:Scout()
			world.units[2].labels = {}
			for i, spot in ipairs(scout.route) do labels.c = "d" .. i print(spot.x, scout.target.name) end
			print(labels.a, labels.c, next(world.units[2].labels))`,
		"times as keys": `
			local seen = {[world:Zoned()] = 1, [world:Zoned() + 1] = 2}
			for _ = 1, 2 do print(seen[world:Zoned()], seen[world:Zoned() + 1], seen[world.start], seen[world.start + 2]) end`,
		"traversals": `
			for name, camp in pairs(world.camps) do print(name, camp.y) world.camps.west = nil end
			for key in pairs(world.units[2].pos) do print(key) end
			for i, unit in ipairs(world.units) do print(i, unit.name) end`,
		"stored tables": `
			local labels = setmetatable({a = "1"}, {__index = function(_, key) return key .. "?" end})
			world.units[1].labels = labels
			for i = 1, 2 do labels.b = tostring(i) end
			print(world.units[1].labels.b, labels.a, labels.c, labels == world.units[1].labels, #labels)`,
	}
}

func TestScriptsCannotTellOfGoValues(t *testing.T) {
	for name, src := range scriptsWithGoValues() {
		t.Run(name, func(t *testing.T) { checkMoves(t, vectors, func() tycho.Config { return configOf(newWorld()) }, src) })
	}
}

func TestGoValuesComeFromTheNewConfig(t *testing.T) {
	e, old := engines.Default(t), newWorld()
	st := e.State(configOf(old))
	e.Run(st, `orc, boss, seen = world.units[1], world.by_id[7], shown.units[2]`)
	old.Units = append(old.Units, make([]Unit, 100)...) // which moves them
	file := saved(t, st)

	w := newWorld()
	cfg := configOf(w)
	cfg.Globals["settings"], cfg.Globals["shown"] = Settings{Title: "new"}, ffi.Ref(w)
	twin, _ := restored(e, file, cfg)
	if got := e.Run(twin, `orc.name, boss.name = "a", "b" return settings.title`); fmt.Sprint(got, " ", w.Units[0].Name, w.ByID[7].Name, old.Units[0].Name) != "new aborc" {
		t.Errorf("got %v, %+v", got, w)
	}
	wantError(t, e.Fail(twin, `seen.name = "x"`), "read-only")

	cfg.Globals["world"], cfg.Globals["shown"] = w, w
	twin, _ = restored(e, file, cfg)
	wantError(t, e.Fail(twin, `orc.name = "x"`), "read-only")

	delete(w.ByID, 7)
	_, _, err := e.Restore(strings.NewReader(string(file)), cfg)
	wantError(t, err, ".by_id[7]", "now nil")
	delete(cfg.Globals, "vec")
	_, _, err = e.Restore(strings.NewReader(string(file)), cfg)
	wantError(t, err, "vec", "Config.Globals lacks it")
}

// unitNames knows units by their names.
type unitNames map[string]*Unit

func (unitNames) Name(v any) (string, bool) {
	if u, ok := v.(*Unit); ok {
		return u.Name, true
	}
	return "", false
}

var errNoUnit = errors.New("no such unit")

func (n unitNames) Value(name string) (any, error) {
	if n[name] == nil {
		return nil, errNoUnit
	}
	return ffi.Ref(n[name]), nil
}

func TestNames(t *testing.T) {
	e, names := engines.Default(t), unitNames{"a": {Name: "a"}, "b": {Name: "b"}, "c": {Name: "c"}}
	st := e.State(tycho.Config{Names: names})
	e.Run(st, `local a, b, list = ... mine, seen, pos, inner = a, b, a.pos, list[1].pos move = a.Move`,
		ffi.Ref(names["a"]), names["b"], ffi.Ref([]Unit{{Name: "c"}}))
	file := saved(t, st)

	names = unitNames{"a": {Name: "a"}, "b": {Name: "b"}, "c": {Name: "c"}}
	twin, _ := restored(e, file, tycho.Config{Names: names})
	e.Run(twin, `pos.y, inner.y = 1, 2 move(mine, 3)`)
	if names["a"].Pos != (Vec{3, 1}) || names["c"].Pos.Y != 2 {
		t.Errorf("got %+v and %+v", names["a"], names["c"])
	}
	wantError(t, e.Fail(twin, `seen.name = "x"`), "read-only")

	delete(names, "b")
	if _, _, err := e.Restore(strings.NewReader(string(file)), tycho.Config{Names: names}); !errors.Is(err, errNoUnit) {
		t.Error(err)
	}
	_, _, err := e.Restore(strings.NewReader(string(file)), tycho.Config{})
	wantError(t, err, "Config.Names is nil")
}

// A Key opens a door, so a save must not be able to make one up.
type Key struct{ Door string }

func (k Key) Open() string { return "opened " + k.Door }

func TestWhatCannotBeSavedHasAPath(t *testing.T) {
	for src, want := range map[string]string{
		`mods = {net = {queue = {1, ...}}}`:                            "the Go value save_test.Unit at mods.net.queue[2]: it is not in Config",
		`local conn = ... function send() return conn end`:             "at send > upvalue conn:",
		`t = setmetatable({}, {[...] = 1})`:                            "at t > metatable > key:",
		`co = coroutine.wrap(function(u) wait() end) co(...)`:          "at co > upvalue 1 > local u (test.lua:1):",
		`return {["a b"] = ...}`:                                       `at keep[0]["a b"]:`,
		`setmetatable({...}, {__gc = true})`:                           "at an object that waits for its finalizer[1]:",
		`f = select(2, ...)`:                                           "the Go function func() int at f:",
		`queue = world:Queue()`:                                        "the Go value []int at queue: the host has it too",
		`t = {world:Score()}`:                                          "the Go value map[string]int at t[1]: the host has it too",
		`world.units[2].target = ... gone = table.remove(world.units)`: "the Go value save_test.Unit at gone:",
		`k = key()`:                          "the Go value save_test.Key at k:",
		`log = io.open(select(3, ...), "w")`: "an open file at log",
		`local x id = debug.upvalueid(function() return x end, 1)`:                       "a light userdata at id",
		`co = coroutine.create(function() for u in world:Each() do wait() end end) go()`: "a Go iterator that has not finished at co > for loop (test.lua:1)",
	} {
		e, cfg := engines.Default(t), configOf(newWorld())
		cfg.Grants, cfg.Globals["key"] = tycho.GrantFiles|tycho.GrantDebug, func() Key { return Key{"cellar"} }
		st := e.State(cfg)
		e.Run(st, `collectgarbage("stop") function go() coroutine.resume(co) end`)
		keep := e.Run(st, src, ffi.Ref(&Unit{}), func() int { return 1 }, filepath.Join(t.TempDir(), "log"))
		var file strings.Builder
		if wantError(t, st.Save(&file, keep), "cannot save ", want); file.Len() > 0 {
			t.Errorf("%s: wrote %d bytes", src, file.Len())
		}
		if _, _, err := st.Fork(keep); strings.Contains(want, "file") || strings.Contains(want, "iterator") {
			wantError(t, err, "cannot fork "+want)
		} else {
			must(t, err)
		}
		e.Run(st, `if co then assert(type(co) == "function" or coroutine.resume(co)) end if log then assert(log:write("x")) end`)
		must(t, st.Close(t.Context()))
	}
}

func TestGarbageThatCannotBeSavedIsLeftOut(t *testing.T) {
	for name, m := range moves {
		e, cfg := engines.Default(t), configOf(newWorld())
		cfg.Grants = tycho.GrantFiles
		st := e.State(cfg)
		e.Run(st, `
			collectgarbage("stop")
			local stray, path = ...
			held, cache, notes, cleared = {}, setmetatable({}, {__mode = "v"}), setmetatable({}, {__mode = "k"}), {[{stray}] = 1}
			cache[1], cache[2], cache.x = held, {stray}, stray
			notes[stray], notes[held], notes[world.units[1]] = {stray}, 1, 2
			cleared[next(cleared)] = nil
			for _ in world:Each() do break end
			io.open(path, "w")
			closed = io.open(path) closed:close()`, &Unit{}, filepath.Join(t.TempDir(), "file"))
		twin, _ := m(e, st, cfg)
		if got := fmt.Sprint(e.Run(twin, `collectgarbage() return #cache .. notes[held] .. notes[world.units[1]] .. io.type(closed)`)); got != "112closed file" {
			t.Errorf("%s: got %s", name, got)
		}
		if got := fmt.Sprint(e.Run(st, `return #cache`)); got != "2" {
			t.Errorf("%s: the original has %s", name, got)
		}
		must(t, st.Close(t.Context()))
	}
}

func TestForkHasItsOwnCopies(t *testing.T) {
	e := engines.Default(t)
	st := e.State(configOf(newWorld()))
	e.Run(st, `removed = table.remove(world.units) pos, names, inner = removed.pos, world.camps, doc.a`)
	twin, _ := forked(t, st)
	if got := fmt.Sprint(e.Run(twin, `pos.x = 100 return removed.pos.x .. tostring(removed.pos == pos and doc.a == inner)`), e.Run(st, `return removed.pos.x`)); got != "100.0true 5.0" {
		t.Error(got)
	}
	must(t, st.Close(t.Context()))
}

func TestParsedDocumentsMove(t *testing.T) {
	doc, err := ffi.ParseJSON([]byte(`{"a": {"b": [1, 2]}, "c": 3}`))
	must(t, err)
	checkMoves(t, tycho.Options{}, func() tycho.Config { return tycho.Config{Globals: map[string]any{"doc": doc}} },
		`local inner = doc.a for i, v in ipairs(inner.b) do print(i, v, doc.c) end for key in pairs(doc) do print(key) end`)
}

func TestASaveFitsTheLimitThatItsStateHad(t *testing.T) {
	var src strings.Builder
	src.WriteString("texts = {")
	for i := range 1500 {
		fmt.Fprintf(&src, "'%02000d',", i)
	}
	cfg := tycho.Config{Limits: api.Limits{Memory: 1 << 20}, Globals: map[string]any{"noise": func(n int) []int8 { return make([]int8, n) }}}
	e := engines.Default(t)
	st := e.State(cfg)
	e.Run(st, src.String()+"}")
	for range 3 {
		e = engines.Default(t)
		st, _ = restored(e, saved(t, st), cfg)
		st, _ = forked(t, st)
		e.Run(st, `collectgarbage() assert(#texts == 1500 and texts[8] == ("0"):rep(1999) .. "7" and collectgarbage "count" < 200)`)
	}
	e.Run(st, `samples = noise(20000)`)
	restored(e, saved(t, st), cfg)
	e.Run(st, `samples = noise(200000)`) // as a table, that takes sixteen times as much
	var file strings.Builder
	if err := st.Save(&file); !errors.Is(err, api.ErrMemory) || file.Len() > 0 {
		t.Errorf("got %v, and %d bytes", err, file.Len())
	}
	e.Run(st, `assert(#samples == 200000)`)
}
