// Package syntax defines the tree that package lang builds and package compile
// reads. Names are resolved and constants folded, so a tree is a valid program.
//
// The tree is that of one function at a time, and its long parts are packed (see pack.go).
//
// Lists are linked through Next fields. The parser bounds the depth of a tree, except
// through the Left of links, where a window of the Arena bounds it.
package syntax

import "github.com/tycho-lua/tycho/internal/bytecode"

// A Pos is a byte offset in the source.
type Pos int32

// A Span is a range of the source.
type Span struct{ From, To Pos }

// Spans has the text of each operand, argument and other whole expression of a tree, with
// any parentheses around it. It says nothing of the prefixes of a.b.c, nor of the argument
// in f"x" and f{}.
type Spans map[*Expr]Span

// An ExprKind is the form of an Expr.
type ExprKind uint8

const (
	Nil ExprKind = iota
	False
	True
	Int    // Bits
	Float  // Bits
	String // Text

	Local   // Var
	Upvalue // Var, which is upvalue number Bits
	VarArg
	Closure // Func
	Table   // the list Right of Pairs and positional items; Bits is its Counts
	Pair    // [Left] = Right, in a Table

	And    // the list from Left to Right
	Or     // the same
	Concat // Left .. Right
	Negate // of Left, as are the next three
	BNot
	Not
	Len

	PackedItems   // part of a list, but never its end; see Arena.Items
	PackedOperand // a Left that is no link; see Arena.Runs

	// The links start here.
	PackedChain // a Left that is a link; see Arena.Runs
	Held        // the value of the run before, in a run of a PackedChain

	Field      // Left.Text; a global is a Field of _ENV
	Index      // Left[Right], where Right is no String
	Call       // Left(the list Right)
	MethodCall // Left:Text(the list Right), with Text on line Bits

	// Left op Right.
	Add
	Sub
	Mul
	Mod
	Pow
	Div
	IDiv
	BAnd
	BOr
	BXor
	Shl
	Shr
	Equal
	NotEqual
	Less
	LessEq
	Greater
	GreaterEq
)

// An Expr is an expression.
type Expr struct {
	Kind ExprKind
	// Enclosed says that the expression stood in parentheses, or as an operand
	// with the same effect: it has one value and cannot be assigned to.
	Enclosed bool
	NameKind bytecode.NameKind // of a PackedChain or Held, with Text
	Pos      Pos               // of one of its tokens

	// Error messages and line hooks expose the lines that reference Lua gives its
	// instructions. It emits an operator or a call at once, with Line. It puts off
	// loading a constant, a variable or a field, and testing a value, until it has
	// read as far as the token that says what the value is for, on line Use.
	Line, Use int32
	// Start is the line of the first token of an item of a Table.
	Start int32

	Left, Right *Expr
	Next        *Expr
	Bits        uint64
	Text        string
	Var         *Variable // also set in a constant that stands for a variable
	Func        *Function
}

// IsConstant reports whether e is a literal.
func (e *Expr) IsConstant() bool { return e.Kind <= String }

// IsNumber reports whether e is a numeral.
func (e *Expr) IsNumber() bool { return e.Kind == Int || e.Kind == Float }

// IsTruthy reports whether e is a literal other than nil and false.
func (e *Expr) IsTruthy() bool { return True <= e.Kind && e.Kind <= String }

// IsCall reports whether e calls a function or a method.
func (e *Expr) IsCall() bool { return e.Kind == Call || e.Kind == MethodCall }

// IsComparison reports whether e is one of the six comparisons.
func (e *Expr) IsComparison() bool { return e.Kind >= Equal }

// IsOpen reports whether e gives any number of values at the end of a list.
func (e *Expr) IsOpen() bool { return !e.Enclosed && (e.IsCall() || e.Kind == VarArg) }

// IsLink reports whether e is a suffix or a left-associative operator, of which
// any number may be chained through Left.
func (e *Expr) IsLink() bool { return e.Kind >= PackedChain }

// IsNamed reports whether e is an item of a Table whose key is a string literal.
func (e *Expr) IsNamed() bool { return e.Kind == Pair && e.Left.Kind == String }

func (e *Expr) isLogical() bool { return e.Kind == And || e.Kind == Or }

// Name returns what messages call the value of e. The kind is 0 if they have no word for it.
func (e *Expr) Name() (bytecode.NameKind, string) {
	switch e.Kind {
	case Local:
		return bytecode.LocalName, e.Var.Name
	case Upvalue:
		return bytecode.UpvalueName, e.Var.Name
	case String:
		return bytecode.ConstantName, e.Text
	case Field:
		return fieldKind(e.Left), e.Text
	case Index:
		if e.Right.Kind == Int && e.Right.Bits <= 255 {
			return bytecode.FieldName, IntegerIndex
		}
		return fieldKind(e.Left), "?"
	case PackedChain, Held:
		return e.NameKind, e.Text
	}
	return 0, ""
}

