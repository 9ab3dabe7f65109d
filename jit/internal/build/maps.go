package build

import (
	"fmt"

	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Maps encodes the stack maps for the machine code of g. If verify is set, it checks that
// each decodes to what went in.
func (g *Graph) Maps(out *codegen.Output, verify bool) (*stackmap.Code, error) {
	code := g.code
	code.Size, code.FrameSize = len(out.Code)-g.markBytes, uintptr(out.FrameSize)
	l := locator{out: out, places: arena.Table[place](&g.Func.Scratch, g.Func.NumValues())}
	for _, point := range out.Safepoints {
		l.encoder.Add(point.Offset, l.locate(point))
	}
	if l.encoder.Finish(code); !verify {
		return code, nil
	}
	rest := out.Safepoints
	for got := range code.Safepoints {
		if got.Offset != rest[0].Offset || !got.State.Equal(l.locate(rest[0])) {
			break
		}
		rest = rest[1:]
	}
	if len(rest) > 0 {
		return nil, fmt.Errorf("%s: the stack map at %#x does not decode to what was encoded", g.Func.Name, rest[0].Offset)
	}
	return code, nil
}

// A locator finds where the values of frame states are.
type locator struct {
	out     *codegen.Output
	encoder stackmap.Encoder
	places  []place // by value ID
	visit   int32   // counts the calls of locate
	buffer  stackmap.Values
}

type place struct {
	// home is the value's constant or slot, if hasHome.
	home    stackmap.Location
	hasHome bool
	// register holds it during one visit.
	register uint8
	visit    int32
}

// locate returns the stack map of point, which is valid until the next call: safepoints
// share the parts of their maps as they share Envs.
func (l *locator) locate(point codegen.Safepoint) *stackmap.FrameState {
	l.visit++
	for _, held := range point.Registers {
		if int(held.Value.ID) < len(l.places) && !held.Value.IsConst() {
			p := &l.places[held.Value.ID]
			p.register, p.visit = held.Register, l.visit
		}
	}
	l.buffer = l.buffer[:0]
	for env := range point.Value.State.Envs {
		start := len(l.buffer)
		for _, v := range env.Values {
			l.buffer = append(l.buffer, l.locationOf(v))
		}
		*env.MapValues() = l.buffer[start:]
	}
	return point.Value.State.Map
}

func (l *locator) locationOf(v *ir.Value) stackmap.Location {
	p := &l.places[v.ID]
	switch {
	// A register wins: while a value is in one, its slot may not have been written.
	case p.visit == l.visit:
		return stackmap.Register(p.register)
	case p.hasHome:
	case v.IsConst():
		p.home, p.hasHome = l.encoder.Constant(v.Aux), true
	default:
		offset, _ := l.out.Slot(v) // without one, it is in a register wherever it matters
		p.home, p.hasHome = stackmap.Slot(offset), true
	}
	return p.home
}
