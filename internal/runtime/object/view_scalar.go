package object

import (
	"math"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/number"
)

// A Scalar is a Go type without pointers that stands for a Lua boolean or number.
type Scalar uint8

const (
	NoScalar Scalar = iota
	GoBool
	GoInt8
	GoInt16
	GoInt32
	GoInt64
	GoUint8
	GoUint16
	GoUint32
	GoUint64
	GoFloat32
	GoFloat64
)

// ExactFloat returns v if it is a number that a float holds exactly.
func (v Value) ExactFloat() (float64, bool) {
	switch v.Tag {
	case TagFloat:
		return v.Float(), true
	case TagInt:
		f := float64(v.Int())
		return f, number.IntEqFloat(v.Int(), f)
	}
	return 0, false
}

// Load returns the scalar at p. It fails only for a GoUint64 with its top bit set.
func (k Scalar) Load(p unsafe.Pointer) (Value, bool) {
	var i int64
	switch k {
	case GoBool:
		return Bool(*(*bool)(p)), true
	case GoFloat64:
		return Float(*(*float64)(p)), true
	case GoFloat32:
		return Float(float64(*(*float32)(p))), true
	case GoInt8:
		i = int64(*(*int8)(p))
	case GoInt16:
		i = int64(*(*int16)(p))
	case GoInt32:
		i = int64(*(*int32)(p))
	case GoUint8:
		i = int64(*(*uint8)(p))
	case GoUint16:
		i = int64(*(*uint16)(p))
	case GoUint32:
		i = int64(*(*uint32)(p))
	default:
		i = *(*int64)(p)
	}
	return Int(i), i >= 0 || k != GoUint64
}

// Store writes v at p, unless that would change its value. A GoFloat32 is rounded,
// and fails only if a finite number becomes infinite. Strings are no numbers here.
func (k Scalar) Store(p unsafe.Pointer, v Value) bool {
	switch k {
	case GoBool:
		return put(p, v.Tag == TagTrue, v.Tag == TagTrue || v.Tag == TagFalse)
	case GoFloat64:
		f, ok := v.ExactFloat()
		return put(p, f, ok)
	case GoFloat32:
		f, ok := v.ExactFloat()
		return put(p, float32(f), ok && math.IsInf(float64(float32(f)), 0) == math.IsInf(f, 0))
	}
	i, ok := v.Int(), v.Tag == TagInt
	if v.Tag == TagFloat {
		i, ok = number.ToInt(v.Float())
	}
	switch k {
	case GoInt8:
		return put(p, int8(i), ok && i == int64(int8(i)))
	case GoInt16:
		return put(p, int16(i), ok && i == int64(int16(i)))
	case GoInt32:
		return put(p, int32(i), ok && i == int64(int32(i)))
	case GoUint8:
		return put(p, uint8(i), ok && i == int64(uint8(i)))
	case GoUint16:
		return put(p, uint16(i), ok && i == int64(uint16(i)))
	case GoUint32:
		return put(p, uint32(i), ok && i == int64(uint32(i)))
	}
	return put(p, i, ok && (i >= 0 || k == GoInt64))
}

func put[T any](p unsafe.Pointer, x T, ok bool) bool {
	if ok {
		*(*T)(p) = x
	}
	return ok
}

// Size returns the bytes that a value of the type takes.
func (k Scalar) Size() uintptr {
	return [...]uintptr{
		GoBool: 1, GoInt8: 1, GoInt16: 2, GoInt32: 4, GoInt64: 8,
		GoUint8: 1, GoUint16: 2, GoUint32: 4, GoUint64: 8, GoFloat32: 4, GoFloat64: 8,
	}[k]
}
