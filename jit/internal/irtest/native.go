package irtest

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/trampoline"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/execmem"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/opt"
)

// A setting is one way to compile a case.
type setting struct {
	optimize  bool
	registers int
}

var settings = [...]setting{{false, 0}, {true, 0}, {false, 4}, {true, 6}}

func (s setting) compile(f *ir.Func, target codegen.Target) (*codegen.Output, error) {
	if s.optimize {
		if err := opt.Run(f, opt.Options{}); err != nil {
			return nil, err
		}
	}
	return codegen.Compile(f, target, codegen.Options{MaxRegisters: s.registers, Verify: true})
}

// settingsFor returns all settings for a random program. The other cases choose their
// operands' places themselves, and the passes are checked on them without a back end.
func settingsFor(c testCase) []setting {
	if c.isRandom {
		return settings[:]
	}
	return settings[:1]
}

// Compile calls inspect with the code of every function of every case. It works on any machine.
func Compile(t *testing.T, target codegen.Target, inspect func(code []byte) error) {
	w := &world{memory: new(memory)}
	eachCase(t, func(c testCase) (err error) {
		w.reset(func(f *ir.Func) uintptr {
			out, failure := setting{}.compile(f, target)
			if failure == nil {
				failure = inspect(out.Code)
			}
			err = errors.Join(err, failure)
			return 1 << 40
		})
		c.build(w)
		return err
	})
}

// Conform runs every case as machine code of target, with and without the passes and
// with few registers, and fails t where it differs from the evaluator. It skips t if
// this machine cannot run the code.
func Conform(t *testing.T, target codegen.Target) {
	m := &machine{world: world{memory: new(memory)}, target: target}
	m.stubs, m.otherStack = mapStubs(t, target), addressOf(&m.other[7])&^15
	m.other[(m.otherStack-8-addressOf(&m.other))/8] = uint64(m.stubs.Return)
	eachCase(t, func(c testCase) error {
		for _, s := range settingsFor(c) {
			if err := m.check(c, s); err != nil {
				return fmt.Errorf("%+v: %w", s, err)
			}
		}
		return nil
	})
}

const (
	stackWords = 1 << 13
	poison     = 0xdead_beef_dead_beef
)

// A machine runs cases as machine code. It makes rare events common: the stack
// starts too small, and moves at every runtime call that allows it.
type machine struct {
	world
	target codegen.Target
	stacks [2][stackWords + 1]uint64
	other  [8]uint64 // the stack to which a Switch goes
	stack  []uint64  // the one in use; it ends at a multiple of 16
	moves  int
	room   uintptr // from the end of the stack to StackLimit

	compiled []compiled
	args     uint64
	started  bool
	err      error
}

type compiled struct {
	*codegen.Output
	region *execmem.Region
}

// mapCode keeps code mapped until t ends, and returns its address.
func mapCode(t *testing.T, code []byte) uintptr {
	region, err := execmem.Map(code)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(region.Free)
	return region.Addr()
}

// mapStubs maps the stubs of target. It skips t if this machine cannot run the code.
func mapStubs(t *testing.T, target codegen.Target) abi.Stubs {
	if err := target.Available(); err != nil {
		t.Skip(err)
	}
	code, stubs, err := codegen.Stubs(target)
	if err != nil {
		t.Fatal(err)
	}
	return stubs.At(mapCode(t, code))
}

// check builds c twice with the same addresses, as compiling changes its functions.
func (m *machine) check(c testCase, s setting) error {
	m.compiled, m.err = nil, nil
	defer func() {
		for _, c := range m.compiled {
			c.region.Free()
		}
	}()
	m.reset(func(f *ir.Func) uintptr { return m.compile(f, s) })
	if c.build(&m.world); m.err != nil {
		return m.err
	}
	// Nothing shares the context's atomic flags here, so it can be copied as bytes.
	bytes := unsafe.Slice((*byte)(unsafe.Pointer(m.memory)), unsafe.Sizeof(*m.memory))
	code, initial := m.code, slices.Clone(bytes)

	m.reset(func(*ir.Func) uintptr { return code[len(m.code)].addr })
	c.build(&m.world)
	check, err := expect(&m.world, c)
	if err != nil {
		return err
	}

	copy(bytes, initial)
	m.code, m.events, m.args, m.started = code, nil, c.args, false
	trampoline.Run(&m.context, m.handle, nil, false)
	runtime.KeepAlive(m)
	if m.err != nil {
		return m.err
	}
	return check(m.outcome())
}

func (m *machine) compile(f *ir.Func, s setting) uintptr {
	out, err := s.compile(f, m.target)
	var region *execmem.Region
	if err == nil {
		region, err = execmem.Map(out.Code)
	}
	if err != nil {
		m.err = err
		return 0
	}
	m.compiled = append(m.compiled, compiled{out, region})
	return region.Addr()
}

func (m *machine) top() uintptr { return addressOf(&m.stack[0]) + 8*uintptr(len(m.stack)) }

func (m *machine) word(addr uintptr) uint64 { return m.stack[(addr-addressOf(&m.stack[0]))/8] }

