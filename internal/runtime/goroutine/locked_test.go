//go:build !go1.27 && (amd64 || arm64)

package goroutine

import (
	"runtime"
	"testing"
)

func TestMayBeLocked(t *testing.T) {
	before := MayBeLocked()
	runtime.LockOSThread()
	during := MayBeLocked()
	runtime.UnlockOSThread()
	if after := MayBeLocked(); before || !during || after {
		t.Errorf("got %v, %v and %v around a lock", before, during, after)
	}
}
