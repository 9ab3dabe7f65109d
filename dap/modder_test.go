package dap_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/daptest"
	"github.com/tycho-lua/tycho/internal/testing/difftest"
)

const sixTimes = "for i = 1, 6 do\n  local e = {hp = i}\n  total = i\nend\nreturn total"

func TestLogPoints(t *testing.T) {
	h := newHost(t)
	c, st := h.attach(""), h.state("mod", tycho.Config{})
	for _, test := range []struct {
		point protocol.SourceBreakpoint
		want  string
	}{
		{protocol.SourceBreakpoint{LogMessage: "hp {e.hp} of {e}, {'a}' .. #{1, 2}} {{x}} {none}", HitCondition: "2"}, "hp 2 of {hp = 2}, a}2 {x} nil\n"},
		{protocol.SourceBreakpoint{LogMessage: "{i}", Condition: "i > 1", HitCondition: "% 2"}, "3\n5\n"},
		{protocol.SourceBreakpoint{LogMessage: "{i}", HitCondition: ">=5"}, "5\n6\n"},
		{protocol.SourceBreakpoint{LogMessage: "{error('no', 0)}!", HitCondition: "<2"}, "(no)!\n"},
		{protocol.SourceBreakpoint{LogMessage: "x", Condition: "i == 6 and error('no', 0)"}, "The condition of the log point failed: no\n"},
	} {
		test.point.Line = 3
		want(t, c.SetBreakpoints(h.file, test.point)[0].Message, "")
		want(t, <-h.start(t.Context(), st, sixTimes), "6")
		c.Threads() // the output has come before its response
		want(t, c.Output("console"), test.want)
	}
	for point, why := range map[protocol.SourceBreakpoint]string{
		{LogMessage: "a {b"}: `has no "}"`, {LogMessage: "{1 +}"}: "near", {HitCondition: "%0"}: "hit count", {HitCondition: "often"}: "hit count",
	} {
		point.Line = 3
		if got := c.SetBreakpoints(h.file, point)[0]; got.Verified || !strings.Contains(got.Message, why) {
			t.Errorf("%+v gave %+v", point, got)
		}
	}
}

func TestAHitCountBesideALogPoint(t *testing.T) {
	h := newHost(t)
	c := h.attach("")
	c.SetBreakpoints(h.file, protocol.SourceBreakpoint{Line: 3, HitCondition: "4"}, protocol.SourceBreakpoint{Line: 3, LogMessage: "{i}"})
	ended := h.start(t.Context(), h.state("mod", tycho.Config{}), sixTimes)
	want(t, c.Evaluate(c.Stopped("breakpoint"), "i").Result, "4")
	want(t, c.Output("console"), "1\n2\n3\n4\n")
	c.Do("continue", daptest.Script)
	want(t, <-ended, "6")
}

func TestEvaluationWhileTheGameRuns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, c := pipedHost(t, 1<<20)
		st := h.state("mod", tycho.Config{})
		evaluate := func(code string) protocol.EvaluateResponseBody {
			return daptest.Ask[protocol.EvaluateResponseBody](c, "evaluate", args{"expression": code, "context": "repl"})
		}
		c.Refused("evaluate", args{"expression": "1"}, "notStopped")

		frame, ended := must(h.engine.Compile("test.lua", []byte("player = player or {hp = 1}\nreturn quit"))), make(chan error)
		go func() {
			for ; ; time.Sleep(16 * time.Millisecond) {
				if results, err := st.Run(t.Context(), frame); err != nil || results[0].Kind() != api.KindNil {
					ended <- err
					return
				}
			}
		}()
		time.Sleep(time.Second)
		evaluate("player.hp = 50")
		got := evaluate("player")
		want(t, fmt.Sprint(got.Result, got.VariablesReference), "{hp = 50}0")
		c.Refused("evaluate", args{"expression": "player.x.y"}, "attempt to index")

		// A breakpoint that the evaluation meets is not lost.
		c.Break("test.lua", 1, "")
		want(t, evaluate("player.hp").Result, "50")
		c.Stopped("breakpoint")
		c.SetBreakpoints("test.lua")
		c.Do("continue", daptest.Script)

		evaluate("quit = true")
		want(t, <-ended, nil)
		c.Do("disconnect", nil)
	})
}

func TestPauseDeadlines(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, c := pipedHostWith(t, 1<<20, args{"pauseDeadlines": true})
		cfg := tycho.Config{Globals: map[string]any{"work": func(ctx context.Context, d time.Duration) error {
			time.Sleep(d)
			return ctx.Err()
		}}}
		first, second := h.state("first", cfg), h.state("second", cfg)
		c.Break("test.lua", 2, "")
		frame, cancel := context.WithTimeout(t.Context(), 16*time.Millisecond)
		defer cancel()
		ended := h.start(frame, first, "work(0.004)\nwork(0.004)\nreturn 'in time'")
		c.Stopped("breakpoint")
		time.Sleep(time.Hour)
		c.Step("next")
		time.Sleep(time.Hour)
		c.Do("continue", daptest.Script)
		want(t, <-ended, "in time")
		want(t, first.Stats().Time, 8*time.Millisecond)

		// The rest of the frame has what was left, and no more.
		want(t, <-h.start(frame, second, "work(0.004) return 'in time'"), "in time")
		want(t, <-h.start(frame, second, "work(0.005) return 'late'"), "test.lua:1: context deadline exceeded")
	})
}

func TestPauseDeadlinesFromGo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		eng := difftest.Off.Engine()
		st := must(eng.NewState(tycho.Config{Globals: map[string]any{"twice": func(ctx context.Context, f func(context.Context) error) error {
			if err := f(ctx); err != nil {
				return err
			}
			return f(ctx)
		}}}))
		d := st.Debug(func(*api.Stop) api.Action {
			time.Sleep(time.Minute)
			return api.Continue
		})
		d.Break("test.lua", 2)
		prog := must(eng.Compile("test.lua", []byte("twice(function()\nx = 1\nend)\nfor i = 1, 1000 do end")))
		for _, on := range []bool{true, false} {
			d.PauseDeadlines(on)
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := st.Run(ctx, prog)
			want(t, err == nil, on)
			cancel()
		}
	})
}
