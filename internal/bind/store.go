package bind

import (
	"runtime"
	"slices"
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// This file has the common stores that object.Space.Assign leaves, as they allocate or may move
// views. They use no decoder and no reflection. Each reports false, with the place unchanged, for
// any other case, and so for every error.

// setFieldSimply does v[key] = x for the field f, which is in v's own memory.
func (v view) setFieldSimply(f *field, key, x Value) bool {
	if f.codec.isFlat() {
		return v.fieldPlace(f, false).storeFlat(v.s, x)
	}
	return (f.codec.kind == kindString || f.codec.kind == kindInterface) && learnText(v.s, x) && v.s.Assign(v.u, key, x)
}

// learnText makes a copy of x that object.Space.Assign can store, if x is a short string.
func learnText(s *host.Isolate, x Value) bool {
	if x.Tag != object.TagString || x.Str().Len > object.MaxStoredText {
		return false
	}
	if !s.KnowsText(x) {
		s.NoteStoredText(x, storedCopy(s, x))
	}
	return true
}

// storedCopy returns a copy of the string x, which counts as stored.
func storedCopy(s *host.Isolate, x Value) string {
	var allocated host.Allocations
	text := strings.Clone(x.Str().Text())
	allocated.Add(s, unsafe.Pointer(unsafe.StringData(text)), textSize(len(text)))
	s.CountStored(&allocated)
	return text
}

// textSize is about what Go allocates for a string of n bytes.
func textSize(n int) int64 { return int64(n+7) &^ 7 }

// isFlat reports whether c is a small struct of scalars.
func (c *codec) isFlat() bool {
	return c.kind == kindStruct && c.embedded != nil && !c.atomic && c.parts == 1
}

// storeFlat assigns a view of its type, or a table of its fields, to pl, whose type isFlat.
func (pl place) storeFlat(s *host.Isolate, x Value) bool {
	var words [object.MaxEmbedded / 8]uint64
	c, size := pl.codec, int(pl.codec.typ.Size())
	value := unsafe.Slice((*byte)(unsafe.Pointer(&words)), size)
	switch b := bindingOf(x); {
	case b != nil && b.codec == c && !isAttachedCell(x.Userdata().OwnerOf()):
		viewOf(s, x).beforeRead()
		copy(value, heap.Slice[byte](x.Userdata().Addr, size))
	case x.Tag == object.TagTable && x.Table().Meta == 0:
		for key, item, at := s.Next(x.Table(), 0); !key.IsNil(); key, item, at = s.Next(x.Table(), at) {
			i := slices.IndexFunc(c.fields, func(f field) bool { return key.Tag == object.TagString && f.key.Equal(key.Str()) })
			if i < 0 || c.fields[i].codec.kind != kindScalar || !c.fields[i].codec.scalar.Store(unsafe.Add(unsafe.Pointer(&words), c.fields[i].offset), item) {
				return false
			}
		}
	default:
		return false
	}
	linked := x.Tag == object.TagUserdata && viewOf(s, x).renewLink(pl)
	if !linked {
		pl.evictViews(s)
	}
	copy(unsafe.Slice((*byte)(pl.at), size), value)
	if writeBack(s, pl.owner); x.Tag == object.TagUserdata && !linked {
		pl.attach(s, x)
	}
	return true
}

// setEntrySimply adds a key to the map v, which is not byPlace, or removes one that has a scalar.
func (v view) setEntrySimply(key, x Value) bool {
	s, class, at := v.s, v.class(), v.u.Pointer()
	if class.Map == nil || !class.Item.Writable {
		return false
	}
	k, ok := class.Map.KeyOf(key)
	if !ok {
		return false
	}
	var allocated host.Allocations
	size := v.codec.addedEntrySize()
	switch _, present := class.Map.Load(at, k); {
	case x.IsNil() && !present:
	case x.IsNil() && class.Item.Form == object.Plain:
		s.Vacate(at)
		v.account(&allocated, -size-int64(k.Len))
		v.keysChange(true)
		class.Map.Remove(at, k)
	case x.IsNil() || present:
		return false
	default:
		if learnText(s, x); !s.Accepts(&class.Item, x) {
			return false
		}
		if !s.Refill(at) {
			allocated.Add(s, at, size)
		}
		if x.Tag == object.TagString {
			size += int64(x.Str().Len)
		}
		v.account(&allocated, size+int64(k.Len))
		var text string
		if key.Tag == object.TagString {
			text = storedCopy(s, key)
			k.Word = uint64(heap.AddressOf(unsafe.StringData(text)))
		}
		v.keysChange(false)
		s.AddEntry(class, at, k, x)
		runtime.KeepAlive(text)
	}
	return true
}
