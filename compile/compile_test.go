package compile

import (
	"bufio"
	"errors"
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/lang"
)

var update = flag.Bool("update", false, "rewrite the listings in testdata")

// scripts returns the text of the files that match the patterns, by path.
func scripts(t testing.TB, patterns ...string) map[string]string {
	texts := map[string]string{}
	for _, pattern := range patterns {
		paths, _ := filepath.Glob(pattern)
		if len(paths) == 0 {
			t.Fatalf("nothing matches %s", pattern)
		}
		for _, path := range paths {
			text, err := os.ReadFile(path)
			if err != nil {
				t.Fatal(err)
			}
			texts[path] = string(text)
		}
	}
	return texts
}

func verified(t *testing.T, text string) *bytecode.Proto {
	t.Helper()
	p, err := Chunk(bytecode.Source{Name: "=s", Text: text})
	if err == nil {
		err = bytecode.Verify(p)
	}
	if err != nil {
		t.Fatalf("%.60q: %v", text, err)
	}
	return p
}

func TestListings(t *testing.T) {
	for path, text := range scripts(t, "testdata/*.lua") {
		verified(t, text)
		var got strings.Builder
		if err := Listing(&got, filepath.Base(path), []byte(text)); err != nil {
			t.Fatal(err)
		}
		golden := strings.TrimSuffix(path, ".lua") + ".txt"
		if *update {
			if err := os.WriteFile(golden, []byte(got.String()), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		if want, err := os.ReadFile(golden); err != nil || got.String() != string(want) {
			t.Errorf("%s differs (read error: %v); got:\n%s", golden, err, &got)
		}
	}
}

func TestProgramsVerifyAndRoundTrip(t *testing.T) {
	for path, text := range scripts(t, "../testdata/cases/*.lua", "../bench/workloads/*.lua") {
		p := verified(t, text)
		markUndumped(p)
		if q, err := bytecode.Undump(bytecode.Dump(p, false), path, p.Version); err != nil || !reflect.DeepEqual(p, q) {
			t.Errorf("%s changed in a dump (error: %v)", path, err)
		}
	}
}

func markUndumped(p *bytecode.Proto) {
	p.Undumped, p.KeyLines = true, nil
	for _, inner := range p.Protos {
		markUndumped(inner)
	}
}

func numbered(format string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, format, i)
	}
	return b.String()
}

// Long chains must take neither deep recursion, nor quadratic time, nor registers.
func TestLongChains(t *testing.T) {
	const n = 100_000
	for _, text := range []string{
		"return x" + numbered("+%d", n),
		"return x" + strings.Repeat(".a[x]:b()(x)", n/4),
		"return x" + strings.Repeat("<x", n),
		"return x" + strings.Repeat(" and x or x", n/2),
		"if x" + numbered(" or x == %d", n/2) + " then end",
		"if x then" + numbered(" elseif x == 's%d' then f()", n/4) + " end",
		numbered("goto l%d ", n/4) + numbered("::l%d:: f() ", n/4),
		"::a::" + numbered(" ::l%[1]d:: if x then goto l%[1]d end", n/4),
	} {
		if p := verified(t, text); p.Registers > 4 {
			t.Errorf("%.40q takes %d registers", text, p.Registers)
		}
	}
}

// A window of a node or a few has every list and chain packed, at every possible place.
func TestPackingChangesNothing(t *testing.T) {
	texts := scripts(t, "testdata/*.lua", "../testdata/cases/*.lua", "../bench/workloads/*.lua")
	texts["overflow"] = "x = -(a + b) + function() f(" + strings.Repeat("x,\n", 300) + "x) end"
	for path, text := range texts {
		want, wantErr := Chunk(bytecode.Source{Name: "=s", Text: text, Window: math.MaxInt32})
		for _, window := range []int{1, 7, 50} {
			got, err := Chunk(bytecode.Source{Name: "=s", Text: text, Window: window})
			if !reflect.DeepEqual(got, want) || !reflect.DeepEqual(err, wantErr) {
				t.Errorf("%s differs with a window of %d (error: %v)", path, window, err)
			}
		}
	}
}

func TestLua55VerifiesPacksAndLists(t *testing.T) {
	for path, text := range scripts(t, "../internal/testing/difftest/testdata/lua55/*.lua") {
		src := bytecode.Source{Name: "=s", Text: text, Version: bytecode.Lua55}
		p, err := Chunk(src)
		if err != nil {
			t.Fatal(err)
		}
		src.Window = 1
		if packed, _ := Chunk(src); !reflect.DeepEqual(packed, p) {
			t.Errorf("packing changes %s", path)
		}
		markUndumped(p)
		if q, err := bytecode.Undump(bytecode.Dump(p, false), path, p.Version); err != nil || !reflect.DeepEqual(p, q) {
			t.Errorf("%s changed in a dump (error: %v)", path, err)
		}
		var listing strings.Builder
		w := bufio.NewWriter(&listing)
		if list(w, p); w.Flush() != nil || !strings.Contains(listing.String(), "hidden state") {
			t.Errorf("%s is listed as\n%s", path, &listing)
		}
	}
}

