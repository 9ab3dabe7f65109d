package embed

import (
	"context"
	"runtime"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A countedPool has a set-up that takes a given time on a bubble's clock.
type countedPool struct {
	*Pool
	t      *testing.T
	states []weak.Pointer[Pooled] // of the last burst
	setups int
}

func newCountedPool(t *testing.T, setupTime time.Duration) *countedPool {
	p := &countedPool{t: t}
	synctest.Test(t, func(t *testing.T) {
		var err error
		p.Pool, err = NewEngine(Options{}, debugflags.Flags{}).NewPool(t.Context(), new(Config), func(context.Context, *State) (object.Value, error) {
			p.setups++
			time.Sleep(setupTime)
			return object.Nil, nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
	return p
}

// burst has n States in use at once.
func (p *countedPool) burst(n int) {
	synctest.Test(p.t, func(t *testing.T) {
		p.states = nil
		for range n {
			s, err := p.Claim(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			p.states = append(p.states, weak.Make(s))
			defer p.Recycle(s)
		}
	})
}

// idle lets d pass as far as the retainer can tell.
func (p *countedPool) idle(d time.Duration) {
	p.all.check(time.Now())
	p.all.check(time.Now().Add(d))
}

func (p *countedPool) want(alive, setups int) {
	p.t.Helper()
	for range 3 {
		runtime.GC()
	}
	n := 0
	for _, s := range p.states {
		if s.Value() != nil {
			n++
		}
	}
	if n != alive || p.setups != setups {
		p.t.Fatalf("%d States are alive after %d set-ups, want %d after %d", n, p.setups, alive, setups)
	}
}

func TestCheapStatesGoUnlessTheyAreMissed(t *testing.T) {
	p := newCountedPool(t, 5*time.Microsecond)
	p.burst(32)
	p.want(1, 32)
	for range 3 {
		p.burst(32)
		p.idle(minHold / 2)
		p.want(32, 63)
	}
	p.idle(minHold)
	p.want(1, 63)
	p.burst(1)
	p.want(1, 63)
}

func TestSteadyLoadKeepsItsStates(t *testing.T) {
	p := newCountedPool(t, 5*time.Microsecond)
	for range 20 {
		p.burst(8)
		runtime.GC()
	}
	// Each State may be lost once, if Go has collected twice or sync.Pool has let go of it early.
	if p.setups >= 2*8 {
		t.Errorf("8 callers took %d set-ups", p.setups)
	}
}

func TestCostlyStatesStayInProportion(t *testing.T) {
	for setupTime, hold := range map[time.Duration]time.Duration{time.Millisecond: 100 * time.Second, 100 * time.Hour: maxHold} {
		p := newCountedPool(t, setupTime)
		for range 3 {
			p.burst(32)
			p.idle(hold * 3 / 4)
			p.want(32, 32)
		}
		p.idle(hold)
		p.want(1, 32)
	}
}

func TestCollectionsEndHolds(t *testing.T) {
	p := newCountedPool(t, time.Second)
	p.burst(4)
	p.all.mu.Lock()
	for i := range p.all.members {
		p.all.members[i].hold = 0
	}
	p.all.mu.Unlock()
	for watching := true; watching; {
		runtime.GC()
		p.all.mu.Lock()
		watching = p.all.watching
		p.all.mu.Unlock()
	}
	p.want(1, 4)
}

func TestDroppedPoolFreesHeldStates(t *testing.T) {
	p := newCountedPool(t, time.Second)
	p.burst(4)
	p.Pool = nil
	// A check that is running has the Pool for that moment.
	for p.states[0].Value() != nil {
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
	p.want(0, 4)
}
