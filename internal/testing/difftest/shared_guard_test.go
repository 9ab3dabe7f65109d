package difftest

import (
	"context"
	"fmt"
	"testing"
)

// An intruder is a context that does something at one safepoint of a script, as
// another goroutine could at any time.
type intruder struct {
	context.Context
	countdown int
	intrude   func()
}

func (c *intruder) Err() error {
	if c.countdown--; c.countdown == 0 {
		c.intrude()
	}
	return nil
}

// Another State widens a guard while a loop that relies on it runs and calls nothing.
// The loop's store by a computed key then finds that the guard allows the new type.
func TestOtherStateWidensGuardUnderLoop(t *testing.T) {
	needJIT(t)
	eng := Late.Engine()
	other, widen := newState(t, eng, nil), compile(t, eng, "local point = {coordinate = 0.5}")
	ctx := &intruder{t.Context(), 40, func() {
		if _, err := other.Run(t.Context(), widen); err != nil {
			t.Error(err)
		}
	}}
	results, err := newState(t, eng, nil).Run(ctx, compile(t, eng, `
local point, keys, values = {coordinate = 1}, {"coordinate"}, {0.5, 1, 0.5}
local sum = 0
local function store(t, key, value) t[key] = value end
for i = 1, 500000 do
  local key = keys[1] .. "" -- a new string, which no cache has
  store(i <= 2 and {} or point, i <= 2 and key .. "s" or key, values[i <= 2 and i or 2 + i // 500000])
  sum = sum + point.coordinate
end
return sum`))
	if err != nil || fmt.Sprint(results) != "[499999.5]" {
		t.Errorf("got %v, %v, want 499999.5", results, err)
	}
	Result{JIT: eng.Stats()}.RequireDeopt(t, "invalidated")
}
