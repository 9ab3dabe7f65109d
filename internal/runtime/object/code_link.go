package object

import (
	"hash/maphash"
	"slices"
	"sync/atomic"
	"unsafe"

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
	strings    [][]uint64 // the memory of its constants
	callStub   uintptr
	dependents dependents

	transitions atomic.Pointer[Transitions]
}

// Sizes of an interpreter frame beyond its registers.
const (
	FrameHeader = 32
	FrameFooter = 16 // holds the return address
)

// Link readies a function and those in it for one Engine. Machine code calls them
// through callStub until they are optimized; it is 0 if the Engine only interprets.
func Link(main *bytecode.Proto, callStub uintptr) *Unit {
	l := linker{unit: &Unit{id: UnitID(lastUnitID.Add(1)), callStub: callStub, Quota: new(Quota), Size: CodeSize(main)}}
	n := l.measure(main)
	l.interned = make([]*String, n+n/2+1)
	l.unit.Main = l.link(main, nil)
	return l.unit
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

// CodeSize returns the Size that the Unit of main will have, less the text of its strings.
func CodeSize(main *bytecode.Proto) int64 { return int64(unitBytes) + functionSize(main) }

func functionSize(p *bytecode.Proto) int64 {
	size := int64(p.Size()) + int64(protoBytes+instrBytes*uintptr(len(p.Code))+constantBytes*uintptr(len(p.Constants))+
		unsafe.Sizeof(VariableID{})*uintptr(len(p.Upvalues))+unsafe.Sizeof(Template{})*uintptr(len(p.Templates)))
	for _, t := range p.Templates {
		size += int64(len(t.Keys)) * int64(unsafe.Sizeof(&String{}))
	}
	for _, in := range p.Code {
		if hasInlineCache(in.Op) {
			size += int64(cacheBytes)
		}
	}
	for _, child := range p.Protos {
		size += functionSize(child)
	}
	return size
}

// hasInlineCache reports whether op looks up a key or a metamethod, calls, or counts
// the iterations of a loop.
func hasInlineCache(op bytecode.Op) bool {
	switch op {
	case bytecode.Move, bytecode.LoadNil, bytecode.LoadK, bytecode.NewBox, bytecode.GetBox, bytecode.SetBox,
		bytecode.GetUpval, bytecode.SetUpval, bytecode.NewTable, bytecode.SetList, bytecode.SetListOpen,
		bytecode.Not, bytecode.Jump, bytecode.JumpIf, bytecode.JumpEqK, bytecode.ForPrep,
		bytecode.Return, bytecode.VarArg, bytecode.Closure:
		return false
	}
	return true
}

// LongReturn is set in the D of each Return of a function that has more than
// LongFunction instructions. A stack of such frames takes long to return through.
const LongReturn, LongFunction = 1 << 30, 512

type linker struct {
	unit *Unit
	// interned is an open-addressed table of the unit's strings, with room for all of them.
	// A Go map would take more memory than the strings.
	interned []*String
	free     []uint64 // the rest of the last block of unit.strings
	needed   uintptr  // words for the string constants to come, if no two are equal
}

// measure returns the number of string constants in p and the functions inside it.
func (l *linker) measure(p *bytecode.Proto) (n int) {
	for i := range p.Constants {
		if k := &p.Constants[i]; k.Kind == bytecode.StringConstant {
			l.needed += StringSize(len(k.Text)) / 8
			l.unit.NamesMode = l.unit.NamesMode || k.Text == "__mode"
			n++
		}
	}
	for _, child := range p.Protos {
		n += l.measure(child)
	}
	return n
}

var internSeed = maphash.MakeSeed()

// string returns the unit's one string that has text.
func (l *linker) string(text string) *String {
	words := StringSize(len(text)) / 8
	l.needed -= words
	i := maphash.String(internSeed, text) % uint64(len(l.interned))
	for l.interned[i] != nil {
		if l.interned[i].Text() == text {
			return l.interned[i]
		}
		if i++; i == uint64(len(l.interned)) {
			i = 0
		}
	}
	// Strings share blocks. A long one has its own, so that no block ends with much to spare.
	const blockWords, longWords = 512, 64
	from := &l.free
	if words > longWords {
		from = new(l.newBlock(words))
	} else if uintptr(len(l.free)) < words {
		l.free = l.newBlock(min(words+l.needed, blockWords))
	}
	s := staticString(heap.AddressOf(&(*from)[0]), text, heap.Shared)
	*from = (*from)[words:]
	s.Owner, l.interned[i] = l.unit.id, s
	l.unit.Size += int64(len(text))
	return s
}

func (l *linker) newBlock(words uintptr) []uint64 {
	block := make([]uint64, words)
	l.unit.strings = append(l.unit.strings, block)
	return block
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
	p.IsPlain = !p.IsVararg && len(source.Code) <= LongFunction
	p.HasClosing = slices.ContainsFunc(source.Variables, func(v bytecode.Variable) bool { return v.Closes() })
	p.findUpvalueIDs(parent)
	p.Start = heap.AddressOf(&p.Instrs[0])
	p.Entry.Store(l.unit.callStub)
	for i, k := range source.Constants {
		p.Constants[i] = l.constant(k)
	}
	for i := range source.Templates {
		p.linkTemplate(i)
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
		if code.Op == bytecode.Return && len(source.Code) > LongFunction {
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

func (p *Proto) findUpvalueIDs(parent *Proto) {
	if parent != nil {
		p.Parent, p.Depth = parent, parent.Depth+1
	}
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
