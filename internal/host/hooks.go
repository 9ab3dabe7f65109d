package host

import (
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/switches"
)

// Package tycho sets these, so that packages backstage and profiler can reach what it does not
// export. They take and return its types, which cannot be named here.
var (
	NewEngine func(options any, debug switches.Debug) (engine any)
	EngineOf  func(engine any) *vm.Engine
	StateOf   func(state any) *State
)
