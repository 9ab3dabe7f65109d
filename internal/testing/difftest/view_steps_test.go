package difftest

import (
	"encoding/json"
	"flag"
	"fmt"
	"iter"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
)

var viewPrograms = flag.Int("view-programs", 25, "how many loops over Go values to generate")

func (a vec2) Add(b vec2) vec2 { return vec2{a.X + b.X, a.Y - b.Y} }
func (a *vec2) Nudge()         { a.X++ }

type actor struct {
	Pos, Vel vec2
	PV       *vec2
	Name     string
	At       time.Time
	Path     []vec2
	Any      any
	Hits     [2]int
}

func (a *actor) Where() *vec2    { return &a.Pos }
func (a *actor) Route() []vec2   { return a.Path }
func (a *actor) Fresh() []vec2   { return []vec2{a.Pos, a.Vel} }
func (a *actor) Title() string   { return a.Name }
func (a *actor) Regrow()         { a.Path = slices.Clone(a.Path) }
func (s *stage) Regrow()         { s.Actors = slices.Clone(s.Actors) }
func (s *stage) First() *actor   { return &s.Actors[0] }
func (s *stage) Names() []string { return slices.Sorted(maps.Keys(s.Camps)) }

func (s *stage) Each() iter.Seq[*actor]      { return slices.Values(s.Stars) }
func (s *stage) Spots() iter.Seq2[int, vec2] { return slices.All(s.Stars[0].Path) }
func (s *stage) Tally() map[string]int       { return map[string]int{"a": 1, "b": 2} }

type stage struct {
	Actors []actor
	Stars  []*actor
	Camps  map[string]vec2
	Counts map[string]int
	Extra  map[string]any
}

func newStage() *stage {
	s := &stage{Camps: map[string]vec2{"a": {1, 2}, "b": {3, 4}}, Counts: map[string]int{"a": 1}, Extra: map[string]any{"v": vec2{5, 6}, "n": 1}}
	for i := range 6 {
		a := actor{Vel: vec2{float64(i), 1}, PV: &vec2{7, 8}, Name: "actor"[:i], At: time.Unix(1e9, 0).UTC(), Path: []vec2{{1, 1}, {2, 2}}}
		if i < 3 {
			s.Actors = append(s.Actors, a)
		} else {
			s.Stars = append(s.Stars, &a)
		}
	}
	return s
}

// viewGrammar has the choices for each $letter, with a | between them. The script has the
// actors e and held, the vectors p and q, and the numbers i and sum.
var viewGrammar = map[byte]string{
	'E': `e|e|held|w.Actors[i % 3 + 1]|w.Stars[i % 3 + 1]|w.Actors[1]|w:First()`,
	'P': `$E.Pos|$E.Pos|$E.Vel|$E.PV|$E.Path[1]|w.Camps.a|w.Extra.v`,
	'V': `$P|$P|$E.PV|p|q|$E:Where()|$E:Route()[2]`,
	'C': `$V|$V:Add($V)|{X = i, Y = 1}`,
	'S': `$V.X = i|$V.X = i|$V.Y = $V.X % 7|sum = sum + $V.X|sum = sum + $V.Y|p = $V|q = $V|held = $E|$E.PV = $V|$E.PV = $V|$E.Pos = $C|$E.Pos = $C|$E.Path[1] = $C
		w.Camps.a = $C|$V:Nudge()|$E.Any = $V|$E.Any = i|$E.Name = "n"|$E.Name = "n" .. i % 3|sum = sum + #$E.Name + #$E:Title()|$E.At = $E.At + 1|$E.Hits[1] = i
		if $V == $V then sum = sum + 1 end|if $E == $E then sum = sum + 1 end|if $E.At < $E.At then sum = sum + 1 end|if i % 7 == 0 then $S end|if i > 25 then $S end
		w:Regrow()|$E:Regrow()|w.Actors[1], w.Actors[2] = w.Actors[2], w.Actors[1]|table.insert(w.Actors, table.remove(w.Actors, 1))|w.Counts.a = w.Counts.a + 1
		for e in w:Each() do $S end|for _, v in w:Spots() do sum = sum + v.X break end|for _, e in ipairs(w.Actors) do $S end|for _, p in ipairs($E:Fresh()) do $S end
		for _, p in pairs(w.Camps) do $S end|for k in pairs($V) do sum = sum + #k end|for _, n in pairs(w:Tally()) do sum = sum + n end|sum = sum + #w:Names()
		seen[$V] = i|if collects then local k = next(w.Camps) while k do k = next(w.Camps, k) end end|if next(w.Camps) then sum = sum + 1 end|coroutine.wrap(function() for _ in w:Each() do coroutine.yield() end end)()`,
}

