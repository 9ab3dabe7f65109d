package vm

import (
	"fmt"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// ArgError raises an error about argument i of the running builtin.
func (s *State) ArgError(i int, format string, args ...any) {
	clip(args)
	s.ArgErrorAt(s.Where(1), i, fmt.Sprintf(format, args...))
}

// ArgErrorAt is ArgError with the given position.
func (s *State) ArgErrorAt(position string, i int, problem string) {
	kind, name := s.FunctionName(s.thread, 0)
	argument, extra := "argument", 0
	if s.Is55() {
		extra = s.ExtraArgs(s.thread, 0)
	}
	if 0 < i && i <= extra {
		argument = "extra argument"
	} else if i -= extra; kind == "method" {
		if i--; i == 0 {
			s.RaiseAt(position, "calling '%s' on bad self (%s)", name, problem)
		}
	}
	if name == "" && s.Lua51 {
		name = "?"
	} else if name == "" {
		if name = s.GlobalName(s.Callee().Value()); name == "" {
			name = "?"
		}
	}
	s.RaiseAt(position, "bad %s #%d to '%s' (%s)", argument, i, name, problem)
}

// TypeError raises an error that says that argument i is not what is wanted.
func (s *State) TypeError(i int, want string) {
	got := s.TypeName(s.Arg(i))
	if i > s.NumArgs() {
		got = "no value"
	} else if s.Arg(i).Tag == object.TagLight && got == "userdata" {
		got = "light userdata"
	}
	s.ArgError(i, "%s expected, got %s", want, got)
}

// CheckAny returns argument i, which must be present.
func (s *State) CheckAny(i int) Value {
	if i > s.NumArgs() {
		s.ArgError(i, "value expected")
	}
	return s.Arg(i)
}

// Check returns argument i, which must have the given tag.
func (s *State) Check(i int, tag object.Tag) Value {
	v := s.Arg(i)
	if v.Tag != tag {
		s.TypeError(i, tag.TypeName())
	}
	return v
}

// CheckTable returns argument i, which must be a table.
func (s *State) CheckTable(i int) *object.Table { return s.Check(i, object.TagTable).Table() }

// CheckNumber returns argument i, which must be or spell a number.
func (s *State) CheckNumber(i int) Value {
	v, ok := s.ToNumber(s.Arg(i))
	if !ok {
		s.TypeError(i, "number")
	}
	return v
}

// CheckFloat is CheckNumber, as a float.
func (s *State) CheckFloat(i int) float64 { return s.CheckNumber(i).AsFloat() }

// CheckInt returns argument i, which must be or spell a number with an integer value. In Lua 5.1
// any number will do.
func (s *State) CheckInt(i int) int64 {
	if v := s.Arg(i); v.Tag == object.TagInt {
		return v.Int()
	}
	n, ok := s.ToInteger(s.CheckNumber(i))
	if !ok {
		s.ArgError(i, "number has no integer representation")
	}
	return n
}

// OptInt is CheckInt, with a default for nil.
func (s *State) OptInt(i int, otherwise int64) int64 {
	if s.Arg(i).IsNil() {
		return otherwise
	}
	return s.CheckInt(i)
}

// CheckString returns argument i, which must be a string or a number. The text is
// not a copy, and is valid until the builtin returns.
func (s *State) CheckString(i int) string {
	v := s.Arg(i)
	if v.Tag != object.TagString {
		if !v.IsNumber() {
			s.TypeError(i, "string")
		}
		v = s.NumberToString(v)
		s.Args()[i-1] = v
	}
	return v.Str().Text()
}

// OptString is CheckString, with a default for nil.
func (s *State) OptString(i int, otherwise string) string {
	if s.Arg(i).IsNil() {
		return otherwise
	}
	return s.CheckString(i)
}
