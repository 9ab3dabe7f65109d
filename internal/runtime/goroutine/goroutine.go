// Package goroutine has what Go's runtime knows about the running goroutine and does
// not export: which one it is, and whether it is in a bubble of testing/synctest.
//
// A channel that is made in a bubble belongs to it, and any use from outside ends the
// process. Cleanups always run outside. So no channel may reach a cleanup, a package
// variable or a later call from the host, unless its maker has checked InBubble or
// uses a Future.
package goroutine

import "time"

// An ID tells a goroutine from all others that exist at the same time. It is more than 1.
type ID uintptr

// InBubble reports whether the caller runs under synctest.Test. Go has no call for
// that, but only there does time.Now lack the monotonic reading that Round strips.
func InBubble() bool {
	now := time.Now()
	return now == now.Round(0)
}
