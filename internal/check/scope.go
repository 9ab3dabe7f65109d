package check

import (
	"io/fs"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A Scope is what scripts can reach. Once it is set up, it is safe for concurrent use.
type Scope struct {
	statics   *bind.Statics
	globals   *namespace
	modules   map[string]value // that require finds without a file
	preloaded []string         // the names of those that the host gave
	files     fs.FS
	// searchesPath is set if require also looks in package.path.
	searchesPath bool
	strict       bool
	rule         *ruleScope // or nil
}

type ruleScope struct {
	input   *bind.Static
	returns returns
}

// A namespace is a real table whose members are known: the globals, a library or an ffi.Module.
type namespace struct {
	name    string // as a script reaches it; "" for the globals
	members map[string]value
}

type memberKey struct {
	in   *namespace
	name string
}

// Config has what a Scope is made of, as tycho.Config does.
type Config struct {
	Types            *bind.Types
	Globals, Preload map[string]any
	Modules          fs.FS
	Strict, Files    bool
}

// NewScope returns the Scope of cfg. The globals of s are the library, and nothing else.
func NewScope(s *vm.State, cfg Config) *Scope {
	sc := &Scope{statics: bind.NewStatics(cfg.Types), modules: map[string]value{}, files: cfg.Modules, strict: cfg.Strict}
	sc.preloaded, sc.searchesPath = slices.Sorted(maps.Keys(cfg.Preload)), cfg.Files
	sc.globals = libraryOf(s, s.Globals, "")
	made := modules{}
	for name, x := range cfg.Preload {
		sc.modules[name] = made.hostValue(sc.statics, name, x, 0)
	}
	for name, v := range sc.globals.members {
		if v.namespace != nil {
			sc.modules[name] = v
		}
	}
	for name, x := range cfg.Globals {
		sc.globals.members[name] = made.hostValue(sc.statics, name, x, 0)
	}
	return sc
}

// ForRules makes sc that of rules, whose parameter is an in. Their result is an out, or a condition if that is a bool.
func (sc *Scope) ForRules(in, out reflect.Type) {
	sc.rule = &ruleScope{input: sc.statics.Type(in)}
	if out.Kind() == reflect.Bool {
		sc.rule.returns.isCondition = true
	} else if out != reflect.TypeFor[struct{}]() {
		sc.rule.returns.to = new(sc.statics.Param(out))
	}
}

func libraryOf(s *vm.State, t *object.Table, name string) *namespace {
	ns := &namespace{name: name, members: map[string]value{}}
	for key, x := range s.Pairs(t) {
		member, v := strings.Clone(key.Str().Text()), unknown
		switch {
		case x == t.Value():
			v = value{tags: tableTag, namespace: ns}
		case x.Tag == object.TagTable && name == "":
			v = value{tags: tableTag, namespace: libraryOf(s, x.Table(), member)}
		case x.Tag == object.TagFunction:
			v.builtin = builtins[ns.qualify(member)]
		}
		ns.members[member] = v
	}
	return ns
}

// modules has the ffi.Modules that are being described, so that one which holds itself ends.
type modules map[uintptr]bool

// hostValue returns the value of a global, a module or a member of one. A script may test
// whether its host has given it, so it may be nil.
func (open modules) hostValue(statics *bind.Statics, name string, x any, depth int) value {
	v := valueOf(statics.Value(x))
	v.tags |= nilTag
	if v.static == nil || v.static.Module == nil {
		return v
	}
	id := reflect.ValueOf(x).Pointer()
	if open[id] || depth == walk.MaxDepth {
		return unknown
	}
	open[id] = true
	defer delete(open, id)
	ns := &namespace{name: name, members: map[string]value{}}
	for member, x := range v.static.Module {
		ns.members[member] = open.hostValue(statics, ns.qualify(member), x, depth+1)
	}
	return value{tags: v.tags, hosted: true, namespace: ns}
}

func (ns *namespace) qualify(member string) string {
	if ns.name == "" {
		return member
	}
	return ns.name + "." + member
}

func (ns *namespace) names() []string { return slices.Sorted(maps.Keys(ns.members)) }
