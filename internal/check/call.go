package check

import (
	"cmp"
	"strings"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/syntax"
	"github.com/tycho-lua/tycho/internal/walk"
)

const callEvent = object.EventCall

// signature returns that of v if it is a Go function whose types are known, or nil.
func (v *value) signature() *bind.Signature {
	if v.static == nil {
		return nil
	}
	return v.static.Signature()
}

// A call is one whose callee has been walked.
type call struct {
	*syntax.Expr
	callee value
	self   *value // of a call with a colon
}

// name returns what messages call the function.
func (k *call) name() string { return cmp.Or(k.callee.text, "?") }

// call returns the first result of e. If more is not nil, it gets those that are known to follow.
func (c *checker) call(e *syntax.Expr, more *[]value) (v value) {
	k := call{Expr: e, callee: c.expr(e.Left)}
	if e.Kind == syntax.MethodCall {
		// The node is at the arguments, which follow the name.
		self := k.callee
		name := value{tags: stringTag, isLiteral: true, text: e.Text, start: syntax.Pos(strings.LastIndex(c.text[:e.Pos], e.Text))}
		k.self, k.callee = &self, c.get(&self, &name, true)
	}
	f := &k.callee
	c.needed(f)
	if sig := f.signature(); sig != nil {
		v = c.callGo(&k, sig, more)
	} else if f.builtin != nil {
		v = c.callBuiltin(&k, f.builtin)
	} else {
		c.checkCallable(f)
		if k.self != nil {
			c.escape(k.self)
		}
		c.discard(e.Right)
		v = value{tags: object.AnyTag, hosted: f.hosted}
	}
	v.start, v.name, v.path = f.start, f.name, f.path.then("(")
	if v.hosted {
		c.used(v.path)
	}
	return v
}

func (c *checker) checkCallable(f *value) {
	switch t := f.view(); {
	case t != nil && t.Metamethod(callEvent) == nil && !c.isOpen(f),
		f.isPlain() && f.tags&functionTag == 0 && c.concerns(f) && !(f.tags.Has(object.TagString) && c.stringsMayChange()):
		c.faultf(max(f.name, f.start), "cannot call %s", an(f.describe()))
	}
}

func (c *checker) stringsMayChange() bool { return c.mayGain(c.modules["string"].namespace, "") }

func (c *checker) callGo(k *call, sig *bind.Signature, more *[]value) value {
	params, at := sig.Params, prefix{text: k.name()}
	next := func() (p *bind.Param) {
		if p = sig.Variadic; len(params) > 0 {
			p, params = &params[0], params[1:]
		}
		return p
	}
	// One fault explains a call that has the wrong one of '.' and ':'.
	giveUp := func(format string, args ...any) value {
		c.faultf(k.callee.name, format, args...)
		return value{tags: object.AnyTag, hosted: true}
	}
	if k.self != nil {
		if p := next(); p != nil && refusal(*p, k.self) != "" {
			c.discard(k.Right)
			return giveUp("'%s' does not take %s as its first argument (call it with '.')", at.text, an(k.self.describe()))
		}
	}
	var open, wrongSelf, tooMany bool
	for e := range c.arena.Items(k.Right) {
		at.argument, open = at.argument+1, e.Next == nil && e.IsOpen()
		switch p := next(); {
		case wrongSelf || p == nil:
			if v := c.expr(e); !open && !wrongSelf && !tooMany {
				c.faultf(v.start, "too many arguments to '%s' (want %d)", at.text, at.argument-1)
			}
			tooMany = true
		case sig.IsMethod && k.self == nil && at.argument == 1:
			v := c.expr(e)
			wrongSelf = v.isNew || refusal(*p, &v) != ""
		default:
			c.convert(e, *p, at, false)
		}
	}
	if wrongSelf || sig.IsMethod && k.self == nil && at.argument == 0 {
		return giveUp("method %s wants %s as self (call it with ':')", at.text, an(sig.Params[0].Name()))
	}
	for _, p := range params {
		if at.argument++; !open && !p.Tags().Has(object.TagNil) {
			c.refuse(k.Pos, at, "want "+p.Name()+", got no value")
			break
		}
	}
	return c.results(sig, k.Pos, more)
}

