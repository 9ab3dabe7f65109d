package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

func (b *builder) forPrep(in bytecode.Instr) {
	if !b.saw(feedback.Numbers) {
		b.lua().seen |= feedback.IntInt | object.TagInt.Seen()
	}
	b.switchTag(b.reg(in.A+2), b.seenTags(), numberTags, func(step val, _ object.Tag) {
		b.switchOperands(object.EventLe, b.reg(in.A), b.reg(in.A+1), func(start, limit val) {
			if b.is(start, object.TagInt) && b.is(step, object.TagInt) {
				b.prepareInts(in, start.bits, limit, step.bits)
			} else if in.B != 0 {
				b.prepareFloats51(in, b.toFloat(start), b.toFloat(limit), b.toFloat(step))
			} else {
				b.prepareFloats(in, b.toFloat(start), b.toFloat(limit), b.toFloat(step))
			}
		})
	})
}

func (b *builder) enterLoop(in bytecode.Instr, tag object.Tag, start, limit, step *ir.Value) {
	for i, v := range [...]*ir.Value{start, limit, step, start} {
		b.setReg(in.A+bytecode.Reg(i), b.typed(tag, v))
	}
	b.next()
}

// skipIf leaves out a loop if cond holds. A loop that never had an iteration is
// not pruned, as its first instruction will be.
func (b *builder) skipIf(cond ir.Cond, x, y *ir.Value) { b.exitIf(cond, x, y, feedback.Taken) }

func (b *builder) prepareInts(in bytecode.Instr, start *ir.Value, bound val, step *ir.Value) {
	zero := b.int(0)
	b.guard(ir.Ne, step, zero, feedback.General)
	direction := func(past ir.Cond, round ir.Op, size *ir.Value, toward ir.Op) {
		limit := bound.bits
		if b.is(bound, object.TagFloat) && in.B != 0 {
			limit = b.clip51(b.op(round, b.floatOf(bound)), start, step, past)
		} else if b.is(bound, object.TagFloat) {
			limit = b.clip(b.op(round, b.floatOf(bound)), past)
		}
		b.skipIf(past, start, limit)
		if size != b.int(1) {
			// The limit becomes the last value. Distances of 2^63 and more are the interpreter's.
			distance := b.op(ir.Sub, limit, start)
			if past == ir.Lt {
				distance = b.op(ir.Neg, distance)
			}
			b.guard(ir.Ge, b.op(ir.Or, distance, size), zero, feedback.General)
			limit = b.op(toward, limit, b.op(ir.Rem, distance, size))
		}
		b.enterLoop(in, object.TagInt, start, limit, step)
	}
	b.when(ir.Gt, step, zero, hot, func() { direction(ir.Gt, ir.FFloor, b.resolve(step), ir.Sub) })
	if !b.dead() {
		direction(ir.Lt, ir.FCeil, b.op(ir.Neg, step), ir.Add)
	}
}

// clip converts the whole float limit of a loop that ends when its counter is past it.
func (b *builder) clip(limit *ir.Value, past ir.Cond) *ir.Value {
	far, end := limit, int64(1<<63-1)
	if past == ir.Lt {
		far, end = b.op(ir.FNeg, limit), -1<<63
	}
	j := b.newJoin()
	b.when(ir.FLe, b.float(1<<63), far, hot, func() { j.arrive(b.int(end)) })
	b.guard(ir.FLt, b.op(ir.FAbs, limit), b.float(1<<63), feedback.General)
	j.arrive(b.op(ir.FloatToInt, limit))
	return j.meet(1)[0]
}

func (b *builder) prepareFloats(in bytecode.Instr, start, limit, step *ir.Value) {
	b.guard(ir.FNe, step, b.float(0), feedback.General)
	b.when(ir.FLt, b.float(0), step, hot, func() {
		b.skipIf(ir.FLt, limit, start)
		b.enterLoop(in, object.TagFloat, start, limit, step)
	})
	b.skipIf(ir.FLt, start, limit)
	b.enterLoop(in, object.TagFloat, start, limit, step)
}

