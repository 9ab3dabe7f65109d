package tycho_test

import (
	"fmt"
	"maps"
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
	"github.com/tycho-lua/tycho/jit"
)

// largeTables fills tables with n keys. A power of two leaves them no room. Its put is hot
// before there is a snapshot.
const largeTables = `
	local n = ...
	function put(t, k, v) t[k] = v end
	list, names, sparse = {}, {}, {}
	for i = 1, n do put(list, i, i) put(names, "k" .. i, i) put(sparse, i * 1000, i) end
	names.count, list.count = 0, 0
	last = "k" .. n`

var smallWrites = map[string]string{
	"item":         "list[7] = x list[8] = {}",
	"slot":         "names.k1 = x list.count = list.count + 1 list.other = {}",
	"string key":   "names[last] = x names.k900 = {}",
	"integer key":  "sparse[5000] = x",
	"hot function": "put(list, 9, x) put(names, last, x) put(sparse, 9000, x)",
	"new keys":     "for i = 1, 20 do names['new' .. i] = x sparse[-i] = x names[i * 3] = x list[i + 0.5] = x end",
	"removal":      "names[last], sparse[3000], list[5], list[#list] = nil",
	"append":       "for i = 1, 20 do list[#list + 1] = x names[i] = x end",
	"insert":       "table.insert(list, x) table.insert(list, #list - 5, x)",
	"remove":       "table.remove(list) table.remove(list, #list - 5)",
	"move":         "table.move(list, 1, 10, 100) table.move(list, 1, 10, #list - 5)",
	"sort":         "names[1], names[2], names[3] = 3, 1, 2 table.sort(names) table.sort(names, function(a, b) return a > b end)",
	"rawset":       "rawset(list, 3, x) rawset(names, last, x) rawset(names, true, x)",
	"setmetatable": "setmetatable(list, {}) setmetatable(names, {__index = list})",
	"collection":   "list[7], names[last], names.new = {}, {}, {} collectgarbage()",
}

// eachMode is engines.Each with an Engine that compiles in the background too.
func eachMode(t *testing.T, test func(t *testing.T, e engines.Engine)) {
	engines.Each(t, test)
	t.Run("auto", func(t *testing.T) {
		test(t, engines.Engine{Engine: tycho.New(tycho.Options{JIT: jit.Options{Threshold: 20}}), T: t})
	})
}

func poolAfter(e engines.Engine, setup string, args ...any) *tycho.Pool {
	return must(e.NewPool(tycho.Config{Deterministic: true}, func(st *tycho.State) error {
		e.Run(st, setup, args...)
		return nil
	}))
}

func TestResetCostsWhatWasWritten(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		const keys, most = 8192, 8 << 10 // the smallest table has 128 KiB
		pool := poolAfter(e, largeTables, keys)
		for name, src := range smallWrites {
			prog, costly, native := e.Program("local x = ... "+src), 0, int64(0)
			for i := range 12 {
				wantIs(t, pool.Do(func(st *tycho.State) error {
					before := st.Stats()
					_, err := st.Run(t.Context(), prog, i)
					after := st.Stats()
					if testhooks.Isolate(st).LogSize() > most || after.AllocatedBytes-before.AllocatedBytes > most {
						costly++
					}
					native += after.NativeSteps - before.NativeSteps
					return err
				}), nil)
			}
			// Each compiled function may log a table whole the first time that it meets a large one.
			if allowed := min(native, 3); int64(costly) > allowed {
				t.Errorf("%s: %d calls cost as much as a table", name, costly)
			}
			if native == 0 && e.Stats().Compiled > 0 {
				t.Errorf("%s: no machine code ran", name)
			}
		}
	})
}

