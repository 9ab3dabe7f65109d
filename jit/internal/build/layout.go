package build

import (
	"unsafe"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// A member is a field of a Go struct that machine code reads or writes.
type member struct {
	offset int64
	size   uintptr
	class  aliasClass
}

func at(offset, size uintptr, c aliasClass) member { return member{int64(offset), size, c} }

func (m member) loadOp() ir.Op  { return ir.LoadOf(int(m.size)) }
func (m member) storeOp() ir.Op { return ir.StoreOf(int(m.size)) }

var (
	tableShape   = at(unsafe.Offsetof(object.Table{}.Shape), 2, shapes)
	tableSlotCap = at(unsafe.Offsetof(object.Table{}.SlotCap), 1, slotStorage)
	tableItemTag = at(unsafe.Offsetof(object.Table{}.ItemTag), 1, untracked)
	tableMeta    = at(unsafe.Offsetof(object.Table{}.Meta), 8, metatables)
	tableSlots   = at(unsafe.Offsetof(object.Table{}.Slots), 8, slotStorage)
	tableArray   = at(unsafe.Offsetof(object.Table{}.Array), 8, arrayStorage)
	tableLen     = at(unsafe.Offsetof(object.Table{}.Len), 4, lengths)
	tableLimit   = at(unsafe.Offsetof(object.Table{}.AppendLimit), 4, untracked)
	tableHash    = at(unsafe.Offsetof(object.Table{}.Hash), 8, untracked)
	objectHeader = at(0, 8, untracked)
	objectFlags  = at(abi.FlagsOffset, 1, untracked)

	// These are relative to Table.Array.
	itemPayload  = member{0, object.PayloadSize, itemPayloads}
	itemTag      = member{object.FirstTagOffset, 1, itemTags}
	itemCapacity = member{object.CapacityOffset, 4, untracked}

	hashMask       = at(unsafe.Offsetof(object.HashPart{}.Mask), 4, untracked)
	hashFirst      = at(unsafe.Offsetof(object.HashPart{}.First), 4, untracked)
	hashFree       = at(unsafe.Offsetof(object.HashPart{}.Free), 4, untracked)
	hashLiteralEnd = at(unsafe.Offsetof(object.HashPart{}.LiteralEnd), 4, untracked)
	hashEnd        = at(unsafe.Offsetof(object.HashPart{}.End), 4, untracked)
	hashIntKeys    = at(unsafe.Offsetof(object.HashPart{}.IntKeys), 4, untracked)
	hashIntLimit   = at(unsafe.Offsetof(object.HashPart{}.IntLimit), 4, untracked)
	hashBucket     = at(object.HashBuckets, 4, untracked)
	entryKey       = at(unsafe.Offsetof(object.Entry{}.Key), 8, untracked)
	entryHash      = at(unsafe.Offsetof(object.Entry{}.Hash), 4, untracked)
	entryNext      = at(unsafe.Offsetof(object.Entry{}.Next), 4, untracked)

	stringHash       = at(unsafe.Offsetof(object.String{}.CachedHash), 4, untracked)
	stringLen        = at(unsafe.Offsetof(object.String{}.Len), 4, immutable)
	stringIsAppended = at(unsafe.Offsetof(object.String{}.Small), 1, immutable)
	appendBuffer     = at(unsafe.Offsetof(object.AppendString{}.Buffer), 8, immutable)
	stringByte       = at(object.StringData, 1, immutable)
	stringWord       = at(object.StringData, 8, immutable)

	closureProto       = at(unsafe.Offsetof(object.Closure{}.ProtoAddr), 8, immutable)
	protoEntry         = at(unsafe.Offsetof(object.Proto{}.Entry), 8, published)
	protoRegisterEntry = at(unsafe.Offsetof(object.Proto{}.RegisterEntry), 8, published)
	protoIsBuiltin     = at(unsafe.Offsetof(object.Proto{}.IsBuiltin), 1, immutable)
	codeInvalid        = at(unsafe.Offsetof(object.Code{}.Holds), 4, untracked)

	// A slice is a pointer and then a length.
	shapeIndex     = at(unsafe.Offsetof(object.Shape{}.Index), 8, immutable)
	shapeIndexLen  = at(unsafe.Offsetof(object.Shape{}.Index)+8, 8, immutable)
	shapeFields    = at(unsafe.Offsetof(object.Shape{}.Fields), 8, immutable)
	shapeFieldsLen = at(unsafe.Offsetof(object.Shape{}.Fields)+8, 8, immutable)
	fieldKey       = at(unsafe.Offsetof(object.Field{}.Key), 8, immutable)
	fieldHash      = at(unsafe.Offsetof(object.Field{}.Hash), 4, immutable)
	fieldUnguarded = at(unsafe.Offsetof(object.Field{}.Unguarded), 4, published)

	threadStatus       = at(unsafe.Offsetof(object.Thread{}.Status), 1, untracked)
	threadDepth        = at(unsafe.Offsetof(object.Thread{}.Depth), 2, untracked)
	threadSP           = at(unsafe.Offsetof(object.Thread{}.SP), 8, untracked)
	threadLimit        = at(unsafe.Offsetof(object.Thread{}.Limit), 8, untracked)
	threadParent       = at(unsafe.Offsetof(object.Thread{}.Parent), 8, untracked)
	threadNonYieldable = at(unsafe.Offsetof(object.Thread{}.NonYieldable), 4, untracked)

	ctxTransfer    = at(unsafe.Offsetof(abi.Context{}.Transfer), 8, untracked)
	ctxFreeNext    = at(unsafe.Offsetof(abi.Context{}.Free)+unsafe.Offsetof(abi.Region{}.Next), 8, untracked)
	ctxFreeEnd     = at(unsafe.Offsetof(abi.Context{}.Free)+unsafe.Offsetof(abi.Region{}.End), 8, untracked)
	ctxThread      = at(unsafe.Offsetof(abi.Context{}.Thread), 8, untracked)
	ctxStackLimit  = at(unsafe.Offsetof(abi.Context{}.StackLimit), 8, untracked)
	ctxStringMeta  = at(unsafe.Offsetof(abi.Context{}.StringMeta), 8, changedByCalls)
	ctxNumberMeta  = at(unsafe.Offsetof(abi.Context{}.NumberMeta), 8, changedByCalls)
	ctxFuelFloor   = at(unsafe.Offsetof(abi.Context{}.FuelFloor), 8, untracked)
	ctxDebugged    = at(unsafe.Offsetof(abi.Context{}.Debugged), 1, untracked)
	ctxCountdown   = at(unsafe.Offsetof(abi.Context{}.Countdown), 8, untracked)
	ctxBreakpoints = at(unsafe.Offsetof(abi.Context{}.TraceMask), 8, changedByCalls)

	// A State starts with its context, so these are relative to that.
	stateShapes = at(unsafe.Offsetof(vm.State{}.Space)+unsafe.Offsetof(object.Space{}.Shapes), 8, immutable)
	megamorphic = unsafe.Offsetof(vm.State{}.Space) + unsafe.Offsetof(object.Space{}.Megamorphic)
	cacheBase   = at(megamorphic+unsafe.Offsetof(object.MegamorphicCache{}.Base), 8, untracked)
	cacheMask   = at(megamorphic+unsafe.Offsetof(object.MegamorphicCache{}.Mask), 8, untracked)
	cacheFills  = at(megamorphic+unsafe.Offsetof(object.MegamorphicCache{}.Fills), 8, untracked)
	cacheKinds  = at(megamorphic+unsafe.Offsetof(object.MegamorphicCache{}.Kinds), 8, untracked)

	cachedKey       = at(unsafe.Offsetof(object.CacheEntry{}.Key), 8, untracked)
	cachedShape     = at(unsafe.Offsetof(object.CacheEntry{}.Shape), 2, untracked)
	cachedNext      = at(unsafe.Offsetof(object.CacheEntry{}.Next), 2, untracked)
	cachedUnguarded = at(unsafe.Offsetof(object.CacheEntry{}.Unguarded), 2, untracked)
	cachedOffset    = at(unsafe.Offsetof(object.CacheEntry{}.Offset), 2, untracked)

	stateFilters    = at(unsafe.Offsetof(vm.State{}.Filters), 8, untracked)
	filterSkipped   = at(unsafe.Offsetof(object.PatternFilter{}.Skipped), 8, untracked)
	filterAnchored  = at(unsafe.Offsetof(object.PatternFilter{}.Anchored), 1, untracked)
	filterNeedsByte = at(unsafe.Offsetof(object.PatternFilter{}.NeedsByte), 1, untracked)

	// word and constantWord are for addresses that the code computes.
	word         = at(0, 8, untracked)
	constantWord = at(0, 8, immutable)
	constantByte = at(0, 1, immutable)
)

const (
	boxValue   = int64(unsafe.Offsetof(object.Box{}.Value))
	boxSize    = int64(unsafe.Sizeof(object.Box{}))
	entryValue = int64(unsafe.Offsetof(object.Entry{}.Value))
)

func (m member) plus(offset int64) member {
	m.offset += offset
	return m
}

func ctxArg(i int) member {
	return at(unsafe.Offsetof(abi.Context{}.Args)+8*uintptr(i), 8, untracked)
}

func shapeEvent(e object.Event) member {
	return at(unsafe.Offsetof(object.Shape{}.Events)+uintptr(e), 1, immutable)
}

func randomWord(i int) member {
	return at(unsafe.Offsetof(vm.State{}.Random)+8*uintptr(i), 8, untracked)
}

func closureBox(i int, c aliasClass) member { return at(object.ClosureBoxes+8*uintptr(i), 8, c) }
