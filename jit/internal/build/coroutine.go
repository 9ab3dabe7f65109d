package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// switchThreads leaves the thread from for the thread to with the values l, under
// the frame of the builtin that does so. It returns what comes back.
func (b *builder) switchThreads(from, to *ir.Value, l list) list {
	ctx := b.f.Context()
	l = b.asResults(l)
	b.store(ctx, ctxThread, to)
	b.store(ctx, ctxStackLimit, b.load(to, threadLimit))
	return b.suspend(ir.Switch, l.firstWords(), b.add(from, threadSP.offset), b.load(to, threadSP), l.count)
}

// resumeThread resumes co, and returns what it passes back and whether that is an error.
func (b *builder) resumeThread(fn, co val, args list, then func(results list, status *ir.Value)) {
	current := b.load(b.f.Context(), ctxThread)
	depth := b.load(current, threadDepth)
	b.check(ir.Eq, b.load(co.bits, threadStatus), b.int(int64(object.Suspended)), feedback.CoroutineState)
	if b.check(ir.Below, depth, b.int(vm.MaxResumeDepth), feedback.CoroutineState); b.dead() {
		return
	}
	b.barrier(current, object.AnyTag)
	b.barrier(co.bits, object.AnyTag)
	b.store(co.bits, threadStatus, b.int(int64(object.Active)))
	b.store(co.bits, threadParent, current)
	b.store(co.bits, threadDepth, b.add(depth, 1))
	b.pushBuiltin(fn, co)
	results := b.switchThreads(current, co.bits, args)
	then(results, b.load(co.bits, threadStatus))
}

func (b *builder) resume(fn val, args list) {
	b.resumeThread(fn, b.expect(args.vals[0], object.TagThread), args.from(1), func(results list, status *ir.Value) {
		ok := b.boolean(ir.Ne, status, b.int(int64(object.Failed)))
		b.popFrame(b.st.frame)
		b.finish(results.after(ok))
	})
}

func (b *builder) resumeWrapped(fn val, args list) {
	box := b.load(fn.bits, closureBox(0, immutable))
	co := b.typed(object.TagThread, b.load(box, constantWord.plus(boxValue)))
	b.resumeThread(fn, co, args, func(results list, status *ir.Value) {
		b.guard(ir.Ne, status, b.int(int64(object.Failed)), feedback.General)
		b.popFrame(b.st.frame)
		b.finish(results)
	})
}

func (b *builder) yield(fn val, args list) {
	current, zero := b.load(b.f.Context(), ctxThread), b.int(0)
	parent := b.load(current, threadParent)
	b.check(ir.Ne, parent, zero, feedback.CoroutineState)
	if b.check(ir.Eq, b.load(current, threadNonYieldable), zero, feedback.CoroutineState); b.dead() {
		return
	}
	b.barrier(current, object.AnyTag)
	b.barrier(parent, object.AnyTag)
	b.store(current, threadStatus, b.int(int64(object.Suspended)))
	b.store(current, threadParent, zero)
	f := b.pushBuiltin(fn)
	results := b.switchThreads(current, parent, args)
	b.popFrame(f)
	b.finish(results)
}

func (b *builder) coroutineStatus(args []val) {
	co := b.expect(args[0], object.TagThread)
	status := b.load(co.bits, threadStatus)
	// Only a coroutine that is not running has a name that follows from its status.
	b.check(ir.Ne, status, b.int(int64(object.Active)), feedback.CoroutineState)
	b.when(ir.Eq, status, b.int(int64(object.Suspended)), hot, func() { b.result(b.literal(vm.SuspendedName.Value())) })
	b.result(b.literal(vm.DeadName.Value()))
}
