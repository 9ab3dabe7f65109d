// Package luajson is JSON for scripts: the json module, views that read a document in place,
// and the record of which members of decoded tables are null. It knows no Go types; package
// bind has encoding/json see to those.
package luajson

import (
	"github.com/tidwall/gjson"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// Value is a Lua value.
type Value = object.Value

var (
	loadedKey, packageKey, searchersKey = object.Static(vm.LoadedKey), object.Static("package"), object.Static("searchers")
	loadersKey                          = object.Static("loaders")

	jsonSearcher   *vm.Builtin
	moduleBuiltins []*vm.Builtin
)

func init() {
	define := func(name string, run func(s *vm.State) Value) Value {
		b := vm.NewBuiltin(name, func(s *vm.State) vm.Results { return s.Return1(run(s)) })
		moduleBuiltins = append(moduleBuiltins, b)
		return b.Value()
	}
	encode, decode, array := define("json.encode", jsonEncode), define("json.decode", jsonDecode), define("json.array", jsonArray)
	isnull := define("json.isnull", func(s *vm.State) Value { return object.Bool(IsNull(s, s.CheckAnyTable(1), s.CheckAny(2))) })
	loader := define("json.open", func(s *vm.State) Value {
		t := s.NewTable(0, 5)
		s.SetName(t, "array", array)
		s.SetName(t, "decode", decode)
		s.SetName(t, "encode", encode)
		s.SetName(t, "isnull", isnull)
		s.SetName(t, "null", object.Null)
		return t.Value()
	})
	jsonSearcher = vm.NewBuiltin("package.searchers.json", func(s *vm.State) vm.Results {
		if s.CheckString(1) != "json" {
			return 0
		}
		return s.Return1(loader)
	})
}

// Offer lets require find the json module in a new State. It is searched for
// last, so a script's own json.lua comes first.
func Offer(s *vm.State) {
	t, listKey := s.Registry, searchersKey
	if s.Lua51 {
		listKey = loadersKey
	}
	for _, key := range [...]*object.String{loadedKey, packageKey, listKey} {
		t = s.GetString(t, key).Table()
	}
	s.SetInt(t, int64(t.Len)+1, jsonSearcher.Value())
}

func jsonArray(s *vm.State) Value {
	v := s.NewTable(0, 0).Value()
	if !s.Arg(1).IsNil() {
		v = s.CheckAnyTable(1)
	}
	if view, _ := vm.TabularOf(v); view == nil {
		s.Barrier(&v.Table().Header)
		v.Table().Flags |= object.IsList
	} else if _, isList := ContentsOf(s, v); !isList {
		s.ArgError(1, "list expected, got %s", walk.Describe(object.Forwarded(v)))
	}
	return v
}

func jsonDecode(s *vm.State) Value {
	m := &walk.Meter{State: s}
	if IsDocument(s.Arg(1)) {
		return fromJSON(m, Text(s, s.Arg(1)))
	} else if vm.IsTableView(s.Arg(1)) { // the host may give the same document as Go maps
		return DeepCopy(s, s.Arg(1))
	}
	return fromJSON(m, Validate(s, s.CheckString(1)))
}

func fromJSON(m *walk.Meter, text string) Value {
	s := m.State
	m.Spend(1 + int64(len(text)/walk.ScannedPerStep))
	// No collection can count what is made here until it is returned.
	before := s.Allocated()
	if !isContainer(text) {
		defer func() { m.Bytes += s.Allocated() - before }()
		return jsonScalar(s, text)
	}
	b, counted := tableBuilder{s: s, t: s.NewTable(0, 0), isList: text[0] == '[', decoded: true}, m.Bytes
	for key, x := range (gjson.Result{Type: gjson.JSON, Raw: text}).ForEach {
		var name Value
		if !b.isList {
			name = s.NewString(Unquote(key.Raw))
		}
		b.add(name, fromJSON(m, x.Raw))
		m.Charge(counted + s.Allocated() - before - m.Bytes)
	}
	return b.finish()
}
