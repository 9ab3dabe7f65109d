package regalloc

import (
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/tycho-lua/tycho/jit/internal/arena"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Liveness takes one backward pass that ignores back edges. What that misses is
// simple in a reducible graph: a value that is live at a loop's header, and is not
// one of its phis, is live in the whole loop.

// maxLiveWords bounds the memory of the live sets, which grows with the product of
// blocks and values.
const maxLiveWords = 1 << 23

// foldWindow is how far a load may be from the value into which it is folded.
const foldWindow = 12

// A use is a place in a hot block that wants a value in a register. The uses of a
// value are linked by rising position, and the index 0 ends the list.
type use struct {
	pos  position
	next int32
}

// A kill is the last use of a value on a path.
type kill struct {
	pos     position
	value   ir.ID
	byState bool
}

// A bitset is a set of positions. It has room only for those that can be in it.
type bitset []uint64

func (s bitset) has(p position) bool { return int(p>>6) < len(s) && s[p>>6]>>(p&63)&1 != 0 }
func (s bitset) add(p position)      { s[p>>6] |= 1 << (p & 63) }
func (s bitset) remove(p position)   { s[p>>6] &^= 1 << (p & 63) }

// addAll adds those members of t for which s has room.
func (s bitset) addAll(t bitset) {
	for i, w := range t[:min(len(s), len(t))] {
		s[i] |= w
	}
}

// next returns the first member from p on, or 0.
func (s bitset) next(p position) position {
	for i := int(p >> 6); i < len(s); i, p = i+1, 0 {
		if w := s[i] >> (p & 63) << (p & 63); w != 0 {
			return position(i<<6 + bits.TrailingZeros64(w))
		}
	}
	return 0
}

func wordsUpTo(p position) int { return int(p>>6) + 1 }

func (a *allocator) analyze() {
	if a.number(); a.err != nil {
		return
	}
	// These lists seldom outgrow their first room.
	n := len(a.order)
	a.uses, a.kills = arena.Table[use](&a.scratch, 2*n)[:1], arena.Table[kill](&a.scratch, 2*n)[:0]
	a.instrs, a.moves = arena.Table[Instr](&a.scratch, 3*n/2)[:0], arena.Table[move](&a.scratch, n/2)[:0]
	for _, b := range slices.Backward(a.f.Blocks) {
		a.scanBlock(b)
	}
	if p := a.blocks[a.f.Blocks[0].ID].liveIn.next(0); p != 0 {
		a.err = fmt.Errorf("v%d is used where it may not be defined", a.order[p].ID)
	}
	// Add what the back edges keep alive. Outer headers come before inner ones, so each
	// header's set is complete when it is copied.
	for _, b := range a.f.Blocks {
		loop := a.flow.LoopOf(b)
		if loop != nil && loop.Header == b {
			loop = loop.Parent
		}
		if loop != nil {
			a.blocks[b.ID].liveIn.addAll(a.header(loop).liveIn)
		}
	}
}

// number gives positions to the values, and memory to the live sets.
func (a *allocator) number() {
	if len(a.f.Blocks[0].Preds) > 0 {
		a.err = errors.New("the entry block has a predecessor")
		return
	}
	a.order = arena.Table[*ir.Value](&a.scratch, a.f.NumValues()+1)[:1]
	words := 0
	for i, b := range a.f.Blocks {
		info := &a.blocks[b.ID]
		info.index, info.first = int32(i), position(len(a.order))
		for _, v := range b.Values {
			a.values[v.ID] = value{Value: v, def: position(len(a.order)), reg: NoReg, home: NoReg}
			a.order = append(a.order, v)
		}
		info.last = position(len(a.order) - 1)
		words += wordsUpTo(info.first)
	}
	if words > maxLiveWords {
		a.err = fmt.Errorf("%d values in %d blocks are too many to allocate", len(a.order)-1, len(a.f.Blocks))
		return
	}
	a.bits = arena.Table[uint64](&a.scratch, words)
	a.live = arena.Table[uint64](&a.scratch, wordsUpTo(position(len(a.order))))
	room := a.bits
	for _, b := range a.f.Blocks {
		n := wordsUpTo(a.blocks[b.ID].first)
		a.blocks[b.ID].liveIn, room = room[:n], room[n:]
	}
}

func (a *allocator) scanBlock(b *ir.Block) {
	info := &a.blocks[b.ID]
	a.block, a.loop, a.pos = b, a.flow.LoopOf(b), info.last
	a.live = a.live[:wordsUpTo(info.last)]
	clear(a.live)
	a.envs = a.envs[:0]
	a.loopStart = 0
	if a.loop != nil {
		a.loopStart = a.header(a.loop).first
	}
	for _, succ := range b.Succs {
		a.live.addAll(a.blocks[succ.ID].liveIn)
		a.scanEdge(b, succ)
	}

	measured := a.loop != nil && !b.Cold
	a.pressure = [2]int32{}
	if measured {
		for p := a.live.next(a.loopStart); p != 0; p = a.live.next(p + 1) {
			a.pressure[a.of(a.order[p]).class()]++
		}
	}
	most := a.pressure
	info.kills.from = int32(len(a.kills))
	for ; a.pos >= info.first; a.pos-- {
		a.scanValue(a.of(a.order[a.pos]))
		most = [2]int32{max(most[0], a.pressure[0]), max(most[1], a.pressure[1])}
	}
	info.kills.to = int32(len(a.kills))
	copy(info.liveIn, a.live)

	for l := a.loop; measured && l != nil; l = l.Parent {
		h := a.header(l)
		h.pressure = [2]int32{max(h.pressure[0], most[0]), max(h.pressure[1], most[1])}
		h.hasLoop = h.hasLoop || l != a.loop
	}
}

// scanEdge notes the arguments of the phis of succ as used at the end of b.
func (a *allocator) scanEdge(b, succ *ir.Block) {
	list := succ.Phis()
	if len(list) == 0 {
		return
	}
	index := slices.Index(succ.Preds, b)
	// Going backward, a header comes after its back edge, so it is not yet known whether
	// its phis are needed. Assume that they are.
	back := a.blocks[succ.ID].index <= a.blocks[b.ID].index
	for _, p := range list {
		phi := a.of(p)
		if !back && phi.flags&needed == 0 {
			continue
		}
		arg := a.argument(p.Args[index])
		if arg.def == 0 {
			continue
		}
		a.live.add(arg.def)
		arg.last = max(arg.last, a.pos)
		if !b.Cold && arg != phi {
			a.addUse(arg)
		}
		if arg != phi && (arg.hint == 0 || !b.Cold && arg.flags&loopHinted == 0) {
			arg.hint = phi.def
			if back && !b.Cold {
				arg.flags |= loopHinted
			}
		}
	}
}

// argument returns the record of v, which is new if v stands in no block. If v
// should but does not, or stands too late, the allocation fails.
func (a *allocator) argument(v *ir.Value) *value {
	info := a.of(v)
	if info.Value == nil {
		*info = value{Value: v, reg: NoReg, home: NoReg}
		if !v.IsConst() && v.Op != ir.Context {
			a.err = fmt.Errorf("v%d is used but stands in no block", v.ID)
		}
	} else if info.def >= a.pos {
		a.err = fmt.Errorf("v%d is used before it is defined", v.ID)
		info.def = 0
	}
	return info
}

func (a *allocator) scanValue(v *value) {
	switch {
	case a.live.has(a.pos):
		a.live.remove(a.pos)
		a.pressure[v.class()]--
		v.flags |= needed
	case v.Op.Has(ir.Writes | ir.Deopts | ir.Terminates):
	default:
		return
	}
	if v.Op == ir.Phi || v.Op == ir.Jump {
		return
	}
	if v.State != nil {
		a.result.Safepoints++
		a.scanState(v.State)
	}
	if v.Op.Has(ir.RunsCode) && !a.block.Cold {
		a.noteCall()
	}
	if len(v.Args) == 0 {
		return
	}
	v.accepts = a.machine.Accepts(v.Value)
	canFold := v.Op != ir.Select
	for i, x := range v.Args {
		arg := a.argument(x)
		if canFold && v.accepts[i]&AcceptLoad != 0 && a.foldable(arg, v) {
			canFold = false
			arg.flags |= folded
			for j, part := range x.Args {
				if j == 0 || part.Op != ir.Const {
					a.scanArgument(a.argument(part), 0)
				}
			}
			continue
		}
		// Sharing the hint lets a chain of updates stay in the register of its phi.
		if v.hint != 0 && arg.hint == 0 && arg.def != v.hint && !a.live.has(arg.def) && a.overwrites(v, i) {
			arg.hint = v.hint
		}
		if v.Op == ir.Pass {
			a.hintArgument(v, arg)
		}
		a.scanArgument(arg, v.accepts[i])
	}
}

// overwrites reports whether v is best computed in the register of its ith argument.
func (a *allocator) overwrites(v *value, i int) bool {
	return a.machine.TwoAddress && i == 0 && v.Op.Has(ir.Pure) && !v.Op.Has(ir.Compares) && v.Args[0].Type == v.Type
}

func (a *allocator) scanArgument(v *value, accept Accept) {
	switch {
	case v.def != 0:
		a.keepAlive(v, false)
	// A float constant that an instruction accepts is a load, which may have to wait for the address of an
	// earlier store. So a loop keeps it in a register if it has one to spare.
	case v.Op == ir.Context || accept&AcceptConst != 0 && (v.Op != ir.ConstFloat || a.loop == nil || a.f.Kind == ir.SharedRoutine):
		return
	case v.nextUse == 0 && !a.block.Cold:
		a.constants = append(a.constants, v.ID)
	}
	if !a.block.Cold {
		a.addUse(v)
	}
}

func (a *allocator) addUse(v *value) {
	a.uses = append(a.uses, use{a.pos, v.nextUse})
	v.nextUse = int32(len(a.uses) - 1)
}

// keepAlive makes v live up to the current position.
func (a *allocator) keepAlive(v *value, byState bool) {
	if a.live.has(v.def) {
		return
	}
	a.live.add(v.def)
	v.last = max(v.last, a.pos)
	// A value from outside the loop is needed by the next iteration, so no use inside the
	// loop kills it.
	if v.def >= a.loopStart {
		a.kills = append(a.kills, kill{a.pos, v.ID, byState})
		a.pressure[v.class()]++
	}
}

// scanState keeps the values of s alive. It skips the Envs that it met lately in
// this block, whose values are live already.
func (a *allocator) scanState(s *ir.FrameState) {
	const remembered = 16
	for env := range s.Envs {
		if slices.Contains(a.envs, env) {
			continue
		}
		if len(a.envs) == remembered {
			a.envs = a.envs[:0]
		}
		a.envs = append(a.envs, env)
		for _, x := range env.Values {
			if x.IsConst() {
				continue
			}
			if v := a.argument(x); v.def != 0 {
				v.flags |= inState
				a.keepAlive(v, true)
			}
		}
	}
}

func (a *allocator) noteCall() {
	a.calls = append(a.calls, a.pos)
	if a.loop == nil {
		return
	}
	for l := a.loop; l != nil; l = l.Parent {
		a.header(l).hasCall = true
	}
	for _, pred := range a.loop.Header.Preds {
		if a.blocks[pred.ID].first >= a.loopStart && !pred.Cold && !a.flow.Dominates(a.block, pred) {
			return
		}
	}
	a.header(a.loop).unavoidableCall = a.pos
}

// foldable reports whether load may be performed by user, at the current position.
func (a *allocator) foldable(load, user *value) bool {
	if !load.Op.Has(ir.Reads) || load.def < a.blocks[a.block.ID].first || a.pos-load.def > foldWindow || a.live.has(load.def) {
		return false
	}
	if _, ok := displacement(load.Value); !ok {
		return false
	}
	if i := slices.Index(user.Args, load.Value); slices.Contains(user.Args[i+1:], load.Value) {
		return false
	}
	// Folding delays the load until its user. Nothing in between may change the memory, or
	// need the value as an argument or in a frame state.
	for _, v := range a.order[load.def+1 : a.pos] {
		if mustFollow(v, load.Value) || slices.Contains(v.Args, load.Value) {
			return false
		}
		if v.State != nil && v.State != user.State {
			for env := range v.State.Envs {
				// The values of remembered Envs are live, which the load is not.
				if !slices.Contains(a.envs, env) && slices.Contains(env.Values, load.Value) {
					return false
				}
			}
		}
	}
	return true
}

// mustFollow reports whether load may not be put off until after v.
func mustFollow(v, load *ir.Value) bool {
	if v.Op == ir.Pass || v.Op == ir.Charge { // they write only registers
		return false
	}
	return v.Op.Has(ir.Writes) || load.Memory == ir.Acquire && v.Op.Has(ir.Reads)
}

// displacement returns the constant part of a load's address, if it fits 32 bits.
func displacement(load *ir.Value) (int64, bool) {
	n := load.Aux
	if len(load.Args) == 2 && load.Args[1].Op == ir.Const {
		n += load.Args[1].Aux << load.Scale
	}
	return n, n == int64(int32(n))
}

const (
	// loopExit is added to the distance of a use for each loop that ends before it.
	loopExit = 1 << 32
	never    = 1 << 60
)

// upcoming returns the position of v's first hot use after the current one, or never.
func (a *allocator) upcoming(v *value) int64 {
	for v.nextUse != 0 {
		u := a.uses[v.nextUse]
		if u.pos > a.pos {
			return int64(u.pos)
		}
		v.passedUse, v.nextUse = u.pos, u.next
	}
	return never
}

// distance estimates how long it is until v is next wanted in a register.
func (a *allocator) distance(v *value) int64 {
	next, exits := a.upcoming(v), int64(0)
	for l := a.loop; l != nil; l = l.Parent {
		first, last := a.bounds(l)
		if next <= int64(last) {
			break
		}
		// The header expects v in a register, so its next use is round the back edge.
		if v.def < first && a.header(l).in.holds(v.home, v) {
			if v.passedUse < first {
				return int64(last-a.pos) + int64(last-first) + exits
			}
			return int64(last-a.pos) + int64(v.passedUse-first) + exits
		}
		exits += loopExit
	}
	if next == never {
		return never
	}
	return next - int64(a.pos) + exits
}

// usedSoon reports whether v is wanted in a register before a call or the end of
// the loop would take that register away.
func (a *allocator) usedSoon(v *value) bool {
	d, call := a.distance(v), a.nextCall()
	return d < loopExit && (call == 0 || d <= int64(call-a.pos))
}

// nextCall returns the position of the next call in a hot block, or 0 if the loop or the function ends first.
func (a *allocator) nextCall() position {
	for len(a.calls) > 0 && a.calls[len(a.calls)-1] < a.pos {
		a.calls = a.calls[:len(a.calls)-1]
	}
	if len(a.calls) == 0 || a.beyondLoop(a.calls[len(a.calls)-1]) {
		return 0
	}
	return a.calls[len(a.calls)-1]
}

func (a *allocator) beyondLoop(p position) bool {
	return a.loop != nil && p > a.blocks[a.loop.Last.ID].last
}
