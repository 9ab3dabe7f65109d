package interp

import (
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/ir"
	"github.com/tycho-lua/tycho/jit/internal/opt"
)

// A handlerID is an index in the dispatch table. The opcodes come first, and then the intrinsics.
type handlerID uint16

const firstIntrinsic handlerID = 256

// These handlers are parts that several instructions share.
const (
	slowPath handlerID = firstIntrinsic + 256 + iota
	remember
	callOther
	callObject
	callBuiltin
	callPrepared
	returnPrepared
	receive
	getComputed
	setComputed
	getInherited
	callOperator
	switchPrepared
	receiveBuiltin

	// Go and optimized code come in by these, which are the abi.Stubs of the same names.
	runEntry
	enterEntry
	receiveEntry

	numHandlers
)

// fallback returns what stands in for id if it has no handler.
func (id handlerID) fallback() handlerID {
	if id >= firstIntrinsic {
		return callBuiltin
	}
	return slowPath
}

type handler struct {
	id    handlerID
	name  string
	build func(b *builder)
}

func forOp(op bytecode.Op, build func(b *builder)) handler {
	return handler{handlerID(op), op.String(), build}
}

func forIntrinsic(id vm.Intrinsic, name string, build func(b *builder, args arguments)) handler {
	return handler{firstIntrinsic + handlerID(id), name, func(b *builder) { b.intrinsic(build) }}
}

// handlers returns all handlers, with the busiest first, so that they share pages.
func handlers() []handler {
	return slices.Concat(variableHandlers(), branchHandlers(), fieldHandlers(), callHandlers(), indexHandlers(),
		loopHandlers(), constructorHandlers(), arithmeticHandlers(), stringHandlers(), intrinsicHandlers(),
		coroutineHandlers(), arithmeticHandlers51(), bitHandlers())
}

// fingerprint returns a hash of what the code of list assumes of this build.
func fingerprint(list []handler) (sum uint64) {
	mix := func(n int64) { sum = (sum ^ sum>>29 ^ uint64(n)) * 0x100000001b3 }
	for _, n := range layout {
		mix(n)
	}
	for _, h := range list {
		mix(int64(h.id))
	}
	return sum
}

const handlerAlignment = 32

// Generate returns the image of the interpreter for t: its fingerprint, the offset of each
// handler in 4 bytes, and their code.
func Generate(t codegen.Target) ([]byte, error) {
	list := handlers()
	image := binary.LittleEndian.AppendUint64(nil, fingerprint(list))
	image = append(image, make([]byte, 4*len(list))...)
	for i, h := range list {
		code, err := h.compile(t)
		if err != nil {
			return nil, err
		}
		image = append(image, make([]byte, -len(image)&(handlerAlignment-1))...)
		binary.LittleEndian.PutUint32(image[8+4*i:], uint32(len(image)))
		image = append(image, code...)
	}
	return image, nil
}

func (h handler) compile(t codegen.Target) ([]byte, error) {
	b := &builder{f: &ir.Func{Name: h.name, Kind: ir.Handler}}
	if h.id >= runEntry {
		b.f.Kind, b.f.IsCallee = ir.EntryHandler, h.id == enterEntry
	}
	b.block = b.f.NewBlock()
	b.failingTo(func() { b.goTo(slowPath) }, func() {
		if h.build(b); b.block != nil {
			panic(fmt.Sprintf("a path through the handler of %s does not end", h.name))
		}
	})
	// The other passes would share or move values across a SetPin.
	others := slices.DeleteFunc(opt.Passes(), func(pass string) bool { return pass == "phis" || pass == "deadcode" || pass == "blocks" })
	if err := opt.Run(b.f, opt.Options{Verify: true, Disabled: others}); err != nil {
		return nil, err
	}
	out, err := codegen.Compile(b.f, t, codegen.Options{Verify: true})
	if err != nil {
		return nil, err
	}
	return out.Code, nil
}
