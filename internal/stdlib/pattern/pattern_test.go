package pattern

import (
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/reflua"
	"github.com/tycho-lua/tycho/internal/testing/reflua/reftest"
)

// find gives string.find's results, in the form of a reftest.Case.
func find(m *Matcher, p *Pattern, s string, from int) string {
	ok, err := m.Find(p, s, from, -1)
	if err != nil {
		return "error: " + err.Error()
	} else if !ok {
		return "nil"
	}
	out := fmt.Sprintf("%d|%d", m.Start+1, m.End)
	for i := range p.Captures() {
		switch c, err := m.Capture(i); {
		case err != nil:
			return "error: " + err.Error()
		case c.Position:
			out += "|" + strconv.Itoa(c.Start+1)
		default:
			out += "|" + s[c.Start:c.End]
		}
	}
	return out
}

func gsub(m *Matcher, p *Pattern, s, repl string) string {
	var out []byte
	pos, last, n := 0, -1, 0
	for n == 0 || !p.Anchored() {
		ok, err := m.Find(p, s, pos, last)
		if ok {
			out, err = m.AppendReplacement(append(out, s[pos:m.Start]...), s, repl, math.MaxInt)
		}
		if err != nil {
			return "error: " + err.Error()
		} else if !ok {
			break
		}
		pos, last, n = m.End, m.End, n+1
	}
	return fmt.Sprintf("%s%s|%d", out, s[pos:], n)
}

var rep = strings.Repeat

var findTests = []struct{ s, pattern, want string }{
	{"", "x*", "1|0"},
	{"on 2024-01-15.", "(%d+)%-(%d+)%-(%d+)", "4|13|2024|01|15"},
	{"aaab", "a-b", "1|4"},
	{"aaa", "^(a*)(a)$", "1|3|aa|a"},
	{"  pad  ", "^%s*(.-)%s*$", "1|7|pad"},
	{"a$b", "a$.", "1|3"},
	{"f(a(b)c)d", "%b()", "2|8"},
	{"'a' 'b'", "%b''", "1|3"},
	{"THE (quick) fox", "%f[%l]%a+%f[%A]", "6|10"},
	{"ab", "%f[\x00]", "3|2"},
	{"aaab=ab", "(%a+)=%1", "3|7|ab"},
	{"abc", "()b()", "2|2|2|3"},
	{"aa", "()a%1", "nil"},
	{"x]-", "[]-]+", "2|3"},
	{"a\x00b", "%z", "2|2"},
	{"abc", "x[", "nil"},
	{"abc", "b[", "error: malformed pattern (missing ']')"},
	{"abc", "a%", "error: malformed pattern (ends with '%')"},
	{"abc", "%bx", "error: malformed pattern (missing arguments to '%b')"},
	{"abc", "%fa", "error: missing '[' after '%f' in pattern"},
	{"abc", "(a", "error: unfinished capture"},
	{"abc", ".)", "error: invalid pattern capture"},
	{"abc", "(a%1)", "error: invalid capture index %1"},
	{"abc", rep("()", 33), "error: too many captures"},
	{rep("a", 300), rep("a?", 199), "1|199"},
	{rep("a", 300), rep("a?", 200), "error: pattern too complex"},
	{rep("a", 300), rep("a?", 197) + "(a)", "1|198|a"},
	{rep("a", 300), rep("a?", 198) + "(a)", "error: pattern too complex"},
	{"b", rep("a*", 1000), "1|0"},
	{rep("a", 3*HookInterval) + "b", "%l+", "1|12289"},
	{rep("a", HookInterval-1) + "xyz", "xyz.?", "4096|4098"},
}

func TestFind(t *testing.T) {
	var m Matcher
	for _, tt := range findTests {
		if got := find(&m, Compile(tt.pattern), tt.s, 0); got != tt.want {
			t.Errorf("find(%.40q, %.40q) = %q, want %q", tt.s, tt.pattern, got, tt.want)
		}
	}
}

func TestFindPlain(t *testing.T) {
	var m Matcher
	s := rep("ab", HookInterval) + "c" + rep("ab", 50)
	for _, text := range []string{"", "c", "bc", "cc", rep("ab", 40) + "c", rep("ab", 40) + "d", s, s + "a"} {
		got := -1
		if ok, _ := m.FindPlain(text, s, 0); ok {
			got = m.Start
		}
		if want := strings.Index(s, text); got != want {
			t.Errorf("FindPlain(%.20q) at %d, want %d", text, got, want)
		}
	}
}

func randomText(r *rand.Rand, parts []string, most int) (s string) {
	for range r.IntN(most + 1) {
		s += parts[r.IntN(len(parts))]
	}
	return s
}

