package save

import (
	"fmt"
	"slices"
	"strings"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A graph searches a State for a value that cannot be saved, by strong references only. It runs
// only if there is such a value, so the walks that do the work keep no paths.
type graph struct {
	s        *host.Isolate
	standIns *standIns // or nil, for a fork
	lost     map[Value]bool
	// skipsLoops leaves out the hidden variables of for loops.
	skipsLoops bool

	nodes  []node
	seen   map[Value]bool
	parent int
	// weak has what the weak references lead to, and ephemerons the values that wait for their keys.
	weak       []Value
	ephemerons map[Value][]node
}

type node struct {
	v      Value
	parent int // or -1
	// The step from the parent is to the key, if that is not nil, and else has a label.
	key   Value
	label string
}

// search returns the nearest lost value, and the path to it.
func (g *graph) search(keep []Value) (path string, v Value, found bool) {
	s := g.s
	g.seen, g.ephemerons, g.parent = map[Value]bool{}, map[Value][]node{}, -1
	stages := []func(){
		func() {
			g.reach(s.Globals.Value(), "")
			for i, v := range keep {
				g.reach(v, fmt.Sprintf("keep[%d]", i))
			}
		},
		g.reachOtherRoots,
	}
	next := 0
	for _, stage := range stages {
		g.parent = -1
		for stage(); next < len(g.nodes); next++ {
			v := g.nodes[next].v
			if g.lost[v] {
				return g.path(next), v, true
			}
			g.parent = next
			g.expand(v)
			for _, n := range g.ephemerons[v] {
				g.add(n)
			}
		}
	}
	return "", object.Nil, false
}

func (g *graph) reachOtherRoots() {
	s := g.s
	g.reach(s.Registry.Value(), "the registry")
	g.reach(s.Main.Hook, "the hook")
	for _, tag := range typesWithMetatables {
		g.reachMetatable(s.Metatable(Value{Tag: tag}), "the metatable of type "+tag.TypeName())
	}
	live, due := s.Finalizable()
	for _, v := range append(live, due...) {
		if g.lost[v] { // a file or an iterator, whose finalizer only closes it
			g.weak = append(g.weak, v)
		} else {
			g.reach(v, "an object that waits for its finalizer")
		}
	}
}

// unreached returns the objects that only weak references lead to.
func (g *graph) unreached() []Value {
	return slices.DeleteFunc(append(g.weak, object.Nil), func(v Value) bool { return g.seen[v] })
}

func (g *graph) reach(v Value, label string) { g.add(node{v: v, parent: g.parent, label: label}) }

func (g *graph) reachMetatable(t *object.Table, label string) {
	if t != nil {
		g.reach(t.Value(), label)
	}
}

func (g *graph) add(n node) {
	if (n.v.Tag > object.TagString || n.v.Tag == object.TagLight) && !g.seen[n.v] {
		g.seen[n.v] = true
		g.nodes = append(g.nodes, n)
	}
}

func (g *graph) expand(v Value) {
	if g.standIns != nil {
		if in, ok := g.standIns.made[v]; ok {
			g.reach(in, "")
			return
		}
	}
	switch v.Tag {
	case object.TagTable:
		g.expandTable(v.Table())
	case object.TagBox:
		g.reach(v.Box().Value, "")
	case object.TagFunction:
		c := v.Closure()
		for i := range c.NumBoxes() {
			name := fmt.Sprint(i + 1)
			if p := c.Proto(); !p.IsBuiltin && p.Source.Upvalues[i].Name != "" {
				name = p.Source.Upvalues[i].Name
			}
			g.reach(c.Box(i).Ref(), " > upvalue "+name)
		}
	case object.TagThread:
		g.expandCoroutine(v.Thread())
	case object.TagUserdata:
		// The User of a view is the script's only in a result that it has written to.
		if bind.IsOwned(v) {
			g.reach(v.Userdata().User, "")
		} else if _, isList := luajson.NullListOf(v); isList || g.standIns == nil || object.ClassOf(v) == nil {
			g.reach(v.Userdata().User, "")
			g.reachMetatable(g.s.Metatable(v), " > metatable")
		}
	}
}

// outlasts reports whether a weak reference keeps v all the same. The host may have a Go value, and
// builtins are permanent.
func (g *graph) outlasts(v Value) bool {
	return !g.lost[v] && (v.Tag <= object.TagString || object.ClassOf(object.Forwarded(v)) != nil ||
		v.Tag == object.TagFunction && v.Closure().Proto().IsBuiltin && v.Closure().Go == 0 && v.Closure().NumBoxes() == 0)
}

func (g *graph) expandTable(t *object.Table) {
	s := g.s
	if t.Flags&object.Forwards != 0 {
		if list, ok := luajson.NullListOf(object.Forwarded(t.Value())); ok {
			g.reach(list.Items, "")
		} else if order := s.FormerOrder(t); order != nil {
			g.reach(order.Value(), " > keys")
		}
		g.reachMetatable(s.OwnMetatable(t), " > metatable")
		return
	}
	weakKeys, weakValues := s.Weakness(t)
	for key, v, c := s.Next(t, 0); !key.IsNil(); key, v, c = s.Next(t, c) {
		value, keyIsWeak := node{v: v, parent: g.parent, key: key}, weakKeys && !g.outlasts(key)
		if keyIsWeak {
			g.weak = append(g.weak, key)
		} else {
			g.reach(key, " > key")
		}
		switch {
		case weakValues && !g.outlasts(v):
			g.weak = append(g.weak, v)
		case keyIsWeak && !g.seen[key]:
			g.ephemerons[key] = append(g.ephemerons[key], value)
		default:
			g.add(value)
		}
	}
	for _, e := range t.Entries() {
		if key := s.KeyOf(t, &e); e.Value.IsNil() && key.Tag > object.TagString && key.Tag != object.TagDead {
			g.weak = append(g.weak, key)
		}
	}
	g.reachMetatable(t.Metatable(), " > metatable")
}

func (g *graph) expandCoroutine(t *object.Thread) {
	g.reach(t.Failure(), " > error")
	g.reach(t.Hook, " > hook")
	if t == g.s.Main {
		return
	}
	for _, f := range g.s.AppendFrames(nil, t) {
		where := ""
		if f.Kind.IsLua() {
			p := f.Function.Closure().Proto().Source
			where = fmt.Sprintf(" (%s:%d)", bytecode.ShortSource(p.Source), p.Line(f.PC))
			for r := range f.Live().All() {
				if v := f.Registers()[r]; !g.seen[v] && v.Tag >= object.TagLight {
					if name := registerName(p, f.PC, r); name != forLoop || !g.skipsLoops {
						g.reach(v, " > "+name+where)
					}
				}
			}
		}
		if f.Kind.HasFunction() && (f.Kind != vm.FrameBuiltin || t.Status != object.Failed || f.Function.Closure().NumBoxes() > 0) {
			g.reach(f.Function, " > function"+where)
		}
		for _, v := range f.Args() {
			if f.Kind == vm.FrameBottom {
				g.reach(v, " > function")
			} else {
				g.reach(v, " > argument"+where)
			}
		}
	}
}

const forLoop = "for loop"

func registerName(p *bytecode.Proto, pc bytecode.PC, r bytecode.Reg) string {
	for i := range p.Variables {
		switch v := &p.Variables[i]; {
		case v.Reg != r || !v.InScope(pc):
		case v.Kind == bytecode.Local:
			return "local " + v.Name
		case v.Kind != bytecode.Closing:
			return forLoop
		}
	}
	return "operand"
}

// path returns the way to a node, as in "mods.net.send > upvalue conn".
func (g *graph) path(i int) string {
	var steps []string
	for ; i >= 0; i = g.nodes[i].parent {
		if n := &g.nodes[i]; !n.key.IsNil() {
			steps = append(steps, walk.Step(n.key))
		} else if n.label != "" {
			steps = append(steps, n.label)
		}
	}
	slices.Reverse(steps)
	const ends = 12
	if len(steps) > 2*ends {
		steps = slices.Replace(steps, ends, len(steps)-ends, " ... ")
	}
	path := strings.Join(steps, "")
	if name, isGlobal := strings.CutPrefix(path, "."); isGlobal {
		return name
	} else if path == "" || path[0] == '[' || path[0] == ' ' {
		return "_G" + path
	}
	return path
}
