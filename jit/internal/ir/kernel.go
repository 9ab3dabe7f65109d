package ir

import (
	"fmt"
	"strings"
)

// A Kernel is a loop over vectors of 64-bit lanes. The register allocator knows nothing of
// it: a back end saves the registers that it takes, and restores them.
//
// Its operands are the words of Context.Vector. The first is the number of elements, a positive
// multiple of Lanes, and the address of each stream follows. Afterwards the first word is
// the number of elements that were done, and the lanes of each of Outputs follow that.
type Kernel struct {
	Lanes int
	// Registers is how many vector registers it uses. They are numbered from 0.
	Registers int
	// Strides has, for each stream, the bytes from one element to the next.
	Strides []int64
	Inputs  []KernelInput
	Body    []VectorInstr
	Outputs []VectorReg
}

// A VectorUnit is what a CPU offers to Kernels.
type VectorUnit struct {
	Lanes      int // 0 if it has none
	Registers  int
	Multiplies bool // it is worth using for VMul
	Fuses      bool // it has a fused multiply and add, for scalars too
}

// A VectorReg is one of a Kernel's registers.
type VectorReg uint8

// The limits of a Kernel.
const (
	MaxStreams      = 10
	MaxStreamOffset = 240
)

// TagStride is the stride of a stream of tags, which go down in memory.
const TagStride = -1

// A KernelInput is the first value of a register. It is the operand Word in every lane,
// or if Spread is set, the operands from Word on.
type KernelInput struct {
	Reg    VectorReg
	Word   int
	Spread bool
}

// A VectorInstr is an instruction of a Kernel. Dst may be any of its arguments.
type VectorInstr struct {
	Op   VectorOp
	Dst  VectorReg
	Args [3]VectorReg
	// Stream and Offset give the address of the first lane's element.
	Stream int
	Offset int64
	Aux    int64
}

// A VectorOp does to each lane what the Op of its name does. A mask is a lane of all ones or all zeros.
type VectorOp uint8

const (
	VLoad  VectorOp = iota // extends an element, whose size is its stream's stride, with zeros
	VStore                 // writes the low bits of a lane
	// The next three end the Kernel before the present elements are done, unless they hold of every
	// lane. They come before any store.
	VCheckTags // the element is Aux
	VCheckAll  // the mask is set
	VCheckNone // the mask is clear
	VStoreTags // writes Aux
	VMove
	VAdd
	VSub
	VMul
	VAnd
	VOr
	VXor
	VShl // by Aux, which is from 1 to 63, as for the next
	VShr
	VFAdd
	VFSub
	VFMul
	VFDiv
	VFSqrt
	VFFloor
	VFCeil
	VIntToFloat
	VFloatToSingle
	VSingleToFloat
	// Comparisons give masks.
	VEq
	VGt
	VFEq
	VFLt
	VFLe
	VSelect // b where the mask a is set, else c
	// VFAddInOrder adds the lanes of b to the first lane of a, one after another. The other lanes of
	// its result are unspecified.
	VFAddInOrder
	VFSubInOrder
	NumVectorOps
)

var vectorOps = [NumVectorOps]struct {
	name      string
	args      int
	hasResult bool
}{
	VLoad: {"load", 0, true}, VStore: {"store", 1, false}, VCheckTags: {"checktags", 0, false},
	VCheckAll: {"checkall", 1, false}, VCheckNone: {"checknone", 1, false}, VStoreTags: {"storetags", 0, false},
	VMove: {"move", 1, true}, VAdd: {"add", 2, true}, VSub: {"sub", 2, true}, VMul: {"mul", 2, true},
	VAnd: {"and", 2, true}, VOr: {"or", 2, true}, VXor: {"xor", 2, true}, VShl: {"shl", 1, true}, VShr: {"shr", 1, true},
	VFAdd: {"fadd", 2, true}, VFSub: {"fsub", 2, true}, VFMul: {"fmul", 2, true}, VFDiv: {"fdiv", 2, true},
	VFSqrt: {"fsqrt", 1, true}, VFFloor: {"ffloor", 1, true}, VFCeil: {"fceil", 1, true},
	VIntToFloat: {"inttofloat", 1, true}, VFloatToSingle: {"floattosingle", 1, true}, VSingleToFloat: {"singletofloat", 1, true},
	VEq: {"eq", 2, true}, VGt: {"gt", 2, true}, VFEq: {"feq", 2, true}, VFLt: {"flt", 2, true}, VFLe: {"fle", 2, true},
	VSelect: {"select", 3, true}, VFAddInOrder: {"faddinorder", 2, true}, VFSubInOrder: {"fsubinorder", 2, true},
}

func (op VectorOp) String() string { return "v" + vectorOps[op].name }

// NumArgs returns how many of a VectorInstr's Args op reads.
func (op VectorOp) NumArgs() int { return vectorOps[op].args }

// HasResult reports whether op writes its Dst. That is then all that it does.
func (op VectorOp) HasResult() bool { return vectorOps[op].hasResult }

func (op VectorOp) usesStream() bool { return op <= VCheckTags || op == VStoreTags }

func (r VectorReg) String() string { return fmt.Sprintf("y%d", uint8(r)) }

func (k *Kernel) String() string {
	var out strings.Builder
	for _, in := range k.Inputs {
		fmt.Fprintf(&out, "  %v = %s %d\n", in.Reg, map[bool]string{false: "splat", true: "spread"}[in.Spread], in.Word)
	}
	for _, in := range k.Body {
		if out.WriteString("  "); in.Op.HasResult() {
			fmt.Fprintf(&out, "%v = ", in.Dst)
		}
		out.WriteString(in.Op.String())
		for _, r := range in.Args[:in.Op.NumArgs()] {
			fmt.Fprintf(&out, " %v", r)
		}
		if in.Op.usesStream() {
			fmt.Fprintf(&out, " s%d%+d/%d", in.Stream, in.Offset, k.Strides[in.Stream])
		}
		if in.Aux != 0 {
			fmt.Fprintf(&out, " [%d]", in.Aux)
		}
		out.WriteByte('\n')
	}
	return out.String()
}
