//go:build !ios

package execmem

import (
	"sync"
	"syscall"
	"unsafe"

	"github.com/tycho-lua/tycho/jit/internal/execmem/codesign"
)

// checkPolicy returns why the system would kill the process for running new code, or nil.
var checkPolicy = sync.OnceValue(func() error { return codesign.Check(csops) })

// csops has no wrapper in package syscall. Process 0 is the caller.
func csops(op codesign.Op, result []byte) error {
	_, _, errno := syscall.Syscall6(syscall.SYS_CSOPS, 0, uintptr(op), uintptr(unsafe.Pointer(&result[0])), uintptr(len(result)), 0, 0)
	if errno != 0 {
		return errno
	}
	return nil
}
