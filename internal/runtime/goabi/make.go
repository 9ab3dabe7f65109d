package goabi

import (
	"runtime"
	"unsafe"
)

// A Body is what a function from MakeFunc does. It finds the arguments in r, and those that are
// pointers in pointers too, and leaves the results in the same way. Both are on the stack, where
// Go's compiler does not know it, so a Body must not keep them or let them escape.
type Body func(r *Registers, pointers *Pointers)

// A made is a function value. Go passes its address to the code in the closure register.
type made struct {
	code      uintptr
	enter     func(*made, *Registers) // which the stub calls by the register convention
	body      Body
	isPointer [NumInts]uint64 // all ones for each such argument
}

// MakeFunc returns a function of the type of sig that runs body.
//
// No Go function can be its code, as one that took all the registers might spill more than
// its caller has reserved. So a stub in assembly saves them in its own frame.
func (sig *Signature) MakeFunc(body Body) Func {
	m := &made{enter: enter, body: body}
	if full, small := stubAddresses(); sig.small {
		m.code = small
	} else {
		m.code = full
	}
	for i := range m.isPointer {
		m.isPointer[i] = -uint64(sig.pointerArgs >> i & 1)
	}
	return Func(m)
}

// IsMade reports whether f is from MakeFunc.
func IsMade(f Func) bool {
	full, small := stubAddresses()
	return known && (*(*uintptr)(f) == full || *(*uintptr)(f) == small)
}

// enter is called by the stub. Until the pointers among the arguments are in a typed variable
// they are numbers to Go's collector, and so are the results once this returns. It can stop
// the goroutine neither in assembly nor in a nosplit function, other than at a call.
//
//go:nosplit
//go:norace
//go:nocheckptr
func enter(m *made, r *Registers) {
	var pointers Pointers
	to, is := (*[NumInts]uint64)(unsafe.Pointer(&pointers)), &m.isPointer
	to[0], to[1], to[2] = r[0]&is[0], r[1]&is[1], r[2]&is[2]
	to[3], to[4], to[5] = r[3]&is[3], r[4]&is[4], r[5]&is[5]
	to[6], to[7], to[8] = r[6]&is[6], r[7]&is[7], r[8]&is[8]
	hidden := uintptr(unsafe.Pointer(&pointers)) // from escape analysis
	m.body(r, *(**Pointers)(unsafe.Pointer(&hidden)))
	runtime.KeepAlive(&pointers)
}
