package luajson

import (
	"iter"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A document is an object or an array in valid JSON. It is read by scanning, until it
// has been asked enough to be worth an index. It remembers the documents inside it, so
// doc.items[i] in a loop indexes the items once.
//
// Its view has the address of its text as Addr, and as Owner the view of the outermost
// document, to which all indexes are charged.
type document struct {
	text    string
	members []member
	indexed bool           // members has all, not only the documents that were looked up
	byKey   map[string]int // of an indexed object
	scans   int
}

type member struct {
	key, text string
	inner     *document
}

const (
	maxScans     = 16
	memberSize   = 2*int64(unsafe.Sizeof(member{})) + 32
	documentSize = int64(unsafe.Sizeof(document{}))
)

func (v *document) isArray() bool { return v.text[0] == '[' }

// Open returns the value of a document, or raises an error. A nil one is nil. If borrowed is
// set, data stays as it is for as long as the script can read it, and is not copied.
func Open(s *vm.State, data []byte, borrowed bool) Value {
	if data == nil && !borrowed {
		return object.Nil
	}
	text, size := unsafe.String(unsafe.SliceData(data), len(data)), documentSize
	if !borrowed { // the host may use its buffer again
		size += int64(len(data))
		s.Reserve(size)
		text = string(data)
	}
	if text = Validate(s, text); !isContainer(text) {
		return jsonScalar(s, text)
	}
	return (&document{text: text}).view(s, size).Value()
}

func isContainer(text string) bool { return text[0] == '{' || text[0] == '[' }

func (v *document) view(s *vm.State, size int64) *object.Userdata {
	u := s.NewUserdata(v, size)
	u.Class, u.Addr = heap.AddressOf(jsonClass), heap.AddressOf(unsafe.StringData(v.text))
	u.Owner, u.ID = u.Address(), s.NewViewID()
	return u
}

// IsDocument reports whether v is the view of a JSON object or array.
func IsDocument(v Value) bool { return object.ClassOf(v) == jsonClass || NodeOf(v) != nil }

// Text returns the JSON of a view that IsDocument.
func Text(s *vm.State, v Value) string {
	if n := NodeOf(v); n != nil {
		return n.Text
	}
	return documentOf(s, v).text
}

func documentOf(s *vm.State, v Value) *document { return s.GoValue(v.Userdata().Go).(*document) }

// A reader is a document that a builtin is at work on.
type reader struct {
	*document
	s     *vm.State
	owner *object.Userdata
}

func (v reader) charge(size int64) {
	v.s.Reserve(size)
	v.s.Enlarge(v.owner.Go, size)
}

// spend charges for work whose result the view keeps. That of a document from a
// Pool's set-up takes no steps, or a call's count would depend on the calls before it.
func (v reader) spend(steps int) {
	if v.owner.Mark == heap.Permanent {
		v.s.ChargeWork(steps * walk.CopiedPerStep)
	} else {
		v.s.Spend(int64(steps))
	}
}

func (v reader) index() {
	if v.indexed {
		return
	}
	v.spend(len(v.text) / walk.ScannedPerStep)
	var members []member
	var byKey map[string]int
	if !v.isArray() {
		byKey = map[string]int{}
	}
	for key, x := range (gjson.Result{Type: gjson.JSON, Raw: v.text}).ForEach {
		name := ""
		if byKey != nil {
			name = Unquote(key.Raw)
			byKey[name] = len(members)
		}
		v.spend(1)
		v.charge(memberSize)
		members = append(members, member{key: name, text: x.Raw})
	}
	for _, old := range v.members {
		members[byKey[old.key]].inner = old.inner
	}
	v.members, v.byKey, v.indexed = members, byKey, true
}

func (v reader) value(m *member) Value {
	if !isContainer(m.text) {
		return jsonScalar(v.s, m.text)
	}
	if m.inner == nil {
		v.charge(documentSize + memberSize)
		m.inner = &document{text: m.text}
	}
	key := heap.AddressOf(m.inner)
	u, _ := v.s.FindView(jsonClass, key)
	if u == nil {
		u = m.inner.view(v.s, 0)
		u.Owner = v.owner.Address()
		v.s.Register(u, key)
	}
	return u.Value()
}

// isPlainKey reports whether key means the same as a gjson path.
func isPlainKey(key string) bool {
	for _, c := range []byte(key) {
		if c != '_' && c != '-' && c-'0' > 9 && c|0x20-'a' > 'z'-'a' {
			return false
		}
	}
	return key != ""
}

func (v reader) get(key Value) Value {
	if key = object.Normalize(key); v.isArray() {
		if v.index(); key.Tag == object.TagInt && key.Bits-1 < uint64(len(v.members)) {
			return v.value(&v.members[key.Bits-1])
		}
		return object.Nil
	} else if key.Tag != object.TagString {
		return object.Nil
	}
	name := key.Str().Text()
	if v.s.Spend(int64(len(name) / walk.ScannedPerStep)); v.indexed || v.scans == maxScans || !isPlainKey(name) {
		v.index()
		if i, ok := v.byKey[name]; ok {
			return v.value(&v.members[i])
		}
		return object.Nil
	}
	for i := range v.members {
		if v.members[i].key == name {
			return v.value(&v.members[i])
		}
	}
	v.scans++
	v.spend(len(v.text) / walk.ScannedPerStep)
	switch x := gjson.Get(v.text, name); {
	case !x.Exists():
		return object.Nil
	case x.Type != gjson.JSON:
		return jsonScalar(v.s, x.Raw)
	default:
		v.members = append(v.members, member{key: strings.Clone(name), text: x.Raw})
		return v.value(&v.members[len(v.members)-1])
	}
}

func (v reader) next(key Value) (next, value Value) {
	if v.index(); v.isArray() {
		return v.s.NextIn(object.Normalize(key), int64(len(v.members)), v.get)
	}
	i := -1
	if !key.IsNil() {
		var ok bool
		if key.Tag == object.TagString {
			i, ok = v.byKey[key.Str().Text()]
		}
		if !ok {
			v.s.Raisef("invalid key to 'next'")
		}
	}
	for i++; i < len(v.members); i++ {
		if x := v.value(&v.members[i]); !x.IsNil() {
			return v.s.NewString(v.members[i].key), x
		}
		v.s.Spend(1)
	}
	return object.Nil, object.Nil
}

// documents is the Binding of the views of JSON.
type documents struct{ vm.Metatables }

var jsonClass *object.Class

func init() {
	jsonClass, indexedClass = tabularClass("JSON", documents{}), tabularClass("JSON", indexed{})
	jsonClass.Events[object.EventToString] = vm.NewBuiltin("json.tostring", func(s *vm.State) vm.Results {
		if !IsDocument(s.Arg(1)) {
			s.TypeError(1, "JSON")
		}
		return s.Return1(s.NewString(Text(s, s.Arg(1))))
	}).Value()
	indexedClass.Events[object.EventToString] = jsonClass.Events[object.EventToString]
}

func readerOf(s *vm.State, u *object.Userdata) reader {
	return reader{documentOf(s, u.Value()), s, u.OwnerOf()}
}

func (documents) TypeName() string { return "JSON" }

func (documents) Get(s *vm.State, u *object.Userdata, key Value) Value {
	return readerOf(s, u).get(key)
}

func (documents) Set(s *vm.State, _ *object.Userdata, key, _ Value) {
	s.Raisef("cannot assign to %s of read-only JSON (json.decode makes a copy)", walk.Literal(key))
}

func (documents) Len(s *vm.State, u *object.Userdata) int64 {
	v := readerOf(s, u)
	if !v.isArray() {
		return 0
	}
	v.index()
	return int64(len(v.members))
}

func (documents) Next(s *vm.State, u *object.Userdata, key Value) (next, v Value) {
	return readerOf(s, u).next(key)
}

func (documents) IsNull(s *vm.State, u *object.Userdata, key Value) bool {
	v, i := readerOf(s, u), -1
	if v.index(); key.Tag == object.TagString {
		if at, ok := v.byKey[key.Str().Text()]; ok {
			i = at
		}
	} else if key = object.Normalize(key); key.Tag == object.TagInt && v.isArray() && key.Bits-1 < uint64(len(v.members)) {
		i = int(key.Bits - 1)
	}
	return i >= 0 && v.members[i].text == "null"
}

func (documents) Contents(s *vm.State, u *object.Userdata) (iter.Seq2[Value, Value], bool) {
	v := readerOf(s, u)
	if v.index(); v.isArray() {
		return Items(int64(len(v.members)), v.get), true
	}
	return func(yield func(key, x Value) bool) {
		for i := 0; i < len(v.members) && yield(s.NewString(v.members[i].key), v.value(&v.members[i])); {
			i++
		}
	}, false
}
