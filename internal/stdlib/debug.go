package stdlib

import (
	"cmp"
	"math"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var debugLibrary = newLibrary("debug",
	function("debug.debug", debugDebug),
	function("debug.gethook", debugGetHook),
	function("debug.getinfo", debugGetInfo),
	function("debug.getlocal", debugGetLocal),
	function("debug.getmetatable", debugGetMetatable),
	function("debug.getregistry", func(s *vm.State) vm.Results { return s.Return1(s.Registry.Value()) }),
	function("debug.getupvalue", debugGetUpvalue),
	function("debug.getuservalue", debugGetUserValue),
	function("debug.setcstacklimit", debugSetCStackLimit),
	function("debug.sethook", debugSetHook),
	function("debug.setlocal", debugSetLocal),
	function("debug.setmetatable", debugSetMetatable),
	function("debug.setupvalue", debugSetUpvalue),
	function("debug.setuservalue", debugSetUserValue),
	traceback,
	function("debug.upvalueid", debugUpvalueID),
	function("debug.upvaluejoin", debugUpvalueJoin),
)

// A traceback is only text, which gives a script no value that it did not have.
var (
	traceback    = function("debug.traceback", debugTraceback)
	sandboxDebug = newLibrary("debug", traceback)
)

func openDebug(s *vm.State, cfg *Config) {
	if !cfg.Debug {
		sandboxDebug.open(s, 0)
		return
	}
	librariesOf(s).debug.open(s, 0)
	predefined := []Value{s.Main.Value(), s.Globals.Value()}
	if s.Is55() {
		predefined = []Value{object.False, s.Globals.Value(), s.Main.Value()}
	}
	for i, v := range predefined {
		s.SetInt(s.Registry, int64(i)+1, v)
	}
}

// threadArg returns the coroutine that is the optional first argument, and the
// number of the argument after it.
func threadArg(s *vm.State) (t *object.Thread, next int) {
	if v := s.Arg(1); v.Tag == object.TagThread {
		return v.Thread(), 2
	}
	return s.Thread(), 1
}

// checkSmall returns integer argument i, brought within 32 bits.
func checkSmall(s *vm.State, i int) int {
	return int(min(max(s.CheckInt(i), -math.MaxInt32), math.MaxInt32))
}

func optSmall(s *vm.State, i, otherwise int) int {
	if s.Arg(i).IsNil() {
		return otherwise
	}
	return checkSmall(s, i)
}

// frameAt is FrameAt, with a charge for the search.
func frameAt(s *vm.State, t *object.Thread, level int) (vm.Activation, bool) {
	if level < 0 {
		return vm.Activation{}, false
	}
	f, ok := s.FrameAt(t, level)
	if ok {
		s.Spend(int64(level) / 8)
	}
	return f, ok
}

func checkStackLevel(s *vm.State, t *object.Thread, i int) int {
	level := checkSmall(s, i)
	if _, ok := frameAt(s, t, level); !ok {
		s.ArgError(i, "level out of range")
	}
	return level
}

// nameOrNil returns name as a Lua string, or nil if it is empty.
func nameOrNil(s *vm.State, name string) Value {
	if name == "" {
		return object.Nil
	}
	return s.NewString(name)
}

func debugGetLocal(s *vm.State) vm.Results {
	t, arg := threadArg(s)
	n := checkSmall(s, arg+1)
	if f := s.Arg(arg); f.Tag == object.TagFunction {
		return s.Return1(nameOrNil(s, parameterName(f.Closure().Proto(), n)))
	}
	name, v := s.Local(t, checkStackLevel(s, t, arg), n)
	if name == "" {
		return s.Return1(object.Nil)
	}
	return s.Return(s.NewString(name), v)
}

func parameterName(p *object.Proto, n int) string {
	if p.IsBuiltin || n < 1 || n > int(p.Params) || n > len(p.Source.Variables) {
		return ""
	}
	return p.Source.Variables[n-1].Name
}

func debugSetLocal(s *vm.State) vm.Results {
	t, arg := threadArg(s)
	n := checkSmall(s, arg+1)
	level := checkStackLevel(s, t, arg)
	name, err := s.SetLocal(t, level, n, s.CheckAny(arg+2))
	if err != nil {
		s.Errorf("%v", err)
	}
	return s.Return1(nameOrNil(s, name))
}

// upvalueArgs returns the function that is argument i, and the index of the upvalue
// that the next argument numbers.
func upvalueArgs(s *vm.State, i int) (c *object.Closure, index int, exists bool) {
	index = checkSmall(s, i+1) - 1
	c = s.Check(i, object.TagFunction).Closure()
	return c, index, 0 <= index && index < c.NumBoxes()
}

func upvalueName(s *vm.State, c *object.Closure, index int) Value {
	if c.Proto().IsBuiltin {
		return object.Empty.Value()
	}
	return s.NewString(cmp.Or(c.Proto().Source.Upvalues[index].Name, "(no name)"))
}

func debugGetUpvalue(s *vm.State) vm.Results {
	c, index, exists := upvalueArgs(s, 1)
	if !exists {
		return 0
	}
	return s.Return(upvalueName(s, c, index), c.Box(index).Value)
}

func debugSetUpvalue(s *vm.State) vm.Results {
	v := s.CheckAny(3)
	c, index, exists := upvalueArgs(s, 1)
	if !exists {
		return 0
	}
	if c.Proto().IsBuiltin {
		s.Errorf("cannot change an upvalue of a C function")
	}
	s.SetUpvalue(c, index, v)
	return s.Return1(upvalueName(s, c, index))
}

func debugUpvalueID(s *vm.State) vm.Results {
	c, index, exists := upvalueArgs(s, 1)
	if !exists {
		return s.Return1(object.Nil)
	}
	return s.Return1(Value{Tag: object.TagLight, Bits: c.Box(index).Ref().Bits})
}

func debugUpvalueJoin(s *vm.State) vm.Results {
	var closures [2]*object.Closure
	var indexes [2]int
	for i := range closures {
		var exists bool
		if closures[i], indexes[i], exists = upvalueArgs(s, 2*i+1); !exists {
			s.ArgError(2*i+2, "invalid upvalue index")
		}
	}
	for i, c := range closures {
		if c.Proto().IsBuiltin {
			s.ArgError(2*i+1, "Lua function expected")
		}
	}
	s.JoinUpvalue(closures[0], indexes[0], closures[1], indexes[1])
	return 0
}

func debugGetMetatable(s *vm.State) vm.Results {
	if meta := s.Metatable(s.CheckAny(1)); meta != nil {
		return s.Return1(meta.Value())
	}
	return s.Return1(object.Nil)
}

func debugSetMetatable(s *vm.State) vm.Results {
	meta := s.Arg(2)
	if s.NumArgs() < 2 || !meta.IsNil() && meta.Tag != object.TagTable {
		s.TypeError(2, "nil or table")
	}
	if view, _ := vm.TabularOf(s.Arg(1)); view != nil {
		view.SetMetatable(s, s.Arg(1), meta.Table())
	} else {
		s.SetMetatable(s.Arg(1), meta.Table())
	}
	return s.Return1(s.Arg(1))
}

// hasUserValue reports whether v has user value n. A file and a view have none.
func hasUserValue(s *vm.State, v Value, n int) bool {
	return v.Tag == object.TagUserdata && n == 1 && streamOf(s, v) == nil && object.ClassOf(v) == nil
}

func debugGetUserValue(s *vm.State) vm.Results {
	if v := s.Arg(1); hasUserValue(s, v, optSmall(s, 2, 1)) {
		return s.Return(v.Userdata().User, object.True)
	}
	return s.Return1(object.Nil)
}

func debugSetUserValue(s *vm.State) vm.Results {
	n := optSmall(s, 3, 1)
	u, v := s.Check(1, object.TagUserdata), s.CheckAny(2)
	if !hasUserValue(s, u, n) {
		return s.Return1(object.Nil)
	}
	s.Barrier(&u.Userdata().Header)
	u.Userdata().User = v
	return s.Return1(u)
}

// hookLetters names the events of a hook mask, from its lowest bit.
const hookLetters = "crl"

// hookKey is where reference Lua's registry lists the hook of each thread.
var hookKey = object.Static("_HOOKKEY")

func debugSetHook(s *vm.State) vm.Results {
	t, arg := threadArg(s)
	hook, mask, period := s.Arg(arg), uint8(0), 0
	if !hook.IsNil() {
		letters := s.CheckString(arg + 1)
		s.Check(arg, object.TagFunction)
		for bit, letter := range hookLetters {
			if strings.ContainsRune(letters, letter) {
				mask |= 1 << bit
			}
		}
		if period = optSmall(s, arg+2, 0); period > 0 {
			mask |= vm.HookCount
		}
	}
	s.SetHook(t, hook, mask, int32(period))
	s.Set(weakKeyed(s, hookKey), t.Value(), hook)
	return 0
}

func debugGetHook(s *vm.State) vm.Results {
	t, _ := threadArg(s)
	if t.HookMask == 0 {
		return s.Return1(object.Nil)
	}
	var letters []byte
	for bit := range hookLetters {
		if t.HookMask>>bit&1 != 0 {
			letters = append(letters, hookLetters[bit])
		}
	}
	return s.Return(t.Hook, s.NewStringBytes(letters), object.Int(int64(t.HookPeriod)))
}

// The function is deprecated: it changes nothing, and returns the nominal limit.
func debugSetCStackLimit(s *vm.State) vm.Results {
	s.CheckInt(1)
	return s.Return1(object.Int(200))
}

func debugTraceback(s *vm.State) vm.Results {
	t, arg := threadArg(s)
	message := ""
	if v := s.Arg(arg); v.Tag == object.TagString || v.IsNumber() {
		s.Reserve(int64(len(s.CheckString(arg))))
		message = s.CheckString(arg) + "\n"
	} else if !v.IsNil() {
		return s.Return1(v)
	}
	level := 0
	if t == s.Thread() {
		level = 1
	}
	if level = optSmall(s, arg+1, level); level < 0 {
		level = math.MaxInt32 / 2
	}
	s.Spend(int64(len(message)) / 64)
	return s.Return1(s.NewString(message + s.Traceback(t, level)))
}

func debugDebug(s *vm.State) vm.Results {
	for {
		_ = stderr(s).write(s, "lua_debug> ")
		line, _ := stdin(s).take(s, math.MaxInt64, true)
		if len(line) == 0 || string(line) == "cont\n" {
			return 0
		}
		err, failed := s.Protect(func() {
			f, err := LoadChunk(s, bytecode.Source{Name: "=(debug command)", Text: string(line)}, "bt", s.Globals.Value())
			if err != nil {
				s.Raise(s.NewString(err.Error()))
			}
			s.Call(f)
		})
		if failed {
			_ = stderr(s).write(s, ToString(s, s.Root(err)).Str().Text()+"\n")
		}
	}
}
