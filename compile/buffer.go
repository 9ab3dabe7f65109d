package compile

// pageLen is more than most functions have of anything.
const pageLen = 1024

// A buffer collects one list of a function. Past a page it grows without copying, so a huge
// function leaves no garbage behind, as a slice would of four times its final size.
type buffer[T any] struct {
	full []*[pageLen]T
	last []T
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
	if len(b.last) == pageLen {
		b.full, b.last = append(b.full, (*[pageLen]T)(b.last)), make([]T, 0, pageLen)
	}
	b.last = append(b.last, x)
}

// take empties b, and returns its elements with no room to spare, or nil.
func (b *buffer[T]) take() []T {
	if b.len() == 0 {
		return nil
	}
	list := make([]T, 0, b.len())
	for _, page := range b.full {
		list = append(list, page[:]...)
	}
	list = append(list, b.last...)
	b.full, b.last = nil, b.last[:0]
	return list
}
