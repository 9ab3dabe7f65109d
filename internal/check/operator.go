package check

import (
	"fmt"
	"math"
	"reflect"
	"time"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/syntax"
)

var timeType, durationType = reflect.TypeFor[time.Time](), reflect.TypeFor[time.Duration]()

// metamethod returns the function that the host has declared for v's event e, or nil. known
// is false if v may have one that the check cannot see.
func (c *checker) metamethod(v *value, e object.Event) (f *bind.Static, known bool) {
	if t := v.view(); t != nil {
		return t.Metamethod(e), !c.isOpen(v)
	}
	return nil, (v.isPlain() || v.isNew) && !(v.tags.Has(object.TagString) && c.changed.has(owner{namespace: c.modules["string"].namespace}))
}

// overload finds the metamethod for x and y, and checks them against it. It returns its
// result, and false if they are certain to have none.
func (c *checker) overload(e object.Event, x, y *value, pos syntax.Pos) (v value, ok bool) {
	f, known := c.metamethod(x, e)
	if f == nil && known {
		f, known = c.metamethod(y, e)
	}
	v = value{tags: object.AnyTag, hosted: x.hosted || y.hosted}
	if f == nil || !known {
		c.escape(x)
		c.escape(y)
		return v, !known
	}
	sig := f.Signature()
	if sig == nil {
		return c.timeDifference(e, x, y, v), true
	}
	for i, operand := range []*value{x, y}[:min(2, len(sig.Params))] {
		c.pass(operand, sig.Params[i], prefix{text: "bad operand"}, false)
	}
	return c.results(sig, pos, nil), true
}

// timeDifference returns x - y if x is a time, and otherwise v.
func (c *checker) timeDifference(e object.Event, x, y *value, v value) value {
	switch {
	case e != object.EventSub || !x.hasGoType(timeType):
	case y.is(numberTags):
		return valueOf(c.statics.Type(timeType))
	case y.hasGoType(timeType) || y.is(stringTag):
		c.pass(y, c.statics.Param(timeType), prefix{text: "bad operand"}, false)
		return valueOf(c.statics.Type(durationType))
	}
	return v
}

func (c *checker) unary(e *syntax.Expr) value {
	x := c.expr(e.Left)
	if e.Kind != syntax.Len {
		return c.arithmetic(object.EventUnm+object.Event(e.Kind-syntax.Negate), &x, &x, e.Pos)
	}
	switch f, known := c.metamethod(&x, object.EventLen); {
	case f != nil || !known && !x.is(stringTag):
		return value{tags: object.AnyTag, hosted: x.hosted}
	case !c.concerns(&x):
	case x.present()&(stringTag|tableTag) == 0:
		c.faultf(e.Pos, "cannot get the length of %s", an(x.describe()))
	case x.view() != nil && !c.mayHaveItems(&x):
		c.faultf(e.Pos, "length of %s is always 0 (count with pairs, or test next(t))", an(x.describe()))
	}
	return value{tags: intTag, hosted: x.hosted}
}

func (c *checker) binary(e *syntax.Expr) (v value) {
	x := c.expr(e.Left)
	y := c.expr(e.Right)
	switch e.Kind {
	case syntax.Equal, syntax.NotEqual:
		c.equality(e, &x, &y)
		v.tags = boolTags
	case syntax.Less, syntax.LessEq, syntax.Greater, syntax.GreaterEq:
		c.order(e, &x, &y)
		v.tags = boolTags
	case syntax.Concat:
		v = c.arithmetic(object.EventConcat, &x, &y, e.Pos)
	default:
		v = c.arithmetic(object.EventAdd+object.Event(e.Kind-syntax.Add), &x, &y, e.Pos)
	}
	v.start, v.hosted = x.start, x.hosted || y.hosted
	return v
}

// arithmetic also does concatenation, which takes the same operands.
func (c *checker) arithmetic(e object.Event, x, y *value, pos syntax.Pos) value {
	if v, ok := c.overload(e, x, y, pos); ok {
		return v
	}
	for _, operand := range [...]*value{x, y} {
		if operand.present()&(numberTags|stringTag) != 0 || !c.concerns(operand) {
			continue
		} else if e == object.EventConcat {
			c.faultf(pos, "cannot concatenate %s (write tostring around it)", an(operand.describe()))
		} else {
			c.faultf(pos, "cannot do arithmetic on %s", an(operand.describe()))
		}
		return unknown
	}
	v := value{tags: numberTags, hosted: x.hosted || y.hosted}
	switch {
	case e == object.EventConcat:
		v.tags = stringTag
	case (x.tags|y.tags)&stringTag != 0 && c.stringsMayChange(): // libraries give strings a % for formatting
		v.tags = object.AnyTag
	case x.is(intTag) && y.is(intTag) && e != object.EventDiv && e != object.EventPow:
		v.tags = intTag
	}
	return v
}

