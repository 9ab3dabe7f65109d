package check_test

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"runtime/debug"
	"strings"
	"sync"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/lang"
)

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

// faultsOf takes an error apart as a host would.
func faultsOf(t *testing.T, err error) (faults []*lang.Error) {
	t.Helper()
	if err == nil {
		return nil
	}
	for _, err := range err.(interface{ Unwrap() []error }).Unwrap() {
		outer, _ := errors.AsType[*api.Error](err)
		f, _ := errors.AsType[*lang.Error](err)
		if outer == nil || f == nil || outer.Line != f.Line {
			t.Fatalf("%#v is no fault", err)
		}
		faults = append(faults, f)
	}
	return faults
}

// A line of a test has "--! text" for each of its faults, with a part of the message.
func compare(t *testing.T, src string, err error) {
	t.Helper()
	got := map[int][]string{}
	for _, f := range faultsOf(t, err) {
		got[f.Line] = append(got[f.Line], f.Message)
	}
	for i, line := range strings.Split(src, "\n") {
		want := strings.Split(line, "--! ")[1:]
		ok := len(want) == len(got[i+1])
		for j := 0; ok && j < len(want); j++ {
			ok = strings.Contains(got[i+1][j], strings.TrimSpace(want[j]))
		}
		if !ok {
			t.Errorf("%s\n\tgave %q", line, got[i+1])
		}
	}
}

// testdata/*.lua has scripts, with a line of dashes between two.
func TestScripts(t *testing.T) {
	eng := newEngine()
	for _, file := range must(filepath.Glob("testdata/*.lua")) {
		t.Run(filepath.Base(file), func(t *testing.T) {
			for _, src := range regexp.MustCompile(`(?m)^----+\n`).Split(string(must(os.ReadFile(file))), -1) {
				compare(t, src, tycho.Check(must(eng.Compile(file, []byte(src))), newConfig()))
			}
		})
	}
}

// testdata/rules.txt has a rule on each line.
func TestRules(t *testing.T) {
	rules := must(tycho.NewRules[*Request, bool](newEngine(), "req", newConfig()))
	var wg sync.WaitGroup
	for src := range strings.Lines(string(must(os.ReadFile("testdata/rules.txt")))) {
		if src = strings.TrimSpace(src); src != "" {
			wg.Go(func() {
				_, err := rules.Compile("r", src)
				compare(t, src, err)
			})
		}
	}
	wg.Wait()
}

func TestResultOfARule(t *testing.T) {
	rules := must(tycho.NewRules[Request, Item](newEngine(), "req", tycho.Config{}))
	for _, src := range []string{
		`req.items[1]`, `{sku = req.path, price = req.count}`, `req.extra`,
		`req.path --! bad result: want check_test.Item, got string`,
		`{skuu = "x", price = "1"} --! unknown key "skuu" (did you mean "sku"?) --! want float64, got string "1"`,
	} {
		_, err := rules.Compile("r", src)
		compare(t, src, err)
	}
}

func TestStrict(t *testing.T) {
	src := "if jit then end --! undefined global \"jit\"\nreturn pcall(function() return other end)"
	compare(t, src, tycho.Check(must(newEngine().Compile("s.lua", []byte(src))), tycho.Config{Strict: true}))
}

func TestCaret(t *testing.T) {
	const problem = `check_test.User has no field "emial" (did you mean "email"?)`
	rules := must(tycho.NewRules[*Request, bool](newEngine(), "req", tycho.Config{}))
	long := strings.Repeat("é", 100)
	for _, c := range []struct{ src, at, line, caret string }{
		{`req.user.emial == "x"`, "1:10", `req.user.emial == "x"`, "         ^"},
		{"\xef\xbb\xbfreq.user.emial", "1:10", "req.user.emial", "         ^"},
		{"#!/bin/rule\nreq.user\r\n\t. emial\r\n", "3:4", "\t. emial", "\t  ^"},
		{"\r\rreq.user['emial']", "3:10", "req.user['emial']", "         ^"},
		{`"é日" == req.user.emial`, "1:21", `"é日" == req.user.emial`, "                  ^"},
		{"'\x1b[m' == req.user:emial()", "1:19", "'\ufffd[m' == req.user:emial()", "                  ^"},
		{
			"'" + long + "' == req.user.emial .. '" + long + "'", "1:216",
			"..." + long[:66] + "' == req.user.emial .. '" + long[:70] + "...", strings.Repeat(" ", 3+33+14) + "^",
		},
	} {
		_, err := rules.Compile("tenant-42", c.src)
		if want := fmt.Sprintf("tenant-42:%s: %s\n  %s\n  %s", c.at, problem, c.line, c.caret); fmt.Sprint(err) != want {
			t.Errorf("got\n%v\nwant\n%s", err, want)
		}
	}
}

