package object

import (
	"runtime"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Go's collector frees a shape, and a cleanup then releases its ID. An ID that outlived its
// shape would come to mean other keys, so whatever stores an ID also holds the shape:
//
//	the ID is in               the shape is held by
//	a table                    its State: see gc_shapes.go
//	the MegamorphicCache       the same, as that is emptied whenever a State lets go
//	a FieldCache               the Proto: see CacheField
//	a Path or a Target         the InlineCache: see Hold
//	machine code               the feedback and the Transitions of its Unit: see Keep

// Shapes holds the IDs of an Engine's shapes and the guards of their fields.
type Shapes struct {
	// All has the address of each live shape at half its ID. Machine code reads it too.
	All [maxShapes]atomic.Uintptr

	self    weak.Pointer[Shapes]
	empty   *Shape
	host    atomic.Pointer[Transitions]
	inUse   atomic.Int32 // written under mu
	refused atomic.Int64

	mu       sync.Mutex
	edges    map[edge]weak.Pointer[Shape]
	free     []ShapeID
	unused   ShapeID // the first that was never given out
	unbroken int     // shapes made since one was released

	Guards Guards
}

// An edge is a transition as all the chunks of a family know it.
type edge struct {
	family *Quota
	from   ShapeID
	key    string
}

// NewShapes returns a registry that has only the empty shape.
func NewShapes() *Shapes {
	t := &Shapes{empty: &Shape{ID: EmptyShape, Index: []uint8{0}}, unused: EmptyShape + 2, edges: map[edge]weak.Pointer[Shape]{}}
	t.self, t.empty.self = weak.Make(t), weak.Make(t.empty)
	t.All[EmptyShape>>1].Store(heap.AddressOf(t.empty))
	t.host.Store(new(Transitions))
	return t
}

// At returns the shape with the given id, which the caller must know to be held.
func (t *Shapes) At(id ShapeID) *Shape { return heap.At[Shape](t.All[id>>1].Load()) }

// Stats returns the number of shapes in use, and how many keys have gone without a slot
// because a Program or the Engine had too many.
func (t *Shapes) Stats() (inUse, refused int64) { return int64(t.inUse.Load()), t.refused.Load() }

// maxShapesInUse leaves out NoShape, EmptyShape and the last ID, after which unused would wrap.
const maxShapesInUse = maxShapes - 3

// scarce reports whether Programs have to share new shapes, so that there are enough for all.
func (t *Shapes) scarce() bool { return t.inUse.Load() >= maxShapes/2 }

// allows reports whether q may have another shape, and counts a refusal.
func (t *Shapes) allows(q *Quota) bool {
	ok := t.inUse.Load() < maxShapesInUse && q.allowsShape(t.scarce())
	if !ok {
		t.refused.Add(1)
	}
	return ok
}

// child returns the shape that adds key to s in the family of q, and whether it is new.
// It returns nil if there is none and no ID is left. The caller holds mu.
func (t *Shapes) child(s *Shape, key *String, q *Quota) (next *Shape, made bool) {
	e := edge{q, s.ID, key.Text()}
	if next = t.edges[e].Value(); next == nil && t.scarce() {
		e.family = nil
		next = t.edges[e].Value()
	}
	if next != nil || t.inUse.Load() == maxShapesInUse {
		return next, false
	}
	next = s.newChild(t.takeID(), key, e.family)
	e.key = string(key.Bytes())
	t.All[next.ID>>1].Store(heap.AddressOf(next))
	t.edges[e] = next.self
	if q != nil {
		q.shapes.Add(1)
	}
	runtime.AddCleanup(next, remains.release, remains{t.self, e, next.self, next.ID, next.last, q})
	return next, true
}

func (t *Shapes) takeID() ShapeID {
	// A host with a large heap collects seldom, and dead shapes would use up the IDs first.
	if t.unbroken++; t.inUse.Add(1) > maxShapes/4 && t.unbroken >= maxShapes/8 {
		t.unbroken = 0
		go runtime.GC()
	}
	if n := len(t.free); n > 0 {
		id := t.free[n-1]
		t.free = t.free[:n-1]
		return id
	}
	t.unused += 2
	return t.unused - 2
}

// remains is what the registry has of a shape. None of it may lead to the shape, as the
// registry itself does to those of the host.
type remains struct {
	registry weak.Pointer[Shapes]
	edge     edge
	shape    weak.Pointer[Shape]
	id       ShapeID
	field    *Field
	payer    *Quota
}

func (r remains) release() {
	t := r.registry.Value()
	if t == nil {
		return
	}
	t.Guards.forget(r.field)
	if r.payer != nil {
		r.payer.shapes.Add(-1)
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.edges[r.edge] == r.shape { // or the transition has been made anew
		delete(t.edges, r.edge)
	}
	t.All[r.id>>1].Store(0)
	t.free, t.unbroken = append(t.free, r.id), 0
	t.inUse.Add(-1)
}
