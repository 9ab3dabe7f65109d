package embed

import (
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
	err := st.whileIdle(keep, func(s *host.Isolate, keep []object.Value) error {
		_, err := beside(s, func(scratch *host.Isolate) (err error) {
			openLibrary(scratch, st.config)
			file, err = save.Save(s, scratch, st.config.forSave(), keep)
			return err
		})
		return err
	})
	if err != nil {
		return err
	}
	n, err := w.Write(file)
	if err == nil && n < len(file) {
		return io.ErrShortWrite
	}
	return err
}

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
