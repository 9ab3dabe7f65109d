package plan

import (
	"cmp"
	"math"
	"strings"
	"time"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// An outcome is the result of a comparison. A jump has the set of those for which it is taken.
type outcome uint8

const (
	less outcome = 1 << iota
	same
	greater
	unordered // as NaN is, and as unequal values are to ==

	unknown outcome = 0 // the plan must exit
	every           = less | same | greater | unordered
)

func outcomeOf(order int) outcome { return 1 << (order + 1) }

func compareInts(a, b int64) outcome {
	if a < b {
		return less
	} else if a > b {
		return greater
	}
	return same
}

func compareFloats(a, b float64) outcome {
	switch {
	case a < b:
		return less
	case a > b:
		return greater
	case a == b:
		return same
	}
	return unordered
}

func compareMixed(i int64, f float64) outcome {
	switch {
	case math.IsNaN(f):
		return unordered
	case number.IntLessFloat(i, f):
		return less
	case number.IntEqFloat(i, f):
		return same
	}
	return greater
}

// mirrored returns the outcomes for swapped operands.
func (o outcome) mirrored() outcome { return o&(same|unordered) | o&less<<2 | o&greater>>2 }

// order compares for < and <=.
func (m *machine) order(a, b value) outcome {
	switch x, y := a.t.kind, b.t.kind; {
	case x == kindInt && y == kindInt:
		return compareInts(a.n, b.n)
	case x == kindFloat && y == kindFloat:
		return compareFloats(a.float(), b.float())
	case x == kindInt && y == kindFloat:
		return compareMixed(a.n, b.float())
	case x == kindFloat && y == kindInt:
		return compareMixed(b.n, a.float()).mirrored()
	case x == kindString && y == kindString && m.scan(min(a.n, b.n)):
		return outcomeOf(cmp.Compare(a.text(), b.text()))
	case x == kindTime || y == kindTime:
		if s, ok := asTime(a); ok {
			if t, ok := asTime(b); ok {
				return outcomeOf(s.Compare(t))
			}
		}
	}
	return unknown
}

// asTime converts the operand of a comparison with a time.
func asTime(v value) (t time.Time, ok bool) {
	if v.is(kindTime) {
		return v.time(), true
	}
	if !v.is(kindString) {
		return t, false
	}
	return bind.ParseTime(v.text())
}

// equal compares for ==.
func (m *machine) equal(a, b value) outcome {
	x, y := a.t.kind, b.t.kind
	switch {
	case x == kindString && y == kindString:
		if a.n == b.n && !m.scan(a.n) {
			return unknown
		} else if a.text() == b.text() {
			return same
		}
	case x <= kindTrue || y <= kindTrue:
		if x == y {
			return same
		}
	case a.isNumber() && b.isNumber() || x == kindTime || y == kindTime:
		return m.order(a, b)
	case min(x, y) > kindString || max(x, y) > kindFunc:
		return unknown // it takes their identities, or the metamethods of a Go type
	}
	return unordered
}

// sameText is ==. It compares a short string without a call, around which the evaluator would
// have to save its variables.
func sameText(a, b string) bool {
	if len(a) != len(b) || len(a) > 8 {
		return a == b
	}
	for i := range len(a) {
		if a[i] != b[i] {
			return false
		}
	}
	return true
}

// scan counts the comparison of n bytes. That takes no steps in a State, but must not go on for long here.
func (m *machine) scan(n int64) bool { return m.spend(n / walk.CopiedPerStep) }

// arith applies an arithmetic or bitwise operator. A unary one takes its operand twice.
func arith(e object.Event, a, b value) value {
	if a.isNumber() && b.isNumber() {
		if v, ok := vm.NumberArith(e, a.lua(), b.lua()); ok {
			return scalar(v)
		}
	} else if a.is(kindTime) && b.is(kindTime) && e == object.EventSub {
		return float(a.time().Sub(b.time()).Seconds())
	} else if a.is(kindTime) && b.isNumber() {
		if d, ok := vm.ToDuration(b.lua()); ok && e == object.EventAdd {
			return instant(a.t, a.time().Add(d))
		} else if ok && e == object.EventSub {
			return instant(a.t, a.time().Add(-d))
		}
	}
	return value{}
}

// maxNumeral is the length of the longest text of a number.
const maxNumeral = 32

func (m *machine) concat(parts []value) value {
	size := 0
	for _, v := range parts {
		if v.is(kindString) {
			size += int(v.n)
		} else if size += maxNumeral; !v.isNumber() {
			return value{}
		} else if x := v.lua(); x.Tag == object.TagFloat && math.IsNaN(x.Float()) {
			return value{} // how that reads depends on the State
		}
	}
	if !m.allocate(size) {
		return value{}
	}
	var b strings.Builder
	b.Grow(size)
	for _, v := range parts {
		if v.is(kindString) {
			b.WriteString(v.text())
		} else {
			var room [maxNumeral]byte
			if m.lua51 {
				b.Write(vm.AppendNumber51(room[:0], v.lua()))
			} else if m.lua55 {
				b.Write(vm.AppendNumber55(room[:0], v.lua()))
			} else {
				b.Write(vm.AppendNumber(room[:0], v.lua()))
			}
		}
	}
	return text(b.String())
}
