package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"strings"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
)

// An interpreter runs what a command line asks for, in one State.
type interpreter struct {
	*options
	engine *tycho.Engine
	state  *tycho.State
	// deadline ends with --timeout, or when a debugger terminates the run.
	deadline context.Context
	release  context.CancelFunc
	// piped is the standard input of a REPL that has no terminal.
	piped *lineReader
	// sources has the chunks that --explain may quote, by name.
	sources map[string][]byte

	// frame is a Go function that calls body.
	frame api.Function
	body  func(context.Context)
}

var (
	errInterrupted = errors.New("interrupted")
	errTimeout     = context.DeadlineExceeded
)

const allGrants = tycho.GrantFiles | tycho.GrantProcesses | tycho.GrantEnvironment | tycho.GrantDebug | tycho.GrantBinaryChunks

func newInterpreter(o *options, env environment, engine *tycho.Engine) (*interpreter, error) {
	in := &interpreter{options: o, engine: engine, deadline: env.ctx, release: func() {}}
	cfg := tycho.Config{
		Stdin: env.stdin, Stdout: env.stdout, Stderr: env.stderr,
		Limits: api.Limits{Memory: o.memory, Steps: o.steps}, Compat51: o.compat51,
	}
	if !o.sandbox {
		if cfg.Grants = allGrants; o.memory == 0 {
			cfg.Limits.Memory = api.Unlimited
		}
	}
	if o.interactive && !(isTerminal(os.Stdin) && isTerminal(os.Stdout)) {
		in.piped = newLineReader(os.Stdin)
		cfg.Stdin = in.piped
	}
	if o.ignoreEnvironment {
		// The package library reads these as it opens. Scripts may still see them.
		for _, name := range [...]string{"LUA_PATH", o.versioned("LUA_PATH"), "LUA_CPATH", o.versioned("LUA_CPATH")} {
			if value, ok := os.LookupEnv(name); ok {
				os.Unsetenv(name)
				defer os.Setenv(name, value)
			}
		}
	}
	var err error
	if in.state, err = engine.NewState(cfg); err != nil {
		return nil, err
	}
	holder, arg := in.state.NewTable(), in.state.NewTable()
	err = errors.Join(holder.Set(1, func(ctx context.Context) { in.body(ctx) }), in.state.SetGlobal("arg", arg))
	in.frame = holder.Get(1).Function()
	for i := 0; i < len(o.args) && err == nil; i++ {
		err = arg.Set(i-o.script, o.args[i])
	}
	if o.timeout > 0 {
		in.deadline, in.release = context.WithTimeout(in.deadline, o.timeout)
	}
	return in, err
}

// interruptible runs body with a context that Ctrl-C cancels. A second Ctrl-C ends the process.
func (in *interpreter) interruptible(body func(context.Context) error) error {
	ctx, stop := signal.NotifyContext(in.deadline, os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop)
	err := body(ctx)
	if errors.Is(err, context.Canceled) {
		return errors.Join(errInterrupted, err)
	}
	return err
}

// call runs body below a Go function, so that scripts find the C function that
// lua has at the bottom of its stack.
func (in *interpreter) call(body func(context.Context) error) error {
	return in.interruptible(func(ctx context.Context) (err error) {
		in.body = func(ctx context.Context) { err = body(ctx) }
		if _, outer := in.frame.Call(ctx); err == nil {
			return outer
		}
		return err
	})
}

func (in *interpreter) runProgram(prog *tycho.Program, args ...any) (results []api.Value, err error) {
	err = in.call(func(ctx context.Context) error {
		results, err = in.state.Run(ctx, prog, args...)
		return err
	})
	return results, err
}

func (in *interpreter) runSource(name string, src []byte, args ...any) error {
	in.keepSource(name, src)
	prog, err := in.engine.Compile(name, src)
	if err == nil {
		_, err = in.runProgram(prog, args...)
	}
	return err
}

// runStatements runs text that is no file, so that a first line with '#' is a fault.
func (in *interpreter) runStatements(name, text string) error {
	if strings.HasPrefix(text, "#") {
		text = " " + text
	}
	return in.runSource(name, []byte(text))
}

func (in *interpreter) runFile(path string, args ...any) error {
	src, err := os.ReadFile(path)
	if fault, ok := errors.AsType[*fs.PathError](err); ok {
		reason := fault.Err.Error()
		return fmt.Errorf("cannot %s %s: %s", fault.Op, path, strings.ToUpper(reason[:1])+reason[1:])
	}
	if strings.HasPrefix(path, "=") {
		path = "./" + path // or it would be taken for a label
	}
	return in.runSource(path, src, args...)
}

func (in *interpreter) runStdin(args ...any) error {
	src, err := io.ReadAll(os.Stdin)
	if err != nil {
		return fmt.Errorf("cannot read stdin: %w", err)
	}
	return in.runSource("=stdin", src, args...)
}

// runAll does all that the command line asks for, up to the first error.
func (in *interpreter) runAll() error {
	if err := in.runInit(); err != nil {
		return err
	}
	for _, a := range in.actions {
		if err := in.perform(a); err != nil {
			return err
		}
	}
	if in.script != 0 {
		if err := in.runScript(); err != nil {
			return err
		}
	}
	switch {
	case in.interactive:
		return in.runREPL()
	case in.script == 0 && !in.version && !in.executes():
		return in.runStdin()
	}
	return nil
}

func (in *interpreter) runInit() error {
	if in.ignoreEnvironment || in.sandbox {
		return nil
	}
	for _, name := range [...]string{in.versioned("LUA_INIT"), "LUA_INIT"} {
		if text, ok := os.LookupEnv(name); ok {
			if path, isFile := strings.CutPrefix(text, "@"); isFile {
				return in.runFile(path)
			}
			return in.runStatements("="+name, text)
		}
	}
	return nil
}

func (in *interpreter) perform(a action) error {
	switch a.letter {
	case 'e':
		return in.runStatements("=(command line)", a.text)
	case 'W':
		return in.enableWarnings()
	}
	name, module, named := strings.Cut(a.text, "=")
	if !named {
		module = a.text
		name, _, _ = strings.Cut(module, "-") // what follows is a version
	}
	return in.require(name, module)
}

func (in *interpreter) runScript() error {
	args, err := in.scriptArguments()
	if err != nil {
		return err
	}
	if name := in.args[in.script]; name != "-" || in.args[in.script-1] == "--" {
		return in.runFile(name, args...)
	}
	return in.runStdin(args...)
}

// close runs the finalizers.
func (in *interpreter) close() error {
	defer in.release()
	return in.state.Close(in.deadline)
}
