package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// hasFeedback reports whether the interpreter records something whenever it runs op.
func hasFeedback(op bytecode.Op) bool {
	switch op {
	case bytecode.Move, bytecode.LoadNil, bytecode.LoadK, bytecode.NewBox, bytecode.GetBox, bytecode.SetBox,
		bytecode.GetUpval, bytecode.SetUpval, bytecode.SetList, bytecode.SetListOpen, bytecode.Not, bytecode.Jump,
		bytecode.Loop, bytecode.ForLoop, bytecode.Return, bytecode.VarArg, bytecode.ArgCount, bytecode.Closure,
		bytecode.LoadUnpacker, bytecode.Undefined:
		return false
	}
	return true
}

// translate builds the specialized form of an instruction.
func (b *builder) translate(f *activation, in bytecode.Instr) {
	// The instruction has never run, so there is nothing to specialize on. Let the
	// interpreter run it and record feedback. If that is no longer allowed, treat every
	// speculation as failed, which gives each check a generic path.
	if f.seen == 0 && hasFeedback(in.Op) && f.age == 0 {
		if b.markCold(); !b.hasFailed(feedback.Unreached) {
			b.deopt(feedback.Unreached)
			return
		}
		f.failed = 1<<feedback.Invalidated - 1
	}
	switch op := in.Op; op {
	case bytecode.Move:
		b.produce(b.reg(in.B))
	case bytecode.LoadK:
		b.produce(b.literal(f.instr().Constant()))
	case bytecode.LoadNil:
		for i := range in.B {
			b.setReg(in.A+i, b.nilVal())
		}
		b.next()
	case bytecode.NewBox, bytecode.GetBox, bytecode.SetBox, bytecode.GetUpval, bytecode.SetUpval, bytecode.Closure:
		b.variable(f, in)

	case bytecode.GetGlobal, bytecode.GetField, bytecode.Self:
		operands := b.operands(f, in)
		b.getField(operands[0], b.constantString(operands[1]))
	case bytecode.SetGlobal, bytecode.SetField:
		operands := b.operands(f, in)
		b.setField(operands[0], b.constantString(operands[1]), operands[2])
	case bytecode.GetInt, bytecode.GetIndex:
		operands := b.operands(f, in)
		b.getIndex(operands[0], operands[1])
	case bytecode.SetInt, bytecode.SetIndex:
		operands := b.operands(f, in)
		b.setIndex(operands[0], operands[1], operands[2])
	case bytecode.NewTable:
		b.newTable(f, in)
	case bytecode.SetList, bytecode.SetListOpen:
		b.setList(in)

	case bytecode.Not:
		b.produce(b.boolean(ir.BelowEq, b.reg(in.B).tag, b.tagConst(object.TagFalse)))
	case bytecode.Len:
		b.length(b.reg(in.B))
	case bytecode.Concat:
		b.concat(b.operands(f, in))

	case bytecode.Jump:
		b.jump(bytecode.PC(in.D))
	case bytecode.Loop:
		b.jumpBack(bytecode.PC(in.D))
	case bytecode.JumpIf:
		b.decide(ir.Above, b.reg(in.A).tag, b.tagConst(object.TagFalse))
	case bytecode.JumpEq, bytecode.JumpEqK:
		operands := b.operands(f, in)
		b.equal(operands[0], operands[1])
	case bytecode.JumpLt, bytecode.JumpLe, bytecode.JumpLtK, bytecode.JumpLeK, bytecode.JumpGtK, bytecode.JumpGeK:
		operands := b.operands(f, in)
		b.order(vm.EventOf(op), operands[0], operands[1])

	case bytecode.ForPrep:
		b.forPrep(in)
	case bytecode.ForLoop:
		b.forLoop(f, in)
	case bytecode.ForIn:
		b.forIn(in)
	case bytecode.ForInPrep, bytecode.Tbc, bytecode.Close:
		b.closable(in)

	case bytecode.Call, bytecode.TailCall:
		b.call(b.reg(in.A), b.arguments(in.A+1, in))
	case bytecode.Return:
		b.returnFrom(f, b.arguments(in.A, in))
	case bytecode.VarArg:
		b.varArg(f, in)
	case bytecode.GetVarArg:
		b.getVarArg(f, b.reg(in.B))
	case bytecode.LoadUnpacker:
		b.produce(b.literal(vm.Unpacker.Value()))
	case bytecode.Undefined:
		b.undefined(b.reg(in.A))
	case bytecode.ArgCount:
		b.argCount(f)

	default:
		if operands := b.operands(f, in); op.IsArithmetic51() {
			b.arith51(vm.EventOf(op), operands[0], operands[1])
		} else {
			b.arith(op, operands[0], operands[1])
		}
	}
}

