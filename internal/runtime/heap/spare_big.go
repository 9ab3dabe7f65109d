package heap

import "slices"

// The pages of a big object go back to the system when it dies, and to get them again takes longer than to fill
// them. A script that makes such objects again and again would spend most of its time on that. So once one has
// died, later ones up to its size are kept for a while. An array that grows only once never gains from that, and
// keeps nothing: each buffer that it leaves is larger than any before.

const (
	maxBigSpare = 40 << 20
	// maxBigSpareRoom bounds all of them together. So does bigSpareShare times the largest.
	maxBigSpareRoom, bigSpareShare = 80 << 20, 4
	// maxBigSpareAge is the number of sweeps after which a spare is given up.
	maxBigSpareAge = 12
)

// bigSpares keeps dead objects above maxSpareObject.
type bigSpares struct {
	big      []bigSpare
	bigBytes int64
	// keptWords is the size up to which they are kept, and idleSweeps the sweeps since one was allocated.
	keptWords, idleSweeps int
}

type bigSpare struct {
	memory []uint64
	age    int
}

// keepsPages reports whether a dead object of so many words is likely to be used again.
func (h *Heap) keepsPages(words int) bool { return words <= h.keptWords && !h.Crowded }

// takeBigSpare returns a spare of words or up to an eighth more, or nil.
func (h *Heap) takeBigSpare(words int) []uint64 {
	h.idleSweeps = 0
	i := slices.IndexFunc(h.big, func(s bigSpare) bool { return words <= len(s.memory) && len(s.memory) <= words+words/8 })
	if i < 0 {
		return nil
	}
	return h.removeBigSpare(i)
}

func (h *Heap) removeBigSpare(i int) []uint64 {
	memory := h.big[i].memory
	h.big, h.bigBytes = slices.Delete(h.big, i, i+1), h.bigBytes-8*int64(cap(memory))
	return memory
}

// addBigSpare keeps the memory of a dead object, or reports false.
func (h *Heap) addBigSpare(memory []uint64) bool {
	size := 8 * int64(cap(memory))
	if !h.keepsPages(len(memory)) || h.bigBytes+size > min(maxBigSpareRoom, bigSpareShare*8*int64(h.keptWords)) {
		return false
	}
	h.big, h.bigBytes = append(h.big, bigSpare{memory: memory}), h.bigBytes+size
	return true
}

// ageBigSpares drops those that are not wanted. Each sweep calls it.
func (h *Heap) ageBigSpares() {
	if h.idleSweeps++; h.idleSweeps > maxBigSpareAge {
		h.keptWords = 0
	}
	for i := len(h.big) - 1; i >= 0; i-- {
		if h.big[i].age++; h.big[i].age > maxBigSpareAge {
			h.dropBigSpare(i)
		}
	}
}

func (h *Heap) dropBigSpare(i int) {
	if memory := h.removeBigSpare(i); !h.mappings.free(memory) {
		releasePages(memory)
	}
}

// DropBigSpares gives the system back the big objects that are kept for reuse.
func (h *Heap) DropBigSpares() {
	for len(h.big) > 0 {
		h.dropBigSpare(0)
	}
	h.keptWords = 0
}
