package check

import (
	"maps"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/syntax"
	"github.com/tycho-lua/tycho/internal/walk"
)

// key returns the key of a Field or an Index.
func (c *checker) key(e *syntax.Expr) value {
	if e.Kind == syntax.Index {
		key := c.expr(e.Right)
		c.escape(&key)
		return key
	}
	// The node is at the name of a global, and otherwise at the '.', ':' or '[' before the name.
	pos := int(e.Pos)
	if strings.IndexByte(".:[", c.text[pos]) >= 0 {
		pos = skipSpace(c.text, pos+1)
	}
	return value{tags: stringTag, isLiteral: true, text: e.Text, start: syntax.Pos(pos)}
}

func (c *checker) index(e *syntax.Expr) value {
	from := c.expr(e.Left)
	key := c.key(e)
	return c.get(&from, &key, false)
}

// get returns from[key], or the method that from:key() calls.
func (c *checker) get(from, key *value, colon bool) value {
	v, isName := unknown, key.isLiteral && key.tags == stringTag
	c.needed(from)
	switch t := from.view(); {
	case from.namespace != nil && isName:
		v = c.namespaceMember(from.namespace, key)
	case t != nil:
		v = c.viewMember(from, t, key, colon)
	case !c.concerns(from):
	case from.is(stringTag) && isName:
		v = c.stringMember(from, key)
	case from.isPlain() && from.tags&stringTag == 0:
		c.faultf(key.start, "cannot index %s", an(from.describe()))
	}
	if v.start, v.name, v.hosted = from.start, key.start, v.hosted || from.hosted; isName {
		v.text = key.text
	}
	if v.hosted {
		v.path = from.path.then(key.text) + path(key.bits)
		c.used(v.path)
	}
	return v
}

func (c *checker) stringMember(from, key *value) value {
	library := c.modules["string"].namespace
	if _, ok := library.members[key.text]; ok || c.mayGain(library, key.text) {
		return c.namespaceMember(library, key)
	} else if c.wouldReport() {
		hint := walk.SuggestName(key.text, library.names())
		if helper := c.globals.members[strings.ToLower(strings.ReplaceAll(key.text, "_", ""))].builtin; helper != nil && helper.isHelper {
			hint = " (write " + helper.name + "(text, ...))"
		}
		c.faultf(key.start, "%s has no field %s%s", from.describe(), quote(key.text), hint)
	}
	return unknown
}

// mayGain reports whether a member may have been put in ns.
func (c *checker) mayGain(ns *namespace, name string) bool {
	return c.foreign || c.lookedUp.has(name) || c.changed.has(owner{namespace: ns}) || c.assigned.has(memberKey{ns, name})
}

func (c *checker) namespaceMember(ns *namespace, key *value) value {
	name := key.text
	v, ok := ns.members[name]
	if ns == c.globals && runsUnseenCode(name) {
		c.foreign, c.findsModules = true, true
	}
	switch {
	case c.assigned.has(memberKey{ns, name}):
		return unknown
	case ok && c.rule != nil && v.is(functionTag): // a rule has one host, so it is no test to name a function
		v.tags = functionTag
		return v
	case ok:
		return v
	case c.mayGain(ns, name):
		return unknown
	}
	if !c.excuses(memberKey{ns, name}) {
		c.reportMissing(ns, name, key.start)
	}
	return value{tags: object.AnyTag, missing: ns}
}

// excuses reports whether a script may mean to read a member that is missing. One for many
// hosts tests for a name, keeps it in a local in case it is there, or uses another Lua's in
// a branch that is not taken. A rule has one host.
func (c *checker) excuses(m memberKey) bool {
	switch elsewhere := existsElsewhere(m.in.qualify(m.name)); {
	case c.rule != nil:
		return elsewhere && c.probed.has(m)
	case c.strict && m.in == c.globals:
		return elsewhere && !c.isCertain()
	case m.in == c.globals && (m.name == "null" || m.name == "undef"): // they are meant as nil, and are
		return true
	default:
		return elsewhere || c.probed.has(m) || c.kept.has(m)
	}
}

// needed notes that v is indexed or called, which is an error if it is missing. No excuse holds
// for code that is certain to run.
func (c *checker) needed(v *value) {
	m := memberKey{v.missing, v.text}
	if m.in != nil && c.excuses(m) && !c.probed.has(m) && c.isCertain() {
		c.reportMissing(m.in, m.name, v.name)
	}
}

func (c *checker) reportMissing(ns *namespace, name string, pos syntax.Pos) {
	if !c.wouldReport() {
		return
	}
	hint := " (this Config does not provide it)"
	if !existsElsewhere(ns.qualify(name)) {
		names := ns.names()
		if ns == c.globals {
			names = slices.Concat(c.localNames(), names, c.defined, []string{"true", "false", "nil"})
		}
		hint = walk.SuggestName(name, names)
	}
	if ns == c.globals {
		c.faultf(pos, "undefined global %s%s", quote(name), hint)
	} else {
		c.faultf(pos, "%s has no field %s%s", ns.name, quote(name), hint)
	}
}

