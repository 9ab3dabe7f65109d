package object

import (
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A BoundPattern is the first pattern that a call site searched for. Most sites never use another,
// even if theirs is no constant, so the optimizer compiles that one.
type BoundPattern struct {
	Source *String
	// Varies is set once the site has used another pattern too.
	Varies atomic.Bool
}

// Most searches fail, as a parser tries one pattern after another, and most of those because no match
// can start at any byte that they look at. Machine code sees that from a PatternFilter, at any site.

// A PatternFilter says where the matches of one pattern can start. The zero PatternFilter rules out nothing.
type PatternFilter struct {
	// Source and the bytes after it make a string that is compared as any other.
	Source String
	_      [maxFilterSource + 8]byte
	// Anchored says that a match can start only where the search does. NeedsByte says that none
	// starts at the end of a subject.
	Anchored, NeedsByte bool
	// Skipped has a bit for each byte at which no match starts.
	Skipped [4]uint64
}

const (
	maxFilterSource = 64
	// MaxFiltered is the length beyond which Go goes through a subject faster than a filter does.
	MaxFiltered = 48
	// NumFilters is a power of two.
	NumFilters = 128
)

// PatternFilters is a State's direct-mapped cache of filters, by the hash of their sources.
type PatternFilters [NumFilters]PatternFilter

// Claim returns the filter of the pattern src for the caller to fill in, or nil if that is done or
// src is too long.
func (fs *PatternFilters) Claim(src *String) *PatternFilter {
	if src.Len > maxFilterSource {
		return nil
	}
	hash := src.Hash()
	f := &fs[hash>>HashTagBits%NumFilters]
	if f.Source.CachedHash == hash { // for another source too, which then has to do without
		return nil
	}
	copy(initString(heap.AddressOf(f), int(src.Len)).Bytes(), src.Text())
	f.Source.CachedHash = hash
	return f
}
