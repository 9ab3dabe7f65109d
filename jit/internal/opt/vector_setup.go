package opt

import (
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A value of a path is linear if each iteration adds one constant to it, its stride. That is 0 for one that
// stays the same. The set-up computes linear values for the first iteration, with ordinary code. The
// others vary, and only the kernel has them.

// A vectorizer makes the kernel of one path, and the code around it.
type vectorizer struct {
	*path
	writer
	kernelBuilder
	failed bool

	entry   *ir.Block
	refused []*ir.Block // where the set-up has found that the kernel cannot run
	// before and after have the values of the header's phis. before also has the linear ones so far.
	before, after map[*ir.Value]*ir.Value

	linear   map[*ir.Value]linearity
	count    *ir.Value // of the iterations that the kernel may do
	accesses []access
	// appends is the store of a length, if the path has one.
	appends *ir.Value
	// steps is what an iteration takes.
	steps    int64
	searches bool // an element may end the loop
}

type linearity struct {
	stride   int64
	isLinear bool
}

// An access is a load or a store of elements, with its address in the first iteration.
type access struct {
	*ir.Value
	base   *ir.Value // less Aux
	stride int64
}

// minElements is the fewest iterations that repay the set-up and the saving of registers.
const minElements = 16

func newVectorizer(p *path, phis map[*ir.Value]*ir.Value) *vectorizer {
	z := &vectorizer{path: p, before: map[*ir.Value]*ir.Value{}, after: map[*ir.Value]*ir.Value{}, linear: map[*ir.Value]linearity{}}
	z.entry = p.u.f.NewBlock()
	z.writer, z.kernelBuilder = writer{p.u.f, z.entry}, newKernelBuilder(p.u.vectors)
	for phi, v := range phis {
		z.before[phi] = v
	}
	return z
}

// fail gives up on the path. The caller may go on with any value.
func (z *vectorizer) fail() *ir.Value {
	z.failed = true
	return z.int(0)
}

func (z *vectorizer) isHeaderPhi(v *ir.Value) bool { return v.Op == ir.Phi && v.Block == z.Header }

// strideOf returns the stride of v, if it is linear.
func (z *vectorizer) strideOf(v *ir.Value) (stride int64, ok bool) {
	if v = z.resolve(v); !z.defines(v) {
		return 0, true
	}
	l, known := z.linear[v]
	if !known {
		l.stride, l.isLinear = z.findStride(v)
		z.linear[v] = l
	}
	return l.stride, l.isLinear
}

func (z *vectorizer) isUniform(v *ir.Value) bool {
	stride, ok := z.strideOf(v)
	return ok && stride == 0
}

func (z *vectorizer) findStride(v *ir.Value) (int64, bool) {
	if z.isHeaderPhi(v) {
		next, stride := z.resolve(v.Args[1]), int64(0)
		for ; next.Op == ir.Add && z.defines(next) && next.Args[1].IsConst(); next = z.resolve(next.Args[0]) {
			stride += next.Args[1].Aux
		}
		// A tag that becomes a constant stays the same if it is that already, which build checks.
		return stride, next == v || z.settlesAt(v) != nil
	}
	if v.Region == ir.Lengths && z.appends != nil && z.resolve(v.Args[0]) == z.resolve(z.appends.Args[1]) {
		return 1, slices.Index(z.values, v) < slices.Index(z.values, z.appends)
	}
	var strides [4]int64
	for i, arg := range v.Args {
		var ok bool
		if strides[i], ok = z.strideOf(arg); !ok {
			return 0, false
		}
	}
	switch x, y := strides[0], strides[1]; {
	case strides == [4]int64{}:
		return 0, v.Op != ir.Select || v.Type == ir.Word
	case v.Op == ir.Add:
		return x + y, true
	case v.Op == ir.Sub:
		return x - y, true
	case v.Op == ir.Neg:
		return -x, true
	case v.Op == ir.Mul && v.Args[1].IsConst():
		return x * v.Args[1].Aux, true
	case v.Op == ir.Shl && v.Args[1].IsConst():
		return x << (v.Args[1].Aux & 63), true
	}
	return 0, false
}

// settlesAt returns the word that phi has after any iteration, if there is one and the path has a use for phi.
func (z *vectorizer) settlesAt(phi *ir.Value) *ir.Value {
	uses := func(v *ir.Value) bool { return slices.Contains(v.Args, phi) }
	if next := z.resolve(phi.Args[1]); next.Op == ir.Const && slices.ContainsFunc(z.values, uses) {
		return next
	}
	return nil
}

// first returns the linear value v, as the first iteration has it.
func (z *vectorizer) first(v *ir.Value) *ir.Value {
	// Another table's length may be the one that grows. It is then good only as a bound.
	if v = z.resolve(v); v.Region == ir.Lengths && z.appends != nil && z.isUniform(v) && z.defines(v) {
		return z.fail()
	}
	return z.firstBound(v)
}

// firstBound is first for a value that may be too low in later iterations.
func (z *vectorizer) firstBound(v *ir.Value) *ir.Value {
	if v = z.resolve(v); !z.defines(v) {
		return v
	}
	if _, ok := z.strideOf(v); !ok {
		return z.fail()
	}
	if z.before[v] == nil {
		z.before[v] = z.copyOf(v, z.first)
	}
	return z.before[v]
}

// require goes on with the set-up only if cond holds.
func (z *vectorizer) require(cond ir.Cond, x, y *ir.Value) {
	if holds, known := Holds(cond, x, y); known {
		z.failed = z.failed || !holds
	} else {
		z.refused = append(z.refused, z.branch(cond, x, y))
	}
}

func (z *vectorizer) build() bool {
	z.steps = z.poll.Aux
	for _, v := range z.values {
		if v.Op == ir.Charge {
			z.steps += v.Aux
		} else if v.Op.Has(ir.Writes) && v.Region == ir.Lengths {
			z.failed = z.failed || z.appends != nil
			z.appends = v
		}
	}
	z.count = z.affordable(z.steps)
	exit := z.exitTest()
	if exit != nil { // most refusals are of a short loop, so that comes first
		z.check(exit)
		z.require(ir.AboveEq, z.count, z.int(minElements))
	}
	for _, phi := range z.Header.Phis() {
		if settled := z.settlesAt(phi); settled != nil {
			z.require(ir.Eq, z.before[phi], settled)
		}
	}
	for _, v := range z.values {
		if z.failed {
			return false
		}
		switch {
		case v == exit:
		case v.Op == ir.Guard || v.Op == ir.Branch:
			z.check(v)
		case v.Op == ir.Barrier:
			z.failed = z.failed || !z.isUniform(v.Args[0])
			z.require(ir.NoBits, z.emit(ir.Load8, ir.Word, abi.FlagsOffset, z.first(v.Args[0])), z.int(v.Aux))
		case v.Region == ir.Tags:
			z.accessTags(v)
		case v.Region == ir.Elements:
			z.accessElements(v)
		}
	}
	z.finish()
	return !z.failed
}

// exitTest returns the path's last check, if that compares a counter with a limit.
func (z *vectorizer) exitTest() *ir.Value {
	for _, v := range slices.Backward(z.values) {
		if v.Op == ir.Branch {
			if _, counts := z.strideOf(v.Args[0]); counts && z.isHeaderPhi(v.Args[0]) && !z.defines(v.Args[1]) && z.taken[v] == ir.Lt {
				return v
			}
			break
		}
	}
	return nil
}

// check makes sure that a Guard or a Branch goes the way of the path in every iteration of the kernel.
func (z *vectorizer) check(v *ir.Value) {
	cond, x, y := z.taken[v], z.resolve(v.Args[0]), z.resolve(v.Args[1])
	if z.isUniform(x) && !z.isUniform(y) && !cond.IsFloat() {
		cond, x, y = swap(cond), y, x
	}
	xStride, xOK := z.strideOf(x)
	yStride, yOK := z.strideOf(y)
	bound := z.first
	if cond == ir.Below {
		bound = z.firstBound
	}
	switch linear := xOK && yOK; {
	case linear && xStride == yStride && (xStride == 0 || cond == ir.Eq):
		z.require(cond, z.first(x), bound(y))
	case cond == ir.AboveEq && z.checksEqual(x, y):
	case linear && xStride == 1 && yStride == 0 && slices.Contains([]ir.Cond{ir.Below, ir.BelowEq, ir.Lt, ir.Le, ir.Ne}, cond):
		z.require(cond, z.first(x), bound(y))
		z.count = z.least(z.count, z.op(ir.Sub, bound(y), z.first(x)))
	default:
		z.checkLanes(cond, x, y)
		z.searches = z.searches || v.Op == ir.Branch
	}
}

func (z *vectorizer) checksEqual(x, y *ir.Value) bool {
	return slices.ContainsFunc(z.values, func(v *ir.Value) bool {
		cond, isCheck := z.taken[v]
		return isCheck && cond == ir.Eq && z.resolve(v.Args[0]) == x && z.resolve(v.Args[1]) == y
	})
}

// locate returns where the load or the store v is in the first iteration, and how that moves.
func (z *vectorizer) locate(v *ir.Value) access {
	base, index := addressOf(v)
	if index == nil {
		index = z.int(0)
	}
	baseStride, baseOK := z.strideOf(base)
	indexStride, indexOK := z.strideOf(index)
	z.failed = z.failed || !baseOK || !indexOK
	a := access{v, nil, baseStride + indexStride<<v.Scale}
	// Neighbours share a base, which shows how they overlap and saves a register.
	for _, other := range z.accesses {
		if otherBase, otherIndex := addressOf(other.Value); otherBase == base && otherIndex == index && other.Scale == v.Scale {
			a.base = other.base
		}
	}
	if a.base == nil {
		a.base = z.op(ir.Add, z.first(base), z.op(ir.Shl, z.first(index), z.int(int64(v.Scale))))
	}
	z.accesses = append(z.accesses, a)
	return a
}

// accessTags takes the load or the store of a tag, which must be a constant on this path.
func (z *vectorizer) accessTags(v *ir.Value) {
	tag := z.resolve(v)
	if v.Op.Has(ir.Writes) {
		tag = z.resolve(v.Args[0])
	}
	a := z.locate(v)
	// The kernel checks tags before it stores any. That is the same if it stores only what it checks for.
	for _, other := range z.accesses {
		load, store := v, other.Value
		if v.Op.Has(ir.Writes) {
			load, store = store, load
		}
		if other.Region == ir.Tags && load.Op.Has(ir.Reads) && store.Op.Has(ir.Writes) && z.resolve(load) != z.resolve(store.Args[0]) {
			z.fail()
		}
	}
	switch {
	case !tag.IsConst():
		z.fail()
	case a.stride == 0 && v.Op.Has(ir.Reads):
		z.require(ir.Eq, z.emit(v.Op, ir.Word, v.Aux, a.base), tag)
	case a.stride != ir.TagStride:
		z.fail()
	case v.Op.Has(ir.Reads):
		z.tagChecks = append(z.tagChecks, z.streamed(ir.VCheckTags, a, tag.Aux))
	default:
		z.body = append(z.body, z.streamed(ir.VStoreTags, a, tag.Aux))
	}
}

func (z *vectorizer) accessElements(v *ir.Value) {
	switch a := z.locate(v); {
	case a.stride == 0 && v.Op.Has(ir.Reads):
	case a.stride != int64(v.Op.Size()):
		z.fail()
	case v.Op.Has(ir.Reads):
		z.lanes[v] = z.define(z.streamed(ir.VLoad, a, 0))
	default:
		store := z.streamed(ir.VStore, a, 0)
		store.args[0] = z.lanesOf(v.Args[0])
		z.body = append(z.body, store)
	}
}

// checkOverlaps requires that the order of the lanes cannot matter. A kernel does one access for
// several iterations before it goes on to the next. That is wrong only if the next is a little further on in
// memory: a later lane of the first would then have had to wait for it.
func (z *vectorizer) checkOverlaps() {
	for i, later := range z.accesses {
		for _, earlier := range z.accesses[:i] {
			if earlier.Region != later.Region || earlier.Op.Has(ir.Reads) && later.Op.Has(ir.Reads) {
				continue
			}
			distance := z.int(later.Aux - earlier.Aux)
			if later.base != earlier.base {
				distance = z.op(ir.Add, z.op(ir.Sub, later.base, earlier.base), distance)
			}
			size := int64(later.Op.Size())
			switch {
			case later.Region == ir.Tags: // each store of a tag has one of a payload, for which this is checked
			case earlier.stride == later.stride:
				z.require(ir.AboveEq, z.plus(distance, -1), z.int(int64(z.unit.Lanes)*size-1))
			default: // they must be apart altogether
				extent := func(a access) *ir.Value { return z.plus(z.times(z.count, a.stride), int64(a.Op.Size())) }
				z.require(ir.AboveEq, distance, extent(earlier))
				z.require(ir.AboveEq, z.op(ir.Neg, distance), extent(later))
			}
		}
	}
}

func kernelWord(i int) int64 { return int64(unsafe.Offsetof(abi.Context{}.Vector)) + 8*int64(i) }

// finish runs the kernel, and brings the loop's variables up to date.
func (z *vectorizer) finish() {
	var length *ir.Value
	if store := z.appends; store != nil {
		stride, ok := z.strideOf(store.Args[0])
		z.failed = z.failed || !ok || stride != 1 || len(store.Args) != 2 || !z.isUniform(store.Args[1])
		length = z.emit(ir.LoadOf(store.Op.Size()), ir.Word, store.Aux, z.first(store.Args[1]))
		z.require(ir.Eq, z.first(store.Args[0]), z.plus(length, 1))
	}
	z.count = z.op(ir.And, z.count, z.int(-int64(z.unit.Lanes)))
	z.require(ir.AboveEq, z.count, z.int(minElements))
	z.checkOverlaps()
	var linear []*ir.Value
	var reductions []reduction
	for _, phi := range z.Header.Phis() {
		if _, ok := z.strideOf(phi.Args[1]); ok {
			linear = append(linear, phi)
			z.first(phi.Args[1]) // before the kernel can change what it loads
		} else {
			reductions = append(reductions, z.reduce(phi))
		}
	}
	kernel, operands := z.assemble(reductions)
	if z.failed = z.failed || kernel == nil; z.failed {
		return
	}
	context := z.f.Context()
	for i, v := range append([]*ir.Value{z.count}, operands...) {
		z.emit(ir.Store64, ir.Void, kernelWord(i), v, context)
	}
	z.emit(ir.Vector, ir.Void, int64(len(z.f.Kernels)))
	z.f.Kernels = append(z.f.Kernels, kernel)
	done := z.emit(ir.Load64, ir.Word, kernelWord(0), context)
	z.require(ir.Ne, done, z.int(0))
	z.emit(ir.Charge, ir.Void, 0, z.times(done, z.steps))
	if store := z.appends; store != nil {
		z.emit(store.Op, ir.Void, store.Aux, z.op(ir.Add, length, done), z.first(store.Args[1]))
	}
	for _, phi := range linear {
		z.after[phi] = z.first(phi.Args[1])
		if stride, _ := z.strideOf(phi.Args[1]); stride != 0 {
			z.after[phi] = z.op(ir.Add, z.plus(z.after[phi], -stride), z.times(done, stride))
		}
	}
	for i, r := range reductions {
		z.after[r.phi] = z.combine(r, 1+i*z.unit.Lanes)
	}
}
