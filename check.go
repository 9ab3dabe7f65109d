package tycho

import "io"

// Check reports the faults that prog is certain to have with the Globals and Preload of cfg,
// without running it: unknown fields and globals, calls with wrong arguments, comparisons
// that are never true, and conditions that always are. It follows Go types through fields,
// locals, loops, callbacks and the results of functions.
//
// The error joins an [*api.Error] for each fault, in the order of the source. The Cause of
// each is a [*lang.Error], which has the line, the column and the bare message:
//
//	mod.lua:7:12: main.Entity has no field "helth" (did you mean "health"?)
//	  if enemy.helth < 10 then
//	           ^
//
// Name a global that is set later, by [State.SetGlobal] or another script, in cfg.Globals.
// With the value nil, it may be anything.
func Check(prog *Program, cfg Config) error {
	checked, err := cfg.check()
	if err != nil {
		return err
	}
	return prog.inner().Check(checked)
}

// WriteAnnotations writes the Globals and Preload of cfg, with all the Go types that they
// lead to, as a definition file of lua-language-server. An editor that has it among a script's
// files completes and checks the host's names. The same cfg gives the same text.
//
// Each module becomes a type of its own name. The server takes a file for one module at most,
// so it knows what require returns only if Preload has just one.
func (e *Engine) WriteAnnotations(w io.Writer, cfg Config) error {
	return e.inner().WriteAnnotations(w, cfg.Globals, cfg.Preload)
}
