package debugger

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/tycho-lua/tycho/compile"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/lang"
)

// Code is evaluated in a frame by compiling
//
//	local _ENV, a, b; return function(...) CODE end
//
// with those of the frame's names that CODE mentions, and making a closure of the inner
// function by hand. It shares the box of a captured variable. Any other is copied into
// a new box, and back if CODE has changed it.

// A snippet is code that is compiled for one position.
type snippet struct {
	proto    *object.Proto
	bindings []binding // for each upvalue of proto
}

// A binding is a local, or else an upvalue, or else the globals.
type binding struct {
	local   *bytecode.Variable
	upvalue int // or -1
}

const chunkName = "=(debugger)"

func parse(v bytecode.Version, text string) *lang.Error {
	err := lang.Parse(bytecode.Source{Name: chunkName, Text: text, Version: v}, nil)
	fault, _ := errors.AsType[*lang.Error](err)
	return fault
}

// checkExpression returns why text is not an expression, or nil. A Trigger belongs to no
// State, so any version of Lua will do.
func checkExpression(text string) error {
	for v := range bytecode.NumVersions {
		if parse(v, "return "+text) == nil {
			return nil
		}
	}
	return parse(bytecode.Lua54, "return "+text)
}

// asStatements returns code, with "return" in front if it is a list of expressions.
func asStatements(v bytecode.Version, code string) (string, error) {
	const prefix = "return "
	asValues := parse(v, prefix+code)
	if asValues == nil {
		return prefix + code, nil
	}
	fault := parse(v, code)
	if fault == nil {
		return code, nil
	}
	if asValues.Line == 1 {
		asValues.Column -= len(prefix)
	}
	// The reading that got further is more likely what was meant.
	if asValues.Line > fault.Line || asValues.Line == fault.Line && asValues.Column >= fault.Column {
		fault = asValues
	}
	return "", fault
}

var word = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`[A-Za-z_]\w*`) })

// bind returns what name means in f, and false if it is a global.
func (f *Frame) bind(name string) (binding, bool) {
	if f.Proto == nil || f.Proto.IsBuiltin {
		return binding{upvalue: -1}, false
	}
	for _, local := range slices.Backward(f.locals()) {
		if local.Name == name {
			return binding{local: local}, true
		}
	}
	i := slices.IndexFunc(f.Proto.Source.Upvalues, func(u bytecode.Upvalue) bool { return u.Name == name })
	if i < 0 && name == "_ENV" && f.Proto.Source.Version == bytecode.Lua51 {
		i = 0
	}
	return binding{upvalue: i}, i >= 0
}

// compile takes statements that have been parsed by themselves.
func (f *Frame) compile(statements string) (*snippet, error) {
	names := []string{"_ENV"}
	for _, name := range word().FindAllString(statements, -1) {
		if _, bound := f.bind(name); bound && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	text := "local " + strings.Join(names, ", ") + "; return function(...) " + statements + "\nend"
	main, err := compile.Chunk(bytecode.Source{Name: chunkName, Text: text, Version: f.stop.state.Engine.Version})
	if err != nil {
		return nil, err
	}
	unit := f.stop.state.Engine.Link(main)
	unit.UpvaluesMutable.Store(true) // its upvalues are the frame's variables, so none is constant
	code := &snippet{proto: unit.Main.Link().Protos[0]}
	for _, u := range code.proto.Source.Upvalues {
		b, _ := f.bind(u.Name)
		code.bindings = append(code.bindings, b)
	}
	return code, nil
}

// run returns the results of code, or raises its error.
func (f *Frame) run(code *snippet) []object.Value {
	s := f.stop.state
	boxes, copied := make([]*object.Box, len(code.bindings)), map[int]object.Value{}
	for i, b := range code.bindings {
		assigns := !code.proto.Source.Upvalues[i].Immutable
		switch {
		case b.local != nil:
			v := s.Variable(f.thread, f.level, b.local)
			if v.Tag != object.TagBox {
				if boxes[i] = s.NewBox(v); assigns {
					copied[i] = s.Root(v)
				}
			} else if boxes[i] = v.Box(); assigns {
				s.MayChangeVariable(f.Proto, b.local)
			}
		case b.upvalue >= 0:
			if boxes[i] = f.upvalue(b.upvalue); assigns {
				s.MayChangeUpvalue(f.Proto, b.upvalue)
			}
		default:
			boxes[i] = s.NewBox(s.Globals.Value())
		}
	}
	var args []object.Value
	if f.Proto != nil && f.Proto.IsVararg {
		args = s.VarArgs(f.thread, f.level)
	}
	s.Pin(code.proto.Unit, 0)
	closure := s.NewClosure(code.proto, len(boxes))
	for i, box := range boxes {
		closure.SetBox(i, box)
	}
	s.Root(closure.Value())

	var results []object.Value
	err, failed := s.Protect(func() { results = slices.Clone(s.Call(closure.Value(), args...)) })
	for i, old := range copied {
		if boxes[i].Value != old {
			f.check()
			f.setLocal(code.bindings[i].local, boxes[i].Value)
		}
	}
	if failed {
		s.Raise(err)
	}
	return results
}

// Evaluate runs expressions or statements as if they stood at f.
func (f *Frame) Evaluate(ctx context.Context, code string) (results []host.Value, err error) {
	statements, err := asStatements(f.stop.state.Engine.Version, code)
	if err != nil {
		return nil, err
	}
	err = f.stop.do(ctx, func(s *host.Isolate) {
		if f.Proto != nil {
			f.check()
		}
		compiled, err := f.compile(statements)
		if err != nil {
			s.Fail(err)
		}
		results = host.ExportAll(s, []host.Value(nil), f.run(compiled))
		for _, v := range results {
			f.stop.keep(v)
		}
	})
	if err != nil {
		return nil, err
	}
	return results, nil
}

// Evaluate runs expressions or statements that see only the globals.
func (stop *Stop) Evaluate(ctx context.Context, code string) ([]host.Value, error) {
	return (&Frame{stop: stop}).Evaluate(ctx, code)
}
