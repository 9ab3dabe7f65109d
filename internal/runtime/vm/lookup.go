package vm

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A field access tries the instruction's FieldCache, which has one shape, and then the State's
// megamorphic cache. This file is what a miss in both does: it fills the megamorphic cache
// for each table of the chain, and records the chain for the optimizer.

// timesCounted is how often, on average, a polymorphic site records each of its paths. The
// optimizer tests the most frequent first.
const timesCounted = 4

// learnLookup follows the chain from v to the constant key, through the event e, for the
// instruction in. It returns the value, unless the chain leads to anything but tables.
func (s *State) learnLookup(in *object.Instr, v Value, key *object.String, e object.Event) (result Value, ok bool) {
	s.Megamorphic.Adapt()
	var path object.Path
	var hash object.PathHash
	var seen feedback.Seen
	if v.Tag == object.TagString && e == object.EventIndex {
		path.Add(object.NoShape)
		hash = object.StringPathHash
	} else if s.profiling {
		s.profileView(in, v, key.Value(), e)
	}
	last := linkNext
	for depth := 0; last == linkNext; depth++ {
		s.chargeChain(depth, key.Value())
		if v.Tag == object.TagTable && depth < MaxChain {
			s.CacheLiteral(v.Table(), key)
			path.Add(v.Table().Shape)
			hash = hash.Then(v.Table().Shape)
		} else if depth > 0 || path.Len == 0 {
			in.See(feedback.Unusual)
			return v, false
		}
		meta := s.metaOf(v)
		switch v, last = s.follow(v, key.Value(), e); last {
		case linkFound:
			continue // the path ends before the metatable
		case linkAbsent:
			seen |= feedback.Absent
		case linkNext:
			seen |= feedback.WithMeta
		case linkCall:
			if seen |= feedback.WithMeta; s.profiling {
				s.recordTarget(in.Cache(), &in.Cache().Targets, object.Target{Proto: v.Closure().Proto()})
			}
		case linkInvalid:
			in.See(feedback.Unusual)
			return v, false
		}
		path.Add(s.shapeAt(meta))
		hash = hash.Then(s.shapeAt(meta))
	}
	if s.profiling {
		in.See(seen)
		s.profilePath(in, path, hash)
		if in.Op == bytecode.Self && last == linkFound && in.Word.Load() == 0 && in.Cache().Paths.Size() == 1 {
			in.Word.Store(uint64(s.Shapes.MethodCache(path, key)))
		}
	} else {
		in.AddPath(hash)
	}
	return v, last != linkCall
}

// profilePath records a path, and lets the fast path take it once it has been counted enough.
func (s *State) profilePath(in *object.Instr, path object.Path, hash object.PathHash) {
	site := in.Cache()
	if s.recordPath(site, path) {
		in.RecordPathsAgain() // so that the earlier ones are counted too
	}
	// A table of globals keeps growing, and must come here to have its latest shape cached.
	if n := site.Paths.Size(); n > feedback.MaxCases && !in.Op.IsGlobalAccess() {
		in.AddAllPaths()
	} else if n == 1 || n > feedback.MaxCases || site.Paths.Total() >= uint32(n*timesCounted) {
		in.AddPath(hash)
	}
}
