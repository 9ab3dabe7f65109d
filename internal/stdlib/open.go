// Package stdlib is Lua's standard library.
//
// Every function is a vm.Builtin in a package variable, so opening the library in
// a State allocates only its tables. A function keeps to these rules, which are
// what lets no script hurt its host:
//
//   - It calls Spend in each loop that a script can make long.
//   - It builds long strings in a buffer, or calls Reserve first.
//   - It roots what it holds across a call back into Lua.
//   - It keeps no view of a Lua string after it returns.
package stdlib

import (
	"io"
	"io/fs"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Value is a Lua value.
type Value = vm.Value

// Config says what scripts may reach. The zero Config is a sandbox.
type Config struct {
	// Stdout and Stderr discard if they are nil, and a nil Stdin is empty.
	Stdout, Stderr io.Writer
	Stdin          io.Reader
	// Modules is where require looks, besides the paths that Files opens to it.
	Modules fs.FS

	Files, Processes, Environment, Debug, BinaryChunks bool
	// Compat51 adds what scripts written for Lua 5.1 call.
	Compat51 bool
	// Strict makes reading an undefined global an error.
	Strict bool
	// OnUndefined, if set, hears of such a read unless the script could catch the error. If it
	// reports true, the global reads as nil. It must not keep the name.
	OnUndefined func(source string, line int, name string) bool
	// Deterministic starts math.random from Seed, and makes the State deterministic.
	Deterministic bool
	Seed          uint64
	// RefuseCycles makes require fail as soon as modules seem to load each other without
	// end. Otherwise it does so only near the limit on nesting, as reference Lua does.
	RefuseCycles bool
}

// An Instance is what the library keeps for one vm.State outside its heap.
type Instance struct {
	cfg       *Config
	work      *workspace // or nil
	system    *system    // or nil
	collector collectorSettings
	warnings  warnings
	loading   *loadingModule // the innermost, or nil
	addresses int64          // how many objects %p has numbered
}

// Of returns the library's part of s, which must have been opened.
func Of(s *vm.State) *Instance { return s.Library.(*Instance) }

// Open adds the library to the globals of a new State. It must be called inside
// s.Enter. cfg must not change afterwards.
func Open(s *vm.State, cfg *Config) {
	s.Library = &Instance{cfg: cfg, collector: defaultCollector}
	s.SetString(s.Registry, loadedKey, s.NewTable(0, 10).Value(), object.Literal)
	if s.Lua51 {
		open51(s, cfg)
	} else {
		openLibraries(s, cfg)
	}
	if cfg.Strict {
		s.SetMetatable(s.Globals.Value(), strictGlobals.newTable(s, 0))
	}
	if cfg.Deterministic {
		s.MakeDeterministic()
	}
}

func openLibraries(s *vm.State, cfg *Config) {
	openBase(s)
	openPackage(s, cfg)
	openString(s)
	openRandom(s, cfg)
	for _, l := range librariesOf(s).plain {
		l.open(s, 0)
	}
	openIO(s, cfg)
	openOS(s, cfg)
	openDebug(s, cfg)
	if cfg.Compat51 {
		openCompat51(s)
	}
}

var loadedKey = object.Static("_LOADED")

// loaded returns the table of loaded modules. Only the debug library can make it
// something else.
func loaded(s *vm.State) *object.Table {
	v := s.GetString(s.Registry, loadedKey)
	if v.Tag != object.TagTable {
		v = s.NewTable(0, 0).Value()
		s.SetString(s.Registry, loadedKey, v, object.Literal)
	}
	return v.Table()
}
