package opt

import (
	"math"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A vector is a value of a kernel, before it has a register. The zero vector is none.
type vector int

// A laneInstr is an ir.VectorInstr on vectors.
type laneInstr struct {
	ir.VectorInstr
	dst  vector
	args [3]vector
}

// A laneInput is a vector that the set-up computes: one word for all lanes, or a word for each.
type laneInput struct {
	vector
	words []*ir.Value
}

type stream struct {
	base           *ir.Value
	offset, stride int64
}

type kernelBuilder struct {
	unit    ir.VectorUnit
	vectors vector // the last one so far
	lanes   map[*ir.Value]vector
	inputs  []laneInput
	streams []stream
	// An iteration does these in turn. updates has the only writes to inputs.
	tagChecks, body, updates []laneInstr
}

const maxKernelInstrs = 100

func newKernelBuilder(unit ir.VectorUnit) kernelBuilder {
	return kernelBuilder{unit: unit, lanes: map[*ir.Value]vector{}}
}

func (k *kernelBuilder) define(in laneInstr) vector {
	k.vectors++
	in.dst = k.vectors
	k.body = append(k.body, in)
	return in.dst
}

func instrOf(op ir.VectorOp, dst vector, args ...vector) laneInstr {
	in := laneInstr{VectorInstr: ir.VectorInstr{Op: op}, dst: dst}
	copy(in.args[:], args)
	return in
}

func (k *kernelBuilder) apply(op ir.VectorOp, args ...vector) vector {
	return k.define(instrOf(op, 0, args...))
}

func (k *kernelBuilder) shift(op ir.VectorOp, x vector, by int64) vector {
	if by == 0 {
		return x
	}
	in := instrOf(op, 0, x)
	in.Aux = by
	return k.define(in)
}

func (k *kernelBuilder) input(words ...*ir.Value) vector {
	k.vectors++
	k.inputs = append(k.inputs, laneInput{k.vectors, words})
	return k.vectors
}

// streamed returns an instruction on the elements of a.
func (k *kernelBuilder) streamed(op ir.VectorOp, a access, aux int64) laneInstr {
	s := stream{a.base, 0, a.stride}
	if a.Aux < -ir.MaxStreamOffset || a.Aux > ir.MaxStreamOffset {
		s.offset = a.Aux
	}
	if !slices.Contains(k.streams, s) {
		k.streams = append(k.streams, s)
	}
	return laneInstr{VectorInstr: ir.VectorInstr{Op: op, Stream: slices.Index(k.streams, s), Offset: a.Aux - s.offset, Aux: aux}}
}

func (z *vectorizer) splat(n int64) vector { return z.lanesOf(z.int(n)) }

// lanesOf returns v for each iteration that a vector stands for.
func (z *vectorizer) lanesOf(v *ir.Value) vector {
	v = z.resolve(v)
	if z.lanes[v] == 0 && !z.failed {
		z.lanes[v] = z.translate(v)
	}
	return z.lanes[v]
}

var laneOps = map[ir.Op]ir.VectorOp{
	ir.Add: ir.VAdd, ir.Sub: ir.VSub, ir.Mul: ir.VMul, ir.And: ir.VAnd, ir.Or: ir.VOr, ir.Xor: ir.VXor,
	ir.FAdd: ir.VFAdd, ir.FSub: ir.VFSub, ir.FMul: ir.VFMul, ir.FDiv: ir.VFDiv,
	ir.FSqrt: ir.VFSqrt, ir.FFloor: ir.VFFloor, ir.FCeil: ir.VFCeil,
	ir.IntToFloat: ir.VIntToFloat, ir.FloatToSingle: ir.VFloatToSingle, ir.SingleToFloat: ir.VSingleToFloat,
}

func (z *vectorizer) translate(v *ir.Value) vector {
	if stride, ok := z.strideOf(v); ok && stride == 0 {
		return z.input(z.first(v))
	} else if ok {
		words := make([]*ir.Value, z.unit.Lanes)
		for i := range words {
			words[i] = z.plus(z.first(v), int64(i)*stride)
		}
		x := z.input(words...)
		z.updates = append(z.updates, instrOf(ir.VAdd, x, x, z.splat(stride*int64(z.unit.Lanes))))
		return x
	}
	arg := func(i int) vector { return z.lanesOf(v.Args[i]) }
	switch v.Op {
	case ir.FloatBits, ir.BitsToFloat:
		return arg(0)
	case ir.Neg:
		return z.apply(ir.VSub, z.splat(0), arg(0))
	case ir.Not:
		return z.apply(ir.VXor, arg(0), z.splat(-1))
	case ir.FNeg:
		return z.apply(ir.VXor, arg(0), z.splat(math.MinInt64))
	case ir.FAbs:
		return z.apply(ir.VAnd, arg(0), z.splat(math.MaxInt64))
	case ir.Shl, ir.Shr, ir.Sar:
		if v.Args[1].IsConst() {
			return z.shifted(v.Op, arg(0), v.Args[1].Aux&63)
		}
	case ir.Mul:
		if p := z.productOfLinear(v.Args[0], v.Args[1]); p != 0 {
			return p
		}
	case ir.Test:
		return z.selectLanes(v, z.splat(1), z.splat(0))
	case ir.Select:
		return z.selectLanes(v, arg(2), arg(3))
	}
	op, ok := laneOps[v.Op]
	switch {
	case !ok || op == ir.VMul && !z.unit.Multiplies:
		z.fail()
		return 0
	case op.NumArgs() == 1:
		return z.apply(op, arg(0))
	}
	return z.apply(op, arg(0), arg(1))
}

// productOfLinear returns x*y if both are linear, by two additions for each vector. Neither CPU can multiply
// words in one instruction. The differences between a lane's products are linear, also where they wrap around.
func (z *vectorizer) productOfLinear(x, y *ir.Value) vector {
	xStride, xOK := z.strideOf(x)
	yStride, yOK := z.strideOf(y)
	if !xOK || !yOK {
		return 0
	}
	n := int64(z.unit.Lanes)
	at := func(i int64) *ir.Value {
		return z.op(ir.Mul, z.plus(z.first(x), i*xStride), z.plus(z.first(y), i*yStride))
	}
	products, differences := make([]*ir.Value, n), make([]*ir.Value, n)
	for i := range n {
		products[i] = at(i)
		differences[i] = z.op(ir.Sub, at(i+n), products[i])
	}
	p, d := z.input(products...), z.input(differences...)
	z.updates = append(z.updates, instrOf(ir.VAdd, p, p, d), instrOf(ir.VAdd, d, d, z.splat(2*xStride*yStride*n*n)))
	return p
}

func (z *vectorizer) shifted(op ir.Op, x vector, by int64) vector {
	switch op {
	case ir.Shl:
		return z.shift(ir.VShl, x, by)
	case ir.Shr:
		return z.shift(ir.VShr, x, by)
	}
	sign := z.splat(1 << (63 - by)) // where the shift leaves it
	return z.apply(ir.VSub, z.apply(ir.VXor, z.shift(ir.VShr, x, by), sign), sign)
}

// compare returns a mask of the lanes of which cond holds, or if inverted is set, of the others.
func (z *vectorizer) compare(cond ir.Cond, x, y vector) (mask vector, inverted bool) {
	inverted = cond&1 != 0
	if cond &^= 1; cond == ir.Below || cond == ir.BelowEq {
		sign := z.splat(math.MinInt64)
		cond, x, y = cond-ir.Below+ir.Lt, z.apply(ir.VXor, x, sign), z.apply(ir.VXor, y, sign)
	}
	switch cond {
	case ir.Lt:
		return z.apply(ir.VGt, y, x), inverted
	case ir.Le:
		return z.apply(ir.VGt, x, y), !inverted
	case ir.NoBits:
		return z.apply(ir.VEq, z.apply(ir.VAnd, x, y), z.splat(0)), inverted
	}
	return z.apply(map[ir.Cond]ir.VectorOp{ir.Eq: ir.VEq, ir.FEq: ir.VFEq, ir.FLt: ir.VFLt, ir.FLe: ir.VFLe}[cond], x, y), inverted
}

// selectLanes returns yes where the comparison of v holds, and no elsewhere.
func (z *vectorizer) selectLanes(v *ir.Value, yes, no vector) vector {
	return z.blend(v.Cond, z.lanesOf(v.Args[0]), z.lanesOf(v.Args[1]), yes, no)
}

func (z *vectorizer) blend(cond ir.Cond, x, y, yes, no vector) vector {
	mask, inverted := z.compare(cond, x, y)
	if inverted {
		yes, no = no, yes
	}
	return z.apply(ir.VSelect, mask, yes, no)
}

// checkLanes stops the kernel before a vector in which cond does not always hold.
func (z *vectorizer) checkLanes(cond ir.Cond, x, y *ir.Value) {
	if slices.ContainsFunc(z.body, func(in laneInstr) bool { return in.Op == ir.VStore || in.Op == ir.VStoreTags }) {
		z.fail()
	}
	op := ir.VCheckAll
	mask, inverted := z.compare(cond, z.lanesOf(x), z.lanesOf(y))
	if inverted {
		op = ir.VCheckNone
	}
	z.body = append(z.body, instrOf(op, 0, mask))
}

// assemble returns the kernel and its operands after the first, or nil if it is too large or would gain nothing.
func (z *vectorizer) assemble(reductions []reduction) (*ir.Kernel, []*ir.Value) {
	code := slices.Concat(z.tagChecks, z.body, z.updates)
	if z.failed || len(z.streams) > ir.MaxStreams || len(code) > maxKernelInstrs || !gains(code) {
		return nil, nil
	}
	// An input is in use to the end. Any other vector is up to its last use, and without one it is left out.
	lastUse := make([]int, z.vectors+1)
	for _, in := range z.inputs {
		lastUse[in.vector] = len(code)
	}
	for i, in := range slices.Backward(code) {
		if in.dst == 0 || lastUse[in.dst] > 0 {
			for _, arg := range in.args[:in.Op.NumArgs()] {
				lastUse[arg] = max(lastUse[arg], i)
			}
		}
	}
	k, registers := &ir.Kernel{Lanes: z.unit.Lanes}, make([]ir.VectorReg, z.vectors+1)
	var holders []vector // by register
	assign := func(v vector, at int) ir.VectorReg {
		r := slices.Index(holders, v)
		if r < 0 {
			r = slices.IndexFunc(holders, func(held vector) bool { return lastUse[held] <= at })
		}
		if r < 0 {
			r, holders = len(holders), append(holders, v)
		}
		holders[r], registers[v] = v, ir.VectorReg(r)
		return registers[v]
	}
	var operands []*ir.Value
	for _, s := range z.streams {
		k.Strides, operands = append(k.Strides, s.stride), append(operands, z.plus(s.base, s.offset))
	}
	for _, in := range z.inputs {
		k.Inputs = append(k.Inputs, ir.KernelInput{Reg: assign(in.vector, 0), Word: 1 + len(operands), Spread: len(in.words) > 1})
		operands = append(operands, in.words...)
	}
	for i, in := range code {
		if in.dst != 0 && lastUse[in.dst] == 0 {
			continue
		}
		for j, arg := range in.args {
			in.Args[j] = registers[arg]
		}
		if in.dst != 0 {
			in.Dst = assign(in.dst, i)
		}
		k.Body = append(k.Body, in.VectorInstr)
	}
	for _, r := range reductions {
		k.Outputs = append(k.Outputs, registers[r.total])
	}
	k.Registers = len(holders)
	if k.Registers > z.unit.Registers || 1+max(len(operands), len(reductions)*k.Lanes) > len(abi.Context{}.Vector) {
		return nil, nil
	}
	return k, operands
}

// gains reports whether a kernel does more than the loop could in the same time. A sum of floats
// waits for each addition either way, and only what is slower than that is worth doing at once.
func gains(code []laneInstr) bool {
	has := func(ops ...ir.VectorOp) bool {
		return slices.ContainsFunc(code, func(in laneInstr) bool { return slices.Contains(ops, in.Op) })
	}
	if has(ir.VFAddInOrder, ir.VFSubInOrder) {
		return has(ir.VFDiv, ir.VFSqrt, ir.VStore, ir.VIntToFloat)
	}
	return has(ir.VStore, ir.VMove, ir.VCheckAll, ir.VCheckNone)
}
