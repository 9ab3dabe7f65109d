package embed

import (
	"context"
	"fmt"
	"io"

	"github.com/tycho-lua/tycho/internal/annotate"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/check"
)

// NewScope returns what the check knows of the States that e makes for cfg.
func (e *Engine) NewScope(cfg *Config) (*check.Scope, error) {
	// The library is whatever a State has without the host's values, so the two cannot differ.
	st, err := e.NewState(&Config{Library: cfg.Library, helpers: cfg.helpers})
	if err != nil {
		return nil, err
	}
	var scope *check.Scope
	s := st.Host()
	if err := s.Access(func() {
		scope = check.NewScope(s.State, check.Config{
			Types: e.types, Globals: byName(cfg.Globals), Preload: byName(cfg.Preload),
			Modules: cfg.Library.Modules, Strict: cfg.Library.Strict, Files: cfg.Library.Files,
		})
	}); err != nil {
		return nil, err
	}
	return scope, st.Close(context.Background())
}

func byName(list []Named) map[string]any {
	m := make(map[string]any, len(list))
	for _, x := range list {
		m[x.Name] = x.Value
	}
	return m
}

// Check returns the faults that p is certain to have with cfg, joined, or nil.
func (p *Program) Check(cfg *Config) error {
	if p.binary {
		return fmt.Errorf("%s: cannot check a binary chunk (compile its source)", p.Name())
	}
	scope, err := p.engine.NewScope(cfg)
	if err != nil {
		return err
	}
	src := bytecode.Source{Name: p.unit.Main.Source.Source, Text: p.text, Version: p.engine.vm.Version}
	return check.Join(src, scope.Check(src))
}

// WriteAnnotations is annotate.Write for the types of e.
func (e *Engine) WriteAnnotations(w io.Writer, globals, preload map[string]any) error {
	if e.badTypes != nil {
		return e.badTypes
	}
	return annotate.Write(w, e.types, globals, preload)
}
