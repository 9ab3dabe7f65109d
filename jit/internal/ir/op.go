package ir

// An Op is an operation. In the comments a, b, c and d are the arguments. Any
// argument may be a constant. Integer arithmetic wraps.
type Op uint8

const (
	Const      Op = iota // Aux
	ConstFloat           // the float whose bits are Aux
	Context              // the register Pin(Aux), which outside a Handler is the abi.Context; never in a frame state
	Phi                  // the argument for the predecessor that was taken

	// Callee, CountWord and Param yield the registers of the call. They come before
	// all other values of the entry block.
	Callee
	CountWord
	Param       // word Aux of the abi.RegisterArgs, in a Function that has that parameter and is not vararg
	VarArgCount // the number of variable arguments in the frame
	VarArgLoad  // the word at byte offset a+Aux in the frame's variable arguments

	Add
	Sub
	Mul
	MulHigh // the high word of the signed product
	Div     // truncated; b is neither 0 nor -1
	Rem     // the remainder of Div
	And
	Or
	Xor
	Shl // by b mod 64, as for the next two
	Shr
	Sar
	Neg
	Not

	// Float operations round as IEEE 754 says, one at a time, and are never fused.
	FAdd
	FSub
	FMul
	FDiv
	// FMulError is the exact product less the rounded one, itself rounded, if that is finite. It needs VectorUnit.Fuses.
	FMulError
	FNeg // flips the sign bit
	FAbs
	FSqrt
	FFloor
	FCeil
	IntToFloat
	FloatToInt  // truncates; gives an unspecified word for NaN and beyond the range of integers
	FloatBits   // the bits of a float
	BitsToFloat // the float with the given bits
	// FloatToSingle yields the bits of the nearest float32, extended with zeros.
	FloatToSingle
	SingleToFloat // the float32 whose bits are the low half of a

	Test   // 1 if Cond holds of a and b, else 0
	Select // c if Cond holds of a and b, else d; a word

	// A load reads at a+Aux, or at a+b+Aux if it has two arguments, and extends
	// with zeros. The address need not be aligned. Only the guards and branches
	// that dominate a load make it safe.
	Load8
	Load16
	Load32
	Load64 // a word or a float, by Type

	// A store writes the low bits of a at b+Aux, or at b+c+Aux.
	Store8
	Store16
	Store32
	Store64 // a word or a float

	Prefetch // hints that a will soon be read; it need not be an address

	// Alloc yields a bytes, a positive multiple of 8, from Context.Free, or else
	// from HelperAlloc. It never collects, and the bytes are not cleared.
	Alloc
	// Barrier calls HelperBarrier if the flags of the object at a have a bit of Aux.
	Barrier
	// Helper calls the abi.Helper Aux. Loads and stores of Context.Args pass its operands.
	Helper
	// Routine calls the SharedRoutine at address Aux, with operands as for Helper.
	Routine

	Charge // takes Aux from the fuel, or a if it has an argument
	Fuel   // yields the fuel
	// Poll takes Aux from the fuel and calls Stubs.Poll if it is then negative. Go
	// may collect, move the stack, or deoptimize. One of 0 at the start of a loop is a mark:
	// the loop runs long, and this is its frame state. The passes remove it.
	Poll
	// Cycles takes Aux, which is below 1<<31, from Context.Cycles, and calls HelperYield if
	// that is then negative. It leaves Context.Args alone.
	Cycles
	// Vector runs the Kernel Aux of its Func, on operands in Context.Vector. It keeps all registers.
	Vector
	// Guard deoptimizes to State, by calling Stubs.Deopt, unless Cond holds of a and b.
	Guard

	// Pass makes a word Aux of the abi.RegisterArgs of the next Call or TailCall, which must be in the
	// same block and go to a second entry. For a Return or a Switch, it makes it word Aux of the first result.
	Pass
	// Call calls the code at a with the closure b and the count word c, and yields
	// the number of results. It may run any code. State is its lazy frame state.
	Call
	// Switch suspends the running stack as a call would, with a return address
	// below SP, and stores SP at the address a. It then returns c results to the
	// stack whose SP is b. When something returns to it, it yields as Call does.
	Switch
	// Result yields word Aux of the first result of a Call or a Switch. Only other Results may
	// come between the two.
	Result

	// SetPin sets the register Pin(Aux) to a+b. Only a Handler has it, as for Dispatch.
	SetPin

	Dispatch // jumps to the Handler whose address is word a of PinTable
	Jump     // to the only successor
	Branch   // to the first successor if Cond holds of a and b, else to the second
	Return   // pops the frame and returns a results
	TailCall // pops the frame and jumps, with arguments as for Call
	Deopt    // deoptimizes to State

	numOps
)

// Effects is a set of properties of an Op.
type Effects uint16

