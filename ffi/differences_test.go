package ffi_test

import (
	"bytes"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type (
	names   []string
	words   []string
	headers map[string]string
	options struct{ Retries, Delay int }
	order   struct {
		Tags, More []string
		Names      names
		Words      words
		Held       *names
		Any        []any
		Floats     []float64
		Ints       []int
		Rows       [][]string
		Labels     map[string]string
		Headers    headers
		Counts     map[string]int
		Options    *options
		Gear       []gear
		Pointers   []*gear
		Doc        map[string]any
	}
)

func (o *order) Retag() { o.Tags = []string{"host"} }

func orderVars() vars {
	o := &order{
		Tags: append(make([]string, 0, 8), "b", "a"), Ints: []int{1, 2}, Labels: map[string]string{"k": "v"}, Gear: []gear{{"b", 1}, {"a", 2}},
		Doc: map[string]any{"list": []any{"y", "x"}, "rows": []any{[]any{"r"}}, "counts": map[string]any{"Retries": 1, "Delay": 2}},
	}
	return vars{"w": ffi.Ref(o), "ro": o}
}

func TestAValueUnderTwoTypesStaysOne(t *testing.T) {
	const show = `local function show(...) local s = "" for _, v in ipairs{...} do s = s .. json.encode(v) end return s end `
	cases := map[string]string{}
	for src, want := range map[string]string{
		`w.Names = w.Tags w.Words = w.Names table.insert(w.Tags, "c") table.insert(w.Words, "d") table.remove(w.Names, 1)
		 return show(ro.Tags, ro.Names, ro.Words), rawequal(w.Tags, w.Words)`: `["a","c","d"]["a","c","d"]["a","c","d"] true`,
		`local l = w.Tags w.Names = l w.Tags = {} l[3] = "c" return show(ro.Tags, ro.Names)`: `[]["b","a","c"]`,
		`w.Held = w.Tags table.insert(w.Held, "c") return show(ro.Tags)`:                     `["b","a","c"]`,
		`w.Headers = w.Labels w.Headers.n = "1" return ro.Labels.n, w.Headers == w.Labels`:   "1 true",

		`w.Tags = w.Doc.list table.insert(w.Doc.list, 1, "z") w.Tags[2] = "w" table.sort(w.Tags)
		 return show(ro.Tags, ro.Doc.list), w.Tags == w.Doc.list`: `["w","x","z"]["w","x","z"] true`,
		`w.Floats = w.Ints for i = 1, 200 do w.Ints[1] = i w.Floats[2] = w.Floats[1] + 1 end return show(ro.Ints, ro.Floats)`:  "[200,201][200,201]",
		`for i = 1, 200 do if i == 100 then w.Floats = w.Ints end w.Ints[1] = i end return show(ro.Floats)`:                    "[200,2]",
		`w.Any = w.Tags w.More = w.Any w.Names = w.More table.remove(w.Names) return show(ro.Tags, ro.Any, ro.More, ro.Names)`: `["b"]["b"]["b"]["b"]`,
		`local t = {} w.Doc.t, w.Any, w.Tags = t, t, t t[1] = "a" t[2] = "b" return show(ro.Doc.t, ro.Any, ro.Tags)`:           `["a","b"]["a","b"]["a","b"]`,
		`local t = {} w.Doc.t = t w.Any = t w.Tags = t t[1] = "a" w.Any[2] = "b" return show(ro.Doc.t, ro.Any, ro.Tags)`:       `["a","b"]["a","b"]["a","b"]`,
		`w.Rows = w.Doc.rows table.insert(w.Doc.rows[1], "s") table.insert(w.Rows, {}) w.Rows[2][1] = "t"
		 return show(ro.Rows, ro.Doc.rows)`: `[["r","s"],["t"]][["r","s"],["t"]]`,
		`w.Counts = w.Doc.counts for i = 1, 200 do w.Counts.Delay = i end w.Doc.counts.Retries = nil
		 return show(ro.Counts, ro.Doc.counts)`: `{"Delay":200}{"Delay":200}`,
		`w.Options = w.Doc.counts for i = 1, 200 do w.Options.Delay = i end w.Doc.counts.Retries = 5
		 return ro.Doc.counts.Delay, ro.Options.Retries`: "200 5",
		`w.Pointers = w.Gear local b = w.Gear[1] table.insert(w.Gear, {Name = "c"}) table.sort(w.Pointers, function(x, y) return x.Name < y.Name end)
		 b.Uses = 7 w.Pointers[3].Uses = 8 return show(ro.Gear) == show(ro.Pointers), ro.Gear[2].Uses, ro.Gear[3].Uses`: "true 7 8",
		`w.Any = w.Tags w:Retag() table.insert(w.Any, 1) w.Tags[1] = "x" return show(ro.Tags, ro.Any)`: `["x"]["b","a",1]`,
		`w.Any = ro.Tags w.Any[1] = 1 return show(ro.Tags, ro.Any)`:                                    `["b","a"][1,"a"]`,

		`w.Any = w.Tags w.Any[1] = 5`: "error: also stored as another type: want string",
		`w.Any = w.Tags pcall(table.insert, w.Any, 5) return show(ro.Any, ro.Tags)`: `["b","a"]["b","a"]`,
		`w.Any = w.Tags w.Tags[1] = nil`:                                            "error: it would leave a hole at index 1",
		`w.Options = w.Doc.counts w.Doc.counts.Other = 1`:                           `error: has no field "Other"`,
	} {
		cases[show+src] = want
	}
	gives(t, orderVars, cases)
}

func TestTwinsOutlastTheCallInTheSameSteps(t *testing.T) {
	const loop = `for i = 1, 100 do w.Ints[1] = i w.Counts.Delay = i end`
	var steps []int64
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		o := &order{Ints: []int{0}, Counts: map[string]int{"Delay": 0}, Doc: vars{}}
		st := e.State(tycho.Config{Globals: vars{"w": ffi.Ref(o), "other": ffi.Ref(&order{Ints: []int{0}, Counts: map[string]int{}})}})
		take := func(src string) int64 {
			before := st.Stats().Steps
			e.Run(st, src)
			return st.Stats().Steps - before
		}
		alone := take(loop)
		e.Run(st, `other.Floats, other.Doc = other.Ints, other.Counts`)
		if beside := take(loop); beside != alone {
			t.Errorf("twins of other values made %d steps of %d", beside, alone)
		}
		e.Run(st, `w.Floats, w.Doc = w.Ints, w.Counts collectgarbage()`)
		st, _, err := st.Fork()
		if err != nil {
			t.Fatal(err)
		}
		e.Run(st, loop)
		if steps = append(steps, st.Stats().Steps); o.Floats[0] != 100 || o.Doc["Delay"] != int64(100) || steps[0] != st.Stats().Steps {
			t.Errorf("got %v and %v in %v steps", o.Floats, o.Doc, steps)
		}
	})
}

