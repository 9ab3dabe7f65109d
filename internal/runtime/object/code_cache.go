package object

import (
	"math/bits"
	"sync"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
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

// A MethodCache takes the place of the FieldCache of a Self whose method is in the __index of the
// receiver's metatable. Its low bits are the receiver's shape, or NoShape for a string. The
// instruction has recorded the same three shapes as a Path, and so holds them.
type MethodCache uint64

// These are where the other parts of a MethodCache begin: two shapes, and a slot of each.
const (
	MethodMeta, MethodHolder    = 16, 48
	MethodIndexSlot, MethodSlot = 32, 40
)

// MethodCache returns the cache for a path from a receiver to key, or 0 if its shapes alone do not
// say where that is.
func (t *Shapes) MethodCache(path Path, key *String) MethodCache {
	receiver, meta, holder := path.Shapes[0], path.Shapes[1], path.Shapes[2]
	if path.Len != 3 || receiver&Hashed != 0 || receiver != NoShape && t.At(receiver).Find(key) != nil {
		return 0
	}
	index, f := t.At(meta).Events[EventIndex], t.At(holder).Find(key)
	if index == 0 || f == nil {
		return 0
	}
	return MethodCache(receiver) | MethodCache(meta)<<MethodMeta | MethodCache(holder)<<MethodHolder |
		MethodCache(index-1)<<MethodIndexSlot | MethodCache(f.Slot)<<MethodSlot
}

// IsMethodCache reports whether c is really a MethodCache.
func (c FieldCache) IsMethodCache() bool { return c>>MethodHolder != 0 }

// fieldCaches holds the shapes whose IDs are in the FieldCaches of a function.
type fieldCaches struct {
	mu     sync.Mutex
	shapes []*Shape // by pc
}

// CacheField makes c, which is for the shape s, the FieldCache of the instruction in of p.
// It does nothing rather than wait for another State.
func (p *Proto) CacheField(in *Instr, c FieldCache, s *Shape) {
	held := &p.fieldCaches
	if !held.mu.TryLock() {
		return
	}
	if held.shapes == nil {
		held.shapes = make([]*Shape, len(p.Instrs))
	}
	in.Word.Store(uint64(c)) // first, as the next line lets go of the old shape
	held.shapes[p.PC(heap.AddressOf(in))] = s
	held.mu.Unlock()
}

// CachedShape returns the shape in the FieldCache of the instruction in of p, or nil.
func (p *Proto) CachedShape(in *Instr) (ShapeID, *Shape) {
	held := &p.fieldCaches
	held.mu.Lock()
	defer held.mu.Unlock()
	if held.shapes == nil {
		return NoShape, nil
	}
	return FieldCache(in.Word.Load()).Shape(), held.shapes[p.PC(heap.AddressOf(in))]
}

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
	// Held holds the types that were read from Go interfaces. It is made at the first.
	Held atomic.Pointer[feedback.Cache[*Held]]
	// ArgTags holds the TagSets of the first arguments of a builtin.
	ArgTags  [3]atomic.Uint32
	Failures feedback.Failures
	// OSR is the code that enters at the target of this Loop or ForLoop.
	OSR atomic.Pointer[Code]

	held atomic.Pointer[heldShape]

	// Pattern is set by the library's searches.
	Pattern atomic.Pointer[BoundPattern]
}

type heldShape struct {
	shape *Shape
	next  *heldShape
}

// Hold makes s, if it is not nil, live as long as c, which has recorded its ID.
func (c *InlineCache) Hold(s *Shape) {
	if s == nil || s.parent == nil {
		return
	}
	for h := (&heldShape{shape: s}); ; {
		if h.next = c.held.Load(); c.held.CompareAndSwap(h.next, h) {
			return
		}
	}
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
		if held := site.Held.Load(); held != nil {
			age += held.Size()
		}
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

// Add appends id to p. A path that is too long ends in a NoShape where a table would be.
func (p *Path) Add(id ShapeID) {
	if last := len(p.Shapes) - 1; int(p.Len) < last {
		p.Shapes[p.Len] = id
	}
	p.Len = min(p.Len+1, uint8(len(p.Shapes)))
}

// A Target is a function that a site has called.
type Target struct {
	Proto *Proto
	// Via is the shape of the metatable whose __call it is, or NoShape.
	Via ShapeID
}
