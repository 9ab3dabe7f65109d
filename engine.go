package tycho

import (
	"errors"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/ffi"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/embed"
	"github.com/tycho-lua/tycho/jit"
	"github.com/tycho-lua/tycho/lang"
)

// Options configures an Engine. The zero value suits most hosts.
type Options struct {
	// Language is the version of Lua that the Engine runs: lang.Lua54, which is the zero
	// value, lang.Lua51 or lang.Lua55. It refuses the dumps and saves of another.
	Language lang.Version
	// JIT says when to compile to machine code, and whom to tell of deoptimizations.
	JIT jit.Options
	// Types adds members, such as operators, to Go types. See ffi.Type.
	Types []ffi.TypeSpec
	// MaxSource is the size in bytes of the largest chunk that Compile takes. 0 means
	// 32 MiB, and api.Unlimited lifts the limit. What a script loads or requires is held
	// to its State's limits instead.
	MaxSource int64
}

// An Engine compiles Programs and makes States. Its States share bytecode and
// machine code, so a new one runs warm. A process usually has one Engine. It is
// safe for concurrent use, and needs no closing.
type Engine embed.Engine

func (e *Engine) inner() *embed.Engine { return (*embed.Engine)(e) }

// New returns an Engine.
func New(opt Options) *Engine {
	return (*Engine)(embed.NewEngine(embed.Options(opt), debugflags.Flags{}))
}

// Stats returns what the JIT has done for all States of e.
func (e *Engine) Stats() jit.Stats { return e.inner().Stats() }

// A Program is a compiled chunk. Any number of States of its Engine may run it at once.
type Program embed.Program

func (p *Program) inner() *embed.Program { return (*embed.Program)(p) }

// Compile compiles src, the contents of the file called name. As lua does, it skips
// a UTF-8 byte order mark and a first line that starts with '#'. A name that starts
// with '=' is a label, not a file, and messages show the rest of it.
//
// The error is an [*api.Error], whose Cause is a [*lang.Error] for a fault in the
// syntax. src may be a result of string.dump, which only a State with
// [GrantBinaryChunks] will run. One that is larger than [Options.MaxSource] is refused unread.
func (e *Engine) Compile(name string, src []byte) (*Program, error) {
	p, err := e.inner().Compile(name, src)
	if err != nil {
		failure := &api.Error{Message: err.Error(), Source: bytecode.ShortSource(bytecode.File(name, nil).Name), Cause: err}
		if syntax, ok := errors.AsType[*lang.Error](err); ok {
			failure.Line = syntax.Line
		}
		return nil, failure
	}
	return (*Program)(p), nil
}

// addSource puts p's name on an error that has no position, such as that of a bad result.
func (p *Program) addSource(e *api.Error) {
	if name := p.inner().Name(); e.Source == "" {
		e.Source, e.Message = name, name+": "+e.Message
	}
}
