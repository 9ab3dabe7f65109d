package syntax

import (
	"iter"

	"github.com/tycho-lua/tycho/internal/bytecode"
)

// Items yields a list of expressions, those in a PackedItems included. Each lasts until
// the next, and only the last has no Next.
func (a *Arena) Items(list *Expr) iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) {
		var c cursor
		for e := list; e != nil; e = e.Next {
			if e.Kind == PackedItems {
				e = a.nextItems(e, &c)
			}
			if !yield(e) {
				return
			}
		}
	}
}

// A cursor is the place of a reader in a pack.
type cursor struct {
	next int // run
	mark Mark
}

// nextItems returns the next run of e, which leads back to e. After the last, it returns
// what follows e.
func (a *Arena) nextItems(e *Expr, c *cursor) *Expr {
	u, ok := a.nextRun(e.Bits, c)
	if !ok {
		return e.Next
	}
	first, last := u.exprs()
	last.Next = e
	return first
}

// Runs yields each run of a PackedChain, or the one of a PackedOperand. Each lasts until
// the next.
func (a *Arena) Runs(e *Expr) iter.Seq[*Expr] {
	return func(yield func(*Expr) bool) {
		var c cursor
		for u, ok := a.nextRun(e.Bits, &c); ok; u, ok = a.nextRun(e.Bits, &c) {
			if run, _ := u.exprs(); !yield(run) {
				return
			}
		}
	}
}

// StmtRuns yields each list of statements in a PackedStmts. Each lasts until the next.
func (a *Arena) StmtRuns(s *Stmt) iter.Seq[*Stmt] {
	return func(yield func(*Stmt) bool) {
		var c cursor
		for u, ok := a.nextRun(uint64(s.pack), &c); ok; u, ok = a.nextRun(uint64(s.pack), &c) {
			if !yield(u.stmts()) {
				return
			}
		}
	}
}

// nextRun frees the nodes of the run before, and takes the next out of its pack.
func (a *Arena) nextRun(pack uint64, c *cursor) (u unpacker, ok bool) {
	if c.next == 0 {
		c.mark = a.Mark()
	}
	a.Release(c.mark)
	runs := a.packs[pack]
	if c.next == len(runs) {
		return u, false
	}
	u, runs[c.next] = unpacker{Arena: a, run: runs[c.next]}, ""
	c.next++
	return u, true
}

// An unpacker reads what a packer wrote.
type unpacker struct {
	*Arena
	run    string
	at     int
	pos    Pos
	line   int32
	offset int
}

func (u *unpacker) byte() byte {
	u.at++
	return u.run[u.at-1]
}

func (u *unpacker) uint() (n uint64) {
	for shift := uint(0); ; shift += 7 {
		b := u.byte()
		if n |= uint64(b&0x7f) << (shift & 63); b < 0x80 {
			return n
		}
	}
}

func (u *unpacker) int() int {
	n := u.uint()
	return int(n>>1) ^ -int(n&1)
}

func (u *unpacker) lineNumber() int32 {
	u.line += int32(u.int())
	return u.line
}

func (u *unpacker) text() string {
	n := int(u.uint())
	if n == 0 {
		return u.texts[u.uint()]
	}
	u.offset += u.int()
	return u.source[u.offset : u.offset+n]
}

func (u *unpacker) exprs() (first, last *Expr) {
	first = u.NewExpr(0, 0, 0)
	for e := first; ; e = e.Next {
		e.Kind = ExprKind(u.byte())
		fields := u.uint()
		u.pos += Pos(u.int())
		e.Pos, e.Line, e.Use, e.Enclosed = u.pos, u.line, u.line, fields&isEnclosed != 0
		if fields&hasLines != 0 {
			e.Line = u.lineNumber()
			e.Use = u.lineNumber()
		}
		if fields&hasStart != 0 {
			e.Start = u.line + int32(u.int())
		}
		if fields&hasBits != 0 {
			e.Bits = u.uint()
		}
		if fields&hasText != 0 {
			e.Text = u.text()
		}
		if fields&hasVar != 0 {
			e.Var = u.variables.at(int32(u.uint()))
		}
		if fields&hasFunc != 0 {
			e.Func = u.functions[u.uint()]
		}
		if fields&hasName != 0 {
			e.NameKind = bytecode.NameKind(u.uint())
		}
		if fields&hasLeft != 0 {
			if e.Left, last = u.exprs(); e.isLogical() {
				e.Right = last
			}
		}
		if fields&hasRight != 0 {
			e.Right, _ = u.exprs()
		}
		if fields&hasNext == 0 {
			return first, e
		}
		e.Next = u.NewExpr(0, 0, 0)
	}
}

func (u *unpacker) stmts() *Stmt {
	first := u.NewStmt(0)
	for s := first; ; s = s.Next {
		s.Kind = StmtKind(u.byte())
		fields := u.byte()
		s.Line, s.HasElse = u.lineNumber(), fields&hasElse != 0
		if s.Kind == PackedStmts {
			s.pack = int32(u.uint())
		}
		if fields&hasBlock != 0 {
			s.StepLine = u.lineNumber()
			s.EndLine = u.lineNumber()
			s.Body.EndLine = u.lineNumber()
		}
		if fields&hasVars != 0 {
			s.Vars = u.variables.at(int32(u.uint()))
		}
		if fields&hasLabel != 0 {
			s.Label = u.labels[u.uint()]
		}
		if fields&hasTargets != 0 {
			s.Targets, _ = u.exprs()
		}
		if fields&hasValues != 0 {
			s.Values, _ = u.exprs()
		}
		if fields&hasBody != 0 {
			s.Body.First = u.stmts()
		}
		if fields&hasNextStmt == 0 {
			return first
		}
		s.Next = u.NewStmt(0)
	}
}
