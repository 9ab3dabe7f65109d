package stdlib

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// In Lua 5.1 a function written in Lua has its environment as its first upvalue. That of a
// thread, a builtin or a userdata is the State's globals, unless the weak table at
// environmentsKey has another.

func environmentOf(s *vm.State, v Value) Value {
	if v.Tag == object.TagFunction && !v.Closure().Proto().IsBuiltin {
		return v.Closure().Box(0).Value
	}
	if others := s.GetString(s.Registry, environmentsKey); others.Tag == object.TagTable {
		if env := s.Get(others.Table(), v); !env.IsNil() {
			return env
		}
	}
	return s.Globals.Value()
}

// threadGlobals returns the environment for the chunks that the running coroutine loads.
func threadGlobals(s *vm.State) Value {
	if !s.Lua51 {
		return s.Globals.Value()
	}
	return environmentOf(s, s.Thread().Value())
}

// setEnvironment51 gives a function a new box, so the closures that it has made keep the old one.
// Optimized code loads that box again after each call, and need not hear of this.
func setEnvironment51(s *vm.State, v, env Value) {
	if v.Tag != object.TagFunction || v.Closure().Proto().IsBuiltin {
		s.Set(weakKeyed(s, environmentsKey), v, env)
		return
	}
	box := s.NewBox(env)
	s.Barrier(&v.Closure().Header)
	v.Closure().SetBox(0, box)
}

// functionArg51 returns the first argument if it is a function, or else the function at the level
// that it gives. For the level 0 it returns the running coroutine.
func functionArg51(s *vm.State) Value {
	if v := s.Arg(1); v.Tag == object.TagFunction {
		return v
	}
	asked := optSmall(s, 1, 1)
	if asked < 0 {
		s.ArgError(1, "level must be non-negative")
	} else if asked == 0 {
		return s.Thread().Value()
	}
	level, isTail := s.Level51(s.Thread(), asked)
	if isTail {
		s.Errorf("no function environment for tail call at level %d", asked)
	} else if level < 0 {
		s.ArgError(1, "invalid level")
	}
	return s.FunctionAt(s.Thread(), level)
}

func isBuiltin(v Value) bool { return v.Tag == object.TagFunction && v.Closure().Proto().IsBuiltin }

func getFenv51(s *vm.State) vm.Results {
	if f := functionArg51(s); !isBuiltin(f) {
		return s.Return1(environmentOf(s, f))
	}
	return s.Return1(threadGlobals(s))
}

const fixedEnvironment = "'setfenv' cannot change environment of given object"

func setFenv51(s *vm.State) vm.Results {
	env := s.CheckAnyTable(2)
	if s.Arg(1).Tag != object.TagFunction {
		s.CheckInt(1)
	}
	f := functionArg51(s)
	if isBuiltin(f) {
		s.Errorf(fixedEnvironment)
	}
	if setEnvironment51(s, f, env); f.Tag == object.TagThread {
		return 0
	}
	return s.Return1(f)
}

func hasEnvironment(v Value) bool {
	return v.Tag == object.TagFunction || v.Tag == object.TagThread || vm.TypeOf(v) == object.TagUserdata
}

func debugGetFenv51(s *vm.State) vm.Results {
	if v := s.CheckAny(1); hasEnvironment(v) {
		return s.Return1(environmentOf(s, v))
	}
	return s.Return1(object.Nil)
}

func debugSetFenv51(s *vm.State) vm.Results {
	env := s.CheckAnyTable(2)
	if !hasEnvironment(s.Arg(1)) {
		s.Errorf(fixedEnvironment)
	}
	setEnvironment51(s, s.Arg(1), env)
	return s.Return1(s.Arg(1))
}
