package stackmap

import (
	"fmt"
	"io"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
)

// Print lists the maps of c, one safepoint after another.
func (c *Code) Print(w io.Writer) {
	for point := range c.Safepoints {
		fmt.Fprintf(w, "%#x: %v\n", point.Offset, point.State)
		for f := point.State.Frame; f != nil; f = f.Parent {
			fmt.Fprintf(w, "\t%v:%s\n", f, point.describe(f.Values))
		}
		for _, o := range point.State.Objects {
			fmt.Fprintf(w, "\t%v:%s\n", o, point.describe(o.Values))
		}
		if open := point.State.Open; open != nil {
			fmt.Fprintf(w, "\t%v:%s\n", open, point.describe(open.Values))
		}
	}
}

func (s *Safepoint) describe(values Values) (text string) {
	for i, l := range values {
		text += [...]string{" ", ":"}[i%2]
		switch n := l.number(); {
		case l.kind() == immediate:
			text += fmt.Sprint(n)
		case l.kind() == inSlot:
			text += fmt.Sprintf("[sp+%d]", 8*n)
		case l.kind() == inRegister && n < abi.FloatRegisters:
			text += fmt.Sprintf("r%d", n)
		case l.kind() == inRegister:
			text += fmt.Sprintf("f%d", n)
		case i%2 == 1 && s.Code.maps.constants[n]>>32 != 0:
			text += "k" // it may be an address, which changes from run to run
		default:
			text += fmt.Sprint(s.Code.maps.constants[n])
		}
	}
	return text
}

func (s *FrameState) String() string {
	if s.LandingPad {
		return fmt.Sprintf("after, %v, %d steps, landing pad", s.Reason, s.Steps)
	}
	if s.After {
		return fmt.Sprintf("after, %v, %d steps", s.Reason, s.Steps)
	}
	return fmt.Sprintf("before, %v, %d steps", s.Reason, s.Steps)
}

func (f *VirtualFrame) String() string {
	return fmt.Sprintf("%s pc %d registers %v", Name(f.Proto), f.PC, slices.Collect(f.Registers().All()))
}

func (o *Object) String() string {
	return fmt.Sprintf("object %d %s", o.ID, [...]string{"materialized", "table", "closure", "box", "view", "copy", "text", "orphan"}[o.Kind])
}

func (o *Open) String() string { return "open" + [...]string{"", " +transfer", " +varargs"}[o.Tail] }
