package amd64

import (
	"unsafe"

	"github.com/twitchyliquid64/golang-asm/obj"
	"github.com/twitchyliquid64/golang-asm/obj/x86"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/regalloc"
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
	contextGoSP       = field(unsafe.Offsetof(layout.Go) + unsafe.Offsetof(layout.Go.SP))
	contextGoFP       = field(unsafe.Offsetof(layout.Go) + unsafe.Offsetof(layout.Go.FP))
	contextGoPC       = field(unsafe.Offsetof(layout.Go) + unsafe.Offsetof(layout.Go.PC))

	stubReturn  = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Return))
	stubReceive = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Receive))
	stubCall    = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Call))
	stubHelper  = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Helper))
	stubPoll    = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Poll))
	stubDeopt   = field(unsafe.Offsetof(layout.Stubs) + unsafe.Offsetof(layout.Stubs.Deopt))
)

func field(offset uintptr) operand { return mem(context, int64(offset)) }

func contextRegister(r regalloc.Reg) operand {
	return field(unsafe.Offsetof(layout.Registers) + 8*uintptr(r))
}

func (target) Stubs() (code []byte, offsets abi.Stubs, err error) {
	e := newEmitter(codegen.FrameLayout{})
	return e.stubs(e.Finish)
}

// stubs emits all stubs, and has finish assemble them.
func (e *emitter) stubs(finish func() ([]byte, []int32, error)) (code []byte, offsets abi.Stubs, err error) {
	resume, callOut, returned := e.resumeStub()
	deliver, interpret := e.callStub(abi.ExitReturn), e.callStub(abi.ExitInterpret)
	call, operate, leaf := e.callStub(abi.ExitCall), e.callStub(abi.ExitOperate), e.callStub(abi.ExitLeaf)
	helper, poll, deopt := e.savingStub(abi.ExitHelper), e.savingStub(abi.ExitPoll), e.savingStub(abi.ExitDeopt)
	code, at, err := finish()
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

// resumeStub emits Stubs.Resume, which the trampoline enters with R15 set. The
// call that it makes for ResumeCall is Stubs.CallOut, and is followed by Stubs.Return.
func (e *emitter) resumeStub() (resume, callOut, returned codegen.Label) {
	resume, callOut, returned = e.startStub(), e.NewLabel(), e.NewLabel()
	other, jump, registers := e.NewLabel(), e.NewLabel(), e.NewLabel()
	dispatch := func(r abi.Resume, when flag, to codegen.Label) {
		e.op(x86.ACMPQ, contextResume, imm(int64(r)))
		e.jumpIf(when, to)
	}

	// RSP goes straight to the return address, which must never lie below it.
	e.Move(reg(rax), contextSP)
	e.op(x86.ALEAQ, mem(rax, -8), reg(rsp))
	e.Move(reg(fuel), contextFuel)
	e.Move(reg(rdx), contextCount)
	dispatch(abi.ResumeReturn, notEqual, other)
	e.returnFromTransfer()

	e.Bind(other)
	dispatch(abi.ResumeRegisters, equal, registers)
	e.Move(reg(rax), contextCallee)
	dispatch(abi.ResumeJump, equal, jump)
	e.Bind(callOut)
	e.op(x86.AADDQ, imm(8), reg(rsp)) // there is no return address yet
	e.op(obj.ACALL, operand{}, contextTarget)
	e.Bind(returned)
	e.op(x86.APUSHQ, stubReturn, operand{})
	e.storeResult()
	e.op(obj.AJMP, operand{}, stubReceive)

	e.Bind(jump)
	e.op(obj.AJMP, operand{}, contextTarget)

	e.Bind(registers)
	e.restoreRegisters(machine.Words | machine.Floats)
	e.Add(obj.ARET)
	return resume, callOut, returned
}

func (e *emitter) callStub(why abi.Exit) codegen.Label {
	l := e.startStub()
	if why == abi.ExitCall {
		e.storingEntries()
	}
	e.Move(contextCallee, reg(rax))
	e.Move(contextCount, reg(rdx))
	e.exit(why)
	return l
}

func (e *emitter) savingStub(why abi.Exit) codegen.Label {
	l := e.startStub()
	e.saveRegisters(machine.Words | machine.Floats)
	e.exit(why)
	return l
}

// exit makes a runtime call. It jumps into the frame of the trampoline, trampoline.Run.
func (e *emitter) exit(why abi.Exit) {
	// SP is above the return address. RSP stays on it until it leaves this stack.
	e.op(x86.ALEAQ, mem(rsp, 8), reg(rax))
	e.Move(contextSP, reg(rax))
	e.Move(contextFuel, reg(fuel))
	e.Move(contextExit, imm(int64(why)))
	e.Move(reg(rbp), contextGoFP)
	e.Move(reg(rsp), contextGoSP)
	e.op(obj.AJMP, operand{}, contextGoPC)
}
