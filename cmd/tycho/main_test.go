package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"unicode/utf16"
)

// The tests run their own executable as the command.
const asCommand = "TYCHO_TEST_AS_COMMAND"

// With showInitial as the value of asCommand, it only prints initialGOARM.
const showInitial = "show"

var initialGOARM = os.Getenv("GOARM")

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) == showInitial {
		os.Stdout.WriteString(initialGOARM)
		return
	}
	if os.Getenv(asCommand) != "" {
		os.Args[0] = "tycho"
		main()
	}
	os.Exit(m.Run())
}

// emulator returns what runs an executable of another CPU, if the kernel does not.
var emulator = sync.OnceValue(func() string {
	self, _ := os.Executable()
	probe := exec.Command(self, "-v")
	probe.Env = append(os.Environ(), asCommand+"=1", "GORACE=atexit_sleep_ms=0")
	if runtime.GOOS == "linux" && errors.Is(probe.Run(), syscall.ENOEXEC) {
		return map[string]string{"amd64": "qemu-x86_64", "arm64": "qemu-aarch64"}[runtime.GOARCH]
	}
	return ""
})

// command returns the command in an environment that has only env of Lua's variables.
func command(t *testing.T, env []string, args ...string) *exec.Cmd {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	if emulator() != "" {
		self, args = emulator(), append([]string{self}, args...)
	}
	cmd := exec.CommandContext(t.Context(), self, args...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "LUA_") })
	cmd.Env = append(append(cmd.Env, asCommand+"=1", "GORACE=atexit_sleep_ms=0"), env...)
	return cmd
}

type outcome struct {
	stdout, stderr string
	status         int
}

func outcomeOf(t *testing.T, cmd *exec.Cmd) outcome {
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	if err := cmd.Run(); err != nil {
		if _, ran := errors.AsType[*exec.ExitError](err); !ran {
			t.Fatal(err)
		}
	}
	return outcome{stdout.String(), stderr.String(), cmd.ProcessState.ExitCode()}
}

// An invocation runs in a directory that has script as s.lua and the module m.
type invocation struct {
	name          string
	args, env     []string
	script, stdin string
	// want.stderr is only the start of what is wanted, unless it is empty.
	want outcome
}

func (c invocation) check(t *testing.T) {
	t.Run(c.name, func(t *testing.T) {
		cmd := command(t, c.env, c.args...)
		cmd.Dir, cmd.Stdin = t.TempDir(), strings.NewReader(c.stdin)
		for name, text := range map[string]string{"s.lua": c.script, "m.lua": "return 'module ' .. ...", "m-2.lua": "return 2"} {
			if err := os.WriteFile(filepath.Join(cmd.Dir, name), []byte(text), 0o666); err != nil {
				t.Fatal(err)
			}
		}
		got := outcomeOf(t, cmd)
		if c.want.stderr != "" && strings.HasPrefix(got.stderr, c.want.stderr) {
			got.stderr = c.want.stderr
		}
		if got != c.want {
			t.Errorf("tycho %q\n got %#v\nwant %#v", c.args, got, c.want)
		}
	})
}

func prints(stdout string) outcome { return outcome{stdout: stdout} }
func fails(message string) outcome { return outcome{stderr: "tycho: " + message, status: 1} }
func words(line string) []string   { return strings.Fields(line) }

