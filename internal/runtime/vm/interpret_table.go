package vm

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// cacheField fills the cache of in, if v has a value for key in a slot, and returns that slot.
func (s *State) cacheField(h *header, in *object.Instr, v Value, key *object.String) (*Value, *object.Field) {
	if v.Tag != object.TagTable {
		return nil, nil
	}
	t := v.Table()
	shape := s.Shapes.At(t.Shape)
	f := shape.Find(key)
	if f == nil || t.Slot(int(f.Slot)).IsNil() {
		return nil, nil
	}
	if cache := object.MakeFieldCache(t.Shape, f); in.Word.Load() != uint64(cache) {
		h.proto().CacheField(in, cache, shape)
		if in.Op.IsGlobalAccess() {
			h.proto().Unit.Quota.NoteGlobals(t.Shape, shape)
		}
	}
	return t.Slot(int(f.Slot)), f
}

func (s *State) getField(h *header, in *object.Instr, v Value) action {
	key := h.key(in)
	s.cacheField(h, in, v, key.Str())
	if result, ok := s.learnLookup(in, v, key.Str(), object.EventIndex); ok {
		return h.produce(in, result, run)
	}
	if in.Op == bytecode.Self {
		v, next := s.method(v, key)
		return h.produce(in, v, next)
	}
	v, next := s.index(v, key)
	return h.produce(in, v, next)
}

func (s *State) setField(h *header, in *object.Instr, target Value) action {
	key, v := h.key(in), *h.reg(in.A)
	if s.RecordsOrigins() {
		s.noteAssignment(h, target, key, v)
	}
	if s.profiling {
		in.See(v.Tag.Seen())
		s.profileBarrier(h, target)
	}
	s.learnLookup(in, target, key.Str(), object.EventNewIndex)
	if slot, f := s.cacheField(h, in, target, key.Str()); slot != nil {
		s.TableBarrier(target.Table())
		s.UpdateGuard(f, v)
		*slot = v
		return h.advance()
	}
	return h.done(s.newIndex(target, key, v, h.proto().Unit.Transitions()))
}

func (s *State) getIndex(h *header, in *object.Instr, key Value) action {
	if s.profiling {
		s.profileIndex(in, *h.reg(in.B), key, object.EventIndex)
	}
	v, next := s.index(*h.reg(in.B), key)
	in.See(infinityFeedback(v))
	return h.produce(in, v, next)
}

func (s *State) setIndex(h *header, in *object.Instr, key Value) action {
	target, v := *h.reg(in.B), *h.reg(in.A)
	if s.RecordsOrigins() {
		s.noteAssignment(h, target, key, v)
	}
	if s.profiling {
		in.See(v.Tag.Seen())
		s.profileIndex(in, target, key, object.EventNewIndex)
		s.profileBarrier(h, target)
	}
	return h.done(s.newIndex(target, key, v, nil))
}

// profileBarrier saves the function's machine code from finding out by helpBarrier.
func (s *State) profileBarrier(h *header, target Value) {
	if target.Tag == object.TagTable && s.LogsPlaces(&target.Table().Header) {
		noteLargeWrite(h.proto(), &target.Table().Header)
	}
}
