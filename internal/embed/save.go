package embed

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/save"
)

func (cfg *Config) forSave() *save.Config {
	return &save.Config{
		Sources: bind.Sources{Globals: cfg.Globals, Preload: cfg.Preload, Names: cfg.Names},
		Debug:   cfg.Library.Debug, Memory: cfg.Limits.Memory,
	}
}

// beside runs body in a new State of the Engine of s, which has no library and no limits.
func beside(s *host.Isolate, body func(other *host.Isolate) error) (other *host.Isolate, err error) {
	other = host.New(s.Engine.NewState(vm.Limits{}), &bind.Converter{Types: s.Converter.(*bind.Converter).Types})
	if failure := other.Access(func() { err = body(other) }); failure != nil {
		return nil, failure
	}
	return other, err
}

// whileIdle runs body with the values keep, unless st is running a call. Its scripts cannot tell.
func (st *State) whileIdle(keep []api.Value, body func(s *host.Isolate, keep []object.Value) error) (err error) {
	s := st.Host()
	failure := s.Do(context.Background(), func() {
		s.Unmetered(func() {
			values := make([]object.Value, len(keep))
			for i, v := range keep {
				values[i] = s.Import(host.Value(v))
			}
			err = body(s, values)
		})
	})
	if failure != nil {
		return failure
	}
	return err
}

// Save writes st to w in one piece, once it is known that all can be saved.
func (st *State) Save(w io.Writer, keep []api.Value) error {
	var file []byte
	var engine *Engine
	cfg := *st.config
	if cfg.Names != nil {
		cfg.Names = &givenNames{cfg.Names, map[string]any{}}
	}
	err := st.whileIdle(keep, func(s *host.Isolate, keep []object.Value) error {
		var extra int64
		_, err := beside(s, func(scratch *host.Isolate) (err error) {
			openLibrary(scratch, &cfg)
			file, extra, err = save.Save(s, scratch, cfg.forSave(), keep)
			return err
		})
		// The tables that stand in for Go values are in use too, until the next collection.
		if limit := cfg.Limits.Memory; limit > 0 && s.InUse()+extra > limit-limit/4 {
			engine = &Engine{vm: s.Engine, types: s.Converter.(*bind.Converter).Types}
		}
		return err
	})
	if err == nil && engine != nil {
		err = engine.checkFits(file, &cfg)
	}
	if err != nil {
		return err
	}
	n, err := w.Write(file)
	if err == nil && n < len(file) {
		return io.ErrShortWrite
	}
	return err
}

// checkFits fails if file would be refused for its memory. It is better to learn that now than
// when the State has gone.
func (e *Engine) checkFits(file []byte, cfg *Config) error {
	st, _, err := e.Restore(bytes.NewReader(file), cfg)
	if errors.Is(err, vm.ErrMemory) {
		return fmt.Errorf("the save could not be restored within Limits.Memory: %w", err)
	} else if err == nil {
		st.Host().Heap.Close() // closing the State would run its finalizers
	}
	return nil
}

// givenNames gives back the values that the host has named, so that a trial does not ask it for any.
type givenNames struct {
	api.Names
	values map[string]any
}

func (n *givenNames) Name(v any) (string, bool) {
	name, ok := n.Names.Name(v)
	if ok {
		n.values[name] = v
	}
	return name, ok
}

func (n *givenNames) Value(name string) (any, error) { return n.values[name], nil }

// Restore returns the State that r has a save of.
func (e *Engine) Restore(r io.Reader, cfg *Config) (st *State, kept []api.Value, err error) {
	if e.badTypes != nil {
		return nil, nil, e.badTypes
	}
	s := host.New(e.vm.NewState(vm.Limits{}), &bind.Converter{Types: e.types})
	failure := s.Access(func() {
		openLibrary(s, cfg)
		var values []object.Value
		if values, err = save.Restore(s, cfg.forSave(), r); err == nil {
			kept, err = exportWithin(s, values, cfg.Limits.Memory)
		}
	})
	if failure != nil {
		err = failure
	}
	if err != nil {
		return nil, nil, err
	}
	s.SetLimits(cfg.Limits)
	return stateOf(s, cfg), kept, nil
}

// exportWithin is host.ExportAll for a State that has yet to get its limit. A forged save could keep
// one long string many times.
func exportWithin(s *host.Isolate, values []object.Value, limit int64) ([]api.Value, error) {
	size := int64(0)
	for _, v := range values {
		if size += host.HandleSize; v.Tag == object.TagString {
			size += int64(v.Str().Len)
		}
	}
	if limit > 0 && size > limit {
		return nil, fmt.Errorf("%w: the values that the save keeps need more than %d bytes", vm.ErrMemory, limit)
	}
	return host.ExportAll[api.Value](s, nil, values), nil
}

var errForkShares = errors.New("cannot fork a State of a Pool that has an ffi.Ref: the fork could not take its lock")

// Fork returns a copy of st.
func (st *State) Fork(keep []api.Value) (twin *State, kept []api.Value, err error) {
	var to *host.Isolate
	err = st.whileIdle(keep, func(s *host.Isolate, keep []object.Value) (err error) {
		if s.HoldsLocks() {
			return errForkShares
		}
		to, err = beside(s, func(to *host.Isolate) error {
			to.Pooled = s.Pooled // a module that it has yet to require may have a Ref
			values, err := save.Fork(to, s, keep)
			kept, to.GrownBytes = host.ExportAll[api.Value](to, nil, values), maps.Clone(s.GrownBytes)
			return err
		})
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	to.SetLimits(st.config.Limits)
	return stateOf(to, st.config), kept, nil
}
