package ffi_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

var (
	scripts   = flag.Int("scripts", 30, "random scripts to run in each JIT mode; ten times as many are interpreted")
	firstSeed = flag.Uint64("seed", 1, "of the first random script")
)

type (
	label string
	point struct{ X, Y int }
	gear  struct {
		Name string
		Uses int
	}
	fighter struct {
		Name   string
		HP     int
		Pos    point
		Path   [2]point
		Bag    []gear
		Tags   []string
		Stats  map[string]int
		Marks  map[string]point
		Groups map[string][]string
		Data   any
		// These take the values of Tags, Stats and Bag under other types.
		Names names
		Aka   []label
		Sums  map[string]int64
		Worn  []*gear
	}
	arena struct {
		Values, Bench []fighter
		Units         []*fighter
		Focus         *fighter
		Doc           map[string]any
	}
)

func newArena() *arena {
	a := &arena{Bench: []fighter{}}
	fresh := func(i int) fighter {
		name := fmt.Sprint("f", i)
		return fighter{
			Name: name, HP: i, Pos: point{i, -i}, Bag: []gear{{name + "a", 1}, {name + "b", 2}}, Tags: append(make([]string, 0, i%3+1), name),
			Stats: map[string]int{"a": i}, Marks: map[string]point{"a": {i, 0}}, Groups: map[string][]string{"a": {name}}, Data: []any{name},
			Names: names{}, Aka: []label{}, Sums: map[string]int64{}, Worn: []*gear{},
		}
	}
	for i := range 4 {
		a.Values, a.Units = append(a.Values, fresh(i)), append(a.Units, new(fresh(i+4)))
	}
	if err := json.Unmarshal([]byte(`{"a": ["x", "y"], "b": {"a": [], "b": {"n": 1}}, "c": {}}`), &a.Doc); err != nil {
		panic(err)
	}
	return a
}

// The statements never leave one struct in two places, as Go would copy it there.
const propertyPrelude = `
local log, count, seen = {}, 0, setmetatable({}, {__mode = "k"})
local function n() count = count + 1 return count end
local function name() return "n" .. n() * 7919 % 1009 .. "." .. count end
local function pt() return {X = n(), Y = 0} end
local function new()
  return {Name = name(), HP = n(), Pos = pt(), Path = {pt(), pt()}, Bag = {{Name = name(), Uses = 1}}, Tags = {name()},
    Stats = {a = 1}, Marks = {a = pt()}, Groups = {a = {}}, Data = {}, Names = {}, Aka = {}, Sums = {}, Worn = {}}
end
local function at(list, i) return i % math.max(#list, 1) + 1 end
local function pick(list, i, otherwise) return list[at(list, i)] or otherwise end
local function show(v)
  if type(v) ~= "table" then return tostring(v) end
  local parts = {}
  for k, x in next, v do parts[#parts + 1] = k .. "=" .. show(x) end
  table.sort(parts)
  return "{" .. #v .. "|" .. table.concat(parts, ",") .. "}"
end
local function note(...) for _, v in ipairs{...} do log[#log + 1] = show(v) end end
local function byName(a, b) return a.Name < b.Name end
local function isList(v) return type(v) == "table" and (v[1] ~= nil or next(v) == nil) end
local function isMap(v) return type(v) == "table" and v[1] == nil end
local spare = w.Units[1]
local u1, u2, u3 = w.Values[1], w.Values[3], w.Units[2]
local p1, p2, g1, g2, bag, list = u1.Pos, u2.Path[1], u1.Bag[1], u3.Bag[2], u2.Bag, w.Values
local t1, t2, m1, m2, d1, d2 = u1.Tags, u3.Groups.a, u1.Stats, u3.Stats, w.Doc.a, w.Doc.c
`

