package goroutine

import "runtime"

// IsDeeperThan reports whether the caller's stack has more than so many frames.
func IsDeeperThan(frames int) bool {
	// Counting takes about 100 ns a frame, and a frame has a return address at least.
	return mayHaveStackOf(8*uintptr(frames)) && runtime.Callers(frames, make([]uintptr, 1)) > 0
}
