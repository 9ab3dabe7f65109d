package vm

import (
	"fmt"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Lua 5.1 gives a level of the stack to each frame that a tail call has replaced. If main calls f,
// which ends with "return g()", then in g:
//
//	level in 5.1     1   2             3
//	function         g   (tail call)   main
//	level elsewhere  1                 2

// Level51 converts a level of Lua 5.1 to one that FrameAt accepts. That is negative if there is no
// such frame, or if it has been replaced. It charges for the search.
func (s *State) Level51(t *object.Thread, asked int) (level int, isTail bool) {
	if asked < 0 {
		return -1, false
	}
	for f := range s.allFrames(t) {
		if f.Proto.Hidden {
			continue
		} else if asked <= f.TailCalls() {
			if s.Spend(int64(level) / 8); asked > 0 {
				return -1, true
			}
			return level, false
		}
		level, asked = level+1, asked-1-f.TailCalls()
	}
	s.Spend(int64(level) / 8)
	return -1, false
}

// A long traceback of Lua 5.1 shows the levels below this one, and this many of the last.
const tracebackHead51, tracebackTail51 = 12, 10

func (s *State) traceback51(t *object.Thread, first int) string {
	total, frames := 0, 0
	for f := range s.allFrames(t) {
		if !f.Proto.Hidden {
			total, frames = total+1+f.TailCalls(), frames+1
		}
	}
	s.AddWork(frames * WorkPerLookup)
	// The levels from gap up to resume are left out.
	gap, resume := max(first, tracebackHead51), total-tracebackTail51
	if resume <= gap+1 {
		gap, resume = total, total
	}
	var b strings.Builder
	b.WriteString("stack traceback:")
	n := 0
	for l := range s.levels(t, 0, func(int) bool { return first <= n && n < gap || n >= resume }) {
		end := n + 1 + l.TailCalls()
		for at := max(n, first); at < end; at++ {
			switch {
			case gap <= at && at < resume:
				if at == gap {
					b.WriteString("\n\t...")
				}
				at = resume - 1
			case at == n:
				describeLevel51(&b, l)
			default:
				b.WriteString("\n\t(tail call): ?")
			}
		}
		n = end
	}
	return b.String()
}

func describeLevel51(b *strings.Builder, l level) {
	source := "[C]"
	if !l.Proto.IsBuiltin {
		source = l.Proto.Source.ShortSource()
	}
	if fmt.Fprintf(b, "\n\t%s:", source); l.Line() > 0 {
		fmt.Fprintf(b, "%d:", l.Line())
	}
	switch {
	case l.kind != "":
		fmt.Fprintf(b, " in function '%.*s'", maxName, l.name)
	case l.Proto.IsBuiltin:
		b.WriteString(" ?")
	case l.Proto.Source.LineDefined == 0:
		b.WriteString(" in main chunk")
	default:
		fmt.Fprintf(b, " in function <%s:%d>", source, l.Proto.Source.LineDefined)
	}
}

// calleeName51 revises a result of calleeName. Lua 5.1 has no name for a metamethod.
func calleeName51(kind, name string) (string, string) {
	switch kind {
	case "for iterator":
		return bytecode.LocalName.String(), "(for generator)"
	case "metamethod", "hook":
		return "", ""
	}
	return kind, name
}

// operandError51 is the message of Lua 5.1, in which the name of the operand comes before its
// type. description is as describeOperand gives it.
func (s *State) operandError51(v Value, verb, description string) action {
	if description == "" || strings.HasPrefix(description, " (for iterator") || strings.HasPrefix(description, " (metamethod") {
		return s.fail(s.runtimeError("attempt to %s a %s value", verb, s.TypeName(v)))
	}
	return s.fail(s.runtimeError("attempt to %s %s (a %s value)", verb, description[len(" ("):len(description)-len(")")], s.TypeName(v)))
}

// RaisingFinalizerErrors runs collect, and lets the first error of a finalizer out of it, as Lua 5.1 does.
func (s *State) RaisingFinalizerErrors(collect func()) {
	s.GC.raisesErrors = true
	defer func() { s.GC.raisesErrors = false }()
	collect()
}

// entersLoop51 reports whether going from last to pc begins the first turn of a numeric for.
// Lua 5.1 does that with a backward jump, which a line hook sees.
func entersLoop51(p *bytecode.Proto, last, pc bytecode.PC) bool {
	return p.Version == bytecode.Lua51 && pc == last+1 && p.Code[last].Op == bytecode.ForPrep
}
