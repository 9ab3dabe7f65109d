package vm

import (
	"math/bits"
	"math/rand/v2"
)

// A Generator is Blackman and Vigna's xoshiro256**. It is seeded and projected as in
// reference Lua, so a seed gives the same numbers. The zero Generator gives only zeros.
// Machine code has its own forms of Next and Project.
type Generator [4]uint64

// Next returns 64 random bits.
func (g *Generator) Next() uint64 {
	result, shifted := bits.RotateLeft64(g[1]*5, 7)*9, g[1]<<17
	g[2] ^= g[0]
	g[3] ^= g[1]
	g[1] ^= g[2]
	g[0] ^= g[3]
	g[2] ^= shifted
	g[3] = bits.RotateLeft64(g[3], 45)
	return result
}

// Project returns a number from 0 to span, from the bits r and as many more as it takes.
func (g *Generator) Project(r, span uint64) uint64 {
	mask := uint64(1)<<bits.Len64(span) - 1
	for r&mask > span {
		r = g.Next()
	}
	return r & mask
}

// Seed is math.randomseed(a, b).
func (g *Generator) Seed(a, b int64) {
	*g = Generator{uint64(a), 0xff, uint64(b), 0}
	for range 16 {
		g.Next()
	}
}

// Randomize gives g a state that nobody can predict. Its first word is not zero, for
// which machine code would deoptimize.
func (g *Generator) Randomize() {
	*g = Generator{rand.Uint64() | 1, rand.Uint64(), rand.Uint64(), rand.Uint64()}
}
