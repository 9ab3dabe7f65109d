package difftest

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
)

type vec struct{ X, Y float64 }

func (v vec) Add(w vec) vec       { return vec{v.X + w.X, v.Y + w.Y} }
func (v vec) Scale(k float64) vec { return vec{v.X * k, v.Y * k} }
func (v *vec) Flip()              { v.X, v.Y = v.Y, v.X }

var vecOperators = []ffi.TypeSpec{ffi.Type[vec](map[string]any{
	"__add": vec.Add, "__mul": vec.Scale, "__unm": func(v vec) vec { return v.Scale(-1) },
	"__div": func(k float64, v vec) float64 { return k / v.X }, "__lt": func(v, w vec) bool { return v.X < w.X },
})}

type unit struct {
	Pos, Vel vec
	HP       int
	Kind     string
	Born     time.Time
}

func (u *unit) Move(dx, dy float64) { u.Pos = u.Pos.Add(vec{dx, dy}) }
func (u *unit) Is(kind string) bool { return u.Kind == kind }
func (u *unit) Try(int) error       { return nil }
func (u *unit) Self() *unit         { return u }
func (u unit) Health() int          { return u.HP }

type army struct {
	Units    []unit
	Path     []vec
	Marks    map[string]vec
	Mixed    mixed
	Labelled labelled
	kept     []*vec
}

func newArmy() *army {
	a := &army{Path: make([]vec, 3), Marks: map[string]vec{"a": {1, 2}}, Mixed: mix(5), Labelled: labelled{"home", vec{3, 4}}}
	for i := range 4 {
		a.Units = append(a.Units, unit{Vel: vec{float64(i), 1}, HP: i, Kind: [...]string{"orc", "elf"}[i%2], Born: instant(i)})
	}
	return a
}

func (a *army) Grow()                      { a.Units = append(slices.Clip(a.Units), unit{Kind: "new"}) }
func (a *army) All() iter.Seq2[int, *unit] { return slices.All(a.Near(len(a.Units))) }
func (a *army) Steps() []vec               { return a.Path }

func (a *army) Find(i int) (*unit, bool) {
	if i%40 == 0 {
		return nil, false
	}
	return &a.Units[i%4], true
}

func (a *army) Near(n int) (found []*unit) {
	for i := range n {
		found = append(found, &a.Units[i])
	}
	return found
}

func (a *army) Keep(v *vec) { a.kept = append(a.kept, v) }

func (a *army) globals() map[string]any {
	var hook func(context.Context, *unit) error
	return map[string]any{
		"world": ffi.Ref(a), "ro": a, "mix": mix, "instant": instant, "gc": runtime.GC,
		"vec":   func(x, y float64) vec { return vec{x, y} },
		"nudge": func(v *vec) { v.X++ },
		"huge":  func(i int) uint64 { return uint64(i) << 57 },
		"spawn": func(i int) *unit { return &unit{HP: i, Kind: fmt.Sprint("new", i), Born: instant(i)} },
		"squad": func(i int) []*unit { return slices.Repeat([]*unit{{HP: i, Kind: fmt.Sprint("new", i)}}, i%3) },
		"marks": func(i int) []vec { return make([]vec, i%3) },
		"count": func(n int) iter.Seq[float64] { return slices.Values(make([]float64, n)) },
		"call":  func(f func()) { f() },
		"wait":  func(i int) ffi.Yield { return ffi.Yield{Value: i} },
		"check": func(_ context.Context, i int) (int, error) { return i, map[int]error{70: errors.New("seventy")}[i] },
		"parse": func(i int, u *unit) (*unit, string, error) {
			if u.HP++; i%9 == 0 {
				return nil, "", &api.Error{Value: map[string]int{"code": i}}
			}
			return u, u.Kind, map[int]error{70: errors.New("seventy")}[i]
		},
		"epoch": epoch,
		// visit calls back only late, by when machine code takes it for a leaf.
		"hook": func(f func(context.Context, *unit) error) { hook = f },
		"visit": func(ctx context.Context, u *unit, name string, i int) (*unit, string, vec) {
			if i > 60 && i%4 == 0 && hook(ctx, u) != nil {
				panic("the hook has failed")
			}
			return u, name, u.Pos
		},
		"crash": func(i int) int { return 100 / (i - 70) },
	}
}

