package difftest

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tycho-lua/tycho/api"
)

// collectConstantly runs Go's collector until the test ends.
func collectConstantly(t *testing.T) {
	var stop atomic.Bool
	t.Cleanup(func() { stop.Store(true) })
	go func() {
		for !stop.Load() {
			runtime.GC()
			time.Sleep(2 * time.Millisecond)
		}
	}()
}

type mixed struct {
	On    bool
	Small int8
	Share float32
	Port  uint16
	Big   uint64
}

type labelled struct {
	Label string
	At    vec
}

// A goType has Lua expressions in i that convert to a type, others that may not, and values of it.
type goType struct {
	typ         reflect.Type
	usual, rare []string
	value       func(i int) any
}

func goTypeOf[T any](usual, rare string, value func(i int) T) goType {
	return goType{reflect.TypeFor[T](), strings.Split(usual, ";"), strings.Split(rare+";nil;{};true;'text';world.Units[1]", ";"),
		func(i int) any { return value(i) }}
}

func integer[T int | int8 | int16 | int32 | uint8 | uint16 | uint32 | uint64]() goType {
	return goTypeOf("i;i // 2.0;7", "-i;127;128;-128;-129;255;256;65535;65536;1 << 31;-(1 << 31);1 << 32;0.5;2^63;-2^63;0/0",
		func(i int) T { return T(uint64(i) * 0x9e3779b97f4a7c15 >> (i % 7)) })
}

var goTypes = []goType{
	integer[int](), integer[int8](), integer[int16](), integer[int32](), integer[uint8](), integer[uint16](), integer[uint32](), integer[uint64](),
	goTypeOf("i % 2 == 0;true", "0", func(i int) bool { return i%3 == 0 }),
	goTypeOf("i / 3;i;1", "(1 << 53) + 1;1 << 60;1/0", func(i int) float64 { return float64(i) / 7 }),
	goTypeOf("i / 3;i;-0.1", "1e39;1/0;-1/0;0/0;3.4028235e38;1e-50", func(i int) float32 { return float32(i) / 7 }),
	goTypeOf("i / 7;i;-i / 1024;i * 0.5e-9", "'1m';1e10;1 << 40;9223372036;0/0", func(i int) time.Duration { return time.Duration(i-20) * 987654321 }),
	goTypeOf("'orc';'n' .. i;world.Units[1].Kind", "'';('x'):rep(1025);5", func(i int) string { return strings.Repeat("é", i%4) }),
	goTypeOf("'raw' .. i", "5", func(i int) []byte { return []byte{byte('a' + i%9)} }),
	goTypeOf("world.Units[i % 4 + 1].Pos;ro.Units[2].Vel;vec(i, 2);world.Marks.a", "{X = 1};{Z = 1};world.Units[1].Born", func(i int) vec { return vec{float64(i), 0.5} }),
	goTypeOf("world.Mixed;mix(i)", "{Port = 1};{Port = -1}", mix),
	goTypeOf("world.Labelled", "{Label = 'l'}", func(i int) labelled { return labelled{fmt.Sprint(i), vec{1, 2}} }),
	goTypeOf("world.Units[i % 4 + 1].Born;world.Units[1].Born + i", "'2020-01-02T03:04:05Z'", instant),
	goTypeOf("world.Units[i % 4 + 1].Vel;ro.Units[1].Vel;i % 2 == 0 and world.Units[1].Vel or nil", "vec(i, 1);world.Marks.a", func(i int) *vec {
		return [...]*vec{nil, {float64(i), 1}, {2, 3}}[i%3]
	}),
	goTypeOf("{i, 2}", "{0.5}", func(i int) []int { return []int{i, 1, 2}[:i%4] }),
	goTypeOf("{a = i}", "{1}", func(i int) map[string]int { return map[string]int{"a": i} }),
	goTypeOf("i;'s';vec(1, i)", "0.5", func(i int) any { return [...]any{nil, i, "s", vec{1, 2}, &vec{3, 4}}[i%5] }),
}

func mix(i int) mixed {
	return mixed{i%2 == 0, int8(-i), float32(i) / 3, uint16(i * 999), uint64(i) << 50}
}

// instant returns a time whose Location, if it is a new one, nothing else keeps alive.
func instant(i int) time.Time {
	return time.Unix(int64(1e9+i), int64(i)).In([...]*time.Location{time.UTC, time.Local, time.FixedZone(fmt.Sprint("z", i), 60*i)}[i%3])
}

