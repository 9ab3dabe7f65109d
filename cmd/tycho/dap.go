package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/dap"
	"github.com/tycho-lua/tycho/internal/embed"
)

// runDebugged runs one script under a debug adapter, and returns the exit status. That is
// the script of the command line once a client has attached, or else the one that a
// client launches.
func runDebugged(program string, o *options) int {
	var (
		server   dap.Server
		launched dap.Launch
	)
	env := processEnvironment()
	ctx, terminate := context.WithCancel(env.ctx)
	defer terminate()
	env.ctx = ctx
	ready := make(chan struct{})
	server.Ready = sync.OnceFunc(func() { close(ready) })
	if o.script == 0 {
		server.Launch = func(l dap.Launch) (*dap.Program, error) {
			return &dap.Program{Start: func() { launched = l }, Terminate: terminate}, checkLaunch(l)
		}
	}

	serving, err := serve(&server, o, &env)
	if err == nil && !awaitClient(serving, ready) {
		if err = context.Cause(serving); err == context.Canceled {
			return 0 // the only client has left without running anything
		}
	}
	if err == nil && o.script == 0 {
		o.args = slices.Concat(o.args, []string{"--", launched.Program}, launched.Args)
		if o.script = len(o.args) - len(launched.Args) - 1; launched.Cwd != "" {
			err = os.Chdir(launched.Cwd)
		}
	}

	status := 1
	if err != nil {
		o.report(env.stderr, program+": ", err)
	} else {
		env.prepare = func(st *tycho.State) { server.Add(filepath.Base(o.args[o.script]), (*embed.State)(st).Host(), false) }
		status = execute(program, o, env)
	}
	if server.Exit(status) && o.dapAddress == "" {
		return 0 // the editor that started the command takes any other for a fault of the adapter
	}
	return status
}

// awaitClient waits for a client to be ready, which counts even if it has left again.
func awaitClient(serving context.Context, ready <-chan struct{}) bool {
	select {
	case <-ready:
	case <-serving.Done():
	}
	select {
	case <-ready:
		return true
	default:
		return false
	}
}

// serve starts the server, and leads the script's streams to it. The context ends, with
// any error as its cause, once no more clients can come.
func serve(server *dap.Server, o *options, env *environment) (context.Context, error) {
	if o.interactive || o.version {
		return nil, errors.New("--dap cannot go with -i or -v")
	}
	var run func() error
	if o.dapAddress != "" {
		l, err := dap.Listen(o.dapAddress)
		if err != nil {
			return nil, fmt.Errorf("--dap cannot listen: %w", err)
		}
		fmt.Fprintf(os.Stderr, "waiting for a debugger on %s\n", l.Addr())
		env.stdout = io.MultiWriter(server.Writer(false, io.Discard), os.Stdout)
		env.stderr = io.MultiWriter(server.Writer(true, io.Discard), os.Stderr)
		run = func() error { return server.Serve(l, o.dapAnyUser) }
	} else if o.script != 0 && o.args[o.script] == "-" {
		return nil, errors.New("--dap takes standard input, so the script cannot come from there")
	} else {
		// A write to a client that has vanished must fail, and not end the process.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
		env.stdin = strings.NewReader("")
		env.stdout, env.stderr = server.Writer(false, os.Stderr), server.Writer(true, os.Stderr)
		run = func() error { return server.ServeStreams(os.Stdin, os.Stdout) }
	}
	serving, done := context.WithCancelCause(context.Background())
	go func() { done(run()) }()
	return serving, nil
}

func checkLaunch(l dap.Launch) error {
	if info, err := os.Stat(l.Cwd); l.Cwd != "" && (err != nil || !info.IsDir()) {
		return fmt.Errorf("cwd is %q, which is not a directory", l.Cwd)
	}
	path := l.Program
	if !filepath.IsAbs(path) {
		path = filepath.Join(l.Cwd, path)
	}
	info, err := os.Stat(path)
	if err != nil {
		return fmt.Errorf("cannot launch the program: %w", err)
	} else if info.IsDir() {
		return fmt.Errorf("program is %q, which is a directory", l.Program)
	}
	return nil
}
