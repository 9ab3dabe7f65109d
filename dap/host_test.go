package dap_test

import (
	"context"
	"net"
	"path/filepath"
	"strings"
	"testing"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/dap"
	"github.com/tycho-lua/tycho/internal/testing/daptest"
	"github.com/tycho-lua/tycho/internal/testing/difftest"
)

type args = daptest.Args

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}

func want[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("\n got %v\nwant %v", got, want)
	}
}

// A host serves on loopback until its test ends. Its scripts are test.lua, in dir.
type host struct {
	dap.Server
	t         *testing.T
	engine    *tycho.Engine
	listener  net.Listener
	dir, file string
}

func newHost(t *testing.T) *host {
	h := &host{t: t, engine: difftest.Warm.Engine(), listener: must(dap.Listen("0")), dir: t.TempDir()}
	h.file = filepath.Join(h.dir, "test.lua")
	served := make(chan error)
	go func() { served <- h.Serve(h.listener) }()
	t.Cleanup(func() {
		h.listener.Close()
		want(t, <-served, nil)
	})
	return h
}

// state returns a State that clients can debug.
func (h *host) state(name string, cfg tycho.Config) *tycho.State {
	st := must(h.engine.NewState(cfg))
	h.Add(name, st)
	return st
}

// A client is connected to a host.
type client struct {
	*daptest.Client
	conn net.Conn
}

func (h *host) connect() client {
	conn := must(net.Dial("tcp", h.listener.Addr().String()))
	h.t.Cleanup(func() { conn.Close() })
	return client{daptest.New(h.t, conn, conn), conn}
}

// attach returns a client that debugs the States of a name, or all.
func (h *host) attach(state string) client {
	h.t.Helper()
	c := h.connect()
	c.Initialize(nil)
	c.Do("attach", args{"state": state, "cwd": h.dir})
	c.Do("configurationDone", nil)
	return c
}

// start runs src on another goroutine. The channel gets its results, or its error.
func (h *host) start(ctx context.Context, st *tycho.State, src string) <-chan string {
	prog, ended := must(h.engine.Compile("test.lua", []byte(src))), make(chan string, 1)
	go func() {
		results, err := st.Run(ctx, prog)
		var texts []string
		for _, v := range results {
			texts = append(texts, v.String())
		}
		if err != nil {
			texts = append(texts, err.Error())
		}
		ended <- strings.Join(texts, " ")
	}()
	return ended
}

// A stop is a script that waits at a breakpoint.
type stop struct {
	client
	*host
	top   protocol.StackFrame
	ended <-chan string
}

func stopAt(t *testing.T, cfg tycho.Config, src string, line int) stop {
	t.Helper()
	h := newHost(t)
	c := h.attach("")
	c.Break(h.file, line, "")
	ended := h.start(t.Context(), h.state("mod", cfg), src)
	return stop{c, h, c.Stopped("breakpoint"), ended}
}

// finish continues, and returns the script's results.
func (s stop) finish() string {
	s.t.Helper()
	s.Do("continue", daptest.Script)
	return <-s.ended
}
