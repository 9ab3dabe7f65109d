package object

import (
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Arithmetic on vectors and times makes a value for each operation. So that those cost Go's
// collector nothing, the view of a small copy embeds it: the bytes follow the Userdata, and
// Addr points to them. Optimized code keeps such a view in registers until it escapes.
//
// Go code may read the bytes in place, but must not keep their address. Before a pointer
// to the value goes to the host, Unembed moves the value to Go's heap.
//
// Go's collector does not see the bytes, so they have no pointers, but for the Location of a
// time.Time. The view's Companion keeps that alive: see KeepZone.

// MaxEmbedded is the size of the largest value that a view can embed.
const MaxEmbedded = 32

// EmbeddedOffset is where a view has the value that it embeds.
const EmbeddedOffset = unsafe.Sizeof(Userdata{})

// A CopyLayout describes a type whose copies are embedded. Scripts see only scalars in it.
type CopyLayout struct {
	Class *Class // of the copies, which are read-only
	// Parts are the scalars that it consists of. Only a Location IsPointer.
	Parts []goabi.Part
	Flags uint8 // the Small of a copy
}

// Embeds reports whether the value of the view u is in u itself.
func (u *Userdata) Embeds() bool {
	return u.Addr == u.Address()+EmbeddedOffset && u.Go == 0 && u.Owner == u.Address() && u.Small&Copied != 0
}

// NewCopy returns a view that embeds the zero value.
func (sp *Space) NewCopy(l *CopyLayout) *Userdata {
	addr := sp.Heap.Alloc(EmbeddedOffset + MaxEmbedded)
	u := heap.At[Userdata](addr)
	*u = Userdata{
		Header: heap.Header{Kind: uint8(TagUserdata), Small: l.Flags},
		Class:  heap.AddressOf(l.Class), Addr: addr + EmbeddedOffset, Owner: addr, ID: sp.NewViewID(),
	}
	*heap.At[[MaxEmbedded]byte](u.Addr) = [MaxEmbedded]byte{}
	return u
}

// CopyOf returns a view that embeds a copy of the value at p.
func (sp *Space) CopyOf(l *CopyLayout, p unsafe.Pointer) *Userdata {
	u := sp.NewCopy(l)
	for _, part := range l.Parts {
		if part.Write(u.Pointer(), part.Read(p)); part.IsPointer {
			u.Companion = uintptr(sp.KeepZone(*(*unsafe.Pointer)(unsafe.Add(p, part.Offset))).Bits)
		}
	}
	return u
}

// Unembed makes p, a copy on Go's heap of what u embeds, the value of u.
func (sp *Space) Unembed(u *Userdata, p unsafe.Pointer) {
	sp.Barrier(&u.Header)
	u.Go, u.Addr, u.Companion = sp.Attach(&u.Header, p, MaxEmbedded), uintptr(p), 0
}

// store copies the value at from to to, which is in Go's memory.
func (l *CopyLayout) store(to, from unsafe.Pointer) {
	for _, part := range l.Parts {
		if part.IsPointer {
			*(*unsafe.Pointer)(unsafe.Add(to, part.Offset)) = *(*unsafe.Pointer)(unsafe.Add(from, part.Offset))
		} else {
			part.Write(to, part.Read(from))
		}
	}
}

// LocalZone is the Location of most times that are not in UTC, for which they have nil.
// This variable keeps it alive.
var LocalZone = time.Local

var zoneClass = NewClass("zone", nil)

// KeepZone returns an object that keeps the Location at p alive, or nil if that needs none.
func (sp *Space) KeepZone(p unsafe.Pointer) Value {
	if p == nil || p == unsafe.Pointer(LocalZone) {
		return Nil
	}
	return sp.View(zoneClass, p, 0).Value()
}
