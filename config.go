package tycho

import (
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib"
)

// Config says what the scripts of a State can reach and use. The zero Config is a
// sandbox: no files, processes, environment or binary chunks, of the debug library only traceback, no
// input or output, and 256 MiB.
type Config struct {
	// Globals are Go values for scripts, converted as package ffi describes.
	Globals map[string]any
	// Preload holds modules written in Go, by the name that require finds them
	// under. Each is converted when it is first required; see ffi.Module.
	Preload map[string]any
	// Modules holds modules written in Lua: require "a.b" loads a/b.lua or a/b/init.lua.
	Modules fs.FS
	// Names lets a save have the Go values that Globals and Preload do not lead to.
	Names api.Names

	// Limits bounds memory and work. Its zero value is 256 MiB, and no step limit
	// but the default of rules, Prepare and Eval.
	Limits api.Limits
	// Grants adds powers beyond the sandbox, as in GrantFiles|GrantEnvironment.
	Grants Grant

	// Stdout gets the output of print, and Stderr that of warn. They discard if
	// they are nil, and a nil Stdin is empty. States that share a writer write to it
	// one at a time.
	Stdout, Stderr io.Writer
	Stdin          io.Reader

	// Strict makes reading an undefined global an error.
	Strict bool
	// Compat51 adds the functions of Lua 5.1 to a later version. Options.Language gives 5.1 itself.
	Compat51 bool

	// Deterministic makes equal inputs give equal results on every run, in every tier and on
	// every CPU: in each State, and in each call of a Pool or of Prepare. It fixes math.random,
	// when weak tables are cleared and finalizers run, collectgarbage("count"), and how a NaN
	// prints. docs/games.md says what it costs, and what remains outside.
	Deterministic bool
	// Seed chooses the random numbers, as math.randomseed does. It is an error without
	// Deterministic, except in Eval, which is always deterministic.
	Seed uint64
}

// A Grant is a set of powers beyond the sandbox. Give them only to trusted scripts.
type Grant uint32

// The powers.
const (
	// GrantFiles opens the file system: io.open, loadfile, os.remove, package.path and their kin.
	GrantFiles Grant = 1 << iota
	// GrantProcesses adds os.execute, io.popen and os.exit.
	GrantProcesses
	// GrantEnvironment adds os.getenv.
	GrantEnvironment
	// GrantDebug adds the debug library beyond debug.traceback, with which a script can reach all of its State.
	GrantDebug
	// GrantBinaryChunks lets the State load and run the results of string.dump.
	GrantBinaryChunks
)

const (
	defaultMemory = 256 << 20
	defaultSteps  = 100_000_000 // of Prepare and Eval
)

// sorted keeps Go's map order from scripts.
func sorted(m map[string]any) (list []embed.Named) {
	if len(m) == 0 {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(m)) {
		list = append(list, embed.Named{Name: name, Value: m[name]})
	}
	return list
}

// check returns a copy of c with its defaults filled in, or what is wrong with it.
func (c *Config) check() (*embed.Config, error) {
	if c.Limits.Memory < api.Unlimited {
		return nil, fmt.Errorf("memory limit is %d, want 0 or more, or api.Unlimited", c.Limits.Memory)
	}
	if c.Limits.Steps < api.Unlimited {
		return nil, fmt.Errorf("step limit is %d, want 0 or more, or api.Unlimited", c.Limits.Steps)
	}
	if c.Seed != 0 && !c.Deterministic {
		return nil, fmt.Errorf("seed is %d, but Config.Deterministic is not set", c.Seed)
	}
	p := &embed.Config{
		Limits:  vm.Limits{Memory: max(c.Limits.Memory, 0), Steps: max(c.Limits.Steps, 0)},
		Globals: sorted(c.Globals), Preload: sorted(c.Preload), Names: c.Names,
		Library: stdlib.Config{
			Stdout: c.Stdout, Stderr: c.Stderr, Stdin: c.Stdin, Modules: c.Modules,
			Files:        c.Grants&GrantFiles != 0,
			Processes:    c.Grants&GrantProcesses != 0,
			Environment:  c.Grants&GrantEnvironment != 0,
			Debug:        c.Grants&GrantDebug != 0,
			BinaryChunks: c.Grants&GrantBinaryChunks != 0,
			Compat51:     c.Compat51, Strict: c.Strict,
			Deterministic: c.Deterministic, Seed: c.Seed,
		},
	}
	if c.Limits.Memory == 0 {
		p.Limits.Memory = defaultMemory
	}
	return p, nil
}

// checkBounded is check with the default step limit.
func (c *Config) checkBounded() (*embed.Config, error) {
	p, err := c.check()
	if err == nil && c.Limits.Steps == 0 {
		p.Limits.Steps, p.Limits.DefaultSteps = defaultSteps, true
	}
	return p, err
}
