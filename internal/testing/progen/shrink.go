package progen

import (
	"iter"
	"slices"
)

// simplest has, for each section of expressions, the text that can stand for any of them.
var simplest = map[string]string{
	"int": "1", "float": "0.5", "num": "1", "str": `"a"`, "cond": "true", "any": "nil",
	"rec": "({ x = 1, y = 1 })", "obj": "setmetatable({}, Base)", "arr": "({})", "map": "({})",
}

// Shrink returns a smaller program for whose source stillFails holds, or p if it finds none. It drops
// statements, replaces them by their bodies, and replaces expressions by their operands or by constants.
// Every source that it tries keeps the promises of a generated program, except for its length.
func Shrink(p *Program, stillFails func(src string) bool) *Program {
	s := shrinker{root: p.root.clone(), stillFails: stillFails, size: len(p.Source())}
	for before := 0; before != s.size; {
		before = s.size
		// Statements go first, since each takes many expressions with it.
		for n := range s.root.all() {
			if n.separator != "" {
				s.shrinkList(n)
			}
		}
		for n := range s.root.all() {
			if _, ok := simplest[n.section]; ok {
				s.shrinkExpression(n)
			}
		}
	}
	return &Program{s.root}
}

type shrinker struct {
	root       *node
	size       int
	stillFails func(string) bool
}

// try replaces n, and keeps the change if the program is sound, is shorter and still fails.
func (s *shrinker) try(n *node, replacement node) bool {
	original := *n
	if *n = replacement; s.root.resolves() {
		if source := (&Program{s.root}).Source(); len(source) < s.size && s.stillFails(source) {
			s.size = len(source)
			return true
		}
	}
	*n = original
	return false
}

func (s *shrinker) shrinkList(list *node) {
	replace := func(i int, with []*node) bool {
		return s.try(list, node{separator: list.separator, children: slices.Concat(list.children[:i], with, list.children[i+1:])})
	}
	for i := len(list.children) - 1; i >= 0; i-- {
		if !replace(i, nil) {
			for _, body := range list.children[i].bodies() {
				if replace(i, body.children) {
					break
				}
			}
		}
	}
}

func (s *shrinker) shrinkExpression(n *node) {
	if s.try(n, node{text: simplest[n.section]}) {
		return
	}
	for operand := range n.all() {
		if operand != n && operand.section == n.section && s.try(n, *operand) {
			return
		}
	}
}

// bodies returns the outermost lists within n that may run in its stead. A function's
// body may not: it could then call the function that it has moved into.
func (n *node) bodies() (lists []*node) {
	if n.function {
		return nil
	}
	for _, child := range n.children {
		if child.separator != "" {
			lists = append(lists, child)
		} else {
			lists = append(lists, child.bodies()...)
		}
	}
	return lists
}

// resolves reports whether every variable and flag in use is still declared.
func (n *node) resolves() bool {
	declared := map[*symbol]bool{}
	for m := range n.all() {
		for _, s := range m.declares {
			declared[s] = true
		}
		for _, s := range m.uses {
			if !declared[s] {
				return false
			}
		}
	}
	return true
}

// all yields each node before it looks at that node's children, so the caller may change them.
func (n *node) all() iter.Seq[*node] {
	return func(yield func(*node) bool) { n.walk(yield) }
}

func (n *node) walk(yield func(*node) bool) bool {
	return yield(n) && !slices.ContainsFunc(n.children, func(child *node) bool { return !child.walk(yield) })
}

func (n *node) clone() *node {
	c := *n
	c.children = slices.Clone(n.children)
	for i, child := range c.children {
		c.children[i] = child.clone()
	}
	return &c
}
