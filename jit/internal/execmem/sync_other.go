//go:build !(linux && arm64) || android

package execmem

import "runtime"

// syncCores does nothing here, and reports whether no core can hold stale instructions
// all the same. docs/platforms.md says why new pages need no barrier.
//
// Android has membarrier, but before API level 29 its seccomp filter kills the process
// that calls it, and only the C library can tell the level.
func syncCores() bool { return runtime.GOARCH == "amd64" }
