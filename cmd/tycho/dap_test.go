package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/testing/daptest"
)

type dapArgs = daptest.Args

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %#v\nwant %#v", got, want)
	}
}

// An adapter is the command, running in a directory that has a script as s.lua.
type adapter struct {
	t      *testing.T
	cmd    *exec.Cmd
	script string
	stdin  io.WriteCloser
	stdout io.ReadCloser
	stderr *bufio.Reader
}

func startAdapter(t *testing.T, script string, args ...string) *adapter {
	cmd := command(t, nil, args...)
	cmd.Dir = must(filepath.EvalSymlinks(t.TempDir()))
	a := &adapter{t, cmd, filepath.Join(cmd.Dir, "s.lua"), must(cmd.StdinPipe()), must(cmd.StdoutPipe()), bufio.NewReader(must(cmd.StderrPipe()))}
	want(t, os.WriteFile(a.script, []byte(script), 0o666), nil)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { cmd.Wait() }) // the end of the test's context has killed it
	return a
}

// client returns a client on standard input and output.
func (a *adapter) client() *daptest.Client {
	c := daptest.New(a.t, a.stdout, a.stdin)
	c.Initialize(nil)
	return c
}

// await returns the first line of standard error that matches, and its groups.
func (a *adapter) await(pattern string) []string {
	a.t.Helper()
	for {
		line, err := a.stderr.ReadString('\n')
		if err != nil {
			a.t.Fatalf("standard error ended without %s", pattern)
		} else if match := regexp.MustCompile(pattern).FindStringSubmatch(line); match != nil {
			return match
		}
	}
}

// address returns where the command listens, which must be loopback.
func (a *adapter) address() string {
	return a.await(`^waiting for a debugger on (127\.0\.0\.1:\d+)`)[1]
}

func dial(t *testing.T, address string) (*daptest.Client, net.Conn) {
	conn := must(net.Dial("tcp", address))
	t.Cleanup(func() { conn.Close() })
	c := daptest.New(t, conn, conn)
	c.Initialize(nil)
	return c, conn
}

// end waits for the command, and returns its status and the rest of its standard error.
func (a *adapter) end() outcome {
	rest := must(io.ReadAll(a.stderr))
	a.cmd.Wait()
	return outcome{stderr: string(rest), status: a.cmd.ProcessState.ExitCode()}
}

// leave waits for the program to end, disconnects, and returns the program's status.
func leave(t *testing.T, c *daptest.Client) int {
	t.Helper()
	status := daptest.Event[protocol.ExitedEventBody](c, "exited").ExitCode
	c.Expect("terminated")
	c.Do("disconnect", nil)
	want(t, c.Rest(), "")
	return status
}

// hotScript runs until a round has another total than the first.
const hotScript = `local scale = tonumber((...))
local function weigh(i)
  local bonus = 0
  return i * scale + bonus -- line 4
end
local function round()
  local total = 0
  for i = 1, 1000 do total = total + weigh(i) end
  return total
end
local usual, total = round()
repeat total = round() until total ~= usual
print("changed by " .. total - usual)`

func TestDAPChangesALocalOfAHotInlinedFunction(t *testing.T) {
	if err := tycho.New(tycho.Options{}).Stats().Unavailable; err != nil {
		t.Skip(err)
	}
	for _, mode := range []string{"auto", "eager"} {
		t.Run(mode, func(t *testing.T) {
			a := startAdapter(t, hotScript, "--dap", "--jit="+mode, "--trace=compile", "--stats=stats.json")
			c := a.client()
			c.Do("launch", dapArgs{"program": a.script, "args": words("3")})
			c.Do("configurationDone", nil)
			// A function that has a breakpoint from the start never gets hot.
			a.await(`^compile .*s\.lua:0 loop at line 12: .* [2-9] calls inlined`)
			c.Break(a.script, 4, "i == 777 and scale > 0")

			top := c.Stopped("breakpoint")
			want(t, fmt.Sprintf("%s %s:%d %s", top.Name, top.Source.Path, top.Line, c.Stack(1)[1].Name), "weigh "+a.script+":4 round")
			want(t, c.Show(c.Scope(top, "Upvalues")), "scale=3")
			locals := c.Scope(top, "Locals")
			want(t, c.Show(locals), "i=777; bonus=0")
			want(t, c.Set(locals, "bonus", "14 * scale"), "42")
			c.Do("continue", daptest.Script)
			want(t, leave(t, c), 0)
			want(t, c.Output("stdout"), "changed by 42\n")
			want(t, a.end().status, 0)

			var stats statistics
			want(t, json.Unmarshal(must(os.ReadFile(filepath.Join(a.cmd.Dir, "stats.json"))), &stats), nil)
			// Code from the background may come too late to have run.
			ran := stats.NativeSteps > 0 && stats.DeoptsByReason["debugger"] > 0
			if stats.InlinedCalls == 0 || mode == "eager" && !ran {
				t.Errorf("the breakpoint met no inlined code: %+v", stats)
			}
		})
	}
}

