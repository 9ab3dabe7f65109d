package stdlib

import (
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var versionNames = func() (names [bytecode.NumVersions]*object.String) {
	for v := range bytecode.NumVersions {
		names[v] = object.Static(v.String())
	}
	return names
}()

var baseLibrary = newLibrary("_G",
	constant("_VERSION", versionNames[bytecode.Lua54].Value()),
	function("assert", baseAssert).withIntrinsic(vm.IntrinsicAssert),
	function("collectgarbage", collectGarbage).withIntrinsic(vm.IntrinsicHeapSize),
	function("error", baseError).withIntrinsic(vm.IntrinsicError),
	function("getmetatable", getMetatable).withIntrinsic(vm.IntrinsicGetMetatable),
	function("ipairs", ipairs).withIntrinsic(vm.IntrinsicIpairs),
	function("load", baseLoad),
	builtin(vm.NextPair),
	builtin(vm.Define(&vm.Builtin{Name: "pairs", Intrinsic: vm.IntrinsicPairs, Run: pairs, Continue: afterPairs})),
	builtin(vm.Pcall),
	function("print", basePrint),
	function("rawequal", rawEqual).withIntrinsic(vm.IntrinsicRawEqual),
	function("rawget", rawGet).withIntrinsic(vm.IntrinsicRawGet),
	function("rawlen", rawLen).withIntrinsic(vm.IntrinsicRawLen),
	function("rawset", rawSet),
	function("select", baseSelect).withIntrinsic(vm.IntrinsicSelect),
	function("setmetatable", setMetatable).withIntrinsic(vm.IntrinsicSetMetatable),
	function("tonumber", toNumber).withIntrinsic(vm.IntrinsicToNumber),
	function("tostring", func(s *vm.State) vm.Results { return s.Return1(ToString(s, s.CheckAny(1))) }).withIntrinsic(vm.IntrinsicToString),
	function("type", func(s *vm.State) vm.Results { return s.Return1(object.TypeNames[vm.TypeOf(s.CheckAny(1))].Value()) }).withIntrinsic(vm.IntrinsicType),
	function("warn", warn),
	builtin(vm.Xpcall),
)

func openBase(s *vm.State) {
	base := librariesOf(s).base
	s.Globals = base.newTable(s, 20)
	base.publish(s, s.Globals)
	if Of(s).cfg.Files {
		fileLoaders.addTo(s, s.Globals)
	}
	s.Warn = func(text string, more bool) { Of(s).warn(s, text, more) }
}

// strictGlobals is the metatable of the globals of a Strict State.
var strictGlobals = newLibrary("", function("__index", func(s *vm.State) vm.Results {
	if name := s.Arg(2); name.Tag == object.TagString {
		undefinedGlobal(s, name.Str().Text())
	}
	return s.Return1(object.Nil)
}))

func undefinedGlobal(s *vm.State, name string) {
	if f, ok := s.FrameAt(s.Thread(), 1); ok && f.DefinesGlobal() {
		return
	}
	if note := Of(s).cfg.OnUndefined; note != nil && !s.MayCatch() {
		if f, ok := s.FrameAt(s.Thread(), 1); ok && f.Line() > 0 && note(f.Proto.Source.Source, f.Line(), name) {
			return
		}
	}
	s.Errorf("undefined global '%s'", name)
}

var assertionFailed = object.Static("assertion failed!")

func baseAssert(s *vm.State) vm.Results {
	switch {
	case s.CheckAny(1).Truthy():
		return s.Return(s.Args()...)
	case s.NumArgs() == 1:
		return throwAt(s, assertionFailed.Value(), 1)
	}
	return throwAt(s, s.Arg(2), 1)
}

func baseError(s *vm.State) vm.Results { return throwAt(s, s.Arg(1), s.OptInt(2, 1)) }

// throwAt throws v, after the position of the function at level if it is a string.
func throwAt(s *vm.State, v Value, level int64) vm.Results {
	if v.Tag != object.TagString || level <= 0 {
		return s.Throw(v)
	}
	s.Spend(min(level, vm.MaxValues) / itemsPerStep)
	where := s.AppendWhere(make([]byte, 0, 256), int(level))
	if text := v.Str().Text(); len(text) <= cap(where)-len(where) {
		return s.Throw(s.NewStringBytes(append(where, text...)))
	}
	b := newBuffer(s)
	b.add(string(where))
	b.add(v.Str().Text())
	return s.Throw(b.finish())
}

func getMetatable(s *vm.State) vm.Results {
	v := s.CheckAny(1)
	meta := s.Metatable(v)
	if meta == nil {
		return s.Return1(object.Nil)
	}
	if shown := s.Metamethod(v, object.EventMetatable); shown == object.NoMetatable {
		return s.Return1(object.Nil)
	} else if !shown.IsNil() {
		return s.Return1(shown)
	}
	return s.Return1(meta.Value())
}

func setMetatable(s *vm.State) vm.Results {
	t := s.CheckAnyTable(1)
	var meta *object.Table
	if view, _ := vm.TabularOf(s.Arg(2)); view != nil { // metamethods are read raw, so it would have none
		s.ArgError(2, "Go data cannot be a metatable; copy it to a table")
	} else if v := s.Arg(2); v.Tag == object.TagTable {
		meta = v.Table()
	} else if !v.IsNil() || s.NumArgs() < 2 {
		if s.Lua51 {
			s.ArgError(2, "nil or table expected")
		}
		s.TypeError(2, "nil or table")
	}
	if view, _ := vm.TabularOf(t); view != nil {
		view.SetMetatable(s, t, meta)
		return s.Return1(t)
	}
	if shown := s.Metamethod(t, object.EventMetatable); !shown.IsNil() && shown != object.NoMetatable {
		s.Errorf("cannot change a protected metatable")
	}
	s.SetMetatable(t, meta)
	return s.Return1(t)
}

func ipairs(s *vm.State) vm.Results {
	return s.Return(vm.NextItem.Value(), s.CheckAny(1), object.Int(0))
}

func pairs(s *vm.State) vm.Results {
	v := s.CheckAny(1)
	if handler := s.Metamethod(v, object.EventPairs); !handler.IsNil() {
		return s.CallThen(handler, int(s.Return1(v)))
	}
	return s.Return(vm.NextPair.Value(), v, object.Nil)
}

func afterPairs(s *vm.State, n int) vm.Results {
	clear(s.Results(3)[min(n, 3):])
	return 3
}

func rawEqual(s *vm.State) vm.Results {
	a, b := s.CheckAny(1), s.CheckAny(2)
	if a.Tag == object.TagString && b.Tag == object.TagString && a.Str().Len == b.Str().Len {
		spendBytes(s, int(a.Str().Len))
	}
	return s.Return1(object.Bool(object.RawEqual(a, b)))
}

func rawGet(s *vm.State) vm.Results {
	return s.Return1(s.RawGet(s.CheckAnyTable(1), s.CheckAny(2)))
}

func rawSet(s *vm.State) vm.Results {
	t := s.CheckAnyTable(1)
	s.RawSet(t, s.CheckAny(2), s.CheckAny(3))
	return s.Return1(t)
}

func rawLen(s *vm.State) vm.Results {
	v := s.Arg(1)
	if vm.TypeOf(v) == object.TagTable {
		return s.Return1(object.Int(s.RawLen(v)))
	} else if v.Tag != object.TagString {
		s.TypeError(1, "table or string")
	}
	return returnInt(s, int(v.Str().Len))
}

func baseSelect(s *vm.State) vm.Results {
	count := int64(s.NumArgs() - 1)
	if v := s.Arg(1); v.Tag == object.TagString && strings.HasPrefix(v.Str().Text(), "#") {
		return s.Return1(object.Int(count))
	}
	i := s.CheckInt(1)
	if i < 0 {
		i += count + 1
	}
	if i < 1 {
		s.ArgError(1, "index out of range")
	}
	return s.Return(s.Args()[min(i, count+1):]...)
}

func toNumber(s *vm.State) vm.Results {
	if s.Arg(2).IsNil() {
		v := s.CheckAny(1)
		if v.Tag == object.TagString {
			s.Spend(int64(v.Str().Len / scannedPerStep))
		}
		if n, ok := v.ToNumber(); ok {
			return s.Return1(n)
		}
		return s.Return1(object.Nil)
	}
	base, text := s.CheckInt(2), s.Check(1, object.TagString).Str().Text()
	if base < 2 || base > 36 {
		s.ArgError(2, "base out of range")
	}
	s.Spend(int64(len(text) / scannedPerStep))
	return s.Return1(parseInBase(text, base))
}

// parseInBase returns the integer that text spells, wrapped around, or nil.
func parseInBase(text string, base int64) Value {
	text, negative := strings.CutPrefix(strings.Trim(text, " \f\n\r\t\v"), "-")
	if !negative {
		text = strings.TrimPrefix(text, "+")
	}
	if text == "" {
		return object.Nil
	}
	var n int64
	for _, c := range []byte(text) {
		digit := base
		if '0' <= c && c <= '9' {
			digit = int64(c - '0')
		} else if c |= 0x20; 'a' <= c && c <= 'z' {
			digit = int64(c-'a') + 10
		}
		if digit >= base {
			return object.Nil
		}
		n = n*base + digit
	}
	if negative {
		n = -n
	}
	return object.Int(n)
}

func returnInt(s *vm.State, n int) vm.Results       { return s.Return1(object.Int(int64(n))) }
func returnFloat(s *vm.State, f float64) vm.Results { return s.Return1(object.Float(f)) }
