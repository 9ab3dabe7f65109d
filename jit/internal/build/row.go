package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A row is a table that is the value of an integer key. What is known of items ends at any store to one, as two
// arrays may be the same. But a row stays where it is until something replaces a table, so rows have an alias class
// of their own. An append leaves that alone, and so does a store over a value that is known to be no table:
//
//	for j = 1, n do
//	  m[i][j] = m[i-1][j] + 1    m[i] and m[i-1] are found once, in the peeled iteration
//	end

func (b *builder) rowKey(t, i *ir.Value) key {
	return key{op: ir.Phi, x: t, y: b.resolve(i), memory: b.version(rows)}
}

// isRowKey is for the fact that the loop being built has found t as a row, in any version.
func (b *builder) isRowKey(t *ir.Value) key {
	return key{op: ir.Phi, x: t, aux: int64(b.current.firstValue)}
}

func (b *builder) foundRow(t *ir.Value) {
	if b.inInnermostLoop() {
		b.remember(b.isRowKey(t), t)
	}
}

// rememberRow records that t[i] is v, if that is a row.
func (b *builder) rememberRow(t val, i *ir.Value, v val) {
	if t.object == 0 && v.object == 0 && b.is(v, object.TagTable) {
		b.remember(b.rowKey(t.bits, i), v.bits)
		b.foundRow(v.bits)
	}
}

// knownRow returns t[i] if that is a row that has been found before.
func (b *builder) knownRow(t, i val) (row val, ok bool) {
	if t.object != 0 || !b.is(t, object.TagTable) || !b.is(i, object.TagInt) {
		return val{}, false
	}
	bits := b.lookup(b.rowKey(t.bits, i.bits))
	if bits != nil {
		b.foundRow(bits)
	}
	return b.typed(object.TagTable, bits), bits != nil
}

// keepRows is for a store of v at t[i], which is in the array part. If the loop has found t as a row, it guards that no
// row is replaced, which is cheaper than to find t again.
func (b *builder) keepRows(t val, i *ir.Value, v val) {
	if !b.inInnermostLoop() || b.lookup(b.isRowKey(t.bits)) == nil ||
		b.tags(v).Has(object.TagTable) || b.hasFailed(feedback.ResultType) {
		return
	}
	if old := b.item(t, i); !b.is(old, object.TagTable) {
		b.guard(ir.Ne, old.tag, b.tagConst(object.TagTable), feedback.ResultType)
	}
}

// replaceItem forgets all rows unless the item of t at p is known to be none.
func (b *builder) replaceItem(t *ir.Value, p itemPlace) {
	_, isNumber := b.knownItemTag(t)
	if old := b.lookup(b.loadKey(b.tagAt(p))); !isNumber && (old == nil || b.tags(val{tag: old}).Has(object.TagTable)) {
		b.clobber(rows.set())
	}
}
