//go:build !((amd64 || arm64) && (linux || windows || (darwin && !ios)))

package jit

// These targets have no back end, or no executable memory. The other files of the package are
// left out for them, and so the compiler and golang-asm are not linked.

import (
	"errors"
	"fmt"
	"runtime"

	"github.com/tycho-lua/tycho/internal/debugflags"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

func attach(_ *vm.Engine, opt Options, _ debugflags.Flags) func() Stats {
	var stats Stats
	if opt.Mode != Off {
		stats.Unavailable = fmt.Errorf("%w: machine code on %s/%s", errors.ErrUnsupported, runtime.GOOS, runtime.GOARCH)
	}
	return func() Stats { return stats }
}
