package check

import (
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/syntax"
)

// block walks a list of statements, or of the arms of an if.
func (c *checker) block(s *syntax.Stmt) {
	for ; s != nil; s = s.Next {
		if s.Kind != syntax.PackedStmts {
			c.stmt(s)
			continue
		}
		for run := range c.arena.StmtRuns(s) {
			c.block(run)
		}
	}
}

// optionalBlock is block for one that may not run.
func (c *checker) optionalBlock(s *syntax.Stmt) {
	c.optional++
	c.block(s)
	c.optional--
}

func (c *checker) stmt(s *syntax.Stmt) {
	switch c.statement++; s.Kind {
	case syntax.CallStmt:
		c.expr(s.Values)
	case syntax.Assign, syntax.Define:
		c.assign(s)
	case syntax.Declare:
		c.declaration(s)
	case syntax.LocalFunction:
		c.expr(s.Values)
	case syntax.Do:
		c.block(s.Body.First)
	case syntax.If:
		optional := c.optional
		c.block(s.Body.First)
		c.optional = optional
	case syntax.Arm:
		c.guarded(s)
		c.optional++ // the arms that follow
	case syntax.While:
		c.guarded(s)
	case syntax.Repeat:
		c.block(s.Body.First)
		c.condition(s.Values)
	case syntax.NumericFor:
		c.numericFor(s)
	case syntax.GenericFor:
		c.genericFor(s)
	case syntax.Return:
		c.returnStmt(s)
	case syntax.Goto:
		c.mayHaveLeft = true
	}
}

// guarded walks a statement that has a body and, unless it is an "else", a condition.
func (c *checker) guarded(s *syntax.Stmt) {
	muted := c.muted
	if s.Values != nil && c.isForAnotherHost(new(c.condition(s.Values))) {
		c.muted++
	}
	c.optionalBlock(s.Body.First)
	c.muted = muted
}

// isCertain reports whether the walk is at code that runs whenever the chunk does.
func (c *checker) isCertain() bool { return c.optional == 0 && !c.mayHaveLeft }

// discard walks a list of expressions whose values the check does not follow.
func (c *checker) discard(list *syntax.Expr) {
	for e := range c.arena.Items(list) {
		c.escape(new(c.expr(e)))
	}
}

func (c *checker) declaration(s *syntax.Stmt) {
	// No value can refer to the variables, so each may be declared at once.
	variable := s.Vars
	for e := range c.arena.Items(s.Values) {
		var v value
		var more []value
		if e.Next == nil && e.IsCall() && !e.Enclosed {
			v = c.call(e, &more)
		} else {
			v = c.expr(e)
		}
		for i := 0; variable != nil; i++ {
			c.declare(variable, v)
			if variable = variable.Next; i == len(more) {
				break
			}
			v = more[i]
		}
	}
}

func (c *checker) assign(s *syntax.Stmt) {
	values := s.Values
	for target := s.Targets; target != nil; target = target.Next {
		var place *bind.Param
		var takesNil bool
		if target.Kind == syntax.Field || target.Kind == syntax.Index {
			place, takesNil = c.store(target)
		}
		if values == nil || values.Kind == syntax.PackedItems {
			continue
		}
		// The parser packs no value that has a target.
		if place == nil {
			c.escape(new(c.expr(values)))
		} else if v := c.convert(values, *place, prefix{text: "cannot assign"}, takesNil); v.static == nil && !v.isNew && !v.isPlain() {
			c.changed.add(owner{stored: place.Static().GoType()})
		}
		values = values.Next
	}
	c.discard(values)
}

func (c *checker) numericFor(s *syntax.Stmt) {
	counter := value{tags: intTag}
	for e, i := s.Values, 0; e != nil; e, i = e.Next, i+1 {
		v := c.expr(e)
		if v.present()&(numberTags|stringTag) == 0 && c.concerns(&v) {
			c.faultf(v.start, "'for' wants a number, got %s", v.describe())
		}
		if counter.hosted = counter.hosted || v.hosted; i != 1 && v.tags != intTag {
			counter.tags = numberTags
		}
	}
	c.declare(s.Vars, counter)
	c.optionalBlock(s.Body.First)
}

func (c *checker) genericFor(s *syntax.Stmt) {
	if s.Values.Next != nil {
		c.discard(s.Values)
	} else if v := c.expr(s.Values); v.loop != nil {
		for variable, i := s.Vars, 0; variable != nil && i < len(v.loop); variable, i = variable.Next, i+1 {
			c.declare(variable, v.loop[i])
		}
	} else if t := v.view(); t != nil && t.Metamethod(callEvent) == nil {
		c.faultf(v.start, "cannot loop over %s itself (write ipairs or pairs around it)", an(t.Name()))
	} else if sig := v.signature(); sig != nil && sig.Yields != nil {
		c.faultf(v.start, "a Go iterator must be called, as in 'for x in items() do'")
	} else {
		c.escape(&v)
	}
	c.optionalBlock(s.Body.First)
}

func (c *checker) returnStmt(s *syntax.Stmt) {
	switch e := s.Values; {
	case e == nil || e.Next != nil:
		c.discard(e)
	case c.returns.isCondition:
		c.condition(e)
	case c.returns.to != nil:
		c.convert(e, *c.returns.to, prefix{text: "bad result"}, false)
	default:
		c.discard(e)
	}
	c.mayHaveLeft = true
}

// function walks a closure whose first parameters have the given values.
func (c *checker) function(f *syntax.Function, params []value, r returns) {
	for variable := f.Params; variable != nil && len(params) > 0; variable, params = variable.Next, params[1:] {
		c.declare(variable, params[0])
	}
	outer, left := c.returns, c.mayHaveLeft
	c.returns = r
	c.optionalBlock(f.Body.First)
	c.returns, c.mayHaveLeft = outer, left
}
