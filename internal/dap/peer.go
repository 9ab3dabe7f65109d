package dap

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"syscall"
)

// errNoSocket says that no process on this machine holds the other end of a connection.
var errNoSocket = errors.New("no process on this machine holds its socket")

const howToAllow = "to let other users in, set AnyUser in the dap.Server, or give the command --dap-any-user"

// checkPeer returns why the client at the other end of conn is refused, or nil. A client
// on this machine must run as the given user, if the system tells who it is. One on
// another machine can reach only a listener that the host has opened to the network.
func checkPeer(conn net.Conn, user int) error {
	peer, err := peerUser(conn)
	switch {
	case errors.Is(err, errors.ErrUnsupported):
		return nil
	case err != nil:
		return fmt.Errorf("connection refused, because the client's user is unknown: %w; %s", err, howToAllow)
	case peer != user:
		return fmt.Errorf("connection refused, because the client runs as user %d and the host as user %d; %s", peer, user, howToAllow)
	}
	return nil
}

// peerUser returns the user ID of conn's other end, or errors.ErrUnsupported if the
// system has no way to tell.
func peerUser(conn net.Conn) (user int, err error) {
	if local, ok := conn.LocalAddr().(*net.TCPAddr); ok {
		if remote, ok := conn.RemoteAddr().(*net.TCPAddr); ok {
			user, err = tcpOwner(plainAddress(remote), plainAddress(local))
			// On loopback, a socket that is not found is a local one that has been closed.
			// What it sent can still be read, so it must not pass for a remote client.
			if err == errNoSocket && !local.IP.IsLoopback() && !remote.IP.IsLoopback() {
				err = errors.ErrUnsupported
			}
			return user, err
		}
	}
	socket, ok := conn.(syscall.Conn)
	if _, isUnix := conn.LocalAddr().(*net.UnixAddr); !ok || !isUnix {
		return 0, errors.ErrUnsupported
	}
	raw, err := socket.SyscallConn()
	if err != nil {
		return 0, err
	}
	if failure := raw.Control(func(fd uintptr) { user, err = unixPeer(fd) }); failure != nil {
		return 0, failure
	}
	return user, err
}

// plainAddress drops the zone and unmaps an IPv4 address, as the two ends of one
// connection may be sockets of different families.
func plainAddress(a *net.TCPAddr) netip.AddrPort {
	return netip.AddrPortFrom(a.AddrPort().Addr().Unmap().WithZone(""), uint16(a.Port))
}
