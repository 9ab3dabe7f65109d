package main

import (
	"context"
	"errors"
	"strings"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/stdlib"
)

// The lua command reads and writes globals through the metamethods of _G, and needs no
// global for warnings or for turning a prompt into text. The public API's accessors are
// raw, and a helper written in Lua would show in tracebacks, so this file uses the VM.

// inVM runs body, which may call Lua and raise errors.
func (in *interpreter) inVM(body func(s *host.Isolate)) error {
	s := (*embed.State)(in.state).Host()
	return in.call(func(ctx context.Context) error { return s.Do(ctx, func() { body(s) }) })
}

// global returns _G[name]. The value is safe from the collector until inVM returns.
func global(s *host.Isolate, name string) object.Value {
	return s.Root(s.Index(s.Globals.Value(), s.Converter.ToLua(s, name)))
}

// require loads a module into a global.
func (in *interpreter) require(name, module string) error {
	return in.inVM(func(s *host.Isolate) {
		var loaded object.Value
		if results := s.CallWith(global(s, "require"), []any{module}); len(results) > 0 {
			loaded = s.Root(results[0])
		}
		s.SetIndex(s.Globals.Value(), s.Converter.ToLua(s, name), loaded)
	})
}

func (in *interpreter) enableWarnings() error {
	return in.inVM(func(s *host.Isolate) { s.Warn("@on", false) })
}

func (in *interpreter) print(values []any) error {
	return in.inVM(func(s *host.Isolate) { s.CallWith(global(s, "print"), values) })
}

// globalText returns a global as tostring would, or otherwise if it is nil.
func (in *interpreter) globalText(name, otherwise string) (string, error) {
	text := otherwise
	err := in.inVM(func(s *host.Isolate) {
		if v := global(s, name); !v.IsNil() {
			text = strings.Clone(stdlib.ToString(s.State, v).Str().Text())
		}
	})
	return text, err
}

// scriptArguments returns the items of the table arg, which a -e may have changed.
func (in *interpreter) scriptArguments() ([]any, error) {
	var found api.Value
	if err := in.inVM(func(s *host.Isolate) { found = api.Value(s.Export(global(s, "arg"))) }); err != nil {
		return nil, err
	}
	n, err := found.Table().Len()
	if err != nil {
		return nil, errors.New("'arg' is not a table")
	}
	args := make([]any, n)
	for i := range args {
		args[i] = found.Table().Get(i + 1)
	}
	return args, nil
}
