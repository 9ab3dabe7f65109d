// Package progen generates random Lua programs that expose miscompilation in a speculative JIT.
//
// A program runs a few hot loops, and late in each it changes what compiled code may have come to
// rely on: types, shapes, metatables, upvalues, globals and call targets. It always ends, raises no
// error that it does not catch, and only prints digests of what it observed. These do not depend on
// anything that the manual leaves open, except where scripts rely on reference Lua's choice: how
// numbers print, which of two equal or unordered numbers math.min and math.max return, and the text
// of runtime errors, for which the chunk must be named [ChunkName]. A program may change the math
// table and globals, so each needs a fresh state.
package progen

import "strings"

// ChunkName is the name under which programs must be loaded.
const ChunkName = "=gen"

// DigestLines is the number of lines that every program starts with, to record and hash what it observes.
const DigestLines = 14

// A Program is immutable.
type Program struct{ root *node }

// A node is Lua text, or a use of a rule, or a list of statements that may each be left out.
type node struct {
	text      string
	children  []*node
	section   string // of the rule
	separator string // of the list
	function  bool   // the rule has a function body that is not run on the spot

	declares, uses []*symbol
}

// Source returns the program's text.
func (p *Program) Source() string {
	var w writer
	w.node(p.root, "")
	var source strings.Builder
	for line := range strings.Lines(string(w.out) + "\n") {
		if strings.TrimSpace(line) != "" {
			source.WriteString(line)
		}
	}
	return source.String()
}

type writer struct {
	out       []byte
	lineStart int
}

func (w *writer) text(s, indent string) {
	for line := range strings.Lines(s) {
		if w.out = append(w.out, line...); strings.HasSuffix(line, "\n") {
			w.lineStart = len(w.out)
			w.out = append(w.out, indent...)
		}
	}
}

// node writes n, with its further lines indented like the line on which it starts.
func (w *writer) node(n *node, indent string) {
	if n.children == nil {
		w.text(n.text, indent)
		return
	}
	line := string(w.out[w.lineStart:])
	indent = line[:len(line)-len(strings.TrimLeft(line, " "))]
	for i, child := range n.children {
		if i > 0 {
			w.text(n.separator, indent)
		}
		w.node(child, indent)
	}
}
