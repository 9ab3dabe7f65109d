package plan

import (
	"reflect"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// maxStoreDepth bounds the nesting of a result, which may be a table that contains itself.
const maxStoreDepth = 8

var (
	nothingType = reflect.TypeFor[struct{}]()
	stringType  = reflect.TypeFor[string]()
)

// store converts v into the zero t at p, as package bind would. It has the plain cases, and
// reports false for the others. p does not escape, so a result can stay on Go's stack.
func (m *machine) store(t *Type, p unsafe.Pointer, v value) bool {
	return t.typ == nothingType || m.storeAt(0, t, p, v)
}

func (m *machine) storeAt(depth int, t *Type, p unsafe.Pointer, v value) bool {
	if v.is(kindString) {
		m.spend(v.n / walk.ScannedPerStep)
	}
	if !m.spend(stepsPerInstr) || depth > maxStoreDepth {
		return false
	}
	switch t.form {
	case bind.Scalar:
		return v.t.kind <= kindFloat && t.scalar.Store(p, v.lua())
	case bind.String:
		return v.is(kindString) && !t.parses && put(p, v.text())
	case bind.Duration:
		if v.isNumber() {
			d, ok := vm.ToDuration(v.lua())
			return ok && put(p, d)
		}
	case bind.Time:
		return v.is(kindTime) && put[time.Time](p, v.time())
	case bind.Any:
		if m.lua51 && v.is(kindFloat) {
			v = m.whole(v.float())
		}
		return storeAny(p, v)
	case bind.Slice:
		return v.is(kindNil) || t.elem.typ == stringType && v.is(kindTable) && m.storeStrings(p, v.table())
	case bind.Struct:
		return v.is(kindTable) && m.storeFields(depth, t, p, v.table())
	case bind.Pointer:
		if v.is(kindNil) {
			return true
		} else if t.elem.form != bind.Struct || !m.allocate(int(t.elem.size)) {
			return false
		}
		target := reflect.New(t.elem.typ).UnsafePointer()
		return put(p, target) && m.storeAt(depth+1, t.elem, target, v)
	}
	return false
}

func put[T any](p unsafe.Pointer, x T) bool {
	*(*T)(p) = x
	return true
}

func storeAny(p unsafe.Pointer, v value) bool {
	switch v.t.kind {
	case kindFalse, kindTrue:
		return put[any](p, v.truth())
	case kindInt:
		return put[any](p, v.n)
	case kindFloat:
		return put(p, object.BoxFloat(v.float()))
	case kindString:
		return put[any](p, v.text())
	}
	return v.is(kindNil)
}

func (m *machine) storeStrings(p unsafe.Pointer, from *table) bool {
	if !from.isList() || !m.allocate(len(from.items)*int(unsafe.Sizeof(""))) {
		return false
	}
	list := make([]string, len(from.items))
	for i, v := range from.items {
		if !v.is(kindString) || !m.spend(1+v.n/walk.ScannedPerStep) {
			return false
		}
		list[i] = v.text()
	}
	return put(p, list)
}

func (m *machine) storeFields(depth int, t *Type, p unsafe.Pointer, from *table) bool {
	if t.strict || len(from.items) > 0 || from.hasMetatable || from.sparse != nil || from.hasOtherKeys {
		return false
	}
	for i, key := range from.keys {
		f, v := t.fields[key], from.values[i]
		if !v.is(kindNil) && (f == nil || f.Flattened || f.Via != nil || !m.storeAt(depth+1, f.t, unsafe.Add(p, f.Offset), v)) {
			return false
		}
	}
	return true
}
