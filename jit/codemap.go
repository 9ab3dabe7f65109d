//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"slices"
	"sync"
	"weak"

	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

const granule = 4096

// A codeMap finds code by an address in it, without keeping it alive. Readers take no lock.
type codeMap struct {
	mu sync.Mutex
	// granules goes from an address divided by granule to the []span that overlap it, which
	// is never changed.
	granules sync.Map
}

type span struct {
	start, end uintptr
	code       weak.Pointer[stackmap.Code]
}

// add registers size bytes of code, and returns a function that must run before they are freed.
func (m *codeMap) add(code *stackmap.Code, size int) (forget func()) {
	s := span{code.Entry, code.Entry + uintptr(size), weak.Make(code)}
	m.update(s, func(spans []span) []span { return append(spans, s) })
	return func() {
		m.update(s, func(spans []span) []span {
			return slices.DeleteFunc(spans, func(other span) bool { return other == s })
		})
	}
}

// update changes a copy of the list of each granule of s.
func (m *codeMap) update(s span, change func([]span) []span) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for g := s.start / granule; g*granule < s.end; g++ {
		if spans := change(slices.Clone(m.spans(g))); len(spans) > 0 {
			m.granules.Store(g, spans)
		} else {
			m.granules.Delete(g)
		}
	}
}

func (m *codeMap) spans(g uintptr) []span {
	found, _ := m.granules.Load(g)
	spans, _ := found.([]span)
	return spans
}

// at returns the code that a return address is in.
func (m *codeMap) at(addr uintptr) *stackmap.Code {
	addr-- // a call may end its code
	for _, s := range m.spans(addr / granule) {
		if s.start <= addr && addr < s.end {
			if code := s.code.Value(); code != nil {
				return code
			}
		}
	}
	panic("tycho: a return address is in no machine code")
}
