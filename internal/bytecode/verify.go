package bytecode

import (
	"errors"
	"fmt"
	"math"
	"slices"
)

// maxDepth bounds how deeply functions nest. The parser's limit is lower.
const maxDepth = 250

// Verify checks that p and the functions inside it keep every rule that the
// interpreter and the JIT rely on without checking. The compiler's output passes.
// p's own upvalues are taken to be boxes that the caller supplies.
//
// Beyond the ranges of fields, the rules are:
//
//   - Open values are used up at once, and no jump lands in between.
//   - For loops nest, are entered only through their prep, and alone write their
//     hidden registers.
//   - On every path, a register is written before it is read or is a Variable's.
//     A call spoils the registers from its own upward, and Concat its operands.
//   - Boxes and cursors go only to the instructions that expect them, and SetList
//     gets a table straight from a NewTable.
//   - Nothing stores in a box that any instruction or upvalue calls immutable.
func Verify(p *Proto) error { return verify(p, 0) }

func verify(p *Proto, depth int) error {
	if depth > maxDepth {
		return errors.New("functions nest too deeply")
	}
	v := verifier{Proto: p, isTarget: make([]bool, len(p.Code))}
	// Each check relies on those before it.
	for _, check := range [...]func() error{
		v.checkTables, v.checkVariables, v.checkChildren, v.checkInstructions, v.checkSequences, v.checkLoops, v.checkFlow,
	} {
		if err := check(); err != nil {
			return fmt.Errorf("function at line %d: %w", p.LineDefined, err)
		}
	}
	for _, child := range p.Protos {
		if err := verify(child, depth+1); err != nil {
			return err
		}
	}
	return nil
}

type verifier struct {
	*Proto
	isTarget []bool
	// visit, if set, hears what is known before each instruction that a path gets to.
	visit func(pc PC, c *contents)
}

func (v *verifier) faultAt(pc PC, fault string) error {
	return fmt.Errorf("%v at %d: %s", v.Code[pc].Op, pc, fault)
}

func within(i, n int) bool { return 0 <= i && i < n }

func (v *verifier) isConstant(i int, kinds ...ConstantKind) bool {
	return within(i, len(v.Constants)) && slices.Contains(kinds, v.Constants[i].Kind)
}

func (v *verifier) checkTables() error {
	n := len(v.Code)
	switch {
	case n == 0 || n >= math.MaxInt32 || v.Code[n-1].Op != Return:
		return errors.New("code does not end with Return")
	case v.Params > v.Registers:
		return errors.New("more parameters than registers")
	case len(v.Upvalues) > math.MaxUint8:
		return errors.New("too many upvalues")
	case v.Lines != nil && len(v.Lines) != n:
		return errors.New("lines do not match code")
	}
	for i, k := range v.Constants {
		isNumber := k.Kind == IntConstant || k.Kind == FloatConstant
		if k.Kind > StringConstant || k.Bits != 0 && !isNumber || k.Text != "" && k.Kind != StringConstant {
			return fmt.Errorf("constant %d is malformed", i)
		}
	}
	for i, t := range v.Templates {
		if !v.validTemplate(t) {
			return fmt.Errorf("template %d is malformed", i)
		}
	}
	for i, o := range v.Operands {
		if !within(int(o.PC), n) || o.Reg >= v.Registers || o.Kind < LocalName || o.Kind > ConstantName ||
			i > 0 && compareOperands(v.Operands[i-1], o) >= 0 {
			return fmt.Errorf("operand name %d is malformed", i)
		}
	}
	return nil
}

func (v *verifier) validTemplate(t Template) bool {
	// Each further item takes an instruction, which bounds the size of a new table.
	if len(t.Keys) > MaxTemplateItems || !within(int(t.MoreItems), len(v.Code)) || !within(int(t.MoreFields), len(v.Code)) {
		return false
	}
	names := make([]string, 0, MaxTemplateItems)
	for _, k := range t.Keys {
		if k == Positional {
			continue
		}
		if !v.isConstant(int(k), StringConstant) || slices.Contains(names, v.Constants[k].Text) {
			return false
		}
		names = append(names, v.Constants[k].Text)
	}
	return true
}

