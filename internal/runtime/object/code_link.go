package object

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// A UnitID names a Unit within the process.
type UnitID uint32

var lastUnitID atomic.Uint32

// A Unit is a chunk as an Engine runs it. A State pins it for as long as it has one of its
// closures or constants.
//
// Most functions of a library never run, so each is linked at its first call. Until then its
// Proto has just what a closure of it needs, and its Entry leads to Go.
type Unit struct {
	Main *Proto
	// Size is about how many bytes of Go's heap the unit takes once all of it has run.
	Size int64
	// UpvaluesMutable is set once the debug library has changed a captured variable.
	UpvaluesMutable atomic.Bool
	// Quota is its own, unless it is Adopted.
	Quota *Quota
	// Adopted is set if a script loaded it, and so only memory limits bound such units.
	Adopted bool
	// IsModule is set if it belongs to no program, but to all States that require it.
	IsModule bool
	// NamesMode is set if "__mode" is one of its constants, so it may make a table weak after setmetatable.
	NamesMode bool
	retained  atomic.Bool
	// inCoroutines is set once a State with coroutines has pinned it.
	inCoroutines atomic.Bool

	id         UnitID
	stubs      EntryStubs
	linker     linker
	dependents dependents

	transitions atomic.Pointer[Transitions]
	goTexts     atomic.Pointer[GoTexts]
}

// Sizes of an interpreter frame beyond its registers.
const (
	FrameHeader = 32
	FrameFooter = 16 // holds the return address
)

// EntryStubs has what the Entry of a function is while it has no optimized code. Both addresses are 0
// if the Engine only interprets.
type EntryStubs struct {
	Unlinked    uintptr // has Go make the call
	Interpreted uintptr
	// Published is the Engine's word of that name, or nil.
	Published *atomic.Uint32
}

// Link readies a chunk for one Engine. If quota is nil, the chunk gets its own.
func Link(main *bytecode.Proto, stubs EntryStubs, quota *Quota) *Unit {
	if quota == nil {
		quota = new(Quota)
	}
	both := new(struct {
		Unit
		main Proto
	})
	u := &both.Unit
	u.Main, u.Size, u.Quota, u.id, u.stubs = &both.main, int64(unitBytes), quota, UnitID(lastUnitID.Add(1)), stubs
	u.measure(main)
	u.Main.declare(main, u)
	return u
}

// What a function comes to take as it runs is counted from the start. To count it as it is
// allocated would make a State's memory depend on its tier, and on the other States.
const (
	unitBytes     = unsafe.Sizeof(Unit{}) + unsafe.Sizeof(Quota{}) + 2*unsafe.Sizeof(pin{})
	protoBytes    = unsafe.Sizeof(Proto{}) + unsafe.Sizeof(bytecode.Liveness{}) + unsafe.Sizeof(&Proto{})
	instrBytes    = InstrSize + 2*unsafe.Sizeof(bytecode.RegSet{})
	cacheBytes    = unsafe.Sizeof(InlineCache{}) + 2*unsafe.Sizeof(Path{}) // with a case or two
	constantBytes = ValueSize + StringData + 16                            // as a string, without its text
)

// measure adds up what p and the functions inside it will take.
func (u *Unit) measure(p *bytecode.Proto) {
	size := uintptr(p.Size()) + protoBytes + instrBytes*uintptr(len(p.Code)) + constantBytes*uintptr(len(p.Constants)) +
		unsafe.Sizeof(VariableID{})*uintptr(len(p.Upvalues)) + unsafe.Sizeof(Template{})*uintptr(len(p.Templates))
	u.Size += int64(size)
	for i := range p.Templates {
		u.Size += int64(len(p.Templates[i].Keys)) * int64(unsafe.Sizeof(&String{}))
	}
	caches := int64(len(p.Code))
	for i := range p.Code {
		caches -= int64(lacksInlineCache[p.Code[i].Op])
	}
	u.Size += caches * int64(cacheBytes)
	for i := range p.Constants {
		if k := &p.Constants[i]; k.Kind == bytecode.StringConstant {
			u.Size += int64(len(k.Text))
			u.linker.needed += StringSize(len(k.Text)) / 8
			u.NamesMode = u.NamesMode || k.Text == "__mode"
		}
	}
	u.linker.unlinked++
	for _, child := range p.Protos {
		u.measure(child)
	}
}

// lacksInlineCache is 1 for each op that neither looks up a key or a metamethod, nor calls, nor
// counts the iterations of a loop.
var lacksInlineCache = [256]uint8{
	bytecode.Move: 1, bytecode.LoadNil: 1, bytecode.LoadK: 1, bytecode.NewBox: 1, bytecode.GetBox: 1, bytecode.SetBox: 1,
	bytecode.GetUpval: 1, bytecode.SetUpval: 1, bytecode.NewTable: 1, bytecode.SetList: 1, bytecode.SetListOpen: 1,
	bytecode.Not: 1, bytecode.Jump: 1, bytecode.JumpIf: 1, bytecode.JumpEqK: 1, bytecode.ForPrep: 1,
	bytecode.Return: 1, bytecode.VarArg: 1, bytecode.ArgCount: 1, bytecode.Closure: 1, bytecode.LoadUnpacker: 1, bytecode.Undefined: 1,
}

