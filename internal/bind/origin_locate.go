package bind

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
)

// A view does not know how the script came by it. To find that out, a scratch State converts the
// roots and reads on from them, breadth first, until it has met each value that is wanted. These are
// the very steps that a Reviver takes, so what is found here comes back.

// These stand for the origin of a value that has none.
const (
	Lost = -1 - iota
	// Fresh is a writable slice or map that a Go function has made for the script, and Hidden one
	// that the host has where no script can reach. See origin_results.go.
	Fresh
	Hidden
)

// An identity is the same for two views or closures of one Go value, even in two States.
type identity struct {
	codec *codec // nil for a function
	// within describes the copy that at is an offset in, or is "" if at is an address.
	within string
	at     uintptr
	len    int64 // of a slice that is known by its array, plus 1
}

// A sought is a value that needs an origin.
type sought struct {
	v        Value // not a table that Forwards
	writable bool
	origin   int
	// result is Fresh or Hidden if v is, or is in, such a value.
	result int

	// The rest is for origin_lockstep.go.
	in       enclosure
	asResult int
}

// A visit is a value that the scratch State has read. It gets an origin only if one leads through it.
type visit struct {
	v      Value
	parent int32 // or for a root, -1 less its index in roots
	origin int32
	key    Value
}

type locator struct {
	s, scratch *host.Isolate
	sources    *Sources
	types      typeIndex
	origins    []Origin
	lockstep   bool // s is deterministic

	// sought starts with the values of the save. The rest are references.
	sought     []*sought
	references map[reference]*sought
	rooted     map[*object.Userdata]bool // the orphans
	waiting    map[identity][]*sought
	roots      []Origin
	visits     []visit
	next       int // of visits, to read on from
	visited    object.AddressIndex
}

// Locate returns the origins of values, which belong to s, and for each value the index of its own, or
// else Lost, Fresh or Hidden. hidden has those that are Hidden, or have the origin of a copy though they are.
// It works in scratch, a State of the same Engine that must not collect.
func Locate(s, scratch *host.Isolate, sources *Sources, values []Value) (origins []Origin, indexes []int, hidden []Value) {
	l := locator{s: s, scratch: scratch, sources: sources, types: typeIndex{s: scratch, sources: sources}, waiting: map[identity][]*sought{}}
	l.references, l.rooted = map[reference]*sought{}, map[*object.Userdata]bool{}
	for _, v := range values {
		l.seek(v)
	}
	var traversed []*sought
	if l.lockstep = s.Deterministic(); l.lockstep {
		traversed = l.seekTraversals()
		l.seekEnclosing()
	}
	// A value that is still the global that Config made it is that global, whatever else it equals.
	for _, g := range sources.Globals {
		current := s.GetName(s.Globals, g.Name)
		if id, _ := identify(s, current); len(l.waiting[id]) > 0 {
			l.addRoot(Origin{Kind: OriginGlobal, Name: g.Name}, g.Value, current)
		}
	}
	l.rootOrphans(true)
	l.each(func(x *sought) { l.locateAlone(x, false) })
	l.seekReferences()
	for _, g := range sources.Globals {
		l.addRoot(Origin{Kind: OriginGlobal, Name: g.Name}, g.Value, object.Nil)
	}
	for _, m := range sources.Preload {
		l.addRoot(Origin{Kind: OriginPreload, Name: m.Name}, m.Value, object.Nil)
	}
	l.search()
	if sources.Names != nil {
		named := map[string]bool{}
		l.each(func(x *sought) { l.askNames(x, named) })
		l.search()
	}
	// What has been found by now may show more types.
	for l.rootOrphans(false) { // one may point to another
	}
	if l.sortResults(); l.lockstep {
		l.rootResults()
	}
	l.each(func(x *sought) { l.locateAlone(x, true) })
	indexes = l.finish(values)
	for i, x := range l.sought[:len(values)] {
		if x.result == Hidden && indexes[i] != Lost {
			hidden = append(hidden, values[i])
		}
	}
	for _, x := range traversed {
		l.addTraversal(x)
	}
	return l.origins, indexes, hidden
}

func (l *locator) seek(v Value) *sought {
	x := &sought{v: object.Forwarded(v), origin: Lost, asResult: Lost}
	if bindingOf(x.v) != nil {
		viewOf(l.s, x.v).catchUp()
	}
	var id identity
	if id, x.writable = identify(l.s, x.v); id != (identity{}) {
		l.waiting[id] = append(l.waiting[id], x)
	}
	l.sought = append(l.sought, x)
	return x
}

