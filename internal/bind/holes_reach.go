package bind

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
)

// Go code would take a slice that has a hole for a shorter one. So while there is such a slice, a
// Go function is refused any receiver or argument that leads to it by what scripts can see, just as
// a table that did would not convert.

// leadsTo reports whether a value of the type c can show a slice of the type list, or any slice if
// that is nil. met has the types that have been tried.
func (c *codec) leadsTo(list *codec, met map[*codec]bool) bool {
	if c == nil || met[c] {
		return false
	}
	met[c] = true
	return c.kind == kindInterface || c.kind == kindSlice && (list == nil || c.unnamed == list.unnamed) || c.elem.leadsTo(list, met) ||
		slices.ContainsFunc(c.fields, func(f field) bool { return f.codec.leadsTo(list, met) })
}

func (c *codec) leadsToSlices() bool { return c.leadsTo(nil, map[*codec]bool{}) }

// A holeSearch goes through Go data. It does not stop at what it finds, or its steps would depend on the order of a map.
type holeSearch struct {
	lists   []*sparseSlice
	leads   map[*codec]bool
	seen    map[reference]bool
	pending []holding
	found   *sparseSlice
}

// checkWhole raises an error if x leads to a slice that has a hole.
func checkWhole(s *host.Isolate, x reflect.Value) {
	if s.SparseSlices == 0 {
		return
	}
	h := holeSearch{lists: sparseSlicesOf(s), leads: map[*codec]bool{}, seen: map[reference]bool{}}
	s.ChargeWork(len(h.lists) * int(unsafe.Sizeof(sparseSlice{})))
	h.reach(x, false)
	for n := 1; len(h.pending) > 0; n++ {
		next := h.pending[len(h.pending)-1]
		h.pending = h.pending[:len(h.pending)-1]
		if h.visit(next.x, next.guarded); n%4 == 0 {
			s.Spend(1)
		}
	}
	if sp := h.found; sp != nil {
		s.Raisef("cannot give a Go function what leads to a %s that has a hole at index %d (use table.remove)", sp.TypeName(), sp.len()+1)
	}
}

func (h *holeSearch) reach(x reflect.Value, guarded bool) {
	if x.IsValid() && h.mayLead(codecOf(x.Type())) {
		h.pending = append(h.pending, holding{x, guarded})
	}
}

func (h *holeSearch) mayLead(c *codec) bool {
	leads, known := h.leads[c]
	if !known {
		leads = slices.ContainsFunc(h.lists, func(sp *sparseSlice) bool { return c.leadsTo(sp.codec, map[*codec]bool{}) })
		h.leads[c] = leads
	}
	return leads
}

func (h *holeSearch) visit(x reflect.Value, guarded bool) {
	c := codecOf(x.Type())
	if c.kind == kindPointer || c.kind == kindMap || c.kind == kindSlice {
		key := referenceTo(x, guarded)
		if x.IsNil() || h.seen[key] {
			return
		}
		h.seen[key] = true
	}
	switch c.kind {
	case kindPointer:
		h.reach(x.Elem(), guarded)
	case kindInterface:
		if !guarded {
			h.reach(x.Elem(), false)
		}
	case kindStruct:
		if !x.CanAddr() {
			x = c.valueAt(c.copyOf(x))
		}
		guarded = guarded || holdsLock(c.typ)
		for i := range c.fields {
			if f := &c.fields[i]; !f.flattened && h.mayLead(f.codec) {
				if p := f.in(x.Addr().UnsafePointer(), false); p != nil {
					h.reach(f.codec.valueAt(p), guarded)
				}
			}
		}
	case kindMap:
		for it := x.MapRange(); !guarded && it.Next(); {
			h.reach(it.Value(), false)
		}
	case kindSlice, kindArray:
		if c.kind == kindSlice {
			h.meet(x)
		}
		for i := 0; !guarded && i < x.Len() && h.mayLead(c.elem); i++ {
			h.reach(x.Index(i), false)
		}
	}
}

// meet notes if the slice x has a hole. Of several, the first in h.lists is named.
func (h *holeSearch) meet(x reflect.Value) {
	for _, sp := range h.lists {
		if sp == h.found {
			return
		} else if sp.cuts(x) {
			h.found = sp
			return
		}
	}
}