func TestATableThatIsStoredDuringItsTraversal(t *testing.T) {
	const start = `local t, s = {m = 1, z = 2, a = 3, q = 4}, "" `
	gives(t, orderVars, map[string]string{
		start + `for k in pairs(t) do w.Counts = t s = s .. k end for k in next, t do s = s .. k end return s`:                       "mzaqamqz",
		start + `local k = next(t) while k do w.Doc.t = {t} s = s .. k k = next(t, k) end return s`:                                  "mzaq",
		start + `for k in pairs(t) do w.Counts = t t[k] = nil t.a = nil s = s .. k end return s, next(ro.Counts)`:                    "mzq nil",
		start + `for k in pairs(t) do w.Counts = t for _ in pairs(t) do end s = s .. k end return s`:                                 "mzaq",
		start + `for k in pairs(t) do w.Counts = t setmetatable(t, {}) s = s .. k end return s`:                                      "mzaq",
		start + `t.a = nil t.A = 1 for k in pairs(t) do w.Counts = t s = s .. k if k == "m" then next(t) t.A = nil end end return s`: "mzq",
		start + `for k in pairs(t) do w.Counts = t next(t) end`:                                                                      "error: cannot tell apart two traversals",
		`local t, s = {Delay = 1, Retries = 2}, "" for k in pairs(t) do w.Options = t s = s .. k end return s`:                       "DelayRetries",
	})
}

