// Package compile turns Lua source into Tycho's bytecode.
//
// Hosts have [Listing]. [Chunk] is for the engine: it takes an internal type, and may change.
package compile

import (
	"bufio"
	"io"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/syntax"
	"github.com/tycho-lua/tycho/lang"
)

// Listing compiles src, the contents of the file called name, and writes the
// bytecode of each function to w. The text is for people, and may change between
// versions. A fault in src is a [*lang.Error]. It is safe for concurrent use.
func Listing(w io.Writer, name string, src []byte) error {
	p, err := Chunk(bytecode.File(name, src))
	if err != nil {
		return err
	}
	out := bufio.NewWriter(w)
	list(out, p)
	return out.Flush()
}

func list(w *bufio.Writer, p *bytecode.Proto) {
	bytecode.Listing(w, p)
	for _, child := range p.Protos {
		w.WriteByte('\n')
		list(w, child)
	}
}

// Chunk is for the engine. It compiles a main chunk, which is vararg and has the one
// upvalue _ENV. An error is a [*lang.Error].
func Chunk(src bytecode.Source) (*bytecode.Proto, error) {
	// Constructors spend registers freely, so a chunk that runs out gets a second
	// try in which they spend none.
	main, overflow, err := generate(src, plentyOfRegisters)
	if err == nil && overflow != nil {
		main, overflow, err = generate(src, 0)
	}
	if err != nil {
		return nil, err
	}
	if overflow != nil {
		return nil, lang.ErrorAt(src, overflow.Pos, overflow.Message)
	}
	inheritImmutable(main)
	return main, nil
}

// generate compiles each function as soon as it is parsed, and returns the last, which
// is the chunk.
func generate(src bytecode.Source, plenty reg) (main *bytecode.Proto, overflow *syntax.Overflow, err error) {
	g := newGenerator(src, plenty)
	err = lang.Parse(src, func(arena *syntax.Arena, f *syntax.Function) {
		g.arena = arena
		g.tryFunction(f)
		if main, overflow = f.Code, f.Overflow; main != nil && f.Line == 0 {
			main.Upvalues[0].Immutable = !f.Upvalues[0].Var.Assigned
		}
	})
	g.recycle()
	return main, overflow, err
}

// tryFunction sets f.Code or f.Overflow. The parser goes on either way, because a fault
// in the syntax comes first, wherever it is.
func (g *generator) tryFunction(f *syntax.Function) {
	defer func() {
		switch r := recover().(type) {
		case nil:
		case *syntax.Overflow:
			f.Overflow = r
			g.reset()
		default:
			panic(r)
		}
	}()
	f.Code = g.function(f)
}

// inheritImmutable completes the upvalues that the functions inside p take from an
// enclosing function's own. An assignment could follow until the variable's function ended.
func inheritImmutable(p *bytecode.Proto) {
	for _, child := range p.Protos {
		for i := range child.Upvalues {
			if u := &child.Upvalues[i]; !u.InParent {
				u.Immutable = p.Upvalues[u.Index].Immutable
			}
		}
		inheritImmutable(child)
	}
}
