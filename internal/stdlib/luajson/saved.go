package luajson

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// What Save, Restore and Fork need to know of JSON.

// Builtins returns those that a script can come by, once Offer has been called.
func Builtins() []*vm.Builtin { return append(slices.Clip(moduleBuiltins), assignMember) }

// A NullList is a decoded array that has nulls, as a save has it.
type NullList struct {
	Items   Value // a table
	Len     int64
	Decoded bool
}

// NullListOf returns the list that v is the view of, if it is one.
func NullListOf(v Value) (NullList, bool) {
	if c := object.ClassOf(v); c != nil && (c == nullListClass || c == decodedListClass) {
		return NullList{v.Userdata().User, v.Userdata().Aux, c == decodedListClass}, true
	}
	return NullList{}, false
}

// ForwardTo makes the new table t stand for l.
func (l NullList) ForwardTo(s *vm.State, t *object.Table) {
	class := nullListClass
	if l.Decoded {
		class = decodedListClass
	}
	u := s.NewView(class, nil, 0, 0)
	u.Small, u.User, u.Aux = object.Copied, l.Items, l.Len
	s.ForwardTo(t, u.Value(), nil)
}

// Fork gives s documents of its own for the views that it has copied, as reading one changes its index.
func Fork(s *vm.State, copies []object.UserdataCopy) {
	forked := map[*document]*document{}
	var fork func(old *document) *document
	fork = func(old *document) *document {
		if old == nil || forked[old] != nil {
			return forked[old]
		}
		doc := *old // byKey never changes once it is made
		doc.members = slices.Clone(old.members)
		for i := range doc.members {
			doc.members[i].inner = fork(doc.members[i].inner)
		}
		forked[old] = &doc
		return &doc
	}
	for _, u := range copies {
		if object.ClassOf(u.To.Value()) == jsonClass {
			doc := fork(documentOf(s, u.To.Value()))
			if s.SetGoValue(u.To, doc); u.To.Key != 0 {
				u.To.Key = heap.AddressOf(doc)
			}
		}
	}
}
