package ffi_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"math/big"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type vars = map[string]any

// gives runs each script in a new State on each kind of Engine, three times so that the later
// runs are compiled. It wants the results as text, or "error: " and a part of the message.
func gives(t *testing.T, globals func() vars, cases map[string]string) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for src, want := range cases {
			prog := e.Program(`local json = require "json" ` + src)
			for range 3 {
				results, err := e.State(tycho.Config{Globals: globals(), Compat51: true}).Run(t.Context(), prog)
				got := strings.TrimSuffix(strings.TrimPrefix(fmt.Sprint(results), "["), "]")
				if part, fails := strings.CutPrefix(want, "error: "); fails && err != nil {
					if !strings.Contains(err.Error(), part) || !strings.HasPrefix(err.Error(), "test.lua:") {
						t.Errorf("%s\n\tgot %v, want a position and %s", src, err, part)
					}
				} else if err != nil || got != want {
					t.Errorf("%s\n\tgot %s, %v; want %s", src, got, err, want)
					break
				}
			}
		}
	})
}

func (a *arena) Live() []*fighter  { return a.Units }
func (a *arena) Query() []*fighter { return slices.Clone(a.Units) }
func (a *arena) Spawn(n int)       { a.Values = append(slices.Clip(a.Values), make([]fighter, n)...) }
func (a *arena) Pop()              { a.Values = a.Values[1:] }
func (a *arena) Replace()          { a.Values = newArena().Values[1:] }
func (p *point) Move(dx int)       { p.X += dx }

func (p point) Sum() int { return p.X + p.Y }

func (a *arena) Heal() {
	for i := range a.Values {
		a.Values[i].HP += 10
	}
}

func arenaVars() vars {
	a := newArena()
	return vars{
		"w": ffi.Ref(a), "ro": a, "fixed": ffi.Ref([]int{1, 2, 3}), "fields": strings.Fields, "join": strings.Join,
		"rows":  func() [][]string { return [][]string{{"b", "a"}, {}} },
		"doc":   func() map[string]any { return a.Doc },
		"query": url.ParseQuery,
		"nudge": func(p *point) { p.Y++ },
		"far":   func(p point) bool { return p.X > 1 },
		"sum":   func(list []float64) float64 { return list[0] + list[1] },
	}
}

func TestViewsAreTables(t *testing.T) {
	gives(t, arenaVars, map[string]string{
		`local u = w.Units[1] return type(u), type(u.Tags), type(u.Stats), getmetatable(u), #u, #u.Stats, u[1], u.Tags.n`: "table table table nil 0 0 nil nil",
		`local p = w.Units[1].Pos return next(p), next(p, "X"), (next(p, "Y")), rawget(p, "Z"), rawget(p, "Move")`:        "X Y nil nil nil",
		`local t = w.Units[1].Tags rawset(t, 2, "b") return rawlen(t), rawget(t, 2), table.getn(t), table.maxn(t)`:        "2 b 2 2",
		`local s = "" table.foreach(w.Units[1].Pos, function(k, v) s = s .. k .. v end) return s`:                         "X4Y-4",
		`return ("a b"):gsub("%a", w.Units[1].Stats)`:                                                                     "4 b 2",
		`local m, s = w.Doc, "" for k in next, m do m[k] = nil s = s .. k end return s, next(m)`:                          "abc nil",
		`local s = "" for k in next, ro.Doc do for j in next, ro.Doc do s = s .. k .. j end end return s`:                 "aaabacbabbbccacbcc",
		`return ro.Doc.b.a == ro.Doc.b.a, rawequal(ro.Doc.a, ro.Doc.a), ro.Doc.b.a == ro.Doc.c, rawequal(ro.Doc, w.Doc)`:  "true true false true",
		`return join(ro.Doc.a, "+"), sum(fixed)`:                                                                          "x+y 3.0",
		`setmetatable(w.Doc, {})`:                                                                                         "error: cannot set the metatable",
		`table.insert(w.Units, 5)`:                                                                                        "error: want ffi_test.fighter, got number 5",
		`table.sort(ro.Units, function(a, b) return a.HP > b.HP end)`:                                                     "error: cannot sort a read-only",
		`table.remove(fixed, 1)`:                                  "error: must give ffi.Ref a pointer",
		`pcall(table.remove, fixed, 1) return fixed[1], fixed[3]`: "1 3",
		`pcall(table.sort, w.Values, function(a, b) assert(a.HP > 0) return a.HP > b.HP end) return w.Values[1].HP`: "0",
	})
}

