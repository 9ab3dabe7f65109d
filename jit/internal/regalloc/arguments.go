package regalloc

import "github.com/tycho-lua/tycho/jit/internal/ir"

// The registers of arguments are allocatable, so each is withheld for as long as it has one: from the
// entry to its Param, from a Pass to its call or return, and from a call to its Result. A Pass first clears
// its register of any other value, so a call needs no parallel move. To swap two parameters:
//
//	v1 = param 0    v1 is in r8
//	v2 = param 2    v2 is in r10
//	pass 0, v2      r1 = r8; r8 = r10
//	pass 2, v1      r10 = r1

func (a *allocator) reserveParams() {
	for _, x := range a.f.Blocks[0].Values {
		if x.Op == ir.Param && a.of(x).flags&needed != 0 {
			a.passing |= 1 << a.machine.Arguments[x.Aux]
		}
	}
}

// reserveResults is for the call at the current position.
func (a *allocator) reserveResults() {
	for _, x := range a.order[a.pos+1:] {
		if x.Op != ir.Result {
			return
		}
		if a.of(x).flags&needed != 0 {
			a.passing |= 1 << a.machine.Arguments[x.Aux]
		}
	}
}

// hintArgument has the argument of the Pass v computed in its register, if it is needed for nothing later.
func (a *allocator) hintArgument(v, arg *value) {
	if r := a.machine.Arguments[v.Aux]; a.machine.Words.Has(r) && arg.def != 0 && arg.hint == 0 && !a.live.has(arg.def) {
		v.home, arg.hint = r, v.def
	}
}

// pass gives a Pass its register. Its operand must still be in place, or the value that makes way could
// be moved over it.
func (a *allocator) pass(in *Instr) {
	r := a.machine.Arguments[in.Value.Aux]
	a.passing |= 1 << r
	if in.Dst = InRegister(r); !a.now.used.Has(r) || in.Args[0].Is(r) {
		return
	}
	// What outlives the call would be spilled there anyway.
	v := a.holder(r)
	free := a.registersFor(v) &^ a.now.used
	if free == 0 || v.def == 0 || a.upcoming(v) > int64(a.pos)+int64(len(a.machine.Arguments))+2 {
		a.evict(r)
		return
	}
	to, dirty := a.hinted(v), a.now.dirty.Has(r) // it may be a later argument
	if to == NoReg {
		to = free.First()
	}
	a.emitMove(v, InRegister(to), InRegister(r))
	a.release(v)
	a.occupy(to, v, dirty)
}