// Go's collector does not scan the lists of a function, so they must hold their strings by other means.
func TestListsKeepTheirStrings(t *testing.T) {
	constants := verified(t, strings.Clone(`return function() return "plain", "esc\97ped" end`)).Protos[0].Constants
	var litter []string
	for i := range 3000 {
		if litter = append(litter, strings.Repeat("#", i%64)); i%1000 == 0 {
			runtime.GC()
		}
	}
	if got := constants[0].Text + " " + constants[1].Text; got != "plain escaped" {
		t.Errorf("got %q", got)
	}
	runtime.KeepAlive(litter)
}

// An inner function is compiled before the code that follows it has been read.
func TestLaterAssignmentReachesInnerFunctions(t *testing.T) {
	p := verified(t, "local a, b = 1, 2 f(function() return function() return a, b, c end end) a, _ENV = 3, nil")
	var got []string
	for _, u := range p.Protos[0].Protos[0].Upvalues {
		got = append(got, fmt.Sprint(u.Name, " ", u.Immutable))
	}
	if want := []string{"a false", "b true", "_ENV false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestRegisterLimit(t *testing.T) {
	fields := numbered("f%d = x, ", 39)
	args := strings.Repeat("x, ", 240)
	verified(t, "return {"+numbered("%d, ", 1000)+"}")
	verified(t, "return "+strings.Repeat("{"+fields, 90)+strings.Repeat("}", 90))
	verified(t, "return {"+fields+"y = f("+args+"x)}")
	verified(t, "local "+numbered("v%d, ", 199)+"last return {"+args+"{"+args+"}}")

	_, err := Chunk(bytecode.Source{Name: "=s", Text: "f(" + args + "\n" + args + "x)"})
	if want := "s:2: function or expression needs too many registers near 'x'"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
	_, err = Chunk(bytecode.Source{Name: "=s", Text: "function g() f(" + args + args + "x) end\nx ="})
	if want := "s:2: unexpected symbol near <eof>"; err == nil || err.Error() != want {
		t.Errorf("got %v, want %s", err, want)
	}
}

func TestNameOfCallee(t *testing.T) {
	for text, want := range map[string]string{
		"x()":                          "global x",
		"local _ENV = {} x()":          "global x",
		"local x; x()":                 "local x",
		"t:x()":                        "method x",
		"t._ENV.x()":                   "field x",
		"local k <const> = 'x' t[k]()": "field x",
		"t[1]()":                       "field integer index",
		"t[k]()":                       "field ?",
		"('x')()":                      "constant x",
		"_ENV()":                       "upvalue _ENV",
		"(x or x)()":                   " ",
	} {
		p := verified(t, text)
		pc := slices.IndexFunc(p.Code, func(in bytecode.Instr) bool { return in.Op == bytecode.Call })
		if kind, name, _ := p.OperandName(bytecode.PC(pc), p.Code[pc].A); kind.String()+" "+name != want {
			t.Errorf("%s: got %s %s, want %s", text, kind, name, want)
		}
	}
}

func FuzzChunk(f *testing.F) {
	for _, text := range scripts(f, "testdata/*.lua") {
		f.Add(text)
	}
	f.Add("::a:: local x, y <const> = f'\\u{41}', 1 goto a --[=[ ]=] function t.a:b(...) return [[s]], 0x.8p1 end")
	f.Fuzz(func(t *testing.T, text string) {
		p, err := Chunk(bytecode.Source{Name: "=s", Text: text})
		if err == nil {
			err = bytecode.Verify(p)
		}
		if syntax := (*lang.Error)(nil); err != nil && !errors.As(err, &syntax) {
			t.Fatal(err)
		}
		if packed, _ := Chunk(bytecode.Source{Name: "=s", Text: text, Window: 1}); !reflect.DeepEqual(packed, p) {
			t.Fatal("packing changes the code")
		}
	})
}

func BenchmarkChunk(b *testing.B) {
	var text strings.Builder
	for _, script := range scripts(b, "../bench/workloads/*.lua") {
		fmt.Fprintf(&text, "function f(...)\n%s\nend\n", script)
	}
	b.SetBytes(int64(text.Len()))
	for b.Loop() {
		if _, err := Chunk(bytecode.Source{Text: text.String()}); err != nil {
			b.Fatal(err)
		}
	}
}
