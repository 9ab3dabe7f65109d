package bind

import (
	"hash/maphash"
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A place is where Go data has a value: a field, an item or the entry of a map.
//
// A struct or a slice in an entry or an interface has no address, so a view of it
// refers to a cell: a private copy that knows its home. Each write to the copy is
// followed by a write of the copy to the home. That is how
//
//	table.insert(job.steps, "ship")
//
// grows a []any that is in a map[string]any. A cell that has lost its home is an
// orphan. So is the copy that is made of a value in memory when a script overwrites
// it while views of it are out.
type place struct {
	codec *codec
	// at is the memory, which owner keeps. An entry has none, and then owner is the
	// view of its map.
	at    unsafe.Pointer
	owner *object.Userdata
	key   reflect.Value
}

// A cell is the Go value of an object.IsCell. It never changes, as a Pool could not undo
// that. The Userdata has the rest: its Key is that of its home, and its Owner the home's owner.
type cell struct {
	// codec and memory are the copy's. A cell that only marks a pointer has none: see linkPointer.
	codec  *codec
	memory unsafe.Pointer
	home   *codec
	key    reflect.Value
}

var cellClass = object.NewClass("cell", nil)

// anchor returns an owner for memory that a Go pointer leads to.
func anchor(s *host.Isolate, p unsafe.Pointer) *object.Userdata { return s.NewView(cellClass, p, 0, 0) }

func cellOf(s *host.Isolate, u *object.Userdata) *cell { return s.GoValue(u.Go).(*cell) }

func isOrphan(u *object.Userdata) bool { return u.Small&object.IsCell != 0 && u.Key == 0 }

// isAttachedCell reports whether the memory of the owner o is a copy of a value that Go data still has.
func isAttachedCell(o *object.Userdata) bool { return o.Small&object.IsCell != 0 && o.Key != 0 }

func newCell(s *host.Isolate, c *cell) *object.Userdata {
	size := int64(unsafe.Sizeof(*c))
	if c.codec != nil {
		size += int64(c.codec.typ.Size())
	}
	s.Reserve(size)
	u := s.NewUserdata(c, size)
	u.Small, u.Class, u.Addr, u.Owner = object.IsCell, heap.AddressOf(cellClass), uintptr(c.memory), u.Address()
	return u
}

func setOwner(s *host.Isolate, u, owner *object.Userdata) {
	if u.Owner != owner.Address() {
		s.Barrier(&u.Header)
		u.Owner = owner.Address()
	}
}

func homeOf(s *host.Isolate, u *object.Userdata) place {
	c := cellOf(s, u)
	if c.key.IsValid() {
		return place{codec: c.home, owner: u.OwnerOf(), key: c.key}
	}
	return place{codec: c.home, at: unsafe.Pointer(heap.At[byte](u.Key)), owner: u.OwnerOf()}
}

// notAnAddress is set in each key of the registry that is a hash.
const notAnAddress = 1 << 63

// registryKey returns the key of pl's cell.
func (pl place) registryKey() uintptr {
	if pl.at != nil {
		return uintptr(pl.at)
	} else if pl.key.Kind() == reflect.String {
		return uintptr(maphash.String(hashSeed, pl.key.String())) + pl.owner.Addr | notAnAddress
	}
	return uintptr(maphash.Comparable(hashSeed, pl.key.Interface())) + pl.owner.Addr | notAnAddress
}

// cell returns the cell whose home is pl, or nil.
func (pl place) cell(s *host.Isolate) *object.Userdata {
	var room [2]*object.Userdata
	for _, u := range s.AppendViews(room[:0], pl.registryKey(), cellClass.Identity) {
		if c := cellOf(s, u); c.home == pl.codec && (pl.at != nil || u.OwnerOf().Addr == pl.owner.Addr && c.key.Equal(pl.key)) {
			return u
		}
	}
	return nil
}

// attachCell makes pl, which has no cell, the home of a new one.
func (pl place) attachCell(s *host.Isolate, c *cell) *object.Userdata {
	c.home, c.key = pl.codec, pl.key
	u := newCell(s, c)
	u.Owner = pl.owner.Address()
	s.Register(u, pl.registryKey())
	return u
}

func (pl place) entries() reflect.Value {
	return bindingOf(pl.owner.Value()).codec.mapAt(pl.owner.Pointer())
}

// load returns what pl holds, not as an interface, and the codec of that. It returns no
// codec for a nil interface or an entry that is not there.
func (pl place) load() (*codec, reflect.Value) {
	var x reflect.Value
	if pl.at != nil {
		x = pl.codec.valueAt(pl.at)
	} else if x = pl.entries().MapIndex(pl.key); !x.IsValid() {
		return nil, x
	}
	if pl.codec.kind != kindInterface {
		return pl.codec, x
	} else if x = x.Elem(); !x.IsValid() {
		return nil, x
	}
	return codecOf(x.Type()), x
}

// store writes x, and leaves the views as they are. The zero Value deletes an entry.
func (pl place) store(s *host.Isolate, x reflect.Value) {
	if pl.at == nil {
		pl.entries().SetMapIndex(pl.key, x)
		return
	}
	pl.codec.valueAt(pl.at).Set(x)
	writeBack(s, pl.owner)
}

// assign makes pl hold x, which is the conversion of v. The order matters: v may be a
// view of what pl holds now, or of a part of that, and is then orphaned before it is
// attached to its new place.
func (pl place) assign(s *host.Isolate, x reflect.Value, v Value) {
	if v.Tag > object.TagString && pl.hasTwin(s, x, v) {
		return
	}
	pl.evictViews(s)
	pl.noteDroppedMap(s)
	if pl.store(s, x); v.Tag > object.TagString {
		pl.attach(s, v)
	} else if v.Tag == object.TagString {
		if x.Kind() == reflect.Interface {
			x = x.Elem()
		}
		if x.Kind() == reflect.String && x.String() == v.Str().Text() {
			s.NoteStoredText(v, x.String())
		}
	}
}

// writeBack must follow a write to the memory of the owner o.
func writeBack(s *host.Isolate, o *object.Userdata) {
	if isAttachedCell(o) {
		c := cellOf(s, o)
		homeOf(s, o).store(s, c.codec.valueAt(c.memory))
	}
}

// refresh brings the memory of the owner o up to date with what the host has done to
// its home. If that now has a value of another type, o becomes an orphan.
func refresh(s *host.Isolate, o *object.Userdata) {
	if !isAttachedCell(o) {
		return
	}
	refresh(s, o.OwnerOf())
	c := cellOf(s, o)
	if held, x := homeOf(s, o).load(); held == c.codec {
		c.codec.valueAt(c.memory).Set(x)
	} else {
		abandon(s, o)
	}
}

// abandon makes an orphan of the cell o, whose home the host has given another value.
// Writes to it would be lost, so beforeWrite refuses them.
func abandon(s *host.Isolate, o *object.Userdata) {
	release(s, o)
	o.Small |= object.Copied
}

// inMemory returns pl if its value x, of the type c, has an address, and else the memory of its cell.
func (pl place) inMemory(s *host.Isolate, c *codec, x reflect.Value) place {
	if pl.at != nil && pl.codec == c {
		return pl
	}
	u := pl.cell(s)
	if u != nil && cellOf(s, u).codec != c {
		abandon(s, u)
		u = nil
	}
	if u == nil {
		u = pl.attachCell(s, &cell{codec: c, memory: c.alloc()})
	}
	setOwner(s, u, pl.owner)
	c.valueAt(u.Pointer()).Set(x)
	return place{codec: c, at: u.Pointer(), owner: u}
}

// read returns the value at pl.
func (pl place) read(s *host.Isolate, m mode) Value {
	if c := pl.codec; pl.at != nil && c.kind < kindStruct && c.kind != kindInterface {
		return c.toLua(s, pl.at, m)
	}
	c, x := pl.load()
	switch {
	case c == nil:
		return object.Nil
	case pl.codec.typ == errorType:
		return s.NewString(x.Interface().(error).Error())
	case c.kind < kindStruct && pl.codec.kind == kindInterface:
		return heldToLua(s, x.Interface(), m.deeper(s))
	case !pl.needsAddress(c, x, m):
		return partOf(s, pl.owner, c.copyToLua(s, x, m))
	}
	pl = pl.inMemory(s, c, x)
	return c.viewAt(s, pl.at, pl.owner.Address(), m)
}

// partOf returns v, which was read from the memory of owner. A read-only slice that is known
// by its array gets that owner, so that as a weak key it lasts as long.
func partOf(s *host.Isolate, owner *object.Userdata, v Value) Value {
	if b := bindingOf(v); b != nil && b.codec.kind == kindSlice && b.access == readOnly && owner.Small&object.IsCell == 0 {
		setOwner(s, v.Userdata(), owner)
	}
	return v
}

// needsAddress reports whether the view of x, which is of the type c and at pl, has to be tied to pl.
func (pl place) needsAddress(c *codec, x reflect.Value, m mode) bool {
	direct := pl.at != nil && pl.codec == c
	switch {
	case c.kind < kindStruct || c.copied(m&writable != 0):
		return false
	case c.kind == kindMap:
		return x.IsNil() || m&writable != 0 && (c.hasPointerMethods || !direct && c == recordCodec && x.Len() == 0)
	case c.kind == kindSlice:
		return direct || m&writable != 0 || x.Len() == 0 // the rest are known by their arrays
	}
	return true
}

// beforeWrite must come before any write to the memory of v, or to a slice's header.
func (v view) beforeWrite() {
	u := v.u
	for ; isAttachedCell(u.OwnerOf()); u = u.OwnerOf() {
	}
	if array := u.OwnerOf(); array.Stale() {
		viewOf(v.s, array.User).relocate(u, array)
	}
	if refresh(v.s, v.u.OwnerOf()); isOrphan(v.u.OwnerOf()) && v.u.OwnerOf().Small&object.Copied != 0 {
		v.s.Raisef("cannot change a %s that the host has replaced since it was read (read it again)", v.TypeName())
	}
}

// isInPlace is beforeWrite, but reports whether v may be written to.
func (v view) isInPlace() bool {
	u := v.u
	for ; isAttachedCell(u.OwnerOf()); u = u.OwnerOf() {
	}
	if array := u.OwnerOf(); array.Stale() && !viewOf(v.s, array.User).rejoin(u, array) {
		return false
	}
	refresh(v.s, v.u.OwnerOf())
	return !isOrphan(v.u.OwnerOf()) || v.u.OwnerOf().Small&object.Copied == 0
}
