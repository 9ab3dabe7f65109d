package arm64

import (
	"unsafe"

	a64 "github.com/twitchyliquid64/golang-asm/obj/arm64"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
)

// layout is never read. It is there to take offsets from.
var layout abi.Context

// The fields of the abi.Context, as operands.
var (
	contextFuel       = field(unsafe.Offsetof(layout.Fuel))
	contextStackLimit = field(unsafe.Offsetof(layout.StackLimit))
	contextTransfer   = field(unsafe.Offsetof(layout.Transfer))
	contextFreeNext   = field(unsafe.Offsetof(layout.Free) + unsafe.Offsetof(layout.Free.Next))
	contextFreeEnd    = field(unsafe.Offsetof(layout.Free) + unsafe.Offsetof(layout.Free.End))
	contextArg        = field(unsafe.Offsetof(layout.Args))
	contextCycles     = field(unsafe.Offsetof(layout.Cycles))
	contextSP         = field(unsafe.Offsetof(layout.SP))
	contextCallee     = field(unsafe.Offsetof(layout.Callee))
	contextCount      = field(unsafe.Offsetof(layout.Count))
	contextExit       = field(unsafe.Offsetof(layout.Exit))
	contextHelper     = field(unsafe.Offsetof(layout.Helper))
	contextResume     = field(unsafe.Offsetof(layout.Resume))
	contextTarget     = field(unsafe.Offsetof(layout.Target))
	contextRegisters  = field(unsafe.Offsetof(layout.Registers))
	contextGoPC       = field(unsafe.Offsetof(layout.Go) + unsafe.Offsetof(layout.Go.PC))

	stubReturn  = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Return))
	stubReceive = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Receive))
	stubCall    = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Call))
	stubHelper  = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Helper))
	stubPoll    = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Poll))
	stubDeopt   = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Deopt))
)

func field(offset uintptr) operand { return mem(context, int64(offset)) }

func (target) Stubs() (code []byte, offsets abi.Stubs, err error) {
	e := newEmitter(codegen.FrameLayout{})
	resume, callOut, returned := e.resumeStub()
	deliver, interpret := e.callStub(abi.ExitReturn), e.callStub(abi.ExitInterpret)
	call, operate, leaf := e.callStub(abi.ExitCall), e.callStub(abi.ExitOperate), e.callStub(abi.ExitLeaf)
	helper, poll, deopt := e.savingStub(abi.ExitHelper), e.savingStub(abi.ExitPoll), e.savingStub(abi.ExitDeopt)
	code, at, err := e.Finish()
	if err != nil {
		return nil, abi.Stubs{}, err
	}
	return code, abi.Stubs{
		Resume: uintptr(at[resume]), Return: uintptr(at[returned]), CallOut: uintptr(at[callOut]),
		Deliver: uintptr(at[deliver]), Receive: uintptr(at[deliver]), Interpret: uintptr(at[interpret]), Enter: uintptr(at[call]),
		Call: uintptr(at[call]), Operate: uintptr(at[operate]), Leaf: uintptr(at[leaf]),
		Helper: uintptr(at[helper]), Poll: uintptr(at[poll]), Deopt: uintptr(at[deopt]),
	}, nil
}

func (e *emitter) startStub() codegen.Label {
	l := e.NewLabel()
	e.AlignLoop()
	e.Bind(l)
	return l
}

// resumeStub emits Stubs.Resume, which the trampoline enters with R26 set. The
// call that it makes for ResumeCall is Stubs.CallOut, and is followed by Stubs.Return.
func (e *emitter) resumeStub() (resume, callOut, returned codegen.Label) {
	resume, callOut, returned = e.startStub(), e.NewLabel(), e.NewLabel()
	other, jump, registers := e.NewLabel(), e.NewLabel(), e.NewLabel()
	dispatch := func(r abi.Resume, when flag, to codegen.Label) {
		e.cmp(r0, imm(int64(r)))
		e.jumpIf(when, to)
	}

	e.Move(reg(sp), contextSP)
	e.Move(reg(fuel), contextFuel)
	e.Move(reg(r15), contextCount)
	e.Move(reg(r0), contextResume)
	dispatch(abi.ResumeReturn, notEqual, other)
	e.Move(reg(link), returnAddress)
	e.returnFromTransfer()

	e.Bind(other)
	dispatch(abi.ResumeRegisters, equal, registers)
	e.Move(reg(r16), contextCallee)
	dispatch(abi.ResumeJump, equal, jump)
	e.Bind(callOut)
	e.branchTo(a64.ABL, contextTarget)
	e.Bind(returned)
	e.Move(reg(link), stubReturn) // a Switch comes here without it
	e.storeResult()
	e.branchTo(a64.AB, stubReceive)

	e.Bind(jump)
	e.Move(reg(link), returnAddress)
	e.branchTo(a64.AB, contextTarget)

	e.Bind(registers)
	e.restoreRegisters(machine.Words | machine.Floats)
	e.Move(reg(link), returnAddress)
	e.ret()
	return resume, callOut, returned
}

func (e *emitter) callStub(why abi.Exit) codegen.Label {
	l := e.startStub()
	if why == abi.ExitCall {
		e.storingEntries()
	}
	e.Move(contextCallee, reg(r16))
	e.Move(contextCount, reg(r15))
	e.exit(why)
	return l
}

func (e *emitter) savingStub(why abi.Exit) codegen.Label {
	l := e.startStub()
	e.saveRegisters(machine.Words | machine.Floats)
	e.exit(why)
	return l
}

// exit makes a runtime call. It jumps into the frame of the trampoline, trampoline.Run,
// whose RSP and R29 were never changed.
func (e *emitter) exit(why abi.Exit) {
	e.Move(returnAddress, reg(link))
	e.Move(contextSP, reg(sp))
	e.Move(contextFuel, reg(fuel))
	e.Move(contextExit, imm(int64(why)))
	e.branchTo(a64.AB, contextGoPC)
}
