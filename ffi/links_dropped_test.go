package ffi_test

import (
	"context"
	"fmt"
	"maps"
	"runtime"
	"runtime/metrics"
	"slices"
	"sync"
	"testing"
	"weak"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

// A crate may be far larger than what a script ties in it.
type crate struct {
	Parcel parcel
	More   []int
	Slots  map[int]slot
	Load   []byte
}

type slot struct {
	Uses int
	Load *byte
}

func newCrate(load int) *crate {
	c := &crate{Parcel: newParcel(), Load: make([]byte, load)}
	// A tie in a map keeps only that map.
	c.Slots, c.Parcel.Doc["load"] = map[int]slot{1: {Uses: 1}, 3: {Load: &c.Load[0]}}, c.Load
	return c
}

// eachSmallTie gives test a function that makes a tie in a crate, and one that tells whether that holds.
func eachSmallTie(t *testing.T, test func(t *testing.T, add, holds func(*crate) string, collect func())) {
	all := maps.Clone(ties)
	all["slice in a field"] = struct{ make, holds string }{`c.More = p.Ints`, `p.Ints[2] = 2 return c.More[2] == 2`}
	all["move in a map"] = struct{ make, holds string }{`c.Slots[2] = c.Slots[1]`,
		`local g = c.Slots[1] c.Slots[1] = nil g.Uses = 2 return c.Slots[2].Uses == 2`}
	for name, tie := range all {
		t.Run(name, func(t *testing.T) {
			e := engines.Default(t)
			st := e.State(tycho.Config{})
			inCoroutine := func(body string) func(*crate) string {
				f := e.Run(st, "return function(c) return coroutine.wrap(function() local p = c.Parcel "+body+" end)() end").Function()
				return func(c *crate) string {
					results, err := f.Call(t.Context(), ffi.Ref(c))
					if err != nil {
						t.Fatal(err)
					}
					return fmt.Sprint(results)
				}
			}
			test(t, inCoroutine(tie.make), inCoroutine(tie.holds), func() { e.Run(st, "collectgarbage()") })
			runtime.KeepAlive(st)
		})
	}
}

func TestCollectgarbageFreesWhatOnlyTiesKeep(t *testing.T) {
	eachSmallTie(t, func(t *testing.T, add, holds func(*crate) string, collect func()) {
		kept := newCrate(64)
		add(kept)
		var dropped []weak.Pointer[byte]
		for range 100 {
			c := newCrate(64)
			add(c)
			dropped = append(dropped, weak.Make(&c.Load[0]))
		}
		collect()
		if n := countAlive(dropped); n > 0 {
			t.Errorf("%d are alive", n)
		}
		if got := holds(kept); got != "[true]" {
			t.Errorf("the tie in use gives %s", got)
		}
	})
}

func TestSmallTiesDoNotPileUpLargeValues(t *testing.T) {
	eachSmallTie(t, func(t *testing.T, add, holds func(*crate) string, _ func()) {
		live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
		runtime.GC()
		metrics.Read(live)
		load := 1<<20 + int(live[0].Value.Uint64()/32)
		kept := newCrate(64)
		add(kept)
		var dropped []weak.Pointer[byte]
		for range 300 {
			c := newCrate(load)
			add(c)
			dropped = append(dropped, weak.Make(&c.Load[0]))
		}
		if n := countAlive(dropped); n > 200 {
			t.Errorf("%d are alive", n)
		}
		if got := holds(kept); got != "[true]" {
			t.Errorf("the tie in use gives %s", got)
		}
	})
}

// endsWhenAwaited is a context whose deadline passes as soon as anything waits for it, once it is armed.
type endsWhenAwaited struct {
	context.Context
	armed bool
	end   context.CancelFunc
}

func (c *endsWhenAwaited) Done() <-chan struct{} {
	if c.armed {
		c.end()
	}
	return c.Context.Done()
}

func TestADeadlineInTheWaitForGoFailsNoCall(t *testing.T) {
	parcels := make([]parcel, 3000)
	for i := range parcels {
		parcels[i] = newParcel()
	}
	ctx := new(endsWhenAwaited)
	ctx.Context, ctx.end = context.WithCancel(t.Context())
	defer ctx.end()
	e, tie := engines.Default(t), ties["slice in a map"]
	st := e.State(tycho.Config{Globals: vars{"list": ffi.Ref(parcels), "arm": func() { ctx.armed = true }}})
	got, err := st.Run(ctx, e.Program(`for _, p in ipairs(list) do `+tie.make+` end arm() return 7`))
	if fmt.Sprint(got) != "[7]" || err != nil || ctx.Err() == nil {
		t.Fatalf("got %v, %v, and the context has %v", got, err, ctx.Err())
	}
	if got := e.Run(st, `local p = list[#list] `+tie.holds); got.String() != "true" {
		t.Errorf("the tie gives %v", got)
	}
}

// The race detector fails this if a later call reads a value that the host has handed on.
func TestTheHostMayHandOnAConvertedValue(t *testing.T) {
	type job struct {
		Ints   map[int]int
		Floats map[int]float64
	}
	e := engines.Default(t)
	st := e.State(tycho.Config{})
	convert := e.Run(st, "return function(j) j.Floats = j.Ints end").Function()
	var workers sync.WaitGroup
	defer workers.Wait()
	for range 200 {
		j := &job{Ints: map[int]int{1: 1}}
		if _, err := convert.Call(t.Context(), ffi.Ref(j)); err != nil {
			t.Fatal(err)
		}
		workers.Go(func() {
			if j.Floats[2] = 2; len(j.Floats) != 2 {
				t.Errorf("got %v", j.Floats)
			}
		})
	}
}

func TestCopiesInADeterministicStateDoNotDependOnGosCollector(t *testing.T) {
	e := engines.Default(t)
	run := func(keep bool) []point {
		b, other := newShelf(), newShelf()
		st := e.State(tycho.Config{Deterministic: true, Globals: vars{"w": ffi.Ref(b)}})
		e.Run(st, `coroutine.wrap(function(other)
			other.Points[1] = w.Points[1]
			for i = 1, 50 do w.Trail[i] = w.Trail[50 + i] end
		end)(...)`, ffi.Ref(other))
		if !keep {
			other = nil
		}
		e.Run(st, "collectgarbage()")
		runtime.GC()
		e.Run(st, `local p = w.Points[1] w.Points[1] = {} w.Points[2] = p p.Y = 9`)
		runtime.KeepAlive(other)
		return b.Points
	}
	if kept, freed := run(true), run(false); !slices.Equal(kept, freed) {
		t.Errorf("%v, but %v once Go has collected", kept, freed)
	}
}
