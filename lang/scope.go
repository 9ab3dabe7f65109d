package lang

import (
	"fmt"

	"github.com/tycho-lua/tycho/internal/syntax"
)

const (
	maxLocals   = 200
	maxUpvalues = 255
	envName     = "_ENV"
)

// A function is the parser's state for a function that it is inside.
type function struct {
	tree   *syntax.Function
	parent *function
	inner  *function // for the next function inside this one to use again
	mark   syntax.FunctionMark
	scope  scope // the innermost

	captures []syntax.Capture // room for tree.Upvalues, until the function ends

	locals   int // declared and not yet out of scope, hidden ones included
	closers  int // as for Label.Closers
	loops    int
	usesDots bool
	// tableUses counts the uses of tree.VarArgs that need a real table.
	tableUses int

	labels     map[string]*syntax.Label // the visible ones
	labelNames []string                 // their names, innermost last
	gotos      map[string][]pendingGoto // those that wait for a label, in source order
	strayBreak pendingGoto              // the first break outside a loop
	// badJump is a fault that Lua 5.5 reports only at the end of the block that starts at badJumpIn.
	badJump   string
	badJumpIn syntax.Pos
}

// A scope records the state at the start of a block.
type scope struct {
	start                                      syntax.Pos
	bindings, globals, locals, closers, labels int
}

// A binding is a visible variable.
type binding struct {
	variable *syntax.Variable
	owner    *function
	outer    int32 // what its bucket held before
	bucket   byte
}

type pendingGoto struct {
	label *syntax.Label // to fill in
	pos   syntax.Pos
	line  int32 // from 1
}

func (p *parser) openFunction(line int32) *syntax.Function {
	f := &p.main
	if p.fn != nil {
		if p.fn.inner == nil {
			p.fn.inner = new(function)
		}
		f = p.fn.inner
	}
	tree := p.arena.NewFunction(line) // before the mark, as it outlasts its nodes
	tree.Upvalues = f.captures
	*f = function{tree: tree, parent: p.fn, inner: f.inner, mark: p.arena.MarkFunction(), captures: f.captures}
	p.fn = f
	p.openScope()
	return p.fn.tree
}

func (p *parser) closeFunction() {
	// No label can be called "break".
	first, name := p.fn.strayBreak, "break"
	if len(p.fn.gotos) > 0 {
		for label, gotos := range p.fn.gotos {
			if first.line == 0 || gotos[0].pos < first.pos {
				first, name = gotos[0], label
			}
		}
	}
	switch {
	case first.line == 0:
	case name == "break":
		p.fail(fmt.Sprintf("break outside loop at line %d", first.line))
	default:
		p.failMeaning(fmt.Sprintf("no visible label '%s' for <goto> at line %d", name, first.line))
	}
	p.closeScope(scope{})
	f := p.fn
	if v := f.tree.VarArgs; v != nil {
		f.tree.IsTable = f.tableUses > 0 || v.Captured
	}
	if p.done != nil {
		p.done(&p.arena, f.tree)
	}
	if !p.whole {
		f.tree.Params, f.tree.VarArgs, f.tree.Body = nil, nil, syntax.Block{}
		p.arena.ReleaseFunction(f.mark)
	} else if f.parent != nil {
		p.arena.PackFunction(f.tree, f.mark)
	}
	f.captures, f.tree.Upvalues = f.tree.Upvalues[:0], p.arena.CopyCaptures(f.tree.Upvalues)
	p.fn = f.parent
}

// openScope starts a block. It returns the enclosing scope, for closeScope.
func (p *parser) openScope() (outer scope) {
	f := p.fn
	outer, f.scope = f.scope, scope{syntax.Pos(p.start), len(p.bindings), len(p.globals.list), f.locals, f.closers, len(f.labelNames)}
	return outer
}

