package tycho_test

import (
	"runtime"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/testing/engines"
	"github.com/tycho-lua/tycho/internal/testing/testhooks"
)

// goHeap returns the bytes of Go's heap that are alive. It collects more than once,
// as cleanups and sync.Pools let go of things a cycle late.
func goHeap() int64 {
	var m runtime.MemStats
	for range 3 {
		runtime.GC()
	}
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc) + heap.Mapped()
}

func TestOneProgramCannotUseUpTheShapes(t *testing.T) {
	e := engines.Default(t)
	greedy := e.Program(`local run = ... for i = 1, 5000 do assert(load(("return {k%d_%d = 1}"):format(run, i))()) end`)
	for run := range 8 {
		must(e.State(tycho.Config{}).Run(t.Context(), greedy, run))
	}
	st := e.State(tycho.Config{})
	e.Run(st, "point = {north = 1, east = 2}")
	s := testhooks.Isolate(st)
	if s.GetName(s.Globals, "point").Table().Shape&object.Hashed != 0 {
		t.Error("no shape was left for another program")
	}
}

func TestCachesCannotKeepEveryLoadedChunk(t *testing.T) {
	e := engines.Default(t)
	// Each chunk calls the next, so its inline cache would keep all later ones.
	prog := e.Program(`
		local source = "local f = ... if f then f() end return '" .. ("x"):rep(1e5) .. "'"
		local previous = function(f) f() end
		for i = 1, 600 do
			local f = load(source, "=chunk")
			previous(f)
			previous = f
		end`)
	before := goHeap()
	must(e.State(tycho.Config{Limits: api.Limits{Memory: 8 << 20}}).Run(t.Context(), prog))
	if kept := goHeap() - before; kept > 40<<20 {
		t.Errorf("the Program keeps %d bytes of the chunks that it loaded", kept)
	}
	runtime.KeepAlive(prog)
}

func TestCompilingIsHeldToTheLimits(t *testing.T) {
	e := engines.Default(t)
	// This takes far more memory for each byte than typical source.
	const dense = `load("local a; return {" .. ("function()a()end,"):rep(8000) .. "}")`
	wantIs(t, e.Fail(e.State(tycho.Config{Limits: api.Limits{Memory: 4 << 20}}), dense), api.ErrMemory)
}
