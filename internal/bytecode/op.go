// Package bytecode defines the instructions that the compiler emits and both
// tiers execute, and the tables that describe a function's variables.
//
// The machine has up to MaxRegisters registers a frame. A captured variable
// lives in a box, and its register holds the box, so there are no open upvalues.
//
// A list of values whose length is known only at run time, from a call or from
// "...", is called the open values. They live outside the frame. An instruction
// with OpenResults makes them, and the next instruction, which has OpenArgs,
// uses them up. Only Close instructions with OpenArgs may stand in between.
package bytecode

// A PC is the index of an instruction in Proto.Code. It is also the deopt id of
// that instruction: feedback, variable descriptors and stack maps all name a
// point of a function by it, whatever the optimizer did.
type PC int32

// A Reg is the index of a register in its frame.
type Reg = uint8

// MaxRegisters bounds Proto.Registers.
const MaxRegisters = 255

// MaxJump bounds the distance of a jump, which in bytes of linked code must fit in D.
const MaxJump = 1<<26 - 1

// An Instr is one instruction. Fields that its Op does not use are zero.
type Instr struct {
	Op      Op
	A, B, C uint8
	D       int32
}

// Flags in the D field of Call, TailCall, Return, VarArg and Close.
const (
	OpenArgs    = 1 << iota // the open values follow the listed ones
	OpenResults             // all results become the open values; C is zero
)

// An Op is an operation. In the comments R is the frame's registers, K the
// constants and U the values of the closure's upvalues.
//
// Jump targets are absolute. Only Loop and ForLoop jump backward (or to
// themselves); each time they do is one step.
type Op uint8

const (
	Move     Op = iota // R[A] = R[B]
	LoadNil            // R[A], ..., R[A+B-1] = nil
	LoadK              // R[A] = K[D]
	NewBox             // R[A] = a new box that holds R[B]
	GetBox             // R[A] = the value in box R[B]; C is 1 if the variable is never reassigned
	SetBox             // the value in box R[B] = R[A]; C is 1 if this gives a "local function" its first value
	GetUpval           // R[A] = U[B]
	SetUpval           // U[B] = R[A]

	GetGlobal // R[A] = U[B][K[D]], a string
	GetField  // R[A] = R[B][K[D]], a string
	Self      // R[A+1] = R[B]; R[A] = R[B][K[D]], a string
	GetInt    // R[A] = R[B][D]
	GetIndex  // R[A] = R[B][R[C]]
	SetGlobal // U[B][K[D]] = R[A]
	SetField  // R[B][K[D]] = R[A]
	SetInt    // R[B][D] = R[A]
	SetIndex  // R[B][R[C]] = R[A]

	NewTable    // R[A] = a table made from Templates[D] and R[B], ..., R[B+C-1]
	SetList     // R[A][D+i] = R[B+i] for 0 <= i < C, raw; D >= 1
	SetListOpen // as SetList, and the open values follow

	Add  // R[A] = R[B] + R[C]
	Sub  // R[A] = R[B] - R[C]
	Mul  // R[A] = R[B] * R[C]
	Mod  // R[A] = R[B] % R[C]
	Pow  // R[A] = R[B] ^ R[C]
	Div  // R[A] = R[B] / R[C]
	IDiv // R[A] = R[B] // R[C]
	BAnd // R[A] = R[B] & R[C]
	BOr  // R[A] = R[B] | R[C]
	BXor // R[A] = R[B] ~ R[C]
	Shl  // R[A] = R[B] << R[C]
	Shr  // R[A] = R[B] >> R[C]

	// R[A] = R[B] op K[D], a number, for the same operators. For +, *, &, |
	// and ~, C is 1 if the source has the constant on the left.
	AddK
	SubK
	MulK
	ModK
	PowK
	DivK
	IDivK
	BAndK
	BOrK
	BXorK
	ShlK
	ShrK

	Unm    // R[A] = -R[B]
	BNot   // R[A] = ~R[B]
	Not    // R[A] = not R[B]
	Len    // R[A] = #R[B]
	Concat // R[A] = R[B] .. ... .. R[B+C-1]; C >= 2

	Jump    // go to D
	Loop    // go back to D
	JumpIf  // go to D if the truth of R[A] is C (0 or 1)
	JumpEq  // go to D if (R[A] == R[B]) is C
	JumpLt  // go to D if (R[A] < R[B]) is C
	JumpLe  // go to D if (R[A] <= R[B]) is C
	JumpEqK // go to D if (R[A] == K[B]) is C; any constant
	JumpLtK // go to D if (R[A] < K[B]) is C; a number, as for the next three
	JumpLeK // go to D if (R[A] <= K[B]) is C
	JumpGtK // go to D if (K[B] < R[A]) is C
	JumpGeK // go to D if (K[B] <= R[A]) is C

	// ForPrep starts a numeric loop from R[A] (start), R[A+1] (limit) and R[A+2]
	// (step). It goes to D if the loop has no iteration. Otherwise it rewrites
	// the three as all integers, with the limit the exact last value, or as all
	// floats, and sets the loop variable R[A+3]. B is 1 for the rules of Lua 5.1.
	ForPrep
	// ForLoop falls through after the last iteration. Otherwise it advances
	// R[A], copies it to R[A+3] and goes back to D, which follows the ForPrep.
	ForLoop
	// ForInPrep starts a generic loop over R[A] (iterator), R[A+1] (state),
	// R[A+2] (control) and R[A+3] (closing value, which it checks as Tbc does).
	// It sets R[A+4], a hidden cursor that spares "next" from finding the key.
	ForInPrep
	// ForIn sets R[A+5], ..., R[A+4+C] = R[A](R[A+1], R[A+2]) and updates R[A+4].
	// It goes to D if R[A+5] is nil, and otherwise copies that to R[A+2].
	// The body ends with a Loop back to the ForIn.
	ForIn

	Call     // R[A], ..., R[A+C-1] = R[A](R[A+1], ..., R[A+B]); flags in D
	TailCall // return R[A](R[A+1], ..., R[A+B]); OpenArgs in D
	Return   // return R[A], ..., R[A+B-1]; OpenArgs in D
	VarArg   // R[A], ..., R[A+C-1] = ...; OpenResults in D
	Closure  // R[A] = a closure of Protos[D]

	// Tbc checks that R[A] is false, nil or has a __close metamethod. K[D] is the
	// name of the variable.
	Tbc
	// Close sets R[A] to nil and, unless it was nil or false, calls the __close
	// metamethod of its old value. With OpenArgs in D it keeps the open values.
	// B is 1 if, as in Lua 5.5, the metamethod gets no nil for a second argument.
	// Return and the jumps close nothing: the compiler emits a Close for each
	// Closing variable that they leave, innermost first.
	Close

	// The arithmetic of Lua 5.1, with the fields of Add, AddK and so on. A result is an integer
	// only where that stands for the float exactly.
	Add51
	Sub51
	Mul51
	Mod51
	AddK51
	SubK51
	MulK51
	ModK51
	Unm51
	ArgCount // R[A] = the number of values in "..."

	// These are for Lua 5.5.
	GetVarArg    // R[A] = t[R[B]], where t is what table.pack(...) would make
	LoadUnpacker // R[A] = a builtin that gives the values of "..." from a vararg table, at most as many as asked for
	Undefined    // raises an error unless R[A], the value of the global K[D], is nil

	NumOps
)
