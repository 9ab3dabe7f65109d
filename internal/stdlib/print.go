package stdlib

import (
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// basePrint hands a line to the host's writer whole, unless a __tostring prints in
// the middle of it.
func basePrint(s *vm.State) vm.Results {
	b := newBuffer(s)
	for i := range s.NumArgs() {
		tick(s, i, lookupsPerStep)
		v := s.Arg(i + 1)
		if len(b.bytes) > 0 && !s.Metamethod(v, object.EventToString).IsNil() {
			bufferOutput(s, b.bytes)
			b.bytes = b.bytes[:0]
		}
		text := ToString(s, v).Str().Text()
		if i > 0 {
			b.addByte('\t')
		}
		b.add(text)
	}
	b.addByte('\n')
	writeOutput(s, b.bytes)
	b.release()
	return 0
}

// bufferOutput writes to standard output through the buffer of io.stdout, which is
// flushed when the host's call ends. As in reference Lua, print has no way to fail.
func bufferOutput(s *vm.State, text []byte) {
	_ = stdout(s).write(s, unsafe.String(unsafe.SliceData(text), len(text))) // write copies it
}

// writeOutput ends a line of standard output. Without the io library, a script has no
// way to flush, so the line goes out at once.
func writeOutput(s *vm.State, text []byte) {
	switch st := Of(s); {
	case st.cfg.hasIO():
		bufferOutput(s, text)
	case st.system != nil && st.system.stdout != nil && len(st.system.stdout.out) > 0:
		bufferOutput(s, text)
		flushStdout(s)
	default:
		s.Echo(unsafe.String(unsafe.SliceData(text), len(text)), false)
		_ = writeShared(s, st.cfg.Stdout, text)
	}
}

func warn(s *vm.State) vm.Results {
	n := max(s.NumArgs(), 1)
	for i := range n {
		spendBytes(s, len(s.CheckString(i+1)))
	}
	if st := Of(s); n > 1 && st.warnings.on {
		flushStdout(s)
		defer lockWriter(s, st.cfg.Stderr).unlock()
	}
	for i := range n {
		tick(s, i, lookupsPerStep)
		s.Warn(s.CheckString(i+1), i+1 < n)
	}
	return 0
}

// warnings is the state of the warning function. They start off.
type warnings struct{ on, continues bool }

func (st *Instance) warn(s *vm.State, text string, more bool) {
	w := &st.warnings
	first := !w.continues
	w.continues = more
	switch {
	case first && !more && strings.HasPrefix(text, "@"):
		w.on = text == "@on" || w.on && text != "@off"
	case w.on:
		write := func(text string) {
			s.Echo(text, true)
			_ = writeShared(s, st.cfg.Stderr, []byte(text)) // a writer may keep a string, but not a slice
		}
		if first && st.system != nil {
			st.system.Flush(false)
		}
		defer lockWriter(s, st.cfg.Stderr).unlock()
		if first {
			write("Lua warning: ")
		}
		if write(text); !more {
			write("\n")
		}
	}
}