var started = time.Now()

// epoch returns times with and without a monotonic reading, some of which are too far apart for a Duration.
func epoch(i int) time.Time {
	return [...]time.Time{
		started, started.Add(1), started.Round(0), started.Add(-time.Hour - 7), started.Round(0).Add(-1).UTC(), started.Truncate(time.Second),
		{}, started.Round(0).Add(math.MaxInt64), started.Round(0).Add(math.MaxInt64 - 2*time.Second), time.Unix(math.MaxInt64-62135596800, 5),
	}[i%10]
}

// callCases are bodies of a function of i, which is called 100 times. What it returns is printed.
var callCases = map[string]string{
	"methods": `local u = world.Units[i % 4 + 1] local before = u.Pos.X u:Move(0.5, i)
		return u.Pos.X - before, u:Is("orc"), u:Is(u.Kind), u:Is("e" .. (i % 2 == 0 and "lf" or i)), u:Self() == u, u:Health()`,
	"vectors": `local u = world.Units[i % 4 + 1] u.Pos = u.Pos:Add(u.Vel:Scale(i)) u.Pos = u.Pos + -u.Vel * 0.5
		return u.Pos.X, 8 / vec(2, i), u.Pos < u.Vel, type(u.Pos + u.Vel)`,
	"sum in a loop": `local sum = vec(0, 0) for k = 1, i % 5 do sum = k == 3 and -sum or sum + world.Units[k].Vel end return sum.X, sum.Y`,
	"old value":     `local u = world.Units[1] local old = u.Pos u.Pos = old + vec(1, 1) old.Y = -1 return old.X, u.Pos.X, u.Pos.Y, old == u.Pos`,
	"old value read": `local u = world.Units[i % 2 + 1] if i % 10 == 0 then held = u.Pos end local old = u.Pos u.Pos = old + u.Vel
		if i % 20 == 0 then held.Y = -i end local d = u.Pos + -old if i % 15 == 0 then u.Vel = old old.X = 3 end return d.X, old.Y, old == held, u.Vel.X`,
	"old value of self": `step = step or function(u) local p, v = u.Pos, u.Vel u.Vel = v * 0.5 u:Move(0, 1) u.Pos = p + v return p.Y, v.Y, p end
		local y, speed, p = select(2, pcall(step, world.Units[2])) return y, speed, p.X`,
	"old value elsewhere": `local u = world.Units[i % 2 + 1] if i % 10 == 0 then held = u.Pos end
		local other = world.Units[i % 3 + 1].Pos u.Pos = vec(i, i) return held and held.X, other.X`,
	"items":        `local path, first = world.Path, world.Path[1] path[i % 3 + 1] = vec(i, 1) return first.X, path[1].X`,
	"stored twice": `zero = zero or vec(0, 1) local u = world.Units[1] u.Pos = zero u.Pos.X = i u.Vel = u.Pos u.Pos = {X = 1} return zero.X, u.Vel.X`,
	"identity": `local v, t = vec(i, 1), {} local w = v t[v] = 1 last = v
		return t[w], rawequal(v, w), rawequal(v, vec(i, 1)), v == vec(i, 1), last.X`,
	"pointer to a copy": `local v = vec(i, 1) nudge(v) world:Keep(v) return v.X, (v + v).X`,
	"copy is read-only": `local v = vec(1, 2) if i > 90 then v.X = 2 elseif i > 80 then v:Flip() elseif i > 70 then return v.Z end return v.Y`,
	"read-only view":    `local u = (i < 60 and world or ro).Units[1] local move = world.Units[1].Move if i % 2 == 0 then move(u, 1, 1) else u:Move(1, 1) end`,
	"read-only store":   `(i < 60 and world or ro).Units[1].Pos = vec(i, i)`,
	"wrong self":        `local u = world.Units[1] return u.Is(i < 60 and u or i < 70 and u.Pos or nil, "orc")`,
	"value in a map":    `local v = world.Marks.a v:Flip() nudge(v) return v:Scale(2).X, ro.Marks.a.X`,
	"narrow fields":     `local m = mix(i) world.Mixed = m return m.On, m.Small, m.Share, m.Port, m.Big, world.Mixed.Share`,
	"times": `local a, b = world.Units[i % 4 + 1].Born, instant(i) world.Units[2].Born = b + 0.5 if i % 25 == 0 then gc() end
		return a < b, a >= b, b - a, tostring(b - 60), b:Zone(), a:Zone(), a == b, ({[a] = 1})[a + 0]`,
	"growth": `for k, u in ipairs(world.Units) do if k == 2 and i % 20 == 0 then world:Grow() end u:Move(1, 0) u.HP = u.HP + 1 u.Vel = u.Vel * 1.5 end
		return #world.Units, world.Units[2].HP`,
	"pointer result": `local u, ok = world:Find(i) if u then u.HP = u.HP + 1 u.Pos = u.Pos + u.Vel end return ok, u and u.Pos.X, u == world.Units[1]`,
	"new pointers": `local a = spawn(i) local kind, pos, b = a.Kind, spawn(i).Pos, spawn(i + 1) if i % 10 == 0 then gc() end
		kept = i % 3 == 0 and b or kept return a.HP, kind, pos.X, b.Kind, a == b, kept and kept.Kind`,
	"list result": `local sum, list = 0, world:Near(i % 5) for _, u in ipairs(list) do u:Move(1, 0) sum = sum + u.Pos.X end return sum, #list, list[5]`,
	"own list": `local list, same = squad(i), {} same[list] = true local first = list[1] if i % 10 == 0 then gc() end
		if i > 50 then table.insert(list, 1, 5) list[#list + 1] = 6 end return #list, same[list], first and first.Kind, list[1] == first`,
	"sorted list": `local list = world:Near(4) if i % 7 == 0 then table.sort(list, function(a, b) return a.HP > b.HP end) list[2] = list[1] end
		return list[1].HP, list[2].HP, world.Units[1].HP`,
	"list of structs": `local path, mine = world:Steps(), marks(i) path[1].X = i path[2] = vec(i, 0) if i % 9 == 0 then mine[1] = 1 end
		return world.Path[1].X, path[2].X, path == world:Steps(), #mine, type(mine[1])`,
	"iterators": `local sum, last = 0 for k, u in world:All() do u.HP = u.HP + k last = u if k == i % 6 then break end end
		for x in count(i % 4) do sum = sum + x + 1 end return sum, last.HP, count(0)()`,
	"callback moves": `local u = world.Units[1] local v = u.Vel + u.Pos call(function() table.insert(world.Units, table.remove(world.Units, 1)) end) u:Move(1, 1) return u.Kind, v.X`,
	"yield":          `return coroutine.wrap(function() local v = vec(i, 2) wait(i) return v.X end)()`,
	"error":          `local v = vec(i, 2) return check(i), v.X`,
	"error of a leaf": `local u, v, seen = world.Units[i % 4 + 1]:Self(), vec(i, 2), {n = 0}
		local ok, e, kind = xpcall(function() local w, kind = parse(i, u) return w.HP + seen.n, kind end, function(e)
			seen.n = seen.n + 1 table.insert(world.Units, table.remove(world.Units, 1)) return type(e) == "table" and e.code or e end)
		return ok, e, kind, u.HP, u.Kind, v.X, seen.n, parse(i + 1, u) == u`,
	"leaf that calls back": `if i == 1 then seen = {n = 0}
			hook(function(u) seen.n = seen.n + u.HP table.insert(world.Units, table.remove(world.Units, 1)) end) end
		local u, v, before = world.Units[i % 4 + 1], vec(i, 2), seen.n
		local w, name, pos = visit(u, "n" .. i, i) u.HP = u.HP + 1 return w.Kind, name, pos.X, u.Kind, v.X, seen.n - before`,
	"two times": `local a, b = epoch(i // 10), epoch(i % 10)
		return a < b, a <= b, a == b, a:After(b), a:Before(b), a:Equal(b), ("%a %a"):format(a - b, b:Sub(a))`,
	"error in a result": `local v = vec(i, 2) local ok, x = pcall(function() return huge(i) + 1 end) return ok, x, v.X`,
}

