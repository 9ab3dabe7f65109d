package daptest

import (
	"fmt"
	"maps"
	"strings"

	protocol "github.com/google/go-dap"
)

// Script is the arguments that name the thread of the running script.
var Script = Args{"threadId": 1}

// Initialize opens the conversation. more, which may be nil, adds to the arguments.
func (c *Client) Initialize(more Args) protocol.Capabilities {
	c.t.Helper()
	args := Args{"adapterID": "tycho", "supportsVariableType": true, "supportsVariablePaging": true}
	maps.Copy(args, more)
	capabilities := Ask[protocol.Capabilities](c, "initialize", args)
	if len(c.events) > 0 {
		c.t.Fatalf("%s came before the response to initialize", c.eventNames())
	}
	c.Expect("initialized")
	return capabilities
}

// SetBreakpoints replaces the breakpoints of a file.
func (c *Client) SetBreakpoints(path string, all ...protocol.SourceBreakpoint) []protocol.Breakpoint {
	c.t.Helper()
	args := Args{"source": Args{"path": path}, "breakpoints": append([]protocol.SourceBreakpoint{}, all...)}
	return Ask[protocol.SetBreakpointsResponseBody](c, "setBreakpoints", args).Breakpoints
}

// Break gives a file one breakpoint, which must be accepted at its line.
func (c *Client) Break(path string, line int, condition string) {
	c.t.Helper()
	if got := c.SetBreakpoints(path, protocol.SourceBreakpoint{Line: line, Condition: condition}); len(got) != 1 || !got[0].Verified || got[0].Line != line {
		c.t.Fatalf("the breakpoint at line %d is %+v", line, got)
	}
}

// Stopped waits for a stop, which must have this reason, and returns the innermost frame.
func (c *Client) Stopped(reason string) protocol.StackFrame {
	c.t.Helper()
	stop := Event[protocol.StoppedEventBody](c, "stopped")
	if stop.Reason != reason {
		c.t.Fatalf("the stop is %+v, want the reason %s", stop, reason)
	}
	return c.Stack(stop.ThreadId)[0]
}

// Step sends next, stepIn or stepOut, and returns the frame in which the step ends.
func (c *Client) Step(command string) protocol.StackFrame {
	c.t.Helper()
	if c.Do(command, Script); len(c.events) > 0 {
		c.t.Fatalf("%s came before the response to %s", c.eventNames(), command)
	}
	return c.Stopped("step")
}

// Threads lists the threads.
func (c *Client) Threads() []protocol.Thread {
	c.t.Helper()
	return Ask[protocol.ThreadsResponseBody](c, "threads", nil).Threads
}

// Stack returns all frames of a thread.
func (c *Client) Stack(thread int) []protocol.StackFrame {
	c.t.Helper()
	return Ask[protocol.StackTraceResponseBody](c, "stackTrace", Args{"threadId": thread}).StackFrames
}

// Scope returns the reference of a frame's scope.
func (c *Client) Scope(f protocol.StackFrame, name string) int {
	c.t.Helper()
	for _, scope := range Ask[protocol.ScopesResponseBody](c, "scopes", Args{"frameId": f.Id}).Scopes {
		if scope.Name == name {
			return scope.VariablesReference
		}
	}
	c.t.Fatalf("%s has no scope %s", f.Name, name)
	return 0
}

// Variables lists what a reference stands for.
func (c *Client) Variables(reference int) []protocol.Variable {
	c.t.Helper()
	return Ask[protocol.VariablesResponseBody](c, "variables", Args{"variablesReference": reference}).Variables
}

// Variable follows a path of names from a reference.
func (c *Client) Variable(reference int, name string, more ...string) protocol.Variable {
	c.t.Helper()
	for _, v := range c.Variables(reference) {
		if v.Name == name && len(more) == 0 {
			return v
		} else if v.Name == name {
			return c.Variable(v.VariablesReference, more[0], more[1:]...)
		}
	}
	c.t.Fatalf("there is no %s in %s", name, c.Show(reference))
	return protocol.Variable{}
}

// Show returns the variables of a reference, as in "a=1; b=2".
func (c *Client) Show(reference int) string {
	c.t.Helper()
	var pairs []string
	for _, v := range c.Variables(reference) {
		pairs = append(pairs, fmt.Sprintf("%s=%s", v.Name, v.Value))
	}
	return strings.Join(pairs, "; ")
}

// Set assigns the value of an expression, and returns that as it is shown.
func (c *Client) Set(reference int, name, value string) string {
	c.t.Helper()
	return Ask[protocol.SetVariableResponseBody](c, "setVariable", Args{"variablesReference": reference, "name": name, "value": value}).Value
}

// Evaluate runs code in a frame, as from the console.
func (c *Client) Evaluate(f protocol.StackFrame, code string) protocol.EvaluateResponseBody {
	c.t.Helper()
	return Ask[protocol.EvaluateResponseBody](c, "evaluate", Args{"frameId": f.Id, "expression": code, "context": "repl"})
}