func (b *builder) forLoop(f *activation, in bytecode.Instr) {
	seen := object.TagInt.Set()
	if b.saw(feedback.FloatFloat) {
		seen = numberTags
	}
	again := func(counter val) {
		b.setReg(in.A, counter)
		b.setReg(in.A+3, counter)
		b.jumpBack(bytecode.PC(in.D))
	}
	b.switchTag(b.reg(in.A+2), seen, numberTags, func(step val, tag object.Tag) {
		// ForPrep gave all three one type, and nothing else may write them.
		b.narrow(b.reg(in.A).tag, tag.Set())
		b.narrow(b.reg(in.A+1).tag, tag.Set())
		counter, limit := b.reg(in.A), b.reg(in.A+1)
		if tag == object.TagFloat {
			next := b.op(ir.FAdd, b.floatOf(counter), b.floatOf(step))
			b.when(ir.FLt, b.float(0), b.floatOf(step), hot, func() {
				b.when(ir.FLe, next, b.floatOf(limit), hot, func() { again(b.floatVal(next)) })
				b.next()
			})
			b.when(ir.FLe, b.floatOf(limit), next, hot, func() { again(b.floatVal(next)) })
			b.next()
			return
		}
		if in.D >= 2 && !b.hasFailed(feedback.Domain) {
			// Code that enters in the loop has not seen the step being loaded.
			load := &f.proto.Instrs[in.D-2]
			if load.Op == bytecode.LoadK && load.A == in.A+2 && load.Constant().Tag == object.TagInt {
				b.guard(ir.Eq, step.bits, b.int(load.Constant().Int()), feedback.Domain)
			}
		}
		// The limit is the exact last value, so the test comes before the addition and that
		// cannot overflow. An order says more than Ne to the pass that finds ranges.
		more := ir.Ne
		if n, known := b.constant(step.bits); known && n > 0 {
			more = ir.Lt
		} else if known {
			more = ir.Gt
		}
		b.when(more, counter.bits, limit.bits, hot, func() { again(b.intVal(b.op(ir.Add, counter.bits, step.bits))) })
		b.next()
	})
}

// guessLeast is for the header of a loop. If that counts up from a constant, it notes the least value
// of the counter. That only chooses between speculations, so it need not be right.
func (b *builder) guessLeast(f *activation, header, end bytecode.PC, peeled bool) {
	start, ok := firstCounter(f.proto, header, end)
	if !ok || b.dead() {
		return
	}
	if peeled {
		start++
	}
	if b.least == nil {
		b.least = map[*ir.Value]int64{}
	}
	if v := b.st.regs[f.proto.Source.Code[end].A+3]; v.bits != nil {
		b.least[v.bits] = start
	}
}

// findCounter is for the header of l.
func (b *builder) findCounter(l *loopBuild, f *activation, end bytecode.PC) {
	if in := f.proto.Source.Code[end]; in.Op == bytecode.ForLoop && bytecode.PC(in.D) == l.header && !b.dead() {
		if step, ok := loadedInt(f.proto, l.header-1, in.A+2); ok && (step == 1 || step == -1) {
			l.counter, l.step = b.st.regs[in.A+3].bits, step
		}
	}
}

// firstCounter returns the constant from which a loop counts up, if it does.
func firstCounter(p *object.Proto, header, end bytecode.PC) (start int64, ok bool) {
	in := p.Source.Code[end]
	if in.Op != bytecode.ForLoop || bytecode.PC(in.D) != header {
		return 0, false
	}
	start, knowsStart := loadedInt(p, header-1, in.A)
	step, knowsStep := loadedInt(p, header-1, in.A+2)
	return start, knowsStart && knowsStep && step > 0
}

// loadedInt returns the integer in r if the last of the few instructions before pc that writes r loads a constant.
func loadedInt(p *object.Proto, pc bytecode.PC, r bytecode.Reg) (int64, bool) {
	const few = 8
	for at := pc - 1; at >= max(pc-few, 0); at-- {
		if writes := p.Source.Writes(at); writes.Has(r) {
			if in := &p.Instrs[at]; in.Op == bytecode.LoadK && in.Constant().Tag == object.TagInt {
				return in.Constant().Int(), true
			}
			break
		}
	}
	return 0, false
}

