package object

import (
	"math"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/number"
)

// These functions keep the rule of number/lua51.go, that every integer in a State of Lua 5.1
// is Safe, where numbers come into it or go out.

// Admit returns the form that v, which comes from Go, has in sp. It fails, and returns v, for
// an integer that a number of Lua 5.1 would round.
func (sp *Space) Admit(v Value) (Value, bool) {
	if sp.Lua51 && v.Tag == TagInt {
		return admitInteger(v)
	}
	return v, true
}

func admitInteger(v Value) (Value, bool) {
	if number.Safe(v.Int()) {
		return v, true
	} else if f, exact := v.ExactFloat(); exact {
		return Float(f), true
	}
	return v, false
}

// Canonical returns the form in which Go gets v. In Lua 5.1 that goes by the value alone, so a
// host cannot tell 10/2 from 5 either.
func (sp *Space) Canonical(v Value) Value {
	if sp.Lua51 && v.Tag == TagFloat {
		return Narrowed(v.Float())
	}
	return v
}

// Narrowed returns f as a number of Lua 5.1, which is an integer if it may be.
func Narrowed(f float64) Value { return Number(number.Narrowed(f)) }

// NormalKey is Normalize, but leaves a float that is too large for an integer of Lua 5.1, as a
// traversal gives the key back.
func (sp *Space) NormalKey(key Value) Value {
	if key.Tag == TagFloat && sp.Lua51 && math.Abs(key.Float()) >= number.SafeBound {
		return key
	}
	return Normalize(key)
}

// LoadScalar is k.Load, and then Admit.
func (sp *Space) LoadScalar(k Scalar, p unsafe.Pointer) (Value, bool) {
	v, ok := k.Load(p)
	if ok && sp.Lua51 {
		return sp.Admit(v)
	}
	return v, ok
}
