package build_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/testing/difftest"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/opt"
)

var update = flag.Bool("update", false, "rewrite the .ir files in testdata")

// routineAddress differs from run to run.
var routineAddress = regexp.MustCompile(`routine \[\d+\]`)

// TestGolden runs each testdata/NAME.lua with the eager JIT, and compares the last
// IR built for its "local function f" with NAME.ir. The script calls f until that has
// the feedback and the code that it needs, and asserts the results.
//
// A script also states its idea in lines that -update cannot change:
//
//	-- expect: 0 alloc               no instruction is an alloc
//	-- expect: some guard shape      some guards have the word "shape" in their line
//	-- expect in loop: 1 fadd        loops have exactly one fadd
func TestGolden(t *testing.T) {
	files, err := filepath.Glob("testdata/*.lua")
	if err != nil || len(files) == 0 {
		t.Fatal("no test files: ", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			src, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			got := normalize(routineAddress.ReplaceAllString(listing(t, string(src)), "routine"))
			if checkExpectations(t, string(src), got); t.Failed() {
				t.Fatalf("in\n%s", got)
			}
			golden := strings.TrimSuffix(file, ".lua") + ".ir"
			if *update {
				if err := os.WriteFile(golden, []byte(got), 0o666); err != nil {
					t.Fatal(err)
				}
			}
			if want, err := os.ReadFile(golden); err != nil {
				t.Errorf("%v; -update writes it", err)
			} else if got != string(want) {
				t.Errorf("got\n%swant\n%s", got, want)
			}
		})
	}
}

// listing runs src and returns the IR of its function f. Only the passes that tidy
// up are on, so any optimization in it is the builder's.
func listing(t *testing.T, src string) string {
	before, _, found := strings.Cut(src, "local function f(")
	if !found {
		t.Fatal("the script has no local function f")
	}
	name := fmt.Sprintf("t:%d", 1+strings.Count(before, "\n"))
	var dump strings.Builder
	mode := difftest.Eager
	mode.Debug = debugflags.Flags{
		Dump: debugflags.DumpIR, Only: name, Output: &dump,
		Disabled: slices.DeleteFunc(opt.Passes(), func(p string) bool { return p == "phis" || p == "deadcode" || p == "blocks" }),
	}
	r := mode.Run("=t", src, nil)
	switch {
	case r.Err != nil:
		t.Fatal(r.Err)
	case r.JIT.Unavailable != nil:
		t.Skip(r.JIT.Unavailable)
	case r.State.NativeSteps == 0:
		t.Fatal("no machine code ran")
	}
	parts := strings.Split(dump.String(), "== "+name+": blocks\n")
	if len(parts) == 1 {
		t.Fatal("f was not compiled")
	}
	text, _, _ := strings.Cut(parts[len(parts)-1], "== ")
	return text
}

var (
	contextAccess = regexp.MustCompile(`context(?: \[(\d+)\])?`)
	token         = regexp.MustCompile(`\bt:\d+|\[\d+\]|-?\b\d+(?:\.\d+)?\b|\b[vf]\d+\b`)
)

// normalize takes out of a listing what would change for reasons that are not the
// builder's. It numbers the values in order, names the fields of the context, and
// writes k1, k2 and so on for large integers, which are addresses, shapes and headers.
func normalize(text string) string {
	text = contextAccess.ReplaceAllStringFunc(text, func(access string) string {
		offset, _ := strconv.Atoi(contextAccess.FindStringSubmatch(access)[1])
		return contextField(uintptr(offset))
	})
	values, constants := map[string]int{}, map[string]int{}
	number := func(known map[string]int, s string) string {
		if known[s] == 0 {
			known[s] = len(known) + 1
		}
		return strconv.Itoa(known[s])
	}
	return token.ReplaceAllStringFunc(text, func(s string) string {
		if s[0] == 'v' || s[0] == 'f' {
			return s[:1] + number(values, s)
		}
		const large = 100
		if n, err := strconv.ParseInt(s, 10, 64); err == nil && (n > large || n < -large) {
			return "k" + number(constants, s)
		}
		return s
	})
}

// contextField names the word at an offset in the abi.Context.
func contextField(offset uintptr) string {
	for f := range reflect.TypeFor[abi.Context]().Fields() {
		if offset == f.Offset {
			return "context." + f.Name
		} else if offset-f.Offset < f.Type.Size() {
			return fmt.Sprintf("context.%s+%d", f.Name, offset-f.Offset)
		}
	}
	return "context.State" // the vm.State goes on past its context
}

var expectation = regexp.MustCompile(`^-- expect( in loop)?: (\d+|some) (\w+)(.*)$`)

func checkExpectations(t *testing.T, src, text string) {
	checked := 0
	for line := range strings.SplitSeq(src, "\n") {
		if !strings.HasPrefix(line, "-- expect") {
			continue
		}
		m := expectation.FindStringSubmatch(line)
		if m == nil {
			t.Fatalf("cannot read %q", line)
		}
		if !isOp(m[3]) {
			t.Fatalf("%s: there is no op %q", line, m[3])
		}
		region := text
		if m[1] != "" {
			if region = loops(text); region == "" {
				t.Fatalf("%s: there is no loop", line)
			}
		}
		n := count(region, m[3], strings.Fields(m[4]))
		if m[2] != strconv.Itoa(n) && (m[2] != "some" || n == 0) {
			t.Errorf("%s: found %d", line, n)
		}
		checked++
	}
	if checked == 0 {
		t.Error("the script expects nothing")
	}
}

func isOp(name string) bool {
	for op := range ir.Ops {
		if op.String() == name {
			return true
		}
	}
	return false
}

// count returns how many instructions of text are an op with all of words in their line.
func count(text, op string, words []string) (n int) {
	for line := range strings.Lines(text) {
		if _, value, named := strings.Cut(line, " = "); named {
			line = value
		}
		have := strings.FieldsFunc(strings.ReplaceAll(line, ": ", " "), func(c rune) bool { return strings.ContainsRune(" ,{}\n", c) })
		if have[0] == op && !slices.ContainsFunc(words, func(w string) bool { return !slices.Contains(have, w) }) {
			n++
		}
	}
	return n
}

var (
	blockStart = regexp.MustCompile(`(?m)^b\d+:`)
	jump       = regexp.MustCompile(`jump -> (b\d+)`)
)

// loops returns the text of each loop. The blocks of a loop are listed together, from
// its header to the jump back to that.
func loops(text string) (inside string) {
	starts := map[string]int{}
	for _, at := range blockStart.FindAllStringIndex(text, -1) {
		starts[text[at[0]:at[1]-1]] = at[0]
	}
	for _, at := range jump.FindAllStringSubmatchIndex(text, -1) {
		if header := starts[text[at[2]:at[3]]]; header < at[0] {
			inside += text[header:at[1]] + "\n"
		}
	}
	return inside
}
