package opt

import (
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A unit is a function under optimization, with what the passes share.
//
// Values have no lists of uses. A pass that replaces one notes the replacement,
// reads arguments through resolve, and has settle update what it did not visit.
type unit struct {
	f    *ir.Func
	flow *ir.Flow // nil after an edge has changed

	// scratch is for the tables of one pass, and lasting for those of all.
	scratch, lasting arena.Scratch

	replacement []*ir.Value
	unsettled   bool

	envs []sharedEnv // each Env once
	// The frame state of v has the envs listed in envLists from firstEnv[v.ID] up to a -1.
	// A pass that makes a frame state must call indexEnvs.
	firstEnv, envLists []int32

	vectors  ir.VectorUnit
	hasMarks bool // of long loops

	// nonNegative marks each Div and Rem whose dividend is known not to be negative.
	nonNegative []bool

	block *ir.Block   // the one that rewrite is in
	out   []*ir.Value // its new values so far
}

type sharedEnv struct {
	*ir.Env
	parent int32 // an index in unit.envs, or -1
}

func newUnit(f *ir.Func) *unit {
	n := f.NumValues()
	u := &unit{f: f, flow: ir.Analyze(f)}
	u.replacement = arena.Table[*ir.Value](&u.lasting, n+n/4)[:n]
	u.indexEnvs()
	return u
}

func (u *unit) indexEnvs() {
	f, n := u.f, u.f.NumValues()
	u.firstEnv = arena.Table[int32](&u.lasting, n)
	u.envs, u.envLists = arena.Table[sharedEnv](&u.lasting, n/3)[:0], arena.Table[int32](&u.lasting, n)[:0]
	for _, b := range f.Blocks {
		for _, v := range b.Values {
			if v.State == nil {
				continue
			}
			u.hasMarks = u.hasMarks || isMark(v)
			u.firstEnv[v.ID] = int32(len(u.envLists))
			u.envLists = append(u.envLists, u.addEnv(v.State.Frame))
			for _, e := range v.State.Others {
				u.envLists = append(u.envLists, u.addEnv(e))
			}
			u.envLists = append(u.envLists, -1)
		}
	}
}

func (u *unit) addEnv(e *ir.Env) int32 {
	if e == nil {
		return -1
	}
	if int(e.Index) >= len(u.envs) || u.envs[e.Index].Env != e {
		parent := u.addEnv(e.Parent)
		e.Index = int32(len(u.envs))
		u.envs = append(u.envs, sharedEnv{e, parent})
	}
	return e.Index
}

func (u *unit) analyze() {
	if u.flow == nil {
		u.flow = ir.Analyze(u.f)
	}
}

// replace has every use of v become one of w, which must dominate them.
func (u *unit) replace(v, w *ir.Value) {
	if missing := u.f.NumValues() - len(u.replacement); missing > 0 {
		u.replacement = append(u.replacement, make([]*ir.Value, missing)...)
	}
	u.replacement[v.ID], u.unsettled = w, true
}

func (u *unit) resolve(v *ir.Value) *ir.Value {
	for int(v.ID) < len(u.replacement) && u.replacement[v.ID] != nil {
		v = u.replacement[v.ID]
	}
	return v
}

func (u *unit) resolveAll(values []*ir.Value) {
	for i, v := range values {
		if w := u.resolve(v); w != v {
			values[i] = w
		}
	}
}

// settle applies the replacements to phis and Envs.
func (u *unit) settle() {
	if !u.unsettled {
		return
	}
	u.unsettled = false
	for _, b := range u.f.Blocks {
		for _, phi := range b.Phis() {
			u.resolveAll(phi.Args)
		}
	}
	for _, e := range u.envs {
		u.resolveAll(e.Values)
	}
}

// applyReplacements drops the replaced values and updates all their uses.
func (u *unit) applyReplacements() {
	if u.unsettled {
		u.rewrite(func(v *ir.Value) *ir.Value { return u.resolve(v) })
	}
}

// rewrite calls visit with each value, after those that dominate it and with its
// arguments resolved. Visit may change the value and emit others before it. It
// returns the value, a replacement, or nil to drop one that has no result. Blocks
// that it cuts off with decide are dropped unvisited; u.flow stays usable meanwhile,
// as losing an edge only adds dominators.
func (u *unit) rewrite(visit func(v *ir.Value) *ir.Value) {
	reached := arena.Table[bool](&u.scratch, u.f.NumBlocks())
	reached[u.f.Blocks[0].ID] = true
	kept, edgesChanged := u.f.Blocks[:0], false
	for _, b := range u.f.Blocks {
		if !reached[b.ID] {
			cutSuccs(b)
			continue
		}
		kept = append(kept, b)
		succs := len(b.Succs)
		u.rewriteBlock(b, visit)
		edgesChanged = edgesChanged || len(b.Succs) != succs
		for _, s := range b.Succs {
			reached[s.ID] = true
		}
	}
	u.f.Blocks = kept
	if edgesChanged {
		u.flow = nil
	}
	u.settle()
}

func (u *unit) rewriteBlock(b *ir.Block, visit func(v *ir.Value) *ir.Value) {
	u.block, u.out = b, u.out[:0]
	for _, v := range b.Values {
		if u.unsettled {
			u.resolveAll(v.Args)
		}
		if w := visit(v); w == v {
			u.out = append(u.out, v)
			if v.Op == ir.Deopt {
				break
			}
		} else if w != nil {
			u.replace(v, w)
		}
	}
	b.Values = append(b.Values[:0], u.out...)
}

// emit returns the word op(args), putting it before the value being visited unless it folds.
func (u *unit) emit(op ir.Op, args ...*ir.Value) *ir.Value {
	if v := Fold(u.f, op, 0, args...); v != nil {
		return v
	}
	v := u.f.NewValue(op, ir.Word, 0, args...)
	v.Block = u.block
	u.out = append(u.out, v)
	return v
}

// decide rewrites a comparing value whose condition is known, and returns what a
// visit should.
func (u *unit) decide(v *ir.Value, holds bool) *ir.Value {
	switch {
	case v.Op == ir.Test:
		return truth(u.f, holds)
	case v.Op == ir.Select && holds:
		return v.Args[2]
	case v.Op == ir.Select:
		return v.Args[3]
	case v.Op == ir.Guard && holds:
		return nil
	case v.Op == ir.Guard:
		v.Op = ir.Deopt
		cutSuccs(v.Block)
	case holds:
		makeJump(v.Block, 0)
	default:
		makeJump(v.Block, 1)
	}
	v.Cond, v.Args = 0, nil
	return v
}

// makeJump turns the Branch of b into a Jump to its i'th successor.
func makeJump(b *ir.Block, i int) {
	other, v := b.Succs[1-i], b.Terminator()
	other.RemovePred(slices.Index(other.Preds, b))
	b.Succs = b.Succs[i : i+1]
	v.Op, v.Cond, v.Args = ir.Jump, 0, nil
}

func cutSuccs(b *ir.Block) {
	for _, s := range b.Succs {
		s.RemovePred(slices.Index(s.Preds, b))
	}
	b.Succs = nil
}

// entryTest returns the Branch that alone leads to b, and the condition that then
// holds of its arguments. It returns nil if there is none.
func entryTest(b *ir.Block) (*ir.Value, ir.Cond) {
	if len(b.Preds) != 1 || len(b.Preds[0].Succs) != 2 {
		return nil, 0
	}
	branch := b.Preds[0].Terminator()
	if b.Preds[0].Succs[0] == b {
		return branch, branch.Cond
	}
	return branch, branch.Cond.Negate()
}
