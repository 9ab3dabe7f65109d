// Package saving times Save, Restore and Fork beside what a game would do without them.
package saving

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/bench/cputime"
)

//go:embed world.lua
var worldScript []byte

// A world is a State that has run world.lua.
type world struct {
	ctx                context.Context
	engine             *tycho.Engine
	state              *tycho.State
	frame, json, clone api.Function
	file               []byte
}

var config = tycho.Config{Limits: api.Limits{Memory: 1 << 30}}

func newWorld(ctx context.Context, records int) (*world, error) {
	w := &world{ctx: ctx, engine: tycho.New(tycho.Options{})}
	prog, err := w.engine.Compile("world.lua", worldScript)
	if err != nil {
		return nil, err
	}
	if w.state, err = w.engine.NewState(config); err != nil {
		return nil, err
	}
	results, err := w.state.Run(ctx, prog, records, records/10)
	if err != nil {
		return nil, err
	}
	w.frame, w.json, w.clone = results[0].Function(), results[1].Function(), results[2].Function()
	return w, w.save()
}

func (w *world) call(f api.Function) error {
	_, err := f.Call(w.ctx)
	return err
}

func (w *world) save() error {
	file := bytes.NewBuffer(w.file[:0])
	err := w.state.Save(file, w.frame.Value())
	w.file = file.Bytes()
	return err
}

// A job is one row. It is compared with the row at the index baseline, if that is another.
type job struct {
	name     string
	baseline int
	run      func(w *world) error
}

var jobs = []job{
	{"JSON round trip of the records", 0, func(w *world) error { return w.call(w.json) }},
	{"Save", 0, (*world).save},
	{"Restore", 0, func(w *world) error {
		_, _, err := w.engine.Restore(bytes.NewReader(w.file), config)
		return err
	}},
	{"deep copy of the records in Lua", 3, func(w *world) error { return w.call(w.clone) }},
	{"Fork", 3, func(w *world) error {
		_, _, err := w.state.Fork(w.frame.Value())
		return err
	}},
	{"Fork, and Close of the copy", 3, func(w *world) error {
		twin, _, err := w.state.Fork(w.frame.Value())
		if err != nil {
			return err
		}
		return twin.Close(w.ctx)
	}},
}

// time returns the mean CPU time of a few runs of j, so that it pays for the collections that it causes.
// A frame of the game comes before each, which puts its coroutines back in machine code.
func (w *world) time(j job) (used time.Duration, err error) {
	const batch = 4
	for range batch {
		if err := w.call(w.frame); err != nil {
			return 0, err
		}
		start := cputime.Used()
		if err := j.run(w); err != nil {
			return 0, err
		}
		used += cputime.Used() - start
	}
	return used / batch, nil
}

// measure returns the median time of each job. The jobs take turns.
func (w *world) measure(runs int) ([]time.Duration, error) {
	const warmUp = 1
	times := make([][]time.Duration, len(jobs))
	for round := range warmUp + runs {
		for i, j := range jobs {
			used, err := w.time(j)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", j.name, err)
			} else if round >= warmUp {
				times[i] = append(times[i], used)
			}
		}
	}
	medians := make([]time.Duration, len(jobs))
	for i, list := range times {
		slices.Sort(list)
		medians[i] = list[len(list)/2]
	}
	return medians, nil
}

// Run prints the times for a world of that many records, with a waiting coroutine for every tenth,
// and how much longer ten times that world takes.
func Run(ctx context.Context, out io.Writer, records, runs int) error {
	var times [2][]time.Duration
	var sizes [2]int
	for i, n := range [...]int{records, 10 * records} {
		w, err := newWorld(ctx, n)
		if err != nil {
			return err
		}
		if times[i], err = w.measure(runs); err != nil {
			return err
		}
		sizes[i] = len(w.file)
	}
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%d records, %d coroutines\tms\tspeed\tten times the world\n", records, records/10)
	for i, j := range jobs {
		t := times[0][i].Seconds()
		fmt.Fprintf(table, "%s\t%.2f\t%.1fx\t%.1fx\n", j.name, 1000*t, times[0][j.baseline].Seconds()/t, times[1][i].Seconds()/t)
	}
	fmt.Fprintf(table, "size of the save: %d KB\t\t\t%.1fx\n", sizes[0]>>10, float64(sizes[1])/float64(sizes[0]))
	return table.Flush()
}
