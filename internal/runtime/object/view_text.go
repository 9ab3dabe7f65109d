package object

import (
	"sync"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// Go data cannot point into a State's heap, so a string that a script stores is copied. Scripts
// store the same few names again and again, and so a State remembers its latest copies. The
// constants that hot code stores are copied once for the process, to the StaticTexts.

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
	if uintptr(v.Bits)-heap.AddressOf(&StaticTexts) < unsafe.Sizeof(StaticTexts) {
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

// StaticTexts is memory outside Go's heap for strings that never go. Go's write barrier has
// nothing to do for pointers to it, so machine code may replace one of them with another.
var StaticTexts [256 << 10 / 8]uint64

var staticTexts struct {
	sync.Mutex
	byText map[string]*String
	used   uintptr
}

// StaticText returns the copy of s in the StaticTexts, or nil if s is long or those are full.
func StaticText(s *String) *String {
	all, size := &staticTexts, StringSize(int(s.Len))
	all.Lock()
	defer all.Unlock()
	if known := all.byText[s.Text()]; known != nil || s.Len > MaxStoredText || all.used+size > unsafe.Sizeof(StaticTexts) {
		return known
	} else if all.byText == nil {
		all.byText = map[string]*String{}
	}
	text := staticString(heap.AddressOf(&StaticTexts)+all.used, s.Text(), heap.Permanent)
	all.byText[text.Text()], all.used = text, all.used+size
	return text
}
