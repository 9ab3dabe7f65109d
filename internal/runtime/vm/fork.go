package vm

import "github.com/tycho-lua/tycho/internal/runtime/object"

// A forker is the object.CloneParts of a fork.
type forker struct {
	from   *State
	cloner *object.Cloner
}

// Fork starts to copy all that from holds to s, which is new and has no memory limit yet. from
// must be running no Lua. The caller may copy more values, and must then close the Cloner.
func (s *State) Fork(from *State) *object.Cloner {
	f := &forker{from: from}
	c := s.NewCloner(&from.Space, f)
	f.cloner = c
	c.Substitute(from.Main.Value(), s.Main.Value())
	s.Globals, s.Registry = c.Value(from.Globals.Value()).Table(), c.Value(from.Registry.Value()).Table()
	s.Private = c.Value(from.Private.Value()).Table()
	for tag, meta := range from.typeMeta {
		if meta != nil {
			s.SetMetatable(Value{Tag: object.Tag(tag)}, c.Value(meta.Value()).Table())
		}
	}
	main := from.Main
	s.Main.Hook, s.Main.HookMask, s.Main.HookPeriod, s.Main.HookCount = c.Value(main.Hook), main.HookMask, main.HookPeriod, main.HookCount
	s.Random, s.GC, s.deterministic = from.Random, from.GC, from.deterministic
	s.SetSchedule(from.Schedule())
	return c
}

func (f *forker) Interpret(t *object.Thread) { f.from.interpretAll(t) }

func (f *forker) CloneFrames(t *object.Thread) {
	c := f.cloner
	for sp := t.SP; sp < t.Top; sp += uintptr(headerAt(sp).size) {
		h := headerAt(sp)
		if h.closure = c.Address(h.closure); h.pc != 0 {
			for r := range h.live().All() {
				*h.reg(r) = c.Value(*h.reg(r))
			}
		}
		args := h.varArgs()
		for i, v := range args {
			args[i] = c.Value(v)
		}
	}
}

// Unmetered runs body, which calls no Lua, free of the State's limits and without counting its steps.
// It is for work that a script must not be able to tell has happened.
func (s *State) Unmetered(body func()) {
	limits, stepLimit, steps := s.Limits, s.stepLimit, s.Steps()
	defer func() {
		s.Limits, s.stepLimit = limits, stepLimit
		s.issued -= s.Steps() - steps
		s.aim()
	}()
	s.Limits, s.stepLimit = Limits{}, never
	body()
}

// SetLimits gives a State that was made without limits, and has been filled since, its own.
func (s *State) SetLimits(limits Limits) { s.Limits, s.MaxNursery = limits, limits.Memory/8 }
