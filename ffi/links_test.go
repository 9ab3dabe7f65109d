package ffi_test

import (
	"fmt"
	"runtime"
	"slices"
	"testing"
	"weak"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type shelf struct {
	Points, Trail []point
	Gear          []gear
	Slots         map[int]gear
}

func newShelf() *shelf {
	b := &shelf{Trail: make([]point, 100), Slots: map[int]gear{}}
	for i := 1; i <= 3; i++ {
		b.Points, b.Gear, b.Slots[i] = append(b.Points, point{X: i}), append(b.Gear, gear{Name: fmt.Sprint(i)}), gear{Name: fmt.Sprint(i)}
	}
	return b
}

func TestAViewFollowsAMoveThatYields(t *testing.T) {
	const swap = `local a, b = l[1], l[2] l[2] = a wait() wait() l[1] = b wait() a[key], b[key] = 7, 8 return l[1][key] .. l[2][key]`
	const shift = `local a, b = l[3], l[2] for i = 1, 2 do l[i] = l[i + 1] wait() end l[3] = {} wait() a[key], b[key] = 7, 8 return l[1][key] .. l[2][key]`
	const readsLate = `local b = l[2] l[2] = l[1] wait() local a = l[1] l[1] = b wait() a[key], b[key] = 7, 8 return l[1][key] .. l[2][key]`
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, list := range []string{`w.Points, "Y"`, `w.Gear, "Uses"`, `w.Slots, "Uses"`} {
			for _, move := range []string{swap, shift, readsLate} {
				// The copies to the trail are enough to put the links to sleep.
				for _, others := range []int{0, 50} {
					b := newShelf()
					st := e.State(tycho.Config{Globals: vars{"w": ffi.Ref(b), "others": others}})
					step := e.Run(st, `local function wait()
							for i = 1, others do w.Trail[i] = w.Trail[others + i] end
							coroutine.yield()
						end
						local step = coroutine.wrap(function() local l, key = `+list+" "+move+` end)
						return function() collectgarbage() return step() end`).Function()
					var results []api.Value
					for err := error(nil); len(results) == 0; {
						if results, err = step.Call(t.Context()); err != nil {
							t.Fatal(err)
						}
						b.Points, b.Gear = append(slices.Clip(b.Points), point{}), append(slices.Clip(b.Gear), gear{})
					}
					if results[0].String() != "87" {
						t.Errorf("%s, with %d other copies: %s gives %v", list, others, move, results)
					}
				}
			}
		}
	})
}

func TestAViewFollowsAMoveToAListThatTheHostGrows(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, others := range []int{0, 50} {
			for growsAfter := range 2 {
				from, to := newShelf(), newShelf()
				st := e.State(tycho.Config{Globals: vars{"from": ffi.Ref(from), "to": ffi.Ref(to), "others": others}})
				e.Run(st, `step = coroutine.wrap(function()
					local p = from.Points[2]
					to.Points[1] = p
					for i = 1, others do from.Trail[i] = from.Trail[others + i] end
					coroutine.yield()
					table.remove(from.Points, 2)
					coroutine.yield()
					p.Y = 9
				end)`)
				for i := range 3 {
					if e.Run(st, "step()"); i == growsAfter {
						to.Points = append(slices.Clip(to.Points), point{})
					}
				}
				if got := to.Points[0]; got != (point{X: 2, Y: 9}) {
					t.Errorf("with %d other copies, and an append after step %d: %v", others, growsAfter, got)
				}
			}
		}
	})
}

func TestOnlyTheCopiesOfACoroutineOutlastTheCall(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for run, want := range map[string]int{"copy()": 0, "coroutine.wrap(copy)()": 9} {
			b := newShelf()
			st := e.State(tycho.Config{Globals: vars{"w": ffi.Ref(b)}})
			e.Run(st, `local function copy() for _ = 1, 300 do w.Trail[1] = w.Points[1] end end copy() coroutine.wrap(copy)() `+run)
			if e.Run(st, `local p = w.Points[1] w.Points[1] = {} p.Y = 9`); b.Trail[0].Y != want {
				t.Errorf("after %s the copy is %v", run, b.Trail[0])
			}
		}
	})
}

