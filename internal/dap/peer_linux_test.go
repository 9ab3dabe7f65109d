package dap

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// connect returns both ends of a connection to a new listener.
func connect(t *testing.T, network, address string, dial func(net.Addr) (net.Conn, error)) (client, server net.Conn) {
	l, err := net.Listen(network, address)
	if err != nil {
		t.Skip(err) // no IPv6
	}
	defer l.Close()
	if client, err = dial(l.Addr()); err != nil {
		t.Skip(err)
	}
	t.Cleanup(func() { client.Close() })
	if server, err = l.Accept(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { server.Close() })
	return client, server
}

func dial(a net.Addr) (net.Conn, error) { return net.Dial(a.Network(), a.String()) }

// dialMapped connects to an IPv4 address from an IPv6 socket, as Java does.
func dialMapped(a net.Addr) (net.Conn, error) {
	fd, err := syscall.Socket(syscall.AF_INET6, syscall.SOCK_STREAM, 0)
	if err != nil {
		return nil, err
	}
	file, to := os.NewFile(uintptr(fd), "client"), a.(*net.TCPAddr)
	defer file.Close()
	if err := syscall.Connect(fd, &syscall.SockaddrInet6{Port: to.Port, Addr: [16]byte(to.IP.To16())}); err != nil {
		return nil, err
	}
	return net.FileConn(file)
}

func TestOnlyTheHostsUserPasses(t *testing.T) {
	own := os.Geteuid()
	for name, c := range map[string]struct {
		network, address string
		dial             func(net.Addr) (net.Conn, error)
	}{
		"IPv4":   {"tcp", "127.0.0.1:0", dial},
		"IPv6":   {"tcp", "[::1]:0", dial},
		"mapped": {"tcp", "127.0.0.1:0", dialMapped},
		"Unix":   {"unix", filepath.Join(t.TempDir(), "s"), dial},
	} {
		t.Run(name, func(t *testing.T) {
			_, conn := connect(t, c.network, c.address, c.dial)
			if err := checkPeer(conn, own); err != nil {
				t.Error(err)
			}
			want := fmt.Sprintf("the client runs as user %d and the host as user %d", own, own+1)
			if err := checkPeer(conn, own+1); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("a host of another user gives %v, want %q", err, want)
			}
		})
	}
}

func TestAClientThatHasClosedItsSocketIsRefused(t *testing.T) {
	client, conn := connect(t, "tcp", "127.0.0.1:0", dial)
	client.Close()
	if _, err := io.ReadAll(conn); err != nil {
		t.Fatal(err)
	}
	for _, host := range []int{0, os.Geteuid()} {
		if err := checkPeer(conn, host); !errors.Is(err, errNoSocket) {
			t.Errorf("a host of user %d gives %v, want %v", host, err, errNoSocket)
		}
	}
}

// A fakeConn has only addresses.
type fakeConn struct {
	net.Conn
	local, remote string
}

func (c fakeConn) LocalAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.local))
}
func (c fakeConn) RemoteAddr() net.Addr {
	return net.TCPAddrFromAddrPort(netip.MustParseAddrPort(c.remote))
}

func TestAClientWithoutALocalSocketMustBeRemote(t *testing.T) {
	for conn, want := range map[fakeConn]error{
		{local: "192.0.2.1:1", remote: "192.0.2.2:2"}:                   nil,
		{local: "127.0.0.1:1", remote: "192.0.2.1:2"}:                   errNoSocket,
		{local: "[::ffff:192.0.2.1]:1", remote: "[::ffff:127.0.0.1]:2"}: errNoSocket,
	} {
		if err := checkPeer(conn, os.Geteuid()); !errors.Is(err, want) {
			t.Errorf("%s from %s: got %v, want %v", conn.local, conn.remote, err, want)
		}
	}
}
