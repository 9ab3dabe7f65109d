package plan

import (
	"context"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/rule"
	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
)

// A site is a call. Its function is in the register at, with the arguments after it, and
// the results go there too.
type site struct {
	*frame
	pc                bytecode.PC
	at, args, results int
	// exact is set if the results are open values, of which the planner can follow just one.
	exact bool
	// startsLoop is set if the results are those that a generic for takes.
	startsLoop bool
}

func (s site) arg(i int) fact {
	if i >= s.args {
		return fact{}
	}
	return s.facts[s.at+1+i]
}

// An inlinedCall is what the frame of a callee knows of its call.
type inlinedCall struct {
	to      uint8 // the plan's register for the first result
	results int
	exact   bool
	done    label // its facts are those of the results
}

func (p *planner) callInstruction(fr *frame, pc bytecode.PC) bool {
	in := fr.proto.Code[pc]
	s := site{frame: fr, pc: pc, at: int(in.A), args: int(in.B), results: int(in.C)}
	s.startsLoop = in.Op == bytecode.Call && fr.proto.Code[pc+1].Op == bytecode.ForInPrep && fr.proto.Code[pc+1].A == in.A
	if in.D&bytecode.OpenArgs != 0 {
		if s.args++; fr.open != s.at+s.args {
			return false
		}
	}
	switch {
	case in.Op == bytecode.TailCall && fr.call != nil:
		s.results, s.exact = fr.call.results, fr.call.exact
	case in.Op == bytecode.TailCall:
		s.results = 1
	case in.D&bytecode.OpenResults != 0:
		s.results, s.exact = 1, true
	}
	if s.at+s.results > len(fr.facts) || !p.call(s) {
		return false
	}
	fr.open = s.at
	return fr.facts == nil || in.Op != bytecode.TailCall || p.leave(fr, s.at, s.results)
}

// leave plans the return of n registers from first.
func (p *planner) leave(fr *frame, first, n int) bool {
	c := fr.call
	switch {
	case c == nil && n == 0:
		p.emit(instr{op: opReturnK, t: nilType})
	case c == nil:
		p.emit(instr{op: opReturn, a: fr.reg(first)})
	case c.exact && n != 1:
		return false
	default:
		results := make([]fact, c.results)
		for i := range results {
			f := constant(basic(kindNil))
			if i < n {
				f = fr.facts[first+i]
			}
			if results[i] = p.move(c.to+uint8(i), fr.reg(first+i), f); f.is(kindFunc) && f.value.function().local {
				results[i] = fact{} // its boxes end here
			}
		}
		jump := p.emit(instr{op: opJump})
		p.nodes[jump].followsResult = len(results) == 1 && results[0].isConstant()
		c.done.jumps = append(c.done.jumps, jump)
		c.done.merge(results)
	}
	fr.facts = nil
	return true
}

func (p *planner) call(s site) bool {
	if !s.facts[s.at].is(kindFunc) {
		return false
	}
	p.cost += stepsPerInstr + int64(s.args)/16
	switch f := s.facts[s.at].value.function(); {
	case f.proto != nil:
		return p.inline(s, f, s.at+1)
	case f.host != nil:
		return p.hostCall(s, f.host)
	case f.builtin == fnIpairs || f.builtin == fnPairs:
		return p.iterator(s, f.builtin)
	case f.builtin == fnAny || f.builtin == fnAll:
		return p.quantifier(s, f.builtin == fnAny)
	default:
		return f.builtin >= fnContains && s.args > 0 && p.builtinCall(s, f.builtin)
	}
}

// inline plans the body of f, whose arguments start at the register first.
func (p *planner) inline(s site, f *function, first int) bool {
	callee := p.newFrame(f, s.end)
	if callee == nil {
		return false
	}
	callee.call = &inlinedCall{to: s.reg(s.at), results: s.results, exact: s.exact}
	for i := range int(f.proto.Params) {
		arg := constant(basic(kindNil))
		if i < s.args {
			arg = s.facts[first+i]
		}
		callee.facts[i] = p.move(callee.reg(i), s.reg(first+i), arg)
	}
	p.function(callee)
	done := &callee.call.done
	for _, i := range done.jumps {
		p.nodes[i].target = len(p.nodes)
	}
	if copy(s.facts[s.at:], done.facts); done.jumps == nil {
		s.facts = nil // it never returns
	}
	return true
}

