package embedding

import (
	"context"

	"github.com/dop251/goja"
	lua "github.com/yuin/gopher-lua"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

// tychoFunction runs src, which returns a function.
func tychoFunction(src string, globals map[string]any) api.Value {
	eng, prog := compile(src)
	return must(must(eng.NewState(tycho.Config{Globals: globals})).Run(ctx, prog))[0]
}

//go:noinline
func add(a, b int) int { return a + b }

func luaCallsGo() job {
	const src = "return function(n) local add, sum = add, 0 for i = 1, n do sum = add(sum, 1) end return sum end"
	with := func(f any) func() func(int) {
		return func() func(int) {
			loop := must(ffi.AsFunc1[int, int](tychoFunction(src, map[string]any{"add": f})))
			return func(n int) { expect(must(loop(ctx, n)), n) }
		}
	}
	return job{"Lua calls Go", []contender{
		{ours, with(add)},
		{"tycho, Values", with(func(args []api.Value) (api.Value, error) {
			a, _ := args[0].Int()
			b, _ := args[1].Int()
			return api.Int(a + b), nil
		})},
		{"tycho, with an error", with(func(a, b int) (int, error) { return add(a, b), nil })},
		{"tycho, with a context", with(func(_ context.Context, a, b int) (int, error) { return add(a, b), nil })},
		{"gopher-lua", func() func(int) {
			l := lua.NewState()
			l.Register("add", func(l *lua.LState) int {
				l.Push(lua.LNumber(add(l.CheckInt(1), l.CheckInt(2))))
				return 1
			})
			loop := gopherFunction(l, src)
			return func(n int) { expect(gopherCall(l, loop, lua.LNumber(n)), lua.LValue(lua.LNumber(n))) }
		}},
		{"goja", func() func(int) {
			rt := goja.New()
			check(rt.Set("add", func(c goja.FunctionCall) goja.Value {
				return rt.ToValue(c.Argument(0).ToInteger() + c.Argument(1).ToInteger())
			}))
			loop := gojaFunction(rt, "n => { let f = add, sum = 0; for (let i = 0; i < n; i++) sum = f(sum, 1); return sum }")
			return func(n int) { expect(must(loop(nil, rt.ToValue(n))).ToInteger(), int64(n)) }
		}},
		{"go", goAdds},
	}, []target{speed("gopher-lua", 8), noAllocation}}
}

func goAdds() func(int) {
	return func(n int) {
		for i := range n {
			expect(add(i, 1), i+1)
		}
	}
}

func goCallsLua() job {
	const src = "return function(a, b) return a + b end"
	with := func(convert func(api.Value) (func(context.Context, int, int) (int, error), error)) func() func(int) {
		return func() func(int) {
			f := must(convert(tychoFunction(src, nil)))
			return func(n int) {
				for i := range n {
					expect(must(f(ctx, i, 1)), i+1)
				}
			}
		}
	}
	return job{"Go calls Lua", []contender{
		{ours, with(ffi.As[func(context.Context, int, int) (int, error)])},
		{"tycho, AsFunc2", with(ffi.AsFunc2[int, int, int])},
		{"tycho, Function.Call", func() func(int) {
			f := must(ffi.As[api.Function](tychoFunction(src, nil)))
			return func(n int) {
				for i := range n {
					sum, _ := must(f.Call(ctx, i, 1))[0].Int()
					expect(sum, int64(i+1))
				}
			}
		}},
		{"gopher-lua", func() func(int) {
			l := lua.NewState()
			f := gopherFunction(l, src)
			return func(n int) {
				for i := range n {
					expect(gopherCall(l, f, lua.LNumber(i), lua.LNumber(1)).(lua.LNumber), lua.LNumber(i+1))
				}
			}
		}},
		{"goja", func() func(int) {
			rt := goja.New()
			f := gojaFunction(rt, "(a, b) => a + b")
			return func(n int) {
				for i := range n {
					expect(must(f(nil, rt.ToValue(i), rt.ToValue(1))).ToInteger(), int64(i+1))
				}
			}
		}},
		{"go", goAdds},
	}, []target{speed("gopher-lua", 3), noAllocation}}
}

// goCallsHandler passes one of many entities and a string, as a game does for an event.
func goCallsHandler() job {
	const src = `return function(e, event, amount) return event == "hit" and e.X < amount end`
	entities := make([]Entity, 1000)
	return job{"Go calls Lua with a pointer and a string", []contender{
		{ours, func() func(int) {
			f := must(ffi.As[func(context.Context, *Entity, string, float64) (bool, error)](tychoFunction(src, nil)))
			return func(n int) {
				for i := range n {
					expect(must(f(ctx, &entities[i%len(entities)], "hit", 2.5)), true)
				}
			}
		}},
		{"gopher-lua", func() func(int) {
			l := lua.NewState()
			f, meta := gopherFunction(l, src), gopherEntityMetatable(l)
			return func(n int) {
				for i := range n {
					e := gopherProxy(l, &entities[i%len(entities)], meta)
					expect(gopherCall(l, f, e, lua.LString("hit"), lua.LNumber(2.5)), lua.LValue(lua.LTrue))
				}
			}
		}},
	}, []target{speed("gopher-lua", 3), noAllocation}}
}

// Entity is what a mod moves.
type Entity struct{ X, Y, VX, VY float64 }

// frames returns work that has update move 5,000 entities, and checks that it did.
func frames(prepare func(entities []Entity, pointers []*Entity) (update func(dt float64))) func() func(int) {
	return func() func(int) {
		entities, pointers := make([]Entity, 5000), make([]*Entity, 5000)
		for i := range entities {
			entities[i], pointers[i] = Entity{VX: 2, VY: 4}, &entities[i]
		}
		update, last := prepare(entities, pointers), pointers[len(pointers)-1]
		return func(n int) {
			last.X, last.Y = 0, 0
			for range n {
				update(0.5)
			}
			expect(*last, Entity{float64(n), float64(2 * n), 2, 4})
		}
	}
}

func entityUpdate() job {
	const src = `local entities = entities
		return function(dt)
			for i = 1, #entities do
				local e = entities[i]
				e.X = e.X + e.VX * dt
				e.Y = e.Y + e.VY * dt
			end
		end`
	through := func(ref any) func(float64) {
		update := must(ffi.As[func(context.Context, float64) error](tychoFunction(src, map[string]any{"entities": ref})))
		return func(dt float64) { check(update(ctx, dt)) }
	}
	return job{"update of 5,000 entities", []contender{
		{ours, frames(func(entities []Entity, _ []*Entity) func(float64) { return through(ffi.Ref(&entities)) })},
		{"tycho, pointers", frames(func(_ []Entity, pointers []*Entity) func(float64) { return through(ffi.Ref(&pointers)) })},
		{"gopher-lua", frames(gopherEntities(src))},
		{"goja", frames(func(_ []Entity, pointers []*Entity) func(float64) {
			rt := goja.New()
			update := gojaFunction(rt, "(all, dt) => { for (let i = 0; i < all.length; i++) { const e = all[i]; e.X += e.VX * dt; e.Y += e.VY * dt } }")
			all := rt.ToValue(pointers)
			return func(dt float64) { must(update(nil, all, rt.ToValue(dt))) }
		})},
		{"go", frames(func(entities []Entity, _ []*Entity) func(float64) {
			return func(dt float64) {
				for i := range entities {
					e := &entities[i]
					e.X += e.VX * dt
					e.Y += e.VY * dt
				}
			}
		})},
	}, []target{within("go", 5)}}
}

func gopherEntityMetatable(l *lua.LState) *lua.LTable {
	field := func(l *lua.LState) *float64 {
		switch e := l.CheckUserData(1).Value.(*Entity); l.CheckString(2) {
		case "X":
			return &e.X
		case "Y":
			return &e.Y
		case "VX":
			return &e.VX
		default:
			return &e.VY
		}
	}
	return l.SetFuncs(l.NewTable(), map[string]lua.LGFunction{
		"__index":    func(l *lua.LState) int { l.Push(lua.LNumber(*field(l))); return 1 },
		"__newindex": func(l *lua.LState) int { *field(l) = float64(l.CheckNumber(3)); return 0 },
	})
}

func gopherEntities(src string) func([]Entity, []*Entity) func(float64) {
	return func(_ []Entity, pointers []*Entity) func(float64) {
		l := lua.NewState()
		list, meta := l.NewTable(), gopherEntityMetatable(l)
		for _, e := range pointers {
			list.Append(gopherProxy(l, e, meta))
		}
		l.SetGlobal("entities", list)
		update := gopherFunction(l, src)
		return func(dt float64) { gopherCall(l, update, lua.LNumber(dt)) }
	}
}

func newState() job {
	repeat := func(f func()) func(int) {
		return func(n int) {
			for range n {
				f()
			}
		}
	}
	return job{"new state with the default libraries", []contender{
		{ours, func() func(int) {
			eng := tycho.New(tycho.Options{})
			return repeat(func() { must(eng.NewState(tycho.Config{})) })
		}},
		{"tycho, with Close", func() func(int) {
			eng := tycho.New(tycho.Options{})
			return repeat(func() { check(must(eng.NewState(tycho.Config{})).Close(ctx)) })
		}},
		{"gopher-lua", func() func(int) { return repeat(func() { lua.NewState().Close() }) }},
	}, []target{speed("gopher-lua", 20), size(8 << 10)}}
}

// coroutines keeps each alive in a new State, so that the bytes allocated are the bytes held.
func coroutines() job {
	const src = `return function(n)
		local all = {}
		local function body(x) return x + coroutine.yield(x) end
		for i = 1, n do
			all[i] = coroutine.create(body)
			coroutine.resume(all[i], i)
		end
		return #all
	end`
	return job{"suspended coroutine", []contender{
		{ours, func() func(int) {
			eng, prog := compile(src)
			return func(n int) {
				// A large heap is mapped outside Go's, where its bytes would go uncounted.
				const perState = 6000
				for ; n > 0; n -= perState {
					st, batch := must(eng.NewState(tycho.Config{})), min(n, perState)
					expect(must(must(ffi.AsFunc1[int, int](must(st.Run(ctx, prog))[0]))(ctx, batch)), batch)
				}
			}
		}},
		{"gopher-lua", func() func(int) {
			return func(n int) {
				l := lua.NewState()
				expect(gopherCall(l, gopherFunction(l, src), lua.LNumber(n)), lua.LValue(lua.LNumber(n)))
			}
		}},
	}, []target{size(1 << 10)}}
}
