package dap

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A session is the conversation with one client.
type session struct {
	transport
	server   *Server
	settings stopSettings
	stops    chan *pause
	// refusal, if set, is the answer to the first request, which ends the session.
	refusal error

	// The rest belongs to the goroutine of serve.
	client                                protocol.InitializeRequestArguments
	initialized, configured, disconnected bool
	attached                              bool     // or launched
	program                               *Program // if this client launched it
	started, atEntry, terminated          bool
	paused                                *pause
	lastID                                int
	threadIDs                             map[uintptr]int // of the coroutines at the last stop that listed them
	// next is what must follow the response that is being made.
	next func()
}

func newSession(s *Server, w io.Writer) *session {
	c := &session{server: s, stops: make(chan *pause), lastID: scriptThread}
	c.w, c.partial, c.pending = w, map[string]string{}, map[*request]bool{}
	c.ctx, c.closeConn = context.WithCancel(context.Background())
	c.settings.session = c
	return c
}

// maxQueued is how many requests may wait behind a slow one and still be cancelled.
const maxQueued = 64

func (c *session) serve(r io.Reader) error {
	defer c.end()
	requests, ended, exited := make(chan *request, maxQueued), make(chan error, 1), make(chan struct{})
	go func() {
		ended <- c.read(r, requests)
		c.cancelIf(func(*request) bool { return true })
		close(requests)
	}()
	go func() {
		if c.server.await(c.ctx, func() bool { return c.server.exited }) == nil {
			close(exited)
		}
	}()
	for exit := exited; !c.disconnected; {
		var (
			stops                    chan *pause
			over, scriptEnd, removed <-chan struct{}
		)
		if p := c.paused; p != nil {
			scriptEnd, removed = p.scriptEnd, p.target.removed
		} else if c.attached && c.configured {
			stops, over = c.stops, exit
		}
		select {
		case req, ok := <-requests:
			if !ok {
				return c.endOfInput(<-ended)
			}
			c.answer(req)
		case p := <-stops:
			c.beginPause(p)
		case <-scriptEnd:
			// A deadline that passes while a person looks on ends only the script.
			if c.paused.scriptEnd = nil; errors.Is(c.paused.Context.Err(), context.Canceled) {
				c.abandonPause()
			}
		case <-removed:
			c.abandonPause()
		case <-over:
			exit = nil
			c.server.update(func() { c.server.exitReported = true })
			c.event("exited", &protocol.ExitedEvent{Body: protocol.ExitedEventBody{ExitCode: c.server.exitCode}})
			c.sendTerminated()
		case <-c.ctx.Done():
			return nil
		}
	}
	return nil
}

// endOfInput tells a client that still listens that the session is over, and why.
func (c *session) endOfInput(err error) error {
	if c.initialized { // before that, the protocol allows no event
		if err != nil {
			c.logConsole("Tycho ends this connection: " + err.Error())
		}
		c.sendTerminated()
	}
	return err
}

func (c *session) sendTerminated() {
	if !c.terminated {
		c.terminated = true
		c.event("terminated", &protocol.TerminatedEvent{})
	}
}

// end lets the scripts run on without the client.
func (c *session) end() {
	c.closeConn()
	c.server.dropClient(c)
	if c.paused != nil {
		c.resume(vm.Continue)
	}
}

func (c *session) answer(req *request) {
	response, err := c.handle(req)
	c.respond(req, response, err)
	if next := c.next; next != nil {
		c.next = nil
		next()
	}
}