func btoi(b bool) int {
	if b {
		return 1
	}
	return 0
}

// results returns the first result of the call of a Go function at pos.
func (c *checker) results(sig *bind.Signature, pos syntax.Pos, more *[]value) value {
	result := func(t *bind.Static) value {
		v := valueOf(t)
		if t.IsResult() {
			v.result = pos
		}
		return v
	}
	v := value{tags: object.AnyTag, hosted: true}
	if sig.Yields != nil {
		v.loop, v.result = &[2]value{unknown, unknown}, pos
		for i, t := range sig.Yields {
			v.loop[i] = result(t)
		}
	}
	for i, t := range sig.Results {
		if i == 0 {
			v = result(t)
		} else if more != nil {
			*more = append(*more, result(t))
		}
	}
	return v
}

// callBuiltin walks the arguments of a function of the library, or of a helper.
func (c *checker) callBuiltin(k *call, b *builtin) value {
	var args [2]value
	n, open, hosted := 0, false, false
	add := func(v value) {
		if n < len(args) {
			args[n] = v
		}
		n, hosted = n+1, hosted || v.hosted
		if c.checkBuiltinArgument(b, &v, n, n-btoi(k.self != nil), open); b.form == keeps || b.form == setMetatable {
			c.escape(&v)
		}
	}
	if k.self != nil {
		add(*k.self)
	}
	for e := range c.arena.Items(k.Right) {
		open = e.Next == nil && e.IsOpen()
		add(c.builtinArgument(b, e, n, &args[0]))
	}
	if n < len(b.params) && !open && (b.isHelper || hosted || c.rule != nil) {
		c.faultf(k.Pos, "bad argument #%d to '%s' (want %s, got no value)", n+1-btoi(k.self != nil), b.name, describeTags(b.params[n]))
		return unknown
	}
	v := c.builtinResult(b, args[:min(n, len(args))])
	v.hosted = v.hosted || hosted
	return v
}

// builtinArgument walks argument i of b, from 0. first is the first, unless that is this one.
func (c *checker) builtinArgument(b *builtin, e *syntax.Expr, i int, first *value) value {
	switch {
	case b.form == protects && i == 0:
		// The script expects an error.
		c.muted++
		defer func() { c.muted-- }()
	case e.Kind == syntax.Closure && i == 1 && (b.form == quantifies || b.form == sorts):
		var params []value
		if t := first.view(); t != nil && t.IsList() {
			params = []value{c.item(first), c.item(first)}[:1+btoi(b.form == sorts)]
		}
		c.function(e.Func, params, returns{isCondition: b.form == quantifies})
		return value{tags: functionTag, start: e.Pos}
	}
	v := c.expr(e)
	if b.form == protects || b.form == asserts && i > 0 {
		c.escape(&v)
	} else if t := first.view(); i == 1 && (b.form == quantifies || b.form == sorts) && t != nil && t.IsList() && t.Item().IsResult() {
		c.escape(first) // an unknown function gets its items, and may write to them
	}
	return v
}

// checkBuiltinArgument checks argument i, from 1, which messages give the number shown.
func (c *checker) checkBuiltinArgument(b *builtin, v *value, i, shown int, open bool) {
	switch {
	case !b.isHelper && !c.concerns(v):
	case i > len(b.params):
		if b.isHelper && !open && i == len(b.params)+1 {
			c.faultf(v.start, "too many arguments to '%s' (want %d)", b.name, len(b.params))
		}
	case v.present()&b.params[i-1] == 0:
		c.faultf(v.start, "bad argument #%d to '%s' (want %s, got %s)", max(shown, 1), b.name, describeTags(b.params[i-1]), v.describe())
	case i == 1 && b.wantsList && v.view() != nil && v.is(tableTag) && !c.mayHaveItems(v):
		c.faultf(v.start, "bad argument #1 to '%s' (want a list, got %s)", b.name, v.describe())
	}
}

