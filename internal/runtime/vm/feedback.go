package vm

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// The functions here record, before an instruction runs, what it is about to meet.

func record[T comparable](s *State, cache *feedback.Cache[T], v T) (added bool) {
	if s.Engine.TraceCache == nil {
		return cache.Record(v)
	}
	before := cache.Size()
	if added = cache.Record(v); cache.Size() != before {
		p := s.top().proto()
		s.Engine.TraceCache(stackmap.Position{Proto: p, PC: p.PC(s.top().pc)}, cache.Size())
	}
	return added
}

// recordPath is record for a path, whose shapes the site then keeps alive.
func (s *State) recordPath(site *object.InlineCache, path object.Path) (added bool) {
	if added = record(s, &site.Paths, path); added {
		for _, id := range path.Shapes[:path.Len] {
			site.Hold(s.Shapes.At(id))
		}
	}
	return added
}

// recordTarget is record for a function, whose chunk the cache then keeps alive.
func (s *State) recordTarget(site *object.InlineCache, cache *feedback.Cache[object.Target], t object.Target) {
	if u := t.Proto.Link().Unit; u == nil || !u.Adopted || u == s.top().proto().Unit || !cache.Megamorphic() && u.Retain() {
		if record(s, cache, t) {
			site.Hold(s.Shapes.At(t.Via))
		}
	} else {
		cache.Overflow()
	}
}

func (s *State) shapeAt(table uintptr) object.ShapeID {
	if table == 0 {
		return object.NoShape
	}
	return heap.At[object.Table](table).Shape
}

// profileIndex records an access to v with a computed or integer key.
func (s *State) profileIndex(in *object.Instr, v, key Value, e object.Event) {
	if v.Tag != object.TagTable {
		s.profileView(in, v, key, e)
		in.See(feedback.Unusual)
		return
	}
	t, seen, normal := v.Table(), feedback.OtherKey, key
	if key.Tag == object.TagFloat {
		in.See(feedback.FloatKey)
		if i, whole := number.ToInt(key.Float()); whole {
			normal = object.Int(i)
		}
	}
	switch i := uint64(normal.Int() - 1); {
	case key.Tag == object.TagString:
		if seen = feedback.StringKey | feedback.SlotKey; t.Hash != 0 {
			seen = feedback.StringKey | feedback.HashedKey
		}
	case normal.Tag == object.TagFloat:
		seen = feedback.SparseKey
	case normal.Tag != object.TagInt:
	case i < uint64(t.Len):
		seen = feedback.ArrayKey
	case i == uint64(t.Len):
		seen = feedback.AppendKey
	case normal.Int() == 0:
		seen = feedback.ZeroKey
	default:
		seen = feedback.SparseKey
	}
	if seen&(feedback.ArrayKey|feedback.AppendKey) != 0 {
		seen |= itemFeedback(t)
	}
	if handler, link := s.follow(v, key, e); link != linkFound {
		seen |= feedback.Absent
		if t.Meta != 0 {
			seen |= feedback.WithMeta
		}
		if link == linkCall {
			record(s, &in.Cache().Targets, object.Target{Proto: handler.Closure().Proto().Link()})
		} else if link == linkNext {
			seen |= feedback.Inherited
		}
	}
	in.See(seen)
}

func itemFeedback(t *object.Table) feedback.Seen {
	if t.Len > 0 && object.Tag(t.ItemTag) == object.Mixed {
		return feedback.MixedItems
	}
	return 0
}

func infinityFeedback(v Value) feedback.Seen {
	if v.Tag == object.TagFloat && math.IsInf(v.Float(), 0) {
		return feedback.Infinite
	}
	return 0
}

// isLongLoop reports whether the loop with the given back edge has many iterations to go, or has had many. It is
// asked at samples, so a loop counts as long if that is how it spends its time. Most that show no count are.
func (s *State) isLongLoop(p *object.Proto, loop *object.Instr) bool {
	const many = 10
	in := p.Source.Code[p.PC(heap.AddressOf(loop))]
	if in.Op == bytecode.ForLoop {
		r := s.top().regs(int(in.A), 3)
		return r[2].Tag == object.TagInt && r[2].Int() != 0 && uint64((r[1].Int()-r[0].Int())/r[2].Int()) >= many
	}
	if head := p.Source.Code[in.D]; head.Op == bytecode.ForIn {
		control := s.top().reg(head.A + 2)
		return control.Tag == object.TagInt && control.Int() >= many
	}
	return true
}

// profileOperator records the operands of arithmetic or a comparison, and the
// metamethod that they take.
func (s *State) profileOperator(in *object.Instr, e object.Event, a, b Value) {
	switch {
	case a.IsNumber() && b.IsNumber():
		in.See(feedback.IntInt<<(2*(a.Tag-object.TagInt)+b.Tag-object.TagInt) | infinityFeedback(a) | infinityFeedback(b))
	case a.Tag == object.TagString && b.Tag == object.TagString && (e == object.EventLt || e == object.EventLe):
		in.See(feedback.Strings)
	case !s.profileViewOperator(in, e, a, b):
		s.profileHandler(in, e, a, b)
	}
}