func TestWritesReachTheHost(t *testing.T) {
	gives(t, arenaVars, map[string]string{
		`local a, b = w.Values[1], w.Values[2] a.Pos = b.Pos a.Pos.X = 7 return b.Pos.X -- a struct is copied`: "1",
		`local u = w.Values[1] w:Spawn(9) u.HP = 99 return ro.Values[1].HP, u == w.Values[1]`:                  "99 true",
		`local p = w.Values[2].Pos for i = 1, 50 do w:Spawn(1) p.X = p.X + 1 end return ro.Values[2].Pos.X`:    "51",
		`local u = w.Values[2] w:Pop() u.HP = 99 return ro.Values[1].HP`:                                       "99",
		`local u = w.Values[2] w:Spawn(9) local before = u.HP w:Heal() return before, u.HP`:                    "1 11",
		`local u = w.Values[2] w:Spawn(9) w:Heal() return u.HP`:                                                "error: the host has moved and changed",
		`local p = w.Values[2].Pos p:Sum() w:Spawn(9) w:Heal() return (p:Sum())`:                               "error: the host has moved and changed",
		`local p = w.Values[2].Pos far(p) w:Spawn(9) w:Heal() return (far(p))`:                                 "error: the host has moved and changed",
		`local p = w.Values[2].Pos w:Spawn(9) w.Values[2].Pos.X = 7 return far(p)`:                             "true",
		`local u = w.Values[2] w:Replace() return u.HP`:                                                        "1",
		`local u = w.Values[2] w:Pop() w:Heal() return u.HP`:                                                   "11",
		`w.Values[1].Pos = {X = 1.5}`:                                                                          "error: want int, got number 1.5",
		`local a, b = w.Values[1], w.Values[2] for _ = 1, 3 do a.Pos = b.Pos collectgarbage() end
		 local p = b.Pos b.Pos = {X = 5} p.Y = 9 return a.Pos.X, a.Pos.Y, b.Pos.Y`: "1 9 0",
		`w.Values[1].Pos = {Z = 1}`:                   "error: unknown key",
		`local u = w.Values[1] w:Replace() u.HP = 99`: "error: the host has replaced",
		`local m = w.Units[1].Marks m.a:Move(1) nudge(m.a) m.a.X = m.a.X * 2 return json.encode(ro.Units[1].Marks)`: `{"a":{"X":10,"Y":1}}`,
		`nudge(ro.Units[1].Marks.a)`: "error: changed a copy",
		`w.Doc.l = {} table.insert(w.Doc.l, 1) w.Doc.c[2] = 3 return json.encode(ro.Doc.l), ro.Doc.c[2]`:          "[1] 3",
		`local t = {n = 1} w.Doc.t = t t.n = 2 return ro.Doc.t.n, w.Doc.t == t, rawget(t, "n"), getmetatable(t)`:  "2 true 2 nil",
		`local t = {"a"} w.Units[1].Tags = t for i = 2, 40 do t[i] = "b" end return #ro.Units[1].Tags, rawlen(t)`: "40 40",
		`local class = {__index = {heal = function(u) u.HP = u.HP + 1 end}} local u = setmetatable({HP = 1}, class)
		 w.Focus = u u:heal() return ro.Focus.HP, getmetatable(u) == class`: "2 true",
		`local l = w.Doc.a l[1] = nil l[2] = "z" l[1] = "y" return join(ro.Doc.a, "")`:                                              "yz",
		`w.Values[1].Data = w.Values[3] w.Bench[1] = w.Values[1] table.remove(w.Values, 2) return ro.Bench[1].Data.Name`:            "f2",
		`local l, keep = w.Values, {} l[2] = nil for _, e in pairs(l) do keep[#keep + 1] = e end w.Values = keep return #ro.Values`: "3",
		`local u = w.Units[1] u.Bag[1] = nil json.encode(u)`:                                                                        "error: has a hole at index 1",
		`w.Doc.l = json.decode "[1,null,3]" for i in pairs(w.Doc.l) do w.Doc.l[i] = nil end return #ro.Doc.l`:                       "0",
		`w.Doc.o = setmetatable({n = 1}, {__index = {d = 5}}) return w.Doc.o.d`:                                                     "5",
		`local class = {} w.Doc.class = class setmetatable({}, class)`:                                                              "error: cannot be a metatable",
		`local d = doc() local s = {[d] = 1} w.Doc = d return w.Doc == d, s[w.Doc]`:                                                 "true 1",
		`doc()[nil] = 1`: "error: table index is nil",
		`local s = setmetatable({}, {__mode = "k"}) s[w.Values[1]] = 1 s[ro.Doc.a] = 2 collectgarbage() w:Spawn(9)
		 next(s).HP = 7 return s[w.Values[1]], s[ro.Doc.a], ro.Values[1].HP`: "1 2 7",
		`w.Doc.meta = {__add = print}`:                                                   "error: has the metamethod",
		`w.Values[5] = {} w.Values[5].Stats.a = 1 return ro.Values[5].Stats.a`:           "1",
		`local l = w.Units for i in pairs(l) do l[i] = nil end return #ro.Units`:         "0",
		`w.Units[2] = nil return #w.Units, w.Units[2], w.Units[3].Name`:                  "error: cannot leave a hole at index 2",
		`w.Units[2] = nil join(w.Units)`:                                                 "error: has a hole at index 2",
		`w.Doc.a[1] = json.null table.insert(w.Doc.a, 1, 0) return json.encode(w.Doc.a)`: `[0,null,"y"]`,
	})
}

