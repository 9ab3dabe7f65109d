package object

import (
	"strconv"
	"testing"
)

func TestChosenKeysDoNotCollide(t *testing.T) {
	const n = 1 << 14
	for name, key := range map[string]func(i int64) Value{
		"high bits":           func(i int64) Value { return Int(i << 49) },
		"halves that cancel":  func(i int64) Value { return Int(i<<49 | i<<17) },
		"multiples of a word": func(i int64) Value { return Int(i << 32) },
		"floats":              func(i int64) Value { return Float(float64(i) + 0.5) },
	} {
		w := newWorld()
		for i := range int64(n) {
			w.Set(w.root, key(i+1), True)
		}
		used := map[*uint32]bool{}
		for _, e := range w.root.entries() {
			used[w.root.bucket(e.Hash)] = true
		}
		if len(used) < n/64 {
			t.Errorf("%d keys with %s are in %d buckets", n, name, len(used))
		}
	}
}

func TestRemovedStringsOfOneHashKeepTheirOwnPlaces(t *testing.T) {
	w := newWorld()
	var first, last string
	for i, seen := 0, map[uint32]string{}; first == ""; i++ {
		last = "key " + strconv.Itoa(i)
		hash := w.NewString(last).Str().Hash()
		first, seen[hash] = seen[hash], last
	}
	w.Set(w.root, False, True) // so that the strings take no slots
	for _, v := range []Value{True, Nil} {
		w.Set(w.root, w.NewString(first), v)
		w.Set(w.root, True, True)
		w.Set(w.root, w.NewString(last), v)
	}
	w.Collect()
	if key, _, _ := w.Next(w.root, w.CursorAfter(w.root, w.NewString(first))); key != True {
		t.Error("a traversal skipped the key after a removed one")
	}
	w.Set(w.root, w.NewString(first), True)
	if i := w.root.entryIndex(w.NewString(first)); i != 1 {
		t.Errorf("a key that was set again went from place 1 to %d", i)
	}
}

func TestDrainedQueueReusesItsEntries(t *testing.T) {
	w := newWorld()
	const start, burst = 1000, 3
	var part uintptr
	for key := int64(start); key < start+100*burst; key += burst {
		for _, v := range []Value{True, Nil} {
			for i := range int64(burst) {
				w.SetInt(w.root, key+i, v)
			}
		}
		if key == start {
			part = w.root.Hash
		}
		if n := len(w.root.entries()); n != burst || w.root.hash().IntKeys != burst || w.root.Hash != part {
			t.Fatalf("at the key %d the queue has %d entries and counts %d, want the first %d", key, n, w.root.hash().IntKeys, burst)
		}
	}
}
