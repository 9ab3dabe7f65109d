//go:build amd64 || arm64

package goabi

// stub is entered by Go's internal ABI, although to the linker it is an ABI0 function without
// arguments. It relies on ABI0 calls to leave the goroutine's register and the zero register as
// that ABI has them.
//
//lint:ignore U1000 assembly takes its address
func stub()

// stubAddress returns the address of stub's own code. As a function value it would be a wrapper.
func stubAddress() uintptr
