package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Code for a loop alone has not seen the declarations before it. But much of a script is at its top level, where
//
//	local MOD, counts = 1000000007, {}
//
// is the difference between a division and a multiplication, and between a test of a tag in each
// iteration and none. So the entry guards that such registers hold what they were declared with. Only a debugger or a
// saved State can make that fail. The guard then blames the back edge, and the next compilation has none.

// declarationFailed is the reason of the guards. A back edge has no other use for it.
const declarationFailed = feedback.Shape

// guardDeclarations is for the entry of code for the loop of f.
func (b *builder) guardDeclarations(f *activation) {
	if b.readFeedback(f, f.last); b.hasFailed(declarationFailed) {
		return
	}
	p, age := f.proto, f.age
	f.pc = f.first
	b.frameEnv()
	f.pc, f.age = f.last, age
	b.guardCounter(f)
	read := readIn(p, f.first, f.last)
	for r := range p.Liveness().Before(f.first).All() {
		if !read.Has(r) {
			continue
		}
		pc := onlyWrite(p, r, f.first)
		if pc < 0 {
			continue
		}
		d, v := definitionAt(p, pc), b.st.regs[r]
		if d.tag == object.TagNil || d.tag == object.TagString {
			continue
		}
		b.guard(ir.Eq, v.tag, b.tagConst(d.tag), declarationFailed)
		if d.proto != nil {
			b.guard(ir.Eq, b.protoOf(b.refine(v)), b.pin(d.proto), declarationFailed)
		} else if d.tag.Set()&numberTags != 0 {
			b.guard(ir.Eq, v.bits, b.int(int64(d.constant.Bits)), declarationFailed)
		}
		b.st.regs[r] = b.defined(v, d)
	}
	b.st.env = nil
}

// guardCounter is for a numeric for that has only counted in integers. Its back edge would test that in each iteration.
func (b *builder) guardCounter(f *activation) {
	in := f.code()
	if in.Op != bytecode.ForLoop || bytecode.PC(in.D) != f.first || b.saw(feedback.FloatFloat) {
		return
	}
	for _, v := range b.st.regs[in.A : in.A+3] {
		if v.tag != nil {
			b.guard(ir.Eq, v.tag, b.tagConst(object.TagInt), declarationFailed)
		}
	}
	if step, ok := loadedInt(f.proto, f.first-1, in.A+2); ok && b.st.regs[in.A+2].tag != nil {
		b.guard(ir.Eq, b.st.regs[in.A+2].bits, b.int(step), declarationFailed)
	}
	// The body may assign to its variable, but the back edge has just set it.
	if v := b.st.regs[in.A+3]; v.tag != nil && b.st.regs[in.A].tag != nil {
		b.guard(ir.Eq, v.tag, b.tagConst(object.TagInt), declarationFailed)
		b.guard(ir.Eq, v.bits, b.st.regs[in.A].bits, declarationFailed)
		b.st.regs[in.A+3] = b.st.regs[in.A]
	}
}

// readIn returns the registers that a loop reads.
func readIn(p *object.Proto, header, end bytecode.PC) (read bytecode.RegSet) {
	for pc := header; pc <= end; pc++ {
		read.Union(p.Source.Reads(pc))
	}
	return read
}

// onlyWrite returns the LoadK, Closure or NewTable whose result r has whenever header is reached, or -1.
func onlyWrite(p *object.Proto, r bytecode.Reg, header bytecode.PC) bytecode.PC {
	writes := func(pc bytecode.PC) bool { return p.Source.Writes(pc).Has(r) }
	const farthest = 2000
	if len(p.Instrs) > farthest {
		return -1
	}
	write := header - 1
	for write >= 0 && !writes(write) {
		write--
	}
	if write < 0 || p.Instrs[write].Op != bytecode.LoadK && p.Instrs[write].Op != bytecode.Closure && p.Instrs[write].Op != bytecode.NewTable {
		return -1
	}
	// No jump may land between the two, unless it comes from after the write and before the next.
	written := false
	for pc, in := range p.Source.Code {
		pc := bytecode.PC(pc)
		written = written || pc >= header && writes(pc)
		if target, jumps := in.Target(); jumps && write < target && target <= header && (pc < write || written) {
			return -1
		}
	}
	return write
}