// IntegerIndex is what reference Lua calls a field whose key is a small integer.
const IntegerIndex = "integer index"

// AsTable is the Bits of a VarArg that stands for the table arg of Lua 5.1.
const AsTable = 1

// ReadOnly is the Bits of a Field that is a global which was declared <const>.
const ReadOnly = 1

// IsEnv reports whether the fields of v are globals.
func (v *Variable) IsEnv() bool { return v.Name == "_ENV" || v.Name == bytecode.Env51 }

func fieldKind(table *Expr) bytecode.NameKind {
	if (table.Kind == Local || table.Kind == Upvalue) && table.Var.IsEnv() {
		return bytecode.GlobalName
	}
	return bytecode.FieldName
}

// Counts sums up the items of a Table, so that no reader has to look ahead.
type Counts struct {
	Positional int32 // without an open one at the end
	Named      int32
	Computed   bool // some Pair is not named
}

// SetCounts sets the Bits of a Table.
func (e *Expr) SetCounts(c Counts) {
	e.Bits = uint64(c.Positional)<<32 | uint64(c.Named)<<1 | flag(c.Computed, 1)
}

// Counts returns what SetCounts was given.
func (e *Expr) Counts() Counts {
	return Counts{int32(e.Bits >> 32), int32(uint32(e.Bits) >> 1), e.Bits&1 != 0}
}

// An Attribute is what stands in angle brackets after a Variable's name.
type Attribute uint8

const (
	Plain Attribute = iota
	Const
	Close
)

// A Variable is a declared local or parameter.
type Variable struct {
	Name      string
	Pos       Pos
	Attribute Attribute
	Captured  bool  // an inner function uses it
	Assigned  bool  // an assignment has it as a target
	Recursive bool  // it is a "local function" that uses itself
	Reg       uint8 // for the compiler to fill in
	index     int32 // in its Arena
	Value     *Expr // of a constant that is folded away; no Stmt declares that
	Next      *Variable
}

// Index returns a small number that no other variable of the Arena has while v lasts.
func (v *Variable) Index() int { return int(v.index) }

// A Capture is an upvalue of a Function.
type Capture struct {
	Var      *Variable
	InParent bool  // Var is a local of the enclosing function
	Index    uint8 // otherwise, which of that function's upvalues it is
}

// A Function is a function body or a chunk.
type Function struct {
	Line, EndLine int32 // Line is 0 for a chunk
	Params        *Variable
	IsVararg      bool
	// VarArgs is the variable after the Params of a vararg function of Lua 5.5. Unless it IsTable,
	// it is only ever read as the Left of a Field or an Index, and no table is made.
	VarArgs  *Variable
	IsTable  bool
	Upvalues []Capture
	Labels   int // how many
	// Params and Body are gone once the compiler has seen the function, except in a whole tree.
	Body Block

	// The compiler leaves its result here for the enclosing function: one of the two.
	Code     *bytecode.Proto
	Overflow *Overflow
}

// An Overflow says where a valid function passes a limit of the bytecode.
type Overflow struct {
	Pos     Pos
	Message string
}

// A Block is a list of statements with its own scope.
type Block struct {
	First   *Stmt
	EndLine int32 // of the last token before the one that ends it
}

// A Label is the target of gotos. A goto that comes before it has a copy.
type Label struct {
	ID      int // below Function.Labels
	Line    int32
	Closers int  // the <close> variables and generic loops that it is inside
	AtEnd   bool // it ends its block, and so is outside the scope of the block's variables
}

// A StmtKind is the form of a Stmt.
type StmtKind uint8

const (
	CallStmt      StmtKind = iota // Values
	Assign                        // Targets = Values
	Define                        // global Targets = Values, which must all be nil before
	Declare                       // local Vars = Values
	LocalFunction                 // local function Vars Values
	Do                            // Body
	If                            // Body is a list of Arms
	Arm                           // if Values then Body, or without Values an "else"
	While                         // while Values do Body
	Repeat                        // repeat Body until Values
	NumericFor                    // for Vars = Values do Body; the step is always there
	GenericFor                    // for Vars in Values do Body
	Return                        // Values
	Break
	Goto        // Label
	LabelStmt   // Label
	PackedStmts // part of a list; see Arena.StmtRuns
)

// A Stmt is a statement.
type Stmt struct {
	Kind    StmtKind
	HasElse bool // another Arm follows this one
	// Line is where the statement takes effect: that of its last token, but for a
	// function statement that of the first, and for a for loop that of "do".
	Line int32
	// In a for loop, StepLine is the line of each step and EndLine that of "end".
	StepLine, EndLine int32
	pack              int32 // of a PackedStmts

	Targets, Values *Expr
	Vars            *Variable
	Body            Block
	Label           *Label
	Next            *Stmt
}
