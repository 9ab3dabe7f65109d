package stdlib

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"

	"github.com/tycho-lua/tycho/compile"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// What compiling typical source costs: its bytes for a step, and the peak of Go
// memory for each byte.
const (
	sourceBytesPerStep  = 2
	memoryPerSourceByte = 24
)

// LoadChunk returns the function for a chunk, with env as its first upvalue. mode
// is as load takes it. src may be a view of a Lua string.
func LoadChunk(s *vm.State, src bytecode.Source, mode string, env Value) (Value, error) {
	binary, kind := strings.HasPrefix(src.Text, bytecode.Signature[:1]), "text"
	if binary {
		kind = "binary"
	}
	if s.ChargeWork(len(mode)); !strings.Contains(mode, kind[:1]) {
		return object.Nil, fmt.Errorf("attempt to load a %s chunk (mode is '%s')", kind, mode)
	}
	if binary && !Of(s).cfg.BinaryChunks {
		return object.Nil, errors.New("attempt to load a binary chunk (the host does not allow them)")
	}
	size := int64(len(src.Text))
	s.Spend(size/sourceBytesPerStep + int64(len(src.Name)/bytesPerStep))
	s.Reserve(min(size*memoryPerSourceByte+int64(len(src.Name)), heap.MaxObject))

	var main *bytecode.Proto
	var err error
	if binary {
		main, err = bytecode.Undump([]byte(src.Text), src.Name)
	} else {
		main, err = compile.Chunk(bytecode.Source{Name: strings.Clone(src.Name), Text: strings.Clone(src.Text), Meter: compileMeter(s, size)})
	}
	if err != nil {
		return object.Nil, err
	}
	unit := s.Engine.Link(main)
	unit.Size += size + int64(len(main.Source)) // names and constants share the text
	s.Adopt(unit)
	return s.Load(unit, env), nil
}

// compileMeter returns the Meter that holds a compilation to the limits of s. Some
// source takes far more than is typical.
func compileMeter(s *vm.State, taken int64) func(bytes int) {
	const batch = 16 << 10
	var unpaid int64
	return func(bytes int) {
		if unpaid += int64(bytes); unpaid >= batch {
			taken += unpaid
			s.Reserve(min(taken, heap.MaxObject))
			s.Spend(unpaid / bytesPerStep)
			unpaid = 0
		}
	}
}

// loadResults returns what load does for the results of LoadChunk.
func loadResults(s *vm.State, f Value, err error) vm.Results {
	if err != nil {
		return s.Return(object.Nil, s.NewString(err.Error()))
	}
	return s.Return1(f)
}

// envArg returns argument i, even if it is nil, or the globals if there is none.
func envArg(s *vm.State, i int) Value {
	if i > s.NumArgs() {
		return s.Globals.Value()
	}
	return s.Arg(i)
}

func baseLoad(s *vm.State) vm.Results {
	var src bytecode.Source
	mode := s.OptString(3, "bt")
	if chunk := s.Arg(1); chunk.Tag == object.TagString || chunk.IsNumber() {
		src.Text = s.CheckString(1)
		src.Name = s.OptString(2, src.Text)
	} else {
		src.Name = s.OptString(2, "=(load)")
		text, failed := readChunk(s, s.Check(1, object.TagFunction))
		if failed {
			return s.Return(object.Nil, text)
		}
		src.Text = s.Root(text).Str().Text()
	}
	f, err := LoadChunk(s, src, mode, envArg(s, 4))
	return loadResults(s, f, err)
}

// readChunk returns the pieces that reader gives as one string, or its error. It
// stops once the text is too long to compile.
func readChunk(s *vm.State, reader Value) (text Value, failed bool) {
	err, failed := s.Protect(func() {
		b := newBuffer(s)
		for length := -1; length < len(b.bytes) && len(b.bytes) <= bytecode.MaxSource; {
			length = len(b.bytes)
			if piece := vm.First(s.Call(reader)); !piece.IsNil() && !b.addText(piece) {
				s.Errorf("reader function must return a string")
			}
		}
		text = b.finish()
	})
	if failed {
		return err, true
	}
	return text, false
}

var fileLoaders = newLibrary("",
	function("loadfile", func(s *vm.State) vm.Results {
		f, err := loadFileArg(s, s.OptString(2, "bt"), envArg(s, 3))
		return loadResults(s, f, err)
	}),
	builtin(vm.Define(&vm.Builtin{
		Name: "dofile",
		Run: func(s *vm.State) vm.Results {
			f, err := loadFileArg(s, "bt", s.Globals.Value())
			if err != nil {
				return s.Throw(s.NewString(err.Error()))
			}
			return s.CallThen(f, 0)
		},
		Continue: func(_ *vm.State, n int) vm.Results { return vm.Results(n) },
	})),
)

// loadFileArg loads the file that the first argument names, or else standard input.
func loadFileArg(s *vm.State, mode string, env Value) (Value, error) {
	if !s.Arg(1).IsNil() {
		return LoadFile(s, s.CheckString(1), mode, env)
	}
	text, err := stdin(s).take(s, math.MaxInt64, false)
	if err != nil {
		return object.Nil, fileFault("read", "stdin", err)
	}
	return LoadChunk(s, bytecode.Source{Name: "=stdin", Text: string(text)}.AsFile(), mode, env)
}

// LoadFile is LoadChunk for a file of the operating system.
func LoadFile(s *vm.State, path, mode string, env Value) (Value, error) {
	file, err := os.Open(strings.Clone(path))
	if err != nil {
		return object.Nil, fileFault("open", path, err)
	}
	defer file.Close()
	return LoadReader(s, file, "@"+path, mode, env)
}

// LoadReader is LoadChunk for the contents of a file. name starts with '@' or '='.
func LoadReader(s *vm.State, r io.Reader, name, mode string, env Value) (Value, error) {
	b := newBuffer(s)
	err := b.addAll(r)
	text := s.Root(b.finish()).Str().Text()
	if err != nil {
		return object.Nil, fileFault("read", name[1:], err)
	}
	return LoadChunk(s, bytecode.Source{Name: name, Text: text}.AsFile(), mode, env)
}

func fileFault(verb, name string, err error) error {
	return fmt.Errorf("cannot %s %s: %s", verb, name, errnoText(err))
}

func stringDump(s *vm.State) vm.Results {
	p := s.Check(1, object.TagFunction).Closure().Proto()
	if p.IsBuiltin {
		s.Errorf("unable to dump given function")
	}
	chunk := bytecode.Dump(p.Source, s.Arg(2).Truthy())
	s.Spend(int64(len(chunk) / scannedPerStep))
	return s.Return1(s.NewStringBytes(chunk))
}