// each calls locate for the values that have no origin yet.
func (l *locator) each(locate func(*sought)) {
	for _, x := range l.sought {
		if x.origin == Lost {
			locate(x)
		}
	}
	for id, list := range l.waiting {
		l.stillWaiting(id, list)
	}
}

func (l *locator) stillWaiting(id identity, list []*sought) {
	if l.waiting[id] = slices.DeleteFunc(list, func(x *sought) bool { return x.origin != Lost }); len(l.waiting[id]) == 0 {
		delete(l.waiting, id)
	}
}

func (l *locator) add(o Origin) int {
	l.origins = append(l.origins, o)
	return len(l.origins) - 1
}

// finish adds the steps that change no place. The tables come first, so that read-only views get their IDs.
func (l *locator) finish(values []Value) []int {
	indexes := make([]int, len(values))
	for i, x := range l.sought[:len(values)] {
		if indexes[i] = x.origin; x.origin != Lost && values[i].Tag == object.TagTable {
			indexes[i] = l.add(Origin{Kind: OriginStored, Parent: x.origin})
		} else if b := bindingOf(values[i]); x.origin == Lost && x.result != 0 && b != nil &&
			(b.codec.kind == kindSlice || b.codec.kind == kindMap) && len(object.ClassOf(x.v).Members) == 0 { // a table would lack the methods
			indexes[i] = x.result
		}
	}
	for i, x := range l.sought[:len(values)] {
		if bindingOf(values[i]) != nil && (x.origin != Lost || x.in.outer != nil) {
			indexes[i] = l.viewOrigin(x)
		}
	}
	return indexes
}

// viewOrigin returns the origin of a view with the access that x has, or Lost.
func (l *locator) viewOrigin(x *sought) int {
	switch {
	case l.lockstep && isResult(x.v) && l.resultOrigin(x) != Lost:
		return x.asResult
	case x.origin != Lost && !x.writable && (l.origins[x.origin].Kind != OriginCopy || l.origins[x.origin].Writable):
		return l.add(Origin{Kind: OriginReadOnly, Parent: x.origin})
	}
	return x.origin
}

// catchUp moves v to its new place, if it is in an array that the host has grown.
func (v view) catchUp() {
	u := v.u
	for isAttachedCell(u.OwnerOf()) {
		u = u.OwnerOf()
	}
	if array := u.OwnerOf(); array.Stale() && bindingOf(array.User).access != owned {
		viewOf(v.s, array.User).followGrowth(array)
	}
}

// identify returns the zero identity for what is no Go value. A function is writable if its results are.
func identify(s *host.Isolate, v Value) (id identity, writable bool) {
	if f := functionIn(s, v); f != nil {
		x := f.goValue()
		return identity{at: (*[2]uintptr)(unsafe.Pointer(&x))[1]}, f.writes // an interface holds a function's pointer as it is
	} else if luajson.IsDocument(v) {
		return identity{within: luajson.Text(s.State, v)}, false
	} else if bindingOf(v) == nil {
		return identity{}, false
	}
	x := viewOf(s, v)
	id, writable = identity{codec: x.codec}, x.access == readWrite
	switch {
	case x.access == owned:
		return identity{}, false
	case x.codec.kind == kindMap && (!x.byPlace || !x.value().IsNil()):
		id.at = x.value().Pointer()
	case x.codec.kind == kindSlice && x.u.Small&object.Copied != 0:
		id = x.arrayIdentity()
	default:
		id.within, id.at = placeIn(x.u.OwnerOf(), x.u.Addr)
	}
	return id, writable
}

func (v view) arrayIdentity() identity {
	data, n := v.class().Items(v.u)
	return identity{codec: v.codec, at: uintptr(data), len: n + 1}
}

// placeIn returns the fields of an identity for the address at, in the memory of owner. Each State
// has its own copies, so a copy is known by its home if it has one, and else by its contents.
func placeIn(owner *object.Userdata, at uintptr) (within string, offset uintptr) {
	switch b := bindingOf(owner.Value()); {
	case isAttachedCell(owner):
		home := owner.Key
		if home&notAnAddress == 0 {
			within, home = placeIn(owner.OwnerOf(), home)
		}
		return fmt.Sprintf("%s/%x", within, home), at - owner.Addr
	case b != nil && owner.Small&object.Copied != 0 && b.codec.kind != kindMap:
		return b.codec.name() + string(heap.Slice[byte](owner.Addr, int(b.codec.typ.Size()))), at - owner.Addr
	}
	return "", at
}

