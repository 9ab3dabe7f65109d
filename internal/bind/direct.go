package bind

import (
	"context"
	"reflect"
	"runtime"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Go function is called in the first of three ways that applies:
//
//   - As a vm.Leaf, if it can return nothing that it has made in the State, and its arguments are the usual ones.
//   - By callDirect, if its arguments and results all travel in registers.
//   - By callReflected.
//
// They must give the same results, errors and steps. So the first two take an argument by
// its vm.Operand only where that cannot fail, and leave the rest to a decoder.

// A registerPlan is a signature in terms of registers.
type registerPlan struct {
	*goabi.Signature
	// These are nil if the function lacks them.
	receiver, context, variadic, failure []goabi.Part
	// params has those of the signature. results lacks the Layouts, which depend on the Engine.
	params, results []vm.Operand
	// arguments and returned are the same for a Lua function of the type: each goes the other way.
	arguments, returned []vm.Operand
	// hasPointerResults leaves out the error.
	hasPointerResults bool
}

// planRegisters returns the plan for sig, which is that of t, or nil.
func planRegisters(sig *signature, t reflect.Type, isMethod bool) *registerPlan {
	p := &registerPlan{Signature: goabi.Classify(t)}
	if p.Signature == nil {
		return nil
	}
	in := p.In
	if isMethod {
		p.receiver, in = in[0], in[1:]
	}
	if sig.takesContext {
		p.context, in = in[0], in[1:]
	}
	for i, c := range sig.params {
		p.params = append(p.params, c.parameter(in[i]))
		p.arguments = append(p.arguments, c.result(in[i]))
	}
	if sig.variadic != nil {
		p.variadic = in[len(in)-1]
	}
	for i, c := range sig.results {
		p.results = append(p.results, c.result(p.Out[i]))
		p.returned = append(p.returned, c.parameter(p.Out[i]))
		p.hasPointerResults = p.hasPointerResults || slices.ContainsFunc(p.Out[i], func(part goabi.Part) bool { return part.IsPointer })
	}
	if sig.canFail {
		p.failure = p.Out[len(p.Out)-1]
	}
	return p
}

func (c *codec) isStruct() bool { return c.kind == kindStruct || c.kind == kindOpaque }

// parameter returns the Operand for a parameter of the type c.
func (c *codec) parameter(parts []goabi.Part) vm.Operand {
	op := vm.Operand{Parts: parts, Scalar: c.scalar}
	switch {
	case c.kind == kindScalar:
		op.Kind = vm.ScalarOperand
	case c.kind == kindDuration:
		op.Kind = vm.DurationOperand
	case c.kind == kindString && !c.parses:
		op.Kind = vm.StringOperand
	case c.kind == kindPointer && c.elem.isStruct() && !c.elem.atomic:
		op.Kind, op.Identity = vm.PointerOperand, heap.AddressOf(c.elem)
	case c.isStruct():
		op.Kind, op.Identity = vm.StructOperand, heap.AddressOf(c)
	}
	op.LeadsToSlices = op.Identity != 0 && c.leadsToSlices()
	return op
}

// result returns the Operand for a result of the type c, without its Layout or Box.
func (c *codec) result(parts []goabi.Part) vm.Operand {
	op := vm.Operand{Kind: vm.BoxedOperand, Parts: parts, Scalar: c.scalar}
	switch {
	case c.kind == kindScalar && c.scalar != object.GoUint64: // which can be too large
		op.Kind = vm.ScalarOperand
	case c.kind == kindDuration:
		op.Kind = vm.DurationOperand
	case c.embedded != nil:
		op.Kind = vm.StructOperand
	}
	return op
}

// embeddedParts returns the parts of c if views embed its copies, and else nil. A field that
// is no scalar would have a view of its own, whose address could reach the host.
func (c *codec) embeddedParts() []goabi.Part {
	if c.kind != kindStruct && !c.atomic || c.typ.Size() > object.MaxEmbedded {
		return nil
	}
	parts, ok := goabi.PartsOf(c.typ)
	for _, part := range parts {
		ok = ok && (!part.IsPointer || c.typ == timeType)
	}
	for _, f := range c.fields {
		ok = ok && (f.codec.kind == kindScalar || f.codec.kind == kindDuration)
	}
	if !ok {
		return nil
	}
	return parts
}

// copyLayout returns the CopyLayout for c's classes, or nil.
func (cb classBuilder) copyLayout(c *codec) *object.CopyLayout {
	if c.embedded == nil {
		return nil
	}
	l := &object.CopyLayout{Class: cb.build(c, variant{access: readOnly}), Parts: c.embedded, Flags: object.Copied}
	if c.atomic {
		l.Flags |= object.ByValue
	}
	return l
}

// leaf returns the Leaf for a function with the signature, or nil if it could return a handle or
// has no usual arguments. A method needs the Operand for its receiver. f may be nil.
func (sig *signature) leaf(types *Types, f goabi.Func, m mode, receiver ...vm.Operand) *vm.Leaf {
	p := sig.registers
	if p == nil || sig.variadic != nil || slices.ContainsFunc(sig.results, (*codec).mayBeBuilt) {
		return nil
	}
	params := append(receiver, p.params...)
	for _, op := range params {
		if op.Kind == vm.NoOperand {
			return nil
		}
	}
	if slices.ContainsFunc(sig.results, func(c *codec) bool { return c.kind == kindSeq }) || len(sig.results) > vm.MinTransfer {
		return nil
	}
	l := vm.NewLeaf(p.Signature, f, params, leafResults(types, sig.results, p.Out, m))
	if f != nil {
		l.TimeOp = timeOps[*(*uintptr)(f)]
	}
	if sig.takesContext || sig.canFail {
		l.Lend, l.Fail = sig.lend, func(s *vm.State, err error) vm.Results { return throw(host.Of(s), err) }
	}
	return l
}

// lend is the Lend of a vm.Leaf. It works on a copy of the registers, as callDirect does.
func (sig *signature) lend(state *vm.State, f goabi.Func, results *goabi.Pointers) error {
	s, plan := host.Of(state), sig.registers
	var r goabi.Registers
	var pointers goabi.Pointers
	var ctx context.Context
	if plan.Copy(&r, &state.Ctx.GoRegisters); sig.takesContext {
		ctx = s.ReentryContext(s.NextToken())
		r.Load(plan.context, unsafe.Pointer(&ctx))
	}
	err := plan.callWithReentry(s, f, &r, &pointers)
	if runtime.KeepAlive(ctx); err == nil && sig.canFail {
		err = *(*error)(unsafe.Pointer(&pointers[plan.failure[0].Reg])) // its two words are neighbours
	}
	if plan.Copy(&state.Ctx.GoRegisters, &r); plan.hasPointerResults {
		*results = pointers
	}
	return err
}

// leafResults returns the Operands for results of the given types, which are in parts.
func leafResults(types *Types, codecs []*codec, parts [][]goabi.Part, m mode) (results []vm.Operand) {
	borrows := false // each pointer that is borrowed doubles the code, as it may be nil
	for i, c := range codecs {
		op := c.result(parts[i])
		switch {
		case op.Kind == vm.StructOperand:
			op.Layout = types.class(c, variant{access: readOnly}).Copy
		case borrows:
		case c.kind == kindPointer && c.elem.isStruct() && !c.elem.atomic:
			op.Borrowed, borrows = types.class(c.elem, variant{access: m.access()}), true
		case c.kind == kindSlice && !c.mayBeBuilt():
			op.Borrowed, borrows = types.class(c, variant{access: (m | made).access()}), true
		}
		if op.Kind == vm.BoxedOperand {
			op.Box = func(s *vm.State, r *goabi.Registers, pointers *goabi.Pointers) Value {
				return c.fromRegisters(host.Of(s), &op, r, pointers, m)
			}
		}
		results = append(results, op)
	}
	return results
}

// Adopt implements vm.Adopter.
func (b *binding) Adopt(s *vm.State, p unsafe.Pointer) *object.Userdata {
	if b.codec.kind == kindSlice {
		return b.codec.copyView(host.Of(s), unsafe.Pointer(new(*(*object.SliceHeader)(p))), b.mode()|made|detached).Userdata()
	}
	return b.codec.pointeeToLua(host.Of(s), p, b.mode()|made).Userdata()
}

// fromRegisters converts a result of the type c.
func (c *codec) fromRegisters(s *host.Isolate, op *vm.Operand, r *goabi.Registers, pointers *goabi.Pointers, m mode) Value {
	switch {
	case op.Kind == vm.StructOperand:
		complete := vm.Operand{Kind: op.Kind, Parts: op.Parts, Layout: c.class(s, readOnly).Copy}
		return s.Receive(&complete, r, pointers)
	case op.Kind != vm.BoxedOperand:
		return s.Receive(op, r, pointers)
	case c.kind == kindScalar && int64(r[op.Parts[0].Reg]) >= 0:
		return s.Admitted(object.Int(int64(r[op.Parts[0].Reg])))
	case c.kind == kindString || c.kind == kindBytes:
		return s.NewString(unsafe.String((*byte)(pointers[op.Parts[0].Reg]), r[op.Parts[1].Reg]))
	case c.kind == kindPointer:
		return c.elem.pointeeToLua(s, pointers[op.Parts[0].Reg], m|made)
	case c.kind == kindMap:
		return c.mapView(s, c.mapAt(pointers[op.Parts[0].Reg]), m|made)
	case c.kind == kindInterface && c.typ.NumMethod() == 0:
		return heldToLua(s, *(*any)(unsafe.Pointer(&pointers[op.Parts[0].Reg])), (m | made | detached).deeper(s))
	case c.kind == kindSlice:
		return c.copyView(s, unsafe.Pointer(new(vm.SliceIn(op.Parts, r, pointers))), m|made|detached)
	}
	p := c.alloc()
	r.Store(op.Parts, pointers, p)
	return c.toLua(s, p, m|made|detached)
}

// callDirect is call for a signature that has a registerPlan. The registers are on this
// stack, and not the State's, as the function may leave a goroutine at work in the State.
func (sig *signature) callDirect(s *host.Isolate, f goabi.Func, receiver unsafe.Pointer, m mode) vm.Results {
	var r goabi.Registers
	var kept, pointers goabi.Pointers
	load := func(parts []goabi.Part, p unsafe.Pointer) {
		r.Load(parts, p)
		kept.Keep(parts, p)
	}
	plan, next := sig.registers, 1
	if plan.receiver != nil {
		load(plan.receiver, unsafe.Pointer(&receiver))
		next++
	}
	var d *decoder // most calls need none
	token, handles := s.NextToken(), s.Serial
	decoding := func() *decoder {
		if d == nil {
			d = converterOf(s).takeDecoder(s)
			d.token = token
		}
		return d
	}
	if sig.takesContext {
		ctx := s.ReentryContext(token)
		load(plan.context, unsafe.Pointer(&ctx))
	}
	for i, c := range sig.params {
		if op := &plan.params[i]; !s.Pass(op, s.Arg(next), &r, &kept) {
			load(op.Parts, decoding().argumentAt(c, next, c.alloc()))
		}
		next++
	}
	if sig.variadic != nil {
		list := decoding().variadicArguments(sig, next)
		header := object.SliceHeader{Data: list.UnsafePointer(), Len: int64(list.Len()), Cap: int64(list.Len())}
		load(plan.variadic, unsafe.Pointer(&header))
	}
	var err error
	if sig.takesContext || sig.builds || s.Serial != handles {
		err = plan.callWithReentry(s, f, &r, &pointers)
	} else {
		plan.Call(f, &r, &pointers)
	}
	runtime.KeepAlive(&kept)
	if err == nil && sig.canFail {
		err = *(*error)(unsafe.Pointer(&pointers[plan.failure[0].Reg])) // its two words are neighbours
	}
	if d != nil {
		d.takeBack(s)
		*d, converterOf(s).spareDecoder = decoder{}, d
	}
	if err != nil {
		return throw(s, err)
	}
	if len(sig.results) == 1 {
		c := sig.results[0]
		if !c.mayBeSpecial() || c.holdsJSON() && isSimple(*(*any)(unsafe.Pointer(&pointers))) {
			return s.Return1(c.fromRegisters(s, &plan.results[0], &r, &pointers, m))
		}
		p := c.alloc()
		r.Store(plan.results[0].Parts, &pointers, p)
		return c.answer(s, c.valueAt(p), m)
	}
	var room [4]Value
	values := room[:0]
	for i, c := range sig.results {
		values = append(values, c.fromRegisters(s, &plan.results[i], &r, &pointers, m))
	}
	return s.Return(values...)
}

// mayBeSpecial reports whether a function whose only result is a c may yield or iterate.
func (c *codec) mayBeSpecial() bool {
	return c.kind == kindInterface || c.kind == kindYield || c.kind == kindSeq
}

// isSimple reports whether x is of a common type that is not special.
func isSimple(x any) bool {
	switch x.(type) {
	case nil, bool, int, int64, float64, string:
		return true
	}
	return false
}

func (p *registerPlan) callWithReentry(s *host.Isolate, f goabi.Func, r *goabi.Registers, pointers *goabi.Pointers) (err error) {
	defer endReentry(s, s.BeginReentry(), &err)
	p.Call(f, r, pointers)
	return nil
}
