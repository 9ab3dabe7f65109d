// Package build makes speculative SSA from bytecode and feedback.
//
// It is an abstract interpreter. It walks the bytecode in order with an abstractState,
// which says what is known of each register, of memory and of the virtual objects, and
// emits only what that knowledge leaves open. Type specialization, inlining, load
// forwarding and escape analysis all happen in this one walk, because each feeds the
// others: a forwarded load reveals a call target, whose inlining reveals that a table
// does not escape.
//
// Take a function that has only been called with integers:
//
//	bytecode          the abstract state afterwards   what is emitted
//	(entry)           r0 = (tag v1, payload v2)       two loads
//	Mul  r1 r0 r0     v1 is int; r1 = (int, v3)       guard eq v1, int; v3 = mul v2, v2
//	AddK r1 r1 1      r1 = (int, v4)                  v4 = add v3, 1
//
// The addition needs no guard, as the tag of r1 is a constant, and a Move would emit
// nothing at all.
//
// The walk meets a loop's header before its body, so it assumes that the body changes
// little. If the back edge shows an assumption to be wrong, that is noted in a hint and
// the whole function is built again. Each build is an attempt.
//
// The builder reads bytecode, feedback and shapes, and never a State's heap, so it can
// run in the background.
//
// Read walk.go and branch.go first, for how an instruction is built, and then arith.go
// for an example. The analyses are in facts.go (known values), memory.go (load
// forwarding), virtual.go (escape analysis), merge.go, loop.go, inline.go and
// framestate.go. Each file in testdata shows one optimization at work.
package build

