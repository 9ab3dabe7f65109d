package plan

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/rule"
)

// The planner goes through a function's bytecode once, in order, and knows a fact about each
// register. Where paths meet it keeps what they agree on. At the head of a loop it forgets the
// registers that the loop writes, so it never has to go back.
//
// Each register of the bytecode is a register of the plan, after those of the frames that it
// is inlined into. Constants are loaded as if nothing were known of them. Most are functions or
// are folded into their users, and finish removes the loads that nothing reads.
//
// What the planner cannot translate becomes an exit, and the rest of the function still gets
// its plan.

// A fact is what the planner knows of a value.
type fact struct {
	// value has a Type if it is a constant.
	value value
	// place is the type of the Go memory that it was read from, or nil. That is only a hint, and
	// the instructions that use it check the value.
	place *Type
	// box is set for a register that stands for a captured variable.
	box *box
	// building is set for a table whose constructor has not ended, unless it is in a variable.
	building bool
}

func constant(v value) fact { return fact{value: v} }

func (f fact) isConstant() bool { return f.value.t != nil }
func (f fact) is(k kind) bool   { return f.isConstant() && f.value.is(k) }

// likely returns the Type that the value has unless it is nil, or nil.
func (f fact) likely() *Type {
	if f.isConstant() {
		return f.value.t
	}
	return f.place.loaded()
}

func (f fact) likelyIs(k kind) bool { return f.likely() != nil && f.likely().kind == k }

func meet(a, b fact) fact {
	switch {
	case a == b:
		return a
	case a.place == b.place || b.is(kindNil) || b.is(kindFalse):
		return fact{place: a.place}
	case a.is(kindNil) || a.is(kindFalse):
		return fact{place: b.place}
	}
	return fact{}
}

// A box is a captured variable. One of set-up is frozen, and so a constant. One that the plan
// makes is a register of its own, as no closure outlives the frame that made it. Its fact holds
// only if the variable is never assigned.
type box struct {
	fact
	frozen bool
	reg    int
}

// A frame is one call of a Lua function.
type frame struct {
	*function
	base    int // the plan's register for its register 0
	nextBox int // the boxes come after the registers
	end     int
	facts   []fact // nil where the code is not reached
	labels  map[bytecode.PC]*label
	open    int // the register that has the one open value, or -1
	// call is where the results go, or nil for the outermost.
	call *inlinedCall
}

// A label is a place in the code that jumps go to.
type label struct {
	facts []fact
	jumps []int // the nodes that wait for its position
	// These are for the head of a loop.
	last bytecode.PC // the last jump back to it
	loop bool
	at   int
	cost int64
}

const (
	maxRegisters = 250
	maxInlining  = 8
	// maxVisits bounds the bytecode that one plan is made from, as inlining can multiply it.
	maxVisits = 1 << 15
)

type planner struct {
	*Environment
	patterns rule.Patterns
	nodes    []planNode
	cost     int64 // of the instructions so far, in steps
	visits   int
	depth    int
	liveness *bytecode.Liveness // of the outermost function, once it is needed
}

// Rule returns the plan of r for an argument of the type in, or nil.
func (env *Environment) Rule(r *rule.Rule, in *Type) *Plan {
	if env == nil {
		return nil
	}
	f := &function{proto: r.Main, upvalues: []*box{{fact: constant(env.globals), frozen: true}}}
	return (&planner{Environment: env, patterns: r.Patterns}).plan(f, in)
}

// Entry returns the plan of the function that set-up gave, or nil.
func (env *Environment) Entry(in *Type) *Plan {
	if env == nil || !env.entry.is(kindFunc) || env.entry.function().proto == nil {
		return nil
	}
	return (&planner{Environment: env}).plan(env.entry.function(), in)
}

func (p *planner) plan(f *function, in *Type) *Plan {
	p.nodes, p.cost = make([]planNode, 0, min(len(f.proto.Code)+16, 256)), stepsPerInstr
	fr := p.newFrame(f, 0)
	if fr == nil {
		return nil
	}
	for i := 1; i < int(f.proto.Params); i++ {
		p.setConstant(fr, i, basic(kindNil))
	}
	fr.facts[0] = fact{place: in}
	if p.lua51 && mayBeUnsafe(in) {
		p.emit(instr{op: opSafe})
	}
	p.function(fr)
	return p.finish(in)
}

