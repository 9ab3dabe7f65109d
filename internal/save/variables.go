package save

import (
	"errors"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// The optimizer relies on three things about the box of a captured variable, which a run makes
// true and a forged save need not:
//
//   - It belongs to one variable of the source, so a store to another cannot change it.
//   - If any code takes it to be immutable, none assigns to it.
//   - If it is immutable and was declared as in "local SIZE = 100", it holds just that.
//
// A save that gave the box of SIZE a table would have machine code take an address for a number.
// So each use of a box, by a closure or in a frame, is held to all three here. None is needed
// if the chunks have UpvaluesMutable, as the optimizer then assumes none.

// A variable names a captured one.
type variable struct {
	// in declares it, or is the main function that has it as an upvalue.
	in     *object.Proto
	reg    bytecode.Reg
	isFree bool
	// at is its NewBox. That is -1 in a binary chunk, where the optimizer goes by the register alone.
	at bytecode.PC
}

// A boxRecord sums up the uses of one box so far.
type boxRecord struct {
	variable
	trusted, stored, inFrame bool
}

// declarations is what one function declares.
type declarations struct {
	// upvalues has the variables of each function directly inside that is ever made.
	upvalues map[*object.Proto][]variable
	// initializers has that of each immutable variable which has one, by its NewBox.
	initializers map[bytecode.PC]bytecode.PC
}

type variableChecker struct {
	numbers  object.AddressIndex
	boxes    []boxRecord
	declared map[*object.Proto]*declarations
	// equal has the long strings that have been compared with a constant, as any number of boxes may hold one.
	equal map[[2]Value]bool
}

var (
	errSharedBox = errors.New("two variables share their storage")
	errConstant  = errors.New("a variable that is never assigned does not have its value")
)

// upvaluesOf returns the variables that the closures of p have, or false if no code makes one.
func (c *variableChecker) upvaluesOf(p *object.Proto) ([]variable, bool) {
	if p.Parent != nil {
		list, made := c.declarationsOf(p.Parent).upvalues[p]
		return list, made
	}
	list := make([]variable, len(p.Source.Upvalues))
	for i := range list {
		list[i] = variable{in: p, reg: bytecode.Reg(i), isFree: true, at: -1}
	}
	return list, true
}

func (c *variableChecker) declarationsOf(p *object.Proto) *declarations {
	if d := c.declared[p]; d != nil {
		return d
	}
	d := &declarations{map[*object.Proto][]variable{}, map[bytecode.PC]bytecode.PC{}}
	c.declared[p] = d
	outer, made := c.upvaluesOf(p)
	if !made {
		return d
	}
	var declaredAt [bytecode.MaxRegisters + 1]bytecode.PC // plus 1
	targets, known := p.Source.Targets(), map[bytecode.PC]bool{}
	use := func(r bytecode.Reg, immutable bool) variable {
		at := declaredAt[r] - 1
		if at >= 0 && immutable && !known[at] {
			known[at] = true
			if init := p.Source.Initializer(at, targets); init >= 0 {
				d.initializers[at] = init
			}
		}
		return variable{in: p, reg: r, at: at}
	}
	for pc, in := range p.Source.Code {
		switch {
		case in.Op == bytecode.NewBox && !p.Source.Undumped:
			declaredAt[in.A] = bytecode.PC(pc) + 1
		case in.Op == bytecode.GetBox:
			use(in.B, in.C != 0)
		case in.Op == bytecode.Closure && p.Protos[in.D].MadeAt == bytecode.PC(pc):
			child := p.Protos[in.D]
			list := make([]variable, len(child.Source.Upvalues))
			for i, u := range child.Source.Upvalues {
				if u.InParent {
					list[i] = use(u.Index, u.Immutable)
				} else {
					list[i] = outer[u.Index]
				}
			}
			d.upvalues[child] = list
		}
	}
	return d
}

// initializer returns the instruction whose result v always has, or nil.
func (c *variableChecker) initializer(v variable) *object.Instr {
	if v.at < 0 {
		return nil
	} else if pc, ok := c.declarationsOf(v.in).initializers[v.at]; ok {
		return &v.in.Instrs[pc]
	}
	return nil
}

// use notes that box is v.
func (c *variableChecker) use(box *object.Box, v variable, trusted, stored bool) (*boxRecord, error) {
	number := c.numbers.Of(box.Ref())
	if *number == 0 {
		if in := c.initializer(v); in != nil && !c.isResult(box.Value, in, v.in) {
			return nil, errConstant
		}
		c.boxes = append(c.boxes, boxRecord{variable: v})
		*number = uint32(len(c.boxes))
	}
	b := &c.boxes[*number-1]
	if b.trusted, b.stored = b.trusted || trusted, b.stored || stored; b.variable != v || b.trusted && b.stored {
		return nil, errSharedBox
	}
	return b, nil
}

// isResult reports whether the instruction in of p can have made v.
func (c *variableChecker) isResult(v Value, in *object.Instr, p *object.Proto) bool {
	switch in.Op {
	case bytecode.LoadK:
		k := in.Constant()
		if v.Tag != object.TagString || v.Str().Len <= object.LongString {
			return v == k || v.Tag == object.TagString && object.RawEqual(v, k)
		}
		pair := [2]Value{v, k}
		c.equal[pair] = c.equal[pair] || object.RawEqual(v, k)
		return c.equal[pair]
	case bytecode.Closure:
		return v.Tag == object.TagFunction && v.Closure().Proto() == p.Protos[in.D]
	}
	return v.Tag == object.TagTable
}

func (c *variableChecker) checkClosure(f *object.Closure) error {
	p := f.Proto()
	variables, made := c.upvaluesOf(p)
	if !made {
		return errors.New("a function is one that no code makes")
	}
	for i, v := range variables {
		u, box := &p.Source.Upvalues[i], f.Box(i)
		if _, err := c.use(box, v, u.Immutable, !u.Immutable); err != nil {
			return err
		}
		// The name of a local function means, inside it, the very closure that is running.
		if held := box.Value; u.InParent && held.Tag == object.TagFunction && held.Closure().Proto() == p && held != f.Value() && c.initializer(v) != nil {
			return errConstant
		}
	}
	return nil
}

// checkRegister must come after checkClosure has seen every closure.
func (c *variableChecker) checkRegister(use vm.BoxUse) error {
	v := variable{in: use.Proto, reg: use.Reg, at: -1}
	if !use.Proto.Source.Undumped {
		v.at = use.Proto.Source.Declaration(use.PC-1, use.Reg)
	}
	// The verifier has proved that the frame's later uses agree with its earlier ones. If there were
	// none, it may yet do either, and so must be alone.
	if !use.Trusted && !use.Stored && *c.numbers.Of(use.Box.Ref()) != 0 {
		return errSharedBox
	}
	b, err := c.use(use.Box, v, use.Trusted && !use.Stored, use.Stored && !use.Trusted)
	if err != nil {
		return err
	} else if b.inFrame {
		return errSharedBox
	}
	b.inFrame = true
	return nil
}
