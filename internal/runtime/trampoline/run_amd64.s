#include "go_asm.h"
#include "funcdata.h"
#include "textflag.h"

// Machine code keeps the context in R15 and may change any other register. That is
// allowed in an ABI0 function: R14 and X15 are restored on the way to Go code, and
// signal handlers find the goroutine in thread-local storage.

// func Run(ctx *abi.Context, handle Handler)
TEXT ·Run(SB), 0, $16-16
	NO_LOCAL_POINTERS
	MOVQ	ctx+0(FP), R15
	CALL	markContinuation<>(SB)

	// Exit stubs jump here, with SP and BP restored.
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

	// The stack may have moved, and an inner Run may have left its own pointers.
	MOVQ	SP, const_offsetGoSP(R15)
	MOVQ	BP, const_offsetGoFP(R15)
	MOVQ	const_offsetResumeStub(R15), AX
	JMP	AX

done:
	RET

// markContinuation stores its return address, which is the same for every Run.
TEXT markContinuation<>(SB), NOSPLIT|NOFRAME, $0-0
	MOVQ	0(SP), AX
	MOVQ	AX, const_offsetGoPC(R15)
	RET