// mayHaveItems reports whether the view v may have the key 1.
func (c *checker) mayHaveItems(v *value) bool {
	t := v.static
	return t.IsList() || t.IsMap() && t.KeyParam().Tags()&numberTags != 0 || c.isOpen(v) ||
		t.Metamethod(object.EventLen) != nil || t.Metamethod(object.EventIndex) != nil
}

func describeTags(tags object.TagSet) string {
	var names []string
	for _, t := range [...]object.Tag{object.TagTable, object.TagString, object.TagInt, object.TagFunction} {
		if tags.Has(t) {
			names = append(names, t.TypeName())
		}
	}
	if tags == object.AnyTag {
		return "a value"
	}
	return strings.Join(names, " or ")
}

func (c *checker) builtinResult(b *builtin, args []value) value {
	if len(args) == 0 {
		return value{tags: b.result}
	}
	first := &args[0]
	switch t := first.view(); b.form {
	case asserts:
		if v := *first; v.tags&^falseTags != 0 {
			c.probe(&v)
			return v
		}
	case probes:
		c.probe(first)
	case probesKey:
		c.probeKey(first, &args[len(args)-1])
	case loopsOverItems, loopsOverPairs:
		if t != nil && (t.IsList() || t.IsMap()) && t.Metamethod(object.EventPairs) == nil && !c.isOpen(first) {
			key := valueOf(t.Key())
			if b.form == loopsOverItems {
				key = value{tags: intTag, hosted: true}
			}
			return value{tags: object.AnyTag, loop: &[2]value{key, c.item(first)}, result: first.result}
		} else if first.hosted {
			return value{tags: object.AnyTag, loop: &[2]value{{tags: object.AnyTag, hosted: true}, {tags: object.AnyTag, hosted: true}}}
		}
	case searches:
		if len(args) == 2 {
			c.checkSearch(first, &args[1])
		}
	case inserts:
		if c.escape(first); t != nil && t.IsReadOnly() && t.Metamethod(object.EventNewIndex) == nil {
			c.faultf(first.start, "cannot insert into a read-only %s (change a copy, or have the host pass it by ffi.Ref)", t.Name())
		} else if t != nil && t.IsList() {
			c.changed.add(owner{stored: t.Item().GoType()})
		}
		c.escape(&args[len(args)-1])
	case setMetatable:
		c.setsMetatable = true
	case getMetatable:
		if first.tags == stringTag {
			c.changed.add(owner{namespace: c.modules["string"].namespace})
		}
	case require:
		return c.require(first)
	case makesTime:
		return valueOf(c.statics.Type(timeType))
	}
	return value{tags: b.result}
}

// checkSearch checks contains(in, x).
func (c *checker) checkSearch(in, x *value) {
	if t := in.view(); t != nil && t.IsList() {
		item := c.item(in)
		if why, never := c.neverEqual(&item, x); never {
			c.faultf(x.start, "%s never contains %s%s", t.Name(), an(x.describe()), why)
		}
	} else if in.is(stringTag) && x.present()&stringTag == 0 {
		c.faultf(x.start, "bad argument #2 to 'contains' (want string, got %s)", x.describe())
	}
}

func (c *checker) require(name *value) value {
	if !name.isLiteral || name.tags != stringTag {
		c.foreign = true
		return unknown
	}
	if v, ok := c.modules[name.text]; ok {
		return v
	}
	if c.required.add(name.text) {
		c.unread = append(c.unread, name.text)
	}
	// Without a near miss, it is more likely a module of another host's, in a branch for that.
	if hint := walk.SuggestName(name.text, c.preloaded); hint != "" && !c.findsModules && c.wouldReport() && c.notFound.has(name.text) {
		c.faultf(name.start, "module %s not found%s", quote(name.text), hint)
	}
	return unknown
}
