//go:build !android

package execmem

import (
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

// fakeKernel gives membarrier the answers in turn, and returns the commands that it gets.
func fakeKernel(t *testing.T, answers ...unix.Errno) (commands *[]uintptr) {
	saved, commands := membarrier, new([]uintptr)
	t.Cleanup(func() { membarrier = saved })
	membarrier = func(command uintptr) unix.Errno {
		*commands = append(*commands, command)
		return answers[min(len(*commands), len(answers))-1]
	}
	return commands
}

func TestMapWhateverMembarrierSays(t *testing.T) {
	for name, c := range map[string]struct {
		answers []unix.Errno
		want    []uintptr
	}{
		"registered":     {[]unix.Errno{0}, []uintptr{syncCore}},
		"not registered": {[]unix.Errno{unix.EPERM, 0}, []uintptr{syncCore, registerSyncCore, syncCore}},
		"sandbox":        {[]unix.Errno{unix.EPERM}, []uintptr{syncCore, registerSyncCore}},
		"old kernel":     {[]unix.Errno{unix.EINVAL}, []uintptr{syncCore}},
		"no memory":      {[]unix.Errno{unix.ENOMEM}, []uintptr{syncCore}},
	} {
		t.Run(name, func(t *testing.T) {
			commands := fakeKernel(t, c.answers...)
			r, err := Map([]byte{1})
			if err != nil {
				t.Fatal(err)
			}
			r.Free()
			if !slices.Equal(*commands, c.want) {
				t.Errorf("the commands are %v, want %v", *commands, c.want)
			}
		})
	}
}

func TestMapAheadDoesNotWaitForTheKernel(t *testing.T) {
	commands := fakeKernel(t, unix.EPERM, 0)
	r, err := MapAhead([]byte{1})
	if err != nil {
		t.Fatal(err)
	}
	r.Free()
	if len(*commands) > 0 {
		t.Errorf("membarrier got the commands %v", *commands)
	}
}

func TestNoPagesAreSharedWithoutTheBarrier(t *testing.T) {
	fakeKernel(t, 0, unix.ENOMEM)
	var a Allocator
	first, second := place(t, &a, []byte{1}), place(t, &a, []byte{2})
	if first.chunk == second.chunk || len(a.open) > 0 || first.bytes(1)[0] != 1 || second.bytes(1)[0] != 2 {
		t.Errorf("pieces at %#x and %#x, with %d open chunks", first.Addr, second.Addr, len(a.open))
	}
	a.Free(first)
	if a.Free(second); a.Mapped() != 0 {
		t.Errorf("%d bytes are left", a.Mapped())
	}
}
