package bind

import (
	"maps"
	"reflect"
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// What a script adds to the host's data counts against its memory limit until the
// host's call ends. It cannot count for longer, as the host may have dropped it, and
// must not be read unless the script asks. So that a script cannot grow one slice or
// map call after call, the State also tallies what each has been given. When a tally
// passes the limit the data is at hand, and shows how much of that is still there.

// maxGrowthRecords bounds the slices and maps whose growth is recorded. The smaller ones go first.
const maxGrowthRecords = 1024

// grow charges for a store in p of what d has made. If p is a slice or a map, it then
// holds about size more bytes, which may be negative.
func (p view) grow(d *decoder, size int64) { p.account(&d.allocated, size) }

func (p view) account(allocated *host.Allocations, size int64) {
	if p.s.Limits.Memory > 0 && size != 0 && p.codec.kind != kindArray {
		p.chargeGrowth(size)
	}
	p.s.CountStored(allocated)
}

// recordAllocation notes size bytes that d has allocated at p.
func (d *decoder) recordAllocation(p unsafe.Pointer, size int64) {
	if d.storing {
		d.allocated.Add(d.s, p, size)
	}
}

// text returns a copy of the string v.
func (d *decoder) text(v Value) string {
	text := strings.Clone(v.Str().Text())
	d.recordAllocation(unsafe.Pointer(unsafe.StringData(text)), int64(len(text)))
	return text
}

func (d *decoder) recordBytesAllocation(data []byte) {
	d.recordAllocation(unsafe.Pointer(unsafe.SliceData(data)), int64(len(data)))
}

// addedEntrySize is what a map ties up for an entry that is added to it. Its tables are under
// half full after they split, and the old ones are garbage that Go lets grow as large as its heap.
func (c *codec) addedEntrySize() int64 {
	align := uintptr(max(c.key.typ.Align(), c.elem.typ.Align()))
	slot := (c.key.typ.Size() + c.elem.typ.Size() + align - 1) &^ (align - 1)
	if c.elem.kind == kindInterface {
		slot += 4 // for the box, which is counted only once
	}
	return 4 * int64(slot+1)
}

func (p view) chargeGrowth(size int64) {
	s, key := p.s, p.u.Addr
	if p.byPlace {
		key = p.value().Pointer()
	}
	added := max(s.GrownBytes[key], 0)
	if added+size > s.Limits.Memory {
		if added = min(added, p.measure()); added+size > s.Limits.Memory {
			s.Abort(vm.ErrMemory)
		}
	}
	if s.GrownBytes == nil {
		s.GrownBytes = map[uintptr]int64{}
	}
	if s.GrownBytes[key] = added + size; len(s.GrownBytes) > maxGrowthRecords {
		var total int64
		for _, n := range s.GrownBytes {
			total += n
		}
		maps.DeleteFunc(s.GrownBytes, func(_ uintptr, n int64) bool { return n <= total/maxGrowthRecords })
	}
}

// measure returns the bytes that a slice or a map holds, from a look at every item.
func (p view) measure() (size int64) {
	c, x := p.codec, p.value()
	p.s.ChargeWork(x.Len() * walk.CopiedPerStep)
	if x.Kind() == reflect.Slice {
		for i := range x.Len() {
			size += 2*int64(c.elem.typ.Size()) + c.elem.itemFootprint(x.Index(i).Addr().UnsafePointer(), footprintDepth)
		}
		return size
	}
	for it := x.MapRange(); it.Next(); {
		size += c.addedEntrySize() + c.key.itemFootprint(c.key.copyOf(it.Key()), footprintDepth) +
			c.elem.itemFootprint(c.elem.copyOf(it.Value()), footprintDepth)
	}
	return size
}
