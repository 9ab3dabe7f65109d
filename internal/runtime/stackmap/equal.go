package stackmap

import "slices"

// Equal reports whether s and t, which belong to one Code, say the same.
func (s *FrameState) Equal(t *FrameState) bool {
	return s.After == t.After && s.Steps == t.Steps && s.Reason == t.Reason && s.Age == t.Age && s.SpeculatedAt == t.SpeculatedAt &&
		s.LandingPad == t.LandingPad && s.Frame.equal(t.Frame) && s.Open.equal(t.Open) && slices.EqualFunc(s.Objects, t.Objects, (*Object).equal)
}

func (f *VirtualFrame) equal(g *VirtualFrame) bool {
	if f == nil || g == nil {
		return f == g
	}
	return f.Position == g.Position && f.After == g.After && f.StackVarArgs == g.StackVarArgs &&
		slices.Equal(f.Values, g.Values) && f.Parent.equal(g.Parent)
}

func (o *Open) equal(p *Open) bool {
	if o == nil || p == nil {
		return o == p
	}
	return o.Tail == p.Tail && slices.Equal(o.Values, p.Values)
}

func (o *Object) equal(p *Object) bool {
	return o.ID == p.ID && o.Kind == p.Kind && o.Shape == p.Shape && o.Proto == p.Proto && slices.Equal(o.Values, p.Values)
}
