package compile

import (
	"encoding/binary"
	"hash/maphash"
	"math/bits"
	"math/rand/v2"

	"github.com/tycho-lua/tycho/internal/bytecode"
)

// A constantPool numbers the distinct constants of a function in order of first use.
type constantPool struct {
	list buffer[bytecode.Constant]
	// slots is an open-addressed table that is at most half full, or nil while list is empty.
	// A Go map would take several times the memory of the constants.
	slots []constantSlot
	// These are the first two tables of each function.
	small  [32]constantSlot
	medium [512]constantSlot
}

// A constantSlot has the hash of a constant, so that only a likely match costs a look at
// the list, and its index there plus one.
type constantSlot struct {
	hash   uint32
	number int32
}

// The hash is secret, so that no source can make its constants collide.
var (
	seed    = maphash.MakeSeed()
	secrets = [...]uint64{rand.Uint64(), rand.Uint64(), rand.Uint64() | 1}
)

func hashConstant(bitsOrLength uint64, text string) uint32 {
	// Two words that may overlap have all of a short text.
	var first, last uint64
	switch n := len(text); {
	case n > 16:
		return uint32(maphash.String(seed, text))
	case n >= 8:
		first, last = binary.LittleEndian.Uint64([]byte(text[:8])), binary.LittleEndian.Uint64([]byte(text[n-8:]))
	case n >= 4:
		first, last = uint64(binary.LittleEndian.Uint32([]byte(text[:4]))), uint64(binary.LittleEndian.Uint32([]byte(text[n-4:])))
	case n > 0:
		first = uint64(text[0]) | uint64(text[n/2])<<8 | uint64(text[n-1])<<16
	}
	return uint32(fold(fold(first^secrets[0], last^secrets[1])^bitsOrLength, secrets[2]))
}

func fold(a, b uint64) uint64 {
	high, low := bits.Mul64(a, b)
	return high ^ low
}

// take empties p, and returns the constants.
func (p *constantPool) take(s *store) []bytecode.Constant {
	p.slots = nil
	return p.list.take(s)
}

// index returns the number of k, and whether it had to add it.
func (p *constantPool) index(k bytecode.Constant) (number int32, added bool) {
	n := p.list.len()
	if 2*n >= len(p.slots) {
		p.grow()
	}
	hash := hashConstant(k.Bits+uint64(len(k.Text)), k.Text)
	for i := int(hash); ; i++ {
		slot := &p.slots[i&(len(p.slots)-1)]
		if slot.number == 0 {
			p.list.add(k)
			*slot = constantSlot{hash, int32(n + 1)}
			return int32(n), true
		}
		if slot.hash == hash && *p.list.at(int(slot.number - 1)) == k {
			return slot.number - 1, false
		}
	}
}

func (p *constantPool) grow() {
	old := p.slots
	switch len(old) {
	case 0:
		p.slots = p.small[:]
		clear(p.slots)
	case len(p.small):
		p.slots = p.medium[:]
		clear(p.slots)
	default:
		p.slots = make([]constantSlot, 2*len(old))
	}
	for _, slot := range old {
		if slot.number == 0 {
			continue
		}
		i, mask := int(slot.hash), len(p.slots)-1
		for p.slots[i&mask].number != 0 {
			i++
		}
		p.slots[i&mask] = slot
	}
}
