package bind

import (
	"cmp"
	"iter"
	"reflect"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

func (d *decoder) fromTable(c *codec, t *object.Table, p unsafe.Pointer) *mismatch {
	if m := d.enter(t); m != nil {
		return m
	}
	defer d.leave()
	switch c.kind {
	case kindStruct:
		return d.toStruct(c, t, p)
	case kindMap:
		return d.toMap(c, t, p)
	}
	return d.toList(c, t, p)
}

func (d *decoder) toList(c *codec, t *object.Table, p unsafe.Pointer) *mismatch {
	for key := range d.s.Pairs(t) {
		if !isIndex(t, key) {
			return mismatchf("want %s, got a table with the key %s", c.name(), literal(key)).at(t, key)
		}
	}
	n, stride := int(t.Len), c.elem.typ.Size()
	d.spend(int64(n / 4))
	if c.kind == kindSlice {
		d.charge(int64(n) * int64(stride))
		items := reflect.MakeSlice(c.typ, n, n)
		c.valueAt(p).Set(items)
		if p = items.UnsafePointer(); c.elem.kind == kindInterface {
			d.made(p, int64(n)*int64(stride)) // about what the values behind them take
		}
		d.made(p, int64(n)*int64(stride))
	} else if n != c.typ.Len() {
		return mismatchf("want %s, got %d items", c.name(), n).in(t)
	}
	for i, v := range t.Items() {
		if m := d.decode(c.elem, v, unsafe.Add(p, uintptr(i)*stride)); m != nil {
			return m.under(t, object.Int(int64(i+1)))
		}
	}
	return nil
}

func (d *decoder) toMap(c *codec, t *object.Table, p unsafe.Pointer) *mismatch {
	const emptyMapSize = 256
	d.charge(emptyMapSize)
	to := reflect.MakeMap(c.typ)
	c.valueAt(p).Set(to)
	d.made(to.UnsafePointer(), emptyMapSize)
	key, elem := reflect.New(c.key.typ), reflect.New(c.elem.typ)
	for k, v := range d.s.Pairs(t) {
		d.spend(1)
		d.charge(c.entrySize())
		d.made(to.UnsafePointer(), c.entrySize())
		key.Elem().SetZero()
		elem.Elem().SetZero()
		if m := d.toKey(c, k, key); m != nil {
			return m.at(t, k)
		}
		if d.storing && isMetamethod(k, v) { // t is about to be emptied, and metamethods are read raw
			return mismatchf("cannot store a table that has the metamethod %s (store a copy without it)", literal(k)).in(t)
		}
		if m := d.decode(c.elem, v, elem.UnsafePointer()); m != nil {
			return m.under(t, k)
		}
		before := to.Len()
		if to.SetMapIndex(key.Elem(), elem.Elem()); to.Len() == before {
			return mismatchf("bad key: %s is the same %s as another key", literal(k), c.key.name()).at(t, k)
		}
	}
	return nil
}

func isMetamethod(key, v Value) bool {
	if key.Tag != object.TagString || v.Tag != object.TagFunction && (v.Tag != object.TagTable || key.Str().Text() != "__index") {
		return false
	}
	return slices.ContainsFunc(hostEvents, func(e object.Event) bool { return e.Key().Equal(key.Str()) })
}

// toKey converts k into the key of the map c that p points to.
func (d *decoder) toKey(c *codec, k Value, p reflect.Value) *mismatch {
	if m := d.decode(c.key, k, p.UnsafePointer()); m != nil {
		m.problem = "bad key: " + m.problem
		return m
	}
	if !p.Elem().Comparable() {
		return mismatchf("bad key: a %s cannot be a key of %s", literal(k), c.name())
	}
	return nil
}

func (d *decoder) toStruct(c *codec, t *object.Table, p unsafe.Pointer) *mismatch {
	for key, v := range d.s.Pairs(t) {
		var f *field
		if key.Tag == object.TagString {
			f = c.fieldAt[key.Str().Text()]
		}
		if f == nil || f.flattened {
			return mismatchf("unknown key %s%s", literal(key), suggest(key, c.fieldNames())).at(t, key)
		}
		if m := d.toField(f, t, v, p); m != nil {
			return m
		}
	}
	// Scripts keep defaults in a table that is the __index of others.
	for i := range c.fields {
		if f := &c.fields[i]; t.Meta != 0 && !f.flattened && d.s.GetString(t, f.key).IsNil() {
			if m := d.inherit(f, t, p); m != nil {
				return m
			}
		}
	}
	return nil
}

func (d *decoder) toField(f *field, t *object.Table, v Value, p unsafe.Pointer) *mismatch {
	d.spend(1)
	if f.in(p, false) == nil {
		for _, h := range f.hops {
			d.charge(int64(h.to.Size()))
		}
		d.made(f.in(p, true), int64(f.hops[len(f.hops)-1].to.Size()))
	}
	if v == null { // as in encoding/json, it leaves the field as it is
		return nil
	}
	if m := d.decode(f.codec, v, f.in(p, true)); m != nil {
		return m.under(t, f.key.Value())
	}
	return nil
}

// ancestors yields the tables and views that t inherits from, by __index.
func (m *meter) ancestors(t Value) iter.Seq[Value] {
	return func(yield func(Value) bool) {
		for i := 0; i < maxDepth && t.Tag == object.TagTable; i++ {
			own := ownMetatable(m.s, t.Table())
			if own == nil {
				return
			}
			m.spend(1)
			if t = m.s.GetString(own, object.EventIndex.Key()); vm.TypeOf(t) != object.TagTable || !yield(t) {
				return
			}
		}
	}
}

// inherit sets the field f of the struct at p to what t inherits for it.
func (d *decoder) inherit(f *field, t *object.Table, p unsafe.Pointer) *mismatch {
	for parent := range d.ancestors(t.Value()) {
		// What is a Go value of the field's type already needs no conversion, and no validation.
		if b := bindingOf(parent); b != nil && (!d.storing || !f.codec.shares) {
			if same := b.codec.fieldAt[f.name]; same != nil && same.codec == f.codec {
				if at := same.in(parent.Userdata().Pointer(), false); at != nil {
					f.codec.valueAt(f.in(p, true)).Set(f.codec.valueAt(at))
				}
				return nil
			}
		}
		if v := d.s.RawGet(parent, f.key.Value()); !v.IsNil() {
			return d.toField(f, cmp.Or(tableOrNil(parent), t), v, p)
		}
	}
	return nil
}

func (c *codec) fieldNames() (names []string) {
	for _, f := range c.fields {
		if !f.flattened {
			names = append(names, f.name)
		}
	}
	return names
}
