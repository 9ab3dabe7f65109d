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

func isTrailingOpen(item *syntax.Expr) bool { return item.Next == nil && item.IsOpen() }

// A constructor is the state of a table constructor. Its leading items go into a
// template, and the rest are stored in the table that is made from that.
type constructor struct {
	base reg           // of the leading items, and then of the table
	left syntax.Counts // the items that are not in the template
	made bool          // the NewTable is emitted

	keys   [bytecode.MaxTemplateItems]int32
	starts [listBatch + 1]int32 // the first line of each item that waits in a register
	held   int                  // how many do
	index  int32                // of the first positional item that is not stored yet
}

func (g *generator) table(e *syntax.Expr, dst reg) {
	c := constructor{base: g.top, left: e.Counts(), index: 1}
	for item := range g.arena.Items(e.Right) {
		if !c.made {
			if g.leadingItem(&c, item) {
				continue
			}
			g.newTable(&c, e, c.base)
			g.setTop(c.base + 1)
		}
		g.laterItem(&c, item)
	}
	if !c.made {
		g.newTable(&c, e, dst)
		return
	}
	if c.held > 0 {
		g.setList(&c, bytecode.SetList, g.lastLine())
	}
	g.move(dst, c.base, e.Use)
}

// leadingItem pushes item and reports true, if the template can take it.
func (g *generator) leadingItem(c *constructor, item *syntax.Expr) bool {
	if c.held == len(c.keys) || g.top >= g.plenty {
		return false
	}
	key, value := int32(bytecode.Positional), item
	switch {
	case item.IsNamed():
		if key, value = g.literal(item.Left), item.Right; slices.Contains(c.keys[:c.held], key) {
			return false
		}
		c.left.Named--
	// A computed key may equal the index of a positional item, whose store must then come later.
	case c.left.Computed || isTrailingOpen(item):
		return false
	default:
		c.left.Positional--
		c.index++
	}
	c.keys[c.held], c.starts[c.held] = key, item.Start
	c.held++
	g.push(value)
	return true
}

// newTable makes the table of e in dst, from the leading items.
func (g *generator) newTable(c *constructor, e *syntax.Expr, dst reg) {
	first, line := reg(0), e.Line
	if c.held > 0 {
		first, line = c.base, g.lastLine()
	}
	g.emit(bytecode.NewTable, dst, first, g.top-c.base, int32(g.templates.len()), line)
	g.templates.add(bytecode.Template{Keys: g.templateKeys(c.keys[:c.held]), MoreItems: c.left.Positional, MoreFields: c.left.Named})
	g.keyLine(0, e.Line)
	g.itemLines(c)
	c.made = true
}

// templateKeys returns a lasting copy of keys. The rows of a data file mostly have the
// same keys as the row before, and then share them.
func (g *generator) templateKeys(keys []int32) []int32 {
	for i := g.templates.len() - 1; i >= max(g.templates.len()-bytecode.RecentTemplates, 0); i-- {
		if slices.Equal(g.templates.at(i).Keys, keys) {
			return g.templates.at(i).Keys
		}
	}
	return append([]int32(nil), keys...)
}

// itemLines notes the lines of the items that the last instruction has taken.
func (g *generator) itemLines(c *constructor) {
	for i, start := range c.starts[:c.held] {
		g.keyLine(i+1, start)
	}
	c.held = 0
}

// laterItem stores item in the table, or has it wait for a SetList.
func (g *generator) laterItem(c *constructor, item *syntax.Expr) {
	if item.Kind == syntax.Pair {
		top := g.top
		key := g.placeOperand(item.Left, nil)
		value := g.operand(item.Right)
		op, keyReg, d := g.storeKey(item.Left, key, item.Line)
		g.emit(op, value, c.base, keyReg, d, item.Line)
		g.keyLine(0, item.Start)
		g.top = top
		return
	}
	c.starts[c.held] = item.Start
	c.held++
	if isTrailingOpen(item) {
		g.values(item, open)
		g.setList(c, bytecode.SetListOpen, item.Use)
	} else if g.push(item) == c.base+listBatch || g.top >= g.plenty {
		g.setList(c, bytecode.SetList, item.Use)
	}
}

// setList stores the positional items that wait.
func (g *generator) setList(c *constructor, op bytecode.Op, line int32) {
	n := g.top - (c.base + 1)
	g.emit(op, c.base, (c.base+1)*bit(n > 0), n, c.index, line)
	g.itemLines(c)
	g.top, c.index = c.base+1, c.index+int32(n)
}
