//go:build amd64 || arm64

package goroutine

// Current returns the caller's ID. It is the address of the runtime's record of the
// goroutine, which does not move.
func Current() ID
