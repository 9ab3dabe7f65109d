package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// random builds math.random. All checks come before the generator moves on.
func (b *builder) random(args []val) {
	low, high := b.int(1), b.int(1)
	if len(args) == 2 {
		low = b.checkSafe(b.intArg(args, 0))
	}
	if len(args) > 0 {
		high = b.checkSafe(b.intArg(args, len(args)-1))
	}
	if b.dead() {
		return
	}
	b.check(ir.Le, low, high, feedback.Domain)
	// The builtin seeds the generator, and takes the rare state that looks as if it had not.
	b.check(ir.Ne, b.load(b.f.Context(), randomWord(0)), b.int(0), feedback.Domain)
	if b.dead() {
		return
	}
	if len(args) == 0 {
		b.result(b.floatVal(b.op(ir.FMul, b.op(ir.IntToFloat, b.opConst(ir.Shr, b.randomBits(), 11)), b.float(0x1p-53))))
		return
	}
	span := b.op(ir.Sub, high, low)
	mask := span
	for shift := int64(1); shift < 64; shift *= 2 {
		mask = b.op(ir.Or, mask, b.opConst(ir.Shr, mask, shift))
	}
	c := b.beginLocalLoop()
	r := b.op(ir.And, b.randomBits(), mask)
	b.when(ir.Above, r, span, hot, func() { c.repeat() })
	b.result(b.intVal(b.op(ir.Add, low, r)))
}

// randomBits mirrors vm.Generator.Next.
func (b *builder) randomBits() *ir.Value {
	rotate := func(x *ir.Value, n int64) *ir.Value {
		return b.op(ir.Or, b.opConst(ir.Shl, x, n), b.opConst(ir.Shr, x, 64-n))
	}
	var g [4]*ir.Value
	for i := range g {
		g[i] = b.load(b.f.Context(), randomWord(i))
	}
	third, fourth := b.op(ir.Xor, g[2], g[0]), b.op(ir.Xor, g[3], g[1])
	for i, w := range [...]*ir.Value{
		b.op(ir.Xor, g[0], fourth), b.op(ir.Xor, g[1], third), b.op(ir.Xor, third, b.opConst(ir.Shl, g[1], 17)), rotate(fourth, 45),
	} {
		b.store(b.f.Context(), randomWord(i), w)
	}
	return b.opConst(ir.Mul, rotate(b.opConst(ir.Mul, g[1], 5), 7), 9)
}
