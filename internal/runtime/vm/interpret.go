package vm

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// The interpreter has two halves. fastPath is a loop over the common cases of the common
// instructions. It stops before any other, with no part of that one done. slowPath has
// the whole meaning of every instruction, and runs one. So "a + b" on two integers stays in
// fastPath, and on a table and an integer goes to slowPath, which sets up the call of __add.
//
// Both halves must record the same feedback and charge the same steps. Hooks and the
// debugger have to see each instruction, and so use only slowPath.

// interpret runs Lua frames until something else has to happen.
func (s *State) interpret() action {
	s.leaveNative()
	for {
		if s.interruptPending {
			s.interruptFrame()
		}
		if s.Ctx.TraceMask != 0 && s.traced() {
			s.traceInstruction()
		} else if s.thread.HookMask != 0 {
			s.hookInstruction()
		} else if s.usesGenerated() {
			return s.resumeGenerated(s.Ctx.Stubs.Run)
		} else if s.stride == 0 {
			s.fastPath()
		}
		var next action
		if s.sampler == nil {
			next = s.slowPath(s.top())
		} else {
			next = s.slowPathSampled()
		}
		if next != run {
			return next
		}
	}
}

func (h *header) instr() *object.Instr { return object.InstrAt(h.pc) }

func (h *header) advance() action {
	h.pc += object.InstrSize
	return run
}

// branch ends a conditional jump, whose condition is as given.
func (h *header) branch(in *object.Instr, condition bool) action {
	if condition != (in.C != 0) {
		in.See(feedback.NotTaken)
		return h.advance()
	}
	in.See(feedback.Taken)
	h.pc += uintptr(in.D)
	return run
}

// produce ends an instruction that yields v, unless next has more to do first.
func (h *header) produce(in *object.Instr, v Value, next action) action {
	if next != run {
		return next
	}
	in.See(v.Tag.Seen())
	*h.reg(in.A) = v
	return h.advance()
}

func (h *header) done(next action) action {
	if next != run {
		return next
	}
	return h.advance()
}

func (h *header) key(in *object.Instr) Value { return h.proto().Constants[in.D] }

