package goroutine

import (
	"context"
	"sync/atomic"
)

// A Future is the result of a function that runs on its own goroutine. Once that has
// returned, the result can be had from any bubble or from none.
type Future[T any] struct {
	value T
	ready atomic.Bool
	done  chan struct{}
}

// Go starts f.
func Go[T any](f func() T) *Future[T] {
	r := &Future[T]{done: make(chan struct{})}
	go func() {
		r.value = f()
		r.ready.Store(true)
		close(r.done)
	}()
	return r
}

// Wait returns the result, or the error of ctx if that ends first.
func (r *Future[T]) Wait(ctx context.Context) (v T, err error) {
	if !r.ready.Load() {
		select {
		case <-r.done:
		case <-ctx.Done():
			return v, ctx.Err()
		}
	}
	return r.value, nil
}
