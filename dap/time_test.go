package dap_test

import (
	"context"
	"io"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/testing/daptest"
	"github.com/tycho-lua/tycho/internal/testing/difftest"
)

// These tests have a fake clock, which needs connections in memory.

type pipeListener struct {
	net.Listener
	conns chan net.Conn
}

func (l pipeListener) Accept() (net.Conn, error) {
	if conn, ok := <-l.conns; ok {
		return conn, nil
	}
	return nil, net.ErrClosed
}

// pipedHost returns a host with a client attached, which reads at most limit bytes.
func pipedHost(t *testing.T, limit int64) (*host, *daptest.Client) {
	return pipedHostWith(t, limit, nil)
}

func pipedHostWith(t *testing.T, limit int64, attach args) (*host, *daptest.Client) {
	h, l := &host{t: t, engine: difftest.Off.Engine()}, pipeListener{conns: make(chan net.Conn)}
	go h.Serve(l)
	near, far := net.Pipe()
	l.conns <- far
	t.Cleanup(func() { near.Close(); close(l.conns) })
	c := daptest.New(t, io.LimitReader(near, limit), near)
	c.Initialize(nil)
	c.Do("attach", attach)
	c.Do("configurationDone", nil)
	return h, c
}

func TestAClientThatStopsReadingIsDropped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, c := pipedHost(t, 10_000)
		c.Break("test.lua", 2, "")
		start := time.Now()
		want(t, <-h.start(t.Context(), h.state("mod", tycho.Config{}), "for i = 1, 1000 do print(i) end\nreturn 1"), "1")
		want(t, time.Since(start), 30*time.Second)
	})
}

func TestAStopOutlastsTheScriptsDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h, c := pipedHost(t, 1<<20)
		c.Break("test.lua", 2, "")
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		ended := h.start(ctx, h.state("mod", tycho.Config{}), "local n = 1\nwhile true do end")
		top := c.Stopped("breakpoint")
		time.Sleep(time.Hour)
		want(t, c.Show(c.Scope(top, "Locals")), "n=1")
		want(t, c.Evaluate(top, "n + 1").Result, "2")
		c.Do("continue", daptest.Script)
		want(t, <-ended, "test.lua:2: context deadline exceeded")
	})
}
