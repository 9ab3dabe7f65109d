package stdlib_test

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
)

func needLinux(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the test has Linux's shell, error numbers and messages")
	}
}

// The .out files are what reference Lua prints.
func TestSystemScripts(t *testing.T) {
	needLinux(t)
	eachScript(t, "testdata/system/*.lua", interpreted(everything))
}

func TestGrantsAddOnlyTheirOwn(t *testing.T) {
	const list = `
		local names = {}
		for _, library in ipairs{"io", "os", "package"} do
			for key in pairs(_G[library] or {}) do names[#names + 1] = library .. "." .. key end
		end
		table.sort(names)
		print(table.concat(names, " "), debug.getinfo ~= nil, dofile ~= nil)`
	offered := func(cfg stdlib.Config) string {
		m := newMachine(t, vm.NewEngine(), cfg, vm.Limits{})
		if f := m.run(t.Context(), "list.lua", list); f != nil {
			t.Fatal(m.describe(f))
		}
		return m.output.String()
	}
	const sandbox = "os.clock os.date os.difftime os.time package.config package.loaded package.preload package.searchers\tfalse\tfalse\n"
	if got := offered(stdlib.Config{}); got != sandbox {
		t.Errorf("a sandbox has %s", got)
	}
	for _, c := range []struct {
		cfg stdlib.Config
		own string
	}{
		{stdlib.Config{Files: true}, "io.open io.tmpfile os.remove os.rename os.tmpname package.path package.searchpath"},
		{stdlib.Config{Processes: true}, "io.popen os.execute os.exit"},
		{stdlib.Config{Environment: true}, "os.getenv"},
	} {
		others := stdlib.Config{Files: !c.cfg.Files, Processes: !c.cfg.Processes, Environment: !c.cfg.Environment}
		with, without := offered(c.cfg), offered(others)
		for name := range strings.FieldsSeq(c.own) {
			if !strings.Contains(with, name) || strings.Contains(without, name) {
				t.Errorf("%s does not come with just %+v", name, c.cfg)
			}
		}
	}
	newMachine(t, vm.NewEngine(), stdlib.Config{Processes: true}, vm.Limits{}).prints(t, "open.lua",
		`print(pcall(io.lines, "system_test.go")) print(pcall(io.input, "system_test.go"))`,
		strings.Repeat("false\tcannot open file 'system_test.go' (permission denied)\n", 2))
}

func TestModules(t *testing.T) {
	modules := fstest.MapFS{
		"a/b.lua":       {Data: []byte("\xef\xbb\xbf#!lua\nreturn io, ...")},
		"pkg/init.lua":  {Data: []byte("return 'package ' .. ...")},
		"broken.lua":    {Data: []byte("\nx = = 1")},
		"secret":        {Data: []byte("return 'not a module'")},
		"compiled.lua":  {Data: []byte("\x1bLua")},
		"dir.lua/x.lua": {},
	}
	newMachine(t, vm.NewEngine(), stdlib.Config{Modules: modules}, vm.Limits{}).prints(t, "main.lua", `
		for _, name in ipairs{"a.b", "pkg", "broken", "compiled", "dir"} do print(pcall(require, name)) end
		print((pcall(require, "secret;")), (pcall(require, "/pkg")))`, `true	true	a/b.lua
true	package pkg	pkg/init.lua
false	error loading module 'broken' from file 'broken.lua':
	broken.lua:2: unexpected symbol near '='
false	error loading module 'compiled' from file 'compiled.lua':
	attempt to load a binary chunk (the host does not allow them)
false	module 'dir' not found:
	no field package.preload['dir']
	no file 'dir.lua'
	no file 'dir/init.lua'
false	false
`)
}

func TestCModulesAreRefused(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := os.WriteFile("native.so", nil, 0o666); err != nil {
		t.Fatal(err)
	}
	newMachine(t, vm.NewEngine(), everything, vm.Limits{}).prints(t, "main.lua",
		`package.cpath = "?.so"; print(pcall(require, "native.sub")); print(package.loadlib("native.so", "*"))`,
		"false\terror loading module 'native.sub' from file 'native.so':\n\tcannot load C modules\n"+
			"nil\tcannot load C modules\tabsent\n")
}

