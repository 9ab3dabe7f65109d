package plan

import (
	"reflect"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A function of the host may change any Go data. If it has changed what the plan read before the
// call, a State that started from the top would go another way:
//
//	req.left > 0 and take() and req.name:rep(2) == "aa"
//
// The plan exits at rep, and by then nothing is left. So the State must start at the call of
// take instead. That is a deoptimization, and the call's resumption is its frame state. It
// lists the registers that are live across the call, and the plan keeps their values.
//
// Only values that no call can change are kept: scalars, strings, times, pointers, the argument,
// and what the State can find among its globals. A slice is not, as a State's view of it would
// show what the call appends. If a call has anything else live, or is in a loop or an inlined
// function, the plan makes it only if no Go data can have been read yet. Otherwise it exits first.
//
// Mostly nothing has changed. So after an exit the plan runs again, with the results that it has
// recorded. If it comes to its last call by the same way and with the same values, the State
// starts from the top, and so counts every step.

// A resumption says how a State goes on from a call in the outermost function.
type resumption struct {
	proto *bytecode.Proto
	pc    bytecode.PC
	live  []liveRegister
}

type liveRegister struct {
	reg   bytecode.Reg
	boxed bool
	// target is the Type of the struct that it points to, if it was read from such a pointer.
	target *Type
}

// resumptionAt returns that of the call s, or nil.
func (p *planner) resumptionAt(s site) *resumption {
	if s.proto == nil || s.call != nil || s.proto.IsVararg {
		return nil
	}
	for head, l := range s.labels {
		if l.loop && head <= s.pc && s.pc <= l.last {
			return nil
		}
	}
	if p.liveness == nil {
		p.liveness = bytecode.Analyze(s.proto)
	}
	r := &resumption{proto: s.proto, pc: s.pc}
	for reg := range p.liveness.Across(s.pc).All() {
		f := s.facts[reg]
		live := liveRegister{reg: reg, boxed: f.box != nil}
		if live.boxed {
			f = f.box.fact
		}
		if int(reg) >= s.at {
			return nil
		} else if f.place != nil && f.place.form == bind.Pointer && !live.boxed {
			live.target = f.place.elem
		}
		r.live = append(r.live, live)
	}
	return r
}

// keeps reports whether a State can be given all of values, which are those of r.live.
func (m *machine) keeps(r *resumption, values []value) bool {
	for i := range values {
		switch v := &values[i]; {
		case v.t == nil:
			return false
		case v.t.kind <= kindString || v.is(kindTime) || m.isArgument(v):
		case v.is(kindStruct) && v.t == r.live[i].target:
		case v.is(kindFunc) && v.function().home.in != nil:
		case v.is(kindTable) && (v.table().home.in != nil || v.table().isLiteral):
		default:
			return false
		}
	}
	return true
}

// isArgument reports whether v, which is not nil, is the argument.
func (m *machine) isArgument(v *value) bool {
	return v.t == m.argument.t && v.p == m.argument.p && (!v.is(kindList) || v.n == m.argument.n)
}

// sameValue compares two values that keeps allows. A register may have anything in the fields
// that its kind does not use.
func sameValue(a, b value) bool {
	switch {
	case a.t != b.t:
		return false
	case a.t.kind <= kindTrue:
		return true
	case a.isNumber():
		return a.n == b.n
	case a.is(kindString):
		return a.text() == b.text()
	case a.is(kindTime):
		return a == b
	case a.is(kindTable) && a.table().isLiteral:
		return slices.EqualFunc(a.table().items, b.table().items, sameValue) && slices.Equal(a.table().keys, b.table().keys) &&
			slices.EqualFunc(a.table().values, b.table().values, sameValue)
	}
	return a.p == b.p
}

// exitBeforeUnsafeCalls makes an exit of each call of the host that may follow a read of Go
// data, unless it has a resumption. The others need none.
func (p *planner) exitBeforeUnsafeCalls(in *Type) {
	if !slices.ContainsFunc(p.nodes, func(n planNode) bool { return n.op == opHost }) {
		return
	}
	seen := map[value]bool{}
	hasData := mayBeGoData(in) || slices.ContainsFunc(p.nodes, func(n planNode) bool {
		if n.reached && n.op == opConst && !seen[n.constant()] {
			seen[n.constant()] = true
			return mayLeadToGoData(n.constant())
		}
		return n.reached && n.op == opHost && mayBeGoData((*hostCall)(n.p).result)
	})
	firstRead := slices.IndexFunc(p.nodes, func(n planNode) bool { return n.reached && n.op.reads() })
	if in.isLoadedThroughPointer() {
		firstRead = 0
	} else if firstRead < 0 || !hasData {
		firstRead = len(p.nodes)
	}
	// A read in a loop comes before all of its next lap. The outer loops end later.
	for i, n := range p.nodes {
		if n.reached && n.op.goesBack() && i >= firstRead {
			firstRead = min(firstRead, n.target)
		}
	}
	for i := range p.nodes {
		if n := &p.nodes[i]; n.op == opHost && i < firstRead {
			(*hostCall)(n.p).resumption = nil
		} else if n.op == opHost && (*hostCall)(n.p).resumption == nil {
			n.instr = instr{op: opExit}
		}
	}
}

// reads reports whether o may read Go memory, given a value that leads to some.
func (o op) reads() bool {
	return opFieldInt <= o && o <= opLen || o == opBuiltin || o == opContains || o == opNext
}

// mayBeGoData reports whether a value of the type t, which may be nil, can lead to memory that changes.
func mayBeGoData(t *Type) bool {
	return t != nil && !slices.Contains([]bind.Form{bind.Scalar, bind.String, bind.Duration, bind.Time, bind.Document}, t.form)
}

// isLoadedThroughPointer reports whether to load an argument of the type t may be to read the host's memory.
func (t *Type) isLoadedThroughPointer() bool {
	return t.form == bind.Any || t.form == bind.Bytes || t.form == bind.Pointer && t.elem.form != bind.Struct
}

func mayLeadToGoData(v value) bool {
	if v.is(kindTable) {
		t := v.table()
		return !allPlain(t.items) || !allPlain(t.values) || t.sparse != nil
	}
	return v.is(kindStruct) || v.is(kindList) || v.is(kindMap)
}

// variant returns a function that takes the registers up to that of the callee as its parameters,
// and starts with the call. The code before the call is in no loop with it, so that can be
// overwritten. It has room: an instruction for each box, and one to load the callee.
func (r *resumption) variant() *bytecode.Proto {
	p := *r.proto
	p.Code = slices.Clone(p.Code)
	call := &p.Code[r.pc]
	p.Params, call.B, call.D = call.A+1, 0, call.D&^bytecode.OpenArgs
	prologue := p.Code[:0]
	for _, live := range r.live {
		if live.boxed {
			prologue = append(prologue, bytecode.Instr{Op: bytecode.NewBox, A: live.reg, B: live.reg})
		}
	}
	for len(prologue) < int(r.pc) {
		prologue = append(prologue, bytecode.Instr{Op: bytecode.Jump, D: int32(r.pc)})
	}
	// The variables that are in scope at the call are so from the start, and those that have ended never are.
	p.Variables = slices.DeleteFunc(slices.Clone(p.Variables), func(v bytecode.Variable) bool { return v.End <= r.pc })
	for i := range p.Variables {
		if v := &p.Variables[i]; v.Start <= r.pc {
			v.Start = 0
		}
	}
	return &p
}

// resume returns a function and its arguments that do what f would after the last of calls.
func (calls *Calls) resume(s *host.Isolate, f, argument object.Value) (object.Value, []object.Value) {
	last := &calls.list[len(calls.list)-1]
	p := last.resumption.variant()
	g := s.Load(s.Engine.Link(p), object.Nil)
	s.Barrier(&g.Closure().Header)
	for i := range f.Closure().NumBoxes() {
		g.Closure().SetBox(i, f.Closure().Box(i))
	}
	args, tables := make([]object.Value, p.Params), map[unsafe.Pointer]object.Value{}
	for i, v := range calls.kept {
		to := &args[last.resumption.live[i].reg]
		switch {
		case v.t == nil:
			*to = argument
		case v.is(kindTable) && !tables[v.p].IsNil():
			*to = tables[v.p]
		default:
			if *to = toLua(s, v); v.is(kindTable) {
				tables[v.p] = *to
			}
		}
	}
	results := reflect.FuncOf(nil, slices.Collect(last.f.Type().Outs()), false)
	standIn := reflect.MakeFunc(results, func([]reflect.Value) []reflect.Value { return last.again() })
	args[p.Params-1] = s.Converter.ToLua(s, standIn.Interface())
	return g, args
}

// toLua converts a value that keeps allows, other than the argument.
func toLua(s *host.Isolate, v value) object.Value {
	switch v.t.kind {
	case kindString:
		return s.NewString(v.text())
	case kindTime:
		return s.Converter.ToLua(s, v.time())
	case kindStruct:
		return s.Converter.ToLua(s, reflect.NewAt(v.t.typ, v.p).Interface())
	case kindFunc:
		return v.function().home.find(s)
	case kindTable:
		from := v.table()
		if !from.isLiteral {
			return from.home.find(s)
		}
		t := s.NewTable(len(from.items), len(from.keys))
		for i, item := range from.items {
			s.SetInt(t, int64(i+1), toLua(s, item))
		}
		for i, key := range from.keys {
			s.SetName(t, key, toLua(s, from.values[i]))
		}
		return t.Value()
	}
	return v.lua()
}

// A home is a place among the globals, or in a table that has one. Its zero is none.
type home struct {
	in  *table // the globals have themselves
	key string
}

func (h home) find(s *host.Isolate) object.Value {
	if h.key == "" {
		return s.Globals.Value()
	} else if t := h.in.home.find(s); t.Tag == object.TagTable {
		return s.GetName(t.Table(), h.key)
	}
	return object.Nil
}
