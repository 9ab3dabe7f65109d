package tycho

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/compile"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/switches"
	"github.com/tycho-lua/tycho/jit"
	"github.com/tycho-lua/tycho/lang"
)

// Options configures an Engine. The zero value suits most hosts.
type Options struct {
	// JIT says when to compile to machine code, and whom to tell of deoptimizations.
	JIT jit.Options
	// Types adds members, such as operators, to Go types. See ffi.Type.
	Types []ffi.TypeSpec
}

// An Engine compiles Programs and makes States. Its States share bytecode and
// machine code, so a new one runs warm. A process usually has one Engine. It is
// safe for concurrent use, and needs no closing.
type Engine struct {
	vm    *vm.Engine
	debug switches.Debug
	stats func() jit.Stats
	types *bind.Types
	// badTypes is what is wrong with Options.Types. New has no way to say so.
	badTypes error
}

// New returns an Engine.
func New(opt Options) *Engine { return newEngine(opt, switches.Debug{}) }

func newEngine(opt Options, debug switches.Debug) *Engine {
	e := &Engine{vm: vm.NewEngine(), debug: debug}
	e.stats = jit.Attach(e.vm, opt.JIT, debug)
	var specs []bind.TypeSpec
	for _, spec := range opt.Types {
		specs = append(specs, bind.TypeSpec(spec))
	}
	e.types, e.badTypes = bind.NewTypes(specs)
	return e
}

func init() {
	host.NewEngine = func(opt any, debug switches.Debug) any { return newEngine(opt.(Options), debug) }
	host.EngineOf = func(e any) *vm.Engine { return e.(*Engine).vm }
	host.StateOf = func(st any) *host.State { return st.(*State).host.Load() }
}

// Stats returns what the JIT has done for all States of e.
func (e *Engine) Stats() jit.Stats { return e.stats() }

// A Program is a compiled chunk. Any number of States of its Engine may run it at once.
type Program struct {
	engine *Engine
	unit   *object.Unit
	binary bool
}

// Compile compiles src, the contents of the file called name. As lua does, it skips
// a UTF-8 byte order mark and a first line that starts with '#'. A name that starts
// with '=' is a label, not a file, and messages show the rest of it.
//
// The error is an [*api.Error], whose Cause is a [*lang.Error] for a fault in the
// syntax. src may be a result of string.dump, which only a State with
// [GrantBinaryChunks] will run.
func (e *Engine) Compile(name string, src []byte) (*Program, error) {
	source := bytecode.File(name, src)
	binary := strings.HasPrefix(source.Text, bytecode.Signature[:1])
	translate := compile.Chunk
	if binary {
		translate = func(s bytecode.Source) (*bytecode.Proto, error) { return bytecode.Undump([]byte(s.Text), s.Name) }
	}
	main, err := translate(source)
	if err != nil {
		failure := &api.Error{Message: err.Error(), Source: bytecode.ShortSource(source.Name), Cause: err}
		if syntax, ok := errors.AsType[*lang.Error](err); ok {
			failure.Line = syntax.Line
		}
		return nil, failure
	}
	p := &Program{engine: e, unit: e.vm.Link(main), binary: binary}
	if e.debug.Dump&switches.DumpBytecode != 0 {
		e.list(p.unit.Main)
	}
	return p, nil
}

func (e *Engine) list(p *object.Proto) {
	if strings.HasSuffix(stackmap.Name(p), e.debug.Only) {
		bytecode.Listing(e.debug.Output, p.Source)
		fmt.Fprintln(e.debug.Output)
	}
	for _, child := range p.Protos {
		e.list(child)
	}
}

// name returns the chunk's name as messages show it.
func (p *Program) name() string { return bytecode.ShortSource(p.unit.Main.Source.Source) }

// blame puts p's name on an error that has no position, such as that of a bad result.
func (p *Program) blame(e *api.Error) {
	if e.Source == "" {
		e.Source, e.Message = p.name(), p.name()+": "+e.Message
	}
}
