package heap

import "math/bits"

const (
	maxSpareObject = 1 << 20
	// minSpareRoom is how many bytes of spares any heap may keep.
	minSpareRoom = 5 << 20
	// maxRecentRoom bounds how many it may keep only for having been that large of late.
	maxRecentRoom = 32 << 20
	// maxSpareAge is the number of sweeps after which a size that has not been asked
	// for is no longer wanted.
	maxSpareAge = 2

	// There are classSteps sizes for each doubling, from 2^firstClassBit words on.
	classSteps, firstClassBit = 8, 8
	spareClasses              = (17-firstClassBit)*classSteps + 1
)

// spares keeps some large objects that have died for reuse, which saves Go from
// clearing and collecting them.
type spares struct {
	classes    *[spareClasses]spareClass // nil until there is a spare
	spareBytes int64
}

type spareClass struct {
	free [][]uint64
	age  int
}

// classOf returns the smallest class that holds words.
func classOf(words int) int {
	bit := bits.Len(uint(words-1)) - 1
	return (bit-firstClassBit)*classSteps + (words-1)>>(bit-3)%classSteps + 1
}

func wordsOf(class int) int {
	return (classSteps + class%classSteps) << (class/classSteps + firstClassBit - 3)
}

// takeSpare returns a spare of words or, unless tight is set, up to half as many more. If
// there is none, it returns the number of words to allocate.
func (s *spares) takeSpare(words int, tight bool) ([]uint64, int) {
	class := classOf(words)
	if s.classes == nil {
		return nil, wordsOf(class)
	}
	roomy := min(class+classSteps/2, spareClasses-1)
	if tight {
		roomy = class
	}
	for i := class; i <= roomy; i++ {
		if c := &s.classes[i]; len(c.free) > 0 {
			c.age = 0
			return s.pop(c), 0
		}
	}
	if len(s.classes[class-1].free) > 0 {
		// Objects of almost this size die young, as a string does that is appended
		// to. The next ones will be larger still.
		class = roomy
	}
	return nil, wordsOf(class)
}

func (s *spares) addSpare(memory []uint64) {
	if s.classes == nil {
		s.classes = new([spareClasses]spareClass)
	}
	c := &s.classes[classOf(len(memory))]
	c.free, c.age = append(c.free, memory), 0
	s.spareBytes += int64(cap(memory)) * 8
}

// ageSpares drops the spares that are not wanted. Each sweep calls it.
func (s *spares) ageSpares(release bool) {
	for i := 0; i < spareClasses && s.spareBytes > 0; i++ {
		c := &s.classes[i]
		if c.age++; c.age > maxSpareAge || s.spareBytes > minSpareRoom/2 && c.age > 1 {
			s.dropClass(c, release)
		}
	}
}

// dropSpares drops excess bytes of spares, or all if there are fewer, and releases their
// pages. It keeps the rest, because Go would take long to reuse those that share a page.
func (s *spares) dropSpares(excess int64) {
	keep := max(s.spareBytes-excess, 0)
	for i := spareClasses - 1; s.spareBytes > keep; i-- {
		for c := &s.classes[i]; len(c.free) > 0 && s.spareBytes > keep; {
			releasePages(s.pop(c))
		}
	}
}

func (s *spares) pop(c *spareClass) []uint64 {
	last := len(c.free) - 1
	memory := c.free[last]
	c.free[last], c.free = nil, c.free[:last]
	s.spareBytes -= int64(cap(memory)) * 8
	return memory
}

func (s *spares) dropClass(c *spareClass, release bool) {
	for len(c.free) > 0 {
		if memory := s.pop(c); release {
			releasePages(memory)
		}
	}
	c.free = nil
}
