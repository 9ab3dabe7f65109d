package vm

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// In a nest of loops the innermost is hot first. Were it compiled alone, each loop around it would
// soon follow, and compile it again. So the optimizer is asked for as much of the nest as has come
// full circle by then:
//
//	local function multiply(a, b)    has not returned yet
//	  for i = 1, 200 do              is in its first iteration
//	    for j = 1, 200 do            has gone round: this one is compiled
//	      for k = 1, 200 do          is hot
//
// What has come full circle has feedback for all its parts, and did so in less time than the
// inner loop took to get hot. So the wait for its next back edge, or call, is likely to be short. If it is not,
// the inner loop gets hot again, finds that the code around it is of no help, and is compiled alone.

// A span is the instructions of a loop, or of a function.
type span struct{ first, last bytecode.PC }

func (s span) contains(other span) bool { return s.first <= other.first && other.last <= s.last }

func loopSpan(p *object.Proto, backEdge bytecode.PC) span {
	return span{bytecode.PC(p.Source.Code[backEdge].D), backEdge}
}

// nestAround returns the back edge of the loop to compile for the hot one, or nil for the whole function.
func nestAround(p *object.Proto, hot *object.Instr) *object.Instr {
	nest, heat := loopSpan(p, p.PC(heap.AddressOf(hot))), hot.Aux.Load()
	chosen := func() *object.Instr {
		if loop := &p.Instrs[nest.last]; loop != hot {
			loop.See(feedback.NestEntry)
		}
		return &p.Instrs[nest.last]
	}
	for pc := nest.last + 1; int(pc) < len(p.Instrs); pc++ {
		in := &p.Instrs[pc]
		if !in.Op.IsBackEdge() || !loopSpan(p, pc).contains(nest) {
			continue
		}
		if in.Seen.Load() == 0 || !mayHelp(in.Cache().OSR.Load()) || !addsLittle(p, loopSpan(p, pc), nest, heat) {
			return chosen()
		}
		nest = loopSpan(p, pc)
	}
	if mayHelp(p.Code.Load()) && hasReturned(p) && addsLittle(p, span{0, bytecode.PC(len(p.Instrs) - 1)}, nest, heat) {
		return nil
	}
	return chosen()
}

// mayHelp reports whether a loop that is hot may gain from new code around it, in place of old. If old
// has failed, that is why the loop is interpreted.
func mayHelp(old *object.Code) bool { return old == nil || old.Failures.Load() > 0 }

func hasReturned(p *object.Proto) bool {
	for i := range p.Instrs {
		if in := &p.Instrs[i]; in.Op == bytecode.Return && in.Seen.Load() != 0 || in.Op == bytecode.TailCall && in.CacheIfAny() != nil && in.CacheIfAny().Targets.Size() > 0 {
			return true
		}
	}
	return false
}

// addsLittle reports whether to compile outer costs no more than to compile twice what is hot in it: inner, which
// has the given heat, and the other loops that are not far behind.
func addsLittle(p *object.Proto, outer, inner span, heat uint32) bool {
	const farBehind, longest = 4, 512
	if outer.last-outer.first > longest {
		return false
	}
	whole, hot := estimateRange(p, outer.first, outer.last).cost, float32(0)
	for pc := outer.last; pc >= outer.first; pc-- {
		if in := &p.Instrs[pc]; pc == inner.last || pc != outer.last && in.Op.IsBackEdge() && in.Aux.Load() > heat/farBehind && in.Cache().OSR.Load() == nil {
			loop := loopSpan(p, pc)
			hot, pc = hot+estimateRange(p, loop.first, loop.last).cost, loop.first
		}
	}
	return whole <= 2*hot
}
