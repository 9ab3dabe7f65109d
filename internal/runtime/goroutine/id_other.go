//go:build !amd64 && !arm64

package goroutine

import (
	"bytes"
	"runtime"
)

// Current returns the caller's ID. It comes from the first line of a stack trace,
// "goroutine 12 [running]:", which takes microseconds.
func Current() ID {
	var room [40]byte
	var n ID
	for _, digit := range bytes.Fields(room[:runtime.Stack(room[:], false)])[1] {
		n = 10*n + ID(digit-'0')
	}
	return n + 1
}
