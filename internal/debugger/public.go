package debugger

import (
	"path"
	"path/filepath"
	"strings"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// This file serves the debugger that a host drives from Go, through package api.

// A Ref is a *Debugger in a form that hosts cannot look into. api.Debugger is defined as this type.
type Ref struct{ d *Debugger }

// Debugger returns what r refers to.
func (r Ref) Debugger() *Debugger { return r.d }

// A StopRef is the same for a *Stop, and api.Stop.
type StopRef struct{ s *Stop }

// Stop returns what r refers to.
func (r StopRef) Stop() *Stop { return r.s }

// AttachHandler is Attach for a client that names sources as CleanSource does.
func AttachHandler(s *host.Isolate, handler func(StopRef) vm.StepMode) Ref {
	return Ref{Attach(s, Client{
		Source: func(chunk string) string {
			if name, ok := ChunkName(chunk); ok {
				return CleanSource(name)
			}
			return ""
		},
		Stop: func(stop *Stop) vm.StepMode { return handler(StopRef{stop}) },
	})}
}

// ChunkName returns the file or the label of a chunk, unless it is known only by its text.
func ChunkName(chunk string) (string, bool) {
	if name, ok := strings.CutPrefix(chunk, "@"); ok {
		return name, true
	}
	return strings.CutPrefix(chunk, "=")
}

// CleanSource gives the spellings of one path the same name.
func CleanSource(name string) string { return path.Clean(filepath.ToSlash(name)) }
