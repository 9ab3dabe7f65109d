package stackmap

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Neighbouring safepoints differ in little, so each is encoded as edits to the one before.
// What they edit is a grid of numbers, with a row for the frame state, one for its open
// values, and one for each frame and each virtual object. A frame's row has two columns
// for each Lua register, live or not. The bytecode tells which are live, so a register
// that dies costs nothing, and neither does one that comes back in the same place:
//
//	safepoint                                    edits to the frame's row
//	pc 4: r0 = (int, rsi)                        pc += 4; r0 = int, rsi
//	pc 5: r0 = (int, rsi), r1 = (int, [sp+8])    pc += 1; r1 = int, [sp+8]
//	pc 7: r1 = (int, [sp+8])                     pc += 2
//
// To bound the work of decoding one safepoint, they come in runs, each of which starts
// from a grid of zeros. In a run, a safepoint is this, with numbers as in bits.go:
//
//	safepoint = { 1 + rows skipped, edit, { edit }, 0 }, 0
//	edit      = 1 + columns skipped, the new number
//
// Column 0 holds a pc, which is written as its difference from the old one.
type encoded struct {
	bytes []byte
	runs  []run // by offset

	// Cells refer to these by index. In the last two, index 0 is nil.
	constants []int64
	protos    []*object.Proto
	shapes    []*object.Shape
}

// A run is some safepoints that are decoded together.
type run struct {
	offset     int32 // of the first, in the machine code
	start      int32 // in the bytes
	safepoints int32
}

// The orders of the Golomb codes.
const skipOrder, pcOrder, cellOrder = 0, 2, 4

// The rows. Those of frames and objects alternate, so that neither moves the other.
const stateRow, openRow = 0, 1

func frameRow(depth int) int  { return 2 + 2*depth } // the outermost has depth 0
func objectRow(index int) int { return 3 + 2*index }

// The columns of each kind of row. Those that change most come first.
const (
	stateSpeculatedPC = iota
	stateReason
	stateDistance // from the safepoint before it in the run
	stateSteps
	stateAge
	stateFrames
	stateObjects
	stateFlags
	stateSpeculatedProto // 0 if it is the innermost frame's position, which leaves the pc unused
)

const (
	framePC = iota
	frameFlags
	frameProto
	frameVarArgs // their number; they follow the last of the function's registers
	frameValues
)

const (
	objectID = iota
	objectKind
	objectShape
	objectProto
	objectLength
	objectValues
)

const (
	openTail = iota
	openLength
	openValues
)

// The bits of stateFlags and frameFlags.
const (
	isAfter = 1 << iota
	hasOpen
	hasStackVarArgs
	hasLandingPad
)

// registerColumn returns the column of the tag of register r in a frame's row.
func registerColumn(r int) int { return frameValues + 2*(FirstRegisterValue+r) }

// varArgColumn returns the column of the first variable argument of a frame of p.
func varArgColumn(p *object.Proto) int {
	if p.IsBuiltin {
		return registerColumn(0)
	}
	return registerColumn(int(p.Source.Registers))
}

// A grid has zeros in all cells that were never written.
type grid [][]uint32

// row returns row i, with at least n columns.
func (g *grid) row(i, n int) []uint32 {
	for len(*g) <= i {
		*g = append(*g, nil)
	}
	if row := (*g)[i]; len(row) < n {
		(*g)[i] = append(row, make([]uint32, n-len(row))...)
	}
	return (*g)[i]
}

func (g grid) clear() {
	for _, row := range g {
		clear(row)
	}
}

// MetadataSize returns the bytes that c keeps in Go's heap.
func (c *Code) MetadataSize() int {
	m := &c.maps
	words := cap(m.constants) + cap(m.protos) + cap(m.shapes) + cap(c.Pinned.Protos) + len(c.Pinned.ByteSets)*256/8
	return int(unsafe.Sizeof(*c)) + cap(m.bytes) + cap(m.runs)*int(unsafe.Sizeof(run{})) + 8*words
}