func TestExitEndsOnlyTheCall(t *testing.T) {
	const setUp = `
		Kept = setmetatable({}, {__gc = function () io.write(" finalized") end})
		local x <close> = setmetatable({}, {__close = function () io.write(" closed") end})
		io.write("written")
		pcall(coroutine.wrap(os.exit), `
	for _, c := range []struct {
		args, output string
		status       int
	}{{"7", "written", 7}, {"false", "written", 1}, {"true, true", "written closed finalized", 0}} {
		m := newMachine(t, vm.NewEngine(), everything, vm.Limits{})
		f := m.run(t.Context(), "exit.lua", setUp+c.args+")")
		if exit, ok := errors.AsType[*vm.Exit](f.Cause); !ok || exit.Status != c.status || m.output.String() != c.output {
			t.Errorf("os.exit(%s) gave %v after %q", c.args, f.Cause, &m.output)
		}
		m.prints(t, "after.lua", "print(1)", "1\n")
	}
}

func TestUnreadInputStaysInItsFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "in")
	if err := os.WriteFile(path, []byte("1\n2\n3\n"), 0o666); err != nil {
		t.Fatal(err)
	}
	file, err := os.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	m := newMachine(t, vm.NewEngine(), stdlib.Config{Files: true, Stdin: file}, vm.Limits{})
	m.prints(t, "first.lua", "print(io.read())", "1\n")
	m.prints(t, "second.lua", "print(io.read())", "2\n")
	if rest, err := io.ReadAll(file); string(rest) != "3\n" {
		t.Errorf("the file has %q left, error %v", rest, err)
	}
}

func TestFilesAreFlushedWhenTheCallEnds(t *testing.T) {
	path := filepath.Join(t.TempDir(), "out")
	m := newMachine(t, vm.NewEngine(), everything, vm.Limits{})
	f := m.run(t.Context(), "write.lua", "File = io.open("+strconv.Quote(path)+", 'w'); File:write('pending'); error('stop')")
	if got := readFile(t, path); f == nil || got != "pending" {
		t.Errorf("the file has %q after %v", got, f)
	}
	m.prints(t, "close.lua", "print(File:close())", "true\n")
}

// A cancellingReader cancels a context when it is read, and then waits for its data.
type cancellingReader struct {
	io.Reader
	cancel func()
}

func (r cancellingReader) Read(p []byte) (int, error) {
	r.cancel()
	return r.Reader.Read(p)
}

func TestCancelledReadLosesNothing(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	r, w := io.Pipe()
	cfg := everything
	cfg.Stdin = cancellingReader{r, cancel}
	m := newMachine(t, vm.NewEngine(), cfg, vm.Limits{})
	if f := m.run(ctx, "wait.lua", "io.write('prompt'); pcall(io.read)"); f == nil || f.Cause != context.Canceled || m.output.String() != "prompt" {
		t.Fatalf("got %v after %q", f, &m.output)
	}
	go io.WriteString(w, "late\n")
	m.prints(t, "again.lua", "print(io.read())", "late\n")
}

func TestWaitingForAProcessCanBeCancelled(t *testing.T) {
	needLinux(t)
	for _, source := range []string{
		`cancel(); os.execute("exec sleep 100")`,
		`local f <close> = io.popen("exec sleep 100"); cancel()`,
		`local f = io.popen("exec sleep 1", "w"); cancel(); f:write(("x"):rep(1 << 17))`,
	} {
		ctx, cancel := context.WithCancel(t.Context())
		m := newMachine(t, vm.NewEngine(), everything, vm.Limits{})
		m.Enter(ctx, func() {
			m.SetName(m.Globals, "cancel", vm.NewBuiltin("cancel", func(*vm.State) vm.Results { cancel(); return 0 }).Value())
		})
		if f := m.run(ctx, "wait.lua", source); f == nil || f.Cause != context.Canceled {
			t.Errorf("%s gave %v", source, f)
		}
	}
}

