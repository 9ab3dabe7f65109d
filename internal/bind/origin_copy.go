package bind

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A value that only the script has is saved as a list of its parts, by their Go names. For a
// unit that has been removed from the host's list:
//
//	Pos.X     1.5
//	Tags#     2         the length of a slice or a map
//	Tags[0]   "slow"
//	Bag{0}    "gold"    a key, whose value is Bag[0]
//	Target*   7         what the host still has, by the number of its origin
//	Note?     "[]int"   the type of the slice or map in an interface, which is Note!
//
// What is not listed is zero. So is all that scripts cannot see, or there is no such copy.

// A SavedField is a boolean, a number or a string in a copy.
type SavedField struct {
	Name  string
	Value host.Value
}

// Bounds of one copy.
const (
	// MaxSavedFields also bounds the items and entries.
	MaxSavedFields = math.MaxUint16
	maxCopyDepth   = 32
	maxCopyBytes   = 16 << 20
)

// chargeOfCopy bounds the time that the items take too, by way of the memory limit.
func chargeOfCopy(items, bytes int) int64 {
	const leastPerItem = 16
	return int64(bytes + leastPerItem*items)
}

// mayFill reports whether a save may choose the contents of a c.
func (x *typeIndex) mayFill(c *codec) bool {
	if c.kind == kindOpaque || c.kind < kindStruct {
		return false
	}
	x.update()
	return x.byName[typeName(c.typ)] == c && x.isInert(c, nil)
}

// isInert reports whether to make up a c gains nothing. outer has the types that it is in.
func (x *typeIndex) isInert(c *codec, outer []*codec) bool {
	if c == nil || c.kind < kindStruct || x.exposed[c]&fillable != 0 || slices.Contains(outer, c) {
		return true
	}
	outer = append(outer, c)
	return reflect.PointerTo(c.typ).NumMethod() == 0 && typesOf(x.s).membersOf(c) == nil && x.isInert(c.key, outer) && x.isInert(c.elem, outer) &&
		!slices.ContainsFunc(c.fields, func(f field) bool { return !x.isInert(f.codec, outer) })
}

// isLeaf reports whether a value of c's type is one SavedField.
func (c *codec) isLeaf() bool {
	return c.typ == timeType || (c.kind == kindScalar || c.kind == kindString || c.kind == kindDuration) && !c.parses && !c.unmarshals
}

// shows reports whether scripts see f, a field of the struct c.
func (c *codec) shows(f reflect.StructField) bool {
	name, _ := fieldName(f)
	shown := c.fieldAt[name]
	return f.IsExported() && shown != nil && shown.offset == f.Offset
}

// isPlain reports whether a value of c's type is no more than scripts see of it, and leads to no other.
func (c *codec) isPlain() bool {
	switch {
	case c.isLeaf():
		return true
	case c.kind == kindArray:
		return c.elem.isPlain()
	case c.kind != kindStruct:
		return false
	}
	for f := range c.typ.Fields() {
		if !c.shows(f) || !codecOf(f.Type).isPlain() {
			return false
		}
	}
	return true
}

// isSnapshot reports whether v is of memory that the host does not have, or has given away.
func (v view) isSnapshot() bool {
	owner := v.u.OwnerOf()
	switch {
	case v.codec.kind == kindSlice || v.codec.kind == kindMap:
		b := bindingOf(owner.Value())
		return b != nil && b.codec.kind == kindStruct && owner.Small&object.Copied != 0
	case owner.Small&object.IsArray != 0:
		return bindingOf(owner.User).access >= result
	case isAttachedCell(owner):
		home := bindingOf(owner.OwnerOf().Value())
		return home != nil && home.access >= result
	}
	return isOrphan(owner) || owner.Small&object.Copied != 0
}

// A copyWriter lists the parts of a value.
type copyWriter struct {
	fields       []SavedField
	items, bytes int
	types        *typeIndex
	// written has the slices and maps so far, if the whole is a result. One that is in two places would
	// come back as two, where a table in the place of the whole keeps them one.
	written map[reference]bool
	// originOf returns that of a pointer, a slice or a map, or Lost.
	originOf func(x reflect.Value) int
}

