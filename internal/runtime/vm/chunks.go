package vm

import (
	"crypto/sha256"
	"slices"
	"sync"
	"weak"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A ChunkIndex finds an Engine's Programs and modules by their code, so that a State which
// is restored runs them warm. It keeps none alive, and is safe for concurrent use.
type ChunkIndex struct {
	mu sync.Mutex
	// byName has count chunks, of which some may have gone. They are dropped when it gets to sweepAt.
	byName         map[string][]*indexedChunk
	count, sweepAt int
}

type indexedChunk struct {
	unit weak.Pointer[object.Unit]
	// digest is that of its dump. Most Engines restore nothing, so it waits until it is needed.
	digest *[sha256.Size]byte
}

// Add makes u known. Its kind must be settled, as Find goes by IsModule.
func (x *ChunkIndex) Add(u *object.Unit) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.count >= x.sweepAt {
		x.sweep()
	}
	name := u.Main.Source.Source
	x.byName[name] = append(x.byName[name], &indexedChunk{unit: weak.Make(u)})
	x.count++
}

func (x *ChunkIndex) sweep() {
	old := x.byName
	x.byName, x.count = map[string][]*indexedChunk{}, 0
	for name, list := range old {
		if list = slices.DeleteFunc(list, func(c *indexedChunk) bool { return c.unit.Value() == nil }); len(list) > 0 {
			x.byName[name] = slices.Clone(list)
			x.count += len(list)
		}
	}
	x.sweepAt = max(2*x.count, 64)
}

// Find returns a chunk of that name whose dump is the given one and that suits, or nil. It
// prefers the compiler's own, of which the optimizer knows more, and then the newest.
func (x *ChunkIndex) Find(name string, dump []byte, suits func(*object.Unit) bool) (found *object.Unit) {
	digest := sha256.Sum256(dump)
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, c := range slices.Backward(x.byName[name]) {
		u := c.unit.Value()
		if u == nil || !suits(u) {
			continue
		}
		if c.digest == nil {
			c.digest = new(sha256.Sum256(bytecode.Dump(u.Main.Source, false)))
		}
		if *c.digest == digest && !u.Main.Source.Undumped {
			return u
		} else if *c.digest == digest && found == nil {
			found = u
		}
	}
	return found
}
