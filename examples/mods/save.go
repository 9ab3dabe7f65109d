package main

import (
	"bytes"
	"encoding/gob"
	"errors"
	"fmt"
	"io"

	"github.com/tycho-lua/tycho/api"
)

// A savedGame is the host's own data, with a save of each mod's State.
type savedGame struct {
	Time     float64
	Entities []Entity
	Mods     []savedMod
}

type savedMod struct {
	Name, Source string
	// State is empty if the mod has been stopped. It keeps the tasks, whose times are in Due.
	State []byte
	Due   []float64
}

func (g *game) save(w io.Writer) error {
	saved := savedGame{Time: g.time, Entities: g.entities}
	for _, m := range g.mods {
		s := savedMod{Name: m.name, Source: m.source}
		if !m.failed {
			var keep []api.Value
			for _, t := range m.tasks {
				keep, s.Due = append(keep, t.Value()), append(s.Due, t.due)
			}
			var state bytes.Buffer
			if err := m.state.Save(&state, keep...); err != nil {
				return fmt.Errorf("%s: %w", m.name, err)
			}
			s.State = state.Bytes()
		}
		saved.Mods = append(saved.Mods, s)
	}
	return gob.NewEncoder(w).Encode(saved)
}

// load fills a new game from a save.
func (g *game) load(r io.Reader) error {
	var saved savedGame
	if err := gob.NewDecoder(r).Decode(&saved); err != nil {
		return err
	}
	if len(saved.Entities) == 0 {
		return errors.New("the save has no entities")
	}
	// The entities come first: a script that held entities[1] gets the new one.
	g.time, g.entities = saved.Time, saved.Entities
	for _, s := range saved.Mods {
		m := &mod{name: s.Name, source: s.Source, failed: len(s.State) == 0}
		if g.mods = append(g.mods, m); m.failed {
			continue
		}
		state, kept, err := g.engine.Restore(bytes.NewReader(s.State), g.config(m))
		if err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		} else if len(kept) != len(s.Due) {
			return fmt.Errorf("%s: the save has %d tasks, and times for %d", m.name, len(kept), len(s.Due))
		}
		m.state = state
		for i, v := range kept {
			m.tasks = append(m.tasks, &task{v.Coroutine(), s.Due[i]})
		}
	}
	return nil
}
