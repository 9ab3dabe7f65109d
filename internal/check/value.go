package check

import (
	"math"
	"reflect"
	"strconv"
	"strings"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// A value is what is certain of an expression. It holds no node, as those do not last.
type value struct {
	// tags are those that it can have, with TagTable for a view that passes for a table.
	tags object.TagSet
	// hosted is set if it comes from the host, or is computed from what does.
	hosted bool
	// isLiteral is set if it is the one value that its tag, bits and text give.
	isLiteral bool
	// isNew is set if it is a table constructor.
	isNew bool
	// start is where the expression starts, and name where its last name does.
	start, name syntax.Pos
	path        path
	bits        uint64
	text        string // also the name of a member

	// These say what it is whenever it is neither nil nor false. At most one is set.
	static    *bind.Static
	namespace *namespace
	builtin   *builtin
	loop      *[2]value  // the variables of a generic for that runs it
	missing   *namespace // it is the member called text, which that lacks

	// result is the call that a static which IsResult comes from.
	result syntax.Pos
}

const (
	nilTag      = object.TagSet(1 << object.TagNil)
	falseTags   = nilTag | 1<<object.TagFalse
	boolTags    = object.TagSet(1<<object.TagFalse | 1<<object.TagTrue)
	intTag      = object.TagSet(1 << object.TagInt)
	floatTag    = object.TagSet(1 << object.TagFloat)
	numberTags  = intTag | floatTag
	stringTag   = object.TagSet(1 << object.TagString)
	tableTag    = object.TagSet(1 << object.TagTable)
	functionTag = object.TagSet(1 << object.TagFunction)
	objectTags  = tableTag | 1<<object.TagUserdata
)

var unknown = value{tags: object.AnyTag}

// A path is a hash of the way to a value, such as req.user.name. Equal texts have equal paths.
type path uint64

func (p path) then(name string) path {
	for i := range len(name) {
		p = (p ^ path(name[i])) * 0x100000001b3
	}
	return p*31 + 1
}

// An owner is something that a script can store into, so that its Go type no longer tells all.
type owner struct {
	namespace *namespace
	result    syntax.Pos
	stored    reflect.Type // the views of it that may be tables of the script's
}

func valueOf(t *bind.Static) value {
	if t.Tags == object.AnyTag {
		return value{tags: object.AnyTag, hosted: true}
	}
	return value{tags: t.Tags, hosted: true, static: t}
}

var literalTags = [...]object.Tag{
	syntax.Nil: object.TagNil, syntax.False: object.TagFalse, syntax.True: object.TagTrue,
	syntax.Int: object.TagInt, syntax.Float: object.TagFloat, syntax.String: object.TagString,
}

func literal(e *syntax.Expr) value {
	return value{tags: literalTags[e.Kind].Set(), isLiteral: true, bits: e.Bits, text: e.Text}
}

// present returns the tags that v has if it is not nil, unless it is always nil.
func (v *value) present() object.TagSet {
	if v.tags == nilTag {
		return nilTag
	}
	return v.tags &^ nilTag
}

// is reports whether v has one of tags whenever it is not nil.
func (v *value) is(tags object.TagSet) bool { return v.present()&^tags == 0 }

// view returns the Go type that v is a view of, or nil.
func (v *value) view() *bind.Static {
	if v.static != nil && v.static.IsView() {
		return v.static
	}
	return nil
}

// isPlain reports whether v is certain to have no metamethods but those of strings.
func (v *value) isPlain() bool { return v.tags&objectTags == 0 }

func (v *value) hasGoType(t reflect.Type) bool { return v.static != nil && v.static.GoType() == t }

// tag returns one of v's tags, and nil only if it has no other.
func (v *value) tag() object.Tag {
	t := object.NumTags - 1
	for t > object.TagNil && !v.tags.Has(t) {
		t--
	}
	return t
}

// describe returns what messages call v, which must have some known tags.
func (v *value) describe() string {
	switch {
	case v.static != nil && !v.is(functionTag):
		return v.static.Name()
	case v.isLiteral && v.tags == stringTag:
		return "string " + quote(v.text)
	case v.isLiteral && v.tags == intTag:
		return "number " + strconv.FormatInt(int64(v.bits), 10)
	case v.isLiteral && v.tags == floatTag:
		return "number " + strconv.FormatFloat(math.Float64frombits(v.bits), 'g', -1, 64)
	}
	return v.tag().TypeName()
}

// an returns the name of a type after its article.
func an(name string) string {
	if name != "" && strings.IndexByte("aeio", name[0]) >= 0 {
		return "an " + name
	}
	return "a " + name
}

// quote returns text as messages show it.
func quote(text string) string {
	const most = 40
	if len(text) > most {
		return strconv.Quote(text[:most]) + "..."
	}
	return strconv.Quote(text)
}

// refusal returns why v, whenever it is not nil, does not convert to p. It returns "" if it may.
func refusal(p bind.Param, v *value) string {
	switch {
	case v.isLiteral && v.tags&p.Tags() == 0:
	case v.isLiteral && v.tags == stringTag:
		return p.RefusalOfText(v.text)
	case v.isLiteral:
		return p.Refusal(object.Value{Bits: v.bits, Tag: v.tag()})
	case v.view() != nil:
		if p.TakesView(v.static) || v.tags&p.Tags()&boolTags != 0 {
			return ""
		}
	case v.present()&p.Tags() != 0 || !v.isPlain() && !v.isNew && v.namespace == nil: // it may be any view
		return ""
	}
	return "want " + p.Name() + ", got " + v.describe()
}

// escape notes that v goes where the check cannot follow it.
func (c *checker) escape(v *value) {
	switch {
	case v.namespace != nil:
		c.changed.add(owner{namespace: v.namespace})
	case v.builtin != nil && v.builtin.form == require:
		c.foreign = true
	case v.builtin != nil && v.builtin.form == setMetatable:
		c.setsMetatable = true
	case v.result != 0:
		c.changed.add(owner{result: v.result})
	}
}

// declare gives a variable its value.
func (c *checker) declare(variable *syntax.Variable, v value) {
	if c.reporting && len(c.locals) < maxDefined {
		c.locals.add(variable.Name)
	}
	if v.missing != nil && (v.missing != c.globals || v.text == variable.Name) {
		c.kept.add(memberKey{v.missing, v.text})
	}
	if variable.Assigned {
		c.escape(&v)
		return
	}
	i := variable.Index()
	if v.tags == object.AnyTag && !v.hosted && v.builtin == nil && v.loop == nil && v.missing == nil && i >= len(c.vars) {
		return
	}
	if v.path == 0 {
		v.path = path(i + 1).then("")
	}
	// A table may be given a metatable before it is next read. A local that names a constant
	// is often a setting, and so no fault in a condition.
	if v.isNew = false; v.tags&falseTags == v.tags || v.isLiteral && !v.is(stringTag|numberTags) {
		v = unknown
	}
	if i >= len(c.vars) {
		c.vars = append(c.vars, make([]value, max(i+1-len(c.vars), 3))...)
	}
	c.vars[i] = v
}

func (c *checker) variable(variable *syntax.Variable) value {
	if i := variable.Index(); i < len(c.vars) && c.vars[i].tags != 0 {
		return c.vars[i]
	}
	return unknown
}
