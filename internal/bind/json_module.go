package bind

import (
	"github.com/tidwall/gjson"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var (
	loadedKey, packageKey, searchersKey = object.Static(vm.LoadedKey), object.Static("package"), object.Static("searchers")

	jsonSearcher *vm.Builtin
)

func init() {
	define := func(name string, run func(s *host.Isolate) Value) Value {
		return vm.NewBuiltin(name, func(s *vm.State) vm.Results { return s.Return1(run(host.Of(s))) }).Value()
	}
	encode, decode, array := define("json.encode", jsonEncode), define("json.decode", jsonDecode), define("json.array", jsonArray)
	isnull := define("json.isnull", func(s *host.Isolate) Value { return object.Bool(isNull(s, s.CheckAnyTable(1), s.CheckAny(2))) })
	loader := define("json.open", func(s *host.Isolate) Value {
		t := s.NewTable(0, 5)
		s.SetName(t, "array", array)
		s.SetName(t, "decode", decode)
		s.SetName(t, "encode", encode)
		s.SetName(t, "isnull", isnull)
		s.SetName(t, "null", null)
		return t.Value()
	})
	jsonSearcher = vm.NewBuiltin("package.searchers.json", func(s *vm.State) vm.Results {
		if s.CheckString(1) != "json" {
			return 0
		}
		return s.Return1(loader)
	})
}

// OfferJSON lets require find the json module in a new State. It is searched for
// last, so a script's own json.lua comes first.
func OfferJSON(s *host.Isolate) {
	t := s.Registry
	for _, key := range [...]*object.String{loadedKey, packageKey, searchersKey} {
		t = s.GetString(t, key).Table()
	}
	s.SetInt(t, int64(t.Len)+1, jsonSearcher.Value())
}

func jsonArray(s *host.Isolate) Value {
	v := s.NewTable(0, 0).Value()
	if !s.Arg(1).IsNil() {
		v = s.CheckAnyTable(1)
	}
	if view, _ := vm.TabularOf(v); view == nil {
		s.Barrier(&v.Table().Header)
		v.Table().Flags |= object.IsList
	} else if _, isList := contentsOf(s, v); !isList {
		s.ArgError(1, "list expected, got %s", describe(object.Forwarded(v)))
	}
	return v
}

func jsonDecode(s *host.Isolate) Value {
	m := meter{s: s}
	if object.ClassOf(s.Arg(1)) == jsonClass {
		return m.fromJSON(documentOf(s, s.Arg(1)).text)
	} else if vm.IsTableView(s.Arg(1)) { // the host may give the same document as Go maps
		return deepCopy(s, s.Arg(1))
	}
	return m.fromJSON(validJSON(s, s.CheckString(1)))
}

func (m *meter) fromJSON(text string) Value {
	s := m.s
	m.spend(1 + int64(len(text)/scannedPerStep))
	// No collection can count what is made here until it is returned.
	before := s.Allocated()
	if !isContainer(text) {
		defer func() { m.bytes += s.Allocated() - before }()
		return jsonScalar(s, text)
	}
	b, counted := tableBuilder{s: s, t: s.NewTable(0, 0), isList: text[0] == '['}, m.bytes
	for key, x := range (gjson.Result{Type: gjson.JSON, Raw: text}).ForEach {
		var name Value
		if !b.isList {
			name = s.NewString(unquote(key.Raw))
		}
		b.add(name, m.fromJSON(x.Raw))
		m.charge(counted + s.Allocated() - before - m.bytes)
	}
	return b.finish()
}
