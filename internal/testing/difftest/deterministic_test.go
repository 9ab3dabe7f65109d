package difftest

import (
	"errors"
	"fmt"
	"runtime"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/progen"
)

// runDeterministic returns all that a host sees of a run of src.
func runDeterministic(t *testing.T, eng *tycho.Engine, src string, limits api.Limits) (seen string, native int64) {
	t.Helper()
	var out strings.Builder
	st, err := eng.NewState(tycho.Config{Deterministic: true, Stdout: &out, Limits: limits})
	prog, badSource := eng.Compile(progen.ChunkName, []byte(src))
	if err := errors.Join(err, badSource); err != nil {
		t.Fatal(err)
	}
	_, err = st.Run(t.Context(), prog)
	if err != nil && !errors.Is(err, api.ErrSteps) {
		t.Fatal(err)
	}
	return fmt.Sprintln(out.String(), err, "progress", st.Global("progress"), "steps", st.Stats().Steps), st.Stats().NativeSteps
}

func wantDeterministic(t *testing.T, src string, limits api.Limits, modes ...Mode) (native int64) {
	t.Helper()
	want, _ := runDeterministic(t, Off.Engine(), src, limits)
	for _, m := range modes {
		got, steps := runDeterministic(t, m.Engine(), src, limits)
		if native += steps; got != want {
			t.Fatalf("%s gave\n%.2000s\nwant\n%.2000s", m.Name, got, want)
		}
	}
	return native
}

// These scripts print what would differ between runs, were the State not deterministic.
var telltales = map[string]struct {
	src    string
	limits api.Limits
}{
	"weak cache": {src: `
			local cache, misses = setmetatable({}, {__mode = "v"}), 0
			for i = 1, 12000 do
				local key, garbage = i * 7 % 100, {i, {i}}
				if not cache[key] then misses, cache[key] = misses + garbage[2][1] // i, {key} end
			end
			assert(misses > 200) print(misses)`},
	"weak after setmetatable": {src: `
			local meta = {}
			local set = setmetatable({}, meta)
			meta.__mode = "k"
			for i = 1, 6000 do
				set[{}] = i
				if i % 500 == 0 then local _, first = next(set) print(first) end
			end
			assert(select(2, next(set)) > 1)`},
	"finalizers": {src: `
			local now, done = 0, 0
			local meta = {__gc = function(o) done = done + 1 if o[1] % 97 == 0 then print(o[1], now, math.random(100)) end end}
			for i = 1, 5000 do now = i setmetatable({i}, meta) end
			assert(done > 1000)`},
	"count": {src: `
			local kept, first = {}, collectgarbage "count"
			local function f(i) local virtual = {x = i, name = "n" .. i} local n = collectgarbage "count" return n + virtual.x - i end
			for i = 1, 1500 do kept[i] = {i, s = ("x"):rep(i % 100)} local n = f(i) if i % 100 == 0 then print(n) end end
			local full = collectgarbage "count"
			kept = nil collectgarbage()
			assert(full > first + 100 and collectgarbage "count" < first + 5)
			for i = 1, 20 do collectgarbage "incremental" print(collectgarbage "step") end`},
	"arguments of inlined builtins": {src: `
			local weak = setmetatable({}, {__mode = "v"})
			local function new() local t = {} weak[1] = t return t end
			local function look() collectgarbage() print(weak[1] ~= nil) end
			local co = coroutine.create(function() while true do look() coroutine.yield(new()) end end)
			local wrapped = coroutine.wrap(function() while true do look() coroutine.yield() end end)
			for i = 1, 40 do pcall(look, new()) xpcall(look, print, new()) coroutine.resume(co, new()) look() wrapped(new()) end`},
	"NaN": {src: `
			local function show(a, b)
				local x, y = a / b, -(a / b)
				for _, n in ipairs {x, y, x + y, y * x, math.sqrt(a - 1), a % b} do
					assert(tostring(n) == "nan" and n .. "" == "nan" and ("%g %5.1f"):format(n, n) == "nan   nan" and table.concat {n} == "nan")
					assert(string.pack(">d", n) == "\x7f\xf8\0\0\0\0\0\0" and string.pack(">f", n) == "\x7f\xc0\0\0")
					print(n)
				end
			end
			for i = 1, 30 do show(0.0, 0.0) end`},
	"addresses": {src: `
			local long = ("x"):rep(50)
			for i = 1, 3000 do
				local text = ("%s %p %p %p"):format({}, print, long .. "", long:sub(1))
				if i % 300 == 0 then print(text) end
			end`},
	"appending": {src: `
			local text, weak = "", setmetatable({}, {__mode = "k"})
			for i = 1, 3000 do text, weak[{}] = text .. "line " .. i, i if i % 300 == 0 then print(select(2, next(weak))) end end`},
	"strings that share a buffer": {src: `
			local text, past = ("x"):rep(3000), {}
			for i = 1, 400 do
				past[i % 7] = text .. ""
				text = (i % 5 == 0 and past[i % 3] or text) .. i
				if i % 9 == 0 then local _ = text .. "gone" end
				if i % 40 == 0 then print(#text, text:sub(-20), past[2]:sub(-20)) end
			end`},
	"step limit": {limits: api.Limits{Steps: 5003}, src: `
			progress = 0
			local function tick() progress = progress + 1 end
			while true do tick() tick() tick() tick() tick() tick() end`},
	"a cache ten times the memory limit": {limits: api.Limits{Memory: 2 << 20}, src: `
			local cache, hits, big = setmetatable({}, {__mode = "v"}), 0, ("x"):rep(9000)
			for i = 1, 2500 do
				cache[i] = {i % 2 == 0 and big .. i or ("y"):rep(9000)}
				if cache[i - 3] then hits = hits + 1 end
			end
			print(hits)`},
}

