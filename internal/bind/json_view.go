package bind

import (
	"iter"
	"strings"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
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

// newJSON returns the value of a document. A nil one is nil.
func newJSON(s *host.Isolate, data []byte, m mode) Value {
	if data == nil && m&borrowed == 0 {
		return object.Nil
	}
	text, size := unsafe.String(unsafe.SliceData(data), len(data)), documentSize
	if m&borrowed == 0 { // the host may use its buffer again
		size += int64(len(data))
		s.Reserve(size)
		text = string(data)
	}
	if text = validJSON(s, text); !isContainer(text) {
		return jsonScalar(s, text)
	}
	return (&document{text: text}).view(s, size).Value()
}

func isContainer(text string) bool { return text[0] == '{' || text[0] == '[' }

func (v *document) view(s *host.Isolate, size int64) *object.Userdata {
	u := s.NewUserdata(v, size)
	u.Class, u.Addr = heap.AddressOf(jsonClass), heap.AddressOf(unsafe.StringData(v.text))
	u.Owner, u.ID = u.Address(), s.NewViewID()
	return u
}

func documentOf(s *host.Isolate, v Value) *document { return s.GoValue(v.Userdata().Go).(*document) }

// A reader is a document that a builtin is at work on.
type reader struct {
	*document
	s     *host.Isolate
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
		v.s.ChargeWork(steps * copiedPerStep)
	} else {
		v.s.Spend(int64(steps))
	}
}

func (v reader) index() {
	if v.indexed {
		return
	}
	v.spend(len(v.text) / scannedPerStep)
	var members []member
	var byKey map[string]int
	if !v.isArray() {
		byKey = map[string]int{}
	}
	for key, x := range (gjson.Result{Type: gjson.JSON, Raw: v.text}).ForEach {
		name := ""
		if byKey != nil {
			name = unquote(key.Raw)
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
	if v.s.Spend(int64(len(name) / scannedPerStep)); v.indexed || v.scans == maxScans || !isPlainKey(name) {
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
	v.spend(len(v.text) / scannedPerStep)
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
		return nextItem(v.s, object.Normalize(key), int64(len(v.members)), v.get)
	}
	i := -1
	if !key.IsNil() {
		var ok bool
		if key.Tag == object.TagString {
			i, ok = v.byKey[key.Str().Text()]
		}
		if !ok {
			errorf(v.s, "invalid key to 'next'")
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
type documents struct{ metatables }

var jsonClass *object.Class

func init() {
	jsonClass = tabularClass("JSON", documents{})
	jsonClass.Events[object.EventToString] = vm.NewBuiltin("json.tostring", func(s *vm.State) vm.Results {
		if object.ClassOf(s.Arg(1)) != jsonClass {
			s.TypeError(1, "JSON")
		}
		return s.Return1(s.NewString(documentOf(host.Of(s), s.Arg(1)).text))
	}).Value()
}

func readerOf(s *host.Isolate, u *object.Userdata) reader {
	return reader{documentOf(s, u.Value()), s, u.OwnerOf()}
}

func (documents) TypeName() string { return "JSON" }

func (documents) Get(s *vm.State, u *object.Userdata, key Value) Value {
	return readerOf(host.Of(s), u).get(key)
}

func (documents) Set(s *vm.State, _ *object.Userdata, key, _ Value) {
	errorf(host.Of(s), "cannot assign to %s of read-only JSON (json.decode makes a copy)", literal(key))
}

func (documents) Len(s *vm.State, u *object.Userdata) int64 {
	v := readerOf(host.Of(s), u)
	if !v.isArray() {
		return 0
	}
	v.index()
	return int64(len(v.members))
}

func (documents) Next(s *vm.State, u *object.Userdata, key Value) (next, v Value) {
	return readerOf(host.Of(s), u).next(key)
}

func (documents) isNull(s *host.Isolate, u *object.Userdata, key Value) bool {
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

func (documents) contents(s *host.Isolate, u *object.Userdata) (iter.Seq2[Value, Value], bool) {
	v := readerOf(s, u)
	if v.index(); v.isArray() {
		return items(int64(len(v.members)), v.get), true
	}
	return func(yield func(key, x Value) bool) {
		for i := 0; i < len(v.members) && yield(s.NewString(v.members[i].key), v.value(&v.members[i])); {
			i++
		}
	}, false
}