// startTraversal sets the cursor of a generic for.
func (b *builder) startTraversal(in bytecode.Instr) {
	cursor := b.choose(ir.Eq, b.reg(in.A+2).tag, b.tagConst(object.TagNil), b.int(0), b.int(int64(object.NoCursor)))
	b.setReg(in.A+4, b.intVal(cursor))
}

func (b *builder) forIn(in bytecode.Instr) {
	iterator, state, control := b.reg(in.A), b.reg(in.A+1), b.reg(in.A+2)
	inPlace := func(builtin *vm.Builtin, seen, others feedback.Seen, body func(t val)) {
		if !b.saw(seen) || b.dead() || iterator.object != 0 {
			return
		}
		want := b.literal(builtin.Value())
		if !b.saw(others) {
			b.check(ir.Eq, b.expect(iterator, object.TagFunction).bits, want.bits, feedback.CallTarget)
		}
		b.when(ir.Eq, b.word(iterator), want.bits, hot, func() {
			b.expect(iterator, object.TagFunction)
			if t := b.expect(state, object.TagTable); !b.dead() {
				body(t)
			}
		})
	}
	const byCursor = feedback.NextArray | feedback.NextOther
	inPlace(vm.NextItem, feedback.ByIndex, byCursor|feedback.ByCall, func(t val) { b.nextItem(in, t, control) })
	overView := b.lua().cache().Classes.Size() > 0 && slices.ContainsFunc(b.lua().cache().Targets.Cases(),
		func(c feedback.Case[object.Target]) bool { return c.Value.Proto == &vm.NextItem.Proto })
	if overView && iterator.object == 0 {
		b.when(ir.Eq, b.word(iterator), b.literal(vm.NextItem.Value()).bits, hot, func() {
			b.expect(iterator, object.TagFunction)
			b.whenView(state, func(p view) { b.nextGoItem(in, p, control) })
			b.failCheck(feedback.OperandType)
		})
		if b.lua().cache().Targets.Size() == 1 && !b.saw(byCursor) {
			b.failCheck(feedback.CallTarget)
		}
	}
	inPlace(vm.NextPair, byCursor, feedback.ByCall, func(t val) { b.nextPair(in, t) })
	if b.dead() {
		return
	}
	if !b.saw(feedback.ByCall) {
		b.failCheck(feedback.CallTarget)
		return
	}
	b.call(iterator, list{vals: []val{state, control}})
}

func (b *builder) nextItem(in bytecode.Instr, t, control val) {
	position, length := b.expect(control, object.TagInt).bits, b.arrayLen(t)
	end := func() {
		b.checkNoMetamethod(t, object.EventIndex, b.saw(feedback.WithMeta))
		b.st.steps++
		b.jump(bytecode.PC(in.D))
	}
	b.when(ir.Below, position, length, hot, func() {
		i := b.add(position, 1)
		b.speculateOnItems(t)
		b.prefetchNext(t, position, 1)
		v := b.specialize(b.item(t, i))
		b.when(ir.Eq, v.tag, b.tagConst(object.TagNil), cold, end)
		b.st.steps++
		b.iterate(in, b.take(list{vals: []val{b.intVal(i), v}}, int(in.C)), b.reg(in.A+4).bits)
	})
	b.check(ir.Eq, position, length, feedback.Bounds)
	end()
}

