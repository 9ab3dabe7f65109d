package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// Inlining walks the callee's bytecode with a new activation, in the caller's graph and
// with the caller's knowledge. Arguments become the callee's registers as they are, so
// constants, known types and virtual objects pass in for free. Each return hands its
// results to a continuation, which ends the call instruction in the caller; several
// returns merge at the instruction after it.
//
//	local function square(x) return x * x end    guard eq v1, int {square pc 0 | f pc 2}
//	local function f(x)                          v3 = mul v2, v2
//	  return square(x) + 1                       v4 = add v3, 1
//	end
//
// A guard in the callee has a frame state with both frames. If it fails, the
// interpreter resumes in square, and returns to an f that is waiting after its call.
// The caller cannot change while the callee runs, so its Env is made once, at the call,
// and all the callee's frame states share it.

// Limits on inlining. A call costs a few nanoseconds and its inlining some hundred
// microseconds, so only busy sites get much.
const (
	maxInlineDepth = 8
	maxInlinedArgs = 32

	// Sizes of functions, in bytecodes.
	tinyFunction   = 24
	mediumFunction = 64
	largeFunction  = 160
	// sizePerRun is the size that a site can afford if it runs as often as what is being compiled.
	// One that runs a tenth as often can afford a tenth.
	sizePerRun = 200
	// largeCode is the size of machine code that is not worth having twice.
	largeCode = 2000
	// A function is inlined into itself for as long as the copies stay within this.
	recursionBudget = 64

	// The numbers of SSA values after which a compilation inlines no more.
	quietBudget   = 800  // tiny functions, at sites that are not busy
	busyBudget    = 2500 // at busy sites
	virtualBudget = 6000 // tiny functions at busy sites, and those that are passed virtual objects
)

func (b *builder) canInline(p *object.Proto, args list) bool {
	why := b.inlineFailure(p, args)
	if m := b.graph.marker; m != nil && why > stackmap.NotWanted {
		m.noteFailedInline(b.lua(), p, why)
	}
	return why == stackmap.Inlinable
}

func (b *builder) inlineFailure(p *object.Proto, args list) stackmap.InlineFailure {
	switch {
	case p.IsBuiltin || b.st.cold || !b.enabled("inline"):
		return stackmap.NotWanted
	case !args.isFixed() || len(args.vals) > maxInlinedArgs:
		return stackmap.OpenArguments
	case b.noInlining:
		return stackmap.CallerTooLarge
	}
	// Follow inlinedFrom and not caller, so that a chain of tail calls counts too.
	size, depth, copies := len(p.Link().Instrs), 0, 0
	for f := b.st.frame; f != nil; f = f.inlinedFrom {
		if depth++; f.proto == p {
			copies++
		}
	}
	busy := b.lua().cache().Targets.Total() >= uint32(b.Engine.BusyCalls())
	virtuals := slices.ContainsFunc(args.vals, func(v val) bool { return b.asVirtual(v) != nil })
	used, code := b.f.NumValues()-b.peeled, p.Code.Load()
	budget := busyBudget
	switch {
	case copies > 0 && size<<copies > recursionBudget:
		return stackmap.Recursive
	case size > largeFunction || code != nil && code.Size > largeCode && size > tinyFunction:
		return stackmap.CalleeTooLarge
	case depth > maxInlineDepth:
		return stackmap.TooDeep
	// A call would force the arguments to be allocated, so inlining gains more here.
	case virtuals && size <= mediumFunction:
		budget = virtualBudget
	case !busy || b.Engine.MaxThreshold != 0 && b.frequency()*sizePerRun < float32(size):
		if size > tinyFunction || used >= quietBudget {
			return stackmap.NotWanted
		}
	case size <= tinyFunction && !b.loopsOf(p).hasLoop:
		budget = (busyBudget + virtualBudget) / 2
	case size > mediumFunction && !virtuals && code != nil:
		return stackmap.NotWanted // it has code already, and does enough to pay for its call
	}
	if used >= budget {
		return stackmap.CallerTooLarge
	}
	return stackmap.Inlinable
}

