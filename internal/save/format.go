// Package save writes a State to a file, reads it back, and forks it.
//
// docs/save-format.md has the format, which every later release must read. It says what a script
// can observe, and nothing of how the heap is laid out.
//
// Writing and reading are the same breadth-first walk. An object gets the next number where it is
// first met, with a head that is enough to allocate it. Its body, which has its references, comes
// when its turn does. So neither side recurses, and a cycle is only a number that is already in use:
//
//	t = {name = "a"}; t.self = t      head   table, layout {name, self}, no items        t is 3
//	                                  body   no metatable, string "a", reference to 3
//
// The reader trusts nothing. Code passes bytecode.Verify, frames vm.CheckCoroutines, and captured
// variables the checks in variables.go. Builtins are only those that a new State has (builtins.go),
// and Go values only those that a script could reach (bind/origin.go).
package save

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Value is a Lua value.
type Value = object.Value

const (
	signature = "\x1bTycho save\n"
	// formatVersion is the one that is written. All up to it are read.
	formatVersion = 1

	versionAt = len(signature)
	luaAt     = versionAt + 2
	sizesAt   = luaAt + 1
	sumAt     = sizesAt + 2*8
	// headerSize includes the header's own checksum.
	headerSize = sumAt + 4
)

// A tag starts a value.
type tag = byte

const (
	tagNil tag = iota
	tagFalse
	tagTrue
	tagInteger
	tagFloat
	tagNull
	tagNoMetatable
	tagPrivateMode
	tagReference

	// These are the heads of objects.

	tagString
	tagTable
	tagFunction
	tagBuiltin
	tagCoroutine
	tagUserdata
	tagGoValue
	tagStoredTable
	tagNullList

	// These may stand only in some places.

	tagBox
	tagCursor
	tagTombstone

	// These are heads too.

	tagAppendString
	tagConstant
	tagOwnedResult

	// tagFormerOrder may start the body of a tagStoredTable.
	tagFormerOrder
)

// The objects that have numbers from the start.
const (
	absentObject = iota // which is nil
	mainThread
	registryTable
)

// The flags of a table.
const (
	isList = 1 << iota
	hasOrder
)

// statuses has that of a coroutine by its number in a save.
var statuses = [...]object.Status{object.Suspended, object.Active, object.Finished, object.Failed}

// typesWithMetatables has a tag of each type whose values share a metatable, in the order of a save.
var typesWithMetatables = [...]object.Tag{
	object.TagString, object.TagNil, object.TagFalse, object.TagInt, object.TagFunction, object.TagThread, object.TagLight,
}

// freeCode is how much memory the Programs of a save may take beyond the State's limit. The host
// bounds those that it compiles, but not these.
const freeCode = 64 << 20

// sizes are those of the two sections of a save.
type sizes struct{ code, data uint64 }

// maxCode and maxData bound the sections for a State that has a memory limit. The data may repeat
// the constants of the code, which are not in the heap.
func maxCode(limit int64) uint64 { return uint64(limit) + freeCode }

func maxData(limit int64, code uint64) uint64 { return 2*uint64(limit) + code + 1<<20 }

// effective returns a memory limit, or one that is never reached for 0, with room to do sums.
func effective(limit int64) int64 {
	const never = math.MaxInt64 / 8
	if limit == 0 {
		return never
	}
	return min(limit, never)
}

func (n sizes) check(limit int64) error {
	if n.code > maxCode(limit) || n.data > maxData(limit, n.code) {
		return fmt.Errorf("%w: the save has %d bytes of code and %d of data, too many for a limit of %d", vm.ErrMemory, n.code, n.data, limit)
	}
	return nil
}

// seal makes a file of the code and the pieces of the data.
func seal(lua bytecode.Version, code []byte, data ...[]byte) []byte {
	size := 0
	for _, piece := range data {
		size += len(piece)
	}
	file := append(make([]byte, 0, headerSize+len(code)+size+4), signature...)
	file = append(binary.LittleEndian.AppendUint16(file, formatVersion), lua.Byte())
	file = binary.LittleEndian.AppendUint64(binary.LittleEndian.AppendUint64(file, uint64(len(code))), uint64(size))
	file = append(binary.LittleEndian.AppendUint32(file, crc32.ChecksumIEEE(file)), code...)
	for _, piece := range data {
		file = append(file, piece...)
	}
	return binary.LittleEndian.AppendUint32(file, crc32.ChecksumIEEE(file[headerSize:]))
}

var errCut = fmt.Errorf("the save is cut short: %w", io.ErrUnexpectedEOF)

// unseal reads one save from r, and no further. It returns the sections.
func unseal(r io.Reader, lua bytecode.Version, limit int64) (code, data []byte, err error) {
	var header [headerSize]byte
	got, err := io.ReadFull(r, header[:])
	if err != nil && err != io.EOF && err != io.ErrUnexpectedEOF {
		return nil, nil, err
	}
	version := binary.LittleEndian.Uint16(header[versionAt:])
	switch known := min(got, len(signature)); {
	case got == 0:
		return nil, nil, fmt.Errorf("the save is empty: %w", io.EOF)
	case string(header[:known]) != signature[:known]:
		return nil, nil, errors.New("the file is not a save of Tycho")
	case got >= luaAt && version > formatVersion: // the rest of its header may differ
		return nil, nil, fmt.Errorf("the save is newer than this Tycho: it has format version %d, and this reads up to %d", version, formatVersion)
	case got < headerSize:
		return nil, nil, errCut
	case version == 0 || crc32.ChecksumIEEE(header[:sumAt]) != binary.LittleEndian.Uint32(header[sumAt:]):
		return nil, nil, errors.New("the save is damaged: its header fails its checksum")
	}
	if err := lua.Accept("the save", header[luaAt]); err != nil {
		return nil, nil, err
	}
	n := sizes{binary.LittleEndian.Uint64(header[sizesAt:]), binary.LittleEndian.Uint64(header[sizesAt+8:])}
	if err := n.check(limit); err != nil {
		return nil, nil, err
	}
	// The buffer grows with what arrives, so a false size costs little.
	end := n.code + n.data
	body := bytes.NewBuffer(make([]byte, 0, min(end+4, 1<<20)+bytes.MinRead))
	if _, err := io.CopyN(body, r, int64(end+4)); err == io.EOF {
		return nil, nil, errCut
	} else if err != nil {
		return nil, nil, err
	}
	all := body.Bytes()
	if crc32.ChecksumIEEE(all[:end]) != binary.LittleEndian.Uint32(all[end:]) {
		return nil, nil, errors.New("the save is damaged: it fails its checksum")
	}
	return all[:n.code], all[n.code:end], nil
}
