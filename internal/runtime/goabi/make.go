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
	code        uintptr
	body        Body
	pointerArgs uint16
}

// MakeFunc returns a function of the type of sig that runs body.
//
// No Go function can be its code, as one that took all the registers might spill more than
// its caller has reserved. So a stub in assembly saves them in its own frame.
func (sig *Signature) MakeFunc(body Body) Func {
	return Func(&made{stubAddress(), body, sig.pointerArgs})
}

// IsMade reports whether f is from MakeFunc.
func IsMade(f Func) bool { return known && *(*uintptr)(f) == stubAddress() }

// enter is called by the stub. Until the pointers among the arguments are in a typed variable
// they are numbers to Go's collector, and so are the results once this returns. It can stop
// the goroutine neither in assembly nor in a nosplit function, other than at a call.
//
//go:nosplit
//go:norace
//go:nocheckptr
//lint:ignore U1000 assembly calls it
func enter(m *made, r *Registers) {
	var pointers Pointers
	for i, set := 0, m.pointerArgs; set != 0; i, set = i+1, set>>1 {
		if set&1 != 0 {
			pointers[i] = *(*unsafe.Pointer)(unsafe.Pointer(&r[i]))
		}
	}
	hidden := uintptr(unsafe.Pointer(&pointers)) // from escape analysis
	m.body(r, *(**Pointers)(unsafe.Pointer(&hidden)))
	runtime.KeepAlive(&pointers)
}
