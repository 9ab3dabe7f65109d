package ir

// An Op is an operation. In the comments a, b, c and d are the arguments. Any
// argument may be a constant. Integer arithmetic wraps.
type Op uint8

const (
	Const      Op = iota // Aux
	ConstFloat           // the float whose bits are Aux
	Context              // the address of the abi.Context; never in a frame state
	Phi                  // the argument for the predecessor that was taken

	// Callee and CountWord yield the two registers of the call. They come before
	// all other values of the entry block.
	Callee
	CountWord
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
	FNeg // flips the sign bit
	FAbs
	FSqrt
	FFloor
	FCeil
	IntToFloat
	FloatToInt  // truncates; gives an unspecified word for NaN and beyond the range of integers
	FloatBits   // the bits of a float
	BitsToFloat // the float with the given bits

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

	// Alloc yields a bytes, a positive multiple of 8, from Context.Free, or else
	// from HelperAlloc. It never collects, and the bytes are not cleared.
	Alloc
	// Barrier calls HelperBarrier if the flags of the object at a have a bit of Aux.
	Barrier
	// Helper calls the abi.Helper Aux. Loads and stores of Context.Args pass its operands.
	Helper
	// Routine calls the Subroutine at address Aux, with operands as for Helper.
	Routine

	Charge // takes Aux from the fuel
	// Poll takes Aux from the fuel and calls Stubs.Poll if it is then negative. Go
	// may collect, move the stack, or deoptimize.
	Poll
	// Guard deoptimizes to State, by calling Stubs.Deopt, unless Cond holds of a and b.
	Guard

	// Call calls the code at a with the closure b and the count word c, and yields
	// the number of results. It may run any code. State is its lazy frame state.
	Call
	// Switch suspends the running stack as a call would, with a return address
	// below SP, and stores SP at the address a. It then returns c results to the
	// stack whose SP is b. When something returns to it, it yields as Call does.
	Switch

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
	// Partial operations may be shared and dropped, but only a dominating check
	// makes them safe.
	Partial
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

var opInfo = [numOps]struct {
	name    string
	effects Effects
}{
	Const: {"const", Pure}, ConstFloat: {"fconst", Pure}, Context: {"context", Pure}, Phi: {"phi", 0},
	Callee: {"callee", 0}, CountWord: {"countword", 0},
	VarArgCount: {"varargcount", Pure}, VarArgLoad: {"varargload", Partial},

	Add: {"add", Pure | Commutative}, Sub: {"sub", Pure}, Mul: {"mul", Pure | Commutative},
	MulHigh: {"mulhigh", Pure | Commutative}, Div: {"div", Partial}, Rem: {"rem", Partial},
	And: {"and", Pure | Commutative}, Or: {"or", Pure | Commutative}, Xor: {"xor", Pure | Commutative},
	Shl: {"shl", Pure}, Shr: {"shr", Pure}, Sar: {"sar", Pure}, Neg: {"neg", Pure}, Not: {"not", Pure},

	FAdd: {"fadd", Pure | Commutative}, FSub: {"fsub", Pure}, FMul: {"fmul", Pure | Commutative}, FDiv: {"fdiv", Pure},
	FNeg: {"fneg", Pure}, FAbs: {"fabs", Pure}, FSqrt: {"fsqrt", Pure}, FFloor: {"ffloor", Pure}, FCeil: {"fceil", Pure},
	IntToFloat: {"inttofloat", Pure}, FloatToInt: {"floattoint", Pure},
	FloatBits: {"floatbits", Pure}, BitsToFloat: {"bitstofloat", Pure},

	Test: {"test", Pure | Compares}, Select: {"select", Pure | Compares},

	Load8: {"load8", Reads}, Load16: {"load16", Reads}, Load32: {"load32", Reads}, Load64: {"load64", Reads},
	Store8: {"store8", Writes}, Store16: {"store16", Writes}, Store32: {"store32", Writes}, Store64: {"store64", Writes},

	Alloc: {"alloc", Writes | Leaf}, Barrier: {"barrier", Writes | Leaf},
	Helper: {"helper", Writes | Leaf}, Routine: {"routine", Writes | Leaf},

	Charge: {"charge", Writes}, Poll: {"poll", Writes | Deopts}, Guard: {"guard", Deopts | Compares},
	Call: {"call", Writes | RunsCode}, Switch: {"switch", Writes | RunsCode},

	Jump: {"jump", Terminates}, Branch: {"branch", Terminates | Compares}, Return: {"return", Terminates},
	TailCall: {"tailcall", Terminates}, Deopt: {"deopt", Terminates | Deopts},
}

func (op Op) String() string { return opInfo[op].name }

// Has reports whether op has any of the effects e.
func (op Op) Has(e Effects) bool { return opInfo[op].effects&e != 0 }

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
)

// Negate returns the condition that holds exactly when c does not.
func (c Cond) Negate() Cond { return c ^ 1 }

// IsFloat reports whether c compares floats.
func (c Cond) IsFloat() bool { return c >= FEq }

func (c Cond) String() string {
	return [...]string{"eq", "ne", "lt", "ge", "le", "gt", "below", "aboveeq", "beloweq", "above",
		"nobits", "anybits", "feq", "fne", "flt", "fnotlt", "fle", "fnotle"}[c]
}
