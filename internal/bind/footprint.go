package bind

import (
	"math"
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A result of a Go function is charged once, when the State first sees it, for the memory
// that it holds. Nothing tells whether that was made for the script or was the host's
// already. A list of pointers is most often a query of what the host has, so the values
// behind them are not charged yet: their size is unverified. When that adds up, a recount finds
// how many of those values are distinct, and charges for each once.

// A footprint is estimated from a few items of each slice, down to a few levels. The order
// of a map differs from run to run, so all its entries are looked at, or none.
const (
	footprintDepth, footprintSamples = 4, 8
	smallMap                         = 256
)

// chargeResult charges the new view u of the value at p, a result of the type c.
func (c *codec) chargeResult(s *host.Isolate, u *object.Userdata, p unsafe.Pointer) {
	var size, unverified int64
	b := converterOf(s)
	switch {
	case c.kind == kindMap:
		if x := c.mapAt(*(*unsafe.Pointer)(p)); x.Len() > smallMap && c.elem.mayHoldMore() || c.elem.kind == kindPointer {
			size, unverified = int64(x.Len())*c.entrySize(), c.sampleEntries(x)
		} else {
			size = c.footprint(p, footprintDepth)
		}
	case c.kind == kindSlice && c.elem.kind == kindPointer:
		header := (*object.SliceHeader)(p)
		size = header.Len * int64(c.elem.typ.Size())
		unverified = b.estimateTargets(c, header)
		s.AddPressure(unverified) // or dead lists could keep much alive between two collections
	case c.kind == kindSlice:
		size = c.footprint(p, footprintDepth)
	case u.Small&object.Copied != 0:
		size = int64(c.typ.Size()) + c.chargeShared(s, u, p)
	default:
		size = b.estimateTarget(c, p)
	}
	s.Reserve(size)
	s.Enlarge(u.Go, size)
	if unverified > 0 && s.Limits.Memory > 0 && u.Key != 0 {
		if u.Aux, b.unverified = unverified, b.unverified+unverified; b.unverified > s.Limits.Memory/4 {
			b.recount(s)
		}
	}
}

// An estimate stands in for most footprints of one type behind a pointer. A query returns
// thousands of those, and to look into their maps takes a hundred times as long as the call. So
// while that finds little, it is done for one result in resamplePeriod. For the others only the
// lengths in the value itself are read, and what lies deeper is taken to be as it was.
type estimate struct {
	codec *codec
	deep  int64
	// skips is how many more results may go without a footprint.
	skips int
}

const resamplePeriod, smallFootprint = 1024, 1 << 10

// estimateOf returns the State's estimate for c. It has room for a few types.
func (b *Converter) estimateOf(c *codec) *estimate {
	if b.estimates == nil {
		b.estimates = new([8]estimate)
	}
	for i := range b.estimates {
		if e := &b.estimates[i]; e.codec == c {
			return e
		}
	}
	copy(b.estimates[1:], b.estimates[:])
	b.estimates[0] = estimate{codec: c}
	return &b.estimates[0]
}

// learn takes a footprint, and that of the lengths alone.
func (e *estimate) learn(whole, shallow int64) {
	if e.deep, e.skips = whole-shallow, 0; max(e.deep, -e.deep) < smallFootprint {
		e.skips = resamplePeriod
	}
}

// estimateTarget returns about what the value at p, of the type c, takes and holds.
func (b *Converter) estimateTarget(c *codec, p unsafe.Pointer) int64 {
	size := int64(c.typ.Size())
	if !c.grows {
		return size
	}
	e, shallow := b.estimateOf(c), c.footprint(p, 1)
	if e.skips--; e.skips < 0 {
		e.learn(c.footprint(p, footprintDepth), shallow)
	}
	return size + shallow + e.deep
}

// estimateTargets is estimateTarget for all that a slice of pointers, of the type c, points to.
func (b *Converter) estimateTargets(c *codec, list *object.SliceHeader) int64 {
	if list.Len == 0 {
		return 0
	}
	e, items := b.estimateOf(c), unsafe.Slice((*unsafe.Pointer)(list.Data), list.Len)
	e.skips--
	shallow := c.elem.itemFootprint(unsafe.Pointer(&items[max(e.skips, 0)%len(items)]), 1)
	if e.skips < 0 || len(items) > smallMap {
		e.learn((c.footprint(unsafe.Pointer(list), footprintDepth)/list.Len)-int64(c.elem.typ.Size()), shallow)
	}
	return list.Len * max(shallow+e.deep, 0)
}

// sharedClass is that of an object that stands for the memory behind a field of a result.
var sharedClass = object.NewClass("shared", nil)

// chargeShared returns the footprint of u, a copy of a struct at p, less that of its large
// fields. Other copies may share those, so each is charged to an object that all of them keep.
func (c *codec) chargeShared(s *host.Isolate, u *object.Userdata, p unsafe.Pointer) int64 {
	const large = 4 << 10
	size := c.footprint(p, footprintDepth)
	for i := 0; i < len(c.fields) && size >= large; i++ {
		f := &c.fields[i]
		if len(f.embeddings) > 0 || f.codec.kind == kindStruct || f.codec.kind == kindArray {
			continue
		}
		part := f.codec.footprint(unsafe.Add(p, f.offset), footprintDepth)
		if part < large {
			continue
		}
		data := *(*unsafe.Pointer)(unsafe.Add(p, f.offset)) // of a string, a slice or a map
		shared, _ := s.FindView(sharedClass, uintptr(data))
		if shared == nil {
			s.Reserve(part)
			shared = s.NewView(sharedClass, data, 0, part)
			s.Register(shared, uintptr(data))
		}
		if size -= part; u.User.IsNil() {
			u.User = s.NewTable(1, 0).Value()
		}
		s.SetInt(u.User.Table(), int64(u.User.Table().Len)+1, shared.Value())
	}
	return size
}

func (c *codec) addressOf(x reflect.Value) unsafe.Pointer {
	if x.CanAddr() {
		return x.Addr().UnsafePointer()
	}
	return c.copyOf(x)
}

func (c *codec) mayHoldMore() bool {
	return c.grows || c.kind == kindPointer || c.kind == kindInterface
}

// sampleEntries estimates what the entries of the map x hold, from the first that Go yields.
func (c *codec) sampleEntries(x reflect.Value) int64 {
	size, seen := int64(0), int64(0)
	for it := x.MapRange(); seen < footprintSamples && it.Next(); seen++ {
		size += c.entryFootprint(it, footprintDepth-1)
	}
	return size / max(seen, 1) * int64(x.Len())
}

func (c *codec) entryFootprint(it *reflect.MapIter, depth int) int64 {
	return c.key.itemFootprint(c.key.copyOf(it.Key()), depth) + c.elem.itemFootprint(c.elem.copyOf(it.Value()), depth)
}

// recount charges for what is unverified. The Aux of a result has those bytes, or -1 once
// it has been counted.
func (b *Converter) recount(s *host.Isolate) {
	var counted, unverified []view
	b.unverified = 0
	for _, u := range s.ViewsBetween(1, math.MaxUint) {
		if v := (view{bindingOf(u.Value()), s, u}); v.binding != nil && u.Aux > 0 {
			unverified, b.unverified = append(unverified, v), b.unverified+u.Aux
		} else if v.binding != nil && u.Aux < 0 {
			counted = append(counted, v)
		}
	}
	if b.unverified < s.Limits.Memory/8 { // the rest has been collected
		return
	}
	b.unverified = 0
	seen := map[uintptr]struct{}{}
	for _, v := range append(counted, unverified...) {
		var size int64
		x, elem := v.value(), v.codec.elem
		s.AddWork(x.Len() * object.LongString) // a helper may get here, and must raise no error
		for _, item := range x.Seq2() {
			if elem.kind == kindPointer {
				if _, known := seen[item.Pointer()]; known {
					continue
				}
				seen[item.Pointer()] = struct{}{}
			}
			if v.u.Aux > 0 {
				size += elem.itemFootprint(elem.addressOf(item), footprintDepth)
			}
		}
		if v.u.Aux > 0 {
			s.Barrier(&v.u.Header)
			v.u.Aux = -1
			s.Enlarge(v.u.Go, size)
		}
	}
}

// footprint estimates the bytes that the value at p holds outside itself, as far
// as a script can see. It follows a pointer only from a slice or a map, as one in
// a struct more often leads to something older than to a part of it.
func (c *codec) footprint(p unsafe.Pointer, depth int) (size int64) {
	if !c.grows || depth == 0 {
		return 0
	}
	switch c.kind {
	case kindString, kindBytes, kindJSON, kindNumber:
		return int64(len(*(*string)(p))) // a slice starts as a string does
	case kindStruct:
		for _, f := range c.growing {
			size += f.codec.footprint(unsafe.Add(p, f.offset), depth)
		}
		return size
	case kindMap:
		x, most := c.mapAt(*(*unsafe.Pointer)(p)), 2*footprintSamples
		if depth == footprintDepth {
			most = smallMap
		}
		n := x.Len()
		if depth > 1 && n <= most && (c.key.grows || c.elem.mayHoldMore()) {
			for it := x.MapRange(); it.Next(); {
				size += c.entryFootprint(it, depth-1)
			}
		}
		return size + int64(n)*c.entrySize()
	}
	var n, own int64
	stride := int64(c.elem.typ.Size())
	if c.kind == kindSlice {
		header := (*object.SliceHeader)(p)
		p, n, own = header.Data, header.Len, header.Len*stride
	} else {
		n = int64(c.typ.Len())
	}
	if depth == 1 || n == 0 || !c.elem.mayHoldMore() {
		return own
	}
	seen := min(n, footprintSamples)
	for i := range seen {
		size += c.elem.itemFootprint(unsafe.Add(p, i*(n/seen)*stride), depth-1)
	}
	return own + size/seen*n
}

// growingFields returns the fields that the footprint of the struct c counts.
func (c *codec) growingFields() (list []part) {
	for _, f := range c.fields {
		if len(f.embeddings) == 0 && !f.flattened && f.codec.holds(growingKinds...) {
			list = append(list, part{f.offset, f.codec})
		}
	}
	return list
}

var growingKinds = []kind{kindString, kindNumber, kindBytes, kindJSON, kindSlice, kindMap}

func (c *codec) itemFootprint(p unsafe.Pointer, depth int) int64 {
	switch {
	case depth == 0 || c.kind != kindPointer && c.kind != kindInterface || *(*unsafe.Pointer)(p) == nil:
	case c.kind == kindPointer:
		return int64(c.elem.typ.Size()) + c.elem.footprint(*(*unsafe.Pointer)(p), depth)
	default:
		x := c.valueAt(p).Elem()
		held := codecOf(x.Type())
		return int64(held.typ.Size()) + held.itemFootprint(held.copyOf(x), depth)
	}
	return c.footprint(p, depth)
}

// entrySize is about what an entry of a map takes, with the room around it.
func (c *codec) entrySize() int64 { return 2 * int64(c.key.typ.Size()+c.elem.typ.Size()+1) }
