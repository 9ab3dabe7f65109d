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
	if size := int64(src.Len) * memoryPerByte; size > freeCompiledBytes {
		s.Reserve(min(size, heap.MaxObject+1))
	}
}

// freeCompiledBytes is the memory that one pattern or format may take beside the State's limit.
const freeCompiledBytes = 32 << 10

// holdCompiled counts the memory of a pattern or a format that stays while callbacks run, as theirs does.
func holdCompiled(s *vm.State, size int) {
	if size > freeCompiledBytes {
		s.Root(s.NewUserdata(nil, int64(size)).Value())
	}
}

// patternOf returns the pattern src. That may be w's own, which the next call overwrites.
func (w *workspace) patternOf(s *vm.State, src *object.String) *pattern.Pattern {
	p := w.patternIn(&w.patterns.usual, s, src)
	w.enterFilter(s, src, p)
	return p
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
		site.Pattern.CompareAndSwap(nil, &object.BoundPattern{Source: object.Static(src.Text())})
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
	p := cache.Find(src)
	if p == nil {
		p = w.compile(cache, src)
	}
	return p
}

// searchesBeforeFilters keeps a State that does little small.
const searchesBeforeFilters = 200

// enterFilter tells machine code where p, which is the pattern src, can match.
func (w *workspace) enterFilter(s *vm.State, src *object.String, p *pattern.Pattern) {
	if s.Filters == nil {
		if w.searches++; w.searches > searchesBeforeFilters {
			s.Filters = new(object.PatternFilters)
		}
	} else if f := s.Filters.Claim(src); f != nil {
		f.Skipped, f.Anchored, f.NeedsByte = *p.Skipped(), p.Anchored(), !p.MatchesEmpty()
	}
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
	if src.Len > pattern.FreeSource {
		holdCompiled(s, f.Size())
	}
	return f
}
