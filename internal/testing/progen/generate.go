package progen

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"github.com/tycho-lua/tycho/lang"
)

const (
	minLines, maxLines = 30, 120
	maxNesting         = 3
	maxLoops           = 2 // around a statement, besides the hot loop
	topTier            = 3
)

// A symbol is a variable or a flag.
type symbol struct {
	kind, name string

	// A function is called only from code of a higher tier than its variable's, and whatever is
	// assigned to the variable has a body of that tier. So no change of call targets makes a cycle.
	tier int
}

var (
	callable   = []string{"pure", "proc", "risky", "gen"}
	observable = []string{"int", "float", "num", "str", "any", "rec", "obj", "arr", "map"}
)

// A place is what may be written at some point of the program.
type place struct {
	scope   []*symbol
	tier    int
	depth   int // how much deeper expressions may nest
	nesting int // of statements
	loops   int
}

type generator struct {
	*rand.Rand
	version lang.Version
	trips   int
	ids     int

	// Each program favours some rules and all but omits others. Loops are then often simple
	// enough for an optimization to apply, and rare features often meet.
	bias map[*rule]int
}

// Generate returns the program for seed.
func Generate(seed uint64) *Program { return GenerateIn(lang.Lua54, seed) }

// GenerateIn is Generate for any version. A program of Lua 5.1 may end with an error.
func GenerateIn(version lang.Version, seed uint64) *Program {
	random := rand.New(rand.NewPCG(seed, 0x7963686f))
	for {
		g := generator{Rand: random, version: version, trips: 40 + random.IntN(90), bias: map[*rule]int{}}
		p := &Program{g.expand("program", &place{tier: topTier})}
		if n := strings.Count(p.Source(), "\n"); minLines <= n && n <= maxLines {
			return p
		}
	}
}

func (g *generator) between(low, high int) int { return low + g.IntN(high-low+1) }

func (g *generator) id() string {
	g.ids++
	return strconv.Itoa(g.ids)
}

// visible returns the usable symbols of a kind, innermost last.
func (at *place) visible(kind string) (found []*symbol) {
	for _, s := range at.scope {
		if at.offers(s, kind) {
			found = append(found, s)
		}
	}
	return found
}

func (at *place) offers(s *symbol, kind string) bool {
	return s.kind == kind && (s.tier < at.tier || !slices.Contains(callable, kind))
}

func (at *place) lacks(need string) bool {
	switch need {
	case "calls":
		return at.tier == 0
	case "shallow":
		return at.loops >= maxLoops
	case "room":
		return at.nesting >= maxNesting
	}
	return !slices.ContainsFunc(at.scope, func(s *symbol) bool { return at.offers(s, need) })
}

func (at *place) add(symbols ...*symbol) { at.scope = append(slices.Clip(at.scope), symbols...) }

func (at *place) hide(kinds ...string) {
	at.scope = slices.DeleteFunc(slices.Clone(at.scope), func(s *symbol) bool { return slices.Contains(kinds, s.kind) })
}

// choose picks a rule that fits the place: a leaf if that is asked for and the section has one.
func (g *generator) choose(section string, at *place, leaf bool) *rule {
	var chosen *rule
	total, rules := 0, grammar
	if g.version == lang.Lua51 {
		rules = grammar51
	} else if g.version == lang.Lua55 {
		rules = grammar55
	}
	for _, r := range rules()[section] {
		if leaf && !r.leaf || slices.ContainsFunc(r.needs, at.lacks) || slices.ContainsFunc(r.reads, at.lacks) {
			continue
		}
		if g.bias[r] == 0 {
			if g.bias[r] = 16; !r.fixed {
				g.bias[r] = []int{1, 8, 16, 48}[g.IntN(4)]
			}
		}
		weight := r.weight * g.bias[r]
		if total += weight; g.IntN(total) < weight {
			chosen = r
		}
	}
	if chosen == nil && leaf {
		return g.choose(section, at, false)
	}
	return chosen
}

