package pack

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/reflua"
	"github.com/tycho-lua/tycho/internal/testing/reflua/reftest"
)

func describe(err error, function string, arg int) string {
	if _, ok := err.(ArgError); ok {
		return fmt.Sprintf("error: bad argument #%d to 'string.%s' (%v)", arg, function, err)
	}
	return "error: " + err.Error()
}

// pack gives n to every field, in the field's type. It also returns those arguments as Lua source.
func pack(format string, n int64, s string) (result, args string) {
	var out []byte
	arg := 1
	for r := NewReader(format); r.More(); {
		f, err := r.Next(len(out))
		if err != nil {
			return describe(err, "pack", 1), args
		}
		switch f.Kind {
		case Padding:
			out = f.AppendPadding(out)
			continue
		case Integer:
			out, err = f.AppendInt(out, n)
			args += fmt.Sprintf(",%#x", uint64(n))
		case Float:
			out = f.AppendFloat(out, float64(n)/3)
			args += fmt.Sprintf(",%#x/3", uint64(n))
		case String:
			out, err = f.AppendString(out, s)
			args += "," + reflua.Quote(s)
		}
		if arg++; err != nil {
			return describe(err, "pack", arg), args
		}
	}
	return string(out), args
}

func unpack(format, data string) (result string, pos int) {
	for r := NewReader(format); r.More(); {
		f, err := r.Next(pos)
		if err != nil {
			return describe(err, "unpack", 1), pos
		}
		var n int64
		var x float64
		var s string
		switch f.Kind {
		case Padding:
			pos, err = f.ReadPadding(data, pos)
		case Integer:
			n, pos, err = f.ReadInt(data, pos)
			result += strconv.FormatInt(n, 10) + "|"
		case Float:
			x, pos, err = f.ReadFloat(data, pos)
			result += strings.ToLower(strings.TrimPrefix(fmt.Sprintf("%.17g|", x), "+"))
		case String:
			s, pos, err = f.ReadString(data, pos)
			result += s + "|"
		}
		if err != nil {
			return describe(err, "unpack", 2), pos
		}
	}
	return result + strconv.Itoa(pos+1), pos
}

func size(format string) string {
	n, err := new(NewReader(format)).Size()
	if err != nil {
		return describe(err, "packsize", 1)
	}
	return strconv.Itoa(n)
}

var roundTrips = []struct {
	format           string
	n                int64
	packed, unpacked string
}{
	{"<i3 >i3", -2, "\xfe\xff\xff\xff\xff\xfe", "-2|-2|7"},
	{"i10", -1, strings.Repeat("\xff", 10), "-1|11"},
	{">I9", -1, "\x00" + strings.Repeat("\xff", 8), "-1|10"},
	{"!4 B i8 x Xh", 7, "\x07\x00\x00\x00\x07" + strings.Repeat("\x00", 9), "7|7|15"},
	{">f", 3, "\x3f\x80\x00\x00", "1|5"},
	{"s1 z c3", 0, "\x02abab\x00ab\x00", "ab|ab|ab\x00|10"},
}

func TestRoundTrips(t *testing.T) {
	for _, tt := range roundTrips {
		if got, _ := pack(tt.format, tt.n, "ab"); got != tt.packed {
			t.Errorf("pack(%q) = %q, want %q", tt.format, got, tt.packed)
		}
		if got, _ := unpack(tt.format, tt.packed); got != tt.unpacked {
			t.Errorf("unpack(%q) = %q, want %q", tt.format, got, tt.unpacked)
		}
	}
}

func TestSizeErrors(t *testing.T) {
	for format, want := range map[string]string{
		"i17": "out of limits [1,16]", "c": "missing size", "y": "invalid format option 'y'", "Xz": "invalid next option",
		"!4i3": "not power of 2", "s": "variable-length", "c2000000000c2000000000": "too large",
	} {
		if got := size(format); !strings.Contains(got, want) {
			t.Errorf("Size(%q) gives %q, want %q", format, got, want)
		}
	}
}

const unpackInLua = `function unpack(format, data)
  local t = { pcall(string.unpack, format, data) }
  if not t[1] then error(t[2], 0) end
  for i, x in ipairs(t) do
    if math.type(x) == "float" then t[i] = x ~= x and "nan" or ("%.17g"):format(x) end
  end
  return table.unpack(t, 2)
end`

func TestAgainstReference(t *testing.T) {
	options := strings.Split("b,B,h,H,l,L,j,J,T,i,I,i3,I7,i9,I16,i16,f,d,n,s,s1,s9,z,c0,c4,x,X,Xi16, ,<,>,>,=,!,!,!2,!3,!16,i0,c,y,\x00", ",")
	r := rand.New(rand.NewPCG(5, 6))
	var cases []reftest.Case
	for _, format := range []string{"c2147483639", "c2147483640", "c99999999999", "c2147483639c8", "c2147483639c9"} {
		cases = append(cases, reftest.Case{Call: "string.packsize," + reflua.Quote(format), Got: size(format)})
	}
	for range 10000 {
		format := ""
		for range r.IntN(6) {
			format += options[r.IntN(len(options))]
		}
		packed, args := pack(format, int64(r.Uint64())>>min(r.IntN(90), 60), []string{"", "abc", "a\x00b", strings.Repeat("x", 256)}[r.IntN(4)])
		data := []byte(packed)
		if len(data) > 0 && r.IntN(2) == 0 {
			data[r.IntN(len(data))] = byte(r.Uint32())
			data = data[:len(data)-r.IntN(2)]
		}
		unpacked, _ := unpack(format, string(data))
		quoted := reflua.Quote(format)
		cases = append(cases,
			reftest.Case{Call: "string.packsize," + quoted, Got: size(format)},
			reftest.Case{Call: "string.pack," + quoted + args, Got: packed},
			reftest.Case{Call: "unpack," + quoted + "," + reflua.Quote(string(data)), Got: unpacked})
	}
	reftest.Compare(t, unpackInLua, cases)
}

func FuzzUnpack(f *testing.F) {
	for _, tt := range roundTrips {
		f.Add(tt.format, tt.packed)
	}
	f.Fuzz(func(t *testing.T, format, data string) {
		result, pos := unpack(format, data)
		if pos < 0 || pos > len(data) {
			t.Fatalf("position %d in %d bytes", pos, len(data))
		}
		if n, err := new(NewReader(format)).Size(); err == nil && n != pos && !strings.HasPrefix(result, "error: ") {
			t.Errorf("read %d bytes, but Size is %d", pos, n)
		}
	})
}