func (w *copyWriter) add(name string, v host.Value) bool {
	w.fields = append(w.fields, SavedField{name, v})
	return len(w.fields) <= MaxSavedFields
}

func fieldPath(outer, name string) string {
	if outer == "" {
		return name
	}
	return outer + "." + name
}

// write reports whether x can be saved. It goes on after a failure, so that originOf meets all that it is needed for.
func (w *copyWriter) write(name string, x reflect.Value, depth int) bool {
	c, ok := codecOf(x.Type()), true
	switch {
	case depth > maxCopyDepth || w.items > MaxSavedFields || w.bytes > maxCopyBytes:
		return false
	case c.isLeaf():
		return w.add(name, loadPlain(x))
	case c.kind == kindStruct:
		for f, part := range x.Fields() {
			ok = (c.shows(f) && w.write(fieldPath(name, f.Name), part, depth+1) || part.IsZero()) && ok
		}
		return ok
	case c.kind != kindArray && x.IsZero():
		return true
	case c.kind == kindBytes:
		return w.add(name, host.String(string(x.Bytes())))
	case c.kind == kindInterface && c.typ.NumMethod() == 0:
		switch held := x.Interface().(type) {
		case bool, int, int64, string:
			return w.add(name, loadPlain(x.Elem()))
		case float64:
			return w.add(name, host.Scalar(object.UnboxFloat(x.Interface())))
		default:
			x = reflect.ValueOf(held)
		}
	}
	if k := codecOf(x.Type()).kind; depth > 0 && (k == kindPointer || k == kindMap || k == kindSlice && x.Len() > 0) {
		if origin := w.originOf(x); origin != Lost {
			return w.add(name+"*", host.Scalar(object.Int(int64(origin))))
		}
	}
	if held := codecOf(x.Type()); c.kind == kindInterface && c.typ.NumMethod() == 0 && (held.kind == kindSlice || held.kind == kindMap) {
		return w.write(name+"!", x, depth+1) && w.types.mayFill(held) && w.add(name+"?", host.String(typeName(held.typ)))
	} else if c.kind < kindSlice || c.elem.kind == kindOpaque || c.kind != kindArray && w.isRepeated(x) {
		return false
	} else if c.kind != kindArray {
		w.items, w.bytes = w.items+x.Len(), w.bytes+x.Len()*c.bytesPerItem()
		ok = w.add(name+"#", host.Scalar(object.Int(int64(x.Len()))))
	}
	if c.kind != kindMap {
		for i := range x.Len() {
			if ok = w.write(fmt.Sprintf("%s[%d]", name, i), x.Index(i), depth+1) && ok; w.items > MaxSavedFields {
				return false
			}
		}
		return ok
	}
	for i, key := range slices.SortedFunc(x.Seq(), compareKeys) {
		ok = c.key.isLeaf() && x.MapIndex(key).IsValid() && w.write(fmt.Sprintf("%s{%d}", name, i), key, depth+1) &&
			w.write(fmt.Sprintf("%s[%d]", name, i), x.MapIndex(key), depth+1) && ok
	}
	return ok
}

// isRepeated notes the slice or map x, and reports whether it has been written before.
func (w *copyWriter) isRepeated(x reflect.Value) bool {
	if w.written == nil {
		return false
	}
	key := referenceTo(x, false)
	repeated := w.written[key]
	w.written[key] = x.Kind() == reflect.Map || x.Len() > 0
	return repeated
}

// bytesPerItem is about what an item or an entry of a c takes.
func (c *codec) bytesPerItem() int {
	if c.kind == kindMap {
		return int(c.addedEntrySize())
	}
	return int(c.elem.typ.Size())
}

// copyOrigin returns the origin that has the contents of x, if a save may.
func (x *typeIndex) copyOrigin(v reflect.Value, writable, isResult bool, originOf func(reflect.Value) int) (Origin, bool) {
	w := copyWriter{types: x, originOf: originOf}
	if isResult {
		w.written = map[reference]bool{}
	}
	if !x.mayFill(codecOf(v.Type())) || !w.write("", v, 0) {
		return Origin{}, false
	}
	return Origin{Kind: OriginCopy, Name: typeName(v.Type()), Writable: writable, Fields: w.fields, Charge: chargeOfCopy(w.items, w.bytes)}, true
}

