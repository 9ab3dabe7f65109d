// Package dap lets an editor debug the States of a host, by the Debug Adapter Protocol.
//
// A client can read and change all that a script can, run code of its own, and hold a
// script up for as long as it likes. The protocol has no authentication, so serve on
// loopback or on a Unix socket. [Server.Serve] says when it refuses other users.
// Nothing listens unless the host asks for it.
//
// docs/debugging.md has the set-up of editors.
package dap

import (
	"context"
	"net"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/dap"
	"github.com/tycho-lua/tycho/internal/embed"
)

// A Server offers States to clients, of which one at a time may attach. The zero Server
// is ready for use. It is safe for concurrent use, and must not be copied.
type Server struct {
	// AnyUser lets every user of this machine connect, and so run code in the host.
	// Set it before Serve.
	AnyUser bool
	// PauseDeadlines keeps the time of stops from counting toward the deadlines of any State's calls,
	// as api.Debugger.PauseDeadlines does. Set it before Serve. A client can also ask for it.
	PauseDeadlines bool

	server dap.Server
}

// Add offers st to clients, and keeps it from Go's collector, until remove is called.
// Any goroutine may call either, also while a script runs or is stopped.
//
// A client that attaches with a "state" debugs the States that have that name, and one
// without debugs all. It then takes the place of any debugger of the host's own, and
// gets a copy of what scripts print. A State without a client runs at full speed.
func (s *Server) Add(name string, st *tycho.State) (remove func()) {
	return s.server.Add(name, (*embed.State)(st).Host(), true)
}

// Serve serves the clients that connect to l. When l is closed it ends their
// connections, which lets the scripts run on, and returns nil. It does the same for
// any other error of l, but returns that.
//
// Unless AnyUser is set, a client on this machine must run as the same user as the host.
// That is checked for TCP on Linux, and for Unix sockets on Linux, macOS and FreeBSD.
// Elsewhere, and for a client on another machine, whoever can reach l is served.
func (s *Server) Serve(l net.Listener) error {
	s.server.PauseDeadlines.Store(s.PauseDeadlines)
	return s.server.Serve(l, s.AnyUser)
}

// Wait returns once a client has attached and set its breakpoints, or with the error
// of ctx. It lets a host have the start of a script debugged.
func (s *Server) Wait(ctx context.Context) error { return s.server.Wait(ctx) }

// Listen listens on a TCP address. Unlike with net.Listen, one without a host, such as
// ":4711" or "4711", is on loopback alone.
func Listen(address string) (net.Listener, error) { return dap.Listen(address) }
