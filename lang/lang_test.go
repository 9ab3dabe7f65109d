package lang

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
)

func check(t *testing.T, src string) *Error {
	t.Helper()
	var err *Error
	if !errors.As(Check("s", []byte(src)), &err) {
		t.Fatalf("%.80q: no error", src)
	}
	return err
}

// The messages are those of Lua 5.4.8.
func TestMessages(t *testing.T) {
	for src, want := range map[string]string{
		"break\n\nx=1":                        "3: break outside loop at line 1",
		"goto a goto b":                       "1: no visible label 'a' for <goto> at line 1",
		"goto a do ::a:: end":                 "1: no visible label 'a' for <goto> at line 1",
		"::a:: function f()\ngoto a\nend\nx":  "4: no visible label 'a' for <goto> at line 2",
		"::a:: x=1\ndo ::a:: end":             "2: label 'a' already defined on line 1",
		"goto a\nlocal x\n::a::\nx=1":         "4: <goto a> at line 1 jumps into the scope of local 'x'",
		"repeat goto a local x ::a:: until x": "1: <goto a> at line 1 jumps into the scope of local 'x'",
		"local x<foo> =1":                     "1: unknown attribute 'foo'",
		"local a<close>,b<close> =1":          "1: multiple to-be-closed variables in local list",
		"local a<const> =1;a=2":               "1: attempt to assign to const variable 'a'",
		"local a<const> ={} function a() end": "1: attempt to assign to const variable 'a'",
		"function f() return ... end":         "1: cannot use '...' outside a vararg function near '...'",
		"function f(a,1) end":                 "1: <name> or '...' expected near '1'",
		"x:y z":                               "1: function arguments expected near 'z'",
		"f(\r\n1,\n\r2":                       "3: ')' expected (to close '(' at line 1) near <eof>",
		"for x do":                            "1: '=' or 'in' expected near 'do'",
		"x,f()=1":                             "1: syntax error near '='",
		"(x)=1":                               "1: syntax error near '='",
		"(f())":                               "1: syntax error near <eof>",
		"return 1 x":                          "1: <eof> expected near 'x'",
		"x=[=x":                               "1: invalid long string delimiter near '[='",
		"x=[[\na":                             "2: unfinished long string (starting at line 1) near <eof>",
		"--[[\ra":                             "2: unfinished long comment (starting at line 1) near <eof>",
		"x='a\n":                              "1: unfinished string near ''a'",
		"x=3..2":                              "1: malformed number near '3..2'",
		"x=0x1gg":                             "1: malformed number near '0x1g'",
		`x="\65\q"`:                           `1: invalid escape sequence near '"A\q'`,
		`x="\256"`:                            `1: decimal escape too large near '"\256"'`,
		`x="\x5"`:                             `1: hexadecimal digit expected near '"\x5"'`,
		`x="\u{80000000}"`:                    `1: UTF-8 value too large near '"\u{80000000'`,
		`x="\u{1"`:                            `1: missing '}' near '"\u{1"'`,
		"x=1 [=[a]=]":                         "1: unexpected symbol near '[=[a]=]'",
		"\xffa":                               `1: unexpected symbol near '<\255>'`,
		"\xef\xbb\xbf#!lua\n?":                "2: unexpected symbol near '?'",

		"local " + strings.Repeat("a,", 200) + "a": "1: too many local variables (limit is 200) in main function near <eof>",
	} {
		if got := check(t, src).Error(); got != "s:"+want {
			t.Errorf("%.80q:\n got %s\nwant s:%s", src, got, want)
		}
	}
}

