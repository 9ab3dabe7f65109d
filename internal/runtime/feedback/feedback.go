// Package feedback holds what the interpreter learns for the optimizer.
//
// All States of an Engine share it, so it is atomic. It only ever grows, and is
// written only when it does, which keeps its cache lines shared.
package feedback

import (
	"math/bits"
	"strings"
	"sync/atomic"
)

// Seen is the set of things that an instruction has met. An instruction that has
// never run has the empty set.
type Seen uint32

// Operand types of arithmetic, order comparisons and concatenation.
const (
	IntInt Seen = 1 << iota
	IntFloat
	FloatInt
	FloatFloat
	Strings
	// Unusual is anything that the rest of the feedback cannot describe.
	Unusual
	// Taken and NotTaken are the ways that a conditional jump has gone.
	Taken
	NotTaken
	// Ran is for instructions that have nothing more to tell.
	Ran
	// Absent is a key that the table did not have.
	Absent
	// WithMeta is a metatable that was consulted.
	WithMeta
	// FloatKey is an indexing by a float, which also records what kind of integer key that was.
	FloatKey
	// HashedKey and SlotKey are string keys for a table with and without a hash part.
	HashedKey
	SlotKey
	// Catches is a call of pcall or xpcall that has caught an error.
	Catches
	// Inherited is a computed key that went on to an __index or a __newindex that is no function.
	Inherited

	Numbers = IntInt | IntFloat | FloatInt | FloatFloat
)

// ClosesOnError is a call of pcall or xpcall that was inlined, and has had to close variables for an error.
const ClosesOnError = Inherited

// What the operators of Lua 5.1 record, in bits that only an indexing has otherwise.
const (
	// Wide is arithmetic on integers that were large or negative. In later versions it is a % or a // of a negative integer.
	// In all it is also a call of a builtin, such as math.floor, on a negative float.
	Wide = HashedKey
	// Inexact is arithmetic on integers that had to give a float.
	Inexact = FloatKey
	// SharedMeta stands for WithMeta in a comparison, whose operands must share the metamethod.
	SharedMeta = SlotKey
)

// Keys of an indexing, which share bits with the operand types.
const (
	ArrayKey  = IntInt     // inside the array part
	AppendKey = IntFloat   // just past it
	ZeroKey   = Taken      // 0, which is in the hash part
	SparseKey = FloatInt   // any other integer
	OtherKey  = FloatFloat // neither a number nor a string
	StringKey = Strings
)

// MixedItems is an access to an array part, by a key or by ipairs, whose ItemTag was Mixed.
const MixedItems = Catches

// Infinite is an indexing that has given an infinity, or an operator that has had one.
const Infinite = Ran

// LongLoop is a back edge whose loop was found in the middle of many iterations.
const LongLoop = Catches

// NestEntry is a back edge that the loops inside it rely on for their code. The interpreter looks for that each
// time that it gets there, and not only at samples.
const NestEntry = Inherited

// Iterators of a generic for, which share those bits too.
const (
	ByIndex   = IntInt     // ipairs
	NextArray = IntFloat   // next, in the array part
	NextOther = FloatInt   // next, elsewhere
	ByCall    = FloatFloat // anything else
)

// TagShift is the position in Seen of a set of value tags: those of the result of a
// load or a call, of a stored value, or those of the operands of a test, a length or a
// concatenation.
const TagShift = 16

// Tags returns the set of value tags in s.
func (s Seen) Tags() uint16 { return uint16(s >> TagShift) }

// MaxCases is the number of cases after which a Cache is megamorphic.
const MaxCases = 8

// MaxCount is where counts stop, so that a busy site is only read.
const MaxCount = 1000

// A Cache is the polymorphic inline cache of one site. Most have one case or none, and a large
// program has tens of thousands, so the cases are a list.
type Cache[T comparable] struct {
	first       atomic.Pointer[entry[T]]
	megamorphic atomic.Bool
	total       atomic.Uint32
}

type entry[T comparable] struct {
	value T
	count atomic.Uint32
	next  atomic.Pointer[entry[T]]
}

// A Case is something that a site has met, and how often in its early runs.
type Case[T comparable] struct {
	Value T
	Count uint32
}

// Record notes that the site has met v, and reports whether that added a case.
func (c *Cache[T]) Record(v T) (added bool) {
	link := &c.first
	for range MaxCases {
		e := link.Load()
		if e == nil {
			added = link.CompareAndSwap(nil, &entry[T]{value: v})
			e = link.Load()
		}
		link = &e.next
		if e.value == v {
			if c.total.Load() < MaxCount {
				c.total.Add(1)
				e.count.Add(1)
			}
			return added
		}
	}
	c.Overflow()
	return false
}

// Overflow notes that the site has met something that c does not hold.
func (c *Cache[T]) Overflow() {
	if !c.megamorphic.Load() {
		c.megamorphic.Store(true)
	}
}

