package vm

import (
	"math"
	"strings"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// The helpers of optimized code. Operands and results are in Context.Args, and a
// Lua value takes two: its payload and its tag. Those that can run out of memory
// then change nothing and yield 0, so that the interpreter can raise the error.
const (
	// HelperSet: table, key, value -> 1. A raw store of a valid key.
	HelperSet = abi.FirstRuntimeHelper + iota
	// HelperSetLiteral is HelperSet for a string key that is written in the source of a
	// proto, which is the last operand.
	HelperSetLiteral
	// HelperSetList: table, first key, count. The values are in the transfer area.
	HelperSetList
	// HelperGrowSlots: table -> 1.
	HelperGrowSlots
	// HelperGrowItems: table -> 1 if an append now takes only a store. It is object.Space.GrowItems.
	HelperGrowItems
	// HelperChargeWork: work, bytes to allocate -> 1 unless the interpreter should take over.
	HelperChargeWork
	// HelperTransfer: count. It makes the transfer area at least that large.
	HelperTransfer
	// HelperNewTable: proto, instruction, 1 if it is called only for the sake of long lists -> table.
	// The values are in the transfer area.
	HelperNewTable
	// HelperToString: number -> string.
	HelperToString
	// HelperCompare: string, string -> -1, 0 or 1.
	HelperCompare
	// HelperMath: MathFunction, float, float -> float.
	HelperMath
	// HelperText: address, length -> string. It copies a short Go string.
	HelperText
	// HelperReadBound: view, key -> 1 if that takes no metamethod, value.
	HelperReadBound
	// HelperView: object.VirtualView -> view. That may happen while Context.Args is in
	// use, so its operands and result are in Context.View.
	HelperView
	// HelperLoadEntry: class, map, key -> the address of a copy of the entry's value, or 0.
	// The key is an integer, or the address and the length of a string.
	HelperLoadEntry
	// HelperReplaceEntry: class, map, key, value -> 1 unless that is left to the metamethods.
	HelperReplaceEntry
	// HelperAssign: place, address, value -> 1 unless that is left to the metamethods.
	HelperAssign
	// HelperLogTable: table. It is object.Space.TableBarrier.
	HelperLogTable
	// HelperLogItem: table, key. It is the barrier for a store to the array part.
	HelperLogItem
	// HelperLogKey: table, address of the value, hash. It is the barrier for a store to the hash part.
	HelperLogKey
	// HelperKeepZone: address of a time.Location -> view. It is object.Space.KeepZone.
	HelperKeepZone
	// HelperEvictViews: class, address -> 1. It must come before the value there is overwritten.
	HelperEvictViews
	// HelperOrphan: class -> view. It is NewOrphan, and uses Context.View as HelperView does.
	HelperOrphan
	// HelperLinkCopy: the Addr, Owner, BaseClass and BaseAddr of a place -> 1 if the object.VirtualView in
	// Context.View may now just be copied there.
	HelperLinkCopy
)

// An Evictor is the Binding of a class whose values machine code overwrites.
type Evictor interface {
	// EvictViews makes the views of the value at p keep that value when its place gets another.
	EvictViews(s *State, p unsafe.Pointer)
	// LinkCopy does all that a store of from at to takes, but the copying, or reports false.
	LinkCopy(s *State, from, to object.VirtualView) bool
	// NewOrphan returns a view of class c, as EvictViews would leave one of the zero value.
	NewOrphan(s *State, c *object.Class) *object.Userdata
}

// NewOrphan asks the Evictor of c, whatever the memory limit.
func (s *State) NewOrphan(c *object.Class) (u *object.Userdata) {
	s.unlimited(func() { u = c.Binding.(Evictor).NewOrphan(s, c) })
	return u
}

func (s *State) help() {
	args := &s.Ctx.Args
	switch s.Ctx.Helper {
	case abi.HelperAlloc:
		args[0] = uint64(s.Heap.Alloc(uintptr(args[0])))
	case abi.HelperBarrier:
		s.helpBarrier(heap.At[heap.Header](uintptr(args[0])))
	case HelperLogTable, HelperLogItem, HelperLogKey:
		t := heap.At[object.Table](uintptr(args[0]))
		if s.TableBarrier(t); s.Ctx.Helper == HelperLogItem {
			s.LogItems(t, int(args[1]-1), 1)
		} else if s.Ctx.Helper == HelperLogKey {
			s.LogKey(t, uintptr(args[1]), uint32(args[2]))
		}
	case abi.HelperYield:
		s.refillCycles()
	case HelperTransfer:
		n := int(args[0])
		if s.AddWork(n * object.ValueSize); n > len(s.transfer) {
			area := make([]Value, n+n/2)
			copy(area, s.transfer)
			s.setTransfer(area)
		}
		if n > MaxValues+MinTransfer {
			s.withdrawCode() // the interpreter will refuse to gather more
		}
	case HelperChargeWork:
		if allowed := s.helpChargeWork(int(args[0]), int64(args[1])); allowed {
			args[0] = 1
		} else {
			args[0] = 0
		}
	case HelperSetList:
		s.unlimited(func() { s.SetList(heap.At[object.Table](uintptr(args[0])), int(args[1]), s.transfer[:args[2]]) })
	case HelperOrphan:
		s.Ctx.View[0] = s.NewOrphan(heap.At[object.Class](s.Ctx.View[0])).Address()
	case HelperView:
		s.helpMaterialize()
	case HelperLoadEntry:
		s.helpLoadEntry()
	case HelperReplaceEntry:
		s.helpReplaceEntry()
	case HelperAssign:
		s.helpAssign()
	case HelperKeepZone:
		args[0] = s.KeepZone(goPointer(args[0])).Bits
	case HelperText:
		args[0] = s.NewStringBytes(heap.Slice[byte](uintptr(args[0]), int(args[1]))).Bits
	case HelperToString:
		args[0] = s.NumberToString(Value{Bits: args[0], Tag: object.Tag(args[1])}).Bits
	case HelperCompare:
		args[0] = uint64(strings.Compare(heap.At[object.String](uintptr(args[0])).Text(), heap.At[object.String](uintptr(args[1])).Text()))
	case HelperMath:
		args[0] = math.Float64bits(MathFunction(args[0]).Apply(math.Float64frombits(args[1]), math.Float64frombits(args[2])))
	default:
		args[0] = s.helpAllocate()
	}
}

// helpBarrier runs a barrier that names no place. That is slow for a large table that is
// old or in a snapshot, so code that meets one gives way to code whose barriers do.
func (s *State) helpBarrier(h *heap.Header) {
	if s.LogsPlaces(h) {
		noteLargeWrite(s.Engine.optimizer.CodeAt(*returnAddress(s.Ctx.SP)).Proto, h)
		s.withdrawCode()
	}
	s.Barrier(h)
}

// noteLargeWrite records that p has written to the table h, which LogsPlaces.
func noteLargeWrite(p *object.Proto, h *heap.Header) {
	wrote := &p.History.WroteOldTable
	if h.Flags&object.InSnapshot != 0 {
		wrote = &p.History.WroteSnapshotTable
	}
	if !wrote.Load() { // States share it
		wrote.Store(true)
	}
}

func (s *State) helpAllocate() (result uint64) {
	s.helping = true
	defer func() {
		if s.helping = false; result == 0 {
			if r := recover(); r != nil && r != (raised{}) {
				panic(r)
			}
		}
	}()
	args := &s.Ctx.Args
	if s.Ctx.Helper == HelperNewTable {
		in := object.InstrAt(uintptr(args[1]))
		if args[2] != 0 && !feedback.Sizes(in.Aux.Load()).AlwaysLong() {
			s.withdrawCode()
		}
		return s.newTable(heap.At[object.Proto](uintptr(args[0])), in, s.transfer[:in.C]).Value().Bits
	}
	if s.Ctx.Helper == HelperEvictViews {
		heap.At[object.Class](uintptr(args[0])).Binding.(Evictor).EvictViews(s, unsafe.Pointer(heap.At[byte](uintptr(args[1]))))
		return 1
	} else if s.Ctx.Helper == HelperLinkCopy {
		from := *(*object.VirtualView)(unsafe.Pointer(&s.Ctx.View))
		to := object.VirtualView{Class: from.Class, Addr: uintptr(args[0]), Owner: uintptr(args[1]), BaseClass: uintptr(args[2]), BaseAddr: uintptr(args[3])}
		return oneIf(heap.At[object.Class](from.Class).Binding.(Evictor).LinkCopy(s, from, to))
	}
	t := heap.At[object.Table](uintptr(args[0]))
	key, v := Value{Bits: args[1], Tag: object.Tag(args[2])}, Value{Bits: args[3], Tag: object.Tag(args[4])}
	switch s.Ctx.Helper {
	case HelperSet:
		if late := t.LateAllocation(key); !object.ValidKey(key) || late > 0 && !s.helperMayAllocate(late) {
			return 0
		}
		s.Set(t, key, v)
	case HelperSetLiteral:
		s.SetField(t, key.Str(), v, heap.At[object.Proto](uintptr(args[5])).Unit.Transitions())
	case HelperReadBound:
		result, ok := s.ReadBound(heap.At[object.Userdata](uintptr(args[0])), key)
		if args[1], args[2] = result.Bits, uint64(result.Tag); !ok {
			return 0
		}
	case HelperGrowItems:
		if !s.GrowItems(t) {
			return 0
		}
	case HelperGrowSlots:
		s.TableBarrier(t)
		s.GrowSlots(t)
	}
	return 1
}
