package bind

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A marker keeps its twin alive, so a script that converts a list in each call would pile up the old
// ones, and store to them all. Now and then the markers therefore leave their twins to a table with
// weak values for one collection, which tells those that neither the script nor the host has.

// These are keys of the list of links.
const (
	// newTwinBytesKey has the bytes of the twins that were made since the last collection.
	newTwinBytesKey = -5
	// probedTwinBytesKey has those of the twins that were left when Go's collector was last waited for.
	probedTwinBytesKey = -6
	// heldTwinsKey has the table with weak values, during the collection.
	heldTwinsKey = -7
)

var weakValues = object.Static("v")

func newWeakTable(s *host.Isolate, mode *object.String) *object.Table {
	t, meta := s.NewTable(0, 0), s.NewTable(0, 1)
	s.SetString(meta, object.EventMode.Key(), mode.Value(), object.Literal)
	s.SetMetatable(t.Value(), meta)
	return t
}

// twinBytes returns about what it costs to keep v as a twin.
func (v view) twinBytes() int64 {
	const overhead = 1 << 10
	size := v.codec.typ.Size()
	switch v.codec.kind {
	case kindSlice:
		size = uintptr(v.value().Len()) * v.codec.elem.typ.Size()
	case kindMap:
		size = 2 * uintptr(v.value().Len()) * (v.codec.key.typ.Size() + v.codec.elem.typ.Size())
	}
	return overhead + int64(size)
}

// dropDeadTwins must come at the end of the host's call. A Pool drops all links anyway, and what a
// deterministic State does must not depend on collections.
func dropDeadTwins(s *host.Isolate, links *object.Table) {
	const fewTwins, leastCollected, leastProbed = 16, 128 << 10, 16 << 20
	if links.GetInt(newTwinBytesKey).Int() < max(leastCollected, s.InUse()/4) || links.Len < fewTwins ||
		s.Pooled || s.Deterministic() || s.GC.Stopped || s.Context().Err() != nil {
		return
	}
	s.SetInt(links, newTwinBytesKey, object.Nil)
	markers := slices.DeleteFunc(markersOf(links), func(link Value) bool {
		// Collections do not ask whether the host has a slice that a function has returned.
		return object.ClassOf(link) != twinClass || twinAt(s, link).u.Small&object.Returned != 0
	})
	twins, bytes := newWeakTable(s, weakValues), int64(0)
	s.SetInt(links, heldTwinsKey, twins.Value())
	for i, marker := range markers {
		bytes += twinAt(s, marker).twinBytes()
		s.SetInt(twins, int64(i+1), twinAt(s, marker).u.Value())
		setOwner(s, marker.Userdata(), marker.Userdata())
	}
	probed := false
	defer func() { // the context may end the wait
		s.SetInt(links, heldTwinsKey, object.Nil)
		if left := takeTwinsBack(s, links, markers, twins); probed {
			s.SetInt(links, probedTwinBytesKey, object.Int(left))
		}
	}()
	probed = s.CollectWeakValues(bytes >= leastProbed+2*links.GetInt(probedTwinBytesKey).Int())
}

// takeTwinsBack gives each of markers its item of twins, or drops it. It returns the bytes of those that are left.
func takeTwinsBack(s *host.Isolate, links *object.Table, markers []Value, twins *object.Table) (bytes int64) {
	for i, marker := range markers {
		if v, u := twins.GetInt(int64(i+1)), marker.Userdata(); v.IsNil() {
			dropMarker(s, u)
		} else if isLive(marker) {
			setOwner(s, u, v.Userdata())
			// Twins are one key, and the view that stood for it may have gone.
			s.Set(links.GetInt(twinsKey).Table(), v, u.User)
			bytes += viewOf(s, v).twinBytes()
		}
	}
	return bytes
}
