package object

// A KeyCache lets machine code find a computed string key in a shape at once. It
// belongs to one State, which fills it as lookups and stores miss.
type KeyCache struct {
	Entries [1 << KeyCacheBits]KeyEntry
	// Used is set once there is an entry.
	Used bool
}

// KeyCacheBits is the number of bits in an index of a KeyCache.
const KeyCacheBits = 8

// A KeyEntry says where a shape has a key.
type KeyEntry struct {
	Key   uint64 // as CacheKey makes it
	Shape ShapeID
	// Next is KeyPresent, KeyAbsent, or for an absent key the shape that adds it.
	Next      ShapeID
	Unguarded TagSet // of the key's Field
	Offset    uint16 // of its slot
}

const (
	KeyPresent ShapeID = iota
	KeyAbsent
)

// CacheKey returns the bytes and length of a string that is shorter than a word,
// and else its address with LongKey set.
func CacheKey(s *String) uint64 {
	if s.Len < 8 {
		return s.word(0) | uint64(s.Len)<<56
	}
	return s.Value().Bits | LongKey
}

// LongKey tells an address from a short string in a CacheKey.
const LongKey = 1 << 62

// noteTransition records that key takes a table from one shape to the next.
func (c *KeyCache) noteTransition(from ShapeID, key *String, next *Shape) {
	k, f := CacheKey(key), next.Last()
	c.Entries[(k+uint64(from))*WordHashFactor>>(64-KeyCacheBits)] = KeyEntry{k, from, next.ID, TagSet(f.Unguarded.Load()), uint16(f.Slot) * ValueSize}
	c.Used = true
}

// forget must be called when strings may have been freed.
func (c *KeyCache) forget() {
	if c.Used {
		*c = KeyCache{}
	}
}