func TestAHoleLeavesNoNilWithTheHost(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, ending := range []string{"", "error('stop')", "while true do end"} {
			a := newArena()
			st := e.State(tycho.Config{Globals: vars{"w": ffi.Ref(a)}, Limits: api.Limits{Steps: 1000}})
			e.Fail(st, "held = w.Values[4] w.Units[2] = nil w.Values[1] = nil w.Values[3] = nil "+ending)
			e.Run(st, "held.HP = 99")
			if len(a.Units) != 3 || slices.Contains(a.Units, nil) || a.Units[1].Name != "f6" || len(a.Values) != 2 || a.Values[1].HP != 99 {
				t.Errorf("after %q the host has %v and %v", ending, a.Units, a.Values)
			}
		}
	})
}

func TestResultsAreTheScriptsOwn(t *testing.T) {
	gives(t, arenaVars, map[string]string{
		`local l = fields("b c") table.insert(l, "a") table.sort(l) return table.concat(l), join(l, "-")`:        "abc a-b-c",
		`local l = w:Live() table.remove(l, 1).HP = 0 l[1].HP = 1 return #l, #ro.Units, ro.Units[2].HP`:          "3 4 1",
		`local l = w:Live() table.sort(l, function(a, b) return a.HP > b.HP end) return l[1].HP, ro.Units[1].HP`: "7 4",
		`local r = rows() table.sort(r[1]) table.insert(r[2], "c") return json.encode(r)`:                        `[["a","b"],["c"]]`,
		`local d = doc() d.b.b.n = 2 return d.b.b.n, doc().b.b.n, ro.Doc.b.b.n`:                                  "2 1 1",
		`local q = query("a=1") q.b = {"2"} return q:Encode()`:                                                   "a=1&b=2",
		`local l = fields("a") w.Units[1].Tags = l l[2] = "b" return join(ro.Units[1].Tags, "")`:                 "ab",
	})
}

