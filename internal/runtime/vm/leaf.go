package vm

import (
	"math"
	"runtime"
	"slices"
	"time"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/goabi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A leaf is a function of the host that has no way to use the State: it takes no context,
// gets no handle, and can return none. It may change the host's data and it may panic, but it
// runs no Lua and moves no view. So it needs no frame and no re-entry token, and optimized
// code keeps what it knows of the Lua heap across the call.
//
// A function that takes a context or returns an error could use the State, but seldom does. Machine
// code speculates that it will not, and calls it as a leaf that is lent the State. If it enters
// after all, or fails, the caller is deoptimized first, and the call gets the frame that it lacked.
//
// A Leaf describes the usual arguments of such a function. For e:Move(dx, 1), each tier
//
//  1. checks that e is a view of an Entity and that dx is a number that a float holds,
//  2. puts the address of the Entity and the two floats in Context.GoRegisters,
//  3. has the function called, and takes the results from there.
//
// The interpreter does so in TryLeaf. Machine code does steps 1 and 2 inline, and calls
// Stubs.Leaf. If nothing needs converting, the trampoline calls the function, and else exitToLeaf does.
// Any other argument, such as a table for a struct or a wrong one, is left to the builtin's Run.

// A Leaf is how to call a Go function on the usual arguments.
type Leaf struct {
	*goabi.Signature
	// Func is nil in the Leaf of a builtin whose closures each have a HostFunction.
	Func            goabi.Func
	Params, Results []Operand
	// Otherwise, if set, is for arguments of other types.
	Otherwise *Leaf
	// Next is set, and Signature is nil, for the function of a Go iterator. It may end the host's call.
	Next func(s *State, iterator *object.Closure, r *goabi.Registers, pointers *goabi.Pointers) Advance
	// Lend is set if the function may use the State, and then stands for Call with Context.GoRegisters.
	// Fail throws the error that it returns.
	Lend func(s *State, f goabi.Func, pointers *goabi.Pointers) error
	Fail func(s *State, err error) Results
	// TimeOp is set if machine code can do the function's work itself.
	TimeOp TimeOp

	needsGo bool // for some result of a call from machine code
}

// NewLeaf returns a Leaf.
func NewLeaf(sig *goabi.Signature, f goabi.Func, params, results []Operand) *Leaf {
	l := &Leaf{Signature: sig, Func: f, Params: params, Results: results}
	for i := range results {
		l.needsGo = l.needsGo || results[i].UsesTransfer() || results[i].Borrowed != nil
	}
	return l
}

// A TimeOp is a function of two times.
type TimeOp uint8

const (
	TimeEqual TimeOp = iota + 1
	TimeBefore
	TimeAfter
	TimeNotAfter
	TimeSub
)

// IsDirect reports whether the trampoline can call l, once all its strings are Go's.
func (l *Leaf) IsDirect() bool { return l.Next == nil && l.Lend == nil && !l.needsGo && l.IsPlain() }

// An OperandKind says how a Lua value stands for an argument or a result.
type OperandKind uint8

const (
	// NoOperand has no usual case.
	NoOperand OperandKind = iota
	// ScalarOperand is a boolean or a number.
	ScalarOperand
	// DurationOperand is a time.Duration, for a number of seconds.
	DurationOperand
	// StringOperand is an argument of at most object.LongString bytes.
	StringOperand
	// PointerOperand is an argument that is the address of a view's value, or nil.
	PointerOperand
	// StructOperand is the value of a view. As a result, it is embedded in a new one.
	StructOperand
	// BoxedOperand is a result that Box converts.
	BoxedOperand
)

// An Operand is a parameter or a result of a Go function.
type Operand struct {
	Kind   OperandKind
	Scalar object.Scalar
	Parts  []goabi.Part
	// Identity is that of the view that an argument must be.
	Identity uintptr
	// LeadsToSlices is set if an argument could show a slice, and so is not the usual one while some have holes.
	LeadsToSlices bool
	// Class is set for a receiver, which must be a view of that very class.
	Class *object.Class
	// Layout is that of a result that is a StructOperand.
	Layout *object.CopyLayout
	// Borrowed is set for a BoxedOperand that is a pointer or a slice, and that machine code takes as
	// a virtual view of this class. Its first register then has the address. See leaf_result.go.
	Borrowed *object.Class
	// Box may allocate and raise an error. It must run no Lua.
	Box func(s *State, r *goabi.Registers, pointers *goabi.Pointers) Value
}

// UsesTransfer reports whether machine code finds a value for the result op in the transfer
// area: the result itself if that is boxed, and for a time what keeps its Location.
func (op *Operand) UsesTransfer() bool {
	if op.Kind == BoxedOperand {
		return op.Borrowed == nil
	}
	return slices.ContainsFunc(op.Parts, func(part goabi.Part) bool { return part.IsPointer })
}

// MaxSeconds is the most seconds that convert to a time.Duration.
const MaxSeconds = math.MaxInt64 / int64(time.Second)

// ToDuration converts a number of seconds, unless v is none or is too large.
func ToDuration(v Value) (time.Duration, bool) {
	switch {
	case v.Tag == object.TagInt && -MaxSeconds <= v.Int() && v.Int() <= MaxSeconds:
		return time.Duration(v.Int()) * time.Second, true
	case v.Tag == object.TagFloat && math.Abs(v.Float()) <= float64(MaxSeconds):
		whole, part := math.Modf(v.Float())
		return time.Duration(whole)*time.Second + time.Duration(math.Round(part*1e9)), true
	}
	return 0, false
}

// Pass puts v in the registers of op, if it is of the usual kind. The copy of a string also goes
// in kept, which must last until the call. Other pointers last as long as v.
func (s *State) Pass(op *Operand, v Value, r *goabi.Registers, kept *goabi.Pointers) bool {
	if op.LeadsToSlices && s.SliceHoles {
		return false
	}
	switch op.Kind {
	case ScalarOperand:
		// Both CPUs are little-endian, so a narrow scalar goes to the low bits.
		r[op.Parts[0].Reg] = 0
		return op.Scalar.Store(unsafe.Pointer(&r[op.Parts[0].Reg]), v)
	case DurationOperand:
		d, ok := ToDuration(v)
		r[op.Parts[0].Reg] = uint64(d)
		return ok
	case StringOperand:
		if v.Tag != object.TagString || v.Str().Len > object.LongString {
			return false
		}
		s.passString(v.Str(), op.Parts[0].Reg, r, kept)
		return true
	case PointerOperand:
		if v.IsNil() && op.Class == nil {
			r[op.Parts[0].Reg] = 0
			return true
		}
		u := op.viewOf(v)
		if u == nil || u.OwnerOf().Stale() || u.Embeds() {
			return false
		}
		r[op.Parts[0].Reg] = uint64(u.Addr)
		return true
	case StructOperand:
		u := op.viewOf(v)
		if u == nil || u.OwnerOf().Stale() {
			return false
		}
		r.Load(op.Parts, u.Pointer())
		return true
	}
	return false
}

func (s *State) passString(str *object.String, first goabi.Reg, r *goabi.Registers, kept *goabi.Pointers) {
	text := s.GoString(str)
	kept[first] = unsafe.Pointer(unsafe.StringData(text))
	r[first], r[first+1] = uint64(uintptr(kept[first])), uint64(len(text))
}

// viewOf returns v if it is a view that suits op. One in a cell does not, as that is a
// copy which may be out of date, and may have to be written back.
func (op *Operand) viewOf(v Value) *object.Userdata {
	c := object.ClassOf(v)
	if c == nil || c.Identity != op.Identity || op.Class != nil && c != op.Class || v.Userdata().OwnerOf().Small&object.IsCell != 0 {
		return nil
	}
	return v.Userdata()
}

// Receive returns the result op, which is no BoxedOperand.
func (s *State) Receive(op *Operand, r *goabi.Registers, pointers *goabi.Pointers) Value {
	switch op.Kind {
	case ScalarOperand:
		v, _ := op.Scalar.Load(unsafe.Pointer(&r[op.Parts[0].Reg]))
		return s.Admitted(v)
	case DurationOperand:
		return object.Float(time.Duration(r[op.Parts[0].Reg]).Seconds())
	}
	u := s.NewCopy(op.Layout)
	for _, part := range op.Parts {
		if part.Write(u.Pointer(), r[part.Reg]); part.IsPointer {
			u.Companion = uintptr(s.KeepZone(pointers[part.Reg]).Bits)
		}
	}
	return u.Value()
}

// TryLeaf is for the Run of a builtin. It calls l if its arguments are the usual ones.
func (s *State) TryLeaf(l *Leaf, f goabi.Func) (Results, bool) {
	if l.Lend != nil {
		return 0, false
	}
	r := &s.Ctx.GoRegisters
	var kept goabi.Pointers
	for i := range l.Params {
		if s.Pass(&l.Params[i], s.Arg(i+1), r, &kept) {
			continue
		} else if l = l.Otherwise; l != nil {
			return s.TryLeaf(l, l.Func)
		}
		return 0, false
	}
	l.Call(f, r, &s.goResults)
	runtime.KeepAlive(&kept)
	return s.receiveAll(l), true
}

// receiveAll converts the results of l, which has just returned, for a builtin to return.
func (s *State) receiveAll(l *Leaf) Results {
	r := &s.Ctx.GoRegisters
	for i := range l.Results {
		if op := &l.Results[i]; op.Kind == BoxedOperand {
			s.transfer[i] = op.Box(s, r, &s.goResults)
		} else {
			s.transfer[i] = s.Receive(op, r, &s.goResults)
		}
	}
	if l.needsGo {
		s.goResults = goabi.Pointers{}
	}
	return Results(len(l.Results))
}