// iterations is how often a loop is taken to go round.
const iterations = 4

// frequency estimates how often the instruction being built calls one of its targets, for one run of the
// function or the loop that is being compiled.
func (b *builder) frequency() float32 {
	f := b.lua()
	if f.loops.runs == nil {
		f.loops.runs = f.proto.Frequencies(0, bytecode.PC(len(f.proto.Instrs)-1))
	}
	runs := f.loops.runs[f.pc] * f.frequency
	if first := f.loops.runs[f.first]; first > 0 {
		runs /= first
	}
	for _, l := range f.building {
		if l.header != f.first {
			runs *= iterations
		}
	}
	if targets := &f.cache().Targets; targets.Size() > 1 {
		runs /= float32(targets.Size())
	}
	return runs
}

// pushFrame makes f the current frame, called from the instruction being built.
func (b *builder) pushFrame(f *activation) {
	from := b.st.frame
	f.inlinedFrom, f.copyID = from, from.copyID.with(uint64(from.pc)).with(uint64(heap.AddressOf(f.proto)))
	// A tail call replaces the calling frame, which then is in no frame state. Any other
	// call freezes the caller as it will be when the call returns.
	if f.isTail {
		f.caller, f.callerRegs, f.callerEnv, f.onReturn = from.caller, from.callerRegs, from.callerEnv, from.onReturn
	} else {
		b.commitToCall()
		f.caller, f.callerEnv = from, b.frameEnv()
		if !from.proto.IsBuiltin {
			f.callerRegs = b.liveRegs(from.proto.Liveness().Across(from.pc))
		}
	}
	if f.caller != nil {
		f.outerObjects = slices.Clone(f.caller.outerObjects)
	}
	f.closure = b.refine(f.closure)
	for i, v := range f.varArgs {
		f.varArgs[i] = b.refine(v)
	}
	// The frozen Envs name virtual objects by id. The callee may change or materialize
	// those, so its merges and frame states must track them though no register of its own
	// has them.
	for _, v := range slices.Concat(f.callerRegs, f.varArgs, []val{f.closure}) {
		if v.object != 0 && !slices.Contains(f.outerObjects, v.object) {
			f.outerObjects = append(f.outerObjects, v.object)
		}
	}
	st := b.st
	st.frame, st.regs, st.open, st.env = f, nil, list{}, nil
	// An inlined call costs the step that a real one does.
	st.steps++
}

// popFrame goes back from f to its caller, which is then after its call.
func (b *builder) popFrame(f *activation) {
	st := b.st
	st.frame, st.regs, st.ownsRegs, st.open, st.env, st.after = f.caller, f.callerRegs, false, list{}, nil, true
}

// pushBuiltin makes a frame for a builtin that the code stands in for, which keeps args.
func (b *builder) pushBuiltin(fn val, args ...val) *activation {
	f := b.newFrame(fn.proto, fn, b.int(0))
	f.varArgs = slices.Clone(args)
	b.pushFrame(f)
	return f
}

// inline builds the function fn in place, and hands the results of each of its
// returns to then. A tail call hands them to whatever the current frame would.
func (b *builder) inline(fn val, args list, then func(list)) {
	p, flags := fn.proto, b.callFlags(args)
	if b.inTailPosition() {
		flags = b.tailFlags()
	}
	b.pin(p)
	b.graph.Inlined = append(b.graph.Inlined, p)
	f := b.newFrame(p, fn, flags)
	f.onReturn, f.frequency, f.isTail = then, b.frequency(), b.inTailPosition()
	regs := b.vals.Make(int(p.Source.Registers))
	copy(regs, b.take(args, int(p.Params)))
	if p.IsVararg && len(args.vals) > int(p.Params) {
		f.varArgs = slices.Clone(args.vals[p.Params:])
	}
	// Every path ends inside the walk. Whoever called goes on in dead code, which must
	// have the caller's frame again.
	outside := b.fork(nil)
	b.pushFrame(f)
	b.st.regs, b.st.ownsRegs = regs, true
	b.jump(0)
	b.walk(f, 0, f.last)
	b.st = outside
}