// randomWrites has each kind of write in a function of its own, so that each is compiled.
const randomWrites = `
	local random = math.random
	local tables = {}
	for i, size in ipairs{{1024, 0}, {0, 512}, {600, 400}, {2048, 5}, {3, 400}, {20, 20}, {300, 150}, {1024, 260}} do
		local t = {count = 0}
		for k = 1, size[1] do t[k] = k * 37 % 101 end
		for k = 1, size[2] do t[k % 3 == 0 and size[1] + 1 + k // 3 * i or "k" .. k] = k end
		tables[i] = t
	end
	for k = 2, 1000 do tables[8][k] = nil end
	for k = 1, 200, 3 do tables[3]["k" .. k], tables[3][601 + k * 3] = nil end
	local anchors, walk = {}, coroutine.wrap(function() for k in pairs(tables[2]) do coroutine.yield(k) end end)
	walk()

	local function value()
		local kind = random(4)
		return kind == 1 and {random(99)} or kind == 2 and "value " .. random(99) or random(99)
	end
	local function key(t)
		local kind = random(6)
		if kind == 6 then anchors[#anchors + 1] = {#anchors} return anchors[#anchors] end
		return kind <= 2 and "k" .. random(320) or kind == 3 and random(#t + 1) or kind == 4 and #t + random(40) or random(50) / 4
	end
	local function show(v) return type(v) == "table" and "{" .. v[1] .. "}" or tostring(v) end
	local writes = {
		function(t) t[random(#t + 1)] = value() end,
		function(t) for i = 1, math.min(#t, 3) do t[i] = i * 2 end end,
		function(t) t[key(t)] = value() end,
		function(t) t["k" .. random(320)] = value() end,
		function(t) t[#t + random(2, 40)] = value() end,
		function(t) t[key(t)] = nil end,
		function(t) local k = "k" .. random(200) t[k] = nil collectgarbage("step") t[k] = value() end,
		function(t) t[{0}] = 1 for k in next, t, nil do if type(k) == "table" then t[k] = nil end end end,
		function(t) t.count, t.k1, t.k199, t.extra = random(9), value(), value(), value() end,
		function(t) t[#t + 1] = value() end,
		function(t) t[#t] = nil end,
		function(t) table.insert(t, value()) end,
		function(t) table.insert(t, math.max(#t - random(5), 1), value()) end,
		function(t) table.remove(t) end,
		function(t) if #t > 9 then table.remove(t, #t - random(9)) end end,
		function(t) table.move(tables[random(#tables)], 1, random(6), random(#t + 1), t) end,
		function(t) if #t < 40 then pcall(table.sort, t, function(a, b) return show(a) < show(b) end) end end,
		function(t) if random(3) == 1 then pcall(table.sort, t) end end,
		function(t) if random(9) == 1 then for i = 1, #t do t[i] = -i end end end,
		function(t) rawset(t, key(t), value()) end,
		function(t) setmetatable(t, {value()}) end,
		function(t) if random(9) == 1 then setmetatable(t, {1, __mode = "k"}) end end,
		function() collectgarbage(random(3) == 1 and "collect" or "step") end,
	}
	function write(seed, count)
		math.randomseed(seed)
		local t, favourite = tables[random(#tables)], writes[random(#writes - 1)]
		for _ = 1, count do
			if random(8) == 1 and seed % 2 == 0 then t = tables[random(#tables)] end
			(random(2) == 1 and favourite or writes[random(#writes)])(t)
		end
	end
	function publish() all = tables return walk() end`

// contents lists what the tables of randomWrites hold, in the order of a traversal.
func contents(e engines.Engine, st *tycho.State) (text []byte) {
	s := testhooks.Isolate(st)
	position := e.Run(st, "return publish()")
	var show func(v object.Value)
	show = func(v object.Value) {
		switch v.Tag {
		case object.TagString:
			text = append(text, v.Str().Text()...)
		case object.TagTable:
			t := v.Table()
			text = fmt.Append(text, "{#", t.Len)
			for k, v, c := s.Next(t, 0); !k.IsNil(); k, v, c = s.Next(t, c) {
				show(k)
				show(v)
			}
			if t.Meta != 0 {
				show(t.Metatable().Value())
			}
			text = append(text, '}')
		default:
			text = strconv.AppendUint(text, v.Bits, 16)
		}
		text = append(text, ' ')
	}
	if err := s.Access(func() { show(s.GetName(s.Globals, "all")) }); err != nil {
		e.T.Fatal(err)
	}
	return fmt.Append(text, position)
}

