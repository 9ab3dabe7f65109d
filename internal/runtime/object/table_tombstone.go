package object

import "hash/maphash"

// The collector lets go of a removed key that is equal by its contents, and leaves a tombstone:
// the key's hash, marked TagDead, and a fingerprint. If the key comes back it gets its old
// place, as it would have without the collection.
//
// Hashes are secret, and differ from one process to the next. So a tombstone that comes from
// a save has only its fingerprint. It is foreign: it lies in the bucket of the fingerprint
// until its key turns up. Machine code would not find it there, and must not add a key to
// such a table. It takes the table for full, since End is then held at Free.

// HasForeignTombstones is the flag of a HashPart that may have some. The bit means something
// else in a table.
const HasForeignTombstones = IsList

func equalByContents(key Value) bool { return key.Tag == TagString || ClassOf(key) != nil }

// findTombstone returns the entry that a removed key had when the collector made it a
// tombstone, or nil.
func (t *Table) findTombstone(key Value) *Entry {
	if t.Hash == 0 || !equalByContents(key) {
		return nil
	}
	dead := hashOf(key) | uint32(TagDead)
	for offset := *t.bucket(dead); offset != 0; offset = t.entryAt(offset).Next {
		if e := t.entryAt(offset); e.Hash == dead && e.Key == fingerprint(key) {
			return e
		}
	}
	if t.hash().Flags&HasForeignTombstones == 0 || key.Tag != TagString {
		return nil
	}
	link := t.findForeignTombstone(fingerprint(key))
	offset := *link
	if offset == 0 {
		return nil
	}
	e := t.entryAt(offset)
	*link = e.Next
	e.Hash, e.Next = dead, *t.bucket(dead)
	*t.bucket(dead) = offset
	return e
}

func foreignHash(fingerprint uint64) uint32 {
	return uint32(Mix(fingerprint^HashSeed))<<HashTagBits | uint32(TagDead)
}

// findForeignTombstone returns the link to the one with a fingerprint, which is 0 if there is none.
func (t *Table) findForeignTombstone(fingerprint uint64) *uint32 {
	hash := foreignHash(fingerprint)
	link := t.bucket(hash)
	for *link != 0 && (t.entryAt(*link).Hash != hash || t.entryAt(*link).Key != fingerprint) {
		link = &t.entryAt(*link).Next
	}
	return link
}

// capacityEnd returns the offset at which the room for entries really ends.
func (h *HashPart) capacityEnd() uint32 { return 8 * h.words }

// makeRoom lets one more key into a hash part that is missing, or whose Free is at its End.
func (sp *Space) makeRoom(t *Table) {
	if h := t.hash(); h != nil && h.End < h.capacityEnd() {
		h.End += uint32(EntrySize)
	} else {
		sp.rehash(t, 1)
	}
}

// holdEnd keeps machine code from adding to t if that has a foreign tombstone. It leaves room
// for the extra keys that Go is about to add.
func (t *Table) holdEnd(extra int) {
	h := t.hash()
	h.Flags, h.End = h.Flags&^HasForeignTombstones, h.capacityEnd()
	for _, e := range t.entries() {
		if e.key().Tag == TagDead && e.Hash == foreignHash(e.Key) {
			h.Flags, h.End = h.Flags|HasForeignTombstones, h.Free+uint32(extra)*uint32(EntrySize)
			return
		}
	}
}

var fingerprintSeed = maphash.MakeSeed()

// fingerprint returns what the key of a tombstone is known by, besides its hash. That alone is too
// short for a big table. Saves have the fingerprints of strings, so those must never change. A script
// that makes two collide gains only the other's place in the order.
func fingerprint(key Value) uint64 {
	if key.Tag == TagString {
		// The collector cannot stop to read all of a long string.
		const most = 256
		text := key.Str().Text()
		head := min(len(text), most)
		sum := (fnv1a(fnv1a(fnvOffset, text[:head]), text[max(len(text)-most, head):]) + uint64(len(text))) << 1
		if len(text) <= maxShapeKeyLen {
			sum |= shortKey
		}
		return sum
	}
	if u := key.Userdata(); u.Small&ByValue != 0 {
		return maphash.Comparable(fingerprintSeed, [...]uintptr{ClassOf(key).Identity, u.identity()}) << 1
	}
	return uint64(key.Userdata().ID) << 1
}

const fnvOffset, fnvPrime = 0xcbf29ce484222325, 0x100000001b3

// fnv1a goes on with the 64-bit FNV-1a hash sum. That of package fnv would allocate.
func fnv1a(sum uint64, text string) uint64 {
	for i := range len(text) {
		sum = (sum ^ uint64(text[i])) * fnvPrime
	}
	return sum
}
