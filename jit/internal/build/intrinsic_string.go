package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

func (b *builder) stringByte(args []val) {
	s, i := b.expect(args[0], object.TagString), b.int(1)
	if len(args) > 1 {
		i = b.intArg(args, 1)
	}
	n := 1
	if len(args) > 2 {
		if usual, stable := b.usualCount(); stable && usual > 1 {
			n = usual
		}
		b.check(ir.Eq, b.intArg(args, 2), b.add(i, int64(n-1)), feedback.Domain)
	}
	if b.dead() {
		return
	}
	position := b.add(i, -1)
	if b.hasFailed(feedback.Bounds) {
		b.when(ir.Gt, i, b.stringLen(s), hot, func() { b.result() })
	}
	b.check(ir.Below, position, b.stringLen(s), feedback.Bounds)
	b.check(ir.Below, b.add(position, int64(n-1)), b.stringLen(s), feedback.Bounds)
	bytes := make([]val, n)
	for k := range bytes {
		bytes[k] = b.intVal(b.loadAt(b.stringStorage(s), position, stringByte.plus(int64(k))))
	}
	b.result(bytes...)
}

func (b *builder) stringSub(args []val) {
	s, first, last := b.expect(args[0], object.TagString), b.intArg(args, 1), b.int(-1)
	if len(args) > 2 {
		last = b.intArg(args, 2)
	}
	if b.dead() {
		return
	}
	length, zero := b.stringLen(s), b.int(0)
	if first == last && !b.hasFailed(feedback.Bounds) {
		b.guard(ir.Below, b.add(first, -1), length, feedback.Bounds)
	}
	if first == last {
		b.when(ir.Below, b.add(first, -1), length, hot, func() { b.result(b.char(b.loadAt(b.stringStorage(s), b.add(first, -1), stringByte))) })
	}
	fromEnd := func(i *ir.Value) *ir.Value { return b.choose(ir.Lt, i, zero, b.add(b.op(ir.Add, length, i), 1), i) }
	first, last = fromEnd(first), fromEnd(last)
	first, last = b.choose(ir.Lt, first, b.int(1), b.int(1), first), b.choose(ir.Gt, last, length, length, last)
	b.when(ir.Gt, first, last, hot, func() { b.result(b.literal(object.Empty.Value())) })
	position := b.add(first, -1)
	b.when(ir.Eq, first, last, hot, func() { b.result(b.char(b.loadAt(b.stringStorage(s), position, stringByte))) })
	n := b.op(ir.Sub, last, position)
	b.check(ir.BelowEq, n, b.int(object.LongString), feedback.Domain)
	b.result(b.newString(n, func(to *ir.Value) {
		b.copyBytes(to, b.add(b.op(ir.Add, b.stringStorage(s), position), int64(object.StringData)), n)
	}))
}

// stringChar takes as many arguments as a word has bytes.
func (b *builder) stringChar(args []val) {
	bytes := b.int(0)
	for i := range args {
		c := b.intArg(args, i)
		b.check(ir.Below, c, b.int(256), feedback.Domain)
		bytes = b.op(ir.Or, bytes, b.opConst(ir.Shl, c, 8*int64(i)))
	}
	if len(args) == 1 {
		b.result(b.char(bytes))
	} else {
		b.result(b.newString(b.int(int64(len(args))), func(to *ir.Value) { b.init(to, word, bytes) }))
	}
}

// nextCode is the iterator of utf8.codes, for ASCII.
func (b *builder) nextCode(args []val) {
	s, i := b.materialize(b.expect(args[0], object.TagString)), b.expect(args[1], object.TagInt).bits
	if b.dead() {
		return
	}
	b.when(ir.AboveEq, i, b.stringLen(s), hot, func() { b.result() })
	// The next byte must be no continuation. What follows an append string may look like one, and
	// then the library decides.
	pair := b.loadAt(b.stringStorage(s), i, at(object.StringData, 2, immutable))
	b.when(ir.AnyBits, pair, b.int(0x8080), hot, b.takeGeneric)
	b.result(b.intVal(b.add(i, 1)), b.intVal(b.opConst(ir.And, pair, 0xff)))
}
