// Package goabi calls and makes Go functions of any type without reflect.Call and reflect.MakeFunc.
//
// Go's internal ABI (src/cmd/compile/abi-internal.md in the Go tree) breaks each argument
// and result into scalars, and gives those the next integer or float register. So
//
//	func(e *Entity, name string, at Vec) (bool, error)    // Vec is struct{ X, Y float64 }
//
// takes e in integer register 0, name in 1 and 2, and at in float registers 0 and 1. It
// returns the bool in integer register 0, and the error in 1 and 2. To the CPU that is a
// func(a, b, c uint64, x, y float64) (d, e, f uint64), and extra registers do no harm.
// [Classify] works out the registers of a type, and [Signature.Call] calls through one
// of two such function types.
//
// Two things are left to get right. The caller must reserve stack space in which the
// callee may spill its arguments, so Classify refuses a type that needs more than those
// function types reserve. And Go's collector takes the registers for numbers: the
// caller must keep what the arguments point to alive, and off its stack, and Call returns
// the pointers among the results separately.
//
// Go may change the convention, so Classify refuses every type on a release or a CPU that
// it was not tested with. Callers then use reflection.
package goabi

import (
	"reflect"
	"unsafe"
)

// The registers that amd64 has for arguments. arm64 has more, but assigns the same ones
// to a type that fits in these.
const (
	NumInts   = 9
	NumFloats = 15
)

// A Reg is an index in Registers. The integer registers come first.
type Reg uint8

// IsFloat reports whether r is a float register.
func (r Reg) IsFloat() bool { return r >= NumInts }

// A Part is a scalar that travels in a register. The bits of that beyond Size are unspecified.
type Part struct {
	Reg       Reg
	Size      uint8
	Offset    uint16 // in the value that it is a part of
	IsPointer bool
}

// A Signature says where the arguments and the results of a function type are.
type Signature struct {
	In, Out [][]Part

	pointerArgs, pointerResults uint16 // sets of integer registers
	small                       bool   // callSmall has all that it needs
}

// Classify returns the Signature of the function type t, or nil if some argument or
// result is passed on the stack, or the convention is not known.
func Classify(t reflect.Type) *Signature {
	if !known {
		return nil
	}
	var in, out assigner
	sig, spill := new(Signature), uintptr(0)
	for arg := range t.Ins() {
		sig.In = append(sig.In, in.assign(arg))
		align := uintptr(arg.Align())
		spill = (spill+align-1)&^(align-1) + arg.Size()
	}
	for result := range t.Outs() {
		sig.Out = append(sig.Out, out.assign(result))
	}
	// Empty arguments are on the stack, where their alignment can add a word.
	if spill += 8; in.failed || out.failed || spill > fullSpill {
		return nil
	}
	sig.pointerArgs, sig.pointerResults = in.pointers, out.pointers
	sig.small = in.ints <= smallIntsIn && out.ints <= smallIntsOut && max(in.floats, out.floats) <= smallFloats && spill <= smallSpill
	return sig
}

// PartsOf returns the parts of a value of type t, as if it were the first argument. It
// reports false if such a value is passed on the stack. It does not depend on the release.
func PartsOf(t reflect.Type) (parts []Part, ok bool) {
	var a assigner
	parts = a.assign(t)
	return parts, !a.failed && wordSize == 8
}

const wordSize = unsafe.Sizeof(uintptr(0))

// An assigner hands out the registers of one list of arguments or results.
type assigner struct {
	ints, floats Reg
	pointers     uint16
	failed       bool
}

func (a *assigner) assign(t reflect.Type) []Part {
	if t.Size() > fullSpill {
		a.failed = true
		return nil
	}
	return a.appendParts(nil, t, 0)
}

func (a *assigner) appendParts(parts []Part, t reflect.Type, offset uintptr) []Part {
	word := func(i uintptr, isPointer bool) Part { return a.integer(offset+i*wordSize, wordSize, isPointer) }
	switch t.Kind() {
	case reflect.Float32, reflect.Float64:
		return append(parts, a.float(offset, t.Size()))
	case reflect.Complex64, reflect.Complex128:
		return append(parts, a.float(offset, t.Size()/2), a.float(offset+t.Size()/2, t.Size()/2))
	case reflect.Pointer, reflect.UnsafePointer, reflect.Map, reflect.Chan, reflect.Func:
		return append(parts, word(0, true))
	case reflect.String:
		return append(parts, word(0, true), word(1, false))
	case reflect.Interface:
		return append(parts, word(0, true), word(1, true))
	case reflect.Slice:
		return append(parts, word(0, true), word(1, false), word(2, false))
	case reflect.Struct:
		for f := range t.Fields() {
			parts = a.appendParts(parts, f.Type, offset+f.Offset)
		}
		return parts
	case reflect.Array:
		if t.Len() == 1 {
			return a.appendParts(parts, t.Elem(), offset)
		}
		a.failed = a.failed || t.Len() > 1
		return parts
	}
	return append(parts, a.integer(offset, t.Size(), false))
}

func (a *assigner) integer(offset, size uintptr, isPointer bool) Part {
	if a.ints == NumInts {
		a.failed = true
		return Part{}
	}
	if isPointer {
		a.pointers |= 1 << a.ints
	}
	a.ints++
	return Part{a.ints - 1, uint8(size), uint16(offset), isPointer}
}

func (a *assigner) float(offset, size uintptr) Part {
	if a.floats == NumFloats {
		a.failed = true
		return Part{}
	}
	a.floats++
	return Part{NumInts + a.floats - 1, uint8(size), uint16(offset), false}
}
