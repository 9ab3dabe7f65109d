package stdlib

import (
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"strings"
	"sync"

	"github.com/tycho-lua/tycho/compile"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

const (
	sourceBytesPerStep = 2
	// memoryPerTextByte covers what the compiler's meter does not hear of: the copy of the
	// text, and one huge token as it is decoded or quoted in a message.
	memoryPerTextByte = 4
	// memoryPerDumpByte is the peak of Go memory for each byte of a binary chunk that is read.
	memoryPerDumpByte = 24
)

// A chunkLoader is LoadChunk or loadModule.
type chunkLoader func(s *vm.State, src bytecode.Source, mode string, env Value) (Value, error)

// LoadChunk returns the function for a chunk, with env as its first upvalue. mode
// is as load takes it. src may be a view of a Lua string.
func LoadChunk(s *vm.State, src bytecode.Source, mode string, env Value) (Value, error) {
	c, err := startLoad(s, src, mode)
	if err != nil {
		return object.Nil, err
	}
	unit, err := c.compile(s.Quota)
	if c.release(); err != nil {
		return object.Nil, err
	}
	s.Reserve(min(unit.Size, heap.MaxObject))
	s.Adopt(unit)
	return s.Load(unit, env), nil
}

// loadModule is LoadChunk for require, whose chunks the States of an Engine share. A State
// pays as if it had compiled the module itself, so that it cannot tell what others have done.
func loadModule(s *vm.State, src bytecode.Source, mode string, env Value) (Value, error) {
	c, err := startLoad(s, src, mode)
	if err != nil {
		return object.Nil, err
	}
	defer c.release()
	cfg := Of(s).cfg
	key := vm.ModuleKey{Name: src.Name, Text: src.Text, UpvaluesMutable: cfg.Debug || cfg.Compat51}
	m, found := s.Engine.Modules.Find(key)
	if found {
		c.meter(m.Work * meterBatch)
	} else {
		unit, err := c.compile(nil)
		if err != nil {
			return object.Nil, err
		}
		key.Name, key.Text = c.src.Name, c.src.Text // the copies, which the unit shares
		m = s.Engine.Modules.Add(key, vm.Module{Unit: unit, Work: c.batches})
		s.Engine.Chunks.Add(m.Unit)
	}
	s.Reserve(min(m.Unit.Size, heap.MaxObject))
	s.Pin(m.Unit, m.Unit.Size)
	return s.Load(m.Unit, env), nil
}

// A compilation holds the loading of one chunk to the limits of a State.
type compilation struct {
	s       *vm.State
	src     bytecode.Source
	binary  bool
	copies  int64 // the bytes of the text and the name
	batches int   // of meterBatch bytes, which the compiler has taken
	unpaid  int   // and the bytes beyond them

	meterFunc func(bytes int) // the method, bound once
}

// compilations has those that are free.
var compilations = sync.Pool{New: func() any {
	c := new(compilation)
	c.meterFunc = c.meter
	return c
}}

func (c *compilation) release() {
	*c = compilation{meterFunc: c.meterFunc}
	compilations.Put(c)
}

// startLoad checks that s may load src, and charges for reading it.
func startLoad(s *vm.State, src bytecode.Source, mode string) (*compilation, error) {
	binary, kind := strings.HasPrefix(src.Text, bytecode.Signature[:1]), "text"
	if binary {
		kind = "binary"
	}
	if s.ChargeWork(len(mode)); !strings.Contains(mode, kind[:1]) {
		return nil, fmt.Errorf("attempt to load a %s chunk (mode is '%s')", kind, mode)
	}
	if binary && !Of(s).cfg.BinaryChunks {
		return nil, errors.New("attempt to load a binary chunk (the host does not allow them)")
	}
	size := int64(len(src.Text))
	s.Spend(size/sourceBytesPerStep + int64(len(src.Name)/bytesPerStep))
	c := compilations.Get().(*compilation)
	c.s, c.src, c.binary, c.copies = s, src, binary, size
	if src.Name != src.Text {
		c.copies += int64(len(src.Name))
	}
	perByte := int64(memoryPerTextByte)
	if binary {
		perByte = memoryPerDumpByte
	}
	s.Reserve(min(size*perByte+int64(len(src.Name)), heap.MaxObject))
	return c, nil
}

// compile returns the linked chunk. It leaves a copy of the source in c.src.
func (c *compilation) compile(quota *object.Quota) (*object.Unit, error) {
	text := strings.Clone(c.src.Text)
	name := text // which is load's default
	if c.src.Name != text {
		name = strings.Clone(c.src.Name)
	}
	c.src = bytecode.Source{Name: name, Text: text, Version: c.s.Engine.Version, Meter: c.meterFunc}

	var main *bytecode.Proto
	var err error
	if c.binary {
		main, err = bytecode.Undump([]byte(text), name, c.src.Version)
	} else {
		main, err = compile.Chunk(c.src)
	}
	if err != nil {
		return nil, err
	}
	unit := c.s.Engine.LinkUnder(main, quota)
	unit.Size += c.copies // names and constants share the text
	return unit, nil
}

const meterBatch = 16 << 10

// meter charges for bytes that the compiler takes. It does so in equal batches, so that
// their number is enough to repeat the charges exactly.
func (c *compilation) meter(bytes int) {
	for c.unpaid += bytes; c.unpaid >= meterBatch; c.unpaid -= meterBatch {
		c.batches++
		c.s.Reserve(min(c.copies+int64(c.batches)*meterBatch, heap.MaxObject))
		c.s.Spend(meterBatch / bytesPerStep)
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

func baseLoad(s *vm.State) vm.Results { return loadWith(s, modeArg(s, 3), envArg(s, 4)) }

// loadWith loads the chunk that the first two arguments give.
func loadWith(s *vm.State, mode string, env Value) vm.Results {
	var src bytecode.Source
	s.Root(env)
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
	f, err := LoadChunk(s, src, mode, env)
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
		f, err := loadFileArg(s, modeArg(s, 2), envArg(s, 3))
		return loadResults(s, f, err)
	}),
	builtin(vm.Define(&vm.Builtin{
		Name: "dofile",
		Run: func(s *vm.State) vm.Results {
			f, err := loadFileArg(s, "bt", threadGlobals(s))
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
		return loadFile(s, s.CheckString(1), mode, env, LoadChunk)
	}
	text, err := stdin(s).take(s, math.MaxInt64, false)
	if err != nil {
		return object.Nil, fileFault("read", "stdin", err)
	}
	return LoadChunk(s, bytecode.Source{Name: "=stdin", Text: string(text)}.AsFile(), mode, env)
}

// loadFile calls load for a file of the operating system.
func loadFile(s *vm.State, path, mode string, env Value, load chunkLoader) (Value, error) {
	file, err := os.Open(strings.Clone(path))
	if err != nil {
		return object.Nil, fileFault("open", path, err)
	}
	defer file.Close()
	return loadReader(s, file, "@"+path, mode, env, load)
}

// loadReader calls load for the contents of a file. name starts with '@' or '='.
func loadReader(s *vm.State, r io.Reader, name, mode string, env Value, load chunkLoader) (Value, error) {
	b := newBuffer(s)
	err := b.addAll(r)
	text := s.Root(b.finish()).Str().Text()
	if err != nil {
		return object.Nil, fileFault("read", name[1:], err)
	}
	return load(s, bytecode.Source{Name: name, Text: text}.AsFile(), mode, env)
}

func fileFault(verb, name string, err error) error {
	return fmt.Errorf("cannot %s %s: %s", verb, name, errnoText(err))
}

func stringDump(s *vm.State) vm.Results {
	p := s.Check(1, object.TagFunction).Closure().Proto()
	if p.IsBuiltin {
		s.Errorf("unable to dump given function")
	}
	chunk := bytecode.Dump(p.Source, s.Arg(2).Truthy() && !s.Lua51)
	s.Spend(int64(len(chunk) / scannedPerStep))
	return s.Return1(s.NewStringBytes(chunk))
}
