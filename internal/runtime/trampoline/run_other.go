//go:build !amd64 && !arm64

package trampoline

import "github.com/tycho-lua/tycho/internal/runtime/abi"

// Supported says whether Run can enter machine code on this CPU.
const Supported = false

// Run calls handle once. With no machine code to resume, that call does all the work.
func Run(ctx *abi.Context, handle Handler) { runtimeCall(ctx, handle) }
