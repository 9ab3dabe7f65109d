package ffi_test

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"unsafe"
	"weak"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type (
	color int8
	node  struct {
		Name   string
		N      int
		Single float32
		At     point
		Next   *node
		Any    any
		Shown  fmt.Stringer `json:"-" lua:"Shown"`
		Kids   []*node
		Words  []string
		Mixed  []any
		Doc    map[string]any
		Stats  map[string]float64
		Many   map[string]int
		Names  map[int]string
		Colors map[color]bool
		Ports  map[uint16]int16
		Peers  map[int32]*node
		Tables map[string]map[string]uint8
	}
)

func (n *node) String() string { return n.Name }

// newNodes returns nodes whose names have every length and alignment that machine code tells apart.
func newNodes() []*node {
	const letters = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	var nodes []*node
	for i := range 24 {
		name := letters[i%9 : i%9+i+i/20*12]
		n := &node{
			Name: name, N: i, Single: float32(i) / 4, At: point{i, 1}, Next: &node{Name: "next", N: -i},
			Any:   []any{nil, true, i, int8(-i), 1.5, name, &point{i, 2}, map[string]any{"n": i}, uint16(i), float32(0.5), []any{i}}[i%11],
			Shown: &node{N: 2 * i}, Kids: []*node{{N: 1}, {N: i}}, Words: []string{"", name}, Mixed: []any{i, name, 0.25},
			Doc:   map[string]any{"hull": map[string]any{"armor": i}, "none": map[string]any{}, name: "own", "a key of more than thirty-two bytes": 1},
			Stats: map[string]float64{"speed": 1, "a longer key": 2}, Many: map[string]int{}, Names: map[int]string{-1: name, i: "i"},
			Colors: map[color]bool{-3: true, 4: false}, Ports: map[uint16]int16{65535: -7}, Peers: map[int32]*node{-5: {N: i}},
			Tables: map[string]map[string]uint8{"t": {"n": 200}},
		}
		for k := range i {
			n.Many[letters[:k]] = k
		}
		delete(n.Many, "a")
		nodes = append(nodes, n)
	}
	return nodes
}

