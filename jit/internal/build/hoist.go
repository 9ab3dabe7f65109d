package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Peeling hoists only what every iteration does. So before a long loop the builder also goes once through
// its bytecode, and makes the guards and loads of each lookup whose operands will not change:
//
//	for j = 1, n do                         guard the shapes of _ENV and math; load max
//	  if a[j] > 0 then                      guard i-1 < #grid, and that grid[i] is a table
//	    s = math.max(s, grid[i][j])         guard that it is all integers; load its array
//	  end                            loop:  ...
//	end
//
// Nothing is moved. The body is built as ever, and finds those among its facts. Each load here has its own
// guards, so a wrong idea of what a register holds can only waste a guard, or fail one.
//
// A guard may fail for a branch that would not have been taken. It then blames the back edge, and the next
// compilation of the loop hoists nothing.

const (
	// minHoistedRuns is how often an instruction must be thought to run in an iteration.
	minHoistedRuns = 0.25
	// maxHoistedValues bounds the cost to the start of the loop.
	maxHoistedValues = 120
	// hoistFailed is the reason of the guards. A back edge has no other use for it.
	hoistFailed = feedback.ResultType
)

// A hoister's methods return the zero val for what they cannot hoist.
type hoister struct {
	*builder
	frame   *activation
	written aliasSet
	env     *ir.Env // at the header
	end     bytecode.PC
	endAge  feedback.Age
	known   []val // by register
}

// hoistLookups comes between the peeled iteration and the header of a loop that writes the given memory.
func (b *builder) hoistLookups(f *activation, header, end bytecode.PC, written aliasSet) {
	if b.readFeedback(f, end); b.dead() || !b.saw(feedback.LongLoop) || b.hasFailed(hoistFailed) || written&changedByCalls.set() != 0 {
		return
	}
	f.pc = header
	h := hoister{b, f, written, b.frameEnv(), end, f.age, b.vals.Make(len(b.st.regs))}
	assigned := assignedIn(f.proto, header, end)
	for r := range f.proto.Liveness().Before(header).All() {
		if !assigned.Has(r) {
			h.known[r] = b.reg(r)
		}
	}
	limit, runs := b.f.NumValues()+maxHoistedValues, f.proto.Frequencies(header, end)
	var conditional []bytecode.Reg // those that only some paths have written
	for pc := header; pc < end && b.f.NumValues() < limit; pc++ {
		if f.loops.targets[pc] {
			for _, r := range conditional {
				h.known[r] = val{}
			}
			conditional = conditional[:0]
		}
		var result val
		in := f.proto.Source.Code[pc]
		if b.readFeedback(f, pc); runs[pc-header] >= minHoistedRuns && f.failed == 0 && f.cache().Classes.Size() == 0 {
			b.st.env = h.env
			result = h.instruction(in)
		}
		for r := range f.proto.Source.Writes(pc).All() {
			h.known[r] = val{}
		}
		if result.tag != nil {
			if h.known[in.A] = result; runs[pc-header] < 1 {
				conditional = append(conditional, in.A)
			}
		}
	}
	b.st.env = nil
}

func (h *hoister) instruction(in bytecode.Instr) val {
	f := h.frame
	name := func() *object.String { return f.proto.Constants[in.D].Str() }
	switch in.Op {
	case bytecode.Move:
		return h.known[in.B]
	case bytecode.GetUpval:
		return h.usual(h.constantUpvalue(in.B))
	case bytecode.GetBox:
		id := object.VariableID{Depth: f.proto.Depth, Reg: in.B}
		if box, c := h.known[in.B], h.boxClass(f.proto, id, in.C != 0); isAllocated(box) && h.is(box, object.TagBox) && h.stays(c) {
			return h.usual(h.readBox(box, c))
		}
	case bytecode.GetGlobal:
		return h.global(h.as(h.constantUpvalue(in.B), object.TagTable), name())
	case bytecode.GetField, bytecode.Self:
		return h.field(h.known[in.B], name())
	case bytecode.GetInt:
		return h.index(h.known[in.B], h.intVal(h.int(int64(in.D))))
	case bytecode.GetIndex:
		return h.index(h.known[in.B], h.known[in.C])
	case bytecode.SetIndex:
		h.items(h.known[in.B], true)
	default:
		return h.offset(in)
	}
	return val{}
}

func isAllocated(v val) bool { return v.tag != nil && v.object == 0 }

// stays reports whether the loop leaves all of the classes alone.
func (h *hoister) stays(classes ...aliasClass) bool {
	for _, c := range classes {
		if h.written&c.set() != 0 {
			return false
		}
	}
	return true
}

// require guards that cond holds, unless that is known to be false.
func (h *hoister) require(cond ir.Cond, x, y *ir.Value) bool {
	if holds, known := h.holds(cond, x, y); known {
		return holds
	}
	f := h.frame
	pc, age := f.pc, f.age
	f.pc, f.age = h.end, h.endAge
	h.guard(cond, x, y, hoistFailed)
	f.pc, f.age = pc, age
	return true
}

// as returns v with the given tag.
func (h *hoister) as(v val, tag object.Tag) val {
	if !isAllocated(v) || !h.require(ir.Eq, v.tag, h.tagConst(tag)) {
		return val{}
	}
	return h.refine(v)
}

// usual returns v with the one type that the instruction has given, if there is one.
func (h *hoister) usual(v val) val {
	if tag, ok := only(h.seenTags()); ok {
		return h.as(v, tag)
	}
	return v
}

func (h *hoister) constantUpvalue(i uint8) val {
	p := h.frame.proto
	if h.frame.closure.object != 0 || !h.stays(h.boxClass(p, p.UpvalueIDs[i], p.Source.Upvalues[i].Immutable)) {
		return val{}
	}
	return h.upvalue(h.frame, i)
}