func TestUpvalueLimit(t *testing.T) {
	var names []string
	for i := range 256 {
		names = append(names, fmt.Sprint("v", i))
	}
	src := fmt.Sprintf("local %s return function() local %s\nreturn function() return %s end end",
		strings.Join(names[:128], ","), strings.Join(names[128:], ","), strings.Join(names, "+"))
	if got, want := check(t, src).Message, "too many upvalues (limit is 255) in function at line 2 near 'end'"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestNestingLimit(t *testing.T) {
	for _, unit := range []string{"(", "{", "-(", "not ", "a..", "a^", "f(", "a[", "function() return "} {
		if err := check(t, "x="+strings.Repeat(unit, 100_000)); !strings.Contains(err.Message, "overflow") {
			t.Errorf("%q: %v", unit, err)
		}
	}
	for _, unit := range []string{"do ", "a,", "::a:: ", "if a then else "} {
		if err := check(t, strings.Repeat(unit, 100_000)); !strings.Contains(err.Message, "overflow") {
			t.Errorf("%q: %v", unit, err)
		}
	}
}

func TestUTF16(t *testing.T) {
	for _, src := range []string{"\xff\xfex\x00", "\xfe\xff\x00x", "x\x00=\x001\x00", "\x00x\x00=\x001"} {
		if err := check(t, src); !strings.Contains(err.Message, "UTF-16") {
			t.Errorf("%q: %v", src, err)
		}
	}
}

func TestColumnAndIncomplete(t *testing.T) {
	for src, want := range map[string]Error{
		"x = 1\n  y = = 2": {Line: 2, Column: 7},
		"x = 'a\n":         {Line: 1, Column: 5},
		"x = 1 '<eof>'":    {Line: 1, Column: 7},
		"if x then":        {Line: 1, Column: 10, Incomplete: true},
		"x = [[a\nbc":      {Line: 2, Column: 3, Incomplete: true},
	} {
		got := *check(t, src)
		if want.Source, want.Message = "s", got.Message; got != want {
			t.Errorf("%q: got %#v, want %#v", src, got, want)
		}
	}
}

func value(t *testing.T, expr string) *syntax.Expr {
	t.Helper()
	var e syntax.Expr
	if err := Parse(bytecode.Source{Text: "local k <const> = 6 return " + expr}, func(_ *syntax.Arena, f *syntax.Function) {
		e = *f.Body.First.Values
	}); err != nil {
		t.Fatal(err)
	}
	return &e
}

func TestStrings(t *testing.T) {
	for src, want := range map[string]string{
		`"\a\b\f\n\r\t\v\\\"\'"`:                "\a\b\f\n\r\t\v\\\"'",
		`'a\0001\x4Ab\9'`:                       "a\x001Jb\t",
		"'a\\z \r\n b\\\r\nc'":                  "ab\nc",
		`"\u{7f}\u{80}\u{7ff}\u{800}\u{10000}"`: "\x7f\u0080\u07ff\u0800\U00010000",
		`"\u{d800}\u{7FFFFFFF}"`:                "\xed\xa0\x80\xfd\xbf\xbf\xbf\xbf\xbf",
		"[==[\r\na]]\n\r\rb]=]]==]":             "a]]\n\nb]=]",
		"'\xe9'":                                "\xe9",
	} {
		if got := value(t, src).Text; got != want {
			t.Errorf("%q: got %q, want %q", src, got, want)
		}
	}
}

func TestFolding(t *testing.T) {
	for src, want := range map[string]int64{
		"1 + 2 * k": 13, "-7 // 2": -4, "-7 % k": 5, "1 << 2 + 1": 8, "-1 >> 63": 1, "2.0 | 1 ~ 7 & 6": 7, "~0": -1,
		"nil or 1 and k": 6, "0x7fffffffffffffff + 1": math.MinInt64,
	} {
		if e := value(t, src); e.Kind != syntax.Int || int64(e.Bits) != want {
			t.Errorf("%s: got kind %d and %d, want %d", src, e.Kind, int64(e.Bits), want)
		}
	}
	for src, want := range map[string]float64{"-2^2": -4, "2^3^2": 512, "k / 4": 1.5, "5.5 % -2": -.5, "7 // 2.0": 3, "-0.0": math.Copysign(0, -1)} {
		if e := value(t, src); e.Kind != syntax.Float || e.Bits != math.Float64bits(want) {
			t.Errorf("%s: got kind %d and %g, want %g", src, e.Kind, math.Float64frombits(e.Bits), want)
		}
	}
	for _, src := range []string{"1 // 0", "1 % 0", "0/0", "1.5 | 1", "~1e100", "'1' + 1", "1 .. 2"} {
		if value(t, src).IsConstant() {
			t.Errorf("%s was folded", src)
		}
	}
}

func firstToken(text string) lexer {
	l := newLexer(bytecode.Source{Text: text})
	l.next()
	return l
}

func TestEveryKeywordIsFound(t *testing.T) {
	for want := tokAnd; want <= tokWhile; want++ {
		if word := spellings[want-tokAnd]; firstToken(word).token != want || firstToken(word+"_").token != tokName {
			t.Errorf("%s is read as %v", word, firstToken(word).token)
		}
	}
}

// Runs are passed eight bytes at a time, so each byte is tried at each place.
func TestRunsEndAtTheRightByte(t *testing.T) {
	for n := 1; n < 20; n++ {
		for c := range 256 {
			run, b := strings.Repeat("q", n), string([]byte{byte(c)})
			if l := firstToken(run + b + " x"); (l.pos > n) != (isLetter(c) || isDigit(c)) || l.pos > n+1 {
				t.Errorf("the name in %q ends at %d", run+b, l.pos)
			}
			if l := firstToken("--" + run + b + "x"); (l.token == tokName) != isNewline(c) {
				t.Errorf("%v follows the comment %q", l.token, run+b)
			}
			if c == '\\' || c == '"' || isNewline(c) {
				continue
			}
			if l := firstToken(`"` + run + b + `"`); l.text != run+b {
				t.Errorf("%q is read as %q", run+b, l.text)
			}
		}
	}
}

// The meter hears of all that the tree takes at its largest.
func TestTreeStaysSmall(t *testing.T) {
	const n = 50_000
	balanced := func(form string) string {
		text := "x"
		for len(text) < 4*n {
			text = fmt.Sprintf(form, text, text)
		}
		return "return " + text
	}
	for _, text := range []string{
		strings.Repeat("x = x + 1 ", n),
		"do return f{a = {" + strings.Repeat("{id = 1, 'a'}, ", n) + "}} end",
		"return x" + strings.Repeat(" + 1", n),
		"return 1" + strings.Repeat(" + 1", n),
		"return 1" + strings.Repeat(" and 1", n),
		"return x" + strings.Repeat(":add(1)", n),
		"function x" + strings.Repeat(".name", n) + "() end",
		"return x" + strings.Repeat(" and y or z", n),
		"return x" + strings.Repeat(" or y", n),
		"if x then" + strings.Repeat(" elseif x then f()", n) + " end",
		"local a, b = 1" + strings.Repeat(", 10", n),
		balanced("f(%s, %s)"), balanced("{%s, %s}"), balanced("not (%s) .. -(%s)"),
	} {
		taken := 0
		if err := Parse(bytecode.Source{Text: text, Meter: func(bytes int) { taken += bytes }}, nil); err != nil {
			t.Fatal(err)
		}
		if taken > 8*len(text) {
			t.Errorf("%.40q takes %d bytes for each of its own", text, taken/len(text))
		}
	}
}

func TestCheckTakesALabel(t *testing.T) {
	if got, want := Check("=stdin", []byte("x =")), "stdin:1: unexpected symbol near <eof>"; got == nil || got.Error() != want {
		t.Errorf("error is %v, want %s", got, want)
	}
}
