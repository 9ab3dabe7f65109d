package ir

import (
	"errors"
	"fmt"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// Verify returns the first way in which f breaks the rules of this package. It does
// not change f, and passes over unreachable blocks, which Analyze drops. The
// error names the value or block; the caller adds the function and the pass.
func Verify(f *Func) error {
	if len(f.Blocks) == 0 {
		return errors.New("no entry block")
	}
	c := verifier{f: f, byID: make([]*Value, f.NumValues()), index: make([]int32, f.NumValues())}
	if err := c.checkEdges(); err != nil {
		return err
	}
	c.tree = dominators(f)
	if from, to := c.tree.irreducibleEdge(); from != nil {
		return fmt.Errorf("the edge from %v to %v makes the graph irreducible", from, to)
	}
	for _, b := range c.tree.order {
		if err := c.checkBlock(b); err != nil {
			return err
		}
	}
	for _, b := range c.tree.order {
		for _, v := range b.Values {
			if err := c.checkValue(v); err != nil {
				return fmt.Errorf("%w (%s)", err, v.LongString())
			}
		}
	}
	return nil
}

type verifier struct {
	f     *Func
	tree  domTree
	byID  []*Value // the values of reachable blocks
	index []int32  // the place of each in its block
}

func (c *verifier) checkEdges() error {
	blocks := make([]*Block, c.f.NumBlocks())
	for _, b := range c.f.Blocks {
		if int(b.ID) >= len(blocks) || blocks[b.ID] != nil {
			return fmt.Errorf("%v is listed twice or belongs to another function", b)
		}
		blocks[b.ID] = b
	}
	listed := func(b *Block) bool { return int(b.ID) < len(blocks) && blocks[b.ID] == b }
	for _, b := range c.f.Blocks {
		for i, s := range b.Succs {
			if !listed(s) || !slices.Contains(s.Preds, b) || slices.Index(b.Succs, s) != i {
				return fmt.Errorf("the edge from %v to %v is doubled, or known only to %[1]v", b, s)
			}
		}
		for i, p := range b.Preds {
			if !listed(p) || !slices.Contains(p.Succs, b) || slices.Index(b.Preds, p) != i {
				return fmt.Errorf("the edge from %v to %v is doubled, or known only to %[2]v", p, b)
			}
		}
	}
	if entry := c.f.Blocks[0]; len(entry.Preds) > 0 {
		return fmt.Errorf("the entry %v has a predecessor", entry)
	}
	return nil
}

func (c *verifier) checkBlock(b *Block) error {
	for i, v := range b.Values {
		switch {
		case v == nil || v.Op >= numOps || v.Cond > BitSet || v.Type > Float:
			return fmt.Errorf("value %d of %v is nil, or has an unknown op, condition or type", i, b)
		case isFree(v):
			return fmt.Errorf("the constant %v stands in %v", v, b)
		case int(v.ID) >= len(c.byID) || c.byID[v.ID] != nil:
			return fmt.Errorf("%v is listed twice or belongs to another function", v)
		case v.Block != b:
			return fmt.Errorf("%v stands in %v but names %v as its block", v, b, v.Block)
		case v.Op.Has(Terminates) && i != len(b.Values)-1:
			return fmt.Errorf("%v is in the middle of %v", v.Op, b)
		case v.Op == Phi && i > 0 && b.Values[i-1].Op != Phi:
			return fmt.Errorf("phi %v follows %v in %v", v, b.Values[i-1].Op, b)
		case isParameter(v) && (b != c.f.Blocks[0] || i > 0 && !isParameter(b.Values[i-1])):
			return fmt.Errorf("%v %v is not at the start of the entry", v.Op, v)
		case v.Op == Result && (i == 0 || b.Values[i-1].Op != Result && !b.Values[i-1].Op.Has(RunsCode)):
			return fmt.Errorf("%v %v does not follow a call", v.Op, v)
		}
		c.byID[v.ID], c.index[v.ID] = v, int32(i)
	}
	if len(b.Values) == 0 || !b.Terminator().Op.Has(Terminates) {
		return fmt.Errorf("%v has no terminator", b)
	}
	want := 0
	switch b.Terminator().Op {
	case Jump:
		want = 1
	case Branch:
		want = 2
	}
	if len(b.Succs) != want {
		return fmt.Errorf("%v ends in %v and has %d successors, want %d", b, b.Terminator().Op, len(b.Succs), want)
	}
	return nil
}

func isFree(v *Value) bool      { return v.IsConst() || v.Op == Context }
func isParameter(v *Value) bool { return v.Op == Callee || v.Op == CountWord || v.Op == Param }

func (c *verifier) checkValue(v *Value) error {
	if err := c.checkTypes(v); err != nil {
		return err
	}
	if err := c.checkKind(v); err != nil {
		return err
	}
	for i, arg := range v.Args {
		b, at := v.Block, c.index[v.ID]
		if v.Op == Phi {
			if b = b.Preds[i]; !c.tree.reaches(b) {
				continue
			}
			at = int32(len(b.Values))
		}
		if err := c.checkUse(arg, b, at); err != nil {
			return err
		}
	}
	return c.checkState(v)
}

// checkUse checks that v is available before the value at index at in b.
func (c *verifier) checkUse(v *Value, b *Block, at int32) error {
	switch {
	case isFree(v):
		if !slices.Contains(c.f.pins[:], v) && (v.Op != Const || v != c.f.Const(v.Aux)) && v != c.f.floats[v.Aux] {
			return fmt.Errorf("the constant %v used in %v is not the function's own", v, b)
		}
	case int(v.ID) >= len(c.byID) || c.byID[v.ID] != v:
		return fmt.Errorf("%v used in %v but defined in no reachable block", v, b)
	case !c.tree.dominates(v.Block, b):
		return fmt.Errorf("%v used in %v but defined in %v", v, b, v.Block)
	case v.Block == b && c.index[v.ID] >= at:
		return fmt.Errorf("%v used in %v before it is defined", v, b)
	}
	return nil
}

func hasType(v *Value, want operand, cond Cond) bool {
	switch {
	case want == either:
		return v.Type != Void
	case want == compared && cond.IsFloat():
		return v.Type == Float
	}
	return v.Type == want.usualType()
}

func (c *verifier) checkTypes(v *Value) error {
	if slices.Contains(v.Args, nil) {
		return fmt.Errorf("%v in %v has a nil argument", v.Op, v.Block)
	}
	if v.Op == Phi {
		if len(v.Args) != len(v.Block.Preds) || len(v.Args) == 0 {
			return fmt.Errorf("%v has %d arguments, and %v has %d predecessors", v, len(v.Args), v.Block, len(v.Block.Preds))
		}
		for _, arg := range v.Args {
			if arg.Type != v.Type || arg.Type == Void {
				return fmt.Errorf("argument %v of a %v phi in %v has type %v", arg, v.Type, v.Block, arg.Type)
			}
		}
		return nil
	}
	want := opInfo[v.Op].args
	if v.Op == Return && c.f.Kind == SharedRoutine {
		want = nil
	}
	if n := len(v.Args); n != len(want) && (n != len(want)-1 || want[n] != index) {
		return fmt.Errorf("%v in %v has %d arguments, want %d", v.Op, v.Block, n, len(want))
	}
	if !hasType(v, opInfo[v.Op].result, v.Cond) {
		return fmt.Errorf("%v in %v cannot have type %v", v.Op, v.Block, v.Type)
	}
	for i, arg := range v.Args {
		if !hasType(arg, want[i], v.Cond) {
			return fmt.Errorf("argument %d of %v in %v cannot have type %v", i, v.Op, v.Block, arg.Type)
		}
	}
	if v.Scale != 0 && (v.Op.Size() == 0 || len(v.Args) != len(want) || v.Scale > MaxScale || max(v.Aux, -v.Aux) > MaxScaledOffset) {
		return fmt.Errorf("%v in %v cannot scale its index", v.Op, v.Block)
	}
	if v.Op == Alloc && v.Args[0].Op == Const && (v.Args[0].Aux <= 0 || v.Args[0].Aux%8 != 0) {
		return fmt.Errorf("%v allocates %v bytes, want a positive multiple of 8", v, v.Args[0])
	}
	return nil
}

// checkKind checks that v is allowed under the convention of the function.
func (c *verifier) checkKind(v *Value) error {
	if (v.Op == VarArgCount || v.Op == VarArgLoad) && !c.f.IsVararg {
		return fmt.Errorf("%v in %v, but the function has no variable arguments", v.Op, v.Block)
	}
	if !c.f.Kind.IsHandler() && (v.Op == SetPin || v.Op == Dispatch || v.Cond > FNotLe) {
		return fmt.Errorf("%v in %v is allowed only in a handler", v.Op, v.Block)
	}
	if c.f.Kind.IsHandler() && v.Op.Has(Deopts|RunsCode|Leaf) || c.f.Kind == Handler && isParameter(v) {
		return fmt.Errorf("%v in %v is not allowed in a handler", v.Op, v.Block)
	}
	if c.f.Kind == SharedRoutine && (v.Op.Has(Deopts|RunsCode|Leaf) || isParameter(v) || v.Op == TailCall) {
		return fmt.Errorf("%v in %v is not allowed in a routine", v.Op, v.Block)
	}
	return nil
}

func (c *verifier) checkState(v *Value) error {
	s := v.State
	switch {
	case s == nil && v.Op.Has(RunsCode):
		return fmt.Errorf("%v in %v has no lazy frame state and is not a leaf", v.Op, v.Block)
	case s == nil && v.Op.Has(Deopts):
		return fmt.Errorf("%v in %v has no frame state to deoptimize to", v.Op, v.Block)
	case s == nil:
		return nil
	case !v.Op.Has(Deopts | RunsCode):
		return fmt.Errorf("%v in %v has a frame state but cannot deoptimize", v.Op, v.Block)
	case s.Frame == nil:
		return fmt.Errorf("the frame state of %v in %v has no frame", v.Op, v.Block)
	case slices.ContainsFunc(s.Others, func(e *Env) bool { return e.Parent != nil }):
		return fmt.Errorf("in the frame state of %v in %v, an env that is no frame has a parent", v.Op, v.Block)
	}
	for e := range s.Envs {
		for _, held := range e.Values {
			if held == nil || held.Type == Void || held.Op == Context {
				return fmt.Errorf("the frame state of %v in %v cannot hold %v", v.Op, v.Block, held)
			}
			if err := c.checkUse(held, v.Block, c.index[v.ID]); err != nil {
				return err
			}
		}
	}
	if s.Map != nil {
		if err := checkMap(s); err != nil {
			return fmt.Errorf("the frame state of %v in %v: %w", v.Op, v.Block, err)
		}
	}
	return nil
}

// checkMap checks that s describes every virtual object that it refers to, and that
// each Lua frame in it has the registers that the interpreter will need.
func checkMap(s *FrameState) error {
	described := map[int64]bool{}
	for _, o := range s.Map.Objects {
		described[int64(o.ID)] = true
	}
	for env := range s.Envs {
		// A Lua value is a tag and then a payload.
		for i := 0; i+1 < len(env.Values) && env.MapValues() != nil; i += 2 {
			tag, id := env.Values[i], env.Values[i+1].Aux
			if tag.Op == Const && tag.Aux == int64(stackmap.TagVirtual) && !described[id] {
				return fmt.Errorf("%s refers to object %d, which is not described", env.label(), id)
			}
		}
	}
	// Every frame but the innermost is waiting for a call to return.
	for f, after := s.Map.Frame, s.Map.After; f != nil; f, after = f.Parent, true {
		if f.Registers() != f.Live(after) {
			return fmt.Errorf("%v lacks live registers", f)
		}
	}
	return nil
}
