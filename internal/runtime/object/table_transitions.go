package object

import (
	"hash/maphash"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/tycho-lua/tycho/internal/bytecode"
)

// A shape does not know its children. Each chunk has the transitions that its code has
// taken, and they go with it. Which set a new key takes depends on who adds it:
//
//	t.x = 1, {x = 1}              the chunk that the instruction is in
//	t[k] = 1, rawset, JSON        the Program that the State last started
//	the library and the host      the Engine's, which is replaced as it fills up
//
// A set that lacks a transition asks the registry, which knows the live ones of each family:
// a Program with the chunks that it loads, or the host. So a family builds equal tables with
// one shape. Two families do not, and so neither widens the other's field guards nor uses
// up its limits.

// Transitions is a set of edges of the shape tree, which holds the shapes that they lead to.
// Readers take no lock. Writers hold Shapes.mu, and publish a shape only when it is complete.
type Transitions struct {
	table  atomic.Pointer[[]atomic.Pointer[Shape]] // open-addressed by transitionHash
	count  int
	kept   map[*Shape]struct{}
	family *Quota // nil for the host

	// These count the edges for computed keys, those of them from the empty shape, and the
	// edges from shapes of other Programs.
	computed, computedRoots, foreign atomic.Int32
	// wear counts the shapes that the host's set has made or refused.
	wear atomic.Int32

	unit      weak.Pointer[Unit]
	findNames sync.Once
	names     []uint32 // the sorted hashes of the keys that the chunk reads as fields
}

const (
	// A computed key that the chunk never reads as a field is probably data. It gets a new
	// shape only within these limits.
	maxDataSlots, maxDataBranches, maxDataShapes = 16, 24, 1 << 10

	maxComputedShapes = 1 << 11
	maxForeignShapes  = 1 << 8
	maxHostWear       = 1 << 9
)

// Transitions returns the transitions that the code of u has taken.
func (u *Unit) Transitions() *Transitions {
	if u.transitions.Load() == nil {
		ts := &Transitions{family: u.Quota}
		if !u.Adopted { // only a Program's set takes computed keys, and a weak pointer is dear
			ts.unit = weak.Make(u)
		}
		u.transitions.CompareAndSwap(nil, ts)
	}
	return u.transitions.Load()
}

func transitionHash(from *Shape, keyHash uint32) int {
	return int(keyHash>>HashTagBits) + int(from.ID)*61
}

// Find returns the shape that adds key to s, if ts has one yet.
func (ts *Transitions) Find(s *Shape, key *String) *Shape {
	table := ts.table.Load()
	if table == nil {
		return nil
	}
	hash, mask := key.Hash(), len(*table)-1
	for i := transitionHash(s, hash); ; i++ {
		next := (*table)[i&mask].Load()
		if next == nil || next.parent == s && next.lastHash == hash && next.last.Key.Equal(key) {
			return next
		}
	}
}

func (ts *Transitions) add(next *Shape) {
	insert := func(table []atomic.Pointer[Shape], next *Shape) {
		i, mask := transitionHash(next.parent, next.lastHash), len(table)-1
		for table[i&mask].Load() != nil {
			i++
		}
		table[i&mask].Store(next)
	}
	ts.count++
	old := ts.table.Load()
	if old != nil && 2*ts.count <= len(*old) {
		insert(*old, next)
		return
	}
	table := make([]atomic.Pointer[Shape], max(8, 1<<bits.Len(uint(2*ts.count-1))))
	for i := 0; old != nil && i < len(*old); i++ {
		if child := (*old)[i].Load(); child != nil {
			insert(table, child)
		}
	}
	insert(table, next)
	ts.table.Store(&table)
}

// Keep makes s live as long as u, whose machine code has its ID.
func (t *Shapes) Keep(u *Unit, s *Shape) {
	ts := u.Transitions()
	t.mu.Lock()
	defer t.mu.Unlock()
	if ts.kept == nil {
		ts.kept = map[*Shape]struct{}{}
	}
	ts.kept[s] = struct{}{}
}

// A KeyKind says whether a key is written in the source or computed.
type KeyKind bool

