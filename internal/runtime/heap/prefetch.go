//go:build amd64 || arm64

package heap

// Prefetch asks the CPU for the cache line at each address, which need not be valid.
// Unlike loads, that does not hold up the instructions that follow.
//
//go:noescape
func Prefetch(addrs []uintptr)
