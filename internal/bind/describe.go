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

// IsIP reports whether t is net.IP. To import package net would make hosts link with cgo.
func IsIP(t reflect.Type) bool {
	return t.Kind() == reflect.Slice && t.Name() == "IP" && t.PkgPath() == "net"
}

// GoIP returns the bytes of the net.IP that v is a view of.
func GoIP(v Value) ([]byte, bool) {
	if b := bindingOf(v); b != nil && b.access != owned && IsIP(b.codec.typ) {
		return *(*[]byte)(v.Userdata().Pointer()), true
	}
	return nil, false
}