func expandViews(random *rand.Rand, text string) string {
	for {
		at := strings.IndexByte(text, '$')
		if at < 0 {
			return text
		}
		choices := strings.FieldsFunc(viewGrammar[text[at+1]], func(r rune) bool { return r == '|' || r == '\n' || r == '\t' })
		text = text[:at] + choices[random.IntN(len(choices))] + text[at+2:]
	}
}

// runOnStage returns all that a host sees of a loop around body.
func runOnStage(t *testing.T, eng *tycho.Engine, body string, deterministic bool) (seen string, native int64) {
	src := `local w, sum, seen = w, 0, {}
local held, p, q = w.Actors[2], w.Stars[1].Pos, w.Stars[1].Vel
local function step(e, i)
` + body + `
end
for i = 1, 60 do
  local ok, err = pcall(step, w.Stars[i % 2 + 1], i)
  if not ok then print(i, err) end
  if i % 20 == 0 and collects then collectgarbage() end
end
print(sum)`
	var out strings.Builder
	world := newStage()
	st, err := eng.NewState(tycho.Config{Deterministic: deterministic, Stdout: &out, Globals: map[string]any{"w": ffi.Ref(world), "collects": deterministic}, Limits: api.Limits{Steps: 1e6}})
	if err != nil {
		t.Fatal(err)
	}
	prog, err := eng.Compile("stage", []byte(src))
	if err != nil {
		t.Fatal(err)
	}
	_, err = st.Run(t.Context(), prog)
	data, _ := json.Marshal(world)
	stats := st.Stats()
	if err := st.Close(t.Context()); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprintf("%d steps, error %v\n%.600s%s", stats.Steps, err, out.String(), data), stats.NativeSteps
}

func TestLoopsOverGoValuesTakeTheSameSteps(t *testing.T) {
	bodies := []string{
		`e.PV = e.Pos; local p = e.Pos; e.Pos = p:Add(p); e.PV.X = 41`,
		`local p = e.Pos; e.PV = p; e.Pos = q:Add(q); w.Camps.a = p; e.PV.X = i; sum = sum + w.Camps.a.X`,
		`for _ = 1, 40 do for e in w:Each() do sum = sum + e.Vel.X end end`,
		`sum = sum + w.Actors[1].Pos.X; w:Regrow(); sum = sum + w.Actors[2].Pos.X`,
		`local k = next(w.Camps) while k do collectgarbage() k = next(w.Camps, k) end`,
	}
	for seed := range uint64(*viewPrograms) {
		random := rand.New(rand.NewPCG(seed, 0))
		bodies = append(bodies, expandViews(random, strings.Repeat("$S;\n", 2+random.IntN(5))))
	}
	for i, body := range bodies {
		differs := func(body string, m Mode) (got, want string) {
			want, _ = runOnStage(t, Off.Engine(), body, i%2 == 0)
			eng := m.Engine()
			got, native := runOnStage(t, eng, body, i%2 == 0)
			if native == 0 && i < 5 && eng.Stats().Unavailable == nil {
				t.Errorf("%s\n%s: no machine code ran", body, m.Name)
			}
			return got, want
		}
		for _, m := range []Mode{Warm, StressGC} {
			got, want := differs(body, m)
			if got == want {
				continue
			}
			lines := strings.Split(body, "\n")
			for n := len(lines) - 1; n >= 0; n-- {
				fewer := slices.Delete(slices.Clone(lines), n, n+1)
				if g, w := differs(strings.Join(fewer, "\n"), m); g != w {
					lines, got, want = fewer, g, w
				}
			}
			t.Errorf("%s\n%s gave %s\nwant %s", strings.Join(lines, "\n"), m.Name, got, want)
			break
		}
	}
}
