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

// infoKeys has the keys of a result, ready hashed.
var infoKeys = struct {
	activelines, currentline, ftransfer, function, istailcall, isvararg, lastlinedefined, linedefined *object.String
	name, namewhat, nparams, ntransfer, nups, shortSrc, source, what                                  *object.String
}{
	activelines:     object.Static("activelines"),
	currentline:     object.Static("currentline"),
	ftransfer:       object.Static("ftransfer"),
	function:        object.Static("func"),
	istailcall:      object.Static("istailcall"),
	isvararg:        object.Static("isvararg"),
	lastlinedefined: object.Static("lastlinedefined"),
	linedefined:     object.Static("linedefined"),
	name:            object.Static("name"),
	namewhat:        object.Static("namewhat"),
	nparams:         object.Static("nparams"),
	ntransfer:       object.Static("ntransfer"),
	nups:            object.Static("nups"),
	shortSrc:        object.Static("short_src"),
	source:          object.Static("source"),
	what:            object.Static("what"),
}

func (q *inquiry) set(key *object.String, v Value)         { q.s.SetString(q.result, key, v, object.Literal) }
func (q *inquiry) setInt(key *object.String, n int)        { q.set(key, object.Int(int64(n))) }
func (q *inquiry) setText(key *object.String, text string) { q.set(key, q.s.NewString(text)) }

func (q *inquiry) answer(option rune) {
	s, p := q.s, q.proto
	var frame vm.Activation
	active := q.thread != nil
	if active && (option == 'l' || option == 'r' || option == 't') {
		frame, _ = s.FrameAt(q.thread, q.level)
	}
	switch option {
	case 'S':
		q.describeSource()
	case 'l':
		line := -1
		if active {
			line = frame.Line()
		}
		q.setInt(infoKeys.currentline, line)
	case 'u':
		if p.IsBuiltin {
			q.setInt(infoKeys.nups, q.closure().Closure().NumBoxes())
		} else {
			q.setInt(infoKeys.nups, len(p.Source.Upvalues))
		}
		q.setInt(infoKeys.nparams, int(p.Params))
		q.set(infoKeys.isvararg, object.Bool(p.IsBuiltin || p.IsVararg))
	case 'n':
		var kind, name string
		if active {
			kind, name = s.FunctionName(q.thread, q.level)
		}
		if kind != "" {
			q.setText(infoKeys.name, name)
		}
		q.setText(infoKeys.namewhat, kind)
	case 'r':
		var first, count int
		if active {
			first, count = s.Transferred(q.thread, &frame)
		}
		q.setInt(infoKeys.ftransfer, first)
		q.setInt(infoKeys.ntransfer, count)
	case 't':
		q.set(infoKeys.istailcall, object.Bool(active && frame.IsTailCall()))
		if s.Is55() && active {
			q.setInt(extraArgsKey, s.ExtraArgs(q.thread, q.level))
		} else if s.Is55() {
			q.setInt(extraArgsKey, 0)
		}
	case 'L':
		if !p.IsBuiltin {
			q.set(infoKeys.activelines, activeLines(s, p.Source))
		}
	case 'f':
		q.set(infoKeys.function, q.closure())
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
	q.setText(infoKeys.source, source)
	q.setText(infoKeys.shortSrc, q.s.Engine.Version.ShortSource(source))
	q.setInt(infoKeys.linedefined, first)
	q.setInt(infoKeys.lastlinedefined, last)
	q.setText(infoKeys.what, what)
}

func activeLines(s *vm.State, p *bytecode.Proto) Value {
	s.Spend(int64(len(p.Lines)) / 4)
	lines := s.NewTable(0, 0)
	for _, line := range p.Lines {
		s.SetInt(lines, int64(line), object.True)
	}
	return lines.Value()
}
