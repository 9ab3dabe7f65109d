package dap

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/debugger"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// scriptThread is the thread of whatever is running, with the coroutines that wait for it.
const scriptThread = 1

// A pause is a stop as a session sees it, with the numbers that the client has been given.
type pause struct {
	*debugger.Stop
	session *session
	target  *target
	// scriptEnd is closed when the script's context ends.
	scriptEnd <-chan struct{}

	// The script's goroutine does each piece of work, until it gets a step.
	work  chan func()
	step  chan vm.StepMode
	ended chan struct{}

	coroutines []debugger.Coroutine // once listed
	stacks     map[int][]int        // the frames of each thread
	frames     map[int]*debugger.Frame
	containers map[int]*container
}

var errNotStopped = errors.New("the script is not stopped")

// handleStop is the handler of a State's debugger.
func (c *session) handleStop(t *target, stop *debugger.Stop) vm.StepMode {
	if stop.Context.Err() != nil {
		return vm.Continue // the script is about to end
	}
	p := &pause{
		Stop: stop, session: c, target: t, scriptEnd: stop.Context.Done(),
		work: make(chan func()), step: make(chan vm.StepMode, 1), ended: make(chan struct{}),
		stacks: map[int][]int{}, frames: map[int]*debugger.Frame{}, containers: map[int]*container{},
	}
	defer close(p.ended)
	select {
	case c.stops <- p:
	case <-c.ctx.Done():
		return vm.Continue
	case <-t.removed:
		return vm.Continue
	case <-stop.Context.Done():
		return vm.Continue
	}
	for {
		select {
		case work := <-p.work:
			work()
		case step := <-p.step:
			return step
		}
	}
}

// inPause has the script's goroutine answer a request, since the host's functions may
// expect to be called there.
func (c *session) inPause(answer func(*pause) (protocol.ResponseMessage, error)) (response protocol.ResponseMessage, err error) {
	p, done := c.paused, make(chan struct{})
	if p == nil {
		return nil, errNotStopped
	}
	p.work <- func() {
		response, err = answer(p)
		close(done)
	}
	select {
	case <-done:
		return response, err
	case <-p.ended:
		c.next = c.abandonPause
		return nil, errors.New("a Go function has ended the script's goroutine")
	}
}

func (c *session) beginPause(p *pause) {
	if c.paused = p; !c.settings.wants(p.Stop) {
		c.resume(vm.AsBefore)
		c.settings.repeatPause()
		return
	}
	c.settings.setPause(false)
	body := protocol.StoppedEventBody{ThreadId: scriptThread, AllThreadsStopped: true}
	body.Reason = [...]string{debugger.Breakpoint: "breakpoint", debugger.Step: "step", debugger.Pause: "pause", debugger.Error: "exception"}[p.Reason]
	if c.atEntry && p.Reason == debugger.Pause {
		body.Reason = "entry"
	}
	if c.atEntry = false; p.Err != nil {
		if body.Text = p.Err.Error(); p.Reason == debugger.Breakpoint {
			c.logConsole("The condition of the breakpoint failed: " + body.Text)
		}
	}
	c.event("stopped", &protocol.StoppedEvent{Body: body})
}

func (c *session) resume(step vm.StepMode) {
	c.paused.step <- step
	c.paused = nil
}

// abandonPause lets the script go on though the client has not asked for that.
func (c *session) abandonPause() {
	c.event("continued", &protocol.ContinuedEvent{Body: protocol.ContinuedEventBody{ThreadId: scriptThread, AllThreadsContinued: true}})
	c.resume(vm.Continue)
}

func (c *session) step(thread int, step vm.StepMode) error {
	if c.paused == nil {
		return errNotStopped
	} else if thread != scriptThread {
		return errors.New("only the running coroutine can be stepped")
	}
	c.next = func() { c.resume(step) }
	return nil
}

// maxCoroutines bounds those that are shown as threads.
const maxCoroutines = 1000

