package stdlib

import (
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/format"
	"github.com/tycho-lua/tycho/internal/stdlib/memo"
	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
)

// Patterns and formats are compiled, and the process caches them. What a call is charged
// depends only on the length of the source, and so is the same on a hit and on a miss.

var (
	patterns, patterns51 patternCaches
	formats              memo.Cache[format.Format]
)

type patternCaches struct {
	usual memo.Cache[pattern.Pattern]
	// gmatch has those that start with a caret, which to gmatch is no anchor.
	gmatch memo.Cache[pattern.Pattern]
}

// chargeCompiling charges for compiling src, at memoryPerByte for each byte of it.
func chargeCompiling(s *vm.State, src *object.String, memoryPerByte int64) {
	s.Spend(int64(src.Len / lookupsPerStep))
	if src.Len > memo.MaxKey {
		size := int64(src.Len) * memoryPerByte
		s.Reserve(min(size, heap.MaxObject+1))
		// It stays while callbacks run, so it has to count as theirs do.
		s.Root(s.NewUserdata(nil, size).Value())
	}
}

// patternOf returns the pattern src. That may be w's own, which the next call overwrites.
func (w *workspace) patternOf(s *vm.State, src *object.String) *pattern.Pattern {
	return w.patternIn(&w.patterns.usual, s, src)
}

// bindPattern records that the call in searches for src.
func bindPattern(s *vm.State, in *object.Instr, src *object.String) {
	site := in.CacheIfAny()
	if site == nil {
		return
	}
	// Hashes that collide only make the optimizer guess wrong.
	switch bound := site.Pattern.Load(); {
	case bound == nil && src.Len <= pattern.FreeSource && (!s.Lua51 || pattern.From51(src.Text()) == src.Text()):
		p := pattern.Compile(src.Text())
		site.Pattern.CompareAndSwap(nil, &object.BoundPattern{Source: object.Static(src.Text()), Skipped: *p.Skipped(), Anchored: p.Anchored(), NeedsByte: !p.MatchesEmpty()})
	case bound != nil && !bound.Varies.Load() && (src.Len != bound.Source.Len || src.Hash() != bound.Source.CachedHash):
		bound.Varies.Store(true)
	}
}

// gmatchPatternOf is patternOf for string.gmatch.
func (w *workspace) gmatchPatternOf(s *vm.State, src *object.String) *pattern.Pattern {
	if src.Len > 0 && src.Text()[0] == '^' {
		return w.patternIn(&w.patterns.gmatch, s, src)
	}
	return w.patternIn(&w.patterns.usual, s, src)
}

func (w *workspace) patternIn(cache *memo.Cache[pattern.Pattern], s *vm.State, src *object.String) *pattern.Pattern {
	if src.Len > pattern.FreeSource {
		chargeCompiling(s, src, pattern.BytesPerSourceByte)
	}
	if in := s.CallSite(); in != nil {
		bindPattern(s, in, src)
	}
	if p := cache.Find(src); p != nil {
		return p
	}
	return w.compile(cache, src)
}

// compile compiles key, which cache lacks. A script that builds its patterns uses most of them
// once, so those that the cache does not want reuse the memory of the last.
func (w *workspace) compile(cache *memo.Cache[pattern.Pattern], key *object.String) *pattern.Pattern {
	src := key.Text()
	if w.patterns == &patterns51 {
		src = pattern.From51(src)
	}
	if cache == &w.patterns.gmatch {
		src = pattern.LiteralCaret(src)
	}
	if key.Len > pattern.FreeSource || cache.Admits(key) {
		p := pattern.Compile(src)
		cache.Add(key, p, p.Size())
		return p
	}
	if w.pattern == nil {
		w.pattern = new(pattern.Pattern)
	}
	w.pattern.Compile(src)
	return w.pattern
}

func formatOf(s *vm.State, src *object.String, cache *memo.Cache[format.Format], parse func(string) *format.Format) *format.Format {
	if src.Len > pattern.FreeSource {
		chargeCompiling(s, src, format.BytesPerSourceByte)
	}
	f := cache.Find(src)
	if f == nil {
		if f = parse(src.Text()); cache.Admits(src) {
			cache.Add(src, f, f.Size())
		}
	}
	return f
}