func (v *verifier) checkVariables() error {
	var start PC
	var busyUntil [MaxRegisters]PC
	for i, x := range v.Variables {
		if x.Kind >= numVariableKinds || x.Reg >= v.Registers ||
			x.Start < start || x.End < x.Start || int(x.End) > len(v.Code) || x.Start < busyUntil[x.Reg] {
			return fmt.Errorf("variable %d is malformed", i)
		}
		start, busyUntil[x.Reg] = x.Start, x.End
	}
	return nil
}

func (v *verifier) checkChildren() error {
	for i, child := range v.Protos {
		for j, u := range child.Upvalues {
			switch {
			case j >= math.MaxUint8, u.InParent && u.Index >= v.Registers, !u.InParent && int(u.Index) >= len(v.Upvalues):
				return fmt.Errorf("upvalue %d of function %d is out of range", j, i)
			case !u.InParent && u.Immutable != v.Upvalues[u.Index].Immutable:
				return fmt.Errorf("upvalue %d of function %d disagrees on being immutable", j, i)
			}
		}
	}
	return nil
}

func (v *verifier) checkInstructions() error {
	for i, in := range v.Code {
		pc := PC(i)
		if in.Op >= NumOps {
			return v.faultAt(pc, "unknown operation")
		}
		for j, n := range in.fields() {
			if !v.validField(ops[in.Op].fields[j], n, i) {
				return v.faultAt(pc, fmt.Sprintf("field %c is out of range", 'A'+j))
			}
		}
		for _, r := range [...]run{in.listed(), in.results()} {
			if r.first+r.n > int(v.Registers) {
				return v.faultAt(pc, "registers exceed the frame")
			}
		}
		if !v.consistent(in) {
			return v.faultAt(pc, "fields are inconsistent")
		}
		if to, ok := in.Target(); ok {
			if distance := int(to) - int(pc); max(distance, -distance) > MaxJump {
				return v.faultAt(pc, "jumps too far")
			}
			v.isTarget[to] = true
		}
	}
	return nil
}

func (v *verifier) validField(f field, n, pc int) bool {
	switch f {
	case unused:
		return n == 0
	case input, output, box:
		return n < int(v.Registers)
	case first:
		return n == 0 || n < int(v.Registers)
	case bit:
		return n <= 1
	case openFlags:
		return n&^(OpenArgs|OpenResults) == 0
	case upvalue:
		return n < len(v.Upvalues)
	case anyK:
		return within(n, len(v.Constants))
	case numberK:
		return v.isConstant(n, IntConstant, FloatConstant)
	case stringK:
		return v.isConstant(n, StringConstant)
	case template:
		return within(n, len(v.Templates))
	case childProto:
		return within(n, len(v.Protos))
	case forward:
		return pc < n && n < len(v.Code)
	case backward:
		return 0 <= n && n <= pc
	}
	return true
}

// consistent checks the rules that are particular to in's Op.
func (v *verifier) consistent(in Instr) bool {
	if in.Op.For(v.Version) != in.Op || in.Op.IsArithmetic51() && v.Version != Lua51 {
		return false
	}
	switch in.Op {
	case ForPrep:
		return (in.B == 1) == (v.Version == Lua51)
	case ArgCount, GetVarArg:
		return v.IsVararg
	case LoadNil:
		return in.B >= 1
	case SetUpval:
		return !v.Upvalues[in.B].Immutable
	case NewTable:
		return int(in.C) == len(v.Templates[in.D].Keys)
	case SetList, SetListOpen:
		return within(int(in.D)-1, len(v.Code))
	case Concat:
		return in.C >= 2
	case ForIn:
		return in.C >= 1
	case Call:
		return in.D&OpenResults == 0 || in.C == 0
	case VarArg:
		return v.IsVararg && (in.D == 0 || in.D == OpenResults && in.C == 0)
	case Close:
		return in.D&OpenResults == 0 && (in.B == 1) == (v.Version == Lua55)
	case TailCall, Return:
		return in.D&OpenResults == 0
	}
	return true
}