func (b *builder) nextPair(in bytecode.Instr, t val) {
	t = b.materialize(t)
	cursor := b.reg(in.A + 4).bits
	if b.saw(feedback.ByCall) {
		b.stopSpeculating(feedback.Bounds)
	}
	b.check(ir.Ge, cursor, b.int(0), feedback.Bounds)
	yield := func(key, v val, after *ir.Value) {
		if in.C > 1 {
			v = b.specialize(v)
		}
		b.st.steps++
		b.iterate(in, b.take(list{vals: []val{key, v}}, int(in.C)), after)
	}
	rest := b.newJoin()
	if b.saw(feedback.NextArray) {
		b.when(ir.Below, cursor, b.arrayLen(t), hot, func() {
			i := b.add(cursor, 1)
			v := b.item(t, i)
			b.when(ir.Eq, v.tag, b.tagConst(object.TagNil), cold, func() { rest.arrive() })
			yield(b.intVal(i), v, i)
		})
	}
	rest.arrive()
	rest.meet(0)
	b.checkFlags(t, object.Forwards|object.HasSleepers)
	found := b.newJoin()
	if b.saw(feedback.NextOther) && bytecode.PC(in.D)-b.lua().pc <= shortTraversal && !b.st.cold {
		b.whenPairAt(t.bits, cursor, found)
	}
	addr := b.routine(nextRoutine, t.bits, cursor)
	bits, tag, after := b.arg(1), b.arg(2), b.arg(3)
	b.flushWork()
	b.when(ir.Eq, addr, b.int(0), hot, func() {
		b.st.steps++
		b.jump(bytecode.PC(in.D))
	})
	found.arrive(addr, bits, tag, after)
	if v := found.meet(4); !b.dead() {
		yield(b.dynamic(v[2], v[1], object.AnyTag&^object.TagNil.Set()), b.valueAt(v[0]), v[3])
	}
}

// shortTraversal is the size of a loop, in bytecodes, up to which finding its next pair is much of its time.
const shortTraversal = 16

// whenPairAt arrives at found with what nextRoutine gives, if t has a pair in the very slot or
// entry that cursor is at.
func (b *builder) whenPairAt(t, cursor *ir.Value, found *join) {
	other, after := b.newJoin(), b.add(cursor, 1)
	leave := func() { other.arrive() }
	b.when(ir.Gt, cursor, b.int(int64(object.HashCursor)), hot, func() {
		// A cursor that is past the first entry came from a hash part, but a save can have any.
		part := b.load(t, tableHash)
		b.when(ir.Eq, part, b.int(0), cold, leave)
		i, first := b.add(cursor, -int64(object.HashCursor)), b.load(part, hashFirst)
		b.when(ir.AboveEq, i, b.opConst(ir.Shr, b.op(ir.Sub, b.load(part, hashFree), first), 5), cold, leave)
		entry := b.op(ir.Add, b.op(ir.Add, part, first), b.opConst(ir.Shl, i, 5))
		addr := b.add(entry, entryValue)
		b.when(ir.Eq, b.valueAt(addr).tag, b.tagConst(object.TagNil), cold, leave)
		found.arrive(addr, b.load(entry, entryKey), b.opConst(ir.And, b.load(entry, entryHash), 1<<object.HashTagBits-1), after)
	})
	shape, slot := b.shapeAt(t), b.add(cursor, -int64(object.SlotCursor))
	b.when(ir.AboveEq, slot, b.load(shape, shapeFieldsLen), hot, leave)
	addr := b.op(ir.Add, b.load(t, tableSlots), b.opConst(ir.Shl, slot, 4))
	b.when(ir.Eq, b.valueAt(addr).tag, b.tagConst(object.TagNil), cold, leave)
	key := b.load(b.loadAt(b.load(shape, shapeFields), b.opConst(ir.Shl, slot, 3), constantWord), fieldKey)
	found.arrive(addr, key, b.tagConst(object.TagString), after)
	other.meet(0)
}

// iterate ends a ForIn with the values of its variables.
func (b *builder) iterate(in bytecode.Instr, vars []val, cursor *ir.Value) {
	b.setReg(in.A+4, b.intVal(cursor))
	b.when(ir.Ne, vars[0].tag, b.tagConst(object.TagNil), hot, func() {
		for i, v := range vars {
			b.setReg(in.A+5+bytecode.Reg(i), v)
		}
		b.setReg(in.A+2, vars[0])
		b.next()
	})
	b.jump(bytecode.PC(in.D))
}
