package build

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

func (b *builder) newTable(f *activation, in bytecode.Instr) {
	template := &f.proto.Templates[in.D]
	shape := template.Shape.Load()
	if len(template.Keys) == 0 {
		shape = b.Engine.Shapes.At(object.EmptyShape)
	}
	roomItems, roomFields := vm.TableSizes(f.proto, f.instr())
	if shape == nil || roomItems > maxVirtualValues || makesLongLists(f) {
		b.takeGeneric()
		return
	}
	b.keep(shape)
	slots, items := []val{b.nilVal()}, []val(nil)
	for i, v := range b.regs(in.B, int(in.C)) {
		if f.proto.Source.Templates[in.D].Keys[i] == bytecode.Positional {
			items = append(items, v)
		} else {
			slots = append(slots, b.checkFieldGuard(shape.Fields[len(slots)-1], v))
		}
	}
	items = b.withoutTrailingNils(items)
	if len(items) > 0 {
		b.check(ir.Ne, items[len(items)-1].tag, b.tagConst(object.TagNil), feedback.Domain)
	}
	vals := slices.Concat(slots, items)
	for i, v := range vals {
		vals[i] = b.refine(v)
	}
	b.produce(b.newVirtual(&virtual{
		kind: stackmap.VirtualTable, shape: shape, vals: vals,
		roomItems: roomItems, roomFields: min(roomFields, maxVirtualValues),
	}))
}

// makesLongLists reports whether the NewTable being built leaves the room for its items to Go.
func makesLongLists(f *activation) bool { return feedback.Sizes(f.instr().Aux.Load()).AlwaysLong() }

func (b *builder) withoutTrailingNils(items []val) []val {
	for len(items) > 0 && b.is(items[len(items)-1], object.TagNil) {
		items = items[:len(items)-1]
	}
	return items
}

func (b *builder) newTableByHelper(f *activation, in bytecode.Instr) {
	b.pass(list{vals: b.regs(in.B, int(in.C))})
	var forLongLists int64
	if makesLongLists(f) {
		forLongLists = 1
	}
	t := b.helper(vm.HelperNewTable, b.pin(f.proto), address(b, f.instr()), b.int(forLongLists))
	b.guard(ir.Ne, t, b.int(0), feedback.General)
	b.afterHelper(one(b.typed(object.TagTable, t)))
}

func (b *builder) setList(in bytecode.Instr) {
	t, values := b.reg(in.A), list{vals: b.regs(in.B, int(in.C))}
	if in.Op == bytecode.SetListOpen {
		values = b.st.open.after(values.vals...)
	}
	if o := b.asVirtual(t); o != nil && !o.lengthGuarded && values.isFixed() && int(in.D) == len(o.items())+1 && int(in.D)+len(values.vals) <= maxVirtualValues {
		items := b.withoutTrailingNils(values.vals)
		last := b.tagConst(object.TagTrue)
		if len(items) > 0 {
			last = items[len(items)-1].tag
		}
		if !b.hasFailed(feedback.Domain) {
			b.guard(ir.Ne, last, b.tagConst(object.TagNil), feedback.Domain)
			b.update(o.with(slices.Concat(o.vals, items)))
			b.next()
			return
		}
	}
	b.guard(ir.Eq, t.tag, b.tagConst(object.TagTable), feedback.General)
	// The values are gone from where the frame state has them once they are passed, so
	// the helper must not fail. An array part can be twice their size.
	count := b.countOf(values)
	b.whenAbove(count, vm.MinTransfer, func() { b.checkBudget(b.int(0), b.opConst(ir.Mul, count, 2*object.ItemSize)) })
	table := b.word(t)
	b.helper(vm.HelperSetList, table, b.int(int64(in.D)), b.pass(values))
	b.clobber(tableStructure)
	b.afterHelper(list{})
}
