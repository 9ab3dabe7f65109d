package bytecode

// Verify proves what each register holds at each instruction, for frames that start at
// the first. A frame that a save brings back starts in the middle, so its registers have
// to be checked against what was proved.

// A FrameRule says what the registers of a frame must hold before one instruction. A live
// register that is in none of the sets holds any value.
type FrameRule struct {
	// Reached is false if no path leads to the instruction. Nothing was proved of it then.
	Reached bool
	// IsTarget is set if a jump leads to it.
	IsTarget bool

	Boxes, Cursors RegSet
	// Tables are under construction.
	Tables RegSet
	// Counters has the first of the three hidden registers of each numeric loop around it.
	Counters RegSet
	// Trusted has the boxes that may have been taken to be immutable, and Stored those that
	// may have been assigned to. No closure has a box that is in neither.
	Trusted, Stored RegSet
}

// FindFrameRules fills in the rule of each instruction of p that rules has one for. p must be valid.
func FindFrameRules(p *Proto, rules map[PC]*FrameRule) {
	v := verifier{Proto: p, isTarget: p.Targets()}
	// The last visit of an instruction has what holds on all paths.
	v.visit = func(pc PC, c *contents) {
		if r := rules[pc]; r != nil {
			*r = FrameRule{
				Reached: true, IsTarget: v.isTarget[pc],
				Boxes: c.boxes, Cursors: c.cursors, Tables: c.tables, Trusted: c.trusted, Stored: c.stored,
			}
		}
	}
	if err := v.checkFlow(); err != nil {
		panic(err)
	}
	var counters RegSet
	for pc, in := range p.Code {
		if r := rules[PC(pc)]; r != nil {
			r.Counters = counters
		}
		if in.Op == ForPrep || in.Op == ForLoop {
			counters[in.A>>6] ^= 1 << (in.A & 63)
		}
	}
}

// Targets returns, for each instruction, whether a jump leads to it.
func (p *Proto) Targets() []bool {
	targets := make([]bool, len(p.Code))
	for _, in := range p.Code {
		if to, ok := in.Target(); ok {
			targets[to] = true
		}
	}
	return targets
}

// Declaration returns the NewBox of the variable whose box is in r at pc, or -1. It relies
// on the compiler's scopes, so p must not be Undumped.
func (p *Proto) Declaration(pc PC, r Reg) PC {
	for pc >= 0 && (p.Code[pc].Op != NewBox || p.Code[pc].A != r) {
		pc--
	}
	return pc
}

// Initializer returns the LoadK, Closure or NewTable that gives the variable of the NewBox at
// pc its first value, or -1. The optimizer relies on it if the variable is never assigned, so
// a save is checked against it. targets is the result of Targets.
func (p *Proto) Initializer(pc PC, targets []bool) PC {
	if rest := p.Code[pc+1:]; len(rest) > 1 && rest[0].Op == Closure && rest[1] == (Instr{Op: SetBox, A: rest[0].A, B: p.Code[pc].A, C: 1}) {
		return pc + 1
	}
	for source := p.Code[pc].B; pc > 0 && !targets[pc]; pc-- {
		if !p.Writes(pc - 1).Has(source) {
			continue
		}
		if op := p.Code[pc-1].Op; op == LoadK || op == Closure || op == NewTable {
			return pc - 1
		}
		break
	}
	return -1
}
