package object

import "slices"

// Retire returns the code of p that can never be entered again, each piece once. Stacks may
// still have frames of it, so p keeps it until Release.
func (p *Proto) Retire() (retired []*Code) {
	p.codeMu.Lock()
	defer p.codeMu.Unlock()
	for _, c := range p.codes {
		// Code with a variant may take its place back.
		if !c.retired && !c.Current() && c.variant == nil {
			c.retired, retired = true, append(retired, c)
		}
	}
	return retired
}

// Release has c's function let go of it, unless a coroutine may have a frame of it.
func (c *Code) Release() {
	p := c.Proto
	p.codeMu.Lock()
	defer p.codeMu.Unlock()
	if !p.Unit.inCoroutines.Load() {
		p.codes = slices.DeleteFunc(p.codes, func(other *Code) bool { return other == c })
	}
}

// NoteCoroutine must be called before a coroutine of the State runs. From then on, any unit
// that the State pins may have frames on a stack that nobody looks at.
func (sp *Space) NoteCoroutine() {
	if !sp.hasCoroutines {
		sp.hasCoroutines = true
		for _, p := range sp.pins {
			p.unit.inCoroutines.Store(true)
		}
	}
}
