package stdlib

import (
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// An inquiry is a call of debug.getinfo.
type inquiry struct {
	s      *vm.State
	result *object.Table

	proto *object.Proto
	// function is the subject if it was given as a value. Otherwise that is the
	// frame of thread at level, whose closure may not have been allocated.
	function Value
	thread   *object.Thread
	level    int
}

func debugGetInfo(s *vm.State) vm.Results {
	t, arg := threadArg(s)
	options := s.OptString(arg+1, "flnSrtu")
	if strings.HasPrefix(options, ">") {
		s.ArgError(arg+1, "invalid option '>'")
	}
	q := inquiry{s: s}
	if v := s.Arg(arg); v.Tag == object.TagFunction {
		q.function, q.proto = v, v.Closure().Proto()
	} else {
		q.thread, q.level = t, checkSmall(s, arg)
		f, ok := frameAt(s, t, q.level)
		if !ok {
			return s.Return1(object.Nil)
		}
		q.proto = f.Proto
	}
	const known = "SlunrtLf"
	s.Spend(int64(len(options)) / 8)
	if strings.Trim(options, known) != "" {
		s.ArgError(arg+1, "invalid option")
	}
	q.result = s.NewTable(0, min(4*len(options), 16))
	for _, option := range known {
		if strings.ContainsRune(options, option) {
			q.answer(option)
		}
	}
	return s.Return1(q.result.Value())
}

func (q *inquiry) set(key string, v Value)  { q.s.SetName(q.result, key, v) }
func (q *inquiry) setInt(key string, n int) { q.set(key, object.Int(int64(n))) }
func (q *inquiry) setText(key, text string) { q.set(key, q.s.NewString(text)) }

func (q *inquiry) answer(option rune) {
	s, p := q.s, q.proto
	var frame vm.Activation
	active := q.thread != nil
	if active {
		frame, _ = s.FrameAt(q.thread, q.level)
	}
	switch option {
	case 'S':
		q.describeSource()
	case 'l':
		if q.setInt("currentline", -1); active {
			q.setInt("currentline", frame.Line())
		}
	case 'u':
		if p.IsBuiltin {
			q.setInt("nups", q.closure().Closure().NumBoxes())
		} else {
			q.setInt("nups", len(p.Source.Upvalues))
		}
		q.setInt("nparams", int(p.Params))
		q.set("isvararg", object.Bool(p.IsBuiltin || p.IsVararg))
	case 'n':
		var kind, name string
		if active {
			kind, name = s.FunctionName(q.thread, q.level)
		}
		if kind != "" {
			q.setText("name", name)
		}
		q.setText("namewhat", kind)
	case 'r':
		var first, count int
		if active {
			first, count = s.Transferred(q.thread, &frame)
		}
		q.setInt("ftransfer", first)
		q.setInt("ntransfer", count)
	case 't':
		q.set("istailcall", object.Bool(active && frame.IsTailCall()))
	case 'L':
		if !p.IsBuiltin {
			q.set("activelines", activeLines(s, p.Source))
		}
	case 'f':
		q.set("func", q.closure())
	}
}

func (q *inquiry) closure() Value {
	if q.thread == nil {
		return q.function
	}
	return q.s.FunctionAt(q.thread, q.level)
}

func (q *inquiry) describeSource() {
	source, what, first, last := "=[C]", "C", -1, -1
	if p := q.proto.Source; !q.proto.IsBuiltin {
		source, what, first, last = p.Source, "Lua", int(p.LineDefined), int(p.LastLineDefined)
		if first == 0 {
			what = "main"
		}
	}
	q.s.Spend(int64(len(source)) / 64)
	q.setText("source", source)
	q.setText("short_src", q.s.Engine.Version.ShortSource(source))
	q.setInt("linedefined", first)
	q.setInt("lastlinedefined", last)
	q.setText("what", what)
}

func activeLines(s *vm.State, p *bytecode.Proto) Value {
	s.Spend(int64(len(p.Lines)) / 4)
	lines := s.NewTable(0, 0)
	for _, line := range p.Lines {
		s.SetInt(lines, int64(line), object.True)
	}
	return lines.Value()
}
