package plan

import (
	"math"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

func pointerTo[T any](x T) unsafe.Pointer { return unsafe.Pointer(&x) }

func (fr *frame) literal(i int) value {
	switch k := fr.proto.Constants[i]; k.Kind {
	case bytecode.StringConstant:
		return text(k.Text)
	case bytecode.IntConstant:
		return integer(int64(k.Bits))
	case bytecode.FloatConstant:
		return float(math.Float64frombits(k.Bits))
	case bytecode.NilConstant:
		return basic(kindNil)
	default:
		return boolean(k.Kind == bytecode.TrueConstant)
	}
}

// spare returns a register that the bytecode does not use.
func (fr *frame) spare() int { return int(fr.proto.Registers) }

// instruction plans the one at pc, or reports false if the plan has to exit there.
func (p *planner) instruction(fr *frame, pc bytecode.PC) bool {
	in := fr.proto.Code[pc]
	a, b, c := int(in.A), int(in.B), int(in.C)
	target, _ := in.Target()
	switch in.Op {
	case bytecode.Move:
		fr.facts[a] = p.move(fr.reg(a), fr.reg(b), fr.facts[b])
	case bytecode.LoadNil:
		for i := range b {
			p.setConstant(fr, a+i, basic(kindNil))
		}
	case bytecode.LoadK:
		p.setConstant(fr, a, fr.literal(int(in.D)))
	case bytecode.NewBox:
		fr.facts[a] = fact{box: &box{fact: p.move(uint8(fr.nextBox), fr.reg(b), fr.facts[b]), reg: fr.nextBox}}
		fr.nextBox++
	case bytecode.GetBox:
		return p.readBox(fr, a, fr.facts[b].box, c == 1)
	case bytecode.GetUpval:
		return p.readBox(fr, a, fr.upvalues[b], fr.proto.Upvalues[b].Immutable)
	case bytecode.SetBox:
		return c == 0 && p.writeBox(fr, fr.facts[b].box, a) // a function that uses itself could not be inlined
	case bytecode.SetUpval:
		return p.writeBox(fr, fr.upvalues[b], a)
	case bytecode.Closure:
		return p.closure(fr, a, fr.proto.Protos[in.D])

	case bytecode.GetGlobal:
		return p.readBox(fr, a, fr.upvalues[b], fr.proto.Upvalues[b].Immutable) && p.member(fr, a, a, fr.literal(int(in.D)))
	case bytecode.GetField:
		return p.member(fr, a, b, fr.literal(int(in.D)))
	case bytecode.GetInt:
		p.setConstant(fr, fr.spare(), integer(int64(in.D)))
		return p.index(fr, a, b, fr.spare())
	case bytecode.GetIndex:
		return p.index(fr, a, b, c)
	case bytecode.Self:
		return p.method(fr, a, b, fr.literal(int(in.D)).text())
	case bytecode.NewTable:
		return p.newTable(fr, a, b, fr.proto.Templates[in.D].Keys)
	case bytecode.SetList:
		return p.addItems(fr, pc, a, int64(in.D), fr.facts[b:b+c])
	case bytecode.SetField:
		return p.addKey(fr, pc, b, constant(fr.literal(int(in.D))), fr.facts[a])
	case bytecode.SetInt:
		return p.addKey(fr, pc, b, constant(integer(int64(in.D))), fr.facts[a])
	case bytecode.SetIndex:
		return p.addKey(fr, pc, b, fr.facts[c], fr.facts[a])

	case bytecode.Not:
		p.compute(fr, a, instr{op: opNot, b: fr.reg(b)}, nil)
	case bytecode.Len:
		p.cost += stepsPerInstr
		p.compute(fr, a, instr{op: opLen, b: fr.reg(b)}, nil)
	case bytecode.Concat:
		p.compute(fr, a, instr{op: opConcat, b: fr.reg(b), c: in.C}, nil)

	case bytecode.Jump:
		if fr.returnsAt(target) {
			return p.instruction(fr, target)
		}
		p.jump(fr, fr.label(target), instr{op: opJump})
	case bytecode.JumpIf:
		p.test(fr, a, c == 1, fr.label(target))
	case bytecode.JumpEq, bytecode.JumpLt, bytecode.JumpLe:
		p.compare(fr, in, b, fr.label(target))
	case bytecode.JumpEqK, bytecode.JumpLtK, bytecode.JumpLeK, bytecode.JumpGtK, bytecode.JumpGeK:
		p.setConstant(fr, fr.spare(), fr.literal(b))
		p.compare(fr, in, fr.spare(), fr.label(target))

	case bytecode.Loop:
		p.cost += stepsPerInstr
		ok := p.jumpBack(fr, fr.label(target), instr{op: opLoop})
		if ok {
			fr.facts = nil
		}
		return ok
	case bytecode.ForPrep:
		clear(fr.facts[a : a+4])
		p.jump(fr, fr.label(target), instr{op: opForPrep, a: fr.reg(a)})
	case bytecode.ForLoop:
		p.cost += stepsPerInstr
		clear(fr.facts[a : a+4])
		return p.jumpBack(fr, fr.label(target), instr{op: opForLoop, a: fr.reg(a)})
	case bytecode.ForInPrep:
		return p.startTraversal(fr, a)
	case bytecode.ForIn:
		return p.advanceTraversal(fr, a, c, fr.label(target))
	case bytecode.Close:
		return fr.facts[a].is(kindNil)

	case bytecode.Call, bytecode.TailCall:
		return p.callInstruction(fr, pc)
	case bytecode.Return:
		if in.D&bytecode.OpenArgs == 0 {
			return p.leave(fr, a, b)
		}
		return (b == 0 || fr.open == a+b) && fr.open >= 0 && p.leave(fr, fr.open-b, b+1)
	default:
		return in.Op.Kind() == bytecode.Arithmetic && p.arith(fr, in)
	}
	return true
}

// compute emits an instruction that leaves a value in r, which is read from memory of the type place.
func (p *planner) compute(fr *frame, r int, in instr, place *Type) {
	in.a = fr.reg(r)
	p.emit(in)
	fr.facts[r] = fact{place: place}
}

// fold makes v the value of r, unless computing it has exited.
func (p *planner) fold(fr *frame, r int, v value) bool {
	ok := v.t != nil && !(p.lua51 && v.isUnsafe())
	if ok {
		p.setConstant(fr, r, v)
	}
	return ok
}

func (p *planner) readBox(fr *frame, to int, from *box, immutable bool) bool {
	switch {
	case from == nil:
		return false
	case from.frozen || immutable:
		fr.facts[to] = p.move(fr.reg(to), uint8(from.reg), from.fact)
	default:
		fr.facts[to] = p.move(fr.reg(to), uint8(from.reg), fact{})
	}
	return true
}

func (p *planner) writeBox(fr *frame, to *box, from int) bool {
	if to == nil || to.frozen {
		return false
	}
	p.move(uint8(to.reg), fr.reg(from), fr.facts[from])
	return true
}

func (p *planner) closure(fr *frame, to int, proto *bytecode.Proto) bool {
	f := &function{proto: proto, local: true, upvalues: make([]*box, len(proto.Upvalues))}
	for i, u := range proto.Upvalues {
		if u.InParent {
			f.upvalues[i] = fr.facts[u.Index].box
		} else {
			f.upvalues[i] = fr.upvalues[u.Index]
		}
	}
	return p.fold(fr, to, f.value())
}

// member plans R[to] = R[from][key], for a string.
func (p *planner) member(fr *frame, to, from int, key value) bool {
	holder := fr.facts[from]
	if holder.is(kindTable) {
		return p.fold(fr, to, holder.value.table().member(key.text()))
	}
	t := holder.likely()
	if t == nil || t.kind != kindStruct {
		p.cost += stepsPerInstr + key.n/walk.ScannedPerStep
		p.compute(fr, to, instr{op: opMember, b: fr.reg(from), t: key.t, p: key.p, n: key.n}, elemOf(t))
		return true
	}
	f := t.fields[key.text()]
	if f == nil {
		return false
	}
	p.cost += stepsPerInstr
	p.compute(fr, to, instr{op: fieldOp(f), b: fr.reg(from), t: t, p: unsafe.Pointer(f), n: int64(f.Offset)}, f.t)
	return true
}

// elemOf returns the type of the items or entries of t, which may be nil.
func elemOf(t *Type) *Type {
	if t == nil {
		return nil
	}
	return t.elem
}

func fieldOp(f *field) op {
	switch t := f.t; {
	case f.Via != nil:
	case t.scalar == object.GoInt64:
		return opFieldInt
	case t.scalar == object.GoFloat64:
		return opFieldFloat
	case t.scalar == object.GoBool:
		return opFieldBool
	case t.form == bind.String:
		return opFieldString
	case t.form == bind.Slice:
		return opFieldSlice
	case t.form == bind.Pointer && t.elem.form == bind.Struct:
		return opFieldPointer
	}
	return opField
}

func (p *planner) index(fr *frame, to, from, key int) bool {
	switch holder, k := fr.facts[from], fr.facts[key]; {
	case k.is(kindString):
		return p.member(fr, to, from, k.value)
	case holder.is(kindTable) && k.is(kindInt):
		return p.fold(fr, to, holder.value.table().item(k.value.n))
	default:
		p.cost += stepsPerInstr
		p.compute(fr, to, instr{op: opIndex, b: fr.reg(from), c: fr.reg(key)}, elemOf(holder.likely()))
	}
	return true
}

// method plans R[to+1] = R[from]; R[to] = R[from][name], for a call with a colon.
func (p *planner) method(fr *frame, to, from int, name string) bool {
	self, t := fr.facts[from], fr.facts[from].likely()
	if t == nil && timeMethods[name] != noBuiltin {
		t = p.types.time
	} else if t == nil {
		t = &basicTypes[kindString]
	}
	var f value
	switch id := methodOf(t, name); {
	case self.is(kindTable):
		f = self.value.table().member(name)
	case t.kind == kindString && p.strings.is(kindTable):
		f = p.strings.table().member(name)
	case id != noBuiltin:
		f = (&function{builtin: id}).value()
	}
	p.cost += stepsPerInstr
	p.emit(instr{op: opCheck, a: fr.reg(from), t: t})
	fr.facts[to+1] = p.move(fr.reg(to+1), fr.reg(from), self)
	return p.fold(fr, to, f)
}

// constants returns the values of facts if they all are constants. A closure in a table could
// outlive its boxes, so the plan's own do not count.
func constants(facts []fact) (values []value, ok bool) {
	if slices.ContainsFunc(facts, func(f fact) bool { return !f.isConstant() || f.is(kindFunc) && f.value.function().local }) {
		return nil, false
	}
	values = make([]value, len(facts))
	for i, f := range facts {
		values[i] = f.value
	}
	return values, true
}

func (p *planner) newTable(fr *frame, to, from int, keys []int32) bool {
	names := make(template, len(keys))
	for i, key := range keys {
		if key != bytecode.Positional {
			names[i] = new(fr.proto.Constants[key].Text)
		}
	}
	values, ok := constants(fr.facts[from : from+len(keys)])
	if !ok {
		p.compute(fr, to, instr{op: opTable, b: fr.reg(from), c: uint8(len(keys)), p: unsafe.Pointer(&names)}, nil)
		return true
	}
	ok = p.fold(fr, to, names.construct(values))
	fr.facts[to].building = true
	return ok
}

// underConstruction returns the constant table in r if a store to it is part of its constructor.
// Only then is the store certain to happen before any read, so that the planner can do it now.
func (fr *frame) underConstruction(pc bytecode.PC, r int) *table {
	if !fr.facts[r].building || slices.ContainsFunc(fr.proto.Variables, func(v bytecode.Variable) bool { return int(v.Reg) == r && v.InScope(pc) }) {
		return nil
	}
	return fr.facts[r].value.table()
}

func (p *planner) addItems(fr *frame, pc bytecode.PC, r int, first int64, items []fact) bool {
	for i, item := range items {
		if !p.addKey(fr, pc, r, constant(integer(first+int64(i))), item) {
			return false
		}
	}
	return true
}

func (p *planner) addKey(fr *frame, pc bytecode.PC, r int, key, v fact) bool {
	t := fr.underConstruction(pc, r)
	if _, ok := constants([]fact{key, v}); t == nil || !ok || v.is(kindNil) {
		return false
	} else if key.is(kindString) {
		t.setMember(key.value.text(), v.value)
	} else if key.is(kindInt) && t.item(key.value.n).is(kindNil) {
		t.setItem(key.value.n, v.value)
	} else {
		return false
	}
	t.isLiteral = t.isLiteral && t.sparse == nil && allPlain([]value{v.value})
	return true
}

func (p *planner) arith(fr *frame, in bytecode.Instr) bool {
	e, left, right := vm.EventOf(in.Op), int(in.B), int(in.B)
	if in.Op.ReadsC() {
		right = int(in.C)
	} else if in.Op.HasLiteral() {
		right = fr.spare()
		k := fr.literal(int(in.D))
		if p.setConstant(fr, right, k); in.C != 0 {
			left, right = right, left
		}
		if vm.AddsZero(in.Op, k.lua()) { // a plan calls no metamethod
			e = object.EventAdd
		}
	}
	p.cost += stepsPerInstr
	apply := arith
	if p.lua51 {
		apply = arith51
	}
	if x, y := fr.facts[left], fr.facts[right]; x.isConstant() && y.isConstant() {
		return p.fold(fr, int(in.A), apply(e, x.value, y.value))
	}
	code := instr{op: opArith, b: fr.reg(left), c: fr.reg(right), n: int64(e)}
	if p.lua51 {
		code.op = opArith51
	} else if e == object.EventAdd {
		code.op = opAdd
	} else if e == object.EventMul {
		code.op = opMul
	}
	p.compute(fr, int(in.A), code, nil)
	return true
}

// test jumps to l if the truth of r is as given.
func (p *planner) test(fr *frame, r int, truth bool, l *label) {
	switch f := fr.facts[r]; {
	case !f.isConstant() && truth:
		p.jump(fr, l, instr{op: opIfTrue, a: fr.reg(r)})
	case !f.isConstant():
		p.jump(fr, l, instr{op: opIfFalse, a: fr.reg(r)})
	case f.value.truth() == truth:
		p.jump(fr, l, instr{op: opJump})
	}
}

var outcomes = [bytecode.NumOps]outcome{
	bytecode.JumpEq: same, bytecode.JumpEqK: same, bytecode.JumpLt: less, bytecode.JumpLtK: less,
	bytecode.JumpLe: less | same, bytecode.JumpLeK: less | same, bytecode.JumpGtK: greater, bytecode.JumpGeK: greater | same,
}

// compare plans a comparison whose right operand is in the register right.
func (p *planner) compare(fr *frame, in bytecode.Instr, right int, l *label) {
	left, when := int(in.A), outcomes[in.Op]
	isEquality := when == same
	if in.C == 0 {
		when ^= every
	}
	if fr.facts[left].isConstant() && !fr.facts[right].isConstant() {
		left, right, when = right, left, when.mirrored()
	}
	x, y := fr.facts[left], fr.facts[right]
	code := instr{op: opOrder, a: fr.reg(left), b: fr.reg(right), when: when}
	if p.cost += stepsPerInstr; isEquality {
		code.op = opEqual
	}
	with := func(o op, k value) { code.op, code.t, code.p, code.n = o, k.t, k.p, k.n }
	switch k := y.value; {
	case !y.isConstant():
	case isEquality && k.t.kind <= kindTrue:
		with(opIsKind, k)
	case k.isNumber():
		if f, exact := k.lua().ExactFloat(); exact && x.likelyIs(kindFloat) {
			k = float(f)
		}
		if with(opOrderNumber, k); isEquality {
			code.op = opEqualNumber
		}
	case x.likelyIs(kindTime) && !isEquality: // a nil may be compared for equality
		if t, ok := asTime(k); ok {
			code.op, code.p = opOrderTime, pointerTo(t)
		}
	case isEquality && k.is(kindString) && k.n < walk.CopiedPerStep:
		with(opEqualString, k)
	}
	p.jump(fr, l, code)
}

// startTraversal plans a ForInPrep. Its cursor becomes the count of the members that are done.
func (p *planner) startTraversal(fr *frame, base int) bool {
	iterator, control := fr.facts[base], fr.facts[base+2]
	if !iterator.is(kindFunc) || !fr.facts[base+3].is(kindNil) {
		return false
	}
	id := iterator.value.function().builtin
	p.setConstant(fr, base+4, integer(0))
	return id == fnIpairsNext && control.is(kindInt) && control.value.n == 0 || id == fnPairsNext && control.is(kindNil)
}

func (p *planner) advanceTraversal(fr *frame, base, variables int, end *label) bool {
	how := byIpairs
	if !fr.facts[base].is(kindFunc) {
		return false
	} else if fr.facts[base].value.function().builtin == fnPairsNext {
		how = byPairs
	}
	p.cost += 2 * stepsPerInstr
	clear(fr.facts[base+4 : base+7])
	p.jump(fr, end, instr{op: opNext, a: fr.reg(base + 5), b: fr.reg(base + 1), c: fr.reg(base + 4), n: int64(how)})
	fr.facts[base+6].place = elemOf(fr.facts[base+1].likely())
	for i := 2; i < variables; i++ {
		p.setConstant(fr, base+5+i, basic(kindNil))
	}
	return true
}
