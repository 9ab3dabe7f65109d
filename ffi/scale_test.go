package ffi_test

import (
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type mob struct {
	ID        int
	Pos, Prev point
	Target    *mob
}

type herd struct {
	List   []mob
	ByID   map[int]*mob
	Counts map[string]int
	A, B   pile
	P, Q   *struct{}
}

type pile []int

func (p *pile) Push(x int) { *p = append(*p, x) }

func newHerd(n int) *herd {
	h := &herd{ByID: map[int]*mob{}, Counts: map[string]int{}, P: &struct{}{}}
	for i := 1; i <= n; i++ {
		h.List, h.ByID[i], h.Counts[fmt.Sprint("k", i)] = append(h.List, mob{ID: i}), &mob{ID: i}, i
	}
	return h
}

func herdConfig(h *herd) tycho.Config {
	return tycho.Config{Globals: vars{"w": ffi.Ref(h)}, Limits: api.Limits{Memory: 16 << 20}}
}

func TestWorkOnGoDataIsLinear(t *testing.T) {
	for _, src := range []string{
		`for _ = 1, #w.List do assert(next(w.Counts) == "k1") end`,
		`local n = 0 while next(w.Counts) do w.Counts[next(w.Counts)] = nil n = n + 1 end assert(n == #w.List)`,
		`local n = 0 next(w.Counts) for _ in next, w.Counts do n = n + 1 end assert(n == #w.List)`,
		`w.B = w.A for i = 1, #w.List do table.insert(w.A, i) table.insert(w.B, i) end w.A:Push(0) assert(#w.B == 2 * #w.List + 1)`,
		`for _, e in ipairs(w.List) do e.Prev = e.Pos end`,
		`local l = w.List for i = 1, #l do l[i].Target = l[i % #l + 1] end
		 table.sort(l, function(a, b) return a.ID > b.ID end)
		 for _, e in ipairs(l) do assert(e.Target.ID == e.ID % #l + 1) end`,
	} {
		cost := func(n int) (steps int64, bytes uint64) {
			e := engines.Default(t)
			st := e.State(herdConfig(newHerd(n)))
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			e.Run(st, src)
			runtime.ReadMemStats(&after)
			return st.Stats().Steps, after.TotalAlloc - before.TotalAlloc
		}
		steps, bytes := cost(1000)
		if moreSteps, moreBytes := cost(10_000); moreSteps > 20*steps || moreBytes > 30*bytes {
			t.Errorf("%s: ten times the data took %d steps against %d, and %d bytes against %d", src, moreSteps, steps, moreBytes, bytes)
		}
	}
}

func TestNextMeetsAKeyThatTheHostHasTraded(t *testing.T) {
	e, h := engines.Default(t), newHerd(100)
	st := e.State(herdConfig(h))
	e.Run(st, "counts = w.Counts next(counts) next(counts)")
	delete(h.Counts, "k50")
	h.Counts["a"] = 50
	if got := e.Run(st, "local sum = 0 for _, n in next, counts do sum = sum + n end return sum").String(); got != "5050" {
		t.Errorf("sum is %s", got)
	}
}

func TestAWeakKeyThatCanBeReachedKeepsItsMemory(t *testing.T) {
	for keep, find := range map[string]string{
		`seen[u] = true setmetatable({u}, {__gc = function(o) found[o[1]] = true end})`: `for u in pairs(found) do check(u) end`,
		`local r = {unit = u} seen[u], others[r] = r, true`:                             `for r in pairs(others) do check(r.unit) end`,
	} {
		engines.Each(t, func(t *testing.T, e engines.Engine) {
			h := newHerd(200)
			st := e.State(herdConfig(h))
			e.Run(st, `found, seen, others = {}, setmetatable({}, {__mode = "k"}), setmetatable({}, {__mode = "k"})
				for _, u in pairs(w.ByID) do `+keep+` end`)
			e.Run(st, "collectgarbage()")
			clear(h.ByID)
			runtime.GC()
			var reusing []*mob
			for range 20_000 {
				reusing = append(reusing, &mob{ID: -1})
			}
			if got := e.Run(st, "local sum = 0 local function check(u) sum = sum + u.ID end "+find+" return sum").String(); got != "20100" {
				t.Errorf("%s: sum is %s, with %d other values about", keep, got, len(reusing))
			}
		})
	}
}

// All values of no size have one address, and so one view.
func TestAPoolForgetsATableThatWasStoredAsAnEmptyStruct(t *testing.T) {
	e := engines.Default(t)
	pool, err := e.NewPool(herdConfig(newHerd(0)), func(st *tycho.State) error { e.Run(st, "p = w.P names = {[p] = 1}"); return nil })
	for _, src := range []string{"w.Q = {}", "for _ = 1, 100 do assert({} ~= p) end collectgarbage() assert(names[p])"} {
		if err != nil || pool.Do(func(st *tycho.State) error { e.Run(st, src); return nil }) != nil {
			t.Fatal(err)
		}
	}
}

func TestCopiesOfAResultAreChargedOnceForWhatTheyShare(t *testing.T) {
	type sheet struct{ Rows []int }
	e, one := engines.Default(t), sheet{make([]int, 1<<19)}
	st := e.State(tycho.Config{Globals: vars{"get": func() sheet { return one }}})
	if e.Run(st, "held = {} for i = 1, 100 do held[i] = get() end collectgarbage()"); st.Stats().Memory>>20 != 4 {
		t.Errorf("%d bytes are in use, want 4 MiB", st.Stats().Memory)
	}
}

func TestAStructSurvivesAScriptsJSON(t *testing.T) {
	type task struct {
		Wait time.Duration `json:"wait"`
		Body []byte        `json:"body"`
		Next []*task       `json:"next"`
	}
	gives(t, func() vars {
		return vars{
			"task": task{5 * time.Second, []byte("hi"), []*task{nil}},
			"show": func(x task) string { return fmt.Sprintf("%v %s %d", x.Wait, x.Body, len(x.Next)) },
		}
	}, map[string]string{`return show(json.decode(json.encode(task))), show{wait = 5, body = "hi"}`: "5s hi 1 5s hi 0"})
}
