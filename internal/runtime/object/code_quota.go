package object

import (
	"runtime"
	"sync/atomic"
)

// A Quota is the share of an Engine that one program has taken, in all States and
// with all the chunks that it has loaded. Past its share a program only gets slower.
// It refers to no Unit, so the cleanups of units and code may refer to it.
type Quota struct {
	// CodeBytes is the executable memory that its functions hold.
	CodeBytes atomic.Int64

	shapes, sortCopies atomic.Int32
	retained           atomic.Int64 // the Size of the live units that Retain has accepted
}

const (
	maxQuotaShapes = 1 << 12
	// Shapes are never freed, so half of them are kept for programs that have made
	// no more than this.
	modestShapes  = 1 << 7
	maxSortCopies = 256
	maxRetained   = 32 << 20
)

// allowsShape reports whether q may add to an Engine's count of shapes. A nil
// Quota is the host's own.
func (q *Quota) allowsShape(count int32) bool {
	if q == nil {
		return true
	}
	made := q.shapes.Load()
	return made < modestShapes || made < maxQuotaShapes && count < maxShapes/2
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
