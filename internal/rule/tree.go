package rule

import "github.com/tycho-lua/tycho/internal/syntax"

// The walks here are over the tree of one function, with nothing packed.

// eachStmt visits the statements of b and of the blocks in it.
func eachStmt(b syntax.Block, visit func(*syntax.Stmt)) {
	for s := b.First; s != nil; s = s.Next {
		visit(s)
		eachStmt(s.Body, visit)
	}
}

// eachExpr visits the expressions of a function, each before those inside it.
func eachExpr(f *syntax.Function, visit func(*syntax.Expr)) {
	// A chain such as a+b+c may be too deep for Go's stack.
	var pending []*syntax.Expr
	push := func(list *syntax.Expr) {
		for e := list; e != nil; e = e.Next {
			pending = append(pending, e)
		}
	}
	eachStmt(f.Body, func(s *syntax.Stmt) {
		push(s.Targets)
		for push(s.Values); len(pending) > 0; {
			e := pending[len(pending)-1]
			pending = pending[:len(pending)-1]
			visit(e)
			switch {
			case e.IsConstant(): // one that is folded may still have its operands
			case e.Kind == syntax.And || e.Kind == syntax.Or: // Right is the last of the list
				push(e.Left)
			default:
				push(e.Left)
				push(e.Right)
			}
		}
	})
}

// globalName returns the name of the global that e is, or "".
func globalName(e *syntax.Expr) string {
	if e.Kind == syntax.Field && e.Left.Kind == syntax.Upvalue && e.Left.Var.IsEnv() {
		return e.Text
	}
	return ""
}

// helperCalled returns the helper that e is a call of.
func (set *Set) helperCalled(e *syntax.Expr) (Helper, bool) {
	if e.Kind != syntax.Call {
		return 0, false
	}
	h, ok := HelperNamed(globalName(e.Left))
	return h, ok && !set.replaced[h]
}