// moveStack copies the stack from the return address below SP up to the other
// buffer, in which all else is poison.
func (m *machine) moveStack() {
	var used []uint64
	if m.started {
		used = m.stack[len(m.stack)-int(m.top()-m.context.SP)/8-1:]
		if m.word(m.context.StackLimit-abi.RedZone-8) != poison {
			m.fail(errors.New("the code wrote below the red zone"))
		}
	}
	m.moves++
	next := &m.stacks[m.moves%2]
	m.stack = next[addressOf(next)%16/8:][:stackWords]
	for i := stackWords - int(m.room+abi.RedZone)/8 - 1; i < stackWords; i++ {
		m.stack[i] = poison
	}
	copy(m.stack[stackWords-len(used):], used)
	m.context.SP, m.context.StackLimit = m.top()-8*uintptr(max(len(used)-1, 0)), m.top()-m.room
}

func (m *machine) fail(err error) { m.err = errors.Join(m.err, err) }

func (m *machine) handle(ctx *abi.Context) {
	if !m.started {
		m.start()
		return
	}
	switch ctx.Exit {
	case abi.ExitHelper:
		m.helper(ctx.Helper)
		ctx.Resume = abi.ResumeRegisters
	case abi.ExitPoll:
		m.refuel("poll", m.states())
		m.moveStack()
		ctx.Resume = abi.ResumeRegisters
	case abi.ExitCall:
		m.handleCall()
	case abi.ExitDeopt:
		m.log("deopt", m.states()...)
		ctx.Resume = abi.ResumeHost
	case abi.ExitReturn:
		m.handleReturn()
	default:
		m.fail(fmt.Errorf("unexpected exit %d", ctx.Exit))
	}
	if m.err != nil {
		ctx.Resume = abi.ResumeHost
	}
}

func (m *machine) start() {
	ctx, main := &m.context, len(m.code)-1
	m.room = 16
	if m.code[main].f.Kind == ir.OSR {
		m.room = uintptr(m.compiled[main].FrameSize) + abi.ValueSize*uintptr(m.args)
	}
	m.moveStack()
	m.started = true
	ctx.Resume, ctx.Target, ctx.Callee, ctx.Count = abi.ResumeCall, m.code[main].addr, uintptr(main), m.args
}

func (m *machine) handleCall() {
	ctx := &m.context
	index := int(ctx.Callee & 0xff)
	switch {
	case index == goCallee:
		ctx.Resume, ctx.Count = abi.ResumeReturn, m.call("call", uint64(ctx.Callee), ctx.Count, m.states())
	case index >= len(m.code):
		m.fail(fmt.Errorf("a call of %#x, which is no callee", ctx.Callee))
	default:
		ctx.Resume, ctx.Target = abi.ResumeJump, m.code[index].addr
		need := uintptr(m.compiled[index].FrameSize)
		if f := m.code[index].f; f.IsVararg {
			need += abi.ValueSize * uintptr(max(int(uint32(ctx.Count))-f.Params, 0))
		}
		if ctx.Fuel < 1 {
			m.refuel("entry", m.states())
		} else if ctx.SP-need >= ctx.StackLimit {
			m.fail(errors.New("a prologue gave up, though there was fuel and stack"))
		} else {
			// Nothing is left over, so that a write below the frame shows.
			m.room = m.top() - ctx.SP + need
		}
	}
	m.moveStack()
}

func (m *machine) handleReturn() {
	ctx := &m.context
	if ctx.SP == m.otherStack {
		// The return address of the other stack was dead, and may have been overwritten.
		m.other[(m.otherStack-8-addressOf(&m.other))/8] = uint64(m.stubs.Return)
		ctx.SP = m.suspended
		ctx.Resume, ctx.Count = abi.ResumeReturn, m.call("switch", 0, ctx.Count, m.states())
		m.moveStack()
		return
	}
	if ctx.SP != m.top() {
		m.fail(fmt.Errorf("SP is off by %d after the return", int(ctx.SP-m.top())))
	}
	m.log("return", ctx.Count)
	ctx.Resume = abi.ResumeHost
}

// states walks the stack as a collector would.
func (m *machine) states() (words []uint64) {
	for sp := m.context.SP; ; {
		pc := uintptr(m.word(sp - 8))
		if pc == m.stubs.Return {
			return words
		}
		index, site := m.siteAt(pc)
		if site == nil || sp%16 != 0 || sp < m.context.StackLimit {
			m.fail(fmt.Errorf("return address %#x below SP %#x is no site, or SP is out of place", pc, sp))
			return words
		}
		out := m.compiled[index]
		words = appendState(words, site.Value.State, func(v *ir.Value) uint64 { return m.find(v, out.Output, site, sp) })
		size := uintptr(out.FrameSize)
		if m.code[index].f.IsVararg {
			size += abi.ValueSize * uintptr(m.word(sp))
		}
		sp += size
	}
}

func (m *machine) siteAt(pc uintptr) (index int, site *codegen.Safepoint) {
	for index, c := range m.compiled {
		if i := slices.IndexFunc(c.Safepoints, func(s codegen.Safepoint) bool { return c.region.Addr()+uintptr(s.Offset) == pc }); i >= 0 {
			return index, &c.Safepoints[i]
		}
	}
	return 0, nil
}

func (m *machine) find(v *ir.Value, out *codegen.Output, site *codegen.Safepoint, sp uintptr) uint64 {
	if v.IsConst() {
		return uint64(v.Aux)
	}
	for _, held := range site.Registers {
		if held.Value == v {
			return m.context.Registers[held.Register]
		}
	}
	offset, ok := out.Slot(v)
	if !ok {
		m.fail(fmt.Errorf("%v is nowhere at %s", v, site.Value.LongString()))
	}
	return m.word(sp + uintptr(offset))
}
