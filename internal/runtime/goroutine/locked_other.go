//go:build go1.27 || !(amd64 || arm64)

package goroutine

// MayBeLocked reports false only if the caller is not locked to its thread.
func MayBeLocked() bool { return true }

func mayHaveStackOf(uintptr) bool { return true }
