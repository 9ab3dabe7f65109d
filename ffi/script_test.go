package ffi_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"maps"
	"math"
	"math/big"
	"net"
	"net/netip"
	"net/url"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type Vec struct{ X, Y float64 }

func (v Vec) Len() float64     { return math.Hypot(v.X, v.Y) }
func (v *Vec) Scale(k float64) { v.X, v.Y = v.X*k, v.Y*k }

type Stats struct{ HP uint8 }

func (s *Stats) Heal() uint8 { s.HP++; return s.HP }

type named struct {
	Name string `lua:"name"`
}

type Entity struct {
	named
	*Stats
	ID      int64 `json:"id"`
	Pos     Vec
	Target  *Entity
	Tags    []string
	Born    time.Time
	Huge    uint64
	Small   float32
	Done    chan int
	private int
}

type World struct {
	Entities []Entity
	Pointers []*Entity
	ByName   map[string]*Entity
	Counts   map[int]int
	Grid     [2][2]int8
	Extra    any
	Query    url.Values
	Timeout  time.Duration
	Data     []byte
	Doc      ffi.JSON
}

func (w *World) First() *Entity { return &w.Entities[0] }

// Money is opaque.
type Money int64

func (Money) LuaMembers() map[string]any {
	return map[string]any{
		"__name":     "money",
		"__add":      func(a, b Money) Money { return a + b },
		"__lt":       ffi.Func2(func(a, b Money) bool { return a < b }),
		"__tostring": func(m Money) string { return fmt.Sprintf("$%d.%02d", m/100, m%100) },
		"cents":      func(m Money) int64 { return int64(m) },
	}
}

func newWorld() *World {
	w := &World{
		Entities: []Entity{
			{named: named{"ann"}, Stats: &Stats{HP: 9}, ID: 1<<62 + 1, Pos: Vec{3, 4}, Tags: []string{"a", "b"}, Born: time.Unix(1e9, 0).UTC()},
			{named: named{"bob"}, ID: 2, Huge: 1 << 63, private: 1},
		},
		Extra:   map[string]any{"list": []any{1, "two"}, "map": map[string]int{"n": 1}},
		Query:   url.Values{"q": {"lua"}},
		Timeout: 1500 * time.Millisecond, Data: []byte("raw"),
	}
	w.Entities[0].Target = &w.Entities[1]
	w.Pointers = []*Entity{&w.Entities[0], nil, {ID: 3}}
	w.ByName = map[string]*Entity{"bob": &w.Entities[1], "ann": &w.Entities[0]}
	return w
}

func globals() map[string]any {
	w, running := newWorld(), 0
	return map[string]any{
		"ro": w, "rw": ffi.Ref(w),
		// The old memory is then the script's alone.
		"replace": func() {
			*w = *newWorld()
			w.Pointers[2] = &Entity{ID: 4}
			runtime.GC()
			for range 100 {
				w.Extra = slices.Repeat([]Entity{{ID: -1}}, 2)
			}
		},
		"money": func(cents int64) Money { return Money(cents) },
		"vec":   func(v Vec) Vec { return v },
		"id":    func(e *Entity) int64 { return e.ID },
		"same":  func(x any) any { return x },
		"divide": func(a, b int) (int, int, error) {
			if b == 0 {
				return 0, 0, errors.New("division by zero")
			}
			return a / b, a % b, nil
		},
		"sprint": fmt.Sprint,
		"byte":   ffi.Func1(func(b uint8) uint8 { return b }),
		"check":  ffi.Func1(func(s string) error { return map[string]error{"bad": errors.New("is bad")}[s] }),
		"clamp":  ffi.Func3(func(x, low, high float64) float64 { return min(max(x, low), high) }),
		"field": func(args []api.Value) (api.Value, error) {
			v := args[0].Table().Get(args[1])
			return v, v.Err()
		},
		"naturals": func() iter.Seq[int] {
			return func(yield func(int) bool) {
				running++
				defer func() { running-- }()
				for i := 1; yield(i); i++ {
				}
			}
		},
		"running": func() int { return running },
		"letters": slices.All([]string{"a", "b"}),
		"collect": func(items iter.Seq[int], pairs iter.Seq2[string, bool]) string {
			return fmt.Sprint(slices.Collect(items), maps.Collect(pairs))
		},
		"parse": func(text string) ffi.JSON { return ffi.JSON(text) },
		"raw":   json.RawMessage(`{"n": 1}`),
		"keep":  func(func()) {},
		"hooks": ffi.Ref(&struct{ Done func() }{func() {}}),
		"poll": func(ready bool) any {
			if ready {
				return slices.Values([]int{7})
			}
			return ffi.Yield{Value: "later"}
		},
		"mixed": ffi.Ref(map[any]string{1: "int", int64(2): "int64", "a": "string"}),
		"cells": map[Vec]int{{2, 1}: 4, {-1, 0}: 1, {10, 0}: 5, {1, 2}: 3, {1, 1}: 2},
		"hosts": map[netip.Addr]int{netip.MustParseAddr("10.0.0.10"): 3, netip.MustParseAddr("10.0.0.9"): 2, netip.MustParseAddr("9.0.0.1"): 1},
		"texts": []any{netip.MustParseAddr("::1"), net.IPv4(1, 2, 3, 4), big.NewInt(5)},
	}
}

const prelude = `function fails(want, f, ...)
	local ok, err = pcall(f, ...)
	if ok or not err:find(want, 1, true) then error(("got %s, want an error with: %s"):format(err, want), 2) end
end
function keys(t)
	local list = {}
	for k in pairs(t) do list[#list + 1] = k end
	return table.concat(list, " ")
end`

// Each script runs three times on one Engine, so that the later runs are compiled.
func TestScripts(t *testing.T) {
	files, _ := filepath.Glob("testdata/*.lua")
	if len(files) == 0 {
		t.Fatal("no scripts")
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			src, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			engines.Each(t, func(t *testing.T, e engines.Engine) {
				prog := e.Program(string(src))
				for range 3 {
					st := e.State(tycho.Config{Globals: globals()})
					e.Run(st, prelude)
					if _, err := st.Run(t.Context(), prog); err != nil {
						t.Fatal(err)
					}
				}
			})
		})
	}
}