func (c *session) threads() (protocol.ResponseMessage, error) {
	r := &protocol.ThreadsResponse{}
	r.Body.Threads = []protocol.Thread{{Id: scriptThread, Name: "Lua"}}
	if c.paused == nil {
		return r, nil
	}
	return c.inPause(func(p *pause) (protocol.ResponseMessage, error) {
		if err := p.listCoroutines(); err != nil {
			return nil, err
		}
		r.Body.Threads[0].Name = cmp.Or(p.target.name, "Lua")
		for _, co := range p.coroutines {
			name := "coroutine"
			if co.Failed {
				name = "failed coroutine"
			}
			if at := co.Innermost; at.Proto != nil {
				name += fmt.Sprintf(" at %s:%d", filepath.Base(bytecode.ShortSource(at.Proto.Source.Source)), at.Line())
			}
			r.Body.Threads = append(r.Body.Threads, protocol.Thread{Id: c.threadIDs[co.ID], Name: name})
		}
		return r, nil
	})
}

// listCoroutines numbers the coroutines, those that the client has seen as before.
func (p *pause) listCoroutines() error {
	if p.coroutines != nil {
		return nil
	}
	found, err := p.Coroutines(maxCoroutines)
	if err != nil {
		return err
	}
	c, ids := p.session, map[uintptr]int{}
	for _, co := range found {
		if ids[co.ID] = c.threadIDs[co.ID]; ids[co.ID] == 0 {
			ids[co.ID] = c.newID()
		}
	}
	slices.SortFunc(found, func(a, b debugger.Coroutine) int { return ids[a.ID] - ids[b.ID] })
	c.threadIDs, p.coroutines = ids, append([]debugger.Coroutine{}, found...)
	return nil
}

// stack returns the numbers of a thread's frames.
func (p *pause) stack(thread int) ([]int, error) {
	if ids, known := p.stacks[thread]; known {
		return ids, nil
	}
	frames, err := p.framesOf(thread)
	if err != nil {
		return nil, err
	}
	for _, f := range frames {
		id := p.session.newID()
		p.frames[id], p.stacks[thread] = f, append(p.stacks[thread], id)
	}
	return p.stacks[thread], nil
}

func (p *pause) framesOf(thread int) ([]*debugger.Frame, error) {
	if thread == scriptThread {
		return p.Frames()
	}
	if err := p.listCoroutines(); err != nil {
		return nil, err
	}
	for _, co := range p.coroutines {
		if p.session.threadIDs[co.ID] == thread {
			return p.FramesOf(co.Value.Handle())
		}
	}
	return nil, fmt.Errorf("there is no thread %d", thread)
}

func (p *pause) frame(id int) (*debugger.Frame, error) {
	if f := p.frames[id]; f != nil {
		return f, nil
	}
	return nil, fmt.Errorf("there is no frame %d in this stop", id)
}

// page returns count items from start on, or all from there if count is 0.
func page[T any](list []T, start, count int) []T {
	if list = list[min(max(start, 0), len(list)):]; count > 0 {
		return list[:min(count, len(list))]
	}
	return list
}

func (p *pause) stackTrace(args protocol.StackTraceArguments) (protocol.ResponseMessage, error) {
	ids, err := p.stack(args.ThreadId)
	if err != nil {
		return nil, err
	}
	c, frames := p.session, []protocol.StackFrame{}
	for _, id := range page(ids, args.StartFrame, args.Levels) {
		f := p.frames[id]
		frame := protocol.StackFrame{Id: id, Name: f.Name}
		if f.Proto.IsBuiltin {
			frame.PresentationHint = "subtle"
		} else if path, isFile := c.settings.files.path(f.Proto.Source.Source); !isFile || f.Line() < 0 {
			frame.Name += fmt.Sprintf(" (%s:%d)", bytecode.ShortSource(f.Proto.Source.Source), f.Line())
		} else {
			frame.Source, frame.Line = &protocol.Source{Name: path.base(), Path: c.formatSourcePath(path)}, f.Line()-c.lineOffset()
			if c.client.ColumnsStartAt1 {
				frame.Column = 1
			}
		}
		frames = append(frames, frame)
	}
	return &protocol.StackTraceResponse{Body: protocol.StackTraceResponseBody{StackFrames: frames, TotalFrames: len(ids)}}, nil
}

func (p *pause) exceptionInfo() (protocol.ResponseMessage, error) {
	if p.Reason != debugger.Error {
		return nil, errors.New("the script has not stopped at an error")
	}
	body := protocol.ExceptionInfoResponseBody{
		ExceptionId: "error", Description: p.Err.Error(), BreakMode: "unhandled",
		Details: &protocol.ExceptionDetails{Message: p.Err.Error(), StackTrace: p.Traceback},
	}
	if p.Caught {
		body.BreakMode = "always"
	}
	return &protocol.ExceptionInfoResponse{Body: body}, nil
}
