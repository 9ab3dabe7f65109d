//go:build darwin || freebsd

package dap

import (
	"errors"
	"net/netip"

	"golang.org/x/sys/unix"
)

func tcpOwner(local, remote netip.AddrPort) (user int, err error) { return 0, errors.ErrUnsupported }

// unixPeer returns the user who connected to a Unix socket.
func unixPeer(fd uintptr) (user int, err error) {
	peer, err := unix.GetsockoptXucred(int(fd), unix.SOL_LOCAL, unix.LOCAL_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Uid), nil
}
