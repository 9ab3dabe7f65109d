package save

import (
	"fmt"
	"io"
	"slices"

	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
	"github.com/tycho-lua/tycho/internal/stdlib/luajson"
)

// A Config is what this package needs of a State's.
type Config struct {
	Sources bind.Sources
	Debug   bool
	Memory  int64 // or 0
}

// Save returns the file for s and the values keep. s must be running no Lua. scratch is a State of the
// same Engine that has only the same library. Both must have been entered, and have no limits. extra is
// the memory that Restore will count for copies of Go values.
func Save(s, scratch *host.Isolate, cfg *Config, keep []Value) (file []byte, extra int64, err error) {
	err = try(func() {
		all, standIns := recipesOf(scratch.State), standIns{s, map[Value]Value{}}
		var absent []Value
		var settings output
		writeSettings(&settings, s.State) // before a stand-in takes any steps
		for file == nil {
			w := newWriter(s, cfg, all, standIns, absent)
			w.walk(keep)
			w.numbers.Release()
			origins, indexes, shared := bind.Locate(s, scratch, &cfg.Sources, w.goValues)
			lost, hidden, replaced := map[Value]bool{}, map[Value]bool{}, false
			for i, v := range w.goValues {
				if indexes[i] == bind.Lost {
					lost[v] = true
				}
			}
			for _, v := range shared {
				hidden[v] = true
			}
			// A loop only reads what it goes over.
			if g := (graph{s: s, standIns: &standIns, lost: hidden, skipsLoops: true}); len(hidden) > 0 {
				if path, v, found := g.search(keep); found {
					refuse("cannot save %s at %s: the host has it too, where no script could reach it from Config, and Config.Names gives it no name", describe(s, v), path)
				}
			}
			for i, v := range w.goValues {
				if indexes[i] == bind.Fresh || indexes[i] == bind.Hidden {
					standIns.made[v], replaced = bind.TableFor(s, v), true
				} else if indexes[i] == bind.Lost && s.Deterministic() && standIns.add(v) {
					replaced = true
				}
			}
			if replaced {
				continue
			} else if len(lost) == 0 {
				file = w.finish(settings, origins, indexes)
				for i := range origins {
					extra += origins[i].Charge
				}
				break
			}
			// What only weak tables lead to may as well have been collected.
			g := graph{s: s, standIns: &standIns, lost: lost}
			if path, v, found := g.search(keep); found {
				refuse("cannot save %s at %s%s", describe(s, v), path, advice(s, v))
			} else if absent != nil {
				v := w.goValues[slices.Index(indexes, bind.Lost)]
				refuse("cannot save %s%s", describe(s, v), advice(s, v))
			}
			absent = g.unreached()
		}
	})
	return file, extra, err
}

// Restore reads a save into s, which has been entered, has no limits yet, and has only its library. It
// returns the values that were kept. If it fails, or raises an error, s must be dropped.
func Restore(s *host.Isolate, cfg *Config, from io.Reader) (kept []Value, err error) {
	code, data, err := unseal(from, s.Engine.Version, effective(cfg.Memory))
	if err != nil {
		return nil, err
	}
	err = try(func() { kept = newReader(s, cfg).read(code, data) })
	return kept, err
}

// Fork copies from to s, and returns the copies of the values keep. from is as for Save. s is new, has
// been entered, and has neither limits nor a library.
func Fork(s, from *host.Isolate, keep []Value) (kept []Value, err error) {
	c := s.Fork(from.State)
	for _, v := range keep {
		kept = append(kept, c.Value(v))
	}
	c.Close()
	lost := map[Value]bool{}
	for _, u := range c.Userdata {
		if v := u.From.Value(); bind.IsRunningIterator(v) || stdlib.IsOpenFile(from.State, v) {
			lost[v] = true
		}
	}
	if len(lost) > 0 {
		g := graph{s: from, lost: lost}
		if path, v, found := g.search(keep); found {
			return nil, fmt.Errorf("cannot fork %s at %s", describe(from, v), path)
		}
	}
	stdlib.Fork(s.State, from.State, c.Userdata)
	luajson.Fork(s.State, c.Userdata)
	bind.Fork(s, c.Userdata)
	c.Register()
	return kept, nil
}

// describe returns what a message calls a value that cannot be saved.
func describe(s *host.Isolate, v Value) string {
	switch {
	case bind.DescribeGoValue(s, v) != "":
		return bind.DescribeGoValue(s, v)
	case bind.IsRunningIterator(v):
		return "a Go iterator that has not finished"
	case stdlib.IsOpenFile(s.State, v):
		return "an open file"
	case v.Tag == object.TagLight:
		return "a light userdata"
	case v.Tag == object.TagFunction && v.Closure().Proto().IsBuiltin:
		return fmt.Sprintf("the function %q", vm.BuiltinOf(v.Closure().Proto()).Name)
	}
	return "a " + s.TypeName(v)
}

func advice(s *host.Isolate, v Value) string {
	if bind.DescribeGoValue(s, v) == "" {
		return ""
	}
	return ": it is not in Config.Globals or Config.Preload, and Config.Names gives it no name"
}

// standIns has what is saved in the place of some values, so that each gets only one.
type standIns struct {
	s    *host.Isolate
	made map[Value]Value
}

func (x *standIns) of(v Value) (Value, bool) {
	in, ok := x.find(v)
	if m := bind.MapOfIterator(in); ok && m.Tag == object.TagUserdata {
		if t, ok := x.find(m); ok && t.Tag == object.TagTable {
			bind.UseKeysOf(x.s, in, t.Table())
		}
	}
	return in, ok
}

func (x *standIns) find(v Value) (Value, bool) {
	if in, ok := x.made[v]; ok {
		return in, true
	} else if list, ok := luajson.NullListOf(v); ok { // only pairs hands it out
		return list.Items, true
	}
	// In a deterministic State a result gets one only if it has no origin, or is in one that has none.
	if _, inTable := x.made[bind.EnclosingResult(v)]; x.s.Deterministic() && v.Tag == object.TagUserdata && !inTable {
		return v, false
	}
	ok := x.add(v)
	return x.made[v], ok
}

// add reports whether v has got a stand-in.
func (x *standIns) add(v Value) bool {
	in, ok := bind.StandIn(x.s, v)
	if ok {
		x.made[v] = in
	}
	return ok
}
