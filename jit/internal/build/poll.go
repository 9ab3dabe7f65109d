package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// The runtime stops at an exact step by leaving the last few before it to the interpreter
// (vm/exact.go). So code must not go far without a test of its fuel. A prologue and a back
// edge have one, which is enough for most functions. A guard fills in where it is not: in a
// long run of inlined calls, after a coroutine switch, and at a return that follows several
// steps, or a call and one step, as the returns of a deep recursion would add up. The guard compares with
// Context.FuelFloor and not with 0, so it fails only near an exact step.

// unpolled is what a path has done since it last tested its fuel.
type unpolled struct {
	charged int32
	// called is set if a callee may have added steps of its own.
	called bool
}

func (u unpolled) join(v unpolled) unpolled {
	return unpolled{max(u.charged, v.charged), u.called || v.called}
}

func (b *builder) unpolledSteps() int32 { return b.st.unpolled.charged + b.st.steps }

// carriesTooMuch reports whether a return could leave more than vm.MaxCarried steps untested.
func (b *builder) carriesTooMuch() bool {
	return b.unpolledSteps() > vm.MaxCarried || b.unpolledSteps() > 0 && b.st.unpolled.called
}

func (b *builder) checkFuel() {
	if b.dead() {
		return
	}
	b.charge(0)
	b.guard(ir.Lt, b.load(b.f.Context(), ctxFuelFloor), b.effect(ir.Fuel, ir.Word, 0), feedback.ExactStep)
	b.st.unpolled = unpolled{}
}

// checkFuelBefore is for the start of an instruction.
func (b *builder) checkFuelBefore(f *activation, in bytecode.Instr) {
	// Only the machine frame's own return counts. A function that was tail called stands in for it.
	returns := in.Op == bytecode.Return && f.caller == nil
	if b.unpolledSteps() >= vm.MaxUnpolled || returns && b.carriesTooMuch() {
		b.checkFuel()
	}
}

// checkFuelAfter is for a tail call that has left its results and not the frame.
func (b *builder) checkFuelAfter(results list) {
	if b.st.after && b.carriesTooMuch() {
		b.st.open = results
		b.checkFuel()
	}
}

// checkFuelAtLoop tests before a loop if the body would soon have to, in each iteration.
func (b *builder) checkFuelAtLoop(f *activation, header bytecode.PC) {
	if b.unpolledSteps() > vm.MaxUnpolled/2 {
		f.pc, b.st.env, b.st.after = header, nil, false
		b.checkFuel()
	}
}