// arguments returns in.B registers from first on, and then any open values.
func (b *builder) arguments(first bytecode.Reg, in bytecode.Instr) list {
	args := list{vals: b.regs(first, int(in.B))}
	if in.UsesOpen() {
		args = b.st.open.after(args.vals...)
	}
	return args
}

// operands returns the operands of an operator, in the order of the source.
func (b *builder) operands(f *activation, in bytecode.Instr) []val {
	name := func() val { return b.literal(f.proto.Constants[in.D]) }
	k := func() val { return b.literal(f.instr().Constant()) }
	switch op := in.Op; op {
	case bytecode.GetGlobal:
		return []val{b.upvalue(f, in.B), name()}
	case bytecode.GetField, bytecode.Self:
		return []val{b.reg(in.B), name()}
	case bytecode.GetInt:
		return []val{b.reg(in.B), b.intVal(b.int(int64(in.D)))}
	case bytecode.SetGlobal:
		return []val{b.upvalue(f, in.B), name(), b.reg(in.A)}
	case bytecode.SetField:
		return []val{b.reg(in.B), name(), b.reg(in.A)}
	case bytecode.SetInt:
		return []val{b.reg(in.B), b.intVal(b.int(int64(in.D))), b.reg(in.A)}
	case bytecode.SetIndex:
		return []val{b.reg(in.B), b.reg(in.C), b.reg(in.A)}
	case bytecode.Unm, bytecode.Unm51, bytecode.BNot, bytecode.Len:
		return []val{b.reg(in.B), b.reg(in.B)}
	case bytecode.Concat:
		return b.regs(in.B, int(in.C))
	case bytecode.JumpEq, bytecode.JumpLt, bytecode.JumpLe:
		return []val{b.reg(in.A), b.reg(in.B)}
	case bytecode.JumpEqK, bytecode.JumpLtK, bytecode.JumpLeK:
		return []val{b.reg(in.A), k()}
	case bytecode.JumpGtK, bytecode.JumpGeK:
		return []val{k(), b.reg(in.A)}
	}
	switch {
	case in.Op.ReadsC():
		return []val{b.reg(in.B), b.reg(in.C)}
	case in.C != 0:
		return []val{k(), b.reg(in.B)}
	}
	return []val{b.reg(in.B), k()}
}

// generic builds the form of an instruction that handles anything, by having Go do it.
func (b *builder) generic(f *activation, in bytecode.Instr) {
	switch in.Op {
	case bytecode.Call, bytecode.TailCall:
		b.callAnything(b.reg(in.A), b.arguments(in.A+1, in))
	case bytecode.ForIn:
		b.callAnything(b.reg(in.A), list{vals: b.regs(in.A+1, 2)})
	case bytecode.NewTable:
		b.newTableByHelper(f, in)
	case bytecode.ForPrep, bytecode.ForLoop:
		b.deopt(feedback.General)
	case bytecode.GetVarArg:
		b.operate(f.varArgList().after(b.reg(in.B)))
	case bytecode.Tbc:
		b.operate(one(b.reg(in.A)))
	case bytecode.ForInPrep:
		b.startTraversal(in)
		b.operate(one(b.reg(in.A + 3)))
	case bytecode.Close:
		args := b.st.open
		if args.tail != stackmap.NoTail {
			b.deopt(feedback.General)
			return
		}
		args.vals = append(args.vals[:len(args.vals):len(args.vals)], b.reg(in.A))
		b.setReg(in.A, b.nilVal())
		b.operate(args)
	default:
		b.operate(list{vals: b.operands(f, in)})
	}
}

