package bytecode

import (
	"encoding/binary"
	"hash/crc32"
	"slices"
)

// A binary chunk is:
//
//	header    that of reference Lua 5.4 or 5.5, which scripts and tools look for. The fifth byte is the Version
//	tag       "Tycho"
//	version   one byte, formatVersion
//	size      of the body, 8 bytes, little-endian
//	body      the source name as a string, then the top function
//	checksum  CRC-32 (IEEE) of the body, 4 bytes, little-endian
//
// In the body an int is a signed varint, a flag is a byte that is 0 or 1, a list
// is an int and that many elements, and a string is a list of bytes. A function is:
//
//	LineDefined, LastLineDefined int; Params byte; IsVararg flag; Registers byte
//	Code       list of: Op, A, B, C byte; D int
//	Constants  list of: Kind byte; Bits int, for a number; Text string, for a string
//	Templates  list of: Keys list of int; MoreItems, MoreFields int
//	Upvalues   list of: Name string; InParent flag; Index byte; Immutable flag
//	Variables  list of: Name string; Kind, Reg, Depth byte; Start, End int
//	Lines      list of int, each the difference from the line before; empty if stripped
//	Operands   list of: PC int; Reg, Kind byte; Name string
//	Protos     list of functions
//
// In a chunk of Lua 5.5, a string of more than 40 bytes stands only once. After that it is the
// int -n, if it was the nth such.
//
// Any change to this, or to the number or meaning of an Op, needs a new version.
const formatVersion = 1

const versionAt, longString = len(Signature), 40

// A headerPart is a part of the header or the tag, with the complaint if it differs.
type headerPart struct{ bytes, complaint string }

func headerOf(v Version) []headerPart {
	sizes := []headerPart{
		{"\x04", "Instruction size mismatch"},
		{"\x08", "lua_Integer size mismatch"},
		{"\x08", "lua_Number size mismatch"},
		{"\x78\x56\x00\x00\x00\x00\x00\x00", "integer format mismatch"},
		{"\x00\x00\x00\x00\x00\x28\x77\x40", "float format mismatch"},
	}
	if v == Lua55 {
		sizes = []headerPart{
			{"\x04", "int size mismatch"}, {"\x88\xa9\xff\xff", "int format mismatch"},
			{"\x04", "instruction size mismatch"}, {"\x78\x56\x34\x12", "instruction format mismatch"},
			{"\x08", "Lua integer size mismatch"}, {"\x88\xa9\xff\xff\xff\xff\xff\xff", "Lua integer format mismatch"},
			{"\x08", "Lua number size mismatch"}, {"\x00\x00\x00\x00\x00\x28\x77\xc0", "Lua number format mismatch"},
		}
	}
	return slices.Concat([]headerPart{
		{Signature, "not a binary chunk"},
		{string([]byte{v.Byte()}), "version mismatch"},
		{"\x00", "format mismatch"},
		{"\x19\x93\r\n\x1a\n", "corrupted chunk"},
	}, sizes, []headerPart{{"Tycho", "not compiled by Tycho"}})
}

// Dump returns p as a binary chunk. With strip it leaves out the source name, the
// lines and the names of variables.
func Dump(p *Proto, strip bool) []byte {
	e := encoder{strip: strip}
	if p.Version == Lua55 {
		e.long = map[string]int{}
	}
	if strip {
		e.string("=?")
	} else {
		e.string(p.Source)
	}
	e.function(p)
	return seal(e.body, p.Version)
}

// seal makes a chunk of a body.
func seal(body []byte, v Version) []byte {
	chunk := make([]byte, 0, len(body)+64)
	for _, part := range headerOf(v) {
		chunk = append(chunk, part.bytes...)
	}
	chunk = binary.LittleEndian.AppendUint64(append(chunk, formatVersion), uint64(len(body)))
	return binary.LittleEndian.AppendUint32(append(chunk, body...), crc32.ChecksumIEEE(body))
}

type encoder struct {
	body  []byte
	strip bool
	long  map[string]int // numbers the long strings so far; nil if they are repeated
}

func (e *encoder) bytes(b ...byte) { e.body = append(e.body, b...) }
func (e *encoder) int64(n int64)   { e.body = binary.AppendVarint(e.body, n) }
func (e *encoder) int32(n int32)   { e.int64(int64(n)) }

func (e *encoder) flag(b bool) {
	if b {
		e.bytes(1)
	} else {
		e.bytes(0)
	}
}

func (e *encoder) string(s string) {
	if len(s) > longString && e.long != nil {
		if n := e.long[s]; n != 0 {
			e.int64(int64(-n))
			return
		}
		e.long[s] = len(e.long) + 1
	}
	e.int64(int64(len(s)))
	e.body = append(e.body, s...)
}

func (e *encoder) name(s string) {
	if e.strip {
		s = ""
	}
	e.string(s)
}

func encodeList[T any](e *encoder, list []T, element func(T)) {
	e.int64(int64(len(list)))
	for _, x := range list {
		element(x)
	}
}

func (e *encoder) function(p *Proto) {
	e.int32(p.LineDefined)
	e.int32(p.LastLineDefined)
	e.bytes(p.Params)
	e.flag(p.IsVararg)
	e.bytes(p.Registers)
	encodeList(e, p.Code, func(in Instr) {
		e.bytes(byte(in.Op), in.A, in.B, in.C)
		e.int32(in.D)
	})
	encodeList(e, p.Constants, func(k Constant) {
		e.bytes(byte(k.Kind))
		switch k.Kind {
		case IntConstant, FloatConstant:
			e.int64(int64(k.Bits))
		case StringConstant:
			e.string(k.Text)
		}
	})
	encodeList(e, p.Templates, func(t Template) {
		encodeList(e, t.Keys, e.int32)
		e.int32(t.MoreItems)
		e.int32(t.MoreFields)
	})
	encodeList(e, p.Upvalues, func(u Upvalue) {
		e.name(u.Name)
		e.flag(u.InParent)
		e.bytes(u.Index)
		e.flag(u.Immutable)
	})
	encodeList(e, p.Variables, func(v Variable) {
		e.name(v.Name)
		e.bytes(byte(v.Kind), v.Reg, v.Depth)
		e.int32(int32(v.Start))
		e.int32(int32(v.End))
	})
	lines, operands := p.Lines, p.Operands
	if e.strip {
		lines, operands = nil, stripOperands(operands)
	}
	var last int32
	encodeList(e, lines, func(line int32) {
		e.int32(line - last)
		last = line
	})
	encodeList(e, operands, func(o OperandName) {
		e.int32(int32(o.PC))
		e.bytes(o.Reg, byte(o.Kind))
		e.string(o.Name)
	})
	encodeList(e, p.Protos, e.function)
}

// stripOperands keeps what reference Lua can still tell without the names of
// variables, _ENV among them.
func stripOperands(names []OperandName) (kept []OperandName) {
	for _, o := range names {
		switch o.Kind {
		case LocalName:
			continue
		case UpvalueName:
			o.Name = "?"
		case GlobalName:
			o.Kind = FieldName
		}
		kept = append(kept, o)
	}
	return kept
}