func TestCopy(t *testing.T) {
	gives(t, func() vars {
		a := newArena()
		a.Focus, a.Units[0].Data, a.Doc["none"] = a.Units[0], a.Units[0], nil
		return vars{"c": ffi.Copy(a), "ro": a, "doc": ffi.Copy(ffi.JSON(`{"a": [1, null], "b": null}`)), "fresh": func() any { return ffi.Copy(a.Values) }}
	}, map[string]string{
		`c.Values[1].Extra = 1 c.Values[1].HP = 9 return ro.Values[1].HP, c.Focus == c.Units[1], c.Focus.Data == c.Focus`: "0 true true",
		`return getmetatable(setmetatable(c.Values, {})) ~= nil, json.encode(c.Bench), json.isnull(c.Doc, "none")`:        "true [] true",
		`table.insert(doc.a, 3) return json.encode(doc), fresh() == fresh()`:                                              `{"a":[1,null,3],"b":null} false`,
	})
}

func TestWeakKeysLastWhileTheHostHasThem(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		a := newArena()
		st := e.State(tycho.Config{Globals: vars{"w": ffi.Ref(a)}})
		e.Run(st, `notes = setmetatable({}, {__mode = "k"})
			for _, u in ipairs(w.Units) do notes[u] = {unit = u} notes[u.Tags] = u.Name end
			notes[w.Values[2]], notes[w.Doc.b.a], notes[w.Units[1].Stats] = {}, {}, {}
			function count() collectgarbage() local n = 0 for k in pairs(notes) do n = n + 1 assert(#k >= 0) end return n end`)
		for _, step := range []struct {
			drop func()
			want string
		}{
			{func() {}, "11"},
			{func() { a.Units = slices.Clone(a.Units[:3]) }, "9"},
			{func() { a.Values, a.Doc = make([]fighter, 1), nil }, "7"},
		} {
			step.drop()
			e.Run(st, "local _ = w.Values[1] collectgarbage()")
			runtime.GC()
			if got := e.Run(st, "return count()").String(); got != step.want {
				t.Errorf("%s keys are left, want %s", got, step.want)
			}
		}
		if got := e.Run(st, "collectgarbage() return notes[w.Units[3]].unit.Name .. notes[w.Units[3].Tags]").String(); got != "f6f6" {
			t.Errorf("got %s", got)
		}
	})
}

type chunk struct{ Tiles [1 << 20]uint32 }

func TestResultsAreChargedForWhatTheyAdd(t *testing.T) {
	e, a, one := engines.Default(t), newArena(), new(chunk)
	for len(a.Units) < 10_000 {
		a.Units = append(a.Units, &newArena().Values[0])
	}
	sizes := map[string]string{}
	for i := range 200 {
		sizes[fmt.Sprint(i)] = strings.Repeat("x", i*i)
	}
	charged := func(src string) (int64, error) {
		st := e.State(tycho.Config{Limits: api.Limits{Memory: 32 << 20}, Globals: vars{
			"w": a, "chunk": func() *chunk { return one }, "sizes": func() map[string]string { return sizes },
			"query": a.Query, "fresh": func() []*chunk { return []*chunk{new(chunk)} },
		}})
		_, err := st.Run(t.Context(), e.Program("held = {} "+src+" collectgarbage()"))
		return st.Stats().Memory, err
	}
	for src, most := range map[string]int64{
		"for i = 1, 100 do held[i] = chunk() end": 5 << 20,
		"held[1] = query()":                       120 << 10,
		"for i = 1, 100 do held[i] = query() end": 16 << 20,
		"held[1] = sizes()":                       3 << 20,
	} {
		first, err := charged(src)
		if again, _ := charged(src); err != nil || first > most || again != first {
			t.Errorf("%s: charged %d and then %d bytes, want at most %d; error: %v", src, first, again, most, err)
		}
	}
	if _, err := charged("for i = 1, 100 do held[i] = fresh() end"); !errors.Is(err, api.ErrMemory) {
		t.Errorf("holding 400 MiB of new values gave %v", err)
	}
}

