package object

import (
	"slices"
	"sync/atomic"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A UnitID names a Unit within the process.
type UnitID uint32

var lastUnitID atomic.Uint32

// A Unit is a linked chunk. A State pins it for as long as it has one of its
// closures or constants.
type Unit struct {
	Main *Proto
	// Size is about how many bytes of Go's heap the unit takes.
	Size int64
	// UpvaluesMutable is set once the debug library has changed a captured variable.
	UpvaluesMutable atomic.Bool
	// Quota is its own, unless it is Adopted.
	Quota *Quota
	// Adopted is set if a script loaded it, and so only memory limits bound such units.
	Adopted  bool
	retained atomic.Bool

	id         UnitID
	strings    []uint64
	callStub   uintptr
	dependents dependents
}

// Sizes of an interpreter frame beyond its registers.
const (
	FrameHeader = 32
	FrameFooter = 16 // holds the return address
)

// Link readies a function and those in it for one Engine. Machine code calls them
// through callStub until they are optimized; it is 0 if the Engine only interprets.
func Link(main *bytecode.Proto, callStub uintptr) *Unit {
	l := linker{unit: &Unit{id: UnitID(lastUnitID.Add(1)), callStub: callStub, Quota: new(Quota)}, offsets: map[string]uintptr{}}
	l.measure(main)
	l.unit.strings = make([]uint64, l.size/8+1)
	l.unit.Size = int64(l.size)
	for text := range l.offsets {
		staticString(heap.AddressOf(l.string(text)), text, heap.Shared).Owner = l.unit.id
	}
	l.unit.Main = l.link(main, nil)
	return l.unit
}

// About what the parts of a function take once it has run, with their liveness
// tables and inline caches.
const protoBytes, instrBytes, itemBytes = 768, 160, 48

// LongReturn is set in the D of each Return of a function that has more than
// longFunction instructions. A stack of such frames takes long to return through.
const LongReturn, longFunction = 1 << 30, 512

type linker struct {
	unit    *Unit
	offsets map[string]uintptr // in unit.strings
	size    uintptr
}

func (l *linker) measure(p *bytecode.Proto) {
	for _, k := range p.Constants {
		if _, known := l.offsets[k.Text]; !known && k.Kind == bytecode.StringConstant {
			l.offsets[k.Text] = l.size
			l.size += StringSize(len(k.Text))
		}
	}
	for _, child := range p.Protos {
		l.measure(child)
	}
}

func (l *linker) string(text string) *String {
	return heap.At[String](heap.AddressOf(&l.unit.strings[0]) + l.offsets[text])
}

func (l *linker) constant(k bytecode.Constant) Value {
	switch k.Kind {
	case bytecode.FalseConstant:
		return False
	case bytecode.TrueConstant:
		return True
	case bytecode.IntConstant:
		return Value{k.Bits, TagInt}
	case bytecode.FloatConstant:
		return Value{k.Bits, TagFloat}
	case bytecode.StringConstant:
		return l.string(k.Text).Value()
	}
	return Nil
}

func (l *linker) link(source *bytecode.Proto, parent *Proto) *Proto {
	p := &Proto{
		Source: source, Unit: l.unit, Params: source.Params, IsVararg: source.IsVararg,
		FrameSize: FrameHeader + uintptr(source.Registers)*ValueSize + FrameFooter,
		Instrs:    make([]Instr, len(source.Code)),
		Constants: make([]Value, len(source.Constants)),
		Templates: make([]Template, len(source.Templates)),
		Protos:    make([]*Proto, len(source.Protos)),
	}
	p.HasClosing = slices.ContainsFunc(source.Variables, func(v bytecode.Variable) bool { return v.Closes() })
	p.findOrigins(parent)
	p.Start = heap.AddressOf(&p.Instrs[0])
	p.Entry.Store(l.unit.callStub)
	l.unit.Size += int64(protoBytes + instrBytes*len(source.Code) +
		itemBytes*(len(source.Constants)+len(source.Upvalues)+len(source.Variables)+len(source.Operands)+len(source.KeyLines)+2*len(source.Templates)))
	for i, k := range source.Constants {
		p.Constants[i] = l.constant(k)
	}
	for i, t := range source.Templates {
		for _, key := range t.Keys {
			if key == bytecode.Positional {
				p.Templates[i].Items++
			} else {
				p.Templates[i].Keys = append(p.Templates[i].Keys, p.Constants[key].Str())
			}
		}
	}
	for i, child := range source.Protos {
		p.Protos[i] = l.link(child, p)
	}
	for pc, code := range source.Code {
		in := &p.Instrs[pc]
		in.Instr = code
		if target, jumps := code.Target(); jumps {
			in.D = (int32(target) - int32(pc)) * int32(InstrSize)
		}
		if code.Op == bytecode.Return && len(source.Code) > longFunction {
			in.D |= LongReturn
		}
		if code.Op == bytecode.Closure {
			p.Protos[code.D].MadeAt = bytecode.PC(pc)
		}
		if code.Op.HasLiteral() {
			k := p.Constants[code.Literal()]
			in.Word.Store(k.Bits)
			in.Aux.Store(uint32(k.Tag))
		}
	}
	return p
}

func (p *Proto) findOrigins(parent *Proto) {
	if parent != nil {
		p.Parent, p.Depth = parent, parent.Depth+1
	}
	p.Origins = make([]Origin, len(p.Source.Upvalues))
	for i, u := range p.Source.Upvalues {
		switch {
		case parent == nil:
			p.Origins[i] = Origin{-1, bytecode.Reg(i)}
		case u.InParent:
			p.Origins[i] = Origin{parent.Depth, u.Index}
		default:
			p.Origins[i] = parent.Origins[u.Index]
		}
	}
}
