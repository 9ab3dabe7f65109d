package stdlib

import (
	_ "embed"
	"math"
	"math/bits"
	"slices"
	"strings"
	"sync"

	"github.com/tycho-lua/tycho/compile"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

//go:embed sort.lua
var sortSource string

var sortChunk = sync.OnceValue(func() *bytecode.Proto {
	main, err := compile.Chunk(bytecode.Source{Name: "=table.sort", Text: sortSource})
	if err != nil {
		panic(err)
	}
	return main
})

func tableSort(s *vm.State) vm.Results {
	l := checkMutableList(s)
	n := l.length(s)
	if s.Lua51 && !s.Arg(2).IsNil() {
		s.Check(2, object.TagFunction)
	}
	if n <= 1 {
		return 0
	}
	if n >= math.MaxInt32 {
		s.ArgError(1, "array too big")
	}
	less := s.Arg(2)
	if !less.IsNil() {
		s.Check(2, object.TagFunction)
	}
	// sort.lua would call the metamethods that Lua 5.1 ignores.
	if r, _ := l.rearranger(); r != nil || s.Lua51 && l.raw != nil && hasIndexing(s, l.v) {
		sortView(s, l, n, less)
	} else {
		sortList(s, l, n, less)
	}
	return 0
}

func hasIndexing(s *vm.State, v Value) bool {
	return !s.Metamethod(v, object.EventIndex).IsNil() || !s.Metamethod(v, object.EventNewIndex).IsNil()
}

func sortList(s *vm.State, l list, n int64, less Value) {
	if less.IsNil() && l.raw != nil && int64(l.raw.Len) == n && sortUniform(s, l.raw) {
		return
	}
	splits := object.Int(int64(3 * bits.Len64(uint64(n))))
	if !vm.First(s.Call(s.Load(sorterFor(s, less), object.Nil), l.v, less, object.Int(n), splits)).Truthy() {
		s.Errorf("invalid order function for sorting")
	}
}

// sortView sorts a table of the items, and then moves each once. So Go values keep
// their exact types, and a comparator that fails leaves the host's list as it was.
func sortView(s *vm.State, l list, n int64, less Value) {
	const indexSize = 80 // of what is kept below for each item
	s.Reserve(n * (2*object.ValueSize + indexSize))
	before, after := s.Root(s.NewTable(int(n), 0).Value()).Table(), s.Root(s.NewTable(int(n), 0).Value()).Table()
	for i := range n {
		tick(s, int(i), lookupsPerStep)
		v := l.get(s, i+1)
		s.SetInt(before, i+1, v)
		s.SetInt(after, i+1, v)
	}
	sortList(s, list{after.Value(), after}, n, less)
	// Values with the same bits are interchangeable, so each takes the next index that had them.
	first, from, later := make(map[Value]int, n), make([]int, n), make([]int, n)
	for i := int(n) - 1; i >= 0; i-- {
		v := before.GetInt(int64(i + 1))
		later[i], first[v] = first[v], i
	}
	for i := range from {
		v := after.GetInt(int64(i + 1))
		from[i], first[v] = first[v], later[first[v]]
	}
	if l.length(s) != n {
		s.Errorf("list changed its length during 'sort'")
	}
	if r, u := l.rearranger(); r != nil && r.Permute(s, u, from) {
		return
	}
	for i := range n {
		tick(s, int(i), lookupsPerStep)
		l.set(s, i+1, after.GetInt(i+1))
	}
}

// sorterFor returns the copy of sort.lua that has only ever called less. Functions
// written in Go, which cannot be inlined, share one with the < operator, as do
// those that their Quota refuses a copy.
func sorterFor(s *vm.State, less Value) *object.Unit {
	home := &s.Engine.LibrarySort
	var quota *object.Quota
	if !less.IsNil() && !less.Closure().Proto().IsBuiltin {
		if p := less.Closure().Proto(); p.SortCopy.Load() != nil || p.Unit.Quota.TakeSortCopy() {
			home, quota = &p.SortCopy, p.Unit.Quota
		}
	}
	if home.Load() == nil {
		unit := s.Engine.Link(sortChunk())
		if quota != nil {
			unit.Quota = quota
		}
		unit.Main.Hidden = true
		for _, p := range unit.Main.Link().Protos {
			p.Hidden = true
		}
		home.CompareAndSwap(nil, unit)
	}
	return home.Load()
}

// sortUniform sorts t's array part and reports true if that is all integers, all
// floats but NaN, or all strings. It only swaps, so a limit may end it anywhere.
func sortUniform(s *vm.State, t *object.Table) bool {
	items, tag := t.Payloads(), t.Item(0).Tag
	for i, v := range t.Items() {
		tick(s, i, itemsPerStep)
		if v.Tag != tag || tag == object.TagFloat && math.IsNaN(v.Float()) {
			return false
		}
	}
	s.TableBarrier(t)
	s.LogItems(t, 0, len(items))
	switch tag {
	case object.TagInt:
		sortNumbers(s, items, 0)
	case object.TagFloat:
		sortNumbers(s, items, math.MaxUint64)
	case object.TagString:
		sortStrings(s, items)
	default:
		return false
	}
	return true
}

func sortStrings(s *vm.State, items []uint64) {
	compared := 0
	slices.SortFunc(items, func(a, b uint64) int {
		x, y := Value{Bits: a}.Str().Text(), Value{Bits: b}.Str().Text()
		tick(s, compared, lookupsPerStep)
		compared++
		spendBytes(s, min(len(x), len(y)))
		return strings.Compare(x, y)
	})
}

// sortNumbers is a radix sort in place, from the highest bits in which items differ.
// flip has the bits to invert in a negative number to make it order as unsigned.
// Each call settles eight bits, which bounds the recursion.
func sortNumbers(s *vm.State, items []uint64, flip uint64) {
	key := func(v uint64) uint64 { return v ^ (uint64(int64(v)>>63)&flip | 1<<63) }
	if len(items) <= 32 {
		s.Spend(int64(len(items) / lookupsPerStep))
		for i := 1; i < len(items); i++ {
			v, j := items[i], i
			for ; j > 0 && key(v) < key(items[j-1]); j-- {
				items[j] = items[j-1]
			}
			items[j] = v
		}
		return
	}
	var differing uint64
	for _, v := range items {
		differing |= key(v) ^ key(items[0])
	}
	shift := max(bits.Len64(differing)-8, 0)
	var next, end [256]uint32 // of each digit's range
	for i, v := range items {
		tick(s, i, itemsPerStep)
		end[byte(key(v)>>shift)]++
	}
	for d := 1; d < len(end); d++ {
		next[d] = end[d-1]
		end[d] += next[d]
	}
	placed := 0
	for d := range next {
		for ; next[d] < end[d]; placed++ {
			tick(s, placed, 2*lookupsPerStep)
			here := &items[next[d]]
			home := &next[byte(key(*here)>>shift)]
			*here, items[*home] = items[*home], *here
			*home++
		}
	}
	for d, start := 0, uint32(0); d < len(end) && shift > 0; d, start = d+1, end[d] {
		if end[d]-start > 1 {
			sortNumbers(s, items[start:end[d]], flip)
		}
	}
}
