package arena

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestTablesAreZeroAndApart(t *testing.T) {
	var s Scratch
	random := rand.New(rand.NewPCG(1, 2))
	for range 50 {
		var tables [][]uint16
		for i := range uint16(20) {
			table := Table[uint16](&s, random.IntN(1<<random.IntN(18)))
			if slices.ContainsFunc(table, func(n uint16) bool { return n != 0 }) || cap(table) != len(table) {
				t.Fatalf("a new table of %d is not zero, or has the capacity %d", len(table), cap(table))
			}
			for j := range table {
				table[j] = i + 1
			}
			tables = append(tables, table)
		}
		for i, table := range tables {
			if slices.ContainsFunc(table, func(n uint16) bool { return int(n) != i+1 }) {
				t.Fatalf("table %d overlaps a later one", i)
			}
		}
		s.Release()
	}
}
