package vm

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

func (s *State) loopBack(h *header, in *object.Instr) action {
	h.pc += uintptr(in.D)
	if s.Ctx.Fuel--; s.Ctx.Fuel < s.samplePoint || feedback.Seen(in.Seen.Load())&feedback.NestEntry != 0 {
		return s.afterBackEdge(in)
	}
	return run
}

// A ForPrep records the types of its start and limit as an operator does, and the
// tag of its step.
func (s *State) execForPrep(h *header, in *object.Instr) action {
	r := h.regs(int(in.A), 4)
	seen := feedback.Unusual
	if r[0].IsNumber() && r[1].IsNumber() && r[2].IsNumber() {
		seen = feedback.IntInt << (2*(r[0].Tag-object.TagInt) + r[1].Tag - object.TagInt)
	}
	in.See(seen | r[2].Tag.Seen())
	prepare := (*State).prepareLoop
	if in.B != 0 {
		prepare = (*State).prepareLoop51
	}
	enters, next := prepare(s, r)
	if next != run {
		return next
	}
	if !enters {
		in.See(feedback.Taken)
		h.pc += uintptr(in.D)
		return run
	}
	in.See(feedback.NotTaken)
	r[3] = r[0]
	return h.advance()
}

func (s *State) execForLoop(h *header, in *object.Instr) action {
	r := h.regs(int(in.A), 4)
	if r[2].Tag == object.TagInt {
		if in.See(feedback.IntInt); r[0].Bits == r[1].Bits {
			return h.advance()
		}
		r[0].Bits += r[2].Bits
	} else {
		in.See(feedback.FloatFloat)
		next, limit := r[0].Float()+r[2].Float(), r[1].Float()
		if up := r[2].Float() > 0; up && !(next <= limit) || !up && !(limit <= next) {
			return h.advance()
		}
		r[0] = object.Float(next)
	}
	r[3] = r[0]
	return s.loopBack(h, in)
}

// startTraversal sets the cursor of the ForInPrep in.
func (h *header) startTraversal(in *object.Instr) {
	cursor := object.NoCursor
	if h.reg(in.A + 2).IsNil() {
		cursor = 0
	}
	*h.reg(in.A + 4) = object.Int(int64(cursor))
}

// execForIn runs the iterators of ipairs and pairs in place. That costs the same
// step as their call.
func (s *State) execForIn(h *header, in *object.Instr) action {
	r := h.regs(int(in.A), 5)
	if r[1].Tag == object.TagTable && s.thread.HookMask == 0 {
		t := r[1].Table()
		if cursor := object.Cursor(r[4].Int()); r[0] == NextPair.Value() && cursor != object.NoCursor && t.Flags&object.Forwards == 0 {
			key, v, after := s.advance(t, cursor)
			if after <= object.SlotCursor {
				in.See(feedback.NextArray)
			}
			if after != cursor+1 || after > object.SlotCursor {
				in.See(feedback.NextOther)
			}
			s.spend(1)
			r[4] = object.Int(int64(after))
			return h.iterate(in, []Value{key, v})
		}
		if r[0] == NextItem.Value() && r[2].Tag == object.TagInt {
			i := r[2].Int() + 1
			if v := t.GetInt(i); !v.IsNil() || s.Handler(t.Meta, object.EventIndex).IsNil() {
				if in.See(feedback.ByIndex | itemFeedback(t)); t.Meta != 0 {
					in.See(feedback.WithMeta)
				}
				s.spend(1)
				if v.IsNil() {
					return h.iterate(in, nil)
				}
				return h.iterate(in, []Value{object.Int(i), v})
			}
		}
	}
	if s.profiling {
		in.See(feedback.ByCall)
		if r[0] == NextItem.Value() {
			s.profileView(in, r[1], object.Int(r[2].Int()+1), object.EventIndex)
		} else {
			s.profileClass(in, r[1])
		}
		s.profileCall(in, r[0], r[1:3])
	}
	return s.beginHandler(r[0], r[1], r[2])
}

// iterate ends a ForIn whose iterator gave results. It records the type of the second.
func (h *header) iterate(in *object.Instr, results []Value) action {
	if First(results).IsNil() {
		in.See(feedback.Taken)
		h.pc += uintptr(in.D)
		return run
	}
	in.See(feedback.NotTaken | First(results[1:]).Tag.Seen())
	copyPadded(h.regs(int(in.A)+5, int(in.C)), results)
	*h.reg(in.A + 2) = results[0]
	return h.advance()
}
