package goabi

import "unsafe"

// Registers holds the arguments of a call, and then its results. Go's collector does not
// look at it.
type Registers [NumInts + NumFloats]uint64

// Pointers holds the arguments or the results that are pointers, by register.
type Pointers [NumInts]unsafe.Pointer

// A Func is a function value, with its type forgotten.
type Func unsafe.Pointer

// FuncOf returns the function f. An interface holds a function value directly.
func FuncOf(f any) Func { return (*[2]Func)(unsafe.Pointer(&f))[1] }

// Read returns the part of the value at p, extended with zeros.
func (part Part) Read(p unsafe.Pointer) uint64 {
	switch p = unsafe.Add(p, part.Offset); part.Size {
	case 8:
		return *(*uint64)(p)
	case 4:
		return uint64(*(*uint32)(p))
	case 2:
		return uint64(*(*uint16)(p))
	}
	return uint64(*(*uint8)(p))
}

// Write sets the part of the value at p. It has no write barrier.
func (part Part) Write(p unsafe.Pointer, bits uint64) {
	switch p = unsafe.Add(p, part.Offset); part.Size {
	case 8:
		*(*uint64)(p) = bits
	case 4:
		*(*uint32)(p) = uint32(bits)
	case 2:
		*(*uint16)(p) = uint16(bits)
	default:
		*(*uint8)(p) = uint8(bits)
	}
}

// Load puts the value at p in the registers of its parts. The caller must keep what it
// points to alive until the call returns, and none of that may be on a stack, which can move.
func (r *Registers) Load(parts []Part, p unsafe.Pointer) {
	for _, part := range parts {
		r[part.Reg] = part.Read(p)
	}
}

// Keep puts the pointers among the parts of the value at p in kept, for the caller of Load
// to keep alive.
func (kept *Pointers) Keep(parts []Part, p unsafe.Pointer) {
	for _, part := range parts {
		if part.IsPointer {
			kept[part.Reg] = *(*unsafe.Pointer)(unsafe.Add(p, part.Offset))
		}
	}
}

// Store writes a result to p, which is memory of its type.
func (r *Registers) Store(parts []Part, pointers *Pointers, p unsafe.Pointer) {
	for _, part := range parts {
		if part.IsPointer {
			*(*unsafe.Pointer)(unsafe.Add(p, part.Offset)) = pointers[part.Reg]
		} else {
			part.Write(p, r[part.Reg])
		}
	}
}

// The small function type is enough for most functions, and moves a third of the registers.
const (
	smallIntsIn, smallIntsOut, smallFloats = 6, 3, 4

	smallSpill = 8 * (smallIntsIn + smallFloats)
	fullSpill  = 8 * (NumInts + NumFloats)
)

// IsPlain reports whether sig has no pointer among its results, and needs no more than this: 6 integer
// registers for arguments and 3 for results, 4 float registers for each, and 80 bytes to spill in.
func (sig *Signature) IsPlain() bool { return sig.small && sig.pointerResults == 0 }

type (
	smallFunc = func(_, _, _, _, _, _ uint64, _, _, _, _ float64) (_, _, _ uint64, _, _, _, _ float64)
	fullFunc  = func(_, _, _, _, _, _, _, _, _ uint64, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _ float64) (
		_, _, _, _, _, _, _, _, _ uint64, _, _, _, _, _, _, _, _, _, _, _, _, _, _, _ float64)
)

// Copy copies the registers that sig may use. It moves words, as a wider load would have to wait for
// the stores that have just filled them.
func (sig *Signature) Copy(to, from *Registers) {
	if !sig.small {
		*to = *from
		return
	}
	to[0], to[1], to[2], to[3], to[4], to[5] = from[0], from[1], from[2], from[3], from[4], from[5]
	to[NumInts], to[NumInts+1], to[NumInts+2], to[NumInts+3] = from[NumInts], from[NumInts+1], from[NumInts+2], from[NumInts+3]
}

// Call calls f, which has the type of sig, with the arguments in r. It leaves the results
// there, and those that are pointers in pointers too. That may be nil if there are none.
//
// From the return of f until they are in pointers, the results are numbers to Go's collector.
// It can stop the goroutine in two ways. At the entry of a function it goes by the types, so
// nothing here calls one, not even the race detector. Anywhere else it takes each word in the
// registers and the innermost frame for a pointer, so until then they stay in this frame.
//
//go:norace
//go:nocheckptr
func (sig *Signature) Call(f Func, r *Registers, pointers *Pointers) {
	if !sig.small {
		sig.callFull(f, r, pointers)
		return
	}
	x := (*[NumFloats]float64)(unsafe.Pointer(&r[NumInts]))
	var ints [smallIntsOut]uint64
	ints[0], ints[1], ints[2], x[0], x[1], x[2], x[3] =
		(*(*smallFunc)(unsafe.Pointer(&f)))(r[0], r[1], r[2], r[3], r[4], r[5], x[0], x[1], x[2], x[3])
	for i, set := 0, sig.pointerResults; set != 0; i, set = i+1, set>>1 {
		if set&1 != 0 {
			pointers[i] = *(*unsafe.Pointer)(unsafe.Pointer(&ints[i]))
		}
	}
	r[0], r[1], r[2] = ints[0], ints[1], ints[2]
}

//go:norace
//go:nocheckptr
func (sig *Signature) callFull(f Func, r *Registers, pointers *Pointers) {
	x := (*[NumFloats]float64)(unsafe.Pointer(&r[NumInts]))
	var ints [NumInts]uint64
	ints[0], ints[1], ints[2], ints[3], ints[4], ints[5], ints[6], ints[7], ints[8],
		x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11], x[12], x[13], x[14] =
		(*(*fullFunc)(unsafe.Pointer(&f)))(r[0], r[1], r[2], r[3], r[4], r[5], r[6], r[7], r[8],
			x[0], x[1], x[2], x[3], x[4], x[5], x[6], x[7], x[8], x[9], x[10], x[11], x[12], x[13], x[14])
	for i, set := 0, sig.pointerResults; set != 0; i, set = i+1, set>>1 {
		if set&1 != 0 {
			pointers[i] = *(*unsafe.Pointer)(unsafe.Pointer(&ints[i]))
		}
	}
	*(*[NumInts]uint64)(r[:]) = ints
}
