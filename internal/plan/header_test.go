package plan

import (
	"net/textproto"
	"testing"
)

func TestHeaderKeyAgreesWithGo(t *testing.T) {
	for _, key := range []string{"", "a", "x-TENANT-id", "X_b-2c", "-a--b-", "Content-Type"} {
		if got, ok := headerKey(key); !ok || got != textproto.CanonicalMIMEHeaderKey(key) {
			t.Errorf("%q gives %q, %t; want %q", key, got, ok, textproto.CanonicalMIMEHeaderKey(key))
		}
	}
	for _, key := range []string{"a b", "a.b", "@", "[", "é"} {
		if got, ok := headerKey(key); ok {
			t.Errorf("%q gives %q, want it left to Go", key, got)
		}
	}
}
