package build

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file mirrors object.Space.ReadBound. What that leaves to the metamethods takes a
// step, and so must take the generic path here.

var ctxViewsInherit = at(unsafe.Offsetof(vm.State{}.ViewsInherit), 1, changedByCalls)

// readView builds then with p[key].
func (b *builder) readView(p view, key val, then func(v val)) {
	got := func(v val) {
		if !b.dead() && !b.isNewResult(v) {
			then(v)
		}
	}
	b.locate(p, key, func(place *object.Place, addr *ir.Value, key val) {
		if place.Form != object.Constant {
			b.checkReadable(p)
		}
		switch isItem := place == &p.class.Item; {
		case b.dead():
		case place.Form == object.Constant:
			then(b.literal(place.Value))
		case place.Form == object.Atomic:
			then(b.loadCopy(place.Class.Copy, addr))
		case place.Form == object.Inline && isItem && p.class.Sequence == object.GoSlice:
			then(b.newView(place.Class, addr, b.arrayOf(p, key)))
		case place.Form == object.Inline:
			then(b.innerView(place.Class, addr, p))
		case place.Form == object.Pointer && isItem && b.asVirtual(p.val) == nil:
			b.followPointer(place, b.load(addr, goPointer), b.holderOf(p), key.bits, got)
		default:
			b.readHeld(place, memberAt(b, addr), b.holderOf(p), got)
		}
	}, func() { then(b.nilVal()) }, func() {
		b.readEntry(p, key, func(v val) {
			if b.is(v, object.TagNil) && p.class.Map.Answers {
				b.takeGeneric()
			} else if b.is(v, object.TagNil) {
				b.check(ir.Eq, b.load(b.f.Context(), ctxViewsInherit), b.int(0), feedback.Metatable)
			}
			got(v)
		})
	})
}

// isNewResult deoptimizes if v has a type that the instruction has never given. A path that
// went on with it would have the other paths allocate their virtual results, where they merge.
func (b *builder) isNewResult(v val) bool {
	tag, known := only(b.tags(v))
	if !known || b.seenTags().Has(tag) || b.hasFailed(feedback.ResultType) || b.lua().code().Op == bytecode.ForIn {
		return false
	}
	b.deopt(feedback.ResultType)
	return true
}

// A loader loads a part of one Go value.
type loader func(m member) *ir.Value

func memberAt(b *builder, addr *ir.Value) loader {
	return func(m member) *ir.Value { return b.load(relative(addr, m)) }
}

// readHeld builds then with the value of place, which holder keeps.
func (b *builder) readHeld(place *object.Place, load loader, holder *ir.Value, then func(v val)) {
	switch place.Form {
	case object.Plain:
		x := load(member{class: goScalars, size: place.Scalar.Size()})
		if place.Scalar == object.GoUint64 {
			b.check(ir.Ge, x, b.int(0), feedback.Domain)
		}
		if place.Scalar == object.GoInt64 || place.Scalar == object.GoUint64 {
			b.checkSafe(x)
		}
		then(b.fromScalar(place.Scalar, x))
	case object.Text:
		length := load(goLen)
		b.check(ir.BelowEq, length, b.int(object.LongString), feedback.Domain)
		then(b.newText(load(goPointer), length, holder))
	case object.Pointer, object.Map:
		b.followPointer(place, load(goPointer), holder, b.int(0), then)
	case object.BoxedFloat:
		b.unboxFloat(load(goPointer), then)
	case object.Interface:
		b.readInterface(place.Held, load(goPointer), load(goPointer.plus(8)), holder, then)
	default:
		b.takeGeneric()
	}
}

func (b *builder) followPointer(place *object.Place, target, holder, index *ir.Value, then func(v val)) {
	if place.Form == object.Pointer {
		b.when(ir.Eq, target, b.int(0), likelihood(!b.seenTags().Has(object.TagNil)), func() { then(b.nilVal()) })
	} else if b.check(ir.Ne, target, b.int(0), feedback.Domain); place.NonEmpty {
		b.check(ir.Ne, b.load(target, goMapLen), b.int(0), feedback.Domain)
	}
	if !b.dead() {
		then(b.borrowView(place.Class, target, holder, index))
	}
}

// readInterface builds then for each type that the instruction has found in an interface.
// The types of other places do not count, as those may be read in another mode.
func (b *builder) readInterface(types *object.HeldTypes, typ, data, holder *ir.Value, then func(v val)) {
	megamorphic := false
	if cache := b.lua().cache().Held.Load(); cache != nil {
		for _, c := range cache.Cases() {
			if held := c.Value; held.In == types {
				load := func(member) *ir.Value { return data }
				if held.IsBoxed() {
					load = memberAt(b, data)
				}
				b.when(ir.Eq, typ, b.int(int64(held.Type)), hot, func() { b.readHeld(&held.Place, load, holder, then) })
			}
		}
		megamorphic = cache.Megamorphic()
	}
	b.when(ir.Eq, typ, b.int(0), likelihood(!b.seenTags().Has(object.TagNil)), func() { then(b.nilVal()) })
	if megamorphic {
		b.takeGeneric()
	} else {
		b.failCheck(feedback.ResultType)
	}
}

// unboxFloat is object.UnboxFloat.
func (b *builder) unboxFloat(box *ir.Value, then func(v val)) {
	x, isFloat := b.op(ir.BitsToFloat, b.load(box, goPointer)), b.newJoin()
	float := func() { isFloat.arrive() }
	b.when(ir.FNotLt, x, b.float(1<<63), cold, float)
	b.when(ir.FLt, x, b.float(-1<<63), cold, float)
	n := b.op(ir.FloatToInt, x)
	b.when(ir.FNe, b.op(ir.IntToFloat, n), x, hot, float)
	// The first word of the box's 16 bytes is the mark, or else is the number itself.
	mark := b.load(b.opConst(ir.And, box, ^15), goPointer)
	b.when(ir.Eq, b.op(ir.Xor, mark, box), b.int(int64(object.FloatBoxSecret)), hot, float)
	then(b.intVal(b.checkSafe(n)))
	if isFloat.meet(0); !b.dead() {
		then(b.floatVal(x))
	}
}

// nextGoItem builds a ForIn whose iterator is that of ipairs, over a view.
func (b *builder) nextGoItem(in bytecode.Instr, p view, control val) {
	i := b.intVal(b.add(b.expect(control, object.TagInt).bits, 1))
	b.readView(p, i, func(v val) {
		if p.class.NullItems && b.is(v, object.TagNil) { // a null does not end the loop
			_, n := b.goItems(p)
			b.when(ir.Below, b.add(i.bits, -1), n, cold, b.takeGeneric)
		}
		b.st.steps++
		b.when(ir.Eq, v.tag, b.tagConst(object.TagNil), hot, func() { b.jump(bytecode.PC(in.D)) })
		b.iterate(in, b.take(list{vals: []val{i, v}}, int(in.C)), b.int(int64(object.NoCursor)))
	})
}
