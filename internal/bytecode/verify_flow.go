package bytecode

// contents is what the verifier knows of the registers at one point. A register
// that is in none of the first four sets may hold anything.
type contents struct {
	// True on every path.
	values, boxes, cursors RegSet
	tables                 RegSet // values that a NewTable left and no Variable exposes

	// True of a box on some path. No box may get both.
	trusted RegSet // taken to be immutable
	stored  RegSet // assigned to, or given to a closure that may do so
}

// merge keeps what also holds for d, and reports whether that changed c.
func (c *contents) merge(d *contents) bool {
	old := *c
	c.values, c.boxes = c.values.and(d.values), c.boxes.and(d.boxes)
	c.cursors, c.tables = c.cursors.and(d.cursors), c.tables.and(d.tables)
	c.trusted.Union(d.trusted)
	c.stored.Union(d.stored)
	return *c != old
}

func (c *contents) forget(s RegSet) {
	for _, set := range [...]*RegSet{&c.values, &c.boxes, &c.cursors, &c.tables, &c.trusted, &c.stored} {
		*set = set.minus(s)
	}
}

// useBox notes a use of the box in r, and reports whether it agrees with the others.
func (c *contents) useBox(r Reg, immutable bool) bool {
	if immutable {
		c.trusted.Add(r)
	} else {
		c.stored.Add(r)
	}
	return !c.trusted.Has(r) || !c.stored.Has(r)
}

// A flow follows the paths of a function until what is known at each jump target
// stops changing. Knowledge only ever gets worse, so a fault met on the way is real.
type flow struct {
	*verifier
	entries map[PC]*contents
	work    []PC
	queued  []bool

	locals, cursors, others []RegSet // the Variables in scope, by kind
}

func (v *verifier) checkFlow() error {
	f := flow{
		verifier: v, entries: map[PC]*contents{}, queued: make([]bool, len(v.Code)),
		locals:  v.scopes(func(x *Variable) bool { return x.Kind == Local }),
		cursors: v.scopes(func(x *Variable) bool { return x.Kind == LoopCursor }),
		others:  v.scopes(func(x *Variable) bool { return x.Kind != Local && x.Kind != LoopCursor }),
	}
	f.reach(0, contents{values: run{0, int(v.Params)}.set()})
	for len(f.work) > 0 {
		pc := f.work[0]
		f.work, f.queued[pc] = f.work[1:], false
		if err := f.follow(pc, *f.entries[pc]); err != nil {
			return err
		}
	}
	return nil
}

func (f *flow) reach(pc PC, c contents) {
	if entry := f.entries[pc]; entry == nil {
		first := c
		f.entries[pc] = &first
	} else if !entry.merge(&c) {
		return
	}
	if !f.queued[pc] {
		f.work, f.queued[pc] = append(f.work, pc), true
	}
}

// follow goes from pc to the next jump target.
func (f *flow) follow(pc PC, c contents) error {
	for {
		in := f.Code[pc]
		if fault := f.read(pc, &c); fault != "" {
			return f.faultAt(pc, fault)
		} else if f.visit != nil {
			known := c // so that c stays on the stack
			f.visit(pc, &known)
		}
		c.forget(in.spoils())
		if to, ok := in.Target(); ok {
			jumped := c
			if in.Op == ForLoop {
				f.write(pc, &jumped)
			}
			f.reach(to, jumped)
		}
		if !in.FallsThrough() {
			return nil
		}
		if in.Op != ForLoop {
			f.write(pc, &c)
		}
		if pc++; f.isTarget[pc] {
			f.reach(pc, c)
			return nil
		}
	}
}

// read checks what the instruction at pc needs, and returns the fault, if any.
func (f *flow) read(pc PC, c *contents) string {
	in := f.Code[pc]
	variables := f.locals[pc]
	variables.Union(f.others[pc])
	variables.Union(f.cursors[pc])
	c.tables = c.tables.minus(variables) // debug.setlocal could replace them

	values, boxes := f.reads(pc)
	switch {
	case !values.minus(c.values).empty():
		return "reads a register that may hold no value"
	case !boxes.minus(c.boxes).empty():
		return "reads a register that may hold no box"
	case !f.locals[pc].minus(c.values).minus(c.boxes).empty(),
		!f.others[pc].minus(c.values).empty(), !f.cursors[pc].minus(c.cursors).empty():
		return "a variable may hold no value"
	case !variables.and(in.spoils()).empty():
		return "spoils a variable"
	}

	agrees := true
	switch in.Op {
	case SetList, SetListOpen:
		if !c.tables.Has(in.A) {
			return "register may hold no new table"
		}
	case GetBox:
		agrees = in.C == 0 || c.useBox(in.B, true)
	case SetBox:
		agrees = in.C == 1 || c.useBox(in.B, false)
	case Closure:
		for _, u := range f.Protos[in.D].Upvalues {
			agrees = agrees && (!u.InParent || c.useBox(u.Index, u.Immutable))
		}
	}
	if !agrees {
		return "an immutable variable may be assigned to"
	}
	return ""
}

// write applies the results of the instruction at pc. checkLoops has seen to it
// that the hidden registers of a loop keep what its prep put there.
func (f *flow) write(pc PC, c *contents) {
	in := f.Code[pc]
	results := in.results().set()
	c.forget(results)
	switch in.Op {
	case NewBox:
		c.boxes.Union(results)
	case ForInPrep:
		c.cursors.Union(results)
	case NewTable:
		c.tables.Union(results)
		c.values.Union(results)
	case ForPrep, ForIn:
		c.tables = c.tables.minus(f.Writes(pc))
		c.values.Union(results)
	default:
		c.values.Union(results)
	}
}