func TestLuaOptions(t *testing.T) {
	const finalizer = "Kept = setmetatable({}, {__gc = function () io.write('finalized') end}) "
	for _, c := range []invocation{
		{name: "arguments", args: words("-W -- s.lua a -e"), script: "print(#arg, arg[0], arg[-1], arg[-3], ...)",
			want: prints("2\ts.lua\t--\ttycho\ta\t-e\n")},
		{name: "source of 5.5", args: words("s.lua"), script: "global x", want: fails("s.lua:1: syntax error near 'x' (this is valid Lua 5.5; run it with --lua=5.5)\n")},
		{name: "arg without a script", args: words("-eprint(arg[0],#arg)"), want: prints("tycho\t1\n")},
		{name: "changed arg", args: words("-e arg[1]=5 s.lua a"), script: "print(...)", want: prints("5\n")},
		{name: "lost arg", args: words("-e arg=1 s.lua"), want: fails("'arg' is not a table\n")},
		{name: "order", args: words("-ex=1 -l m -lg=m -lm-2 -e print(x,g,m) s.lua"), script: "print(2)", want: prints("1\tmodule m\t2\n2\n")},
		{name: "missing module", args: words("-l absent"), want: fails("module 'absent' not found:")},
		{name: "stdin", stdin: "#!lua\nprint(...)", want: prints("\n")},
		{name: "dash", args: words("- a"), stdin: "print(...) error('x')", want: outcome{"a\n", "tycho: stdin:1: x\n", 1}},
		{name: "stdin is left to -e", args: words("-e print(io.read())"), stdin: "data", want: prints("data\n")},
		{name: "version", args: words("-v"), stdin: "error()", want: prints(new(options).banner() + "\n")},
		{name: "warnings", args: words("-e warn'a' -W -e warn'b'"), want: outcome{stderr: "Lua warning: b\n"}},
		{name: "warnings without warn", args: words("-e w,warn=warn -W -e w'b'"), want: outcome{stderr: "Lua warning: b\n"}},
		{name: "metamethods of _G", args: words("-e r,require,a,arg=require,nil,{7} -e setmetatable(_G,{__index={require=r,arg=a},__newindex=function(_,...)print(...)end}) -lm s.lua"),
			script: "print(...)", want: prints("m\tmodule m\n7\n")},
		{name: "no require", args: words("-e require=nil -lm"), want: fails("attempt to call a nil value\n")},
		{name: "init", args: words("-e print(x)"), env: words("LUA_INIT=x=1 LUA_INIT_5_4=x=2"), want: prints("2\n")},
		{name: "init file", args: words("-e print(x)"), env: words("LUA_INIT=@s.lua"), script: "x = 3", want: prints("3\n")},
		{name: "bad init", env: words("LUA_INIT=error'x'"), want: fails("LUA_INIT:1: x\n")},
		{name: "path", args: words("-e print(package.path:match'^a;.+;b$'~=nil)"), env: words("LUA_PATH=c LUA_PATH_5_4=a;;b"), want: prints("true\n")},
		{name: "no environment", args: words("-E -lm -e print(x,os.getenv'LUA_PATH')"), env: words("LUA_INIT=x=1 LUA_PATH=c"), want: prints("nil\tc\n")},
		{name: "finalizers", args: words("s.lua"), script: finalizer, want: prints("finalized")},
		{name: "finalizers after an error", args: words("s.lua"), script: finalizer + "error('x', 0)", want: outcome{"finalized", "tycho: x\n", 1}},
		{name: "exit", args: words("s.lua"), script: finalizer + "io.write('x') pcall(os.exit, 7)", want: outcome{stdout: "x", status: 7}},
		{name: "exit and close", args: words("s.lua"), script: finalizer + "os.exit(false, true)", want: outcome{stdout: "finalized", status: 1}},
		{name: "exit in a finalizer", args: words("s.lua"), script: "Kept = setmetatable({}, {__gc = function () os.exit(4) end})", want: outcome{status: 4}},
		{name: "bottom of the stack", args: words("s.lua"), script: "print(debug.getinfo(2).what, debug.getinfo(3))", want: prints("C\tnil\n")},
		{name: "unknown option", args: words("-iv"), want: fails("unrecognized option '-iv'\nusage: tycho")},
		{name: "missing argument", args: words("-e"), want: fails("'-e' needs argument\n")},
	} {
		c.check(t)
	}
}

// The assembler library exits at start-up if it sees any of these values.
func TestToolchainVariablesDoNotMatter(t *testing.T) {
	env := words("GOARM=7,softfloat GOPPC64=power10 GOMIPS=new GOMIPS64=new GOWASM=satconv,new")
	invocation{name: "start", env: env, args: words("--jit=eager s.lua"), want: prints(strings.Join(env, " ") + " "),
		script: `for _, name in ipairs{"GOARM", "GOPPC64", "GOMIPS", "GOMIPS64", "GOWASM"} do io.write(name, "=", os.getenv(name), " ") end`}.check(t)

	cmd := command(t, env)
	cmd.Env = append(cmd.Env, asCommand+"="+showInitial)
	if got := outcomeOf(t, cmd); got != prints("7,softfloat") {
		t.Errorf("the initializer of a package that imports Tycho saw %#v", got)
	}
}