// checkSequences checks the instructions that only work right after certain others.
func (v *verifier) checkSequences() error {
	open := false
	for i, in := range v.Code {
		pc := PC(i)
		var flags int32
		if in.Op == SetListOpen {
			flags = OpenArgs
		} else if ops[in.Op].fields[3] == openFlags {
			flags = in.D
		}
		if open != (flags&OpenArgs != 0) || open && v.isTarget[pc] {
			return v.faultAt(pc, "open values are missing or left over")
		}
		open = flags&OpenResults != 0 || open && in.Op == Close

		if in.Op == SetBox && in.C == 1 && (pc < 2 || v.isTarget[pc] || v.isTarget[pc-1] ||
			v.Code[pc-2].Op != NewBox || v.Code[pc-2].A != in.B || v.Code[pc-1].Op != Closure || v.Code[pc-1].A != in.A) {
			return v.faultAt(pc, "first value does not follow NewBox and Closure")
		}
	}
	return nil
}

// spoils returns the registers that in may leave with garbage, unless they take its results.
func (in Instr) spoils() RegSet {
	switch in.Op {
	case Call, TailCall:
		return run{int(in.A), MaxRegisters}.set()
	case ForIn:
		return run{int(in.A) + 5, MaxRegisters}.set()
	case Concat:
		return in.listed().set()
	}
	return RegSet{}
}

// A forLoop is the code after a prep, up to and including the jump back.
type forLoop struct {
	first, last PC
	step        PC     // the ForLoop or ForIn
	locked      RegSet // the hidden registers of this loop and those around it
	outer       *forLoop
}

func (v *verifier) checkLoops() error {
	loop := &forLoop{last: PC(len(v.Code)), step: -1}
	innermost := make([]*forLoop, len(v.Code))
	for i, in := range v.Code {
		pc := PC(i)
		if pc > loop.last {
			loop = loop.outer
		}
		innermost[pc] = loop
		locked := loop.locked
		if pc == loop.step {
			locked = loop.outer.locked
		} else if in.Op == ForLoop || in.Op == ForIn {
			return v.faultAt(pc, "loop has no prep")
		}
		if changed := in.spoils(); !changed.Union(v.Writes(pc)).and(locked).empty() {
			return v.faultAt(pc, "writes the state of a loop")
		}
		if in.Op == ForPrep || in.Op == ForInPrep {
			inner := v.loopAfter(pc)
			if inner == nil || inner.last >= loop.last {
				return v.faultAt(pc, "loop is malformed")
			}
			inner.locked.Union(loop.locked)
			inner.outer, loop = loop, inner
		}
	}
	for i, in := range v.Code {
		if to, ok := in.Target(); ok && (PC(i) < innermost[to].first || PC(i) > innermost[to].last) {
			return v.faultAt(PC(i), "jumps into a loop")
		}
	}
	return nil
}

// loopAfter returns the loop that the prep at pc starts, or nil if its parts do not match.
func (v *verifier) loopAfter(pc PC) *forLoop {
	prep := v.Code[pc]
	loop := &forLoop{first: pc + 1, locked: run{int(prep.A), 3}.set()}
	back := Instr{Op: ForLoop, A: prep.A, D: int32(loop.first)}
	if prep.Op == ForPrep {
		loop.last = PC(prep.D) - 1
		loop.step = loop.last
	} else {
		step := v.Code[loop.first]
		if step.Op != ForIn || step.A != prep.A {
			return nil
		}
		loop.last, loop.step = PC(step.D)-1, loop.first
		loop.locked.Add(prep.A + 4)
		back.Op, back.A = Loop, 0
	}
	if v.Code[loop.last] != back {
		return nil
	}
	return loop
}
