package object

import "sync/atomic"

// A TypeSet is a set of Go types that machine code can test with one load. Types share its bits,
// so it may seem to have one that was never added.
type TypeSet [16]byte

// A TypeBit is a position in a TypeSet.
type TypeBit uint8

// typesWithBits counts the structs, and the other types.
var typesWithBits [2]atomic.Uint32

// NewTypeBit hands out the bits in turn. Structs have a half of their own, as they are seldom
// in a set and are the most written to.
func NewTypeBit(isStruct bool) TypeBit {
	const half = uint32(len(TypeSet{})) * 8 / 2
	if isStruct {
		return TypeBit(typesWithBits[0].Add(1) % half)
	}
	return TypeBit(half + typesWithBits[1].Add(1)%half)
}

// Place returns the byte of a TypeSet that has b, and its mask there.
func (b TypeBit) Place() (index uintptr, mask byte) { return uintptr(b / 8), 1 << (b % 8) }

// Add puts the type of c in s.
func (s *TypeSet) Add(c *Class) {
	i, mask := c.TypeBit.Place()
	s[i] |= mask
}

// Has reports whether s may have the type of c.
func (s *TypeSet) Has(c *Class) bool {
	i, mask := c.TypeBit.Place()
	return s[i]&mask != 0
}
