package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
)

// variable builds the instructions on captured variables.
func (b *builder) variable(f *activation, in bytecode.Instr) {
	local := object.VariableID{Depth: f.proto.Depth, Reg: in.B}
	switch in.Op {
	case bytecode.NewBox:
		b.produce(b.newVirtual(&virtual{kind: stackmap.VirtualBox, vals: []val{b.reg(in.B)}}))
	case bytecode.GetBox:
		c := b.boxClass(f.proto, local, in.C != 0)
		v := b.readBox(b.reg(in.B), c)
		if c == immutable {
			v = b.defined(v, b.boxDefinition(use{f.proto, f.pc, in.B}))
		}
		b.produce(b.specialize(v))
	case bytecode.GetUpval:
		b.produce(b.specialize(b.upvalue(f, in.B)))
	case bytecode.SetBox:
		b.writeBox(b.reg(in.B), b.boxClass(f.proto, local, false), b.reg(in.A))
	case bytecode.SetUpval:
		b.writeBox(b.boxOf(f.closure, f.proto, int(in.B)), b.boxClass(f.proto, f.proto.UpvalueIDs[in.B], false), b.reg(in.A))
	case bytecode.Closure:
		child := f.proto.Protos[in.D]
		boxes := make([]val, len(child.Source.Upvalues))
		for i, u := range child.Source.Upvalues {
			if u.InParent {
				boxes[i] = b.reg(u.Index)
			} else {
				boxes[i] = b.boxOf(f.closure, f.proto, int(u.Index))
			}
		}
		b.produce(b.newVirtual(&virtual{kind: stackmap.VirtualClosure, proto: child, vals: boxes}))
	}
}

// assumeConstantUpvalues reports whether the code may rely on the debug library having left the
// captured variables of p alone. It is then invalidated when that ends.
func (b *builder) assumeConstantUpvalues(p *object.Proto) bool {
	if slices.Contains(b.graph.ConstantUpvalues, p.Unit) {
		return true
	}
	if p.Unit.UpvaluesMutable.Load() {
		return false
	}
	b.graph.ConstantUpvalues = append(b.graph.ConstantUpvalues, p.Unit)
	return true
}

func (b *builder) boxClass(p *object.Proto, id object.VariableID, neverAssigned bool) aliasClass {
	switch {
	case !b.assumeConstantUpvalues(p):
		return firstBox
	case neverAssigned:
		return immutable
	}
	return firstBox + aliasClass((5*(id.Depth+1)+int(id.Reg))%boxClasses)
}

// closureClass is the class of the references from closures of p to their boxes.
func (b *builder) closureClass(p *object.Proto) aliasClass {
	if b.assumeConstantUpvalues(p) {
		return immutable
	}
	return changedByCalls
}

func (b *builder) boxOf(closure val, p *object.Proto, i int) val {
	if o := b.asVirtual(closure); o != nil {
		return b.refine(o.vals[i])
	}
	class := changedByCalls // setfenv gives a function of Lua 5.1 another box for its environment
	if i > 0 || p.Source.Version != bytecode.Lua51 {
		class = b.closureClass(p)
	}
	return b.typed(object.TagBox, b.load(b.word(closure), closureBox(i, class)))
}

func (b *builder) upvalue(f *activation, i uint8) val {
	p := f.proto
	c := b.boxClass(p, p.UpvalueIDs[i], p.Source.Upvalues[i].Immutable)
	v := b.readBox(b.boxOf(f.closure, p, int(i)), c)
	if c != immutable {
		return v
	}
	d := b.upvalueDefinition(p, i)
	if u := p.Source.Upvalues[i]; d.proto == p && u.InParent {
		return f.closure // a local function's own name
	}
	return b.defined(v, d)
}

func (b *builder) readBox(box val, c aliasClass) val {
	if o := b.asVirtual(box); o != nil {
		return b.refine(o.vals[0])
	}
	return b.loadValue(box.bits, nil, boxValue, c)
}

func (b *builder) writeBox(box val, c aliasClass, v val) {
	if o := b.asVirtual(box); o != nil {
		b.setVirtual(o, 0, v)
	} else {
		v = b.materialize(v)
		b.barrier(box.bits, b.tags(v))
		b.storeValue(box.bits, boxValue, c, v)
	}
	b.next()
}
