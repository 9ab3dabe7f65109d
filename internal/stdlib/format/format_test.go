package format

import (
	"fmt"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/reflua"
	"github.com/tycho-lua/tycho/internal/testing/reflua/reftest"
)

// apply follows the package comment, giving each conversion the argument of its kind.
func apply(src string, n int64, f float64, s string) string {
	var out []byte
	for _, it := range Parse(src).Items {
		if it.Err != nil {
			return "error: " + it.Err.Error()
		}
		switch out = append(out, it.Text...); it.Kind {
		case Integer:
			out = it.AppendInt(out, n)
		case Float:
			out = it.AppendFloat(out, f)
		case String:
			out = it.AppendString(out, s)
		case Pointer:
			out = it.AppendPointer(out, uint64(n))
		case Literal:
			out = AppendQuoted(out, s)
		}
	}
	return string(out)
}

var formatTests = []struct {
	src  string
	n    int64
	f    float64
	want string
}{
	{src: "100%% of %s, %-5s|%5.2s", want: "100% of abc, abc  |   ab"},
	{src: "%d|%5d|%-5d|%05d|%+.4d|%u", n: -42, want: "-42|  -42|-42  |-0042|-0042|18446744073709551574"},
	{src: "%#x|%#06X|%#o|%3c|% d|%6p", n: 65, want: "0x41|0X0041|0101|  A| 65|  0x41"},
	{src: "%.0d|%#.0o|%#x|%p", want: "|0|0|(null)"},
	{src: "%.3f|%.0f|%#.0f|%08.2f|%e|%g|%#g", f: 2.5, want: "2.500|2|2.|00002.50|2.500000e+00|2.5|2.50000"},
	{src: "%.3f|%.2G", f: 999.9996, want: "1000.000|1E+03"},
	{src: "%a|%.0a|%010.1A", f: 1.5, want: "0x1.8p+0|0x2p+0|0X001.8P+0"},
	{src: "%a", f: 5e-324, want: "0x0.0000000000001p-1022"},
	{src: "%05f|%+G", f: math.Inf(1), want: "  inf|+INF"},
	{src: "%", want: "error: invalid conversion '%' to 'format'"},
	{src: "%F", want: "error: invalid conversion '%F' to 'format'"},
	{src: "%100d", want: "error: invalid conversion specification: '%100d'"},
	{src: "%05s", want: "error: invalid conversion specification: '%05s'"},
	{src: "%5q", want: "error: specifier '%q' cannot have modifiers"},
	{src: "%" + strings.Repeat("0", 21) + "d", want: "error: invalid format (too long)"},
}

func TestFormat(t *testing.T) {
	for _, tt := range formatTests {
		if got := apply(tt.src, tt.n, tt.f, "abc"); got != tt.want {
			t.Errorf("%q gives %q, want %q", tt.src, got, tt.want)
		}
	}
}

func TestLiterals(t *testing.T) {
	got := AppendQuoted(nil, "a\"\\\n\r1\x00\x7f\xff")
	got = AppendIntLiteral(append(got, ' '), math.MinInt64)
	for _, f := range []float64{1, -0.75, math.Inf(-1), math.NaN()} {
		got = AppendFloatLiteral(append(got, ' '), f)
	}
	want := "\"a\\\"\\\\\\\n\\0131\\0\\127\xff\" 0x8000000000000000 0x1p+0 -0x1.8p-1 -1e9999 (0/0)"
	if string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAgainstReference(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	var cases []reftest.Case
	for range 40000 {
		verb := pick(strings.Split("cdiuoxXaAeEfffgGsqpFl\x00", "")...)
		src := "<%" + pick("", "", "", "-", "+", " ", "#", "0", "-0", "+0", "#0", "+ ", strings.Repeat("-", 19)) +
			pick("", "", "1", "7", "24", "99", "", "5", "100") +
			pick("", "", ".", ".0", ".1", ".3", ".14", ".18", ".99", "."+strconv.Itoa(r.IntN(20))) + verb + ">"
		n := []int64{0, 1, -1, math.MinInt64, int64(r.Uint64()) >> r.IntN(64)}[min(r.IntN(8), 4)]
		f := []float64{
			0, math.Copysign(0, -1), math.Inf(-1), math.NaN(), math.MaxFloat64, 1e15, 100, 1e-5, math.Float64frombits(r.Uint64() >> 12),
			math.Float64frombits(r.Uint64()), float64(n), float64(r.IntN(4000)) / 32, math.Ldexp(r.NormFloat64(), r.IntN(80)-20),
		}[min(r.IntN(18), 12)]
		s := pick("", "abc", "a\n\"\t1\x7f\xc8", strings.Repeat("long", 30))
		arg := reflua.Quote(s)
		switch Parse(src).Items[0].Kind {
		case Integer:
			arg = fmt.Sprintf("%#x", uint64(n))
		case Float:
			arg = fmt.Sprintf("float(%#x)", math.Float64bits(f))
		case Pointer:
			n, arg = 0, "1"
		}
		cases = append(cases, reftest.Case{Call: "string.format," + reflua.Quote(src) + "," + arg, Got: apply(src, n, f, s)})
	}
	reftest.Compare(t, `function float(bits) return (string.unpack("d", string.pack("j", bits))) end`, cases)
}

func FuzzFormat(f *testing.F) {
	for _, tt := range formatTests {
		f.Add(tt.src, tt.n, tt.f, "abc")
	}
	f.Fuzz(func(t *testing.T, src string, n int64, x float64, s string) {
		got := apply(src, n, x, s)
		if most := len(src) + len(Parse(src).Items)*(MaxItem+4*len(s)); len(got) > most {
			t.Errorf("%d bytes, want at most %d", len(got), most)
		}
		if x = math.Abs(x); x <= math.MaxFloat64 {
			precision := int(uint64(n) % 20)
			if got, want := string(appendFixed(nil, x, precision)), strconv.FormatFloat(x, 'f', precision, 64); got != want {
				t.Errorf("%%.%df of %v is %s, want %s", precision, x, got, want)
			}
		}
	})
}

func BenchmarkFixed(b *testing.B) {
	it, buf := &Parse("%.3f").Items[0], make([]byte, 0, MaxItem)
	for b.Loop() {
		it.AppendFloat(buf, 12345.678901)
	}
}