func TestFailures(t *testing.T) {
	for _, mode := range words("off auto eager") {
		args := []string{"--jit=" + mode, "s.lua"}
		for _, c := range []invocation{
			{name: "syntax", script: "print(1)\nx = = 1", want: fails("s.lua:2: unexpected symbol near '='\n")},
			{name: "runtime", script: "local function f(t) return t.x.y end\nf({})", want: fails(
				"s.lua:1: attempt to index a nil value (field 'x')\nstack traceback:\n\ts.lua:1: in local 'f'\n\ts.lua:2: in main chunk\n\t[C]: in ?\n")},
			{name: "recursion", script: "local function f() return 1 + f() end f()", want: fails("s.lua:1: stack overflow\nstack traceback:")},
			{name: "table", script: "error{}", want: fails("(error object is a table value)\n")},
			{name: "object", script: "error(setmetatable({}, {__tostring = function () return 'told' end}))", want: fails("told\n")},
		} {
			c.name, c.args = c.name+" "+mode, args
			c.check(t)
		}
	}
	invocation{name: "missing file", args: words("absent.lua"), want: fails("cannot open absent.lua: ")}.check(t)
}

func TestSourceForms(t *testing.T) {
	const lines = "local s = [[\na\nb]]\nprint(s, debug.getinfo(1).currentline)\n"
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(lines)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	for _, c := range []invocation{
		{name: "BOM", script: "\xef\xbb\xbf" + lines, want: prints("a\nb\t4\n")},
		{name: "shebang", script: "#!/usr/bin/env tycho\n" + lines, want: prints("a\nb\t5\n")},
		{name: "BOM and shebang", script: "\xef\xbb\xbf#!tycho\r\n" + lines, want: prints("a\nb\t5\n")},
		{name: "CRLF", script: strings.ReplaceAll(lines, "\n", "\r\n"), want: prints("a\nb\t4\n")},
		{name: "CR", script: strings.ReplaceAll(lines, "\n", "\r"), want: prints("a\nb\t4\n")},
		{name: "no final newline", script: lines + "-- end", want: prints("a\nb\t4\n")},
		{name: "Latin-1", script: "-- caf\xe9\nprint('\xe9', #'\xe9')", want: prints("\xe9\t1\n")},
		{name: "empty"},
		{name: "UTF-16", script: string(wide), want: fails("s.lua:1: source is encoded in UTF-16")},
	} {
		c.args = words("s.lua")
		c.check(t)
	}
	dump := outcomeOf(t, command(t, nil, "-e", "io.write(string.dump(load'print(...)'))")).stdout
	invocation{name: "binary", args: words("s.lua a"), script: "#!tycho\n" + dump, want: prints("a\n")}.check(t)
	invocation{name: "binary in a sandbox", args: words("--sandbox s.lua"), script: dump, want: fails("attempt to run a binary chunk")}.check(t)
}

