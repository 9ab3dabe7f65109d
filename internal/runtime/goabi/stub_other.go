//go:build !amd64 && !arm64

package goabi

// There is no Signature here to make a function of.
func stubAddresses() (full, small uintptr) { return 0, 0 }
