package stackmap

import (
	"fmt"
	"io"
)

// Print lists the maps of c, one safepoint after another.
func (c *Code) Print(w io.Writer) {
	for i := range c.Safepoints {
		point := &c.Safepoints[i]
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
	for i, word := range values {
		kind, where := s.Locate(word)
		format := [...]string{InConstant: "%d", InSlot: "[sp+%d]", InRegister: "r%d", InFloatRegister: "f%d"}[kind]
		if kind == InConstant && i%2 == 1 && where>>32 != 0 {
			text += ":k" // it may be an address, which changes from run to run
			continue
		}
		text += [...]string{" ", ":"}[i%2] + fmt.Sprintf(format, where)
	}
	return text
}

func (s *FrameState) String() string {
	if s.After {
		return fmt.Sprintf("after, %v, %d steps", s.Reason, s.Steps)
	}
	return fmt.Sprintf("before, %v, %d steps", s.Reason, s.Steps)
}

func (f *VirtualFrame) String() string {
	return fmt.Sprintf("%s pc %d registers %v", Name(f.Proto), f.PC, f.Registers)
}

func (o *Object) String() string {
	return fmt.Sprintf("object %d %s", o.ID, [...]string{"materialized", "table", "closure", "box", "view"}[o.Kind])
}

func (o *Open) String() string { return "open" + [...]string{"", " +transfer", " +varargs"}[o.Tail] }