func TestACoroutineLetsGoOfWhatItHasCopied(t *testing.T) {
	e := engines.Default(t)
	st := e.State(tycho.Config{})
	work := e.Run(st, `return coroutine.wrap(function(b)
		while true do b.Trail[1], b.Gear[1] = b.Points[1], b.Gear[2] b = coroutine.yield() end
	end)`).Function()
	var shelves []weak.Pointer[shelf]
	for range 1000 {
		b := newShelf()
		if _, err := work.Call(t.Context(), ffi.Ref(b)); err != nil {
			t.Fatal(err)
		}
		shelves = append(shelves, weak.Make(b))
	}
	e.Run(st, "collectgarbage()")
	if n := countAlive(shelves); n > 300 {
		t.Errorf("%d are alive", n)
	}
	runtime.KeepAlive(st)
}

func countAlive[T any](list []weak.Pointer[T]) (n int) {
	runtime.GC()
	for _, p := range list {
		if p.Value() != nil {
			n++
		}
	}
	return n
}

type parcel struct {
	Ints   []int
	Floats []float64
	Gear   []gear
	ByName map[string]*gear
	Doc    map[string]any
}

func newParcel() parcel {
	return parcel{Ints: []int{1}, Gear: []gear{{Name: "a"}}, ByName: map[string]*gear{}, Doc: vars{"a": []any{1}}}
}

// Each of ties makes one that cannot sleep, and then uses it.
var ties = map[string]struct{ make, holds string }{
	"converted":          {`p.Floats = p.Ints`, `p.Ints[2] = 2 return p.Floats[2] == 2 and p.Floats == p.Ints`},
	"converted table":    {`local t = {1} p.Doc.b = t p.Floats = t`, `p.Floats[2] = 2 return p.Doc.b[2] == 2`},
	"slice in a map":     {`p.Doc.b = p.Doc.a`, `p.Doc.a[2] = 2 return p.Doc.b[2] == 2 and p.Doc.a == p.Doc.b`},
	"table in a map":     {`local t = {1} p.Doc.a = t p.Doc.b = t`, `p.Doc.a[2] = 2 return p.Doc.b[2] == 2 and p.Doc.a == p.Doc.b`},
	"pointer to an item": {`p.ByName.a = p.Gear[1] p.ByName.b = p.Gear[1]`, `table.insert(p.Gear, 1, {}) p.Gear[2].Uses = 2 return p.ByName.a.Uses == 2`},
}

func TestManyTiesOutlastTheCall(t *testing.T) {
	const n = 3000
	check := func(t *testing.T, e engines.Engine, tie, holds string) {
		parcels := make([]parcel, n)
		for i := range parcels {
			parcels[i] = newParcel()
		}
		// The script has the list only during each call.
		st := e.State(tycho.Config{})
		e.Run(st, `for _, p in ipairs((...)) do `+tie+` end`, ffi.Ref(parcels))
		e.Run(st, "collectgarbage()")
		runtime.GC()
		got := e.Run(st, `local function holds(p) `+holds+` end
			local n = 0 for _, p in ipairs((...)) do n = n + (holds(p) and 1 or 0) end return n`, ffi.Ref(parcels))
		if got.String() != fmt.Sprint(n) {
			t.Errorf("%s: %v of %d hold", tie, got, n)
		}
	}
	for name, tie := range ties {
		t.Run(name, func(t *testing.T) {
			if testing.Short() {
				check(t, engines.Default(t), tie.make, tie.holds)
				return
			}
			engines.Each(t, func(t *testing.T, e engines.Engine) { check(t, e, tie.make, tie.holds) })
		})
	}
}

