package vm

import (
	"errors"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// Verify returns what is wrong with a State that runs nothing, or nil. It is for tests.
func Verify(s *State) error {
	switch t := s.thread; {
	case t != s.Main || s.Ctx.SP != t.Top:
		return errors.New("frames were left on the stack")
	case s.entered != 0 || s.nesting != 0 || t.Depth != 0 || t.NonYieldable != 0:
		return errors.New("a call from Go is still counted")
	case len(s.roots) > 0:
		return errors.New("values were left rooted")
	case s.fatal != nil || s.escaping || s.overflowing:
		return errors.New("an error is still under way")
	case s.exempt || s.helping || s.GC.finalizing || t.InHook:
		return errors.New("a temporary mode was left on")
	}
	return object.Verify(&s.Space)
}
