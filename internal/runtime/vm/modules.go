package vm

import (
	"container/list"
	"runtime"
	"sync"
	"weak"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A ModuleCache lets the States of an Engine share the Unit of a module, and so its
// feedback and machine code. It is safe for concurrent use.
//
// It finds every such Unit that is alive, and keeps the most recently used ones alive. The
// first makes a State's memory independent of the second: a State that requires a module
// again always gets the Unit that it has pinned, and so never pays for two.
type ModuleCache struct {
	mu sync.Mutex
	// index is apart from recent because the cleanups of units refer to it. If it led to
	// a Unit, that would outlive the Engine.
	index  *sync.Map // from ModuleKey to *moduleEntry
	recent list.List // of *object.Unit, the latest first
	places map[*object.Unit]*list.Element
	size   int64 // of the units in recent
}

// keptModules bounds the Size of the modules that a cache keeps for no State.
const keptModules = 32 << 20

// maxKeptModules bounds their number, as each also holds some of the Engine's shapes.
const maxKeptModules = 1 << 10

// A ModuleKey is all that a compiled module depends on.
type ModuleKey struct {
	Name, Text string
	// UpvaluesMutable is set for a State that can change captured variables from outside.
	// That slows a Unit for good, so such States share only with each other.
	UpvaluesMutable bool
}

// A Module is a linked chunk, with the Work that compiling it was charged as.
type Module struct {
	Unit *object.Unit
	Work int
}

type moduleEntry struct {
	unit weak.Pointer[object.Unit]
	work int
}

// Find returns the module for key, if there is one. It does not keep key's strings.
func (c *ModuleCache) Find(key ModuleKey) (Module, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.find(key)
}

func (c *ModuleCache) find(key ModuleKey) (m Module, ok bool) {
	if c.index == nil {
		c.index, c.places = new(sync.Map), map[*object.Unit]*list.Element{}
	}
	if found, known := c.index.Load(key); known {
		entry := found.(*moduleEntry)
		if m = (Module{entry.unit.Value(), entry.work}); m.Unit != nil {
			c.keep(m.Unit)
		}
	}
	return m, m.Unit != nil
}

// Add returns the module for key: m, which no State has used yet, unless another State
// has been quicker.
func (c *ModuleCache) Add(key ModuleKey, m Module) Module {
	c.mu.Lock()
	defer c.mu.Unlock()
	if first, ok := c.find(key); ok {
		return first
	}
	m.Unit.IsModule = true
	index, entry := c.index, &moduleEntry{weak.Make(m.Unit), m.Work}
	index.Store(key, entry)
	runtime.AddCleanup(m.Unit, func(key ModuleKey) { index.CompareAndDelete(key, entry) }, key)
	c.keep(m.Unit)
	return m
}

// keep makes u the most recently used, and lets go of the least to make room.
func (c *ModuleCache) keep(u *object.Unit) {
	if place := c.places[u]; place != nil {
		c.recent.MoveToFront(place)
		return
	}
	if u.Size > keptModules {
		return
	}
	c.places[u] = c.recent.PushFront(u)
	for c.size += u.Size; c.size > keptModules || c.recent.Len() > maxKeptModules; {
		oldest := c.recent.Remove(c.recent.Back()).(*object.Unit)
		delete(c.places, oldest)
		c.size -= oldest.Size
	}
}
