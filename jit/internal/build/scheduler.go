package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A scheduler goes through an array of coroutines, or of tasks that each hold one:
//
//	for i = 1, #ready do coroutine.resume(ready[i].thread) end
//
// With many of them, a resume waits for three misses of the cache in a row: the task, its thread and
// the top of its stack. The CPU cannot start on them early, as it seldom predicts where a switch goes.
// So each iteration prefetches one link for each of the next three, by what earlier ones have fetched.

const (
	// cachedCoroutines is the number of coroutines that stay in the cache by themselves.
	cachedCoroutines = 128
	// taskFields is the number of a task's first fields in which to look for its coroutine.
	taskFields = 6
)

// A resumeSearch looks through the calls that have been made for one that resumes a coroutine. It
// gives up after a fixed number of instructions.
type resumeSearch struct{ visited int }

func (s *resumeSearch) finds(p *object.Proto, first, last bytecode.PC, depth int) bool {
	const maxVisited, maxDepth = 500, 2
	for pc := first; pc <= last && s.visited < maxVisited; pc++ {
		s.visited++
		site := p.Instrs[pc].CacheIfAny()
		if site == nil || site.Targets.Megamorphic() {
			continue
		}
		for _, c := range site.Targets.Cases() {
			callee := c.Value.Proto
			if builtin := vm.BuiltinOf(callee); builtin != nil {
				if builtin.Intrinsic == vm.IntrinsicCoroutineResume || builtin.Intrinsic == vm.IntrinsicCoroutineWrapped {
					return true
				}
			} else if depth < maxDepth && s.finds(callee, 0, bytecode.PC(len(callee.Instrs)-1), depth+1) {
				return true
			}
		}
	}
	return false
}

func (b *builder) buildLookAhead() {
	t, position, step := b.arg(0), b.arg(1), b.arg(2)
	prefetch := func(addr *ir.Value) { b.effect(ir.Prefetch, ir.Void, 0, addr) }
	// ahead builds body with the item that is n iterations away, if there is one.
	ahead := func(n int64, body func(item val)) {
		next, j := b.op(ir.Add, position, b.opConst(ir.Mul, step, n)), b.newJoin()
		b.when(ir.Below, next, b.load(t, fresh(tableLen)), hot, func() {
			body(b.freshItem(t, b.add(next, 1)))
			j.arrive()
		})
		j.arrive()
		j.meet(0)
	}
	ahead(3, func(item val) { prefetch(item.bits) })
	ahead(2, func(item val) {
		b.whenHoldsThread(item, func(co *ir.Value) {
			prefetch(co)
			prefetch(b.add(co, threadNonYieldable.offset)) // the last field that a switch reads
		})
	})
	ahead(1, func(item val) {
		b.whenHoldsThread(item, func(co *ir.Value) {
			const line, lines = 64, 3
			resumesAt := b.add(b.load(co, threadSP), -8)
			for i := range int64(lines) {
				prefetch(b.add(resumesAt, i*line))
			}
		})
	})
	b.routineReturn()
}

// whenHoldsThread builds body with v if that is a thread, or else with the first among its taskFields, if any.
func (b *builder) whenHoldsThread(v val, body func(co *ir.Value)) {
	found, done := b.newJoin(), b.newJoin()
	b.when(ir.Eq, v.tag, b.tagConst(object.TagThread), hot, func() { found.arrive(v.bits) })
	b.when(ir.Ne, v.tag, b.tagConst(object.TagTable), hot, func() { done.arrive() })
	fields, slots := b.load(b.shapeAt(v.bits), shapeFieldsLen), b.load(v.bits, fresh(tableSlots))
	for i := range int64(taskFields) {
		b.when(ir.Eq, fields, b.int(i), hot, func() { done.arrive() })
		field := b.valueAt(b.add(slots, i*abi.ValueSize))
		b.when(ir.Eq, field.tag, b.tagConst(object.TagThread), hot, func() { found.arrive(field.bits) })
	}
	done.arrive()
	body(found.meet(1)[0])
	done.arrive()
	done.meet(0)
}
