//go:build !amd64 && !arm64

package heap

// Prefetch is only a hint, for which Go has no portable instruction.
func Prefetch(addrs []uintptr) {}
