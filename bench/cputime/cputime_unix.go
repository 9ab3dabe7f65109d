//go:build unix

// Package cputime reads a clock that other processes do not move.
package cputime

import (
	"syscall"
	"time"
)

// Used returns what all threads of this process have used, so Go's collector counts.
func Used() time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		panic(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
