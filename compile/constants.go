package compile

import (
	"hash/maphash"

	"github.com/tycho-lua/tycho/internal/bytecode"
)

// A constantPool numbers the distinct constants of a function in order of first use.
type constantPool struct {
	list buffer[bytecode.Constant]
	// slots is an open-addressed table of indexes in list, plus one, and is empty while
	// list is short. A Go map would take several times the memory of the constants.
	slots []int32
}

// fewConstants is how many constants are faster to search than to hash.
const fewConstants = 16

// seed is random so that no source can make its constants collide.
var seed = maphash.MakeSeed()

// take empties p, and returns the constants.
func (p *constantPool) take() []bytecode.Constant {
	if p.slots = p.slots[:0]; cap(p.slots) > pageLen {
		p.slots = nil
	}
	return p.list.take()
}

func same(a, b *bytecode.Constant) bool {
	return a.Bits == b.Bits && a.Kind == b.Kind && a.Text == b.Text
}

// index returns the number of k, which it adds if need be.
func (p *constantPool) index(k bytecode.Constant) int32 {
	if p.list.len() < fewConstants {
		for i := range p.list.last {
			if same(&p.list.last[i], &k) {
				return int32(i)
			}
		}
		p.list.add(k)
		return int32(p.list.len() - 1)
	}
	if 2*p.list.len() >= len(p.slots) {
		p.rehash(max(2*len(p.slots), 8*fewConstants))
	}
	slot := p.find(&k)
	if *slot == 0 {
		p.list.add(k)
		*slot = int32(p.list.len())
	}
	return *slot - 1
}

// find returns the slot of k, or the empty one where it belongs.
func (p *constantPool) find(k *bytecode.Constant) *int32 {
	var hash uint64
	if k.Kind == bytecode.StringConstant {
		hash = maphash.String(seed, k.Text)
	} else {
		hash = maphash.Comparable(seed, k.Bits)
	}
	for ; ; hash++ {
		if slot := &p.slots[hash&uint64(len(p.slots)-1)]; *slot == 0 || same(p.list.at(int(*slot-1)), k) {
			return slot
		}
	}
}

func (p *constantPool) rehash(size int) {
	p.slots = append(p.slots[:0], make([]int32, size)...)
	for i := range p.list.len() {
		*p.find(p.list.at(i)) = int32(i + 1)
	}
}
