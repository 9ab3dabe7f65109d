package vm

import "github.com/tycho-lua/tycho/internal/runtime/object"

// Pcall and Xpcall are here, not in the library, because unwinding and the
// optimizer know their frames.
var (
	Pcall  = Define(&Builtin{Name: "pcall", Intrinsic: IntrinsicPcall})
	Xpcall = Define(&Builtin{Name: "xpcall", Intrinsic: IntrinsicXpcall})
)

func pcall(s *State) Results {
	s.top().paused = s.NumArgs() == 0 // so as not to catch its own complaint
	return s.CallThen(s.CheckAny(1), int(s.Return(s.Args()[1:]...)))
}

func xpcall(s *State) Results {
	if s.Lua51 { // which takes any handler, and passes no arguments
		s.top().paused = s.NumArgs() < 2
		s.CheckAny(2)
		return s.CallThen(s.Arg(1), 0)
	}
	s.top().paused = s.Arg(2).Tag != object.TagFunction
	s.Check(2, object.TagFunction)
	return s.CallThen(s.Arg(1), int(s.Return(s.Args()[2:]...)))
}

// maxProtected is how deep reference Lua lets pcall and xpcall nest. Endless
// recursion through them must not go on to fill the stack, since each level may
// add to the message on the way back. Counting at each call would cost both tiers,
// so it is done only as the stack deepens (see setStackLimit), and the limit is not exact.
const maxProtected = 200

func (s *State) nestsTooDeep() bool {
	count := 0
	for f := range s.allFrames(s.thread) {
		if b := BuiltinOf(f.Proto); b == Pcall || b == Xpcall {
			count++
		}
	}
	return count > maxProtected
}

// MayCatch reports whether the script could catch an error that was raised now.
func (s *State) MayCatch() bool {
	for f := range s.allFrames(s.thread) {
		if b := BuiltinOf(f.Proto); b == Pcall || b == Xpcall {
			return true
		}
	}
	return s.thread != s.Main
}

func succeed(s *State, n int) Results {
	s.prepend(object.True, n)
	return Results(n + 1)
}

func report(s *State, err Value) Results {
	s.transfer[0], s.transfer[1] = object.False, err
	return 2
}