// Each body runs for every node e, at the index i, in several rounds.
var compiledBodies = []string{
	`note(e.Name == "", e.Name == "b", e.Name == "cd", e.Name == "def", e.Name == "fghij", e.Name == "ijklmnop", e.Name ~= "bcdefghijk")`,
	`note(e.Name == nodes[i % 9 + 1].Name, e.Name == e.Words[2], e.Name == last, #e.Name, e.Name == 5) last = e.Name .. ""`,
	`note(e.Name, e.Name:upper(), e.Name < "d", e.Name .. e.Words[1], not e.Name, byName[e.Name]) byName[e.Name] = i`,
	`local name = e.Name e.Name = round % 2 == 0 and "run" or "idle" note(name, e.Name)`,
	`local name = e.Name if round % 2 == 0 then e.Name = "" else e.Name = "a state with a long name" end e.Names[-1] = "set" note(name, e.Name, #e.Name)`,
	`local function same(a, b) return a == b, a end note(same(e.Name, "cd")) note(select(2, same(e.Words[2], e.Name)))`,
	`local name = e.Name if i % 7 == 0 then name = "none" end note(name) e.Words[1] = name e.Words[2] = e.Words[1] .. "!"`,
	`note(e.Next.N, e.Next.Next, e.Next.At.X, e.Shown.N, e.Kids[2].N, e.Kids[3], nodes[i + 0.0].N) e.Next.At.Y = e.Next.At.Y + i`,
	`local old = e.Next e.Next = e.Kids[1] e.Kids[1] = old old.N = old.N + 1 note(e.Next.N, e.Kids[1].N, old == e.Kids[1], old == e.Next)`,
	`local old = e.Next e.Next = nil note(e.Next, old.Name) e.Next = old`,
	`local a, b, c, d, f, name = e.Next, e.Kids[1], e.Kids[2], e.Shown, e.Peers[-5], e.Name e.Kids[1] = c e.Kids[2] = b note(a.N, b.N, c.N, d.N, f.N, name)`,
	`for _, other in ipairs(nodes) do if other ~= e and other.N == e.N + 1 then kept[e] = other end end note(kept[e] and kept[e].N)`,
	`local best for _, kid in ipairs(e.Kids) do if not best or kid.N > best.N then best = kid end end kept[#kept + 1] = best note(kept[i] == best)`,
	`local x = e.Any if type(x) == "table" then note(next(x) ~= nil) else note(x) end`,
	`if i % 2 == 0 then e.Any = round % 2 == 0 and i + 0.0 or i else e.Any = round % 2 == 0 and "text" or nil end note(e.Any)`,
	`for _, x in ipairs(e.Mixed) do note(x) end e.Mixed[1], e.Mixed[3] = e.Mixed[3] * 4, e.Mixed[1] note(e.Mixed[4])`,
	`note(e.Doc.hull.armor, e.Doc.absent, e.Doc[e.Name], e.Doc["a key of more than thirty-two bytes"], next(e.Doc.none), e.Doc[1])`,
	`e.Doc.hull.armor = e.Doc.hull.armor + 0.5 e.Doc.none[round] = i e.Doc.new = round % 2 == 0 and "new" or nil note(e.Doc.hull.armor, e.Doc.new, #e.Doc.none)`,
	`e.Stats.speed = e.Stats.speed + 1 e.Stats["a longer key"] = e.Stats.speed * 2 note(e.Stats.speed, e.Stats["a longer key"], e.Stats.spee)`,
	`local m = e.Many note(m[""], m.a, m.ab, m.abcdefghijkl, m[e.Name]) m.abc = (m.abc or 0) + 1 m[e.Name] = (m[e.Name] or 0) + 1 note(m.abc)`,
	`note(e.Names[-1], e.Names[i - 1], e.Names[i], e.Names.x, e.Names[-1.0]) e.Names[-1] = round % 2 == 0 and "even" or "odd"`,
	`note(e.Colors[-3], e.Colors[4], e.Colors[253], e.Ports[65535], e.Ports[-1]) e.Colors[4] = not e.Colors[4] e.Ports[65535] = -i`,
	`local old = e.Peers[-5] e.Peers[-5] = e.Next e.Next = old note(e.Peers[-5].N, e.Peers[5]) e.Tables.t.n = e.Tables.t.n + 1 note(e.Tables.t.n)`,
	`local sum = 0 for k, x in pairs(e.Many) do sum = sum + #k * x end for k, x in next, e.At do sum = sum + #k + x end note(sum)`,
	`e.Single = e.Single * -2 note(e.Single)`,
	`local old = e.At e.At = {Y = old.X, X = round + 0} e.Next.At = {X = i, Y = 0} note(old.X, e.At.X, e.At.Y, e.Next.At.X)`,
	`local old = e.Next.At e.At, e.Next.At = e.Next.At, e.At old.Y = old.Y + 1 note(e.At.Y, e.Next.At.Y)`,
	`if round > 1 then e.Next.At = e.At end e.Kids[1].At = e.Kids[2].At note(e.Next.At.X, e.Kids[1].At.Y)`,
	`local kinds = {b = 1, cd = 2, efgh = false, hijklmn = 3} last = last or kinds note(last[e.Name]) last.cd = nil`,
	`e.Many[i .. "k" .. round] = i e.Many[i .. "k" .. round - 1] = nil e.Names[100 + round] = e.Name .. round note(e.Many[i .. "k1"], e.Names[101])`,
}

// collectConstantly has Go's collector run without a pause until the test ends.
func collectConstantly(t *testing.T) {
	done, percent := make(chan struct{}), debug.SetGCPercent(5)
	var group sync.WaitGroup
	group.Go(func() {
		for {
			select {
			case <-done:
				return
			default:
				runtime.GC()
			}
		}
	})
	t.Cleanup(func() {
		close(done)
		group.Wait()
		debug.SetGCPercent(percent)
	})
}

func TestCompiledAccessGivesWhatTablesDoInTheSameSteps(t *testing.T) {
	type outcome struct {
		log, data string
		steps     int64
	}
	interpreted := map[string]outcome{}
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		for _, body := range compiledBodies {
			prog := e.Program(`local log, byName, kept, last = {}, {}, {}
				local function note(a, b, c, d, e, f, g) log[#log + 1] = {a, b, c, d, e, f, g} end
				local function pass(round) for i = 1, #nodes do local e = nodes[i] ` + body + ` end end
				for round = 1, 3 do pass(round) end
				for n, line in ipairs(log) do for i = 1, 7 do line[i] = tostring(line[i]) end log[n] = table.concat(line, " ") end
				return table.concat(log, "\n")`)
			run := func(nodes any) (string, tycho.Stats) {
				st := e.State(tycho.Config{Globals: vars{"nodes": nodes}})
				results, err := st.Run(t.Context(), prog)
				if err != nil {
					t.Fatalf("%s: %v", body, err)
				}
				return results[0].String(), st.Stats()
			}
			nodes := newNodes()
			log, stats := run(ffi.Ref(&nodes))
			data, err := json.Marshal(nodes)
			if err != nil {
				t.Fatal(err)
			}
			got := outcome{log, string(data), stats.Steps}
			if want, ok := interpreted[body]; !ok {
				interpreted[body] = got
				if onTables, _ := run(ffi.Copy(newNodes())); log != onTables {
					t.Errorf("%s\n%s", body, firstDifference(log, onTables))
				}
			} else if got != want {
				t.Errorf("%s\n%d steps, want %d; %s", body, got.steps, want.steps, firstDifference(got.log+"\n"+got.data, want.log+"\n"+want.data))
			} else if stats.NativeSteps == 0 && e.Stats().Unavailable == nil {
				t.Errorf("%s: no machine code ran", body)
			}
		}
		if n := e.Stats().Declined; n > 0 {
			t.Errorf("%d functions were not compiled", n)
		}
	})
}

