package object

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A view is a Userdata with a Class. It stands for the Go value at its Addr, and
// both tiers read and write that memory directly. The Addr of a map is the map's
// own pointer, unless its Class says otherwise.
//
// # An example
//
// The host passes a *World whose Units is a []Unit, and each Unit has a struct Pos.
// Reading world.units[3].pos in the interpreter leaves these objects:
//
//	object     Addr                  Owner   also
//	world      the World             itself  holds the Go pointer
//	units      &World.Units          world   its Companion is the Array
//	an Array   &Units[0]             itself  holds the Go pointer; its User is units
//	units[3]   &Units[2]             Array
//	pos        &Units[2].Pos         Array
//
// An Addr is only a number to Go's collector, so each view has an Owner that holds a
// real pointer to the memory. The items have an Owner of their own because the slice
// may get another array, while the script still has pos.
//
// # Identity
//
// A State has one view for each Go value and Class, which the registry finds by
// address. The read-only and the writable view of a value share an ID, and that is
// what ==, rawequal and tables go by. So the ID stays when package bind moves a value
// and gives its views a new Addr.
//
// Optimized code may leave a view virtual, but not across a call: that could move
// the value, and must then find the view in the registry. Addr and Class change
// only during a call. See VirtualView.
//
// # Memory
//
// Owner keeps Addr alive. It is one of three things:
//
//   - A view whose Go value is a pointer to that memory. This is a base, and is its own Owner.
//   - An Array, for the items of a slice. Its Addr is the slice's data when it was made.
//   - A Cell: a private copy of a value that a map or an interface holds, or that a
//     script has removed from its place.
//
// An Array that its slice has left may be out of date, and a store to a Cell must be
// copied back. Both are left to the metamethods.
//
// # User, Companion and Aux
//
// These fields mean something else for each kind of object. A view may be of several
// kinds. The files are in package bind, but for null.go, which is in luajson.
//
//	kind                           User                     Companion          Aux
//	slice of pointers                                       cached item views
//	other slice                                             its Array
//	Array                          the slice's view                            capacity
//	map (map_order.go)                                      keys, for next
//	place of a map (view_map.go)                            the map's view
//	result (result.go)             its children, by key                        unverified bytes, or -1
//	result that has been written   the table with its data
//	struct result (footprint.go)   the memory it shares
//	target of pointers (link.go)   those pointers' Cells
//	Cell of such a pointer         the target                                  index in its pin list
//	Marker of a copy                                        the other Marker   index in its pin list
//	Marker of an alias             all the aliases                             index in its pin list
//	embedded time (view_copy.go)                            its Location
//	JSON list with nulls (null.go) the other items                             length
//
// A cached item view is right if its Addr is still the item. A major collection drops the cache.
//
// # Steps and feedback
//
// What ReadBound and WriteBound can do takes no step, nor does # of a Sequence. The
// rest is a call of one of Class.Events, or takes that step, unless it is only for the sake of
// the Owner: which views exist, and so which Owner a view has, depends on the tier. An indexing, a Len or a ForIn
// that meets a view records its Class in InlineCache.Classes, and the type that it
// finds in an interface in InlineCache.Held.

// The Header.Small of a view or an Owner.
const (
	// Copied says that Addr is a copy of the host's value, which goes nowhere.
	Copied = 1 << iota
	// ByValue says that the copy never changes, and is identified by its contents.
	ByValue
	IsArray
	IsCell
	// Marker says that this only notes a place, moves with it, and never reaches a script.
	Marker
	// Asleep says that only weak tables have the view. See markHostKeys.
	Asleep
	// Returned says that a Go function gave the slice to the script.
	Returned
	// ReturnedMap says that of a writable map, or that the script has taken it from its place. Only a save asks.
	ReturnedMap
	// Lasting is that bit in a link, which a save never has. Package bind keeps such a link for longer.
	Lasting = ReturnedMap
)

// A ViewID is odd, or else is the address of the table that forwards to the view.
type ViewID uintptr

func (id ViewID) isTable() bool { return id != 0 && id&1 == 0 }

// Pointer returns the Addr of a view.
func (u *Userdata) Pointer() unsafe.Pointer { return unsafe.Pointer(heap.At[byte](u.Addr)) }

// OwnerOf returns the Owner of u.
func (u *Userdata) OwnerOf() *Userdata { return heap.At[Userdata](u.Owner) }

// identity returns the word that a view is hashed by.
func (u *Userdata) identity() uintptr {
	if u.Small&ByValue != 0 {
		return heap.At[Class](u.Class).Hash(u.Pointer())
	}
	return uintptr(u.ID)
}

// sameView reports whether a and b are views of one Go value.
func sameView(a, b *Userdata) bool {
	if a.Small&b.Small&ByValue != 0 {
		c := heap.At[Class](a.Class)
		return c.Identity == heap.At[Class](b.Class).Identity && c.Equal(a.Pointer(), b.Pointer())
	}
	return a.ID != 0 && a.ID == b.ID
}

// NewView returns a view that is not registered, and has a new ID. It is a base
// that counts size bytes if owner is 0.
func (sp *Space) NewView(c *Class, p unsafe.Pointer, owner uintptr, size int64) *Userdata {
	u := heap.At[Userdata](sp.Heap.Alloc(unsafe.Sizeof(Userdata{})))
	*u = Userdata{Header: heap.Header{Kind: uint8(TagUserdata)}, Class: heap.AddressOf(c), Addr: uintptr(p), Owner: owner, ID: sp.NewViewID()}
	if owner == 0 {
		u.Go, u.Owner = sp.Attach(&u.Header, p, size), u.Address()
	}
	return u
}

// NewViewID returns an ID that no view has.
func (sp *Space) NewViewID() ViewID {
	sp.views.made++
	return ViewID(2*sp.views.made + 1)
}

