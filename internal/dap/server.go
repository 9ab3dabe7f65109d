// Package dap serves the Debug Adapter Protocol, for the public package of that name
// and for the command.
//
// Each connection has a session, whose one goroutine answers the requests in their
// order. A script that stops sends a pause to that goroutine, and then does the work
// of the requests on its own goroutine until it is told to go on. A session takes one
// stop at a time, so to its client all States are one thread.
package dap

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tycho-lua/tycho/internal/host"
)

// A Server lets one client at a time debug its States. The zero Server is ready for use.
type Server struct {
	// Launch, if set, checks what a client asks to run. It is not called again once a
	// Program has started.
	Launch func(Launch) (*Program, error)
	// Ready, if set, is called for each client that has set its breakpoints, after the Start of
	// its Program. Unlike Wait it does not miss one that leaves at once.
	Ready func()
	// PauseDeadlines acts as if each client had asked for that.
	PauseDeadlines atomic.Bool

	mu           sync.Mutex
	targets      map[*target]bool
	client       *session // the one that has attached or launched
	ready        bool     // it has sent its configuration
	program      *Program // once it has started
	exited       bool
	exitCode     int
	exitReported bool          // a client has been told that it has exited, or has ended it
	changed      chan struct{} // closed when client, ready or exited changes
}

// Launch is the arguments of a launch request.
type Launch struct {
	Program        string   `json:"program"`
	Args           []string `json:"args"`
	Cwd            string   `json:"cwd"`
	StopOnEntry    bool     `json:"stopOnEntry"`
	NoDebug        bool     `json:"noDebug"`
	PauseDeadlines bool     `json:"pauseDeadlines"`
}

// A Program starts once its client has set the breakpoints, and then adds its State.
// Neither function may wait for it.
type Program struct{ Start, Terminate func() }

// A target is a State that can be debugged.
type target struct {
	name  string
	state *host.Isolate
	// echo is set if its output does not come through a Writer.
	echo    bool
	removed chan struct{}
}

// Add offers a State to clients until remove is called. If echo is set they get a copy
// of its output.
func (s *Server) Add(name string, state *host.Isolate, echo bool) (remove func()) {
	t := &target{name, state, echo, make(chan struct{})}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.targets == nil {
		s.targets = map[*target]bool{}
	}
	if s.targets[t] = true; s.client != nil {
		s.client.settings.add(t)
	}
	return sync.OnceFunc(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if delete(s.targets, t); s.client != nil {
			s.client.settings.remove(t)
		}
		close(t.removed)
	})
}

// update changes what await can wait for.
func (s *Server) update(change func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	s.notify()
}

func (s *Server) notify() {
	if s.changed != nil {
		close(s.changed)
		s.changed = nil
	}
}

// await waits until done, which runs under the lock, reports true.
func (s *Server) await(ctx context.Context, done func() bool) error {
	for {
		s.mu.Lock()
		if done() {
			s.mu.Unlock()
			return nil
		}
		if s.changed == nil {
			s.changed = make(chan struct{})
		}
		changed := s.changed
		s.mu.Unlock()
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// Wait waits for a client to have attached and set its breakpoints.
func (s *Server) Wait(ctx context.Context) error { return s.await(ctx, func() bool { return s.ready }) }

const (
	// takeoverTimeout is how long a client has to disconnect when another wants its place,
	// or the listener closes.
	takeoverTimeout = time.Second
	// disconnectTimeout is how long it has once the program has exited, or it is refused.
	disconnectTimeout = 5 * time.Second
)

var errClientAttached = errors.New("another client is attached")

// setClient makes c the client.
func (s *Server) setClient(c *session) error {
	ctx, cancel := context.WithTimeout(c.ctx, takeoverTimeout)
	defer cancel()
	if s.await(ctx, func() bool {
		if s.client != nil {
			return false
		}
		s.client = c
		for t := range s.targets {
			c.settings.add(t)
		}
		return true
	}) != nil {
		return errClientAttached
	}
	return nil
}

// dropClient undoes setClient, if that has succeeded.
func (s *Server) dropClient(c *session) {
	s.update(func() {
		if s.client == c {
			for t := range s.targets {
				c.settings.remove(t)
			}
			s.client, s.ready = nil, false
		}
	})
}

// Exit tells the client that the program has ended, and waits a while for it to leave.
// It reports whether a client knows of the end.
func (s *Server) Exit(code int) (exitReported bool) {
	s.update(func() { s.exited, s.exitCode = true, code })
	ctx, cancel := context.WithTimeout(context.Background(), disconnectTimeout)
	defer cancel()
	_ = s.await(ctx, func() bool { exitReported = s.exitReported; return s.client == nil })
	return exitReported
}

// Writer returns a writer for the program's standard output or error. It writes to the
// client, or to otherwise while there is none. Unlike an echo, it also serves noDebug.
func (s *Server) Writer(stderr bool, otherwise io.Writer) io.Writer {
	return &writer{s, stderr, otherwise}
}

type writer struct {
	server    *Server
	stderr    bool
	otherwise io.Writer
}

func (w *writer) Write(text []byte) (int, error) {
	w.server.mu.Lock()
	c := w.server.client
	w.server.mu.Unlock()
	if c == nil || c.ctx.Err() != nil {
		return w.otherwise.Write(text)
	}
	c.output(string(text), w.stderr)
	return len(text), nil
}

// Listen listens on a TCP address. One without a host is on loopback.
func Listen(address string) (net.Listener, error) {
	if !strings.Contains(address, ":") {
		address = ":" + address
	}
	hostname, port, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	} else if port == "" {
		return nil, fmt.Errorf("address %q has no port", address)
	} else if hostname == "" {
		hostname = "127.0.0.1"
	}
	return net.Listen("tcp", net.JoinHostPort(hostname, port))
}

// Serve serves the connections of l until Accept fails. It then ends them, and returns
// that error, or nil if l was closed. Unless anyUser is set, it refuses the clients of
// this machine's other users.
func (s *Server) Serve(l net.Listener, anyUser bool) error {
	ctx, cancel := context.WithCancel(context.Background())
	var sessions sync.WaitGroup
	defer sessions.Wait()
	defer cancel()
	for {
		conn, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		sessions.Go(func() {
			defer conn.Close()
			c := newSession(s, conn)
			if !anyUser {
				c.refusal = checkPeer(conn, os.Geteuid())
			}
			if c.refusal != nil {
				// The protocol lets a server speak only after a request, so wait a while for one.
				_ = conn.SetReadDeadline(time.Now().Add(disconnectTimeout))
			}
			defer context.AfterFunc(ctx, func() {
				_ = conn.SetReadDeadline(time.Now()) // the session can still write its last events
				time.AfterFunc(takeoverTimeout, func() { conn.Close() })
			})()
			_ = c.serve(conn) // the client has been told of its fault
		})
	}
}

// ServeStreams serves one client until it disconnects or vanishes, or with an error
// until it sends a malformed message. It may leave a read of r under way.
func (s *Server) ServeStreams(r io.Reader, w io.Writer) error { return newSession(s, w).serve(r) }
