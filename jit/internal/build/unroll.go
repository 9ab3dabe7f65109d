package build

import (
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A numeric for with a few iterations, all known, is unrolled: its body is built once for each, with the
// counter as a constant.
//
//	for x = 1, width do              is now innermost, and so is peeled and has its lookups hoisted
//	  for d = 1, 4 do                four copies
//	    visit(x + dx[d], y + dy[d])  each with constant keys, and its own branches to predict
//	  end
//	end

const (
	maxUnrolledTrips  = 8
	maxUnrolledInstrs = maxPeeledInstrs
	maxUnrolledValues = maxPeeledValues
	// unrollBudget is for all the unrolled loops of a compilation, whose time grows faster than its values.
	unrollBudget = 5 * maxUnrolledValues
)

// unroll builds the loop from header to end if it is one to unroll, and reports whether it was. If not, it may
// still have built the first iteration.
func (b *builder) unroll(f *activation, header, end bytecode.PC) bool {
	edges, in := f.pending[header], f.proto.Source.Code[end]
	if len(edges) != 1 || edges[0].cold || in.Op != bytecode.ForLoop {
		return false
	}
	b.st = edges[0]
	trips := countTrips(func(i bytecode.Reg) (int64, bool) {
		if v := b.reg(in.A + i); b.is(v, object.TagInt) {
			return b.constant(v.bits)
		}
		return 0, false
	})
	if _, ok := b.unrolledSize(f.proto, header, end, trips, 0); !ok {
		return false
	}
	// b.current stays as it is, since the copies are part of that loop's body.
	outerID, values, spent := f.copyID, b.f.NumValues(), b.unrolled
	defer func() { b.unrolled = spent + b.f.NumValues() - values }()
	for trip := 0; len(f.pending[header]) > 0; trip++ {
		if trip == trips {
			panic("build: an unrolled loop goes on past its limit")
		}
		l := &loopBuild{header: header}
		f.building, f.copyID = append(f.building, l), outerID.with(uint64(header)).with(uint64(trip))
		b.walk(f, header, end)
		f.building, f.pending[header], f.copyID = f.building[:len(f.building)-1], l.back, outerID
		// The bytecode does not show how many paths an instruction has.
		if trip == 0 && len(l.back) > 0 && (b.f.NumValues()-values)*trips > maxUnrolledValues {
			return false
		}
	}
	return true
}

// unrolledSize is peeledSize for a loop of the given trips, if that is one to unroll.
func (b *builder) unrolledSize(p *object.Proto, header, end bytecode.PC, trips, depth int) (size int, ok bool) {
	if trips == 0 || b.noInlining || !b.enabled("unroll") || end-header > maxUnrolledInstrs {
		return 0, false
	}
	// A loop that is being peeled has counted on those in it to be unrolled.
	if b.unrolled > unrollBudget && !b.inInnermostLoop() {
		return 0, false
	}
	// A loop that comes first in the body has the same header.
	for pc := header; pc <= end; pc++ {
		if in := p.Source.Code[pc]; in.Op.IsBackEdge() && (bytecode.PC(in.D) == header) != (pc == end) {
			return 0, false
		}
	}
	size = trips * (1 + b.peeledSize(p, header+1, end, depth))
	return size, size <= maxUnrolledInstrs
}

// countTrips returns the iterations of a numeric for whose start, limit and step are control 0 to 2. It returns 0
// if they are unknown or too many.
func countTrips(control func(i bytecode.Reg) (int64, bool)) int {
	var n [3]int64
	for i := range n {
		v, known := control(bytecode.Reg(i))
		if n[i] = v; !known || v != int64(int32(v)) {
			return 0
		}
	}
	if distance := n[1] - n[0]; n[2] != 0 && distance*n[2] >= 0 && distance/n[2] < maxUnrolledTrips {
		return int(distance/n[2]) + 1
	}
	return 0
}

// declaredTrips is countTrips for a loop that the walk has not come to.
func (b *builder) declaredTrips(p *object.Proto, header, end bytecode.PC) int {
	in := p.Source.Code[end]
	if in.Op != bytecode.ForLoop {
		return 0
	}
	return countTrips(func(i bytecode.Reg) (int64, bool) { return loadedInt(p, header-1, in.A+i) })
}
