package vm

import (
	"errors"
	"math"
	"strconv"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// This file has what Lua 5.5 does differently. What machine code needs to know of it is in the
// bytecode. The rest is on paths that every tier leaves to Go: errors, chains of __call, the text of a float.

// Is55 reports whether the State runs Lua 5.5.
func (s *State) Is55() bool { return s.Engine.Version == bytecode.Lua55 }

// maxCallChain55 is how many objects a chain of __call may have.
const maxCallChain55 = 15

// AppendNumber55 is AppendNumber for Lua 5.5.
func AppendNumber55(dst []byte, v Value) []byte {
	if v.Tag == object.TagFloat {
		return number.Append55(dst, v.Float())
	}
	return AppendNumber(dst, v)
}

var countKey, noErrorObject = object.Static("n"), object.Static("<no error object>")

// replaceNilError must come between any message handler and the catcher.
func (s *State) replaceNilError() {
	if s.thrown.IsNil() && s.fatal == nil && s.Is55() {
		s.thrown = noErrorObject.Value()
	}
}

// varArgAt performs a GetVarArg.
func varArgAt(args []Value, key Value) Value {
	switch key = object.Normalize(key); {
	case key.Tag == object.TagInt && key.Bits-1 < uint64(len(args)):
		return args[key.Bits-1]
	case key.Tag == object.TagString && key.Str().Equal(countKey):
		return object.Int(int64(len(args)))
	}
	return object.Nil
}

// varArgTable returns the vararg table that the frame of t at level does without.
func (s *State) varArgTable(t *object.Thread, level int) Value {
	args := s.VarArgs(t, level)
	table := s.NewTable(len(args), 1)
	s.SetList(table, 1, args)
	s.SetString(table, countKey, object.Int(int64(len(args))), object.Literal)
	return table.Value()
}

// Unpacker is what LoadUnpacker loads.
var Unpacker = newHidden(&Builtin{Name: "vararg.unpack"})

func unpackVarArgs(s *State) Results {
	// The debug library can replace the table, or find this function in a register.
	t, n := s.Arg(1), object.Nil
	if t.Tag == object.TagTable {
		n = s.RawGet(t, countKey.Value())
	}
	if n.Tag != object.TagInt || n.Bits > math.MaxInt32/2 || s.Arg(2).Tag != object.TagInt {
		return s.Throw(s.runtimeError("vararg table has no proper 'n'"))
	}
	count := int(min(n.Bits, s.Arg(2).Bits))
	if count >= MaxValues {
		return s.Throw(s.runtimeError("stack overflow"))
	}
	s.Spend(int64(count) / 64)
	for i := range count {
		v := s.RawGet(t, object.Int(int64(i)+1))
		s.Results(count)[i] = v
	}
	return Results(count)
}

// DefinesGlobal reports whether f reads a global only to check that it is not defined yet.
func (f *Activation) DefinesGlobal() bool {
	return !f.Proto.IsBuiltin && int(f.PC)+1 < len(f.Proto.Source.Code) && f.Proto.Source.Code[f.PC+1].Op == bytecode.Undefined
}

// ExtraArgs returns how many arguments of the frame of t at level are objects whose __call led to it.
func (s *State) ExtraArgs(t *object.Thread, level int) int {
	if f, ok := s.FrameAt(t, level); ok && !f.IsTailCall() {
		return f.countTop()
	}
	return 0
}

// appendLine appends a line for the position in a message.
func appendLine(text []byte, p *bytecode.Proto, line int) []byte {
	if line < 0 && p.Version == bytecode.Lua55 {
		return append(text, '?')
	}
	return strconv.AppendInt(text, int64(line), 10)
}

// closeArgs returns the number of arguments for a __close, of which the second is the error.
func (s *State) closeArgs(err Value) int {
	if err.IsNil() && s.Is55() {
		return 1
	}
	return 2
}

func (s *State) callClose(v, err Value) {
	s.Call(s.closeHandler(v), []Value{v, err}[:s.closeArgs(err)]...)
}

// A coroutine that closes itself has to get past every pcall and Go function on its stack, as a limit
// does. So it unwinds by a fatal error, which ends at the bottom of that stack. The values that it has
// to close wait in a table in its Error, and are closed from there.
var errClosesItself = errors.New("the coroutine has closed itself")

// CloseRunning closes the running coroutine, which is not the main one. It does not return.
func (s *State) CloseRunning() {
	s.checkLimits()
	t := s.thread
	s.Deoptimize(t, math.MaxInt, feedback.Debugger) // some may not have been allocated
	pending := s.closingAbove(t, Activation{})
	list := s.NewTable(len(pending), 0)
	s.SetList(list, 1, pending)
	s.Barrier(&t.Header)
	t.Error = list.Value()
	s.setFatal(errClosesItself)
	s.routed = true
	panic(raised{})
}

// stopClosing ends the fatal error of CloseRunning, and returns the values to close.
func (s *State) stopClosing() (pending []Value) {
	for _, v := range s.Pairs(s.thread.Error.Table()) {
		pending = append(pending, v)
	}
	s.fatal, s.failure, s.thread.Error = nil, nil, object.Nil
	return pending
}

// finishClosing is failThread for a coroutine that has closed itself.
func (s *State) finishClosing() action {
	s.Ctx.SP, s.searched = s.thread.Top, 0
	s.leaveNative()
	if err, failed := s.closeAll(s.stopClosing(), object.Nil, false); failed || s.fatal != nil {
		s.thrown = err
		return s.failThread()
	}
	return s.leaveThread(object.Finished, 0)
}
