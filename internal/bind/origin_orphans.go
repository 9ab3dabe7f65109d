package bind

import (
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// An orphan is saved as a copy, and is then a root like those of the Config. So the views of its
// parts come back as parts of it. What it points to and the host still has must be located first.

// orphanAround returns the orphan whose memory u is in or is reached from, or nil.
func orphanAround(u *object.Userdata) *object.Userdata {
	for u.OwnerOf() != u {
		if u = u.OwnerOf(); u.Small&object.IsArray != 0 {
			u = u.User.Userdata()
		}
	}
	if isOrphan(u) {
		return u
	}
	return nil
}

// copyAround returns what a save would copy for the sake of x: an orphan, or else x itself.
func (l *locator) copyAround(x *sought) (whole reflect.Value, orphan *object.Userdata) {
	if b := bindingOf(x.v); b == nil || b.access == owned {
		return whole, nil
	} else if orphan = orphanAround(x.v.Userdata()); orphan != nil && cellOf(l.s, orphan).codec != nil {
		return cellOf(l.s, orphan).codec.valueAt(orphan.Pointer()), orphan
	} else if v := viewOf(l.s, x.v); v.isSnapshot() || l.lockstep && isResult(x.v) && x.in.outer == nil || b.codec.kind == kindStruct && containersOf(v.u) != nil {
		return v.value(), nil
	}
	return whole, nil
}

// A reference is a pointer, a slice or a map in a copy.
type reference struct {
	typ      reflect.Type
	at       unsafe.Pointer
	len      int
	writable bool
}

func referenceTo(x reflect.Value, writable bool) reference {
	r := reference{typ: x.Type(), at: x.UnsafePointer(), writable: writable}
	if x.Kind() == reflect.Slice {
		r.len = x.Len()
	}
	return r
}

// seekReferences adds what the copies refer to, as the host may have it too.
func (l *locator) seekReferences() {
	done := map[reference]bool{}
	for i := 0; i < len(l.sought); i++ {
		x := l.sought[i]
		whole, orphan := l.copyAround(x)
		if x.origin != Lost || !whole.IsValid() || codecOf(whole.Type()).isPlain() {
			continue
		} else if orphan != nil {
			key := referenceTo(whole.Addr(), x.writable)
			if done[key] {
				continue
			}
			done[key] = true
		}
		w := copyWriter{types: &l.types, originOf: func(part reflect.Value) int {
			if key := referenceTo(part, x.writable); l.references[key] == nil {
				m := mode(0)
				if x.writable {
					m = writable
				}
				l.s.Protect(func() { l.references[key] = l.seek(reflectedToLua(l.s, part, m)) })
			}
			return Lost
		}}
		w.write("", whole, 0)
	}
}

// copyOrigin returns the origin that has the contents of v, if a save may.
func (l *locator) copyOrigin(v reflect.Value, writable, isResult bool) (Origin, bool) {
	return l.types.copyOrigin(v, writable, isResult, func(part reflect.Value) int {
		if x := l.references[referenceTo(part, writable)]; x != nil && x.origin != Lost {
			return x.origin
		}
		return Lost
	})
}

// rootOrphans locates what is in orphans, and reports whether there were any. The views that are
// writable come first, as the others can be made from them.
func (l *locator) rootOrphans(onlyPlain bool) (rooted bool) {
	for _, writable := range [...]bool{true, false} {
		tried := map[*object.Userdata]bool{}
		for _, x := range l.sought {
			if x.origin != Lost || x.writable != writable {
				continue
			}
			whole, orphan := l.copyAround(x)
			if orphan == nil || tried[orphan] || l.rooted[orphan] || onlyPlain && !codecOf(whole.Type()).isPlain() {
				continue
			}
			tried[orphan] = true
			if o, ok := l.copyOrigin(whole, writable, false); ok && writable {
				l.addRoot(o, Ref{whole.Addr().Interface()}, object.Nil)
			} else if ok {
				l.addRoot(o, whole.Addr().Interface(), object.Nil)
			} else {
				continue
			}
			l.rooted[orphan], rooted = true, true
		}
		l.search()
	}
	return rooted
}
