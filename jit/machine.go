//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"runtime"
	"sync"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/jit/internal/amd64"
	"github.com/tycho-lua/tycho/jit/internal/arm64"
	"github.com/tycho-lua/tycho/jit/internal/build"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/execmem"
	"github.com/tycho-lua/tycho/jit/internal/interp"
	"github.com/tycho-lua/tycho/jit/internal/opt"
)

// A machine is the back end of this process and the code that all Engines share.
// That code is never freed.
type machine struct {
	target      codegen.Target
	stubs       abi.Stubs
	interpreter *interp.Interpreter
	routines    [build.NumRoutines]func() (uintptr, error)
}

var thisMachine = sync.OnceValues(func() (*machine, error) {
	m := &machine{target: amd64.Target()}
	if runtime.GOARCH == "arm64" {
		m.target = arm64.Target()
	}
	if err := m.target.Available(); err != nil {
		return nil, err
	}
	code, stubs, err := codegen.Stubs(m.target)
	if err != nil {
		return nil, err
	}
	// The stubs run only on the way to and from a function, which is mapped later.
	region, err := execmem.MapAhead(code)
	if err != nil {
		return nil, err
	}
	m.stubs = stubs.At(region.Addr())
	if m.interpreter, err = interp.Load(m.target); err != nil {
		return nil, err
	}
	for r := range build.NumRoutines {
		m.routines[r] = sync.OnceValues(func() (uintptr, error) { return m.compileRoutine(r) })
	}
	return m, nil
})

func (m *machine) routine(r build.Routine) (uintptr, error) { return m.routines[r]() }

func (m *machine) compileRoutine(r build.Routine) (uintptr, error) {
	f := r.Build()
	if err := opt.Run(f, opt.Options{}); err != nil {
		return 0, err
	}
	out, err := codegen.Compile(f, m.target, codegen.Options{})
	if err != nil {
		return 0, err
	}
	region, err := execmem.Map(out.Code)
	if err != nil {
		return 0, err
	}
	return region.Addr(), nil
}
