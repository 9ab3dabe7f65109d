// Package memo caches what is compiled from short strings, such as patterns and formats.
package memo

import (
	"math/rand/v2"
	"strings"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// MaxKey is the length of the longest key that a Cache keeps.
const MaxKey = 16 << 10

const (
	buckets, ways = 1024, 4
	// maxBytes bounds what a Cache keeps alive, as no State's memory limit sees that.
	maxBytes = 4 << 20
	// entryBytes is about what an entry takes, without its key and what its value refers to.
	entryBytes = 192
	// admitEvery is how many misses it takes, on average, to displace an entry. A script that goes
	// round more keys than fit then keeps most of those that do, and makes little garbage.
	admitEvery = 32
)

// A Cache maps Lua strings to values, and forgets some when it is full. The zero Cache is empty,
// and any goroutine may use it. A hit takes no lock and writes nothing.
type Cache[T any] struct {
	slots [buckets][ways]atomic.Pointer[entry[T]]
	bytes atomic.Int64
}

type entry[T any] struct {
	hash  uint32
	bytes int32
	head  uint64 // the first word of key
	key   string
	value *T
}

func (c *Cache[T]) bucket(hash uint32) *[ways]atomic.Pointer[entry[T]] {
	return &c.slots[hash>>object.HashTagBits%buckets]
}

// Find returns the value for key, or nil.
func (c *Cache[T]) Find(key *object.String) *T {
	if key.Len > MaxKey {
		return nil
	}
	hash := key.Hash()
	bucket := c.bucket(hash)
	for i := range bucket {
		e := bucket[i].Load()
		if e != nil && e.hash == hash && e.head == key.Head() && len(e.key) == int(key.Len) && (key.Len <= 8 || e.key == key.Text()) {
			return e.value
		}
	}
	return nil
}

// Admits reports whether a key that Find has missed is worth adding this time.
func (c *Cache[T]) Admits(key *object.String) bool {
	return key.Len <= MaxKey && (c.bucket(key.Hash())[ways-1].Load() == nil && c.bytes.Load() < maxBytes*7/8 || rand.N(admitEvery) == 0)
}

// Add keeps value, which refers to size bytes of memory and none of key's.
func (c *Cache[T]) Add(key *object.String, value *T, size int) {
	if size += entryBytes + int(key.Len); key.Len > MaxKey || size > maxBytes/4 {
		return
	}
	bucket, way := c.bucket(key.Hash()), rand.N(ways)
	for i := ways - 1; i >= 0; i-- {
		if bucket[i].Load() == nil {
			way = i
		}
	}
	c.bytes.Add(int64(size))
	c.replace(&bucket[way], &entry[T]{key.Hash(), int32(size), key.Head(), strings.Clone(key.Text()), value})
	for i, start := 0, rand.N(buckets); i < buckets && c.bytes.Load() > maxBytes; i++ {
		for way := range ways {
			c.replace(&c.slots[(start+i)%buckets][way], nil)
		}
	}
}

func (c *Cache[T]) replace(slot *atomic.Pointer[entry[T]], e *entry[T]) {
	if old := slot.Swap(e); old != nil {
		c.bytes.Add(-int64(old.bytes))
	}
}
