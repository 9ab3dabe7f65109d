package stdlib

import (
	"io"
	"reflect"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
	"github.com/tycho-lua/tycho/internal/runtime/locks"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A writerLock keeps other States from a Stdout or Stderr that they share. The zero
// writerLock is that of a writer that discards.
type writerLock struct {
	lock   *locks.Lock
	holder goroutine.ID
}

// lockWriter waits for w, or ends the host's call if that is cancelled first. No Lua
// may run before unlock, or one script could hold up the others.
func lockWriter(s *vm.State, w io.Writer) writerLock {
	if w == nil || w == io.Discard {
		return writerLock{}
	}
	l := writerLock{locks.Open(writerKey(w)), goroutine.Current()}
	if err := l.lock.Acquire(s.Context(), l.holder, locks.Running); err != nil {
		l.lock.Close()
		s.Abort(err)
	}
	return l
}

func (l writerLock) unlock() {
	if l.lock != nil {
		l.lock.Release(l.holder)
		l.lock.Close()
	}
}

// writerKey returns the same Key for writers that are equal. One that Go cannot compare,
// such as a function, goes by the data word of the interface, which its copies share.
func writerKey(w io.Writer) locks.Key {
	if x := reflect.ValueOf(w); x.Kind() != reflect.Pointer && x.Comparable() && x.Equal(x) { // a NaN is not
		return locks.Key{Value: w}
	}
	return locks.Key{Address: (*[2]uintptr)(unsafe.Pointer(&w))[1]}
}

// writeShared writes to w, which may be nil, under its lock.
func writeShared(s *vm.State, w io.Writer, data []byte) error {
	if w == nil {
		return nil
	}
	defer lockWriter(s, w).unlock()
	_, err := w.Write(data)
	return err
}

// copyShared is io.Copy under the lock of w.
func copyShared(s *vm.State, w io.Writer, r io.Reader) error {
	defer lockWriter(s, w).unlock()
	_, err := io.Copy(w, r)
	return err
}
