package object

import "testing"

// A stingy owner refuses the large object that uses up its allowance.
type stingy struct {
	*world
	allowance int
}

type refused struct{}

func (s *stingy) Reserve(int64) {
	if s.allowance--; s.allowance == 0 {
		panic(refused{})
	}
}

// Machine code hands a store that ran out of memory to the interpreter, which makes it again.
func TestRefusedStoreCanBeRepeated(t *testing.T) {
	const n = 1500
	for name, key := range map[string]func(i int64) int64{
		"descending": func(i int64) int64 { return n + 1 - i },
		"one gap": func(i int64) int64 {
			if i < 200 {
				return i
			} else if i < n {
				return i + 1
			}
			return 200
		},
		"late start": func(i int64) int64 { return (i+1020)%n + 1 },
		"short run": func(i int64) int64 {
			switch i {
			case 256:
				return 257
			case 257:
				return 256
			}
			return i
		},
	} {
		for refusal, wasRefused := 1, true; wasRefused; refusal++ {
			w := newWorld()
			owner := &stingy{w, refusal}
			w.Heap.Governor = owner
			for i := int64(1); i <= n; i++ {
				func() {
					defer func() {
						if r := recover(); r == (refused{}) {
							w.SetInt(w.root, key(i), True)
						} else if r != nil {
							panic(r)
						}
					}()
					w.SetInt(w.root, key(i), True)
				}()
				if !w.root.GetInt(int64(w.root.Len) + 1).IsNil() {
					t.Fatalf("%s: after refusal %d, the length %d is no border", name, refusal, w.root.Len)
				}
			}
			if wasRefused = owner.allowance <= 0; w.root.Len != n {
				t.Fatalf("%s: after refusal %d, the length is %d, want %d", name, refusal, w.root.Len, n)
			}
		}
	}
}

func TestHashPartShrinksWhenItsKeysGoToTheArray(t *testing.T) {
	const n, stride = 6000, 1543 // which visits every key
	w := newWorld()
	others := []Value{Int(-1), True, Int(1 << 40)}
	for _, key := range others {
		w.setHashed(w.root, key, key)
	}
	for i := range int64(n) {
		w.SetInt(w.root, i*stride%n+1, Int(i*stride%n))
	}
	if left := len(w.root.entries()); w.root.Len != n || left > minSparseCheck {
		t.Fatalf("the length is %d with %d entries, want %d with few", w.root.Len, left, n)
	}
	for i := range int64(n) {
		if got := w.root.GetInt(i + 1); got != Int(i) {
			t.Fatalf("the key %d has %v", i+1, got)
		}
	}
	for i, key := range others {
		if e := &w.root.entries()[i]; e.key() != key || e.Value != key {
			t.Errorf("entry %d has the key %v, want %v", i, e.key(), key)
		}
	}
}

func worldWithForeignTombstone() *world {
	w := newWorld()
	key := w.NewString("gone")
	w.setHashed(w.root, key, True)
	e := w.root.find(key)
	e.Key, e.Value = fingerprint(key), Nil
	e.Hash = foreignHash(e.Key)
	w.root.holdEnd(0)
	return w
}

// Machine code cannot find a foreign tombstone, so it must never see room for a key.
func TestForeignTombstoneKeepsTheHashPartFull(t *testing.T) {
	const n = 4 * minSparseCheck
	for name, store := range map[string]func(i int64, set func(key int64, v Value)){
		"keys go to the array": func(i int64, set func(int64, Value)) { set(i*1543%n+1, True) },
		"items go to the hash": func(i int64, set func(int64, Value)) {
			if set(i+1, True); i > 10 {
				set(i, Nil)
			}
		},
	} {
		w := worldWithForeignTombstone()
		for i := range int64(n) {
			store(i, func(key int64, v Value) {
				w.SetInt(w.root, key, v)
				if h := w.root.hash(); h.Flags&HasForeignTombstones == 0 || h.Free != h.End {
					t.Fatalf("%s: after the key %d, Free is %d and End %d, with the flags %#x", name, key, h.Free, h.End, h.Flags)
				}
			})
		}
	}
}

func TestRefusedMoveToTheHashPartLeavesItFull(t *testing.T) {
	const n, prefix = 4 * minSparseCheck, 400
	for refusal := 1; refusal <= 2; refusal++ {
		w := worldWithForeignTombstone()
		for i := range int64(n) {
			w.SetInt(w.root, i+1, True)
		}
		for i := int64(prefix + 1); i < n-100; i++ {
			w.SetInt(w.root, i, Nil)
		}
		w.Heap.Governor = &stingy{w, refusal}
		func() {
			defer func() {
				if r := recover(); r != (refused{}) {
					t.Fatalf("refusal %d gave %v", refusal, r)
				}
			}()
			w.SetInt(w.root, n+1, True)
		}()
		if h := w.root.hash(); h.Free != h.End || w.root.Len != n {
			t.Errorf("after refusal %d, Free is %d, End %d and the length %d", refusal, h.Free, h.End, w.root.Len)
		}
	}
}
