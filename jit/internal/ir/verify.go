package ir

import (
	"errors"
	"fmt"
	"slices"
)

// Verify returns the first way in which f breaks the rules of this package. It does
// not change f, and passes over unreachable blocks, which Analyze drops. If the
// Layout of a frame state has a method Check(*State) error, Verify calls that too. The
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
		case v == nil || v.Op >= numOps || v.Cond > FNotLe || v.Type > Float:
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
func isParameter(v *Value) bool { return v.Op == Callee || v.Op == CountWord }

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
		if v != c.f.context && (v.Op != Const || v != c.f.Const(v.Aux)) && v != c.f.floats[v.Aux] {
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

// A signature gives the types of an op, a letter each: w for a word, f for a float,
// x for either, c for the type that the Cond compares, and - for no result.
type signature struct {
	result   byte
	args     string
	optional int // how many of the last arguments may be missing
}

func (c *verifier) signature(op Op) signature {
	switch op {
	case Callee, CountWord, VarArgCount:
		return signature{'w', "", 0}
	case VarArgLoad, Neg, Not, Alloc:
		return signature{'w', "w", 0}
	case Add, Sub, Mul, MulHigh, Div, Rem, And, Or, Xor, Shl, Shr, Sar:
		return signature{'w', "ww", 0}
	case FAdd, FSub, FMul, FDiv:
		return signature{'f', "ff", 0}
	case FNeg, FAbs, FSqrt, FFloor, FCeil:
		return signature{'f', "f", 0}
	case IntToFloat, BitsToFloat:
		return signature{'f', "w", 0}
	case FloatToInt, FloatBits:
		return signature{'w', "f", 0}
	case Test:
		return signature{'w', "cc", 0}
	case Select:
		return signature{'w', "ccww", 0}
	case Load8, Load16, Load32:
		return signature{'w', "ww", 1}
	case Load64:
		return signature{'x', "ww", 1}
	case Store8, Store16, Store32:
		return signature{'-', "www", 1}
	case Store64:
		return signature{'-', "xww", 1}
	case Guard, Branch:
		return signature{'-', "cc", 0}
	case Call, Switch:
		return signature{'w', "www", 0}
	case TailCall:
		return signature{'-', "www", 0}
	case Barrier:
		return signature{'-', "w", 0}
	case Return:
		if c.f.Kind != Subroutine {
			return signature{'-', "w", 0}
		}
	}
	return signature{'-', "", 0}
}

func hasType(v *Value, letter byte, cond Cond) bool {
	switch letter {
	case '-':
		return v.Type == Void
	case 'x':
		return v.Type != Void
	}
	if letter == 'f' || letter == 'c' && cond.IsFloat() {
		return v.Type == Float
	}
	return v.Type == Word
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
	sig := c.signature(v.Op)
	if n := len(v.Args); n > len(sig.args) || n < len(sig.args)-sig.optional {
		return fmt.Errorf("%v in %v has %d arguments, want %d", v.Op, v.Block, n, len(sig.args))
	}
	if !hasType(v, sig.result, v.Cond) {
		return fmt.Errorf("%v in %v cannot have type %v", v.Op, v.Block, v.Type)
	}
	for i, arg := range v.Args {
		if !hasType(arg, sig.args[i], v.Cond) {
			return fmt.Errorf("argument %d of %v in %v cannot have type %v", i, v.Op, v.Block, arg.Type)
		}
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
	if c.f.Kind == Subroutine && (v.Op.Has(Deopts|RunsCode|Leaf) || isParameter(v) || v.Op == TailCall) {
		return fmt.Errorf("%v in %v is not allowed in a subroutine", v.Op, v.Block)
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
	if layout, ok := s.Layout.(interface{ Check(*FrameState) error }); ok {
		if err := layout.Check(s); err != nil {
			return fmt.Errorf("the frame state of %v in %v: %w", v.Op, v.Block, err)
		}
	}
	return nil
}
