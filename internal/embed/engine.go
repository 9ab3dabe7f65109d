// Package embed holds the Engine, Program and State behind package tycho, and the Pool.
//
// The public types are defined as these, as in "type Engine embed.Engine". Such a type
// has none of the methods here, and the fields are unexported, so a host sees only what
// package tycho declares. A package of this module that is given a *tycho.Engine
// converts it, as in (*embed.Engine)(eng), and the compiler checks that.
package embed

import (
	"cmp"
	"fmt"
	"strings"
	"sync"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/compile"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/bind"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/plan"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit"
	"github.com/tycho-lua/tycho/lang"
)

// Options has the fields of tycho.Options, which converts to it.
type Options struct {
	Language  lang.Version
	JIT       jit.Options
	Types     []ffi.TypeSpec
	MaxSource int64
}

// An Engine is a vm.Engine with its JIT and the members that it adds to Go types.
type Engine struct {
	vm        *vm.Engine
	debug     debugflags.Flags
	stats     func() jit.Stats
	types     *bind.Types
	maxSource int64
	// remedy55 says how to run source of Lua 5.5.
	remedy55 string
	// badTypes is what is wrong with Options.Types or Options.Language. tycho.New has no way to say so.
	badTypes error

	planTypes     *plan.Types
	makePlanTypes sync.Once
}

// NewEngine returns an Engine.
func NewEngine(opt Options, debug debugflags.Flags) *Engine {
	e := &Engine{vm: vm.NewEngine(), debug: debug, maxSource: cmp.Or(opt.MaxSource, bytecode.DefaultMaxSource)}
	var badLanguage error
	if e.vm.Version = bytecode.Version(opt.Language); e.vm.Version >= bytecode.NumVersions {
		e.vm.Version = bytecode.Lua54
		badLanguage = fmt.Errorf("Options.Language is %d, want lang.Lua51, lang.Lua54 or lang.Lua55", opt.Language)
	}
	e.remedy55 = bytecode.Remedy55
	e.stats = jit.Attach(e.vm, opt.JIT, debug)
	var specs []bind.TypeSpec
	for _, spec := range opt.Types {
		specs = append(specs, bind.TypeSpec(spec))
	}
	e.types, e.badTypes = bind.NewTypes(specs)
	e.badTypes = cmp.Or(badLanguage, e.badTypes)
	return e
}

// SetRemedy55 replaces what a syntax error advises if the source is Lua 5.5.
func (e *Engine) SetRemedy55(remedy string) { e.remedy55 = remedy }

// VM returns the engine of the runtime.
func (e *Engine) VM() *vm.Engine { return e.vm }

// Stats returns what the JIT has done.
func (e *Engine) Stats() jit.Stats {
	stats := e.stats()
	stats.Shapes, stats.ShapesRefused = e.vm.Shapes.Stats()
	return stats
}

// A Program is a chunk that is linked to one Engine.
type Program struct {
	engine *Engine
	unit   *object.Unit
	text   string // the source, for Check; empty if binary
	binary bool
}

// Compile compiles source text, or reads a result of string.dump.
func (e *Engine) Compile(name string, src []byte) (*Program, error) {
	if err := e.checkSize(name, int64(len(src))); err != nil {
		return nil, err
	}
	source := bytecode.File(name, src)
	source.Version = e.vm.Version
	binary := strings.HasPrefix(source.Text, bytecode.Signature[:1])
	translate := compile.Chunk
	if binary {
		translate = func(s bytecode.Source) (*bytecode.Proto, error) {
			return bytecode.Undump([]byte(s.Text), s.Name, s.Version)
		}
	}
	main, err := translate(source)
	if err != nil {
		lang.Hint(source, err, e.remedy55)
		return nil, err
	}
	p := &Program{engine: e, unit: e.vm.Link(main), binary: binary}
	if !binary {
		p.text = source.Text
	}
	e.vm.Chunks.Add(p.unit)
	if e.debug.Dump&debugflags.DumpBytecode != 0 {
		e.list(p.unit.Main)
	}
	return p, nil
}

func (e *Engine) checkSize(name string, size int64) error {
	switch {
	case e.maxSource < api.Unlimited:
		return fmt.Errorf("Options.MaxSource is %d, want 0 or more, or api.Unlimited", e.maxSource)
	case e.maxSource == api.Unlimited || size <= e.maxSource:
		return nil
	}
	limit := fmt.Sprintf("%d bytes", e.maxSource)
	if e.maxSource%(1<<20) == 0 {
		limit = fmt.Sprintf("%d MiB", e.maxSource>>20)
	}
	return &lang.Error{
		Source: bytecode.ShortSource(bytecode.File(name, nil).Name), Line: 1, Column: 1,
		Message: fmt.Sprintf("source is too large (%d bytes, limit is %s; raise Options.MaxSource)", size, limit),
	}
}

func (e *Engine) list(p *object.Proto) {
	if strings.HasSuffix(stackmap.Name(p), e.debug.Only) {
		bytecode.Listing(e.debug.Output, p.Source)
		fmt.Fprintln(e.debug.Output)
	}
	for _, child := range p.Link().Protos {
		e.list(child)
	}
}

// Engine returns the Engine that p is linked to.
func (p *Program) Engine() *Engine { return p.engine }

// Name returns the chunk's name as messages show it.
func (p *Program) Name() string { return bytecode.ShortSource(p.unit.Main.Source.Source) }

// Interpreted returns p linked to a new Engine that is like its own, but has no JIT.
func (p *Program) Interpreted() *Program {
	e := &Engine{vm: vm.NewEngine(), types: p.engine.types, badTypes: p.engine.badTypes}
	e.vm.Version, e.vm.Stress.GC = p.engine.vm.Version, p.engine.debug.Stress.GC
	e.vm.JoinSampler(p.engine.vm)
	return &Program{engine: e, unit: e.vm.Link(p.unit.Main.Source), binary: p.binary}
}
