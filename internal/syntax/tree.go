// Package syntax defines the tree that package lang builds and package compile
// reads. Names are resolved and constants folded, so a tree is a valid program.
//
// Lists are linked through Next fields. The parser bounds the depth of a tree,
// with two exceptions that a reader must not follow by recursion: Expr.Left of
// the kinds from Field to GreaterEq, and Stmt.Else.
package syntax

// A Pos is a byte offset in the source.
type Pos int32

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
	Table   // the list Right of Pairs and positional items
	Pair    // [Left] = Right, in a Table

	And    // the list from Left to Right
	Or     // the same
	Concat // Left .. Right
	Negate // of Left, as are the next three
	BNot
	Not
	Len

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
	Pos      Pos // of one of its tokens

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
	Value     *Expr // of a constant that is folded away; no Stmt declares that
	Next      *Variable
}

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
	Upvalues      []Capture
	Labels        int // how many
	Body          Block
}

// A Block is a list of statements with its own scope.
type Block struct {
	First   *Stmt
	EndLine int32 // of the last token before the one that ends it
}

// A Label is the target of gotos.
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
	Declare                       // local Vars = Values
	LocalFunction                 // local function Vars Values
	Do                            // Body
	If                            // if Values then Body, and Else: nil, an If or a Do
	While                         // while Values do Body
	Repeat                        // repeat Body until Values
	NumericFor                    // for Vars = Values do Body; the step is always there
	GenericFor                    // for Vars in Values do Body
	Return                        // Values
	Break
	Goto      // Label
	LabelStmt // Label
)

// A Stmt is a statement.
type Stmt struct {
	Kind StmtKind
	// Line is where the statement takes effect: that of its last token, but for a
	// function statement that of the first, and for a for loop that of "do".
	Line int32
	// In a for loop, StepLine is the line of each step and EndLine that of "end".
	StepLine, EndLine int32

	Targets, Values *Expr
	Vars            *Variable
	Body            Block
	Else            *Stmt
	Label           *Label
	Next            *Stmt
}
