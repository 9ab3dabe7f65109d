package build

import (
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A val is a Lua value. The zero val is a dead register.
type val struct {
	tag *ir.Value
	// bits is the payload. That of a float may be a word or a float.
	bits *ir.Value
	// object is set, instead of bits, for an object that may not be allocated yet.
	object stackmap.ObjectID
	// proto is that of a function, if it is known.
	proto *object.Proto
	// nameOf is set if this is the name of the type whose tag it is.
	nameOf *ir.Value
}

const numberTags = 1<<object.TagInt | 1<<object.TagFloat

func (b *builder) tagConst(tag object.Tag) *ir.Value { return b.int(int64(tag)) }

func (b *builder) typed(tag object.Tag, bits *ir.Value) val {
	return val{tag: b.tagConst(tag), bits: bits}
}

func (b *builder) intVal(n *ir.Value) val   { return b.typed(object.TagInt, n) }
func (b *builder) floatVal(x *ir.Value) val { return b.typed(object.TagFloat, x) }
func (b *builder) nilVal() val              { return b.literal(object.Nil) }

// literal returns a value that the code, a shape or the process keeps alive.
func (b *builder) literal(v object.Value) val {
	if v.Tag == object.TagFloat {
		return b.floatVal(b.f.ConstFloat(v.Bits))
	}
	result := b.typed(v.Tag, b.int(int64(v.Bits)))
	if v.Tag == object.TagFunction {
		result.proto = v.Closure().Proto()
	}
	return result
}

// dynamic returns a value whose tag is one of set.
func (b *builder) dynamic(tag, bits *ir.Value, set object.TagSet) val {
	b.narrow(tag, set)
	return val{tag: tag, bits: bits}
}

// boolean returns whether cond holds of x and y.
func (b *builder) boolean(cond ir.Cond, x, y *ir.Value) val {
	tag := b.choose(cond, x, y, b.tagConst(object.TagTrue), b.tagConst(object.TagFalse))
	return b.dynamic(tag, b.int(0), object.TagTrue.Set()|object.TagFalse.Set())
}

// tags returns the tags that v can have here.
func (b *builder) tags(v val) object.TagSet {
	if set := b.possible(v.tag); set != 0 {
		return set
	}
	return object.AnyTag
}

func (b *builder) is(v val, tag object.Tag) bool { return b.tags(v) == tag.Set() }

// refine returns v with what is known of it here.
func (b *builder) refine(v val) val {
	if v.object != 0 {
		if o := b.virtualOf(v.object); o.kind == stackmap.Materialized {
			return o.vals[0]
		}
		return v
	}
	if v.tag = b.resolve(v.tag); v.tag.Op == ir.Const && object.Tag(v.tag.Aux) <= object.TagTrue {
		v.bits = b.int(0)
	}
	return v
}

// word returns the payload of v, allocating it if need be.
func (b *builder) word(v val) *ir.Value {
	if v = b.materialize(v); v.bits.Type == ir.Float {
		return b.op(ir.FloatBits, v.bits)
	}
	return v.bits
}

// floatOf returns the payload of a float.
func (b *builder) floatOf(v val) *ir.Value {
	if v.bits.Type == ir.Float {
		return v.bits
	}
	if x := b.lookup(twinKey(v.bits)); x != nil {
		return x
	}
	return b.op(ir.BitsToFloat, v.bits)
}

// A number that may be of either type has its payload in a word. So that a float need not go through that
// at each merge, the phi has a twin, which has the number if it is a float.

func twinKey(phi *ir.Value) key { return key{op: ir.Phi, x: phi, aux: -1} }

// twinOf returns what the twin of a phi gets for v.
func (b *builder) twinOf(v val) *ir.Value {
	if b.is(v, object.TagInt) {
		return b.float(0)
	}
	return b.floatOf(v)
}

// toFloat converts a number whose tag is known.
func (b *builder) toFloat(v val) *ir.Value {
	if b.is(v, object.TagInt) {
		return b.op(ir.IntToFloat, v.bits)
	}
	return b.floatOf(v)
}

// constantString returns the string that v is, if that is known.
func (b *builder) constantString(v val) *object.String {
	if b.is(v, object.TagString) && v.object == 0 && v.bits.Op == ir.Const {
		return heap.At[object.String](uintptr(v.bits.Aux))
	}
	return nil
}