// Each $word in a statement stands for one of the forms that grammar has for it.
var grammar = map[string][]string{
	"i":      {"0", "1", "2", "3", "5"},
	"key":    {"a", "b", "c"},
	"u":      {"u1", "u2", "u3"},
	"p":      {"p1", "p2"},
	"g":      {"g1", "g2"},
	"t":      {"t1", "t2"},
	"m":      {"m1", "m2"},
	"d":      {"d1", "d2"},
	"values": {"w.Values", "w.Values", "w.Bench", "list"},
	"units":  {"$values", "w.Units"},
	"unit":   {"$u", "pick($units, $i, spare)", "pick($units, $i, spare)", "(w.Focus or spare)"},
	"posAt":  {"$unit.Pos", "$unit.Path[1]", "$unit.Path[2]", "$unit.Marks.a"},
	"pos":    {"$p", "$posAt"},
	"bag":    {"bag", "$unit.Bag"},
	"tagsAt": {"$unit.Tags", "$unit.Groups.a", "$unit.Names"},
	"tags":   {"$t", "$tagsAt", "$unit.Aka"},
	"stats":  {"$m", "$unit.Stats", "$unit.Sums"},
	"dataAt": {"$unit.Data", "w.Doc.$key"},
	"data":   {"$d", "$dataAt"},
	"held":   {"$u", "$p", "$g", "$t", "$m", "$d", "bag"},
	"any":    {"$unit", "$pos", "$bag", "$tags", "$stats", "$data"},
	"list":   {"$units", "$bag", "$tags", "$unit.Worn"},
	"stat": {
		"$u = $unit", "$p = $pos", "$g = pick($bag, $i, g1)", "$t = $tags", "$m = $stats", "$d = $data or {}", "bag = $bag", "list = $values",
		"$unit.HP = n()", "$unit.Name = name()", "$pos.X = n()", "$g.Uses = n()", "$stats.$key = n()", "$stats.$key = nil",
		"for _, e in ipairs($units) do e.Pos.Y = e.Pos.Y + e.HP end",
		"for _, e in ipairs($values) do local p = e.Pos if e.HP % 2 == 0 then e.Pos = pt() end p.X = p.X + 1 note(p.X) end",
		"for _, e in ipairs($units) do local p = $pos e.Path[1] = e.Pos e.Pos = pt() note(p.X) end",
		"$unit.Aka = $tags", "$unit.Sums = $stats", "$unit.Worn = $bag", "$g = pick($unit.Worn, $i, g1)",
		"table.insert($unit.Worn, {Name = name(), Uses = 0})",
		"$posAt = pt()", "$tagsAt = {name()}", "$tagsAt = $tags", "$unit.Stats = $stats", "$unit.Bag = $bag", "$unit.Bag = {}",
		"local x = {} $tagsAt = x $t = x", "local x = {b = n()} $unit.Stats = x $m = x", "local x = {name()} $unit.Groups = {a = x, b = x} $t = x",
		"local a, b = $unit, $unit a.Pos, b.Pos = b.Pos, a.Pos", "local a, b = $unit, $unit a.Pos, b.Path[1] = b.Path[1], a.Pos",
		"local a, b = $unit, $unit a.Marks.a, b.Pos = b.Pos, a.Marks.a", "local a, b = $unit, $unit a.Path, b.Path = b.Path, a.Path",
		"local a, b = $unit, $unit a.Tags, b.Groups.a = b.Groups.a, a.Tags", "local a, b = $unit, $unit a.Bag, b.Bag = b.Bag, a.Bag",
		"local a, b = $unit, $unit a.Stats, b.Stats = b.Stats, a.Stats", "local a, b = $unit, $unit a.Data, b.Data = b.Data, a.Data",
		"local a = $unit local old = a.Pos a.Pos = pt() old.X = n() a.Pos = old",
		"local l = $list local i, j = at(l, $i), at(l, $i) if #l > 0 then l[i], l[j] = l[j], l[i] end",
		"local l = $list if #l > 2 then l[1], l[2], l[3] = l[2], l[3], l[1] end",
		"table.insert($units, new())", "local l = $units table.insert(l, at(l, $i), new())", "local l = $units l[at(l, $i)] = new()",
		"local l = $bag table.insert(l, at(l, $i), {Name = name(), Uses = 0})", "local l = $tags l[#l + 1] = name()",
		"local l = $tags table.insert(l, at(l, $i), name())", "local l = $list note(table.remove(l, at(l, $i)))", "local l = $list l[#l] = nil",
		"local l = $units $u = table.remove(l, at(l, $i)) or spare",
		"local l = $values local e = table.remove(l, at(l, $i)) if e then table.insert($values, 1, e) end",
		"local l = $bag local e = table.remove(l, 1) if e then table.insert($bag, e) end",
		"local l = $list local i = at(l, $i) l[i] = l[#l] l[#l] = nil",
		"local l, j = $units, 0 for i = 1, #l do if l[i].HP % 3 ~= 0 then j = j + 1 l[j] = l[i] end end for i = #l, j + 1, -1 do l[i] = nil end",
		"local keep = {} for _, e in ipairs(w.Values) do if e.HP % 4 ~= 0 then keep[#keep + 1] = e end end w.Values = keep list = keep",
		"local old = w.Bench w.Bench = {} for i = #old, 1, -1 do table.insert(w.Bench, old[i]) end list = w.Bench",
		"local l = $list if #l > 1 then table.move(l, 2, #l, 1) l[#l] = nil end",
		"table.sort($units, byName)", "table.sort($bag, byName)", "table.sort($tags, function(a, b) return a > b end)",
		"local l = $list for k in pairs(l) do l[k] = nil end", "local l = $list for i in ipairs(l) do note(l[i + 1]) l[i] = nil end",
		"local l = $units local size, j = #l, 1 for i = 1, size do local e = l[i] l[i] = nil if e.HP % 3 ~= 0 then l[j] = e j = j + 1 end end",
		"local l = $list if #l > 2 then local e = l[2] l[2] = nil note(l[2] or 0, l[3]) l[2] = e end",
		"w.Values, w.Bench = w.Bench, w.Values", "w.Focus = $unit", "w.Units[at(w.Units, $i)] = new()",
		"$dataAt = {}", "$dataAt = $data", "$dataAt = name()", "local x = {} $dataAt = x $d = x", "local x = {} $dataAt = {a = x, b = {1, {}}} $d = x",
		"local d = $data if isList(d) then table.insert(d, 1, n()) end", "local d = $data if isList(d) then note(table.remove(d)) end",
		"local d = $data if isMap(d) and next(d) then d.$key = {name()} end", "local d = $data if isMap(d) and type(d.a) == 'table' then $d = d.a end",
		"seen[$held] = n()", "note(seen[$any or 0] or 0)", "note($held == $any, rawequal($held, $any))", "note($any)", "collectgarbage()",
		"local m = $stats for k in pairs(m) do rawset(m, k, rawget(m, k) + rawlen($tags)) end",
	},
}

