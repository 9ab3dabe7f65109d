package object

import (
	"slices"
	"weak"
)

// Optimized code relies on three kinds of fact without checking them: field guards, that
// upvalues which are never assigned stay constant, and that a function has never had a
// breakpoint. Each fact lists the code that depends on it, and invalidates that code
// before it stops being true.
//
// The compiler reads these facts while scripts run, so one may have ended by the time
// the code is ready. Install checks them all again, under the lock that every change
// takes. A change therefore either fails the check, or finds the code on its list.

// dependents is the code that relies on one fact. It does not keep that code alive.
type dependents []weak.Pointer[Code]

func (d *dependents) add(c weak.Pointer[Code]) {
	if len(*d) == cap(*d) {
		*d = slices.DeleteFunc(*d, func(w weak.Pointer[Code]) bool {
			c := w.Value()
			return c == nil || c.Invalid.Load()
		})
	}
	*d = append(*d, c)
}

func (d *dependents) invalidate() {
	for _, w := range *d {
		if c := w.Value(); c != nil {
			c.Invalidate()
		}
	}
	*d = nil
}

// InvalidateConstantUpvalues must be called before the debug library changes a captured
// variable of a function of u. It ends the assumption that unassigned variables are constant.
func (g *Guards) InvalidateConstantUpvalues(u *Unit) {
	g.mu.Lock()
	defer g.mu.Unlock()
	u.dependents.invalidate()
	u.UpvaluesMutable.Store(true)
}

// BreakpointBits is the number of bits that the functions of an Engine take turns to have.
const BreakpointBits = 62

// AssignBreakpointBit returns the BreakpointBit of p. If p has to get one, the code that
// has no test of it is invalidated.
func (g *Guards) AssignBreakpointBit(p *Proto) uint64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	if p.BreakpointBit.Load() == 0 {
		p.withoutBreakpoints.invalidate()
		p.BreakpointBit.Store(1 << (g.breakpointBits % BreakpointBits))
		g.breakpointBits++
	}
	return p.BreakpointBit.Load()
}

// An Assumption is one aspect of a field guard that code relies on.
type Assumption struct {
	Field  *Field
	Aspect Aspect
	Guard  FieldGuard
}

func (a Assumption) holds() bool {
	now := a.Field.guard()
	switch a.Aspect {
	case AspectProto:
		return now.Proto == a.Guard.Proto
	case AspectLength:
		return now.Length == a.Guard.Length
	}
	return now.Tags == a.Guard.Tags
}

// Install publishes c if the assumptions still hold and the upvalues of the given units
// are still constant, and arranges for c to be invalidated when that ends.
func (g *Guards) Install(c *Code, assumptions []Assumption, constantUpvalues []*Unit) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if slices.ContainsFunc(assumptions, func(a Assumption) bool { return !a.holds() }) ||
		slices.ContainsFunc(constantUpvalues, func(u *Unit) bool { return u.UpvaluesMutable.Load() }) ||
		slices.ContainsFunc(c.WithoutBreakpoints, func(p *Proto) bool { return p.BreakpointBit.Load() != 0 }) {
		return false
	}
	w := weak.Make(c)
	for _, a := range assumptions {
		a.Field.dependents[a.Aspect].add(w)
	}
	for _, u := range constantUpvalues {
		u.dependents.add(w)
	}
	for _, p := range c.WithoutBreakpoints {
		p.withoutBreakpoints.add(w)
	}
	c.WithoutBreakpoints = nil
	c.publish()
	return true
}