// commitToCall marks the point at which the instruction is committed to a call.
func (b *builder) commitToCall() {
	// Self writes its second register before any __index runs, and the liveness across the
	// call counts on that.
	if f := b.st.frame; !b.st.after && !f.proto.IsBuiltin && f.code().Op == bytecode.Self {
		b.setReg(f.code().A+1, b.reg(f.code().B))
	}
	b.st.after, b.st.env, b.st.open = true, nil, list{}
}

// operate has Go perform the current instruction on operands.
func (b *builder) operate(operands list) {
	count := b.pass(operands)
	b.finish(b.emitCall(b.int(int64(b.Stubs.Operate)), address(b, b.st.frame.instr()), count))
}

// finish ends the current instruction with the results of its call, as the
// interpreter's finish does.
func (b *builder) finish(results list) {
	if b.dead() {
		return
	}
	f := b.st.frame
	in := f.code()
	// A guard on the results resumes after the call, so its frame state needs them.
	b.st.open = results
	switch op := in.Op; {
	case op == bytecode.Call && in.D&bytecode.OpenResults != 0:
		b.st.open = b.fixCount(results)
		b.next()
	case op == bytecode.Call:
		for i, v := range b.takeResults(results, int(in.C)) {
			b.setReg(in.A+bytecode.Reg(i), v)
		}
		b.next()
	case op == bytecode.TailCall:
		b.returnFrom(f, results)
	case op == bytecode.ForIn:
		b.iterate(in, b.take(results, int(in.C)), b.int(int64(object.NoCursor)))
	case op == bytecode.Close || op == bytecode.Tbc || op == bytecode.ForInPrep || op == bytecode.SetList || op == bytecode.SetListOpen ||
		op.Kind() == bytecode.TableSet:
		b.next()
	case op.Kind() == bytecode.Comparison:
		b.decide(ir.Above, b.take(results, 1)[0].tag, b.tagConst(object.TagFalse))
	case op == bytecode.Len || op == bytecode.Concat:
		b.produce(b.take(results, 1)[0])
	default:
		b.produce(b.takeResults(results, 1)[0])
	}
}

// closable builds the instructions that have work only for a value that must be closed.
func (b *builder) closable(in bytecode.Instr) {
	r := in.A
	if in.Op == bytecode.ForInPrep {
		r += 3
	}
	if tag := b.reg(r).tag; b.seenTags() >= object.TagTrue.Set() {
		b.when(ir.Above, tag, b.tagConst(object.TagFalse), hot, func() { b.closeInPlace(in) })
	} else {
		b.check(ir.BelowEq, tag, b.tagConst(object.TagFalse), feedback.OperandType)
	}
	switch in.Op {
	case bytecode.ForInPrep:
		b.startTraversal(in)
	case bytecode.Close:
		b.setReg(r, b.nilVal())
	}
	b.next()
}

// closeInPlace builds a Tbc or a Close of a table whose __close is a function. All else is for Go.
func (b *builder) closeInPlace(in bytecode.Instr) {
	v := b.reg(in.A)
	if in.Op == bytecode.ForInPrep || in.UsesOpen() {
		b.takeGeneric()
		return
	}
	if b.when(ir.Ne, v.tag, b.tagConst(object.TagTable), hot, b.takeGeneric); b.dead() {
		return
	}
	v = b.materialize(v)
	meta := b.typed(object.TagTable, b.load(v.bits, tableMeta))
	b.when(ir.Eq, meta.bits, b.int(0), cold, b.takeGeneric)
	handler := b.metamethod(meta, object.EventClose)
	if b.when(ir.Ne, handler.tag, b.tagConst(object.TagFunction), cold, b.takeGeneric); b.dead() {
		return
	}
	if in.Op == bytecode.Tbc {
		b.next()
		return
	}
	b.setReg(in.A, b.nilVal())
	b.finish(b.callFunction(b.refine(handler), list{vals: []val{v, b.nilVal()}[:2-in.B]}, b.int(0)))
}
