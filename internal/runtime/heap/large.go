package heap

// minReleased is the size from which a dead object's pages go back to the system
// at once. Go would keep them until it has collected twice.
const minReleased = 4 << 20

// large holds the objects that are too big for a block.
type large struct {
	objects    [][]uint64
	oldObjects int // how many of objects have survived a sweep
	largeBytes int64
	color      int // the offset of the last object in its allocation, in words
	spares
}

func (h *Heap) allocLarge(size uintptr) uintptr {
	h.Governor.Reserve(int64(size))
	var memory []uint64
	words := int(size / 8)
	if size <= maxSpareObject {
		memory, words = h.takeSpare(words)
	}
	if memory == nil {
		// Go spaces equal objects evenly, so that a walk down the column of a matrix
		// would keep hitting the same few sets of the CPU's cache.
		h.color = (h.color + 8) % 64
		memory = make([]uint64, h.color+words)[h.color:]
		preferHugePages(memory)
	}
	h.objects = append(h.objects, memory)
	h.largeBytes += int64(len(memory)) * 8
	h.handedOut += int64(size)
	return AddressOf(&memory[0])
}

// sweepLarge frees the large objects from index from on that do not have the mark.
func (h *Heap) sweepLarge(from int, live Mark, poison bool) {
	h.ageSpares()
	kept := h.objects[:from]
	for _, memory := range h.objects[from:] {
		if At[Header](AddressOf(&memory[0])).Mark == live {
			kept = append(kept, memory)
			continue
		}
		size := int64(len(memory)) * 8
		h.largeBytes -= size
		if Abandon(memory, poison); size <= maxSpareObject {
			h.addSpare(memory)
		}
	}
	clear(h.objects[len(kept):])
	h.objects, h.oldObjects = kept, len(kept)
}

// Abandon is for a part of an object that will not be read again. It gives the pages
// of a large one back.
func Abandon(words []uint64, poison bool) {
	if poison {
		fillPoison(words)
	} else if len(words) >= minReleased/8 {
		releasePages(words)
	}
}

// Move copies words and abandons them as it goes, so that the two copies of a large
// object are never whole at once.
func Move(to, from []uint64, poison bool) {
	const piece = minReleased / 8
	for done := 0; done < len(from); {
		done += copy(to[done:], from[done:min(done+piece, len(from))])
		Abandon(from[max(done-2*piece, 0):done], poison) // a page may lie across two pieces
	}
}