// profileViewOperator reports whether the operator calls the metamethod of a view, and if
// so records that and the types of the operands.
func (s *State) profileViewOperator(in *object.Instr, e object.Event, a, b Value) bool {
	v := a
	if a.IsNumber() && s.metaOf(a) == 0 {
		v = b
	}
	if c := object.ClassOf(v); c == nil || c.Events[e].Tag != object.TagFunction {
		return false
	}
	in.See(s.handlerSeen(e))
	s.profileClass(in, v)
	profileArgs(in.Cache(), a, b)
	return true
}

func (s *State) profileHandler(in *object.Instr, e object.Event, a, b Value) {
	operand := object.ShapeID(0)
	if a.IsNumber() && s.metaOf(a) == 0 {
		operand, a = 1, b
	}
	handler := s.Metamethod(a, e)
	seen := s.handlerSeen(e)
	if a.Tag != object.TagTable || handler.Tag != object.TagFunction ||
		seen == feedback.SharedMeta && (operand == 1 || b.Tag != object.TagTable || b.Table().Meta != a.Table().Meta) {
		in.See(feedback.Unusual)
		return
	}
	in.See(seen)
	s.recordPath(in.Cache(), object.Path{Len: 2, Shapes: [11]object.ShapeID{operand, s.shapeAt(a.Table().Meta)}})
	s.recordTarget(in.Cache(), &in.Cache().Targets, object.Target{Proto: handler.Closure().Proto()})
}

// profileCall records the callee f of a call with args.
func (s *State) profileCall(in *object.Instr, f Value, args []Value) {
	in.See(feedback.Ran)
	site := in.Cache()
	target, ok := s.targetOf(f)
	if !ok {
		in.See(feedback.Unusual)
		return
	}
	s.recordTarget(site, &site.Targets, target)
	if target.Via != object.NoShape {
		return
	}
	if p := target.Proto; p == &Pcall.Proto || p == &Xpcall.Proto {
		if inner, ok := s.targetOf(First(args)); ok {
			s.recordTarget(site, &site.Protected, inner)
		} else {
			site.Protected.Overflow()
		}
	} else if p.IsBuiltin {
		s.profileBuiltin(in, builtinOf(p), args)
		if x := First(args); x.Tag == object.TagFloat && math.Signbit(x.Float()) {
			in.See(feedback.Wide)
		}
	} else if in.Word.Load() == 0 && site.Targets.Total() >= uint32(s.Engine.BusyCalls()) {
		in.Word.Store(uint64(heap.AddressOf(p)))
	}
}

func (s *State) targetOf(f Value) (object.Target, bool) {
	var via object.ShapeID
	if f.Tag == object.TagTable {
		via, f = s.shapeAt(f.Table().Meta), s.Metamethod(f, object.EventCall)
	}
	if f.Tag != object.TagFunction {
		return object.Target{}, false
	}
	return object.Target{Proto: f.Closure().Proto(), Via: via}, true
}

// profileBuiltin records what the optimizer chooses a builtin's inline form by.
func (s *State) profileBuiltin(in *object.Instr, b *Builtin, args []Value) {
	site := in.Cache()
	if first := First(args); first.Tag == object.TagTable && first.Table().Meta != 0 {
		in.See(feedback.WithMeta)
	}
	profileArgs(site, args...)
	if len(args) == 2 && args[1].Tag == object.TagTable && b.Intrinsic == IntrinsicSetMetatable {
		s.recordPath(site, object.Path{Len: 1, Shapes: [11]object.ShapeID{args[1].Table().Shape}})
	}
}

func profileArgs(site *object.InlineCache, args ...Value) {
	for i, v := range args[:min(len(args), len(site.ArgTags))] {
		if set := uint32(v.Tag.Set()); site.ArgTags[i].Load()&set == 0 {
			site.ArgTags[i].Or(set)
		}
	}
}

// profileClass records in InlineCache.Classes the class of v, if it is a view. To the rest
// of the instruction's feedback a view is Unusual.
func (s *State) profileClass(in *object.Instr, v Value) {
	if c := object.ClassOf(v); c != nil {
		record(s, &in.Cache().Classes, c)
	}
}

// profileView is profileClass for an access to v[key]. It also records the type that a read
// is about to find in an interface.
func (s *State) profileView(in *object.Instr, v, key Value, e object.Event) {
	if s.profileClass(in, v); e != object.EventIndex || object.ClassOf(v) == nil {
		return
	}
	if held := v.Userdata().HeldAt(key); held != nil {
		if site := in.Cache(); site.Held.Load() == nil {
			site.Held.CompareAndSwap(nil, new(feedback.Cache[*object.Held]))
		}
		in.Cache().Held.Load().Record(held)
	}
}

// CallSite returns the instruction that called the running builtin, or nil unless that
// is being interpreted and takes feedback.
func (s *State) CallSite() *object.Instr {
	if sp := s.Ctx.SP + uintptr(s.top().size); *returnAddress(sp) == s.Ctx.Stubs.Return && s.profiling {
		return headerAt(sp).instr()
	}
	return nil
}

// NoteLongSearch records at the call of the running builtin that it has gone far through a string,
// which Go does faster than the optimizer's code.
func (s *State) NoteLongSearch() {
	if in := s.CallSite(); in != nil && (in.Op == bytecode.Call || in.Op == bytecode.TailCall || in.Op == bytecode.ForIn) {
		in.See(feedback.Unusual)
	}
}