// A copyReader fills in a value. A part that the type has gained stays zero, and one that it has lost is dropped.
type copyReader struct {
	s            *host.Isolate
	types        *typeIndex
	fields       map[string]host.Value
	earlier      []Value
	writable     bool
	items, bytes int
}

func (r *copyReader) read(name string, x reflect.Value, depth int) error {
	c := codecOf(x.Type())
	misfit := func() error {
		return fmt.Errorf("its field %.200s is now a %s, which cannot hold the value", name, c.name())
	}
	if depth > maxCopyDepth {
		return ErrOrigin
	} else if v, ok := r.fields[name]; ok {
		if !(c.isLeaf() || c.kind == kindBytes || c.kind == kindInterface) || !storePlain(x, v) {
			return misfit()
		}
		return nil
	} else if v, ok := r.fields[name+"*"]; ok {
		if v.Tag() != object.TagInt || v.Scalar().Bits >= uint64(len(r.earlier)) {
			return ErrOrigin
		}
		d, target := newDecoder(r.s), r.earlier[v.Scalar().Bits]
		if d.storing = r.writable; bindingOf(target) == nil || d.decode(c, target, x.Addr().UnsafePointer()) != nil {
			return misfit()
		}
		return nil
	} else if v, ok := r.fields[name+"?"]; ok {
		held, _ := r.types.find(v.Text())
		if c.kind != kindInterface || c.typ.NumMethod() > 0 || held == nil || held.kind != kindSlice && held.kind != kindMap || !r.types.mayFill(held) {
			return misfit()
		}
		part := reflect.New(held.typ).Elem()
		err := r.read(name+"!", part, depth+1)
		x.Set(part)
		return err
	}
	switch {
	case c.kind == kindStruct && !c.isLeaf():
		for f, part := range x.Fields() {
			if !c.shows(f) {
				continue
			} else if err := r.read(fieldPath(name, f.Name), part, depth+1); err != nil {
				return err
			}
		}
	case c.kind >= kindSlice && c.elem.kind != kindOpaque:
		return r.readItems(name, c, x, depth)
	}
	return nil
}

func (r *copyReader) readItems(name string, c *codec, x reflect.Value, depth int) (err error) {
	n := x.Len()
	if length, ok := r.fields[name+"#"]; ok && c.kind != kindArray {
		if n = int(length.Scalar().Int()); length.Tag() != object.TagInt || length.Scalar().Bits > MaxSavedFields {
			return ErrOrigin
		} else if r.items, r.bytes = r.items+n, r.bytes+n*c.bytesPerItem(); r.items > MaxSavedFields || r.bytes > maxCopyBytes {
			return ErrOrigin
		} else if c.kind == kindSlice {
			x.Set(reflect.MakeSlice(c.typ, n, n))
		} else if x.Set(reflect.MakeMap(c.typ)); n > 0 && !c.key.isLeaf() {
			return ErrOrigin
		}
	}
	for i := 0; i < n && err == nil; i++ {
		if c.kind != kindMap {
			err = r.read(fmt.Sprintf("%s[%d]", name, i), x.Index(i), depth+1)
			continue
		}
		key, v := reflect.New(c.key.typ).Elem(), reflect.New(c.elem.typ).Elem()
		err = cmp.Or(r.read(fmt.Sprintf("%s{%d}", name, i), key, depth+1), r.read(fmt.Sprintf("%s[%d]", name, i), v, depth+1))
		x.SetMapIndex(key, v)
	}
	return err
}

var errCannotMake = errors.New("scripts cannot make one of that type")