func TestResetUndoesRandomWrites(t *testing.T) {
	const rounds = 60
	// round returns the contents after the writes of a seed, or with 0 after none.
	round := func(e engines.Engine, pool *tycho.Pool, seed int) (text string) {
		err := pool.Do(func(st *tycho.State) error {
			e.Run(st, "write(...)", seed, min(seed, 1)*[]int{4, 8, 16, 40, 150}[seed%5])
			text = string(contents(e, st))
			return object.Verify(&testhooks.Isolate(st).Space)
		})
		if err != nil {
			e.T.Fatalf("seed %d: %v", seed, err)
		}
		return text
	}
	plain := engines.Engine{Engine: tycho.New(tycho.Options{JIT: jit.Options{Mode: jit.Off}}), T: t}
	fresh := plain.State(tycho.Config{})
	plain.Run(fresh, randomWrites)
	want := []string{string(contents(plain, fresh))}
	for seed := 1; seed <= rounds; seed++ {
		want = append(want, round(plain, poolAfter(plain, randomWrites), seed))
	}
	eachMode(t, func(t *testing.T, e engines.Engine) {
		pool := poolAfter(e, randomWrites)
		for seed := 1; seed <= rounds; seed++ {
			if round(e, pool, seed) != want[seed] {
				t.Fatalf("the writes of seed %d have another result than in a new Pool", seed)
			}
			if round(e, pool, 0) != want[0] {
				t.Fatalf("the writes of seed %d are not undone", seed)
			}
		}
		wantIs(t, pool.Do(func(st *tycho.State) error {
			if e.Stats().Compiled > 0 && st.Stats().NativeSteps == 0 {
				t.Error("no machine code ran")
			}
			return nil
		}), nil)
	})
}

func TestCodeThatLogsPlacesKeepsNewObjects(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		wantIs(t, poolAfter(e, largeTables, 1024).Do(func(st *tycho.State) error {
			e.Run(st, `
				local function store(t, v) t[1] = v end
				old = {false}
				for i = 1, 5 do store(list, {}) store(old, {}) end
				collectgarbage()
				store(old, {"young"})`)
			if err := object.Verify(&testhooks.Isolate(st).Space); err != nil {
				return err
			}
			wantText(t, e.Run(st, "return old[1][1]"), "young")
			return nil
		}), nil)
	})
}

func TestHeadroomKeepsToTheMemoryLimit(t *testing.T) {
	e := engines.Default(t)
	rule := must(tycho.Prepare[int, int](t.Context(), e.Program(`
		local list = {}
		for i = 1, 1 << 16 do list[i] = i end
		local ballast = {}
		repeat ballast[#ballast + 1] = ("x"):rep(20000) collectgarbage() until collectgarbage("count") > 2000
		return function(x) list[1] = x collectgarbage() return list[1] + #ballast // 1000 end`),
		tycho.Config{Limits: api.Limits{Memory: 2 << 20}}))
	wantText(t, must(rule(t.Context(), 5)), "5")
}

// BenchmarkReset is a call that writes to the tables of set-up, with its reset.
func BenchmarkReset(b *testing.B) {
	writes := maps.Clone(smallWrites)
	writes["every item"] = "local t = list for i = 1, #t do t[i] = x end"
	for _, keys := range []int{16, 1 << 10, 1 << 20} {
		e := engines.Default(b)
		pool := poolAfter(e, largeTables, keys)
		for _, name := range []string{"item", "string key", "new keys", "append", "collection", "every item"} {
			prog := e.Program("local x = ... " + writes[name])
			b.Run(fmt.Sprintf("%s/%d", name, keys), func(b *testing.B) {
				for b.Loop() {
					if err := pool.Do(func(st *tycho.State) error {
						_, err := st.Run(b.Context(), prog, 1)
						return err
					}); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}

// BenchmarkIdleRule reports the memory that a rule keeps after a burst of calls.
func BenchmarkIdleRule(b *testing.B) {
	const callers = 32
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(callers))
	heapBytes := func() float64 {
		var m runtime.MemStats
		for range 4 {
			runtime.GC()
		}
		runtime.ReadMemStats(&m)
		return float64(m.HeapAlloc)
	}
	e := engines.Default(b)
	var inside, done sync.WaitGroup
	cfg := tycho.Config{Globals: map[string]any{"meet": func() { inside.Done(); inside.Wait() }}}
	var rules []any
	before := heapBytes()
	for b.Loop() {
		rule := must(tycho.Prepare[int, bool](b.Context(), e.Program("return function(n) meet() return n > 1 end"), cfg))
		inside.Add(callers)
		for range callers {
			done.Go(func() { must(rule(b.Context(), 1)) })
		}
		done.Wait()
		rules = append(rules, rule)
	}
	b.ReportMetric((heapBytes()-before)/float64(len(rules)), "idle-B/rule")
	runtime.KeepAlive(rules)
}
