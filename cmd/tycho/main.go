// Tycho runs Lua scripts. It takes the options of the lua command, and more:
//
//	tycho [options] [script [args]]
//
// Run "tycho --help" for the list, or see docs/command.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime/debug"

	"golang.org/x/term"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/jit"
)

func main() {
	if os.Getenv("GOGC") == "" {
		paceCollector()
	}
	os.Exit(run(os.Args))
}

// run returns the exit status.
func run(args []string) int {
	if len(args) == 0 {
		args = []string{"tycho"}
	}
	program := args[0]
	o, err := parseOptions(args)
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n"+usage, program, err, program)
		return 1
	}
	if o.help {
		fmt.Printf(usage, program)
		return 0
	}
	if o.dap {
		return runDebugged(program, o)
	}
	if o.script == 0 && !o.version && !o.executes() && isTerminal(os.Stdin) {
		o.interactive, o.version = true, true
	}
	if o.version {
		fmt.Println(o.banner())
	}
	return execute(program, o, processEnvironment())
}

// An environment is the context and the standard streams of a run.
type environment struct {
	ctx            context.Context
	stdin          io.Reader
	stdout, stderr io.Writer
	// prepare sees the State before any script runs.
	prepare func(*tycho.State)
}

func processEnvironment() environment {
	return environment{context.Background(), os.Stdin, os.Stdout, os.Stderr, func(*tycho.State) {}}
}

// execute runs what o asks for, and returns the exit status.
func execute(program string, o *options, env environment) int {
	o.debug.Output, o.debug.Verify = os.Stderr, os.Getenv("TYCHO_VERIFY") == "1"
	engine := embed.NewEngine(embed.Options{Language: o.language, JIT: jit.Options{Mode: o.jit}, MaxSource: api.Unlimited}, o.debug)
	engine.SetRemedy55("run it with --lua=5.5")
	in, err := newInterpreter(o, env, (*tycho.Engine)(engine))
	if err != nil {
		o.report(env.stderr, program+": ", err)
		return 1
	}
	endProfile, err := in.startProfile()
	if err != nil {
		o.report(env.stderr, program+": ", err)
		return 1
	}
	env.prepare(in.state)

	status, closing := 0, true
	finish := func(err error) {
		if exit, ok := errors.AsType[*api.Exit](err); ok {
			status, closing = exit.Status, false
		} else if err != nil {
			o.report(env.stderr, program+": ", err)
			status = 1
		}
	}
	finish(in.runAll())
	if closing && (status == 0 || in.deadline.Err() == nil) {
		finish(in.close())
	}
	finish(endProfile())
	if o.stats != "" {
		finish(writeStats(o.stats, in.state.Stats(), in.engine.Stats()))
	}
	return status
}

func isTerminal(f *os.File) bool { return term.IsTerminal(int(f.Fd())) }

// banner starts as lua's does, for the tools that look for the version there.
func (o *options) banner() string {
	version := "(devel)"
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		version = info.Main.Version
	}
	return o.language.String() + "  Tycho " + version
}

// report prints err, with the option that set the limit if one is its cause.
func (o *options) report(w io.Writer, prefix string, err error) {
	text := prefix + err.Error()
	switch {
	case errors.Is(err, errInterrupted):
		text = prefix + "interrupted!"
	case errors.Is(err, api.ErrSteps):
		text += fmt.Sprintf(" (--steps=%d)", o.steps)
	case errors.Is(err, api.ErrMemory) && o.memory == 0:
		text += " (--sandbox allows 256MiB; see --memory)"
	case errors.Is(err, api.ErrMemory):
		text += " (--memory=" + o.memoryText + ")"
	case errors.Is(err, errTimeout):
		text += " (--timeout=" + o.timeout.String() + ")"
	}
	if e, ok := errors.AsType[*api.Error](err); ok && e.Traceback != "" {
		text += "\n" + e.Traceback
	}
	if p, ok := errors.AsType[*api.Panic](err); ok {
		text += "\n" + string(p.Stack)
	}
	io.WriteString(w, text+"\n")
}
