package boundary

import (
	"iter"
	"time"
)

// The host's data, written with no thought of Lua but for the tags.

// A Vec is a small struct with value methods.
type Vec struct {
	X float64 `lua:"x"`
	Y float64 `lua:"y"`
}

func (v Vec) Add(w Vec) Vec       { return Vec{v.X + w.X, v.Y + w.Y} }
func (v Vec) Scale(k float64) Vec { return Vec{v.X * k, v.Y * k} }

// A Team is what entities share, behind a pointer.
type Team struct {
	Bonus float64 `lua:"bonus"`
}

// A Shape is an interface that scripts look through.
type Shape interface{ Area() float64 }

// A Disc is the only Shape.
type Disc struct {
	Radius float64 `lua:"radius"`
}

func (d *Disc) Area() float64 { return 3 * d.Radius * d.Radius }

// An Entity has a field of each kind that is measured.
type Entity struct {
	X      float64            `lua:"x"`
	Y      float64            `lua:"y"`
	Pos    Vec                `lua:"pos"`
	Vel    Vec                `lua:"vel"`
	Kind   string             `lua:"kind"`
	State  string             `lua:"state"`
	Born   time.Time          `lua:"born"`
	Seen   time.Time          `lua:"seen"`
	Team   *Team              `lua:"team"`
	Target *Entity            `lua:"target"`
	Shape  Shape              `lua:"shape"`
	Parts  map[string]any     `lua:"parts"`
	Stats  map[string]float64 `lua:"stats"`
	Bag    map[int]int        `lua:"bag"`

	near []*Entity
}

func (e *Entity) Move(dx, dy float64) { e.X, e.Y = e.X+dx, e.Y+dy }
func (e *Entity) Is(kind string) bool { return e.Kind == kind }

// Near returns a new list, as a query does.
func (e *Entity) Near() []*Entity { return append(make([]*Entity, 0, neighbours), e.near...) }

//go:noinline
func lerp(a, b, t float64) float64 { return a + (b-a)*t }

const population, neighbours = 4000, 8

var kinds = [...]string{"orc", "elf", "troll", "goblin"}

// A World is the same data as tablesSource makes.
type World []*Entity

func newWorld() World {
	w, teams := make(World, population), [...]*Team{{1}, {2}}
	for i := range w {
		born := time.Unix(int64(1e9+i), 0)
		w[i] = &Entity{
			X: float64(i), Y: 1, Vel: Vec{2, 4}, Kind: kinds[i%len(kinds)], State: "idle",
			Born: born, Seen: born.Add(time.Duration(i%3-1) * time.Second),
			Team: teams[i%2], Shape: &Disc{2},
			Parts: map[string]any{"hull": map[string]any{"armor": 5, "mass": 2.5}, "name": "ship"},
			Stats: map[string]float64{"speed": 1, "health": 100, "mana": 3},
			Bag:   map[int]int{10: 1, 20: 2},
		}
	}
	for i, e := range w {
		for k := range neighbours {
			e.near = append(e.near, w[(i+k+1)%population])
		}
	}
	return w
}

// Around yields what Near returns.
func (e *Entity) Around() iter.Seq[*Entity] { return World(e.near).All() }

// All yields each entity.
func (w World) All() iter.Seq[*Entity] {
	return func(yield func(*Entity) bool) {
		for _, e := range w {
			if !yield(e) {
				return
			}
		}
	}
}

// tablesSource sets the globals that the host otherwise does, to Lua's own values.
const tablesSource = `
local Vec = {}
Vec.__index = Vec
local function vec(x, y) return setmetatable({x = x, y = y}, Vec) end
function Vec.Add(v, w) return vec(v.x + w.x, v.y + w.y) end
function Vec.Scale(v, k) return vec(v.x * k, v.y * k) end
Vec.__add, Vec.__mul = Vec.Add, Vec.Scale

local Entity = {}
Entity.__index = Entity
function Entity:Move(dx, dy) self.x, self.y = self.x + dx, self.y + dy end
function Entity:Is(kind) return self.kind == kind end
function Entity:Near()
  local list = {}
  for i, e in ipairs(self.near) do list[i] = e end
  return list
end
function Entity:Around()
  local i = 0
  return function() i = i + 1 return self.near[i] end
end

function lerp(a, b, t) return a + (b - a) * t end

local kinds, teams, list = {"orc", "elf", "troll", "goblin"}, {{bonus = 1.0}, {bonus = 2.0}}, {}
for i = 0, population - 1 do
  list[i + 1] = setmetatable({
    x = i + 0.0, y = 1.0, pos = vec(0.0, 0.0), vel = vec(2.0, 4.0), kind = kinds[i % 4 + 1], state = "idle",
    born = 1e9 + i, seen = 1e9 + i + i % 3 - 1, team = teams[i % 2 + 1], target = false, shape = {radius = 2.0},
    parts = {hull = {armor = 5, mass = 2.5}, name = "ship"},
    stats = {speed = 1.0, health = 100.0, mana = 3.0}, bag = {[10] = 1, [20] = 2}, near = {},
  }, Entity)
end
for i, e in ipairs(list) do
  for k = 1, neighbours do e.near[k] = list[(i + k - 1) % population + 1] end
end
entities = list

function all()
  local i = 0
  return function() i = i + 1 return list[i] end
end
`
