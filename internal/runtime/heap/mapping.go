package heap

import (
	"runtime"
	"runtime/metrics"
	"sync"
)

// mappings is the memory that a Heap has from the system and not from Go, by address. A
// pointer into it keeps nothing alive, so Go code that has one must also hold the State.
//
// The Heap alone points to it, and so its cleanup runs when the State has been dropped.
type mappings struct{ set *mappingSet }

// A mappingSet is locked for the sake of that cleanup, which has its own goroutine.
type mappingSet struct {
	sync.Mutex
	byAddress map[uintptr][]uint64
	bytes     int64 // of its objects, and of the chunks in use in its spans
}

// mapMemory returns a mapping of words or a few more, or nil if Go must provide them.
func (h *Heap) mapMemory(words int) []uint64 {
	memory := h.mapSpan(words)
	if memory != nil {
		h.mappings.count(8 * int64(len(memory)))
	}
	return memory
}

// mapSpan is mapMemory for memory whose parts are counted as they are used.
func (h *Heap) mapSpan(words int) []uint64 {
	memory := mapPages(words)
	if memory == nil {
		return nil
	}
	if h.mappings == nil {
		h.mappings = &mappings{&mappingSet{byAddress: map[uintptr][]uint64{}}}
		runtime.AddCleanup(h.mappings, (*mappingSet).freeAll, h.mappings.set)
	}
	set := h.mappings.set
	set.Lock()
	set.byAddress[AddressOf(&memory[0])] = memory
	set.Unlock()
	return memory
}

func (m *mappings) count(bytes int64) {
	m.set.Lock()
	defer m.set.Unlock()
	m.set.bytes += bytes
	mapped.add(bytes)
}

// free unmaps memory if it is a mapping, which it reports. m may be nil.
func (m *mappings) free(memory []uint64) bool {
	if m == nil || len(memory) < minReleased/8 {
		return false
	}
	m.set.Lock()
	whole, found := m.set.byAddress[AddressOf(&memory[0])]
	delete(m.set.byAddress, AddressOf(&memory[0]))
	if m.set.Unlock(); found {
		unmapPages(whole)
		m.count(-8 * int64(len(whole)))
	}
	return found
}

func (s *mappingSet) freeAll() {
	s.Lock()
	defer s.Unlock()
	for _, memory := range s.byAddress {
		unmapPages(memory)
	}
	mapped.add(-s.bytes)
	s.byAddress, s.bytes = nil, 0
}

// Mapped returns the bytes that all heaps have outside Go's.
func Mapped() int64 {
	mapped.Lock()
	defer mapped.Unlock()
	return mapped.bytes
}

var mapped mappingPacer

// A mappingPacer starts Go's collector on behalf of mappings. Only that finds the States
// that a host has dropped, and it would not run for memory that it does not see.
type mappingPacer struct {
	sync.Mutex
	bytes int64
	low   int64 // the least that bytes has been since the last collection was asked for
}

// add counts a change in the mapped bytes, and paces as GOGC does.
func (p *mappingPacer) add(bytes int64) {
	const minGrowth = 64 << 20
	p.Lock()
	defer p.Unlock()
	p.bytes += bytes
	if p.low = min(p.low, p.bytes); bytes < 0 || p.bytes-p.low < minGrowth {
		return
	}
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/gogc:percent"}}
	metrics.Read(samples)
	live, percent := int64(samples[0].Value.Uint64()), int64(samples[1].Value.Uint64())
	if percent < 0 {
		percent = 100 // the host relies on GOMEMLIMIT, which does not see mappings either
	}
	if p.bytes-p.low >= (live+p.low)/100*percent {
		p.low = p.bytes
		go runtime.GC()
	}
}
