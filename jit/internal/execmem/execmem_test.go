//go:build linux || (darwin && !ios) || windows

package execmem

import (
	"bytes"
	"go/build"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
)

func TestMapAndFree(t *testing.T) {
	page := os.Getpagesize()
	for size, want := range map[int]int{1: page, page: page, page + 1: 2 * page} {
		code, before := bytes.Repeat([]byte{0xa5}, size), InUse()
		r, err := Map(code)
		if err != nil {
			t.Fatal(err)
		}
		if r.Size() != want || InUse()-before != int64(want) || r.Addr()%uintptr(page) != 0 {
			t.Errorf("%d bytes: size %d at %#x, %d more in use, want %d", size, r.Size(), r.Addr(), InUse()-before, want)
		}
		if !bytes.HasPrefix(r.pages, code) {
			t.Errorf("%d bytes: the region does not hold the code", size)
		}
		r.Free()
		r.Free()
		if InUse() != before {
			t.Errorf("%d bytes: %d in use after Free, want %d", size, InUse(), before)
		}
	}
}

func TestMapNothing(t *testing.T) {
	if _, err := Map(nil); err == nil {
		t.Error("Map(nil) succeeded")
	}
}

func TestRegionIsNotWritable(t *testing.T) {
	r, err := Map([]byte{1})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Free()
	expectReadOnly(t, r.pages)
}

func TestSharedPagesAreNotWritable(t *testing.T) {
	var a Allocator
	defer a.Free(place(t, &a, []byte{1}))
	second := place(t, &a, []byte{1})
	defer a.Free(second)
	expectReadOnly(t, second.bytes(1))
}

func expectReadOnly(t *testing.T, code []byte) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if fault := recover(); fault == nil {
			t.Error("a write to the region succeeded")
		} else if _, ok := fault.(runtime.Error); !ok {
			t.Errorf("unexpected panic: %v", fault)
		}
	}()
	code[0] = 2
}

// Pages that can be written are not executable yet.
func TestCachesAreFlushedWhilePagesAreWritable(t *testing.T) {
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	r, err := fill([]byte{1}, 1, func(code []byte) error {
		code[0]++
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	defer r.Free()
	if r.pages[0] != 2 {
		t.Errorf("the region starts with %d, want 2 from a flush of the filled pages", r.pages[0])
	}
}

func TestEachSystemHasOneWayToMap(t *testing.T) {
	for system, want := range map[string]string{
		"linux": "map_unix.go", "android": "map_unix.go", "darwin": "map_unix.go", "windows": "map_windows.go",
		"ios": "map_unsupported.go", "freebsd": "map_unsupported.go",
	} {
		target := build.Default
		target.GOOS, target.GOARCH = system, "arm64"
		for _, file := range []string{"map_unix.go", "map_windows.go", "map_unsupported.go"} {
			if built, err := target.MatchFile(".", file); err != nil || built != (file == want) {
				t.Errorf("%s: %s is built: %v, %v; want only %s", system, file, built, err, want)
			}
		}
	}
}

func TestOnlyLinuxProperCallsMembarrier(t *testing.T) {
	for system, want := range map[string]string{"linux": "sync_linux_arm64.go", "android": "sync_other.go", "darwin": "sync_other.go"} {
		target := build.Default
		target.GOOS, target.GOARCH = system, "arm64"
		for _, file := range []string{"sync_linux_arm64.go", "sync_other.go"} {
			if built, err := target.MatchFile(".", file); err != nil || built != (file == want) {
				t.Errorf("%s: %s is built: %v, %v; want only %s", system, file, built, err, want)
			}
		}
	}
}