func (p *parser) closeScope(outer scope) {
	f := p.fn
	if f.badJump != "" && f.badJumpIn == f.scope.start {
		p.failMeaning(f.badJump)
	}
	if p.unbind(f.scope.bindings); len(p.globals.list) > f.scope.globals {
		p.globals.cut(f.scope.globals)
	}
	for _, name := range f.labelNames[f.scope.labels:] {
		delete(f.labels, name)
	}
	f.labelNames = f.labelNames[:f.scope.labels]
	f.locals, f.closers, f.scope = f.scope.locals, f.scope.closers, outer
}

// unbind ends all but the first n bindings.
func (p *parser) unbind(n int) {
	for i := len(p.bindings) - 1; i >= n; i-- {
		p.buckets[p.bindings[i].bucket] = p.bindings[i].outer
	}
	p.bindings = p.bindings[:n]
}

func (p *parser) failLimit(f *function, what string, limit int) {
	if p.is51() {
		p.failLimit51(f, what, limit)
	}
	where := "main function"
	if f.tree.Line != 0 {
		where = fmt.Sprintf("function at line %d", f.tree.Line)
	}
	p.failNear(fmt.Sprintf("too many %s (limit is %d) in %s", what, limit, where))
}

func (p *parser) countLocals(n int) {
	if p.fn.locals += n; p.fn.locals > maxLocals && !p.is55() {
		p.checkLocals()
	}
}

type variableList struct{ first, last *syntax.Variable }

// declare adds a variable to list. It is not visible until it is bound.
func (p *parser) declare(list *variableList, name string) *syntax.Variable {
	p.countLocals(1)
	v := p.arena.NewVariable(name, syntax.Pos(p.start))
	if list.first == nil {
		list.first = v
	} else {
		list.last.Next = v
	}
	list.last = v
	return v
}

func nameHash(name string) byte {
	n := len(name)
	return name[0]*31 + name[n/2]*7 + name[n-1] + byte(n)*13
}

func (p *parser) bind(v *syntax.Variable) {
	bucket := nameHash(v.Name)
	p.bindings = append(p.bindings, binding{v, p.fn, p.buckets[bucket], bucket})
	p.buckets[bucket] = int32(len(p.bindings))
}

// bindAll makes the variables visible, and returns the first.
func (p *parser) bindAll(list variableList) *syntax.Variable {
	for v := list.first; v != nil; v = v.Next {
		p.bind(v)
	}
	return list.first
}

// variable parses a name, and returns the local, upvalue, constant or global that it means.
func (p *parser) variable() *syntax.Expr {
	e := p.newExpr(syntax.Field)
	if name := p.expectName(); len(p.globals.list) > 0 {
		p.resolveDeclared(e, name)
	} else if !p.resolve(e, name) {
		p.makeGlobal(e, name)
	}
	return p.use(e)
}

// makeGlobal makes the Field e that of the environment which has the given name.
func (p *parser) makeGlobal(e *syntax.Expr, name string) {
	if len(p.globals.list) > 0 && p.namedGlobal(envName) != nil {
		p.failMeaning(fmt.Sprintf("_ENV is global when accessing variable '%s'", name))
	}
	e.Text, e.Left = name, p.arena.NewExpr(syntax.Upvalue, e.Pos, e.Line)
	p.resolve(p.use(e.Left), p.envName())
}

// findBinding returns the index of the innermost binding of name, or -1.
func (p *parser) findBinding(name string) int {
	i := p.buckets[nameHash(name)]
	for i != 0 && p.bindings[i-1].variable.Name != name {
		i = p.bindings[i-1].outer
	}
	return int(i) - 1
}

// resolve makes e refer to the visible variable called name, if there is one.
func (p *parser) resolve(e *syntax.Expr, name string) bool {
	i := p.findBinding(name)
	if i < 0 {
		return false
	}
	b := &p.bindings[i]
	e.Var = b.variable
	switch value := e.Var.Value; {
	case value != nil:
		e.Kind, e.Bits, e.Text = value.Kind, value.Bits, value.Text
	case b.owner == p.fn:
		if e.Kind = syntax.Local; p.isVarArgs(e) {
			p.fn.tableUses++ // unless it turns out to be indexed
		}
	default:
		e.Kind, e.Bits = syntax.Upvalue, uint64(p.capture(p.fn, b))
	}
	return true
}

