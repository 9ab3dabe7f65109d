//go:build !go1.27 && (amd64 || arm64)

package goabi

// known says that this package has been tested with the release and the CPU.
const known = true
