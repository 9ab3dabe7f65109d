package bind

import (
	"cmp"
	"reflect"
	"slices"
	"sort"
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A keyList is the keys of a map, sorted so that Go's order does not show. It is a table,
// which has at 0 how many of them next has passed. At -1 it may have a userdata
// of the Go keys, if some key does not convert back to its own. That is so of an interface
// that holds a uint8, for one.
type keyList struct{ *object.Table }

// A mapKey is a key of a map in both forms.
type mapKey struct {
	key      Value
	original reflect.Value
}

// originalSize is about what the original of a mapKey takes.
func (c *codec) originalSize() int64 { return int64(unsafe.Sizeof(reflect.Value{}) + c.key.typ.Size()) }

// eachKey yields the keys of the map v that scripts can have, in Go's order.
func (v view) eachKey(yield func(mapKey) bool) {
	s, before := v.s, v.s.Allocated()
	for it := v.value().MapRange(); it.Next(); {
		s.Spend(2)
		s.Reserve(s.Allocated() - before) // the keys are not rooted, so no collection counts them
		original := it.Key()
		if key := s.NormalKey(v.codec.key.copyToLua(s, original, v.mode())); object.ValidKey(key) && !yield(mapKey{key, original}) {
			return
		}
	}
}

func (v view) compare(a, b mapKey) int {
	if order := compareValues(v.s, a.key, b.key); order != 0 {
		return order
	}
	v.s.ChargeWork(4 * object.LongString)
	if order := compareKeys(a.original, b.original); order != 0 || a.key.Tag != object.TagUserdata {
		return order
	}
	return cmp.Compare(a.key.Userdata().Addr, b.key.Userdata().Addr) // two traversals must agree
}

// sortedKeys returns the keys of v without reflection, if it has a MapType and all convert.
// If onlyLeast is set, it returns no more than the first.
func (v view) sortedKeys(onlyLeast bool) (keyList, bool) {
	m, ok := v.entries()
	if !ok || m.class().Map == nil {
		return keyList{}, false
	}
	s, t, n, b := v.s, m.class().Map, int64(m.value().Len()), converterOf(v.s)
	s.Spend(2 * n)
	s.Reserve(n * 3 * object.ValueSize)
	keys := t.AppendKeys(b.spareKeys[:0], m.u.Pointer())
	if cap(keys) <= maxSpareKeys {
		b.spareKeys = keys
	}
	compare := func(a, b object.MapKey) int { return strings.Compare(a.Text(), b.Text()) }
	if t.Key != object.NoScalar {
		for i := range keys {
			key, ok := t.Key.Load(unsafe.Pointer(&keys[i].Word))
			if keys[i].Word = key.Bits; !ok {
				return keyList{}, false
			}
		}
		compare = func(a, b object.MapKey) int { return cmp.Compare(int64(a.Word), int64(b.Word)) }
	}
	if onlyLeast && n > 0 {
		keys[0], keys = slices.MinFunc(keys, compare), keys[:1]
	}
	slices.SortFunc(keys, compare)
	list, before := keyList{s.NewTable(len(keys), 0)}, s.Allocated()
	for i, k := range keys {
		var key Value
		if t.Key != object.NoScalar {
			key = s.Admitted(object.Int(int64(k.Word)))
		} else {
			if i%16 == 15 {
				s.Reserve(s.Allocated() - before) // the keys are not rooted, so no collection counts them
			}
			key = s.NewString(k.Text())
		}
		s.SetInt(list.Table, int64(i+1), key)
	}
	return list, true
}

const maxSpareKeys = 256

func (v view) keys() keyList {
	if list, ok := v.sortedKeys(false); ok {
		return list
	}
	s, c, n := v.s, v.codec.key, v.value().Len()
	s.Reserve(int64(n) * (2*object.ValueSize + v.codec.originalSize()))
	keys := slices.AppendSeq(make([]mapKey, 0, n), v.eachKey)
	slices.SortFunc(keys, v.compare)
	list := keyList{s.NewTable(len(keys), 0)}
	var originals []reflect.Value
	for i, k := range keys {
		s.SetInt(list.Table, int64(i+1), k.key)
		if c.kind != kindScalar && (c.kind != kindString || c.parses) {
			originals = append(originals, k.original)
		}
	}
	if originals != nil {
		s.SetInt(list.Table, -1, s.NewUserdata(originals, int64(n)*v.codec.originalSize()).Value())
	}
	return list
}

// at returns the key at the position i, from 1, and what v has there now.
func (l keyList) at(v view, i int64) (key, x Value) {
	if key = l.GetInt(i); v.class().Map != nil && key.Tag <= object.TagString && v.u.Addr != 0 && l.GetInt(-1).IsNil() {
		if x, ok := v.s.ReadEntry(v.u, key); ok {
			return key, x
		}
	}
	if v = viewOf(v.s, v.u.Value()); v.access == owned || l.GetInt(-1).IsNil() {
		return key, v.get(key)
	} else if m, ok := v.entries(); ok {
		original := v.s.GoValue(l.GetInt(-1).Userdata().Go).([]reflect.Value)[i-1]
		return key, m.readChild(key, place{codec: v.codec.elem, owner: m.u, key: original})
	}
	return key, object.Nil
}

// search returns the first pair after the position i whose value is not nil, or two nils, and where it stopped.
func (l keyList) search(v view, i int64) (key, x Value, position int64) {
	for i++; i <= int64(l.Len); i++ {
		if key, x = l.at(v, i); !x.IsNil() {
			return key, x, i
		}
		v.s.Spend(1)
	}
	return object.Nil, object.Nil, i
}

// after is search for next, which notes the position in l.
func (l keyList) after(v view, i int64) (key, x Value) {
	key, x, i = l.search(v, i)
	v.s.SetInt(l.Table, 0, object.Int(i))
	return key, x
}

// iterator returns what pairs does for the map v.
func (v view) iterator() Value {
	return v.s.Bind(mapIterator, v.u.Value(), v.keys().Value(), object.Int(0)).Value()
}

// mapIterator has a view, its keyList and a position in that as upvalues.
var mapIterator = vm.NewBuiltin("host.entries", nil)

func init() {
	mapIterator.Run = func(s *vm.State) vm.Results {
		f := s.Callee()
		key, x, i := keyList{f.Box(1).Value.Table()}.search(viewOf(host.Of(s), f.Box(0).Value), f.Box(2).Value.Int())
		if s.Store(f.Box(2), object.Int(i)); !key.IsNil() {
			return s.Return(key, x)
		}
		return s.Return1(object.Nil)
	}
}

// nextEntry is next for a map. The view keeps the keyList of the latest traversal.
func (v view) nextEntry(key Value) (next, x Value) {
	v, ok := v.entries()
	if !ok {
		return object.Nil, object.Nil
	}
	if key.IsNil() {
		if key, x = v.firstEntry(); !x.IsNil() || key.IsNil() {
			return key, x
		}
	}
	list := keyList{heap.At[object.Table](v.u.Companion)}
	if list.Table == nil || list.Len == 0 {
		list = v.keepKeys()
	} else if at := list.GetInt(guessedKey).Int(); at > 0 && object.RawEqual(list.GetInt(at), key) {
		// The host may have traded one key for another that sorts before this one.
		list = v.keepKeys()
		list.startWith(v, key)
	}
	if next, x = list.after(v, list.position(v, key)); next.IsNil() {
		v.setKeptKeys(nil)
	}
	return next, x
}

// The keys of a keyList that has been kept for next.
const (
	// lengthKey has the length that the map should have by now.
	lengthKey = -2
	// guessedKey has the position of the key that was last given as the first, without a look at the map's other
	// keys. It is apart from that at 0, since the body of a traversal may ask whether the map is empty.
	guessedKey = -3
)

func (v view) keepKeys() keyList {
	list := v.keys()
	v.s.SetInt(list.Table, lengthKey, object.Int(int64(v.value().Len())))
	v.setKeptKeys(list.Table)
	return list
}

// traversalsKey is where the list of links has the views that a deterministic State keeps for their keyLists.
const traversalsKey, maxTraversals = -1, 64

// setKeptKeys gives v a keyList for next, or none. To make one takes steps, and a view that the script
// has dropped would take its list along whenever it is collected. So a deterministic State keeps
// those views, and takes the list from the oldest if there are too many.
func (v view) setKeptKeys(list *object.Table) {
	s, had := v.s, v.u.Companion != 0
	s.Barrier(&v.u.Header)
	if v.u.Companion = heap.AddressOf(list); !s.Deterministic() || had == (list != nil) {
		return
	}
	links := s.Subtable(s.Private, pinsKey)
	if links.GetInt(traversalsKey).IsNil() {
		s.SetInt(links, traversalsKey, s.NewTable(4, 0).Value())
	}
	views := links.GetInt(traversalsKey).Table()
	n := int64(views.Len)
	at := n // of the one to drop
	for at > 0 && views.GetInt(at) != v.u.Value() {
		at--
	}
	if list != nil && at == 0 {
		if n++; n > maxTraversals {
			oldest := views.GetInt(1).Userdata()
			s.Barrier(&oldest.Header)
			oldest.Companion, at = 0, 1
		}
		s.SetInt(views, n, v.u.Value())
	} else if list != nil {
		return
	}
	for ; 0 < at && at <= n; at++ {
		s.SetInt(views, at, views.GetInt(at+1))
	}
}

// startWith makes a traversal of l that has begun with key meet all other keys.
func (l keyList) startWith(v view, key Value) {
	at := l.position(v, key)
	if at == 0 {
		return
	}
	if !object.RawEqual(l.GetInt(at), key) { // it has been removed since
		at = int64(l.Len) + 1
		v.s.SetInt(l.Table, at, key)
	}
	v.s.Barrier(&l.Header)
	l.CopyItems(1, l.Table, 0, int(at)-1)
	l.SetItem(0, key)
	v.s.SetInt(l.Table, 0, object.Int(1))
}

// keysChange tells the keyList that is kept that the script is about to add or remove a key.
func (v view) keysChange(removes bool) {
	if list := heap.At[object.Table](v.u.Companion); list != nil && removes {
		v.s.SetInt(list, lengthKey, object.Int(list.GetInt(lengthKey).Int()-1))
	} else if list != nil {
		v.setKeptKeys(nil)
	}
}

// firstEntry returns the least key, and its value. Scripts mostly ask for that only to see
// whether there is one, so it sorts nothing. But some ask again and again, as they empty a
// large map, and from the second time on it uses a keyList.
func (v view) firstEntry() (key, x Value) {
	const large = 64
	n, list := int64(v.value().Len()), keyList{heap.At[object.Table](v.u.Companion)}
	if list.Table != nil && n > large && list.GetInt(lengthKey).Int() == n && v.codec.key.kind <= kindString && !v.codec.key.parses {
		if list.Len == 0 {
			list = v.keepKeys()
		}
		from := max(list.GetInt(guessedKey).Int(), 1) - 1 // all before the last first key have gone
		if key, x, at := list.search(v, from); !key.IsNil() {
			v.s.SetInt(list.Table, guessedKey, object.Int(at))
			return key, x
		}
	}
	var asked *object.Table
	if n > large {
		asked = v.s.NewTable(0, 0)
		v.s.SetInt(asked, lengthKey, object.Int(n))
	}
	v.setKeptKeys(asked)
	if least, ok := v.sortedKeys(true); ok && least.Len == 0 {
		return object.Nil, object.Nil
	} else if ok {
		return least.GetInt(1), v.get(least.GetInt(1))
	}
	var first mapKey
	for k := range v.eachKey {
		if !first.original.IsValid() || v.compare(k, first) < 0 {
			first = k
		}
	}
	if !first.original.IsValid() {
		return object.Nil, object.Nil
	}
	return first.key, v.readChild(first.key, place{codec: v.codec.elem, owner: v.u, key: first.original})
}

// position returns where a traversal is that has come to key, which may have been removed since.
func (l keyList) position(v view, key Value) int64 {
	if i := l.GetInt(0).Int(); i > 0 && object.RawEqual(l.GetInt(i), key) {
		return i
	}
	if key.Tag == object.TagUserdata { // what it is ordered by may have changed
		v.s.ChargeWork(int(l.Len) * object.ValueSize)
		for i, k := range l.Items() {
			if object.RawEqual(k, key) {
				return int64(i + 1)
			}
		}
	}
	return int64(sort.Search(int(l.Len), func(i int) bool { return compareValues(v.s, l.Item(i), key) > 0 }))
}

// compareValues orders the keys of a map as scripts see them.
func compareValues(s *host.Isolate, a, b Value) int {
	switch {
	case a.Tag != b.Tag:
		return cmp.Compare(a.Tag, b.Tag)
	case a.Tag == object.TagString:
		return strings.Compare(a.Str().Text(), b.Str().Text())
	case a.Tag == object.TagInt:
		return cmp.Compare(a.Int(), b.Int())
	case a.Tag == object.TagFloat:
		return cmp.Compare(a.Float(), b.Float())
	case bindingOf(a) != nil && bindingOf(b) != nil && bindingOf(a).access != owned && bindingOf(b).access != owned:
		s.ChargeWork(4 * object.LongString) // about what the reflection costs
		return compareKeys(viewOf(s, a).value(), viewOf(s, b).value())
	}
	return 0
}

// compareKeys orders Go values by the numbers, strings and booleans in their own
// memory. Addresses differ from run to run, so they play no part.
func compareKeys(a, b reflect.Value) (order int) {
	switch k := a.Kind(); {
	case a.Type() != b.Type():
		return strings.Compare(a.Type().String(), b.Type().String())
	case a.CanInt():
		return cmp.Compare(a.Int(), b.Int())
	case a.CanUint():
		return cmp.Compare(a.Uint(), b.Uint())
	case a.CanFloat():
		return cmp.Compare(a.Float(), b.Float())
	case k == reflect.String:
		return strings.Compare(a.String(), b.String())
	case k == reflect.Bool:
		return cmp.Compare(object.Bool(a.Bool()).Tag, object.Bool(b.Bool()).Tag)
	case k == reflect.Interface && (a.IsNil() || b.IsNil()):
		return cmp.Compare(a.Elem().Kind(), b.Elem().Kind())
	case k == reflect.Interface && a.Elem().Type() != b.Elem().Type(),
		k == reflect.Interface && a.Elem().Kind() != reflect.Struct && a.Elem().Kind() != reflect.Array: // those may nest without bound
		return compareKeys(a.Elem(), b.Elem())
	case k == reflect.Struct:
		for i := 0; order == 0 && i < a.NumField(); i++ {
			order = compareKeys(a.Field(i), b.Field(i))
		}
	case k == reflect.Array:
		for i := 0; order == 0 && i < a.Len(); i++ {
			order = compareKeys(a.Index(i), b.Index(i))
		}
	}
	return order
}
