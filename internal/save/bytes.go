package save

import (
	"encoding/binary"
	"fmt"
	"math"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A refusal is the panic with which reading or writing gives up.
type refusal struct{ err error }

func refuse(format string, args ...any) { panic(refusal{fmt.Errorf(format, args...)}) }

// check refuses a save that has passed its checksum, and that Save could still not have written.
func check(err error) {
	if err != nil {
		refuse("the save is malformed: %w", err)
	}
}

func malformed(fault string) { refuse("the save is malformed: %s", fault) }

// try returns the error of the refusal with which body ends, if it does.
func try(body func()) (err error) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case refusal:
			err = r.err
		default:
			panic(r)
		}
	}()
	body()
	return nil
}

// An output is a part of a save that is being written.
type output struct{ bytes []byte }

func (o *output) byte(b byte)   { o.bytes = append(o.bytes, b) }
func (o *output) count(n int)   { o.bytes = binary.AppendUvarint(o.bytes, uint64(n)) }
func (o *output) word(n uint64) { o.bytes = binary.LittleEndian.AppendUint64(o.bytes, n) }

func (o *output) flag(b bool) {
	if b {
		o.byte(1)
	} else {
		o.byte(0)
	}
}

func (o *output) text(s string) {
	o.count(len(s))
	o.bytes = append(o.bytes, s...)
}

// scalar writes nil, a boolean or a number.
func (o *output) scalar(v Value) {
	switch v.Tag {
	case object.TagInt:
		o.bytes = binary.AppendVarint(append(o.bytes, tagInteger), v.Int())
	case object.TagFloat:
		o.bytes = binary.LittleEndian.AppendUint64(append(o.bytes, tagFloat), v.Bits)
	case object.TagNil:
		o.byte(tagNil)
	case object.TagFalse:
		o.byte(tagFalse)
	default:
		o.byte(tagTrue)
	}
}

// constant writes a scalar or a string that is no object of the save.
func (o *output) constant(v host.Value) {
	if v.Tag() == object.TagString {
		o.byte(tagString)
		o.text(v.Text())
	} else {
		o.scalar(v.Scalar())
	}
}

// An input is a section that is being read. Its methods refuse what is not there.
type input struct {
	bytes []byte
	at    int
}

func (in *input) left() int { return len(in.bytes) - in.at }

func (in *input) byte() byte {
	if in.at >= len(in.bytes) {
		endsEarly()
	}
	in.at++
	return in.bytes[in.at-1]
}

func endsEarly() { malformed("a section ends too soon") }

// take reads b if that is the next byte.
func (in *input) take(b byte) bool {
	if in.at < len(in.bytes) && in.bytes[in.at] == b {
		in.at++
		return true
	}
	return false
}

func (in *input) flag() bool { return in.upTo(1) == 1 }

func (in *input) uvarint() uint64 {
	if in.at < len(in.bytes) && in.bytes[in.at] < 0x80 {
		in.at++
		return uint64(in.bytes[in.at-1])
	}
	n, size := binary.Uvarint(in.bytes[in.at:])
	if size <= 0 {
		endsEarly()
	}
	in.at += size
	return n
}

// upTo reads a count that may be at most limit. None is, if that is negative.
func (in *input) upTo(limit int) int {
	n := in.uvarint()
	if limit < 0 || n > uint64(limit) {
		malformed("a number is out of range")
	}
	return int(n)
}

func (in *input) small() int { return in.upTo(math.MaxInt32) }

// length reads how many things follow, each of at least a byte.
func (in *input) length() int {
	n := in.uvarint()
	if n > uint64(in.left()) {
		endsEarly()
	}
	return int(n)
}

func (in *input) word() uint64 {
	if in.left() < 8 {
		endsEarly()
	}
	in.at += 8
	return binary.LittleEndian.Uint64(in.bytes[in.at-8:])
}

// text returns a view of the file, which would keep all of that.
func (in *input) text() string {
	n := in.length()
	in.at += n
	return unsafe.String(unsafe.SliceData(in.bytes[in.at-n:]), n)
}

// scalar reads the rest of nil, a boolean or a number.
func (in *input) scalar(t tag) Value {
	switch t {
	case tagNil:
		return object.Nil
	case tagFalse:
		return object.False
	case tagTrue:
		return object.True
	case tagInteger:
		n := in.uvarint()
		return object.Int(int64(n>>1) ^ -int64(n&1))
	case tagFloat:
		return Value{Bits: in.word(), Tag: object.TagFloat}
	}
	malformed("a value is of no kind that can stand there")
	return object.Nil
}

func (in *input) constant() host.Value {
	if in.take(tagString) {
		return host.String(in.name())
	}
	return host.Scalar(in.scalar(in.byte()))
}

// name is text for what may outlast the reading.
func (in *input) name() string { return string([]byte(in.text())) }

func (in *input) end() {
	if in.left() > 0 {
		malformed("a section goes on past its end")
	}
}
