package vm

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

func reg(base uintptr, r uint8) *Value { return heap.At[Value](base + uintptr(r)*object.ValueSize) }

// frameOf returns the frame whose registers are at base.
func frameOf(base uintptr) *header { return heap.At[header](base - object.FrameHeader) }

const (
	tagInt, tagFloat, tagTable = object.TagInt, object.TagFloat, object.TagTable
	needsBarrier               = object.Scanned | object.InSnapshot | object.Recorded
	// fastLinks is how many tables of a chain of __index fastPath looks at, as it charges no work.
	fastLinks = 64
)

// fastPath runs instructions for as long as they are the common case, and stops
// before the first that is not. It calls nothing, so Go keeps its variables in
// registers. It must stay under the size at which Go stops inlining into it.
func (s *State) fastPath() {
	base := s.Ctx.SP + object.FrameHeader
	pc := frameOf(base).pc
	for {
		in := object.InstrAt(pc)
		var x, y Value
		var f, g float64
		var seen feedback.Seen
		var holds bool
		switch in.Op {
		case bytecode.Move:
			x = *reg(base, in.B)
			goto result
		case bytecode.LoadK:
			x = in.Constant()
			goto result
		case bytecode.LoadNil:
			if in.B == 1 {
				goto result
			}
		case bytecode.Not:
			x = object.Bool(!reg(base, in.B).Truthy())
			goto result
		case bytecode.GetBox:
			x = reg(base, in.B).Box().Value
			goto loaded
		case bytecode.GetUpval:
			x = frameOf(base).function().Box(int(in.B)).Value
			goto loaded
		case bytecode.SetBox:
			x = *reg(base, in.B)
			goto setBox
		case bytecode.SetUpval:
			x = frameOf(base).function().Box(int(in.B)).Ref()
			goto setBox
		case bytecode.Len:
			if x = *reg(base, in.B); x.Tag == tagTable && x.Table().Meta == 0 {
				in.See(tagTable.Seen())
				x = object.Int(int64(x.Table().Len))
				goto result
			}

		case bytecode.GetGlobal:
			x = frameOf(base).function().Box(int(in.B)).Value
			goto getField
		case bytecode.GetField:
			x = *reg(base, in.B)
			goto getField
		case bytecode.Self:
			x = *reg(base, in.B)
			*reg(base, in.A+1) = x
			goto getField
		case bytecode.SetField:
			x = *reg(base, in.B)
			goto setField
		case bytecode.SetGlobal:
			x = frameOf(base).function().Box(int(in.B)).Value
			goto setField
		case bytecode.GetInt:
			y = object.Int(int64(in.D))
			goto getItem
		case bytecode.GetIndex:
			y = *reg(base, in.C)
			goto getItem
		case bytecode.SetInt:
			y = object.Int(int64(in.D))
			goto setItem
		case bytecode.SetIndex:
			y = *reg(base, in.C)
			goto setItem

		case bytecode.Add:
			y = *reg(base, in.C)
			goto add
		case bytecode.AddK:
			y = in.Constant()
			goto add
		case bytecode.Sub:
			y = *reg(base, in.C)
			goto sub
		case bytecode.SubK:
			y = in.Constant()
			goto sub
		case bytecode.Mul:
			y = *reg(base, in.C)
			goto mul
		case bytecode.MulK:
			y = in.Constant()
			goto mul
		case bytecode.Div:
			x, y = *reg(base, in.B), *reg(base, in.C)
			goto mixed
		case bytecode.DivK:
			x, y = *reg(base, in.B), in.Constant()
			goto mixed
		case bytecode.Mod, bytecode.IDiv, bytecode.BAnd, bytecode.BOr, bytecode.BXor, bytecode.Shl, bytecode.Shr:
			y = *reg(base, in.C)
			goto integer
		case bytecode.ModK, bytecode.IDivK, bytecode.BAndK, bytecode.BOrK, bytecode.BXorK, bytecode.ShlK, bytecode.ShrK:
			y = in.Constant()
			goto integer

		case bytecode.Add51, bytecode.Sub51, bytecode.Mul51, bytecode.Mod51:
			y = *reg(base, in.C)
			goto arith51
		case bytecode.AddK51, bytecode.SubK51, bytecode.MulK51, bytecode.ModK51:
			y = in.Constant()
			goto arith51

		case bytecode.Jump:
			pc += uintptr(in.D)
			continue
		case bytecode.JumpIf:
			holds = reg(base, in.A).Truthy()
			goto branch
		case bytecode.JumpEq:
			y = *reg(base, in.B)
			goto equal
		case bytecode.JumpEqK:
			y = in.Constant()
			goto equal
		case bytecode.JumpLt:
			x, y = *reg(base, in.A), *reg(base, in.B)
			goto less
		case bytecode.JumpLtK:
			x, y = *reg(base, in.A), in.Constant()
			goto less
		case bytecode.JumpGtK:
			y, x = *reg(base, in.A), in.Constant()
			goto less
		case bytecode.JumpLe:
			x, y = *reg(base, in.A), *reg(base, in.B)
			goto lessEqual
		case bytecode.JumpLeK:
			x, y = *reg(base, in.A), in.Constant()
			goto lessEqual
		case bytecode.JumpGeK:
			y, x = *reg(base, in.A), in.Constant()
			goto lessEqual

		case bytecode.Loop:
			if s.Ctx.Fuel > s.samplePoint {
				s.Ctx.Fuel--
				pc += uintptr(in.D)
				continue
			}
		case bytecode.ForPrep:
			if r := heap.At[[4]Value](base + uintptr(in.A)*object.ValueSize); r[0].Tag == tagInt && r[1].Tag == tagInt &&
				r[2] == object.Int(1) && r[0].Int() <= r[1].Int() {
				in.See(feedback.IntInt | tagInt.Seen() | feedback.NotTaken)
				r[3] = r[0]
				goto next
			}
		case bytecode.ForLoop:
			if r := heap.At[[4]Value](base + uintptr(in.A)*object.ValueSize); r[2].Tag == tagInt && s.Ctx.Fuel > s.samplePoint {
				in.See(feedback.IntInt)
				if r[0].Bits == r[1].Bits {
					goto next
				}
				r[0].Bits += r[2].Bits
				r[3] = object.Int(r[0].Int())
				s.Ctx.Fuel--
				pc += uintptr(in.D)
				continue
			}
		case bytecode.ForIn:
			r := heap.At[[7]Value](base + uintptr(in.A)*object.ValueSize)
			if r[0].Bits == uint64(NextItem.address()) && r[0].Tag == object.TagFunction && r[1].Tag == tagTable &&
				r[2].Tag == tagInt && in.C == 2 && r[2].Bits < uint64(r[1].Table().Len) {
				if x = r[1].Table().Item(int(r[2].Bits)); !x.IsNil() {
					in.See(feedback.ByIndex | feedback.NotTaken | x.Tag.Seen())
					r[2].Bits++
					r[5], r[6] = object.Int(r[2].Int()), x
					s.Ctx.Fuel--
					goto next
				}
			}

		case bytecode.Call, bytecode.TailCall:
			if x = *reg(base, in.A); x.Tag != object.TagFunction {
				break
			}
			p := x.Closure().Proto()
			to, replaced := base-p.FrameSize, uint16(0)
			if in.Op == bytecode.TailCall {
				to, replaced = to+uintptr(frameOf(base).size), frameOf(base).replaced+1
			}
			if !p.IsLinked() || p.IsVararg || s.Ctx.Fuel <= s.samplePoint || to-object.FrameHeader < s.Ctx.StackLimit ||
				s.profiling && (in.Word.Load() != uint64(heap.AddressOf(p)) || p.Entry.Load() != s.plainEntry) ||
				s.Ctx.TraceMask != 0 && (in.Op == bytecode.TailCall || s.Ctx.TraceMask&p.BreakpointBit.Load() != 0) {
				break
			}
			s.Ctx.Fuel--
			frameOf(base).pc = pc
			if in.Op == bytecode.Call && in.D&bytecode.OpenArgs == 0 && in.B >= p.Params {
				for i := range p.Params {
					*reg(to, i) = *reg(base, in.A+1+i)
				}
			} else {
				// The frames of a tail call overlap, so the arguments go by the transfer
				// area, in whose first places the open values are.
				n := int(in.B)
				if in.D&bytecode.OpenArgs != 0 {
					n += s.open
					for i := p.Params; i > in.B; i-- {
						*reg(s.Ctx.Transfer, i-1) = *reg(s.Ctx.Transfer, i-1-in.B)
					}
				}
				for i := range in.B {
					*reg(s.Ctx.Transfer, i) = *reg(base, in.A+1+i)
				}
				for i := range p.Params {
					if *reg(to, i) = *reg(s.Ctx.Transfer, i); int(i) >= n {
						*reg(to, i) = Value{}
					}
				}
			}
			h := frameOf(to)
			h.closure, h.size, h.count, h.tail, h.paused, h.state = uintptr(x.Bits), uint32(p.FrameSize), 0, in.Op == bytecode.TailCall, false, 0
			h.replaced = replaced
			*returnAddress(to - object.FrameHeader) = s.Ctx.Stubs.Return
			base, pc = to, p.Start
			continue
		case bytecode.Return:
			to := base + uintptr(frameOf(base).size)
			if in.D != 0 || *returnAddress(to - object.FrameHeader) != s.Ctx.Stubs.Return || frameOf(to).pc == 0 {
				break
			}
			caller := frameOf(to).instr()
			if caller.Op != bytecode.Call || caller.C > in.B ||
				s.Ctx.TraceMask != 0 && s.Ctx.TraceMask&(frameOf(to).proto().BreakpointBit.Load()|traceOuter) != 0 {
				break
			}
			if caller.D&bytecode.OpenResults != 0 {
				if in.B != 1 || caller.Aux.Load() != 2 { // the Count of one value
					break
				}
				caller.See(reg(base, in.A).Tag.Seen())
				*reg(s.Ctx.Transfer, 0), s.open = *reg(base, in.A), 1
			} else if caller.C > 0 {
				caller.See(reg(base, in.A).Tag.Seen())
			}
			for i := range caller.C {
				*reg(to, caller.A+i) = *reg(base, in.A+i)
			}
			base, pc = to, frameOf(to).pc+object.InstrSize
			continue
		}
	stop:
		s.Ctx.SP, frameOf(base).pc = base-object.FrameHeader, pc
		return

	setBox:
		if x.Box().Flags&needsBarrier != 0 {
			goto stop
		}
		x.Box().Value = *reg(base, in.A)
		goto next
	getField:
		if cache := object.FieldCache(in.Word.Load()); x.Tag == tagTable && x.Table().Shape == cache.Shape() && !cache.IsMethodCache() {
			if y = *heap.At[Value](x.Table().Slots + cache.Offset()); !y.IsNil() {
				x = y
				goto loaded
			}
		}
		{
			var path object.PathHash
			var meta uintptr
			key := frameOf(base).key(in).Str()
			if x.Tag == object.TagString {
				path, meta = object.StringPathHash, s.Ctx.StringMeta
			} else if x.Tag != tagTable {
				goto stop
			}
			for range fastLinks {
				if x.Tag == tagTable {
					t := x.Table()
					e, ok := s.Megamorphic.Probe(t.Shape, key)
					if !ok {
						goto stop
					}
					if path, meta, x = path.Then(t.Shape), t.Meta, (Value{}); e.Next == object.KeyPresent {
						x = *heap.At[Value](t.Slots + uintptr(e.Offset))
					}
				} else if x = (Value{}); meta == 0 {
					goto stop
				}
				if x.IsNil() {
					shape := object.NoShape
					if m := heap.At[object.Table](meta); m != nil {
						if shape = m.Shape; s.Shapes.At(shape).Events[object.EventIndex] != 0 {
							x = *reg(m.Slots, s.Shapes.At(shape).Events[object.EventIndex]-1)
						} else if shape&object.Hashed != 0 {
							goto stop
						}
					}
					if x.Tag == tagTable {
						path = path.Then(shape)
						continue
					} else if !x.IsNil() || path == object.StringPathHash {
						goto stop
					}
					path = path.Then(shape)
				}
				if in.HasPath(path) {
					goto loaded
				}
				break
			}
		}
		goto stop
	setField:
		if y = *reg(base, in.A); x.Tag == tagTable && x.Table().Flags&needsBarrier == 0 {
			t, cache := x.Table(), object.FieldCache(in.Word.Load())
			if t.Shape == cache.Shape() && cache.Unguarded().Has(y.Tag) {
				if slot := heap.At[Value](t.Slots + cache.Offset()); !slot.IsNil() {
					in.See(y.Tag.Seen())
					*slot = y
					goto next
				}
			}
			e, ok := s.Megamorphic.Probe(t.Shape, frameOf(base).key(in).Str())
			if !ok || !e.Unguarded.Has(y.Tag) {
				goto stop
			}
			slot, path := t.Slots+uintptr(e.Offset), object.PathHash(t.Shape)
			if e.Next != object.KeyPresent || heap.At[Value](slot).IsNil() {
				shape := object.NoShape
				if t.Meta != 0 {
					if shape = t.Metatable().Shape; shape&object.Hashed != 0 || s.Shapes.At(shape).Events[object.EventNewIndex] != 0 {
						goto stop
					}
				}
				if path = path.Then(shape); y.IsNil() || uint8(e.Offset/object.ValueSize) == t.SlotCap {
					goto stop
				}
			}
			if in.HasPath(path) {
				if in.See(y.Tag.Seen()); e.Next != object.KeyPresent {
					t.Shape = e.Next
				}
				*heap.At[Value](slot) = y
				goto next
			}
		}
		goto stop
	getItem:
		if x = *reg(base, in.B); x.Tag == tagTable && y.Tag == tagInt && y.Bits-1 < uint64(x.Table().Len) {
			if x = x.Table().Item(int(y.Bits - 1)); !x.IsNil() {
				in.See(feedback.ArrayKey | x.Tag.Seen())
				goto result
			}
		}
		goto stop
	setItem:
		if x = *reg(base, in.B); x.Tag == tagTable && y.Tag == tagInt && x.Table().Flags&needsBarrier == 0 {
			t, i, v := x.Table(), y.Bits-1, *reg(base, in.A)
			if v.IsNil() {
				goto stop
			} else if i < uint64(t.Len) && !t.Item(int(i)).IsNil() {
				seen = feedback.ArrayKey
				t.SetItem(int(i), v)
			} else if i == uint64(t.Len) && t.Len < t.AppendLimit && t.Meta == 0 {
				seen = feedback.AppendKey | feedback.Absent
				t.Push(v)
			} else {
				goto stop
			}
			in.See(seen | v.Tag.Seen())
			goto next
		}
		goto stop

	arith51:
		if x = *reg(base, in.B); x.Tag == tagInt && y.Tag == tagInt {
			switch events[in.Op] {
			case object.EventAdd:
				x.Bits += y.Bits
			case object.EventSub:
				x.Bits -= y.Bits
			case object.EventMul:
				if x.Bits|y.Bits > MaxNarrowFactor {
					goto stop
				}
				x.Bits *= y.Bits
				goto intResult
			default:
				if x.Int() < 0 || y.Int() <= 0 {
					goto stop
				}
				x.Bits %= y.Bits
				goto intResult
			}
			if x.Bits <= MaxNarrowSum {
				goto intResult
			} else if x.Bits+(number.SafeBound-1) > 2*(number.SafeBound-1) {
				goto stop
			}
			in.See(feedback.Wide)
			goto intResult
		} else if events[in.Op] == object.EventMod {
			goto stop
		}
		goto mixed
	add:
		if x = *reg(base, in.B); x.Tag == tagInt && y.Tag == tagInt {
			x.Bits += y.Bits
			goto intResult
		} else if x.Tag == tagFloat && y.Tag == tagFloat {
			f = x.Float() + y.Float()
			goto floatResult
		}
		goto mixed
	sub:
		if x = *reg(base, in.B); x.Tag == tagInt && y.Tag == tagInt {
			x.Bits -= y.Bits
			goto intResult
		} else if x.Tag == tagFloat && y.Tag == tagFloat {
			f = x.Float() - y.Float()
			goto floatResult
		}
		goto mixed
	mul:
		if x = *reg(base, in.B); x.Tag == tagInt && y.Tag == tagInt {
			x.Bits *= y.Bits
			goto intResult
		} else if x.Tag == tagFloat && y.Tag == tagFloat {
			f = x.Float() * y.Float()
			goto floatResult
		}
	mixed:
		if !x.IsNumber() || !y.IsNumber() {
			goto stop
		}
		f, g = x.AsFloat(), y.AsFloat()
		if in.C != 0 && (in.Op == bytecode.AddK || in.Op == bytecode.MulK || in.Op == bytecode.AddK51 || in.Op == bytecode.MulK51) {
			x, y = y, x
		}
		in.See(feedback.IntInt << ((2*(x.Tag-tagInt) + y.Tag - tagInt) & 3))
		switch in.Op {
		case bytecode.Div, bytecode.DivK:
			f /= g
		case bytecode.Mul, bytecode.MulK, bytecode.Mul51, bytecode.MulK51:
			f *= g
		case bytecode.Add, bytecode.AddK, bytecode.Add51, bytecode.AddK51:
			f += g
		case bytecode.SubK:
			f += 0 - g // which differs from f - g only for AddsZero
		default:
			f -= g
		}
		x = Value{Bits: math.Float64bits(f), Tag: tagFloat}
		goto result
	integer:
		if x = *reg(base, in.B); x.Tag != tagInt || y.Tag != tagInt {
			goto stop
		}
		switch in.Op {
		case bytecode.BAnd, bytecode.BAndK:
			x.Bits &= y.Bits
		case bytecode.BOr, bytecode.BOrK:
			x.Bits |= y.Bits
		case bytecode.BXor, bytecode.BXorK:
			x.Bits ^= y.Bits
		default:
			if x.Int()|y.Int() < 0 && (y.Int() < 0 || in.Op != bytecode.Shl && in.Op != bytecode.ShlK && in.Op != bytecode.Shr && in.Op != bytecode.ShrK) {
				goto stop
			}
			switch op := in.Op; {
			case op == bytecode.Shl || op == bytecode.ShlK:
				x.Bits <<= y.Bits
			case op == bytecode.Shr || op == bytecode.ShrK:
				x.Bits >>= y.Bits
			case y.Bits == 0:
				goto stop
			case op == bytecode.Mod || op == bytecode.ModK:
				x.Bits %= y.Bits
			default:
				x.Bits /= y.Bits
			}
		}
	intResult:
		in.See(feedback.IntInt)
		goto result
	floatResult:
		in.See(feedback.FloatFloat)
		x.Bits = math.Float64bits(f)
		goto result

	equal:
		x = *reg(base, in.A)
		seen = x.Tag.Seen() | y.Tag.Seen()
		if x.Tag == y.Tag && (x.Tag <= tagInt || x.Tag == object.TagString && x.Bits == y.Bits) {
			holds = x.Bits == y.Bits
			goto branch
		} else if x.Tag != y.Tag && (min(x.Tag, y.Tag) <= object.TagTrue || x.Tag+y.Tag != tagInt+tagFloat && max(x.Tag, y.Tag) != object.TagUserdata) {
			goto branch
		} else if x.Tag == tagTable && y.Tag == tagTable && x.Table().Meta|y.Table().Meta == 0 {
			holds = x.Bits == y.Bits
			goto branch
		} else if x.Tag == object.TagString && y.Tag == x.Tag && (x.Str().Len <= 8 || x.Str().Len != y.Str().Len) {
			holds = x.Str().EqualShort(y.Str())
			goto branch
		}
		goto stop
	less:
		if x.Tag == tagInt && y.Tag == tagInt {
			holds, seen = x.Int() < y.Int(), feedback.IntInt
			goto branch
		} else if x.Tag == tagFloat && y.Tag == tagFloat {
			holds, seen = x.Float() < y.Float(), feedback.FloatFloat
			goto branch
		}
		goto mixedOrder
	lessEqual:
		if x.Tag == tagInt && y.Tag == tagInt {
			holds, seen = x.Int() <= y.Int(), feedback.IntInt
			goto branch
		} else if x.Tag == tagFloat && y.Tag == tagFloat {
			holds, seen = x.Float() <= y.Float(), feedback.FloatFloat
			goto branch
		}
	mixedOrder:
		// Rounding an integer cannot change an order, only hide it.
		if !x.IsNumber() || !y.IsNumber() || x.AsFloat() == y.AsFloat() {
			goto stop
		}
		holds, seen = x.AsFloat() < y.AsFloat(), feedback.IntFloat
		if x.Tag == tagFloat {
			seen = feedback.FloatInt
		}
	branch:
		if holds == (in.C != 0) {
			in.See(seen | feedback.Taken)
			pc += uintptr(in.D)
			continue
		}
		in.See(seen | feedback.NotTaken)
		goto next

	loaded:
		in.See(x.Tag.Seen())
	result:
		*reg(base, in.A) = x
	next:
		pc += object.InstrSize
	}
}
