// Package arena hands out memory that is given back all at once. Compiling counts
// as running time, and without arenas most of it is Go's allocator and collector.
package arena

import "sync"

const chunkLen = 256

// A Pool holds the chunks that no Arena is using. It must not be copied.
type Pool[T any] struct{ chunks sync.Pool }

// An Arena allocates zeroed values of one type.
type Arena[T any] struct {
	Pool *Pool[T]

	used []*[chunkLen]T
	free []T
}

// New returns a pointer to a zero value.
func (a *Arena[T]) New() *T { return &a.Make(1)[0] }

// Make returns n zero values, with no spare capacity.
func (a *Arena[T]) Make(n int) []T {
	if n > len(a.free) {
		if n > chunkLen/2 {
			return make([]T, n)
		}
		chunk, _ := a.Pool.chunks.Get().(*[chunkLen]T)
		if chunk == nil {
			chunk = new([chunkLen]T)
		}
		a.used, a.free = append(a.used, chunk), chunk[:]
	}
	s := a.free[:n:n]
	a.free = a.free[n:]
	return s
}

// Clone returns a copy of s.
func (a *Arena[T]) Clone(s []T) []T {
	c := a.Make(len(s))
	copy(c, s)
	return c
}

// Release takes back all that a has handed out, which must not be used again.
func (a *Arena[T]) Release() {
	for i, chunk := range a.used {
		if i == len(a.used)-1 {
			clear(chunk[:chunkLen-len(a.free)])
		} else {
			clear(chunk[:])
		}
		a.Pool.chunks.Put(chunk)
	}
	a.used, a.free = nil, nil
}
