//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"bytes"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/build"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/opt"
)

// A compiler is the vm.Optimizer of one Engine.
type compiler struct {
	engine    *vm.Engine
	machine   *machine
	options   Options
	debug     debugflags.Flags
	tolerance int32
	counters  counters
	space     *codeSpace
	retired   *retirement
	queue     queue
	outputMu  sync.Mutex
}

// A request asks for the code of a function, or of one of its loops.
type request struct {
	proto *object.Proto
	loop  *object.Instr
}

func (r request) String() string {
	if r.loop == nil {
		return stackmap.Name(r.proto)
	}
	return fmt.Sprintf("%s loop at line %d", stackmap.Name(r.proto), r.proto.Source.Line(build.LoopHeader(r.proto, r.loop)))
}

// Optimize implements vm.Optimizer.
func (c *compiler) Optimize(p *object.Proto, loop *object.Instr) {
	if line := int(p.Source.LineDefined); c.debug.NoOptimizer || 0 < line && line <= c.debug.Preamble {
		return // and p stays Busy
	}
	if c.options.Mode == Eager {
		c.serve(request{p, loop})
	} else {
		if c.queue.add(request{p, loop}); p.History.Busy.Load() && runtime.GOMAXPROCS(0) == 1 {
			runtime.Gosched() // or the compiler would wait for Go to preempt the script
		}
	}
}

const maxCompilations = 200 // of one function and its loops, within a few minutes

var (
	errStale    = errors.New("a guard widened during compilation")
	errUnstable = fmt.Errorf("it has been compiled %d times", maxCompilations)
)

// serve compiles what r asks for. It leaves the function Busy for good if it declines.
func (c *compiler) serve(r request) {
	// Room comes back as code is freed, so this refusal is not for good.
	if c.space.isFull(r.proto.Unit.Quota) {
		r.proto.History.Declined.Store(&errQuota)
		c.counters.update(func(s *Stats) { s.OverCodeQuota++ })
		if c.debug.Trace&debugflags.TraceCompile != 0 {
			c.printf("compile %v: postponed: %v\n", r, errQuota)
		}
		r.postpone()
		return
	}
	r.proto.History.Declined.Store(nil)
	start := time.Now()
	size, err := c.compile(r)
	outcome := ""
	switch {
	case err == nil:
		c.counters.update(func(s *Stats) { s.Compiled++; s.InlinedCalls += int64(size.inlined) })
		outcome = fmt.Sprintf("%d bytes, %d calls inlined, %d attempts, %v", size.bytes, size.inlined, size.attempts, time.Since(start).Round(time.Microsecond))
	case err == errStale:
		r.proto.History.NoteDeopt()
		outcome = "discarded: " + err.Error()
	default:
		if c.debug.Verify && !errors.Is(err, build.ErrTooLarge) && !errors.Is(err, errNoPage) && err != errUnstable {
			panic(fmt.Sprintf("tycho: compiling %v: %v", r, err))
		}
		r.proto.History.Declined.Store(new(err))
		c.counters.update(func(s *Stats) { s.Declined++ })
		outcome = "declined: " + err.Error()
	}
	if c.debug.Trace&debugflags.TraceCompile != 0 {
		c.printf("compile %v: %s\n", r, outcome)
	}
	if err == nil || err == errStale {
		r.proto.History.Busy.Store(false)
	}
}

// A compileStats is what a compilation came to.
type compileStats struct{ bytes, inlined, attempts int }

func (c *compiler) compile(r request) (size compileStats, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = fmt.Errorf("compiler fault: %v\n%s", fault, debug.Stack())
		}
	}()
	if r.proto.History.NoteCompilation() > maxCompilations {
		return size, errUnstable
	}
	var listing bytes.Buffer
	dumps := c.debug.Dump
	if !strings.HasSuffix(stackmap.Name(r.proto), c.debug.Only) {
		dumps = 0
	}
	defer func() {
		if listing.Len() > 0 {
			c.printf("%s", &listing)
		}
	}()

	graph, err := build.Build(r.proto, r.loop, build.Options{
		Engine: c.engine, Stubs: c.machine.stubs, Routine: c.machine.routine, Disabled: c.debug.Disabled,
		Fuses: c.machine.target.Vectors().Fuses,
	})
	if err != nil {
		return size, err
	}
	defer graph.Func.Release()
	passes := opt.Options{Verify: c.debug.Verify, Disabled: build.Without(c.debug.Disabled), Vectors: c.machine.target.Vectors()}
	if dumps&debugflags.DumpIR != 0 {
		passes.Dump = func(pass string, f *ir.Func) {
			fmt.Fprintf(&listing, "== %v: %s\n", r, pass)
			ir.Print(&listing, f)
		}
	}
	if err := opt.Run(graph.Func, passes); err != nil {
		return size, err
	}
	opt.CountCycles(graph.Func)
	// Line markers go in after the passes, so that a profile does not change what they do.
	graph.Instrument(c.engine.ReserveLineMarkers)
	out, err := codegen.Compile(graph.Func, c.machine.target, codegen.Options{Verify: c.debug.Verify, MaxRegisters: c.debug.MaxRegisters})
	if err != nil {
		return size, err
	}
	code, err := graph.Maps(out, c.debug.Verify)
	if err != nil {
		return size, err
	}
	err = c.install(code, out.Code, graph)
	if dumps&debugflags.DumpAsm != 0 {
		fmt.Fprintf(&listing, "== %v: machine code at %#x\n%s", r, code.Entry, c.machine.target.Disassemble(out.Code))
	}
	if dumps&debugflags.DumpMaps != 0 {
		fmt.Fprintf(&listing, "== %v: stack maps\n", r)
		code.Print(&listing)
	}
	return compileStats{len(out.Code), len(graph.Inlined), graph.Attempts}, err
}

// install puts code to use, and retires what it replaces.
func (c *compiler) install(code *stackmap.Code, machineCode []byte, graph *build.Graph) error {
	// The code must be known by its address before it is installed, as another goroutine
	// may run it at once and then look for its stack maps.
	if err := c.space.place(code, machineCode); err != nil {
		return err
	}
	c.engine.Published.Add(1)
	// Install checks that what the code assumes is still so. If not, nothing refers to the
	// code, and the cleanup frees it.
	if !c.engine.Shapes.Guards.Install(&code.Code, graph.Assumptions, graph.ConstantUpvalues) {
		return errStale
	}
	c.engine.NoteCode(code)
	c.queue.dropInlined(graph.Inlined)
	c.retired.retire(&c.engine.Epoch, code.Proto.Retire())
	return nil
}
