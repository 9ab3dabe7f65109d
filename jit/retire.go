//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"weak"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A retirement releases replaced code once no State holds a vm.Epoch in which it could be
// entered. It refers to no code or Epoch, as cleanups refer to it, and as a State that waits
// for long in Go must not keep the programs of others.
type retirement struct {
	mu      sync.Mutex
	held    []uint64      // the past Epochs that have not been collected, in order
	waiting []retiredCode // in order
}

type retiredCode struct {
	lastEpoch uint64
	code      weak.Pointer[object.Code]
}

// retire ends the current Epoch. It must come after the codes have lost their places, so
// that a State which sees the next cannot find them.
func (r *retirement) retire(current *atomic.Pointer[vm.Epoch], codes []*object.Code) {
	if len(codes) == 0 {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	ended := current.Load()
	current.Store(&vm.Epoch{Number: ended.Number + 1})
	if len(r.waiting)+len(codes) > cap(r.waiting) {
		r.waiting = slices.DeleteFunc(r.waiting, func(w retiredCode) bool { return w.code.Value() == nil })
	}
	for _, c := range codes {
		r.waiting = append(r.waiting, retiredCode{ended.Number, weak.Make(c)})
	}
	r.held = append(r.held, ended.Number)
	runtime.AddCleanup(ended, r.expire, ended.Number)
}

func (r *retirement) expire(epoch uint64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	i, _ := slices.BinarySearch(r.held, epoch)
	r.held = slices.Delete(r.held, i, i+1)
	for len(r.waiting) > 0 && (len(r.held) == 0 || r.waiting[0].lastEpoch < r.held[0]) {
		if c := r.waiting[0].code.Value(); c != nil {
			c.Release()
		}
		r.waiting = r.waiting[1:]
	}
}
