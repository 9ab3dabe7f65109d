package main

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/jit"
	"github.com/tycho-lua/tycho/lang"
)

const usage = `usage: %s [options] [script [args]]
Available options are:
  -e stat   execute string 'stat'
  -i        enter interactive mode after executing 'script'
  -l mod    require library 'mod' into global 'mod'
  -l g=mod  require library 'mod' into global 'g'
  -v        show version information
  -E        ignore environment variables
  -W        turn warnings on
  --        stop handling options
  -         stop handling options and execute stdin

  --lua=VERSION    run Lua 5.1, 5.4 (the default) or 5.5
  --sandbox        allow no files, processes, environment or debug library
  --memory=SIZE    limit memory, as in 64MiB
  --steps=N        limit the number of calls and loop iterations
  --timeout=TIME   limit the run's duration, as in 1.5s
  --compat=5.1     add the functions that Lua 5.1 scripts call
  --jit=MODE       auto, off, eager, or baseline for no optimizer
  --stats=FILE     write statistics to FILE at exit, as JSON
  --profile=FILE   write a profile to FILE at exit, for go tool pprof
  --explain        report at exit which lines were slow, and why
  --dap[=ADDR]     serve a debugger on stdin and stdout, or on a TCP address
  --dap-any-user   let other users of this machine connect to that address
  --trace=LIST     report events: compile, deopt, ic
  --dump=LIST      print listings: bytecode, ir, asm, maps; add :FILE:LINE for one function
  --stress=LIST    make rare events common: deopt, gc
  --help           show this text
`

// options is a command line.
type options struct {
	args []string
	// script is the index in args of the script's name, or 0 if there is none.
	script  int
	actions []action

	interactive, version, help, ignoreEnvironment bool

	language          lang.Version
	sandbox, compat51 bool
	memory, steps     int64 // 0 if not given
	memoryText        string
	timeout           time.Duration
	jit               jit.Mode
	stats, profile    string
	explain           bool
	debug             debugflags.Flags

	dap        bool
	dapAddress string // or "" for standard input and output
	dapAnyUser bool
}

// An action is a -e, -l or -W, which take effect in their order.
type action struct {
	letter byte
	text   string
}

// executes reports whether there is a -e.
func (o *options) executes() bool {
	return slices.ContainsFunc(o.actions, func(a action) bool { return a.letter == 'e' })
}

// versioned returns the name that an environment variable has for one version of Lua, as in LUA_PATH_5_4.
func (o *options) versioned(variable string) string {
	return variable + "_" + strings.ReplaceAll(bytecode.Version(o.language).Number(), ".", "_")
}

// parseOptions takes args with the program's name first. It cannot use package
// flag, because Lua lets a value follow its letter directly.
func parseOptions(args []string) (*options, error) {
	o := &options{args: args}
	for i := 1; i < len(args); i++ {
		switch arg := args[i]; {
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			o.script = i
			return o, nil
		case arg == "--":
			o.script = (i + 1) % len(args)
			return o, nil
		case arg == "-i":
			o.interactive, o.version = true, true
		case arg == "-v":
			o.version = true
		case arg == "-E":
			o.ignoreEnvironment = true
		case arg == "-W":
			o.actions = append(o.actions, action{letter: 'W'})
		case arg == "-e" || arg == "-l":
			if i++; i == len(args) || strings.HasPrefix(args[i], "-") {
				return nil, fmt.Errorf("'%s' needs argument", arg)
			}
			o.actions = append(o.actions, action{arg[1], args[i]})
		case arg[1] == 'e' || arg[1] == 'l':
			o.actions = append(o.actions, action{arg[1], arg[2:]})
		case arg == "--help":
			o.help = true
		case arg == "--explain":
			o.explain = true
		case arg == "--dap":
			o.dap, o.dapAddress = true, ""
		case arg == "--dap-any-user":
			o.dapAnyUser = true
		case arg == "--sandbox":
			o.sandbox = true
		default:
			name, value, _ := strings.Cut(arg, "=")
			if err := o.set(name, value); err == errUnrecognized {
				return nil, fmt.Errorf("unrecognized option '%s'", arg)
			} else if err != nil && value == "" {
				return nil, fmt.Errorf("'%s' needs a value after '=': %w", name, err)
			} else if err != nil {
				return nil, fmt.Errorf("%s is %q, %w", name, value, err)
			}
		}
	}
	return o, nil
}

