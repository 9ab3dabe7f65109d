package stdlib

import (
	"math"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Compat51 shares these with Lua 5.1.
var (
	moduleFunction, newProxyFunction = function("module", module), function("newproxy", newProxy)
	gcInfo                           = function("gcinfo", func(s *vm.State) vm.Results { return returnInt(s, int(s.Size()>>10)) }).withIntrinsic(vm.IntrinsicHeapSize)
	seeAll                           = function("package.seeall", packageSeeAll)
	oldTableFunctions                = []member{
		function("table.getn", func(s *vm.State) vm.Results { return returnInt(s, int(s.RawLen(s.CheckAnyTable(1)))) }).withIntrinsic(vm.IntrinsicRawLen),
		function("table.setn", func(s *vm.State) vm.Results {
			s.CheckAnyTable(1)
			return s.Throw(s.NewString(s.Where(1) + "'setn' is obsolete"))
		}),
		function("table.maxn", tableMaxn),
		function("table.foreach", tableForeach),
		function("table.foreachi", tableForeachi),
	}
)

// compat51 has what Lua 5.1's libraries had beyond 5.4's, each under the name of
// the library that it adds to. docs/migration.md describes them.
var compat51 = [...]*library{
	newLibrary("_G",
		builtin(unpack),
		function("loadstring", func(s *vm.State) vm.Results {
			s.CheckString(1)
			return baseLoad(s)
		}),
		function("getfenv", getFenv),
		function("setfenv", setFenv),
		moduleFunction, newProxyFunction, gcInfo,
	),
	newLibrary("table", oldTableFunctions...),
	newLibrary("string", constant("gfind", gmatch.Value())),
	newLibrary("math", constant("mod", fmod.Value())),
	newLibrary("package", seeAll),
	newLibrary("debug",
		function("debug.getfenv", func(s *vm.State) vm.Results {
			if s.CheckAny(1).Tag != object.TagFunction {
				return s.Return1(object.Nil)
			}
			return getFenv(s)
		}),
		function("debug.setfenv", func(s *vm.State) vm.Results {
			s.Check(1, object.TagFunction)
			return setFenv(s)
		}),
	),
}

// openCompat51 comes after the other libraries.
func openCompat51(s *vm.State) {
	for _, l := range compat51 {
		if t := s.GetString(loaded(s), l.name); t.Tag == object.TagTable && (l.name.Text() != "debug" || Of(s).cfg.Debug) {
			l.addTo(s, t.Table())
		}
	}
	if t := s.GetName(loaded(s), "package"); t.Tag == object.TagTable {
		s.SetName(t.Table(), "loaders", s.GetName(t.Table(), "searchers"))
	}
}

// A function's environment is its upvalue _ENV. One that uses no global has no such
// upvalue, and a weak table remembers what it was given.
var environmentsKey = object.Static("_ENVIRONMENTS")

// envUpvalue returns the index of c's upvalue _ENV, or -1.
func envUpvalue(c *object.Closure) int {
	if c.Proto().IsBuiltin {
		return -1
	}
	return slices.IndexFunc(c.Proto().Source.Upvalues, func(u bytecode.Upvalue) bool { return u.Name == "_ENV" })
}

// functionArg returns the first argument if it is a function, or else the function
// at the level that it gives.
func functionArg(s *vm.State) *object.Closure {
	if v := s.Arg(1); v.Tag == object.TagFunction {
		return v.Closure()
	}
	level := s.OptInt(1, 1)
	if level < 0 {
		s.ArgError(1, "level must be non-negative")
	}
	c := functionAt(s, int(min(level, math.MaxInt32)))
	if c == nil {
		s.ArgError(1, "invalid level")
	}
	return c
}

// functionAt returns the function at a level of the stack, or nil.
func functionAt(s *vm.State, level int) *object.Closure {
	s.Spend(int64(min(level, vm.MaxValues) / lookupsPerStep))
	s.Deoptimize(s.Thread(), level, feedback.Debugger) // its closure may have been optimized away
	f, ok := s.FrameAt(s.Thread(), level)
	if !ok {
		return nil
	}
	return f.Function().Closure()
}

func getFenv(s *vm.State) vm.Results {
	c := functionArg(s)
	if i := envUpvalue(c); i >= 0 {
		return s.Return1(c.Box(i).Value)
	}
	if env := s.Get(weakKeyed(s, environmentsKey), c.Value()); !env.IsNil() {
		return s.Return1(env)
	}
	return s.Return1(s.Globals.Value())
}

func setFenv(s *vm.State) vm.Results {
	env := s.CheckAnyTable(2)
	if s.Arg(1).Tag != object.TagFunction {
		s.CheckInt(1)
	}
	c := functionArg(s)
	if c.Proto().IsBuiltin {
		s.Errorf("'setfenv' cannot change environment of given object")
	}
	setEnvironment(s, c, env)
	return s.Return1(c.Value())
}

// setEnvironment gives c an _ENV of its own. The functions that c has made keep
// the old one, and those that it goes on to make share the new, as in Lua 5.1.
func setEnvironment(s *vm.State, c *object.Closure, env Value) {
	if s.Lua51 {
		setEnvironment51(s, c.Value(), env)
		return
	}
	i := envUpvalue(c)
	if i < 0 {
		s.Set(weakKeyed(s, environmentsKey), c.Value(), env)
		return
	}
	if unit := c.Proto().Unit; !unit.UpvaluesMutable.Load() {
		s.Shapes.Guards.InvalidateConstantUpvalues(unit)
	}
	s.Barrier(&c.Header)
	c.SetBox(i, s.NewBox(env))
}

func module(s *vm.State) vm.Results {
	name := s.CheckString(1)
	m := s.Get(loaded(s), s.Arg(1))
	if m.Tag != object.TagTable {
		m = globalTableAt(s, name).Value()
		s.Set(loaded(s), s.Arg(1), m)
	}
	if t := m.Table(); s.GetName(t, "_NAME").IsNil() {
		s.SetName(t, "_M", m)
		s.SetName(t, "_NAME", s.Arg(1))
		s.SetName(t, "_PACKAGE", s.NewString(name[:strings.LastIndexByte(name, '.')+1]))
	}
	caller := functionAt(s, 1)
	if caller == nil || caller.Proto().IsBuiltin {
		s.Errorf("'module' not called from a Lua function")
	}
	setEnvironment(s, caller, s.Root(m))
	for i := 2; i <= s.NumArgs(); i++ {
		if option := s.Arg(i); option.Tag == object.TagFunction || s.Lua51 { // require also passes the file's name
			s.Call(option, m)
		}
	}
	return 0
}

// globalTableAt returns the table at a path such as "a.b.c", and makes those that are missing.
func globalTableAt(s *vm.State, path string) *object.Table {
	t := s.Globals
	if own := threadGlobals(s); own.Tag == object.TagTable {
		t = own.Table()
	}
	for part := range strings.SplitSeq(path, ".") {
		s.Spend(1 + int64(len(part)/bytesPerStep))
		key := s.NewString(part)
		next := s.Get(t, key)
		if next.IsNil() {
			next = s.NewTable(0, 0).Value()
			s.Set(t, key, next)
		} else if next.Tag != object.TagTable {
			s.Errorf("name conflict for module '%s'", path)
		}
		t = next.Table()
	}
	return t
}

func packageSeeAll(s *vm.State) vm.Results {
	m := s.CheckTable(1)
	if m.Meta == 0 {
		s.SetMetatable(m.Value(), s.NewTable(0, 1))
	} else if !s.Metamethod(m.Value(), object.EventMetatable).IsNil() {
		s.Errorf("cannot change a protected metatable")
	}
	s.SetString(m.Metatable(), object.EventIndex.Key(), threadGlobals(s), object.Literal)
	return 0
}

// A proxy is the Go value of what newproxy makes.
type proxy struct{}

func newProxy(s *vm.State) vm.Results {
	var meta *object.Table
	switch v := s.Arg(1); {
	case !v.Truthy():
	case v == object.True:
		meta = s.NewTable(0, 0)
	case v.Tag == object.TagUserdata && v.Userdata().Meta != 0 && s.GoValue(v.Userdata().Go) == proxy{}:
		meta = s.Metatable(v)
	default:
		s.ArgError(1, "boolean or proxy expected")
	}
	u := s.NewUserdata(proxy{}, 0).Value()
	if meta != nil {
		s.SetMetatable(u, meta)
		s.FinalizeLater(u) // its __gc is yet to be set
	}
	return s.Return1(u)
}

func tableMaxn(s *vm.State) vm.Results {
	largest, i := object.Int(0), 0
	for key := range s.RawPairs(s.CheckAnyTable(1)) {
		tick(s, i, lookupsPerStep)
		if i++; key.IsNumber() && s.Compare(object.EventLt, largest, key) {
			largest = key
		}
	}
	return s.Return1(largest)
}

func tableForeach(s *vm.State) vm.Results {
	t, f := s.Root(s.CheckAnyTable(1)), s.Root(s.Check(2, object.TagFunction))
	for key, v := range s.RawPairs(t) {
		s.Args()[0] = key // the traversal of a view goes on from it
		if result := vm.First(s.Call(f, key, v)); !result.IsNil() {
			return s.Return1(result)
		}
	}
	return 0
}

func tableForeachi(s *vm.State) vm.Results {
	t, f := s.Root(s.CheckAnyTable(1)), s.Root(s.Check(2, object.TagFunction))
	for i := range s.RawLen(t) {
		if result := vm.First(s.Call(f, object.Int(i+1), s.RawGet(t, object.Int(i+1)))); !result.IsNil() {
			return s.Return1(result)
		}
	}
	return 0
}
