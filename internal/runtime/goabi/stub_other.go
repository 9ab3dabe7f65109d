//go:build !amd64 && !arm64

package goabi

// There is no Signature here to make a function of.
func stubAddress() uintptr { return 0 }
