package heap

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// mapPages returns a mapping of words or a few more, or nil if the system refuses.
//
// It asks for huge pages, as filling a large array otherwise takes more time in page faults
// than in stores. That advice cannot be taken back, so Go's own memory must never get it.
func mapPages(words int) []uint64 {
	page := os.Getpagesize()
	size := (8*words + page - 1) &^ (page - 1)
	p, err := unix.MmapPtr(-1, 0, nil, uintptr(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return nil
	}
	_ = unix.Madvise(unsafe.Slice((*byte)(p), size), unix.MADV_HUGEPAGE) // a kernel may have none
	return unsafe.Slice((*uint64)(p), size/8)
}

func avoidHugePages(mapping []uint64) { advisePages(mapping, unix.MADV_NOHUGEPAGE) }

// populatePages faults the pages of memory in at once, which takes a third less time. A kernel may refuse.
func populatePages(memory []uint64) { advisePages(memory, unix.MADV_POPULATE_WRITE) }

func unmapPages(memory []uint64) {
	// It fails if it would split a mapping in a process that has too many.
	if unix.MunmapPtr(unsafe.Pointer(&memory[0]), 8*uintptr(len(memory))) != nil {
		releasePages(memory)
	}
}

// releasePages lets the system take back the whole pages within memory, which then
// read as zeros. A kernel may refuse.
func releasePages[T uint64 | uintptr](memory []T) { advisePages(memory, unix.MADV_DONTNEED) }

func advisePages[T uint64 | uintptr](memory []T, advice int) {
	start, page := AddressOf(&memory[0]), uintptr(os.Getpagesize())
	first, end := (start+page-1)&^(page-1), (start+unsafe.Sizeof(memory[0])*uintptr(len(memory)))&^(page-1)
	if first < end {
		_ = unix.Madvise(unsafe.Slice(At[byte](first), end-first), advice)
	}
}