func TestAgainstReference(t *testing.T) {
	grammars := [][]string{
		strings.Fields("a b a b 1 . %a %d %A [ab] [^a] [a-b1] * + - ? * + - ? ( ) () (a*) (.) (.-) %1 %2 %bab %f[a] %f[^a] $ ^"),
		strings.Fields("a b 1 [ [ ] ] ^ - % % ( ) $ * f z \x00"),
	}
	var m Matcher
	var cases []reftest.Case
	add := func(s, src, repl string, from int) {
		args := reflua.Quote(s) + "," + reflua.Quote(src)
		if !IsPlain(src) {
			cases = append(cases, reftest.Case{Call: fmt.Sprintf("string.find,%s,%d", args, from+1), Got: find(&m, Compile(src), s, from)})
		}
		cases = append(cases, reftest.Case{Call: "string.gsub," + args + "," + reflua.Quote(repl), Got: gsub(&m, Compile(src), s, repl)})
	}
	for _, tt := range findTests {
		add(tt.s, tt.pattern, "<%0>", 0)
	}
	var everyByte []byte
	for c := range 256 {
		everyByte = append(everyByte, byte(c))
	}
	for c := range 256 {
		add(string(everyByte), "%"+string(everyByte[c:c+1]), "", 0)
	}
	r := rand.New(rand.NewPCG(1, 2))
	for i := range 30000 {
		s := randomText(r, []string{"a", "a", "a", "b", "b", "1", "]", "-", "^", "\x00"}, 10)
		add(s, randomText(r, grammars[i%3/2], 7), randomText(r, []string{"x", "<%0>", "%1", "%2", "%%", "%"}, 2), r.IntN(len(s)/2+1))
	}
	for _, src := range []string{"^a", "^*", "^", "a*"} {
		got := gsub(&m, Compile(LiteralCaret(src)), "^a^^ab", "")
		cases = append(cases, reftest.Case{Call: `count,"^a^^ab",` + reflua.Quote(src), Got: got[strings.Index(got, "|")+1:]})
	}
	reftest.Compare(t, "function count(s, p) local n = 0 for _ in s:gmatch(p) do n = n + 1 end return n end", cases)
}

func TestHookStopsLongSearches(t *testing.T) {
	stop, long := errors.New("stop"), rep("a", 1<<20)
	for _, src := range []string{rep("a?", 40) + "b", ".-.-.-b", "a*a*b", "b", "bc", "%d", "%a+", "[^b]+", "%bab", "(.*)%1b"} {
		calls := 0
		m := Matcher{Hook: func(units int) error {
			if units > 3*HookInterval {
				t.Errorf("%q: %d units between calls", src, units)
			}
			if calls++; calls == 10 {
				return stop
			}
			return nil
		}}
		if _, err := m.Find(Compile(src), long, 0, -1); err != stop || calls != 10 {
			t.Errorf("%q: error %v after %d calls, want stop after 10", src, err, calls)
		}
	}
}

func TestReuseCostsTheSameAndAllocatesNothing(t *testing.T) {
	p := Compile("(%w+)=(.-);")
	var m Matcher
	search := func() int {
		if ok, _ := m.Find(p, "a key=value; b", 0, -1); !ok {
			t.Fatal("no match")
		}
		return m.TakeWork()
	}
	if cold, warm := search(), search(); cold != warm || cold == 0 {
		t.Errorf("work is %d, then %d", cold, warm)
	}
	if n := testing.AllocsPerRun(100, func() { search() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestCompilingAgainAllocatesNothing(t *testing.T) {
	var m Matcher
	var p Pattern
	for _, tt := range findTests {
		if p.Compile(tt.pattern); find(&m, &p, tt.s, 0) != tt.want {
			t.Errorf("find(%.40q, %.40q) = %q, want %q", tt.s, tt.pattern, find(&m, &p, tt.s, 0), tt.want)
		}
	}
	if n := testing.AllocsPerRun(100, func() { p.Compile("^/api/([^/]+)/(.-)%.json$") }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestReplacementLimit(t *testing.T) {
	var m Matcher
	m.Find(Compile(".+"), "abcd", 0, -1)
	if out, err := m.AppendReplacement(nil, "abcd", "%0%0%0", 11); err != ErrTooLong || len(out) > 11 {
		t.Errorf("got %q, %v", out, err)
	}
}

// unoptimized compiles src with every choice kept and every starting point tried.
func unoptimized(src string) *Pattern {
	p := new(Pattern)
	p.parse(src)
	p.deep = true
	p.analyze()
	return p
}

// FuzzPattern checks that the analysis changes no result.
func FuzzPattern(f *testing.F) {
	for _, tt := range findTests {
		f.Add(tt.s[:min(len(tt.s), 300)], tt.pattern, "%1")
	}
	f.Fuzz(func(t *testing.T, s, src, repl string) {
		calls := 0
		m := Matcher{Hook: func(int) error {
			if calls++; calls > 100 {
				t.Skip("too much work")
			}
			return nil
		}}
		fast, plain := Compile(src), unoptimized(src)
		if got, want := find(&m, fast, s, 0), find(&m, plain, s, 0); got != want {
			t.Errorf("find = %q, want %q", got, want)
		}
		if got, want := gsub(&m, fast, s, repl), gsub(&m, plain, s, repl); got != want {
			t.Errorf("gsub = %q, want %q", got, want)
		}
	})
}

func BenchmarkAllMatches(b *testing.B) {
	text := rep("Kalo miren <b>stova</b> duphen 2011-04-17 TRIOS,   belunix \"kami\" renosto vaduen lo.\n", 100)
	for _, src := range []string{"%a+", "[^\n]+", "</?%a+>", "(%d+)%-(%d+)%-(%d+)", "  +", "(%a)(%a*)", `["\]`, "%d+/%d+/(%d+)"} {
		b.Run(src, func(b *testing.B) {
			p := Compile(src)
			var m Matcher
			b.SetBytes(int64(len(text)))
			for b.Loop() {
				for ok, _ := m.Find(p, text, 0, -1); ok; {
					ok, _ = m.Find(p, text, m.End, m.End)
				}
			}
		})
	}
}
