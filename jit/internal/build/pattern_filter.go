package build

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// filter builds missing for the case that the filter of the pattern in the second argument rules out
// a match, and leaves all else to the library.
func (b *builder) filter(args []val, subject val, from *ir.Value, missing func()) {
	if src := b.stringArg(args, 1); !b.dead() {
		b.when(ir.Ne, b.routine(filterRoutine, subject.bits, from, src.bits), b.int(0), hot, missing)
	}
	b.takeGeneric()
}

func (b *builder) buildFilter() {
	subject, from, src := b.typed(object.TagString, b.arg(0)), b.arg(1), b.arg(2)
	filters, zero := b.load(b.f.Context(), stateFilters), b.int(0)
	unknown, none := b.newJoin(), b.newJoin()
	giveUp := func() { unknown.arrive() }
	b.when(ir.Eq, filters, zero, cold, giveUp)
	index := b.opConst(ir.And, b.opConst(ir.Shr, b.load(src, stringHash), object.HashTagBits), object.NumFilters-1)
	filter := b.op(ir.Add, filters, b.opConst(ir.Mul, index, int64(unsafe.Sizeof(object.PatternFilter{}))))
	storage, length := b.anyStringStorage(subject), b.stringLen(subject)
	needSkipped := func(i *ir.Value) {
		c := b.loadAt(storage, i, stringByte)
		bits := b.loadAt(filter, b.opConst(ir.Shl, b.opConst(ir.Shr, c, 6), 3), filterSkipped)
		b.when(ir.NoBits, b.op(ir.Shr, bits, c), b.int(1), hot, giveUp)
	}
	scan := b.newJoin()
	b.when(ir.Eq, b.load(filter, filterAnchored), zero, hot, func() { scan.arrive() })
	b.when(ir.Eq, from, length, cold, func() { scan.arrive() })
	needSkipped(from)
	none.arrive()

	scan.meet(0)
	b.when(ir.Eq, b.load(filter, filterNeedsByte), zero, hot, giveUp)
	b.when(ir.Above, b.op(ir.Sub, length, from), b.int(object.MaxFiltered), hot, giveUp)
	c := b.beginLocalLoop(from)
	b.when(ir.Eq, c.vars[0], length, hot, func() { none.arrive() })
	needSkipped(c.vars[0])
	c.repeat(b.add(c.vars[0], 1))

	// Only now does it matter whether the filter is that of src.
	none.meet(0)
	b.whenSameString(filter, src, func() { b.routineReturn(b.int(1)) })
	unknown.arrive()
	unknown.meet(0)
	b.routineReturn(zero)
}
