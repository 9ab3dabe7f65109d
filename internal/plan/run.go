package plan

import (
	"context"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A machine is one run of a plan. It and its registers stay on Go's stack.
type machine struct {
	// fuel is the steps that are left. The planner has taken those of each instruction once,
	// and a loop takes those of its body each time that it goes round.
	fuel int64
	// laps is the same for Limits.LoopSteps, and room for maxGarbage.
	laps, room int64
	ctx        context.Context
	calls      *Calls
	// argument has no Type if the State would not get the same value a second time.
	argument     value
	lua51, lua55 bool
}

func (m *machine) spend(steps int64) bool {
	m.fuel -= steps
	return m.fuel >= 0
}

// allocate must allow each allocation. A State charges steps for the same work, though fewer.
func (m *machine) allocate(bytes int) bool {
	m.room -= int64(bytes) + 16
	return m.room >= 0 && m.spend(int64(bytes/64))
}

// Go clears a frame before each run, so most plans get a small one.
const smallFrame, maxFrame = 6, 48

func (m *machine) executeLarge(p *Plan, argument value) value {
	if p.registers <= 2*smallFrame {
		var frame [2 * smallFrame]value
		frame[0] = argument
		return m.execute(p.code, unsafe.Pointer(&frame))
	}
	var frame [maxFrame]value
	frame[0] = argument
	return m.execute(p.code, unsafe.Pointer(&frame))
}

// execute runs code, whose argument is in the first register of frame. It checks no bounds: the
// planner ends all code with an opExit, and has counted the registers.
func (m *machine) execute(code []instr, frame unsafe.Pointer) value {
	reg := func(i uint8) *value { return (*value)(unsafe.Add(frame, uintptr(i)*unsafe.Sizeof(value{}))) }
	after := func(in *instr, n uint16) *instr {
		return (*instr)(unsafe.Add(unsafe.Pointer(in), uintptr(n)*unsafe.Sizeof(instr{})))
	}
	first := unsafe.SliceData(code)
	for in := first; ; {
		// The switch is an indirect jump, which takes longer than these two ops that most runs have.
		for ; in.op == opFieldPointer; in = after(in, 1) {
			a, b := reg(in.a), reg(in.b)
			if b.t != in.t {
				return value{}
			}
			t, p := (*field)(in.p).t.elem, *(*unsafe.Pointer)(unsafe.Add(b.p, in.n))
			if p == nil {
				t = &basicTypes[kindNil]
			}
			a.t, a.p = t, p
		}
		if in.op == opReturnK {
			return in.constant()
		}
		var v value     // for the label result
		var got outcome // for the label compared
		a := reg(in.a)
		switch in.op {
		default:
			return value{}
		case opReturn:
			return *a
		case opConst:
			a.t, a.p, a.n = in.t, in.p, in.n
		case opCopy:
			*a = *(*value)(in.p)
		case opMove:
			*a = *reg(in.b)

		case opFieldInt:
			b := reg(in.b)
			if b.t != in.t {
				return value{}
			}
			a.t, a.n = &basicTypes[kindInt], *(*int64)(unsafe.Add(b.p, in.n))
		case opFieldFloat:
			b := reg(in.b)
			if b.t != in.t {
				return value{}
			}
			a.t, a.n = &basicTypes[kindFloat], *(*int64)(unsafe.Add(b.p, in.n))
		case opFieldBool:
			b := reg(in.b)
			if b.t != in.t {
				return value{}
			}
			a.t = boolean(*(*bool)(unsafe.Add(b.p, in.n))).t
		case opFieldString:
			b := reg(in.b)
			if b.t != in.t {
				return value{}
			}
			s := *(*header)(unsafe.Add(b.p, in.n))
			a.t, a.p, a.n = &basicTypes[kindString], s.p, s.n
		case opFieldSlice:
			b := reg(in.b)
			if b.t != in.t {
				return value{}
			}
			s := *(*header)(unsafe.Add(b.p, in.n))
			a.t, a.p, a.n = (*field)(in.p).t, s.p, s.n
		case opField:
			b := reg(in.b)
			if b.t != in.t {
				return value{}
			}
			v = m.field((*field)(in.p), b.p)
			goto result

		case opTestInt:
			b := reg(in.b)
			if b.t != in.t {
				return value{}
			}
			x := *(*int64)(unsafe.Add(b.p, in.n))
			in = after(in, 1)
			got = compareInts(x, in.n)
			goto compared
		case opTestFloat:
			b := reg(in.b)
			if b.t != in.t {
				return value{}
			}
			x := *(*float64)(unsafe.Add(b.p, in.n))
			in = after(in, 1)
			got = compareFloats(x, in.constant().float())
			goto compared
		case opTestBool:
			b := reg(in.b)
			if b.t != in.t {
				return value{}
			}
			x := *(*bool)(unsafe.Add(b.p, in.n))
			a.t = boolean(x).t
			if in = after(in, 1); x == (in.op == opIfTrue) {
				goto jump
			}
		case opTestString:
			b := reg(in.b)
			if b.t != in.t {
				return value{}
			}
			x := *(*string)(unsafe.Add(b.p, in.n))
			if in, got = after(in, 1), unordered; sameText(x, in.constant().text()) {
				got = same
			}
			goto compared

		case opMember:
			v = m.member(reg(in.b), in.constant().text())
			goto result
		case opIndex:
			v = m.index(*reg(in.b), *reg(in.c))
			goto result
		case opLen:
			v = length(*reg(in.b))
			goto result
		case opNot:
			a.t = boolean(!reg(in.b).truth()).t
		case opAdd:
			b, c := reg(in.b), reg(in.c)
			if b.is(kindInt) && c.is(kindInt) {
				a.t, a.n = b.t, b.n+c.n
			} else if b.isNumber() && c.isNumber() {
				a.t, a.n = &basicTypes[kindFloat], float(b.asFloat()+c.asFloat()).n
			} else {
				v = arith(object.EventAdd, *b, *c)
				goto result
			}
		case opMul:
			b, c := reg(in.b), reg(in.c)
			if b.is(kindInt) && c.is(kindInt) {
				a.t, a.n = b.t, b.n*c.n
			} else if b.isNumber() && c.isNumber() {
				a.t, a.n = &basicTypes[kindFloat], float(b.asFloat()*c.asFloat()).n
			} else {
				return value{}
			}
		case opArith:
			v = arith(object.Event(in.n), *reg(in.b), *reg(in.c))
			goto result
		case opArith51:
			v = arith51(object.Event(in.n), *reg(in.b), *reg(in.c))
			goto result
		case opSafe:
			if a.isUnsafe() {
				return value{}
			}
		case opConcat:
			v = m.concat(unsafe.Slice(reg(in.b), in.count()))
			goto result
		case opTable:
			if m.allocate(int(unsafe.Sizeof(table{})) + 64*in.count()) {
				v = (*template)(in.p).construct(unsafe.Slice(reg(in.b), in.count()))
			}
			goto result
		case opCheck:
			if a.t != in.t {
				return value{}
			}

		case opBuiltin:
			if !m.callBuiltin(builtin(in.n), in.p, unsafe.Slice(reg(in.b), in.count()), unsafe.Slice(a, in.results())) {
				return value{}
			}
		case opHost:
			v = m.callHost((*hostCall)(in.p), unsafe.Slice(reg(in.b), in.count()))
			goto result
		case opStartsWith:
			b := reg(in.b)
			if !b.is(kindString) {
				return value{}
			}
			a.t = boolean(b.n >= in.n && b.text()[:in.n] == in.constant().text()).t
		case opContains:
			v = m.contains(*reg(in.b), in.constant())
			goto result

		case opJump:
			goto jump
		case opIfTrue:
			if a.truth() {
				goto jump
			}
		case opIfFalse:
			if !a.truth() {
				goto jump
			}
		case opIsKind:
			if got = unordered; a.t == in.t {
				got = same
			}
			goto compared
		case opEqualString:
			if got = unordered; !a.is(kindString) {
				got = m.equal(*a, in.constant())
			} else if sameText(a.text(), in.constant().text()) {
				got = same
			}
			goto compared
		case opEqualNumber, opOrderNumber:
			switch {
			case a.t == in.t && a.is(kindInt):
				got = compareInts(a.n, in.n)
			case a.t == in.t:
				got = compareFloats(a.float(), in.constant().float())
			case in.op == opEqualNumber:
				got = m.equal(*a, in.constant())
			default:
				got = m.order(*a, in.constant())
			}
			goto compared
		case opEqual:
			got = m.equal(*a, *reg(in.b))
			goto compared
		case opOrderTime:
			if a.is(kindTime) {
				got = outcomeOf(a.time().Compare(*(*time.Time)(in.p)))
			}
			goto compared
		case opOrder:
			got = m.order(*a, *reg(in.b))
			goto compared

		case opForPrep:
			limit, step := reg(in.a+1), reg(in.a+2)
			if !a.is(kindInt) || !limit.is(kindInt) || !step.is(kindInt) || step.n == 0 {
				return value{}
			} else if step.n > 0 && a.n > limit.n || step.n < 0 && a.n < limit.n {
				goto jump
			}
			// The limit becomes the number of laps to come, so that nothing overflows.
			if step.n > 0 {
				limit.n = int64(uint64(limit.n-a.n) / uint64(step.n))
			} else {
				limit.n = int64(uint64(a.n-limit.n) / uint64(-step.n))
			}
			*reg(in.a + 3) = integer(a.n)
		case opForLoop:
			if left := reg(in.a + 1); left.n != 0 {
				left.n--
				a.n += reg(in.a + 2).n
				*reg(in.a + 3) = integer(a.n)
				goto loop
			}
		case opNext:
			b, counter, item := reg(in.b), reg(in.c), reg(in.a+1)
			if i := counter.n; !b.is(kindList) || b.t.elem.form != bind.Struct {
				if more, ok := m.next(traversal(in.n), *b, &counter.n, a, item); !ok {
					return value{}
				} else if !more {
					goto jump
				}
			} else if i < b.n {
				item.t, item.p = b.t.elem, unsafe.Add(b.p, uintptr(i)*b.t.elem.size)
				a.t, a.n, counter.n = &basicTypes[kindInt], i+1, i+1
			} else {
				goto jump
			}
		case opLoop:
			goto loop
		case opRepeat:
			goto repeat
		}
		in = after(in, 1)
		continue

	result:
		if v.t == nil {
			return value{}
		}
		*reg(in.a), in = v, after(in, 1)
		continue
	compared:
		if got&in.when != 0 {
			goto jump
		} else if got == unknown {
			return value{}
		}
		in = after(in, 1)
		continue
	loop:
		if m.laps -= in.n; m.laps < 0 {
			return value{}
		}
	repeat:
		if !m.spend(in.n) {
			return value{}
		}
	jump:
		in = after(first, in.target)
	}
}

// next takes one step of a traversal of v, of which count members are done.
func (m *machine) next(how traversal, v value, count *int64, key, item *value) (more, ok bool) {
	if how == byPairs && v.is(kindObject) {
		for members := v.node().List; *count < int64(len(members)); {
			member := &members[*count]
			*count++
			if !m.spend(1 + int64(len(member.Key))/32) {
				return false, false
			} else if !member.Value.IsNil() {
				*key, *item = text(member.Key), node(member)
				return true, item.t != nil
			}
		}
		return false, true
	}
	if n := itemCount(v); *count >= n {
		return false, n >= 0
	}
	*item = m.item(v, *count)
	*count++
	*key = integer(*count)
	// Whether a nil ends ipairs depends on the type of the list.
	return true, item.t != nil && (how == byHelper || !item.is(kindNil))
}
