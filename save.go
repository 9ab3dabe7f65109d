package tycho

import (
	"io"

	"github.com/tycho-lua/tycho/api"
)

// Save writes all that st holds to w: its data, its code, and what its coroutines are in the
// middle of. keep is the values that the host wants back from [Engine.Restore], such as its
// callbacks and coroutines. What only other handles lead to is left out.
//
// Go data is not saved. A Go value is recorded by its place in the State's Config, or by
// [Config.Names]. If there is one that is in neither, or an open file, the error has the path
// to it and nothing is written. st is as it was in any case. It must not be running a call.
func (st *State) Save(w io.Writer, keep ...api.Value) error { return st.inner().Save(w, keep) }

// Restore reads one save from r, and no further. It returns the State, and the values that
// were kept, in their order. The save may come from another process, another CPU or an
// earlier Tycho.
//
// The State has the limits and the Go values of cfg, so restore the host's own data first.
// r need not be trusted: a save that is damaged, or needs what cfg does not grant, is refused
// with the cause, and a forged one can do no more than a script could.
func (e *Engine) Restore(r io.Reader, cfg Config) (st *State, kept []api.Value, err error) {
	checked, err := cfg.check()
	if err != nil {
		return nil, nil, err
	}
	restored, kept, err := e.inner().Restore(r, checked)
	return (*State)(restored), kept, err
}

// Fork returns a copy of st that goes its own way, and the copies of the values keep. It has
// the same Config, so the two share the host's Go data, functions and writers.
//
// It fails, with the path, if st has an open file or a Go iterator that has not finished.
// st must not be running a call.
func (st *State) Fork(keep ...api.Value) (twin *State, kept []api.Value, err error) {
	forked, kept, err := st.inner().Fork(keep)
	return (*State)(forked), kept, err
}
