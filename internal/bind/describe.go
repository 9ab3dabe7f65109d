package bind

import (
	"reflect"
)

// GoValue returns the T that v is a view of. T must not be a map.
func GoValue[T any](v Value) (x T, ok bool) {
	if b := bindingOf(v); b != nil && b.access != owned && b.codec.typ == reflect.TypeFor[T]() {
		return *(*T)(v.Userdata().Pointer()), true
	}
	return x, false
}