type (
	message struct {
		ID     int
		Secret string `json:"-"`
		hits   int
	}
	allowList map[string]bool
	Owner     struct{ Name string }
	counter   struct{ n int }
	tally     struct{ n int }
)

func (m *message) GetID() int         { return m.ID }
func (m *message) GetSecret() string  { return m.Secret }
func (m *message) GetHits() int       { m.hits++; return m.hits }
func (m *message) GetNext() int       { m.ID++; return m.ID }
func (a allowList) Has(n string) bool { return a[n] }
func (o Owner) Label() string         { return o.Name }
func (*counter) LuaMembers() vars     { return vars{"add": func(c *counter) int { c.n++; return c.n }} }
func (tally) LuaMembers() vars {
	return vars{"add": ffi.Func1(func(c *tally) int { c.n++; return c.n })}
}

func TestMethods(t *testing.T) {
	gives(t, func() vars {
		req := httptest.NewRequest(http.MethodGet, "/a?b=c", nil)
		req.SetBasicAuth("ann", "x")
		return vars{
			"req": req, "re": regexp.MustCompile("^/a"), "m": &message{ID: 7}, "n": big.NewInt(5),
			"list":   func() ([]fs.DirEntry, error) { return fs.ReadDir(fstest.MapFS{"a.txt": {}}, ".") },
			"admins": allowList{"ann": true}, "doc": &struct{ *Owner }{}, "label": &struct{ fmt.Stringer }{},
			"counters": ffi.Ref(map[string]counter{"a": {}}), "tallies": ffi.Ref([]tally{{}}),
		}
	}, map[string]string{
		`return req:BasicAuth(), req.URL:Query():Get("b"), re:MatchString(req.URL.Path), n:Sign(), type(n)`: "ann c true 1 userdata",
		`return list()[1]:Name(), list()[1]:Info():Size(), m:GetID(), m:GetHits(), m:GetHits()`:             "a.txt 0 7 1 1",
		`req:ParseForm()`: "error: could change a read-only http.Request (the host can allow it with ffi.Type",
		`n:Add(n, n)`:     "error: could change", `re:Longest()`: "error: could change",
		`m:GetNext()`: "error: could change", `m:GetSecret()`: "error: method GetSecret",
		`return admins.Has, admins["Has"], admins:Has("ann"), admins:Has("Has")`: "nil nil true false",
		`doc:Label()`: "error: whose embedded Owner is nil", `label:String()`: "error: whose embedded Stringer is nil",
		`counters.a:add() collectgarbage() return counters.a:add()`: "2",
		`tallies[1]:add()`: "error: changed a copy",
	})
}