var symbol = regexp.MustCompile(`\$[a-zA-Z]+`)

func expand(r *rand.Rand, text string) string {
	return symbol.ReplaceAllStringFunc(text, func(name string) string {
		forms := grammar[name[1:]]
		return expand(r, forms[r.IntN(len(forms))])
	})
}

func randomStatements(seed uint64) (statements []string) {
	r := rand.New(rand.NewPCG(seed, 0))
	for range 5 + r.IntN(25) {
		statements = append(statements, "do "+expand(r, "$stat")+" end")
	}
	return statements
}

// outcomes runs the statements on Go data and on the same data in tables. It returns
// what each run has logged and left, the last as the host sees it if that has the data.
// If budget is not 0, each run is cut into calls of about that many steps.
func outcomes(e engines.Engine, statements []string, budget int64) (onGo, onTables string, err error) {
	prog := e.Program("local function main() " + propertyPrelude + "for _ = 1, 3 do\n" + strings.Join(statements, "\n") + `
		end note(u1, u2, u3, p1, p2, g1, g2, bag, t1, t2, m1, m2, d1, d2, w, final and final() or w)
		return table.concat(log, "\n") end
		if ... then return main end
		return main()`)
	run := func(globals map[string]any) (string, error) {
		results, err := e.State(tycho.Config{Globals: globals}).Run(e.T.Context(), prog, budget > 0)
		if err == nil && budget > 0 {
			var co api.Coroutine
			co, err = results[0].Function().NewCoroutine()
			for status := api.Paused; err == nil && status == api.Paused; {
				results, status, err = co.ResumeFor(e.T.Context(), budget)
			}
		}
		return fmt.Sprint(results), err
	}
	if onTables, err = run(map[string]any{"w": ffi.Copy(newArena()), "final": false}); err != nil {
		e.T.Fatalf("on tables: %v\n%s", err, strings.Join(statements, "\n"))
	}
	a := newArena()
	onGo, err = run(map[string]any{"w": ffi.Ref(a), "final": func() (ffi.JSON, error) { return json.Marshal(a) }})
	return onGo, onTables, err
}

func TestRandomScriptsGiveOnGoDataWhatTheyGiveOnTables(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		count, refused, interpreted := *scripts, 0, strings.HasSuffix(t.Name(), "/off")
		if testing.Short() {
			count = 3
		} else if interpreted {
			count *= 10
		}
		for seed := *firstSeed; seed < *firstSeed+uint64(count); seed++ {
			budget := int64(seed % 2 * 5)
			differs := func(statements []string) bool {
				onGo, onTables, err := outcomes(e, statements, budget)
				return err == nil && onGo != onTables
			}
			statements := randomStatements(seed)
			if onGo, onTables, err := outcomes(e, statements, budget); err != nil {
				if refused++; !strings.HasPrefix(err.Error(), "test.lua:") || !strings.Contains(err.Error(), "cannot") {
					t.Errorf("seed %d: %v", seed, err)
				}
				t.Logf("seed %d: %v", seed, err)
				continue
			} else if onGo == onTables {
				continue
			}
			for i := len(statements) - 1; i >= 0; i-- {
				if fewer := append(statements[:i:i], statements[i+1:]...); differs(fewer) {
					statements = fewer
				}
			}
			onGo, onTables, _ := outcomes(e, statements, budget)
			got, want := strings.Split(onGo, "\n"), strings.Split(onTables, "\n")
			for len(got) > 1 && len(want) > 1 && got[0] == want[0] {
				got, want = got[1:], want[1:]
			}
			t.Errorf("seed %d:\n%s\ngot  %.300s\nwant %.300s", seed, strings.Join(statements, "\n"), got[0], want[0])
		}
		if t.Logf("%d of %d scripts were refused", refused, count); refused*20 >= max(count, 21) {
			t.Error("that is 5% or more")
		}
		if stats := e.Stats(); stats.Unavailable == nil && stats.Compiled == 0 && !interpreted {
			t.Error("nothing was compiled")
		}
	})
}
