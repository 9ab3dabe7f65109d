package compile

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

const (
	// plentyOfRegisters leaves room above the items of a constructor for evaluating one more.
	plentyOfRegisters = 224
	// listBatch is how many positional items wait for one SetList. It is reference
	// Lua's number, because it decides which wins in {"a", [1] = "b"}.
	listBatch = 50
)

func isNamed(item *syntax.Expr) bool {
	return item.Kind == syntax.Pair && item.Left.Kind == syntax.String
}

func isTrailingOpen(item *syntax.Expr) bool { return item.Next == nil && item.IsOpen() }

func (g *generator) table(e *syntax.Expr, dst reg) {
	base := g.top
	t, rest, items := g.template(e.Right)
	g.templates = append(g.templates, t)
	first, line := base, e.Line
	if len(t.Keys) == 0 {
		first = 0
	} else {
		line = g.lastLine()
	}
	table := base
	if rest == nil {
		table = dst
	}
	g.emit(bytecode.NewTable, table, first, g.top-base, int32(len(g.templates)-1), line)
	g.keyLine(0, e.Line)
	for i, item := 1, e.Right; item != rest; i, item = i+1, item.Next {
		g.keyLine(i, item.Start)
	}
	if rest != nil {
		g.setTop(base + 1)
		g.tableItems(rest, base, items+1)
		g.move(dst, base, e.Use)
	}
}

// template pushes the leading items of a constructor. It returns the rest, and
// how many positional items it took.
func (g *generator) template(list *syntax.Expr) (t bytecode.Template, rest *syntax.Expr, items int32) {
	// A computed key may equal the index of a positional item, whose store must then come later.
	computed := false
	for item := list; item != nil && !computed; item = item.Next {
		computed = item.Kind == syntax.Pair && !isNamed(item)
	}
	keys := make([]int32, 0, bytecode.MaxTemplateItems)
	for rest = list; rest != nil && len(keys) < cap(keys) && g.top < g.plenty; rest = rest.Next {
		key, value := int32(bytecode.Positional), rest
		if isNamed(rest) {
			if key, value = g.literal(rest.Left), rest.Right; slices.Contains(keys, key) {
				break
			}
		} else if computed || isTrailingOpen(rest) {
			break
		} else {
			items++
		}
		keys = append(keys, key)
		g.push(value)
	}
	t.Keys = clone(keys)
	for item := rest; item != nil; item = item.Next {
		if isNamed(item) {
			t.MoreFields++
		} else if item.Kind != syntax.Pair && !isTrailingOpen(item) {
			t.MoreItems++
		}
	}
	return t, rest, items
}

// tableItems stores items in the table in the top register. The first positional
// one goes to the given index.
func (g *generator) tableItems(list *syntax.Expr, table reg, index int32) {
	starts := make([]int32, 0, listBatch+1) // of the positional items that wait
	flush := func(op bytecode.Op, line int32) {
		n := g.top - (table + 1)
		g.emit(op, table, (table+1)*bit(n > 0), n, index, line)
		for i, start := range starts {
			g.keyLine(i+1, start)
		}
		g.top, index, starts = table+1, index+int32(n), starts[:0]
	}
	for item := list; item != nil; item = item.Next {
		switch top := g.top; {
		case item.Kind == syntax.Pair:
			key := g.placeOperand(item.Left, nil)
			value := g.operand(item.Right)
			op, c, d := g.storeKey(item.Left, key, item.Line)
			g.emit(op, value, table, c, d, item.Line)
			g.keyLine(0, item.Start)
			g.top = top
		case isTrailingOpen(item):
			starts = append(starts, item.Start)
			g.values(item, open)
			flush(bytecode.SetListOpen, item.Use)
		default:
			starts = append(starts, item.Start)
			if g.push(item) == table+listBatch || g.top >= g.plenty {
				flush(bytecode.SetList, item.Use)
			}
		}
	}
	if g.top > table+1 {
		flush(bytecode.SetList, g.lastLine())
	}
}
