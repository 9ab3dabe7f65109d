package boundary

import "fmt"

// A row is one operation, done once for each entity.
type row struct {
	name string
	// target is the most nanoseconds that it should take where tables take onTables. It is
	// 0 for a row that the mean leaves out.
	target, onTables float64
	// source returns a function that makes a pass over the entities and returns a checksum.
	source string
	// plain is the same pass in Go.
	plain func(w World) float64
}

// each returns the source of a pass whose body has e, and adds to sum. The checksum is the expression result.
func each(body, result string) string {
	return fmt.Sprintf(`
local weights = {orc = 1, elf = 2, troll = 3, goblin = 4}
return function(dt)
  local entities, sum = entities, 0.0
  for i = 1, #entities do
    local e = entities[i]
    %s
  end
  return %s
end`, body, result)
}

const dt = 0.5

func moveByVectors(w World) float64 {
	for _, e := range w {
		e.Pos = e.Pos.Add(e.Vel.Scale(dt))
	}
	return w[0].Pos.Y
}

var weights = map[string]float64{"orc": 1, "elf": 2, "troll": 3, "goblin": 4}

var rows = []row{
	{"method-move", 12, 4, each(`e:Move(dt, 1.0)`, `entities[1].x`), func(w World) float64 {
		for _, e := range w {
			e.Move(dt, 1)
		}
		return w[0].X
	}},
	{"method-is", 12, 4, each(`if e:Is("orc") then sum = sum + 1 end`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			if e.Is("orc") {
				sum++
			}
		}
		return sum
	}},
	{"function", 12, 4, each(`sum = sum + lerp(e.x, e.y, dt)`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			sum += lerp(e.X, e.Y, dt)
		}
		return sum
	}},
	{"vector-methods", 40, 37, each(`e.pos = e.pos:Add(e.vel:Scale(dt))`, `entities[1].pos.y`), moveByVectors},
	{"vector-operators", 40, 37, each(`e.pos = e.pos + e.vel * dt`, `entities[1].pos.y`), moveByVectors},
	{"string-compare", 6, 5, each(`if e.kind == "orc" then sum = sum + 1 end`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			if e.Kind == "orc" {
				sum++
			}
		}
		return sum
	}},
	// The state changes from pass to pass, or no store would be needed.
	{"string-store", 15, 4, `
local moving = false
return function()
  local entities = entities
  moving = not moving
  for i = 1, #entities do
    local e = entities[i]
    if moving then e.state = "run" else e.state = "idle" end
  end
  return #entities[1].state
end`, func(w World) float64 {
		moving := w[0].State == "idle"
		for _, e := range w {
			if moving {
				e.State = "run"
			} else {
				e.State = "idle"
			}
		}
		return float64(len(w[0].State))
	}},
	{"time-compare", 10, 3, each(`if e.born < e.seen then sum = sum + 1 end`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			if e.Born.Before(e.Seen) {
				sum++
			}
		}
		return sum
	}},
	{"time-subtract", 10, 3, each(`sum = sum + (e.seen - e.born)`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			sum += e.Seen.Sub(e.Born).Seconds()
		}
		return sum
	}},
	{"map-of-any", 40, 13, each(`sum = sum + e.parts.hull.armor`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			sum += float64(e.Parts["hull"].(map[string]any)["armor"].(int))
		}
		return sum
	}},
	{"map-update", 50, 7, each(`e.stats.speed = e.stats.speed + 1`, `entities[1].stats.speed`), func(w World) float64 {
		for _, e := range w {
			e.Stats["speed"] = e.Stats["speed"] + 1
		}
		return w[0].Stats["speed"]
	}},
	{"query", 400, 150, each(`for _, other in ipairs(e:Near()) do sum = sum + other.y end`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			for _, other := range e.Near() {
				sum += other.Y
			}
		}
		return sum
	}},
	{"iterator", 60, 2, `
return function()
  local sum = 0.0
  for e in all() do sum = sum + e.y end
  return sum
end`, func(w World) (sum float64) {
		for e := range w.All() {
			sum += e.Y
		}
		return sum
	}},

	{"short-iterator", 0, 0, each(`for other in e:Around() do sum = sum + other.y end`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			for other := range e.Around() {
				sum += other.Y
			}
		}
		return sum
	}},
	{"number-field", 0, 0, each(`e.x = e.x + e.vel.x * dt`, `entities[1].x`), func(w World) float64 {
		for _, e := range w {
			e.X += e.Vel.X * dt
		}
		return w[0].X
	}},
	{"pointer-follow", 0, 0, each(`sum = sum + e.team.bonus`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			sum += e.Team.Bonus
		}
		return sum
	}},
	{"pointer-store", 0, 0, each(`e.target = entities[#entities + 1 - i]`, `entities[1].target.x`), func(w World) float64 {
		for i, e := range w {
			e.Target = w[len(w)-1-i]
		}
		return w[0].Target.X
	}},
	{"interface-follow", 0, 0, each(`sum = sum + e.shape.radius`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			sum += e.Shape.(*Disc).Radius
		}
		return sum
	}},
	{"string-key", 0, 0, each(`sum = sum + weights[e.kind]`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			sum += weights[e.Kind]
		}
		return sum
	}},
	{"string-length", 0, 0, each(`sum = sum + #e.kind`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			sum += float64(len(e.Kind))
		}
		return sum
	}},
	{"struct-store", 0, 0, each(`e.pos = e.vel`, `entities[1].pos.y`), func(w World) float64 {
		for _, e := range w {
			e.Pos = e.Vel
		}
		return w[0].Pos.Y
	}},
	{"struct-literal", 0, 0, each(`e.pos = {x = e.x, y = dt}`, `entities[1].pos.y`), func(w World) float64 {
		for _, e := range w {
			e.Pos = Vec{e.X, dt}
		}
		return w[0].Pos.Y
	}},
	{"struct-next", 0, 0, each(`for _, x in next, e.vel, nil do sum = sum + x end`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			sum += e.Vel.X + e.Vel.Y
		}
		return sum
	}},
	{"map-by-integer", 0, 0, each(`e.bag[20] = e.bag[20] + e.bag[10]`, `entities[1].bag[20]`), func(w World) float64 {
		for _, e := range w {
			e.Bag[20] = e.Bag[20] + e.Bag[10]
		}
		return float64(w[0].Bag[20])
	}},
	{"map-pairs", 0, 0, each(`for _, x in pairs(e.stats) do sum = sum + x end`, `sum`), func(w World) (sum float64) {
		for _, e := range w {
			for _, x := range e.Stats {
				sum += x
			}
		}
		return sum
	}},
}
