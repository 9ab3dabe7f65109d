// Package codesign tells whether macOS lets this process run code that it generates.
//
// Under the Hardened Runtime that takes an entitlement. A process without it cannot
// find out by trying: the system may grant the pages, and kill it when it runs them.
package codesign

import (
	"encoding/binary"
	"encoding/xml"
	"errors"
	"fmt"
	"syscall"
)

// An Op is an operation of the csops system call, from XNU's bsd/sys/codesign.h.
type Op uintptr

const (
	opStatus       Op = 0 // yields 32 bits of flags
	opEntitlements Op = 7 // yields a blob that holds a property list
)

const (
	flagHardened = 0x10000 // CS_RUNTIME
	// A blob starts with a magic number and its whole length, both big-endian.
	headerSize = 8
)

// Either entitlement allows unsigned code. That for MAP_JIT does not.
const (
	allowUnsigned     = "com.apple.security.cs.allow-unsigned-executable-memory"
	disableProtection = "com.apple.security.cs.disable-executable-page-protection"
)

var errNotEntitled = errors.New("the program uses the Hardened Runtime without the entitlement " + allowUnsigned)

// Check returns why generated code must not run, or nil. csops makes that system call
// for this process.
func Check(csops func(op Op, result []byte) error) error {
	var status [4]byte
	if err := csops(opStatus, status[:]); err != nil {
		return fmt.Errorf("reading the code-signing status: %w", err)
	}
	if binary.NativeEndian.Uint32(status[:])&flagHardened == 0 {
		return nil
	}
	// Given too little room, the kernel fills in only the length. If there are no
	// entitlements it succeeds, with a header of zeros.
	blob := make([]byte, headerSize)
	err := csops(opEntitlements, blob)
	if errors.Is(err, syscall.ERANGE) {
		blob = make([]byte, max(binary.BigEndian.Uint32(blob[4:]), headerSize))
		err = csops(opEntitlements, blob)
	}
	if err != nil {
		return fmt.Errorf("reading the entitlements: %w", err)
	}
	if !allowsUnsignedCode(blob[headerSize:]) {
		return errNotEntitled
	}
	return nil
}

func allowsUnsignedCode(plist []byte) bool {
	var parsed struct {
		Dict struct {
			// Keys and values take turns.
			Items []struct {
				XMLName xml.Name
				Text    string `xml:",chardata"`
			} `xml:",any"`
		} `xml:"dict"`
	}
	if xml.Unmarshal(plist, &parsed) != nil {
		return false
	}
	for items := parsed.Dict.Items; len(items) >= 2; items = items[2:] {
		if key := items[0].Text; (key == allowUnsigned || key == disableProtection) && items[1].XMLName.Local == "true" {
			return true
		}
	}
	return false
}