func TestTheOrderOfAStoredTableSurvivesASave(t *testing.T) {
	e := engines.Default(t)
	cfg := tycho.Config{Globals: orderVars()}
	st := e.State(cfg)
	e.Run(st, `local t = {m = "1", z = "2", a = "3"}
		co = coroutine.create(function() for k in pairs(t) do w.Labels = t coroutine.yield(k) end end)
		coroutine.resume(co)`)
	var file bytes.Buffer
	if err := st.Save(&file); err != nil {
		t.Fatal(err)
	}
	st, _, err := e.Restore(&file, cfg)
	if err != nil {
		t.Fatal(err)
	}
	if got := e.Run(st, `return select(2, coroutine.resume(co)) .. select(2, coroutine.resume(co))`).String(); got != "za" {
		t.Errorf("got %s", got)
	}
}

func (a *arena) Size() int       { return len(a.Units) }
func (f *fighter) Carried() int  { return len(f.Bag) }
func (f *fighter) IsAlive() bool { return f.HP > 0 }

func TestGoFunctionsMeetNoHole(t *testing.T) {
	const refused = "error: what leads to a []"
	gives(t, func() vars {
		v := arenaVars()
		v["size"], v["sizes"] = (*arena).Size, func(list ...any) int { return len(list) }
		return v
	}, map[string]string{
		`for i = 1, 100 do local u = w.Units[2] if i == 99 then w.Units[2] = nil end w:Size() w.Units[2] = u end`: refused,
		`for i = 1, 100 do local u = w.Units[2] if i == 99 then w.Units[2] = nil end size(ro) w.Units[2] = u end`: refused,
		`w.Units[2].Bag[1] = nil w:Size()`:   refused,
		`w.Doc.a[1] = nil sizes(1, {w.Doc})`: refused,
		`local u = w.Units[2] local g = u.Bag[1] u.Bag[1] = nil local n = w.Units[1]:Carried() u.Bag[1] = g return n, u:Carried()`: "2 2",
		`local l, n = w.Units, 0 for i, u in pairs(l) do l[i] = nil n = n + (u:IsAlive() and 1 or 0) end return n, w:Size()`:       "4 0",
	})
}

func TestAnItemThatTheHostHasMovedIsNeverStale(t *testing.T) {
	type unit struct {
		Name string
		X    int
	}
	moved := func(list []unit, more ...unit) []unit {
		list = append(slices.Clip(list), more...)
		for i := range list {
			list[i].X += 10
		}
		return list
	}
	for i, c := range []struct {
		before []unit
		after  func([]unit) []unit
		isNew  bool
	}{
		{[]unit{{"hero", 1}}, func(l []unit) []unit { return moved(l, unit{"orc", 2}) }, false},
		{[]unit{{"", 1}}, func(l []unit) []unit { return moved(l, unit{"", 2}) }, false},
		{[]unit{{"", 1}, {"", 2}}, func(l []unit) []unit { return moved(l, unit{"", 3}) }, false},
		{[]unit{{"orc", 1}, {"orc", 1}}, func(l []unit) []unit { return moved(l, unit{"orc", 1}) }, false},
		{[]unit{{"a", 1}, {"b", 2}}, func([]unit) []unit { return []unit{{"c", 3}, {"d", 4}, {"e", 5}, {"f", 6}} }, true},
		{[]unit{{"", 1}, {"", 2}}, func([]unit) []unit { return []unit{{"", 3}, {"", 4}, {"", 5}} }, true},
	} {
		e, list := engines.Default(t), c.before
		st := e.State(tycho.Config{Globals: vars{"units": ffi.Ref(&list)}})
		e.Run(st, "first = units[1]")
		list = c.after(list)
		if got := e.Run(st, "local ok, x = pcall(function() return first.X end) return ok and x").String(); (got == "1") != c.isNew || !c.isNew && got != "false" {
			t.Errorf("case %d: got %s", i, got)
		}
	}
}

