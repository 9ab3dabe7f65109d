package stdlib

import (
	"math/bits"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// bitLibrary is LuaJIT's, which scripts for Lua 5.1 use for want of bitwise operators. It works
// on 32 bits, and its results are signed.
var bitLibrary = newLibrary("bit",
	bitUnary("tobit", vm.IntrinsicBitToBit, func(x uint32) uint32 { return x }),
	bitUnary("bnot", vm.IntrinsicBitNot, func(x uint32) uint32 { return ^x }),
	bitUnary("bswap", vm.IntrinsicBitSwap, bits.ReverseBytes32),
	bitFold("band", vm.IntrinsicBitAnd, func(x, y uint32) uint32 { return x & y }),
	bitFold("bor", vm.IntrinsicBitOr, func(x, y uint32) uint32 { return x | y }),
	bitFold("bxor", vm.IntrinsicBitXor, func(x, y uint32) uint32 { return x ^ y }),
	bitShift("lshift", vm.IntrinsicBitLShift, func(x uint32, n int) uint32 { return x << n }),
	bitShift("rshift", vm.IntrinsicBitRShift, func(x uint32, n int) uint32 { return x >> n }),
	bitShift("arshift", vm.IntrinsicBitARShift, func(x uint32, n int) uint32 { return uint32(int32(x) >> n) }),
	bitShift("rol", vm.IntrinsicBitRol, bits.RotateLeft32),
	bitShift("ror", vm.IntrinsicBitRor, func(x uint32, n int) uint32 { return bits.RotateLeft32(x, -n) }),
	function("bit.tohex", bitToHex),
)

func checkBits(s *vm.State, i int) uint32 { return uint32(vm.ToBit(s.CheckNumber(i))) }

func bitFunction(name string, id vm.Intrinsic, f func(s *vm.State) uint32) member {
	return function("bit."+name, func(s *vm.State) vm.Results { return s.Return1(object.Int(int64(int32(f(s))))) }).withIntrinsic(id)
}

func bitUnary(name string, id vm.Intrinsic, f func(uint32) uint32) member {
	return bitFunction(name, id, func(s *vm.State) uint32 { return f(checkBits(s, 1)) })
}

func bitShift(name string, id vm.Intrinsic, f func(x uint32, n int) uint32) member {
	return bitFunction(name, id, func(s *vm.State) uint32 { return f(checkBits(s, 1), int(checkBits(s, 2)&31)) })
}

func bitFold(name string, id vm.Intrinsic, f func(x, y uint32) uint32) member {
	return bitFunction(name, id, func(s *vm.State) uint32 {
		x := checkBits(s, 1)
		for i := 1; i < s.NumArgs(); i++ {
			tick(s, i, itemsPerStep)
			x = f(x, checkBits(s, i+1))
		}
		return x
	})
}

// bitToHex gives as many low digits as its second argument says, in upper case if that is negative.
func bitToHex(s *vm.State) vm.Results {
	x, n, digits := checkBits(s, 1), int64(8), "0123456789abcdef"
	if !s.Arg(2).IsNil() {
		n = int64(int32(checkBits(s, 2)))
	}
	if n < 0 {
		n, digits = -n, "0123456789ABCDEF"
	}
	var text [8]byte
	for i := range text {
		text[i] = digits[x>>(28-4*i)&15]
	}
	return s.Return1(s.NewStringBytes(text[8-min(n, 8):]))
}
