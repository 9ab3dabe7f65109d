package profiler

import (
	"cmp"
	"fmt"
	"math/bits"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// A value is something that an instruction uses or loads, with the types that it has had.
type value struct {
	at   stackmap.Position
	kind bytecode.NameKind // 0 if it has no name
	name string
	reg  bytecode.Reg
	tags object.TagSet
}

// Nil and the booleans are left out: a value that is sometimes missing is ordinary
// Lua, and costs only the test that the script makes anyway.
var typeNames = [object.NumTags]string{
	object.TagInt: "an integer", object.TagFloat: "a float", object.TagString: "a string", object.TagTable: "a table",
	object.TagFunction: "a function", object.TagUserdata: "a userdata", object.TagThread: "a coroutine",
}

func typesIn(tags object.TagSet) (names []string) {
	for tag, name := range typeNames {
		if name != "" && tags.Has(object.Tag(tag)) {
			names = append(names, name)
		}
	}
	return names
}

func list(items []string) string {
	if n := len(items) - 1; n > 0 {
		return strings.Join(items[:n], ", ") + " and " + items[n]
	}
	return strings.Join(items, "")
}

// typeChange describes the first value of l that has had several types, if there is one.
// Items and results that are not always numbers mostly vary by design, so they count
// only if generic is set.
func typeChange(l line, generic bool) string {
	numbers := object.TagInt.Set() | object.TagFloat.Set()
	var changing []value
	for at := range l.instructions {
		changing = append(changing, slices.DeleteFunc(valuesAt(at), func(v value) bool {
			return len(typesIn(v.tags)) < 2 || !generic && v.kind == 0 && len(typesIn(v.tags&^numbers)) > 0 || v.settles()
		})...)
	}
	if len(changing) == 0 {
		return ""
	}
	v := changing[max(slices.IndexFunc(changing, func(v value) bool { return v.kind != 0 }), 0)]
	subject := cmp.Or(v.name, "An operand")
	switch v.kind {
	case bytecode.LocalName, bytecode.UpvalueName:
		subject = "Variable '" + v.name + "'"
	case bytecode.GlobalName:
		subject = "Global '" + v.name + "'"
	case bytecode.FieldName:
		subject = "Field '" + v.name + "'"
	}
	text := fmt.Sprintf("%s changes type: it has been %s.", subject, list(typesIn(v.tags)))
	if origins := v.origins(); len(origins) > 0 {
		text += " It gets " + list(origins) + "."
	}
	return text
}

// settles reports whether v is a local variable that every iteration of its loop leaves
// a float, as a sum that starts at 0 is. That costs nothing: the first iteration is peeled.
func (v value) settles() (settles bool) {
	if v.kind != bytecode.LocalName {
		return false
	}
	header, end := loopAround(v.at)
	skipped := header // the instructions before it may be jumped over
	for pc := header; pc < end; pc++ {
		in := v.at.Proto.Source.Code[pc]
		if target, jumps := in.Target(); jumps && target <= end {
			skipped = max(skipped, target)
		}
		if in.A != v.reg {
			continue
		}
		if tags := resultAt(stackmap.Position{Proto: v.at.Proto, PC: pc}); tags == object.TagFloat.Set() {
			settles = settles || pc >= skipped
		} else if tags != 0 || in.Op == bytecode.Move {
			return false
		}
	}
	return settles
}

// loopAround returns the header and the back edge of the innermost loop around at, or zeros.
func loopAround(at stackmap.Position) (header, end bytecode.PC) {
	code := at.Proto.Source.Code
	for end = at.PC; int(end) < len(code); end++ {
		if header, jumps := code[end].Target(); jumps && header <= at.PC {
			return header, end
		}
	}
	return 0, 0
}

func seenAt(at stackmap.Position) feedback.Seen {
	return feedback.Seen(at.Proto.Instrs[at.PC].Seen.Load())
}

// valuesAt returns the operands of arithmetic or a comparison, or the result of a load or a call.
func valuesAt(at stackmap.Position) []value {
	p, seen := at.Proto.Source, seenAt(at)
	in := p.Code[at.PC]
	operand := func(r bytecode.Reg, asInt, asFloat feedback.Seen) value {
		v := value{at: at, reg: r}
		if kind, name, _ := p.OperandName(at.PC, r); name != "?" && kind != bytecode.ConstantName {
			v.kind, v.name = kind, name
		}
		if seen&asInt != 0 {
			v.tags |= object.TagInt.Set()
		}
		if seen&asFloat != 0 {
			v.tags |= object.TagFloat.Set()
		}
		return v
	}
	left := func(r bytecode.Reg) value {
		return operand(r, feedback.IntInt|feedback.IntFloat, feedback.FloatInt|feedback.FloatFloat)
	}
	right := func(r bytecode.Reg) value {
		return operand(r, feedback.IntInt|feedback.FloatInt, feedback.IntFloat|feedback.FloatFloat)
	}
	result := func(kind bytecode.NameKind, name string) []value {
		return []value{{at: at, kind: kind, name: name, tags: object.TagSet(seen.Tags())}}
	}
	described := func(prefix string, r bytecode.Reg, otherwise string) []value {
		if _, name, _ := p.OperandName(at.PC, r); name != "" && name != "?" {
			return result(0, prefix+" '"+name+"'")
		}
		return result(0, prefix+" "+otherwise)
	}
	switch op := in.Op; {
	case op.Kind() == bytecode.Arithmetic && op.ReadsC():
		return []value{left(in.B), right(in.C)}
	case op.Kind() == bytecode.Arithmetic && op != bytecode.BNot: // a constant never changes, whichever side it is on
		return []value{left(in.B), right(in.B)}
	case op == bytecode.JumpLt || op == bytecode.JumpLe:
		return []value{left(in.A), right(in.B)}
	case op.Kind() == bytecode.Comparison && op.HasLiteral() && op != bytecode.JumpEqK:
		return []value{left(in.A), right(in.A)}
	case op == bytecode.GetField:
		return result(bytecode.FieldName, p.Constants[in.D].Text)
	case op == bytecode.GetGlobal:
		return result(bytecode.GlobalName, p.Constants[in.D].Text)
	case op == bytecode.GetUpval && p.Upvalues[in.B].Name != "":
		return result(bytecode.UpvalueName, p.Upvalues[in.B].Name)
	case op == bytecode.GetBox:
		if _, name, ok := p.OperandName(at.PC, in.B); ok {
			return result(bytecode.UpvalueName, name)
		}
	case op == bytecode.GetIndex || op == bytecode.GetInt:
		return described("An item of", in.B, "a table")
	case op == bytecode.Call && in.C > 0:
		return described("The result of", in.A, "a call")
	}
	return nil
}

// origins returns, for each type of v, the lines that give it that type and no other,
// unless there are too many to help.
func (v value) origins() (origins []string) {
	const maxOrigins = 3
	var lines [object.NumTags][]int
	note := func(at stackmap.Position, tags object.TagSet) {
		if tag := bits.TrailingZeros16(uint16(tags)); bits.OnesCount16(uint16(tags)) == 1 && v.tags&tags != 0 && !slices.Contains(lines[tag], at.Line()) {
			lines[tag] = append(lines[tag], at.Line())
		}
	}
	switch v.kind {
	case bytecode.LocalName:
		v.assignments(note)
		v.stores(v.at.Proto, note) // if it is captured
	case bytecode.UpvalueName, bytecode.GlobalName, bytecode.FieldName:
		v.stores(v.at.Proto.Unit.Main, note)
	}
	for tag, numbers := range lines {
		if len(numbers) == 0 || len(numbers) > maxOrigins || typeNames[tag] == "" {
			continue
		}
		slices.Sort(numbers)
		where := "line"
		if len(numbers) > 1 {
			where = "lines"
		}
		origins = append(origins, fmt.Sprintf("%s at %s %s", typeNames[tag], where, strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ", ")))
	}
	return origins
}

