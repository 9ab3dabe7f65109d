// Package runaway holds scripts that would hang or exhaust an unguarded host. The
// tests demand the right error from each, and bench measures how soon it comes.
package runaway

import (
	"context"
	_ "embed"
	"fmt"
	"strings"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

// A Kind says how a script runs away, and so what must end it.
type Kind string

const (
	// Spins takes steps for ever. Both the step limit and the context end it.
	Spins Kind = "spins"
	// Stalls does far more work than its steps show, and calls tick after each
	// piece. The context ends it within a few more.
	Stalls Kind = "stalls"
	// Hoards keeps ever more memory, until the memory limit ends it.
	Hoards Kind = "hoards"
	// Litters drops more than the memory limit where that is hard to collect. It must finish.
	Litters Kind = "litters"
	// Fails meets a fixed limit, which is an ordinary error.
	Fails Kind = "fails"
)

// A Script is one way to run away.
type Script struct {
	Name    string
	Kind    Kind
	Message string // a part of the error of one that Fails
	// SetUp runs first, and Body is what runs away.
	SetUp, Body string
}

//go:embed scripts.lua
var source string

// Scripts returns all the scripts.
func Scripts() (scripts []Script) {
	for _, section := range strings.Split(source, "\n--- ")[1:] {
		heading, text, _ := strings.Cut(section, "\n")
		kind, rest, _ := strings.Cut(heading, " ")
		s := Script{Kind: Kind(kind), Body: text}
		s.Name, s.Message, _ = strings.Cut(rest, ": ")
		if setUp, body, found := strings.Cut(text, "\n-- then\n"); found {
			s.SetUp, s.Body = setUp, body
		}
		scripts = append(scripts, s)
	}
	return scripts
}

type node struct{ Left, Right *node }

// Prepare returns a sandbox in which s is set up, and the Program of its Body.
func (s Script) Prepare(ctx context.Context, eng *tycho.Engine, limits api.Limits, tick func()) (*tycho.State, *tycho.Program, error) {
	var cycle any
	cycle = &cycle
	st, err := eng.NewState(tycho.Config{Limits: limits, Globals: map[string]any{
		"limit":     limits.Memory,
		"tick":      tick,
		"go_list":   ffi.Ref(new([]string)),
		"go_record": ffi.Ref(map[string]any{}),
		"go_map":    ffi.Ref(map[int]string{}),
		"go_bytes":  func(n int) []int64 { return make([]int64, n/8) },
		"go_any":    func(any) {},
		"go_tree":   func(*node) {},
		"go_cycle":  func() any { return cycle },
		"go_call":   func(ctx context.Context, f func(context.Context) error) error { return f(ctx) },
		"go_try":    func(ctx context.Context, f func(context.Context) error) { _ = f(ctx) },
	}})
	if err != nil {
		return nil, nil, err
	}
	setUp, err := eng.Compile("=set-up", []byte(s.SetUp))
	if err == nil {
		_, err = st.Run(ctx, setUp)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("setting up %s: %w", s.Name, err)
	}
	body, err := eng.Compile("="+s.Name, []byte(s.Body))
	return st, body, err
}
