//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import (
	"testing"

	"github.com/tycho-lua/tycho/jit/internal/amd64"
	"github.com/tycho-lua/tycho/jit/internal/arm64"
	"github.com/tycho-lua/tycho/jit/internal/build"
	"github.com/tycho-lua/tycho/jit/internal/codegen"
	"github.com/tycho-lua/tycho/jit/internal/opt"
)

// Routines are the same in every process, which therefore does not verify them.
func TestRoutinesAreValid(t *testing.T) {
	for _, target := range []codegen.Target{amd64.Target(), arm64.Target()} {
		for r := range build.NumRoutines {
			f := r.Build()
			err := opt.Run(f, opt.Options{Verify: true})
			if err == nil {
				_, err = codegen.Compile(f, target, codegen.Options{Verify: true})
			}
			if err != nil {
				t.Error(err)
			}
		}
	}
}
