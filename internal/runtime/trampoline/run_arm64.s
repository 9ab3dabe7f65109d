#include "go_asm.h"
#include "funcdata.h"
#include "textflag.h"

// Machine code keeps the context in R26 and its own stack pointer in R24. It leaves
// RSP, R29 and the goroutine in R28 as they are here, so Context.Go needs no more than
// the PC. Go's conventions let it change any other register but R18.

// func Run(ctx *abi.Context, handle Handler)
TEXT ·Run(SB), 0, $16-16
	NO_LOCAL_POINTERS
	MOVD	ctx+0(FP), R26
	ADR	continuation, R16
	MOVD	R16, const_offsetGoPC(R26)

	// Exit stubs jump here.
continuation:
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
	MOVD	const_offsetResumeStub(R26), R16
	JMP	(R16)

done:
	RET