// isOpen reports whether the view v may have other members and items than its Go type has.
func (c *checker) isOpen(v *value) bool {
	return v.result != 0 && c.changed.has(owner{result: v.result}) ||
		c.setsMetatable && v.static.MayBeStoredTable() && c.changed.has(owner{stored: v.static.GoType()})
}

// item returns the value of an item that the list or map v has.
func (c *checker) item(v *value) value {
	if c.isOpen(v) {
		return value{tags: object.AnyTag, hosted: true}
	}
	t := v.static.Item()
	item := valueOf(t)
	if t.IsResult() {
		item.result = v.result
	}
	return item
}

func (c *checker) viewMember(from *value, t *bind.Static, key *value, colon bool) value {
	isName, isContainer := key.isLiteral && key.tags == stringTag, t.IsList() || t.IsMap()
	if isName && (colon || !isContainer) {
		if m := t.Member(key.text); m != nil {
			if colon && m.Refused {
				c.faultf(key.start, "method %s could change a read-only %s (the host can allow it with ffi.Type, or pass the value by ffi.Ref)", m.Name, t.Name())
			}
			return valueOf(m.Static)
		}
	}
	if c.isOpen(from) {
		return unknown
	}
	if index := t.Metamethod(object.EventIndex); index != nil && (key.tags.Has(object.TagString) || from.is(1<<object.TagUserdata)) {
		if sig := index.Signature(); sig != nil && len(sig.Results) > 0 && isName && !t.IsMap() && !sig.Results[0].IsResult() {
			return valueOf(sig.Results[0])
		}
		return unknown
	}
	switch {
	case !isContainer && !isName:
		return unknown
	case !isContainer || isName && t.IsList() || colon && !mayBeCallable(t.Item()):
		c.reportField(t, key, colon)
		return unknown
	case t.IsList() && key.isLiteral && key.tags == intTag && int64(key.bits) < 1 && from.text != "arg": // libraries look for arg[0]
		c.faultf(key.start, "%s has no item %d (the first is 1, and the last is at the length)", t.Name(), int64(key.bits))
	case key.tags != nilTag:
		if why := refusal(t.KeyParam(), key); why != "" {
			c.faultf(key.start, "%s has no such key: %s", t.Name(), why)
		}
	}
	item := c.item(from)
	item.tags |= nilTag
	return item
}

func mayBeCallable(t *bind.Static) bool {
	return t.Tags&functionTag != 0 || t.IsView() && t.Metamethod(callEvent) != nil
}

func (c *checker) reportField(t *bind.Static, key *value, colon bool) {
	if c.lookedUp.has(key.text) || !c.wouldReport() {
		return
	}
	var names []string
	for _, m := range t.Members() {
		names = append(names, m.Name)
	}
	hint, what := walk.SuggestName(key.text, names), "field"
	if t.IsList() || t.IsMap() {
		switch helper := c.globals.members[key.text].builtin; {
		case t.Member(key.text) != nil:
			hint = " (call the method with ':')"
		case slices.Contains([]string{"len", "length", "size", "count", "n"}, strings.ToLower(key.text)) && t.IsList():
			hint = " (for the length, write # before the list)"
		case helper != nil && helper.isHelper:
			hint = " (write " + helper.name + "(list, ...))"
		}
		if colon {
			what = "method"
		}
	}
	c.faultf(key.start, "%s has no %s %s%s", t.Name(), what, quote(key.text), hint)
}

// maxDefined bounds the script's own names that a suggestion is chosen from.
const maxDefined = 256

// store walks the target of an assignment. It returns the Go type of the place if that is
// known, and whether nil removes it.
func (c *checker) store(target *syntax.Expr) (place *bind.Param, takesNil bool) {
	to := c.expr(target.Left)
	key := c.key(target)
	c.needed(&to)
	isName := key.isLiteral && key.tags == stringTag
	switch t := to.view(); {
	case to.namespace != nil && isName:
		if c.assigned.add(memberKey{to.namespace, key.text}) && to.namespace == c.globals && len(c.defined) < maxDefined {
			c.defined = append(c.defined, key.text)
		}
	case t == nil && to.isPlain() && c.concerns(&to):
		c.faultf(key.start, "cannot assign to a field of %s", an(to.describe()))
	case t == nil || t.IsResult():
		c.escape(&to)
	case t.Metamethod(object.EventNewIndex) != nil && (!isName || t.Member(key.text) == nil || t.IsList() || t.IsMap()):
	case isName && !t.IsMap() && t.Member(key.text) == nil:
		c.reportField(t, &key, false)
	case t.IsReadOnly():
		c.faultf(key.start, "cannot assign to a read-only %s (change a copy, or have the host pass it by ffi.Ref)", t.Name())
	case t.IsList() || t.IsMap():
		return new(t.ItemParam()), true
	case isName && t.Member(key.text).Place == nil:
		c.faultf(key.start, "cannot assign to the method %s of %s", key.text, an(t.Name()))
	case isName:
		return t.Member(key.text).Place, false
	}
	return nil, false
}

// localNames returns some of the names of the locals so far.
func (c *checker) localNames() []string { return slices.Sorted(maps.Keys(c.locals)) }
