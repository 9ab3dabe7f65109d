package bytecode

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"

	"github.com/tycho-lua/tycho/internal/number"
)

// Listing writes the code and the variables of p, without the functions inside
// it. Each instruction shows its PC, its line and the fields that it uses.
func Listing(w io.Writer, p *Proto) {
	dots := ""
	if p.IsVararg {
		dots = "+"
	}
	fmt.Fprintf(w, "function <%s:%d,%d> %d%s params, %d registers\n",
		ShortSource(p.Source), p.LineDefined, p.LastLineDefined, p.Params, dots, p.Registers)
	names := p.Operands
	for i, in := range p.Code {
		line := fmt.Sprintf("%5d %-6s %-11s", i, fmt.Sprintf("[%d]", p.Line(PC(i))), in.Op)
		for j, n := range in.fields() {
			if text := p.fieldText(ops[in.Op].fields[j], n); text != "" {
				line += " " + text
			}
		}
		for ; len(names) > 0 && names[0].PC == PC(i); names = names[1:] {
			line += fmt.Sprintf("  ; r%d is %s %q", names[0].Reg, names[0].Kind, names[0].Name)
		}
		fmt.Fprintln(w, line)
	}
	for i, u := range p.Upvalues {
		from, immutable := 'u', ""
		if u.InParent {
			from = 'r'
		}
		if u.Immutable {
			immutable = ", immutable"
		}
		fmt.Fprintf(w, "  upvalue u%d %q from %c%d%s\n", i, u.Name, from, u.Index, immutable)
	}
	for _, v := range p.Variables {
		kind := [numVariableKinds]string{
			Local: "local", LoopState: "state", LoopClosing: "closing state", Closing: "closing", LoopCursor: "cursor",
			LoopHidden: "hidden state", NoVarArgTable: "varargs",
		}[v.Kind]
		fmt.Fprintf(w, "  %s r%d %q in [%d,%d), depth %d\n", kind, v.Reg, v.Name, v.Start, v.End, v.Depth)
	}
}

func (p *Proto) fieldText(f field, n int) string {
	switch f {
	case unused:
		return ""
	case input, output, box, first:
		return "r" + strconv.Itoa(n)
	case upvalue:
		return "u" + strconv.Itoa(n)
	case childProto:
		return "p" + strconv.Itoa(n)
	case forward, backward:
		return "-> " + strconv.Itoa(n)
	case anyK, numberK, stringK:
		return p.Constants[n].literal()
	case openFlags:
		return [...]string{"", "open-args", "open-results", "open-args open-results"}[n]
	case template:
		t := p.Templates[n]
		keys := make([]string, len(t.Keys))
		for i, k := range t.Keys {
			if keys[i] = "_"; k != Positional {
				keys[i] = p.Constants[k].literal()
			}
		}
		return fmt.Sprintf("{%s} +%d +%d", strings.Join(keys, " "), t.MoreItems, t.MoreFields)
	}
	return strconv.Itoa(n)
}

func (k Constant) literal() string {
	switch k.Kind {
	case NilConstant:
		return "nil"
	case FalseConstant:
		return "false"
	case TrueConstant:
		return "true"
	case IntConstant:
		return "#" + strconv.FormatInt(int64(k.Bits), 10)
	case FloatConstant:
		return "#" + string(number.AppendFloat(nil, math.Float64frombits(k.Bits)))
	}
	return strconv.Quote(k.Text)
}
