package object

import (
	"math/bits"
	"math/rand/v2"
	"runtime"
	"sync/atomic"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A String is followed by its bytes and then by eight zero bytes, so that strings
// are compared, hashed and copied a word at a time. Strings are not interned.
// A long one may be an AppendString instead.
type String struct {
	heap.Header
	CachedHash uint32 // 0 until needed
	Len        uint32
	Owner      UnitID // of a Shared string; another has 0, or the number that %p gave it
}

const (
	// StringData is the offset of a string's bytes.
	StringData = unsafe.Sizeof(String{})
	// MaxStringLen is the length of the longest string.
	MaxStringLen = 1<<31 - 1
	// LongString is the length beyond which machine code leaves the work on a whole
	// string to Go.
	LongString = 1024
)

// StringSize returns the size of the object for a string of n bytes.
func StringSize(n int) uintptr { return StringData + uintptr(n+15)&^7 }

func (s *String) Value() Value { return Value{uint64(heap.AddressOf(s)), TagString} }

// Text returns the string without a copy. It is valid while s is alive.
func (s *String) Text() string {
	return unsafe.String(heap.At[byte](s.holder()+StringData), s.Len)
}

// Bytes returns the memory of s, which may be written only while that is being filled.
func (s *String) Bytes() []byte {
	return unsafe.Slice(heap.At[byte](s.holder()+StringData), s.Len)
}

func (s *String) word(offset uintptr) uint64 {
	return *heap.At[uint64](heap.AddressOf(s) + StringData + offset)
}

// Equal reports whether s and t have the same bytes.
func (s *String) Equal(t *String) bool {
	return s.EqualShort(t) && (s.Len <= 8 || s.Text() == t.Text())
}

// EqualShort is Equal for an s of at most 8 bytes.
func (s *String) EqualShort(t *String) bool { return s.Len == t.Len && s.word(0) == t.word(0) }

// HashSeed and HashFactor are secret, so that scripts cannot choose colliding keys.
// Nothing that a script can see depends on them.
var (
	HashSeed   = rand.Uint64()
	HashFactor = rand.Uint64()>>2 | 1<<62 | 1
)

// Mix folds the signed 128-bit product of x and HashFactor into a word.
func Mix(x uint64) uint64 {
	hi, lo := bits.Mul64(x, HashFactor)
	return lo ^ (hi - uint64(int64(x)>>63)&HashFactor)
}

// HashTagBits is the number of low bits of a hash that hold the key's tag.
const HashTagBits = 4

// Hash returns the hash of s as a key.
func (s *String) Hash() uint32 {
	if s.CachedHash == 0 {
		s.computeHash()
	}
	return s.CachedHash
}

func (s *String) computeHash() {
	h := HashSeed + uint64(s.Len)
	for _, word := range heap.Slice[uint64](s.holder()+StringData, int(s.Len/8)) {
		h = Mix(h ^ word)
	}
	h = Mix(h ^ s.lastWord())
	s.CachedHash = uint32(h)<<HashTagBits | uint32(TagString)
}

func initString(addr uintptr, n int) *String {
	s := heap.At[String](addr)
	*s = String{Header: heap.Header{Kind: uint8(TagString)}, Len: uint32(n)}
	*heap.At[[8]byte](addr + StringData + uintptr(n)) = [8]byte{}
	return s
}

// AllocString returns a string of n bytes for the caller to fill.
func (sp *Space) AllocString(n int) *String {
	if n > MaxStringLen {
		sp.Heap.Governor.Reserve(heap.MaxObject + 1)
	}
	return initString(sp.Heap.AllocAny(StringSize(n)), n)
}

// NewString copies text into the heap.
func (sp *Space) NewString(text string) Value {
	switch len(text) {
	case 0:
		return Empty.Value()
	case 1:
		return Char(text[0])
	}
	s := sp.AllocString(len(text))
	copy(s.Bytes(), text)
	return s.Value()
}

// NewStringBytes copies b into the heap.
func (sp *Space) NewStringBytes(b []byte) Value {
	return sp.NewString(unsafe.String(unsafe.SliceData(b), len(b)))
}

// staticString writes a string that no heap owns at addr.
func staticString(addr uintptr, text string, mark heap.Mark) *String {
	s := initString(addr, len(text))
	copy(s.Bytes(), text)
	s.Mark = mark
	s.computeHash()
	return s
}

// staticSink makes memory escape, which its address alone does not.
var staticSink atomic.Pointer[uint64]

// Static returns a string that any State may use for as long as Go code holds
// the pointer, which in practice means in a package variable.
func Static(text string) *String {
	memory := make([]uint64, StringSize(len(text))/8)
	staticSink.Store(&memory[0])
	s := staticString(heap.AddressOf(&memory[0]), text, heap.Permanent)
	runtime.KeepAlive(memory)
	return s
}

// CharSize is the distance between the strings of CharTable.
const CharSize = 32

// CharTable holds the strings of one byte.
var CharTable [256 * CharSize / 8]uint64

func init() {
	for c := range 256 {
		staticString(uintptr(Char(byte(c)).Bits), string([]byte{byte(c)}), heap.Permanent)
	}
}

// Char returns the string of the byte c.
func Char(c byte) Value {
	return Value{uint64(heap.AddressOf(&CharTable) + uintptr(c)*CharSize), TagString}
}

// Empty is the string of no bytes.
var Empty = Static("")

// TypeNames holds Tag.TypeName as Lua strings. Equal names are one string.
var TypeNames = func() (names [NumTags]*String) {
	known := map[string]*String{}
	for t := range NumTags {
		if known[t.TypeName()] == nil {
			known[t.TypeName()] = Static(t.TypeName())
		}
		names[t] = known[t.TypeName()]
	}
	return names
}()
