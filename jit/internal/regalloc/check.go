package regalloc

import (
	"fmt"
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Check runs the allocated code on symbols in place of numbers. It returns an error
// unless, on every path, each operand holds its argument and each frame state can be read.
// It trusts none of the allocator's analyses: it takes only the places of phis from it.
func (r *Allocation) Check() error {
	c := checker{Allocation: r, starts: make([]contents, len(r.a.blocks))}
	blocks := r.a.f.Blocks
	c.starts[blocks[0].ID] = make(contents, cell(Operand{Kind: Slot, Imm: int64(r.SlotBytes)}))
	for _, v := range blocks[0].Values {
		if v.Op == ir.Param {
			c.starts[blocks[0].ID][r.a.machine.Arguments[v.Aux]] = v
		}
	}
	// Knowledge only shrinks from round to round, so an early error is a real one.
	for again := true; again; {
		again = false
		for _, b := range blocks {
			c.now = append(c.now[:0], c.starts[b.ID]...)
			c.block(b)
			for _, succ := range b.Succs {
				again = c.edge(b, succ) || again
			}
			if c.err != nil {
				return fmt.Errorf("bad allocation in b%d: %w", b.ID, c.err)
			}
		}
	}
	return nil
}

// contents has, by cell, the value that a register or spill slot is known to hold, or nil.
type contents []*ir.Value

type checker struct {
	*Allocation
	starts []contents // by block ID, after the phis
	now    contents
	passed []*Instr // since the last call
	err    error
}

func (c *checker) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

func (c *checker) block(b *ir.Block) {
	code := c.Code(b)
	body := code.Body
	for _, v := range b.Values {
		for len(body) > 0 && body[0].IsMove {
			c.move(&body[0])
			body = body[1:]
		}
		if len(body) > 0 && body[0].Value == v {
			c.instr(&body[0])
			body = body[1:]
		} else if v.Op != ir.Jump && v.Op.Has(ir.Writes|ir.Deopts|ir.Terminates) {
			c.fail("v%d is missing", v.ID)
		}
	}
	for i := range code.Exit {
		c.move(&code.Exit[i])
	}
}

// edge passes the current contents to succ, and reports whether that took knowledge
// from a block that was checked already.
func (c *checker) edge(b, succ *ir.Block) bool {
	atEnd := c.now
	defer func() { c.now = atEnd }()
	c.now = slices.Clone(atEnd)
	entry := c.Code(succ).Entry
	for i := range entry {
		c.move(&entry[i])
	}

	next := slices.Clone(c.now)
	for i, v := range next {
		if v != nil && v.Op == ir.Phi && v.Block == succ {
			next[i] = nil
		}
	}
	index := slices.Index(succ.Preds, b)
	for _, p := range succ.Phis() {
		phi := c.a.of(p)
		if phi.flags&needed == 0 {
			continue
		}
		place := InRegister(c.a.blocks[succ.ID].in.find(phi))
		if place.Reg == NoReg {
			place = c.slot(p)
		}
		if c.expect(place, p.Args[index], p); c.err != nil {
			return false
		}
		next[cell(place)] = p
	}

	known, changed := c.starts[succ.ID], false
	if known == nil {
		c.starts[succ.ID] = next
	}
	for i, v := range known {
		if v != nil && v != next[i] {
			known[i], changed = nil, true
		}
	}
	return changed && c.a.blocks[succ.ID].index <= c.a.blocks[b.ID].index
}

func (c *checker) slot(v *ir.Value) Operand {
	if offset, ok := c.Slots.Of(v); ok {
		return Operand{Kind: Slot, Imm: int64(offset)}
	}
	return Operand{}
}

func (c *checker) move(in *Instr) {
	c.expect(in.Args[0], in.Value, in.Value)
	c.write(in.Dst, in.Value)
}

func (c *checker) write(dst Operand, v *ir.Value) {
	m := c.a.machine
	allowed := m.Words | 1<<m.SwapWord
	if v.Type == ir.Float {
		allowed = m.Floats | 1<<m.SwapFloat
	}
	if dst.Kind == Register && !allowed.Has(dst.Reg) || dst.Kind == Slot && dst.Imm == 0 && c.a.f.IsVararg {
		c.fail("v%d may not be in %v", v.ID, dst)
		return
	}
	c.now[cell(dst)] = v
}

func (c *checker) instr(in *Instr) {
	v, m := in.Value, c.a.machine
	for i, arg := range v.Args {
		need := [...]Accept{Const: AcceptConst, Slot: AcceptSlot, Memory: AcceptLoad}[in.Args[i].Kind]
		if m.Accepts(v)[i]&need != need {
			c.fail("v%d does not accept %v", v.ID, in.Args[i])
		}
		c.expect(in.Args[i], arg, v)
	}
	c.now[m.SwapWord], c.now[m.SwapFloat] = nil, nil
	switch {
	case v.Op == ir.Param || v.Op == ir.Result:
		c.expect(InRegister(m.Arguments[v.Aux]), v, v)
	case v.Op == ir.Pass:
		c.now[m.Arguments[v.Aux]], c.passed = v.Args[0], append(c.passed, in)
		return
	case v.Op.Has(ir.RunsCode | ir.Terminates):
		for _, p := range c.passed {
			c.expect(InRegister(m.Arguments[p.Value.Aux]), p.Value.Args[0], v)
		}
		c.passed = c.passed[:0]
	}
	if v.Op.Has(ir.RunsCode) {
		clear(c.now[:cell(Operand{Kind: Slot})])
		for _, next := range v.Block.Values[slices.Index(v.Block.Values, v)+1:] {
			if next.Op != ir.Result {
				break
			}
			c.now[m.Arguments[next.Aux]] = next
		}
	}
	if v.State != nil {
		for _, h := range in.LiveRegisters {
			c.expect(InRegister(Reg(h.Register)), h.Value, v)
		}
		for env := range v.State.Envs {
			for _, x := range env.Values {
				if !x.IsConst() && !slices.ContainsFunc(in.LiveRegisters, func(h LiveRegister) bool { return h.Value == x }) {
					c.expect(c.slot(x), x, v)
				}
			}
		}
	}
	if in.Dst.Kind != None {
		c.write(in.Dst, v)
	}
}

// expect fails unless o gives want to user.
func (c *checker) expect(o Operand, want, user *ir.Value) {
	var ok bool
	switch o.Kind {
	case Const:
		ok = want.IsConst() && want.Aux == o.Imm
	case Register, Slot:
		ok = c.now[cell(o)] == want || want.Op == ir.Context && o.Is(c.a.machine.pinned(want))
	case Memory:
		if ok = want.Op.Has(ir.Reads) && want.Block == user.Block; !ok {
			break
		}
		c.expect(InRegister(o.Reg), want.Args[0], user)
		if o.Index != NoReg {
			c.expect(InRegister(o.Index), want.Args[1], user)
		}
		between := user.Block.Values[slices.Index(user.Block.Values, want)+1 : slices.Index(user.Block.Values, user)]
		ok = !slices.ContainsFunc(between, func(v *ir.Value) bool { return mustFollow(v, want) })
	}
	if !ok {
		c.fail("v%d needs v%d, which is not in %v", user.ID, want.ID, o)
	}
}
