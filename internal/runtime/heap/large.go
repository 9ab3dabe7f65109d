package heap

import "slices"

const (
	// minReleased is the size from which the pages of an object go back to the system
	// as soon as it is dead. Go would keep them until it has collected twice.
	minReleased = 4 << 20
	// Go rounds an allocation up to a size class, or above maxGoClass to its pages.
	maxGoClass, goPage = 32 << 10, 8 << 10
	// maxColor bounds the offset of an object in its memory, in words.
	maxColor = 64
)

// large holds the objects that are too big for a block.
type large struct {
	objects     []largeObject
	oldObjects  int // how many of objects have survived a sweep
	largeBytes  int64
	recentBytes int64 // the most that largeBytes has been of late
	color       int   // counts objects, to vary their offsets
	spares
	bigSpares
}

type largeObject struct {
	memory []uint64 // its capacity is all that the allocation takes
	addr   uintptr
}

func (o largeObject) size() int64 { return 8 * int64(cap(o.memory)) }

func (h *Heap) allocLarge(size uintptr) uintptr {
	h.Governor.Reserve(int64(size))
	words := int(size / 8)
	memory := h.largeMemory(words)
	// Go spaces equal objects evenly, so that a walk down the column of a matrix would keep
	// hitting the same few sets of the CPU's cache. So objects start at different lines of
	// it, as far as their memory has room to spare.
	h.color++
	offset := 8 * (h.color % min((cap(memory)-words)/8+1, maxColor/8))
	o := largeObject{memory, AddressOf(&memory[:cap(memory)][offset])}
	h.objects = append(h.objects, o)
	h.largeBytes += o.size()
	h.handedOut += int64(size)
	return o.addr
}

func (h *Heap) largeMemory(words int) (memory []uint64) {
	if words <= maxSpareObject/8 {
		memory, words = h.takeSpare(words, h.Tight)
	} else if memory = h.takeBigSpare(words); memory == nil && words >= minReleased/8 {
		words += maxColor
		memory = h.mapMemory(words)
	}
	switch {
	case memory != nil:
		return memory
	case words <= maxGoClass/8:
		return slices.Grow(memory, words)[:words] // which tells the size class
	}
	return make([]uint64, words, (words+goPage/8-1)&^(goPage/8-1))
}

// sweepLarge frees the large objects from index from on that do not have the mark. If
// release is set, what is not kept for reuse goes back to the system.
func (h *Heap) sweepLarge(from int, live Mark, poison, release bool) {
	// What a heap frees in one sweep it is likely to need again before the next. So is one whose
	// objects die all at once and are made anew, as the rows of a matrix are, for some sweeps longer.
	h.recentBytes = max(h.largeBytes, h.recentBytes-h.recentBytes/8)
	room := max(minSpareRoom, h.largeBytes/2, min(h.recentBytes, maxRecentRoom))
	h.ageSpares(release)
	h.ageBigSpares()
	kept, largest := h.objects[:from], h.keptWords
	for _, o := range h.objects[from:] {
		if At[Header](o.addr).Mark == live {
			kept = append(kept, o)
			continue
		}
		h.largeBytes -= o.size()
		if words := len(o.memory); words > maxSpareObject/8 && words <= maxBigSpare/8 {
			if largest = max(largest, words); !poison && h.addBigSpare(o.memory) {
				continue
			}
		}
		if h.mappings.free(o.memory) {
			continue
		}
		abandon(o.memory[:cap(o.memory)], poison)
		if len(o.memory) <= maxSpareObject/8 && h.spareBytes+o.size() <= room {
			h.addSpare(o.memory)
		} else if release && !poison {
			releasePages(o.memory)
		}
	}
	clear(h.objects[len(kept):])
	h.objects, h.oldObjects, h.keptWords = Shrink(kept), len(kept), largest
}

// Abandon is for a part of an object that will not be read again. It gives the pages
// of a large one back, unless its memory is likely to be used again.
func (h *Heap) Abandon(words []uint64, poison bool) {
	if poison || !h.keepsPages(len(words)) {
		abandon(words, poison)
	}
}

func abandon(words []uint64, poison bool) {
	if poison {
		fillPoison(words)
	} else if len(words) >= minReleased/8 {
		releasePages(words)
	}
}

// Move copies words and abandons them as it goes, so that the two copies of a large
// object are never whole at once.
func (h *Heap) Move(to, from []uint64, poison bool) {
	if !poison && h.keepsPages(len(from)) {
		copy(to, from)
		return
	}
	const piece = minReleased / 8
	for done := 0; done < len(from); {
		done += copy(to[done:], from[done:min(done+piece, len(from))])
		abandon(from[max(done-2*piece, 0):done], poison) // a page may lie across two pieces
	}
}
