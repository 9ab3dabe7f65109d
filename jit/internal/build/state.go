package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// An abstractState is what is known on one path, at the end of its open block.
type abstractState struct {
	block *ir.Block // nil in dead code, where the builder goes through the motions
	frame *activation

	regs     []val
	ownsRegs bool // no other abstract state shares regs
	open     list // the open values, or the results that are being delivered
	// after is set once the instruction has made its call.
	after bool

	objects    []*virtual // shared with other abstract states, so never changed in place
	memory     *memory
	ownsMemory bool
	steps      int32 // taken and not yet charged
	unpolled   unpolled
	cold       bool
	aside      bool // it is kept from the usual path until the iteration ends; see split.go

	// env is the frame state of regs, while that is current.
	env *ir.Env
}

// A list is a number of values that may be known only at run time.
type list struct {
	vals []val
	tail stackmap.Tail
	// count is the length of a TransferTail, and first its first value, which is not in the transfer
	// area. That is nil if there is none, is never virtual, and has a word for its payload.
	count *ir.Value
	first val
	// byCall is set for arguments whose first is the object that has the callee as its __call.
	byCall bool
}

func one(v val) list { return list{vals: []val{v}} }

// A stableID tells apart the copies of a piece of bytecode that inlining and
// peeling make, the same way in every attempt.
type stableID uint64

func (c stableID) with(n uint64) stableID {
	x := (uint64(c) ^ n) * 0x9e3779b97f4a7c15
	return stableID(x ^ x>>29 + 1)
}

// An activation is one call that is being built: of the function being compiled, or of an inlined one.
type activation struct {
	proto         *object.Proto
	closure       val
	count         *ir.Value // the count word of its call
	isTail        bool      // it is inlined, in place of its caller
	varArgs       []val
	stackVarArgs  bool
	breakpointBit uint64

	// caller is the frame that it returns to, with that frame's registers and
	// frame state. A tail call shares them with the frame that it replaces.
	caller     *activation
	callerRegs []val
	callerEnv  *ir.Env
	onReturn   func(results list)
	// catches is set for a pcall or an xpcall whose errors are to be caught in machine code.
	catches bool
	// inlinedFrom is the frame whose call made it, even if that was a tail call.
	inlinedFrom *activation
	// outerObjects is the virtual objects that frame states refer to besides through registers.
	outerObjects []stackmap.ObjectID

	// frequency is how often it is thought to run, for one run of the outermost.
	frequency float32

	copyID      stableID
	loops       *loopTable
	first, last bytecode.PC        // the part that is being compiled
	pending     [][]*abstractState // the edges to each instruction
	building    []*loopBuild

	// The instruction being built, and the paths that need its generic path.
	pc           bytecode.PC
	seen         feedback.Seen
	age          feedback.Age
	failed       feedback.Reasons
	genericPaths []*abstractState
	// genericIsHot is set if feedback shows that those paths are not rare.
	genericIsHot bool
}

func (b *builder) newFrame(p *object.Proto, closure val, count *ir.Value) *activation {
	f := &activation{proto: p.Link(), closure: closure, count: count, frequency: 1}
	if !p.IsBuiltin {
		f.loops, f.pending, f.last = b.loopsOf(p), make([][]*abstractState, len(p.Instrs)), bytecode.PC(len(p.Instrs)-1)
		f.breakpointBit = b.breakpointBit(p)
	}
	return f
}

func (f *activation) instr() *object.Instr { return &f.proto.Instrs[f.pc] }

// code returns the instruction being built, with its jump target absolute.
func (f *activation) code() bytecode.Instr { return f.proto.Source.Code[f.pc] }

var emptyCache object.InlineCache

func (f *activation) cache() *object.InlineCache {
	if site := f.instr().CacheIfAny(); site != nil {
		return site
	}
	return &emptyCache
}

// lua returns the innermost frame that is a Lua function's.
func (b *builder) lua() *activation {
	f := b.st.frame
	for f.proto.IsBuiltin {
		f = f.caller
	}
	return f
}

// saw reports whether the instruction being built has met any of s.
func (b *builder) saw(s feedback.Seen) bool { return b.lua().seen&s != 0 }

func (b *builder) seenTags() object.TagSet { return object.TagSet(b.lua().seen.Tags()) }

func (b *builder) dead() bool { return b.st.block == nil }

// fork returns a copy of the current abstract state for another block.
func (b *builder) fork(block *ir.Block) *abstractState {
	b.st.ownsRegs, b.st.ownsMemory = false, false
	st := b.states.New()
	*st = *b.st
	st.block = block
	return st
}

// detach returns the current abstract state, and leaves the builder in dead code.
func (b *builder) detach() *abstractState {
	st, regs, memory := b.st, b.st.ownsRegs, b.st.ownsMemory
	b.st = b.fork(nil)
	st.ownsRegs, st.ownsMemory = regs, memory // dead code never comes back to life
	return st
}

func (b *builder) reg(r bytecode.Reg) val {
	if b.dead() {
		return b.nilVal()
	}
	return b.refine(b.st.regs[r])
}

func (b *builder) regs(first bytecode.Reg, n int) []val {
	vals := b.vals.Make(n)
	for i := range vals {
		vals[i] = b.reg(first + bytecode.Reg(i))
	}
	return vals
}

func (b *builder) setReg(r bytecode.Reg, v val) {
	if b.dead() {
		return
	}
	if !b.st.ownsRegs {
		b.st.regs, b.st.ownsRegs = b.vals.Clone(b.st.regs), true
	}
	b.st.regs[r], b.st.env = v, nil
}
