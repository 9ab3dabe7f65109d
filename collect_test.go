package tycho_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

func TestCollectGarbage(t *testing.T) {
	ctx, engine := t.Context(), tycho.New(tycho.Options{})
	st := must(engine.NewState(tycho.Config{}))
	must(st.Run(ctx, must(engine.Compile("litter", []byte(`
		collectgarbage("stop")
		kept = {}
		for i = 1, 100000 do kept[i % 10 + 1] = {i} end`)))))
	before := st.Stats().Memory
	if must(st.CollectGarbage(ctx, 0)) || st.Stats().Memory != before {
		t.Error("garbage was collected without a budget")
	}
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	_, err := st.CollectGarbage(cancelled, time.Hour)
	wantIs(t, err, context.Canceled)
	if done := must(st.CollectGarbage(ctx, time.Hour)); !done || st.Stats().Memory > before/10 {
		t.Errorf("done is %v with %d of %d bytes left, want true and under a tenth", done, st.Stats().Memory, before)
	}
	wantText(t, must(st.Run(ctx, must(engine.Compile("check", []byte(`return kept[1][1]`))))), "[100000]")
	wantIs(t, st.Close(ctx), nil)
	_, err = st.CollectGarbage(ctx, time.Hour)
	wantIs(t, err, api.ErrClosed)
}

func TestTheHostsGarbageIsCollected(t *testing.T) {
	const limit = 1 << 20
	text := strings.Repeat("x", 10_000)
	churn := func(st *tycho.State) error {
		for range 1000 {
			table := st.NewTable()
			if err := errors.Join(table.Set("text", text), st.SetGlobal("last", table)); err != nil {
				return err
			}
			table.Value().Release()
		}
		return nil
	}
	engines.Each(t, func(t *testing.T, e engines.Engine) {
		st := e.State(tycho.Config{Limits: api.Limits{Memory: limit}})
		wantIs(t, churn(st), nil)
		wantIs(t, st.SetGlobal("churn", func(context.Context) error { return churn(st) }), nil)
		wantText(t, e.Run(st, "local kept = {'a'} churn() collectgarbage('stop') churn() return kept[1] .. #last.text"), "a10000")

		st = e.State(tycho.Config{Limits: api.Limits{Memory: api.Unlimited}})
		if wantIs(t, churn(st), nil); st.Stats().Memory > 8*limit {
			t.Errorf("%d bytes are in use", st.Stats().Memory)
		}
	})
}
