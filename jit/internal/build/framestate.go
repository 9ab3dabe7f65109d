package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A frame state tells the interpreter how to take over. It has an Env for each frame,
// with the closure, the count word and the live registers, each as a tag and a payload.
// It also has an Env for each virtual object that those reach, and one for open values.
// In a listing, with 3 the tag of integers, 8 of functions and 14 of virtual objects:
//
//	{before, operand-type, 0 steps | m.lua:1 pc 2 registers [0 1]: 8, v0, 3, v2, v5, v6, 14, 1 | object 1 table: 0, 0, 3, 2}
//
// This resumes before pc 2, with (v5, v6) in register 0 and in register 1 a new table
// that has no metatable and 2 in its slot. "after" would mean that the instruction has
// made its call, and only has to take the results.
//
// The IR holds the SSA values, so the passes and the register allocator keep them alive
// and up to date. The stack map is made alongside, without them. Maps fills it in once
// each value has its place.

// liveRegs returns the registers with all but those of live dead.
func (b *builder) liveRegs(live bytecode.RegSet) []val {
	regs := b.vals.Make(len(b.st.regs))
	for r := range live.All() {
		regs[r] = b.refine(b.st.regs[r])
	}
	return regs
}

func (b *builder) appendWords(words []*ir.Value, vals ...val) []*ir.Value {
	for _, v := range vals {
		if v.object != 0 {
			words = append(words, b.tagConst(stackmap.TagVirtual), b.int(int64(v.object)))
		} else {
			words = append(words, v.tag, v.bits)
		}
	}
	return words
}

// frameEnv returns the frame state of the current frame.
func (b *builder) frameEnv() *ir.Env {
	st, f := b.st, b.st.frame
	// Guards share an Env until a register changes or the instruction ends.
	if st.env != nil {
		return st.env
	}
	layout := stackmap.VirtualFrame{Position: stackmap.Position{Proto: f.proto, PC: f.pc}, After: st.after, StackVarArgs: f.stackVarArgs}
	if f.callerEnv != nil {
		layout.Parent = f.callerEnv.FrameMap
	}
	live := layout.Registers()
	words := b.f.NewList(2 * (stackmap.FirstRegisterValue + live.Len() + len(f.varArgs)))[:0]
	words = b.appendWords(words, f.closure, b.intVal(f.count))
	for r := range live.All() {
		words = b.appendWords(words, b.reg(r))
	}
	st.env = b.f.NewFrameEnv(layout)
	st.env.Parent, st.env.Values = f.callerEnv, b.appendWords(words, f.varArgs...)
	return st.env
}

// frameState describes the current abstract state for a deoptimization.
func (b *builder) frameState(reason feedback.Reason) *ir.FrameState {
	st, lua := b.st, b.lua()
	env := b.frameEnv()
	state := b.f.NewFrameState(env, stackmap.FrameState{
		Frame: env.FrameMap, After: st.after, Steps: st.steps,
		Reason: reason, Age: lua.age, SpeculatedAt: stackmap.Position{Proto: lua.proto, PC: lua.pc},
	})
	layout := state.Map
	if open := st.open; len(open.vals) > 0 || open.tail != stackmap.NoTail {
		layout.Open = &stackmap.Open{Tail: open.tail}
		words := b.appendWords(nil, open.vals...)
		if open.tail == stackmap.TransferTail {
			words = b.appendWords(words, open.first, b.intVal(open.count))
		}
		state.Others = append(state.Others, &ir.Env{Values: words, OpenMap: layout.Open})
	}
	if len(st.objects) == 0 {
		return state
	}
	// List only the objects that the interpreter can reach, starting from the live
	// registers of this frame. reachable adds those of the outer frames.
	var inFrame []val
	for i := 0; i < len(env.Values); i += 2 {
		if env.Values[i] == b.tagConst(stackmap.TagVirtual) {
			inFrame = append(inFrame, val{object: stackmap.ObjectID(env.Values[i+1].Aux)})
		}
	}
	for _, o := range b.reachable(inFrame, st.open.vals) {
		if o.env == nil {
			// Other paths share it, so it must not use what is known on this one.
			o.env = &ir.Env{Values: b.appendWords(nil, o.vals...), ObjectMap: &stackmap.Object{ID: o.id, Kind: o.kind, Shape: o.shape, Proto: o.proto}}
		}
		layout.Objects = append(layout.Objects, o.env.ObjectMap)
		state.Others = append(state.Others, o.env)
	}
	return state
}
