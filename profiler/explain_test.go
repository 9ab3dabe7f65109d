package profiler_test

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/jit"
	"github.com/tycho-lua/tycho/profiler"
)

func explanation(t *testing.T, p *profiler.Profile, src string) string {
	var out strings.Builder
	err := p.Explain(&out, func(name string) ([]byte, error) {
		if name != "test.lua" {
			return nil, fs.ErrNotExist
		}
		return []byte(src), nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestExplain(t *testing.T) {
	for _, c := range []struct {
		name, src string
		want      []string
	}{
		{"a field changes type", `local items = {}
			for i = 1, 100 do items[i] = {price = i} end
			items[50].price = 0.5
			local function total()
				local sum = 0.0
				for _, item in ipairs(items) do sum = (sum + item.price) / 3 end
				return sum
			end
			while more() do for i = 1, 100 do total() end end`,
			[]string{"test.lua:6 in total\n      | for _, item in ipairs(items) do sum = (sum + item.price) / 3 end\n" +
				"      - Field 'price' changes type: it has been an integer and a float. It gets a float at line 3.\n"}},
		{"a local changes type", `local function count()
				local n = 0
				for i = 1, 1e4 do
					n = (n * 7 + i) % 1001
					if i == 5000 then n = n + 0.5 end
				end
				return n
			end
			while more() do count() end`,
			[]string{"test.lua:4 in count", "Variable 'n' changes type: it has been an integer and a float. It gets an integer at line 2 and a float at line 5."}},
		{"a local changes type once", `local function count()
				local step, sum = 1, 0.0
				for i = 1, 1e4 do
					if i == 5000 then step = 0.5 end
					sum = (sum + step) / 3
				end
				return sum
			end
			while more() do count() end`,
			[]string{"test.lua:5 in count", "Variable 'step' changes type: it has been an integer and a float. It gets an integer at line 2 and a float at line 4."}},
		{"a sum of floats starts at 0", `local function total()
				local sum = 0
				for i = 1, 1e4 do sum = sum + i / 3 end
				return sum
			end
			while more() do total() end`,
			[]string{"test.lua:3 in total", "Nothing was found"}},
		{"shapes", `local items = {}
			for i = 1, 12 do items[i] = load("return {k" .. i .. " = 0, size = 1}")() end
			local sum = 0
			while more() do for i = 1, 1e4 do sum = sum + items[i % 12 + 1].size end end`,
			[]string{"test.lua:4 in main chunk", "Too many table shapes: field 'size' is used on more than 8 kinds of table."}},
		{"many callees", `local handlers = {}
			for i = 1, 12 do handlers[i] = load("") end
			while more() do for i = 1, 1e4 do local handle = handlers[i % 12 + 1] handle() end end`,
			[]string{"The call of 'handle' is not inlined: it goes to more than 8 different functions."}},
		{"a large callee", `local function big(x) if x then return end ` + strings.Repeat("print(x) ", 100) + `end
			while more() do for i = 1, 1e4 do big(i) end end`,
			[]string{"test.lua:2 in main chunk", "The call of 'big' is not inlined: the function is too large."}},
		{"deopts", `local function check(i) if i % 300 == 0 then for _ = 1, {} do end end end
			for i = 1, 1e6 do pcall(check, i) end
			while more() do for i = 1, 1e4 do pcall(check, i) end end`,
			[]string{"Machine code fell back to the interpreter here", "an error was raised"}},
		{"a hook", `debug.sethook(function() end, "", 1e9)
			while more() do for i = 1, 1e4 do end end`,
			[]string{"This function stayed interpreted", "a hook"}},
		{"a library call", `local text = ("x"):rep(1e6)
			while more() do text:find("%d") end`,
			[]string{"test.lua:2 in main chunk, mostly inside string.find\n", "Nothing was found"}},
		{"a loaded string", `load("local x = 0.5 while more() do for i = 1, 1e4 do x = x / 3 + 1 end end -- \27[2J")()`,
			[]string{"| local x = 0.5 while more() do for i = 1, 1e4 do x = x / 3 + 1 end end --  [2J\n"}},
		{"nothing wrong", hotLeaf + "while more() do work() end", []string{"test.lua:2 in hot\n", "Nothing was found"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got string
			for range attempts {
				got = explanation(t, run(engine(t, jit.Eager), c.src, nil), c.src)
				if !slices.ContainsFunc(c.want, func(want string) bool { return !strings.Contains(got, want) }) {
					return
				}
			}
			t.Errorf("want each of %q in:\n%s", c.want, got)
		})
	}
}

type ship struct {
	Crew  []string
	Cargo map[string]int
}

func (s *ship) Manifest() string { return strings.Repeat("crate ", 20_000) }

func TestExplainNamesBindings(t *testing.T) {
	for body, want := range map[string]string{
		`ship:Manifest()`:                         "the Go function 'Manifest' took",
		`count({1, 2, 3, 4, 5, 6, 7, 8})`:         "the Go function 'count' took",
		`ship.Crew = {"a", "b", "c"}`:             "Storing 'Crew' of a profiler_test.ship took",
		`for _ in pairs(ship.Cargo) do break end`: "Going through Go data took",
	} {
		cargo := map[string]int{}
		for i := range 100 {
			cargo[fmt.Sprint(i)] = i
		}
		globals := map[string]any{"ship": ffi.Ref(&ship{Cargo: cargo}), "count": func(list []int) int { return len(list) }}
		src, got := "while more() do for i = 1, 100 do "+body+" end end", ""
		for i := 0; i < attempts && !strings.Contains(got, want); i++ {
			got = explanation(t, run(engine(t, jit.Eager), src, globals), src)
		}
		if !strings.Contains(got, want) || strings.Contains(got, "Nothing was found") || strings.Contains(got, " 0% Go bindings") {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}
}

func TestExplainSaysWhenItCannotTell(t *testing.T) {
	if got := explanation(t, run(engine(t, jit.Off), hotLeaf+"while more() do work() end", nil), ""); !strings.Contains(got, "The JIT is off") {
		t.Errorf("without a JIT:\n%s", got)
	}
	e := engines.Default(t)
	e.State(tycho.Config{})
	if got := explanation(t, start(e), ""); !strings.Contains(got, "too short") {
		t.Errorf("without samples:\n%s", got)
	}
}
