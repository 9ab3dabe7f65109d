package trampoline

import "github.com/tycho-lua/tycho/internal/runtime/abi"

// Run is the trampoline. It calls handle and resumes machine code, in turns, until handle
// sets ctx.Resume to ResumeHost. Its arguments keep ctx alive; the caller must keep the
// code and the Lua stack alive.
//
// If ready is set, ctx.Resume says how to begin, and handle is not called first.
//
//go:noescape
func Run(ctx *abi.Context, handle Handler, held *Held, ready bool)
