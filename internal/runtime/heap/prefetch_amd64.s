#include "textflag.h"

// func Prefetch(addrs []uintptr)
TEXT ·Prefetch(SB), NOSPLIT, $0-24
	MOVQ addrs_base+0(FP), SI
	MOVQ addrs_len+8(FP), CX
	JMP  test

next:
	MOVQ       (SI), AX
	ADDQ       $8, SI
	PREFETCHT0 (AX)

test:
	SUBQ $1, CX
	JGE  next
	RET