// addRoot has the search start from x too. If only is not nil, it just tries whether x is that value.
func (l *locator) addRoot(o Origin, x any, only Value) {
	if len(l.waiting) == 0 {
		return
	}
	var v Value
	if _, failed := l.scratch.Protect(func() { v = anyToLua(l.scratch, x, 0) }); !failed {
		l.meet(visit{v: v, origin: Lost}, &o, only)
	}
}

// meet gives an origin to the values that are the one of at, and queues that. root is the origin of a root.
func (l *locator) meet(at visit, root *Origin, only Value) {
	if at.v.Tag <= object.TagString || root == nil && *l.visited.Of(at.v) != 0 {
		return
	}
	if only.IsNil() {
		*l.visited.Of(at.v) = 1
	}
	l.visits = append(l.visits, at)
	i := len(l.visits) - 1
	if root != nil {
		l.roots = append(l.roots, *root)
		l.visits[i].parent = -int32(len(l.roots))
	}
	id, writable := identify(l.scratch, at.v)
	l.match(id, writable, i, only)
	if b := bindingOf(at.v); b != nil && b.codec.kind == kindSlice {
		l.match(viewOf(l.scratch, at.v).arrayIdentity(), writable, i, only)
	}
	if !only.IsNil() {
		l.visits = l.visits[:i]
	}
}

func (l *locator) match(id identity, writable bool, visit int, only Value) {
	list := l.waiting[id]
	if list == nil {
		return
	}
	for _, x := range list {
		// A view is made read-only afterwards, but a function cannot be.
		if x.origin == Lost && (x.writable == writable || writable && id.codec != nil) && (only.IsNil() || only == x.v) {
			x.origin = l.originOf(visit)
		}
	}
	l.stillWaiting(id, list)
}

// originOf returns the origin of a visit, and makes those that it needs.
func (l *locator) originOf(visit int) int {
	var way []int
	for i := visit; i >= 0 && l.visits[i].origin == Lost; i = int(l.visits[i].parent) {
		way = append(way, i)
	}
	for _, i := range slices.Backward(way) {
		at := &l.visits[i]
		if at.parent < 0 {
			at.origin = int32(l.add(l.roots[-at.parent-1]))
		} else {
			at.origin = int32(l.add(Origin{Kind: OriginChild, Parent: int(l.visits[at.parent].origin), Key: l.scratch.Export(at.key)}))
		}
		l.types.addValue(at.v)
	}
	return int(l.visits[visit].origin)
}

func (l *locator) search() {
	for ; l.next < len(l.visits) && len(l.waiting) > 0; l.next++ {
		parent := l.visits[l.next].v
		if vm.TypeOf(parent) != object.TagTable || luajson.IsDocument(parent) {
			continue
		}
		// What a script could not read, such as a number that is too large, is no way to anything.
		l.scratch.Protect(func() {
			for key, v := range l.children(parent) {
				if key.Tag <= object.TagString {
					l.meet(visit{v, int32(l.next), Lost, key}, nil, object.Nil)
				}
			}
		})
	}
}

// children yields the pairs of t, but for some that cannot lead to a Go value.
func (l *locator) children(t Value) func(yield func(key, v Value) bool) {
	b := bindingOf(t)
	return func(yield func(key, v Value) bool) {
		switch {
		case b != nil && b.codec.kind == kindStruct:
			for i := range b.codec.fields {
				if f := &b.codec.fields[i]; f.codec.mayBeGoValue() && !yield(f.key.Value(), l.scratch.RawGet(t, f.key.Value())) {
					return
				}
			}
		case b == nil || b.codec.elem.mayBeGoValue():
			l.scratch.RawPairs(t)(yield)
		}
	}
}

func (c *codec) mayBeGoValue() bool { return c.kind >= kindInterface && c.kind != kindYield }

// askNames makes a root of x, or else of the innermost value around it that has a name.
func (l *locator) askNames(x *sought, named map[string]bool) {
	for _, value := range goValuesAround(l.s, x.v) {
		name, ok := l.sources.Names.Name(value.x)
		if !ok {
			continue
		}
		o := Origin{Kind: OriginNamed, Name: name}
		if x.writable && bindingOf(x.v) != nil {
			value.x, name = Ref{value.x}, "w"+name
		} else {
			name = "r" + name
		}
		if !named[name] {
			named[name] = true
			l.addRoot(o, value.x, object.Nil)
		}
		if value.isItself && x.origin == Lost { // a function with writable results, or a copy that has changed
			x.origin = l.add(o)
		}
		return
	}
}

