package bind

import (
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A trial asks the collector which links still have their places. For one collection each link
// leaves all that leads from it to Go memory to a table with weak values:
//
//	link          leaves
//	any           its Owner, which for a twin is the twin's view
//	of a pointer  the view of the target
//	of an alias   its ID, if that is a table
//
// A Go value stays there while the script or the host has it (object/weak_view_values.go). Afterwards the
// link takes them back, or is dropped. No script runs in between.

type linkTrial struct {
	s *host.Isolate
	// weak is that table, and kept has what must outlast the collection.
	weak, kept *object.Table
	count      int64 // of the items that weak was given
	// tables has the index in weak of each table that is an ID, and newIDs the ID for one that has gone.
	tables map[object.ViewID]int64
	newIDs map[int64]object.ViewID
}

// A triedLink has the indexes in weak of what the link u has left there, or 0.
type triedLink struct {
	u                 *object.Userdata
	owner, target, id int64
	// pointers is the User of the target, which a view loses in a probe.
	pointers Value
}

var (
	weakValues = object.Static("v")
	// partClass is that of an object that stands for its Owner in a weak table.
	partClass = object.NewClass("part", nil)
)

func newWeakTable(s *host.Isolate, mode *object.String) *object.Table {
	t, meta := s.NewTable(0, 0), s.NewTable(0, 1)
	s.SetString(meta, object.EventMode.Key(), mode.Value(), object.Literal)
	s.SetMetatable(t.Value(), meta)
	return t
}

// tryLinks drops those of some, which must include all twins, whose places nobody has. Without a
// function to await Go's collector, it takes the host to have all that it may.
func tryLinks(s *host.Isolate, links *object.Table, some []*object.Userdata, await func()) {
	t := linkTrial{s: s, weak: newWeakTable(s, weakValues), kept: s.NewTable(1, 0)}
	t.tables, t.newIDs = map[object.ViewID]int64{}, map[int64]object.ViewID{}
	t.keep(t.weak.Value())
	s.SetInt(links, trialKey, t.kept.Value())
	s.SetInt(links, newTwinBytesKey, object.Nil)
	tried := make([]triedLink, 0, len(some))
	defer func() {
		for _, l := range tried {
			t.takeBack(l)
		}
		// A link that is dropped may take others along, which must be whole by then.
		for _, l := range tried {
			t.decide(links, l)
		}
		s.SetInt(links, trialKey, object.Nil)
	}()
	for _, u := range some {
		tried = append(tried, t.leave(u))
	}
	// Twins are one key, and the view that stands for it may be one that goes.
	s.SetInt(links, twinsKey, newWeakTable(s, object.PrivateWeakKeys).Value())
	s.CollectWeakValues(await)
}

func (t *linkTrial) keep(v Value) { t.s.SetInt(t.kept, int64(t.kept.Len)+1, v) }

func (t *linkTrial) add(v Value) int64 {
	t.count++
	t.s.SetInt(t.weak, t.count, v)
	return t.count
}

func (t *linkTrial) leave(u *object.Userdata) triedLink {
	l := triedLink{u: u, owner: t.addPart(u.OwnerOf()), id: t.addTable(u)}
	t.s.Barrier(&u.Header)
	if u.Small&object.IsCell != 0 {
		target := u.User.Userdata()
		l.target, l.pointers, u.User = t.addPart(target), target.User, object.Nil
		if t.keep(l.pointers); isOrphan(target.OwnerOf()) { // which the host has, by this very pointer
			t.keep(target.Value())
		}
	}
	if u.Owner = u.Address(); l.id != 0 {
		u.ID = 0
	}
	return l
}

// addPart has weak keep u for as long as anybody has its memory.
func (t *linkTrial) addPart(u *object.Userdata) int64 {
	s, part := t.s, u
	if u.Key == 0 { // the collector keeps only what the registry could find again
		part = s.NewView(partClass, nil, u.Address(), 0)
		s.Register(part, uintptr(part.ID)|notAnAddress)
	}
	var item, base *object.Userdata
	for x := range object.Chain(part) {
		if x.Small&object.IsArray != 0 {
			item = base
		}
		base = x
	}
	// The host does not have a copy of a slice, as that in ffi.Ref(list), but it may have the items.
	if item != nil && base.Small&(object.Copied|object.IsCell) != 0 {
		setOwner(s, item, anchor(s, item.OwnerOf().Pointer()))
	}
	t.addTablesOf(part)
	return t.add(part.Value())
}

func (t *linkTrial) addTablesOf(u *object.Userdata) {
	for x := range object.Chain(u) {
		t.addTable(x)
	}
}

// addTable is for an ID of u that is a table. That may forward to another view than u, which must not be
// left awake while the memory that it is in sleeps.
func (t *linkTrial) addTable(u *object.Userdata) int64 {
	table := object.Normalize(u.Value())
	if table.Tag != object.TagTable {
		return 0
	}
	if t.tables[u.ID] == 0 {
		t.tables[u.ID] = t.add(table)
		t.addTablesOf(object.Forwarded(table).Userdata())
	}
	return t.tables[u.ID]
}

// part returns what addPart was given, or nil if it has gone.
func (t *linkTrial) part(index int64) *object.Userdata {
	part := t.weak.GetInt(index)
	if part.IsNil() {
		return nil
	}
	for x := range object.Chain(part.Userdata()) {
		t.reforward(x)
	}
	if object.ClassOf(part) == partClass {
		return part.Userdata().OwnerOf()
	}
	return part.Userdata()
}

// reforward has the table that is the ID of u stand for u, if Go has freed the value that it stood for.
func (t *linkTrial) reforward(u *object.Userdata) {
	if table := object.Normalize(u.Value()); table.Tag == object.TagTable && !t.s.Wake(object.Forwarded(table).Userdata()) {
		t.s.ForwardTo(table.Table(), u.Value(), t.s.OwnMetatable(table.Table()))
	}
}

func (t *linkTrial) takeBack(l triedLink) {
	s, u := t.s, l.u
	s.Barrier(&u.Header)
	if owner := t.part(l.owner); owner != nil {
		u.Owner = owner.Address()
	}
	if l.target != 0 {
		if target := t.part(l.target); target != nil {
			s.Barrier(&target.Header)
			u.User, target.User = target.Value(), l.pointers
		}
	}
	if l.id == 0 {
		return
	} else if table := t.weak.GetInt(l.id); !table.IsNil() {
		u.ID = object.ViewID(table.Bits)
		return
	} else if t.newIDs[l.id] == 0 {
		t.newIDs[l.id] = s.NewViewID()
	}
	u.ID = t.newIDs[l.id]
}

func (t *linkTrial) decide(links *object.Table, l triedLink) {
	switch u := l.u; {
	case u.Key == 0:
	case u.OwnerOf() == u || l.target != 0 && u.User.IsNil():
		dropLink(t.s, u)
	case isTwinMarker(u):
		t.s.Set(links.GetInt(twinsKey).Table(), u.OwnerOf().Value(), u.User)
	}
}
