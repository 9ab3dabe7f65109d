package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib/format"
	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// maxFormatArgs is the most conversions for which string.format charges no step.
const maxFormatArgs = 6

// plainFormat returns the items of a constant format that has only %s and %d, and an argument for each.
func (b *builder) plainFormat(args []val) []format.Item {
	k := b.constantString(b.refine(args[0]))
	if k == nil || k.Len > pattern.FreeSource {
		return nil
	}
	items := format.Parse(k.Text()).Items
	if len(items) > len(args) || slices.ContainsFunc(items, func(it format.Item) bool {
		return it.Kind != format.End && !it.IsPlain('s') && !it.IsPlain('d')
	}) {
		return nil
	}
	return items
}

func (b *builder) canFormat(args []val) bool { return b.searchPays() && b.plainFormat(args) != nil }

// stringFormat builds such a format as the concatenation that it is.
func (b *builder) stringFormat(args []val) {
	items := b.plainFormat(args)
	// Only the first arguments have feedback, so any other type takes the call and does not deoptimize.
	b.stopSpeculating(feedback.OperandType, feedback.Metatable, feedback.Domain)
	b.lua().genericIsHot = false
	if slices.ContainsFunc(items, func(it format.Item) bool { return it.IsPlain('s') }) {
		b.checkPlainStrings()
		b.check(ir.Eq, b.load(b.f.Context(), ctxNumberMeta), b.int(0), feedback.Metatable)
	}
	var pieces []val
	for i := 0; i < len(items) && !b.dead(); i++ {
		if text := items[i].Text; text != "" {
			pinned := &b.graph.code.Pinned.Strings
			*pinned = append(*pinned, object.Static(text))
			pieces = append(pieces, b.literal((*pinned)[len(*pinned)-1].Value()))
		}
		switch {
		case items[i].IsPlain('d'):
			pieces = append(pieces, b.numberToString(b.expect(args[i+1], object.TagInt)))
		case items[i].IsPlain('s'):
			pieces = append(pieces, b.textArg(args[i+1]))
		}
	}
	if len(pieces) == 0 {
		b.takeGeneric()
	} else if !b.dead() {
		b.result(b.joinStrings(pieces))
	}
}

// textArg returns a string, or the text of a number.
func (b *builder) textArg(v val) val {
	if b.checkTags(v, numberTags|object.TagString.Set(), feedback.OperandType); b.dead() {
		return v
	}
	v = b.materialize(v)
	j := b.newJoin()
	b.when(ir.Eq, v.tag, b.tagConst(object.TagString), hot, func() { j.arrive(b.word(v)) })
	if !b.dead() {
		j.arrive(b.numberToString(v).bits)
	}
	return b.typed(object.TagString, j.meet(1)[0])
}