// slowPath performs the instruction of the frame h.
func (s *State) slowPath(h *header) action {
	in := h.instr()
	a := h.reg(in.A)
	switch op := in.Op; op {
	case bytecode.Move:
		*a = *h.reg(in.B)
	case bytecode.LoadNil:
		clear(h.regs(int(in.A), int(in.B)))
	case bytecode.LoadK:
		*a = in.Constant()
	case bytecode.NewBox:
		*a = s.NewBox(*h.reg(in.B)).Ref()
	case bytecode.GetBox:
		return h.produce(in, h.reg(in.B).Box().Value, run)
	case bytecode.SetBox:
		s.Store(h.reg(in.B).Box(), *a)
	case bytecode.GetUpval:
		return h.produce(in, h.function().Box(int(in.B)).Value, run)
	case bytecode.SetUpval:
		s.Store(h.function().Box(int(in.B)), *a)

	case bytecode.GetGlobal:
		return s.getField(h, in, h.function().Box(int(in.B)).Value)
	case bytecode.GetField:
		return s.getField(h, in, *h.reg(in.B))
	case bytecode.Self:
		*h.reg(in.A + 1) = *h.reg(in.B)
		return s.getField(h, in, *h.reg(in.B))
	case bytecode.GetInt:
		return s.getIndex(h, in, object.Int(int64(in.D)))
	case bytecode.GetIndex:
		return s.getIndex(h, in, *h.reg(in.C))
	case bytecode.SetGlobal:
		return s.setField(h, in, h.function().Box(int(in.B)).Value)
	case bytecode.SetField:
		return s.setField(h, in, *h.reg(in.B))
	case bytecode.SetInt:
		return s.setIndex(h, in, object.Int(int64(in.D)))
	case bytecode.SetIndex:
		return s.setIndex(h, in, *h.reg(in.C))

	case bytecode.NewTable:
		in.See(feedback.Ran)
		values := h.regs(int(in.B), int(in.C))
		t := s.newTable(h.proto(), in, values)
		if s.RecordsOrigins() {
			s.noteConstructor(h, t, values)
		} else if s.Ctx.Stubs.Run != 0 {
			planTable(h.proto(), in, t)
		}
		*a = t.Value()
	case bytecode.SetList, bytecode.SetListOpen:
		n := s.gather(h.regs(int(in.B), int(in.C)), op == bytecode.SetListOpen)
		if a.Tag == object.TagTable { // unless the debug library has been at it
			if s.SetList(a.Table(), int(in.D), s.transfer[:n]); s.RecordsOrigins() {
				s.noteList(h, a.Table(), s.transfer[:n])
			}
		}

	case bytecode.Not:
		*a = object.Bool(!h.reg(in.B).Truthy())
	case bytecode.Len:
		v := *h.reg(in.B)
		if in.See(v.Tag.Seen()); v.Tag == object.TagTable && v.Table().Meta != 0 {
			if in.See(feedback.Absent); s.profiling && !s.Lua51 && !s.Metamethod(v, object.EventLen).IsNil() {
				s.profileHandler(in, object.EventLen, v, v)
			}
		}
		if s.profiling {
			s.profileClass(in, v)
		}
		v, next := s.length(v)
		if next != run {
			return next
		}
		*a = v
	case bytecode.Concat:
		operands := h.regs(int(in.B), int(in.C))
		for _, v := range operands {
			in.See(v.Tag.Seen())
		}
		v, next := s.concat(s.transfer[:copy(s.transfer, operands)])
		if next != run {
			return next
		}
		if *a = v; v.Str().Len > object.LongString {
			in.See(feedback.Unusual)
		}

	case bytecode.Jump:
		h.pc += uintptr(in.D)
		return run
	case bytecode.Loop:
		in.See(feedback.Ran)
		return s.loopBack(h, in)
	case bytecode.JumpIf:
		return h.branch(in, a.Truthy())
	case bytecode.JumpEq, bytecode.JumpLt, bytecode.JumpLe:
		return s.execCompare(h, in, *a, *h.reg(in.B))
	case bytecode.JumpEqK, bytecode.JumpLtK, bytecode.JumpLeK:
		return s.execCompare(h, in, *a, in.Constant())
	case bytecode.JumpGtK, bytecode.JumpGeK:
		return s.execCompare(h, in, in.Constant(), *a)

	case bytecode.ForPrep:
		return s.execForPrep(h, in)
	case bytecode.ForLoop:
		return s.execForLoop(h, in)
	case bytecode.ForInPrep:
		closing := *h.reg(in.A + 3)
		in.See(closing.Tag.Seen())
		h.startTraversal(in)
		return h.done(s.checkClosable(closing))
	case bytecode.ForIn:
		return s.execForIn(h, in)

	case bytecode.Call, bytecode.TailCall:
		if a.Tag == object.TagFunction && in.D&bytecode.OpenArgs == 0 && s.isPlainBuiltin(a.Closure()) {
			return s.execBuiltin(h, in, a.Closure())
		}
		n := s.gather(h.regs(int(in.A)+1, int(in.B)), in.D&bytecode.OpenArgs != 0)
		if s.profiling {
			s.profileCall(in, *a, s.transfer[:n])
		}
		if a.Tag == object.TagFunction && s.tryFastCall(a.Closure(), n) {
			return s.finish(s.top(), 1) // the function's use of the State may have moved the stack
		}
		if op == bytecode.TailCall {
			return s.tailCall(*a, n)
		}
		return s.beginCall(*a, n)
	case bytecode.Return:
		if in.See(feedback.Ran); in.D&object.LongReturn != 0 {
			s.checkContext()
		}
		return s.returnValues(s.gather(h.regs(int(in.A), int(in.B)), in.D&bytecode.OpenArgs != 0))
	case bytecode.VarArg:
		in.SeeCount(int(h.count))
		if in.D&bytecode.OpenResults != 0 {
			s.ChargeWork(int(h.count) * object.ValueSize)
			s.open = int(s.Return(h.varArgs()...))
		} else {
			copyPadded(h.regs(int(in.A), int(in.C)), h.varArgs())
		}
	case bytecode.GetVarArg:
		return h.produce(in, varArgAt(h.varArgs(), *h.reg(in.B)), run)
	case bytecode.LoadUnpacker:
		*a = Unpacker.Value()
	case bytecode.Undefined:
		if !a.IsNil() {
			return s.fail(s.runtimeError("global '%s' already defined", h.key(in).Str().Text()))
		}
	case bytecode.ArgCount:
		*a = object.Int(int64(h.count))
	case bytecode.Closure:
		*a = s.newClosure(h, h.proto().Protos[in.D])
	case bytecode.Tbc:
		in.See(a.Tag.Seen())
		return h.done(s.checkClosable(*a))
	case bytecode.Close:
		v := *a
		in.See(v.Tag.Seen())
		if *a = object.Nil; v.Truthy() && in.D&bytecode.OpenArgs != 0 {
			return s.close(v, s.open)
		} else if v.Truthy() {
			return s.close(v, -1)
		}

	default:
		return s.execArith(h, in)
	}
	return h.advance()
}

// isPlainBuiltin reports whether c is a builtin that can be called at once, with
// the arguments of any instruction.
func (s *State) isPlainBuiltin(c *object.Closure) bool {
	const room = object.FrameHeader + 256*object.ValueSize + object.FrameFooter
	return c.Proto().IsBuiltin && c.Proto() != &hostFunction.Proto && s.Ctx.Fuel > 0 && s.thread.HookMask == 0 && s.Ctx.TraceMask == 0 && s.Ctx.SP >= s.Ctx.StackLimit+room
}

