package host

import (
	"math/rand/v2"
	"slices"
	"unsafe"
	"weak"
)

// The Go values that a script stores in the host's data count until the host's call
// ends. Overwriting one proves nothing, as a view or another value may still refer
// to it: only Go's collector can tell. So all count in ExternalBytes, and when that nears
// the limit, weak pointers to a random sample of the bytes show how many are alive.

// samplesPerLimit gives an error of about 3% of the limit.
const samplesPerLimit = 1024

// Allocations lists allocations of Go's heap.
type Allocations struct {
	bytes   int64
	samples []sample
}

type sample struct {
	at    weak.Pointer[byte]
	bytes int64 // that it stands for
}

// Add notes size bytes that live as long as p, which points into Go's heap unless size is 0.
func (a *Allocations) Add(s *Isolate, p unsafe.Pointer, size int64) {
	a.bytes += size
	if gap := s.Limits.Memory/samplesPerLimit + 1; s.Limits.Memory > 0 && size > rand.Int64N(gap) {
		a.samples = append(a.samples, sample{weak.Make((*byte)(p)), max(size, gap)})
	}
}

// stored is what ExternalBytes counts.
type stored struct {
	samples []sample
	// sinceRecount is the bytes that were added since the last recount, and total all ever added.
	sinceRecount, total int64
	largest             int64           // of the arrays that Regrowth has met
	vacant              map[uintptr]int // entries, by the address of their map
}

// forgetStored starts a call from the host.
func (s *Isolate) forgetStored() { s.ExternalBytes, s.stored.largest = 0, 0 }

// CountStored counts the allocations of a, or ends the host's call.
func (s *Isolate) CountStored(a *Allocations) {
	if a.bytes == 0 || s.Limits.Memory == 0 {
		return
	}
	s.Reserve(a.bytes)
	all := &s.stored
	if s.ExternalBytes == 0 {
		all.samples, all.sinceRecount = all.samples[:0], 0
	}
	all.samples = append(all.samples, a.samples...)
	all.sinceRecount += a.bytes
	all.total += a.bytes
	s.ExternalBytes += a.bytes
}

// BeforeStoring makes room for a store, in a builtin whose values are all rooted.
// Reserve cannot: it frees no dead views, which keep their Go values alive.
func (s *Isolate) BeforeStoring() {
	limit := s.Limits.Memory
	if s.ExternalBytes == 0 || s.stored.sinceRecount < limit/8 || s.InUse() < limit-limit/4 {
		return
	}
	s.Collect()
	if s.recount(); s.ExternalBytes > limit/4 { // else Go's collector has run by itself
		s.AwaitGoCollector()
		s.recount()
	}
}

// recount stops counting what Go has collected, and reports whether there was any.
func (s *Isolate) recount() (freed bool) {
	all := &s.stored
	if s.ExternalBytes == 0 {
		return false
	}
	all.samples = slices.DeleteFunc(all.samples, func(x sample) bool { return x.at.Value() == nil })
	alive := int64(0)
	for _, x := range all.samples {
		alive += x.bytes
	}
	freed = alive < s.ExternalBytes
	// A new map at the address of a dead one must not have its room for nothing.
	s.ExternalBytes, all.sinceRecount, all.vacant = min(alive, s.ExternalBytes), 0, nil
	return freed
}

// Regrowth returns the bytes to count for the array that replaces a full one of the
// given size. The largest of a call counts only in part: it may be the host's own, and
// larger than the limit.
func (s *Isolate) Regrowth(size int64) int64 {
	largest := s.stored.largest
	s.stored.largest = max(largest, size)
	return min(size+size/2, 2*largest)
}

// Vacate notes that the map at p has lost an entry. It keeps the room for that.
func (s *Isolate) Vacate(p unsafe.Pointer) {
	const most = 1024
	if s.stored.vacant == nil || len(s.stored.vacant) > most {
		s.stored.vacant = map[uintptr]int{}
	}
	s.stored.vacant[uintptr(p)]++
}

// Refill reports whether a new entry of the map at p takes room that another has left.
func (s *Isolate) Refill(p unsafe.Pointer) bool {
	n := s.stored.vacant[uintptr(p)]
	if n > 0 {
		s.stored.vacant[uintptr(p)] = n - 1
	}
	return n > 0
}
