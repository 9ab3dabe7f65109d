package stdlib

import (
	"math"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var (
	traceback51    = function("debug.traceback", debugTraceback51)
	sandboxDebug51 = newLibrary("debug", traceback51)

	debug51 = debugLibrary.revised("getuservalue setuservalue setcstacklimit upvalueid upvaluejoin",
		function("debug.getfenv", debugGetFenv51),
		function("debug.setfenv", debugSetFenv51),
		function("debug.gethook", func(s *vm.State) vm.Results {
			if t, _ := threadArg(s); t.HookMask == 0 {
				return s.Return(object.Nil, object.Empty.Value(), object.Int(0))
			}
			return debugGetHook(s)
		}),
		function("debug.getinfo", debugGetInfo51),
		function("debug.getlocal", debugGetLocal51),
		function("debug.setlocal", debugSetLocal51),
		function("debug.getupvalue", func(s *vm.State) vm.Results { return upvalue51(s, false) }),
		function("debug.setupvalue", func(s *vm.State) vm.Results {
			s.CheckAny(3)
			return upvalue51(s, true)
		}),
		function("debug.setmetatable", func(s *vm.State) vm.Results {
			if s.NumArgs() < 2 || !s.Arg(2).IsNil() && s.Arg(2).Tag != object.TagTable {
				s.ArgError(2, "nil or table expected")
			}
			debugSetMetatable(s)
			return s.Return1(object.True)
		}),
		traceback51,
	)
)

func debugGetInfo51(s *vm.State) vm.Results {
	t, arg := threadArg(s)
	options, q, isTail := s.OptString(arg+1, "flnSu"), inquiry{s: s}, false
	if v := s.Arg(arg); v.Tag == object.TagFunction {
		q.function, q.proto = v, v.Closure().Proto()
	} else if _, ok := s.ToNumber(v); !ok {
		s.ArgError(arg, "function or level expected")
	} else if q.level, isTail = s.Level51(t, checkSmall(s, arg)); q.level >= 0 {
		f, _ := s.FrameAt(t, q.level)
		q.thread, q.proto = t, f.Proto
	} else if !isTail {
		return s.Return1(object.Nil)
	}
	const known = "SlunLf"
	s.Spend(int64(len(options)) / 8)
	if strings.Trim(options, known) != "" {
		s.ArgError(arg+1, "invalid option")
	}
	q.result = s.NewTable(0, min(4*len(options), 16))
	for _, option := range known {
		switch {
		case !strings.ContainsRune(options, option):
		case isTail:
			q.answerForTailCall(option)
		case option == 'u' && !q.proto.IsBuiltin:
			q.setInt(infoKeys.nups, len(q.proto.Source.Upvalues)-1)
		case option == 'u':
			q.setInt(infoKeys.nups, q.closure().Closure().NumBoxes())
		default:
			q.answer(option)
		}
	}
	return s.Return1(q.result.Value())
}

// answerForTailCall describes a frame that a tail call has replaced.
func (q *inquiry) answerForTailCall(option rune) {
	switch option {
	case 'S':
		q.setText(infoKeys.source, "=(tail call)")
		q.setText(infoKeys.shortSrc, "(tail call)")
		q.setInt(infoKeys.linedefined, -1)
		q.setInt(infoKeys.lastlinedefined, -1)
		q.setText(infoKeys.what, "tail")
	case 'l':
		q.setInt(infoKeys.currentline, -1)
	case 'u':
		q.setInt(infoKeys.nups, 0)
	case 'n':
		q.setText(infoKeys.name, "")
		q.setText(infoKeys.namewhat, "")
	}
}

// localArgs returns what the first arguments of getlocal and setlocal say, and the number of the next
// one. level is negative if there can be no such variable.
func localArgs(s *vm.State) (t *object.Thread, level, n, next int) {
	t, arg := threadArg(s)
	level, isTail := s.Level51(t, checkSmall(s, arg))
	if level < 0 && !isTail {
		s.ArgError(arg, "level out of range")
	}
	if n = checkSmall(s, arg+1); n < 1 {
		level = -1
	}
	return t, level, n, arg + 2
}

func localName51(s *vm.State, name string) Value {
	if strings.HasSuffix(name, "temporary)") {
		name = "(*temporary)"
	}
	return nameOrNil(s, name)
}

func debugGetLocal51(s *vm.State) vm.Results {
	t, level, n, _ := localArgs(s)
	if level < 0 {
		return s.Return1(object.Nil)
	}
	name, v := s.Local(t, level, n)
	f, _ := s.FrameAt(t, level)
	switch {
	case name == "":
		return s.Return1(object.Nil)
	case name == "arg" && v.IsNil() && n == int(f.Proto.Params)+1 && skipsArg(f.Proto.Source):
		v = packVarArgs(s, t, level)
	}
	return s.Return(localName51(s, name), v)
}

// skipsArg reports whether the compiler has left out the table arg of p, as nothing reads it.
func skipsArg(p *bytecode.Proto) bool {
	return p.IsVararg && p.LineDefined != 0 && !slices.ContainsFunc(p.Code, func(in bytecode.Instr) bool { return in.Op == bytecode.VarArg })
}

func packVarArgs(s *vm.State, t *object.Thread, level int) Value {
	list, n := s.NewTable(0, 1), 0
	for ; ; n++ {
		tick(s, n, lookupsPerStep)
		name, v := s.Local(t, level, -n-1)
		if name == "" {
			break
		}
		s.SetInt(list, int64(n+1), v)
	}
	s.SetString(list, countKey, object.Int(int64(n)), object.Literal)
	return list.Value()
}

func debugSetLocal51(s *vm.State) vm.Results {
	t, level, n, next := localArgs(s)
	v := s.CheckAny(next)
	if level < 0 {
		return s.Return1(object.Nil)
	}
	name, err := s.SetLocal(t, level, n, v)
	if err != nil {
		s.Errorf("%v", err)
	}
	return s.Return1(localName51(s, name))
}

// upvalue51 is getupvalue or setupvalue. They show neither the environment nor what a builtin has.
func upvalue51(s *vm.State, set bool) vm.Results {
	n, c := checkSmall(s, 2), s.Check(1, object.TagFunction).Closure()
	if c.Proto().IsBuiltin || n < 1 || n >= c.NumBoxes() {
		return 0
	} else if !set {
		return s.Return(upvalueName(s, c, n), c.Box(n).Value)
	}
	s.SetUpvalue(c, n, s.Arg(3))
	return s.Return1(upvalueName(s, c, n))
}

func debugTraceback51(s *vm.State) vm.Results {
	t, arg := threadArg(s)
	level, message := 0, ""
	if t == s.Thread() {
		level = 1
	}
	if _, ok := s.ToNumber(s.Arg(arg + 1)); ok {
		if level = checkSmall(s, arg+1); level < 0 {
			level = math.MaxInt32 / 2
		}
	}
	if v := s.Arg(arg); v.Tag == object.TagString || v.IsNumber() {
		s.Reserve(int64(len(s.CheckString(arg))))
		message = s.CheckString(arg) + "\n"
	} else if arg <= s.NumArgs() {
		return s.Return1(v)
	}
	s.Spend(int64(len(message)) / 64)
	return s.Return1(s.NewString(message + s.Traceback(t, level)))
}
