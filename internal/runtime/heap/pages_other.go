//go:build !linux

package heap

func mapPages(int) []uint64 { return nil }

func avoidHugePages([]uint64) {}

func populatePages([]uint64) {}

func unmapPages([]uint64) {}

func releasePages[T uint64 | uintptr]([]T) {}
