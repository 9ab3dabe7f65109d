package api

import (
	"fmt"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Limits bounds what a script may use. A zero field means the default.
type Limits struct {
	// Memory is the most bytes that a State may keep alive. The default is 256 MiB.
	Memory int64
	// Steps is the most work that one call from the host may do. A step is a loop
	// iteration or a call, and library functions charge in proportion to their work.
	// By default, rules, Prepare and Eval allow 100 million to a call whose context has no
	// deadline. A State or a Pool has no limit, and only the context ends a loop.
	Steps int64
}

// Unlimited lifts a limit.
const Unlimited = -1

// Causes of an [Error] that pcall cannot catch. The State stays usable.
var (
	ErrSteps  error = vm.ErrSteps
	ErrMemory error = vm.ErrMemory
)

// Errors in the use of a State. Test for them with errors.Is.
var (
	// ErrBusy is the error of a call into a State that is running, unless it passes
	// the context of the Go function that the script has called.
	ErrBusy error = host.ErrBusy
	// ErrClosed is the error of any use of a closed State or its handles.
	ErrClosed error = host.ErrClosed
	// ErrHandle is the error of a handle that is released, belongs to another
	// State, or has outlived a call of Pool.Do.
	ErrHandle error = host.ErrHandle
)

// An Error is a script's failure to compile, to run, or to give the value wanted.
// It refers to nothing in the State.
type Error struct {
	// Message is the text of the error. Most start with a position, as in "mod.lua:12: ".
	Message string
	// Source and Line are where the script was, or "" and 0 if that is unknown.
	Source string
	Line   int
	// Traceback lists the Lua functions that were running, or is empty.
	Traceback string
	// Value is a copy of the value given to error, as ffi.As[any] makes it but with
	// nil for each handle. It is nil if that fails, and for what pcall cannot catch.
	Value any
	// Cause is nil, a Go function's error, a *lang.Error, a context's error,
	// ErrSteps, ErrMemory, ErrHandle or a *Panic.
	Cause error
}

// Error returns the Message.
func (e *Error) Error() string { return e.Message }

// Unwrap returns the Cause.
func (e *Error) Unwrap() error { return e.Cause }

// A Panic is the Cause of an [Error] when a Go function that the script called panicked.
type Panic struct {
	Value any    // given to panic
	Stack []byte // of the goroutine, as debug.Stack gives it
}

// Error returns the panic's value as text.
func (p *Panic) Error() string { return fmt.Sprintf("panic: %v", p.Value) }

// Unwrap returns the Value if it is an error.
func (p *Panic) Unwrap() error {
	err, _ := p.Value.(error)
	return err
}
