#include "go_asm.h"
#include "funcdata.h"
#include "textflag.h"

// Above the link register, the frame has room for enter to spill its two arguments, and then the Registers.
TEXT ·stub(SB), NOSPLIT, $208-0
	NO_LOCAL_POINTERS
	STP	(R0, R1), 24(RSP)
	STP	(R2, R3), 40(RSP)
	STP	(R4, R5), 56(RSP)
	STP	(R6, R7), 72(RSP)
	MOVD	R8, 88(RSP)
	FSTPD	(F0, F1), 96(RSP)
	FSTPD	(F2, F3), 112(RSP)
	FSTPD	(F4, F5), 128(RSP)
	FSTPD	(F6, F7), 144(RSP)
	FSTPD	(F8, F9), 160(RSP)
	FSTPD	(F10, F11), 176(RSP)
	FSTPD	(F12, F13), 192(RSP)
	FMOVD	F14, 208(RSP)
	MOVD	R26, R0
	ADD	$24, RSP, R1
	MOVD	made_enter(R26), R26
	MOVD	(R26), R16
	CALL	(R16)
	LDP	24(RSP), (R0, R1)
	LDP	40(RSP), (R2, R3)
	LDP	56(RSP), (R4, R5)
	LDP	72(RSP), (R6, R7)
	MOVD	88(RSP), R8
	FLDPD	96(RSP), (F0, F1)
	FLDPD	112(RSP), (F2, F3)
	FLDPD	128(RSP), (F4, F5)
	FLDPD	144(RSP), (F6, F7)
	FLDPD	160(RSP), (F8, F9)
	FLDPD	176(RSP), (F10, F11)
	FLDPD	192(RSP), (F12, F13)
	FMOVD	208(RSP), F14
	RET

TEXT ·smallStub(SB), NOSPLIT, $208-0
	NO_LOCAL_POINTERS
	STP	(R0, R1), 24(RSP)
	STP	(R2, R3), 40(RSP)
	STP	(R4, R5), 56(RSP)
	FSTPD	(F0, F1), 96(RSP)
	FSTPD	(F2, F3), 112(RSP)
	MOVD	R26, R0
	ADD	$24, RSP, R1
	MOVD	made_enter(R26), R26
	MOVD	(R26), R16
	CALL	(R16)
	LDP	24(RSP), (R0, R1)
	MOVD	40(RSP), R2
	FLDPD	96(RSP), (F0, F1)
	FLDPD	112(RSP), (F2, F3)
	RET

// func stubAddresses() (full, small uintptr)
TEXT ·stubAddresses(SB), NOSPLIT, $0-16
	MOVD	$·stub(SB), R0
	MOVD	R0, full+0(FP)
	MOVD	$·smallStub(SB), R0
	MOVD	R0, small+8(FP)
	RET