// assignments notes the instructions that write the local variable v.
func (v value) assignments(note func(stackmap.Position, object.TagSet)) {
	p := v.at.Proto
	for _, variable := range p.Source.Variables {
		if variable.Reg != v.reg || !variable.InScope(v.at.PC) {
			continue
		}
		note(writerOf(stackmap.Position{Proto: p, PC: variable.Start}, v.reg))
		for pc := variable.Start; pc < variable.End; pc++ {
			if at := (stackmap.Position{Proto: p, PC: pc}); p.Source.Code[pc].A == v.reg {
				note(at, resultAt(at))
			}
		}
	}
}

// stores notes the instructions of p, and of the functions in it, that store into
// something of v's kind and name.
func (v value) stores(p *object.Proto, note func(stackmap.Position, object.TagSet)) {
	if !p.IsLinked() {
		return // it has never run
	}
	for pc, in := range p.Source.Code {
		at, kind := stackmap.Position{Proto: p, PC: bytecode.PC(pc)}, bytecode.UpvalueName
		switch in.Op {
		case bytecode.SetField:
			kind = bytecode.FieldName
		case bytecode.SetGlobal:
			kind = bytecode.GlobalName
		case bytecode.NewTable:
			for i, key := range p.Source.Templates[in.D].Keys {
				if v.kind == bytecode.FieldName && key != bytecode.Positional && p.Source.Constants[key].Text == v.name && seenAt(at) != 0 {
					note(writerOf(at, in.B+bytecode.Reg(i)))
				}
			}
		}
		if (kind == v.kind || kind == bytecode.UpvalueName && v.kind == bytecode.LocalName) && storedName(p.Source, at.PC) == v.name {
			tags := object.TagSet(seenAt(at).Tags())
			if kind == bytecode.UpvalueName { // such a store keeps no feedback
				_, tags = writerOf(at, in.A)
			}
			note(at, tags)
		}
	}
	for _, child := range p.Protos {
		v.stores(child, note)
	}
}