func TestDAPLaunch(t *testing.T) {
	a := startAdapter(t, "", "--dap", "--compat=5.1")
	c, dir := a.client(), filepath.Join(a.cmd.Dir, "sub")
	want(t, os.Mkdir(dir, 0o777), nil)
	want(t, os.WriteFile(filepath.Join(dir, "m.lua"), []byte("local name = ...\nreturn name"), 0o666), nil)
	want(t, os.WriteFile(filepath.Join(dir, "main.lua"), []byte(`io.write(arg[0], " ", table.concat({...}, ","), " ", type(setfenv))
local m = require "m"
io.stderr:write(m, tostring(io.read()))
os.execute("echo child")
os.exit(7)`), 0o666), nil)
	c.Refused("attach", nil, "use launch")
	c.Refused("launch", nil, `needs a "program"`)
	c.Refused("launch", dapArgs{"program": "main.lua"}, "cannot launch the program")
	c.Refused("launch", dapArgs{"program": "sub"}, "is a directory")
	c.Refused("launch", dapArgs{"program": "main.lua", "cwd": "s.lua"}, "not a directory")
	c.Break(filepath.Join(dir, "m.lua"), 2, "")
	c.Do("configurationDone", nil)
	c.Do("launch", dapArgs{"program": "main.lua", "cwd": "sub", "args": words("-a b"), "stopOnEntry": true})
	top := c.Stopped("entry")
	want(t, fmt.Sprint(top.Source.Path, top.Line), fmt.Sprint(filepath.Join(dir, "main.lua"), 1))

	c.Do("next", daptest.Script)
	c.Expect("stopped")
	want(t, c.Output("stdout"), "main.lua -a,b function")
	c.Do("continue", daptest.Script)
	want(t, c.Evaluate(c.Stopped("breakpoint"), "name").Result, `"m"`)
	c.Do("continue", daptest.Script)
	want(t, leave(t, c), 7)
	want(t, strings.TrimSpace(c.Output("stdout"))+" "+c.Output("stderr"), "child mnil")
	want(t, a.end(), outcome{})
}

func TestDAPReportsAFailedScript(t *testing.T) {
	for _, test := range []struct {
		script, message string
		noDebug, stops  bool
	}{
		{script: "error('no')", message: "tycho: s.lua:1: no\nstack traceback:", stops: true},
		{script: "error('no')", message: "tycho: s.lua:1: no\nstack traceback:", noDebug: true},
		{script: "x =", message: "tycho: s.lua:1: unexpected symbol near <eof>"},
	} {
		a := startAdapter(t, test.script, "--dap")
		c := a.client()
		c.Do("launch", dapArgs{"program": "s.lua", "noDebug": test.noDebug})
		c.Do("setExceptionBreakpoints", dapArgs{"filters": words("uncaught")})
		if c.Do("configurationDone", nil); test.stops {
			c.Stopped("exception")
			c.Do("continue", daptest.Script)
		}
		want(t, leave(t, c), 1)
		if got := c.Output("stderr"); !strings.HasPrefix(got, test.message) {
			t.Errorf("standard error is %q, want %q", got, test.message)
		}
		want(t, a.end(), outcome{})
	}
}

func TestDAPEndsWhatItLaunched(t *testing.T) {
	for _, request := range []string{"terminate", "disconnect"} {
		for _, stopped := range []bool{false, true} {
			a := startAdapter(t, "print('running')\nwhile true do end", "--dap")
			c := a.client()
			c.Do("launch", dapArgs{"program": "s.lua", "stopOnEntry": stopped})
			if c.Do("configurationDone", nil); stopped {
				c.Stopped("entry")
			} else {
				c.AwaitOutput("stdout", "running")
			}
			if c.Do(request, nil); request == "disconnect" {
				want(t, c.Rest(), "")
			} else {
				if stopped {
					c.Expect("continued")
				}
				want(t, leave(t, c), 1)
			}
			want(t, a.end().status, 0)
		}
	}
}

