package plan

import (
	"math"
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
)

// A planNode is an instr of a plan that is not finished.
type planNode struct {
	instr
	target int
	// live has the registers whose values matter before it.
	live    bytecode.RegSet
	reached bool
	// followsResult is set for an opJump that only the node before it leads to, with a constant.
	followsResult bool
	// keepsOperand is set for a jump whose register a matters after it.
	keepsOperand bool
	position     int // in the code
}

func (p *planner) emit(in instr) int {
	p.nodes = append(p.nodes, planNode{instr: in})
	at := len(p.nodes) - 1
	if p.lua51 {
		p.checkSafe(in)
	}
	return at
}

func (o op) jumps() bool { return o >= opJump }

func (o op) fallsThrough() bool { return o > opReturnK && o != opJump && o != opLoop && o != opRepeat }

func (o op) goesBack() bool { return o == opForLoop || o == opLoop || o == opRepeat }

// onlyWrites reports whether o cannot exit, and so is needless if nothing reads its result.
func (o op) onlyWrites() bool { return o == opConst || o == opCopy || o == opMove || o == opNot }

// A span is n registers from first.
type span struct {
	first *uint8 // a field of the instr
	n     int
}

// operands returns the registers that in reads, and those that it writes.
func (in *instr) operands() (reads [2]span, writes span) {
	a, b, c := span{&in.a, 1}, span{&in.b, 1}, span{&in.c, 1}
	switch in.op {
	case opExit, opReturnK, opJump, opLoop, opRepeat:
		return reads, writes
	case opConst, opCopy:
		return reads, a
	case opReturn, opCheck, opSafe, opIfTrue, opIfFalse, opIsKind, opEqualString, opEqualNumber, opOrderNumber, opOrderTime:
		return [2]span{a}, writes
	case opEqual, opOrder:
		return [2]span{a, b}, writes
	case opIndex, opAdd, opMul, opArith, opArith51:
		return [2]span{b, c}, a
	case opConcat, opTable, opHost:
		return [2]span{{&in.b, in.count()}}, a
	case opBuiltin:
		return [2]span{{&in.b, in.count()}}, span{&in.a, in.results()}
	case opForPrep, opForLoop:
		return [2]span{{&in.a, 3}}, span{&in.a, 4}
	case opNext:
		return [2]span{b, c}, span{&in.a, 2}
	}
	return [2]span{b}, a
}

func (s span) addTo(set *bytecode.RegSet) {
	for i := range s.n {
		set.Add(*s.first + uint8(i))
	}
}

// finish tidies the nodes and packs them into a Plan. It returns nil if that could never return.
func (p *planner) finish(in *Type) *Plan {
	p.emit(instr{op: opExit})
	p.shortenJumps()
	p.findLiveRegisters()
	for i := range p.nodes {
		if n := &p.nodes[i]; n.op.onlyWrites() && !p.liveAfter(i).Has(n.a) {
			n.op, n.target = opJump, i+1
		}
	}
	p.shortenJumps()
	p.dropNeedless()
	p.exitBeforeUnsafeCalls(in)
	p.dropNeedless()
	plan := &Plan{fuel: maxFuel, laps: math.MaxInt32, lua51: p.lua51, lua55: p.lua55}
	if p.limits.Steps > 0 {
		plan.fuel = int32(min(p.limits.Steps, maxFuel))
	}
	if p.limits.LoopSteps > 0 {
		plan.laps = p.limits.LoopSteps
	}
	returns := slices.ContainsFunc(p.nodes, func(n planNode) bool { return n.reached && (n.op == opReturn || n.op == opReturnK) })
	registers := p.renumberRegisters()
	if !returns || p.cost > int64(plan.fuel) || registers > maxFrame || len(p.nodes) > math.MaxUint16 {
		return nil
	}
	plan.fuel, plan.registers, plan.code = plan.fuel-int32(p.cost), uint8(registers), p.pack()
	plan.keepsArgument = !in.isLoadedThroughPointer() && slices.ContainsFunc(plan.code, func(in instr) bool { return in.op == opHost })
	return plan
}

// past returns the first node from i on that is no opJump. Those only go forward.
func (p *planner) past(i int) int {
	for p.nodes[i].op == opJump {
		i = p.nodes[i].target
	}
	return i
}

// shortenJumps takes the short way wherever a value is made only to be tested or returned,
// as those of conditions and of inlined functions are. It goes backward, so each node sees
// the short ways of those that it leads to.
func (p *planner) shortenJumps() {
	for i := len(p.nodes) - 2; i >= 0; i-- {
		n := &p.nodes[i]
		if n.op.jumps() && n.target > i {
			n.target = p.past(n.target)
		}
		switch to, next := &p.nodes[n.target], &p.nodes[p.past(i+1)]; {
		case n.op == opJump && !to.op.fallsThrough() && !to.op.jumps():
			n.instr = to.instr
		case n.op == opConst && p.nodes[i+1].followsResult && (next.op == opIfTrue || next.op == opIfFalse) && next.a == n.a:
			if jump := &p.nodes[i+1]; jump.op == opJump && n.constant().truth() == (next.op == opIfTrue) {
				jump.target = next.target
			} else if jump.op == opJump {
				jump.target = p.past(jump.target + 1)
			}
		case n.op == opConst && next.op == opReturn && next.a == n.a:
			n.op = opReturnK
		case n.op == opMove && next.op == opReturn && next.a == n.a:
			n.op, n.a = opReturn, n.b
		}
	}
}