const signatureScript = `
local function show(v)
  if type(v) ~= "table" then return tostring(v) end
  local parts = {}
  for key, x in pairs(v) do parts[#parts + 1] = key .. "=" .. show(x) end
  return table.concat(parts, ",")
end
local function report(ok, ...)
  local list = table.pack(...)
  for i = 1, list.n do list[i] = show(list[i]) end
  print(ok, seen(), table.concat(list, " "))
end
local function call(i)
  %s
  return f(%s)
end
for i = 1, 60 do report(pcall(call, i)) end`

// A signatureCase is a random Go function and a script that calls it.
type signatureCase struct {
	in, out []goType
	canFail bool
	src     string
}

func newSignatureCase(seed uint64) (c signatureCase) {
	r := rand.New(rand.NewPCG(seed, 2))
	var locals, names []string
	for n := range r.IntN(5) {
		t, name := goTypes[r.IntN(len(goTypes))], fmt.Sprint("a", n)
		line := fmt.Sprintf("local %s = %s", name, t.usual[r.IntN(len(t.usual))])
		for range 4 {
			line += fmt.Sprintf(" if i == %d then %s = %s end", 20+r.IntN(40), name, t.rare[r.IntN(len(t.rare))])
		}
		c.in, locals, names = append(c.in, t), append(locals, line), append(names, name)
	}
	for range r.IntN(4) {
		c.out = append(c.out, goTypes[r.IntN(len(goTypes))])
	}
	c.canFail = r.IntN(5) == 0
	c.src = fmt.Sprintf(signatureScript, strings.Join(locals, " "), strings.Join(names, ", "))
	return c
}

// run calls the function with more parameters before and after its own, which it ignores.
func (c signatureCase) run(m Mode, before, after []reflect.Type) Result {
	var in, out []reflect.Type
	for _, t := range c.in {
		in = append(in, t.typ)
	}
	for _, t := range c.out {
		out = append(out, t.typ)
	}
	if c.canFail {
		out = append(out, reflect.TypeFor[error]())
	}
	var seen []any
	calls := 0
	f := reflect.MakeFunc(reflect.FuncOf(slices.Concat(before, in, after), out, false), func(args []reflect.Value) (results []reflect.Value) {
		for _, x := range args[len(before):][:len(in)] {
			seen = append(seen, x.Interface())
		}
		calls++
		for i, t := range out {
			x := reflect.New(t).Elem()
			if i == len(c.out) && calls%9 == 0 {
				x.Set(reflect.ValueOf(errors.New("failed")))
			} else if i < len(c.out) && c.out[i].value(calls) != nil {
				x.Set(reflect.ValueOf(c.out[i].value(calls)))
			}
			results = append(results, x)
		}
		return results
	})
	globals := newArmy().globals()
	globals["f"], globals["mix"] = f.Interface(), mix
	globals["seen"] = func() (text string) {
		for _, x := range seen {
			if p := reflect.ValueOf(x); p.Kind() == reflect.Pointer && !p.IsNil() {
				x = p.Elem().Interface()
				if u, ok := x.(unit); ok {
					x = u.Kind
				}
			}
			if f, ok := x.(float32); ok && math.IsNaN(float64(f)) {
				x = "nan"
			}
			text += fmt.Sprintf("%T %v;", x, x)
		}
		seen = nil
		return text
	}
	return m.Run("calls.lua", c.src, globals)
}

// The same function is called as a leaf, with a context, and by reflection, which it
// gets because three more api.Values do not fit in registers.
func TestGeneratedSignaturesAgreeWithReflection(t *testing.T) {
	collectConstantly(t)
	withContext := []reflect.Type{reflect.TypeFor[context.Context]()}
	onTheStack := slices.Repeat([]reflect.Type{reflect.TypeFor[api.Value]()}, 3)
	n := uint64(50)
	if testing.Short() {
		n = 15
	}
	for seed := range n {
		c := newSignatureCase(seed)
		want, off := c.run(Off, nil, onTheStack), c.run(Off, nil, nil)
		if want.Err != nil {
			t.Fatalf("%s\n%v", c.src, want.Err)
		}
		compiled := []Mode{Warm, Eager, StressDeopt, Cramped, StressGC}[seed%5]
		for name, got := range map[string]Result{"off": off, "context": c.run(Off, withContext, nil), compiled.Name: c.run(compiled, nil, nil)} {
			if got.Err != nil || got.Output != want.Output || name == compiled.Name && got.State.Steps != off.State.Steps {
				t.Fatalf("seed %d, %s: %s\nerror %v, %d steps for %d, %s", seed, name, c.src, got.Err, got.State.Steps, off.State.Steps, firstDifference(got.Output, want.Output))
			} else if name == compiled.Name {
				got.RequireNative(t)
			}
		}
	}
}
