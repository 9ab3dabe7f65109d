// Package backstage gives the command and the tests what package tycho hides from hosts.
package backstage

import (
	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/switches"
)

// NewEngine is tycho.New with the engine's debugging switches.
func NewEngine(opt tycho.Options, debug switches.Debug) *tycho.Engine {
	return (*tycho.Engine)(embed.NewEngine(embed.Options(opt), debug))
}

// State returns the inside of st. Work on it inside its Do or Access.
func State(st *tycho.State) *host.State { return (*embed.State)(st).Host() }
