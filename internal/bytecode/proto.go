package bytecode

// A Proto is a compiled function. It is immutable, and holds nothing that
// belongs to an Engine or a State.
type Proto struct {
	// Source is the chunk name as load takes it: "@file", "=label" or the text.
	// It is "=?" in a stripped function.
	Source          string
	LineDefined     int32 // 0 for a main chunk
	LastLineDefined int32

	// Undumped is set if the function comes from a binary chunk, not from the compiler.
	Undumped bool
	Version  Version

	Params    uint8 // they arrive in the first registers, unboxed
	IsVararg  bool
	Registers uint8

	Code      []Instr
	Constants []Constant
	Templates []Template
	Upvalues  []Upvalue
	Protos    []*Proto

	Variables []Variable    // in order of declaration, so by Start
	Lines     []int32       // for each instruction; nil if stripped
	Operands  []OperandName // by PC, then by Reg
	KeyLines  []KeyLine     // by PC, then by Item; not in a dump
}

// A KeyLine says where the source of a store starts, if that is not on the line of its
// instruction. Those lines are reference Lua's, which are mostly where it ends.
type KeyLine struct {
	PC PC
	// Item is 0 for the key of an assignment or the opening brace of a constructor, and
	// counts the items of a NewTable or a SetList from 1.
	Item, Line int32
}

// A ConstantKind is the type of a Constant.
type ConstantKind uint8

const (
	NilConstant ConstantKind = iota
	FalseConstant
	TrueConstant
	IntConstant
	FloatConstant
	StringConstant
)

// A Constant is a literal.
type Constant struct {
	Kind ConstantKind
	Bits uint64 // the integer, or the bits of the float
	Text string
}

// MaxTemplateItems bounds Template.Keys.
const MaxTemplateItems = 40

// RecentTemplates is how far back to look for a Template whose Keys a new one can share.
// It is more than 1 because a row of data may have tables inside it.
const RecentTemplates = 4

// Positional stands in Template.Keys for an item of the list part.
const Positional = -1

// A Template describes the leading items of a table constructor. They are
// evaluated into registers before the table exists, so that it is born with its
// shape and its values. Later items are stored one by one.
type Template struct {
	// Keys has, for each register of the NewTable, the index of a string
	// constant, or Positional. No string stands twice.
	Keys []int32
	// MoreItems and MoreFields count the positional and the named items that
	// the rest of the constructor adds.
	MoreItems, MoreFields int32
}

// An Upvalue says where a new closure finds one of its boxes.
type Upvalue struct {
	Name      string // empty if stripped
	InParent  bool   // in register Index of the enclosing function, not in its upvalue Index
	Index     uint8
	Immutable bool // nothing assigns to the variable after its initialization
}

// A VariableKind says what a register holds for a Variable.
type VariableKind uint8

const (
	// Local is a declared variable. If it is captured, its register holds a box
	// from the NewBox on, which for a parameter or a loop variable is after Start.
	Local VariableKind = iota
	// LoopState is one of the hidden variables of a for loop that the debug
	// library shows as "(for state)".
	LoopState
	// LoopClosing is the fourth LoopState of a generic for, which is to be closed.
	LoopClosing
	// Closing is a copy of a <close> variable, which the debug library does not show.
	Closing
	// LoopCursor is the cursor of a generic for, which the debug library does not show.
	LoopCursor
	// LoopHidden is a LoopState that Lua 5.5 does not have, and so does not show.
	LoopHidden
	// NoVarArgTable holds nil in place of the vararg table of Lua 5.5, in a function that needs none.
	NoVarArgTable

	numVariableKinds
)

// UnnamedVarArgs is the Name of a vararg table that the source gives none.
const UnnamedVarArgs = "(vararg table)"

// varArgVariable returns the one that follows the parameters of a vararg function in Lua 5.1 and 5.5, or nil.
func (p *Proto) varArgVariable() *Variable {
	if p.Version == Lua54 || !p.IsVararg || p.LineDefined == 0 || int(p.Params) >= len(p.Variables) {
		return nil
	}
	return &p.Variables[p.Params]
}

// HasVarArgTable reports whether p keeps its variable arguments in a table of Lua 5.5.
func (p *Proto) HasVarArgTable() bool {
	v := p.varArgVariable()
	return p.Version == Lua55 && v != nil && v.Kind == Local
}

// InPrologue reports whether p has yet to set that variable at pc. Hooks and the debugger take
// that for a part of the call.
func (p *Proto) InPrologue(pc PC) bool {
	v := p.varArgVariable()
	return v != nil && pc < v.Start
}

// A Variable describes a register for as long as a scope lasts. The register
// holds a value before each instruction from Start up to, not including, End.
type Variable struct {
	Name       string // empty if stripped
	Kind       VariableKind
	Reg        Reg
	Depth      uint8 // of its block; parameters have 0
	Start, End PC
}

// InScope reports whether v holds a value before the instruction at pc.
func (v *Variable) InScope(pc PC) bool { return v.Start <= pc && pc < v.End }

// Visible reports whether the debug library shows v.
func (v *Variable) Visible() bool { return v.Kind <= LoopClosing || v.Kind == NoVarArgTable }

// Closes reports whether an error that unwinds v's scope must close its value.
func (v *Variable) Closes() bool { return v.Kind == LoopClosing || v.Kind == Closing }

// A NameKind says how the source refers to a value.
type NameKind uint8

const (
	LocalName NameKind = iota + 1
	UpvalueName
	GlobalName
	FieldName
	MethodName
	ConstantName
)

// String returns the word that Lua's messages use.
func (k NameKind) String() string {
	return [...]string{"", "local", "upvalue", "global", "field", "method", "constant"}[k]
}

// An OperandName records what the source calls the value that an instruction
// finds in a temporary register, for messages such as "attempt to call a nil
// value (global 'f')". Registers of Variables need none.
type OperandName struct {
	PC   PC
	Reg  Reg
	Kind NameKind
	Name string
}
