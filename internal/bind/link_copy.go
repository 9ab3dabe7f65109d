package bind

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A move of a struct is a copy and then a store over the original, and a link joins the two: see
// move.go. The main thread has done both by the end of the host's call, so its links end there. A
// coroutine may yield or be paused in between:
//
//	list[2] = a
//	wait(1)
//	list[1] = b
//
// Nothing tells whether the second half is still to come, so its links are Lasting. They end when
// either place is stored to. They sleep or are probed, so that they end too when the host drops one.

// lastingCopies returns the list of the links of copies that are Lasting.
func lastingCopies(s *host.Isolate) *object.Table {
	links := s.Subtable(s.Private, pinsKey)
	if links.GetInt(copiesKey).IsNil() {
		s.SetInt(links, copiesKey, s.NewTable(4, 0).Value())
	}
	return links.GetInt(copiesKey).Table()
}

// pinCopy keeps the link of source for as long as the running thread may need it.
func pinCopy(s *host.Isolate, source *object.Userdata) {
	lasts := s.Ctx.Thread != heap.AddressOf(s.Main)
	if lasts != (source.Small&object.Lasting != 0) {
		unpin(s, source)
		s.Barrier(&source.Header)
		source.Small ^= object.Lasting
	} else if lasts {
		return
	}
	pins := pinsOf(s, source)
	if isPinnedIn(pins, source) {
		return
	}
	const bytesForEach = 2048 // about ten times what a link takes
	for s.Limits.Memory > 0 && int64(pins.Len) > max(s.Limits.Memory/bytesForEach, 256) {
		forgetCopy(s, pins)
	}
	if pinIn(s, pins, source); !lasts {
		return
	}
	if converterOf(s).watch.newLinks++; copiesNeedTidying(pins) {
		cleanUpAtCallEnd(s)
	}
}

// awakeCopies returns the ends of the lastingCopies of links that keep their places alive.
func awakeCopies(links *object.Table) (ends []*object.Userdata) {
	copies := links.GetInt(copiesKey)
	if copies.IsNil() {
		return nil
	}
	for _, link := range copies.Table().Items() {
		for _, u := range [...]*object.Userdata{link.Userdata(), heap.At[object.Userdata](link.Userdata().Companion)} {
			if u.Key != 0 && !sleeps(u) {
				ends = append(ends, u)
			}
		}
	}
	return ends
}

// forgetCopy drops the link of the list pins whose turn it is.
func forgetCopy(s *host.Isolate, pins *object.Table) {
	turn := pins.GetInt(0).Int()%int64(pins.Len) + 1
	s.SetInt(pins, 0, object.Int(turn))
	s.SetInt(pins, tidyAtKey, object.Int(pins.GetInt(tidyAtKey).Int()-1)) // a list that is full gets no longer
	dropMarker(s, pins.GetInt(turn).Userdata())
}

// fewCopies is how many links may be new, and so awake, however short the list is.
const fewCopies = 32

func copiesNeedTidying(copies *object.Table) bool {
	return copies.Len > fewCopies && int64(copies.Len) > copies.GetInt(tidyAtKey).Int()
}

// tidyCopies drops the lastingCopies that have lost a place, and puts others to sleep.
func tidyCopies(s *host.Isolate, copies *object.Table) {
	sl, many := newLinkSleeper(s), copies.Len > maxAwakeLinks
	var awake []*object.Userdata
	for _, link := range markersOf(copies) {
		source := link.Userdata()
		switch copied := heap.At[object.Userdata](source.Companion); {
		case source.Key == 0:
		case copied.Key == 0 || isFreed(s, source) || isFreed(s, copied):
			dropMarker(s, source)
		case canSleep(source) && canSleep(copied) && (many || !sleepCouldShow(s, source, copied)):
			sl.putToSleep(source)
			sl.putToSleep(copied)
		default:
			awake = append(awake, source)
		}
	}
	thinOut(s, copies, awake, maxAwakeLinks)
	n := int64(copies.Len)
	s.SetInt(copies, tidyAtKey, object.Int(n+max(n/4, fewCopies)))
}

