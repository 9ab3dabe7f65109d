package syntax

import "unsafe"

// An Arena holds the nodes of the functions that a parser is inside. It is a stack: to
// release a Mark frees every node that came after it, for the next to use.
type Arena struct {
	// Window is how many nodes a list or a chain may hold before it is packed.
	Window int

	source string
	meter  func(bytes int)

	exprs     stack[Expr]
	stmts     stack[Stmt]
	variables stack[Variable]

	// What packed nodes refer to by index.
	packs     [][]string // the runs of each
	texts     []string   // those that are no part of source
	functions []*Function
	labels    []*Label

	buffer []byte // for the run that is being packed
}

// defaultWindow is more than most functions have, so that they are never packed, and
// little enough to stay in the CPU's cache.
const defaultWindow = 2048

// NewArena returns an Arena for the tree of source. meter hears of the memory that it takes.
func NewArena(source string, meter func(bytes int)) *Arena {
	return &Arena{Window: defaultWindow, source: source, meter: meter}
}

// NewExpr returns a zero Expr.
func (a *Arena) NewExpr() *Expr { return a.exprs.push(a.meter) }

// NewStmt returns a zero Stmt.
func (a *Arena) NewStmt() *Stmt { return a.stmts.push(a.meter) }

// NewVariable returns a Variable that lasts until the end of its function, since
// statements far apart refer to it.
func (a *Arena) NewVariable() *Variable {
	v := a.variables.push(a.meter)
	v.index = a.variables.len - 1
	return v
}

// A Mark is a height of an Arena.
type Mark struct{ exprs, stmts int32 }

// Mark returns the present height.
func (a *Arena) Mark() Mark { return Mark{a.exprs.len, a.stmts.len} }

// Release frees the expressions and statements that came after m.
func (a *Arena) Release(m Mark) { a.exprs.len, a.stmts.len = m.exprs, m.stmts }

// Full reports whether the nodes that came after m are enough to pack.
func (a *Arena) Full(m Mark) bool {
	return int(a.exprs.len-m.exprs+a.stmts.len-m.stmts) > a.Window
}

// A FunctionMark is the height of an Arena at the start of a function.
type FunctionMark struct {
	nodes                           Mark
	variables                       int32
	packs, texts, functions, labels int
}

// MarkFunction returns the present height.
func (a *Arena) MarkFunction() FunctionMark {
	return FunctionMark{a.Mark(), a.variables.len, len(a.packs), len(a.texts), len(a.functions), len(a.labels)}
}

// ReleaseFunction frees all that came after m, variables and packed nodes included.
func (a *Arena) ReleaseFunction(m FunctionMark) {
	a.Release(m.nodes)
	a.variables.len = m.variables
	a.packs, a.texts = a.packs[:m.packs], a.texts[:m.texts]
	a.functions, a.labels = a.functions[:m.functions], a.labels[:m.labels]
}

// pageLen is small so that a chunk of one line stays cheap.
const pageLen = 8

// A stack allocates in pages, so that its elements never move.
type stack[T any] struct {
	pages []*[pageLen]T
	len   int32
}

func (s *stack[T]) at(i int32) *T { return &s.pages[uint32(i)/pageLen][uint32(i)%pageLen] }

func (s *stack[T]) push(meter func(bytes int)) *T {
	var zero T
	if int(s.len) == len(s.pages)*pageLen {
		meter(pageLen * int(unsafe.Sizeof(zero)))
		s.pages = append(s.pages, new([pageLen]T))
	}
	x := s.at(s.len)
	*x = zero
	s.len++
	return x
}