func TestTypeAddsMembers(t *testing.T) {
	types := []ffi.TypeSpec{
		ffi.Type[point](vars{"__add": func(a, b point) point { return point{a.X + b.X, a.Y + b.Y} }, "sum": func(p point) int { return p.X + p.Y }}),
		ffi.Type[*fighter](vars{
			"where":      func(f *fighter) *point { return &f.Pos },
			"__index":    func(f *fighter, key string) any { return f.Stats[key] },
			"__newindex": func(f *fighter, key string, n int) { f.Stats[key] = n },
		}),
	}
	e := engines.Engine{Engine: tycho.New(tycho.Options{Types: types}), T: t}
	st := e.State(tycho.Config{Globals: arenaVars()})
	e.Run(st, prelude)
	e.Run(st, `local u, r = w.Units[1], ro.Units[1]
		for _ = 1, 1000 do u.Pos = u.Pos + {X = 1} end
		u.luck, u:where().Y = 3, 0
		assert(r.Pos:sum() == 1004 and r.luck == 3 and r.a == 4 and r.HP == 4 and r.Data[1] == "f4")
		fails("read-only", function() r.luck = 1 end)
		fails("read-only", function() r:where().X = 1 end)
		fails("read-only", function() u.where(r).X = 1 end)`)
	plain := engines.Default(t)
	if err := plain.Fail(plain.State(tycho.Config{Globals: arenaVars()}), "return ro.Units[1].luck"); !strings.Contains(err.Error(), "has no field") {
		t.Errorf("another Engine gave %v", err)
	}
	for want, spec := range map[string]ffi.TypeSpec{
		"got int": ffi.Type[int](nil), "want a function": ffi.Type[point](vars{"x": 1}), "name of a field": ffi.Type[point](vars{"X": time.Now}),
		"not a metamethod": ffi.Type[point](vars{"__gc": time.Now}), "not made by ffi.Type": {},
	} {
		if _, err := tycho.New(tycho.Options{Types: []ffi.TypeSpec{spec}}).NewState(tycho.Config{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("error is %v, want %s", err, want)
		}
	}
}

func TestFunctionsWithoutReflectionCanDoAnything(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{})
		wrap := func(v any) (api.Table, error) {
			reply := st.NewTable()
			return reply, reply.Set("ok", v)
		}
		for name, f := range (vars{
			"one": func(args []api.Value) (api.Value, error) {
				reply, err := wrap(args[0])
				return reply.Value(), err
			},
			"twice": func(args []api.Value) ([]api.Value, error) { return append(args, args...), nil },
			"adapted": ffi.Func1(func(n int) api.Table {
				reply, _ := wrap(n)
				return reply
			}),
			"plain": func(n int) (api.Table, error) { return wrap(n) },
			"raise": func([]api.Value) (api.Value, error) {
				reply, _ := wrap(false)
				return api.Value{}, &api.Error{Value: reply}
			},
			"deny": ffi.Func1(func(code int) error { return &api.Error{Value: vars{"code": code}} }),
		}) {
			if err := st.SetGlobal(name, f); err != nil {
				t.Fatal(err)
			}
		}
		e.Run(st, `for i = 1, 300 do
			assert(one(i).ok == i and one("a").ok == "a" and adapted(i).ok == i and plain(i).ok == i)
			assert(select("#", twice(1, {}, nil)) == 6 and select(4, twice(i, 2, 3)) == i)
			assert(select(2, pcall(raise)).ok == false and select(2, pcall(function() raise(1) end)).ok == false)
			assert(select(2, pcall(deny, 403)).code == 403)
		end`)
	})
}

type card struct{ Number string }

func (*card) MarshalJSON() ([]byte, error) { return []byte(`"hidden"`), nil }

func TestGoValuesEncodeAsInPackageJSON(t *testing.T) {
	type left struct{ ID int }
	type right struct {
		Key int `json:"ID"`
	}
	type record struct {
		left
		right
		Card  card          `json:"card"`
		Note  string        `json:"note,omitempty"`
		Big   int64         `json:"big,string"`
		Data  []byte        `json:"data"`
		Wait  time.Duration `json:"wait"`
		Hash  string        `json:"-" lua:"hash"`
		Other []any
	}
	type login struct {
		User     string
		Password string `json:"password" lua:"-"`
	}
	r := &record{right: right{2}, Big: 7, Data: []byte("hi"), Wait: time.Second, Other: []any{slog.LevelWarn, float32(0.1), map[int]string{1: "<"}, nil}}
	want, _ := json.Marshal(r)
	gives(t, func() vars {
		return vars{"r": r, "logins": map[int][]any{1: {&login{"ann", "x"}, ffi.Ref(&login{})}}, "raw": []any{json.RawMessage(`{"a":1,"a":2}`)}}
	}, map[string]string{
		`return json.encode(r), r.ID`:           string(want) + " 2",
		`return json.encode(logins)`:            `{"1":[{"User":"ann"},{"User":""}]}`,
		`return json.encode(raw)`:               "error: repeated key",
		`return json.encode{6 / 2, 1e21, 1e19}`: "[3,1e+21,10000000000000000000]",
	})
	e := engines.Default(t)
	echo, _ := tycho.Prepare[ffi.JSON, *record](t.Context(), e.Program("return function(doc) return doc end"), tycho.Config{})
	if got, err := echo(t.Context(), ffi.JSON(`{"ID": 2, "big": "7", "data": "aGk=", "WAIT": 1000000000, "extra": 1}`)); err != nil ||
		got.Key != 2 || got.Big != 7 || string(got.Data) != "hi" || got.Wait != time.Second {
		t.Errorf("got %+v, %v", got, err)
	}
	st := e.State(tycho.Config{Globals: arenaVars(), Limits: api.Limits{Memory: 8 << 20}})
	if err := e.Fail(st, `for _ = 1, 60 do w.Doc.a = {w.Doc.a, w.Doc.a} end require("json").encode(w)`); !errors.Is(err, api.ErrMemory) {
		t.Errorf("encoding 2^60 values gave %v", err)
	}
}

