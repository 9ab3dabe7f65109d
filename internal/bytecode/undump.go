package bytecode

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"strings"
)

// Undump returns the verified function in a chunk that Dump made, and ignores
// any bytes after the chunk. The loader must give the function fresh upvalues.
// chunkName is as load takes it, and serves only for the error. The result does
// not share data. A chunk of another Version than v is refused.
func Undump(data []byte, chunkName string, v Version) (*Proto, error) {
	p, err := undump(data, v)
	if err == nil {
		return p, nil
	}
	if strings.HasPrefix(chunkName, "@") || strings.HasPrefix(chunkName, "=") {
		chunkName = chunkName[1:]
	} else if strings.HasPrefix(chunkName, Signature[:1]) {
		chunkName = "binary string"
	}
	return nil, fmt.Errorf("%s: bad binary format (%w)", chunkName, err)
}

var errTruncated = errors.New("truncated chunk")

func undump(data []byte, v Version) (*Proto, error) {
	body, err := unseal(data)
	if err == nil {
		err = v.Accept("version mismatch: the chunk", data[versionAt])
	}
	if err != nil {
		return nil, err
	}
	d := decoder{rest: body, version: v}
	d.source = d.string()
	p := d.function(0)
	if d.failed || len(d.rest) > 0 {
		return nil, errors.New("corrupted chunk: malformed body")
	}
	if err := Verify(p); err != nil {
		return nil, fmt.Errorf("invalid code: %w", err)
	}
	return p, nil
}

// unseal returns the body of a chunk.
func unseal(data []byte) ([]byte, error) {
	recorded := Lua54
	for v := range NumVersions {
		if len(data) > versionAt && data[versionAt] == v.Byte() {
			recorded = v
		}
	}
	for _, part := range headerOf(recorded) {
		if len(data) < len(part.bytes) {
			return nil, errTruncated
		}
		var ok bool
		if data, ok = bytes.CutPrefix(data, []byte(part.bytes)); !ok {
			return nil, errors.New(part.complaint)
		}
	}
	if len(data) > 0 && data[0] != formatVersion {
		return nil, fmt.Errorf("chunk has format version %d, and this Tycho reads version %d", data[0], formatVersion)
	}
	if len(data) < 1+8+4 {
		return nil, errTruncated
	}
	size, data := binary.LittleEndian.Uint64(data[1:]), data[1+8:]
	if size > uint64(len(data)-4) {
		return nil, errTruncated
	}
	if crc32.ChecksumIEEE(data[:size]) != binary.LittleEndian.Uint32(data[size:]) {
		return nil, errors.New("corrupted chunk: checksum mismatch")
	}
	return data[:size], nil
}

// A decoder reads a body. Once it has failed it reads only zeros.
type decoder struct {
	rest    []byte
	failed  bool
	source  string
	version Version
	long    []string // so far, in Lua 5.5
}

func (d *decoder) require(ok bool) bool {
	if !ok {
		d.rest, d.failed = nil, true
	}
	return ok
}

func (d *decoder) byte() (b byte) {
	if d.require(len(d.rest) > 0) {
		b, d.rest = d.rest[0], d.rest[1:]
	}
	return b
}

func (d *decoder) flag() bool {
	b := d.byte()
	return d.require(b <= 1) && b == 1
}

func (d *decoder) int64() int64 {
	n, size := binary.Varint(d.rest)
	if d.require(size > 0) {
		d.rest = d.rest[size:]
	}
	return n
}

func (d *decoder) int32() int32 {
	n := d.int64()
	d.require(n == int64(int32(n)))
	return int32(n)
}

// length reads the length of a list, whose elements take at least a byte each.
func (d *decoder) length() int {
	if n := d.int64(); d.require(0 <= n && n <= int64(len(d.rest))) {
		return int(n)
	}
	return 0
}

func (d *decoder) string() string {
	if n, _ := binary.Varint(d.rest); n < 0 && n >= -int64(len(d.long)) {
		return d.long[-d.int64()-1]
	}
	n := d.length()
	s := string(d.rest[:n])
	if d.rest = d.rest[n:]; n > longString && d.version == Lua55 {
		d.long = append(d.long, s)
	}
	return s
}

// decodeList grows a long list as it reads, so a false length costs little memory.
func decodeList[T any](d *decoder, element func() T) []T {
	n := d.length()
	if n == 0 {
		return nil
	}
	list := make([]T, 0, min(n, 1024))
	for len(list) < n && !d.failed {
		list = append(list, element())
	}
	return list
}

func (d *decoder) function(depth int) *Proto {
	d.require(depth <= maxDepth)
	p := &Proto{
		Undumped: true, Version: d.version,
		Source: d.source, LineDefined: d.int32(), LastLineDefined: d.int32(),
		Params: d.byte(), IsVararg: d.flag(), Registers: d.byte(),
	}
	p.Code = decodeList(d, func() Instr {
		return Instr{Op: Op(d.byte()), A: d.byte(), B: d.byte(), C: d.byte(), D: d.int32()}
	})
	p.Constants = decodeList(d, func() Constant {
		k := Constant{Kind: ConstantKind(d.byte())}
		switch k.Kind {
		case IntConstant, FloatConstant:
			k.Bits = uint64(d.int64())
		case StringConstant:
			k.Text = d.string()
		}
		return k
	})
	p.Templates = decodeList(d, func() Template {
		return Template{Keys: decodeList(d, d.int32), MoreItems: d.int32(), MoreFields: d.int32()}
	})
	p.Upvalues = decodeList(d, func() Upvalue {
		return Upvalue{Name: d.string(), InParent: d.flag(), Index: d.byte(), Immutable: d.flag()}
	})
	p.Variables = decodeList(d, func() Variable {
		return Variable{
			Name: d.string(), Kind: VariableKind(d.byte()), Reg: d.byte(), Depth: d.byte(),
			Start: PC(d.int32()), End: PC(d.int32()),
		}
	})
	var line int32
	p.Lines = decodeList(d, func() int32 {
		line += d.int32()
		return line
	})
	p.Operands = decodeList(d, func() OperandName {
		return OperandName{PC: PC(d.int32()), Reg: d.byte(), Kind: NameKind(d.byte()), Name: d.string()}
	})
	p.Protos = decodeList(d, func() *Proto { return d.function(depth + 1) })
	return p
}