// execBuiltin is the short way to a builtin and back, which copies the arguments
// once and does not go through dispatch.
func (s *State) execBuiltin(h *header, in *object.Instr, c *object.Closure) action {
	args := h.regs(int(in.A)+1, int(in.B))
	if s.profiling {
		s.profileCall(in, c.Value(), args)
	}
	s.Ctx.Fuel--
	base := s.push(heap.AddressOf(c), 0, object.FrameHeader+uintptr(len(args))*object.ValueSize+object.FrameFooter, len(args)).base()
	for i, v := range args {
		*object.ValueAt(base, i) = v
	}
	roots := len(s.roots)
	next := s.afterBuiltin(builtinOf(c.Proto()).Run(s), roots)
	if next != deliver || s.native {
		return next
	}
	// The builtin may have moved the stack, or switched to another.
	if h = s.top(); s.Ctx.Count != 1 || *returnAddress(s.Ctx.SP) != s.Ctx.Stubs.Return || h.instr() != in ||
		in.Op != bytecode.Call || in.C != 1 || in.D != 0 || s.thread.HookMask != 0 || s.Ctx.TraceMask != 0 {
		return deliver
	}
	in.SeeCount(1)
	return h.produce(in, s.transfer[0], run)
}

// gather puts values in the transfer area, in front of the open values if open is
// set, and returns how many there are in all.
func (s *State) gather(values []Value, open bool) int {
	n := len(values)
	if open {
		if n += s.open; len(values) > 0 {
			s.ChargeWork(n * object.ValueSize)
			list := s.Results(n)
			copy(list[len(values):], list)
		}
	}
	//lint:ignore S1001 the list is short, and copy would be a call
	for i, v := range values {
		s.transfer[i] = v
	}
	return n
}

// tailCall replaces the running frame with a call of f. A builtin is called on top
// of it instead, so that its errors have a position.
func (s *State) tailCall(f Value, n int) action {
	next := s.beginCall(f, n)
	if next == call && !heap.At[object.Closure](s.Ctx.Callee).Proto().IsBuiltin {
		s.Ctx.Count |= abi.TailCall | uint64(s.top().replaced+1)<<abi.ReplacedShift
		s.pop()
	}
	return next
}

// finish completes the instruction of h, whose call has returned n results. That
// is also all that lazy deoptimization needs.
func (s *State) finish(h *header, n int) action {
	in, results := h.instr(), s.transfer[:n]
	if s.thread.HookMask != 0 || s.Ctx.TraceMask != 0 {
		h.state = int32(h.proto().PC(h.pc)) + 1
	}
	switch op := in.Op; {
	case op == bytecode.Call:
		in.SeeCount(n)
		in.See(First(results).Tag.Seen())
		s.open = n
		copyPadded(h.regs(int(in.A), int(in.C)), results)
	case op == bytecode.TailCall:
		in.SeeCount(n)
		in.See(First(results).Tag.Seen())
		return s.returnValues(n)
	case op == bytecode.ForIn:
		*h.reg(in.A + 4) = object.Int(int64(object.NoCursor))
		return h.iterate(in, results)
	case op == bytecode.Close:
		s.open = n
	case op == bytecode.ForInPrep:
		h.startTraversal(in)
	case op == bytecode.Tbc || op == bytecode.SetList || op == bytecode.SetListOpen ||
		op.Kind() == bytecode.TableSet:
	case op.Kind() == bytecode.Comparison:
		return h.branch(in, First(results).Truthy())
	case op == bytecode.Len || op == bytecode.Concat:
		*h.reg(in.A) = First(results)
	default:
		return h.produce(in, First(results), run)
	}
	return h.advance()
}

func (s *State) execArith(h *header, in *object.Instr) action {
	a := *h.reg(in.B)
	b := a
	switch {
	case in.Op.ReadsC():
		b = *h.reg(in.C)
	case in.Op.HasLiteral() && in.C != 0:
		a = in.Constant()
	case in.Op.HasLiteral():
		b = in.Constant()
	}
	e := eventFor(in.Op, a, b)
	if s.profiling {
		s.profileOperator(in, e, a, b)
	}
	v, next := s.arith(e, a, b)
	if next == run {
		if *h.reg(in.A) = v; in.Op.IsArithmetic51() {
			in.See(rangeSeen(e, a, b, v))
		} else if (e == object.EventMod || e == object.EventIDiv) && a.Tag == object.TagInt && a.Int() < 0 {
			in.See(feedback.Wide)
		}
	}
	return h.done(next)
}

func (s *State) execCompare(h *header, in *object.Instr, a, b Value) action {
	e := EventOf(in.Op)
	v, next := s.compare(e, a, b)
	switch {
	case !s.profiling:
	case e != object.EventEq:
		s.profileOperator(in, e, a, b)
	case next == call && a.Tag == b.Tag:
		s.profileHandler(in, e, a, b)
		fallthrough
	default:
		in.See(a.Tag.Seen() | b.Tag.Seen())
		if a.Tag == object.TagTable && b.Tag == object.TagTable && a.Table().Meta|b.Table().Meta != 0 {
			in.See(feedback.Absent)
		}
	}
	if next != run {
		return next
	}
	return h.branch(in, v.Truthy())
}