var errUnrecognized = errors.New("unrecognized option")

// set applies an option that has a value. An error says what the value may be.
func (o *options) set(name, value string) (err error) {
	switch name {
	case "--jit":
		var mode int
		mode, err = oneOf(value, "auto", "off", "eager", "baseline")
		if o.debug.NoOptimizer = value == "baseline"; o.debug.NoOptimizer {
			mode = int(jit.Auto)
		}
		o.jit = jit.Mode(mode)
	case "--lua":
		var i int
		i, err = oneOf(value, "5.1", "5.4", "5.5")
		o.language = [...]lang.Version{lang.Lua51, lang.Lua54, lang.Lua55}[i]
	case "--compat":
		_, err = oneOf(value, "5.1")
		o.compat51 = true
	case "--memory":
		o.memory, err = parseSize(value)
		o.memoryText = value
	case "--steps":
		if o.steps, err = strconv.ParseInt(value, 10, 64); err != nil || o.steps <= 0 {
			return errors.New("want a positive integer")
		}
	case "--timeout":
		if o.timeout, err = time.ParseDuration(value); err != nil || o.timeout <= 0 {
			return errors.New("want a positive duration such as 500ms or 2s")
		}
	case "--stats":
		if o.stats = value; value == "" {
			return errors.New("want the name of a file")
		}
	case "--profile":
		if o.profile = value; value == "" {
			return errors.New("want the name of a file")
		}
	case "--dap":
		if o.dap, o.dapAddress = true, value; value == "" {
			return errors.New("want an address such as :4711")
		}
	case "--trace":
		err = addToSet(&o.debug.Trace, value, "compile", "deopt", "ic")
	case "--dump":
		value, o.debug.Only, _ = strings.Cut(value, ":")
		err = addToSet(&o.debug.Dump, value, "bytecode", "ir", "asm", "maps")
	case "--stress":
		const deopt, gc = 1, 2
		var set uint8
		if err = addToSet(&set, value, "deopt", "gc"); set&deopt != 0 {
			o.debug.Stress.Deopt = debugflags.StressDeopt(1)
		}
		o.debug.Stress.GC = o.debug.Stress.GC || set&gc != 0
	default:
		return errUnrecognized
	}
	return err
}

func oneOf(value string, names ...string) (int, error) {
	if i := slices.Index(names, value); i >= 0 {
		return i, nil
	}
	if last := len(names) - 1; last > 0 {
		return 0, fmt.Errorf("want %s or %s", strings.Join(names[:last], ", "), names[last])
	}
	return 0, fmt.Errorf("want %s", names[0])
}

// addToSet sets the bits that a comma-separated list names. names starts at the lowest.
func addToSet[Set ~uint8](set *Set, list string, names ...string) error {
	for name := range strings.SplitSeq(list, ",") {
		bit, err := oneOf(name, names...)
		if err != nil {
			return err
		}
		*set |= 1 << bit
	}
	return nil
}

func parseSize(text string) (int64, error) {
	digits := strings.TrimRight(text, "BKMGTibkmgt")
	unit := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12,
		"kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
		"k": 1 << 10, "m": 1 << 20, "g": 1 << 30, "t": 1 << 40,
	}[strings.ToLower(text[len(digits):])]
	n, err := strconv.ParseFloat(digits, 64)
	if size := n * unit; err == nil && size >= 1 && size < math.MaxInt64/2 {
		return int64(size), nil
	}
	return 0, errors.New("want a positive size such as 500000, 64MiB or 1GB")
}
