//go:build 386 || arm || mips || mipsle

package abi

// Values hold addresses in 64 bits, and layouts are shared with machine code. The
// compiler's complaint about this name tells whoever builds for 32 bits.
var _ = tychoNeedsA64BitTarget
