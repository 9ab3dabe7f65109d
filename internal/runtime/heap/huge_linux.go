package heap

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

const hugePage = 2 << 20

// preferHugePages asks for memory to be mapped in huge pages. Filling a large array
// otherwise takes more time in page faults than in stores.
func preferHugePages(memory []uint64) { advise(memory, unix.MADV_HUGEPAGE) }

// releasePages lets the system take back most of memory, whose contents are lost.
func releasePages(memory []uint64) { advise(memory, unix.MADV_DONTNEED) }

// advise gives advice on the whole huge pages within memory. A kernel may refuse it.
func advise(memory []uint64, advice int) {
	start := AddressOf(&memory[0])
	first, end := (start+hugePage-1)&^(hugePage-1), (start+8*uintptr(len(memory)))&^(hugePage-1)
	if first < end {
		_ = unix.Madvise(unsafe.Slice(At[byte](first), end-first), advice)
	}
}
