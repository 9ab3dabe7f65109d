package embed

import (
	"github.com/tycho-lua/tycho/internal/plan"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// What plans leave to the JIT, if the Engine has one. A prepared function is likely to be hot, so
// machine code soon makes up for the cost of a State. One of many rules is not.
var (
	preparedLimits = plan.Limits{LoopSteps: 1 << 10, NoReflection: true}
	ruleLimits     = plan.Limits{LoopSteps: 1 << 14}
)

// PlanTypes returns the Go types as the plans of e see them.
func (e *Engine) PlanTypes() *plan.Types {
	e.makePlanTypes.Do(func() { e.planTypes = plan.NewTypes(e.types) })
	return e.planTypes
}

// hostGlobals returns the host's globals in a State that has not been set up yet.
func (st *State) hostGlobals() (globals []plan.Global) {
	s := st.Host()
	_ = s.Access(func() { // if it fails, no plan calls the host
		for _, g := range st.config.Globals {
			v := s.GetName(s.Globals, g.Name)
			if v.Tag == object.TagFunction {
				s.Anchor(v) // or another function could get its address
				globals = append(globals, plan.Global{Name: g.Name, Go: g.Value, Lua: v})
			}
		}
	})
	return globals
}

// environment returns what plans need of a State that has been set up, or nil if its calls
// must all run in it. That is so if they take locks, or if the debug library may have left hooks.
func (e *Engine) environment(st *State, entry object.Value, globals []plan.Global, limits plan.Limits) (env *plan.Environment) {
	s := st.Host()
	if st.config.Library.Debug || s.HasRefs() {
		return nil
	}
	if !e.vm.Optimizes() {
		limits = plan.Limits{}
	}
	limits.Steps, limits.DefaultSteps = st.config.Limits.Steps, st.config.Limits.DefaultSteps
	_ = s.Access(func() { env = plan.NewEnvironment(s.State, e.PlanTypes(), entry, globals, limits) }) // or it stays nil
	return env
}