func TestDAPScriptRunsOnWithoutItsClient(t *testing.T) {
	for name, leave := range map[string]func(*adapter, *daptest.Client){
		"vanished":  func(a *adapter, _ *daptest.Client) { a.stdout.Close(); a.stdin.Close() },
		"malformed": func(a *adapter, _ *daptest.Client) { io.WriteString(a.stdin, "hello\r\n\r\n") },
		"detached":  func(_ *adapter, c *daptest.Client) { c.Do("disconnect", dapArgs{"terminateDebuggee": false}) },
	} {
		t.Run(name, func(t *testing.T) {
			a := startAdapter(t, "for i = 1, 3 do\nprint(i)\nend os.exit(5)", "--dap")
			c := a.client()
			c.Do("launch", dapArgs{"program": "s.lua"})
			c.Break(a.script, 2, "")
			c.Do("configurationDone", nil)
			c.Stopped("breakpoint")
			leave(a, c)
			want(t, a.end(), outcome{stderr: "1\n2\n3\n", status: 5})
		})
	}
}

func TestDAPRunsTheScriptOfAClientThatLeavesAtOnce(t *testing.T) {
	a := startAdapter(t, "io.open('ran', 'w'):close()", "--dap")
	c := a.client()
	c.Send("launch", dapArgs{"program": "s.lua"})
	c.Send("configurationDone", nil)
	a.stdin.Close()
	want(t, a.end(), outcome{})
	_, err := os.Stat(filepath.Join(a.cmd.Dir, "ran"))
	want(t, err, nil)
}

func TestDAPOnASocket(t *testing.T) {
	a := startAdapter(t, "print(io.read())\nlocal done\nrepeat until done\nprint(done) os.exit(3)", "--dap=:0", "s.lua")
	address := a.address()
	io.WriteString(a.stdin, "typed\n")
	first, conn := dial(t, address)
	first.Refused("launch", dapArgs{"program": "s.lua"}, "use attach")
	first.Do("attach", nil)
	first.Do("configurationDone", nil)
	want(t, first.AwaitOutput("stdout", "\n"), "typed\n")
	io.WriteString(conn, "hello\r\n\r\n")
	want(t, first.Rest(), "terminated")

	second, _ := dial(t, address)
	second.Do("attach", nil)
	second.Break(a.script, 3, "")
	second.Do("configurationDone", nil)
	second.Evaluate(second.Stopped("breakpoint"), "done = 'done'")
	second.SetBreakpoints(a.script)
	second.Do("continue", daptest.Script)
	want(t, leave(t, second), 3)
	want(t, string(must(io.ReadAll(a.stdout))), "typed\ndone\n")
	want(t, a.end(), outcome{status: 3})
}

func TestDAPLaunchesOnceOnASocket(t *testing.T) {
	a := startAdapter(t, "while true do end", "--dap=0")
	address := a.address()
	first, _ := dial(t, address)
	first.Do("launch", dapArgs{"program": "s.lua"})
	first.Do("configurationDone", nil)
	first.Do("disconnect", dapArgs{"terminateDebuggee": false})

	second, _ := dial(t, address)
	second.Refused("launch", dapArgs{"program": "s.lua"}, "launched already")
	second.Do("attach", nil)
	second.Do("configurationDone", nil)
	second.Do("terminate", nil)
	want(t, leave(t, second), 1)
	want(t, a.end().status, 1)
}

func TestDAPOptions(t *testing.T) {
	for _, c := range []invocation{
		{name: "no client", args: words("--dap")},
		{name: "malformed", args: words("--dap"), stdin: "print(1)\r\n\r\n", want: fails("malformed message")},
		{name: "no address", args: words("--dap="), want: fails("'--dap' needs a value")},
		{name: "bad address", args: words("--dap=127.0.0.1:"), want: fails("--dap cannot listen")},
		{name: "REPL", args: words("--dap -i"), want: fails("--dap cannot go with -i")},
		{name: "stdin", args: words("--dap -"), want: fails("--dap takes standard input")},
	} {
		c.check(t)
	}
}

func TestLaunchByURIs(t *testing.T) {
	a := startAdapter(t, "print(io.open('s.lua') ~= nil)", "--dap")
	uri := func(path string) string {
		return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
	}
	c := daptest.New(t, a.stdout, a.stdin)
	c.Initialize(dapArgs{"pathFormat": "uri"})
	c.Do("launch", dapArgs{"program": uri(a.script), "cwd": uri(a.cmd.Dir)})
	c.Break(uri(a.script), 1, "")
	c.Do("configurationDone", nil)
	want(t, c.Stopped("breakpoint").Source.Path, uri(a.script))
	c.Do("continue", daptest.Script)
	want(t, c.AwaitOutput("stdout", "\n"), "true\n")
}
