package object

import (
	"runtime"
	"sync/atomic"
	"weak"
)

// A Quota is the share of an Engine that one program has taken, in all States and
// with all the chunks that it has loaded. Past its share a program only gets slower.
// It holds no Unit and no Shape, so their cleanups and those of code may refer to it.
type Quota struct {
	// CodeBytes is the size of its functions' machine code.
	CodeBytes atomic.Int64
	// Interpreted estimates the steps that it has taken in the interpreter, up to a limit.
	Interpreted atomic.Int64

	shapes, sortCopies atomic.Int32
	globals            atomic.Pointer[weakShape]
	retained           atomic.Int64 // the Size of the live units that Retain has accepted
}

const (
	maxQuotaShapes = 1 << 12
	// Half of an Engine's shapes are kept for programs that have no more than this.
	modestShapes  = 1 << 7
	maxSortCopies = 256
	maxRetained   = 32 << 20
)

// allowsShape reports whether q may have another shape. A nil Quota is the host's own.
func (q *Quota) allowsShape(scarce bool) bool {
	if q == nil {
		return true
	}
	made := q.shapes.Load()
	return made < modestShapes || made < maxQuotaShapes && !scarce
}

type weakShape struct {
	id    ShapeID
	shape weak.Pointer[Shape]
}

// NoteGlobals records that the program has looked a global up in a table of the shape s, or id.
func (q *Quota) NoteGlobals(id ShapeID, s *Shape) {
	if old := q.globals.Load(); old == nil || *old != (weakShape{id, s.self}) {
		q.globals.Store(&weakShape{id, s.self})
	}
}

// Globals returns what NoteGlobals last recorded. The shape is nil if it has gone.
func (q *Quota) Globals() (ShapeID, *Shape) {
	if w := q.globals.Load(); w != nil {
		return w.id, w.shape.Value()
	}
	return NoShape, nil
}

// TakeSortCopy reports whether one more function may have a SortCopy.
func (q *Quota) TakeSortCopy() bool {
	return q.sortCopies.Load() < maxSortCopies && q.sortCopies.Add(1) <= maxSortCopies
}

// Adopt makes u, which a script has loaded, count against the State's memory and
// its program's Quota.
func (sp *Space) Adopt(u *Unit) {
	if u.Adopted = true; sp.Quota != nil {
		u.Quota = sp.Quota
	}
	sp.Pin(u, u.Size)
}

// Retain reports whether something other than a State may refer to u, as the inline
// cache of another unit or the compiler's queue does. That can keep u when no memory
// limit counts it any more, and through its caches a chain of others.
func (u *Unit) Retain() bool {
	if !u.Adopted || u.retained.Load() {
		return true
	}
	q, size := u.Quota, u.Size
	if q.retained.Load()+size > maxRetained {
		return false
	}
	if u.retained.CompareAndSwap(false, true) {
		q.retained.Add(size)
		runtime.AddCleanup(u, func(size int64) { q.retained.Add(-size) }, size)
	}
	return true
}
