package dap_test

import (
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/testing/daptest"
)

func places(frames ...protocol.StackFrame) string {
	var list []string
	for _, f := range frames {
		list = append(list, fmt.Sprintf("%s:%d", f.Name, f.Line))
	}
	return strings.Join(list, ", ")
}

func TestStepping(t *testing.T) {
	s := stopAt(t, tycho.Config{}, `local function double(x)
  local y = 2 * x
  return y
end
local a = double(1) + 1
local b = double(a)
return b`, 5)
	want(t, places(s.Step("stepIn"), s.Step("next"), s.Step("stepOut"), s.Step("next"), s.Step("next")),
		"double:2, double:3, main chunk:5, main chunk:6, main chunk:7")
	s.Refused("scopes", args{"frameId": s.top.Id}, "in this stop")
	want(t, s.finish(), "6")
}

func TestBreakpointsArePlacedOnCode(t *testing.T) {
	const src = "for i = 1, 9 do\n  -- nothing\n\n  last = i\nend\n-- the end\n"
	h := newHost(t)
	want(t, os.WriteFile(h.file, []byte(src), 0o666), nil)
	c := h.attach("")
	type at = protocol.SourceBreakpoint
	show := func(list []protocol.Breakpoint) (text string) {
		for _, b := range list {
			text += fmt.Sprintf("%t %d %s\n", b.Verified, b.Line, b.Message)
		}
		return text
	}
	want(t, show(c.SetBreakpoints(h.file, at{Line: 2, Condition: "i == 3 -- or so"}, at{Line: 4, Condition: "i == 5 and i.x"},
		at{Line: 1, Condition: "i ="}, at{Line: 20}, at{Line: 0})),
		"true 4 \ntrue 4 \nfalse 0 (debugger):1: <eof> expected near '='\nfalse 0 no code is at or after this line\nfalse 0 there is no such line\n")
	ended := h.start(t.Context(), h.state("mod", tycho.Config{}), src)
	want(t, c.Evaluate(c.Stopped("breakpoint"), "i").Result, "3")
	c.Do("continue", daptest.Script)
	want(t, c.Evaluate(c.Stopped("breakpoint"), "i").Result, "5")
	c.AwaitOutput("console", "attempt to index a number value")
	c.Do("continue", daptest.Script)
	want(t, <-ended, "")

	want(t, os.WriteFile(h.file, []byte("\nsecret text"), 0o666), nil)
	want(t, show(c.SetBreakpoints(h.file, at{Line: 1})), "false 0 the file has a syntax error at line 2\n")
}

func TestFramesOfModulesAndOfOtherChunks(t *testing.T) {
	h := newHost(t)
	c, module := h.attach(""), filepath.Join(h.dir, "lib", "m.lua")
	c.Break(module, 2, "")
	cfg := tycho.Config{Modules: fstest.MapFS{"lib/m.lua": {Data: []byte("return function()\nreturn 1\nend")}}}
	ended := h.start(t.Context(), h.state("mod", cfg), "f = require 'lib.m'\nlocal ok, n = pcall(load('return 1 + f()', '=made'))\nreturn n")
	want(t, c.Stopped("breakpoint").Source.Path, module)
	frames := c.Stack(1)
	want(t, places(frames...), "f:2, main chunk (made:1):0, pcall:0, main chunk:2")
	want(t, frames[1].Source == nil && frames[2].Source == nil, true)
	want(t, c.Variable(c.Scope(frames[2], "Globals"), "_VERSION").Value, `"Lua 5.4"`)
	part := daptest.Ask[protocol.StackTraceResponseBody](c.Client, "stackTrace", args{"threadId": 1, "startFrame": 2, "levels": 1})
	want(t, fmt.Sprint(places(part.StackFrames...), " of ", part.TotalFrames), "pcall:0 of 4")
	c.Do("continue", daptest.Script)
	want(t, <-ended, "2")
}

func TestAClientChoosesHowPlacesAreWritten(t *testing.T) {
	h := newHost(t)
	c, dir := h.connect(), filepath.Join(h.dir, "a b")
	uri := (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(dir), "/") + "/test.lua"}).String()
	c.Initialize(args{"linesStartAt1": false, "columnsStartAt1": false, "pathFormat": "uri"})
	c.Do("attach", args{"cwd": dir})
	c.Refused("setBreakpoints", args{"source": args{"path": "untitled:1"}}, "want a file: URI")
	c.Break(uri, 1, "")
	c.Do("configurationDone", nil)
	ended := h.start(t.Context(), h.state("mod", tycho.Config{}), twoLines)
	top := c.Stopped("breakpoint")
	want(t, fmt.Sprintln(top.Source.Path, top.Line, top.Column, c.Show(c.Scope(top, "Locals"))), uri+" 1 0 n=1\n")
	c.Do("continue", daptest.Script)
	want(t, <-ended, "1")
}

func TestStopOnErrors(t *testing.T) {
	h := newHost(t)
	c, st := h.attach(""), h.state("mod", tycho.Config{})
	for filter, stops := range map[string][]string{
		"":         nil,
		"uncaught": {"unhandled test.lua:1: b"},
		"all":      {"always test.lua:1: a", "unhandled test.lua:1: b"},
	} {
		c.Do("setExceptionBreakpoints", args{"filters": strings.Fields(filter)})
		ended := h.start(t.Context(), st, "local function fail(why) error(why) end\npcall(fail, 'a')\nfail('b')")
		for _, wanted := range stops {
			stop := daptest.Event[protocol.StoppedEventBody](c.Client, "stopped")
			info := daptest.Ask[protocol.ExceptionInfoResponseBody](c.Client, "exceptionInfo", daptest.Script)
			want(t, fmt.Sprint(info.BreakMode, " ", info.Description), wanted)
			want(t, stop.Reason+" "+stop.Text, "exception "+info.Description)
			want(t, strings.HasPrefix(info.Details.StackTrace, "stack traceback:"), true)
			want(t, c.Show(c.Scope(c.Stack(1)[1], "Locals")), fmt.Sprintf("why=%q", wanted[len(wanted)-1:]))
			c.Do("continue", daptest.Script)
		}
		want(t, <-ended, "test.lua:1: b")
	}
}

func TestCoroutinesAreThreads(t *testing.T) {
	s := stopAt(t, tycho.Config{}, `local function worker(name)
  coroutine.yield()
  return name
end
local waiting = coroutine.wrap(worker) waiting("w")
coroutine.wrap(function()
  broken = coroutine.create(function() return {} + 1 end)
  coroutine.resume(broken)
  return
end)()
return waiting()`, 8)
	threads := s.Threads()
	if len(threads) != 2 {
		t.Fatalf("the threads are %v", threads)
	}
	want(t, threads[1].Name, "coroutine at test.lua:2")
	running, waiting := s.Stack(threads[0].Id), s.Stack(threads[1].Id)
	want(t, places(running[len(running)-1], waiting[0]), "main chunk:10, coroutine.yield:0")
	s.Set(s.Scope(waiting[1], "Locals"), "name", "name .. '!'")
	s.Refused("next", args{"threadId": threads[1].Id}, "only the running coroutine")

	s.Step("next")
	if later := s.Threads(); len(later) != 3 || later[1] != threads[1] || later[2].Name != "failed coroutine at test.lua:7" {
		t.Errorf("the threads are %v, after %v", later, threads)
	}
	want(t, s.finish(), "w!")
}