func runCallCase(m Mode, body string) (Result, *army) {
	a := newArmy()
	m.Types = vecOperators
	return m.Run("calls.lua", "local function f(i) "+body+" end\nfor i = 1, 100 do print(pcall(f, i)) end", a.globals()), a
}

func firstDifference(got, want string) string {
	x, y := strings.Split(got, "\n"), strings.Split(want, "\n")
	for i := range min(len(x), len(y)) {
		if x[i] != y[i] {
			return fmt.Sprintf("line %d is\n%s\nwant\n%s", i+1, x[i], y[i])
		}
	}
	return fmt.Sprintf("%d lines for %d", len(x), len(y))
}

func TestCallsOfGoAgreeInEveryMode(t *testing.T) {
	collectConstantly(t)
	for name, body := range callCases {
		t.Run(name, func(t *testing.T) {
			want, wantArmy := runCallCase(Off, body)
			if want.Err != nil || !strings.HasPrefix(want.Output, "true") {
				t.Fatalf("interpreted: error %v, printed %.300s", want.Err, want.Output)
			}
			for _, m := range []Mode{Eager, Warm, Cramped, StressDeopt, StressGC} {
				got, gotArmy := runCallCase(m, body)
				if got.Err != nil || got.Output != want.Output || got.State.Steps != want.State.Steps {
					t.Fatalf("%s: error %v, %d steps for %d, %s", m.Name, got.Err, got.State.Steps, want.State.Steps, firstDifference(got.Output, want.Output))
				} else if !reflect.DeepEqual(gotArmy, wantArmy) {
					t.Fatalf("%s: the host has\n%v\nwant\n%v", m.Name, gotArmy, wantArmy)
				}
				got.RequireNative(t)
			}
		})
	}
}

