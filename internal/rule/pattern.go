package rule

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"runtime"
	"strings"
	"sync"
	"unicode/utf8"
	"weak"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/memo"
)

// A Pattern is a regular expression. Any goroutine may use it.
type Pattern struct {
	*regexp.Regexp
	// size is about how many instructions it has. A match may try each at each byte.
	size int64
}

// Go's regexp cannot be stopped while it compiles, so these bound that.
const maxPatternText, maxPatternSize, maxPatterns = 4096, 10_000, 1000

const (
	triesPerStep     = 64 // of one instruction at one byte
	stepsPerTextByte = 16 // of compiling
	bytesPerInstr    = 128
	// StepsAtOnce is the most that a match may cost without looking at the limits as it goes.
	StepsAtOnce = 1 << 12
)

// Steps returns what a match in n bytes costs.
func (p *Pattern) Steps(n int) int64 { return p.size * int64(n) / triesPerStep }

func compilePattern(text string) (*Pattern, error) {
	if len(text) > maxPatternText {
		return nil, fmt.Errorf("pattern has %d bytes, and the limit is %d", len(text), maxPatternText)
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("invalid pattern: %s: %.60q", fault.Code, fault.Expr)
	}
	p := &Pattern{size: sizeOf(tree)}
	if p.size > maxPatternSize {
		return nil, fmt.Errorf("pattern is too large: with its repeats written out it has %d parts, and the limit is %d", p.size, maxPatternSize)
	}
	p.Regexp, err = regexp.Compile(text)
	return p, err
}

func sizeOf(re *syntax.Regexp) int64 {
	size := int64(1)
	if re.Op == syntax.OpLiteral {
		size = int64(len(re.Rune))
	}
	for _, sub := range re.Sub {
		size += sizeOf(sub)
	}
	if re.Op == syntax.OpRepeat {
		size *= int64(max(re.Min, re.Max, 1))
	}
	return size
}

// Patterns has the constant patterns of one rule, by their text.
type Patterns map[string]*Pattern

func (all *Patterns) add(text string) error {
	if (*all)[text] != nil {
		return nil
	} else if len(*all) == maxPatterns {
		return fmt.Errorf("rule has more than %d patterns", maxPatterns)
	}
	p, err := sharedPattern(text)
	if err != nil {
		return err
	} else if *all == nil {
		*all = Patterns{}
	}
	(*all)[text] = p
	return nil
}

// livePatterns finds the constant patterns that some rule has, by their text. A pattern is
// larger than most rules, and the rules of different tenants tend to have the same.
var livePatterns sync.Map // of weak.Pointer[Pattern]

func sharedPattern(text string) (*Pattern, error) {
	if known, ok := livePatterns.Load(text); ok {
		if p := known.(weak.Pointer[Pattern]).Value(); p != nil {
			return p, nil
		}
	}
	text = strings.Clone(text) // not to keep the rule's source
	p, err := compilePattern(text)
	if err != nil {
		return nil, err
	}
	entry := weak.Make(p)
	livePatterns.Store(text, entry)
	runtime.AddCleanup(p, func(text string) { livePatterns.CompareAndDelete(text, entry) }, text)
	return p, nil
}

type computedPattern struct {
	*Pattern
	err error
}

var computedPatterns memo.Cache[computedPattern]

// patternArg returns argument i as a pattern. One that the rule has computed costs the same
// steps whether or not the cache has it.
func patternArg(s *vm.State, i int) *Pattern {
	text := textArg(s, i)
	if known := s.GetString(s.Registry, patternsKey); known.IsObject() {
		if p := s.GoValue(known.Userdata().Go).(Patterns)[text]; p != nil {
			return p
		}
	}
	s.Spend(int64(min(len(text), maxPatternText)) * stepsPerTextByte)
	p := computedPatterns.Get(text, s.Arg(i).Str().Hash(), func(text string) *computedPattern {
		p, err := compilePattern(strings.Clone(text[:min(len(text), maxPatternText+1)]))
		return &computedPattern{p, err}
	})
	if p.err != nil {
		s.ArgError(i, "%v", p.err)
	}
	s.Reserve(p.size * bytesPerInstr)
	s.Spend(p.size)
	return p.Pattern
}

// match reports whether text has a match of p, within the limits of s.
func (p *Pattern) match(s *vm.State, text string) bool {
	if steps := p.Steps(len(text)); steps <= StepsAtOnce {
		s.Spend(steps)
		return p.MatchString(text)
	}
	return p.MatchReader(&meteredText{s: s, rest: text, size: p.size})
}

// A meteredText charges for a match as that reads it.
type meteredText struct {
	s           *vm.State
	rest        string
	size, tries int64
}

func (t *meteredText) ReadRune() (rune, int, error) {
	if t.rest == "" {
		return 0, 0, io.EOF
	}
	r, n := utf8.DecodeRuneInString(t.rest)
	if t.rest, t.tries = t.rest[n:], t.tries+t.size; t.tries >= triesPerStep {
		t.s.Spend(t.tries / triesPerStep)
		t.tries %= triesPerStep
	}
	return r, n, nil
}
