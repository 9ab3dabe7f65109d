package object

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Userdata stands for a Go value.
type Userdata struct {
	heap.Header
	Go GoIndex

	// These are for views, which view.go describes, and are 0 in other userdata. What
	// machine code reads for each access comes first, in one line of the CPU's cache.
	Class     uintptr // of a Class
	Addr      uintptr // of the Go value
	Owner     uintptr // of the Userdata that keeps Addr alive
	Companion uintptr // of a Userdata or a Table, or 0
	Key       uintptr // under which it is registered, or 0
	ID        ViewID
	// Aux is a number. view.go says what it and Companion mean for each kind of object.
	Aux int64

	Meta uintptr
	User Value // its one user value
}

func (u *Userdata) Value() Value { return Value{uint64(heap.AddressOf(u)), TagUserdata} }

// Address returns the address of u, which may be nil.
func (u *Userdata) Address() uintptr { return heap.AddressOf(u) }

// NewUserdata returns a userdata for v, which is taken to hold size bytes of Go's heap.
func (sp *Space) NewUserdata(v any, size int64) *Userdata {
	u := heap.At[Userdata](sp.Heap.Alloc(unsafe.Sizeof(Userdata{})))
	*u = Userdata{Header: heap.Header{Kind: uint8(TagUserdata)}}
	u.Go = sp.Attach(&u.Header, v, size)
	return u
}

// A GoIndex is a place in a State's table of Go values. Heap pages cannot hold
// Go pointers. 0 is no place.
type GoIndex uint32

type goValue struct {
	value any
	owner uintptr
	size  int64
	// counted is the epoch in which size was last added to the live bytes.
	counted heap.Mark
}

// Machine code finds the Go value at a GoIndex by these. GoValuesOffset is where a Space has the array of
// goValue, and GoValueData is where one of those has the pointer in its interface.
const (
	GoValuesOffset = unsafe.Offsetof(Space{}.goValues) + unsafe.Offsetof(goValues{}.slots)
	GoValueSize    = unsafe.Sizeof(goValue{})
	GoValueData    = unsafe.Offsetof(goValue{}.value) + 8
)

// goValues holds each Go value for as long as its owner, an object, lives.
type goValues struct {
	slots     []goValue
	free      []GoIndex
	young     []GoIndex
	permanent int // the slots below this belong to the snapshot
}

// Attach keeps v for as long as the object with the given header lives, and counts
// size bytes for it.
func (sp *Space) Attach(owner *heap.Header, v any, size int64) GoIndex {
	g := &sp.goValues
	size += int64(unsafe.Sizeof(goValue{}))
	sp.Charge(size)
	var i GoIndex
	if n := len(g.free); n > 0 {
		i, g.free = g.free[n-1], g.free[:n-1]
	} else {
		g.slots = append(g.slots, goValue{})
		i = GoIndex(len(g.slots))
	}
	g.slots[i-1] = goValue{value: v, owner: heap.AddressOf(owner), size: size}
	g.young = append(g.young, i)
	return i
}

// GoValue returns the value that Attach put at i.
func (sp *Space) GoValue(i GoIndex) any { return sp.goValues.slots[i-1].value }

// Enlarge counts size more bytes for the value at i.
func (sp *Space) Enlarge(i GoIndex, size int64) {
	slot := &sp.goValues.slots[i-1]
	if slot.size += size; slot.counted == sp.epoch {
		sp.live += size // no minor collection will count it again
		sp.sweptAt += size
	}
	sp.Charge(size)
}

// sweepGoValues drops the Go values whose owners are dead.
func (sp *Space) sweepGoValues(full bool) {
	sp.sweepOrigins(full)
	sp.sweepViews(full)
	g := &sp.goValues
	sweep := func(i GoIndex) {
		if slot := &g.slots[i-1]; slot.owner != 0 && sp.isDead(slot.owner) {
			*slot = goValue{}
			g.free = append(g.free, i)
		}
	}
	for i := g.permanent; full && i < len(g.slots); i++ {
		sweep(GoIndex(i + 1))
	}
	for _, i := range g.young {
		sweep(i)
	}
	g.young = g.young[:0]
}
