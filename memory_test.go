package tycho_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

// A limitedState is a State with a memory limit, and a view of its inside.
type limitedState struct {
	*tycho.State
	t      *testing.T
	engine *tycho.Engine
	vm     *vm.State
}

func newLimitedState(t *testing.T, limit int64) limitedState {
	engine := tycho.New(tycho.Options{})
	st := must(engine.NewState(tycho.Config{Limits: api.Limits{Memory: limit}}))
	return limitedState{st, t, engine, testhooks.Isolate(st).State}
}

func (s limitedState) try(ctx context.Context, source string) error {
	_, err := s.Run(ctx, must(s.engine.Compile("script", []byte(source))))
	return err
}

func (s limitedState) run(source string) {
	s.t.Helper()
	if err := s.try(s.t.Context(), source); err != nil {
		s.t.Fatal(err)
	}
}

func (s limitedState) call(name string) error {
	_, err := s.Global(name).Function().Call(s.t.Context())
	return err
}

func (s limitedState) wantFootprint(most int64) {
	s.t.Helper()
	if got := s.vm.Footprint(); got > most {
		s.t.Errorf("the footprint is %d KiB, want at most %d", got>>10, most>>10)
	}
}

func TestHolesAreUsedAgain(t *testing.T) {
	const limit = 4 << 20
	for _, c := range []struct {
		name, value string
		size, every int
	}{
		{"records", "{a=i,b=i,c=i,d=i,e=i,f=i,g=i,h=i,i=i,j=i,k=i,l=i,m=i,n=i,o=i,p=i}", 304, 25},
		{"empty tables", "{}", 48, 3},
		{"strings of 260 bytes", `("x"):rep(260)`, 288, 25},
		{"strings of 1000 bytes", `("x"):rep(1000)`, 1024, 7},
		{"strings of 2500 bytes", `("x"):rep(2500)`, 2528, 2},
		{"strings of 4100 bytes", `("x"):rep(4100)`, 4128, 5},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := newLimitedState(t, limit)
			kept := limit * 3 / 4 / (c.size + 32)
			s.run(fmt.Sprintf(`keep = {}
				for i = 1, %d do
					last = %s
					if i %% %d == 0 then keep[#keep + 1] = last end
				end`, kept*c.every, c.value, c.every))
			s.wantFootprint(limit * 3 / 2)
		})
	}
}

func TestHolesThatNothingFitsCount(t *testing.T) {
	const limit = 8 << 20
	for _, size := range []int{10_000, limit * 3 / 4} {
		s := newLimitedState(t, limit)
		s.run(`all = {} for i = 1, 7000 do all[i] = ("x"):rep(1000) end
			for i = 1, #all do all[i] = i % 6 == 0 and all[i] end`)
		wantIs(t, s.try(t.Context(), fmt.Sprintf(`for i = 1, math.huge do all[#all + 1] = ("x"):rep(%d) end`, size)), api.ErrMemory)
		s.wantFootprint(limit*3/2 + 1<<20)
	}
}

func TestFinalizerListsCountAndGo(t *testing.T) {
	const limit = 4 << 20
	s := newLimitedState(t, limit)
	wantIs(t, s.try(t.Context(), `meta = {} function meta.__gc(dead) setmetatable(dead, meta) end
		while true do setmetatable({}, meta) end`), api.ErrMemory)
	s.wantFootprint(limit*3/2 + 1<<20)
	s.run(`meta.__gc = nil for i = 1, 3 do collectgarbage() end`)
	s.wantFootprint(limit * 3 / 4)
	if lists := s.vm.Footprint() - s.vm.Heap.Footprint(); lists > 128<<10 {
		t.Errorf("lists still take %d KiB", lists>>10)
	}
}

func TestOriginsCount(t *testing.T) {
	inUse := func(record bool) int64 {
		s := newLimitedState(t, 64<<20)
		if record {
			s.vm.RecordOrigins()
		}
		s.run(`kept = {} for i = 1, 50 do kept[i] = {x = i, y = i} end collectgarbage()`)
		return s.Stats().Memory
	}
	if with, without := inUse(true), inUse(false); with < without+50*150 {
		t.Errorf("%d bytes are in use with the origins of 50 tables, and %d without", with, without)
	}
}

const hoarder = `local cache
	function fill() while true do cache = {cache} end end
	function add() cache = {cache, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15} end
	function clear() for i = 1, 1000 do local note = "clearing " .. i end cache = nil end`

func TestScriptCanFreeMemoryAfterTheLimit(t *testing.T) {
	s := newLimitedState(t, 2<<20)
	s.run(hoarder)
	for round := range 3 {
		for range round + 1 {
			wantIs(t, s.call("fill"), api.ErrMemory)
		}
		wantIs(t, s.call("clear"), nil)
		s.run(`local _ = ("x"):rep(900000)`)
	}
}