// padResults ends a call that has given n results.
func (p *planner) padResults(s site, n int) bool {
	for i := n; i < s.results; i++ {
		p.setConstant(s.frame, s.at+i, basic(kindNil))
	}
	return true
}

func (p *planner) hostCall(s site, h *hostFunction) bool {
	if s.args < len(h.params) || s.exact && h.result == nil || h.direct == nil && p.limits.NoReflection {
		return false
	}
	call := &hostCall{h, p.resumptionAt(s)}
	in := instr{op: opHost, b: s.reg(s.at + 1), c: uint8(len(h.params)), p: unsafe.Pointer(call)}
	if r := call.resumption; r != nil && s.end+len(h.params)+len(r.live) > maxRegisters {
		call.resumption = nil
	} else if r != nil {
		// The arguments and the live values make one span, past the frame.
		in.b, in.c = uint8(s.end), 0
		for ; int(in.c) < len(h.params); in.c++ {
			p.move(in.b+in.c, s.reg(s.at+1)+in.c, s.arg(int(in.c)))
		}
		for _, live := range r.live {
			if f := s.facts[live.reg]; live.boxed {
				p.move(in.b+in.c, uint8(f.box.reg), fact{})
			} else {
				p.move(in.b+in.c, s.reg(int(live.reg)), f)
			}
			in.c++
		}
	}
	p.compute(s.frame, s.at, in, h.result)
	return p.padResults(s, 1)
}

// iterator plans a call of ipairs or pairs, whose second result is its argument. That is not so
// for a value with a __pairs, but the loop's first opNext exits for it.
func (p *planner) iterator(s site, id builtin) bool {
	if s.args == 0 || !s.startsLoop {
		return false
	}
	p.cost += stepsPerInstr // for a __pairs
	p.setConstant(s.frame, s.at, (&function{builtin: id + 1}).value())
	if id == fnPairs {
		return p.padResults(s, 2)
	}
	p.setConstant(s.frame, s.at+2, integer(0))
	return p.padResults(s, 3)
}

// quantifier plans any or all as a loop around its function, in a frame of its own:
//
//	0 the list    1 the count of items that are done    2 the function, and its result    3 the item
func (p *planner) quantifier(s site, isAny bool) bool {
	if !s.arg(1).is(kindFunc) || s.end+4 > maxRegisters {
		return false
	}
	fr := &frame{base: s.end, end: s.end + 4, facts: make([]fact, 4)}
	var decided, exhausted, end label
	fr.facts[0] = p.move(fr.reg(0), s.reg(s.at+1), s.arg(0))
	p.loadConstant(fr.reg(1), integer(0))
	head, cost := len(p.nodes), p.cost
	p.cost += stepsPerInstr
	p.jump(fr, &exhausted, instr{op: opNext, a: fr.reg(2), b: fr.reg(0), c: fr.reg(1), n: int64(byHelper)})
	fr.facts[2], fr.facts[3] = s.arg(1), fact{place: elemOf(s.arg(0).likely())}
	if !p.call(site{frame: fr, at: 2, args: 1, results: 1}) {
		p.exit(fr)
	}
	if fr.facts != nil {
		p.test(fr, 2, isAny, &decided)
	}
	if fr.facts != nil {
		p.nodes[p.emit(instr{op: opRepeat, n: p.cost - cost})].target = head
		fr.facts = nil
	}
	p.cost += stepsPerInstr // for the length of the list
	if p.land(fr, &decided); fr.facts != nil {
		p.loadConstant(s.reg(s.at), boolean(isAny))
		p.jump(fr, &end, instr{op: opJump})
	}
	p.land(fr, &exhausted)
	p.loadConstant(s.reg(s.at), boolean(!isAny))
	p.land(fr, &end)
	s.facts[s.at] = fact{}
	return p.padResults(s, 1)
}

