package plan

import (
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A plan for Lua 5.1 exits at an integer from Go that is not number.Safe. The State then
// makes a float of it, or raises the error.

func (v value) isUnsafe() bool { return v.is(kindInt) && !number.Safe(v.n) }

// mayBeUnsafe reports whether a value of t can read as an integer of more than 32 bits.
func mayBeUnsafe(t *Type) bool {
	if loaded := t.loaded(); loaded != nil && loaded.kind != kindInt && loaded.kind != kindOpaque {
		return false
	}
	return t.form != bind.Scalar || t.scalar.Size() == 8
}

// checkSafe follows in with an opSafe, if in can bring an integer from Go.
func (p *planner) checkSafe(in instr) {
	switch in.op {
	case opNext:
		in.a++
	case opField:
		if !mayBeUnsafe((*field)(in.p).t) {
			return
		}
	case opBuiltin:
		if builtin(in.n) != fnUnix && builtin(in.n) != fnUnixMilli || in.results() == 0 {
			return
		}
	case opFieldInt, opMember, opIndex, opHost:
	default:
		return
	}
	p.nodes = append(p.nodes, planNode{instr: instr{op: opSafe, a: in.a}})
}

func arith51(e object.Event, a, b value) value {
	if a.isNumber() && b.isNumber() {
		return scalar(vm.NumberArith51(e, a.lua(), b.lua()))
	}
	return arith(e, a, b)
}

// whole returns f as an integer if the version of Lua has one for it.
func (m *machine) whole(f float64) value {
	if m.lua51 {
		return scalar(object.Narrowed(f))
	}
	return scalar(object.Normalize(object.Float(f)))
}