// expand writes a rule of the section, and adds what it exports to the scope of outer.
// It returns nil if no rule fits.
func (g *generator) expand(section string, outer *place) *node {
	e := expansion{generator: g, at: *outer, node: &node{section: section}, label: g.id()}
	leaf := false
	switch _, expression := simplest[section]; {
	case expression:
		leaf = e.at.depth <= 0 || g.IntN(5) == 0
		e.at.depth--
	case section == "statement":
		leaf = e.at.nesting >= maxNesting || g.IntN(maxNesting+1) < e.at.nesting
		e.at.nesting++
	case section == "declare" || section == "define" || section == "assign" || section == "observe" || section == "effect":
		e.at.depth = []int{1, 1, 2, 2, 3}[g.IntN(5)]
	case section == "branch" || section == "loop" || section == "control" || section == "mutation" || section == "metamethod":
		e.at.depth = 1
	}
	r := g.choose(section, &e.at, leaf)
	if r == nil {
		return nil
	}
	for _, need := range r.needs {
		if flags := e.at.visible(need); flags != nil {
			e.node.uses = append(e.node.uses, flags[len(flags)-1])
		}
	}
	start := e.at
	for i, token := range r.tokens {
		switch {
		case i%2 == 0:
			e.write(token)
		case token[0] != '$':
			e.variable(token[0], token[1:len(token)-1], token[len(token)-1]-'0', &start)
		case token[1] == '[':
			e.directive(token[2 : len(token)-1])
		default:
			inner := e.at
			child := g.expand(token[1:], &inner)
			if child == nil {
				return nil
			}
			e.node.children = append(e.node.children, child)
			if section == "statement" {
				e.exports = inner.scope[len(e.at.scope):]
			}
		}
	}
	outer.add(e.exports...)
	return e.node
}

// An expansion is one use of a rule, under way.
type expansion struct {
	*generator
	node    *node
	at      place
	outside []place // the places around the open function bodies
	label   string

	bound            [10]*symbol
	pending, exports []*symbol
}

func (e *expansion) write(text string) {
	if text != "" {
		e.node.children = append(e.node.children, &node{text: text})
	}
}

func (e *expansion) variable(sigil byte, kind string, digit byte, start *place) {
	s := e.bound[digit]
	switch {
	case s != nil:
	case sigil == '@':
		// Inner variables are likelier, so that what is declared gets used.
		choices := start.visible(kind)
		s = choices[max(e.IntN(len(choices)), e.IntN(len(choices)))]
		e.node.uses = append(e.node.uses, s)
	default:
		s = e.declare(kind)
		if sigil == '?' {
			e.exports = append(e.exports, s)
		} else {
			e.pending = append(e.pending, s)
		}
	}
	e.bound[digit] = s
	e.write(s.name)
}

func (e *expansion) declare(kind string) *symbol {
	s := &symbol{kind: kind, name: kind + e.id(), tier: e.IntN(max(e.at.tier, 1))}
	e.node.declares = append(e.node.declares, s)
	return s
}

func (e *expansion) admitPending() {
	e.at.add(e.pending...)
	e.pending = nil
}

func (e *expansion) directive(text string) {
	if strings.Contains(text, "|") {
		choices := strings.Split(text, "|")
		e.write(choices[e.IntN(len(choices))])
		return
	}
	switch words := strings.Fields(text); words[0] {
	case "each":
		e.list(words[3], e.between(number(words[1]), number(words[2])))
	case "fn", "inline":
		e.openFunction(words)
	case "end":
		e.at, e.outside = e.outside[len(e.outside)-1], e.outside[:len(e.outside)-1]
	case "+":
		e.admitPending()
	case "+protected":
		if e.version == lang.Lua51 {
			e.at.hide("yields")
		}
		e.at.add(e.declare("protected"))
	case "+loop":
		e.at.loops++
		fallthrough
	case "+vararg", "+returns", "+yields":
		e.at.add(e.declare(text[1:]))
	case "export":
		e.exports = append(e.exports, e.declare(words[1]))
	case "observe":
		e.observe()
	case "trips":
		e.write(strconv.Itoa(e.trips))
	case "late":
		e.write(strconv.Itoa(e.between(e.trips/2, e.trips-3)))
	case "id":
		e.write(e.label)
	default:
		low, high, _ := strings.Cut(text, "..")
		e.write(strconv.Itoa(e.between(number(low), number(high))))
	}
}

func (e *expansion) list(section string, n int) {
	list := &node{separator: "\n"}
	for len(list.children) < n {
		if child := e.expand(section, &e.at); child != nil {
			list.children = append(list.children, child)
		}
	}
	e.node.children = append(e.node.children, list)
}

func (e *expansion) openFunction(words []string) {
	e.outside = append(e.outside, e.at)
	e.at.hide("loop", "vararg", "returns")
	e.admitPending()
	if words[0] == "inline" {
		return
	}
	e.at.hide("protected", "yields")
	e.at.tier, e.at.loops, e.node.function = 0, max(e.at.loops, maxLoops-1), true
	e.at.nesting++
	if len(words) > 1 {
		e.at.tier = e.bound[number(words[1])].tier
	}
}

func (e *expansion) observe() {
	list := &node{separator: " "}
	for _, s := range e.at.scope {
		if slices.Contains(observable, s.kind) {
			list.children = append(list.children, &node{text: "obs(" + s.name + ");", uses: []*symbol{s}})
		}
	}
	e.node.children = append(e.node.children, list)
}
