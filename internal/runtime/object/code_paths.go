package object

import "github.com/tycho-lua/tycho/internal/bytecode"

// The megamorphic cache serves all instructions, so a hit in it does not show that this one has
// recorded the Path that it is taking. A field access therefore has a Bloom filter of its recorded
// paths, in Instr.Aux. The interpreter hashes the shapes as it passes them, and takes the slow
// path, which records, unless the filter has the hash.
//
// A false positive hides a path from the optimizer. The guard that then fails empties the filter.

// A PathHash is the hash of the shapes of a Path. That of no shapes is 0.
type PathHash uint64

// The hash of a path that goes on to a shape is PathHashFactor times the old one, plus the
// shape's ID. Its two bits in a filter are numbered by the five bits of hash*WordHashFactor at
// FirstPathBit and at SecondPathBit.
const PathHashFactor, FirstPathBit, SecondPathBit = 9, 59, 54

// StringPathHash is the hash of the start of a path from a string.
const StringPathHash PathHash = 1

// Then returns the hash of the path that goes on to id.
func (h PathHash) Then(id ShapeID) PathHash { return h*PathHashFactor + PathHash(id) }

func (h PathHash) bits() uint32 {
	h *= WordHashFactor
	return 1<<(h>>FirstPathBit) | 1<<(h>>SecondPathBit&31)
}

// HasPath reports whether the field access in may take the path h without recording it.
func (in *Instr) HasPath(h PathHash) bool { return h.bits()&^in.Aux.Load() == 0 }

// AddPath makes HasPath true of h.
func (in *Instr) AddPath(h PathHash) {
	if !in.HasPath(h) {
		in.Aux.Or(h.bits())
	}
}

// AddAllPaths makes HasPath true of every path.
func (in *Instr) AddAllPaths() {
	if ^in.Aux.Load() != 0 {
		in.Aux.Store(^uint32(0))
	}
}

// RecordPathsAgain empties the filter of in, if it is a field access.
func (in *Instr) RecordPathsAgain() {
	switch in.Op {
	case bytecode.GetField, bytecode.SetField, bytecode.GetGlobal, bytecode.SetGlobal, bytecode.Self:
		in.Aux.Store(0)
	}
}