// writerOf returns the instruction that has just put a new value in r, and the types of that.
func writerOf(at stackmap.Position, r bytecode.Reg) (stackmap.Position, object.TagSet) {
	for at.PC > 0 {
		at.PC--
		if a := at.Proto.Source.Code[at.PC].A; a == r {
			return at, resultAt(at)
		} else if a < r {
			break
		}
	}
	return at, 0
}

// resultAt returns the types that an instruction has left in its register A, if they are known.
func resultAt(at stackmap.Position) (tags object.TagSet) {
	in, seen := at.Proto.Source.Code[at.PC], seenAt(at)
	switch op := in.Op; {
	case op == bytecode.LoadK:
		return at.Proto.Constants[in.D].Tag.Set()
	case op == bytecode.Move:
		if _, _, named := at.Proto.Source.OperandName(at.PC, in.B); !named {
			_, tags = writerOf(at, in.B)
		}
	case op == bytecode.Concat:
		return object.TagString.Set()
	case op == bytecode.NewTable:
		return object.TagTable.Set()
	case op == bytecode.GetBox || op == bytecode.GetUpval || op == bytecode.Call || op.Kind() == bytecode.TableGet:
		return object.TagSet(seen.Tags())
	case op.Kind() != bytecode.Arithmetic || op == bytecode.BNot || seen&feedback.Numbers == 0:
	case op.Result() == bytecode.AlwaysFloat:
		return object.TagFloat.Set()
	case op.Result() == bytecode.AlwaysInt:
		return object.TagInt.Set()
	default:
		if seen&feedback.IntInt != 0 {
			tags = object.TagInt.Set()
		}
		if seen&feedback.Numbers&^feedback.IntInt != 0 {
			tags |= object.TagFloat.Set()
		}
	}
	return tags
}
