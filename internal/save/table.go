package save

import (
	"math"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
)

// Tables, in both directions. object/table_saved.go has the terms.

func (w *writer) tableHead(t *object.Table) tag {
	if t.Flags&object.Forwards != 0 {
		list, isList := luajson.NullListOf(object.Forwarded(t.Value()))
		if !isList {
			return w.goValue(tagStoredTable, t.Value())
		}
		w.byte(tagNullList)
		w.flag(list.Decoded)
		w.count(int(list.Len))
		return tagNullList
	}
	w.byte(tagTable)
	w.layout(t.Shape)
	n := w.length(t)
	w.count(n)
	w.count(t.ItemRoom() - n)
	return tagTable
}

// length returns how many of t's list items are saved. The last must not be nil.
func (w *writer) length(t *object.Table) int {
	n := int(t.Len)
	for w.pruned && n > 0 && (t.GetInt(int64(n)).IsNil() || w.isAbsent(t.GetInt(int64(n)))) {
		n--
	}
	return n
}

func (w *writer) layout(id object.ShapeID) {
	i := int(id >> 1)
	if i >= len(w.layouts) {
		w.layouts = slices.Grow(w.layouts, i+1-len(w.layouts))[:i+1]
	}
	if w.layouts[i] != 0 {
		w.count(int(w.layouts[i] - 1))
		return
	}
	w.count(int(w.nLayouts))
	w.nLayouts++
	w.layouts[i] = w.nLayouts
	fields := w.s.Shapes.At(id).Fields
	w.count(len(fields))
	for _, f := range fields {
		w.text(f.Key.Text())
		w.count(w.chunks.family(f.Family()))
	}
}

func (w *writer) tableBody(t *object.Table) {
	var flags byte
	if t.Flags&object.IsList != 0 {
		flags |= isList
	}
	if t.Hash != 0 {
		flags |= hasOrder
	}
	w.byte(flags)
	w.metatable(t.Metatable())
	for i := range w.length(t) {
		w.value(t.Item(i))
	}
	if t.Hash != 0 {
		o := w.s.HashOrder(t)
		for _, n := range [...]int{len(t.Entries()), o.Room, o.Fixed, o.IntKeys, o.IntLimit} {
			w.count(n)
		}
	}
	for i := range w.s.Shapes.At(t.Shape).Fields {
		w.value(*t.Slot(i))
	}
	entries := t.Entries()
	for i := range entries {
		key := w.s.KeyOf(t, &entries[i])
		if w.pruned && key.Tag != object.TagDead && w.isAbsent(key) || key.Tag == object.TagLight && key != object.Null && entries[i].Value.IsNil() {
			key = Value{Tag: object.TagDead}
		}
		if key.Tag == object.TagDead {
			w.byte(tagTombstone)
			w.word(key.Bits)
		} else {
			w.value(key)
			w.value(entries[i].Value)
		}
	}
}

func (r *reader) tableHead() (t *object.Table, layout int) {
	if layout = r.upTo(len(r.layouts)); layout == len(r.layouts) {
		r.layouts = append(r.layouts, r.layout())
	}
	n := r.length()
	room := n + r.upTo(object.MaxItems-n)
	r.reserve(int64(room) * object.ItemSize)
	return r.s.NewTableOf(&r.layouts[layout], n, room), layout
}

func (r *reader) layout() object.Layout {
	l := r.shapes.Empty()
	for range r.length() {
		key := r.newString(r.text())
		check(r.shapes.Add(&l, key.Str(), r.chunks.families[r.small()]))
	}
	r.charge(64)
	return l
}

func (r *reader) tableBody(t *object.Table, l *object.Layout) {
	s, flags := r.s, r.upTo(isList|hasOrder)
	if flags&isList != 0 {
		t.Flags |= object.IsList
	}
	if meta := r.metatable(); meta != nil {
		if t.Meta = heap.AddressOf(meta); meta != r.lastMetatable {
			r.lastMetatable, r.withMetatables = meta, append(r.withMetatables, t)
		}
	}
	for i := range int(t.Len) {
		t.SetItem(i, r.value())
	}
	if t.Summarize(); t.Len > 0 && t.Item(int(t.Len)-1).IsNil() {
		malformed("a list ends with nil")
	}
	var order object.HashOrder
	entries := 0
	if flags&hasOrder != 0 {
		entries = r.length()
		order = object.HashOrder{Room: r.upTo(object.MaxHashRoom), Fixed: r.small(), IntKeys: r.small(), IntLimit: r.small()}
	}
	hashed := flags&hasOrder != 0 || len(l.Unshaped) > 0
	if hashed {
		r.reserve(int64(order.Room) * int64(object.EntrySize))
		check(s.BeginHash(t, l, entries, order))
	}
	for i, f := range l.Fields() {
		v := r.value()
		s.UpdateGuard(f, v)
		*t.Slot(i) = v
	}
	if !hashed {
		return
	}
	for _, key := range l.Unshaped {
		check(s.AppendEntry(t, key.Value(), r.value()))
	}
	for range entries {
		if r.take(tagTombstone) {
			check(s.AppendEntry(t, Value{Bits: r.word(), Tag: object.TagDead}, object.Nil))
		} else {
			key := r.value()
			check(s.AppendEntry(t, key, r.value()))
		}
	}
	t.EndHash(order)
}

// nullListHead returns a table that stands for a list with no items yet.
func (r *reader) nullListHead() *object.Table {
	t := r.s.NewTable(0, 0)
	list := luajson.NullList{Decoded: r.flag(), Len: int64(r.upTo(int(min(r.limit, math.MaxInt32))))}
	list.ForwardTo(r.s.State, t)
	t.Flags |= object.IsList
	return t
}

// forwardingBody reads the metatable that the script has given t, which stands for a view.
func (r *reader) forwardingBody(t *object.Table, head tag) {
	if head == tagNullList {
		items := r.table()
		if items.Flags&object.Forwards != 0 {
			malformed("the items of a list are in no table of their own")
		}
		object.Forwarded(t.Value()).Userdata().User = items.Value()
	} else if r.take(tagFormerOrder) {
		r.s.SetFormerOrder(t, r.table().Value())
	}
	if own := r.metatable(); own != nil {
		r.inheriting = append(r.inheriting, [2]*object.Table{t, own})
	}
}
