//go:build !android && (amd64 || arm64)

package execmem

import (
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

const canReplace = true

// replace gives the executable pages new memory, with the same first kept bytes and then code.
//
// mremap unmaps the target and moves the source there under the write lock of the address
// space. A thread that faults in between waits for that lock, and then finds the new page.
func replace(pages []byte, kept int, code []byte) error {
	fresh, err := allocateAlias(pages)
	if err != nil {
		return err
	}
	copy(fresh, pages[:kept])
	copy(fresh[kept:], code)
	from, size := address(fresh), uintptr(len(pages))
	if err = flush(fresh[:kept+len(code)]); err == nil {
		_, err = shortCall(unix.SYS_MPROTECT, from, size, unix.PROT_READ|unix.PROT_EXEC, 0, 0)
	}
	if err == nil {
		_, err = shortCall(unix.SYS_MREMAP, from, size, size, unix.MREMAP_MAYMOVE|unix.MREMAP_FIXED, address(pages))
	}
	if err != nil {
		unmap(from, size)
	}
	return err
}

// shortCall makes a system call as Go's runtime maps memory: without telling the scheduler.
// That would give the thread to another goroutine, and send this one to the end of the line.
func shortCall(number, a, b, c, d, e uintptr) (uintptr, error) {
	result, _, errno := unix.RawSyscall6(number, a, b, c, d, e, 0)
	if errno != 0 {
		return 0, errno
	}
	return result, nil
}

// unmap has nothing to do about a failure, which loses a little memory.
func unmap(addr, size uintptr) {
	if size > 0 {
		_, _ = shortCall(unix.SYS_MUNMAP, addr, size, 0, 0, 0)
	}
}

// allocateAlias maps as much writable memory as pages has, at an address that has the same
// sets in the instruction cache. Some arm64 cores pick the set by the virtual address, and
// a flush at another would then miss the lines that are used after the move.
func allocateAlias(pages []byte) ([]byte, error) {
	size, period := uintptr(len(pages)), uintptr(0)
	if runtime.GOARCH == "arm64" {
		period = 64 << 10 // no way of a first-level cache is larger
	}
	const noFile = ^uintptr(0)
	addr, err := shortCall(unix.SYS_MMAP, 0, size+period, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON, noFile)
	if err != nil {
		return nil, err
	}
	if period > 0 {
		skip := (address(pages) - addr) % period
		unmap(addr, skip)
		addr += skip
		unmap(addr+size, period-skip)
	}
	// The memory is not Go's, so the address stays valid until it is moved or unmapped.
	return unsafe.Slice(*(**byte)(unsafe.Pointer(&addr)), size), nil
}
