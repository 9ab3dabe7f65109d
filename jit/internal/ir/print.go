package ir

import (
	"fmt"
	"io"
	"math"
	"strconv"
	"strings"
)

// Print writes f as text. A value of type Float is named f1 rather than v1, and
// constants stand in place:
//
//	b1: <- b0 b2
//	  v3 = phi 0, v5
//	  f4 = load64 v1, v3 [8] @2
//	  guard flt f4, 0.5 {before, domain, 0 steps | m.lua:1 pc 7 registers [0]: 7, v0, 3, v1, 4, f4}
//
// Aux is in brackets, Memory follows the @, and the frame state is in braces.
func Print(w io.Writer, f *Func) {
	var out strings.Builder
	fmt.Fprintf(&out, "%v %s(%d", f.Kind, f.Name, f.Params)
	if f.IsVararg {
		out.WriteString(", ...")
	}
	out.WriteString(")\n")
	for _, b := range f.Blocks {
		fmt.Fprintf(&out, "%v:", b)
		if b.Cold {
			out.WriteString(" cold")
		}
		printBlocks(&out, " <-", b.Preds)
		for _, v := range b.Values {
			out.WriteString("\n  " + v.LongString())
		}
		printBlocks(&out, " ->", b.Succs)
		out.WriteByte('\n')
	}
	for i, k := range f.Kernels {
		fmt.Fprintf(&out, "kernel %d:\n%v", i, k)
	}
	io.WriteString(w, out.String())
}

func (k Kind) String() string {
	return [...]string{"function", "osr", "routine", "handler", "entry"}[k]
}

func (t Type) String() string { return [...]string{"void", "word", "float"}[t] }

func (b *Block) String() string { return "b" + strconv.Itoa(int(b.ID)) }

// String returns v as an operand: its name, or the constant that it is.
func (v *Value) String() string {
	switch {
	case v == nil:
		return "nil"
	case v.Op == Const:
		return strconv.FormatInt(v.Aux, 10)
	case v.Op == ConstFloat:
		return floatString(uint64(v.Aux))
	case v.Op == Context:
		return [NumPins]string{"context", "fuel", "frame", "pc", "table"}[v.Aux]
	case v.Type == Float:
		return "f" + strconv.Itoa(int(v.ID))
	}
	return "v" + strconv.Itoa(int(v.ID))
}

func floatString(bits uint64) string {
	x := math.Float64frombits(bits)
	if math.IsNaN(x) {
		return fmt.Sprintf("NaN:%x", bits)
	}
	s := strconv.FormatFloat(x, 'g', -1, 64)
	if !strings.ContainsAny(s, ".eI") {
		s += ".0"
	}
	return s
}

// LongString returns the line that Print writes for v.
func (v *Value) LongString() string {
	var out strings.Builder
	if v.Type != Void {
		fmt.Fprintf(&out, "%v = ", v)
	}
	out.WriteString(v.Op.String())
	if v.Op.Has(Compares) {
		out.WriteString(" " + v.Cond.String())
	}
	if printValues(&out, v.Args); v.Scale != 0 {
		fmt.Fprintf(&out, "<<%d", v.Scale)
	}
	if v.Aux != 0 {
		fmt.Fprintf(&out, " [%d]", v.Aux)
	}
	if v.Memory != Volatile {
		fmt.Fprintf(&out, " @%d", v.Memory)
	}
	if v.State != nil {
		out.WriteString(" {")
		if v.State.Map != nil {
			out.WriteString(v.State.Map.String())
		}
		for e := range v.State.Envs {
			out.WriteString(" |")
			if label := e.label(); label != "" {
				out.WriteString(" " + label + ":")
			}
			printValues(&out, e.Values)
		}
		out.WriteByte('}')
	}
	return out.String()
}

func (e *Env) label() string {
	switch {
	case e.FrameMap != nil:
		return e.FrameMap.String()
	case e.ObjectMap != nil:
		return e.ObjectMap.String()
	case e.OpenMap != nil:
		return e.OpenMap.String()
	}
	return ""
}

func printValues(out *strings.Builder, values []*Value) {
	for i, v := range values {
		if i > 0 {
			out.WriteByte(',')
		}
		out.WriteString(" " + v.String())
	}
}

func printBlocks(out *strings.Builder, arrow string, blocks []*Block) {
	if len(blocks) > 0 {
		out.WriteString(arrow)
	}
	for _, b := range blocks {
		out.WriteString(" " + b.String())
	}
}
