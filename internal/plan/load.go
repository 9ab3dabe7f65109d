package plan

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// This file reads Go memory, and gives the values that package bind does.

// load returns the value of the t at p.
func (m *machine) load(t *Type, p unsafe.Pointer) value {
	switch t.form {
	case bind.Scalar:
		if v, ok := t.scalar.Load(p); ok {
			return scalar(v)
		}
	case bind.String:
		return text(*(*string)(p))
	case bind.Bytes:
		if b := *(*[]byte)(p); m.allocate(len(b)) {
			return text(string(b)) // a result may be part of it
		}
	case bind.Duration:
		return float((*(*time.Duration)(p)).Seconds())
	case bind.Time:
		return instant(t, *(*time.Time)(p))
	case bind.Struct:
		return value{t: t, p: p}
	case bind.Array:
		return value{t: t, p: p, n: int64(t.typ.Len())}
	case bind.Slice:
		return value{t: t, p: (*header)(p).p, n: (*header)(p).n}
	case bind.Map, bind.Document:
		return t.loadWord(*(*unsafe.Pointer)(p))
	case bind.Pointer:
		return m.follow(t, *(*unsafe.Pointer)(p))
	case bind.Any:
		return m.held(t.all, *(*any)(p))
	default:
		// These convert without fail, and some helpers take them.
		if t.typ == addrType || t.typ == addrPortType {
			return value{t: t, p: p}
		}
	}
	return value{}
}

// loadWord returns the value of a map or a Document, each of which is one pointer.
func (t *Type) loadWord(word unsafe.Pointer) value {
	switch {
	case t.form == bind.Map:
		return value{t: t, p: word}
	case word == nil:
		return basic(kindNil)
	}
	return node((*luajson.Node)(word))
}

// follow returns the value of p, a pointer of the type t.
func (m *machine) follow(t *Type, p unsafe.Pointer) value {
	switch {
	case p == nil:
		return basic(kindNil)
	case t.elem.form == bind.Pointer || t.elem.form == bind.Any: // it may lead to itself
		return value{}
	}
	return m.load(t.elem, p)
}

// held returns the value of what an interface holds.
func (m *machine) held(all *Types, x any) value {
	// An interface holds a pointer or a map as it is, and anything else by its address.
	word := (*[2]unsafe.Pointer)(unsafe.Pointer(&x))[1]
	var t *Type
	switch y := x.(type) {
	case nil:
		return basic(kindNil)
	case string:
		return text(y)
	case float64:
		return scalar(object.UnboxFloat(x))
	case bool:
		return boolean(y)
	case int:
		return integer(int64(y))
	case int64:
		return integer(y)
	case map[string]any:
		t = all.record
	case []any:
		t = all.list
	default:
		t = all.of(reflect.TypeOf(x))
	}
	switch {
	case t.form == bind.Pointer:
		return m.follow(t, word)
	case t.form == bind.Map || t.form == bind.Document:
		return t.loadWord(word)
	case t.size == unsafe.Sizeof(word) && (t.form == bind.Struct || t.form == bind.Array): // it may count as a pointer
		return m.copyOf(t, reflect.ValueOf(x))
	}
	return m.load(t, word)
}

// copyOf returns the value of x, a t that has no address.
func (m *machine) copyOf(t *Type, x reflect.Value) value {
	if !m.allocate(int(t.size)) {
		return value{}
	}
	p := reflect.New(t.typ)
	p.Elem().Set(x)
	return m.load(t, p.UnsafePointer())
}

// field returns f of the struct at p.
func (m *machine) field(f *field, p unsafe.Pointer) value {
	for _, offset := range f.Via {
		if p = *(*unsafe.Pointer)(unsafe.Add(p, offset)); p == nil {
			return basic(kindNil)
		}
	}
	return m.load(f.t, unsafe.Add(p, f.Offset))
}

// An entryType names a common type of map with string keys, which is read without reflection.
type entryType uint8

const (
	otherEntries entryType = iota
	stringEntries
	stringsEntries
	anyEntries
	boolEntries
	intEntries
	floatEntries
)

func entryTypeOf(t *Type) entryType {
	return map[reflect.Type]entryType{
		reflect.TypeFor[map[string]string]():   stringEntries,
		reflect.TypeFor[map[string][]string](): stringsEntries,
		reflect.TypeFor[map[string]any]():      anyEntries,
		reflect.TypeFor[map[string]bool]():     boolEntries,
		reflect.TypeFor[map[string]int]():      intEntries,
		reflect.TypeFor[map[string]float64]():  floatEntries,
	}[reflect.MapOf(t.typ.Key(), t.typ.Elem())]
}