import (
	"errors"
	"slices"
	"sync"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Options is what the builder needs of its surroundings.
type Options struct {
	Engine *vm.Engine
	Stubs  abi.Stubs
	// Routine returns the address of a routine's code.
	Routine func(Routine) (uintptr, error)
	// Fuses says that the CPU has ir.FMulError.
	Fuses bool
	// Disabled may name "inline", "escape", "peel", "unroll" and "fieldguards".
	Disabled []string
}

// Without returns the names in disabled that are not the builder's.
func Without(disabled []string) []string {
	return slices.DeleteFunc(slices.Clone(disabled), func(name string) bool {
		return slices.Contains([]string{"inline", "escape", "peel", "unroll", "fieldguards"}, name)
	})
}

// A Graph is a built function, with what its code will rely on.
type Graph struct {
	Func             *ir.Func
	Inlined          []*object.Proto // for each call that was inlined
	Attempts         int
	Assumptions      []object.Assumption
	ConstantUpvalues []*object.Unit

	code   *stackmap.Code
	marker *marker // while a profile is taken
	// markBytes does not count as the code's size, by which its callers decide to inline it.
	markBytes int
}

// ErrTooLarge declines a function that would take too long to compile.
var ErrTooLarge = errors.New("the function is too large")

// The budget of one compilation, in SSA values. It bounds time as well as size.
const (
	maxValues     = 60_000
	maxWorkValues = 400_000 // over all attempts
	// maxWalk bounds what walkCost returns, as bytecode that makes no values takes time too.
	maxWalk = 32_000
)

// walkCost is the work of one walk over p or its loop, in about the time of a value.
// A branch copies every register.
func walkCost(p *object.Proto, loop *object.Instr) int {
	n := len(p.Instrs)
	if loop != nil {
		n = n/64 + int(p.PC(heap.AddressOf(loop))-LoopHeader(p, loop))
	}
	return n + n*int(p.Source.Registers)/32
}

// After this many invalidations of a function, its code speculates less and less: it
// builds branches that were never taken, then ignores field guards, and at last has a
// generic path behind every check.
const (
	noPruningAfter     = 12
	noFieldGuardsAfter = 16
	noSpeculationAfter = 24
)

// A compilation is what lasts from one attempt to the next.
type compilation struct {
	Options
	proto       *object.Proto
	loop        *object.Instr
	deopts      int32
	hints       map[stableID]*loopHints
	loops       map[*object.Proto]*loopTable
	guards      map[*object.Field]object.FieldGuard
	definitions map[use]definition
	// noInlining is set once the function has proved too large to inline and peel in.
	noInlining bool
	marked     bool // a profile is being taken

	wroteOldTable, wroteSnapshotTable bool // see tableBarrier
}

func (j *compilation) enabled(name string) bool { return !slices.Contains(j.Disabled, name) }

type builder struct {
	*compilation
	graph *Graph
	f     *ir.Func
	st    *abstractState

	numbering
	states     arena.Arena[abstractState]
	memories   arena.Arena[memory]
	vals       arena.Arena[val]
	mergeSlots arena.Arena[mergeSlot]
	joins      arena.Arena[join]

	shapeSets [][]object.ShapeID
	versions  ir.Version
	objects   stackmap.ObjectID
	peeled    int                 // the values in peeled iterations, which do not count against inlining
	unrolled  int                 // the values in unrolled loops
	current   *loopBuild          // the innermost loop being built
	least     map[*ir.Value]int64 // for the counters of loops, a guess at their least values
	lost      []lostCell
	again     bool // a speculation about a loop was wrong
}

// bailout is the panic that ends an attempt early. Its error is nil if another may do.
type bailout struct{ err error }

// Build builds p, or if loop is not nil the loop of p that has that back edge.
func Build(p *object.Proto, loop *object.Instr, opt Options) (*Graph, error) {
	walk := walkCost(p, loop)
	if walk > maxWalk {
		return nil, ErrTooLarge
	}
	j := &compilation{
		Options: opt, proto: p, loop: loop, deopts: p.History.Deopts.Load(),
		wroteOldTable: p.History.WroteOldTable.Load(), wroteSnapshotTable: p.History.WroteSnapshotTable.Load(),
		hints: map[stableID]*loopHints{}, loops: map[*object.Proto]*loopTable{},
		guards:      map[*object.Field]object.FieldGuard{},
		definitions: map[use]definition{}, marked: opt.Engine.Sampling(),
	}
	// Hints only ever weaken the assumptions about a loop, so the attempts converge. The
	// budget is for functions where that takes too many.
	for work, attempts := 0, 1; work < maxWorkValues; attempts++ {
		b := newBuilder(j)
		err := b.attempt()
		graph, again := b.graph, b.again
		work += max(b.f.NumValues(), walk) + 100
		if b.release(); !again {
			graph.Attempts = attempts
			return graph, nil
		}
		graph.Func.Release()
		// Before declining, try once more without inlining and peeling, which are what
		// multiply code. The hints were about copies that will no longer exist.
		if !j.noInlining && (err == ErrTooLarge || work > maxWorkValues/2) {
			j.noInlining = true
			clear(j.hints)
		} else if err != nil {
			return nil, err
		}
	}
	return nil, ErrTooLarge
}

var builders = sync.Pool{New: func() any { return new(builder) }}

var (
	statePool     arena.Pool[abstractState]
	memoryPool    arena.Pool[memory]
	valPool       arena.Pool[val]
	factPool      arena.Pool[fact]
	mergeSlotPool arena.Pool[mergeSlot]
	joinPool      arena.Pool[join]
)

func (b *builder) release() {
	b.states.Release()
	b.memories.Release()
	b.vals.Release()
	b.facts.Release()
	b.mergeSlots.Release()
	b.joins.Release()
	clear(b.about)
	*b = builder{numbering: numbering{about: b.about[:0], nodes: b.nodes[:0]}}
	builders.Put(b)
}

func newBuilder(j *compilation) *builder {
	b := builders.Get().(*builder)
	b.compilation, b.f, b.versions = j, new(ir.Func), ir.Immutable
	b.graph = &Graph{Func: b.f, code: &stackmap.Code{Code: object.Code{Proto: j.proto, Loop: j.loop}}}
	if j.marked {
		b.graph.marker = &marker{lines: map[lineKey]int32{}}
	}
	b.states.Pool, b.memories.Pool, b.vals.Pool, b.facts.Pool = &statePool, &memoryPool, &valPool, &factPool
	b.mergeSlots.Pool, b.joins.Pool = &mergeSlotPool, &joinPool
	b.st = &abstractState{block: b.newBlock(nil), memory: b.memories.New()}
	b.clobber(allMemory)
	return b
}

// LoopHeader returns where the back edge loop of p goes.
func LoopHeader(p *object.Proto, loop *object.Instr) bytecode.PC {
	target, _ := p.Source.Code[p.PC(heap.AddressOf(loop))].Target()
	return target
}

func (b *builder) attempt() (err error) {
	defer func() {
		if r := recover(); r != nil {
			stop, ok := r.(bailout)
			if !ok {
				panic(r)
			}
			b.again, err = true, stop.err
		}
	}()
	p := b.proto
	b.f.Name, b.f.Params, b.f.IsVararg = stackmap.Name(p), int(p.Params), p.IsVararg
	// Callee and CountWord come first, while the registers of the call still hold them.
	closure := b.typed(object.TagFunction, b.append(b.f.NewValue(ir.Callee, ir.Word, 0)))
	closure.proto = p
	root := b.newFrame(p, closure, b.append(b.f.NewValue(ir.CountWord, ir.Word, 0)))
	root.stackVarArgs, root.onReturn = p.IsVararg, b.emitReturn
	b.st.frame, b.st.regs = root, make([]val, p.Source.Registers)

	// On-stack replacement passes every register of the interpreter's frame as an
	// argument. Only the loop is built, and a jump out of it deoptimizes.
	if b.loop != nil {
		b.f.Kind, b.f.Params = ir.OSR, int(p.Source.Registers)
		root.first = LoopHeader(p, b.loop)
		root.last = root.loops.end[root.first]
	}
	// The transfer area is overwritten by the next call, so load the arguments now.
	var transfer *ir.Value
	for r := range p.Liveness().Before(root.first).All() {
		if word := 2 * int64(r); b.loop == nil && !p.IsVararg && r < abi.RegisterArgs {
			bits := b.append(b.f.NewValue(ir.Param, ir.Word, word))
			b.st.regs[r] = b.dynamic(b.append(b.f.NewValue(ir.Param, ir.Word, word+1)), bits, object.AnyTag)
		} else {
			if transfer == nil {
				transfer = b.transfer()
			}
			b.st.regs[r] = b.loadValue(transfer, nil, int64(r)*abi.ValueSize, untracked)
		}
	}
	if b.loop != nil {
		b.guardDeclarations(root)
	}
	root.pending[root.first] = []*abstractState{b.detach()}
	b.walk(root, root.first, root.last)
	b.checkLostCells()
	return nil
}

// pin keeps p for as long as the code.
func (b *builder) pin(p *object.Proto) *ir.Value {
	if !slices.Contains(b.graph.code.Pinned.Protos, p) {
		b.graph.code.Pinned.Protos = append(b.graph.code.Pinned.Protos, p)
	}
	return address(b, p)
}

// address returns the address of a Go object that outlives the code.
func address[T any](b *builder, p *T) *ir.Value { return b.int(int64(heap.AddressOf(p))) }
