#include "go_asm.h"
#include "funcdata.h"
#include "textflag.h"

// Machine code keeps the context in R15 and may change any other register. That is
// allowed in an ABI0 function: R14 and X15 are restored on the way to Go code, and
// signal handlers find the goroutine in thread-local storage.

// The frame is where a callee spills its arguments: see goabi.Signature.IsPlain.
//
// func Run(ctx *abi.Context, handle Handler, held *Held, ready bool)
TEXT ·Run(SB), 0, $80-25
	NO_LOCAL_POINTERS
	MOVQ	ctx+0(FP), R15
	MOVBLZX	ready+24(FP), AX
	NEGQ	AX
	MOVQ	AX, const_offsetExit(R15) // no leaf, and negative if ready
	CALL	markContinuation<>(SB)

	// Exit stubs jump here, with SP and BP restored.
	MOVQ	const_offsetExit(R15), AX
	CMPQ	AX, $const_exitLeaf
	JEQ	leaf
	TESTQ	AX, AX
	JMI	resume

handler:
#ifdef const_directCall
	// The argument is in AX and may be spilled at 0(SP), DX is the closure, R14 the
	// goroutine, and X15 zero.
	MOVQ	R15, AX
	MOVQ	(TLS), R14
	XORPS	X15, X15
	MOVQ	handle+8(FP), DX
	MOVQ	0(DX), CX
	CALL	CX
#else
	MOVQ	R15, 0(SP)
	MOVQ	handle+8(FP), AX
	MOVQ	AX, 8(SP)
	CALL	·runtimeCall(SB)
#endif
	MOVQ	ctx+0(FP), R15
	CMPQ	const_offsetResume(R15), $const_resumeHost
	JEQ	done

resume:
	// The stack may have moved, and an inner Run may have left its own pointers.
	MOVQ	SP, const_offsetGoSP(R15)
	MOVQ	BP, const_offsetGoFP(R15)
	MOVQ	const_offsetResumeStub(R15), AX
	JMP	AX

done:
	RET

leaf:
	TESTQ	$const_directLeaf, const_offsetCount(R15)
	JEQ	handler
	MOVL	const_offsetTicked(R15), AX
	TESTL	AX, AX
	JNE	handler // the tick is the script's, not the function's
	MOVQ	held+16(FP), DI
	TESTQ	DI, DI
	JEQ	handler
	MOVBLZX	const_offsetBorrowedCount(R15), CX
	TESTL	CX, CX
	JEQ	call
	MOVB	$0, const_offsetBorrowedCount(R15)
	MOVB	$1, const_offsetBorrowedHeld(R15)

hold:
	MOVQ	(const_offsetBorrowedAddrs-8)(R15)(CX*8), AX
	MOVQ	AX, -8(DI)(CX*8)
	DECL	CX
	JNE	hold

call:
	MOVQ	(const_offsetInts+0)(R15), AX
	MOVQ	(const_offsetInts+8)(R15), BX
	MOVQ	(const_offsetInts+16)(R15), CX
	MOVQ	(const_offsetInts+24)(R15), DI
	MOVQ	(const_offsetInts+32)(R15), SI
	MOVQ	(const_offsetInts+40)(R15), R8
	MOVSD	(const_offsetFloats+0)(R15), X0
	MOVSD	(const_offsetFloats+8)(R15), X1
	MOVSD	(const_offsetFloats+16)(R15), X2
	MOVSD	(const_offsetFloats+24)(R15), X3
	MOVQ	(TLS), R14
	XORPS	X15, X15
	MOVQ	const_offsetGoFunc(R15), DX
	MOVQ	0(DX), R12
	CALL	R12
	MOVQ	ctx+0(FP), R15
	MOVQ	AX, (const_offsetInts+0)(R15)
	MOVQ	BX, (const_offsetInts+8)(R15)
	MOVQ	CX, (const_offsetInts+16)(R15)
	MOVSD	X0, (const_offsetFloats+0)(R15)
	MOVSD	X1, (const_offsetFloats+8)(R15)
	MOVSD	X2, (const_offsetFloats+16)(R15)
	MOVSD	X3, (const_offsetFloats+24)(R15)
	MOVQ	$const_resumeReturn, const_offsetResume(R15)
	MOVL	const_offsetTicked(R15), AX
	ORL	const_offsetAlerted(R15), AX
	JEQ	resume
	MOVQ	$const_exitAfterLeaf, const_offsetExit(R15)
	JMP	handler

// markContinuation stores its return address, which is the same for every Run.
TEXT markContinuation<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ	0(SP), AX
	MOVQ	AX, const_offsetGoPC(R15)
	RET
