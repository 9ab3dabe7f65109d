// Package asm is the one layer over golang-asm, which encodes instructions for
// both CPUs. It sets the library up on first use, reuses its memory, and turns
// its complaints into errors.
//
// Instructions reach the encoder as they are written: none of the rewrites of Go's
// assembler run, so there are no float literals, and on arm64 a zero is not ZR.
package asm

import (
	"errors"
	"fmt"
	"sync"

	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/objabi"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	_ "github.com/tycho-lua/tycho/jit/internal/asm/restoreenv" // or objabi may exit at start-up
)

// An Arch makes the Assemblers of one CPU. There must be only one for each
// LinkArch, whose tables are global. It is safe for concurrent use.
type Arch struct {
	Link *obj.LinkArch

	setup sync.Once
	idle  sync.Pool
	progs arena.Pool[obj.Prog]
}

// An Assembler collects the instructions of one piece of code.
type Assembler struct {
	arch        *Arch
	link        obj.Link
	progs       arena.Arena[obj.Prog]
	first, last *obj.Prog
	err         error
}

// New returns an empty Assembler.
func (arch *Arch) New() *Assembler {
	a, _ := arch.idle.Get().(*Assembler)
	if a == nil {
		a = &Assembler{arch: arch}
		a.progs.Pool = &arch.progs
		// obj.Linknew would read the environment, and exit if it disliked GOOS.
		// IsAsm keeps the encoder from padding jumps.
		a.link.Arch, a.link.Headtype, a.link.IsAsm = arch.Link, objabi.Hlinux, true
		a.link.DiagFunc = a.Errorf
		arch.setup.Do(func() { arch.Link.Init(&a.link) })
	}
	a.err, a.link.Errors = nil, 0
	// The arm64 encoder takes the first instruction for a function's header.
	a.first = a.newProg()
	a.first.As, a.last = obj.ANOP, a.first
	return a
}

func (a *Assembler) newProg() *obj.Prog {
	p := a.progs.New()
	p.Ctxt = &a.link
	return p
}

// Add appends an instruction, whose operands the caller fills in. An obj.ANOP
// takes no room, and can serve as a label.
func (a *Assembler) Add(as obj.As) *obj.Prog {
	p := a.newProg()
	p.As = as
	a.last.Link = p
	a.last = p
	return p
}

// Last returns the latest instruction. At first that is an obj.ANOP.
func (a *Assembler) Last() *obj.Prog { return a.last }

// Errorf makes Assemble fail. The first error wins.
func (a *Assembler) Errorf(format string, args ...any) {
	if a.err == nil {
		a.err = errors.New("assembler: " + fmt.Sprintf(format, args...))
	}
}

// Assemble encodes the instructions and sets the Pc of each. It may be called
// once. The instructions are valid until Release.
func (a *Assembler) Assemble() (code []byte, err error) {
	defer func() {
		// The encoder often goes on after a complaint, and then fails.
		if r := recover(); r != nil {
			a.Errorf("%v", r)
			code, err = nil, a.err
		}
	}()
	if a.err != nil {
		return nil, a.err
	}
	sym := obj.LSym{Func: &obj.FuncInfo{Text: a.first}}
	a.arch.Link.Assemble(&a.link, &sym, a.newProg)
	if a.err != nil {
		return nil, a.err
	}
	return sym.P, nil
}

// Release gives a's memory to a later Assembler.
func (a *Assembler) Release() {
	a.progs.Release()
	a.first, a.last = nil, nil
	a.arch.idle.Put(a)
}
