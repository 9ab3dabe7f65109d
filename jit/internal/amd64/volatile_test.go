package amd64

import (
	goflag "flag"
	"testing"

	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/irtest"
)

// A clobberingTarget makes the code for Windows, and does what Windows may: it
// overwrites the word below RSP after every instruction.
type clobberingTarget struct{ target }

type clobberingEmitter struct {
	*emitter
	first *obj.Prog
}

func newClobberingEmitter(frame codegen.FrameLayout) clobberingEmitter {
	e := newEmitter(frame)
	e.volatileBelowSP = true
	return clobberingEmitter{e, e.Last()}
}

func (clobberingTarget) NewEmitter(frame codegen.FrameLayout) codegen.Emitter {
	return newClobberingEmitter(frame)
}

func (clobberingTarget) Stubs() ([]byte, abi.Stubs, error) {
	e := newClobberingEmitter(codegen.FrameLayout{})
	return e.stubs(e.Finish)
}

func (e clobberingEmitter) Finish() ([]byte, []int32, error) {
	for p, last := e.first, e.Last(); p != last; p = p.Link {
		if p.As == x86.ALONG || p.Link.As == x86.ALONG { // the entries of a function have a fixed size
			continue
		}
		store := &obj.Prog{Ctxt: p.Ctxt, As: x86.AMOVQ, Link: p.Link}
		e.encode(&store.From, imm(-1))
		e.encode(&store.To, mem(rsp, -8))
		p.Link, p = store, store
	}
	return e.emitter.Finish()
}

func TestNothingLivesBelowRSP(t *testing.T) {
	// Few instructions touch RSP, so a few random programs reach them all.
	seeds := goflag.Lookup("irtest.seeds").Value
	defer seeds.Set(seeds.String())
	if err := seeds.Set("40"); err != nil {
		t.Fatal(err)
	}
	irtest.Conform(t, clobberingTarget{})
}