// View returns the view of class c for the memory at p, which owner keeps. If owner
// is 0, p came from a Go pointer.
func (sp *Space) View(c *Class, p unsafe.Pointer, owner uintptr) *Userdata {
	u, id := sp.FindView(c, uintptr(p))
	if u == nil {
		if u = sp.NewView(c, p, owner, 0); id != 0 {
			u.ID = id
		}
		sp.Register(u, uintptr(p))
		return u
	}
	// The latest way to a value is the one that is known to be valid: the host may
	// have moved an array from one slice to another.
	if owner == 0 && u.OwnerOf().Small&IsArray != 0 && !u.OwnerOf().isCurrent() {
		owner = sp.NewView(c, p, 0, 0).Address()
	}
	if owner != 0 && owner != u.Owner {
		sp.Barrier(&u.Header)
		u.Owner = owner
	}
	return u
}

// A VirtualView is a view that optimized code has not allocated.
//
// If the code has come to it through a Go pointer, it is borrowed: no object holds that
// pointer. Owner then keeps the memory that the pointer was loaded from, which keeps
// the target for as long as no Go pointer is overwritten. Before Go code that may overwrite
// one, a borrowed view must be materialized, or else be listed in abi.Context.Borrowed.
type VirtualView struct {
	Class, Addr, Owner uintptr
	// BaseClass and BaseAddr are those of the pointer's target, which is the value or
	// contains it. They are 0 unless the view is borrowed.
	BaseClass, BaseAddr uintptr
	// Index is not 0 if the pointer is that item of Owner, which caches such views.
	Index uintptr
}

// Pointer returns the Addr of v.
func (v *VirtualView) Pointer() unsafe.Pointer { return unsafe.Pointer(heap.At[byte](v.Addr)) }

// Materialize returns the view that v stands for.
func (sp *Space) Materialize(v VirtualView) *Userdata {
	c, p := heap.At[Class](v.Class), unsafe.Pointer(heap.At[byte](v.Addr))
	switch {
	case v.Index != 0:
		return sp.pointedItem(heap.At[Userdata](v.Owner), c, int64(v.Index), p).Userdata()
	case v.BaseClass == 0:
		return sp.View(c, p, v.Owner)
	}
	base := sp.View(heap.At[Class](v.BaseClass), unsafe.Pointer(heap.At[byte](v.BaseAddr)), 0)
	if v.BaseClass == v.Class {
		return base
	}
	return sp.View(c, p, base.Owner)
}

// isCurrent reports whether a store to the memory of the Owner o needs nothing else.
func (o *Userdata) isCurrent() bool {
	return o.Small&(IsArray|IsCell) == 0 || o.Small&IsArray != 0 && *heap.At[uintptr](o.User.Userdata().Addr) == o.Addr
}

// Stale reports whether the Owner o is an Array that its slice has left.
func (o *Userdata) Stale() bool { return o.Small&IsArray != 0 && !o.isCurrent() }

// Outgrown reports whether u is a slice that has left the Array of the items read from it.
func (u *Userdata) Outgrown() bool {
	c := heap.At[Class](u.Class)
	return c.Sequence == GoSlice && c.Item.Form != Pointer && u.Companion != 0 && heap.At[Userdata](u.Companion).Addr != *heap.At[uintptr](u.Addr)
}

// ArrayOf returns the Owner for the items of the slice u.
func (sp *Space) ArrayOf(u *Userdata) *Userdata {
	caches := heap.At[Class](u.Class).Item.Form != Pointer
	if caches && u.Companion != 0 && !u.Outgrown() {
		return heap.At[Userdata](u.Companion)
	}
	data := (*SliceHeader)(u.Pointer()).Data
	array := sp.NewUserdata(data, 0)
	array.Aux = (*SliceHeader)(u.Pointer()).Cap
	array.Small, array.Addr, array.Owner, array.User = IsArray, uintptr(data), array.Address(), u.Value()
	if caches {
		sp.Barrier(&u.Header)
		u.Companion = array.Address()
	}
	return array
}

// Forwarded returns the view that v stands for if it is a table that Forwards, and
// else v. Such a table has the view as the first item of its metatable.
func Forwarded(v Value) Value {
	if v.Tag == TagTable && v.Table().Flags&Forwards != 0 {
		return v.Table().Metatable().GetInt(1)
	}
	return v
}

// Forward empties t and makes it stand for the view that meta has, by meta's metamethods.
func (sp *Space) Forward(t, meta *Table) {
	sp.Barrier(&t.Header)
	sp.prepareLength(t, 0)
	t.Shape, t.Len, t.AppendLimit, t.Hash = EmptyShape, 0, 0, 0
	t.Flags |= Forwards
	t.Meta = heap.AddressOf(meta)
	sp.ViewsInherit = sp.ViewsInherit || !meta.GetInt(2).IsNil()
}

// Null is json.null, with which a script writes a null: the light userdata that points nowhere.
var Null = Value{Tag: TagLight}

// NoMetatable is the __metatable of a metatable that is the runtime's own. Scripts
// are told that there is none, and may set one.
var NoMetatable = Value{Bits: 1, Tag: TagLight}

func (sp *Space) scanUserdata(u *Userdata) {
	sp.markAddr(u.Meta)
	sp.Mark(u.User)
	sp.markAddr(u.Owner)
	if u.ID.isTable() {
		sp.markAddr(uintptr(u.ID))
	}
	if u.Companion != 0 && sp.phase == markingMajor && heap.At[Class](u.Class).Item.Form == Pointer {
		u.Companion = 0 // it is a cache, which must not count against the memory limit
	}
	sp.markAddr(u.Companion)
	sp.countGoValue(u.Go)
}