// Megamorphic reports whether the site has met more than its Cases.
func (c *Cache[T]) Megamorphic() bool { return c.megamorphic.Load() }

// Total returns how often the site has run, up to a limit.
func (c *Cache[T]) Total() uint32 { return c.total.Load() }

// Size returns the number of cases, plus 1 if c is megamorphic.
func (c *Cache[T]) Size() int {
	n := 0
	for e := c.first.Load(); e != nil; e = e.next.Load() {
		n++
	}
	if c.Megamorphic() {
		n++
	}
	return n
}

// First returns the first case that the site met, if it has run.
func (c *Cache[T]) First() (v T, ok bool) {
	if e := c.first.Load(); e != nil {
		return e.value, true
	}
	return v, false
}

// Cases returns what c holds, in the order that it was met.
func (c *Cache[T]) Cases() []Case[T] {
	var cases []Case[T]
	for e := c.first.Load(); e != nil; e = e.next.Load() {
		cases = append(cases, Case[T]{e.value, e.count.Load()})
	}
	return cases
}

// A Reason says which speculation of optimized code was wrong.
type Reason uint8

const (
	Unreached      Reason = iota // code that had never run was reached
	OperandType                  // an operand had a new type
	ResultType                   // a load or a call gave a new type
	Shape                        // a table had a new shape
	Metatable                    // a metatable or a metamethod came, went or changed
	CallTarget                   // a call went to a new function
	OtherClosure                 // a recursive call went to another closure of the same function
	OtherClass                   // an __index was not its own metatable, though it had the same shape
	Bounds                       // an index was outside what had been seen
	ItemType                     // an array was not all of one type
	ValueCount                   // a call or "..." gave a new number of values
	Domain                       // a value needed the general case, such as a zero divisor
	FieldStore                   // a store would have broken a field guard
	CoroutineState               // a coroutine could not be resumed or could not yield

	// The rest are no fault of the instruction at which they strike.

	Invalidated // a field guard or an immutable variable changed under the code
	Debugger    // a hook or the debug library needed interpreter frames
	Collector   // a finalizer ran or a weak table was cleared
	Caught      // an error unwound to an inlined pcall
	LoopExit    // the loop that the code was entered for has ended
	General     // an instruction must raise an error, or do something that rare
	ExactStep   // the interpreter must take the last steps before a pause
	Saved       // a coroutine was saved or forked
	Stress      // a forced deoptimization

	NumReasons
)

// IsSpeculation reports whether r is the failure of a guard.
func (r Reason) IsSpeculation() bool { return r < Invalidated }

func (r Reason) String() string {
	return [NumReasons]string{"unreached", "operand-type", "result-type", "shape", "metatable", "call-target",
		"other-closure", "other-class", "bounds", "item-type", "value-count", "domain", "field-store", "coroutine",
		"invalidated", "debugger", "collector", "caught", "loop-exit", "general", "exact-step", "saved", "stress"}[r]
}

// Reasons is a set of Reason.
type Reasons uint32

// Has reports whether r is in the set.
func (s Reasons) Has(r Reason) bool { return s>>r&1 != 0 }

func (s Reasons) String() string {
	var names []string
	for ; s != 0; s &= s - 1 {
		names = append(names, Reason(bits.TrailingZeros32(uint32(s))).String())
	}
	return strings.Join(names, ",")
}

// An Age measures how much a site has learnt. It grows whenever its feedback does.
type Age uint8

// Failures records every reason for which code has deoptimized at one site.
//
// A speculation is made from the site's feedback, so it is the same speculation for as long
// as the site has the same Age. The optimizer never repeats one that has failed.
// Feedback is finite, so recompilation ends.
type Failures struct {
	log atomic.Pointer[failureLog] // nil until the first
}

type failureLog struct {
	reasons atomic.Uint32
	ages    [Invalidated]atomic.Uint32 // the latest Age that failed, plus 1
}

// Record notes that the speculation made at the given age failed.
func (f *Failures) Record(r Reason, age Age) {
	if f.log.Load() == nil {
		f.log.CompareAndSwap(nil, new(failureLog))
	}
	log := f.log.Load()
	log.reasons.Or(1 << r)
	for {
		old := log.ages[r].Load()
		if old > uint32(age) || log.ages[r].CompareAndSwap(old, uint32(age)+1) {
			return
		}
	}
}

// Reasons returns all reasons recorded.
func (f *Failures) Reasons() Reasons {
	if log := f.log.Load(); log != nil {
		return Reasons(log.reasons.Load())
	}
	return 0
}

// FailedAt returns the reasons for which a speculation at the given age has failed already.
func (f *Failures) FailedAt(age Age) (failed Reasons) {
	log := f.log.Load()
	for r := 0; log != nil && r < len(log.ages); r++ {
		if log.ages[r].Load() > uint32(age) {
			failed |= 1 << r
		}
	}
	return failed
}
