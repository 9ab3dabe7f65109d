package check

import (
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/syntax"
	"github.com/tycho-lua/tycho/internal/walk"
)

// expr walks e and returns its value. If the caller does not follow that, it must call escape.
func (c *checker) expr(e *syntax.Expr) (v value) {
	switch e.Kind {
	case syntax.Nil, syntax.False, syntax.True, syntax.Int, syntax.Float, syntax.String:
		v = literal(e)
	case syntax.Local, syntax.Upvalue:
		v = c.variable(e.Var)
		v.name = e.Pos
		c.used(v.path)
	case syntax.VarArg:
		v = unknown
	case syntax.Closure:
		c.function(e.Func, nil, returns{})
		v.tags = functionTag
	case syntax.Table:
		c.discard(e.Right)
		v.tags, v.isNew = tableTag, true
	case syntax.Pair:
		c.escape(new(c.expr(e.Left)))
		return c.expr(e.Right)
	case syntax.And, syntax.Or:
		return c.logical(e, false)
	case syntax.Not:
		v.tags, v.hosted = boolTags, c.condition(e.Left).hosted
	case syntax.Negate, syntax.BNot, syntax.Len:
		v = c.unary(e)
	case syntax.PackedOperand, syntax.PackedChain:
		for run := range c.arena.Runs(e) {
			c.held = v
			v = c.expr(run)
		}
		return v
	case syntax.Held:
		return c.held
	case syntax.Field, syntax.Index:
		return c.index(e)
	case syntax.Call, syntax.MethodCall:
		return c.call(e, nil)
	default:
		return c.binary(e)
	}
	v.start = e.Pos
	return v
}

// A prefix starts the message for a value that does not convert. It is formatted only then.
type prefix struct {
	text     string
	argument int // from 1, in place of text, which is then the function's name
}

// convert is expr for a value that goes to Go. It follows the type into a table constructor
// or a closure.
func (c *checker) convert(e *syntax.Expr, to bind.Param, at prefix, takesNil bool) (v value) {
	switch e.Kind {
	case syntax.Closure:
		v = value{tags: functionTag, start: e.Pos}
		c.callback(e.Func, to)
	case syntax.Table:
		v = value{tags: tableTag, isNew: true, start: e.Pos}
		c.constructor(e, to, at)
	default:
		v = c.expr(e)
	}
	c.pass(&v, to, at, takesNil)
	return v
}

// pass reports v if it cannot convert.
func (c *checker) pass(v *value, to bind.Param, at prefix, takesNil bool) {
	if to.Tags() == unknown.tags { // Go may hand it back, or write to it
		c.escape(v)
	}
	if takesNil && v.tags == nilTag {
		return
	}
	if why := refusal(to, v); why != "" {
		c.refuse(v.start, at, why)
	}
}

func (c *checker) refuse(pos syntax.Pos, at prefix, why string) {
	if at.argument > 0 {
		c.faultf(pos, "bad argument #%d to '%s' (%s)", at.argument, at.text, why)
	} else {
		c.faultf(pos, "%s: %s", at.text, why)
	}
}

func (c *checker) callback(f *syntax.Function, to bind.Param) {
	cb, _ := to.Callback()
	var params []value
	for _, t := range cb.Params {
		params = append(params, valueOf(t))
	}
	var r returns
	if len(cb.Results) > 0 {
		r.to = &cb.Results[0]
	}
	c.function(f, params, r)
}

// constructor walks the items of a table that goes to Go. A nil among them is no item.
func (c *checker) constructor(e *syntax.Expr, to bind.Param, at prefix) {
	names, isStruct := to.FieldNames()
	item, hasItems := to.Item()
	for e := range c.arena.Items(e.Right) {
		switch {
		case isStruct && e.IsNamed():
			if field, ok := to.Field(e.Left.Text); ok {
				c.convert(e.Right, field, at, true)
			} else if c.expr(e.Right).tags != nilTag && c.wouldReport() {
				c.refuse(e.Left.Pos, at, "unknown key "+quote(e.Left.Text)+walk.SuggestName(e.Left.Text, names))
			}
		case hasItems && e.Kind == syntax.Pair:
			c.escape(new(c.expr(e.Left)))
			c.convert(e.Right, item, at, true)
		case hasItems:
			c.convert(e, item, at, true)
		default:
			c.escape(new(c.expr(e)))
		}
	}
}