// newFrame returns nil if a plan cannot have one more.
func (p *planner) newFrame(f *function, base int) *frame {
	registers := int(f.proto.Registers) + 1 // opNext always writes two
	fr := &frame{function: f, base: base, nextBox: base + registers, end: base + registers, open: -1}
	if p.visits += len(f.proto.Code); p.visits > maxVisits {
		return nil
	}
	for pc, in := range f.proto.Code {
		if in.Op == bytecode.NewBox {
			fr.end++
		} else if target, jumps := in.Target(); jumps && int(target) <= pc {
			l := fr.label(target)
			l.loop, l.last = true, bytecode.PC(pc)
		}
	}
	if fr.end > maxRegisters || p.depth == maxInlining {
		return nil
	}
	fr.facts = make([]fact, registers)
	return fr
}

func (fr *frame) label(pc bytecode.PC) *label {
	if fr.labels == nil {
		fr.labels = map[bytecode.PC]*label{}
	}
	if fr.labels[pc] == nil {
		fr.labels[pc] = &label{}
	}
	return fr.labels[pc]
}

// function plans the code of fr.
func (p *planner) function(fr *frame) {
	p.depth++
	for pc := range bytecode.PC(len(fr.proto.Code)) {
		if l := fr.labels[pc]; l != nil {
			if fr.facts != nil && fr.returnsAt(pc) && !p.instruction(fr, pc) {
				p.exit(fr)
			}
			if p.land(fr, l); l.loop {
				p.enterLoop(fr, l, pc)
			}
		}
		if fr.facts != nil && !p.instruction(fr, pc) {
			p.exit(fr)
		}
	}
	p.depth--
}

// returnsAt reports whether pc is a plain return. Each path that leads to one gets a copy, which
// may know the result.
func (fr *frame) returnsAt(pc bytecode.PC) bool {
	in := fr.proto.Code[pc]
	return in.Op == bytecode.Return && in.D == 0
}

func (p *planner) exit(fr *frame) {
	p.emit(instr{op: opExit})
	fr.facts = nil
}

// merge adds a path that has the given facts to those that lead to l.
func (l *label) merge(facts []fact) {
	if l.facts == nil {
		l.facts = slices.Clone(facts)
		return
	}
	for i := range facts {
		l.facts[i] = meet(l.facts[i], facts[i])
	}
}

// jump emits a forward jump to l.
func (p *planner) jump(fr *frame, l *label, in instr) {
	l.jumps = append(l.jumps, p.emit(in))
	if l.merge(fr.facts); in.op == opJump {
		fr.facts = nil
	}
}

// land puts l here.
func (p *planner) land(fr *frame, l *label) {
	for _, i := range l.jumps {
		p.nodes[i].target = len(p.nodes)
	}
	if fr.facts != nil && l.facts != nil {
		l.merge(fr.facts)
	}
	if l.facts != nil {
		fr.facts, l.facts = l.facts, nil
	}
}

func (p *planner) enterLoop(fr *frame, l *label, head bytecode.PC) {
	if p.visits += int(l.last - head); fr.facts == nil || p.visits > maxVisits {
		return
	}
	for pc := head; pc <= l.last; pc++ {
		for r := range fr.proto.Writes(pc).All() {
			fr.facts[r] = fact{}
		}
	}
	l.facts, l.at, l.cost = slices.Clone(fr.facts), len(p.nodes), p.cost
}

// jumpBack emits the back edge of a loop. A goto can lead into one, past what its head assumes.
func (p *planner) jumpBack(fr *frame, l *label, in instr) bool {
	if l.facts == nil {
		return false
	}
	for i, assumed := range l.facts {
		if actual := fr.facts[i]; assumed.isConstant() && assumed.value != actual.value || assumed.box != nil && assumed.box != actual.box {
			return false
		}
	}
	in.n = p.cost - l.cost
	p.nodes[p.emit(in)].target = l.at
	return true
}

// reg returns the plan's register for r.
func (fr *frame) reg(r int) uint8 { return uint8(fr.base + r) }

func (p *planner) setConstant(fr *frame, r int, v value) {
	p.loadConstant(fr.reg(r), v)
	fr.facts[r] = constant(v)
}

func (p *planner) loadConstant(to uint8, v value) {
	if v.is(kindTime) {
		p.emit(instr{op: opCopy, a: to, p: pointerTo(v)})
	} else {
		p.emit(instr{op: opConst, a: to, t: v.t, p: v.p, n: v.n})
	}
}

// move emits a copy between registers of the plan, and returns the fact of the copy.
func (p *planner) move(to, from uint8, f fact) fact {
	if f.isConstant() {
		p.loadConstant(to, f.value)
	} else if to != from {
		p.emit(instr{op: opMove, a: to, b: from})
	}
	f.building = false
	return f
}
