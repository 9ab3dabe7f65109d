package deopt

import (
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Deoptimization replaces one machine frame with an interpreter frame for each function
// that was running in it, inlined ones included. The stack map says where each value
// is. If a guard fails in square, which was inlined into f:
//
//	the machine frame      its stack map                    the new frames
//	rsi = 4, rbp = 0.5     square pc 0: r0 = (rsi, rbp)     square, about to run pc 0
//	[sp+8] = 7             f pc 2:      r0 = object 1       f, waiting for its call at pc 2,
//	                       object 1:    {size = [sp+8]}     with a new table {size = 7}
//
// Virtual objects are allocated first, as any frame may refer to them. Then all frames
// are read, innermost first, and last they are pushed, outermost first. Allocation
// never collects, so the values need no roots while they are held in Go.

// Rebuild is for the engine. It pushes on t the interpreter frames that an
// optimized frame stands for, and returns its open values and the number of
// virtual objects that it had to make. It reads everything before it pushes, so
// the new frames may overwrite the old.
func Rebuild(s *vm.State, t *object.Thread, frame stackmap.Reader) (open []object.Value, materialized int) {
	r := rebuilder{state: s, reader: frame}
	state := frame.Safepoint.State
	r.materialize(state.Objects)

	if state.Open != nil {
		switch open = r.values(state.Open.Values); state.Open.Tail {
		case stackmap.TransferTail:
			first := len(open) - 2
			if n := int(open[first+1].Int()); n == 0 {
				open = open[:first]
			} else {
				open = append(open[:first+1], s.Results(n)[1:]...)
			}
		case stackmap.VarArgTail:
			open = append(open, frame.StackVarArgs()...)
		}
	}
	r.push(t, state.Frame)
	return open, len(r.made)
}

// push reads f, and then pushes the frames that it is in and f itself. A fork comes here for
// each of its coroutines, so a frame of the usual size takes no allocation.
func (r *rebuilder) push(t *object.Thread, f *stackmap.VirtualFrame) {
	values := r.appendValues(make([]object.Value, 0, 24), f.Values)
	registers := values[stackmap.FirstRegisterValue:]
	live := f.Registers()
	varArgs := registers[live.Len():]
	if f.StackVarArgs {
		// These are in the machine frame, which the first push overwrites.
		varArgs = slices.Clone(r.reader.StackVarArgs())
	}
	if f.Parent != nil {
		r.push(t, f.Parent)
	}
	r.state.PushFrame(t, vm.NewFrame{
		Closure: values[stackmap.ClosureValue].Closure(), PC: f.PC,
		Tail:     values[stackmap.CountValue].Bits&abi.TailCall != 0,
		Replaced: uint16(values[stackmap.CountValue].Bits >> abi.ReplacedShift),
		Live:     live, Registers: registers, VarArgs: varArgs,
	})
}

type rebuilder struct {
	state  *vm.State
	reader stackmap.Reader
	made   map[stackmap.ObjectID]object.Value
}

func (r *rebuilder) values(list stackmap.Values) []object.Value {
	return r.appendValues(make([]object.Value, 0, list.Len()), list)
}

func (r *rebuilder) appendValues(values []object.Value, list stackmap.Values) []object.Value {
	for i := range list.Len() {
		v := r.reader.Resolve(list, i)
		if v.Tag == stackmap.TagVirtual {
			v = r.made[stackmap.ObjectID(v.Bits)]
		}
		values = append(values, v)
	}
	return values
}

// materialize allocates all virtual objects and only then fills them, so that
// shared and cyclic ones keep their identity.
func (r *rebuilder) materialize(objects []*stackmap.Object) {
	if len(objects) == 0 {
		return
	}
	s := r.state
	r.made = make(map[stackmap.ObjectID]object.Value, len(objects))
	for _, o := range objects {
		switch o.Kind {
		case stackmap.VirtualTable:
			slots := len(o.Shape.Fields)
			r.made[o.ID] = s.NewTable(o.Values.Len()-1-slots, slots).Value()
		case stackmap.VirtualClosure:
			r.made[o.ID] = s.NewClosure(o.Proto, o.Values.Len()).Value()
		case stackmap.VirtualBox:
			r.made[o.ID] = s.NewBox(object.Nil).Ref()
		case stackmap.VirtualOrphan:
			values := r.values(o.Values)
			if r.made[o.ID] = values[stackmap.OrphanMade]; r.made[o.ID].IsNil() {
				class := heap.At[object.Class](uintptr(values[stackmap.CopyClass].Bits))
				r.made[o.ID] = withParts(s.NewOrphan(class), class, values)
			}
		case stackmap.VirtualCopy:
			values := r.values(o.Values)
			class := heap.At[object.Class](uintptr(values[stackmap.CopyClass].Bits))
			u := s.NewCopy(class.Copy)
			u.Companion, r.made[o.ID] = uintptr(values[stackmap.CopyZone].Bits), withParts(u, class, values)
		// A view refers to no virtual object, so it can be made whole at once.
		case stackmap.VirtualView:
			values := r.values(o.Values)
			word := func(i int) uintptr { return uintptr(values[i].Bits) }
			r.made[o.ID] = s.MaterializeView(object.VirtualView{
				Class: word(stackmap.ViewClass), Addr: word(stackmap.ViewAddr), Owner: word(stackmap.ViewOwner),
				BaseClass: word(stackmap.ViewBaseClass), BaseAddr: word(stackmap.ViewBaseAddr), Index: word(stackmap.ViewIndex),
			}).Value()
		case stackmap.VirtualText:
			values := r.values(o.Values)
			r.made[o.ID] = s.NewStringBytes(heap.Slice[byte](uintptr(values[stackmap.TextData].Bits), int(values[stackmap.TextLen].Bits)))
		}
	}
	for _, o := range objects {
		made, values := r.made[o.ID], r.values(o.Values)
		switch o.Kind {
		case stackmap.VirtualTable:
			s.SetList(made.Table(), 1, values[1+len(o.Shape.Fields):])
			made.Table().Meta = uintptr(values[0].Bits)
		case stackmap.VirtualClosure:
			for i, box := range values {
				made.Closure().SetBox(i, box.Box())
			}
		case stackmap.VirtualBox:
			made.Box().Value = values[0]
		}
	}
	// Slots come last, as their guards look at the lengths of the tables in them.
	for _, o := range objects {
		if o.Kind == stackmap.VirtualTable {
			s.Fill(r.made[o.ID].Table(), o.Shape, r.values(o.Values)[1:1+len(o.Shape.Fields)])
		}
	}
}

// withParts gives the new view u the value of a virtual copy or orphan.
func withParts(u *object.Userdata, c *object.Class, values []object.Value) object.Value {
	for i, part := range c.Copy.Parts {
		part.Write(u.Pointer(), values[stackmap.FirstCopyPart+i].Bits)
	}
	return u.Value()
}
