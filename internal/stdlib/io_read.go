package stdlib

import (
	"bytes"
	"math"
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// readFile reads by the formats that are the arguments from first on.
func readFile(s *vm.State, f *stream, first int) vm.Results {
	n, err := readFormats(s, f, s.Args()[first-1:], first)
	if err != nil {
		return fileResult(s, err, "")
	}
	return vm.Results(n)
}

// readFormats leaves a result for each format up to the first that fails, and
// returns their number. Errors blame the arguments from first on.
func readFormats(s *vm.State, f *stream, formats []Value, first int) (int, error) {
	if len(formats) == 0 {
		v, err := readLine(s, f, false)
		return int(s.Return1(v)), err
	}
	results := s.Results(len(formats))
	for i, format := range formats {
		v, err := readFormat(s, f, format, first+i)
		if results[i] = v; err != nil || v.IsNil() {
			return i + 1, err
		}
	}
	return len(formats), nil
}

func readFormat(s *vm.State, f *stream, format Value, arg int) (Value, error) {
	if format.IsNumber() {
		count, ok := format.ToInteger()
		if !ok {
			s.ArgError(arg, "number has no integer representation")
		}
		return readCount(s, f, count)
	}
	if format.Tag != object.TagString {
		s.ArgError(arg, "string expected, got %s", s.TypeName(format))
	}
	switch text := strings.TrimPrefix(format.Str().Text(), "*"); text[:min(len(text), 1)] {
	case "l":
		return readLine(s, f, false)
	case "L":
		return readLine(s, f, true)
	case "n":
		return readNumber(s, f)
	case "a":
		data, err := f.take(s, math.MaxInt64, false)
		return s.NewStringBytes(data), err
	}
	s.ArgError(arg, "invalid format")
	return object.Nil, nil
}

func readCount(s *vm.State, f *stream, count int64) (Value, error) {
	if count < 0 {
		s.Reserve(math.MaxInt64 / 2) // C takes it for a huge size
	}
	if err := f.fill(s); err != nil || len(f.in) == 0 {
		return object.Nil, err
	}
	data, err := f.take(s, count, false)
	return s.NewStringBytes(data), err
}

func readLine(s *vm.State, f *stream, keepEnd bool) (Value, error) {
	line, err := f.take(s, math.MaxInt64, true)
	if len(line) == 0 {
		return object.Nil, err
	}
	if !keepEnd {
		line = bytes.TrimSuffix(line, []byte{'\n'})
	}
	return s.NewStringBytes(line), err
}

// A numeralReader consumes the longest prefix of its input that could start a numeral.
type numeralReader struct {
	s       *vm.State
	f       *stream
	text    []byte
	err     error
	tooLong bool
}

const maxNumeral = 200

// at reports whether the next byte is one of set.
func (r *numeralReader) at(set string) bool {
	if r.err == nil {
		r.err = r.f.fill(r.s)
	}
	return len(r.f.in) > 0 && strings.IndexByte(set, r.f.in[0]) >= 0
}

// accept consumes the next byte if it is one of set.
func (r *numeralReader) accept(set string) bool {
	if !r.at(set) {
		return false
	}
	if r.tooLong = len(r.text) == maxNumeral; r.tooLong {
		return false
	}
	r.text, r.f.in = append(r.text, r.f.in[0]), r.f.in[1:]
	return true
}

// acceptRun consumes all the bytes of set that come next, and reports whether there were any.
func (r *numeralReader) acceptRun(set string) (some bool) {
	for r.accept(set) {
		some = true
	}
	return some
}

func readNumber(s *vm.State, f *stream) (Value, error) {
	const decimal = "0123456789"
	r := numeralReader{s: s, f: f}
	for r.at(" \t\n\v\f\r") {
		f.in = f.in[1:]
	}
	r.accept("+-")
	digits, exponent, some := decimal, "eE", r.accept("0")
	if some && r.accept("xX") {
		digits, exponent, some = decimal+"abcdefABCDEF", "pP", false
	}
	some = r.acceptRun(digits) || some
	some = r.accept(".") && r.acceptRun(digits) || some
	if some && r.accept(exponent) {
		r.accept("+-")
		r.acceptRun(decimal)
	}
	if n, ok := s.NumberOf(s.NewStringBytes(r.text)); ok && !r.tooLong {
		return n, r.err
	}
	return object.Nil, r.err
}

// The upvalues of the iterator of lines.
const (
	linesFile = iota
	linesCloses
	linesFormats
	maxLineFormats = 250
)

var nextLine = vm.NewBuiltin("io.lines.next", func(s *vm.State) vm.Results {
	self := s.Callee()
	f := streamOf(s, self.Box(linesFile).Value)
	if f == nil || f.closed {
		s.Errorf("file is already closed")
	}
	formats := make([]Value, self.NumBoxes()-linesFormats)
	for i := range formats {
		formats[i] = self.Box(linesFormats + i).Value
	}
	n, err := readFormats(s, f, formats, 2)
	if err != nil {
		s.Errorf("%s", errnoText(err))
	}
	if !s.Results(1)[0].IsNil() {
		return vm.Results(n)
	}
	if self.Box(linesCloses).Value.Truthy() {
		closeFile(s, f)
	}
	return 0
})

// lineIterator returns an iterator that reads file by the formats after the first argument.
func lineIterator(s *vm.State, file Value, closes bool) Value {
	formats := s.Args()[min(1, s.NumArgs()):]
	if len(formats) > maxLineFormats {
		s.ArgError(maxLineFormats+2, "too many arguments")
	}
	return s.Bind(nextLine, append([]Value{file, object.Bool(closes)}, formats...)...).Value()
}

func fileLines(s *vm.State) vm.Results {
	checkOpenFile(s, 1)
	return s.Return1(lineIterator(s, s.Arg(1), false))
}

func ioLines(s *vm.State) vm.Results {
	if !s.Arg(1).IsNil() {
		file := mustOpen(s, s.CheckString(1), "r")
		return s.Return(lineIterator(s, file, true), object.Nil, object.Nil, file)
	}
	file := defaultInput.value(s)
	if f := streamOf(s, file); f == nil || f.closed {
		s.Errorf("attempt to use a closed file")
	}
	return s.Return1(lineIterator(s, file, false))
}
