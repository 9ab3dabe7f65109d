//go:build !android

package execmem

import "golang.org/x/sys/unix"

// The commands of membarrier(2) that make every running thread of the process drop
// the instructions that it has fetched ahead.
const (
	syncCore         = 1 << 5
	registerSyncCore = 1 << 6
)

// membarrier is a variable so that tests can stand in for the kernel.
var membarrier = func(command uintptr) unix.Errno {
	_, _, errno := unix.Syscall(unix.SYS_MEMBARRIER, command, 0, 0)
	return errno
}

// syncCores has every core drop what it has fetched ahead, and reports whether the kernel
// did that. It may refuse at any time, for want of memory or by a sandbox that the host has
// entered since. Then, as on macOS, the pages being new has to do.
func syncCores() bool {
	errno := membarrier(syncCore)
	// EPERM says that the process has yet to register.
	if errno == unix.EPERM && membarrier(registerSyncCore) == 0 {
		errno = membarrier(syncCore)
	}
	return errno == 0
}