// offset hoists an integer plus or minus a constant, which is how a loop names the row before.
func (h *hoister) offset(in bytecode.Instr) val {
	e := vm.EventOf(in.Op)
	if in.Op.Kind() != bytecode.Arithmetic || e != object.EventAdd && e != object.EventSub || in.Op.ReadsC() || in.C != 0 ||
		h.frame.seen&(feedback.Numbers|feedback.Unusual|feedback.WithMeta) != feedback.IntInt {
		return val{}
	}
	k, x := h.frame.instr().Constant(), h.as(h.known[in.B], object.TagInt)
	if x.tag == nil || k.Tag != object.TagInt {
		return val{}
	}
	return h.intVal(h.intArith(e, x.bits, h.int(k.Int())))
}

func (h *hoister) global(t val, key *object.String) val {
	if t.tag == nil || !h.stays(shapes, slotStorage, fieldClass(key)) {
		return val{}
	}
	// The guard of globalField would end the path if another shape is known.
	if id, known := h.knownShape(t); known {
		return h.ownField(t, id, key)
	}
	// That guard blames the instruction, which would fail it too.
	if f := h.globalField(t, key); f != nil {
		return h.usual(h.slot(t, f))
	}
	return val{}
}

func (h *hoister) ownField(t val, id object.ShapeID, key *object.String) val {
	if f := h.Engine.Shapes.At(id).Find(key); f != nil && h.stays(slotStorage, fieldClass(key)) {
		return h.usual(h.slot(t, f))
	}
	return val{}
}

// field follows the one path that the instruction has taken, as lookupByPaths will.
func (h *hoister) field(v val, key *object.String) val {
	ps, complete := h.recordedPaths()
	if !complete || len(ps) != 1 || len(ps[0])%2 == 0 || !h.stays(shapes, slotStorage, metatables) {
		return val{}
	}
	hasShape := func(t val, id object.ShapeID) bool {
		return t.tag != nil && id != object.NoShape && h.require(ir.Eq, h.shapeOf(t), h.int(int64(id)))
	}
	for path := ps[0]; ; path = path[2:] {
		var meta val
		if path[0] == object.NoShape && h.as(v, object.TagString).tag != nil {
			meta = h.typed(object.TagTable, h.load(h.f.Context(), ctxStringMeta))
		} else if v = h.as(v, object.TagTable); hasShape(v, path[0]) {
			if len(path) == 1 {
				return h.ownField(v, path[0], key)
			}
			meta = h.metaOf(v)
		}
		if meta.tag == nil || len(path) == 1 || !h.require(ir.Ne, meta.bits, h.int(0)) || !hasShape(meta, path[1]) {
			return val{}
		}
		index := h.Engine.Shapes.At(path[1]).Find(object.EventIndex.Key())
		if index == nil || !h.stays(fieldClass(index.Key)) {
			return val{}
		}
		if v = h.as(h.slot(meta, index), object.TagTable); v.tag != nil && path[2] == path[1] && h.require(ir.Eq, v.bits, meta.bits) {
			v = meta
		}
	}
}

// onlyItems reports whether the instruction has met no key but those of an array part, the next one and 0.
func (h *hoister) onlyItems() bool {
	const others = feedback.SparseKey | feedback.StringKey | feedback.OtherKey | feedback.WithMeta | feedback.Inherited
	return h.saw(feedback.ArrayKey|feedback.AppendKey) && !h.saw(others) && h.frame.cache().Failures.Reasons() == 0
}

// items hoists what an access to t needs to know whatever its key is.
func (h *hoister) items(t val, stores bool) {
	if !h.onlyItems() {
		return
	}
	if t = h.as(t, object.TagTable); t.tag == nil {
		return
	}
	if h.stays(lengths, arrayStorage) {
		h.arrayLen(t)
		h.load(t.bits, tableArray)
	}
	tag, isUsual := only(h.seenTags())
	if !isUsual || tag.Set()&numberTags == 0 || h.saw(feedback.MixedItems|feedback.AppendKey) {
		if stores && h.stays(metatables) {
			h.require(ir.Eq, h.load(t.bits, tableMeta), h.int(0))
		}
	} else if _, known := h.knownItemTag(t.bits); !known && h.stays(summaryFor(tag).class) && h.require(ir.Ne, h.arrayLen(t), h.int(0)) {
		h.require(ir.Eq, h.load(t.bits, summaryFor(tag)), h.tagConst(tag))
	}
}

// index returns t[key] if that is a row.
func (h *hoister) index(t, key val) val {
	if key.tag == nil || h.seenTags() != object.TagTable.Set() || !h.onlyItems() || !h.stays(rows) {
		h.items(t, false)
		return val{}
	}
	if t, key = h.as(t, object.TagTable), h.as(key, object.TagInt); t.tag == nil || key.tag == nil {
		return val{}
	}
	if row, ok := h.knownRow(t, key); ok {
		return row
	}
	position, length, found := h.add(key.bits, -1), h.arrayLen(t), h.newValueJoin()
	if inside, known := h.holds(ir.Below, position, length); known && !inside {
		return val{}
	}
	if h.saw(feedback.ZeroKey) {
		h.when(ir.AboveEq, position, length, cold, func() { found.arrive(h.valueAt(h.findWord(t.bits, key))) })
	} else {
		h.require(ir.Below, position, length)
	}
	found.arrive(h.item(t, key.bits))
	row := found.meet()
	h.st.env = h.env
	if row = h.as(row, object.TagTable); row.tag != nil {
		h.rememberRow(t, key.bits, row)
	}
	return row
}
