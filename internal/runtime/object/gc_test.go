package object

import (
	"math/rand/v2"
	"strconv"
	"testing"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
)

// A world is a Space whose only root is one table.
type world struct {
	Space
	free abi.Region
	root *Table
}

func (w *world) Refilling()        {}
func (w *world) Reserve(int64)     {}
func (w *world) MarkRoots()        { w.Mark(w.root.Value()) }
func (w *world) MarkStack(*Thread) {}
func (w *world) PollMarking()      {}

func newWorld() *world {
	w := new(world)
	w.Init(w, NewShapes(), &w.free)
	w.Poison = true
	w.root = w.NewTable(0, 0)
	return w
}

func (w *world) numbered(n int) Value {
	t := w.NewTable(1, 0)
	w.SetInt(t, 1, w.NewString("number "+strconv.Itoa(n)))
	return t.Value()
}

func wantNumbered(t *testing.T, v Value, n int) {
	t.Helper()
	if Tag(v.header().Kind) != TagTable || v.Table().Len != 1 {
		t.Fatalf("table %d was freed", n)
	}
	if s := v.Table().GetInt(1); Tag(s.header().Kind) != TagString || s.Str().Text() != "number "+strconv.Itoa(n) {
		t.Fatalf("the string of table %d was freed", n)
	}
}

func TestBigTableChangesWhileItIsScanned(t *testing.T) {
	for name, key := range map[string]func(w *world, i int) Value{
		"array": func(_ *world, i int) Value { return Int(int64(i + 1)) },
		"hash":  func(w *world, i int) Value { return w.NewString("key " + strconv.Itoa(i)) },
	} {
		t.Run(name, func(t *testing.T) {
			w, random := newWorld(), rand.New(rand.NewPCG(3, 4))
			var want []int
			put := func(i, n int) {
				w.Set(w.root, key(w, i), w.numbered(n))
				want[i] = n
			}
			grow := func() {
				want = append(want, 0)
				put(len(want)-1, len(want))
			}
			for range 6 * minBigTable {
				grow()
			}
			met := map[phase]bool{}
			for step := range 600 {
				for range 20 {
					// A swap can hide an unmarked object in a page that has been scanned.
					i, j := random.IntN(len(want)), random.IntN(len(want))
					a, b := w.Get(w.root, key(w, i)), w.Get(w.root, key(w, j))
					w.Set(w.root, key(w, i), Nil)
					w.Set(w.root, key(w, i), b)
					w.Set(w.root, key(w, j), a)
					want[i], want[j] = want[j], want[i]
					put(random.IntN(len(want)), random.Int())
					grow()
					grow()
				}
				for n := 0; step%50 == 0 && n < minBigTable; n++ {
					put(random.IntN(len(want)), n)
				}
				if step%150 == 0 {
					w.RequestMajor()
				}
				w.Step()
				met[w.phase] = true
			}
			if !met[markingMinor] || !met[markingMajor] || w.Collections < 8 {
				t.Errorf("%d collections paused in the phases %v, want several, and pauses in both kinds", w.Collections, met)
			}
			for i, n := range want {
				wantNumbered(t, w.Get(w.root, key(w, i)), n)
			}
		})
	}
}

func TestStepsAreBounded(t *testing.T) {
	w := newWorld()
	for i := range 200_000 {
		w.SetInt(w.root, int64(i+1), w.numbered(i))
	}
	w.Collect()
	live := w.InUse()
	w.RequestMajor()
	for before, done := int64(0), false; !done; before = w.marked {
		w.SetInt(w.root, 1, w.numbered(0))
		// The first step counts the array's own storage.
		if done = w.Step(); before > 0 && w.marked-before > live/16 {
			t.Fatalf("a step marked %d of %d bytes", w.marked-before, live)
		}
	}
}

func TestLoggedPlacesKeepNoTableAlive(t *testing.T) {
	w := newWorld()
	big := w.NewTable(0, 0)
	w.SetInt(w.root, 1, big.Value())
	for i := range 2 * minBigTable {
		w.SetInt(big, int64(i+1), w.numbered(i))
	}
	w.Collect()
	w.SetInt(big, 7, w.numbered(7))
	w.SetInt(w.root, 1, Nil)
	if w.Collect(); w.InUse() > 1024 {
		t.Errorf("%d bytes are left, want only the root", w.InUse())
	}
}

func TestMinorCollectionScansOnlyWhatWasWritten(t *testing.T) {
	w := newWorld()
	for i := range 4 * minBigTable {
		w.SetInt(w.root, int64(i+1), w.numbered(i))
		w.SetInt(w.root, int64(-i), w.numbered(i))
	}
	w.SetInt(w.root, -4*minBigTable, True) // so that the hash part has room
	w.Collect()
	written := map[int64]int{7: 1, -7: 2, 4*minBigTable + 1: 3, -5 * minBigTable: 4}
	for key, n := range written {
		w.SetInt(w.root, key, w.numbered(n))
	}
	w.begin(markingMinor)
	if w.finish(); w.work > 4<<10 {
		t.Errorf("%d bytes were scanned for %d stores", w.work, len(written))
	}
	for key, n := range written {
		wantNumbered(t, w.root.GetInt(key), n)
	}
}

func TestWeakValuesAndFinalizers(t *testing.T) {
	w := newWorld()
	meta, weak := w.NewTable(0, 2), w.NewTable(0, 0)
	w.SetName(meta, "__mode", w.NewString("v"))
	w.SetMetatable(weak.Value(), meta)
	kept, dropped := w.numbered(1), w.numbered(2)
	w.SetList(w.root, 1, []Value{weak.Value(), kept})
	w.SetList(weak, 1, []Value{kept, dropped})
	w.FinalizeLater(dropped)
	w.Step()
	wantNumbered(t, weak.GetInt(1), 1)
	if weak.Len != 1 || !w.HasPending() {
		t.Fatalf("the weak table has %d values and pending is %v, want 1 and true", weak.Len, w.HasPending())
	}
	wantNumbered(t, w.TakePending(), 2)
}

// A builtin that returns a large object gives the collector one Step while that is in use.
func TestStepThatEndsASweepStartsWhatIsDue(t *testing.T) {
	w := newWorld()
	for i := range 100_000 {
		if v := w.numbered(i); i%50 == 0 {
			w.SetInt(w.root, int64(i/50+1), v)
		}
	}
	for w.RequestMajor(); !w.Step(); {
	}
	if w.phase != sweepingMajor {
		t.Fatal("the sweep took only one slice")
	}
	w.SetInt(w.root, 1, w.NewStringBytes(make([]byte, 2*maxNursery)))
	if w.Step(); w.Overdue() >= 0 {
		t.Errorf("a collection is overdue by %d bytes", w.Overdue())
	}
}
