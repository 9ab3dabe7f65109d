package bind

import (
	"errors"
	"reflect"
	"slices"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A table takes other steps than a view. So the save of a deterministic State does not put tables
// in the place of results, but has each come back as what it was. With rows = grid(), where that
// returns a [][]int, row = rows[2], and a list of names that the script has sorted:
//
//	0   Copy of [][]int     or its place, if the Config has it
//	1   Result of 0         rows
//	2   Child of 1, 2       row
//	3   Owned []string      the names, whose table is saved with the rest of the heap
//
// To list the keys of a map for next takes steps too, so the lists that views keep are saved as well.

// isResult reports whether v is a slice or a map as a Go function has returned it.
func isResult(v Value) bool {
	b := bindingOf(v)
	return b != nil && (b.access == result || b.access == readWrite && v.Userdata().Small&(object.Returned|object.ReturnedMap) != 0)
}

// IsOwned reports whether v is a result that the script has written to. Its User is then a table.
func IsOwned(v Value) bool {
	b := bindingOf(v)
	return b != nil && b.access == owned
}

// EnclosingResult returns the result that v has been read from and is still a part of, or nil.
func EnclosingResult(v Value) Value {
	if b := bindingOf(v); b != nil && b.access == result {
		if outer := v.Userdata().OwnerOf().Value(); outer != v && isResult(outer) {
			return outer
		}
	}
	return object.Nil
}

// commonResults are known to every typeIndex, as a function may return them in an interface.
var commonResults = [...]any{
	[]any{}, []string{}, []int{}, []int64{}, []float64{}, []bool{},
	map[string]any{}, map[string]string{}, map[string]int{}, map[string]int64{}, map[string]float64{}, map[string]bool{},
}

// mayOwn reports whether a save may give the script a c that it can change, and call the methods of.
func (x *typeIndex) mayOwn(c *codec) bool {
	return (c.kind == kindSlice || c.kind == kindMap) && (len(c.class(x.s, result).Members) == 0 || x.mayFill(c))
}

// An enclosure is the place of a result in another.
type enclosure struct {
	outer *sought
	key   Value
}

// seekEnclosing adds the results that the values are parts of.
func (l *locator) seekEnclosing() {
	byView, keys := map[Value]*sought{}, map[Value]Value{}
	for _, x := range l.sought {
		byView[x.v] = x
	}
	listed := map[Value]bool{}
	for i := 0; i < len(l.sought); i++ {
		x := l.sought[i]
		outer := EnclosingResult(x.v)
		if outer.IsNil() {
			continue
		} else if !listed[outer] {
			listed[outer] = true
			for key, part := range l.s.Pairs(outer.Userdata().User.Table()) {
				keys[part] = key
			}
		}
		if key, ok := keys[x.v]; ok && key.Tag <= object.TagString {
			if byView[outer] == nil {
				byView[outer] = l.seek(outer)
			}
			x.in = enclosure{byView[outer], key}
		}
	}
}

// rootResults makes a copy of each result that is still without an origin, and locates what is in it.
func (l *locator) rootResults() {
	for _, writable := range [...]bool{true, false} {
		for _, x := range l.sought {
			if x.origin != Lost || x.writable != writable || x.in.outer != nil || !isResult(x.v) {
				continue
			}
			v := viewOf(l.s, x.v)
			if item := v.codec.elem; x.result == Hidden && item.mayBeGoValue() && item.kind != kindPointer {
				continue // a loop could write to the items
			}
			if o, ok := l.copyOrigin(v.value(), writable, true); ok {
				l.scratch.Protect(func() {
					root := v.codec.copyToLua(l.scratch, v.value(), made|v.mode())
					l.meet(visit{v: root, origin: Lost}, &Origin{Kind: OriginResult, Parent: l.add(o), Writable: writable}, object.Nil)
				})
				l.search()
			}
		}
	}
}

// resultOrigin returns the origin of x as a result, or Lost.
func (l *locator) resultOrigin(x *sought) int {
	var way []*sought
	for ; x.in.outer != nil && x.asResult == Lost && len(way) < walk.MaxDepth; x = x.in.outer {
		way = append(way, x)
	}
	if x.asResult == Lost && x.origin != Lost && l.types.mayOwn(bindingOf(x.v).codec) {
		x.asResult = l.add(Origin{Kind: OriginResult, Parent: x.origin, Writable: x.writable})
	}
	for _, part := range slices.Backward(way) {
		if x = part; x.in.outer.asResult != Lost {
			x.asResult = l.add(Origin{Kind: OriginChild, Parent: x.in.outer.asResult, Key: l.s.Export(x.in.key)})
		}
	}
	return x.asResult
}

func (x *typeIndex) reviveResult(of Value, writes bool) (Value, error) {
	of = object.Forwarded(of)
	if b := bindingOf(of); b == nil || b.access == owned || !x.mayOwn(b.codec) {
		return object.Nil, errors.New("it is now " + walk.Describe(of))
	}
	v, m := viewOf(x.s, of), made
	if writes {
		m |= v.mode()
	}
	return v.codec.copyToLua(x.s, v.value(), m), nil
}

func (x *typeIndex) ownedOrigin(c *codec) (Origin, bool) {
	known, _ := x.find(typeName(c.typ))
	return Origin{Kind: OriginOwned, Name: typeName(c.typ)}, known == c && x.mayOwn(c)
}

// reviveOwned returns a value whose table is empty.
func (x *typeIndex) reviveOwned(name string) (Value, error) {
	c, err := x.find(name)
	if err != nil {
		return object.Nil, err
	} else if !x.mayOwn(c) {
		return object.Nil, errCannotMake
	}
	v := c.copyToLua(x.s, reflect.Zero(c.typ), made)
	viewOf(x.s, v).copyOnWrite()
	return v, nil
}

// The Fields of an OriginTraversal start with these. The keys of the list follow.
const (
	savedPosition = iota
	savedLength
	savedGuess
	// savedRelist is true if the keys could not be saved, and those that the map has will do.
	savedRelist
	savedKeys
)

// seekTraversals adds the views that keep a keyList, from the oldest on, and returns them.
func (l *locator) seekTraversals() (list []*sought) {
	if links := Links(l.s); links.Tag == object.TagTable && !links.Table().GetInt(traversalsKey).IsNil() {
		for _, v := range links.Table().GetInt(traversalsKey).Table().Items() {
			list = append(list, l.seek(v))
		}
	}
	return list
}

// addTraversal adds the origin for the keyList of x. If the map has none, that is its own Parent,
// and only takes up a place among those that are kept.
func (l *locator) addTraversal(x *sought) {
	list := keyList{heap.At[object.Table](x.v.Userdata().Companion)}
	if list.Table == nil || l.viewOrigin(x) == Lost {
		l.add(Origin{Kind: OriginTraversal, Parent: len(l.origins)})
		return
	}
	relist := !list.GetInt(-1).IsNil() || savedKeys+list.Len > MaxSavedFields
	parts := []Value{list.GetInt(0), list.GetInt(lengthKey), list.GetInt(guessedKey), object.Bool(relist)}
	for i := 0; !relist && i < int(list.Len); i++ {
		parts = append(parts, list.Item(i))
	}
	o := Origin{Kind: OriginTraversal, Parent: l.viewOrigin(x)}
	for _, part := range parts {
		o.Fields = append(o.Fields, SavedField{Value: l.s.Export(part)})
	}
	l.add(o)
}

// ResumeTraversals gives the maps their keyLists. The State must have its registry by now.
func (r *Reviver) ResumeTraversals() {
	for i := range r.origins {
		o := &r.origins[i]
		if o.Kind != OriginTraversal {
			continue
		}
		of := r.Values[o.Parent]
		if b := bindingOf(of); b != nil && b.codec.kind == kindMap && b.access != owned && len(o.Fields) >= savedKeys {
			if v, ok := viewOf(r.s, of).entries(); ok {
				v.setKeptKeys(v.savedKeyList(o.Fields).Table)
				continue
			}
		}
		viewOf(r.s, recordCodec.mapView(r.s, reflect.Zero(recordCodec.typ), 0)).setKeptKeys(r.s.NewTable(0, 0))
	}
}

func (v view) savedKeyList(fields []SavedField) (list keyList) {
	s := v.s
	if fields[savedRelist].Value.Scalar() == object.True {
		list = v.keys()
	} else {
		list = keyList{s.NewTable(len(fields)-savedKeys, 0)}
		for _, f := range fields[savedKeys:] {
			s.SetInt(list.Table, int64(list.Len)+1, s.Import(f.Value))
		}
	}
	integer := func(x host.Value) int64 {
		if x.Tag() != object.TagInt {
			return 0
		}
		return x.Scalar().Int()
	}
	s.SetInt(list.Table, 0, object.Int(min(max(integer(fields[savedPosition].Value), 0), int64(list.Len)+1)))
	s.SetInt(list.Table, lengthKey, object.Int(integer(fields[savedLength].Value)))
	if fields[savedGuess].Value.Scalar() == object.True {
		s.SetInt(list.Table, guessedKey, object.True)
	}
	return list
}
