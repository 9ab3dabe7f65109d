package difftest

import (
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

func TestBigArraysAreNotHoarded(t *testing.T) {
	const megabyte = 1 << 20
	eng := Auto.Engine()
	prog, err := eng.Compile("arrays", []byte(`for _ = 1, 12 do local t = {}; for i = 1, 200000 do t[i] = true end end
		if ... then collectgarbage() end`))
	if err != nil {
		t.Fatal(err)
	}
	pool, err := eng.NewPool(tycho.Config{}, func(*tycho.State) error { return nil })
	if err != nil {
		t.Fatal(err)
	}
	for _, collects := range []bool{false, true} {
		err := pool.Do(func(st *tycho.State) error {
			h := &testhooks.Isolate(st).Heap
			if h.Footprint() > 2*megabyte {
				t.Errorf("an idle State has kept %d bytes", h.Footprint())
			}
			_, err := st.Run(t.Context(), prog, collects)
			// The array takes 2.3 MB, and as much again while it grows.
			if peak := st.Stats().PeakMemory; peak > 12*megabyte {
				t.Errorf("the peak is %d bytes", peak)
			}
			if collects && h.Footprint() > 3*megabyte {
				t.Errorf("a full collection has left %d bytes", h.Footprint())
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}