func (c *checker) order(e *syntax.Expr, x, y *value) {
	event, a, b := object.EventLt, x, y
	if e.Kind == syntax.Greater || e.Kind == syntax.GreaterEq {
		a, b = b, a
	}
	if e.Kind == syntax.LessEq || e.Kind == syntax.GreaterEq {
		if _, ok := c.overload(object.EventLe, a, b, e.Pos); ok {
			return
		}
		a, b = b, a // it is "not (b < a)"
	}
	if _, ok := c.overload(event, a, b, e.Pos); ok || !c.concerns(x) && !c.concerns(y) {
		return
	}
	if (x.tags&numberTags == 0 || y.tags&numberTags == 0) && x.tags&y.tags&stringTag == 0 {
		c.faultf(e.Pos, "cannot compare %s with %s%s", x.describe(), y.describe(), c.comparisonHint(x, y))
	}
}

func (c *checker) equality(e *syntax.Expr, x, y *value) {
	outcome := "never"
	if e.Kind == syntax.NotEqual {
		outcome = "always"
	}
	for _, pair := range [...][2]*value{{x, y}, {y, x}} {
		if v, other := pair[0], pair[1]; other.tags == nilTag {
			if c.probe(v); v.tags&nilTag == 0 && v.hosted {
				c.reportGuard(v, e.Pos, "comparison is %s true: %s is never nil%s", outcome, an(v.describe()), emptinessHint(v))
			}
			return
		}
	}
	if why, never := c.neverEqual(x, y); never {
		c.faultf(e.Pos, "comparison of %s with %s is %s true%s", x.describe(), y.describe(), outcome, why)
	}
}

func emptinessHint(v *value) string {
	switch t := v.view(); {
	case v.is(stringTag):
		return ` (compare it with "")`
	case t != nil && t.IsList():
		return " (test its length, with #)"
	case t != nil && t.IsMap():
		return " (test next(map))"
	}
	return ""
}

// neverEqual reports whether x == y is certain to be false, with any hint for the message.
func (c *checker) neverEqual(x, y *value) (hint string, never bool) {
	if !c.concerns(x) && !c.concerns(y) || x.tags&y.tags&falseTags != 0 {
		return "", false
	}
	if x.view() == nil {
		x, y = y, x
	}
	if t := x.view(); t != nil {
		if to := t.Equals(); to != nil && y.view() == nil && y.tags&object.EqualsTags != 0 {
			why := refusal(*to, y)
			if why != "" && y.isLiteral && y.tags&to.Tags() != 0 {
				return " (" + why + ")", true
			}
			return "", why != ""
		} else if y.view() != nil {
			// A script can store one list in places of two types, but each struct has only one.
			return "", t.GoType() != y.static.GoType() && !t.MayBeStoredTable() && !y.static.MayBeStoredTable() && !t.IsResult() && !y.static.IsResult()
		} else if y.isNew {
			return " (tables are equal only if they are the same one)", true
		}
	}
	if x.is(intTag) && isFraction(y) || y.is(intTag) && isFraction(x) {
		return "", true
	}
	if widen(x.tags)&widen(y.tags) != 0 {
		return "", false
	}
	return c.comparisonHint(x, y), true
}

func isFraction(v *value) bool {
	f := math.Float64frombits(v.bits)
	return v.isLiteral && v.tags == floatTag && f != math.Trunc(f)
}

// widen adds the tags that a value with one of tags may be equal to, or be taken for.
func widen(tags object.TagSet) object.TagSet {
	for _, family := range [...]object.TagSet{numberTags, boolTags, objectTags} {
		if tags&family != 0 {
			tags |= family
		}
	}
	return tags
}

func (c *checker) comparisonHint(x, y *value) string {
	if x.is(stringTag) {
		x, y = y, x
	}
	switch {
	case x.is(functionTag) || y.is(functionTag):
		return " (call the function)"
	case x.static == nil || !y.is(stringTag):
	case x.hasGoType(durationType) && c.globals.members["duration"].builtin != nil && y.isLiteral:
		return fmt.Sprintf(" (write duration(%s))", quote(y.text))
	case x.hasGoType(durationType):
		return " (a duration is a number of seconds)"
	case x.view() != nil && x.static.Member("String") != nil:
		return " (write tostring around the " + x.describe() + ")"
	case x.static.IsList() && c.globals.members["contains"].builtin != nil:
		return " (to look for an item, write contains(list, x))"
	}
	return ""
}
