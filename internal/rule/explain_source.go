package rule

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/compile"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
	"github.com/tycho-lua/tycho/lang"
)

// To explain a rule is to run a copy whose conditions report to a recorder, so the rule itself
// pays nothing. The recorder is a second parameter, and returns what it is given:
//
//	req.age >= 18
//	why(2, why(0, 7), why(1, 7, 0, req.age) >= 18)
//
// That starts condition 7, notes its operand 0, and ends it. Nothing moves to another line, and
// an operand is wrapped whole, so an error has the message that it would have had.
//
// A condition is a comparison, a call of a helper that answers yes or no, or any other value
// whose truth is tested. "and", "or" and "not" are only the ways between conditions.

// The first argument of the recorder.
const (
	startCondition = iota
	noteOperand
	endCondition
)

// A site is a condition in the source.
type site struct {
	syntax.Span
	operands []syntax.Span
	// isValue is set if it is neither a comparison nor a call, and so its own operand.
	isValue bool
}

type siteFinder struct {
	set   *Set
	spans syntax.Spans
	sites map[syntax.Span]site
	// results has what each function returns, which are conditions if any or all is given it.
	results map[*syntax.Function][]site
}

// findSites returns the conditions of r in the order of the source. isCondition says that its result is one.
func (set *Set) findSites(r *Rule, isCondition bool) []site {
	f := siteFinder{set, syntax.Spans{}, map[syntax.Span]site{}, map[*syntax.Function][]site{}}
	var chunk *syntax.Function
	_ = lang.ParseSpans(r.Source, f.spans, func(_ *syntax.Arena, tree *syntax.Function) { // it has compiled
		chunk = tree
		f.function(tree)
	})
	if isCondition {
		f.add(f.results[chunk])
	}
	var sites []site
	for _, s := range f.sites {
		sites = append(sites, s)
	}
	slices.SortFunc(sites, func(a, b site) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(b.To, a.To)) })
	return sites
}

func (f *siteFinder) add(sites []site) {
	for _, s := range sites {
		f.sites[s.Span] = s
	}
}

func (f *siteFinder) function(tree *syntax.Function) {
	eachStmt(tree.Body, func(s *syntax.Stmt) {
		if s.Values != nil && (s.Kind == syntax.Arm || s.Kind == syntax.While || s.Kind == syntax.Repeat) {
			f.add(f.tested(s.Values))
		} else if s.Values != nil && s.Kind == syntax.Return {
			f.results[tree] = append(f.results[tree], f.tested(s.Values)...)
		}
	})
	eachExpr(tree, func(e *syntax.Expr) {
		h, isHelper := f.set.helperCalled(e)
		switch {
		case e.IsComparison() || isHelper && h != Timestamp && h != Duration:
			f.add(f.tested(e))
		case e.Kind == syntax.Not:
			f.add(f.tested(e.Left))
		case e.Kind == syntax.And || e.Kind == syntax.Or:
			for x := e.Left; x.Next != nil; x = x.Next {
				f.add(f.tested(x))
			}
		}
		for arg := e.Right; isHelper && arg != nil; arg = arg.Next {
			if arg.Kind == syntax.Closure {
				f.add(f.results[arg.Func])
			}
		}
	})
}

// span returns that of e, unless e is a literal or no whole expression.
func (f *siteFinder) span(e *syntax.Expr) (syntax.Span, bool) {
	s := f.spans[e] // the parser uses nodes again, so this may be that of an earlier one
	return s, s.From <= e.Pos && e.Pos < s.To && !e.IsConstant() && e.Kind != syntax.Table && e.Kind != syntax.Closure
}

// tested returns the condition that has the last word on the truth of e, if there is one.
func (f *siteFinder) tested(e *syntax.Expr) []site {
	for e.Kind == syntax.And || e.Kind == syntax.Or {
		e = e.Right
	}
	span, ok := f.span(e)
	if !ok || e.Kind == syntax.Not {
		return nil
	}
	s := site{Span: span, isValue: !e.IsComparison() && !e.IsCall()}
	addOperand := func(x *syntax.Expr) {
		if span, ok := f.span(x); ok {
			s.operands = append(s.operands, span)
		}
	}
	if e.IsComparison() {
		addOperand(e.Left)
	}
	for x := e.Right; !s.isValue && x != nil; x = x.Next {
		addOperand(x)
	}
	return []site{s}
}

// instrument compiles the copy of r in which sites report to a recorder.
func instrument(r *Rule, sites []site) (*bytecode.Proto, error) {
	src, name := r.Source, fmt.Sprintf("why%x", rand.Uint64()) // which no rule has
	type insertion struct {
		at, end syntax.Pos // end is 0 for a closing parenthesis
		text    string
	}
	var insertions []insertion
	wrap := func(s syntax.Span, text string) {
		insertions = append(insertions, insertion{s.From, s.To, text}, insertion{s.To, 0, ")"})
	}
	// An operand may be a condition too, and then goes around it.
	for id, s := range sites {
		for i, operand := range s.operands {
			wrap(operand, fmt.Sprintf(" %s(%d,%d,%d,", name, noteOperand, id, i))
		}
	}
	for id, s := range sites {
		wrap(s.Span, fmt.Sprintf(" %s(%d,%[1]s(%[3]d,%d),", name, endCondition, startCondition, id))
	}
	slices.SortStableFunc(insertions, func(a, b insertion) int { return cmp.Or(cmp.Compare(a.at, b.at), cmp.Compare(b.end, a.end)) })
	var text strings.Builder
	var copied syntax.Pos
	for _, in := range insertions {
		text.WriteString(src.Text[copied:in.at])
		text.WriteString(in.text)
		copied = in.at
	}
	text.WriteString(src.Text[copied:])
	src.Text, src.Params = text.String(), []string{src.Params[0], name}
	return compile.Chunk(src)
}
