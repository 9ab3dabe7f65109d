package difftest

import (
	"fmt"
	"reflect"
	"runtime"
	"testing"

	"github.com/tycho-lua/tycho/ffi"
)

type vec2 struct{ X, Y float64 }

type particle struct {
	Pos, Vel vec2
	Small    int8
	Port     uint16
	Ticks    int32
	Big      uint64
	Weight   float32
	Alive    bool
	Name     string
	Next     *particle
	Slots    [3]int
}

func (p particle) Speed() float64 { return p.Vel.X + p.Vel.Y }

type swarm struct {
	Inline  []particle
	Pointed []*particle
}

func newSwarm() *swarm {
	s := new(swarm)
	for i := range 20 {
		p := particle{Vel: vec2{float64(i), 0.5}, Small: -3, Name: "particle"[:i%9], Next: &particle{Port: uint16(i)}}
		s.Inline, s.Pointed = append(s.Inline, p), append(s.Pointed, &p)
	}
	return s
}

func TestGoValuesAgreeInEveryMode(t *testing.T) {
	const src = `
local sum, escaped = 0, {}
local function update(p, frame)
  p.Pos.X = p.Pos.X + p.Vel.X * 0.25
  p.Pos.Y = frame
  p.Small, p.Port, p.Ticks, p.Big = -frame % 100 - 100, frame * 2.0, p.Ticks - 7, frame
  p.Weight, p.Alive = frame / 3, not p.Alive
  p.Slots[frame % 3 + 1] = p.Small + #p.Slots
  sum = sum + p.Small + p.Ticks + p.Weight + #p.Name + p.Next.Port + p:Speed() + (p.Slots[frame % 5] or 0)
  if frame % 50 == 0 then escaped[p.Pos] = (escaped[p.Pos] or 0) + 1 end
end
for frame = 1, 200 do
  for i = 1, #world.Inline do update(world.Inline[i], frame) end
  for _, p in ipairs(world.Pointed) do update(p, frame) end
  local first = world.Inline[1]
  sum = sum + (first == world.Inline[1] and 1 or 0)
  if frame == 120 then grow(); first.Ticks = 0 end
  if frame > 180 then print(pcall(function() first.Small = frame - 60 end)) end
end
local keys = 0
for _ in pairs(escaped) do keys = keys + 1 end
print(sum, keys)`
	run := func(m Mode) (Result, *swarm) {
		world := newSwarm()
		grow := func() {
			world.Inline = append(world.Inline[:20:20], particle{Next: new(particle)})
			world.Pointed[3] = &particle{Next: new(particle)}
		}
		return m.Run("swarm.lua", src, map[string]any{"world": ffi.Ref(world), "grow": grow}), world
	}
	want, wantWorld := run(Off)
	if want.Err != nil {
		t.Fatal(want.Err)
	}
	for _, m := range []Mode{Eager, Warm, Cramped, StressDeopt, StressGC} {
		got, world := run(m)
		if got.Err != nil || got.Output != want.Output || got.State.Steps != want.State.Steps || !reflect.DeepEqual(world, wantWorld) {
			t.Errorf("%s: error %v, %d steps, printed\n%swant %d steps and\n%s", m.Name, got.Err, got.State.Steps, got.Output, want.State.Steps, want.Output)
		}
		if got.JIT.Unavailable == nil && got.State.NativeSteps == 0 {
			t.Errorf("%s: no machine code ran", m.Name)
		}
	}
}

func TestLoopOverGoSliceAllocatesNothing(t *testing.T) {
	const src = `
for frame = 1, 2000 do
  for i = 1, #items do
    local p = items[i]
    p.Pos.X = p.Pos.X + p.Vel.X
  end
end`
	world := newSwarm()
	got := Warm.Run("move.lua", src, map[string]any{"items": ffi.Ref(&world.Inline)})
	if got.Err != nil || world.Inline[3].Pos.X != 6000 {
		t.Fatalf("error %v, position %v, want 6000", got.Err, world.Inline[3].Pos.X)
	}
	// Interpreted, the views take 10 MB.
	if got.JIT.Unavailable == nil && got.State.AllocatedBytes > 100<<10 {
		t.Errorf("allocated %d bytes, want only those of warming up", got.State.AllocatedBytes)
	}
}

func TestConstantsInGoDataOutlastTheirProgram(t *testing.T) {
	var world []*swarm
	for i := range 3 {
		world = append(world, newSwarm())
		src := fmt.Sprintf(`for frame = 1, 300 do for _, p in ipairs(list) do if frame %% 2 == 0 then p.Name = "even %d" else p.Name = "odd" end end end`, i)
		if got := Warm.Run("names.lua", src, map[string]any{"list": ffi.Ref(&world[i].Pointed)}); got.Err != nil || got.JIT.Unavailable == nil && got.State.NativeSteps == 0 {
			t.Fatalf("error %v, %d steps in machine code", got.Err, got.State.NativeSteps)
		}
		runtime.GC()
		runtime.GC()
	}
	for i, w := range world {
		if got := w.Pointed[7].Name; got != fmt.Sprint("even ", i) {
			t.Errorf("program %d left %q", i, got)
		}
	}
}