// sleepCouldShow reports whether a script could tell that the link from source to copied has slept. It would
// end when Go happens to collect, and views that it leads into another slice would not follow an append.
func sleepCouldShow(s *host.Isolate, source, copied *object.Userdata) bool {
	return s.Deterministic() || copied.OwnerOf().Small&object.IsArray != 0 && copied.Owner != source.Owner
}

// catchUp moves the end of the link of source to the new array, if the host has appended to the slice that it is in.
func catchUp(s *host.Isolate, source *object.Userdata) {
	copied := heap.At[object.Userdata](source.Companion)
	if copied.Key == 0 || !s.Wake(copied) || !copied.OwnerOf().Stale() {
		return
	}
	// The views of the source must stay where they are, even if another slice has it in the old array.
	if old := copied.OwnerOf(); !isInArray(source, old) {
		viewOf(s, old.User).rejoin(copied, old)
	}
}

func isInArray(u, array *object.Userdata) bool {
	return u.Addr-array.Addr < uintptr(array.Aux)*bindingOf(array.User).codec.elem.typ.Size()
}

// knowsItsPlace reports whether the Owner of a marker is as good as a new one. That of a link which
// has slept no longer tells what slice it is in.
func knowsItsPlace(marker *object.Userdata) bool {
	owner := marker.OwnerOf()
	return owner.Class != heap.AddressOf(sleepingOwnerClass) && !owner.Stale()
}

// ownerFor returns the Owner that views should have once they have followed a link to marker. If
// that has slept, and they stay in their slice, it is their own.
func ownerFor(marker *object.Userdata, views []*object.Userdata) *object.Userdata {
	for _, u := range views {
		if array := u.OwnerOf(); !knowsItsPlace(marker) && array.Small&object.IsArray != 0 && isInArray(marker, array) {
			return array
		}
	}
	return marker.OwnerOf()
}

func linkCopy(s *host.Isolate, from, to place) {
	if old := markerAt(s, from); old != nil {
		dropMarker(s, old)
	}
	source := newMarker(s, from)
	source.Companion = newMarker(s, to).Address()
	pinCopy(s, source)
}

// lastLink returns the source marker of a link by which the value of the type c at from, which isFlat, has
// been copied to the place to before, as e.before = e.pos does in each frame. If there is one, and no view
// of that place is out, the link can serve again.
func lastLink(s *host.Isolate, c *codec, from, to unsafe.Pointer) *object.Userdata {
	var room [2]*object.Userdata
	there := s.AppendViews(room[:0], uintptr(to), c.placeIdentity())
	if len(there) != 1 || there[0].Small&object.Marker == 0 {
		return nil
	} else if source := markerAt(s, place{codec: c, at: from}); source != nil && source.Companion == there[0].Address() {
		return source
	}
	return nil
}

// renewLink is for a store of v at pl, and reports whether a lastLink has served.
func (v view) renewLink(pl place) bool {
	source := lastLink(v.s, v.codec, v.u.Pointer(), pl.at)
	if source == nil || v.access != readWrite || v.isDetached() {
		return false
	}
	setOwner(v.s, source, v.u.OwnerOf())
	setOwner(v.s, heap.At[object.Userdata](source.Companion), pl.owner)
	pinCopy(v.s, source)
	return true
}

// LinkCopy implements vm.Evictor. It is storeFlat without the views, which would stay in the
// registry after their use, and have to be moved at each later store.
func (b *binding) LinkCopy(state *vm.State, from, to object.VirtualView) bool {
	s, c := host.Of(state), b.codec
	source, target := place{codec: c, at: from.Pointer()}, place{codec: c, at: to.Pointer()}
	if u := lastLink(s, c, source.at, target.at); u != nil && knowsItsPlace(u) &&
		knowsItsPlace(heap.At[object.Userdata](u.Companion)) && !isDetached(s, c, u.OwnerOf()) {
		pinCopy(s, u)
		return true
	}
	source.owner, target.owner = s.OwnerFor(from), s.OwnerFor(to)
	if (source.owner.Small|target.owner.Small)&object.IsCell != 0 || isDetached(s, c, source.owner) {
		return false
	}
	target.evictViews(s)
	linkCopy(s, source, target)
	return true
}