// capture returns the index of b among the upvalues of f, which are numbered in
// order of first use.
func (p *parser) capture(f *function, b *binding) uint8 {
	for i := range f.tree.Upvalues {
		if f.tree.Upvalues[i].Var == b.variable {
			return uint8(i)
		}
	}
	c := syntax.Capture{Var: b.variable, InParent: f.parent == b.owner}
	if !c.InParent {
		c.Index = p.capture(f.parent, b)
	}
	if len(f.tree.Upvalues) == maxUpvalues {
		p.failLimit(f, "upvalues", maxUpvalues)
	} else if len(f.tree.Upvalues) > maxUpvalues51 && p.is51() {
		p.failLimit(f, "upvalues", maxUpvalues51)
	}
	p.arena.Charge(upvalueBytes)
	b.variable.Captured = true
	f.tree.Upvalues = append(f.tree.Upvalues, c)
	return uint8(len(f.tree.Upvalues) - 1)
}

// markAssigned checks that e may be the target of an assignment.
func (p *parser) markAssigned(e *syntax.Expr) {
	switch {
	case e.Enclosed || e.IsCall():
		p.failNear("syntax error")
	case e.Kind == syntax.Field && e.Bits == syntax.ReadOnly:
		p.failMeaning(fmt.Sprintf("attempt to assign to const variable '%s'", e.Text))
	case e.Var == nil:
		if isIndexing(e) && p.isVarArgs(e.Left) {
			p.fn.tableUses++
		}
	case e.Var.Attribute != syntax.Plain:
		p.failMeaning(fmt.Sprintf("attempt to assign to const variable '%s'", e.Var.Name))
	default:
		e.Var.Assigned = true
	}
}

// findLabel points the goto s at a visible label, or lets it wait for a later one.
func (p *parser) findLabel(s *syntax.Stmt, name string, pos syntax.Pos) {
	f := p.fn
	if s.Label = f.labels[name]; s.Label != nil {
		return
	}
	if f.gotos == nil {
		f.gotos = map[string][]pendingGoto{}
	}
	p.arena.Charge(labelBytes)
	s.Label = new(syntax.Label)
	f.gotos[name] = append(f.gotos[name], pendingGoto{s.Label, pos, s.Line})
}

// defineLabel makes label visible, and gives it to the gotos of its block that wait for it.
func (p *parser) defineLabel(name string, label *syntax.Label) {
	f := p.fn
	if old := f.labels[name]; old != nil {
		p.failMeaning(fmt.Sprintf("label '%s' already defined on line %d", name, old.Line))
	}
	if f.labels == nil {
		f.labels = map[string]*syntax.Label{}
	}
	f.labels[name], f.labelNames = label, append(f.labelNames, name)
	label.ID, label.Closers = f.tree.Labels, f.closers
	if label.AtEnd {
		label.Closers = f.scope.closers
	}
	f.tree.Labels++
	p.arena.Charge(labelBytes)

	gotos := f.gotos[name]
	n := len(gotos)
	for ; n > 0 && gotos[n-1].pos >= f.scope.start; n-- {
		*gotos[n-1].label = *label
	}
	if n < len(gotos) && !label.AtEnd {
		const fault = "<goto %s> at line %d jumps into the scope of %s'%s'"
		if skipped := p.skippedBy(gotos[n].pos); skipped != "" && !p.is55() {
			p.fail(fmt.Sprintf(fault, name, gotos[n].line, "local ", skipped))
		} else if skipped != "" && f.badJump == "" {
			f.badJump, f.badJumpIn = fmt.Sprintf(fault, name, gotos[n].line, "", skipped), f.scope.start
		}
	}
	if n == 0 {
		delete(f.gotos, name)
	} else {
		f.gotos[name] = gotos[:n]
	}
}
