package luajson

import (
	"iter"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// indexed is the Binding of the view of a Node, which is at its Addr. To a script it is the
// same as the view of a document, but it has nothing to scan or to remember.
type indexed struct{ documents }

var indexedClass *object.Class

// OpenNode returns the value of n, or raises an error. A nil one is nil.
func OpenNode(s *vm.State, n *Node) Value {
	if n == nil {
		return object.Nil
	}
	switch n.Value.Tag {
	case object.TagString:
		return s.NewString(n.Text)
	case object.TagTable:
		return s.View(indexedClass, unsafe.Pointer(n), 0).Value()
	case object.TagDead:
		return jsonNumber(s, n.Text)
	}
	return s.Admitted(n.Value)
}

// NodeOf returns the Node that v is the view of, or nil.
func NodeOf(v Value) *Node {
	if object.ClassOf(v) != indexedClass {
		return nil
	}
	return (*Node)(v.Userdata().Pointer())
}

// position returns that of the member of n at key, or -1.
func (n *Node) position(s *vm.State, key Value) int {
	switch key = object.Normalize(key); {
	case key.Tag == object.TagInt && n.IsArray() && key.Bits-1 < uint64(len(n.List)):
		return int(key.Bits - 1)
	case key.Tag == object.TagString && !n.IsArray():
		s.Spend(int64(key.Str().Len / walk.ScannedPerStep))
		return n.Find(key.Str().Text())
	}
	return -1
}

func (indexed) Get(s *vm.State, u *object.Userdata, key Value) Value {
	n := NodeOf(u.Value())
	if i := n.position(s, key); i >= 0 {
		return OpenNode(s, &n.List[i])
	}
	return object.Nil
}

func (indexed) Len(_ *vm.State, u *object.Userdata) int64 {
	if n := NodeOf(u.Value()); n.IsArray() {
		return int64(len(n.List))
	}
	return 0
}

func (b indexed) Next(s *vm.State, u *object.Userdata, key Value) (next, v Value) {
	n := NodeOf(u.Value())
	if n.IsArray() {
		return s.NextIn(object.Normalize(key), int64(len(n.List)), func(key Value) Value { return b.Get(s, u, key) })
	}
	i := n.position(s, key)
	if i < 0 && !key.IsNil() {
		s.Raisef("invalid key to 'next'")
	}
	for i++; i < len(n.List); i++ {
		if member := &n.List[i]; !member.Value.IsNil() {
			return s.NewString(member.Key), OpenNode(s, member)
		}
		s.Spend(1)
	}
	return object.Nil, object.Nil
}

func (indexed) IsNull(s *vm.State, u *object.Userdata, key Value) bool {
	n := NodeOf(u.Value())
	i := n.position(s, key)
	return i >= 0 && n.List[i].Value.IsNil()
}

func (b indexed) Contents(s *vm.State, u *object.Userdata) (iter.Seq2[Value, Value], bool) {
	n := NodeOf(u.Value())
	if n.IsArray() {
		return Items(int64(len(n.List)), func(key Value) Value { return b.Get(s, u, key) }), true
	}
	return func(yield func(key, x Value) bool) {
		for i := 0; i < len(n.List) && yield(s.NewString(n.List[i].Key), OpenNode(s, &n.List[i])); {
			i++
		}
	}, false
}
