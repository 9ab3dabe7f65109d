package rule

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"regexp/syntax"
	"runtime"
	"strconv"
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
	// weight is what it takes to build, as the number of plain instructions that would take as much
	// time and memory.
	weight int64
}

// Go's regexp cannot be stopped while it compiles, so these bound that.
// maxWeight is for one pattern, and for all the constant ones of a rule.
const maxPatternText, maxPatternSize, maxPatterns, maxWeight = 4096, 10_000, 1000, 250_000

var (
	errTooHeavy         = errors.New("pattern is too large: its classes of characters take too much to build")
	errTooHeavyTogether = errors.New("the rule's patterns are too large together")
)

const (
	triesPerStep     = 64 // of one instruction at one byte
	stepsPerTextByte = 16 // of compiling
	bytesPerInstr    = 128
	boundsPerInstr   = 16 // of the ranges of a class
	foldsPerInstr    = 8
	maxCachedWeight  = 2048
	// StepsAtOnce is the most that a match may cost without looking at the limits as it goes.
	StepsAtOnce = 1 << 12
)

// Steps returns what a match in n bytes costs.
func (p *Pattern) Steps(n int) int64 { return p.size * int64(n+1) / triesPerStep }

func compilePattern(text string) (*Pattern, error) {
	if len(text) > maxPatternText {
		return nil, fmt.Errorf("pattern has %d bytes, and the limit is %d", len(text), maxPatternText)
	}
	folding := foldingWeight(text)
	if folding > maxWeight {
		return nil, errTooHeavy
	}
	tree, err := syntax.Parse(text, syntax.Perl)
	if fault, ok := errors.AsType[*syntax.Error](err); ok {
		return nil, fmt.Errorf("invalid pattern: %s: %.60q", fault.Code, fault.Expr)
	}
	size, bounds := sizeOf(tree)
	p := &Pattern{size: size, weight: size + bounds/boundsPerInstr + folding}
	if p.size > maxPatternSize {
		return nil, fmt.Errorf("pattern is too large: with its repeats written out it has %d parts, and the limit is %d", p.size, maxPatternSize)
	} else if p.weight > maxWeight {
		return nil, errTooHeavy
	}
	p.Regexp, err = regexp.Compile(text)
	return p, err
}

// sizeOf counts the parts of re, and the bounds of the ranges in its classes, with repeats written out.
func sizeOf(re *syntax.Regexp) (size, bounds int64) {
	size, bounds = 1, int64(len(re.Rune))
	if re.Op == syntax.OpLiteral {
		size, bounds = bounds, 0
	}
	for _, sub := range re.Sub {
		s, b := sizeOf(sub)
		size, bounds = size+s, bounds+b
	}
	if re.Op == syntax.OpRepeat {
		times := int64(max(re.Min, re.Max, 1))
		return size * times, bounds * times
	}
	return size, bounds
}

// foldingWeight bounds the work that (?i) gives the parser, which looks up the other cases of each
// character in a range. That must be known before parsing, so any '-' is taken for a range from 0.
func foldingWeight(text string) int64 {
	const lastWithCase = 0x1ffff
	mayFold, folds := false, int64(0)
	for _, group := range strings.Split(text, "(?")[1:] {
		mayFold = mayFold || strings.HasPrefix(strings.TrimLeft(group, "msU"), "i")
	}
	if !mayFold {
		return 0
	}
	for _, rest := range strings.Split(text, "-")[1:] {
		if escape, ok := strings.CutPrefix(rest, `\x{`); ok {
			digits, _, _ := strings.Cut(escape, "}")
			last, _ := strconv.ParseUint(digits, 16, 32) // the parser refuses what this does
			folds += int64(min(last, lastWithCase))
		} else if last, n := utf8.DecodeRuneInString(rest); n > 1 {
			folds += int64(min(last, lastWithCase))
		}
	}
	return folds / foldsPerInstr
}

// Patterns has the constant patterns of one rule, by their text.
type Patterns map[string]*Pattern

// add counts the weight of a new pattern in total, as far as that is known of a bad one.
func (all *Patterns) add(text string, total *int64) error {
	if (*all)[text] != nil {
		return nil
	} else if len(*all) == maxPatterns {
		return fmt.Errorf("rule has more than %d patterns", maxPatterns)
	} else if *total > maxWeight {
		return errTooHeavyTogether
	}
	p, err := sharedPattern(text)
	if err != nil {
		*total += min(foldingWeight(text), maxWeight/2)
		return err
	} else if *total += p.weight; *total > maxWeight {
		return errTooHeavyTogether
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
	if known := s.GetString(s.Private, patternsKey); known.IsObject() {
		if p := s.GoValue(known.Userdata().Go).(Patterns)[text]; p != nil {
			return p
		}
	}
	source := text[:min(len(text), maxPatternText+1)]
	folding := min(foldingWeight(source), maxWeight) // a bad pattern costs this too
	s.Spend(int64(len(source))*stepsPerTextByte + folding)
	var p computedPattern
	if cached := computedPatterns.Find(s.Arg(i).Str()); cached != nil {
		p = *cached
	} else if p.Pattern, p.err = compilePattern(strings.Clone(source)); p.err != nil {
		computedPatterns.Add(s.Arg(i).Str(), new(p), len(source))
	} else if p.weight <= maxCachedWeight {
		computedPatterns.Add(s.Arg(i).Str(), new(p), int(p.weight*bytesPerInstr))
	}
	if p.err != nil {
		s.ArgError(i, "%v", p.err)
	}
	s.Reserve((p.weight - folding) * bytesPerInstr)
	s.Spend(p.weight - folding)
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
