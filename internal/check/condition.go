package check

import (
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// Only nil and false fail a test, so a number, a string or a list always passes, which
// people who know other languages do not expect. But a test that guards a use is harmless:
//
//	req.count and req.urgent       a fault: 0 is true too
//	req.count and req.count > 3    needless, but right
//
// So such a fault is withdrawn if the same path is read again: in that statement, or for a
// list, a map or a struct, anywhere later.

// A guard is a test for nil of something that is never nil.
type guard struct {
	fault     int // its index
	statement int // that a use must be in, or 0
}

// reportGuard reports a test of v whose outcome is known, until a use of v withdraws that.
func (c *checker) reportGuard(v *value, pos syntax.Pos, format string, args ...any) {
	before := len(c.faults)
	if c.faultf(pos, format, args...); len(c.faults) == before || v.path == 0 {
		return
	}
	c.guardFaults++
	g := guard{fault: before}
	if v.view() == nil {
		g.statement = c.statement
	}
	if c.guards == nil {
		c.guards = map[path]guard{}
	}
	c.guards[v.path] = g
}

// used notes that the value at p is read.
func (c *checker) used(p path) {
	if len(c.guards) == 0 {
		return
	}
	if g, ok := c.guards[p]; ok {
		if delete(c.guards, p); g.statement == 0 || g.statement == c.statement {
			c.faults[g.fault].Message = ""
		}
	}
}

// probe notes that the script tests whether v is there.
func (c *checker) probe(v *value) {
	if v.missing != nil {
		c.probed.add(memberKey{v.missing, v.text})
	}
}

// probeKey notes rawget(v, key), which is how to test for a name where reading it is an error.
func (c *checker) probeKey(v, key *value) {
	if key.isLiteral && key.tags == stringTag && v.result == 0 {
		c.lookedUp.add(key.text)
	} else {
		c.escape(v)
	}
}

// isForAnotherHost reports whether the condition v tests for a name that this host lacks.
// The code that it guards may use any other names of that host's.
func (c *checker) isForAnotherHost(v *value) bool {
	return v.missing != nil && c.excuses(memberKey{v.missing, v.text})
}

// condition is expr for an expression of which only the truth counts.
func (c *checker) condition(e *syntax.Expr) value { return c.operand(e, true, false) }

// operand walks e, which is a condition if isTest is set. afterHosted says that it follows
// an operand that involves the host.
func (c *checker) operand(e *syntax.Expr, isTest, afterHosted bool) value {
	if e.Kind == syntax.And || e.Kind == syntax.Or {
		return c.logical(e, isTest)
	}
	v := c.expr(e)
	if !isTest {
		return v
	}
	switch c.probe(&v); {
	case v.tags&falseTags != 0 || v.tags&boolTags != 0:
	case !v.isLiteral && c.concerns(&v):
		c.reportGuard(&v, max(v.name, v.start), "condition is always true, as %s", whyTrue(&v))
	case v.isLiteral && afterHosted:
		c.faultf(v.start, "condition is always true, as %s is (to allow either of two values, write x == a or x == b)", an(v.tag().TypeName()))
	case v.isLiteral && c.rule != nil && c.returns.isCondition && e.Var == nil && v.tags == stringTag:
		c.faultf(v.start, "condition is always true, as %s", whyTrue(&v))
	}
	return v
}

func whyTrue(v *value) string {
	switch t := v.view(); {
	case v.is(numberTags):
		return "every number is, even 0"
	case v.is(stringTag):
		return `every string is, even ""`
	case v.is(functionTag):
		return "a function is (call it)"
	case t != nil && t.IsList():
		return "every list is, even an empty one (test its length, with #)"
	case t != nil && t.IsMap():
		return "every map is, even an empty one (test next(map))"
	}
	return an(v.describe()) + " is never nil"
}

// logical walks "and" or "or". If isTest is set, only the truth of the result counts.
func (c *checker) logical(e *syntax.Expr, isTest bool) value {
	isAnd, optional, muted := e.Kind == syntax.And, c.optional, c.muted
	var result value
	first, settled := true, false
	for operand := range c.arena.Items(e.Left) {
		isLast := operand.Next == nil
		// The operands of an "or" for its value are defaults, and one too many does no harm.
		v := c.operand(operand, isTest || isAnd && !isLast, !isAnd && result.hosted)
		if first {
			result.start, first = v.start, false
		}
		switch {
		case settled: // as in "list or {}", for a list that is never nil
			continue
		case isLast:
		case isAnd:
			if c.isForAnotherHost(&v) {
				c.muted++
				result.missing, result.text = v.missing, v.text
			}
			v = value{tags: v.tags & falseTags, hosted: v.hosted}
		default:
			settled = v.tags&falseTags == 0
			if c.probe(&v); v.tags&^falseTags != 0 {
				v.tags &^= falseTags
			}
		}
		c.merge(&result, &v)
		c.optional++
	}
	c.optional, c.muted = optional, muted
	return result
}

// merge makes result the value that is either result or v.
func (c *checker) merge(result, v *value) {
	switch {
	case v.tags&^falseTags == 0:
	case result.tags&^falseTags == 0 && v.static != nil:
		result.static, result.result = v.static, v.result
	case result.static != v.static || result.result != v.result || v.static == nil:
		c.escape(result)
		c.escape(v)
		result.static, result.result = nil, 0
	}
	result.tags, result.hosted = result.tags|v.tags, result.hosted || v.hosted
	if result.tags == object.AnyTag {
		result.static = nil
	}
}

// concerns reports whether a fault in the use of v is one to report.
func (c *checker) concerns(v *value) bool { return v.hosted || c.rule != nil }