func firstDifference(got, want string) string {
	wanted := strings.Split(want, "\n")
	for i, line := range strings.Split(got, "\n") {
		if i >= len(wanted) || line != wanted[i] {
			return fmt.Sprintf("line %d is %.200q, want %.200q", i+1, line, wanted[min(i, len(wanted)-1)])
		}
	}
	return "the text is the same"
}

func TestFloat32RoundsAsInGo(t *testing.T) {
	inputs := []float64{0, 1, 0.1, 1 + 0x1p-24, 1 + 0x3p-24, 1 + 0x1.000001p-24, 2 - 0x1p-25, math.MaxFloat32, 0x1p-126, 0x1.ffffffp-127, 1e-40, 1e-60, math.Inf(1)}
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{Globals: vars{"n": ffi.Ref(new(node))}})
		round, err := ffi.AsFunc1[float64, float64](e.Run(st, `local function get() return n.Single end return function(x) n.Single = x return get() end`))
		if err != nil {
			t.Fatal(err)
		}
		for i := range 8 * len(inputs) {
			x := math.Copysign(inputs[i/8], float64(i%2)-0.5)
			if got, err := round(t.Context(), x); err != nil || math.Float64bits(got) != math.Float64bits(float64(float32(x))) {
				t.Errorf("%x reads back as %x, %v", x, got, err)
			}
		}
	})
}

// A fuse has data that nothing else refers to, and watches the last that it has let go of.
type fuse struct {
	Next *node
	Name string
	Many map[string]int
	Any  any
	Kids []*node

	watched [5]weak.Pointer[byte]
}

// Renew replaces all of f's data.
func (f *fuse) Renew(n int) {
	f.Next, f.Name, f.Many, f.Any, f.Kids = &node{N: n}, strings.Repeat("x", 20+n%2), map[string]int{"n": n}, &node{N: n}, []*node{{N: n}}
}

// Overflow is Renew, with a result that is an error for a script.
func (f *fuse) Overflow(n int) uint64 {
	f.Renew(n)
	return math.MaxUint64
}

// Watch starts watching the data that f has now.
func (f *fuse) Watch() {
	for i, p := range [...]unsafe.Pointer{
		unsafe.Pointer(f.Next), unsafe.Pointer(unsafe.StringData(f.Name)), *(*unsafe.Pointer)(unsafe.Pointer(&f.Many)),
		unsafe.Pointer(f.Any.(*node)), unsafe.Pointer(f.Kids[0]),
	} {
		f.watched[i] = weak.Make((*byte)(p))
	}
}

// Alive collects Go's garbage, and reports whether the watched value i is still there.
func (f *fuse) Alive(i int) bool {
	runtime.GC()
	return f.watched[i].Value() != nil
}

// AliveAsArgument is Alive for a value that is also passed, and that the method itself does not keep. It can
// fail, so Go code stands between the trampoline and the method.
func (f *fuse) AliveAsArgument(i int, _ *node) (bool, error) { return f.Alive(i), nil }

