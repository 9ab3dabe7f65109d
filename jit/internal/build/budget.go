package build

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// This file tells Go of work that takes no steps. Package vm says why.

var ctxWork = at(unsafe.Offsetof(abi.Context{}.Work), 8, untracked)

// whenAbove builds body for when x is above limit, and goes on in either case.
func (b *builder) whenAbove(x *ir.Value, limit int64, body func()) {
	if b.dead() {
		return
	}
	j := b.newJoin()
	b.when(ir.Above, x, b.int(limit), cold, func() {
		body()
		j.arrive()
	})
	j.arrive()
	j.meet(0)
}

// checkBudget deoptimizes if the work or the allocation that the
// instruction is about to do would exceed a limit. Emit it before any side effect.
func (b *builder) checkBudget(work, size *ir.Value) {
	b.guard(ir.Ne, b.helper(vm.HelperChargeWork, work, size), b.int(0), feedback.General)
}

// chargeKeySearch notes the search for a key that may be long. It leaves an append
// string to the interpreter.
func (b *builder) chargeKeySearch(key *ir.Value) {
	if addr, known := b.constant(key); !known {
		length := b.load(key, stringLen)
		b.whenAbove(length, object.LongString, func() {
			b.guard(ir.Eq, b.load(key, stringIsAppended), b.int(0), feedback.General)
			b.checkBudget(length, b.int(0))
		})
	} else if addr != 0 && heap.At[object.String](uintptr(addr)).Len > object.LongString {
		b.helper(vm.HelperChargeWork, b.load(key, stringLen), b.int(0))
	}
}

// addWork counts unmetered work without a runtime call, for flushWork to pass on.
func (b *builder) addWork(bytes int64) {
	b.store(b.f.Context(), ctxWork, b.add(b.load(b.f.Context(), ctxWork), bytes))
}

func (b *builder) flushWork() {
	b.whenAbove(b.load(b.f.Context(), ctxWork), vm.WorkBatch, func() { b.helper(vm.HelperChargeWork, b.int(0), b.int(0)) })
}