const (
	// Pure operations depend on their arguments alone and cannot fault, so they
	// may be shared, moved and dropped.
	Pure Effects = 1 << iota
	// Reads marks loads. They may be shared as Value.Memory says, and dropped.
	Reads
	// ControlDependent operations may be shared and dropped, but only a dominating check
	// makes them safe.
	ControlDependent
	// Writes marks operations that change memory or fuel.
	Writes
	// Deopts marks operations that may deoptimize, which must have a frame state.
	Deopts
	// RunsCode marks operations that may run Lua or host code. They must have a
	// lazy frame state, and no register survives them.
	RunsCode
	// Leaf declares that a runtime call cannot run Lua or host code.
	Leaf
	// Compares marks operations that have a Cond.
	Compares
	Commutative
	Terminates
)

// An operand is the type that an Op demands of an argument, or gives its result.
type operand uint8

const (
	none operand = iota // no result
	word
	float
	either   // a word or a float
	compared // the type that the Cond compares
	index    // a word that may be left out; only ever the last argument
)

type args []operand

// opInfo is the one description of each Op. The builder, the verifier, the passes
// and the tests ask it, and nothing depends on the order of the Ops.
//
// The verifier knows two exceptions: a Phi has an argument for each predecessor,
// and the Return of a SharedRoutine has none.
var opInfo = [numOps]struct {
	name    string
	result  operand
	args    args
	effects Effects
	size    uint8 // the bytes that a load or a store moves
}{
	Const:       {"const", word, nil, Pure, 0},
	ConstFloat:  {"fconst", float, nil, Pure, 0},
	Context:     {"context", word, nil, Pure, 0},
	Phi:         {"phi", either, nil, 0, 0},
	Callee:      {"callee", word, nil, 0, 0},
	CountWord:   {"countword", word, nil, 0, 0},
	Param:       {"param", word, nil, 0, 0},
	VarArgCount: {"varargcount", word, nil, Pure, 0},
	VarArgLoad:  {"varargload", word, args{word}, ControlDependent, 0},

	Add:     {"add", word, args{word, word}, Pure | Commutative, 0},
	Sub:     {"sub", word, args{word, word}, Pure, 0},
	Mul:     {"mul", word, args{word, word}, Pure | Commutative, 0},
	MulHigh: {"mulhigh", word, args{word, word}, Pure | Commutative, 0},
	Div:     {"div", word, args{word, word}, ControlDependent, 0},
	Rem:     {"rem", word, args{word, word}, ControlDependent, 0},
	And:     {"and", word, args{word, word}, Pure | Commutative, 0},
	Or:      {"or", word, args{word, word}, Pure | Commutative, 0},
	Xor:     {"xor", word, args{word, word}, Pure | Commutative, 0},
	Shl:     {"shl", word, args{word, word}, Pure, 0},
	Shr:     {"shr", word, args{word, word}, Pure, 0},
	Sar:     {"sar", word, args{word, word}, Pure, 0},
	Neg:     {"neg", word, args{word}, Pure, 0},
	Not:     {"not", word, args{word}, Pure, 0},

	FAdd:        {"fadd", float, args{float, float}, Pure | Commutative, 0},
	FSub:        {"fsub", float, args{float, float}, Pure, 0},
	FMul:        {"fmul", float, args{float, float}, Pure | Commutative, 0},
	FDiv:        {"fdiv", float, args{float, float}, Pure, 0},
	FMulError:   {"fmulerror", float, args{float, float}, Pure, 0},
	FNeg:        {"fneg", float, args{float}, Pure, 0},
	FAbs:        {"fabs", float, args{float}, Pure, 0},
	FSqrt:       {"fsqrt", float, args{float}, Pure, 0},
	FFloor:      {"ffloor", float, args{float}, Pure, 0},
	FCeil:       {"fceil", float, args{float}, Pure, 0},
	IntToFloat:  {"inttofloat", float, args{word}, Pure, 0},
	FloatToInt:  {"floattoint", word, args{float}, Pure, 0},
	FloatBits:   {"floatbits", word, args{float}, Pure, 0},
	BitsToFloat: {"bitstofloat", float, args{word}, Pure, 0},

	FloatToSingle: {"floattosingle", word, args{float}, Pure, 0},
	SingleToFloat: {"singletofloat", float, args{word}, Pure, 0},

	Test:   {"test", word, args{compared, compared}, Pure | Compares, 0},
	Select: {"select", word, args{compared, compared, word, word}, Pure | Compares, 0},

	Load8:   {"load8", word, args{word, index}, Reads, 1},
	Load16:  {"load16", word, args{word, index}, Reads, 2},
	Load32:  {"load32", word, args{word, index}, Reads, 4},
	Load64:  {"load64", either, args{word, index}, Reads, 8},
	Store8:  {"store8", none, args{word, word, index}, Writes, 1},
	Store16: {"store16", none, args{word, word, index}, Writes, 2},
	Store32: {"store32", none, args{word, word, index}, Writes, 4},
	Store64: {"store64", none, args{either, word, index}, Writes, 8},

	Prefetch: {"prefetch", none, args{word}, Writes, 0},

	Alloc:   {"alloc", word, args{word}, Writes | Leaf, 0},
	Barrier: {"barrier", none, args{word}, Writes | Leaf, 0},
	Helper:  {"helper", none, nil, Writes | Leaf, 0},
	Routine: {"routine", none, nil, Writes | Leaf, 0},

	Charge: {"charge", none, args{index}, Writes, 0},
	Fuel:   {"fuel", word, nil, 0, 0},
	Poll:   {"poll", none, nil, Writes | Deopts, 0},
	Cycles: {"cycles", none, nil, Writes | Leaf, 0},
	Vector: {"vector", none, nil, Writes | Leaf, 0},
	Guard:  {"guard", none, args{compared, compared}, Deopts | Compares, 0},
	Pass:   {"pass", none, args{word}, Writes, 0},
	Call:   {"call", word, args{word, word, word}, Writes | RunsCode, 0},
	Switch: {"switch", word, args{word, word, word}, Writes | RunsCode, 0},
	Result: {"result", word, nil, 0, 0},

	SetPin: {"setpin", none, args{word, word}, Writes, 0},

	Dispatch: {"dispatch", none, args{word}, Terminates, 0},
	Jump:     {"jump", none, nil, Terminates, 0},
	Branch:   {"branch", none, args{compared, compared}, Terminates | Compares, 0},
	Return:   {"return", none, args{word}, Terminates, 0},
	TailCall: {"tailcall", none, args{word, word, word}, Terminates, 0},
	Deopt:    {"deopt", none, nil, Terminates | Deopts, 0},
}

