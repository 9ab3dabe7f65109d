// Package memo caches what is compiled from short strings, such as patterns and formats.
package memo

import (
	"strings"
	"sync/atomic"
)

// MaxKey is the length of the longest key that a Cache keeps.
const MaxKey = 256

const buckets = 128

// A Cache holds at most 256 values. The zero Cache is empty, and any goroutine may use it.
// A hit takes no lock and writes nothing.
type Cache[T any] struct {
	slots [buckets][2]atomic.Pointer[entry[T]]
}

type entry[T any] struct {
	key   string
	value *T
}

// Get returns the value for key, from build if it is not cached. The cache does not
// retain key's memory, and build must not either. Equal keys must have one hash.
func (c *Cache[T]) Get(key string, hash uint32, build func(string) *T) *T {
	if len(key) > MaxKey {
		return build(key)
	}
	bucket := &c.slots[hash%buckets]
	newer := bucket[0].Load()
	if newer != nil && newer.key == key {
		return newer.value
	}
	if older := bucket[1].Load(); older != nil && older.key == key {
		return older.value
	}
	e := &entry[T]{strings.Clone(key), build(key)}
	bucket[1].Store(newer)
	bucket[0].Store(e)
	return e.value
}
