package progen

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tycho-lua/tycho/internal/testing/reflua"
	"github.com/tycho-lua/tycho/internal/testing/reflua/reftest"
)

var seeds = flag.Int("seeds", 200, "how many programs to check on reference Lua")

var programs = sync.OnceValue(func() (sources []string) {
	for seed := range uint64(*seeds) {
		sources = append(sources, Generate(seed).Source())
	}
	return sources
})

func runToTheEnd(t *testing.T, sources []string) []Result {
	t.Helper()
	results, err := RunReference(t.Context(), reftest.Lua(t), sources)
	if err != nil {
		t.Fatal(err)
	}
	for i, r := range results {
		if r.Error != "" {
			t.Errorf("program %d: %s", i, r.Error)
		}
	}
	return results
}

func TestSeedDecidesTheProgram(t *testing.T) {
	if first := Generate(1).Source(); first != Generate(1).Source() || first == Generate(2).Source() {
		t.Error("a seed does not determine the source, or two seeds give the same")
	}
}

// upsetFreedoms goes on a program's first line, to use the freedom that the manual gives: tables are
// traversed in another order, and the collector runs all the time. Addresses and the hash seed
// differ anyway. Each chunk's own _ENV takes the assignments.
const upsetFreedoms = `do local raw, plain, orders = next, pairs, setmetatable({}, { __mode = "k" }); ` +
	`function next(t, k) if k == nil then local before, last = {}; for key in raw, t do before[key], last = last, key end; orders[t] = before; k = last ` +
	`else k = orders[t][k] end; if k ~= nil then return k, rawget(t, k) end return nil end; ` +
	`function pairs(t) local f, s, k = plain(t); return f == raw and next or f, s, k end; collectgarbage("generational") end; `

func TestOutputIsDetermined(t *testing.T) {
	var upset []string
	for _, source := range programs() {
		upset = append(upset, upsetFreedoms+source)
	}
	first, second := runToTheEnd(t, programs()), runToTheEnd(t, upset)
	for seed := range first {
		if first[seed] != second[seed] || first[seed].Output == "" {
			t.Errorf("seed %d printed %q, then %q", seed, first[seed].Output, second[seed].Output)
		}
	}
}

func TestMostLinesRun(t *testing.T) {
	var traced []string
	for _, source := range programs() {
		traced = append(traced, "local source = "+reflua.Quote(source)+`
			local seen, ran, lines, say, create, wrap = {}, 0, 0, print, coroutine.create, coroutine.wrap
			local function hook(_, line) if not seen[line] and debug.getinfo(2, "S").source == "=traced" then seen[line] = true end end
			local function hooked(f) return function(...) debug.sethook(hook, "l") return f(...) end end
			function coroutine.create(f) return create(hooked(f)) end
			function coroutine.wrap(f) return wrap(hooked(f)) end
			function print() end
			hooked(load(source, "=traced", "t", _ENV))()
			debug.sethook()
			local number = 0
			for line in source:gmatch("[^\n]+") do
				number = number + 1
				if line:find("[=(]") then lines, ran = lines + 1, ran + (seen[number] and 1 or 0) end
			end
			say(ran, lines)`)
	}
	var ran, lines int
	for _, r := range runToTheEnd(t, traced) {
		var a, b int
		if _, err := fmt.Sscan(r.Output, &a, &b); err != nil {
			t.Fatal(err)
		}
		ran, lines = ran+a, lines+b
	}
	if t.Logf("%d of %d lines ran", ran, lines); ran < lines*85/100 {
		t.Error("want 85% or more")
	}
}

func TestShrink(t *testing.T) {
	var tried []string
	for _, needle := range []string{"ipairs(", "<close>", ":get(", "break"} {
		has := func(source string) bool { return strings.Contains(source, needle) }
		p := Generate(uint64(slices.IndexFunc(programs(), has)))
		before := p.Source()
		small := Shrink(p, func(source string) bool {
			tried = append(tried, source)
			return has(source)
		}).Source()
		if lines := strings.Count(small, "\n"); !has(small) || lines > minLines {
			t.Errorf("shrinking for %q left %d lines:\n%s", needle, lines, small)
		}
		if p.Source() != before {
			t.Error("Shrink changed its argument")
		}
	}
	// When no step is accepted, every step is tried on the whole program.
	Shrink(Generate(0), func(source string) bool {
		tried = append(tried, source)
		return false
	})
	runToTheEnd(t, tried)
}

func TestRunReference(t *testing.T) {
	got, err := RunReference(t.Context(), reftest.Lua(t), []string{"x, math.pi = 1, nil; print(x, nil); error('no')", "print(x, math.pi > 3)"})
	if want := []Result{{"1\tnil\n", "gen:1: no"}, {"nil\ttrue\n", ""}}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}
