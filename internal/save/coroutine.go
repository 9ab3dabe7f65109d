package save

import (
	"math"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Coroutines, in both directions.

func (w *writer) hook(t *object.Thread) {
	if w.byte(t.HookMask); t.HookMask != 0 {
		w.count(int(max(t.HookPeriod, 0)))
		w.count(int(max(t.HookCount, 0)))
		w.value(t.Hook)
	}
}

func (w *writer) coroutineBody(t *object.Thread) {
	w.value(t.Failure())
	w.hook(t)
	w.frames = w.s.AppendFrames(w.frames[:0], t)
	w.count(len(w.frames))
	for i := range w.frames {
		f := &w.frames[i]
		if f.Kind == vm.FrameBuiltin && t.Status == object.Failed && !w.recipes.has(f.Function.Closure()) {
			f.Kind = vm.FrameHost // it is only a line of a traceback
		}
		w.byte(byte(f.Kind))
		if w.flag(f.Tail); w.s.Lua51 || w.s.Is55() {
			w.count(f.Count(w.s.State))
		}
		if f.Kind.HasFunction() {
			w.value(f.Function)
		}
		if f.Kind.IsLua() {
			w.count(int(f.PC))
		} else {
			w.count(int(f.State))
		}
		if w.values(f.Args()); f.Kind.IsLua() {
			w.registers(f)
		}
	}
}

func (w *writer) registers(f *vm.SavedFrame) {
	live, registers := f.Live(), f.Registers()
	w.count(live.Len())
	for r := range live.All() {
		w.byte(r)
		v := registers[r]
		if v.Tag == object.TagInt && object.Cursor(v.Int()) >= object.SlotCursor && isCursor(f, r) && registers[r-3].Tag == object.TagTable {
			w.byte(tagCursor)
			w.count(w.s.KeysBefore(registers[r-3].Table(), object.Cursor(v.Int())))
		} else {
			w.value(v)
		}
	}
}

// isCursor reports whether r has the cursor of a generic for, whose table is three registers before it.
func isCursor(f *vm.SavedFrame, r bytecode.Reg) bool {
	variables := f.Function.Closure().Proto().Source.Variables
	for i := range variables {
		if v := &variables[i]; v.Kind == bytecode.LoopCursor && v.Reg == r && v.InScope(f.PC) {
			return r >= 3
		}
	}
	return false
}

func (r *reader) hook(t *object.Thread) {
	if mask := r.byte(); mask != 0 {
		r.needDebug("a hook")
		t.HookMask, t.HookPeriod, t.HookCount = mask, int32(r.small()), int32(r.small())
		t.Hook = r.value()
	}
}

func (r *reader) coroutineBody(t *object.Thread) {
	r.threads = append(r.threads, t)
	if t.Error = r.value(); t.Status != object.Failed && !t.Error.IsNil() {
		malformed("a coroutine has an error, and has not failed")
	}
	r.hook(t)
	for range r.length() {
		f := vm.SavedFrame{Kind: vm.FrameKind(r.byte()), Tail: r.flag()}
		if r.s.Lua51 || r.s.Is55() {
			f.Replaced = uint16(r.upTo(math.MaxUint16))
		}
		if f.Kind.HasFunction() {
			f.Function = r.value()
		}
		if f.Kind.IsLua() {
			f.PC = bytecode.PC(r.small())
		} else {
			f.State = int32(r.small())
		}
		n := r.length()
		r.reserve(int64(n) * object.ValueSize)
		check(r.s.RestoreFrame(t, &f, n))
		for i := range n {
			f.Args()[i] = r.value()
		}
		if f.Kind.IsLua() {
			r.registers(f.Registers())
		}
	}
}

func (r *reader) registers(registers []Value) {
	for range r.length() {
		i := int(r.byte())
		if i >= len(registers) {
			malformed("a frame has a register that its function lacks")
		}
		if !r.take(tagCursor) {
			registers[i] = r.valueOrBox()
			continue
		}
		// The head of a table has settled which of its keys get slots.
		if i < 3 || registers[i-3].Tag != object.TagTable {
			malformed("a traversal has no table")
		}
		registers[i] = object.Int(int64(r.s.KeyCursor(registers[i-3].Table(), r.small())))
	}
}