// Ops yields every Op.
func Ops(yield func(Op) bool) {
	for op := range numOps {
		if !yield(op) {
			return
		}
	}
}

func (op Op) String() string { return opInfo[op].name }

// Has reports whether op has any of the effects e.
func (op Op) Has(e Effects) bool { return opInfo[op].effects&e != 0 }

// Result returns the type of op's result. It is Word for an op that may yield either.
func (op Op) Result() Type { return opInfo[op].result.usualType() }

func (o operand) usualType() Type {
	switch o {
	case none:
		return Void
	case float:
		return Float
	}
	return Word
}

// Arithmetic returns the number and the type of op's arguments if its result
// depends on nothing else: not on memory, the frame, Aux or a Cond. Otherwise n is 0.
func (op Op) Arithmetic() (n int, t Type) {
	args := opInfo[op].args
	if !op.Has(Pure|ControlDependent) || op.Has(Compares) || op == VarArgLoad || len(args) == 0 {
		return 0, Void
	}
	return len(args), args[0].usualType()
}

// Size returns how many bytes a load or a store moves, and 0 for any other op.
func (op Op) Size() int { return int(opInfo[op].size) }

// LoadOf returns the load of size bytes, which must be 1, 2, 4 or 8.
func LoadOf(size int) Op { return [...]Op{1: Load8, 2: Load16, 4: Load32, 8: Load64}[size] }

// StoreOf returns the store of size bytes, which must be 1, 2, 4 or 8.
func StoreOf(size int) Op { return [...]Op{1: Store8, 2: Store16, 4: Store32, 8: Store64}[size] }

// A Cond is a comparison of two words or of two floats.
type Cond uint8

// Conditions come in pairs, each the negation of the other.
const (
	Eq Cond = iota
	Ne
	Lt // signed
	Ge
	Le
	Gt
	Below // unsigned
	AboveEq
	BelowEq
	Above
	NoBits  // a&b == 0
	AnyBits // a&b != 0
	FEq     // false if either is NaN, as are FLt and FLe
	FNe
	FLt
	FNotLt
	FLe
	FNotLe

	// Only a Branch of a Handler has these. They test bit b of a, where b is below 64.
	BitClear
	BitSet
)

// Conds yields every Cond that any function may have.
func Conds(yield func(Cond) bool) {
	for c := Eq; c <= FNotLe && yield(c); c++ {
	}
}

// Negate returns the condition that holds exactly when c does not.
func (c Cond) Negate() Cond { return c ^ 1 }

// IsFloat reports whether c compares floats.
func (c Cond) IsFloat() bool { return FEq <= c && c <= FNotLe }

func (c Cond) String() string {
	return [...]string{"eq", "ne", "lt", "ge", "le", "gt", "below", "aboveeq", "beloweq", "above",
		"nobits", "anybits", "feq", "fne", "flt", "fnotlt", "fle", "fnotle", "bitclear", "bitset"}[c]
}
