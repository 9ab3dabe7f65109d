package stdlib

import (
	"math"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// The library of Lua 5.1 is that of 5.4 with members taken out and replaced. A function that differs
// only in how it converts numbers is shared, as vm.State.CheckInt and AppendNumber know the version.
// A replacement keeps the intrinsic if the two agree on all the cases that the intrinsic takes.

// revised returns l without the members named in dropped, and with others added or replaced.
func (l *library) revised(dropped string, members ...member) *library {
	var kept []member
	for i, key := range l.keys {
		isReplaced := slices.ContainsFunc(members, func(m member) bool { return m.key.Text() == key.Text() })
		if !isReplaced && !slices.Contains(strings.Fields(dropped), key.Text()) {
			kept = append(kept, member{key, l.values[i]})
		}
	}
	return newLibrary(l.name.Text(), append(kept, members...)...)
}

var base51 = baseLibrary.revised("rawlen warn",
	constant("_VERSION", versionNames[bytecode.Lua51].Value()),
	function("assert", assert51).withIntrinsic(vm.IntrinsicAssert),
	function("collectgarbage", collectGarbage51).withIntrinsic(vm.IntrinsicHeapSize),
	function("error", error51).withIntrinsic(vm.IntrinsicError),
	gcInfo,
	function("getfenv", getFenv51),
	function("ipairs", func(s *vm.State) vm.Results {
		s.CheckAnyTable(1)
		return ipairs(s)
	}).withIntrinsic(vm.IntrinsicIpairs51),
	function("load", func(s *vm.State) vm.Results {
		s.OptString(2, "")
		s.Check(1, object.TagFunction)
		return loadWith(s, "bt", threadGlobals(s))
	}),
	function("loadstring", func(s *vm.State) vm.Results {
		s.CheckString(1)
		return loadWith(s, "bt", threadGlobals(s))
	}),
	moduleFunction,
	newProxyFunction,
	builtin(vm.Define(&vm.Builtin{Name: "pairs", Intrinsic: vm.IntrinsicPairs, Run: pairs51, Continue: afterPairs})),
	function("print", print51),
	function("setfenv", setFenv51),
	function("tonumber", toNumber51).withIntrinsic(vm.IntrinsicToNumber),
	builtin(toString51),
	function("unpack", func(s *vm.State) vm.Results {
		s.CheckAnyTable(1)
		return tableUnpack(s)
	}).withIntrinsic(vm.IntrinsicTableUnpack),
)

var fileLoaders51 = fileLoaders.revised("", function("loadfile", func(s *vm.State) vm.Results {
	f, err := loadFileArg(s, "bt", threadGlobals(s))
	return loadResults(s, f, err)
}))

var coroutine51 = coroutineLibrary.revised("close isyieldable",
	function("coroutine.create", func(s *vm.State) vm.Results { return s.Return1(newCoroutine51(s)) }),
	function("coroutine.running", func(s *vm.State) vm.Results {
		if s.Thread() == s.Main {
			return s.Return1(object.Nil)
		}
		return s.Return1(s.Thread().Value())
	}),
	function("coroutine.wrap", func(s *vm.State) vm.Results { return s.Return1(s.Bind(vm.Wrapped, newCoroutine51(s)).Value()) }),
)

var table51 = tableLibrary.revised("move pack unpack", slices.Concat(oldTableFunctions, []member{
	function("table.insert", tableInsert51).withIntrinsic(vm.IntrinsicTableInsert),
	function("table.remove", tableRemove51).withIntrinsic(vm.IntrinsicTableRemove),
})...)

// open51 is Open for Lua 5.1.
func open51(s *vm.State, cfg *Config) {
	Of(s).collector = collectorSettings{pause: 200 / 4, stepMul: 200 / 4}
	s.Globals = base51.newTable(s, 20)
	base51.publish(s, s.Globals)
	if cfg.Files {
		fileLoaders51.addTo(s, s.Globals)
	}
	s.Warn = func(string, bool) {}
	openPackage51(s, cfg)
	meta := s.NewTable(0, 1)
	s.SetString(meta, object.EventIndex.Key(), string51.open(s, 0).Value(), object.Literal)
	s.SetMetatable(object.Empty.Value(), meta)
	openRandom(s, cfg)
	for _, l := range [...]*library{table51, math51, coroutine51, bitLibrary} {
		l.open(s, 0)
	}
	openSystem51(s, cfg)
	if cfg.Debug {
		debug51.open(s, 0)
	} else {
		sandboxDebug51.open(s, 0)
	}
}

func assert51(s *vm.State) vm.Results {
	if s.CheckAny(1).Truthy() {
		return s.Return(s.Args()...)
	} else if s.Arg(2).IsNil() {
		return throwAt(s, assertionFailed.Value(), 1)
	}
	s.CheckString(2)
	return throwAt(s, s.Arg(2), 1)
}

// error51 puts a position before a number too.
func error51(s *vm.State) vm.Results {
	level := optSmall(s, 2, 1)
	if s.Arg(1).IsNumber() && level > 0 {
		s.CheckString(1)
	}
	if level > 1 && s.Arg(1).Tag == object.TagString {
		level, _ = s.Level51(s.Thread(), level)
	}
	return throwAt(s, s.Arg(1), int64(level))
}

// pairs51 calls no __pairs but that of Go data.
func pairs51(s *vm.State) vm.Results {
	if v := s.Arg(1); object.ClassOf(v) != nil && !s.Metamethod(v, object.EventPairs).IsNil() {
		return pairs(s)
	}
	return s.Return(vm.NextPair.Value(), s.CheckAnyTable(1), object.Nil)
}

// toString51 returns whatever a __tostring does.
var toString51 = vm.NewBuiltin("tostring", func(s *vm.State) vm.Results {
	return s.Return1(anyToString51(s, s.CheckAny(1)))
}).WithIntrinsic(vm.IntrinsicToString)

func anyToString51(s *vm.State, v Value) Value {
	if handler := s.Metamethod(v, object.EventToString); !handler.IsNil() {
		return vm.First(s.Call(handler, v))
	}
	return ToString(s, v)
}

var toStringKey = object.Static("tostring")

// print51 converts by the global tostring, and as C's fputs does, stops each text at a NUL.
func print51(s *vm.State) vm.Results {
	convert := s.Root(s.Index(threadGlobals(s), toStringKey.Value()))
	b := newBuffer(s)
	for i := range s.NumArgs() {
		tick(s, i, lookupsPerStep)
		v := s.Arg(i + 1)
		if convert == toString51.Value() && s.Metamethod(v, object.EventToString).IsNil() {
			v = ToString(s, v)
		} else {
			if len(b.bytes) > 0 { // the call may print too
				bufferOutput(s, b.bytes)
				b.bytes = b.bytes[:0]
			}
			if v = vm.First(s.Call(convert, v)); v.IsNumber() {
				v = s.NumberToString(v)
			} else if v.Tag != object.TagString {
				s.Errorf("'tostring' must return a string to 'print'")
			}
		}
		if i > 0 {
			b.addByte('\t')
		}
		b.add(untilNUL(v.Str().Text()))
	}
	b.addByte('\n')
	writeOutput(s, b.bytes)
	b.release()
	return 0
}

// untilNUL returns as much of text as a function of C's library sees.
func untilNUL(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return text
}

func toNumber51(s *vm.State) vm.Results {
	base := s.OptInt(2, 10)
	if base == 10 {
		if n, ok := spelledNumber(s, s.CheckAny(1)); ok {
			return s.Return1(n)
		}
		return s.Return1(object.Nil)
	}
	text := s.CheckString(1)
	if base < 2 || base > 36 {
		s.ArgError(2, "base out of range")
	}
	s.Spend(int64(len(text) / scannedPerStep))
	if n, ok := number.ParseUnsigned(untilNUL(text), uint64(base)); ok {
		return s.Return1(object.Narrowed(float64(n)))
	}
	return s.Return1(object.Nil)
}

// collectGarbage51 raises the error of a finalizer that it runs.
func collectGarbage51(s *vm.State) vm.Results {
	name := s.OptString(1, "collect")
	checkOption(s, 1, name, "stop", "restart", "collect", "count", "step", "setpause", "setstepmul")
	s.OptInt(2, 0)
	if s.GC.Finalizing() && (name == "collect" || name == "step") {
		return returnInt(s, 0)
	}
	var result Value
	s.RaisingFinalizerErrors(func() { result = collectorOptions[name](s, &Of(s).collector) })
	return s.Return1(result)
}

func newCoroutine51(s *vm.State) Value {
	if f := s.Arg(1); f.Tag != object.TagFunction || f.Closure().Proto().IsBuiltin {
		s.ArgError(1, "Lua function expected")
	}
	t := newCoroutine(s)
	if globals := threadGlobals(s); globals != s.Globals.Value() {
		s.Set(weakKeyed(s, environmentsKey), t, globals)
	}
	return t
}

// tableInsert51 takes any position. One that is past the end moves nothing.
func tableInsert51(s *vm.State) vm.Results {
	if s.NumArgs() != 3 {
		return tableInsert(s)
	}
	l := checkMutableList(s)
	end, pos := l.length(s)+1, s.CheckInt(2)
	switch {
	case 1 <= pos && pos <= end:
		return tableInsert(s)
	case pos < math.MinInt32 || !number.Safe(pos):
		s.ArgError(2, "position out of bounds")
	case pos < 1:
		moveItems(s, l, pos, end-pos, l, pos+1, true)
	}
	l.set(s, pos, s.Arg(3))
	return 0
}

func tableRemove51(s *vm.State) vm.Results {
	size := checkMutableList(s).length(s)
	if pos := s.OptInt(2, size); pos < 1 || pos > size {
		return 0
	}
	return tableRemove(s)
}

// worded returns the words of a message in the State's version.
func worded(s *vm.State, usual, in51 string) string {
	if s.Lua51 {
		return in51
	}
	return usual
}
