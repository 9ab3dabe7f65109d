//go:build !amd64 && !arm64

package trampoline

import "github.com/tycho-lua/tycho/internal/runtime/abi"

// Run calls handle once. With no machine code to resume, that call does all the work.
func Run(ctx *abi.Context, handle Handler, _ *Held, _ bool) { runtimeCall(ctx, handle) }