func TestCallsAfterTheLimitCannotCreepPastIt(t *testing.T) {
	const limit = 128 << 10
	for _, name := range []string{"fill", "add"} {
		s := newLimitedState(t, limit)
		s.run(hoarder)
		wantIs(t, s.call("fill"), api.ErrMemory)
		for range 400 {
			_ = s.call(name)
		}
		wantIs(t, s.call(name), api.ErrMemory)
		if got := s.vm.Measure(); got > limit+100<<10 {
			t.Errorf("calls of %s have kept %d KiB", name, got>>10)
		}
	}
}

// A countdown is a context whose deadline passes when it has been asked a number of times.
type countdown struct {
	context.Context
	left *int
}

func (c countdown) Err() error {
	if *c.left--; *c.left < 0 {
		return context.DeadlineExceeded
	}
	return nil
}

func TestDeadlineReachesIntoAFullCollection(t *testing.T) {
	s := newLimitedState(t, 64<<20)
	s.vm.Poison = true
	s.run(`local function chain(n)
			local keys, links = {}, setmetatable({}, {__mode = "k"})
			for i = 1, n do keys[i] = {} end
			for i = n - 1, 1, -1 do links[keys[i]] = keys[i + 1] end
			return links, keys[1]
		end
		local function length(links, key)
			local n = 0
			while key do n, key = n + 1, links[key] end
			return n
		end
		local links, root = chain(8000)
		local otherLinks, otherRoot = chain(8000)
		-- Only a finalizer can reach the second chain.
		local meta = {}
		function meta.__gc(dead) finalized = length(otherLinks, dead[1]) setmetatable(dead, meta) end
		setmetatable({otherRoot}, meta)
		function collect() collectgarbage() end
		function checkLinks() collectgarbage() assert(length(links, root) == 8000) end
		function check() finalized = nil checkLinks() assert(finalized == 8000) end
		collectgarbage()`)
	collect := func(polls int) (brokenOff bool) {
		before := s.vm.Collections
		_, err := s.Global("collect").Function().Call(countdown{t.Context(), &polls})
		if err != nil {
			wantIs(t, err, context.DeadlineExceeded)
		}
		return s.vm.Collections == before
	}
	polls := 0
	for ; collect(polls); polls++ {
		wantIs(t, s.call("check"), nil)
	}
	if polls < 12 {
		t.Errorf("a collection could be broken off at %d points, want 12 or more", polls)
	}
	// Enough for the marks to wrap around, if each of these began anew.
	for range heap.LastEpoch + 1 {
		collect(3)
	}
	wantIs(t, s.call("checkLinks"), nil)
	wantIs(t, vm.Verify(s.vm), nil)
}

func TestHeapShrinksAfterAPeak(t *testing.T) {
	s := newLimitedState(t, api.Unlimited)
	s.run(`local peak = {} for i = 1, 3e4 do peak[i] = ("x"):rep(500) end collectgarbage()`)
	s.run(`for i = 1, 15e4 do last = ("x"):rep(2000) end`)
	s.wantFootprint(6 << 20)
}

func TestStacksShrinkAfterAPeak(t *testing.T) {
	const dive = `local function dive(n) return n == 0 and 0 or 1 + dive(n - 1) end `
	s := newLimitedState(t, api.Unlimited)
	s.run(dive + `dive(1e5)`)
	if main := s.vm.Main; main.Top-main.Limit > 64<<10 {
		t.Errorf("an idle State has a stack of %d KiB", (main.Top-main.Limit)>>10)
	}
	s.run(dive + `workers = {}
		for i = 1, 20 do
			workers[i] = coroutine.wrap(function() local n = dive(2000) coroutine.yield() return n + dive(10) end)
			workers[i]()
		end
		collectgarbage() collectgarbage()`)
	if got := s.Stats().Memory; got > 256<<10 {
		t.Errorf("20 shallow coroutines keep %d KiB", got>>10)
	}
	s.run(`for _, worker in ipairs(workers) do assert(worker() == 2010) end`)
}

func TestMappingsEndWithTheirState(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has mappings")
	}
	for _, fill := range []string{`big = ("x"):rep(5e6)`, `for i = 1, 3e5 do small = {small} end`} {
		wantMappingsToEnd(t, fill)
	}
}

func wantMappingsToEnd(t *testing.T, fill string) {
	s := newLimitedState(t, api.Unlimited)
	s.run(fill)
	before := heap.Mapped()
	if wantIs(t, s.Close(t.Context()), nil); before-heap.Mapped() < 4<<20 {
		t.Errorf("Close took the mapped bytes from %d to %d", before, heap.Mapped())
	}
	s = newLimitedState(t, api.Unlimited)
	s.run(fill)
	before = heap.Mapped()
	runtime.KeepAlive(s)
	for tries := 0; before-heap.Mapped() < 4<<20; tries++ {
		if tries == 1000 {
			t.Fatal("a dropped State has kept its mapping")
		}
		runtime.GC()
		time.Sleep(time.Millisecond)
	}
}
