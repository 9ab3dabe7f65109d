package object

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// When the collector runs depends on the tier and on the Engine's past, which decide what is
// allocated. A script can see it run in two ways: a weak table loses an entry, or a finalizer
// is called. While HoldsWeak is set, it does neither, and so may run whenever it likes. The
// owner clears the flag for collections of its own, at moments that depend only on the
// script. vm/deterministic.go has those.

// PrivateWeakKeys is the __mode of the runtime's own weak tables. No script can traverse
// them, so HoldsWeak does not apply.
var PrivateWeakKeys = Static("k")

// holdFinalizable marks the objects that have a finalizer, if they are to be held.
func (sp *Space) holdFinalizable() {
	if !sp.HoldsWeak {
		return
	}
	from := sp.oldWithFinalizer
	if sp.phase == markingMajor {
		from = 0
	}
	sp.markEach(sp.withFinalizer[from:])
	sp.converge()
}

// EachFinalizable calls f for each object whose finalizer is not yet due.
func (sp *Space) EachFinalizable(f func(Value)) {
	for _, addr := range sp.withFinalizer {
		f(Value{uint64(addr), Tag(heap.At[heap.Header](addr).Kind)})
	}
}

// CollectChecking is Collect with the roots of the owner and then extra. If a script could tell
// that extra has kept something alive, it first calls prune, which may remove some of those
// roots, and reports whether it has.
func (sp *Space) CollectChecking(extra []Value, prune func() bool) {
	for mayPrune := true; ; mayPrune = false {
		sp.beginMajor()
		sp.converge()
		if kept := sp.markNoting(extra); !mayPrune || !sp.observesAny(kept) || !prune() {
			break
		}
	}
	sp.finish()
	sp.finishSweep()
}

// markNoting marks roots, and returns the objects that were not marked before.
func (sp *Space) markNoting(roots []Value) *AddressSet {
	marked := new(AddressSet)
	sp.visited = func(addr uintptr) { marked.Add(addr) }
	defer func() { sp.visited = nil }()
	for _, v := range roots {
		sp.Mark(v)
	}
	sp.converge()
	return marked
}

// observesAny reports whether one of the objects has a finalizer, or is held weakly by a script's table.
func (sp *Space) observesAny(objects *AddressSet) bool {
	if objects.pages == nil {
		return false
	}
	has := func(v Value) bool { return v.Tag > TagString && objects.Has(uintptr(v.Bits)) }
	for _, w := range sp.weak {
		t := w.table
		if sp.Handler(t.Meta, EventMode) == PrivateWeakKeys.Value() {
			continue
		}
		// What a table leads to may be in the set only because the table is. That is a false alarm.
		values := w.mode&weakValues != 0
		if values && slices.ContainsFunc(heap.Slice[Value](t.Slots, len(sp.Shapes.At(t.Shape).Fields)), has) {
			return true
		}
		for _, v := range t.Items() {
			if values && has(v) {
				return true
			}
		}
		for _, e := range t.entries() {
			if !e.Value.IsNil() && (values && has(e.Value) || w.mode&weakKeys != 0 && has(e.key())) {
				return true
			}
		}
	}
	return slices.ContainsFunc(sp.withFinalizer, objects.Has)
}

// An AddressSet is a set of objects, with a bit for each word of the pages that they are in.
type AddressSet struct {
	pages    map[uintptr]*pageBits
	lastPage uintptr
	last     *pageBits
}

const addressPage = 8 << 10

type pageBits [addressPage / 8 / 64]uint64

// Add puts addr in the set, and reports whether it is new.
func (s *AddressSet) Add(addr uintptr) bool {
	if page := addr / addressPage; s.last == nil || page != s.lastPage {
		if s.pages == nil {
			s.pages = map[uintptr]*pageBits{}
		}
		if s.lastPage, s.last = page, s.pages[page]; s.last == nil {
			s.last = new(pageBits)
			s.pages[page] = s.last
		}
	}
	word, bit := &s.last[addr%addressPage/8/64], uint64(1)<<(addr/8%64)
	isNew := *word&bit == 0
	*word |= bit
	return isNew
}

// Has reports whether addr is in the set.
func (s *AddressSet) Has(addr uintptr) bool {
	bits := s.pages[addr/addressPage]
	return bits != nil && bits[addr%addressPage/8/64]>>(addr/8%64)&1 != 0
}