// LongReturn is set in the D of each Return of a function that has more than
// LongFunction instructions. A stack of such frames takes long to return through.
const LongReturn, LongFunction = 1 << 30, 512

// declare makes p the unlinked Proto of source.
func (p *Proto) declare(source *bytecode.Proto, u *Unit) {
	p.Source, p.Unit, p.Params, p.IsVararg = source, u, source.Params, source.IsVararg
	p.FrameSize = FrameHeader + uintptr(source.Registers)*ValueSize + FrameFooter
	p.IsPlain = !p.IsVararg && len(source.Code) <= LongFunction
	p.SetEntry(u.stubs.Unlinked)
}

// IsLinked reports whether p is a Lua function that is ready to run.
func (p *Proto) IsLinked() bool { return p.linked.Load() }

// Link fills in the rest of p, if it is a Lua function and no goroutine has yet. It returns p.
func (p *Proto) Link() *Proto {
	if !p.linked.Load() && !p.IsBuiltin {
		p.linkOnce()
	}
	return p
}

func (p *Proto) linkOnce() {
	l := &p.Unit.linker
	l.mu.Lock()
	defer l.mu.Unlock()
	if p.linked.Load() {
		return
	}
	source := p.Source
	p.HasClosing = slices.ContainsFunc(source.Variables, func(v bytecode.Variable) bool { return v.Closes() })
	p.findUpvalueIDs()
	p.Constants = l.constants(source.Constants, p.Unit.id)
	p.Templates = make([]Template, len(source.Templates))
	for i := range source.Templates {
		p.linkTemplate(i)
	}
	p.Protos = make([]*Proto, len(source.Protos))
	children := make([]Proto, len(source.Protos))
	for i := range children {
		child := &children[i]
		child.declare(source.Protos[i], p.Unit)
		p.Protos[i], child.Parent, child.Depth = child, p, p.Depth+1
	}
	p.linkCode()
	if l.unlinked--; l.unlinked == 0 {
		l.interned = nil
	}
	if published := p.Unit.stubs.Published; published != nil {
		published.Add(0) // the race detector does not see machine code load Entry
	}
	// Machine code goes by the first of these, and Go by the second.
	p.SetEntry(p.Unit.stubs.Interpreted)
	p.linked.Store(true)
}

func (p *Proto) linkCode() {
	source := p.Source
	p.Instrs = make([]Instr, len(source.Code))
	p.Start = heap.AddressOf(&p.Instrs[0])
	for pc, code := range source.Code {
		in := &p.Instrs[pc]
		in.Instr = code
		if target, jumps := code.Target(); jumps {
			in.D = (int32(target) - int32(pc)) * int32(InstrSize)
		}
		if code.Op == bytecode.Return && len(source.Code) > LongFunction {
			in.D |= LongReturn
		}
		if code.Op == bytecode.Closure {
			p.Protos[code.D].MadeAt = bytecode.PC(pc)
		}
		if code.Op.HasLiteral() {
			k := p.Constants[code.Literal()]
			// No other goroutine sees in yet, and an atomic store would cost more than all the rest.
			*(*uint64)(unsafe.Pointer(&in.Word)), *(*uint32)(unsafe.Pointer(&in.Aux)) = k.Bits, uint32(k.Tag)
		}
	}
}

func (p *Proto) linkTemplate(i int) {
	t, keys := &p.Templates[i], p.Source.Templates[i].Keys
	// The rows of a data file mostly have the keys of the row before, and then share them.
	for j := i - 1; j >= max(i-bytecode.RecentTemplates, 0); j-- {
		if slices.Equal(p.Source.Templates[j].Keys, keys) {
			t.Keys, t.Items = p.Templates[j].Keys, p.Templates[j].Items
			return
		}
	}
	var named [bytecode.MaxTemplateItems]*String
	n := 0
	for _, key := range keys {
		if key != bytecode.Positional {
			named[n] = p.Constants[key].Str()
			n++
		}
	}
	t.Keys, t.Items = append([]*String(nil), named[:n]...), len(keys)-n
}

func (p *Proto) findUpvalueIDs() {
	parent := p.Parent
	p.UpvalueIDs = make([]VariableID, len(p.Source.Upvalues))
	for i, u := range p.Source.Upvalues {
		switch {
		case parent == nil:
			p.UpvalueIDs[i] = VariableID{-1, bytecode.Reg(i)}
		case u.InParent:
			p.UpvalueIDs[i] = VariableID{parent.Depth, u.Index}
		default:
			p.UpvalueIDs[i] = parent.UpvalueIDs[u.Index]
		}
	}
}
