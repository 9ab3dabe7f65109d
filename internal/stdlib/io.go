package stdlib

import (
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var (
	ioLibrary = newLibrary("io",
		function("io.close", ioClose),
		function("io.flush", func(s *vm.State) vm.Results { return flushFile(s, defaultOutput.stream(s)) }),
		function("io.input", defaultInput.access),
		function("io.lines", ioLines),
		function("io.output", defaultOutput.access),
		function("io.read", func(s *vm.State) vm.Results { return readFile(s, defaultInput.stream(s), 1) }),
		function("io.type", ioType),
		function("io.write", func(s *vm.State) vm.Results { return writeFile(s, defaultOutput.stream(s), defaultOutput.value(s), 1) }),
	)
	ioFiles     = newLibrary("io", function("io.open", ioOpen), function("io.tmpfile", ioTmpfile))
	ioProcesses = newLibrary("io", function("io.popen", ioPopen))

	fileMethods = newLibrary("file",
		function("file.close", func(s *vm.State) vm.Results { return closeFile(s, checkOpenFile(s, 1)) }),
		function("file.flush", func(s *vm.State) vm.Results { return flushFile(s, checkOpenFile(s, 1)) }),
		function("file.lines", fileLines),
		function("file.read", func(s *vm.State) vm.Results { return readFile(s, checkOpenFile(s, 1), 2) }),
		function("file.seek", fileSeek),
		function("file.setvbuf", fileSetvbuf),
		function("file.write", func(s *vm.State) vm.Results { return writeFile(s, checkOpenFile(s, 1), s.Arg(1), 2) }),
	)
	fileMetatable = newLibrary("FILE*",
		constant("__name", fileKey.Value()),
		function("file.__gc", fileRelease),
		function("file.__close", fileRelease),
		function("file.__tostring", fileToString),
	)

	fileKey       = object.Static("FILE*")
	defaultInput  = defaultFile{object.Static("_IO_input"), "input", "r"}
	defaultOutput = defaultFile{object.Static("_IO_output"), "output", "w"}
)

func (cfg *Config) hasIO() bool { return cfg.Files || cfg.Processes }

func openIO(s *vm.State, cfg *Config) {
	if !cfg.hasIO() {
		return
	}
	t := ioLibrary.open(s, 6)
	if cfg.Files {
		ioFiles.addTo(s, t)
	}
	if cfg.Processes {
		ioProcesses.addTo(s, t)
	}
	meta := fileMetatable.newTable(s, 1)
	s.SetString(meta, object.EventIndex.Key(), fileMethods.newTable(s, 0).Value(), object.Literal)
	s.SetString(s.Registry, fileKey, meta.Value(), object.Literal)
	standard := func(f *stream) Value {
		u := s.NewUserdata(f, streamSize)
		u.Meta = heap.AddressOf(meta) // without a finalizer, whose presence would make the collector work harder
		return u.Value()
	}
	in, out := standard(stdin(s)), standard(stdout(s))
	s.SetName(t, "stdin", in)
	s.SetName(t, "stdout", out)
	s.SetName(t, "stderr", standard(stderr(s)))
	defaultInput.set(s, in)
	defaultOutput.set(s, out)
}

func newFile(s *vm.State, f *stream) Value {
	v := s.NewUserdata(f, streamSize).Value()
	if meta := s.GetString(s.Registry, fileKey); meta.Tag == object.TagTable {
		s.SetMetatable(v, meta.Table())
	}
	return v
}

// streamOf returns the stream of a file handle, or nil for any other value. A
// handle is known by its Go value, which unlike its metatable no script can change.
func streamOf(s *vm.State, v Value) *stream {
	if v.Tag != object.TagUserdata || v.Userdata().Go == 0 {
		return nil
	}
	f, _ := s.GoValue(v.Userdata().Go).(*stream)
	return f
}

func checkFile(s *vm.State, i int) *stream {
	f := streamOf(s, s.Arg(i))
	if f == nil {
		s.TypeError(i, "FILE*")
	}
	return f
}

func checkOpenFile(s *vm.State, i int) *stream {
	f := checkFile(s, i)
	if f.closed {
		s.Errorf("attempt to use a closed file")
	}
	return f
}

// checkOption returns the index in options of argument i.
func checkOption(s *vm.State, i int, name string, options ...string) int {
	index := slices.Index(options, name)
	if index < 0 {
		s.ArgError(i, "invalid option '%s'", name)
	}
	return index
}

// fileResult returns true, or what Lua returns for a failed operation, with prefix
// before the message.
func fileResult(s *vm.State, err error, prefix string) vm.Results {
	if err == nil {
		return s.Return1(object.True)
	}
	if cancelled := s.Context().Err(); cancelled != nil {
		s.Abort(cancelled)
	}
	errno, text := errnoOf(err)
	return s.Return(object.Nil, s.NewString(prefix+text), object.Int(errno))
}

// A defaultFile is the place in the registry of io.input or io.output.
type defaultFile struct {
	key        *object.String
	name, mode string
}

func (d *defaultFile) value(s *vm.State) Value  { return s.GetString(s.Registry, d.key) }
func (d *defaultFile) set(s *vm.State, v Value) { s.SetString(s.Registry, d.key, v, object.Literal) }

func (d *defaultFile) stream(s *vm.State) *stream {
	f := streamOf(s, d.value(s))
	if f == nil || f.closed {
		s.Errorf("%s %s file is closed", worded(s, "default", "standard"), d.name)
	}
	return f
}

func (d *defaultFile) access(s *vm.State) vm.Results {
	switch v := s.Arg(1); {
	case v.Tag == object.TagString || v.IsNumber():
		d.set(s, mustOpen(s, s.CheckString(1), d.mode))
	case !v.IsNil():
		checkOpenFile(s, 1)
		d.set(s, v)
	}
	return s.Return1(d.value(s))
}

// openFlags translates a mode of C's fopen.
func openFlags(mode string) (flags int, ok bool) {
	mode, update := strings.CutSuffix(strings.TrimRight(mode, "b"), "+")
	switch mode {
	case "r":
	case "w":
		flags = os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	case "a":
		flags = os.O_WRONLY | os.O_CREATE | os.O_APPEND
	default:
		return 0, false
	}
	if update {
		flags = flags&^os.O_WRONLY | os.O_RDWR
	}
	return flags, true
}

func openStream(s *vm.State, name string, flags int) (*stream, error) {
	if !Of(s).cfg.Files {
		return nil, os.ErrPermission
	}
	s.Spend(systemCallSteps)
	file, err := os.OpenFile(strings.Clone(name), flags, 0o666)
	if err != nil {
		return nil, err
	}
	if flags&os.O_APPEND != 0 && flags&os.O_RDWR == 0 {
		_, _ = file.Seek(0, io.SeekEnd) // only so that seek tells where the next write goes
	}
	return newStream(file, flags), nil
}

// systemCallSteps is the charge for asking the operating system about a file.
const systemCallSteps = 100

func mustOpen(s *vm.State, name, mode string) Value {
	flags, _ := openFlags(mode)
	f, err := openStream(s, name, flags)
	if err != nil {
		s.Errorf("cannot open file '%s' (%s)", name, errnoText(err))
	}
	return newFile(s, f)
}

func ioOpen(s *vm.State) vm.Results {
	name := s.CheckString(1)
	flags, ok := openFlags(s.OptString(2, "r"))
	if !ok {
		s.ArgError(2, "invalid mode")
	}
	f, err := openStream(s, name, flags)
	if err != nil {
		return fileResult(s, err, name+": ")
	}
	return s.Return1(newFile(s, f))
}

func ioTmpfile(s *vm.State) vm.Results {
	s.Spend(systemCallSteps)
	file, err := os.CreateTemp("", "lua_")
	if err != nil {
		return fileResult(s, err, "")
	}
	f := newStream(file, os.O_RDWR)
	f.temporary = os.Remove(file.Name()) != nil
	return s.Return1(newFile(s, f))
}

func ioType(s *vm.State) vm.Results {
	switch f := streamOf(s, s.CheckAny(1)); {
	case f == nil:
		return s.Return1(object.Nil)
	case f.closed:
		return s.Return1(s.NewString("closed file"))
	}
	return s.Return1(s.NewString("file"))
}

func ioClose(s *vm.State) vm.Results {
	if s.NumArgs() > 0 {
		return closeFile(s, checkOpenFile(s, 1))
	}
	f := streamOf(s, defaultOutput.value(s))
	if f == nil || f.closed {
		s.Errorf("attempt to use a closed file")
	}
	return closeFile(s, f)
}

func closeFile(s *vm.State, f *stream) vm.Results {
	if f.standard {
		return s.Return(object.Nil, s.NewString("cannot close standard file"))
	}
	if f.child != nil {
		flushStdout(s)
		_ = f.close(s) // the status of the command is the result
		return f.child.result(s)
	}
	return fileResult(s, f.close(s), "")
}

func fileRelease(s *vm.State) vm.Results {
	if f := checkFile(s, 1); !f.closed {
		closeFile(s, f)
	}
	return 0
}

func fileToString(s *vm.State) vm.Results {
	if checkFile(s, 1).closed {
		return s.Return1(s.NewString("file (closed)"))
	}
	return s.Return1(s.NewString(fmt.Sprintf("file (%#x)", Address(s, s.Arg(1)))))
}

func flushFile(s *vm.State, f *stream) vm.Results {
	f.returnInput()
	return fileResult(s, f.flush(s), "")
}

// writeFile writes the arguments from first on, and returns handle.
func writeFile(s *vm.State, f *stream, handle Value, first int) vm.Results {
	var err error
	written := 0
	for i := first; i <= s.NumArgs(); i++ {
		var text string
		if v := s.Arg(i); v.IsNumber() {
			f.digits = s.AppendNumber(f.digits[:0], v)
			if text = unsafe.String(&f.digits[0], len(f.digits)); !s.Is55() { // write copies it
				text = strings.TrimSuffix(text, ".0") // unlike tostring, it does not mark a float with an integer value
			}
		} else {
			text = s.CheckString(i)
		}
		if err == nil && text != "" {
			if err = f.write(s, text); err == nil {
				written += len(text)
			}
		}
	}
	if err != nil && s.Is55() {
		n := fileResult(s, err, "")
		s.Results(int(n) + 1)[n] = object.Int(int64(written))
		return n + 1
	} else if err != nil {
		return fileResult(s, err, "")
	}
	return s.Return1(handle)
}

func fileSeek(s *vm.State) vm.Results {
	f := checkOpenFile(s, 1)
	whence := [...]int{io.SeekStart, io.SeekCurrent, io.SeekEnd}[checkOption(s, 2, s.OptString(2, "cur"), "set", "cur", "end")]
	position, err := f.seek(s, s.OptInt(3, 0), whence)
	if err != nil {
		return fileResult(s, err, "")
	}
	return s.Return1(object.Int(position))
}

// The size is only advice, which C's library does not take either.
func fileSetvbuf(s *vm.State) vm.Results {
	f := checkOpenFile(s, 1)
	mode := buffering(checkOption(s, 2, s.CheckString(2), "full", "line", "no"))
	s.OptInt(3, 0)
	f.buffering = mode
	return flushFile(s, f)
}
