package bind

import (
	"cmp"
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

func (d *decoder) fromTable(c *codec, t *object.Table, p unsafe.Pointer) *walk.Mismatch {
	if m := d.Enter(t); m != nil {
		return m
	}
	defer d.Leave()
	switch c.kind {
	case kindStruct:
		return d.toStruct(c, t, p)
	case kindMap:
		return d.toMap(c, t, p)
	}
	return d.toList(c, t, p)
}

func (d *decoder) toList(c *codec, t *object.Table, p unsafe.Pointer) *walk.Mismatch {
	items, m := d.newList(c, t, p)
	if m != nil {
		return m
	}
	for i, v := range t.Items() {
		if m := d.decode(c.elem, v, unsafe.Add(items, uintptr(i)*c.elem.typ.Size())); m != nil {
			return m.Under(t, object.Int(int64(i+1)))
		}
	}
	return nil
}

// newList gives the zero slice or array at p room for the items of t, and returns where they go.
func (d *decoder) newList(c *codec, t *object.Table, p unsafe.Pointer) (unsafe.Pointer, *walk.Mismatch) {
	for key := range d.s.Pairs(t) {
		if !walk.IsIndex(t, key) {
			return nil, walk.Mismatchf("want %s, got a table with the key %s", c.name(), walk.Literal(key)).At(t, key)
		}
	}
	n, stride := int(t.Len), c.elem.typ.Size()
	d.Spend(int64(n / 4))
	if c.kind == kindSlice {
		d.Charge(int64(n) * int64(stride))
		items := reflect.MakeSlice(c.typ, n, n)
		c.valueAt(p).Set(items)
		if p = items.UnsafePointer(); c.elem.kind == kindInterface {
			d.recordAllocation(p, int64(n)*int64(stride)) // about what the values behind them take
		}
		d.recordAllocation(p, int64(n)*int64(stride))
	} else if n != c.typ.Len() {
		return nil, walk.Mismatchf("want %s, got %d items", c.name(), n).In(t)
	}
	return p, nil
}

func (d *decoder) toMap(c *codec, t *object.Table, p unsafe.Pointer) *walk.Mismatch {
	const emptyMapSize = 256
	d.Charge(emptyMapSize)
	to := reflect.MakeMap(c.typ)
	c.valueAt(p).Set(to)
	d.recordAllocation(to.UnsafePointer(), emptyMapSize)
	key, elem := reflect.New(c.key.typ), reflect.New(c.elem.typ)
	for k, v := range d.s.Pairs(t) {
		d.Spend(1)
		d.Charge(c.entrySize())
		d.recordAllocation(to.UnsafePointer(), c.entrySize())
		key.Elem().SetZero()
		elem.Elem().SetZero()
		if m := d.toKey(c, k, key); m != nil {
			return m.At(t, k)
		}
		if d.storing && walk.IsMetamethod(k, v) { // t is about to be emptied, and metamethods are read raw
			return walk.Mismatchf("cannot store a table that has the metamethod %s (store a copy without it)", walk.Literal(k)).In(t)
		}
		if m := d.decode(c.elem, v, elem.UnsafePointer()); m != nil {
			return m.Under(t, k)
		}
		before := to.Len()
		if to.SetMapIndex(key.Elem(), elem.Elem()); to.Len() == before {
			return c.repeatedKey(t, k)
		}
	}
	return nil
}

func (c *codec) repeatedKey(t *object.Table, k Value) *walk.Mismatch {
	return walk.Mismatchf("bad key: %s is the same %s as another key", walk.Literal(k), c.key.name()).At(t, k)
}

// toKey converts k into the key of the map c that p points to.
func (d *decoder) toKey(c *codec, k Value, p reflect.Value) *walk.Mismatch {
	if m := d.decode(c.key, k, p.UnsafePointer()); m != nil {
		m.Problem = "bad key: " + m.Problem
		return m
	}
	if !p.Elem().Comparable() {
		return walk.Mismatchf("bad key: a %s cannot be a key of %s", walk.Literal(k), c.name())
	}
	return nil
}

func (d *decoder) toStruct(c *codec, t *object.Table, p unsafe.Pointer) *walk.Mismatch {
	for key, v := range d.s.Pairs(t) {
		f, m := c.fieldFor(t, key)
		if m == nil {
			m = d.toField(f, t, v, p)
		}
		if m != nil {
			return m
		}
	}
	// Scripts keep defaults in a table that is the __index of others.
	for i := range c.fields {
		f := &c.fields[i]
		if t.Meta == 0 || f.flattened || !d.s.GetString(t, f.key).IsNil() {
			continue
		}
		if from, v, given := d.inherited(f, t); given != nil {
			f.codec.valueAt(f.in(p, true)).Set(f.codec.valueAt(given))
		} else if !v.IsNil() {
			if m := d.toField(f, from, v, p); m != nil {
				return m
			}
		}
	}
	return nil
}

// fieldFor returns the field of the struct c that a key of t sets.
func (c *codec) fieldFor(t *object.Table, key Value) (*field, *walk.Mismatch) {
	if key.Tag == object.TagString {
		if f := c.fieldAt[key.Str().Text()]; f != nil && !f.flattened {
			return f, nil
		}
	}
	return nil, walk.Mismatchf("unknown key %s%s", walk.Literal(key), walk.Suggest(key, c.fieldNames())).At(t, key)
}

func (d *decoder) toField(f *field, t *object.Table, v Value, p unsafe.Pointer) *walk.Mismatch {
	d.Spend(1)
	if f.in(p, false) == nil {
		for _, h := range f.embeddings {
			d.Charge(int64(h.to.Size()))
		}
		d.recordAllocation(f.in(p, true), int64(f.embeddings[len(f.embeddings)-1].to.Size()))
	}
	if v == object.Null { // as in encoding/json, it leaves the field as it is
		return nil
	}
	if m := d.decode(f.codec, v, f.in(p, true)); m != nil {
		return m.Under(t, f.key.Value())
	}
	return nil
}

// inherited returns what t inherits for the field f: a value and the table that has it, or
// the address of a Go value, or neither.
func (d *decoder) inherited(f *field, t *object.Table) (from *object.Table, v Value, given unsafe.Pointer) {
	for parent := range d.Ancestors(t.Value()) {
		// What is a Go value of the field's type already needs no conversion, and no validation.
		if b := bindingOf(parent); b != nil && (!d.storing || !f.codec.shares) {
			if same := b.codec.fieldAt[f.name]; same != nil && same.codec == f.codec {
				return nil, object.Nil, same.in(parent.Userdata().Pointer(), false)
			}
		}
		if v := d.s.RawGet(parent, f.key.Value()); !v.IsNil() {
			return cmp.Or(vm.TableOrNil(parent), t), v, nil
		}
	}
	return nil, object.Nil, nil
}

func (c *codec) fieldNames() (names []string) {
	for _, f := range c.fields {
		if !f.flattened {
			names = append(names, f.name)
		}
	}
	return names
}
