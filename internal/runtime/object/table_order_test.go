package object

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// traversals changes a table at random, with a quota that has room for so many shapes, and
// returns its keys at several moments.
func traversals(seed uint64, shapes int32) (keys []string) {
	w, random, quota := newWorld(), rand.New(rand.NewPCG(seed, 0)), new(Quota)
	quota.shapes.Store(maxQuotaShapes - shapes)
	w.program = &Transitions{family: quota}
	names, firstOdd, literal := 4<<random.IntN(8), random.IntN(400), random.IntN(3)
	for step := range 1200 {
		v, n := True, random.IntN(names)
		if random.IntN(3) == 0 {
			v = Nil
		}
		switch key := w.NewString(fmt.Sprint("key", n)); {
		case step > firstOdd && random.IntN(20) == 0:
			w.Set(w.root, w.NewString(strings.Repeat("long", 20)+fmt.Sprint(n)), v)
		case step > firstOdd && random.IntN(5) == 0:
			w.SetInt(w.root, int64(n), v)
		case literal == 0 || literal == 1 && random.IntN(50) > 0:
			w.SetField(w.root, key.Str(), v, w.program)
		default:
			w.Set(w.root, key, v)
		}
		if step%97 == int(shapes) {
			w.Collect() // which turns removed keys into tombstones
		}
		if step%200 != 199 {
			continue
		}
		for key, _, c := w.Next(w.root, 0); !key.IsNil(); key, _, c = w.Next(w.root, c) {
			if key.Tag == TagInt {
				keys = append(keys, fmt.Sprint(key.Int()))
			} else {
				keys = append(keys, strings.Clone(key.Str().Text()))
			}
		}
	}
	return keys
}

func TestOrderOfKeysIgnoresTheQuotaOfShapes(t *testing.T) {
	for seed := range uint64(60) {
		want := traversals(seed, 1000)
		for _, shapes := range []int32{0, 3, 16, 40} {
			if got := traversals(seed, shapes); !slices.Equal(got, want) {
				t.Fatalf("seed %d: with %d shapes the keys are\n%v\nand with plenty\n%v", seed, shapes, got, want)
			}
		}
	}
}
