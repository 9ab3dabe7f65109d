//go:build !linux

package heap

func preferHugePages([]uint64) {}

func releasePages([]uint64) {}
