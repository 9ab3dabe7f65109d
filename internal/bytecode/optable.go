package bytecode

import "strconv"

// A field says what one field of an Instr holds.
type field uint8

const (
	unused     field = iota
	input            // a register whose value is read
	output           // a register that is written
	box              // a register that holds a box
	first            // the start of a run of registers, which may be empty
	count            // a length
	integer          // any integer
	bit              // 0 or 1
	openFlags        // OpenArgs and OpenResults
	upvalue          // an index of Upvalues
	anyK             // an index of Constants
	numberK          // the same, of a number
	stringK          // the same, of a string
	template         // an index of Templates
	childProto       // an index of Protos
	forward          // a later PC
	backward         // this PC or an earlier one
)

// fields describes A, B, C and D.
type fields [4]field

// A Kind is a family of instructions that differ only in their operator and in
// where their operands are.
type Kind uint8

const (
	Other      Kind = iota
	TableGet        // indexes a value, and may call __index
	TableSet        // assigns to an indexed value, and may call __newindex
	Arithmetic      // an arithmetic or bitwise operator, unary or binary
	Comparison      // a jump on ==, < or <=
)

// A Result is the type that an Arithmetic instruction gives for operands that are numbers.
type Result uint8

const (
	NotNumeric   Result = iota // the instruction is of another Kind
	LikeOperands               // an integer if all operands are, and otherwise a float
	AlwaysInt
	AlwaysFloat
)

type opInfo struct {
	name   string
	fields fields
	kind   Kind
	result Result
}

