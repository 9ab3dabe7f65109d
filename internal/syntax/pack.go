package syntax

import (
	"encoding/binary"
	"unsafe"
)

// No code can be made for a function before its end, because an inner function may yet
// capture any variable. But a node takes some 40 times the bytes of its source, and one
// function can be a whole data file. So once the finished part of a list or a chain fills
// a window, the parser packs it into a run of bytes, about 6 for a node, and frees the
// nodes. One node stands for all the runs of a list:
//
//	{1, 2, 3, 4, 5}    Table -> PackedItems -> 5    with the runs "1, 2" and "3, 4"
//	a + b + c + d + e  Add(PackedChain, e)          with "a + b + c" and "Held + d"
//
// The compiler unpacks one run at a time. Each can be read only once.
//
// In a run, a node is its kind, a set of the fields that follow, and those as varints.
// Positions and lines are differences from the last ones.

// The fields of an Expr in a run. The usual ones come first, so that the set is one byte.
const (
	hasLeft = 1 << iota
	hasRight
	hasNext
	hasBits
	hasText
	hasVar
	hasLines // otherwise Line and Use are the last line
	hasStart
	hasFunc
	hasName
	isEnclosed
)

// PackItems packs a list of expressions, which are all the nodes after m. It returns the
// PackedItems that takes their place. list may start with an earlier result.
func (a *Arena) PackItems(list *Expr, m Mark) *Expr {
	var pack uint64
	if list.Kind == PackedItems {
		pack, list = list.Bits, list.Next
	} else {
		pack = a.newPack()
	}
	p := a.packer()
	p.exprs(list)
	p.finish(pack, m)
	return a.CopyExpr(Expr{Kind: PackedItems, Bits: pack})
}

// PackStmts is PackItems for statements.
func (a *Arena) PackStmts(list *Stmt, m Mark) *Stmt {
	var pack uint64
	if list.Kind == PackedStmts {
		pack, list = uint64(list.pack), list.Next
	} else {
		pack = a.newPack()
	}
	p := a.packer()
	p.stmts(list)
	p.finish(pack, m)
	s := a.NewStmt(PackedStmts)
	s.pack = int32(pack)
	return s
}

// PackFunction packs the body of f, which started at m, in place of freeing the function.
func (a *Arena) PackFunction(f *Function, m FunctionMark) {
	if first := f.Body.First; first != nil {
		if first.Kind != PackedStmts || first.Next != nil {
			first = a.PackStmts(first, m.nodes)
		}
		f.Body.First = new(*first) // the enclosing function may free the node
	}
	a.Release(m.nodes)
}

// PackLeft packs e, which is about to become the Left of an operator or a suffix, and
// with it frees all nodes after m. It returns the node that takes the place of e.
func (a *Arena) PackLeft(e *Expr, m Mark) *Expr {
	stub := *e // a constant or a variable only sheds the nodes that were folded into it
	if stub.Left, stub.Right = nil, nil; e.Kind < Table || e.Kind == PackedChain {
		a.Release(m)
	} else {
		stub = Expr{Kind: PackedOperand, Pos: e.Pos}
		first := e
		if e.IsLink() {
			stub.Kind = PackedChain
			stub.NameKind, stub.Text = e.Name()
			for first.Kind != PackedChain && first.Left.IsLink() {
				first = first.Left
			}
		}
		if first.Kind == PackedChain {
			first.Kind, stub.Bits = Held, first.Bits
		} else {
			stub.Bits = a.newPack()
		}
		p := a.packer()
		p.exprs(e)
		p.finish(stub.Bits, m)
	}
	return a.CopyExpr(stub)
}

func (a *Arena) newPack() uint64 {
	a.packs = append(a.packs, nil)
	return uint64(len(a.packs) - 1)
}

// A packer writes one run.
type packer struct {
	*Arena
	pos    Pos
	line   int32
	offset int // of the last text
}

func (a *Arena) packer() packer {
	a.buffer = a.buffer[:0]
	return packer{Arena: a}
}

func (p *packer) finish(pack uint64, m Mark) {
	p.Charge(len(p.buffer))
	p.packs[pack] = append(p.packs[pack], string(p.buffer))
	p.Release(m)
}

func (p *packer) uint(n uint64) { p.buffer = binary.AppendUvarint(p.buffer, n) }
func (p *packer) int(n int)     { p.buffer = binary.AppendVarint(p.buffer, int64(n)) }