// findLiveRegisters leaves out the reads of the nodes whose results nothing reads.
func (p *planner) findLiveRegisters() {
	for again := true; again; {
		again = false
		for i := len(p.nodes) - 1; i >= 0; i-- {
			n := &p.nodes[i]
			live := p.liveAfter(i)
			if !n.op.onlyWrites() || live.Has(n.a) {
				var written bytecode.RegSet
				reads, writes := n.operands()
				writes.addTo(&written)
				for w := range live {
					live[w] &^= written[w]
				}
				reads[0].addTo(&live)
				reads[1].addTo(&live)
			}
			if live != n.live {
				n.live, again = live, true
			}
		}
		// Without a loop, one pass has seen all that follows each node.
		again = again && slices.ContainsFunc(p.nodes, func(n planNode) bool { return n.op >= opForLoop })
	}
}

func (p *planner) liveAfter(i int) (live bytecode.RegSet) {
	if n := &p.nodes[i]; n.op.jumps() {
		live = p.nodes[n.target].live
	}
	if p.nodes[i].op.fallsThrough() {
		live.Union(p.nodes[i+1].live)
	}
	return live
}

// dropNeedless leaves reached set only in the nodes that the code must have, and in the last.
func (p *planner) dropNeedless() {
	for i := range p.nodes {
		p.nodes[i].reached = i == 0
	}
	for i := range p.nodes {
		// Only a goto makes a loop whose head no earlier node leads to, and that is never planned.
		if n := &p.nodes[i]; n.reached {
			if n.op.jumps() {
				p.nodes[n.target].reached = true
			}
			if n.op.fallsThrough() {
				p.nodes[i+1].reached = true
			}
		}
	}
	next := len(p.nodes) - 1 // that is kept
	p.nodes[next].reached = true
	for i := next - 1; i >= 0; i-- {
		n := &p.nodes[i]
		if n.op == opJump && n.target <= next {
			n.reached = false
		} else if n.reached {
			next = i
		}
	}
}

// renumberRegisters closes the gaps between the registers that are used, and returns how many
// those are. Their order stays, so a span is still a span.
func (p *planner) renumberRegisters() int {
	used := bytecode.RegSet{1} // the argument
	for i := range p.nodes {
		if n := &p.nodes[i]; n.reached {
			reads, writes := n.operands()
			reads[0].addTo(&used)
			reads[1].addTo(&used)
			writes.addTo(&used)
		}
	}
	var renamed [256]uint8
	count := 0
	for r := range used.All() {
		renamed[r] = uint8(count)
		count++
	}
	for i := range p.nodes {
		n := &p.nodes[i]
		if reads, _ := n.operands(); reads[1].first == &n.c {
			n.c = renamed[n.c]
		}
		// This is asked here because the sets of live registers have the old numbers.
		n.keepsOperand = n.op.jumps() && p.liveAfter(i).Has(n.a)
		n.a, n.b = renamed[n.a], renamed[n.b]
	}
	return count
}

// pack returns the code, in which each field op is fused with a test of its value.
func (p *planner) pack() []instr {
	count := 0
	for i := range p.nodes {
		if p.nodes[i].position = count; p.nodes[i].reached {
			count++
		}
	}
	code := make([]instr, 0, count)
	for _, n := range p.nodes {
		if !n.reached {
			continue
		}
		if n.op.jumps() {
			n.instr.target = uint16(p.nodes[n.target].position)
		}
		if last := len(code) - 1; last >= 0 && code[last].a == n.a {
			code[last].op = fused(code[last].op, n)
		}
		code = append(code, n.instr)
	}
	return code
}

// fused returns the op that does first and then test, or else first. Only opTestBool leaves the
// value in its register. test stays as it is for any jump that leads to it.
func fused(first op, test planNode) op {
	comparesNumber := test.op == opEqualNumber || test.op == opOrderNumber
	switch {
	case first == opFieldBool && (test.op == opIfTrue || test.op == opIfFalse):
		return opTestBool
	case test.keepsOperand:
	case first == opFieldInt && comparesNumber && test.t.kind == kindInt:
		return opTestInt
	case first == opFieldFloat && comparesNumber && test.t.kind == kindFloat:
		return opTestFloat
	case first == opFieldString && test.op == opEqualString:
		return opTestString
	}
	return first
}
