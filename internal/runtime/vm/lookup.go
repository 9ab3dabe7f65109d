package vm

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// An instruction caches one shape that has its key. The lookups of a State cache
// the rest for fastPath: further shapes, inherited keys and absent ones. Each is
// checked shape by shape when it is used, so nothing has to invalidate it, and each
// is a path that the instruction's feedback has already.
type lookupState struct {
	lookups      *lookups // nil until a State has run long enough to be worth it
	lookupMisses int
}

const (
	lookupBits = 9
	maxHops    = 4
	// lookupsAfter is the number of slow accesses after which a State has lookups.
	lookupsAfter = 256
	// countedPaths is how often a site records its path before lookups take over.
	// The optimizer tests the most frequent first.
	countedPaths = 64
)

type lookups [1 << lookupBits]lookup

// A lookup is the way that an instruction has found its key from one shape, which
// is NoShape for a string.
type lookup struct {
	in    *object.Instr
	field object.FieldCache // in the last table, or 0 if that has neither key nor metatable
	shape object.ShapeID
	depth uint8
	hops  [maxHops]hop
}

// A hop goes through the __index, in a slot of a metatable, to another table.
type hop struct {
	meta, shape object.ShapeID
	slot        uint8
}

func (l *lookups) at(pc uintptr, shape object.ShapeID, meta uintptr) *lookup {
	return &l[(uint64(pc)+uint64(meta)<<8+uint64(shape)<<32)*object.WordHashFactor>>(64-lookupBits)]
}

// forgetLookups must be called when s may let go of shapes, whose IDs can then be used
// again. Lookups would also hold on to dead chunks.
func (s *State) forgetLookups() {
	if s.ShapesDropped = false; s.lookups != nil {
		clear(s.lookups[:])
	}
}

// learnLookup caches the way from v to key, after in has recorded it. For a store,
// v must have the key itself.
func (s *State) learnLookup(in *object.Instr, v Value, key *object.String) {
	if s.lookups == nil {
		if s.lookupMisses++; s.lookupMisses < lookupsAfter {
			return
		}
		s.lookups = new(lookups)
	}
	if in.Op == bytecode.GetGlobal || in.Op == bytecode.SetGlobal || v.Tag != object.TagTable && v.Tag != object.TagString ||
		s.profiling && in.Cache().Paths.Total() < countedPaths {
		return
	}
	l, meta := lookup{in: in}, s.metaOf(v)
	if v.Tag == object.TagTable {
		l.shape = v.Table().Shape
	}
	place := s.lookups.at(heap.AddressOf(in), l.shape, meta)
	for ; ; l.depth++ {
		if v.Tag == object.TagTable {
			t := v.Table()
			if f := s.Shapes.At(t.Shape).Find(key); f != nil {
				if l.field = object.MakeFieldCache(t.Shape, f); !t.Slot(int(f.Slot)).IsNil() {
					*place = l
				}
				return
			}
			// The shape says nothing of what the hash part has.
			if meta = t.Meta; t.Hash != 0 {
				return
			} else if meta == 0 {
				*place = l
				return
			}
		}
		next, link := s.followMiss(v, object.EventIndex)
		if link != linkNext || next.Tag != object.TagTable || l.depth == maxHops {
			return
		}
		m := heap.At[object.Table](meta)
		slot := s.Shapes.At(m.Shape).Events[object.EventIndex]
		if slot == 0 { // __index is in the hash part
			return
		}
		v, l.hops[l.depth] = next, hop{m.Shape, next.Table().Shape, slot - 1}
	}
}