func TestDeterministicStatesAgree(t *testing.T) {
	for name, c := range telltales {
		t.Run(name, func(t *testing.T) {
			wantNative(t, wantDeterministic(t, c.src, c.limits, Auto, Eager, Warm, StressDeopt, StressGC))
		})
	}
}

func TestDeterminismSurvivesSaves(t *testing.T) {
	cfg := tycho.Config{Deterministic: true}
	for name, c := range telltales {
		if c.limits.Steps == 0 {
			t.Run(name, func(t *testing.T) { compareBroken(t, "test", c.src, cfg, *firstSeed, 15, true) })
		}
	}
	for i := range uint64(max(*programs/16, 1)) {
		compareBroken(t, progen.ChunkName, watcher+progen.Generate(*firstSeed+i).Source(), cfg, *firstSeed+i, 20, true)
	}
}

// watcher gives a program a finalizer that tells when it runs, and has it print what the State holds.
const watcher = `do
		local print, meta, seen = print, {}, setmetatable({}, {__mode = "k"})
		function meta.__gc() print("collected") setmetatable({}, meta) end
		setmetatable({}, meta)
		_ENV.print = function(...) seen[{}] = true print(collectgarbage "count", #seen, ...) end
	end `

func TestGeneratedProgramsCollectAlike(t *testing.T) {
	var native int64
	for i := range uint64(max(*programs/8, 1)) {
		seed := *firstSeed + i
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			native += wantDeterministic(t, watcher+progen.Generate(seed).Source(), api.Limits{}, modesFor(seed)...)
		})
	}
	wantNative(t, native)
}

func TestHeldGarbageGivesWayToTheMemoryLimit(t *testing.T) {
	runDeterministic(t, Auto.Engine(), `
		collectgarbage "stop"
		local cache, meta = setmetatable({}, {__mode = "v"}), {__gc = function() end}
		for i = 1, 3000 do cache[i] = {("x"):rep(9000)} end
		for i = 1, 100000 do setmetatable({i}, meta) end`, api.Limits{Memory: 2 << 20})
}

func TestDroppedHandlesDoNotShow(t *testing.T) {
	eng := Auto.Engine()
	st, err := eng.NewState(tycho.Config{Deterministic: true})
	if err != nil {
		t.Fatal(err)
	}
	run := func(src string) api.Value {
		prog, err := eng.Compile("test", []byte(src))
		if err != nil {
			t.Fatal(err)
		}
		results, err := st.Run(t.Context(), prog)
		if err != nil {
			t.Fatal(err)
		}
		return results[0]
	}
	kept := run(`weak = setmetatable({}, {__mode = "v"}) local t = {} weak.kept = t return t`)
	run(`local t = {} weak.dropped = t return t`)
	if got := run(`collectgarbage() return tostring(weak.kept ~= nil) .. " " .. tostring(weak.dropped)`).String(); got != "true nil" {
		t.Errorf("got %s", got)
	}
	runtime.KeepAlive(kept)
}
