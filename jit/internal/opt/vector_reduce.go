package opt

import "github.com/tycho-lua/tycho/jit/internal/ir"

// A reduction is a variable into which each iteration folds something, and that the loop has no other
// use for. Integers may be folded in any order, so each lane keeps its own total, and those are combined
// after the kernel. A sum of floats rounds at each term, so it takes the lanes one after another.
type reduction struct {
	phi   *ir.Value
	total vector
	fold  foldKind
	// depends says which values have phi in them.
	depends map[*ir.Value]bool
}

type foldKind uint8

const (
	noFold foldKind = iota
	foldAdd
	foldXor
	foldAnd
	foldOr
	foldMax
	foldMin
	foldInOrder
)

var foldOfOp = map[ir.Op]foldKind{
	ir.Add: foldAdd, ir.Sub: foldAdd, ir.Xor: foldXor, ir.And: foldAnd, ir.Or: foldOr, ir.FAdd: foldInOrder, ir.FSub: foldInOrder,
}

func (z *vectorizer) reduce(phi *ir.Value) reduction {
	r := reduction{phi: phi, total: z.input(z.before[phi]), depends: map[*ir.Value]bool{phi: true}}
	at := len(z.inputs) - 1
	if !z.dependsOn(&r, phi.Args[1]) {
		z.fail()
		return r
	}
	next := z.folded(&r, phi.Args[1])
	z.updates = append(z.updates, instrOf(ir.VMove, r.total, next))
	switch r.fold {
	case noFold:
		z.fail()
	case foldAdd, foldXor: // with the others it does no harm that every lane has the first value
		z.inputs[at].words[0] = z.int(0)
	}
	return r
}

func (z *vectorizer) dependsOn(r *reduction, v *ir.Value) bool {
	v = z.resolve(v)
	depends, known := r.depends[v]
	if !known && z.defines(v) && !z.isHeaderPhi(v) {
		for _, arg := range v.Args {
			depends = z.dependsOn(r, arg) || depends
		}
		r.depends[v] = depends
	}
	return depends
}

// folded returns the lanes' totals, as they are at v.
func (z *vectorizer) folded(r *reduction, v *ir.Value) vector {
	if v = z.resolve(v); v == r.phi || z.failed || len(z.body) > maxKernelInstrs {
		return r.total
	}
	if isConversion(v) {
		return z.folded(r, v.Args[0])
	}
	if len(v.Args) < 2 {
		z.fail()
		return 0
	}
	total, term := z.resolve(v.Args[0]), z.resolve(v.Args[1])
	swapped := !z.dependsOn(r, total)
	if swapped {
		total, term = term, total
	}
	fold := foldOfOp[v.Op]
	switch {
	case v.Op == ir.Select && !z.dependsOn(r, total): // it folds only some elements
		z.failed = z.failed || !z.dependsOn(r, v.Args[2]) || !z.dependsOn(r, v.Args[3])
		result := z.selectLanes(v, z.folded(r, v.Args[2]), z.folded(r, v.Args[3]))
		z.failed = z.failed || r.fold == foldInOrder
		return result
	case v.Op == ir.Select:
		fold = z.extremeOf(v)
	case swapped && !v.Op.Has(ir.Commutative):
		fold = noFold
	}
	// lanesOf fails on a term that has the variable in it too.
	x, y := z.folded(r, total), z.lanesOf(term)
	z.failed = z.failed || fold == noFold || r.fold != noFold && (r.fold != fold || fold == foldInOrder)
	switch r.fold = fold; {
	case fold == foldMax:
		return z.blend(ir.Gt, x, y, x, y)
	case fold == foldMin:
		return z.blend(ir.Lt, x, y, x, y)
	case v.Op == ir.FAdd:
		return z.apply(ir.VFAddInOrder, x, y)
	case v.Op == ir.FSub:
		return z.apply(ir.VFSubInOrder, x, y)
	}
	return z.apply(laneOps[v.Op], x, y)
}

// extremeOf says whether the Select v takes the greater or the lesser of the two integers that it compares.
func (z *vectorizer) extremeOf(v *ir.Value) foldKind {
	x, y, yes, no := z.resolve(v.Args[0]), z.resolve(v.Args[1]), z.resolve(v.Args[2]), z.resolve(v.Args[3])
	switch {
	case v.Cond < ir.Lt || v.Cond > ir.Gt || !(x == yes && y == no || x == no && y == yes):
		return noFold
	case (v.Cond == ir.Gt || v.Cond == ir.Ge) == (x == yes):
		return foldMax
	}
	return foldMin
}

// combine returns the value of r's variable after the kernel, whose results for it start at the given word.
func (z *vectorizer) combine(r reduction, word int) *ir.Value {
	lane := func(i int, t ir.Type) *ir.Value { return z.emit(ir.Load64, t, kernelWord(word+i), z.f.Context()) }
	if r.fold == foldInOrder {
		return lane(0, r.phi.Type)
	}
	total := z.before[r.phi]
	if total.Type != ir.Word {
		return z.fail()
	}
	for i := range z.unit.Lanes {
		switch x := lane(i, ir.Word); r.fold {
		case foldMax:
			total = z.choose(ir.Gt, x, total, x, total)
		case foldMin:
			total = z.choose(ir.Lt, x, total, x, total)
		default:
			total = z.op([...]ir.Op{foldAdd: ir.Add, foldXor: ir.Xor, foldAnd: ir.And, foldOr: ir.Or}[r.fold], total, x)
		}
	}
	return total
}
