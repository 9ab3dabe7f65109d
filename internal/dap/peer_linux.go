package dap

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// tcpOwner returns the user who owns the socket that is bound to local and connected to remote.
func tcpOwner(local, remote netip.AddrPort) (user int, err error) {
	result := errors.ErrUnsupported
	for _, name := range [...]string{"/proc/net/tcp", "/proc/net/tcp6"} {
		table, err := os.ReadFile(name)
		// There may be no /proc or no IPv6, and Android hides the tables. Any other
		// failure, such as a lack of descriptors, is one that a client could bring about.
		if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
			continue
		} else if err != nil {
			return 0, err
		}
		if user, result = findOwner(string(table), local, remote); result != errNoSocket {
			break
		}
	}
	return user, result
}

// findOwner is tcpOwner for the text of one table.
func findOwner(table string, local, remote netip.AddrPort) (user int, err error) {
	const localColumn, remoteColumn, userColumn, inodeColumn = 1, 2, 7, 9
	for line := range strings.Lines(table) {
		// A socket that its process has closed has no inode, and may be listed as root's.
		if row := strings.Fields(line); len(row) > inodeColumn && row[inodeColumn] != "0" &&
			isAddress(row[localColumn], local) && isAddress(row[remoteColumn], remote) {
			return strconv.Atoi(row[userColumn])
		}
	}
	return 0, errNoSocket
}

// isAddress reports whether text is how a table writes a. The kernel prints the IP
// address as 32-bit words in the CPU's byte order, so 127.0.0.1:80 is 0100007F:0050 on
// amd64. The table for IPv6 has IPv4 addresses in their mapped form.
func isAddress(text string, a netip.AddrPort) bool {
	words, ok := strings.CutSuffix(text, fmt.Sprintf(":%04X", a.Port()))
	if !ok {
		return false
	}
	var ip []byte
	for digits := range slices.Chunk([]byte(words), 8) {
		word, err := strconv.ParseUint(string(digits), 16, 32)
		if err != nil {
			return false
		}
		ip = binary.NativeEndian.AppendUint32(ip, uint32(word))
	}
	found, _ := netip.AddrFromSlice(ip)
	return found.Unmap() == a.Addr()
}

// unixPeer returns the user who connected to a Unix socket.
func unixPeer(fd uintptr) (user int, err error) {
	peer, err := unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED)
	if err != nil {
		return 0, err
	}
	return int(peer.Uid), nil
}
