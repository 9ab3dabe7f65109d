package object

import (
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A Go map is reached without reflection by taking it for another type of map, whose keys and
// values have the same sizes and have pointers in the same places. A map[Color]*Unit, with
// Color an int8, is used as a map[uint8]unsafe.Pointer. Go hashes and lays out the two alike.

// A MapType is the part of a Class for a map whose keys are strings or integers.
type MapType struct {
	// Key is the type of the keys, or NoScalar for strings.
	Key Scalar
	// Answers says that the metamethods have a value for a key that the map lacks.
	Answers bool
	// SlotSize is the size of a key with its value, and ValueOffset where that has the value.
	SlotSize, ValueOffset uintptr

	entries entries
}

// A MapKey is an integer, or the address and the length of a string.
type MapKey struct{ Word, Len uint64 }

// entries has the operations on maps of one layout.
type entries interface {
	load(m unsafe.Pointer, k MapKey) (Words, bool)
	replace(sp *Space, item *Place, m unsafe.Pointer, k MapKey, key, v Value) bool
	add(sp *Space, item *Place, m unsafe.Pointer, k MapKey, v Value)
	remove(m unsafe.Pointer, k MapKey)
	appendKeys(keys []MapKey, m unsafe.Pointer) []MapKey
}

// NewMapType returns the MapType for the given keys and values, or nil if there is none.
func NewMapType(key Scalar, item *Place) *MapType {
	switch {
	case key == NoScalar:
		return mapTypeFor[string](key, item)
	case key == GoBool || key >= GoFloat32:
		return nil
	case key.Size() == 1:
		return mapTypeFor[uint8](key, item)
	case key.Size() == 2:
		return mapTypeFor[uint16](key, item)
	case key.Size() == 4:
		return mapTypeFor[uint32](key, item)
	}
	return mapTypeFor[uint64](key, item)
}

func mapTypeFor[K comparable](key Scalar, item *Place) *MapType {
	switch size := item.Size(); {
	case item.Form == Text:
		return mapOf[K, string]{}.describe(key)
	case item.Form == Pointer || item.Form == Map:
		return mapOf[K, unsafe.Pointer]{}.describe(key)
	case item.Form == Interface:
		return mapOf[K, any]{}.describe(key)
	case item.Form != Plain:
		return nil
	case size == 1:
		return mapOf[K, uint8]{}.describe(key)
	case size == 2:
		return mapOf[K, uint16]{}.describe(key)
	case size == 4:
		return mapOf[K, uint32]{}.describe(key)
	}
	return mapOf[K, uint64]{}.describe(key)
}

// Load returns a copy of the value that the map m has at k.
func (t *MapType) Load(m unsafe.Pointer, k MapKey) (Words, bool) { return t.entries.load(m, k) }

// Remove deletes the entry that m has at k.
func (t *MapType) Remove(m unsafe.Pointer, k MapKey) { t.entries.remove(m, k) }

// AppendKeys appends the keys of m, in Go's order. Strings last as long as m has them.
func (t *MapType) AppendKeys(keys []MapKey, m unsafe.Pointer) []MapKey {
	if !KnowsSmallMaps || m == nil || *(*uintptr)(unsafe.Add(m, MapTablesOffset)) != 0 {
		return t.entries.appendKeys(keys, m)
	}
	// For so few keys, most of the time would go to starting Go's iterator.
	group := *(*unsafe.Pointer)(unsafe.Add(m, MapGroupOffset))
	for i := uintptr(0); group != nil && i < SmallMapSlots; i++ {
		if *(*byte)(unsafe.Add(group, i))&SlotIsFree != 0 {
			continue
		}
		var k MapKey
		if slot := unsafe.Add(group, SmallMapSlots+i*t.SlotSize); t.Key == NoScalar {
			k = *(*MapKey)(slot)
		} else {
			copy(bytesOf(&k), unsafe.Slice((*byte)(slot), t.Key.Size()))
		}
		keys = append(keys, k)
	}
	return keys
}

// Text returns the string that k is.
func (k MapKey) Text() string { return unsafe.String(heap.At[byte](uintptr(k.Word)), k.Len) }

// KeyOf returns key as the map has it, unless it is of another type or would take steps to hash.
func (t *MapType) KeyOf(key Value) (k MapKey, ok bool) {
	if t.Key != NoScalar {
		return k, key.Tag == TagInt && t.Key.Store(unsafe.Pointer(&k.Word), key)
	} else if key.Tag != TagString || key.Str().Len > LongString {
		return k, false
	}
	return MapKey{uint64(key.Str().holder() + StringData), uint64(key.Str().Len)}, true
}

// mapAt returns the map whose pointer is m.
func mapAt[K comparable, V any](m unsafe.Pointer) map[K]V { return *(*map[K]V)(unsafe.Pointer(&m)) }

type mapOf[K comparable, V any] struct{}

func (mapOf[K, V]) describe(key Scalar) *MapType {
	var slot struct {
		key   K
		value V
	}
	return &MapType{Key: key, SlotSize: unsafe.Sizeof(slot), ValueOffset: unsafe.Offsetof(slot.value), entries: mapOf[K, V]{}}
}

func (mapOf[K, V]) load(m unsafe.Pointer, k MapKey) (words Words, ok bool) {
	x, ok := mapAt[K, V](m)[*(*K)(unsafe.Pointer(&k))]
	copy(bytesOf(&words), bytesOf(&x))
	return words, ok
}

func (mapOf[K, V]) replace(sp *Space, item *Place, m unsafe.Pointer, k MapKey, key, v Value) bool {
	goKey := *(*K)(unsafe.Pointer(&k))
	x, ok := mapAt[K, V](m)[goKey]
	if !ok || !sp.StorePlace(item, unsafe.Pointer(&x), v) {
		return false
	}
	// Go replaces a string key along with its value, so that must not be in the State's heap.
	if key.Tag == TagString {
		text, known := sp.storedKeys.find(key)
		if !known {
			text = strings.Clone(key.Str().Text())
			sp.storedKeys.add(key.Str(), text)
		}
		*(*string)(unsafe.Pointer(&goKey)) = text
	}
	mapAt[K, V](m)[goKey] = x
	return true
}

func (mapOf[K, V]) add(sp *Space, item *Place, m unsafe.Pointer, k MapKey, v Value) {
	var x V
	sp.StorePlace(item, unsafe.Pointer(&x), v)
	mapAt[K, V](m)[*(*K)(unsafe.Pointer(&k))] = x
}

func (mapOf[K, V]) remove(m unsafe.Pointer, k MapKey) {
	delete(mapAt[K, V](m), *(*K)(unsafe.Pointer(&k)))
}

func (mapOf[K, V]) appendKeys(keys []MapKey, m unsafe.Pointer) []MapKey {
	for key := range mapAt[K, V](m) {
		var k MapKey
		copy(bytesOf(&k), bytesOf(&key))
		keys = append(keys, k)
	}
	return keys
}

func bytesOf[T any](p *T) []byte { return unsafe.Slice((*byte)(unsafe.Pointer(p)), unsafe.Sizeof(*p)) }

// A map of up to SmallMapSlots entries has them in one group: a control byte for each slot, and
// then the slots. Machine code searches that itself if KnowsSmallMaps, which needs no hash.
const (
	// MapLenOffset is where a map has its length, in every release: compiled Go reads it there.
	MapLenOffset = 0
	// A map is small if the word at MapTablesOffset is 0. Unless it is empty, it then has the
	// address of its group at MapGroupOffset.
	MapGroupOffset, MapTablesOffset = 16, 24

	SmallMapSlots = 8
	// SlotIsFree is a bit of a control byte.
	SlotIsFree = 0x80
)
