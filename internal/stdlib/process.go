package stdlib

import (
	"io"
	"os"
	"os/exec"
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/goroutine"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A child is a shell that os.execute or io.popen started.
type child struct {
	cmd  *exec.Cmd
	done *goroutine.Future[error]
	// captured holds output that is for writers of the host, which only the
	// goroutine of the State may use.
	captured []relay
}

// A relay is a temporary file whose contents go to a stream when the child has ended.
type relay struct {
	from *os.File
	to   *stream
}

// startChild runs command. Its standard files are the State's, but for those given.
func startChild(s *vm.State, command string, in, out *os.File) (*child, error) {
	s.Spend(100 * systemCallSteps)
	systemOf(s).Flush(true)
	c := &child{cmd: shellCommand(strings.Clone(command))}
	if in == nil {
		in = stdin(s).file
	}
	if in != nil {
		c.cmd.Stdin = in
	}
	var err error
	if out == nil {
		out, err = c.outputFor(stdout(s))
	}
	if c.cmd.Stdout = out; err == nil {
		c.cmd.Stderr, err = c.outputFor(stderr(s))
	}
	if err == nil {
		err = c.cmd.Start()
	}
	if err != nil {
		c.release()
		return nil, err
	}
	c.done = goroutine.Go(c.cmd.Wait)
	return c, nil
}

// outputFor returns the file to which the child writes what is meant for f.
func (c *child) outputFor(f *stream) (*os.File, error) {
	if f.file != nil {
		return f.file, nil
	}
	file, err := os.CreateTemp("", "lua_")
	if err == nil {
		c.captured = append(c.captured, relay{file, f})
	}
	return file, err
}

func (c *child) release() {
	for _, each := range c.captured {
		each.from.Close()
		os.Remove(each.from.Name())
	}
}

// result waits for c, and returns what os.execute does. A cancellation kills it.
func (c *child) result(s *vm.State) vm.Results {
	defer c.release()
	defer c.cmd.Process.Kill()
	err := await(s, c.done)
	if c.cmd.ProcessState == nil {
		return fileResult(s, err, "")
	}
	for _, each := range c.captured {
		_ = each.to.flush(s)
		_, _ = each.from.Seek(0, io.SeekStart)
		_ = copyShared(s, each.to.w, each.from) // the child would not have told us of a failure either
	}
	how, code, success := "exit", c.cmd.ProcessState.ExitCode(), object.Nil
	if signal, ok := fatalSignal(c.cmd.ProcessState); ok {
		how, code = "signal", signal
	} else if code == 0 {
		success = object.True
	}
	return s.Return(success, s.NewString(how), object.Int(int64(code)))
}

func osExecute(s *vm.State) vm.Results {
	if s.Arg(1).IsNil() {
		_, err := exec.LookPath(shellCommand("").Path)
		return s.Return1(object.Bool(err == nil))
	}
	c, err := startChild(s, s.CheckString(1), nil, nil)
	if err != nil {
		return fileResult(s, err, "")
	}
	return c.result(s)
}

func ioPopen(s *vm.State) vm.Results {
	command, mode := s.CheckString(1), s.OptString(2, "r")
	if mode != "r" && mode != "w" {
		s.ArgError(2, "invalid mode")
	}
	r, w, err := os.Pipe()
	if err != nil {
		return fileResult(s, err, command+": ")
	}
	var f *stream
	if mode == "r" {
		defer w.Close()
		f = newStream(r, os.O_RDONLY)
		f.child, err = startChild(s, command, nil, w)
	} else {
		defer r.Close()
		f = newStream(w, os.O_WRONLY)
		f.child, err = startChild(s, command, r, nil)
	}
	if err != nil {
		f.file.Close()
		return fileResult(s, err, command+": ")
	}
	return s.Return1(newFile(s, f))
}

func osExit(s *vm.State) vm.Results {
	exit := new(vm.Exit)
	switch s.Arg(1) {
	case object.True:
	case object.False:
		exit.Status = 1
	default:
		exit.Status = int(int32(s.OptInt(1, 0)))
	}
	if s.Arg(2).Truthy() {
		s.WindUp()
	}
	s.Abort(exit)
	return 0
}
