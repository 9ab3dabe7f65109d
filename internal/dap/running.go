package dap

import (
	"context"
	"fmt"
	"time"

	protocol "github.com/google/go-dap"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Only the goroutine that the host runs a script on may touch its State, and the host's data. So
// to evaluate while the game runs, a session asks for a pause, evaluates in the stop that follows,
// and lets the script go on. The client hears nothing of that stop.

// idleTimeout is how long such an evaluation waits for a script to run.
const idleTimeout = 5 * time.Second

var errIdle = fmt.Errorf("%w, and no script has run for %v", errNotStopped, idleTimeout)

func (c *session) evaluate(ctx context.Context, args protocol.EvaluateArguments) (protocol.ResponseMessage, error) {
	answer := func(p *pause) (protocol.ResponseMessage, error) { return p.evaluate(ctx, args) }
	if c.paused != nil || args.FrameId != 0 || !c.attached || !c.configured || c.settings.idle() {
		return c.inPause(answer)
	}
	asked := c.settings.pauseAsked()
	c.settings.setPause(true)
	var err error
	select {
	case c.paused = <-c.stops:
	case <-ctx.Done():
		err = ctx.Err()
	case <-time.After(idleTimeout):
		err = errIdle
	}
	if c.settings.setPause(asked); err != nil {
		return nil, err
	}
	p := c.paused
	response, err := c.inPause(answer)
	switch r, _ := response.(*protocol.EvaluateResponse); {
	case c.next != nil: // the script's goroutine has ended
		c.next = nil
		c.resume(vm.Continue)
	case c.settings.wants(p.Stop): // it had a reason of its own to stop
		c.next = func() { c.beginPause(p) }
	default:
		if r != nil {
			r.Body.VariablesReference = 0 // it would end with the stop
		}
		c.resume(vm.AsBefore)
		c.settings.repeatPause()
	}
	return response, err
}
