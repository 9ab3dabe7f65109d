package plan

import (
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/nest"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
)

// An Environment is a copy of what a State has after its set-up, as far as a function can reach
// that. It does not refer to the State, and any goroutine may make plans from it. A plan keeps
// only the tables that it has to look into as it runs. A nil Environment makes no plans.
type Environment struct {
	types        *Types
	limits       Limits
	lua51, lua55 bool
	globals      value
	strings      value // the __index of strings
	entry        value // the function of a Pool, or nil
}

// A function is a Lua function, a builtin or one of the host's. A plan cannot call one that is
// none of these.
type function struct {
	proto    *bytecode.Proto
	upvalues []*box
	builtin  builtin
	host     *hostFunction
	// local is set for a closure that the plan itself makes. Its boxes are registers.
	local bool
	home  home
}

func (f *function) value() value { return value{t: &basicTypes[kindFunc], p: unsafe.Pointer(f)} }

// A Global is one of the host's, with the value that it had in the State before set-up.
type Global struct {
	Name string
	Go   any
	Lua  object.Value
}

// maxCopied bounds the entries that an Environment has, and maxCopiedText the bytes of their
// strings. A table that would pass either is opaque.
const maxCopied, maxCopiedText = 1 << 17, 8 << 20

// NewEnvironment copies from s, which the caller has locked. entry may be nil.
func NewEnvironment(s *vm.State, types *Types, entry object.Value, globals []Global, limits Limits) *Environment {
	c := copier{s: s, types: types, copies: map[object.Value]value{}}
	env := &Environment{types: types, limits: limits, lua51: s.Lua51, lua55: s.Is55(), entry: c.copy(entry), globals: c.copy(s.Globals.Value())}
	env.strings = c.copy(s.Metamethod(object.Empty.Value(), object.EventIndex))
	if env.globals.is(kindTable) {
		env.globals.table().home.in = env.globals.table()
	}
	// Breadth first, so that what is left out is what is furthest away.
	for i := 0; i < len(c.pending); i++ {
		c.fill(c.pending[i])
	}
	for _, g := range globals {
		if h := newHostFunction(types, g.Name, g.Go); h != nil && env.globals.is(kindTable) && s.GetName(s.Globals, g.Name) == g.Lua {
			h.budget = nest.Budget{Steps: limits.Steps, IsDefault: limits.DefaultSteps}
			env.globals.table().setMember(g.Name, (&function{host: h, home: home{env.globals.table(), g.Name}}).value())
		}
	}
	return env
}

type copier struct {
	s              *vm.State
	types          *Types
	copies         map[object.Value]value
	pending        []object.Value // the tables and closures whose copies are still empty
	entries, bytes int
}

func (c *copier) copy(v object.Value) value {
	if v.Tag <= object.TagFloat {
		return scalar(v)
	}
	known, ok := c.copies[v]
	if !ok {
		if known = c.copyObject(v); known.t == nil {
			known = basic(kindOpaque)
		}
		c.copies[v] = known
	}
	return known
}

func (c *copier) copyObject(v object.Value) value {
	switch v.Tag {
	case object.TagString:
		if n := int(v.Str().Len); c.bytes+n <= maxCopiedText {
			c.bytes += n
			return text(strings.Clone(v.Str().Text()))
		}
	case object.TagTable:
		if t := v.Table(); t.Flags&object.Forwards == 0 && !c.has(v, object.EventMode) && c.entries+int(t.Span()) <= maxCopied {
			c.entries, c.pending = c.entries+1+int(t.Span()), append(c.pending, v)
			return (&table{hasMetatable: t.Meta != 0}).value()
		}
	case object.TagFunction:
		f, p := &function{}, v.Closure().Proto()
		if b := vm.BuiltinOf(p); b != nil {
			if f.builtin = builtinsByName[b.Name]; f.builtin == fnToString && c.has(object.Empty.Value(), object.EventToString) {
				f.builtin = noBuiltin
			}
		} else if !p.Hidden && !p.Source.Undumped {
			f.proto, c.pending = p.Source, append(c.pending, v)
		}
		return f.value()
	case object.TagUserdata:
		return c.view(v)
	}
	return value{}
}

func (c *copier) has(v object.Value, e object.Event) bool { return !c.s.Metamethod(v, e).IsNil() }

// view returns the value of Go data. The host may change that between calls, so it has to be
// a value that is only an address.
func (c *copier) view(v object.Value) value {
	if n := luajson.NodeOf(v); n != nil {
		return node(n)
	}
	if typ, p, isCopy := bind.ReadOnlyValue(v); typ != nil {
		if t := c.types.of(typ); isCopy || t.form == bind.Struct || t.form == bind.Array {
			return new(machine).load(t, p)
		}
	}
	return value{}
}

func (c *copier) fill(v object.Value) {
	if v.Tag == object.TagFunction {
		f := c.copies[v].function()
		for i := range v.Closure().NumBoxes() {
			f.upvalues = append(f.upvalues, &box{fact: constant(c.copy(v.Closure().Box(i).Value)), frozen: true})
		}
		return
	}
	t := c.copies[v].table()
	for key, x := range c.s.Pairs(v.Table()) {
		switch key := c.copy(key); {
		case key.is(kindString):
			t.setMember(key.text(), c.copy(x))
			if at := homeOf(c.copy(x)); at != nil && at.in == nil && t.home.in != nil && key.n > 0 {
				*at = home{t, key.text()}
			}
		case key.is(kindInt):
			t.setItem(key.n, c.copy(x))
		case key.is(kindOpaque): // it may be a string that was too long
			t.hasMetatable = true
		default:
			t.hasOtherKeys = true
		}
	}
}

func homeOf(v value) *home {
	if v.is(kindFunc) {
		return &v.function().home
	} else if v.is(kindTable) {
		return &v.table().home
	}
	return nil
}
