package runaway_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"runtime/metrics"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/testing/difftest"
	"github.com/tycho-lua/tycho/internal/testing/runaway"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

const (
	memoryLimit = 8 << 20
	stepLimit   = 200_000
	// The child ends at once if it holds more than memoryCap, or if one script takes
	// timeCap. Both are far beyond what a script that is held to its limits needs.
	memoryCap = 16 * memoryLimit
	timeCap   = time.Minute

	// A script that stalls is cancelled at a tick by which it is compiled, and may go
	// on for lateTicks. An unguarded one takes thousands.
	warmTicks, lateTicks = 40, 300

	childVariable = "TYCHO_RUNAWAY_CHILD"
)

// TestScripts runs itself in a child process for each mode, so that a script that
// gets away is a failure with a name, and not the end of the machine.
func TestScripts(t *testing.T) {
	for _, mode := range []difftest.Mode{difftest.Off, difftest.Auto, difftest.Eager} {
		t.Run(mode.Name, func(t *testing.T) {
			if os.Getenv(childVariable) != "" {
				runCapped(t, mode)
				return
			}
			t.Parallel()
			ctx, cancel := context.WithTimeout(t.Context(), 3*timeCap)
			defer cancel()
			child := exec.CommandContext(ctx, os.Args[0], "-test.v", "-test.run", "^TestScripts$/^"+mode.Name+"$")
			child.Env = append(os.Environ(), childVariable+"=1")
			out, err := child.CombinedOutput()
			if errors.Is(err, exec.ErrNotFound) || child.ProcessState == nil {
				t.Skipf("cannot start a child process: %v", err)
			}
			if passed := strings.Count(string(out), "--- PASS: TestScripts/"+mode.Name+"/"); err != nil || passed != len(runaway.Scripts()) {
				t.Errorf("%d scripts passed, and the child ended with %v:\n%s", passed, err, out)
			}
		})
	}
}

func runCapped(t *testing.T, mode difftest.Mode) {
	var started atomic.Int64
	started.Store(time.Now().UnixNano())
	go func() {
		held := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
		for range time.Tick(time.Millisecond) {
			metrics.Read(held)
			if size, took := held[0].Value.Uint64()+uint64(heap.Mapped()), time.Since(time.Unix(0, started.Load())); size > memoryCap || took > timeCap {
				fmt.Printf("the script got away: %d MiB after %v\n", size>>20, took)
				os.Exit(1)
			}
		}
	}()
	mode.Unverified = true
	eng := mode.Engine()
	for _, s := range runaway.Scripts() {
		t.Run(string(s.Kind)+"-"+s.Name, func(t *testing.T) {
			started.Store(time.Now().UnixNano())
			runAway(t, eng, s)
			runtime.GC()
		})
	}
	if stats := eng.Stats(); mode.Name == difftest.Eager.Name && stats.Unavailable == nil && stats.Compiled == 0 {
		t.Error("nothing was compiled")
	}
}

func runAway(t *testing.T, eng *tycho.Engine, s runaway.Script) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	ticks, armed := 0, false
	tick := func() {
		if ticks++; ticks == warmTicks && armed {
			cancel()
		}
	}
	// run returns the error of s, after which its State must be sound.
	run := func(steps int64, begin func()) error {
		st, body, err := s.Prepare(t.Context(), eng, api.Limits{Memory: memoryLimit}, tick)
		if err != nil {
			t.Fatal(err)
		}
		testhooks.Isolate(st).Limits.Steps = steps
		begin()
		_, err = st.Run(ctx, body)
		testhooks.Isolate(st).Limits.Steps = 0
		wantUsable(t, eng, st)
		return err
	}
	want := func(err, cause error) {
		if _, typed := errors.AsType[*api.Error](err); !errors.Is(err, cause) || err != nil && !typed {
			t.Errorf("error is %.200v, want %v", err, cause)
		}
	}
	switch s.Kind {
	case runaway.Spins:
		want(run(stepLimit, func() {}), api.ErrSteps)
		want(run(0, func() { time.AfterFunc(2*time.Millisecond, cancel) }), context.Canceled)
	case runaway.Stalls:
		if want(run(0, func() { ticks, armed = 0, true }), context.Canceled); ticks > warmTicks+lateTicks {
			t.Errorf("it went on for %d ticks after its context was cancelled", ticks-warmTicks)
		}
	case runaway.Hoards:
		want(run(0, func() {}), api.ErrMemory)
	case runaway.Litters:
		want(run(0, func() {}), nil)
	case runaway.Fails:
		if err := run(0, func() {}); err == nil || !strings.Contains(err.Error(), s.Message) {
			t.Errorf("error is %.200v, want %q", err, s.Message)
		}
	default:
		t.Errorf("unknown kind %q", s.Kind)
	}
}

// wantUsable checks that st is sound, and runs a script once what it hoarded is dropped.
func wantUsable(t *testing.T, eng *tycho.Engine, st *tycho.State) {
	t.Helper()
	if err := vm.Verify(testhooks.Isolate(st).State); err != nil {
		t.Fatal(err)
	}
	prog, err := eng.Compile("=after", []byte(`return coroutine.wrap(table.concat)({("a"):rep(2), 1})`))
	if err != nil {
		t.Fatal(err)
	}
	if results, err := st.Run(t.Context(), prog); err != nil || results[0].String() != "aa1" {
		t.Errorf("afterwards the State gives %v and the error %v", results, err)
	}
}