// The parser packs long lists and chains, and the bodies of all inner functions.
func TestLongSources(t *testing.T) {
	const n = 3000
	eng := newEngine()
	for _, parts := range [][3]string{
		{"return {", "request.path, ", "request.pth}"},
		{"return request.user", ".boss", ".pth"},
		{"return request.count", " + 1", " + request.pth"},
		{"return later", " or request.user.admin", " or request.pth"},
		{"local r = request if later then ", "elseif r.count == 1 then ", "else return function() return r.pth end end"},
		{"local r = request return function() ", "log(r.path) ", "log('', 1, 2, r.pth) end"},
		{"spawn{tags = {''", ", 'a'", ", request.pth}}"},
		{"local a, b = request, {", "1, ", "} return a.pth"},
	} {
		src := parts[0] + strings.Repeat(parts[1], n) + parts[2]
		faults := faultsOf(t, tycho.Check(must(eng.Compile("long.lua", []byte(src))), newConfig()))
		if len(faults) != 1 || faults[0].Column != strings.Index(src, "pth")+1 {
			t.Errorf("%q gave %v", parts, faults)
		}
	}
	faults := faultsOf(t, tycho.Check(must(eng.Compile("long.lua", []byte(strings.Repeat("wrong() ", n)))), newConfig()))
	if len(faults) != 1001 || !strings.HasPrefix(faults[1000].Message, "too many faults") {
		t.Errorf("%d faults", len(faults))
	}
}

func TestManyGuardsAreNoFault(t *testing.T) {
	src := strings.Repeat("if request.items and request.items[1] then end\n", 2000)
	compare(t, src, tycho.Check(must(newEngine().Compile("guards.lua", []byte(src))), newConfig()))
}

// Each level of parentheses is at the bottom of a long chain.
func TestDeepSource(t *testing.T) {
	defer debug.SetMaxStack(debug.SetMaxStack(64 << 20))
	for _, links := range []int{120, 1000} {
		src := "return " + strings.Repeat("later + (", 90) + "request.pth" + strings.Repeat(")"+strings.Repeat(" + 1", links), 90)
		if faults := faultsOf(t, tycho.Check(must(newEngine().Compile("deep.lua", []byte(src))), newConfig())); len(faults) != 1 {
			t.Error(faults)
		}
	}
}

func TestScriptsThatWorkGetNoReport(t *testing.T) {
	eng, count := tycho.New(tycho.Options{}), 0
	cfg := tycho.Config{Grants: tycho.GrantFiles}
	for _, dir := range []string{"../../testdata", "../../bench/workloads"} {
		err := filepath.WalkDir(dir, func(file string, _ fs.DirEntry, err error) error {
			if !strings.HasSuffix(file, ".lua") {
				return err
			}
			if prog, err := eng.Compile(file, must(os.ReadFile(file))); err == nil {
				count++
				if err := tycho.Check(prog, cfg); err != nil {
					t.Error(err)
				}
			}
			return err
		})
		if err != nil || count < 50 {
			t.Fatalf("%d scripts, %v", count, err)
		}
	}
}

func TestBinaryChunk(t *testing.T) {
	eng := newEngine()
	results := must(must(eng.NewState(tycho.Config{})).Run(t.Context(), must(eng.Compile("a.lua", []byte("return string.dump(function() end)")))))
	if err := tycho.Check(must(eng.Compile("b", []byte(results[0].String()))), tycho.Config{}); !strings.Contains(fmt.Sprint(err), "cannot check a binary chunk") {
		t.Error(err)
	}
}

const typicalRule = `req.user and contains(req.user.roles, "admin") and req.labels["env"] == "prod" and
	startswith(req.path, "/api") and any(req.items, function(item) return item.price > 100 end)`

func BenchmarkCompileRule(b *testing.B) {
	rules := must(tycho.NewRules[*Request, bool](newEngine(), "req", tycho.Config{}))
	b.ReportAllocs()
	for b.Loop() {
		must(rules.Compile("r", typicalRule))
	}
}

func BenchmarkCheck(b *testing.B) {
	for _, n := range []int{1e3, 1e4, 1e5} {
		b.Run(fmt.Sprint(n, "functions"), func(b *testing.B) {
			src := strings.Repeat("function f(a) for _, e in ipairs(world.entities) do e.health = e.health - a + g end end\n", n) + "g = 1"
			prog, cfg := must(newEngine().Compile("big.lua", []byte(src))), newConfig()
			b.SetBytes(int64(len(src)))
			b.ReportAllocs()
			for b.Loop() {
				if err := tycho.Check(prog, cfg); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