func (p *packer) lineNumber(line int32) {
	p.int(int(line - p.line))
	p.line = line
}

func flag(set bool, bit uint64) uint64 {
	if set {
		return bit
	}
	return 0
}

// exprs writes a list.
func (p *packer) exprs(e *Expr) {
	for ; e != nil; e = e.Next {
		// A constant may still point at what it was folded from, and the Right of And and
		// Or is the end of the list Left.
		operands := !e.IsConstant()
		fields := flag(operands && e.Left != nil, hasLeft) | flag(operands && e.Right != nil && !e.isLogical(), hasRight) |
			flag(e.Next != nil, hasNext) | flag(e.Bits != 0, hasBits) | flag(e.Text != "", hasText) |
			flag(e.Var != nil, hasVar) | flag(e.Line != p.line || e.Use != p.line, hasLines) | flag(e.Start != 0, hasStart) |
			flag(e.Func != nil, hasFunc) | flag(e.NameKind != 0, hasName) | flag(e.Enclosed, isEnclosed)
		p.buffer = append(p.buffer, byte(e.Kind))
		p.uint(fields)
		p.int(int(e.Pos - p.pos))
		p.pos = e.Pos
		if fields&hasLines != 0 {
			p.lineNumber(e.Line)
			p.lineNumber(e.Use)
		}
		if fields&hasStart != 0 {
			p.int(int(e.Start - p.line))
		}
		if fields&hasBits != 0 {
			p.uint(e.Bits)
		}
		if fields&hasText != 0 {
			p.text(e.Text)
		}
		if fields&hasVar != 0 {
			p.uint(uint64(e.Var.index))
		}
		if fields&hasFunc != 0 {
			p.uint(uint64(len(p.functions)))
			p.functions = append(p.functions, e.Func)
		}
		if fields&hasName != 0 {
			p.uint(uint64(e.NameKind))
		}
		if fields&hasLeft != 0 {
			p.exprs(e.Left)
		}
		if fields&hasRight != 0 {
			p.exprs(e.Right)
		}
	}
}

// text writes the length and the place of s in the source, or 0 and an index in texts.
func (p *packer) text(s string) {
	// Only addresses are compared. Both strings are on the heap or static, so neither moves.
	offset := uintptr(unsafe.Pointer(unsafe.StringData(s))) - uintptr(unsafe.Pointer(unsafe.StringData(p.source)))
	if offset < uintptr(len(p.source)) && len(s) <= len(p.source)-int(offset) {
		p.uint(uint64(len(s)))
		p.int(int(offset) - p.offset)
		p.offset = int(offset)
		return
	}
	p.Charge(int(unsafe.Sizeof(s)))
	p.uint(0)
	p.uint(uint64(len(p.texts)))
	p.texts = append(p.texts, s)
}

// The fields of a Stmt in a run.
const (
	hasTargets = 1 << iota
	hasValues
	hasVars
	hasBlock // and all that only a statement with a block has
	hasBody
	hasLabel
	hasNextStmt
	hasElse
)

// stmts writes a list.
func (p *packer) stmts(s *Stmt) {
	for ; s != nil; s = s.Next {
		fields := flag(s.Targets != nil, hasTargets) | flag(s.Values != nil, hasValues) | flag(s.Vars != nil, hasVars) |
			flag(s.Body.EndLine != 0, hasBlock) | flag(s.Body.First != nil, hasBody) | flag(s.Label != nil, hasLabel) |
			flag(s.Next != nil, hasNextStmt) | flag(s.HasElse, hasElse)
		p.buffer = append(p.buffer, byte(s.Kind), byte(fields))
		p.lineNumber(s.Line)
		if s.Kind == PackedStmts {
			p.uint(uint64(s.pack))
		}
		if fields&hasBlock != 0 {
			p.lineNumber(s.StepLine)
			p.lineNumber(s.EndLine)
			p.lineNumber(s.Body.EndLine)
		}
		if fields&hasVars != 0 {
			p.uint(uint64(s.Vars.index))
		}
		if fields&hasLabel != 0 {
			p.uint(uint64(len(p.labels)))
			p.labels = append(p.labels, s.Label)
		}
		p.exprs(s.Targets)
		p.exprs(s.Values)
		p.stmts(s.Body.First)
	}
}
