package main

import (
	"math"
	"slices"

	"github.com/tycho-lua/tycho/ffi"
)

// A Vec is a position or a velocity.
type Vec struct {
	X float64 `lua:"x"`
	Y float64 `lua:"y"`
}

// Add returns v + w.
func (v Vec) Add(w Vec) Vec { return Vec{v.X + w.X, v.Y + w.Y} }

// Scale returns v times k.
func (v Vec) Scale(k float64) Vec { return Vec{v.X * k, v.Y * k} }

// Distance returns how far it is from v to w.
func (v Vec) Distance(w Vec) float64 { return math.Hypot(v.X-w.X, v.Y-w.Y) }

// vectors gives scripts the operators + and *.
var vectors = ffi.Type[Vec](map[string]any{"__add": Vec.Add, "__mul": Vec.Scale})

// An Entity is a thing in the world.
type Entity struct {
	Kind string `lua:"kind"`
	Pos  Vec    `lua:"pos"`
	Vel  Vec    `lua:"vel"`
	HP   int    `lua:"hp"`
}

// Is reports whether e is of that kind.
func (e *Entity) Is(kind string) bool { return e.Kind == kind }

// Hurt takes health from e, but no more than it has.
func (e *Entity) Hurt(damage int) { e.HP = max(e.HP-damage, 0) }

func newEntities() []Entity {
	entities := slices.Repeat([]Entity{{Kind: "orc", Vel: Vec{1, 2}, HP: 100}}, 5000)
	for i := range entities {
		if entities[i].Pos.X = float64(i); i%100 == 0 {
			entities[i].Kind = "elf"
		}
	}
	return entities
}
