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
	code := u.proto.Source.Code
	pc := u.pc
	for code[pc].Op != bytecode.NewBox || code[pc].A != u.reg {
		if pc--; pc < 0 {
			return definition{}
		}
	}
	if rest := code[pc+1:]; len(rest) > 1 && rest[0].Op == bytecode.Closure &&
		rest[1] == (bytecode.Instr{Op: bytecode.SetBox, A: rest[0].A, B: u.reg, C: 1}) {
		return definition{tag: object.TagFunction, proto: u.proto.Protos[rest[0].D]}
	}
	source, targets := code[pc].B, j.loopsOf(u.proto).targets
	for ; pc > 0 && !targets[pc]; pc-- {
		if !u.proto.Source.Writes(pc - 1).Has(source) {
			continue
		}
		switch in := &u.proto.Instrs[pc-1]; in.Op {
		case bytecode.LoadK:
			return definition{tag: in.Constant().Tag, constant: in.Constant()}
		case bytecode.Closure:
			return definition{tag: object.TagFunction, proto: u.proto.Protos[in.D]}
		case bytecode.NewTable:
			return definition{tag: object.TagTable}
		}
		break
	}
	return definition{}
}