func (c *session) handle(req *request) (protocol.ResponseMessage, error) {
	if c.refusal != nil {
		c.disconnected = true
		return nil, c.refusal
	}
	if _, unknown := errors.AsType[*protocol.DecodeProtocolMessageFieldError](req.decodeErr); req.decodeErr != nil && !unknown {
		return nil, fmt.Errorf("bad arguments to %s: %w", req.Command, req.decodeErr)
	}
	if m, ok := req.message.(*protocol.InitializeRequest); ok {
		return c.initialize(m.Arguments)
	} else if !c.initialized {
		return nil, errors.New("the first request must be initialize")
	}
	switch m := req.message.(type) {
	case *protocol.LaunchRequest:
		return &protocol.LaunchResponse{}, c.launch(m.Arguments)
	case *protocol.AttachRequest:
		return &protocol.AttachResponse{}, c.attach(m.Arguments)
	case *protocol.ConfigurationDoneRequest:
		c.configured, c.next = true, c.begin
		return &protocol.ConfigurationDoneResponse{}, nil
	case *protocol.DisconnectRequest:
		return &protocol.DisconnectResponse{}, c.disconnect(req.raw)
	case *protocol.TerminateRequest:
		return &protocol.TerminateResponse{}, c.terminate()
	case *protocol.CancelRequest:
		return &protocol.CancelResponse{}, nil // the transport has done it

	case *protocol.SetBreakpointsRequest:
		return c.setBreakpoints(m.Arguments)
	case *protocol.SetExceptionBreakpointsRequest:
		return &protocol.SetExceptionBreakpointsResponse{}, c.settings.setErrors(m.Arguments.Filters)
	case *protocol.PauseRequest:
		if c.paused == nil {
			c.settings.setPause(true)
		}
		return &protocol.PauseResponse{}, nil
	case *protocol.ContinueRequest:
		return &protocol.ContinueResponse{Body: protocol.ContinueResponseBody{AllThreadsContinued: true}}, c.step(scriptThread, vm.Continue)
	case *protocol.NextRequest:
		return &protocol.NextResponse{}, c.step(m.Arguments.ThreadId, vm.StepOver)
	case *protocol.StepInRequest:
		return &protocol.StepInResponse{}, c.step(m.Arguments.ThreadId, vm.StepIn)
	case *protocol.StepOutRequest:
		return &protocol.StepOutResponse{}, c.step(m.Arguments.ThreadId, vm.StepOut)

	case *protocol.ThreadsRequest:
		return c.threads()
	case *protocol.StackTraceRequest:
		return c.inPause(func(p *pause) (protocol.ResponseMessage, error) { return p.stackTrace(m.Arguments) })
	case *protocol.ExceptionInfoRequest:
		return c.inPause((*pause).exceptionInfo)
	case *protocol.ScopesRequest:
		return c.inPause(func(p *pause) (protocol.ResponseMessage, error) { return p.scopes(m.Arguments) })
	case *protocol.VariablesRequest:
		return c.inPause(func(p *pause) (protocol.ResponseMessage, error) { return p.variables(m.Arguments) })
	case *protocol.SetVariableRequest:
		return c.inPause(func(p *pause) (protocol.ResponseMessage, error) { return p.setVariable(req.ctx, m.Arguments) })
	case *protocol.EvaluateRequest:
		return c.evaluate(req.ctx, m.Arguments)
	}
	return nil, fmt.Errorf("request %q is not supported", req.Command)
}

func (c *session) initialize(args protocol.InitializeRequestArguments) (protocol.ResponseMessage, error) {
	if c.initialized {
		return nil, errors.New("initialize may be sent only once")
	} else if args.PathFormat != "path" && args.PathFormat != "uri" {
		return nil, fmt.Errorf("pathFormat is %q, want \"path\" or \"uri\"", args.PathFormat)
	}
	c.client, c.initialized = args, true
	c.next = func() { c.event("initialized", &protocol.InitializedEvent{}) }
	return &protocol.InitializeResponse{Body: protocol.Capabilities{
		SupportsConfigurationDoneRequest:  true,
		SupportsConditionalBreakpoints:    true,
		SupportsHitConditionalBreakpoints: true,
		SupportsLogPoints:                 true,
		SupportsEvaluateForHovers:         true,
		SupportsClipboardContext:          true,
		SupportsSetVariable:               true,
		SupportsExceptionInfoRequest:      true,
		SupportsDelayedStackTraceLoading:  true,
		SupportsCancelRequest:             true,
		SupportsTerminateRequest:          c.server.Launch != nil,
		SupportTerminateDebuggee:          c.server.Launch != nil,
		ExceptionBreakpointFilters:        errorFilters,
	}}, nil
}

func decode(command string, raw json.RawMessage, args any) error {
	if len(raw) > 0 {
		if err := json.Unmarshal(raw, args); err != nil {
			return fmt.Errorf("bad arguments to %s: %w", command, err)
		}
	}
	return nil
}

