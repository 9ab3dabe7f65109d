//go:build !linux

package heap

func mapPages(int) []uint64 { return nil }

func unmapPages([]uint64) {}

func releasePages[T uint64 | uintptr]([]T) {}
