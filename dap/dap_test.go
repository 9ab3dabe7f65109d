package dap_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/dap"
	"github.com/tycho-lua/tycho/internal/testing/daptest"
)

const twoLines = "local n = 1\nreturn n"

func TestAnAddressWithoutAHostIsLoopback(t *testing.T) {
	for _, address := range []string{"0", ":0", "127.0.0.1:0"} {
		l := must(dap.Listen(address))
		want(t, l.Addr().(*net.TCPAddr).IP.String(), "127.0.0.1")
		l.Close()
	}
	for _, address := range []string{"", ":", "127.0.0.1:", "1:2:3", "70000"} {
		if l, err := dap.Listen(address); err == nil {
			t.Errorf("%q listens on %s", address, l.Addr())
			l.Close()
		}
	}
}

func TestAttachToARunningState(t *testing.T) {
	h, warm := newHost(t), make(chan bool)
	st := h.state("mod", tycho.Config{Globals: map[string]any{"warm": func() { close(warm) }}})
	ended := h.start(t.Context(), st, `local n, done = 0, false
repeat n = n + 1 if n == 5000 then warm() end until done
return done`)
	<-warm
	c := h.attach("")
	want(t, fmt.Sprint(c.Threads()), "[{1 Lua}]")
	c.Refused("stackTrace", daptest.Script, "notStopped")
	c.Refused("continue", daptest.Script, "notStopped")
	c.Do("pause", daptest.Script)
	top := c.Stopped("pause")
	want(t, fmt.Sprint(top.Source.Path, top.Line, top.Column), fmt.Sprint(h.file, 2, 1))
	c.Do("pause", daptest.Script) // which must not be kept for later
	c.Set(c.Scope(top, "Locals"), "done", "'by the client'")
	c.Do("continue", daptest.Script)
	want(t, <-ended, "by the client")
	if h.engine.Stats().Unavailable == nil && st.Stats().NativeSteps == 0 {
		t.Error("no machine code ran")
	}
}

func TestAClientChoosesStatesByName(t *testing.T) {
	h := newHost(t)
	other := h.state("other", tycho.Config{})
	c := h.attach("mod")
	c.Break(h.file, 2, "")
	want(t, c.Output("console"), "No State is called \"mod\" yet.\n")
	want(t, <-h.start(t.Context(), other, twoLines), "1")

	st := must(h.engine.NewState(tycho.Config{}))
	remove := h.Add("mod", st)
	ended := h.start(t.Context(), st, twoLines)
	c.Stopped("breakpoint")
	want(t, c.Threads()[0].Name, "mod")
	remove()
	c.Expect("continued")
	want(t, <-ended, "1")
	remove()
	want(t, <-h.start(t.Context(), st, twoLines), "1")
}

func TestStatesStopOneAtATime(t *testing.T) {
	h := newHost(t)
	c, pool := h.attach(""), must(h.engine.NewPool(tycho.Config{}, nil))
	prog := must(h.engine.Compile("test.lua", []byte("local n = ...\nreturn n")))
	c.Break(h.file, 2, "")
	var (
		borrowers sync.WaitGroup
		results   [6]string
	)
	for i := range results {
		borrowers.Go(func() {
			want(t, nil, pool.Do(func(st *tycho.State) error {
				defer h.Add("rule", st)()
				values, err := st.Run(t.Context(), prog, i)
				results[i] = fmt.Sprint(values)
				return err
			}))
		})
	}
	for range 3 {
		c.Evaluate(c.Stopped("breakpoint"), "n = 'seen'")
		c.Do("continue", daptest.Script)
	}
	c.Stopped("breakpoint")
	c.SetBreakpoints(h.file) // so the two that are left, whether they wait or not, are not shown
	c.Do("continue", daptest.Script)
	borrowers.Wait()
	want(t, strings.Count(fmt.Sprint(results), "seen"), 3)
	c.Do("disconnect", nil)
	want(t, c.Rest(), "")
}

func TestWait(t *testing.T) {
	h := newHost(t)
	over, cancel := context.WithCancel(t.Context())
	cancel()
	c := h.connect()
	c.Initialize(nil)
	c.Break(h.file, 2, "")
	c.Do("attach", args{"cwd": h.dir})
	want(t, h.Wait(over), context.Canceled)
	c.Send("configurationDone", nil)
	want(t, h.Wait(t.Context()), nil)
}

func TestAttachCanStopOnEntry(t *testing.T) {
	h := newHost(t)
	c := h.connect()
	c.Initialize(nil)
	c.Do("configurationDone", nil)
	c.Do("attach", args{"stopOnEntry": true})
	ended := h.start(t.Context(), h.state("mod", tycho.Config{}), twoLines)
	want(t, c.Stopped("entry").Line, 1)
	c.Do("continue", daptest.Script)
	want(t, <-ended, "1")
}

func TestOutput(t *testing.T) {
	for _, grants := range []tycho.Grant{0, tycho.GrantFiles} {
		var stdout strings.Builder
		s := stopAt(t, tycho.Config{Stdout: &stdout, Grants: grants}, "print('a', 1) warn('@on') warn('b')\nprint(('€'):rep(30000))", 2)
		want(t, s.Output("stdout"), "a\t1\n")
		want(t, s.Output("stderr"), "Lua warning: b\n")
		s.Evaluate(s.top, "print('c')")
		want(t, s.Output("stdout"), "c\n")
		s.finish()
		long := strings.Repeat("€", 30000) + "\n" // more than one event holds
		if s.AwaitOutput("stdout", "\n") != long || stdout.String() != "a\t1\nc\n"+long {
			t.Errorf("with the grants %v, the client or the host lacks output", grants)
		}
	}
}

