package object

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Constants is a Unit with strings and no code. A State does not pay for the constants of its
// Programs, and one that is restored keeps them here, whether or not it has those Programs.
type Constants struct {
	unit *Unit
	free []uint64
}

// NewConstants returns an empty Constants, which sp has pinned free of charge.
func (sp *Space) NewConstants() *Constants {
	u := Link(&bytecode.Proto{Source: "=constants", Code: []bytecode.Instr{{Op: bytecode.Return}}}, EntryStubs{}, nil)
	sp.Pin(u, 0)
	return &Constants{unit: u}
}

// Add returns a new string of c.
func (c *Constants) Add(text string) *String {
	const blockWords = 128
	words, from := int(StringSize(len(text))/8), &c.free
	if words > blockWords/4 {
		from = new([]uint64)
	}
	if len(*from) < words {
		size := words
		if from == &c.free {
			size = blockWords
		}
		*from = c.unit.linker.newBlock(uintptr(size))
	}
	s := staticString(heap.AddressOf(&(*from)[0]), text, heap.Shared)
	*from, s.Owner = (*from)[words:], c.unit.id
	return s
}

// IsFreeConstant reports whether s belongs to a Unit or a shape that does not count as memory of sp.
func (sp *Space) IsFreeConstant(s *String) bool {
	return s.Mark == heap.Shared && (s.Flags == isShapeKey || sp.pins[s.Owner].size == 0)
}
