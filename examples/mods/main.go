// Mods is a game loop whose 5,000 entities are driven by Lua mods. Each mod has its own State
// and a budget for each frame, is reloaded when its file changes, and is stopped if it fails.
// The game can be saved with all that its mods are in the middle of. From the repository's root:
//
//	go run ./examples/mods -seconds 1 -save game.save
//	go run ./examples/mods -load game.save
package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
)

type game struct {
	time     float64 // in seconds
	entities []Entity
	mods     []*mod

	engine  *tycho.Engine
	scripts fs.FS
	out     io.Writer
}

func newGame(scripts fs.FS, out io.Writer) *game {
	engine := tycho.New(tycho.Options{Types: []ffi.TypeSpec{vectors}})
	return &game{entities: newEntities(), engine: engine, scripts: scripts, out: out}
}

// reload starts the mods that are new or have changed, and drops those that are gone.
func (g *game) reload(ctx context.Context) error {
	names, err := fs.Glob(g.scripts, "*.lua")
	if err != nil {
		return err
	}
	var mods []*mod
	for _, name := range names {
		source, err := fs.ReadFile(g.scripts, name)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(g.mods, func(m *mod) bool { return m.name == name && m.source == string(source) }); i >= 0 {
			mods = append(mods, g.mods[i])
			continue
		}
		m := &mod{name: name, source: string(source)}
		g.report(m, g.start(ctx, m))
		mods = append(mods, m)
	}
	g.mods = mods
	return nil
}

func (g *game) report(m *mod, err error) {
	if m.failed = err != nil; m.failed {
		fmt.Fprintf(g.out, "stopped %s: %v\n", m.name, err)
	}
}

// frame advances the world by dt seconds.
func (g *game) frame(ctx context.Context, dt float64) {
	g.time += dt
	for _, m := range g.mods {
		if !m.failed {
			g.report(m, m.advance(ctx, g.time))
		}
	}
}

func (g *game) play(ctx context.Context, seconds int) error {
	const rate = 60
	tick := time.Tick(time.Second / rate)
	for range seconds {
		if err := g.reload(ctx); err != nil {
			return err
		}
		for range rate {
			<-tick
			g.frame(ctx, 1.0/rate)
		}
		first := &g.entities[0]
		fmt.Fprintf(g.out, "after %.0f s the first entity is at %.1f with %d hp\n", g.time, first.Pos, first.HP)
	}
	return nil
}

func run(dir string, seconds int, load, save string) error {
	if _, err := os.Stat(dir); err != nil {
		return err
	}
	g := newGame(os.DirFS(dir), os.Stdout)
	if load != "" {
		file, err := os.ReadFile(load)
		if err != nil {
			return err
		}
		if err := g.load(bytes.NewReader(file)); err != nil {
			return fmt.Errorf("%s: %w", load, err)
		}
	}
	if err := g.play(context.Background(), seconds); err != nil || save == "" {
		return err
	}
	// A save that fails must not cost the player the last one.
	var file bytes.Buffer
	if err := g.save(&file); err != nil {
		return err
	}
	if err := os.WriteFile(save+".new", file.Bytes(), 0o666); err != nil {
		return err
	}
	return os.Rename(save+".new", save)
}

func main() {
	dir := flag.String("dir", "examples/mods/scripts", "`directory` of the mods")
	seconds := flag.Int("seconds", 3, "how long to run")
	load := flag.String("load", "", "go on from the game in this `file`")
	save := flag.String("save", "", "save the game to this `file` at the end")
	flag.Parse()
	if err := run(*dir, *seconds, *load, *save); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