// mapOf returns the Go map that p is.
func mapOf[V any](p unsafe.Pointer) map[string]V { return *(*map[string]V)(unsafe.Pointer(&p)) }

// entry returns what the map v has at a string key.
func (m *machine) entry(v value, key string) value {
	switch v.t.entries {
	case stringEntries:
		if x, ok := mapOf[string](v.p)[key]; ok {
			return text(x)
		}
	case stringsEntries:
		if x, ok := mapOf[[]string](v.p)[key]; ok && v.t.elem.kind != kindList {
			return value{}
		} else if ok {
			return value{t: v.t.elem, p: unsafe.Pointer(unsafe.SliceData(x)), n: int64(len(x))}
		}
	case anyEntries:
		return m.held(v.t.all, mapOf[any](v.p)[key])
	case boolEntries:
		if x, ok := mapOf[bool](v.p)[key]; ok {
			return boolean(x)
		}
	case intEntries:
		if x, ok := mapOf[int](v.p)[key]; ok {
			return integer(int64(x))
		}
	case floatEntries:
		if x, ok := mapOf[float64](v.p)[key]; ok {
			return float(x)
		}
	default:
		return m.reflectedEntry(v, text(key))
	}
	return basic(kindNil)
}

func (m *machine) reflectedEntry(v, key value) value {
	t := v.t
	if t.key.form != bind.String && t.key.form != bind.Scalar || !m.allocate(int(t.key.size)) {
		return value{}
	}
	k := reflect.New(t.key.typ)
	if !m.store(t.key, k.UnsafePointer(), key) {
		return value{}
	}
	x := reflect.NewAt(t.typ, unsafe.Pointer(new(v.p))).Elem().MapIndex(k.Elem())
	if !x.IsValid() {
		return basic(kindNil)
	}
	return m.copyOf(t.elem, x)
}

// member returns v[key].
func (m *machine) member(v *value, key string) value {
	switch v.t.kind {
	case kindObject:
		n := v.node()
		if i := n.Find(key); i >= 0 {
			return node(&n.List[i])
		}
		return basic(kindNil)
	case kindMap:
		return m.entry(*v, key)
	case kindTable:
		return v.table().member(key)
	case kindStruct:
		if f := v.t.fields[key]; f != nil {
			return m.field(f, v.p)
		}
	case kindArray:
		return basic(kindNil)
	}
	return value{}
}

// index returns v[key].
func (m *machine) index(v, key value) value {
	if key.is(kindString) {
		if !m.spend(key.n / walk.ScannedPerStep) {
			return value{}
		}
		return m.member(&v, key.text())
	}
	i, isInt := key.asInt()
	switch {
	case key.is(kindNil) && (v.is(kindTable) || v.is(kindObject)):
		if v.is(kindTable) && v.table().hasMetatable {
			return value{}
		}
		return basic(kindNil)
	case !isInt:
		return value{}
	case v.is(kindMap):
		return m.reflectedEntry(v, integer(i))
	case v.is(kindTable):
		return v.table().item(i)
	}
	if n := itemCount(v); n < 0 {
		return value{}
	} else if uint64(i-1) >= uint64(n) {
		return basic(kindNil)
	}
	return m.item(v, i-1)
}

// itemCount returns the number of items of v if it is a list and has no other keys, and else -1.
func itemCount(v value) int64 {
	switch v.t.kind {
	case kindList:
		return v.n
	case kindArray:
		return int64(len(v.node().List))
	case kindTable:
		if t := v.table(); t.isList() {
			return int64(len(t.items))
		}
	}
	return -1
}

// item returns item i, from 0, of a list that has it.
func (m *machine) item(v value, i int64) value {
	switch v.t.kind {
	case kindList:
		return m.load(v.t.elem, unsafe.Add(v.p, uintptr(i)*v.t.elem.size))
	case kindArray:
		return node(&v.node().List[i])
	}
	return v.table().items[i]
}

// length returns #v.
func length(v value) value {
	if v.is(kindString) {
		return integer(v.n)
	} else if n := itemCount(v); n >= 0 {
		return integer(n)
	}
	return value{}
}
