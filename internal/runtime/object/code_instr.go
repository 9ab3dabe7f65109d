package object

import (
	"sync/atomic"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// An Instr is an instruction with what the interpreter needs at hand to run it.
type Instr struct {
	// D of a jump is the distance to its target in bytes.
	bytecode.Instr
	Seen atomic.Uint32 // a feedback.Seen
	// Aux is the tag of a constant operand, the heat of a Loop or ForLoop, the
	// Sizes of a NewTable, the Count of an instruction that makes open values, or the
	// filter of a field access (code_paths.go).
	Aux atomic.Uint32
	// Word is the payload of a constant operand, the FieldCache of a field access,
	// the plan of a NewTable, or the Proto that a busy call need not count.
	Word  atomic.Uint64
	cache atomic.Pointer[InlineCache]
}

// InstrSize is the size of an Instr.
const InstrSize = unsafe.Sizeof(Instr{})

// See records that the instruction has met s.
func (in *Instr) See(s feedback.Seen) {
	if in.Seen.Load()&uint32(s) != uint32(s) {
		in.Seen.Or(uint32(s))
	}
}

// Seen returns t as feedback.
func (t Tag) Seen() feedback.Seen { return 1 << feedback.TagShift << (t & 15) }

// Constant returns the constant operand of a LoadK, or of arithmetic or a comparison.
func (in *Instr) Constant() Value { return Value{in.Word.Load(), Tag(in.Aux.Load())} }

// SeeCount records that the instruction has made n open values.
func (in *Instr) SeeCount(n int) {
	if old := feedback.Count(in.Aux.Load()); old != feedback.Count(n+1) && old != feedback.ManyCounts && !in.Aux.CompareAndSwap(0, uint32(n+1)) {
		in.Aux.Store(uint32(feedback.ManyCounts))
	}
}

// InstrAt returns the instruction at addr.
func InstrAt(addr uintptr) *Instr { return heap.At[Instr](addr) }