type surrounding struct {
	x        any
	isItself bool
}

// goValuesAround returns v as the host would have it, and then the values that it is a part of.
func goValuesAround(s *host.Isolate, v Value) []surrounding {
	if f := functionIn(s, v); f != nil {
		return []surrounding{{f.goValue(), true}}
	} else if b := bindingOf(v); b == nil || b.access == owned {
		return nil
	}
	list := []surrounding{{viewOf(s, v).goValue(), true}}
	for u := v.Userdata(); u.OwnerOf() != u; {
		inside, owner := u.Addr, u.OwnerOf()
		if u.Small&object.IsCell != 0 {
			inside = u.Key
		}
		if u = owner; u.Small&object.IsArray != 0 {
			u = owner.User.Userdata()
			if elem := bindingOf(owner.User).codec.elem; elem.kind >= kindStruct && elem.typ.Size() > 0 {
				item := unsafe.Add(owner.Pointer(), (inside-owner.Addr)/elem.typ.Size()*elem.typ.Size())
				list = append(list, surrounding{x: reflect.NewAt(elem.typ, item).Interface()})
			}
		}
		if b := bindingOf(u.Value()); b != nil && b.access != owned {
			list = append(list, surrounding{x: viewOf(s, u.Value()).goValue()})
		} else if isOrphan(u) && cellOf(s, u).codec != nil {
			list = append(list, surrounding{x: reflect.NewAt(cellOf(s, u).codec.typ, u.Pointer()).Interface()})
		}
	}
	return list
}

// goValue returns a pointer to the value of v, or the value itself if it has no address that the host knows.
func (v view) goValue() any {
	if v.codec.kind == kindMap && !v.byPlace || v.u.OwnerOf().Small&object.Copied != 0 || v.u.Small&object.Copied != 0 {
		return v.value().Interface()
	}
	return reflect.NewAt(v.codec.typ, v.u.Pointer()).Interface()
}

// locateAlone finds the origins that need no search.
func (l *locator) locateAlone(x *sought, lastResort bool) {
	if f := functionIn(l.s, x.v); f != nil {
		if name, ok := f.source.(loaderName); ok {
			x.origin = l.add(Origin{Kind: OriginLoader, Name: string(name)})
		}
	} else if n := luajson.NodeOf(x.v); n != nil {
		x.origin = l.add(Origin{Kind: OriginIndexed, Name: n.Text})
	} else if luajson.IsDocument(x.v) {
		x.origin = l.add(Origin{Kind: OriginDocument, Name: luajson.Text(l.s.State, x.v)})
	} else if o, ok := l.types.methodOrigin(x.v); ok {
		x.origin = l.add(o)
	} else if l.lockstep && IsOwned(x.v) {
		if o, ok := l.types.ownedOrigin(bindingOf(x.v).codec); ok {
			x.origin = l.add(o)
		}
	} else if l.isCopy(x, lastResort) {
		if o, ok := l.copyOrigin(viewOf(l.s, x.v).value(), x.writable, false); ok {
			x.origin = l.add(o)
		}
	}
}

// isCopy reports whether a save should have the contents of x. One that leads to other Go data is
// first looked for in the Config, and one that is in an orphan, or in a result that stays one, in that.
func (l *locator) isCopy(x *sought, lastResort bool) bool {
	b := bindingOf(x.v)
	if l.lockstep && b != nil && !lastResort && x.v.Userdata().OwnerOf().Small&(object.IsArray|object.IsCell) != 0 {
		return false
	}
	return b != nil && b.access != owned && (lastResort || b.codec.isPlain() && orphanAround(x.v.Userdata()) == nil) &&
		(viewOf(l.s, x.v).isSnapshot() || lastResort && !x.writable && isInCopy(x.v.Userdata()) ||
			x.result == Fresh && b.codec.kind != kindSlice && b.codec.kind != kindMap)
}

// isInCopy reports whether u is in a slice of a struct that the script has got by value.
func isInCopy(u *object.Userdata) bool {
	for u.OwnerOf().Small&object.IsArray != 0 {
		u = u.OwnerOf().User.Userdata()
	}
	b := bindingOf(u.OwnerOf().Value())
	return b != nil && b.codec.kind == kindStruct && u.OwnerOf().Small&object.Copied != 0
}

func lookUp(list []Named, name string) (any, bool) {
	i, found := slices.BinarySearchFunc(list, name, func(n Named, name string) int { return strings.Compare(n.Name, name) })
	if !found {
		return nil, false
	}
	return list[i].Value, true
}
