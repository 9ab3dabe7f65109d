//go:build amd64 || arm64

package goabi

// stub is entered by Go's internal ABI, although to the linker it is an ABI0 function without
// arguments. It leaves the goroutine's register and the zero register as that ABI has them.
//
//lint:ignore U1000 assembly takes its address
func stub()

// smallStub is stub for a signature that needs few registers.
//
//lint:ignore U1000 assembly takes its address
func smallStub()

// stubAddresses returns the addresses of the stubs' own code. As function values they would be wrappers.
func stubAddresses() (full, small uintptr)