func TestOneDocumentGivesOneResult(t *testing.T) {
	const text = `{"admin":null,"big":10000000000000000000,"flags":[1,null,3,null],"id":42,"notes":{},"one":1.0,"s":"\ud800","tags":[]}`
	asMaps := func(useNumber bool) func() any {
		return func() (doc any) {
			d := json.NewDecoder(strings.NewReader(text))
			if useNumber {
				d.UseNumber()
			}
			if err := d.Decode(&doc); err != nil {
				t.Fatal(err)
			}
			return doc
		}
	}
	for name, form := range map[string]func() any{
		"JSON": func() any { return ffi.JSON(text) }, "maps": asMaps(false), "numbers": asMaps(true), "decode": func() any { return nil },
		"Ref": func() any { return ffi.Ref(asMaps(false)()) }, "Copy": func() any { return ffi.Copy(asMaps(false)()) },
	} {
		t.Run(name, func(t *testing.T) {
			const get = "local doc = doc or json.decode(text) "
			cases := map[string]string{
				get + `return type(doc), doc.admin, json.isnull(doc, "admin"), json.isnull(doc, "absent"), json.isnull(doc, "id")`:   "table nil true false false",
				get + `return "id " .. doc.id, doc.one, doc.big, #doc.s, next(doc.notes), getmetatable(doc), getmetatable(doc.tags)`: "id 42 1 1e+19 3 nil nil nil",
				get + `local s = "" for i, v in ipairs(doc.flags) do s = s .. i .. (v and "+" or "-") end return s, #doc.flags`:      "1+2-3+4- 4",
				get + `local n = 0 for _ in pairs(doc) do n = n + 1 end return n, json.encode{doc.flags, doc.notes, doc.tags}`:       "7 [[1,null,3,null],{},[]]",
			}
			if name == "decode" || name == "Ref" || name == "Copy" {
				const trim = get + "doc.big, doc.notes, doc.one, doc.s = nil "
				cases[trim+`table.remove(doc.flags, 1) table.insert(doc.flags, 5) return json.encode(doc)`] = `{"admin":null,"flags":[null,3,null,5],"id":42,"tags":[]}`
				cases[trim+`doc.admin, doc.flags = nil doc.id = json.null return json.encode(doc)`] = `{"id":null,"tags":[]}`
			}
			gives(t, func() vars { return vars{"doc": form(), "text": text} }, cases)
		})
	}
}

func TestRepeatedKeysAreRefused(t *testing.T) {
	var many strings.Builder
	for i := range 100 {
		fmt.Fprintf(&many, `"k%d":{"k%d":0},`, i, i)
	}
	e := engines.Default(t)
	for _, text := range []string{`{"a":1,"a":1}`, `[{"b":{"role":1,"r\u006fle":2}}]`, `{"\ud800":1,"\ud801":2}`, "{\"\xff\":1,\"\xfe\":2}", "{" + many.String() + `"k3":0}`} {
		_, err := e.NewState(tycho.Config{Globals: vars{"doc": ffi.JSON(text)}})
		for _, err := range []error{err, e.Fail(e.State(tycho.Config{}), `require("json").decode(...)`, text)} {
			if err == nil || !strings.Contains(err.Error(), "repeated key") {
				t.Errorf("%.40s gave %v", text, err)
			}
		}
	}
	e.State(tycho.Config{Globals: vars{"doc": ffi.JSON("{" + many.String() + `"a":{"a":0}}`)}})
}
