package syntax

import (
	"slices"
	"unsafe"
)

// An Arena holds the nodes of the functions that a parser is inside. It is a stack: to
// release a Mark frees every node that came after it, for the next to use.
type Arena struct {
	// Window is how many nodes a list or a chain may hold before it is packed.
	Window int

	source string
	meter  func(bytes int) // or nil

	exprs     stack[Expr]
	stmts     stack[Stmt]
	variables stack[Variable]
	trees     stack[Function]
	captures  []Capture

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

// Start readies a new or cleared Arena for the tree of source. meter, if it is not nil, hears
// of the memory that the tree takes, whether or not the Arena has that already.
func (a *Arena) Start(source string, meter func(bytes int)) {
	a.Window, a.source, a.meter = defaultWindow, source, meter
}

// Clear frees every node and lets go of the source. It keeps the pages of a usual tree.
func (a *Arena) Clear() {
	a.exprs.clear()
	a.stmts.clear()
	a.variables.clear()
	a.trees.clear()
	if a.captures = a.captures[:0]; cap(a.captures) > keptCaptures {
		a.captures = nil
	}
	a.source, a.meter = "", nil
	if a.packs != nil {
		a.packs, a.texts, a.functions, a.labels = nil, nil, nil, nil
	}
	if cap(a.buffer) > keptRun {
		a.buffer = nil
	}
}

// Charge tells the meter of bytes.
func (a *Arena) Charge(bytes int) {
	if a.meter != nil {
		a.meter(bytes)
	}
}

// NewExpr returns an Expr whose other fields are zero.
func (a *Arena) NewExpr(kind ExprKind, pos Pos, line int32) *Expr {
	if a.exprs.len == a.exprs.limit {
		a.exprs.grow(a)
	}
	e := a.exprs.push()
	*e = Expr{Kind: kind, Pos: pos, Line: line}
	return e
}

// CopyExpr returns a new node that is like e.
func (a *Arena) CopyExpr(e Expr) *Expr {
	node := a.NewExpr(0, 0, 0)
	*node = e
	return node
}

// NewStmt returns a Stmt whose other fields are zero.
func (a *Arena) NewStmt(kind StmtKind) *Stmt {
	if a.stmts.len == a.stmts.limit {
		a.stmts.grow(a)
	}
	s := a.stmts.push()
	*s = Stmt{Kind: kind}
	return s
}

// NewVariable returns a Variable that lasts until the end of its function, since
// statements far apart refer to it.
func (a *Arena) NewVariable(name string, pos Pos) *Variable {
	if a.variables.len == a.variables.limit {
		a.variables.grow(a)
	}
	v := a.variables.push()
	*v = Variable{Name: name, Pos: pos, index: a.variables.len - 1}
	return v
}

// NewFunction returns a Function that lasts until the end of the one around it.
func (a *Arena) NewFunction(line int32) *Function {
	if a.trees.len == a.trees.limit {
		a.trees.grow(a)
	}
	f := a.trees.push()
	*f = Function{Line: line}
	return f
}

// CopyCaptures returns a copy of list that lasts as a new Function does.
func (a *Arena) CopyCaptures(list []Capture) []Capture {
	start := len(a.captures)
	a.captures = append(a.captures, list...)
	return slices.Clip(a.captures[start:])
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
	nodes                                     Mark
	variables, trees                          int32
	captures, packs, texts, functions, labels int
}

// MarkFunction returns the present height.
func (a *Arena) MarkFunction() FunctionMark {
	return FunctionMark{a.Mark(), a.variables.len, a.trees.len, len(a.captures), len(a.packs), len(a.texts), len(a.functions), len(a.labels)}
}

// ReleaseFunction frees all that came after m, variables and packed nodes included.
func (a *Arena) ReleaseFunction(m FunctionMark) {
	a.Release(m.nodes)
	a.variables.len, a.trees.len, a.captures = m.variables, m.trees, a.captures[:m.captures]
	a.packs, a.texts = a.packs[:m.packs], a.texts[:m.texts]
	a.functions, a.labels = a.functions[:m.functions], a.labels[:m.labels]
}

const (
	pageLen      = 8 // small, so that a chunk of one line has little to clear
	keptCaptures = 1 << 10
	keptRun      = 16 * defaultWindow // bytes
	keptPages    = 2 * defaultWindow / pageLen
)

// A stack allocates in pages, so that its elements never move.
type stack[T any] struct {
	pages []*[pageLen]T
	len   int32
	limit int32 // the pages up to here have been used and charged for
}

func (s *stack[T]) at(i int32) *T { return &s.pages[uint32(i)/pageLen][uint32(i)%pageLen] }

// push returns the next element, which is below the limit.
func (s *stack[T]) push() *T {
	s.len++
	return s.at(s.len - 1)
}

func (s *stack[T]) grow(a *Arena) {
	a.Charge(int(unsafe.Sizeof([pageLen]T{})))
	if int(s.limit) == len(s.pages)*pageLen {
		s.pages = append(s.pages, new([pageLen]T))
	}
	s.limit += pageLen
}

// clear empties s, so that its pages refer to nothing.
func (s *stack[T]) clear() {
	for _, page := range s.pages[:s.limit/pageLen] {
		*page = [pageLen]T{}
	}
	if len(s.pages) > keptPages {
		s.pages = slices.Clone(s.pages[:keptPages])
	}
	s.len, s.limit = 0, 0
}
