package compile

import "unsafe"

// pageLen is more than most functions have of anything.
const pageLen = 1024

// A buffer collects one list of a function. Past a page it grows without copying, so a huge
// function leaves no garbage behind, as a slice would of four times its final size.
type buffer[T any] struct {
	full []*[pageLen]T
	last []T
	used int // how much of last may have elements of earlier functions
}

func (b *buffer[T]) len() int { return len(b.full)*pageLen + len(b.last) }

func (b *buffer[T]) at(i int) *T {
	if page := uint(i) / pageLen; page < uint(len(b.full)) {
		return &b.full[page][uint(i)%pageLen]
	}
	return &b.last[uint(i)%pageLen]
}

// top returns the latest element.
func (b *buffer[T]) top() *T { return &b.last[len(b.last)-1] }

func (b *buffer[T]) add(x T) {
	if len(b.last) == cap(b.last) {
		b.grow()
	}
	b.last = b.last[:len(b.last)+1]
	b.last[len(b.last)-1] = x
}

func (b *buffer[T]) grow() {
	if len(b.last) == pageLen {
		b.full, b.last = append(b.full, (*[pageLen]T)(b.last)), make([]T, 0, pageLen)
	} else {
		b.last = append(make([]T, 0, max(4*len(b.last), pageLen/64)), b.last...)
	}
}

// bytes returns the size of the elements.
func (b *buffer[T]) bytes() int { return b.len() * int(unsafe.Sizeof(b.last[0])) }

// take empties b, and returns its elements with no room to spare, or nil. s is the store
// for them, or nil if they have pointers that it cannot hold.
func (b *buffer[T]) take(s *store) []T {
	if len(b.last) == 0 {
		return nil
	}
	return b.takeSome(s)
}

func (b *buffer[T]) takeSome(s *store) (list []T) {
	switch {
	case s != nil && b.full == nil:
		list = stored(s, b.last)
	default:
		list = make([]T, 0, b.len())
		for _, page := range b.full {
			list = append(list, page[:]...)
		}
		list = append(list, b.last...)
	}
	b.full, b.last, b.used = nil, b.last[:0], max(b.used, len(b.last))
	return list
}

// clear empties b, so that it refers to nothing.
func (b *buffer[T]) clear() {
	if n := max(b.used, len(b.last)); n > 0 {
		clear(b.last[:n])
		b.full, b.last, b.used = nil, b.last[:0], 0
	}
}