func (p *planner) builtinCall(s site, id builtin) bool {
	in := instr{op: opBuiltin, a: s.reg(s.at), b: s.reg(s.at + 1), c: uint8(s.args), when: outcome(s.results), n: int64(id)}
	if !p.specialize(s, id, &in) {
		return false
	}
	p.cost += stepsPerInstr
	// Go data may change between calls, so only scalars, strings and times are folded.
	if args, ok := constants(s.facts[s.at+1 : s.at+1+s.args]); ok && in.op == opBuiltin && in.n == int64(id) && s.results == 1 && allPlain(args) {
		// All the folding for one plan has the fuel of one run.
		m, results := machine{fuel: maxFuel - p.cost, room: maxGarbage, ctx: context.Background(), lua51: p.lua51, lua55: p.lua55}, make([]value, 1)
		ok = m.fuel > 0 && m.callBuiltin(id, in.p, args, results)
		p.cost = maxFuel - m.fuel
		return ok && p.fold(s.frame, s.at, results[0])
	}
	p.emit(in)
	clear(s.facts[s.at : s.at+max(s.results, 1)])
	if id == fnTimestamp {
		s.facts[s.at].place = p.types.time
	}
	return in.op == opBuiltin || p.padResults(s, 1)
}

func allPlain(values []value) bool {
	for _, v := range values {
		if v.t.kind > kindString && !v.is(kindTime) {
			return false
		}
	}
	return true
}

// specialize gives a call of a builtin what can be built from its constant arguments. It
// reports false if the plan cannot make the call.
func (p *planner) specialize(s site, id builtin, in *instr) bool {
	first, second := s.arg(0), s.arg(1)
	isText := second.is(kindString)
	withText := func(o op) { in.op, in.t, in.p, in.n = o, second.value.t, second.value.p, second.value.n }
	switch {
	case id == fnStartsWith && isText && second.value.n < 256:
		withText(opStartsWith)
	case id == fnContains && isText:
		withText(opContains)
	case id == fnContains && s.args > 1 && first.is(kindTable) && first.value.table().indexItems():
		in.n, in.p, in.b, in.c = int64(fnInList), first.value.p, in.b+1, 1
	case id == fnMatches:
		if isText {
			in.p, in.c = unsafe.Pointer(p.patterns[second.value.text()]), 1
		}
		return in.p != nil
	case id == fnTimestamp:
		in.p = unsafe.Pointer(p.types.time)
		return p.types.time.kind == kindTime
	case id == fnInCIDR && isText:
		prefix, err := rule.ParsePrefix(second.value.text())
		in.p, in.c = pointerTo(prefix), 1
		return err == nil
	case id == fnHeaderGet && isText:
		key, ok := headerKey(second.value.text())
		in.p = pointerTo(key)
		return ok
	case id == fnFind || id == fnMatch:
		return (!p.lua51 || isText && pattern.From51(second.value.text()) == second.value.text()) && specializeSearch(s, id, in)
	}
	return true
}

func specializeSearch(s site, id builtin, in *instr) bool {
	source, from, plain := s.arg(1), s.arg(2), s.arg(3)
	in.c = 2
	switch {
	case s.args < 2 || s.args > 2 && !(from.is(kindInt) && from.value.n == 1):
		return false
	case id == fnFind && s.args > 3 && !plain.isConstant():
		return false
	case id == fnFind && (s.args > 3 && plain.value.truth() || source.is(kindString) && pattern.IsPlain(source.value.text())):
		return !s.exact
	case !source.is(kindString) || source.value.n > 256:
		return false
	}
	compiled := pattern.Compile(source.value.text())
	in.p = unsafe.Pointer(compiled)
	return compiled.Captures() <= maxCaptures && (!s.exact || id == fnMatch && compiled.Captures() <= 1)
}