// ops is the one description of each Op. The numbers of the Ops are part of the
// format of string.dump, and mean nothing else: ask this table, not their order.
var ops = [NumOps]opInfo{
	Move:     {"Move", fields{output, input}, Other, NotNumeric},
	LoadNil:  {"LoadNil", fields{first, count}, Other, NotNumeric},
	LoadK:    {"LoadK", fields{output, unused, unused, anyK}, Other, NotNumeric},
	NewBox:   {"NewBox", fields{output, input}, Other, NotNumeric},
	GetBox:   {"GetBox", fields{output, box, bit}, Other, NotNumeric},
	SetBox:   {"SetBox", fields{input, box, bit}, Other, NotNumeric},
	GetUpval: {"GetUpval", fields{output, upvalue}, Other, NotNumeric},
	SetUpval: {"SetUpval", fields{input, upvalue}, Other, NotNumeric},

	GetGlobal: {"GetGlobal", fields{output, upvalue, unused, stringK}, TableGet, NotNumeric},
	GetField:  {"GetField", fields{output, input, unused, stringK}, TableGet, NotNumeric},
	Self:      {"Self", fields{output, input, unused, stringK}, TableGet, NotNumeric},
	GetInt:    {"GetInt", fields{output, input, unused, integer}, TableGet, NotNumeric},
	GetIndex:  {"GetIndex", fields{output, input, input}, TableGet, NotNumeric},
	SetGlobal: {"SetGlobal", fields{input, upvalue, unused, stringK}, TableSet, NotNumeric},
	SetField:  {"SetField", fields{input, input, unused, stringK}, TableSet, NotNumeric},
	SetInt:    {"SetInt", fields{input, input, unused, integer}, TableSet, NotNumeric},
	SetIndex:  {"SetIndex", fields{input, input, input}, TableSet, NotNumeric},

	NewTable:    {"NewTable", fields{output, first, count, template}, Other, NotNumeric},
	SetList:     {"SetList", fields{input, first, count, integer}, Other, NotNumeric},
	SetListOpen: {"SetListOpen", fields{input, first, count, integer}, Other, NotNumeric},

	Add:  {"Add", fields{output, input, input}, Arithmetic, LikeOperands},
	Sub:  {"Sub", fields{output, input, input}, Arithmetic, LikeOperands},
	Mul:  {"Mul", fields{output, input, input}, Arithmetic, LikeOperands},
	Mod:  {"Mod", fields{output, input, input}, Arithmetic, LikeOperands},
	Pow:  {"Pow", fields{output, input, input}, Arithmetic, AlwaysFloat},
	Div:  {"Div", fields{output, input, input}, Arithmetic, AlwaysFloat},
	IDiv: {"IDiv", fields{output, input, input}, Arithmetic, LikeOperands},
	BAnd: {"BAnd", fields{output, input, input}, Arithmetic, AlwaysInt},
	BOr:  {"BOr", fields{output, input, input}, Arithmetic, AlwaysInt},
	BXor: {"BXor", fields{output, input, input}, Arithmetic, AlwaysInt},
	Shl:  {"Shl", fields{output, input, input}, Arithmetic, AlwaysInt},
	Shr:  {"Shr", fields{output, input, input}, Arithmetic, AlwaysInt},

	AddK:  {"AddK", fields{output, input, bit, numberK}, Arithmetic, LikeOperands},
	SubK:  {"SubK", fields{output, input, unused, numberK}, Arithmetic, LikeOperands},
	MulK:  {"MulK", fields{output, input, bit, numberK}, Arithmetic, LikeOperands},
	ModK:  {"ModK", fields{output, input, unused, numberK}, Arithmetic, LikeOperands},
	PowK:  {"PowK", fields{output, input, unused, numberK}, Arithmetic, AlwaysFloat},
	DivK:  {"DivK", fields{output, input, unused, numberK}, Arithmetic, AlwaysFloat},
	IDivK: {"IDivK", fields{output, input, unused, numberK}, Arithmetic, LikeOperands},
	BAndK: {"BAndK", fields{output, input, bit, numberK}, Arithmetic, AlwaysInt},
	BOrK:  {"BOrK", fields{output, input, bit, numberK}, Arithmetic, AlwaysInt},
	BXorK: {"BXorK", fields{output, input, bit, numberK}, Arithmetic, AlwaysInt},
	ShlK:  {"ShlK", fields{output, input, unused, numberK}, Arithmetic, AlwaysInt},
	ShrK:  {"ShrK", fields{output, input, unused, numberK}, Arithmetic, AlwaysInt},

	Unm:    {"Unm", fields{output, input}, Arithmetic, LikeOperands},
	BNot:   {"BNot", fields{output, input}, Arithmetic, AlwaysInt},
	Not:    {"Not", fields{output, input}, Other, NotNumeric},
	Len:    {"Len", fields{output, input}, Other, NotNumeric},
	Concat: {"Concat", fields{output, first, count}, Other, NotNumeric},

	Jump:    {"Jump", fields{3: forward}, Other, NotNumeric},
	Loop:    {"Loop", fields{3: backward}, Other, NotNumeric},
	JumpIf:  {"JumpIf", fields{input, unused, bit, forward}, Other, NotNumeric},
	JumpEq:  {"JumpEq", fields{input, input, bit, forward}, Comparison, NotNumeric},
	JumpLt:  {"JumpLt", fields{input, input, bit, forward}, Comparison, NotNumeric},
	JumpLe:  {"JumpLe", fields{input, input, bit, forward}, Comparison, NotNumeric},
	JumpEqK: {"JumpEqK", fields{input, anyK, bit, forward}, Comparison, NotNumeric},
	JumpLtK: {"JumpLtK", fields{input, numberK, bit, forward}, Comparison, NotNumeric},
	JumpLeK: {"JumpLeK", fields{input, numberK, bit, forward}, Comparison, NotNumeric},
	JumpGtK: {"JumpGtK", fields{input, numberK, bit, forward}, Comparison, NotNumeric},
	JumpGeK: {"JumpGeK", fields{input, numberK, bit, forward}, Comparison, NotNumeric},

	ForPrep:   {"ForPrep", fields{first, bit, unused, forward}, Other, NotNumeric},
	ForLoop:   {"ForLoop", fields{first, unused, unused, backward}, Other, NotNumeric},
	ForInPrep: {"ForInPrep", fields{first}, Other, NotNumeric},
	ForIn:     {"ForIn", fields{first, unused, count, forward}, Other, NotNumeric},

	Call:     {"Call", fields{input, count, count, openFlags}, Other, NotNumeric},
	TailCall: {"TailCall", fields{input, count, unused, openFlags}, Other, NotNumeric},
	Return:   {"Return", fields{first, count, unused, openFlags}, Other, NotNumeric},
	VarArg:   {"VarArg", fields{first, unused, count, openFlags}, Other, NotNumeric},
	Closure:  {"Closure", fields{output, unused, unused, childProto}, Other, NotNumeric},

	Tbc:   {"Tbc", fields{input, unused, unused, stringK}, Other, NotNumeric},
	Close: {"Close", fields{input, bit, unused, openFlags}, Other, NotNumeric},

	Add51:    {"Add51", fields{output, input, input}, Arithmetic, LikeOperands},
	Sub51:    {"Sub51", fields{output, input, input}, Arithmetic, LikeOperands},
	Mul51:    {"Mul51", fields{output, input, input}, Arithmetic, LikeOperands},
	Mod51:    {"Mod51", fields{output, input, input}, Arithmetic, LikeOperands},
	AddK51:   {"AddK51", fields{output, input, bit, numberK}, Arithmetic, LikeOperands},
	SubK51:   {"SubK51", fields{output, input, unused, numberK}, Arithmetic, LikeOperands},
	MulK51:   {"MulK51", fields{output, input, bit, numberK}, Arithmetic, LikeOperands},
	ModK51:   {"ModK51", fields{output, input, unused, numberK}, Arithmetic, LikeOperands},
	Unm51:    {"Unm51", fields{output, input}, Arithmetic, LikeOperands},
	ArgCount: {"ArgCount", fields{output}, Other, NotNumeric},

	GetVarArg:    {"GetVarArg", fields{output, input}, Other, NotNumeric},
	LoadUnpacker: {"LoadUnpacker", fields{output}, Other, NotNumeric},
	Undefined:    {"Undefined", fields{input, unused, unused, stringK}, Other, NotNumeric},
}

// IsArithmetic51 reports whether op is one of those from Add51 to Unm51.
func (op Op) IsArithmetic51() bool { return Add51 <= op && op <= Unm51 }

