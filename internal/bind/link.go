package bind

import (
	"iter"
	"reflect"
	"runtime"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A link notes that a script has stored a value from one place in another. Each end is
// a marker, which is registered at its place and so moves with it. There are three kinds:
//
//   - A copy of a struct. The source marker's Companion is the other end. It lets the views of
//     the source follow if that is overwritten. link_copy.go says for how long.
//   - Aliases of a slice, or of a map that is still nil. To the script they are one list,
//     but Go has a header in each place. The markers' User is their group, a table of them
//     all, and a change to one header is made to the others.
//   - A pointer to a value that is inside another. The pointer is changed when the value moves.
//
// The last two kinds outlast the call, as twins do. link_sleep.go and link_collect.go keep them
// from holding on to what the host has dropped.

// pinsKey is where State.Private has the list of links.
var pinsKey = object.Static("_LINKS")

// These are the other keys of that list.
const (
	// twinsKey has a table of the groups of twins, by view.
	twinsKey = -2 - iota
	// copiesKey has the list of lastingCopies.
	copiesKey
	// tidyAtKey has the length at which the list is next tidied. That of the copies has one too.
	tidyAtKey
	// survivorsKey has the length that was left when links that sleep last waited for Go's collector.
	survivorsKey
	// newTwinBytesKey has the bytes of the twins that were made since the last collection.
	newTwinBytesKey
	// probedTwinBytesKey has those of the twins that the last probe left.
	probedTwinBytesKey
	// shortLivedKey is set if that probe found most of the new links dead.
	shortLivedKey
	// trialKey has the tables of a linkTrial.
	trialKey
)

// pinsOf returns the list that keeps the marker u alive.
func pinsOf(s *host.Isolate, u *object.Userdata) *object.Table {
	switch {
	case u.Small&object.Marker == 0 || !u.User.IsNil():
		return s.Subtable(s.Private, pinsKey)
	case u.Small&object.Lasting != 0:
		return lastingCopies(s)
	}
	return callRoot(s)
}

// callRoot returns a table that keeps its contents until the host's call ends.
func callRoot(s *host.Isolate) *object.Table {
	if s.CallRoot.IsNil() {
		s.CallRoot = s.NewTable(4, 0).Value()
	}
	return s.CallRoot.Table()
}

func isPinned(s *host.Isolate, u *object.Userdata) bool {
	return u.Aux != 0 && isPinnedIn(pinsOf(s, u), u)
}

func isPinnedIn(pins *object.Table, u *object.Userdata) bool {
	return uint64(u.Aux-1) < uint64(pins.Len) && pins.Item(int(u.Aux-1)) == u.Value()
}

// pin is for a link that is no copy.
func pin(s *host.Isolate, u *object.Userdata) {
	converterOf(s).watch.newLinks++
	pinIn(s, pinsOf(s, u), u)
}

func pinIn(s *host.Isolate, pins *object.Table, u *object.Userdata) {
	s.Barrier(&u.Header)
	u.Aux = int64(pins.Len) + 1
	s.SetInt(pins, u.Aux, u.Value())
}

func unpin(s *host.Isolate, u *object.Userdata) {
	if !isPinned(s, u) {
		return
	}
	pins := pinsOf(s, u)
	last := pins.GetInt(int64(pins.Len)).Userdata()
	s.Barrier(&last.Header)
	last.Aux = u.Aux
	s.SetInt(pins, u.Aux, last.Value())
	s.SetInt(pins, int64(pins.Len), object.Nil)
}

// cleanUpAtCallEnd has resting producers stopped, holes closed, and surplus links put to sleep, when the host's call ends.
func cleanUpAtCallEnd(s *host.Isolate) {
	if s.AtCallEnd == nil {
		s.AtCallEnd = func(failed bool) {
			stopResting(s)
			defer tidyLinks(s)
			closeHoles(s, failed)
		}
	}
}

func newMarker(s *host.Isolate, pl place) *object.Userdata {
	u := s.NewView(pl.codec.markerClass(), pl.at, pl.owner.Address(), 0)
	u.Small, u.ID = object.Marker, 0
	s.Register(u, uintptr(pl.at))
	return u
}

// markerAt returns the marker at pl that is an alias, or the source of a copy, or nil.
func markerAt(s *host.Isolate, pl place) *object.Userdata {
	var room [4]*object.Userdata
	for _, u := range s.AppendViews(room[:0], uintptr(pl.at), pl.codec.placeIdentity()) {
		if u.Small&object.Marker != 0 && (u.Companion != 0 || !u.User.IsNil()) {
			return u
		}
	}
	return nil
}

// dropMarker ends the link of u.
func dropMarker(s *host.Isolate, u *object.Userdata) {
	if u.Key == 0 {
		return
	}
	unpin(s, u)
	s.Unregister(u)
	copied, group, owner := heap.At[object.Userdata](u.Companion), u.User, u.OwnerOf()
	u.Owner, u.Companion, u.User = u.Address(), 0, object.Nil
	if copied != nil {
		dropMarker(s, copied)
	} else if !group.IsNil() {
		// The key 0 of a group has the number of its markers that are left.
		left := group.Table().GetInt(0).Int() - 1
		if left <= 1 && isTwinMarker(u) {
			forgetGroup(s, owner.Value(), group)
		}
		if s.SetInt(group.Table(), 0, object.Int(left)); left == 1 {
			for _, last := range group.Table().Items() {
				dropMarker(s, last.Userdata())
			}
		}
	}
}

// otherPlace returns a marker that u is linked to and whose place has the same value, or nil.
func otherPlace(s *host.Isolate, c *codec, u *object.Userdata) *object.Userdata {
	agrees := func(other *object.Userdata) bool {
		return other != u && other.Key != 0 && s.Wake(other) && !other.OwnerOf().Stale() && sameBytes(c, u.Addr, other.Addr)
	}
	if u.Companion != 0 && isPinned(s, u) {
		if catchUp(s, u); agrees(heap.At[object.Userdata](u.Companion)) {
			return heap.At[object.Userdata](u.Companion)
		}
	}
	for i := countAliases(u) - 1; i >= 0; i-- {
		if other := u.User.Table().Item(i).Userdata(); agrees(other) {
			return other
		}
		s.ChargeWork(2 * object.LongString)
	}
	return nil
}

func countAliases(marker *object.Userdata) int {
	if marker == nil || marker.User.IsNil() {
		return 0
	}
	return int(marker.User.Table().Len)
}

// aliasesOf yields the markers in the group of marker, which may be nil, that still have a place. It
// leaves them asleep, so their memory is sure to last only for that turn, or by a Go pointer.
func aliasesOf(s *host.Isolate, marker *object.Userdata) iter.Seq[*object.Userdata] {
	return func(yield func(*object.Userdata) bool) {
		if countAliases(marker) == 0 {
			return
		}
		for _, alias := range marker.User.Table().Items() {
			u, memory := alias.Userdata(), unsafe.Pointer(nil)
			if u.Key == 0 {
				continue
			} else if sleeps(u) {
				if converterOf(s).sawSleepingAlias, memory = true, s.MemoryOf(u.OwnerOf()); memory == nil {
					continue
				}
			}
			if !yield(u) {
				return
			}
			runtime.KeepAlive(memory)
		}
	}
}

// appendLive appends u to a list of markers or cells, from which it drops the dead ones now and then.
func appendLive(s *host.Isolate, list *object.Table, u *object.Userdata) {
	if n := int64(list.Len); n >= 8+2*list.GetInt(-1).Int() { // the key -1 has how many were alive the last time
		live := int64(0)
		for _, v := range list.Items() {
			if v.Userdata().Key != 0 {
				live++
				s.SetInt(list, live, v)
			}
		}
		for ; n > live; n-- {
			s.SetInt(list, n, object.Nil)
		}
		s.SetInt(list, -1, object.Int(live))
	}
	s.SetInt(list, int64(list.Len)+1, u.Value())
}

// link must follow the store of the writable view v at pl.
func (v view) link(pl place) {
	s := v.s
	c, x := pl.load()
	switch {
	case c == nil:
		return
	case c.kind == kindPointer && c.elem == v.codec && x.UnsafePointer() == v.u.Pointer():
		v.linkPointer(pl)
		return
	case c.kind == kindPointer && !x.IsNil() && c.elem.unnamed == v.codec.unnamed && c.elem.kind != kindStruct && c.elem.hasIdentity():
		v.link(place{codec: c.elem, at: x.UnsafePointer(), owner: anchor(s, x.UnsafePointer())})
		return
	case c.unnamed != v.codec.unnamed && (c.kind != kindPointer || !x.IsNil() && c.elem != v.codec):
		v.linkTwin(pl, c)
		return
	case c.unnamed != v.codec.unnamed || c.atomic || v.u.Small&object.Copied != 0 || c.kind == kindMap && !(v.byPlace && pl.needsAddress(c, x, writable)):
		return
	}
	from, to := place{codec: c, at: v.u.Pointer(), owner: v.u.OwnerOf()}, pl.inMemory(s, c, x)
	switch {
	case from.at == to.at:
	case v.isDetached():
		moveBy(s, viewsIn(s, c, from.at, 1), from.at, to)
	case c.kind == kindSlice:
		// If the link is ever forgotten, an append to one must not overwrite that to the other.
		to.store(s, x.Slice3(0, x.Len(), x.Len()))
		linkAliases(s, from, to, v.u.ID)
	case c.kind == kindMap:
		linkAliases(s, from, to, v.u.ID)
	default:
		linkCopy(s, from, to)
		linkParts(s, from, to)
	}
}

// linkParts links the slices and pointers that two copies of a struct share.
func linkParts(s *host.Isolate, from, to place) {
	for _, part := range from.codec.inline {
		from := place{codec: part.codec, at: unsafe.Add(from.at, part.offset), owner: from.owner}
		to := place{codec: part.codec, at: unsafe.Add(to.at, part.offset), owner: to.owner}
		if k := part.codec.kind; k == kindStruct {
			linkParts(s, from, to)
		} else if k == kindPointer || k == kindInterface {
			if end := from.cell(s); end != nil && !end.User.IsNil() && s.Wake(end.User.Userdata()) {
				viewOf(s, end.User).linkPointer(to)
			}
		} else if part.codec.kind == kindSlice && ((*object.SliceHeader)(from.at).Cap > 0 || markerAt(s, from) != nil) {
			_, id := s.FindView(part.codec.markerClass(), uintptr(from.at))
			linkAliases(s, from, to, id)
		}
	}
}

// linkAliases adds to to the group of from. The views of both then have the given ID, unless it is 0.
func linkAliases(s *host.Isolate, from, to place, id object.ViewID) {
	cleanUpAtCallEnd(s)
	if id == 0 {
		id = s.NewViewID()
	}
	var group *object.Table
	join := func(pl place) {
		u := newMarker(s, pl)
		u.ID = id
		joinGroup(s, group, u)
	}
	if source := markerAt(s, from); source != nil {
		group = source.User.Table()
	} else {
		group = s.NewTable(2, 0)
		join(from)
	}
	join(to)
}

func joinGroup(s *host.Isolate, group *object.Table, marker *object.Userdata) {
	marker.User = group.Value()
	appendLive(s, group, marker)
	s.SetInt(group, 0, object.Int(group.GetInt(0).Int()+1))
	pin(s, marker)
}

// setHeader makes x the value of v, a slice or a map that is byPlace, and that of its aliases.
func (v view) setHeader(x reflect.Value) {
	s, c := v.s, v.codec
	own := place{codec: c, at: v.u.Pointer(), owner: v.u.OwnerOf()}
	marker := markerAt(s, own)
	var others []place
	s.AddWork(countAliases(marker) * object.LongString) // it must not fail, for closeHoles
	for u := range aliasesOf(s, marker) {
		if u != marker {
			// The host may have given that place another value.
			if refresh(s, u.OwnerOf()); u.Key != 0 && sameBytes(c, u.Addr, v.u.Addr) {
				others = append(others, place{codec: c, at: u.Pointer(), owner: u.OwnerOf()})
			}
		}
	}
	if own.store(s, x); c.kind == kindSlice {
		x = x.Slice3(0, x.Len(), x.Len())
	}
	for _, pl := range others {
		pl.store(s, x)
	}
}

// linkPointer notes that pl has a pointer to v. The end at pl is a cell without memory.
// Its User is v, and v's User lists those cells.
func (v view) linkPointer(pl place) {
	if v.u.OwnerOf() == v.u { // it is in nothing that could move
		return
	}
	s := v.s
	cleanUpAtCallEnd(s)
	if old := pl.cell(s); old != nil {
		release(s, old)
	}
	u := pl.attachCell(s, new(cell))
	u.User = v.u.Value()
	if pin(s, u); v.u.User.IsNil() {
		s.Barrier(&v.u.Header)
		v.u.User = s.NewTable(1, 0).Value()
	}
	appendLive(s, v.u.User.Table(), u)
}

// updatePointers makes the pointers that a script has stored to u, which was at old, point to it again.
func updatePointers(s *host.Isolate, u *object.Userdata, old uintptr) {
	s.PointsIntoCells = s.PointsIntoCells || isAttachedCell(u.OwnerOf())
	for _, end := range u.User.Table().Items() {
		if end.Userdata().Key == 0 || !s.Wake(end.Userdata()) {
			continue
		}
		home := homeOf(s, end.Userdata())
		if c, x := home.load(); c != nil && c.kind == kindPointer && c.elem == bindingOf(u.Value()).codec && x.Pointer() == old {
			home.store(s, reflect.NewAt(c.elem.typ, u.Pointer()).Convert(c.typ))
		}
	}
}

// withCapacity returns the slice v. Of its aliases only the one that grew last has the spare
// capacity, so if v has none it takes that over.
func (v view) withCapacity() reflect.Value {
	x := v.value()
	if x.Len() < x.Cap() {
		return x
	}
	for u := range aliasesOf(v.s, markerAt(v.s, place{codec: v.codec, at: v.u.Pointer()})) {
		if sameBytes(v.codec, u.Addr, v.u.Addr) && v.codec.valueAt(u.Pointer()).Cap() > x.Cap() {
			return v.codec.valueAt(u.Pointer())
		}
	}
	return x
}