type endlessReader struct{}

func (endlessReader) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	return len(p), nil
}

func TestEndlessInputMeetsTheLimits(t *testing.T) {
	cfg := everything
	cfg.Stdin = endlessReader{}
	for source, want := range map[string]error{
		`io.read("a")`: vm.ErrMemory, `io.read()`: vm.ErrMemory, `io.read(1 << 40)`: vm.ErrMemory, `dofile()`: vm.ErrMemory,
		`io.read("n")`: vm.ErrSteps,
		`package.searchpath(("x"):rep(1e4), ("?"):rep(1e4))`: vm.ErrMemory, `os.date(("%c"):rep(5e5))`: vm.ErrMemory,
	} {
		m := newMachine(t, vm.NewEngine(), cfg, vm.Limits{Memory: 4 << 20, Steps: 200_000})
		if f := m.run(t.Context(), "endless.lua", source); f == nil || f.Cause != want {
			t.Errorf("%s gave %v, want %v", source, f, want)
		}
	}
}

func TestDebugLibraryCannotCorrupt(t *testing.T) {
	interpreted(everything)(t, "meddle.lua", `
local function try(f, ...) print(select(2, pcall(f, ...))) end
for n = 1, 3 do
	try(function () for i = 1, 2 do debug.setlocal(1, n, {}) end end)
end
try(table.sort, {1, 2}, function () debug.setlocal(2, 1, 5) end)
try(debug.setupvalue, coroutine.wrap(print), 1, 5)
try(debug.setupvalue, string.gmatch("a", "a"), 1, 5)

-- No value that the library hands out is a box, whatever the instruction.
local kinds = {}
debug.sethook(function ()
	for n = 1, 20 do kinds[type((select(2, debug.getlocal(2, n))))] = true end
end, "", 1)
local function recursive(a) for k in pairs{1} do local f = function () return recursive, a, k end end end
recursive(1)
debug.sethook()
print(kinds.box, kinds["function"])

-- Overwriting all that can be overwritten gives errors at worst.
local function victim(...)
	local t = {1, ..., x = {...}, ...}
	for k, v in pairs(t) do local c <close> = nil; t.y = function () return k .. v end end
	for i = 1, 2 do t[i] = ("x"):rep(i) .. i end
end
for _, junk in ipairs{false, 1 << 40, "s", {}, error} do
	for step = 1, 60 do
		for n = -1, 12 do
			local co = coroutine.create(victim)
			debug.sethook(co, function () debug.sethook(); debug.setlocal(2, n, junk) end, "", step)
			coroutine.resume(co, 1, 2)
		end
	end
end

local registry, file = debug.getregistry(), io.tmpfile()
local read = file.read
debug.setmetatable(file, nil)
print(io.type(file), read(file, "a"))
try(read, setmetatable({}, getmetatable(io.stdout)))
for key in pairs(registry) do registry[key] = 5 end
try(io.write, "x")
try(io.lines)
try(require, "absent")
print(io.close(io.tmpfile()), io.close(file), #debug.traceback() > 0)
`, strings.Repeat("meddle.lua:4: cannot change the state of a numeric 'for' loop\n", 3)+`meddle.lua:6: cannot change an argument of a C function
cannot change an upvalue of a C function
cannot change an upvalue of a C function
nil	true
file	
bad argument #1 to '?' (FILE* expected, got FILE*)
default output file is closed
attempt to use a closed file
attempt to index a number value
true	true	true
`)
}

func TestDebugPrompt(t *testing.T) {
	cfg := everything
	cfg.Stdin = strings.NewReader("print(1 + 1)\nerror('oops')\nx =\ncont\nrest")
	newMachine(t, vm.NewEngine(), cfg, vm.Limits{}).prints(t, "main.lua", "debug.debug() print(io.read())",
		"lua_debug> 2\nlua_debug> (debug command):1: oops\nlua_debug> (debug command):2: unexpected symbol near <eof>\nlua_debug> rest\n")
}
