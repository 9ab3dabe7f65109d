package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A captured variable that is never assigned has the value that it was declared
// with. Where the declaration is a literal, a function or a constructor, as in
// "local SIZE = 100", the bytecode alone says what every closure sees.

// A definition is what the declaration of a variable says of its value.
type definition struct {
	tag      object.Tag // TagNil if nothing is known
	constant object.Value
	proto    *object.Proto
}

// A use is a register at an instruction that holds a box.
type use struct {
	proto *object.Proto
	pc    bytecode.PC
	reg   bytecode.Reg
}

// defined returns v, which was loaded from a variable with the definition d.
func (b *builder) defined(v val, d definition) val {
	switch {
	case d.tag == object.TagNil || v.object != 0:
		return v
	case d.tag <= object.TagString:
		return b.literal(d.constant)
	}
	if v.tag = b.tagConst(d.tag); d.proto != nil {
		v.proto = d.proto
	}
	return v
}

func (j *compilation) upvalueDefinition(p *object.Proto, i uint8) definition {
	parent, u := p.Parent, p.Source.Upvalues[i]
	switch {
	case parent == nil:
		return definition{}
	case !u.InParent:
		return j.upvalueDefinition(parent, u.Index)
	}
	return j.boxDefinition(use{parent, p.MadeAt, u.Index})
}

func (j *compilation) boxDefinition(u use) definition {
	d, known := j.definitions[u]
	// A binary chunk need not keep the scopes that this relies on.
	if !known && !u.proto.Source.Undumped {
		d = j.findDefinition(u)
		j.definitions[u] = d
	}
	return d
}

func (j *compilation) findDefinition(u use) definition {
	pc := u.proto.Source.Declaration(u.pc, u.reg)
	if pc >= 0 {
		pc = u.proto.Source.Initializer(pc, j.loopsOf(u.proto).targets)
	}
	if pc < 0 {
		return definition{}
	}
	return definitionAt(u.proto, pc)
}

// definitionAt returns what the LoadK, Closure or NewTable at pc makes.
func definitionAt(p *object.Proto, pc bytecode.PC) definition {
	switch in := &p.Instrs[pc]; in.Op {
	case bytecode.LoadK:
		return definition{tag: in.Constant().Tag, constant: in.Constant()}
	case bytecode.Closure:
		return definition{tag: object.TagFunction, proto: p.Protos[in.D]}
	}
	return definition{tag: object.TagTable}
}
