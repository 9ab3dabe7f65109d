package object

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

func TestCollectionsScanWhatWasWritten(t *testing.T) {
	const keys = 2 * minBigTable
	w := newWorld()
	own, big := w.root, w.NewTable(0, 0)
	w.SetInt(own, 1, big.Value())
	name := func(i int) Value { return w.NewString("key " + strconv.Itoa(i)) }
	for i := 1; i <= keys; i++ {
		w.SetInt(big, int64(i), Int(0))
		w.Set(big, name(i), Int(0))
	}
	w.TakeSnapshot(&own.Header, func(int64) bool { return true })
	places := []func() Value{
		func() Value { return Int(7) }, func() Value { return Int(keys + 1) },
		func() Value { return name(1) }, func() Value { return name(keys) }, func() Value { return name(keys + 1) },
	}
	for range 3 {
		for i, key := range places {
			w.Set(big, key(), w.numbered(i))
		}
		if w.Collect(); w.work > 8<<10 || w.LogSize() > 8<<10 {
			t.Errorf("five writes have %d bytes scanned and %d logged", w.work, w.LogSize())
		}
		for i, key := range places {
			wantNumbered(t, w.Get(big, key()), i)
		}
		w.Reset()
	}

	// The log of many writes to one place is no larger than a few copies of the table.
	for i := range 20 * keys {
		w.SetInt(big, 7, Int(int64(i)))
	}
	if size := w.LogSize(); size > 2*big.numValues()*ValueSize {
		t.Errorf("the log has %d bytes", size)
	}
	if w.Reset(); big.GetInt(7) != Int(0) || big.Len != keys {
		t.Errorf("item 7 of %d is %v after a reset", big.Len, big.GetInt(7))
	}
	if w.Reset(); cap(w.snapshot.saved) > 0 {
		t.Error("a long log is kept after a call that had no use for it")
	}
}

// memoryOf returns a copy of all that a Reset must restore of t.
func memoryOf(w *world, t *Table) []byte {
	memory := slices.Concat(
		heap.Slice[byte](heap.AddressOf(t), int(t.size())),
		heap.Slice[byte](t.Slots, len(w.Shapes.At(t.Shape).Fields)*ValueSize),
		heap.Slice[byte](t.Array, int(t.Len)*PayloadSize), t.tags(0, int(t.Len)))
	if t.Hash != 0 {
		memory = append(memory, heap.Slice[byte](t.Hash, int(t.hash().Free))...)
	}
	return memory
}

func TestResetRestoresEveryByte(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for round := range 120 {
		w := newWorld()
		own, table := w.root, w.NewTable(0, 0)
		w.SetInt(own, 1, table.Value())
		items, others := []int{0, 3, minLargeTable, 4096, 9000}[round%5], []int{1, 4, 14, 60, 600, 2000}[round%6]
		for i := range items {
			w.SetInt(table, int64(i+1), Int(1))
		}
		// The keys are few, so that removed ones come back.
		key := func() Value {
			switch n := 1 + random.IntN(others); random.IntN(6) {
			case 0:
				return w.NewString("key " + strconv.Itoa(n))
			case 1:
				return Int(int64(-n))
			case 2:
				return Int(int64(3*items + 5*n))
			case 3:
				return Int(int64(table.Len) + int64(random.IntN(5)))
			case 4:
				return Int(int64(table.Len))
			}
			return Int(int64(1 + random.IntN(items+1)))
		}
		// A queue takes back the entries that it has consumed, which may be the snapshot's.
		const queueStart = 1 << 20
		last := int64(queueStart)
		pass := func(n int64) {
			for i := range n {
				w.SetInt(table, last+1+i, w.numbered(int(i)))
			}
			for range n {
				last++
				w.SetInt(table, last, Nil)
			}
		}
		write := func(count int) {
			for i := range count {
				w.Set(table, key(), []Value{Nil, Int(int64(i)), w.numbered(i)}[random.IntN(3)])
				if random.IntN(count) == 0 {
					w.Collect()
				}
			}
		}
		write(2 * others)
		// A hash part of mostly removed keys is rehashed in place.
		for k, _, c := w.Next(table, HashCursor); round%4 == 0 && !k.IsNil(); k, _, c = w.Next(table, c) {
			if random.IntN(5) > 0 {
				w.Set(table, k, Nil)
			}
		}
		pass(3)
		w.TakeSnapshot(&own.Header, func(int64) bool { return round%7 > 1 })
		want := memoryOf(w, table)
		for call := range 12 {
			if last = queueStart + 3; call%2 == 1 {
				pass(2)
				w.SetInt(table, last+1, w.numbered(call))
			}
			write(1 << (call % 9))
			if err := Verify(&w.Space); err != nil {
				t.Fatalf("round %d, call %d: %v", round, call, err)
			}
			if w.Reset(); !bytes.Equal(memoryOf(w, table), want) {
				t.Fatalf("round %d, call %d: the table is not as it was", round, call)
			}
		}
	}
}
