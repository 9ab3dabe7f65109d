package stdlib

import (
	"bytes"
	"cmp"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"syscall"

	"golang.org/x/term"

	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A stream is an open file with the buffering of C's stdio: it holds either input
// that was read ahead or output that is yet to be written.
type stream struct {
	r io.Reader // nil if it cannot be read
	w io.Writer // nil if it cannot be written
	// file is the operating system's file behind r or w, or nil.
	file  *os.File
	child *child // of io.popen

	standard, closed bool
	// temporary is set if the file could not be removed while it was open.
	temporary bool
	// slow is set if a read or a write can wait for another process or a person.
	slow bool

	in, inBuffer []byte
	// reading delivers a read that a cancellation left under way.
	reading *goroutine.Future[transfer]

	out       []byte
	digits    []byte // of the number that is being written
	buffering buffering
	listed    bool // in system.unflushed
}

type buffering uint8

const (
	fullyBuffered buffering = iota
	lineBuffered
	unbuffered
)

const (
	streamBuffer = 8 << 10
	// streamSize is what a stream counts for against the memory limit.
	streamSize = 2*streamBuffer + 256
)

// A transfer is the outcome of a read or a write.
type transfer struct {
	n   int
	err error
}

// A system is a State's connection to the outside. Its parts are made on first use.
type system struct {
	s                     *vm.State
	stdin, stdout, stderr *stream
	unflushed             []*stream
}

func systemOf(s *vm.State) *system {
	lib := Of(s)
	if lib.system == nil {
		lib.system = &system{s: s}
	}
	return lib.system
}

func stdin(s *vm.State) *stream {
	sys := systemOf(s)
	if sys.stdin == nil {
		r := Of(s).cfg.Stdin
		file, _ := r.(*os.File)
		sys.stdin = &stream{r: r, file: file, standard: true, slow: true}
		if r == nil {
			sys.stdin.r = strings.NewReader("")
		}
	}
	return sys.stdin
}

func stdout(s *vm.State) *stream {
	sys := systemOf(s)
	if sys.stdout == nil {
		sys.stdout = standardOutput(Of(s).cfg.Stdout)
		if f := sys.stdout.file; f != nil && term.IsTerminal(int(f.Fd())) {
			sys.stdout.buffering = lineBuffered
		}
	}
	return sys.stdout
}

func stderr(s *vm.State) *stream {
	sys := systemOf(s)
	if sys.stderr == nil {
		sys.stderr = standardOutput(Of(s).cfg.Stderr)
		sys.stderr.buffering = unbuffered
	}
	return sys.stderr
}

func standardOutput(w io.Writer) *stream {
	file, _ := w.(*os.File)
	if w == nil {
		w = io.Discard
	}
	return &stream{w: w, file: file, standard: true}
}

// newStream returns a stream for a file that was opened with the given flags.
func newStream(file *os.File, flags int) *stream {
	f := &stream{file: file}
	if flags&os.O_WRONLY == 0 {
		f.r = file
	}
	if flags&(os.O_WRONLY|os.O_RDWR) != 0 {
		f.w = file
	}
	info, err := file.Stat()
	f.slow = err == nil && !info.Mode().IsRegular()
	return f
}

// Flush implements vm.Output.
func (sys *system) Flush(all bool) {
	if !all {
		flushStdout(sys.s)
		return
	}
	for _, f := range sys.unflushed {
		f.listed = false
		f.returnInput()
		_ = f.flush(sys.s) // like C's exit, this has no way to report a failure
	}
	clear(sys.unflushed)
	sys.unflushed, sys.s.Output = sys.unflushed[:0], nil
}

// flushStdout keeps standard output in order with whatever happens next.
func flushStdout(s *vm.State) {
	if f := systemOf(s).stdout; f != nil {
		_ = f.flush(s) // the next write to it reports a lasting failure
	}
}

// list has the next Flush of everything attend to f.
func (f *stream) list(s *vm.State) {
	sys := systemOf(s)
	if len(sys.unflushed) == cap(sys.unflushed) {
		sys.unflushed = slices.DeleteFunc(sys.unflushed, func(f *stream) bool { return f.closed })
	}
	f.listed, sys.unflushed, s.Output = true, append(sys.unflushed, f), sys
}

func (f *stream) write(s *vm.State, text string) error {
	if f.w == nil {
		return syscall.EBADF
	}
	if len(f.in) > 0 {
		f.returnInput()
		f.in = nil
	}
	if !f.listed {
		f.list(s)
	}
	if s.Spend(int64(len(text) / scannedPerStep)); f.standard {
		s.Echo(text, f == systemOf(s).stderr)
	}
	flushes := f.buffering == unbuffered || f.buffering == lineBuffered && strings.Contains(text, "\n")
	if f.standard && len(f.out)+len(text) > streamBuffer {
		// Other States may write between two flushes, so a full buffer is cut after a
		// line. What is still too long goes out whole, under one lock.
		if err := f.flushFirst(s, bytes.LastIndexByte(f.out, '\n')+1); err != nil {
			return err
		}
		if len(f.out)+len(text) > streamBuffer {
			if f == systemOf(s).stderr {
				flushStdout(s)
			}
			defer lockWriter(s, f.w).unlock()
			flushes = true
		}
	}
	for len(f.out)+len(text) > streamBuffer {
		if len(f.out) == 0 {
			f.out, text = append(f.out, text[:streamBuffer]...), text[streamBuffer:]
		}
		if err := f.flush(s); err != nil {
			return err
		}
	}
	if f.out = append(f.out, text...); flushes {
		return f.flush(s)
	}
	return nil
}

// flush writes the pending output. What cannot be written is lost.
func (f *stream) flush(s *vm.State) error { return f.flushFirst(s, len(f.out)) }

// flushFirst is flush for the first n bytes. Only a standard stream may keep any.
func (f *stream) flushFirst(s *vm.State, n int) error {
	if n == 0 {
		return nil
	}
	if f == systemOf(s).stderr {
		flushStdout(s)
	}
	data, rest := f.out[:n], f.out[n:]
	f.out = data[:0]
	if f.standard {
		err := writeShared(s, f.w, data)
		f.out = append(f.out, rest...)
		return err
	}
	if !f.slow || s.Context().Done() == nil {
		_, err := f.w.Write(data)
		return err
	}
	f.out = nil // a cancelled write keeps data
	done := make(chan transfer, 1)
	go func() {
		n, err := f.w.Write(data)
		done <- transfer{n, err}
	}()
	select {
	case t := <-done:
		f.out = data[:0]
		return t.err
	case <-s.Context().Done():
		return s.Context().Err()
	}
}

// returnInput gives back what was read ahead, if the file has a position to restore.
func (f *stream) returnInput() {
	if len(f.in) == 0 || f.file == nil {
		return
	}
	if info, err := f.file.Stat(); err == nil && info.Mode().IsRegular() {
		if _, err := f.file.Seek(-int64(len(f.in)), io.SeekCurrent); err == nil {
			f.in = nil
		}
	}
}

// fill reads ahead if f.in is empty. It stays empty at the end of the file.
func (f *stream) fill(s *vm.State) error {
	if len(f.in) > 0 {
		return nil
	}
	if err := f.flush(s); err != nil {
		return err
	}
	if f.r == nil {
		return syscall.EBADF
	}
	if f.inBuffer == nil {
		f.inBuffer = make([]byte, streamBuffer)
	}
	if f.slow {
		flushStdout(s) // it may hold a prompt
	}
	var t transfer
	if !f.slow || s.Context().Done() == nil && f.reading == nil {
		t = f.readAhead()
	} else {
		if f.reading == nil {
			f.reading = goroutine.Go(f.readAhead)
		}
		t, f.reading = await(s, f.reading), nil
	}
	f.in = f.inBuffer[:t.n]
	if f.standard && f.file != nil && !f.listed {
		f.list(s) // others read on from where the script stops
	}
	s.Spend(1 + int64(t.n/scannedPerStep))
	if errors.Is(t.err, io.EOF) {
		return nil
	}
	return t.err
}

func (f *stream) readAhead() (t transfer) {
	t.n, t.err = io.ReadAtLeast(f.r, f.inBuffer, 1)
	return t
}

// await returns the result, or ends the host's call if that is cancelled first.
func await[T any](s *vm.State, result *goroutine.Future[T]) T {
	v, err := result.Wait(s.Context())
	if err != nil {
		s.Abort(err)
	}
	return v
}

// take consumes up to limit bytes, and if line is set none after the first newline.
// The result is valid until the next use of f, and is empty at the end of the file.
func (f *stream) take(s *vm.State, limit int64, line bool) (data []byte, err error) {
	for limit > 0 {
		if err = f.fill(s); err != nil || len(f.in) == 0 {
			break
		}
		piece := f.in[:min(int64(len(f.in)), limit)]
		if limit -= int64(len(piece)); line {
			if i := bytes.IndexByte(piece, '\n'); i >= 0 {
				piece, limit = piece[:i+1], 0
			}
		}
		if f.in = f.in[len(piece):]; limit == 0 && data == nil {
			return piece, nil
		}
		if need := len(data) + len(piece); need > cap(data) {
			s.Reserve(int64(need + need/2))
			data = append(make([]byte, 0, need+need/2), data...)
		}
		data = append(data, piece...)
	}
	return data, err
}

func (f *stream) seek(s *vm.State, offset int64, whence int) (int64, error) {
	if err := f.flush(s); err != nil {
		return 0, err
	}
	if f.file == nil {
		return 0, syscall.ESPIPE
	}
	if whence == io.SeekCurrent {
		offset -= int64(len(f.in))
	}
	position, err := f.file.Seek(offset, whence)
	if err == nil {
		f.in = nil
	}
	return position, err
}

func (f *stream) close(s *vm.State) error {
	f.closed = true
	err := cmp.Or(f.flush(s), f.file.Close())
	f.in, f.out = nil, nil
	if f.temporary {
		return cmp.Or(err, os.Remove(f.file.Name()))
	}
	return err
}

// errnoOf returns the number and the text that C has for err. The number is 0 if
// the operating system is not the cause.
func errnoOf(err error) (int64, string) {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return 0, err.Error()
	}
	text := errno.Error()
	return int64(errno), strings.ToUpper(text[:1]) + text[1:]
}

func errnoText(err error) string {
	_, text := errnoOf(err)
	return text
}
