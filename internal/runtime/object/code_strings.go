package object

import (
	"math/bits"
	"sync"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A linker has what the functions of a Unit share as they are linked: one String for each text.
type linker struct {
	mu       sync.Mutex
	unlinked int // functions

	blocks [][]uint64 // the memory of the strings
	free   []uint64   // the rest of one of those
	needed uintptr    // words for the string constants to come, if no two are equal

	// interned is an open-addressed table of the addresses of count strings. A Go map would
	// take more memory than they do.
	interned []uintptr
	count    int
}

func (l *linker) constants(list []bytecode.Constant, owner UnitID) []Value {
	// The constants of one function are distinct, so a chunk of just one needs no table.
	shares := l.interned != nil || l.unlinked > 1
	if shares {
		l.makeRoom(len(list))
	}
	values := make([]Value, len(list))
	for i := range list {
		switch k := &list[i]; k.Kind {
		case bytecode.FalseConstant:
			values[i] = False
		case bytecode.TrueConstant:
			values[i] = True
		case bytecode.IntConstant:
			values[i] = Value{k.Bits, TagInt}
		case bytecode.FloatConstant:
			values[i] = Value{k.Bits, TagFloat}
		case bytecode.StringConstant:
			values[i] = l.string(k.Text, owner, shares).Value()
		}
	}
	return values
}

// makeRoom lets interned take n more strings.
func (l *linker) makeRoom(n int) {
	need := (l.count + n) * 3 / 2
	if need < len(l.interned) {
		return
	}
	old := l.interned
	l.interned = make([]uintptr, 1<<bits.Len(uint(need)))
	for _, addr := range old {
		if addr != 0 {
			*l.slot(heap.At[String](addr)) = addr
		}
	}
}

// slot returns where interned has a string equal to s, or else should have s.
func (l *linker) slot(s *String) *uintptr {
	for i := int(s.CachedHash >> HashTagBits); ; i++ {
		slot := &l.interned[i&(len(l.interned)-1)]
		if *slot == 0 || heap.At[String](*slot).CachedHash == s.CachedHash && heap.At[String](*slot).Equal(s) {
			return slot
		}
	}
}

// string returns a string that has text. If shares is set, that is the unit's only one.
func (l *linker) string(text string, owner UnitID, shares bool) *String {
	// Strings share blocks. A long one has its own, so that no block ends with much to spare.
	const blockWords, longWords = 512, 64
	words := StringSize(len(text)) / 8
	if words <= longWords && uintptr(len(l.free)) < words {
		l.free = l.newBlock(min(l.needed, blockWords))
	}
	l.needed -= words
	memory := l.free
	if words > longWords {
		memory = l.newBlock(words)
	}
	// The string is written first, for its hash, and taken back if there is one already.
	s := staticString(heap.AddressOf(&memory[0]), text, heap.Shared)
	if s.Owner = owner; shares {
		slot := l.slot(s)
		if *slot != 0 {
			if clear(memory[:words]); words > longWords {
				l.blocks[len(l.blocks)-1] = nil
			}
			return heap.At[String](*slot)
		}
		*slot = heap.AddressOf(s)
		l.count++
	}
	if words <= longWords {
		l.free = l.free[words:]
	}
	return s
}

func (l *linker) newBlock(words uintptr) []uint64 {
	block := make([]uint64, words)
	l.blocks = append(l.blocks, block)
	return block
}
