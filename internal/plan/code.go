package plan

import "unsafe"

// An op is an operation of a plan. In the comments a, b and c are the registers that an instr
// names, K is its constant, and "go" is a jump to its target. Any op may exit.
type op uint8

const (
	opExit    op = iota
	opReturn     // return a
	opReturnK    // return K
	opConst      // a = K
	opCopy       // a = the value at p, for a constant that K cannot hold
	opMove       // a = b

	// These read the field at the offset n of b, which must be of the Type t. p is the *field.
	opFieldInt
	opFieldFloat
	opFieldBool
	opFieldString
	opFieldPointer // to a struct
	opFieldSlice
	opField

	opMember  // a = b[K], a string
	opIndex   // a = b[c]
	opLen     // a = #b
	opNot     // a = not b
	opAdd     // a = b + c
	opMul     // a = b * c
	opArith   // a = b op c, for the object.Event n
	opArith51 // the same in Lua 5.1
	opConcat  // a = the concatenation of count registers from b
	opTable   // a = the *template at p, filled in from count registers from b
	opCheck   // a must be of the Type t
	opSafe    // a must be no integer that Lua 5.1 would not hold as one

	opBuiltin    // results registers from a = builtin n of count registers from b; p may have a constant for it
	opHost       // a = the *hostCall at p of count registers from b
	opStartsWith // a = startswith(b, K)
	opContains   // a = contains(b, K), a string

	// The jumps start here. A comparison goes if its outcome is in when.
	opJump
	opIfTrue      // go if a is true in a condition
	opIfFalse     // go if it is not
	opIsKind      // a == K, which is nil or a boolean
	opEqualString // a == K
	opEqualNumber // a == K
	opEqual       // a == b
	opOrderNumber // a against K
	opOrderTime   // a, which must be a time, against the *time.Time at p
	opOrder       // a against b

	// A field op and the comparison with a constant that follows it, as one. They read the next
	// instr for the comparison, and skip it.
	opTestInt
	opTestFloat
	opTestBool
	opTestString

	opForPrep // start a loop from a, a+1 and a+2, as the bytecode does; go if it is empty
	opForLoop // advance that loop, and go unless it has ended
	opNext    // advance the counter c over b, as the traversal n does; a, a+1 = key, value; go at the end
	opLoop    // go back, for a Lua loop whose body costs n steps
	opRepeat  // the same for the loop of a helper
)

// An instr is one instruction of a plan. Two fill a line of the CPU's cache.
type instr struct {
	op      op
	a, b, c uint8
	// when is for comparisons. Calls have the count of their arguments in c, and of their results here.
	when   outcome
	target uint16
	// K is t, p and n, as in a value.
	t *Type
	p unsafe.Pointer
	n int64
}

func (in *instr) constant() value { return value{t: in.t, p: in.p, n: in.n} }
func (in *instr) count() int      { return int(in.c) }
func (in *instr) results() int    { return int(in.when) }

// A traversal is a way to go through a value.
type traversal int64

const (
	byIpairs traversal = iota
	byPairs
	byHelper // every item of a list, nil or not
)

// stepsPerInstr is the most that an instruction costs a State, besides what it charges for the
// size of its operands. The dearest call a metamethod, which calls another.
const stepsPerInstr = 2
