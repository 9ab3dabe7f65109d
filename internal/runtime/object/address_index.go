package object

// An AddressIndex numbers the objects that a walk has met. A Go map would take most of the
// walk's time. This has a page of numbers for each 8 KiB of memory in which there is one,
// so objects that are near each other have their numbers in one line of the CPU's cache.
// The zero AddressIndex is empty.
type AddressIndex struct {
	last  indexedBlock
	pages []indexedBlock // open-addressed, and at most half full
	used  int
	spare []indexPage
}

const (
	indexBlockBits = 13
	// No object is smaller than 1<<indexGrainBits bytes.
	indexGrainBits = 4
)

type indexPage [1 << (indexBlockBits - indexGrainBits)]uint32

type indexedBlock struct {
	block uint64
	page  *indexPage
}

// Of returns the place of the number of the object v, which starts as 0. It stays valid.
func (x *AddressIndex) Of(v Value) *uint32 {
	if v.Bits>>indexBlockBits != x.last.block {
		x.turnTo(v.Bits >> indexBlockBits)
	}
	return &x.last.page[v.Bits>>indexGrainBits%uint64(len(indexPage{}))]
}

func (x *AddressIndex) turnTo(block uint64) {
	if 2*x.used >= len(x.pages) {
		old := x.pages
		x.pages = make([]indexedBlock, max(32, 4*len(old)))
		for _, b := range old {
			if b.page != nil {
				*x.find(b.block) = b
			}
		}
	}
	b := x.find(block)
	if b.page == nil {
		if len(x.spare) == 0 {
			x.spare = make([]indexPage, min(4+x.used/2, 64))
		}
		*b, x.spare = indexedBlock{block, &x.spare[0]}, x.spare[1:]
		x.used++
	}
	x.last = *b
}

func (x *AddressIndex) find(block uint64) *indexedBlock {
	for i := block * WordHashFactor >> 32; ; i++ {
		if b := &x.pages[i&uint64(len(x.pages)-1)]; b.block == block || b.page == nil {
			return b
		}
	}
}
