package ffi_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

func TestIteratorsOfManyTypes(t *testing.T) {
	type wide struct{ A, B, C, D, E string }
	gives(t, func() vars {
		return vars{
			"ints": slices.Values([]int32{-1, 2}), "texts": slices.All([]string{"a", "b"}), "flags": maps.All(map[string]bool{"on": true}),
			"points": slices.All([]point{{1, 2}, {3, 4}}), "pointers": slices.Values([]*point{{5, 6}}), "anys": slices.Values([]any{1.5, "x"}),
			"wides": slices.Values([]wide{{E: "e"}, {E: "f"}}), "lists": slices.Chunk([]int{1, 2, 3}, 2), "byFloat": maps.All(map[float64]float32{0.5: 1.5}),
			"errs": slices.All([]error{nil, errors.New("bad")}), "times": slices.Values([]time.Time{time.Unix(1, 0), time.Unix(2, 0)}),
		}
	}, map[string]string{
		`local s = "" for _, seq in ipairs{ints, texts, flags, anys, byFloat, errs} do for a, b in seq() do s = s .. a .. tostring(b) .. " " end end
		 return s .. "."`: "-1nil 2nil 0a 1b ontrue 1.5nil xnil 0.51.5 0nil 1bad .",
		`local t = {} for _, p in points() do t[#t + 1] = p end return t[1].X, t[2].Y, pointers()().Y`: "1 4 6",
		`local t = {} for w in wides() do t[#t + 1] = w end return t[1].E, t[2].E`:                     "e f",
		`local t = {} for l in lists() do t[#t + 1] = l end return #t[1], t[2][1]`:                     "2 3",
		`local t = {} for x in times() do t[#t + 1] = x end return t[2] - t[1]`:                        "1.0",
	})
}

// counting returns an endless iterator, and a channel that is closed once that has returned.
func counting(each func(i int)) (iter.Seq[int], chan struct{}) {
	ended := make(chan struct{})
	return func(yield func(int) bool) {
		defer close(ended)
		for i := 1; ; i++ {
			if each(i); !yield(i) {
				return
			}
		}
	}, ended
}

func TestIteratorChangesHandsBetweenLockedThreads(t *testing.T) {
	e := engines.Default(t)
	seq, ended := counting(func(i int) {
		if i%3 == 0 {
			runtime.LockOSThread() // and never unlocks
		}
	})
	st := e.State(tycho.Config{Globals: vars{"count": seq}})
	for i := range 8 {
		got := make(chan string)
		go func() {
			if i%2 == 0 {
				runtime.LockOSThread()
			}
			results, err := st.Run(t.Context(), e.Program("it = it or count() return it()"))
			got <- fmt.Sprint(results, err)
		}()
		if got, want := <-got, fmt.Sprintf("[%d] <nil>", i+1); got != want {
			t.Fatalf("got %s, want %s", got, want)
		}
	}
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if err := st.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	<-ended
}

func TestBlockedIteratorEndsWithTheContext(t *testing.T) {
	e := engines.Default(t)
	for blockAt := 1; blockAt <= 3; blockAt++ {
		ctx, cancel := context.WithCancel(t.Context())
		release := make(chan struct{})
		seq, ended := counting(func(i int) {
			if i == blockAt {
				cancel()
				<-release
			}
		})
		st := e.State(tycho.Config{Globals: vars{"count": seq}})
		if _, err := st.Run(ctx, e.Program("for _ in count() do end")); !errors.Is(err, context.Canceled) {
			t.Errorf("error is %v", err)
		}
		e.Run(st, "collectgarbage()")
		close(release)
		<-ended
	}
}

// The context may end at any point of a turn.
func TestIteratorRacesWithItsContext(t *testing.T) {
	e := engines.Default(t)
	prog := e.Program("for _ in count() do end")
	for i := range 200 {
		ctx, cancel := context.WithCancel(t.Context())
		seq, ended := counting(func(n int) {
			if n == 1+i%50 {
				go cancel()
				runtime.Gosched()
			}
		})
		st := e.State(tycho.Config{Globals: vars{"count": seq}, Limits: api.Limits{Steps: api.Unlimited}})
		if _, err := st.Run(ctx, prog); !errors.Is(err, context.Canceled) {
			t.Fatalf("error is %v", err)
		} else if err := st.Close(t.Context()); err != nil {
			t.Fatal(err)
		}
		<-ended
	}
}

