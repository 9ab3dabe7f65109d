package boundary

import (
	"iter"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// Bindings for gopher-lua, written by hand and for speed: each pointer has one userdata,
// and each method one function.

// gopherPrelude gives next and pairs the __pairs that Lua 5.1 lacks.
const gopherPrelude = `
local rawnext, rawpairs = next, pairs
function next(t, k)
  local key, x = (type(t) == "userdata" and getmetatable(t).__next or rawnext)(t, k)
  return key, x
end
function pairs(t) if type(t) == "userdata" then return getmetatable(t).__pairs(t) end return rawpairs(t) end
`

type gopher struct {
	*lua.LState
	proxies                                          map[any]lua.LValue
	entity, vec, time, team, disc, parts, stats, bag *lua.LTable
}

func (g *gopher) wrap(x any, meta *lua.LTable) lua.LValue {
	u := g.NewUserData()
	u.Value, u.Metatable = x, meta
	return u
}

func (g *gopher) proxy(pointer any, meta *lua.LTable) lua.LValue {
	u, ok := g.proxies[pointer]
	if !ok {
		u = g.wrap(pointer, meta)
		g.proxies[pointer] = u
	}
	return u
}

func arg[T any](g *gopher, i int) T { return g.CheckUserData(i).Value.(T) }

func (g *gopher) number(i int) float64 { return float64(g.CheckNumber(i)) }

// function makes a Lua function of one with a single result, which may be nil for none.
func (g *gopher) function(f func() lua.LValue) *lua.LFunction {
	return g.NewFunction(func(l *lua.LState) int {
		if v := f(); v != nil {
			l.Push(v)
			return 1
		}
		return 0
	})
}

func (g *gopher) metatable(events map[string]func() lua.LValue) *lua.LTable {
	meta := g.NewTable()
	for name, f := range events {
		meta.RawSetString(name, g.function(f))
	}
	return meta
}

func (g *gopher) iterator(seq iter.Seq[*Entity]) lua.LValue {
	next, _ := iter.Pull(seq) // the loop runs to its end
	return g.function(func() lua.LValue {
		if e, ok := next(); ok {
			return g.proxy(e, g.entity)
		}
		return lua.LNil
	})
}

func gopherPass(source string) func() float64 {
	w, g := newWorld(), &gopher{LState: lua.NewState(), proxies: map[any]lua.LValue{}}
	g.bindEntity()
	g.bindValues()
	g.bindMaps()
	list := g.CreateTable(len(w), 0)
	for _, e := range w {
		list.Append(g.proxy(e, g.entity))
	}
	g.SetGlobal("entities", list)
	g.SetGlobal("lerp", g.function(func() lua.LValue { return lua.LNumber(lerp(g.number(1), g.number(2), g.number(3))) }))
	g.SetGlobal("all", g.function(func() lua.LValue { return g.iterator(w.All()) }))
	check(g.DoString(gopherPrelude + source))
	pass := g.Get(-1)
	return func() float64 {
		check(g.CallByParam(lua.P{Fn: pass, NRet: 1, Protect: true}, lua.LNumber(dt)))
		defer g.Pop(1)
		return g.number(g.GetTop())
	}
}

func (g *gopher) bindEntity() {
	move := g.function(func() lua.LValue { arg[*Entity](g, 1).Move(g.number(2), g.number(3)); return nil })
	is := g.function(func() lua.LValue { return lua.LBool(arg[*Entity](g, 1).Is(g.CheckString(2))) })
	around := g.function(func() lua.LValue { return g.iterator(arg[*Entity](g, 1).Around()) })
	near := g.function(func() lua.LValue {
		found := arg[*Entity](g, 1).Near()
		list := g.CreateTable(len(found), 0)
		for _, e := range found {
			list.Append(g.proxy(e, g.entity))
		}
		return list
	})
	index := func() lua.LValue {
		switch e := arg[*Entity](g, 1); g.CheckString(2) {
		case "x":
			return lua.LNumber(e.X)
		case "y":
			return lua.LNumber(e.Y)
		case "pos":
			return g.wrap(e.Pos, g.vec)
		case "vel":
			return g.wrap(e.Vel, g.vec)
		case "kind":
			return lua.LString(e.Kind)
		case "state":
			return lua.LString(e.State)
		case "born":
			return g.wrap(e.Born, g.time)
		case "seen":
			return g.wrap(e.Seen, g.time)
		case "team":
			return g.proxy(e.Team, g.team)
		case "target":
			return g.proxy(e.Target, g.entity)
		case "shape":
			return g.proxy(e.Shape, g.disc)
		case "parts":
			return g.wrap(e.Parts, g.parts)
		case "stats":
			return g.wrap(e.Stats, g.stats)
		case "bag":
			return g.wrap(e.Bag, g.bag)
		case "Move":
			return move
		case "Is":
			return is
		case "Near":
			return near
		case "Around":
			return around
		}
		return lua.LNil
	}
	newIndex := func() lua.LValue {
		switch e := arg[*Entity](g, 1); g.CheckString(2) {
		case "x":
			e.X = g.number(3)
		case "y":
			e.Y = g.number(3)
		case "pos":
			if t, ok := g.Get(3).(*lua.LTable); ok {
				e.Pos = Vec{float64(lua.LVAsNumber(t.RawGetString("x"))), float64(lua.LVAsNumber(t.RawGetString("y")))}
			} else {
				e.Pos = arg[Vec](g, 3)
			}
		case "state":
			e.State = g.CheckString(3)
		case "target":
			e.Target = arg[*Entity](g, 3)
		}
		return nil
	}
	g.entity = g.metatable(map[string]func() lua.LValue{"__index": index, "__newindex": newIndex})
	g.team = g.metatable(map[string]func() lua.LValue{"__index": func() lua.LValue {
		if g.CheckString(2) == "bonus" {
			return lua.LNumber(arg[*Team](g, 1).Bonus)
		}
		return lua.LNil
	}})
	g.disc = g.metatable(map[string]func() lua.LValue{"__index": func() lua.LValue {
		if g.CheckString(2) == "radius" {
			return lua.LNumber(arg[*Disc](g, 1).Radius)
		}
		return lua.LNil
	}})
}

func (g *gopher) bindValues() {
	add := func() lua.LValue { return g.wrap(arg[Vec](g, 1).Add(arg[Vec](g, 2)), g.vec) }
	scale := func() lua.LValue { return g.wrap(arg[Vec](g, 1).Scale(g.number(2)), g.vec) }
	addMethod, scaleMethod := g.function(add), g.function(scale)
	g.vec = g.metatable(map[string]func() lua.LValue{"__add": add, "__mul": scale, "__index": func() lua.LValue {
		switch v := arg[Vec](g, 1); g.CheckString(2) {
		case "x":
			return lua.LNumber(v.X)
		case "y":
			return lua.LNumber(v.Y)
		case "Add":
			return addMethod
		case "Scale":
			return scaleMethod
		}
		return lua.LNil
	}})
	g.vec.RawSetString("__next", g.NewFunction(func(l *lua.LState) int {
		switch v := arg[Vec](g, 1); l.OptString(2, "") {
		case "":
			l.Push(lua.LString("x"))
			l.Push(lua.LNumber(v.X))
		case "x":
			l.Push(lua.LString("y"))
			l.Push(lua.LNumber(v.Y))
		default:
			l.Push(lua.LNil)
			return 1
		}
		return 2
	}))
	g.time = g.metatable(map[string]func() lua.LValue{
		"__lt":  func() lua.LValue { return lua.LBool(arg[time.Time](g, 1).Before(arg[time.Time](g, 2))) },
		"__sub": func() lua.LValue { return lua.LNumber(arg[time.Time](g, 1).Sub(arg[time.Time](g, 2)).Seconds()) },
	})
}

func (g *gopher) bindMaps() {
	g.parts = g.metatable(map[string]func() lua.LValue{"__index": func() lua.LValue {
		switch x := arg[map[string]any](g, 1)[g.CheckString(2)].(type) {
		case int:
			return lua.LNumber(x)
		case float64:
			return lua.LNumber(x)
		case string:
			return lua.LString(x)
		case map[string]any:
			return g.wrap(x, g.parts)
		}
		return lua.LNil
	}})
	g.stats = g.metatable(map[string]func() lua.LValue{
		"__index":    func() lua.LValue { return lua.LNumber(arg[map[string]float64](g, 1)[g.CheckString(2)]) },
		"__newindex": func() lua.LValue { arg[map[string]float64](g, 1)[g.CheckString(2)] = g.number(3); return nil },
		"__pairs": func() lua.LValue {
			m := arg[map[string]float64](g, 1)
			keys := make([]string, 0, len(m))
			for key := range m {
				keys = append(keys, key)
			}
			return g.NewFunction(func(l *lua.LState) int {
				if len(keys) == 0 {
					return 0
				}
				l.Push(lua.LString(keys[0]))
				l.Push(lua.LNumber(m[keys[0]]))
				keys = keys[1:]
				return 2
			})
		},
	})
	g.bag = g.metatable(map[string]func() lua.LValue{
		"__index":    func() lua.LValue { return lua.LNumber(arg[map[int]int](g, 1)[g.CheckInt(2)]) },
		"__newindex": func() lua.LValue { arg[map[int]int](g, 1)[g.CheckInt(2)] = g.CheckInt(3); return nil },
	})
}
