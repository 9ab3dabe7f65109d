// Package execmem turns bytes into executable memory.
//
// A region is mapped writable, filled, and then made executable and read-only. It
// is never both, and never written again. docs/platforms.md says why another core
// may run it as soon as it learns the address.
package execmem

import (
	"errors"
	"fmt"
	"os"
	"sync/atomic"
	"unsafe"
)

// A Region is machine code outside Go's heap. It stays mapped until Free.
type Region struct{ pages []byte }

var inUse atomic.Int64

// InUse returns the number of bytes that all regions of the process take.
func InUse() int64 { return inUse.Load() }

// Map returns a region that starts with a copy of code. It fails if the system
// refuses executable memory. Any goroutine may call it.
func Map(code []byte) (*Region, error) {
	r, err := MapAhead(code)
	if err == nil {
		syncCores()
	}
	return r, err
}

// MapAhead is Map for code that does not run until a later call of Map has returned.
// It leaves the other cores to that call, the first of which can take milliseconds.
func MapAhead(code []byte) (*Region, error) { return fill(code, len(code), flush) }

// fill makes a region of at least size bytes, and has flush bring the caches up to date. That comes before
// the pages are executable, so that no core can fetch ahead from stale lines.
func fill(code []byte, size int, flush func(code []byte) error) (*Region, error) {
	if len(code) == 0 {
		return nil, errors.New("mapping executable memory: no code")
	}
	if err := checkPolicy(); err != nil {
		return nil, fmt.Errorf("mapping executable memory: %w", err)
	}
	pages, err := allocate(roundUp(size, os.Getpagesize()))
	if err != nil {
		return nil, fmt.Errorf("mapping memory for machine code: %w", err)
	}
	copy(pages, code)
	if err := flush(pages[:len(code)]); err != nil {
		return nil, errors.Join(fmt.Errorf("flushing the instruction cache: %w", err), release(pages))
	}
	if err := makeExecutable(pages); err != nil {
		return nil, errors.Join(fmt.Errorf("making memory executable: %w", err), release(pages))
	}
	inUse.Add(int64(len(pages)))
	return &Region{pages}, nil
}

// Addr returns the address of the first byte, which is aligned to a page.
func (r *Region) Addr() uintptr { return address(r.pages) }

// Size returns the number of bytes mapped, which is whole pages.
func (r *Region) Size() int { return len(r.pages) }

// Free unmaps the region. No thread may be running it or hold a return address
// that it will use. A second call does nothing. Pages that the system will not
// take back stay counted in InUse.
func (r *Region) Free() {
	if r.pages != nil && release(r.pages) == nil {
		inUse.Add(-int64(len(r.pages)))
	}
	r.pages = nil
}

// address is stable because the pages are not Go's.
func address(pages []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(pages))) }