func TestWeakValuesLastWhileTheHostHasThem(t *testing.T) {
	for _, deterministic := range []bool{false, true} {
		engines.Each(t, func(t *testing.T, e engines.Engine) {
			a := newArena()
			st := e.State(tycho.Config{Deterministic: deterministic, Globals: vars{"w": ffi.Ref(a), "spawn": func() *fighter { return new(fighter) }}})
			e.Run(st, `index = setmetatable({}, {__mode = "v"})
				for i, u in ipairs(w.Units) do index[i], index[u.Name], index[-i] = u, u.Stats, u.Bag[1] end
				index.fresh = spawn()
				function count() collectgarbage() local n = 0 for _, v in pairs(index) do n = n + 1 assert(next(v)) end return n end`)
			if got := e.Run(st, "return count() .. index[4].Name .. tostring(index[2] == w.Units[2])").String(); got != "12f7true" {
				t.Errorf("got %s", got)
			}
			a.Units = slices.Clone(a.Units[:2])
			if got := e.Run(st, "return count() .. index[-2].Name").String(); got != "6f5a" {
				t.Errorf("got %s", got)
			}
		})
	}
}

func TestAWeakCacheOfResultsFitsTheLimit(t *testing.T) {
	type page struct{ Bytes [64 << 10]int8 }
	for _, limit := range []int64{4 << 20, api.Unlimited} {
		e := engines.Default(t)
		st := e.State(tycho.Config{Globals: vars{"load": func() *page { return new(page) }}, Limits: api.Limits{Memory: limit}})
		left := e.Run(st, `local cache, n = setmetatable({}, {__mode = "v"}), 0
			for i = 1, 600 do cache[i] = load() end
			for _ in pairs(cache) do n = n + 1 end return n < 500`)
		if left.String() != "true" {
			t.Errorf("nothing has gone with a limit of %d", limit)
		}
	}
}

func TestManyLinksOutlastTheCall(t *testing.T) {
	type member struct {
		ID     int
		Path   []int
		Target *member
	}
	type crowd struct {
		Values   []member
		Pointers []*member
	}
	const n = 6000
	e, c := engines.Default(t), &crowd{}
	for i := range n {
		c.Values, c.Pointers = append(c.Values, member{ID: i}), append(c.Pointers, &member{ID: i})
	}
	st := e.State(tycho.Config{Globals: vars{"w": ffi.Ref(c)}})
	e.Run(st, `local path, l = {}, w.Values
		for i, m in ipairs(w.Pointers) do m.Path, l[i].Path, l[i].Target = path, path, l[i % #l + 1] end`)
	for round := 1; round <= 2; round++ {
		e.Run(st, "collectgarbage()")
		runtime.GC()
		e.Run(st, `table.insert(w.Pointers[77].Path, 1) local sign = ...
			table.sort(w.Values, function(a, b) return a.ID * sign < b.ID * sign end)
			for i = 1, 6000 do w.Pointers[i].Path = w.Pointers[1].Path end`, 2*round-3)
		for i, m := range c.Values {
			if m.Target.ID != (m.ID+1)%n || len(m.Path) != round || len(c.Pointers[i].Path) != round {
				t.Fatalf("round %d: %d has the target %d and the paths %v and %v", round, m.ID, m.Target.ID, m.Path, c.Pointers[i].Path)
			}
		}
	}
}

