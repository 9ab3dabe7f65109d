package build

import (
	"encoding/binary"
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A string that is read from Go data is a virtual object, a text, which has the address and the
// length of Go's bytes. So e.kind == "orc" compares those, and copies nothing.
//
// Only registers hold a text, and few instructions know of one. For any other, copyTextOperands
// makes it a Lua string first. Like a borrowed view, it needs care before anything
// that could overwrite the Go string: see view_virtual.go.
// It is never longer than object.LongString.
//
// Go does not pad its strings, and the byte after one may be in a page that is not mapped.

func goBytes(size uintptr) member { return at(0, size, changedByCalls) }

func (b *builder) newText(data, length, holder *ir.Value) val {
	if b.dead() {
		return b.nilVal()
	}
	return b.newVirtual(&virtual{kind: stackmap.VirtualText, vals: []val{
		stackmap.TextData: b.intVal(data), stackmap.TextLen: b.intVal(length), stackmap.TextOwner: b.typed(object.TagUserdata, holder),
	}})
}

// textOf returns where the bytes of any string are, and how many. The address is good only if
// those are at most object.LongString.
func (b *builder) textOf(s val) (data, length *ir.Value) {
	if o := b.asVirtual(s); o != nil {
		return o.vals[stackmap.TextData].bits, o.vals[stackmap.TextLen].bits
	}
	return b.add(b.word(s), int64(object.StringData)), b.stringLen(b.refine(s))
}

// copyTextOperands materializes the texts that the instruction reads, unless it can work on them.
func (b *builder) copyTextOperands(f *activation, in bytecode.Instr) {
	if !slices.ContainsFunc(b.st.objects, func(o *virtual) bool { return o.kind == stackmap.VirtualText }) {
		return
	}
	switch in.Op {
	case bytecode.Move, bytecode.Not, bytecode.Len, bytecode.JumpIf, bytecode.JumpEq, bytecode.JumpEqK, bytecode.GetIndex, bytecode.Return:
		return
	case bytecode.Call, bytecode.TailCall:
		// Of all the ways to call, only intrinsics look into their arguments unprepared.
		hasIntrinsic := func(p *object.Proto) bool {
			return p != nil && p.IsBuiltin && vm.BuiltinOf(p).Intrinsic != vm.NoIntrinsic
		}
		if !hasIntrinsic(b.reg(in.A).proto) &&
			!slices.ContainsFunc(f.cache().Targets.Cases(), func(c feedback.Case[object.Target]) bool { return hasIntrinsic(c.Value.Proto) }) {
			return
		}
	}
	operands := slices.Clone(b.st.open.vals)
	for r := range f.proto.Source.Reads(f.pc).All() {
		operands = append(operands, b.reg(r))
	}
	for _, v := range operands {
		b.copiedText(v)
	}
	b.st.open.vals = b.take(list{vals: b.st.open.vals}, len(b.st.open.vals))
}

// materializeText is materialize for a text.
func (b *builder) materializeText(o *virtual) val {
	data, n := o.vals[stackmap.TextData].bits, o.vals[stackmap.TextLen].bits
	b.st.env = nil
	return b.setMaterialized(o, b.diamond(func() *ir.Value {
		made := b.newJoin()
		b.when(ir.Eq, n, b.int(0), cold, func() { made.arrive(b.literal(object.Empty.Value()).bits) })
		made.arrive(b.newString(n, func(to *ir.Value) {
			b.eachWord(n, func() { b.init(to, word, b.textWord(data, n)) }, func(offset *ir.Value) {
				b.initAt(to, offset, word, b.loadAt(data, offset, goBytes(8)))
			})
		}).bits)
		return made.meet(1)[0]
	}))
}

// eachWord builds short if n, which is not 0, is at most 8. Otherwise it builds long for offsets
// of words that cover n bytes and go no further.
func (b *builder) eachWord(n *ir.Value, short func(), long func(offset *ir.Value)) {
	done := b.newJoin()
	b.when(ir.BelowEq, n, b.int(8), hot, func() {
		short()
		done.arrive()
	})
	last := b.add(n, -8)
	c := b.beginLocalLoop(b.int(0))
	long(c.vars[0])
	b.when(ir.Eq, c.vars[0], last, hot, func() { done.arrive() })
	next := b.add(c.vars[0], 8)
	c.repeat(b.choose(ir.Below, next, last, next, last))
	done.meet(0)
}

// textWord returns the n bytes at data, from 1 to 8, padded with zeros. It loads the aligned
// words that have the first and the last of them, as no such word crosses into another page.
func (b *builder) textWord(data, n *ir.Value) *ir.Value {
	first := b.load(b.opConst(ir.And, data, ^7), goBytes(8))
	last := b.load(b.opConst(ir.And, b.add(b.op(ir.Add, data, n), -1), ^7), goBytes(8))
	// Shifts count modulo 64. If the two words are one, this rotates it.
	skipped, unused := b.opConst(ir.Shl, data, 3), b.op(ir.Neg, b.opConst(ir.Shl, n, 3))
	x := b.op(ir.Or, b.op(ir.Shr, first, skipped), b.op(ir.Shl, last, b.op(ir.Neg, skipped)))
	return b.op(ir.And, x, b.op(ir.Shr, b.int(-1), unused))
}

// compareConstant calls differIf with each test that shows the n bytes at data not to be k.
func (b *builder) compareConstant(data, n *ir.Value, k *object.String, differIf func(ir.Cond, *ir.Value, *ir.Value)) {
	length, size := int(k.Len), 8
	differIf(ir.Ne, n, b.int(int64(length)))
	for size > length {
		size /= 2
	}
	for next := 0; next < length; next += size {
		var want [8]byte
		offset := min(next, length-size) // the last load overlaps the one before
		copy(want[:size], k.Text()[offset:])
		differIf(ir.Ne, b.load(data, goBytes(uintptr(size)).plus(int64(offset))), b.int(int64(binary.LittleEndian.Uint64(want[:]))))
	}
}

// compareBytes is compareConstant for the n bytes at x and at y.
func (b *builder) compareBytes(x, y, n *ir.Value, differIf func(ir.Cond, *ir.Value, *ir.Value)) {
	same := b.newJoin()
	b.when(ir.Eq, n, b.int(0), cold, func() { same.arrive() })
	b.eachWord(n, func() { differIf(ir.Ne, b.textWord(x, n), b.textWord(y, n)) }, func(offset *ir.Value) {
		differIf(ir.Ne, b.loadAt(x, offset, goBytes(8)), b.loadAt(y, offset, goBytes(8)))
	})
	same.arrive()
	same.meet(0)
}

// equalTexts is equalStrings where one of the two is a text.
func (b *builder) equalTexts(x, y val, differIf func(ir.Cond, *ir.Value, *ir.Value), same func()) {
	if x.object != 0 {
		x, y = y, x
	}
	data, n := b.textOf(y)
	if k := b.constantString(x); k != nil && k.Len <= maxUnrolledString {
		b.compareConstant(data, n, k, differIf)
	} else {
		other, length := b.textOf(x)
		differIf(ir.Ne, n, length)
		b.compareBytes(data, other, n, differIf)
	}
	same()
}

// asText returns the text that v is, or nil.
func (b *builder) asText(v val) *virtual {
	if o := b.asVirtual(v); o != nil && o.kind == stackmap.VirtualText {
		return o
	}
	return nil
}

// copiedText is materialize for a text, and leaves any other object virtual.
func (b *builder) copiedText(v val) val {
	if o := b.asText(v); o != nil {
		return b.materializeText(o)
	}
	return b.refine(v)
}

// copyLiveTexts materializes the texts that outlive the instruction, which overwrites a Go string.
func (b *builder) copyLiveTexts() {
	for _, o := range b.liveAcross() {
		b.copiedText(b.refTo(o))
	}
}

// whenTextHasSlot builds found with t[key], if key is a short text, and the megamorphic cache leads
// to a value for it. So handlers[e.kind] copies nothing.
func (b *builder) whenTextHasSlot(t, key val, found func(v val)) {
	if b.dead() || b.asText(key) == nil || b.asVirtual(t) != nil || !b.saw(feedback.SlotKey) {
		return
	}
	data, n := b.textOf(key)
	table, other := b.word(t), b.newJoin()
	miss := func() { other.arrive() }
	b.when(ir.AboveEq, b.add(n, -1), b.int(7), hot, miss)
	p := b.probeFor(b.load(table, tableShape), b.shortKey(b.textWord(data, n), n), object.Computed)
	b.when(ir.Ne, b.load(p.entry, cachedKey), p.key, hot, miss)
	b.when(ir.Ne, b.load(p.entry, cachedShape), p.shape, hot, miss)
	b.when(ir.Ne, b.load(p.entry, cachedNext), b.int(int64(object.KeyPresent)), hot, miss)
	v := b.valueAt(b.op(ir.Add, b.load(table, tableSlots), b.load(p.entry, cachedOffset)))
	b.when(ir.Eq, v.tag, b.tagConst(object.TagNil), hot, miss)
	found(v)
	other.meet(0)
}
