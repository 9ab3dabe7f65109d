package build

import (
	"encoding/binary"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An inlined pcall costs nothing: its frame exists only in the stack maps, where unwinding finds
// it. If it has caught an error before, there are two more ways out of what it calls. Both are like
// a return of false and the error, through all the frames that were inlined above it.
//
//	pcall(function()
//	  if x then error(t) end    jump done(false, t)             t may stay virtual
//	  return g()                v5 = call g                     its stack map has LandingPad
//	end)                        branch eq v5, Thrown -> pad
//	                      pad:  jump done(false, transfer[0])

// pcall builds pcall and xpcall.
func (b *builder) pcall(fn val, args list) {
	// A __close must not see the frames that the error has ended, which takes a deoptimization.
	if b.saw(feedback.ClosesOnError) {
		b.takeGeneric()
		return
	}
	var kept []val
	own := 1
	if fn.proto == &vm.Xpcall.Proto {
		own = 2
		kept = []val{b.nilVal(), b.materialize(b.expect(args.vals[1], object.TagFunction))}
	}
	passed := args.from(own)
	if own == 2 && b.lua51() {
		passed = list{}
	}
	b.dispatch(args.vals[0], passed, &b.lua().cache().Protected, false, func(callee val, args list) {
		// The frame is pushed after the checks of dispatch, which must be able to start the
		// call of pcall over.
		f := b.pushBuiltin(fn, kept...)
		f.catches = b.saw(feedback.Catches)
		b.invoke(callee, args, func(results list) {
			b.popFrame(f)
			b.finish(results.after(b.literal(object.True)))
		})
	})
}

// catcher returns the innermost pcall or xpcall if that catches in machine code, and otherwise nil.
func (b *builder) catcher() *activation {
	for f := b.st.frame; f != nil; f = f.caller {
		if f.catches {
			return f
		} else if f.proto == &vm.Pcall.Proto || f.proto == &vm.Xpcall.Proto {
			break
		}
	}
	return nil
}

// landsAfterHandler reports whether a message handler would run between an error and its landing pad.
// A leaf is then no leaf, as the handler could move what virtual views point to.
func (b *builder) landsAfterHandler() bool {
	f := b.catcher()
	return f != nil && f.proto == &vm.Xpcall.Proto
}

// landingPad must follow a call before anything uses its count.
func (b *builder) landingPad(call *ir.Value) {
	f := b.catcher()
	if f == nil || b.dead() {
		return
	}
	call.State.Map.LandingPad = true
	b.when(ir.Eq, call, b.int(abi.Thrown), cold, func() {
		b.clobber(allMemory)
		results := list{vals: []val{b.literal(object.False), b.loadValue(b.transfer(), nil, 0, untracked)}}
		b.popFrame(f)
		b.checkInvalidated(results)
		b.checkBreakpoints(b.st.frame.breakpointBits())
		b.checkFuel()
		b.finish(results)
	})
}

// throw builds a call of error.
func (b *builder) throw(fn val, args list) {
	f := b.catcher()
	position, known := b.errorPosition(args)
	if f == nil || f.proto != &vm.Pcall.Proto || !known || b.mustCloseAbove(f) {
		// The call does not return, so its path joins no other.
		b.callOut(fn, args, func(list) { b.deopt(feedback.General) })
		return
	}
	catch := func(err val) {
		if !b.dead() {
			b.st.steps++
			b.popFrame(f)
			b.finish(list{vals: []val{b.literal(object.False), err}})
		}
	}
	b.check(ir.Eq, b.load(b.f.Context(), ctxDebugged), b.int(0), feedback.Domain)
	if position == nil {
		b.check(ir.Ne, args.vals[0].tag, b.tagConst(object.TagNil), feedback.Domain)
		catch(args.vals[0])
		return
	}
	b.switchArg(args.vals, 0, object.TagString.Set()|object.TagTable.Set()|object.TagUserdata.Set(), func(v val, tag object.Tag) {
		if tag == object.TagString {
			v = b.prefixed(position, b.materialize(v))
		}
		catch(v)
	})
}

// errorPosition returns what error, called with args, puts before a string, if the inlined frames tell.
// It is nil if error leaves a string alone.
func (b *builder) errorPosition(args list) (position []byte, known bool) {
	if !args.isFixed() || len(args.vals) == 0 {
		return nil, false
	}
	level := int64(1)
	if len(args.vals) > 1 {
		v := b.refine(args.vals[1])
		if !b.is(v, object.TagInt) {
			return nil, false
		}
		if level, known = b.constant(v.bits); !known || level <= 0 {
			return nil, known
		}
	}
	f := b.st.frame
	for ; level > 1 && f != nil && !f.proto.Hidden && f.caller == f.inlinedFrom; level-- {
		f = f.caller
	}
	if level > 1 || f == nil || f.proto.Hidden {
		return nil, false
	}
	if at := (stackmap.Position{Proto: f.proto, PC: f.pc}); at.Line() > 0 {
		return vm.AppendPosition(nil, at), true
	}
	return []byte{}, true
}

// mustCloseAbove reports whether a frame that was inlined above the catcher may have a value to close.
func (b *builder) mustCloseAbove(catcher *activation) bool {
	for f, regs := b.st.frame, b.st.regs; f != catcher; f, regs = f.caller, f.callerRegs {
		for i := 0; f.proto.HasClosing && i < len(f.proto.Source.Variables); i++ {
			if v := &f.proto.Source.Variables[i]; v.Closes() && v.InScope(f.pc) && regs[v.Reg].tag != nil && !b.is(regs[v.Reg], object.TagNil) {
				return true
			}
		}
	}
	return false
}

// prefixed returns the string s with a constant text before it.
func (b *builder) prefixed(prefix []byte, s val) val {
	n := int64(len(prefix))
	total := b.add(b.stringLen(s), n)
	if b.check(ir.BelowEq, total, b.int(object.LongString), feedback.Domain); b.dead() {
		return s
	}
	return b.newString(total, func(to *ir.Value) {
		padded := append(prefix[:n:n], make([]byte, 8)...)
		for offset := int64(0); offset < n; offset += 8 {
			b.init(to, word.plus(offset), b.int(int64(binary.LittleEndian.Uint64(padded[offset:]))))
		}
		b.copyBytes(b.add(to, n), b.add(s.bits, int64(object.StringData)), b.stringLen(s))
	})
}
