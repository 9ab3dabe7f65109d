package vm

import (
	"math/bits"
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Go code may keep a string that it is given, so it cannot have the bytes of one in the
// State's heap. But scripts pass the same few names again and again, and so the State keeps
// the copies that it has made. They are a cache: when it is full, it starts again.
type goStrings struct {
	slots []goString // open-addressed, and at most half full
	used  int
	bytes int64
}

type goString struct {
	text string
	hash uint32 // 0 in an empty slot
}

const (
	// maxGoStringBytes bounds the cache, as does a sixteenth of the memory limit.
	maxGoStringBytes = 512 << 10
	// goStringOverhead is about what an entry takes in the slots.
	goStringOverhead = 64
)

// IsGoString reports whether the Text of str is in Go's memory and never changes, so that
// Go code may keep it. Constants are such strings.
func IsGoString(str *object.String) bool { return str.Mark == heap.Shared }

// GoString returns str as a string that Go code may keep. It allocates nothing for a
// constant, or for a string of up to object.LongString bytes that it has had lately.
func (s *State) GoString(str *object.String) string {
	text := str.Text()
	if IsGoString(str) {
		return text
	} else if len(text) > object.LongString {
		return strings.Clone(text)
	}
	c, hash := &s.goStrings, str.Hash()
	if c.slots != nil {
		if slot := c.find(hash, text); slot.hash != 0 {
			return slot.text
		}
	}
	room := int64(maxGoStringBytes)
	if s.Limits.Memory > 0 {
		room = min(room, s.Limits.Memory/16)
	}
	if c.bytes > room {
		clear(c.slots)
		c.used, c.bytes = 0, 0
	}
	if 2*c.used >= len(c.slots) {
		c.grow()
	}
	text = strings.Clone(text)
	*c.find(hash, text) = goString{text, hash}
	c.used, c.bytes = c.used+1, c.bytes+int64(len(text))+goStringOverhead
	return text
}

// find returns the slot of text, or the empty one where it belongs.
func (c *goStrings) find(hash uint32, text string) *goString {
	for i := int(hash >> object.HashTagBits); ; i++ {
		if slot := &c.slots[i&(len(c.slots)-1)]; slot.hash == 0 || slot.hash == hash && slot.text == text {
			return slot
		}
	}
}

func (c *goStrings) grow() {
	old := c.slots
	c.slots = make([]goString, max(8, 1<<bits.Len(uint(len(old)))))
	for _, slot := range old {
		if slot.hash != 0 {
			*c.find(slot.hash, slot.text) = slot
		}
	}
}