func TestTiesInUseOutlastAStreamOfOthers(t *testing.T) {
	for name, tie := range ties {
		t.Run(name, func(t *testing.T) {
			e := engines.Default(t)
			st := e.State(tycho.Config{})
			add := e.Run(st, "return function(p) "+tie.make+" end").Function()
			var kept []*parcel
			var all []weak.Pointer[gear]
			for i := range 8000 {
				p := new(newParcel())
				if _, err := add.Call(t.Context(), ffi.Ref(p)); err != nil {
					t.Fatal(err)
				}
				if all = append(all, weak.Make(&p.Gear[0])); i < 100 {
					kept = append(kept, p)
				}
			}
			e.Run(st, "collectgarbage()")
			if n := countAlive(all); n > 4000 {
				t.Errorf("%d are alive", n)
			}
			holds := e.Run(st, "return function(p) "+tie.holds+" end").Function()
			for i, p := range kept {
				if got, err := holds.Call(t.Context(), ffi.Ref(p)); fmt.Sprint(got) != "[true]" {
					t.Fatalf("tie %d gives %v, %v", i, got, err)
				}
			}
		})
	}
}

func TestTiesLeaveTheScriptItsMemory(t *testing.T) {
	e, parcels := engines.Default(t), make([]parcel, 15_000)
	st := e.State(tycho.Config{Limits: api.Limits{Memory: 8 << 20}})
	add := e.Run(st, "return function(p) p.Floats = p.Ints end").Function()
	for i := range parcels {
		parcels[i].Ints = []int{i}
		if _, err := add.Call(t.Context(), ffi.Ref(&parcels[i])); err != nil {
			t.Fatal(err)
		}
	}
	if e.Run(st, "collectgarbage()"); st.Stats().Memory > 4<<20 {
		t.Errorf("%d bytes are in use", st.Stats().Memory)
	}
}

func TestDroppedConversionsStayWithinTheMemoryLimit(t *testing.T) {
	const limit, size = 2 << 20, 256 << 10
	text := string(make([]byte, size))
	for src, fresh := range map[string]func() *order{
		`o.Floats = o.Ints`:                 func() *order { return &order{Ints: make([]int, size/8)} },
		`o.Any = o.Tags`:                    func() *order { return &order{Tags: []string{text}} },
		`o.Any = o.Tags o.More = o.Rows[1]`: func() *order { return &order{Tags: []string{text}, Rows: [][]string{{"a"}}} },
	} {
		e := engines.Default(t)
		st := e.State(tycho.Config{Limits: api.Limits{Memory: limit}})
		convert := e.Run(st, "return function(o) "+src+" end").Function()
		var all []weak.Pointer[order]
		for range 30 {
			o := fresh()
			if _, err := convert.Call(t.Context(), ffi.Ref(o)); err != nil {
				t.Fatal(err)
			}
			if all = append(all, weak.Make(o)); countAlive(all) > limit/size {
				t.Fatalf("%s: %d are alive", src, countAlive(all))
			}
		}
	}
}

func TestATableOutlastsTheValueThatItWasFirstStoredIn(t *testing.T) {
	e, first, second := engines.Default(t), new(order), new(order)
	st := e.State(tycho.Config{Limits: api.Limits{Memory: 2 << 20}})
	e.Run(st, `local a, b = ... local t = {7} a.Ints = t b.Floats = t`, ffi.Ref(first), ffi.Ref(second))
	gone := []weak.Pointer[order]{weak.Make(first)}
	for range 10 {
		e.Run(st, `local o = ... o.Floats = o.Ints`, ffi.Ref(&order{Ints: make([]int, 32<<10)}))
	}
	if countAlive(gone) != 0 {
		t.Error("the first is alive")
	}
	e.Run(st, `local t = next{[(...).Floats] = true} t[2] = t[1] + 1`, ffi.Ref(second))
	if !slices.Equal(second.Floats, []float64{7, 8}) {
		t.Errorf("got %v", second.Floats)
	}
}
