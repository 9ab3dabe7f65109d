package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A merge forgets what is true of only some of its edges, and each instruction after it has to test that again. In an
// innermost loop that is worth some copies of the instructions, so two kinds of edge are not merged with the others:
//
//	x = a[i] * 2       the usual path has a float from the array part, and knows that i is within a
//	y = a[i] + x       a path that has stepped aside, for an integer or for the key 0, has its own copy of this
//
// and those whose registers have floats where the others have integers. All meet at the back edge, or at a call that
// may be inlined, as its copies would multiply. Elsewhere only arithmetic is copied, for the types of its own operands.

// stepAside makes the current path of an innermost loop a rare one, which does not rejoin the others.
func (b *builder) stepAside() {
	if b.markCold(); !b.dead() {
		b.st.aside = true
	}
}

// split sorts the edges to the instruction at pc into the groups for which it is built.
func (b *builder) split(f *activation, pc bytecode.PC, edges []*abstractState) (groups [4][]*abstractState) {
	const floats, ints, rest, aside = 0, 1, 2, 3
	op, inLoop := f.proto.Source.Code[pc].Op, b.current != nil && b.current.isInnermost
	if len(edges) < 2 || !inLoop && op.Kind() != bytecode.Arithmetic || op.IsBackEdge() || b.inlines(f, pc) {
		groups[rest] = edges
		return groups
	}
	edges = slices.DeleteFunc(edges, func(e *abstractState) bool {
		if e.aside {
			groups[aside] = append(groups[aside], e)
		}
		return e.aside
	})
	registers := f.proto.Source.Reads(pc)
	if inLoop {
		registers = f.proto.Liveness().Before(pc)
	}
	for i, set := range b.differingNumbers(edges, registers) {
		group := rest
		if set == object.TagFloat.Set() {
			group = floats
		} else if set == object.TagInt.Set() {
			group = ints
		}
		groups[group] = append(groups[group], edges[i])
	}
	return groups
}

// differingNumbers returns for each edge the tags that it has in those of the registers where the edges have different types of number.
func (b *builder) differingNumbers(edges []*abstractState, registers bytecode.RegSet) []object.TagSet {
	here, found := make([]object.TagSet, len(edges)), make([]object.TagSet, len(edges))
	if len(edges) < 2 {
		return found
	}
	for r := range registers.All() {
		var all object.TagSet
		for i, e := range edges {
			b.st = e
			here[i] = b.tags(e.regs[r])
			all |= here[i]
		}
		if all == numberTags && slices.ContainsFunc(here, func(set object.TagSet) bool { return set != all }) {
			for i := range found {
				found[i] |= here[i]
			}
		}
	}
	return found
}

// inlines reports whether the instruction at pc has called a Lua function.
func (b *builder) inlines(f *activation, pc bytecode.PC) bool {
	site := f.proto.Instrs[pc].CacheIfAny()
	return site != nil && slices.ContainsFunc(site.Targets.Cases(), func(c feedback.Case[object.Target]) bool { return !c.Value.Proto.IsBuiltin })
}