// join makes c the server's client, for the States that have the given name, or all.
func (c *session) join(name, cwd string, debugs bool) error {
	if c.attached {
		return errors.New("this client has launched or attached already")
	}
	root, err := parsePath(cwd)
	if err != nil {
		return err
	}
	c.settings.selectTargets(name, root, debugs)
	return c.server.setClient(c)
}

func (c *session) attach(raw json.RawMessage) error {
	var args struct {
		State          string `json:"state"`
		Cwd            string `json:"cwd"`
		StopOnEntry    bool   `json:"stopOnEntry"`
		PauseDeadlines bool   `json:"pauseDeadlines"`
	}
	if err := decode("attach", raw, &args); err != nil {
		return err
	}
	if c.server.Launch != nil && c.launched() == nil {
		return errors.New("no program is running: use launch")
	}
	if err := c.join(args.State, args.Cwd, true); err != nil {
		return err
	}
	c.accept(args.StopOnEntry, args.PauseDeadlines)
	if args.State != "" && c.settings.idle() {
		c.logConsole(fmt.Sprintf("No State is called %q yet.", args.State))
	}
	return nil
}

func (c *session) launched() *Program {
	c.server.mu.Lock()
	defer c.server.mu.Unlock()
	return c.server.program
}

var errLaunched = errors.New("a program has been launched already: use attach")

func (c *session) launch(raw json.RawMessage) error {
	var args Launch
	if err := decode("launch", raw, &args); err != nil {
		return err
	}
	switch {
	case c.server.Launch == nil:
		return errors.New("this server launches no programs: use attach")
	case args.Program == "":
		return errors.New(`launch needs a "program"`)
	}
	for _, path := range [...]*string{&args.Program, &args.Cwd} {
		var err error
		if *path, err = decodeURI(*path); err != nil {
			return err
		}
	}
	if err := c.join("", args.Cwd, !args.NoDebug); err != nil {
		return err
	}
	var program *Program
	err := errLaunched
	if c.launched() == nil {
		program, err = c.server.Launch(args)
	}
	if err != nil {
		c.server.dropClient(c)
		return err
	}
	c.program = program
	c.accept(args.StopOnEntry, args.PauseDeadlines)
	return nil
}

// accept completes a launch or an attach.
func (c *session) accept(stopOnEntry, pauseDeadlines bool) {
	if pauseDeadlines || c.server.PauseDeadlines.Load() {
		c.settings.pauseDeadlines()
	}
	c.attached, c.atEntry, c.next = true, stopOnEntry, c.begin
	c.settings.setPause(stopOnEntry)
}

// begin follows launch or attach and configurationDone, which come in either order.
func (c *session) begin() {
	if !c.attached || !c.configured || c.started {
		return
	}
	c.server.update(func() { c.server.ready, c.server.program = true, cmp.Or(c.server.program, c.program) })
	if c.started = true; c.program != nil {
		c.program.Start()
	}
	if c.server.Ready != nil {
		c.server.Ready()
	}
}

func (c *session) terminate() error {
	program := c.launched()
	switch {
	case program != nil && c.attached:
		c.next = func() {
			c.server.update(func() { c.server.exitReported = true })
			if program.Terminate(); c.paused != nil && !c.disconnected {
				c.abandonPause()
			}
		}
	case c.program != nil:
		c.program, c.next = nil, c.sendTerminated // it will never start
	default:
		return errors.New("there is no launched program to terminate")
	}
	return nil
}

// disconnect terminates a program that this client launched, unless it says otherwise.
func (c *session) disconnect(raw []byte) error {
	var m struct {
		Arguments struct {
			Terminate *bool `json:"terminateDebuggee"` // the library's type cannot tell false from absent
		} `json:"arguments"`
	}
	if err := decode("disconnect", raw, &m); err != nil {
		return err
	}
	if asked := m.Arguments.Terminate; asked == nil && c.program != nil || asked != nil && *asked {
		_ = c.terminate() // the State of a host is not the client's to end
	}
	c.disconnected = true
	return nil
}

// logConsole shows a line in the client's console.
func (c *session) logConsole(line string) {
	c.event("output", &protocol.OutputEvent{Body: protocol.OutputEventBody{Category: "console", Output: line + "\n"}})
}

// newID returns a number for a thread, a frame or a container that no other has had.
func (c *session) newID() int {
	c.lastID++
	return c.lastID
}
