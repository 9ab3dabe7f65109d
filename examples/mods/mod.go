package main

import (
	"context"
	"fmt"
	"slices"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

// budget is the steps that each mod may take in a frame.
const budget = 50_000

// A mod is one script, in a State of its own. All that it does runs in tasks, so all can be paused.
type mod struct {
	name, source string
	failed       bool
	state        *tycho.State
	// tasks is a queue. Those that have had their turn go to the back.
	tasks []*task
}

// A task is a coroutine, and the time at which it is due.
type task struct {
	api.Coroutine
	due float64
}

// config says what the script of m can reach. Loading a game needs it too.
func (g *game) config(m *mod) tycho.Config {
	return tycho.Config{
		// Steps ends only a task that overdraws far, in Go code that cannot be paused.
		Limits: api.Limits{Memory: 32 << 20, Steps: 20 * budget},
		Globals: map[string]any{
			"entities": ffi.Ref(&g.entities),
			"vec":      func(x, y float64) Vec { return Vec{x, y} },
			"log":      func(text string) { fmt.Fprintf(g.out, "%s: %s\n", m.name, text) },
			"spawn":    m.spawn,
			// wait suspends a task for that many seconds, or until the next frame. It returns the time.
			"wait": func(seconds *float64) ffi.Yield { return ffi.Yield{Value: seconds} },
			"now":  func() float64 { return g.time },
		},
	}
}

func (g *game) start(ctx context.Context, m *mod) error {
	prog, err := g.engine.Compile(m.name, []byte(m.source))
	if err != nil {
		return err
	}
	if m.state, err = g.engine.NewState(g.config(m)); err != nil {
		return err
	}
	_, err = m.state.Run(ctx, prog)
	return err
}

func (m *mod) spawn(body api.Function) error {
	co, err := body.NewCoroutine()
	if err == nil {
		m.tasks = append(m.tasks, &task{Coroutine: co})
	}
	return err
}

// advance runs the tasks that are due, until the budget is spent. One that is in the middle
// of its work then goes on in a later frame, after the others.
func (m *mod) advance(ctx context.Context, now float64) error {
	end := m.state.Stats().Steps + budget
	for range len(m.tasks) {
		left := end - m.state.Stats().Steps
		if left <= 0 {
			break
		}
		t := m.tasks[0]
		m.tasks = slices.Delete(m.tasks, 0, 1)
		if done, err := t.run(ctx, now, left); err != nil {
			return err
		} else if !done {
			m.tasks = append(m.tasks, t)
		}
	}
	return nil
}

func (t *task) run(ctx context.Context, now float64, steps int64) (done bool, err error) {
	if now < t.due {
		return false, nil
	}
	yielded, status, err := t.ResumeFor(ctx, steps, now)
	if status == api.Yielded && len(yielded) > 0 && yielded[0].Kind() != api.KindNil {
		var seconds float64
		seconds, err = ffi.As[float64](yielded[0])
		t.due = now + seconds
	}
	return status == api.Done, err
}
