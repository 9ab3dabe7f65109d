package interp

import "github.com/tycho-lua/tycho/jit/internal/ir"

// A builder writes the SSA of one handler. It emits what it is told to, in that order: no pass
// shares or moves a value, so a load that is written once is done once, and at that point.
//
// Code is written as a path that forks. The body of a when is the other way, and either
// ends, with a jump or a dispatch, or falls back into the path.
type builder struct {
	f     *ir.Func
	block *ir.Block // nil where no path leads
	// fail is where need goes when its condition does not hold.
	fail *label
}

// A word is an SSA value, which is an integer or an address unless its name says otherwise.
type word = *ir.Value

// An integer is a Go constant or enumeration that can be an operand.
type integer interface {
	~int | ~int32 | ~int64 | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

// num returns n as an operand.
func num[T integer](b *builder, n T) word { return b.f.Const(int64(n)) }

func (b *builder) int(n int64) word { return b.f.Const(n) }

func (b *builder) emit(op ir.Op, t ir.Type, aux int64, args ...word) word {
	v := b.f.NewValue(op, t, aux, args...)
	if b.block != nil {
		b.block.Append(v)
	}
	if op.Has(ir.Terminates) {
		b.block = nil
	}
	return v
}

func (b *builder) op(op ir.Op, args ...word) word { return b.emit(op, op.Result(), 0, args...) }

func (b *builder) add(x, y word) word { return b.op(ir.Add, x, y) }
func (b *builder) sub(x, y word) word { return b.op(ir.Sub, x, y) }
func (b *builder) or(x, y word) word  { return b.op(ir.Or, x, y) }

func (b *builder) plus(x word, n int64) word { return b.op(ir.Add, x, b.int(n)) }
func (b *builder) mask(x word, n int64) word { return b.op(ir.And, x, b.int(n)) }
func (b *builder) shl(x word, n int64) word  { return b.op(ir.Shl, x, b.int(n)) }
func (b *builder) shr(x word, n int64) word  { return b.op(ir.Shr, x, b.int(n)) }

// choose returns yes if cond holds of x and y, and otherwise no.
func (b *builder) choose(cond ir.Cond, x, y, yes, no word) word {
	v := b.emit(ir.Select, ir.Word, 0, x, y, yes, no)
	v.Cond = cond
	return v
}

func (b *builder) min(x, y word) word { return b.choose(ir.Lt, x, y, x, y) }
func (b *builder) max(x, y word) word { return b.choose(ir.Lt, x, y, y, x) }

// A place is an address as an instruction can have it. index may be nil.
type place struct {
	base, index word
	offset      int64
}

func at(base word) place { return place{base: base} }

func (p place) plus(offset int64) place {
	p.offset += offset
	return p
}

func (p place) operands(first ...word) []word {
	if p.index == nil {
		return append(first, p.base)
	}
	return append(first, p.base, p.index)
}

// address computes p. The result is never a pin, and so keeps its value past a setPin.
func (b *builder) address(p place) word {
	if p.index == nil {
		return b.plus(p.base, p.offset)
	}
	sum := b.add(p.base, p.index)
	if p.offset == 0 {
		return sum
	}
	return b.plus(sum, p.offset)
}

// indexed returns the place that is a computed number of bytes after p.
func (b *builder) indexed(p place, bytes word) place {
	if p.index != nil {
		p.base = b.add(p.base, p.index)
	}
	p.index = bytes
	return p
}

func (b *builder) loadAt(p place, m member) word {
	return b.emit(ir.LoadOf(m.size), ir.Word, p.offset+m.offset, p.operands()...)
}

func (b *builder) storeAt(p place, m member, v word) {
	b.emit(ir.StoreOf(m.size), ir.Void, p.offset+m.offset, p.operands(v)...)
}

func (b *builder) load(base word, m member) word     { return b.loadAt(at(base), m) }
func (b *builder) store(base word, m member, v word) { b.storeAt(at(base), m, v) }

// acquire is load for a word that another goroutine writes after the data that it speaks of.
func (b *builder) acquire(base word, m member) word {
	v := b.load(base, m)
	v.Memory = ir.Acquire
	return v
}

// A label is a block that paths jump to, with a phi for each of the values that they pass.
type label struct{ block *ir.Block }

func (b *builder) newLabel() *label { return &label{b.f.NewBlock()} }

func (b *builder) coldLabel() *label {
	l := b.newLabel()
	l.block.Cold = true
	return l
}

func (b *builder) jump(l *label, args ...word) {
	from := b.block
	if from == nil {
		return
	}
	for i, arg := range args {
		if len(l.block.Preds) == 0 {
			l.block.Append(b.f.NewValue(ir.Phi, arg.Type, 0))
		}
		phi := l.block.Values[i]
		phi.Args = append(phi.Args, arg)
	}
	b.emit(ir.Jump, ir.Void, 0)
	from.Link(l.block)
}

// bind has the path, unless it has ended, jump to l with args. It goes on at l, and returns
// the values that l is passed. A later jump to l makes a loop.
func (b *builder) bind(l *label, args ...word) []word {
	if b.jump(l, args...); len(l.block.Preds) > 0 {
		b.block = l.block
	}
	return l.block.Phis()
}

// loop binds a new label.
func (b *builder) loop(args ...word) (*label, []word) {
	l := b.newLabel()
	return l, b.bind(l, args...)
}

// fork ends the block with a branch, and returns its successors. The first comes next in the code.
func (b *builder) fork(cond ir.Cond, x, y word) (yes, no *ir.Block) {
	from := b.block
	if from == nil {
		return nil, nil
	}
	b.emit(ir.Branch, ir.Void, 0, x, y).Cond = cond
	yes, no = b.f.NewBlock(), b.f.NewBlock()
	from.Link(yes)
	from.Link(no)
	return yes, no
}

func (b *builder) diverge(side, rest *ir.Block, body func()) {
	if b.block = side; side == nil {
		return
	}
	body()
	if b.block == nil {
		b.block = rest
		return
	}
	join := b.newLabel()
	b.jump(join)
	b.block = rest
	b.bind(join)
}

// when builds body for the case that cond holds of x and y, as the likelier way.
func (b *builder) when(cond ir.Cond, x, y word, body func()) {
	yes, no := b.fork(cond, x, y)
	b.diverge(yes, no, body)
}

// rarely is when for a body that goes out of line.
func (b *builder) rarely(cond ir.Cond, x, y word, body func()) {
	no, yes := b.fork(cond.Negate(), x, y)
	if yes != nil {
		yes.Cold = true
	}
	b.diverge(yes, no, body)
}

// jumpIf jumps to l, as the less likely way, if cond holds of x and y.
func (b *builder) jumpIf(cond ir.Cond, x, y word, l *label, args ...word) {
	no, yes := b.fork(cond.Negate(), x, y)
	if yes != nil {
		yes.Cold = l.block.Cold
	}
	b.diverge(yes, no, func() { b.jump(l, args...) })
}

// need goes on only if cond holds of x and y. It must come before the handler's first side effect.
func (b *builder) need(cond ir.Cond, x, y word) { b.jumpIf(cond.Negate(), x, y, b.fail) }

// giveUp ends the path as a need that fails does.
func (b *builder) giveUp() { b.jump(b.fail) }

// failingTo builds body, which must end its paths, with otherwise as what its needs lead to.
func (b *builder) failingTo(otherwise, body func()) {
	outer := b.fail
	b.fail = b.coldLabel()
	body()
	inner := b.fail
	b.fail = outer
	if b.bind(inner); b.block != nil {
		otherwise()
	}
}

// upTo builds body for each offset from start that is below end, in steps of size bytes.
func (b *builder) upTo(start, end word, size int64, body func(offset word)) {
	loop := func() {
		again, offset := b.loop(start)
		body(offset[0])
		next := b.plus(offset[0], size)
		b.when(ir.Below, next, end, func() { b.jump(again, next) })
	}
	if start.IsConst() && end.IsConst() && start.Aux < end.Aux {
		loop()
	} else {
		b.when(ir.Below, start, end, loop)
	}
}