func TestTheScriptRunsOnWithoutItsClient(t *testing.T) {
	for name, leave := range map[string]func(s stop){
		"it vanishes":    func(s stop) { s.conn.Close() },
		"it disconnects": func(s stop) { s.Do("disconnect", args{"terminateDebuggee": true}) },
		"it vanishes in a message": func(s stop) {
			io.WriteString(s.conn, "Content-Length: 50\r\n\r\n{")
			s.conn.Close()
		},
		"it vanishes in an evaluation": func(s stop) {
			s.Send("evaluate", args{"expression": "print('busy') block()"})
			s.AwaitOutput("stdout", "busy")
			s.conn.Close()
		},
		"the listener closes": func(s stop) {
			s.listener.Close()
			want(s.t, s.Rest(), "terminated")
		},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := tycho.Config{Globals: map[string]any{"block": func(ctx context.Context) { <-ctx.Done() }}}
			s := stopAt(t, cfg, "local n = 0 for i = 1, 100 do\nn = n + i print(i)\nend return n", 2)
			leave(s)
			want(t, <-s.ended, "5050")
		})
	}
}

func TestAMalformedMessageEndsOnlyItsConnection(t *testing.T) {
	framed := func(text string) string { return fmt.Sprintf("Content-Length: %d\r\n\r\n%s", len(text), text) }
	s := stopAt(t, tycho.Config{}, twoLines, 2)
	for _, text := range []string{
		"POST / HTTP/1.1\r\nHost: localhost\r\n\r\n",
		"Content-Length: -1\r\n\r\n",
		"Content-Length: 99999999\r\n\r\n",
		"Content-Length: 99999999999999999999\r\n\r\n",
		strings.Repeat("x", 5<<20),
		framed(""), framed("{"), framed("[]"), framed("null"),
		framed(`{"seq": "1", "type": "request", "command": "threads"}`),
		framed(`{"seq": 1, "type": "event", "event": "stopped"}`),
	} {
		c := s.connect()
		c.Initialize(nil)
		io.WriteString(c.conn, text)
		if events, said := c.Rest(), c.Output("console"); events != "terminated" || !strings.Contains(said, "malformed message") {
			t.Errorf("%.60q brought the events %q and the output %q", text, events, said)
		}
	}
	want(t, s.Evaluate(s.top, "n").Result, "1")

	io.WriteString(s.conn, framed("{"))
	want(t, s.Rest(), "terminated")
	want(t, <-s.ended, "1")
	next := s.attach("")
	next.Break(s.file, 1, "")
	ended := s.start(t.Context(), s.state("mod", tycho.Config{}), twoLines)
	next.Stopped("breakpoint")
	next.Do("continue", daptest.Script)
	want(t, <-ended, "1")
}

func TestABadRequestFailsAlone(t *testing.T) {
	t.Parallel() // a second client waits a while for the place
	s := stopAt(t, tycho.Config{}, twoLines, 2)
	s.Refused("initialize", args{"adapterID": "tycho"}, "only once")
	s.Refused("attach", nil, "attached already")
	s.Refused("launch", args{"program": s.file}, "use attach")
	s.Refused("terminate", nil, "no launched program")
	s.Refused("stepBack", daptest.Script, "not supported")
	s.Refused("dance", nil, "not supported")
	s.Refused("scopes", args{"frameId": "top"}, "bad arguments to scopes")
	s.Refused("scopes", args{"frameId": -1}, "no frame -1")
	s.Refused("variables", nil, "no variablesReference 0")
	s.Refused("stackTrace", args{"threadId": 99}, "no thread 99")
	s.Refused("exceptionInfo", daptest.Script, "not stopped at an error")
	s.Refused("setBreakpoints", nil, "needs a path")
	s.Refused("setExceptionBreakpoints", args{"filters": []string{"some"}}, `filter is "some"`)
	s.Do("cancel", nil)

	second := s.connect()
	second.Refused("threads", nil, "must be initialize")
	second.Refused("initialize", args{"adapterID": "tycho", "pathFormat": "dos"}, `pathFormat is "dos"`)
	second.Initialize(nil)
	second.Refused("attach", args{"state": 1}, "bad arguments to attach")
	second.Refused("attach", nil, "another client is attached")
	second.Refused("continue", daptest.Script, "notStopped")
	second.Do("disconnect", nil)
	want(t, s.finish(), "1")
}

func TestCancellingTheScriptEndsItsStop(t *testing.T) {
	h := newHost(t)
	c := h.attach("")
	c.Break(h.file, 2, "")
	ctx, cancel := context.WithCancel(t.Context())
	ended := h.start(ctx, h.state("mod", tycho.Config{}), "local n = 0\nwhile true do end")
	c.Stopped("breakpoint")
	cancel()
	c.Expect("continued")
	want(t, <-ended, "test.lua:2: context canceled")
}

type brokenListener struct{ net.Listener }

var errBroken = errors.New("broken")

func (brokenListener) Accept() (net.Conn, error) { return nil, errBroken }

func TestServeReturnsTheListenersError(t *testing.T) {
	want(t, new(dap.Server).Serve(brokenListener{}), errBroken)
}
