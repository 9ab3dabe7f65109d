// Package testhooks gives tests what package tycho hides from hosts.
package testhooks

import (
	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/host"
)

// NewEngine is tycho.New with debug flags.
func NewEngine(opt tycho.Options, debug debugflags.Flags) *tycho.Engine {
	return (*tycho.Engine)(embed.NewEngine(embed.Options(opt), debug))
}

// Isolate returns the inside of st. Work on it inside its Do or Access.
func Isolate(st *tycho.State) *host.Isolate { return (*embed.State)(st).Host() }
