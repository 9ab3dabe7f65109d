package ffi_test

import (
	"runtime"
	"testing"
	"weak"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

func TestStoringAConvertedValueAgainCostsNoMore(t *testing.T) {
	e := engines.Default(t)
	for _, body := range []string{
		`w.Floats = w.Ints w.Ints[1] = i`, `w.Floats = w.Ints w.Ints = w.Floats`,
		`w.Options = w.Doc.counts w.Options.Delay = i`, `w.Counts = w.Doc.counts w.Counts.Delay = i`,
	} {
		st := e.State(tycho.Config{Globals: orderVars()})
		if e.Run(st, `for i = 1, 1000 do `+body+` end`); st.Stats().Steps > 30*1000 {
			t.Errorf("%s takes %d steps in 1000 turns", body, st.Stats().Steps)
		}
	}
}

func TestAStateLetsGoOfConvertedValuesThatNobodyHas(t *testing.T) {
	for name, src := range map[string]string{
		"replaced by the script": `w.Ints[1] = ... w.Floats = w.Ints note(w) w.Floats = {}`,
		"dropped by the host":    `local o = fresh() o.Floats = o.Ints note(o)`,
	} {
		t.Run(name, func(t *testing.T) {
			e := engines.Default(t)
			fresh := func() *order { return &order{Ints: make([]int, 16<<10)} }
			var first weak.Pointer[float64]
			kept := &order{Ints: []int{1}, Tags: []string{"a"}, Doc: map[string]any{"counts": map[string]any{"Delay": 1}}}
			st := e.State(tycho.Config{Globals: vars{
				"w": ffi.Ref(fresh()), "kept": ffi.Ref(kept), "fresh": func() any { return ffi.Ref(fresh()) },
				"note": func(o *order) {
					if first == (weak.Pointer[float64]{}) {
						first = weak.Make(&o.Floats[0])
					}
				},
			}})
			e.Run(st, `kept.Floats, kept.Counts, kept.Options = kept.Ints, kept.Doc.counts, kept.Doc.counts
				kept.Doc.counts = nil
				held = kept.Tags kept.Any = held kept.Tags = {}`)
			for i := range 100 {
				if n, err := e.Run(st, src+` return {...}`, i).Table().Len(); n != 1 || err != nil {
					t.Fatalf("the result of call %d has %d items: %v", i, n, err)
				}
			}
			if runtime.GC(); first.Value() != nil {
				t.Error("the first conversion is still alive")
			}
			e.Run(st, `kept.Ints[1], kept.Counts.Delay, held[1] = 2, 3, "b"`)
			if kept.Floats[0] != 2 || kept.Options.Delay != 3 || kept.Any[0] != "b" {
				t.Errorf("values in use have lost their ties: %v, %v and %v", kept.Floats, kept.Options, kept.Any)
			}
		})
	}
}
