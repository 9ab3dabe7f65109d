#include "go_asm.h"
#include "funcdata.h"
#include "textflag.h"

// Machine code keeps the context in R26 and its own stack pointer in R24. It leaves
// RSP, R29 and the goroutine in R28 as they are here, so Context.Go needs no more than
// the PC. Go's conventions let it change any other register but R18.

// The frame is where a callee spills its arguments: see goabi.Signature.IsPlain.
//
// func Run(ctx *abi.Context, handle Handler, held *Held, ready bool)
TEXT ·Run(SB), 0, $80-25
	NO_LOCAL_POINTERS
	MOVD	ctx+0(FP), R26
	ADR	continuation, R16
	MOVD	R16, const_offsetGoPC(R26)
	MOVD	ZR, const_offsetExit(R26) // no leaf
	MOVBU	ready+24(FP), R16
	CBNZ	R16, resume

	// Exit stubs jump here.
continuation:
	MOVD	const_offsetExit(R26), R16
	CMP	$const_exitLeaf, R16
	BEQ	leaf

handler:
#ifdef const_directCall
	// The argument is in R0 and may be spilled at 8(RSP), and R26 is the closure.
	MOVD	R26, R0
	MOVD	handle+8(FP), R26
	MOVD	(R26), R16
	CALL	(R16)
#else
	MOVD	R26, 8(RSP)
	MOVD	handle+8(FP), R16
	MOVD	R16, 16(RSP)
	CALL	·runtimeCall(SB)
#endif
	MOVD	ctx+0(FP), R26
	MOVD	const_offsetResume(R26), R16
	CMP	$const_resumeHost, R16
	BEQ	done

resume:
	MOVD	const_offsetResumeStub(R26), R16
	JMP	(R16)

done:
	RET

leaf:
	MOVD	const_offsetCount(R26), R16
	TST	$const_directLeaf, R16
	BEQ	handler
	MOVWU	const_offsetTicked(R26), R16
	CBNZ	R16, handler // the tick is the script's, not the function's
	MOVD	held+16(FP), R3
	CBZ	R3, handler
	MOVBU	const_offsetBorrowedCount(R26), R2
	CBZ	R2, call
	MOVB	ZR, const_offsetBorrowedCount(R26)
	MOVD	$1, R0
	MOVB	R0, const_offsetBorrowedHeld(R26)
	ADD	$const_offsetBorrowedAddrs, R26, R1

hold:
	MOVD.P	8(R1), R0
	MOVD.P	R0, 8(R3)
	SUB	$1, R2
	CBNZ	R2, hold

call:
	ADD	$const_offsetInts, R26, R16
	LDP	0(R16), (R0, R1)
	LDP	16(R16), (R2, R3)
	LDP	32(R16), (R4, R5)
	FLDPD	(const_offsetFloats-const_offsetInts)(R16), (F0, F1)
	FLDPD	(const_offsetFloats-const_offsetInts+16)(R16), (F2, F3)
	MOVD	const_offsetGoFunc(R26), R26
	MOVD	(R26), R16
	CALL	(R16)
	MOVD	ctx+0(FP), R26
	ADD	$const_offsetInts, R26, R16
	STP	(R0, R1), 0(R16)
	MOVD	R2, 16(R16)
	FSTPD	(F0, F1), (const_offsetFloats-const_offsetInts)(R16)
	FSTPD	(F2, F3), (const_offsetFloats-const_offsetInts+16)(R16)
	MOVD	$const_resumeReturn, R0
	MOVD	R0, const_offsetResume(R26)
	MOVWU	const_offsetTicked(R26), R0
	MOVWU	const_offsetAlerted(R26), R1
	ORR	R1, R0
	CBZ	R0, resume
	MOVD	$const_exitAfterLeaf, R0
	MOVD	R0, const_offsetExit(R26)
	JMP	handler
