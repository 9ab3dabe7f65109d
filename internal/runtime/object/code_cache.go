package object

import (
	"math/bits"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
)

// A FieldCache is the interpreter's monomorphic cache: a shape, the byte offset of
// the key's slot, and for a store the tags that need no look at the guard.
type FieldCache uint64

// MakeFieldCache returns the cache for the field f of the shape id.
func MakeFieldCache(id ShapeID, f *Field) FieldCache {
	return FieldCache(id) | FieldCache(f.Unguarded.Load())<<16 | FieldCache(f.Slot)*ValueSize<<32
}

func (c FieldCache) Shape() ShapeID    { return ShapeID(c) }
func (c FieldCache) Unguarded() TagSet { return TagSet(c >> 16) }
func (c FieldCache) Offset() uintptr   { return uintptr(c >> 32) }

// An InlineCache is the polymorphic feedback of an instruction, for the optimizer.
type InlineCache struct {
	// Paths holds the ways that a key or a metamethod was looked up.
	Paths feedback.Cache[Path]
	// Targets holds the functions called, also as metamethods.
	Targets feedback.Cache[Target]
	// Protected holds the functions that a call of pcall or xpcall passed on to.
	Protected feedback.Cache[Target]
	// Classes holds the classes of the views that were indexed, measured or iterated.
	Classes feedback.Cache[*Class]
	// ArgTags holds the TagSets of the first arguments of a builtin.
	ArgTags  [3]atomic.Uint32
	Failures feedback.Failures
	// OSR is the code that enters at the target of this Loop or ForLoop.
	OSR atomic.Pointer[Code]
}

// Cache returns the instruction's inline cache, which it makes if need be.
func (in *Instr) Cache() *InlineCache {
	if in.cache.Load() == nil {
		in.cache.CompareAndSwap(nil, new(InlineCache))
	}
	return in.cache.Load()
}

// Age returns how much the instruction has learnt.
func (in *Instr) Age() feedback.Age {
	age := bits.OnesCount32(in.Seen.Load())
	if in.Op == bytecode.Call || in.Op == bytecode.TailCall || in.Op == bytecode.VarArg {
		if count := feedback.Count(in.Aux.Load()); count == feedback.ManyCounts {
			age += 2
		} else if count != 0 {
			age++
		}
	}
	if site := in.cache.Load(); site != nil {
		age += site.Paths.Size() + site.Targets.Size() + site.Protected.Size() + site.Classes.Size()
		for i := range site.ArgTags {
			age += bits.OnesCount32(site.ArgTags[i].Load())
		}
	}
	return feedback.Age(age)
}

// CacheIfAny returns the instruction's inline cache, or nil.
func (in *Instr) CacheIfAny() *InlineCache { return in.cache.Load() }

// A Path is the shapes that a lookup went through: that of a table, of its
// metatable, of the table in its __index, and so on, for as far as it had to go.
// NoShape is a missing metatable, or in the first place a string. The path to the
// metamethod of an operator is the index of the operand and its metatable's shape.
type Path struct {
	Len    uint8
	Shapes [11]ShapeID
}

// A Target is a function that a site has called.
type Target struct {
	Proto *Proto
	// Via is the shape of the metatable whose __call it is, or NoShape.
	Via ShapeID
}