// reviveCopy takes the values of the origins before o.
func (x *typeIndex) reviveCopy(o *Origin, earlier []Value) (Value, error) {
	c, err := x.find(o.Name)
	if err != nil {
		return object.Nil, err
	} else if !x.mayFill(c) {
		return object.Nil, errCannotMake
	}
	x.s.Reserve(int64(c.typ.Size()))
	p := c.alloc()
	r := copyReader{s: x.s, types: x, fields: map[string]host.Value{}, earlier: earlier, writable: o.Writable && x.exposed[c]&changeable != 0 && !c.atomic}
	for _, f := range o.Fields {
		r.fields[f.Name] = f.Value
	}
	if err := r.read("", c.valueAt(p), 0); err != nil {
		return object.Nil, err
	}
	x.s.Charge(chargeOfCopy(r.items, r.bytes))
	m := mode(0)
	if r.writable {
		m = writable
	} else if c.kind != kindSlice && c.kind != kindMap { // those would pass for the host's in the next save
		return c.toLua(x.s, p, detached), nil
	}
	return c.viewAt(x.s, p, newCell(x.s, &cell{codec: c, memory: p}).Address(), m), nil
}

// A time is text: its seconds since 1970, its nanoseconds, its offset in seconds, the name of its
// zone at that moment, and the name of its Location.
const timeFormat = "%d %d %d %q %q"

func loadPlain(x reflect.Value) host.Value {
	switch {
	case x.CanInt():
		return host.Scalar(object.Int(x.Int()))
	case x.CanUint():
		return host.Scalar(object.Int(int64(x.Uint())))
	case x.CanFloat():
		return host.Scalar(object.Float(x.Float()))
	case x.Kind() == reflect.Bool:
		return host.Scalar(object.Bool(x.Bool()))
	case x.Kind() == reflect.String:
		return host.String(x.String())
	}
	t := x.Interface().(time.Time)
	zone, offset := t.Zone()
	return host.String(fmt.Sprintf(timeFormat, t.Unix(), t.Nanosecond(), offset, zone, t.Location().String()))
}

func storePlain(x reflect.Value, v host.Value) bool {
	switch n, tag := v.Scalar(), v.Tag(); {
	case x.CanInt() && tag == object.TagInt && !x.OverflowInt(n.Int()):
		x.SetInt(n.Int())
	case x.CanUint() && tag == object.TagInt && !x.OverflowUint(n.Bits):
		x.SetUint(n.Bits)
	case x.CanFloat() && n.IsNumber():
		x.SetFloat(n.AsFloat())
	case x.Kind() == reflect.Bool && (n == object.True || n == object.False):
		x.SetBool(n.Truthy())
	case x.Kind() == reflect.String && tag == object.TagString:
		x.SetString(v.Text())
	case x.Kind() == reflect.Slice && tag == object.TagString:
		x.SetBytes([]byte(v.Text()))
	case x.Kind() == reflect.Interface && x.NumMethod() == 0 && tag != object.TagNil:
		x.Set(reflect.ValueOf(heldPlain(v)))
	case x.Type() == timeType:
		t, ok := parseSavedTime(v.Text())
		x.Set(reflect.ValueOf(t))
		return ok
	default:
		return false
	}
	return true
}

// heldPlain returns what an interface holds if a script stores v.
func heldPlain(v host.Value) any {
	switch v.Tag() {
	case object.TagString:
		return v.Text()
	case object.TagInt:
		return v.Scalar().Int()
	case object.TagFloat:
		return object.BoxFloat(v.Scalar().Float())
	}
	return v.Scalar().Truthy()
}

func parseSavedTime(text string) (time.Time, bool) {
	var seconds, nanoseconds int64
	var offset int
	var zone, name string
	if _, err := fmt.Sscanf(text, timeFormat, &seconds, &nanoseconds, &offset, &zone, &name); err != nil {
		return time.Time{}, false
	}
	t := time.Unix(seconds, nanoseconds)
	// The Location knows of daylight saving time, if this machine has it and agrees about this moment.
	if location, err := time.LoadLocation(name); err == nil {
		if hereZone, hereOffset := t.In(location).Zone(); hereZone == zone && hereOffset == offset {
			return t.In(location), true
		}
	}
	return t.In(time.FixedZone(zone, offset)), true
}