// For returns the arithmetic instruction that v has in place of op.
func (op Op) For(v Version) Op {
	if other := arithmetic51[op]; other != 0 && v == Lua51 {
		return other
	}
	return op
}

var arithmetic51 = [NumOps]Op{Add: Add51, Sub: Sub51, Mul: Mul51, Mod: Mod51, AddK: AddK51, SubK: SubK51, MulK: MulK51, ModK: ModK51, Unm: Unm51}

func (op Op) String() string {
	if op >= NumOps {
		return "Op(" + strconv.Itoa(int(op)) + ")"
	}
	return ops[op].name
}

// Kind returns the family of op.
func (op Op) Kind() Kind { return ops[op].kind }

// Result returns the type that op gives for operands that are numbers.
func (op Op) Result() Result { return ops[op].result }

// ReadsC reports whether field C names a register that op reads.
func (op Op) ReadsC() bool { return ops[op].fields[2] == input }

// HasLiteral reports whether op takes a literal from Constants as its operand.
// Names of fields and variables do not count.
func (op Op) HasLiteral() bool { return ops[op].fields[3].isLiteral() || ops[op].fields[1].isLiteral() }

func (f field) isLiteral() bool { return f == anyK || f == numberK }

// Literal returns the index in Constants of the operand of an instruction that HasLiteral.
func (in Instr) Literal() int {
	if ops[in.Op].fields[1].isLiteral() {
		return int(in.B)
	}
	return int(in.D)
}

func (in Instr) fields() [4]int {
	return [4]int{int(in.A), int(in.B), int(in.C), int(in.D)}
}

// Target returns where in may jump, if it is a jump.
func (in Instr) Target() (PC, bool) {
	if d := ops[in.Op].fields[3]; d == forward || d == backward {
		return PC(in.D), true
	}
	return 0, false
}

// FallsThrough reports whether the next instruction may follow in.
func (in Instr) FallsThrough() bool {
	return in.Op != Jump && in.Op != Loop && in.Op != Return && in.Op != TailCall
}

// A run is n registers in a row. In code not yet verified it may exceed any frame.
type run struct{ first, n int }

// listed returns the registers that in reads apart from its input and box fields.
func (in Instr) listed() run {
	a, b, c := int(in.A), int(in.B), int(in.C)
	switch in.Op {
	case NewTable, SetList, SetListOpen, Concat:
		return run{b, c}
	case ForPrep, ForLoop, ForIn:
		return run{a, 3}
	case ForInPrep:
		return run{a, 4}
	case Call, TailCall:
		return run{a + 1, b}
	case Return:
		return run{a, b}
	}
	return run{}
}

// results returns the registers in which in leaves a new value.
func (in Instr) results() run {
	a := int(in.A)
	switch in.Op {
	case LoadNil:
		return run{a, int(in.B)}
	case Self:
		return run{a, 2}
	case ForPrep, ForLoop:
		return run{a + 3, 1}
	case ForInPrep:
		return run{a + 4, 1}
	case ForIn:
		return run{a + 5, int(in.C)}
	case Call, VarArg:
		return run{a, int(in.C)}
	case Close:
		return run{a, 1}
	}
	if ops[in.Op].fields[0] == output {
		return run{a, 1}
	}
	return run{}
}

// Writes returns the registers that the instruction at pc may write. ForPrep and
// ForIn write them only when they fall through, ForLoop only when it jumps.
func (p *Proto) Writes(pc PC) RegSet {
	in := p.Code[pc]
	s := in.results().set()
	switch in.Op {
	case ForPrep:
		s.Union(in.listed().set())
	case ForLoop:
		s.Add(in.A)
	case ForIn:
		s.Add(in.A + 2)
		s.Add(in.A + 4)
	}
	return s
}

// Reads returns the registers from which the instruction at pc takes a Lua value.
func (p *Proto) Reads(pc PC) RegSet {
	values, _ := p.reads(pc)
	return values
}

// reads returns the registers from which the instruction at pc takes a Lua
// value, and those from which it takes a box. The cursor of a ForIn is neither.
func (p *Proto) reads(pc PC) (values, boxes RegSet) {
	in := p.Code[pc]
	values = in.listed().set()
	for i, r := range [3]Reg{in.A, in.B, in.C} {
		switch ops[in.Op].fields[i] {
		case input:
			values.Add(r)
		case box:
			boxes.Add(r)
		}
	}
	if in.Op == Closure {
		for _, u := range p.Protos[in.D].Upvalues {
			if u.InParent {
				boxes.Add(u.Index)
			}
		}
	}
	return values, boxes
}

// UsesOpen reports whether there are open values before the instruction.
func (in Instr) UsesOpen() bool {
	switch in.Op {
	case Call, TailCall, Return, Close:
		return in.D&OpenArgs != 0
	}
	return in.Op == SetListOpen
}

// IsBackEdge reports whether op ends an iteration of a loop.
func (op Op) IsBackEdge() bool { return op == Loop || op == ForLoop }

// IsGlobalAccess reports whether op is GetGlobal or SetGlobal.
func (op Op) IsGlobalAccess() bool { return op == GetGlobal || op == SetGlobal }
