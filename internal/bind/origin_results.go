package bind

import (
	"cmp"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A method of a writable view returns a writable slice or map. If no script could reach that from
// the Config, it is one of two things:
//
//	func (w *World) Counts() map[string]int   made for the script, which may as well have a table
//	func (w *World) Queue() []Job             w.queue, which a table would no longer write to
//
// To tell them apart, a search goes through the host's data by reflection, hidden fields included.

// containersOf returns the views of the slices and maps that u is or is in, from the inside out,
// if a Go function has returned one of them.
func containersOf(u *object.Userdata) (list []*object.Userdata) {
	for range walk.MaxDepth {
		if b := bindingOf(u.Value()); b != nil && (b.codec.kind == kindSlice || b.codec.kind == kindMap) && b.access != owned {
			list = append(list, u)
		}
		switch owner := u.OwnerOf(); {
		case u.Small&(object.Returned|object.ReturnedMap) != 0:
			return list
		case owner == u:
			return nil
		case owner.Small&object.IsArray != 0:
			u = owner.User.Userdata()
		default:
			u = owner
		}
	}
	return nil
}

// TableFor returns the table that a save has in the place of v, which is Fresh or Hidden.
func TableFor(s *host.Isolate, v Value) Value {
	t := luajson.TableOf(s.State, object.Forwarded(v))
	for _, x := range s.RawPairs(t) {
		if b := bindingOf(x); b != nil && b.codec.kind == kindMap { // its view does not tell what it is in
			s.Barrier(&x.Userdata().Header)
			x.Userdata().Small |= object.ReturnedMap
		}
	}
	return t
}

// A holdings is the slices and maps of some types that the host's data leads to.
type holdings struct {
	// wanted has the types of the maps, and of the slices' items.
	wanted  map[reflect.Type]bool
	leads   map[reflect.Type]bool
	seen    map[visited]bool
	pending []holding
	maps    map[unsafe.Pointer]bool
	arrays  []extent
}

type visited struct {
	at  unsafe.Pointer
	typ reflect.Type
}

// A holding is guarded if it is behind a lock. Another goroutine may then be changing it, so
// the search stays out of its slices and maps.
type holding struct {
	x       reflect.Value
	guarded bool
}

type extent struct{ start, end uintptr }

// findHoldings searches from roots for what could be one of containers.
func findHoldings(roots []reflect.Value, containers []reflect.Value) *holdings {
	h := &holdings{wanted: map[reflect.Type]bool{}, leads: map[reflect.Type]bool{}, seen: map[visited]bool{}, maps: map[unsafe.Pointer]bool{}}
	for _, x := range containers {
		h.wanted[kindOfContainer(x.Type())] = true
	}
	for _, x := range roots {
		h.reach(x, false)
	}
	for len(h.pending) > 0 {
		next := h.pending[len(h.pending)-1]
		h.pending = h.pending[:len(h.pending)-1]
		h.visit(next.x, next.guarded)
	}
	slices.SortFunc(h.arrays, func(a, b extent) int { return cmp.Compare(a.start, b.start) })
	for i := 1; i < len(h.arrays); i++ {
		h.arrays[i].end = max(h.arrays[i].end, h.arrays[i-1].end)
	}
	return h
}

// kindOfContainer returns a type that is the same for all containers that can share memory.
func kindOfContainer(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Map {
		return reflect.MapOf(t.Key(), t.Elem())
	}
	return reflect.SliceOf(t.Elem())
}

// has reports whether the slice or map x is the host's.
func (h *holdings) has(x reflect.Value) bool {
	if x.Kind() == reflect.Map {
		return h.maps[x.UnsafePointer()]
	}
	i, _ := slices.BinarySearchFunc(h.arrays, x.Pointer()+1, func(e extent, at uintptr) int { return cmp.Compare(e.start, at) })
	return x.Len() > 0 && i > 0 && x.Pointer() < h.arrays[i-1].end
}

func (h *holdings) reach(x reflect.Value, guarded bool) {
	if x.IsValid() && h.mayLead(x.Type()) {
		h.pending = append(h.pending, holding{x, guarded})
	}
}

func (h *holdings) mayLead(t reflect.Type) bool {
	leads, known := h.leads[t]
	if !known {
		leads = h.leadsOn(t, map[reflect.Type]bool{})
		h.leads[t] = leads
	}
	return leads
}

func (h *holdings) leadsOn(t reflect.Type, met map[reflect.Type]bool) bool {
	if met[t] {
		return false
	}
	switch met[t] = true; t.Kind() {
	case reflect.Slice, reflect.Array, reflect.Map:
		return h.wanted[kindOfContainer(t)] || h.leadsOn(t.Elem(), met)
	case reflect.Pointer:
		return h.leadsOn(t.Elem(), met)
	case reflect.Struct:
		return slices.ContainsFunc(slices.Collect(t.Fields()), func(f reflect.StructField) bool { return h.leadsOn(f.Type, met) })
	}
	return false
}

// isNew notes a visit to what the pointer, slice or map x leads to.
func (h *holdings) isNew(x reflect.Value) bool {
	key := visited{x.UnsafePointer(), x.Type()}
	isNew := key.at != nil && !h.seen[key]
	h.seen[key] = true
	return isNew
}

func (h *holdings) visit(x reflect.Value, guarded bool) {
	switch t := x.Type(); t.Kind() {
	case reflect.Pointer:
		if h.isNew(x) {
			h.reach(x.Elem(), guarded)
		}
	case reflect.Struct:
		guarded = guarded || holdsLock(t)
		for i := range x.NumField() {
			h.reach(x.Field(i), guarded)
		}
	case reflect.Map:
		if h.maps[x.UnsafePointer()] = !x.IsNil(); !guarded && h.mayLead(t.Elem()) && h.isNew(x) {
			for it := x.MapRange(); it.Next(); {
				h.reach(it.Value(), false)
			}
		}
	case reflect.Slice:
		if h.arrays = append(h.arrays, extent{x.Pointer(), x.Pointer() + uintptr(x.Cap())*t.Elem().Size()}); !guarded && h.isNew(x) {
			h.reachItems(x, false)
		}
	case reflect.Array:
		if x.CanAddr() {
			h.arrays = append(h.arrays, extent{x.UnsafeAddr(), x.UnsafeAddr() + t.Size()})
		}
		h.reachItems(x, guarded)
	}
}

func (h *holdings) reachItems(x reflect.Value, guarded bool) {
	for i := 0; i < x.Len() && h.mayLead(x.Type().Elem()); i++ {
		h.reach(x.Index(i), guarded)
	}
}

// sortResults marks the values without an origin that are, or are in, what a Go function has returned.
func (l *locator) sortResults() {
	var roots, containers []reflect.Value
	for _, x := range l.sought {
		if x.origin != Lost || bindingOf(x.v) == nil {
			continue
		}
		for _, u := range containersOf(x.v.Userdata()) {
			containers = append(containers, viewOf(l.s, u.Value()).value())
		}
	}
	if containers == nil {
		return
	}
	for _, n := range slices.Concat(l.sources.Globals, l.sources.Preload) {
		if ref, ok := n.Value.(Ref); ok {
			n.Value = ref.Target
		}
		roots = append(roots, reflect.ValueOf(n.Value))
	}
	for _, x := range l.sought {
		if b := bindingOf(x.v); b != nil && x.origin != Lost && b.access != owned {
			roots = append(roots, viewOf(l.s, x.v).value())
		}
	}
	held := findHoldings(roots, containers)
	for _, x := range l.sought {
		if x.origin != Lost || bindingOf(x.v) == nil {
			continue
		}
		if list := containersOf(x.v.Userdata()); slices.ContainsFunc(list, func(u *object.Userdata) bool { return held.has(viewOf(l.s, u.Value()).value()) }) {
			x.result = Hidden
		} else if list != nil {
			x.result = Fresh
		}
	}
}

// noteDroppedMap must come before a script overwrites pl. If that has a map, the script may from now
// on be the only one to have it, as it may a result.
func (pl place) noteDroppedMap(s *host.Isolate) {
	if k := pl.codec.kind; k != kindMap && k != kindInterface {
		return
	} else if c, x := pl.load(); c != nil && c.kind == kindMap && !x.IsNil() {
		if u, _ := s.FindView(c.class(s, readWrite), x.Pointer()); u != nil {
			s.Barrier(&u.Header)
			u.Small |= object.ReturnedMap
		}
	}
}
