package trampoline

import "github.com/tycho-lua/tycho/internal/runtime/abi"

// Supported says whether Run can enter machine code on this CPU.
const Supported = true

// Run is the trampoline. It calls Handler and resumes machine code, in turns, until Handler
// sets ctx.Resume to ResumeHost. Its argument keeps ctx alive; the caller must keep the
// code and the Lua stack alive.
func Run(ctx *abi.Context)
