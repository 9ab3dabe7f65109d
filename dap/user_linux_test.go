package dap_test

import (
	"net"
	"strings"
	"syscall"
	"testing"

	"github.com/tycho-lua/tycho/dap"
	"github.com/tycho-lua/tycho/internal/testing/daptest"
)

// connectAsAnother connects to server from a socket that belongs to user 4242.
func connectAsAnother(t *testing.T, server *dap.Server) *daptest.Client {
	l := must(dap.Listen("0"))
	t.Cleanup(func() { l.Close() })
	go server.Serve(l)
	dialer := net.Dialer{Control: func(_, _ string, c syscall.RawConn) (err error) {
		_ = c.Control(func(fd uintptr) { err = syscall.Fchown(int(fd), 4242, -1) })
		return err
	}}
	conn, err := dialer.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Skip("only root can give a socket away: ", err)
	}
	t.Cleanup(func() { conn.Close() })
	return daptest.New(t, conn, conn)
}

func TestAnotherUserIsToldWhyItIsRefused(t *testing.T) {
	c := connectAsAnother(t, new(dap.Server))
	why, long := c.Failure(c.Send("initialize", args{"adapterID": "tycho"}))
	if !strings.Contains(why, "runs as user 4242") || !strings.Contains(why, "AnyUser") || !long.ShowUser {
		t.Errorf("the refusal is %+v", long)
	}
	want(t, c.Rest(), "")
}

func TestAnyUser(t *testing.T) {
	c := connectAsAnother(t, &dap.Server{AnyUser: true})
	want(t, c.Initialize(nil).SupportsSetVariable, true)
}