const (
	Literal  KeyKind = false
	Computed KeyKind = true
)

// mayTakeSlot reports whether key may be the next in a table that has n others in slots.
// Further limits can still refuse it, and those depend on other States. This does not.
func mayTakeSlot(n int, key *String, keyKind KeyKind) bool {
	return key.Len <= maxShapeKeyLen && (n < maxComputedSlots || keyKind == Literal && n < MaxSlots)
}

// extend returns the shape that adds key to s, or nil if a limit refuses it.
func (sp *Space) extend(ts *Transitions, s *Shape, key *String, keyKind KeyKind) *Shape {
	if !mayTakeSlot(len(s.Fields), key, keyKind) {
		return nil
	}
	if next := ts.Find(s, key); next != nil {
		return next
	}
	t := sp.Shapes
	if ts.wear.Load() >= maxHostWear {
		return sp.extend(sp.renewHostTransitions(), s, key, keyKind)
	}
	foreign := s.last != nil && s.last.family != nil && s.last.family != ts.family
	if foreign && ts.foreign.Load() >= maxForeignShapes && sp.program != nil && ts != sp.program {
		// A chunk that serves many Programs must not collect the shapes of them all.
		return sp.extend(sp.program, s, key, keyKind)
	}
	if keyKind == Computed && !ts.allowsComputed(s, key, t.scarce()) || !t.allows(ts.family) {
		ts.addWear()
		return nil
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	// Another State may have added it before the lock was taken.
	if next := ts.Find(s, key); next != nil {
		return next
	}
	next, made := t.child(s, key, ts.family)
	if next == nil {
		return nil
	}
	if foreign {
		ts.foreign.Add(1)
	}
	if keyKind == Computed {
		ts.computed.Add(1)
		if made || s.parent == nil {
			ts.computedBranches(s).Add(1)
		}
	}
	if made {
		ts.addWear()
	}
	// The transition is added last, so that whoever finds it can also look its ID up.
	ts.add(next)
	return next
}

func (ts *Transitions) addWear() {
	if ts.family == nil {
		ts.wear.Add(1)
	}
}

// computedBranches returns the count of the branches that s has for computed keys. All
// Programs share the empty shape, so each has its own count for that.
func (ts *Transitions) computedBranches(s *Shape) *atomic.Int32 {
	if s.parent == nil {
		return &ts.computedRoots
	}
	return &s.computed
}

func (ts *Transitions) allowsComputed(s *Shape, key *String, scarce bool) bool {
	made := ts.computed.Load()
	return !scarce && made < maxDataShapes && len(s.Fields) < maxDataSlots && ts.computedBranches(s).Load() < maxDataBranches ||
		made < maxComputedShapes && ts.readsField(key)
}

// readsField reports whether the chunk probably has an expression such as t.key.
func (ts *Transitions) readsField(key *String) bool {
	ts.findNames.Do(func() {
		if u := ts.unit.Value(); u != nil {
			ts.names = appendFieldNames(nil, u.Main.Source)
			slices.Sort(ts.names)
			ts.names = slices.Clone(slices.Compact(ts.names))
		}
	})
	_, found := slices.BinarySearch(ts.names, nameHash(key.Text()))
	return found
}

var nameSeed = maphash.MakeSeed()

func nameHash(name string) uint32 { return uint32(maphash.String(nameSeed, name)) }

func appendFieldNames(hashes []uint32, p *bytecode.Proto) []uint32 {
	for _, in := range p.Code {
		if in.Op == bytecode.GetField || in.Op == bytecode.Self {
			hashes = append(hashes, nameHash(p.Constants[in.D].Text))
		}
	}
	for _, child := range p.Protos {
		hashes = appendFieldNames(hashes, child)
	}
	return hashes
}

// ShapeOf returns the shape with the given literal keys, or nil if a limit refuses it. ts
// is nil for the host.
func (sp *Space) ShapeOf(ts *Transitions, keys []*String) *Shape {
	s := sp.Shapes.empty
	for _, key := range keys {
		if s = sp.extend(sp.orHost(ts), s, key, Literal); s == nil {
			break
		}
	}
	return s
}
