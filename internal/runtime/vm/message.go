package vm

import (
	"cmp"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// Where returns "chunk:line: " for the function at level, or "" if it has no lines.
func (s *State) Where(level int) string { return string(s.AppendWhere(nil, level)) }

// AppendWhere appends what Where returns.
func (s *State) AppendWhere(text []byte, level int) []byte {
	if at := s.positionAt(level); at.Proto != nil && level >= 0 && at.Line() > 0 {
		return AppendPosition(text, at)
	}
	return text
}

// AppendPosition appends "chunk:line: " for an instruction of a Lua function.
func AppendPosition(text []byte, at stackmap.Position) []byte {
	text = append(append(text, at.Proto.Source.ShortSource()...), ':')
	return append(appendLine(text, at.Proto.Source, at.Line()), ": "...)
}

// runtimeError returns a message with the position of the running function. The only verb of
// format is %s. Scripts probe values by pcall, and package fmt would take most of their time.
func (s *State) runtimeError(format string, args ...string) Value {
	text := make([]byte, 0, 256)
	if at := s.positionAt(0); at.Proto != nil && !at.Proto.IsBuiltin {
		text = AppendPosition(text, at)
	}
	for _, arg := range args {
		verb := strings.IndexByte(format, '%')
		text, format = append(append(text, format[:verb]...), arg[:min(len(arg), maxQuoted)]...), format[verb+2:]
		if len(arg) > maxQuoted {
			text = append(text, "..."...)
		}
	}
	return s.NewStringBytes(append(text, format...))
}

// running returns the running function, if it is written in Lua.
func (s *State) running() (Activation, bool) {
	f, ok := s.FrameAt(s.thread, 0)
	return f, ok && !f.Proto.IsBuiltin
}

// TypeName returns the name of v's type for a message: its __name, if it has one.
func (s *State) TypeName(v Value) string {
	if (v.Tag == object.TagTable || v.Tag == object.TagUserdata) && s.hasName(v) {
		if name := s.Metamethod(v, object.EventName); name.Tag == object.TagString {
			return name.Str().Text()
		}
	}
	return v.Tag.TypeName()
}

// describeOperand returns what the source calls an operand of the running
// instruction, counted from 0 in the order of the source, as " (local 'x')".
func (s *State) describeOperand(operand int) string {
	f := s.positionAt(0)
	if f.Proto == nil || f.Proto.IsBuiltin {
		return ""
	}
	source := f.Proto.Source
	in := source.Code[f.PC]
	r := in.B
	switch op := in.Op; {
	case op == bytecode.GetGlobal || op == bytecode.SetGlobal:
		return " (upvalue '" + cmp.Or(source.Upvalues[in.B].Name, "?") + "')"
	case op == bytecode.Concat:
		r += uint8(operand)
	case op.Kind() == bytecode.Arithmetic && op.ReadsC() && operand == 1:
		r = in.C
	case op.Kind() == bytecode.Arithmetic && op.HasLiteral() && operand != int(in.C):
		return ""
	}
	if kind, name, ok := source.OperandName(f.PC, r); ok {
		return " (" + kind.String() + " '" + name + "')"
	}
	return ""
}

func (s *State) operandError(v Value, verb string, operand int) action {
	if s.Lua51 {
		return s.operandError51(v, verb, s.describeOperand(operand))
	}
	return s.fail(s.runtimeError("attempt to %s a %s value%s", verb, s.TypeName(v), s.describeOperand(operand)))
}

func (s *State) indexError(v Value, isOperand bool) action {
	if isOperand {
		return s.operandError(v, "index", 0)
	}
	return s.fail(s.runtimeError("attempt to index a %s value", s.TypeName(v)))
}

func (s *State) arithError(e object.Event, a, b Value) action {
	verb := "perform arithmetic on"
	if IsBitwise(e) {
		verb = "perform bitwise operation on"
		if a.IsNumber() && b.IsNumber() {
			operand := 0
			if _, ok := a.ToInteger(); ok {
				operand = 1
			}
			return s.fail(s.runtimeError("number%s has no integer representation", s.describeOperand(operand)))
		}
	}
	if a.IsNumber() {
		return s.operandError(b, verb, 1)
	}
	return s.operandError(a, verb, 0)
}

func (s *State) orderError(a, b Value) action {
	x, y := s.TypeName(a), s.TypeName(b)
	if x == y {
		return s.fail(s.runtimeError("attempt to compare two %s values", x))
	}
	return s.fail(s.runtimeError("attempt to compare %s with %s", x, y))
}

func (s *State) callError(v Value) action {
	description := ""
	if f, ok := s.running(); ok {
		if kind, name := f.calleeName(); kind != "" {
			description = " (" + kind + " '" + name + "')"
		}
	}
	if s.Lua51 {
		return s.operandError51(v, "call", description)
	}
	return s.fail(s.runtimeError("attempt to call a %s value%s", s.TypeName(v), description))
}

// calleeName returns what the instruction of the Lua frame f calls its callee.
func (f *Activation) calleeName() (kind, name string) {
	in := f.Proto.Source.Code[f.PC]
	var event object.Event
	switch op := in.Op; {
	case op == bytecode.Call || op == bytecode.TailCall:
		if kind, name, ok := f.Proto.Source.OperandName(f.PC, in.A); ok {
			return kind.String(), name
		}
		return "", ""
	case op == bytecode.ForIn:
		return "for iterator", "for iterator"
	case op.Kind() == bytecode.TableGet:
		event = object.EventIndex
	case op.Kind() == bytecode.TableSet:
		event = object.EventNewIndex
	case op.Kind() == bytecode.Arithmetic || op.Kind() == bytecode.Comparison:
		event = EventOf(op)
	case op == bytecode.Len:
		event = object.EventLen
	case op == bytecode.Concat:
		event = object.EventConcat
	case op == bytecode.Close:
		event = object.EventClose
	default:
		return "", ""
	}
	return "metamethod", event.String()
}

// maxQuoted is the most bytes of one text that a message has.
const maxQuoted = 64 << 10

// clip shortens the texts among the arguments of a message, of which Go would
// otherwise make several copies that no limit sees.
func clip(args []any) {
	for i, arg := range args {
		if text, ok := arg.(string); ok && len(text) > maxQuoted {
			args[i] = text[:maxQuoted] + "..."
		} else if text, ok := arg.([]byte); ok && len(text) > maxQuoted {
			args[i] = string(text[:maxQuoted]) + "..."
		}
	}
}
