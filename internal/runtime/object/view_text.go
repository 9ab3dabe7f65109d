package object

import (
	"sync"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Go data cannot point into a State's heap, so a string that a script stores is copied. Scripts
// store the same few names again and again, and so a State remembers its latest copies. The
// constants that hot code stores are copied once for their chunk, to its GoTexts.

// MaxStoredText is the length of the longest string whose copy is remembered.
const MaxStoredText = 64

// NoteStoredText lets later stores of the string v share text, which is its copy in Go's
// heap and has been accounted for.
func (sp *Space) NoteStoredText(v Value, text string) { sp.storedTexts.add(v.Str(), text) }

// KnowsText reports whether v is a string of which there is a copy to store.
func (sp *Space) KnowsText(v Value) bool {
	_, ok := sp.storedTexts.find(v)
	return ok
}

// A textCache has Go strings by their contents. Each set has two ways, so that two strings which
// a loop stores in turn never evict each other.
type textCache struct{ sets *[textCacheSets][2]cachedText }

const textCacheSets = 64

type cachedText struct {
	text  string
	first uint64 // the first word of the Lua string
}

func (c textCache) set(s *String) *[2]cachedText { return &c.sets[s.Hash()>>HashTagBits%textCacheSets] }

func (c textCache) find(v Value) (string, bool) {
	if v.Tag != TagString {
		return "", false
	}
	s := v.Str()
	if s.Owner == goTextOwner && s.Mark == heap.Permanent {
		return s.Text(), true
	} else if c.sets != nil && s.Len <= MaxStoredText {
		set := c.set(s)
		for i := range set {
			if e := &set[i]; e.first == s.word(0) && len(e.text) == int(s.Len) && (s.Len <= 8 || e.text == s.Text()) {
				return e.text, true
			}
		}
	}
	return "", s.Len == 0
}

func (c *textCache) add(s *String, text string) {
	if s.Len > MaxStoredText {
		return
	}
	if c.sets == nil {
		c.sets = new([textCacheSets][2]cachedText)
	}
	set := c.set(s)
	set[0], set[1] = cachedText{text, s.word(0)}, set[0]
}

// GoTexts is one allocation of Go's, with strings that Go data may point to. It lasts while such data
// or its Unit does. Running code keeps the Unit, and so Go's collector marks the allocation whatever the
// code stores. Its write barrier then has nothing to do where one of these strings replaces another.
type GoTexts struct {
	// Memory does not change.
	Memory []uint64

	mu     sync.Mutex
	byText map[string]*String
	used   uintptr
}

const (
	goTextOwner = ^UnitID(0)
	// maxGoTexts bounds the bytes that one stored string can keep alive.
	maxGoTexts = 16 << 10
)

// GoTexts returns those of u, which have room for its short constants.
func (u *Unit) GoTexts() *GoTexts {
	if u.goTexts.Load() == nil {
		const spare = 256 // for the constants of other chunks
		u.goTexts.CompareAndSwap(nil, &GoTexts{Memory: make([]uint64, min(spare+shortTextBytes(u.Main.Source), maxGoTexts)/8), byText: map[string]*String{}})
	}
	return u.goTexts.Load()
}

func shortTextBytes(p *bytecode.Proto) (n uintptr) {
	for i := range p.Constants {
		if k := &p.Constants[i]; k.Kind == bytecode.StringConstant && len(k.Text) <= MaxStoredText {
			n += StringSize(len(k.Text))
		}
	}
	for _, child := range p.Protos {
		n += shortTextBytes(child)
	}
	return n
}

// CopyOf returns the copy of s in t, or nil if s is long or t is full.
func (t *GoTexts) CopyOf(s *String) *String {
	size := StringSize(int(s.Len))
	t.mu.Lock()
	defer t.mu.Unlock()
	// A word is left over, so that not even an empty string points past the end.
	if known := t.byText[s.Text()]; known != nil || s.Len > MaxStoredText || t.used+size >= 8*uintptr(len(t.Memory)) {
		return known
	}
	text := staticString(heap.AddressOf(&t.Memory[0])+t.used, s.Text(), heap.Permanent)
	text.Owner, t.byText[text.Text()], t.used = goTextOwner, text, t.used+size
	return text
}