func TestPanicInALeafHasTheSameTraceback(t *testing.T) {
	var tracebacks []string
	for _, m := range []Mode{Off, Warm} {
		got, _ := runCallCase(m, `local v = vec(i, 1) return crash(i) + v.X`)
		var failure *api.Error
		if !errors.As(got.Err, &failure) || !errors.As(got.Err, new(*api.Panic)) {
			t.Fatalf("%s: got %v, want a panic", m.Name, got.Err)
		} else if tracebacks = append(tracebacks, failure.Traceback); m.Name == Warm.Name {
			got.RequireNative(t)
		}
	}
	if tracebacks[0] != tracebacks[1] || !strings.Contains(tracebacks[0], "crash") {
		t.Errorf("interpreted:\n%s\ncompiled:\n%s", tracebacks[0], tracebacks[1])
	}
}

func TestCallsOfGoAllocateNothing(t *testing.T) {
	const src = `
local names = {"o" .. "rc", ("elf"):rep(9)}
return function()
  for i = 1, 1000 do
    local u = world.Units[i % 4 + 1]
    u:Move(1, i)
    local ok = u:Is("orc") or u:Is(names[i % 2 + 1]) or u:Self().Born + 1 < world.Units[1].Born
    sum = (vec(i, 1) + u.Vel * 2).X + mix(i).Share
    if compiled then local p = u.Pos u.Pos = p + u.Vel sum = p.X end
    u:Try(i)
  end
end`
	if !registersAreKnown() {
		t.Skip("functions are called by reflection here")
	}
	for _, m := range []Mode{Off, Warm} {
		m.Types = vecOperators
		eng, globals := m.Engine(), newArmy().globals()
		globals["compiled"] = m.Name == Warm.Name && eng.Stats().Unavailable == nil
		st := must(eng.NewState(tycho.Config{Globals: globals}))
		pass := must(ffi.As[func(context.Context) error](must(st.Run(t.Context(), must(eng.Compile("calls.lua", []byte(src)))))[0]))
		run := func() {
			if err := pass(t.Context()); err != nil {
				t.Fatal(err)
			}
		}
		// Some passes are compiled, and the State's collector makes a few.
		n := math.Inf(1)
		for range 15 {
			n = min(n, testing.AllocsPerRun(1, run))
		}
		if n > 20 {
			t.Errorf("%s: %v allocations for 1,000 rounds", m.Name, n)
		}
	}
}

func registersAreKnown() bool { return goabi.Classify(reflect.TypeFor[func()]()) != nil }

func must[T any](x T, err error) T {
	if err != nil {
		panic(err)
	}
	return x
}
