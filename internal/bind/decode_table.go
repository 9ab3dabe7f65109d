package bind

import (
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/object"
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
			if from, v := d.inherited(t, f.key); !v.IsNil() {
				if m := d.toField(f, from, v, p); m != nil {
					return m
				}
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
	if m := d.decode(f.codec, v, f.in(p, true)); m != nil {
		return m.under(t, f.key.Value())
	}
	return nil
}

// inherited looks for key along the tables that are t's __index.
func (d *decoder) inherited(t *object.Table, key *object.String) (*object.Table, Value) {
	for range maxDepth {
		next := d.s.Handler(t.Meta, object.EventIndex)
		if next.Tag != object.TagTable {
			break
		}
		d.spend(1)
		if t = next.Table(); !d.s.GetString(t, key).IsNil() {
			return t, d.s.GetString(t, key)
		}
	}
	return nil, object.Nil
}

func (c *codec) fieldNames() (names []string) {
	for _, f := range c.fields {
		if !f.flattened {
			names = append(names, f.name)
		}
	}
	return names
}