func TestLinksLetGoOfWhatTheHostHasDropped(t *testing.T) {
	if testing.Short() {
		t.Skip("it makes 120,000 calls")
	}
	type job struct {
		Tags, Copy []string
		Steps      []gear
		Step       *gear
	}
	for _, src := range []string{
		`job.Tags = w.Tags`,
		`local t = {} job.Tags = t job.Copy = t job.Step = job.Steps[1]`,
		`job.Tags = w.Tags if job.Steps[1].Uses % 500 == 0 then table.insert(w.Tags, "x") end`,
	} {
		const n = 40_000
		var freed atomic.Int64
		e := engines.Default(t)
		st := e.State(tycho.Config{Globals: orderVars(), Limits: api.Limits{Memory: 16 << 20}})
		run := e.Run(st, fmt.Sprintf("return function(job) %s end", src)).Function()
		for i := range n {
			j := &job{Steps: []gear{{Uses: i}}}
			runtime.AddCleanup(j, func(int) { freed.Add(1) }, 0)
			if _, err := run.Call(t.Context(), ffi.Ref(j)); err != nil {
				t.Fatalf("%s: call %d: %v", src, i, err)
			}
		}
		e.Run(st, "collectgarbage()")
		for tries := 0; freed.Load() < n-5000; tries++ {
			if runtime.GC(); tries == 100 {
				t.Fatalf("%s: Go has freed %d of %d", src, freed.Load(), n)
			}
		}
		runtime.KeepAlive(st)
	}
}

func TestAViewFollowsACopyThatHotCodeHasMade(t *testing.T) {
	const hot = `local function copy(to, from) to.Pos = from.Pos end
		local a, b = w.Units[1], w.Values[2] for i = 1, 300 do b.Pos.X = i copy(a, b) end `
	gives(t, arenaVars, map[string]string{
		hot + `local p = b.Pos b.Pos = {X = 5} p.Y = 9 return a.Pos.X, a.Pos.Y, b.Pos.Y`:         "300 9 0",
		hot + `local old = a.Pos b.Pos.X = 0 copy(a, b) return old.X, a.Pos.X`:                   "300 0",
		hot + `copy(a, a) for i = 1, 300 do copy(a, ro.Units[2]) end a.Pos.X = 0 return a.Pos.Y`: "-5",
		`local a, b, n = w.Units[1], w.Units[2], 0
		 for i = 1, 300 do local old = a.Pos b.Pos.X = i a.Pos = b.Pos n = n + old.X end return n`: "44854",
	})
}

func TestAViewFollowsAMoveThatIsPaused(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, forks := range []bool{false, true} {
			a := newArena()
			st := e.State(tycho.Config{Globals: vars{"w": ffi.Ref(a)}})
			co, err := e.Run(st, `return function()
				local l, held = w.Values, w.Values[3]
				for i = 1, #l do l[i] = l[i + 1] end
				held.HP = 99
			end`).Function().NewCoroutine()
			for status := api.Paused; err == nil && status == api.Paused; {
				e.Run(st, "collectgarbage()")
				if forks {
					var kept []api.Value
					if st, kept, err = st.Fork(co.Value()); err != nil {
						break
					}
					co = kept[0].Coroutine()
				}
				_, status, err = co.ResumeFor(t.Context(), 1)
			}
			if err != nil || a.Values[1].HP != 99 {
				t.Errorf("got %v, and %d", err, a.Values[1].HP)
			}
		}
	})
}

func TestATraversalWhoseBodyAsksForTheFirstKey(t *testing.T) {
	cases := map[string]string{}
	for _, table := range []string{`local t = w.Labels t.k = nil fill(t)`, `local t = {} fill(t) w.Labels = t`} {
		for _, body := range []string{``, `t[k] = nil`, `if n % 2 == 1 then t[k] = nil end`, `if n > 20 then t[k] = nil end`, `if n == 1 then t[k] = nil end`, `next(t, (next(t)))`} {
			cases[`local function fill(t) for i = 80, 1, -1 do t["k" .. i] = "v" end end `+table+`
				local seen, n = {}, 0
				for k in next, t do
					assert(not seen[k], k)
					seen[k], n = next(t), n + 1
					`+body+`
					next(t)
				end
				return n`] = "80"
		}
	}
	gives(t, orderVars, cases)
}
