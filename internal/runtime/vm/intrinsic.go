package vm

// An Intrinsic names code that the optimizer has for a builtin, and that
// does the usual cases in place of the call. jit/internal/build has one for each.
type Intrinsic uint8

const (
	NoIntrinsic Intrinsic = iota

	IntrinsicPcall
	IntrinsicXpcall
	IntrinsicError

	IntrinsicCoroutineResume
	IntrinsicCoroutineWrapped
	IntrinsicCoroutineYield
	IntrinsicCoroutineBottom // the first frame of a coroutine, which nothing calls
	IntrinsicCoroutineStatus

	IntrinsicAssert
	IntrinsicSelect
	IntrinsicType
	IntrinsicToString
	IntrinsicToNumber
	IntrinsicIpairs
	IntrinsicPairs
	IntrinsicSetMetatable
	IntrinsicGetMetatable
	IntrinsicRawGet
	IntrinsicRawEqual
	IntrinsicNext
	IntrinsicNextItem // the iterator of ipairs, where a script calls it itself
	IntrinsicRawLen

	IntrinsicTableInsert
	IntrinsicTableRemove
	IntrinsicTableUnpack

	IntrinsicStringLen
	IntrinsicStringByte
	IntrinsicStringSub
	IntrinsicStringChar

	IntrinsicMathFloor
	IntrinsicMathCeil
	IntrinsicMathAbs
	IntrinsicMathMin
	IntrinsicMathMax
	IntrinsicMathToInteger
	IntrinsicMathType
	IntrinsicMathSqrt
	IntrinsicMathRandom
	IntrinsicMathModf
	IntrinsicMathFmod
	IntrinsicMathPow
	IntrinsicMathAtan
	IntrinsicMathDeg
	IntrinsicMathRad
	IntrinsicMathTan
	IntrinsicMathAsin
	IntrinsicMathAcos
	IntrinsicMathSin
	IntrinsicMathCos
	IntrinsicMathExp
	IntrinsicMathLog

	IntrinsicStringFind
	IntrinsicStringMatch
	IntrinsicStringGsub
	IntrinsicStringFormat
	IntrinsicStringGmatch
	IntrinsicNextMatch // the iterator of string.gmatch
	IntrinsicNextCode  // those of utf8.codes
	IntrinsicHeapSize  // what reports it

	IntrinsicPairs55 // with a fourth result

	// These are for the library of Lua 5.1.
	IntrinsicIpairs51
	IntrinsicMathModf51
	IntrinsicMathAtan51
	IntrinsicMathAtan2
	IntrinsicBitToBit
	IntrinsicBitNot
	IntrinsicBitAnd
	IntrinsicBitOr
	IntrinsicBitXor
	IntrinsicBitLShift
	IntrinsicBitRShift
	IntrinsicBitARShift
	IntrinsicBitRol
	IntrinsicBitRor
	IntrinsicBitSwap

	NumIntrinsics
)

// WithIntrinsic links b to an intrinsic, and returns b. It must be called before any
// State can see b.
func (b *Builtin) WithIntrinsic(id Intrinsic) *Builtin {
	b.Intrinsic = id
	return b
}
