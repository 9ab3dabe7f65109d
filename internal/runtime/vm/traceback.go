package vm

import (
	"fmt"
	"iter"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// LoadedKey is the key in the Registry of package.loaded.
const LoadedKey = "_LOADED"

// A level is a visible frame, and what its caller calls it.
type level struct {
	Activation
	kind, name string
}

// levels yields the visible frames of t from the level first on. Naming costs
// time, so it is done only for those levels that named accepts.
func (s *State) levels(t *object.Thread, first int, named func(n int) bool) iter.Seq[level] {
	return func(yield func(level) bool) {
		var callee level
		n, waiting := -1, false
		for f := range s.allFrames(t) {
			purpose := ForLibrary
			if f.Proto == &entryFrame.Proto {
				purpose = Purpose(headerAt(f.sp).state & 3)
			}
			if f.Proto.Hidden && purpose == ForLibrary {
				continue
			}
			if waiting {
				switch {
				case callee.IsTailCall() || !named(n):
				case purpose == ForHook:
					callee.kind, callee.name = "hook", "?"
				case purpose == ForFinalizer:
					callee.kind, callee.name = "metamethod", "__gc"
				case !f.Proto.IsBuiltin:
					callee.kind, callee.name = f.calleeName()
				}
				if s.Lua51 {
					callee.kind, callee.name = calleeName51(callee.kind, callee.name)
				}
				if waiting = false; !yield(callee) {
					return
				}
			}
			if !f.Proto.Hidden {
				n++
				callee, waiting = level{Activation: f}, n >= first
			}
		}
		if waiting {
			yield(callee)
		}
	}
}

// FunctionName returns how the function of t at a level was called, as
// debug.getinfo gives it in namewhat and name. Both are empty if that is unknown.
func (s *State) FunctionName(t *object.Thread, at int) (kind, name string) {
	for l := range s.levels(t, at, func(int) bool { return true }) {
		return l.kind, l.name
	}
	return "", ""
}

// A script can make the search for a function's name long, and the name too.
const maxSearched, maxName = 1 << 14, 256

// GlobalName returns the name under which a loaded module has f, or "". It passes
// over the tables and the names that are too large.
func (s *State) GlobalName(f Value) string {
	loaded := s.GetName(s.Registry, LoadedKey)
	if loaded.Tag != object.TagTable || f.Tag != object.TagFunction || loaded.Table().Span() > maxSearched {
		return ""
	}
	global := "" // a library's own name for it is better
	left := maxSearched
	s.AddWork(loaded.Table().Span() * workPerFuel)
	for name, module := range s.Pairs(loaded.Table()) {
		if name.Tag != object.TagString || name.Str().Len > maxName {
			continue
		} else if module == f {
			return strings.Clone(name.Str().Text())
		} else if module.Tag != object.TagTable {
			continue
		}
		size := module.Table().Span() + len(s.Shapes.At(module.Table().Shape).Fields)
		if size > left {
			continue
		}
		left -= size
		if s.AddWork(size * workPerFuel); !s.HasFieldValue(module.Table(), f) {
			continue
		}
		for key, v := range s.Pairs(module.Table()) {
			if v != f || key.Tag != object.TagString || key.Str().Len > maxName {
				continue
			} else if name.Str().Text() != "_G" {
				return name.Str().Text() + "." + key.Str().Text()
			} else if global == "" {
				global = strings.Clone(key.Str().Text())
			}
		}
	}
	return global
}

// Pairs yields the pairs of t, raw.
func (s *State) Pairs(t *object.Table) iter.Seq2[Value, Value] {
	return func(yield func(key, v Value) bool) {
		for key, v, c := s.advance(t, 0); !key.IsNil() && yield(key, v); {
			key, v, c = s.advance(t, c)
		}
	}
}

// A long traceback shows this many of its first and last levels.
const tracebackHead, tracebackTail = 10, 11

// Traceback describes the stack of t from the level first on.
func (s *State) Traceback(t *object.Thread, first int) string {
	if s.Lua51 {
		return s.traceback51(t, first)
	}
	total := 0
	for f := range s.allFrames(t) {
		if !f.Proto.Hidden {
			total++
		}
	}
	s.AddWork(total * WorkPerLookup)
	shown := func(n int) bool {
		return total-first <= tracebackHead+tracebackTail+1 || n < first+tracebackHead || n >= total-tracebackTail
	}
	var b strings.Builder
	b.WriteString("stack traceback:")
	n := first
	for l := range s.levels(t, first, shown) {
		if shown(n) {
			s.describeLevel(&b, l)
		} else if shown(n - 1) {
			fmt.Fprintf(&b, "\n\t...\t(skipping %d levels)", total-tracebackTail-n-1)
		}
		n++
	}
	return b.String()
}

func (s *State) describeLevel(b *strings.Builder, l level) {
	source := "[C]"
	if !l.Proto.IsBuiltin {
		source = bytecode.ShortSource(l.Proto.Source.Source)
	}
	if l.Line() > 0 {
		fmt.Fprintf(b, "\n\t%s:%d: in ", source, l.Line())
	} else {
		fmt.Fprintf(b, "\n\t%s: in ", source)
	}
	global := ""
	if !s.Is55() || l.kind == "" && (l.Proto.IsBuiltin || l.Proto.Source.LineDefined != 0) { // there it is the last resort
		global = s.GlobalName(l.Function())
	}
	switch {
	case global != "":
		fmt.Fprintf(b, "function '%s'", global)
	case l.kind != "":
		fmt.Fprintf(b, "%s '%.*s'", l.kind, maxName, l.name)
	case l.Proto.IsBuiltin:
		b.WriteString("?")
	case l.Proto.Source.LineDefined == 0:
		b.WriteString("main chunk")
	default:
		fmt.Fprintf(b, "function <%s:%d>", source, l.Proto.Source.LineDefined)
	}
	if l.IsTailCall() {
		b.WriteString("\n\t(...tail calls...)")
	}
}