func TestWhatCompiledCodeHasReadOutlivesItsPlace(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		defer func() {
			if stats := e.Stats(); stats.Compiled == 0 && stats.Unavailable == nil && strings.HasSuffix(t.Name(), "/eager") {
				t.Error("nothing was compiled")
			}
		}()
		for _, body := range []string{
			`local next, many = f.Next, f.Many f:Renew(n + 1) assert(f:Alive(0) and f:Alive(2) and next.N == n and many.n == n)`,
			`local at, any, kid = f.Next.At, f.Any, f.Kids[1] f:Renew(n + 1) assert(f:Alive(0) and f:Alive(3) and f:Alive(4) and at.X == 0 and any.N == n and kid.N == n)`,
			`local next, kid = f.Next, f.Kids[1] f.Next = nil f.Kids[1] = f.Any assert(f:Alive(0) and f:Alive(4) and next.N == n and kid.N == n)`,
			`local t = {next = f.Next, kid = f.Kids[1]} f:Renew(n + 1) assert(f:AliveAsArgument(0, take(t)) and t.kid.N == n)`,
			`local next = f.Next local ok, alive = xpcall(overflow, handler, f, n + 1) assert(not ok and alive and next.N == n)`,
			`local name = f.Name f:Renew(n + 1) f:Alive(1) for _ = 1, 50 do f:Renew(n + 1) end assert(name == ("x"):rep(20 + n % 2))`,
		} {
			st := e.State(tycho.Config{Globals: vars{"f": ffi.Ref(new(fuse))}})
			e.Run(st, `local function overflow(f, n) f:Overflow(n) end
				local function take(t) local next = t.next t.next = t.kid return next end
				local function handler() local kid = f.Kids[1] f:Alive(0) return f:Alive(0) and kid.N end
				local function once(f, n) `+body+` end for n = 1, 5 do f:Renew(n) f:Watch() once(f, n) end`)
		}
	})
}

func TestStoresWhileGoCollects(t *testing.T) {
	rounds := 20_000
	if testing.Short() {
		rounds = 2000
	}
	collectConstantly(t)
	e, f := engines.Default(t), new(fuse)
	st := e.State(tycho.Config{Globals: vars{"f": ffi.Ref(f), "spare": ffi.Ref(&node{Next: new(node)})}})
	// Each value is for a while known only to machine code, and then only to the place that it is stored in.
	e.Run(st, `local f, spare = f, spare
		for n = 1, ... do
			f:Renew(n)
			local next, name, many, any = f.Next, f.Name, f.Many, f.Any
			f.Next, f.Name = spare.Next, "other"
			if n % 2 == 0 then f:Renew(0) end
			spare.Next = next
			local sum = 0
			for _ = 1, 200 do sum = sum + next.N + many.n + any.N end
			assert(sum == 600 * n and spare.Next.N == n and (name == "xxxxxxxxxxxxxxxxxxxx") == (n % 2 == 0))
		end`, rounds)
	if stats := st.Stats(); stats.NativeSteps == 0 && e.Stats().Unavailable == nil {
		t.Error("no machine code ran")
	}
}

func TestCompiledAccessAllocatesNothingInGo(t *testing.T) {
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		if strings.HasSuffix(t.Name(), "/stress") {
			t.Skip("each deoptimization allocates")
		}
		nodes := newNodes()[10:]
		pass, err := ffi.AsFunc1[bool, int](e.Run(e.State(tycho.Config{Globals: vars{"nodes": ffi.Ref(&nodes)}}), `return function(odd)
			local count = 0
			for _, e in ipairs(nodes) do
				e.Name = odd and "run" or "idle"
				e.Next, e.Stats.speed, e.Many.abc = e.Kids[1], e.Stats.speed + 1, e.Many.abc + 1
				if e.Name == "run" then count = count + e.Doc.hull.armor + e.Shown.N end
			end
			return count
		end`))
		if err != nil {
			t.Fatal(err)
		}
		twice := func() {
			for _, odd := range [...]bool{true, false} {
				if count, err := pass(t.Context(), odd); err != nil || odd != (count == 693) {
					t.Fatal(count, err)
				}
			}
		}
		for range 20 {
			twice()
		}
		if n := testing.AllocsPerRun(10, twice); n > 0 {
			t.Errorf("two passes make %v allocations", n)
		}
	})
}

func TestAWholeFloatInAnInterfaceStaysAFloat(t *testing.T) {
	gives(t, func() vars {
		return vars{"n": ffi.Ref(&node{Doc: vars{"n": 2.0}, Mixed: []any{2.0}}), "same": func(x any) any { return x }}
	}, map[string]string{
		`return math.type(n.Doc.n), math.type(n.Mixed[1])`:                                                               "integer integer",
		`n.Any, n.Doc.n, n.Doc.new, n.Mixed[1] = 3.0, 0.0, 4.0, -5.0 return n.Any .. n.Doc.n .. n.Doc.new .. n.Mixed[1]`: "3.00.04.0-5.0",
		`n.Any = {list = {1.0}} table.insert(n.Mixed, 1, 7.0) return n.Any.list[1] .. n.Mixed[1] .. n.Mixed[2]`:          "1.07.02",
		`return math.type(same(3.0)), math.type(same(3))`:                                                                "float integer",
	})
}
