//go:build !linux && !darwin && !freebsd

package dap

import (
	"errors"
	"net/netip"
)

func tcpOwner(local, remote netip.AddrPort) (user int, err error) { return 0, errors.ErrUnsupported }

func unixPeer(fd uintptr) (user int, err error) { return 0, errors.ErrUnsupported }
