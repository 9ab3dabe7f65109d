package codesign

import (
	"encoding/binary"
	"errors"
	"syscall"
	"testing"
)

// kernel answers as XNU does for a process with these flags and entitlements.
func kernel(flags uint32, entries string) func(Op, []byte) error {
	plist := `<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE plist PUBLIC "-//Apple//DTD PLIST 1.0//EN" "http://www.apple.com/DTDs/PropertyList-1.0.dtd">
<plist version="1.0"><dict>` + entries + "</dict></plist>\n"
	return func(op Op, result []byte) error {
		switch {
		case op == opStatus:
			binary.NativeEndian.PutUint32(result, flags)
		case entries != "":
			binary.BigEndian.PutUint32(result[4:], uint32(headerSize+len(plist)))
			if copy(result[headerSize:], plist) < len(plist) {
				return syscall.ERANGE
			}
		}
		return nil
	}
}

func TestCheck(t *testing.T) {
	const linkerSigned, hardened = 0x22020003, 0x22011311
	key := func(name string) string { return "\n\t<key>" + name + "</key>\n\t" }
	for name, c := range map[string]struct {
		csops func(Op, []byte) error
		want  error
	}{
		"not hardened":    {kernel(linkerSigned, ""), nil},
		"entitled":        {kernel(hardened, key("groups")+"<array><string>a</string></array>"+key(allowUnsigned)+"<true/>"), nil},
		"unprotected":     {kernel(hardened, key(disableProtection)+"<true/>"), nil},
		"no entitlements": {kernel(hardened, ""), errNotEntitled},
		"only MAP_JIT":    {kernel(hardened, key("com.apple.security.cs.allow-jit")+"<true/>"), errNotEntitled},
		"false":           {kernel(hardened, key(allowUnsigned)+"<false/>"+key("other")+"<true/>"), errNotEntitled},
		"in a comment":    {kernel(hardened, "<!--"+key(allowUnsigned)+"<true/>-->"), errNotEntitled},
		"no answer":       {func(Op, []byte) error { return syscall.EPERM }, syscall.EPERM},
	} {
		if err := Check(c.csops); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}