func TestIteratorOutlivesTheContextOfAnEarlierCall(t *testing.T) {
	e := engines.Default(t)
	seq, _ := counting(func(int) {})
	st := e.State(tycho.Config{Globals: vars{"count": seq}})
	for i := range 3 {
		ctx, cancel := context.WithCancel(t.Context())
		if results, err := st.Run(ctx, e.Program("it = it or count() return it()")); err != nil || fmt.Sprint(results[0]) != fmt.Sprint(i+1) {
			t.Errorf("got %v, %v", results, err)
		}
		cancel()
		time.Sleep(time.Millisecond)
	}
}

func TestIteratorThatExitsItsGoroutine(t *testing.T) {
	e := engines.Default(t)
	seq, _ := counting(func(i int) {
		if i == 2 {
			runtime.Goexit()
		}
	})
	st := e.State(tycho.Config{Globals: vars{"count": seq}})
	if err := e.Fail(st, "for _ in count() do end"); !strings.Contains(err.Error(), "Goexit") {
		t.Errorf("error is %v", err)
	}
	e.Run(st, "collectgarbage()")
}

func TestIteratorOfADroppedStateEnds(t *testing.T) {
	e := engines.Default(t)
	seq, ended := counting(func(int) {})
	e.Run(e.State(tycho.Config{Globals: vars{"count": seq}}), "it = count() it()")
	for range 200 {
		select {
		case <-ended:
			return
		case <-time.After(10 * time.Millisecond):
			runtime.GC()
		}
	}
	t.Error("the iterator is still running")
}

func TestIteratorsOfOneCallShareAGoroutine(t *testing.T) {
	e := engines.Default(t)
	var kept func(int) bool
	goroutines, open := map[goroutine.ID]bool{}, 0
	upTo := func(n int) iter.Seq[int] {
		return func(yield func(int) bool) {
			open++
			defer func() { open-- }()
			if goroutines[goroutine.Current()] = true; kept != nil && kept(-1000) {
				t.Error("the yield function of a finished iterator wants more")
			}
			for i := 1; i <= n && yield(i); i++ {
			}
			kept = yield
		}
	}
	st := e.State(tycho.Config{Globals: vars{"upTo": upTo, "names": slices.Values([]string{"a", "bc"})}})
	before := runtime.NumGoroutine()
	sum := e.Run(st, `
		local sum, first = 0, upTo(1)
		for _ in first do end
		for round = 1, 300 do
			for i in upTo(3) do
				for j in upTo(i) do sum = sum + j if j == 2 then break end end
				for name in names() do sum = sum + #name end
				sum = sum + (first() or 0)
			end
			pcall(function() for _ in upTo(2) do error() end end)
		end
		later = upTo(2)
		return sum`)
	if sum.String() != "4800" || len(goroutines) != 2 || open != 0 {
		t.Errorf("sum is %v, on %d goroutines, with %d iterators still running", sum, len(goroutines), open)
	}
	if got := e.Run(st, "return later() + later() + (later() or 10)"); got.String() != "13" {
		t.Errorf("an iterator from an earlier call gives %v", got)
	}
	for deadline := time.Now().Add(10 * time.Second); runtime.NumGoroutine() > before; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("%d goroutines outlast the call", runtime.NumGoroutine()-before)
		}
	}
}

func TestResetStopsAnIteratorThatFollowsOneOfSetUp(t *testing.T) {
	e := engines.Default(t)
	seq, ended := counting(func(int) {})
	pool, err := e.NewPool(tycho.Config{Globals: vars{"count": seq, "few": slices.Values([]int{1, 2})}}, func(st *tycho.State) error {
		_, err := st.Run(t.Context(), e.Program("early = few() early()"))
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
	if err := pool.Do(func(st *tycho.State) error {
		_, err := st.Run(t.Context(), e.Program("for _ in early do end open = count() open()"))
		return err
	}); err != nil {
		t.Fatal(err)
	}
	select {
	case <-ended:
	default:
		t.Error("the iterator outlasts its Do")
	}
}