func TestOwnOptions(t *testing.T) {
	const spin = "while true do pcall(function () while true do end end) end"
	for _, c := range []invocation{
		{name: "sandbox", args: words("--sandbox -e print(io,debug.getinfo,os.getenv,x)"), env: words("LUA_INIT=x=1"), want: prints("nil\tnil\tnil\tnil\n")},
		{name: "sandbox memory", args: words("--sandbox -e s=('x'):rep(1<<29)"), want: fails("(command line):1: memory limit exceeded (--sandbox")},
		{name: "memory", args: words("--memory=2MiB s.lua"), script: "local t = {} for i = 1, 1e9 do t[i] = i end",
			want: fails("s.lua:1: memory limit exceeded (--memory=2MiB)\n")},
		{name: "steps", args: words("--steps=1000 s.lua"), script: spin, want: fails("s.lua:1: step limit exceeded (--steps=1000)\n")},
		{name: "compat", args: words("--compat=5.1 -e print(unpack{1,2})"), want: prints("1\t2\n")},
		{name: "bad mode", args: words("--jit=fast"), want: fails(`--jit is "fast", want auto, off, eager or baseline`)},
		{name: "bad list", args: words("--trace=compile,x"), want: fails(`--trace is "compile,x", want compile, deopt or ic`)},
		{name: "bad size", args: words("--memory=-1MiB"), want: fails(`--memory is "-1MiB", want a positive size`)},
		{name: "bad time", args: words("--timeout=5"), want: fails(`--timeout is "5", want a positive duration`)},
		{name: "no value", args: words("--steps 5"), want: fails("'--steps' needs a value after '=': want a positive integer")},
		{name: "unwritable stats", args: words("--stats=absent/x -e x=1"), want: fails("cannot write statistics: ")},
	} {
		c.check(t)
	}
	got := outcomeOf(t, command(t, nil, "--timeout=50ms", "-e", spin))
	if got.status != 1 || !strings.Contains(got.stderr, "deadline exceeded (--timeout=50ms)\n") {
		t.Errorf("--timeout gave %#v", got)
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{
		"500": 500, "64MiB": 64 << 20, "64m": 64 << 20, "1.5KiB": 1536, "2GB": 2e9, "10B": 10,
		"": 0, "MiB": 0, "0": 0, "1iB": 0, "NaN": 0, "1e30": 0, "1 MiB": 0,
	} {
		if got, err := parseSize(text); got != want || (err == nil) != (want != 0) {
			t.Errorf("parseSize(%q) = %d, %v; want %d", text, got, err, want)
		}
	}
}

func TestStatsAndSwitches(t *testing.T) {
	file := filepath.Join(t.TempDir(), "stats.json")
	got := outcomeOf(t, command(t, nil, "--jit=eager", "--stress=deopt,gc", "--stats="+file, "--trace=compile", "--dump=bytecode",
		"-e", "local x = 0 for i = 1, 5000 do x = x + i end print(x) os.exit(3)"))
	text, err := os.ReadFile(file)
	var stats statistics
	if err := errors.Join(err, json.Unmarshal(text, &stats)); err != nil {
		t.Fatal(err)
	}
	if got.stdout != "12502500\n" || got.status != 3 || !strings.Contains(got.stderr, "ForLoop") {
		t.Errorf("got %#v", got)
	}
	if stats.Steps < 5000 || stats.AllocatedBytes == 0 || stats.Collections == 0 || stats.DeoptsByReason == nil ||
		(stats.Compiled > 0) != strings.Contains(got.stderr, "compile (command line)") {
		t.Errorf("the statistics are %s", text)
	}
}

func TestREPL(t *testing.T) {
	for _, c := range []invocation{
		{name: "expressions", stdin: "1 + 1, 'a'\nx = 5\n=x\n#'abc'\n", want: prints("> 2\ta\n> > 5\n> 3\n> \n")},
		{name: "several lines", stdin: "function f()\nreturn [[a\nb]] end\nf()", want: prints("> >> >> > a\nb\n> \n")},
		{name: "errors", stdin: "x = = 1\nerror('x')\n2\nif x then", want: outcome{
			stdout: "> > > 2\n> >> > \n", stderr: "stdin:1: unexpected symbol near '='\nstdin:1: x\nstack traceback:"}},
		{name: "prompts", stdin: "_PROMPT, _PROMPT2 = 1, '+'\ndo\nend\n", want: prints("> 1+1\n")},
		{name: "semicolon", stdin: "type(1);\ntype(1)\n=type(1);\ntype(1) -- c\n", want: prints("> > number\n> number\n> number\n> \n")},
		{name: "prompt without tostring", stdin: "_PROMPT, tostring = 5\n", want: prints("> 5\n")},
		{name: "inherited globals", stdin: "print = nil, setmetatable(_G, {__index = {_PROMPT = '$', _PROMPT2 = '+', print = print}})\ndo\nend\n1\n",
			want: prints("> $+$1\n$\n")},
		{name: "failing prompt", stdin: "setmetatable(_G, {__index = function(_, k) error('no ' .. k, 0) end});\n1\n",
			want: outcome{"> ", "tycho: no _PROMPT\n", 1}},
		{name: "shared input", stdin: "io.read()\ndata\n3\n", want: prints("> data\n> 3\n> \n")},
		{name: "no print", stdin: "print = nil\n1\n", want: outcome{stdout: "> > > \n", stderr: "error calling 'print' ("}},
		{name: "exit", stdin: "os.exit(5)\n1\n", want: outcome{stdout: "> ", status: 5}},
	} {
		c.args, c.want.stdout = words("-i"), new(options).banner()+"\n"+c.want.stdout
		c.check(t)
	}
}

// The script's first line also shows that output does not wait for it to end.
func TestInterrupt(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send Ctrl-C to one process")
	}
	for _, wait := range []string{"while true do end", "io.read()"} {
		cmd := command(t, nil, "-e", "print('ready') "+wait)
		var stderr strings.Builder
		cmd.Stderr = &stderr
		_, inErr := cmd.StdinPipe()
		stdout, outErr := cmd.StdoutPipe()
		if err := errors.Join(inErr, outErr, cmd.Start()); err != nil {
			t.Fatal(err)
		}
		if _, err := bufio.NewReader(stdout).ReadString('\n'); err != nil {
			t.Fatal(err)
		}
		cmd.Process.Signal(os.Interrupt)
		if cmd.Wait(); cmd.ProcessState.ExitCode() != 1 || !strings.HasPrefix(stderr.String(), "tycho: interrupted!\nstack traceback:") {
			t.Errorf("%s ended with %v and %q", wait, cmd.ProcessState, &stderr)
		}
	}
}
