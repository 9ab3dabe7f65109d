package interp

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/feedback"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A member is a field of a Go struct that handlers read or write.
type member struct {
	offset int64
	size   int
}

// layout has every number that the generated code takes from other packages: these, and the
// offset and size of each member.
var layout = []int64{
	int64(object.InstrSize), int64(object.TableSize), int64(object.ClosureBoxes), int64(object.StringData), int64(object.HashBuckets),
	object.FrameHeader, object.FrameFooter, object.LongString, object.LongReturn, object.CharSize, object.HashTagBits, object.HashRunBits,
	int64(object.TagInt), int64(object.TagString), int64(object.TagTable), int64(object.TagFunction), int64(object.TagBox), int64(object.TagBuffer),
	needsBarrier, object.LengthGuarded, object.Forwards, object.HasSleepers,
	int64(object.NumEvents), int64(object.EventIndex), int64(object.EventNewIndex), int64(object.EventLen), int64(object.EventEq), int64(object.EventCall),
	int64(object.EventGC), int64(object.EventMode), int64(object.EventMetatable), int64(object.EventPairs), int64(object.EventToString),
	int64(feedback.Taken), int64(feedback.Absent), int64(feedback.WithMeta), int64(feedback.HashedKey), int64(feedback.Inherited),
	feedback.TagShift, feedback.MaxCount, vm.MinTransfer, int64(bytecode.Call), int64(bytecode.TailCall), int64(bytecode.NumOps),
}

// field returns the member of T at a path of field names, which need not be exported. An element of
// an array is its first. A pointer is followed, to make the rest of the path relative to its target.
func field[T any](path string) member {
	t, m := reflect.TypeFor[T](), member{}
	for name := range strings.SplitSeq(path, ".") {
		if name == "*" { // an atomic.Pointer, whose last field has no type
			t, m.offset = t.Field(0).Type.Elem().Elem(), 0
			continue
		}
		f, ok := t.FieldByName(name)
		if !ok {
			panic(fmt.Sprintf("interp: %v has no field %s", t, name))
		}
		for _, i := range f.Index {
			m.offset += int64(t.Field(i).Offset)
			t = t.Field(i).Type
		}
		for t.Kind() == reflect.Array {
			t = t.Elem()
		}
	}
	// Of a slice, the member is the pointer.
	m.size = int(min(t.Size(), 8))
	layout = append(layout, m.offset, int64(t.Size()))
	return m
}

func sizeOf[T any]() int64 {
	size := int64(reflect.TypeFor[T]().Size())
	layout = append(layout, size)
	return size
}

// plus returns the member that is offset bytes after m.
func (m member) plus(offset int64) member { return member{m.offset + offset, m.size} }

// nth returns element i of the array whose first element is m.
func (m member) nth(i int) member { return m.plus(int64(i * m.size)) }

// part returns size bytes of m. Both CPUs put the low ones first.
func (m member) part(offset int64, size int) member { return member{m.offset + offset, size} }

// length and capacity return those of the slice m.
func (m member) length() member   { return m.plus(8) }
func (m member) capacity() member { return m.plus(16) }

const (
	valueShift = 4
	// frameBias is how far a frame's header is from PinFrame.
	frameBias = 8
)

var (
	pointer   = member{0, 8}
	oneByte   = member{0, 1}
	valueBits = member{0, 8}
	valueTag  = member{abi.TagOffset, 8}

	ctxStackLimit = field[vm.State]("Ctx.StackLimit")
	ctxFuelFloor  = field[vm.State]("Ctx.FuelFloor")
	ctxTransfer   = field[vm.State]("Ctx.Transfer")
	ctxFreeNext   = field[vm.State]("Ctx.Free.Next")
	ctxFreeEnd    = field[vm.State]("Ctx.Free.End")
	ctxArgs       = field[vm.State]("Ctx.Args")
	ctxThread     = field[vm.State]("Ctx.Thread")
	ctxStringMeta = field[vm.State]("Ctx.StringMeta")
	ctxNumberMeta = field[vm.State]("Ctx.NumberMeta")
	ctxCycles     = field[vm.State]("Ctx.Cycles")
	ctxTraceMask  = field[vm.State]("Ctx.TraceMask")
	ctxDebugged   = field[vm.State]("Ctx.Debugged")
	ctxCallee     = field[vm.State]("Ctx.Callee")
	ctxCount      = field[vm.State]("Ctx.Count")
	ctxTarget     = field[vm.State]("Ctx.Target")

	stubReturn    = field[vm.State]("Ctx.Stubs.Return")
	stubCall      = field[vm.State]("Ctx.Stubs.Call")
	stubCallOut   = field[vm.State]("Ctx.Stubs.CallOut")
	stubDeliver   = field[vm.State]("Ctx.Stubs.Deliver")
	stubInterpret = field[vm.State]("Ctx.Stubs.Interpret")
	stubEnter     = field[vm.State]("Ctx.Stubs.Enter")
	stubHandlers  = field[vm.State]("Ctx.Stubs.Handlers")

	stateSamplePoint = field[vm.State]("samplePoint")
	stateGenerated   = field[vm.State]("generated")
	stateBusyCalls   = field[vm.State]("busyCalls")
	stateOverflowing = field[vm.State]("errorState.overflowing")
	stateExtraArg    = field[vm.State]("extraArg")
	stateOpen        = field[vm.State]("open")
	stateRemembered  = field[vm.State]("Space.collector.remembered")
	stateShapes      = field[vm.State]("Space.Shapes")
	stateIssued      = field[vm.State]("meter.issued")
	stateNative      = field[vm.State]("meter.native")
	stateNativeSince = field[vm.State]("meter.nativeSince")
	stateNativeSteps = field[vm.State]("meter.stats.NativeSteps")

	cacheBase       = field[vm.State]("Space.Megamorphic.Base")
	cacheMask       = field[vm.State]("Space.Megamorphic.Mask")
	cacheFills      = field[vm.State]("Space.Megamorphic.Fills")
	cacheKinds      = field[vm.State]("Space.Megamorphic.Kinds")
	cachedKey       = field[object.CacheEntry]("Key")
	cachedShape     = field[object.CacheEntry]("Shape")
	cachedNext      = field[object.CacheEntry]("Next")
	cachedUnguarded = field[object.CacheEntry]("Unguarded")
	cachedOffset    = field[object.CacheEntry]("Offset")

	frameReturn   = pointer
	frameClosure  = field[vm.FrameHeader]("closure").plus(frameBias)
	framePC       = field[vm.FrameHeader]("pc").plus(frameBias)
	frameSize     = field[vm.FrameHeader]("size").plus(frameBias)
	frameCount    = field[vm.FrameHeader]("count").plus(frameBias)
	frameReplaced = field[vm.FrameHeader]("replaced").plus(frameBias)
	frameState    = field[vm.FrameHeader]("state").plus(frameBias)
	// These each take in the members that follow.
	frameSizeAndCount = frameSize.part(0, 8)
	frameTailAndState = field[vm.FrameHeader]("tail").part(frameBias, 8)

	instrOp       = field[object.Instr]("Instr.Op")
	instrOperands = instrOp.part(0, 8)
	instrA        = field[object.Instr]("Instr.A")
	instrB        = field[object.Instr]("Instr.B")
	instrC        = field[object.Instr]("Instr.C")
	instrD        = field[object.Instr]("Instr.D")
	instrSeen     = field[object.Instr]("Seen")
	instrSeenTags = instrSeen.part(feedback.TagShift/8, 2)
	instrAux      = field[object.Instr]("Aux")
	instrWord     = field[object.Instr]("Word")
	instrCache    = field[object.Instr]("cache")

	siteTargets          = field[object.InlineCache]("Targets").offset
	siteProtected        = field[object.InlineCache]("Protected").offset
	siteArgTags          = field[object.InlineCache]("ArgTags")
	sitePaths            = field[object.InlineCache]("Paths.first")
	sitePathsMegamorphic = field[object.InlineCache]("Paths.megamorphic")
	pathNext             = field[object.InlineCache]("Paths.first.*.next")
	pathShapes           = field[object.InlineCache]("Paths.first.*.value.Shapes")

	sitePattern = field[object.InlineCache]("Pattern")
	boundSource = field[object.BoundPattern]("Source")
	boundVaries = field[object.BoundPattern]("Varies")

	stateFilters    = field[vm.State]("Filters")
	filterSkipped   = field[object.PatternFilter]("Skipped")
	filterAnchored  = field[object.PatternFilter]("Anchored")
	filterNeedsByte = field[object.PatternFilter]("NeedsByte")
	filterSize      = sizeOf[object.PatternFilter]()

	targetFirst       = field[feedback.Cache[object.Target]]("first")
	targetMegamorphic = field[feedback.Cache[object.Target]]("megamorphic")
	targetTotal       = field[feedback.Cache[object.Target]]("total")
	caseProto         = field[feedback.Cache[object.Target]]("first.*.value.Proto")
	caseVia           = field[feedback.Cache[object.Target]]("first.*.value.Via")
	caseNext          = field[feedback.Cache[object.Target]]("first.*.next")
	caseCount         = field[feedback.Cache[object.Target]]("first.*.count")

	protoEntry      = field[object.Proto]("Entry")
	protoStart      = field[object.Proto]("Start")
	protoFrameSize  = field[object.Proto]("FrameSize")
	protoParams     = field[object.Proto]("Params")
	protoIsVararg   = field[object.Proto]("IsVararg")
	protoIsBuiltin  = field[object.Proto]("IsBuiltin")
	protoIsPlain    = field[object.Proto]("IsPlain")
	protoHasClosing = field[object.Proto]("HasClosing")
	protoSource     = field[object.Proto]("Source")
	protoInstrs     = field[object.Proto]("Instrs")
	protoConstants  = field[object.Proto]("Constants")
	protoProtos     = field[object.Proto]("Protos")

	builtinLeaf      = field[vm.Builtin]("Leaf")
	builtinIntrinsic = field[vm.Builtin]("Intrinsic")

	sourceUpvalues  = field[bytecode.Proto]("Upvalues")
	upvalueInParent = field[bytecode.Upvalue]("InParent")
	upvalueIndex    = field[bytecode.Upvalue]("Index")
	upvalueSize     = sizeOf[bytecode.Upvalue]()

	// objectHeader is a heap.Header and the four bytes that follow it.
	objectHeader = member{0, 8}
	objectKind   = field[object.Table]("Header.Kind")
	objectFlags  = field[object.Table]("Header.Flags")
	objectSmall  = field[object.Table]("Header.Small")

	closureProto       = field[object.Closure]("ProtoAddr")
	boxValue           = field[object.Box]("Value").offset
	boxSize            = sizeOf[object.Box]()
	threadOverflowed   = field[object.Thread]("Overflowed")
	threadStatus       = field[object.Thread]("Status")
	threadDepth        = field[object.Thread]("Depth")
	threadSP           = field[object.Thread]("SP")
	threadLimit        = field[object.Thread]("Limit")
	threadParent       = field[object.Thread]("Parent")
	threadNonYieldable = field[object.Thread]("NonYieldable")
	threadHookMask     = field[object.Thread]("HookMask")

	tableShape   = field[object.Table]("Shape")
	tableSlotCap = field[object.Table]("SlotCap")
	tableItemTag = field[object.Table]("ItemTag")
	tableMeta    = field[object.Table]("Meta")
	tableSlots   = field[object.Table]("Slots")
	tableArray   = field[object.Table]("Array")
	tableLen     = field[object.Table]("Len")
	tableLimit   = field[object.Table]("AppendLimit")
	tableHash    = field[object.Table]("Hash")

	hashMask     = field[object.HashPart]("Mask")
	hashFirst    = field[object.HashPart]("First")
	hashFree     = field[object.HashPart]("Free")
	hashEnd      = field[object.HashPart]("End")
	hashIntKeys  = field[object.HashPart]("IntKeys")
	hashIntLimit = field[object.HashPart]("IntLimit")
	hashLiteral  = field[object.HashPart]("LiteralEnd")
	hashBucket   = member{int64(object.HashBuckets), 4}
	entryKey     = field[object.Entry]("Key")
	entryHash    = field[object.Entry]("Hash")
	entryNext    = field[object.Entry]("Next")
	entryValue   = field[object.Entry]("Value").offset
	entrySize    = sizeOf[object.Entry]()

	stringHash   = field[object.String]("CachedHash")
	stringLen    = field[object.String]("Len")
	stringWord   = member{int64(object.StringData), 8}
	stringByte   = member{int64(object.StringData), 1}
	appendBuffer = field[object.AppendString]("Buffer")

	shapesAll   = field[object.Shapes]("All")
	shapeIndex  = field[object.Shape]("Index")
	shapeFields = field[object.Shape]("Fields")
	shapeEvents = field[object.Shape]("Events")

	fieldKey       = field[object.Field]("Key")
	fieldHash      = field[object.Field]("Hash")
	fieldUnguarded = field[object.Field]("Unguarded")
	fieldTags      = field[object.Field]("tags")
	fieldProto     = field[object.Field]("proto")
	fieldLength    = field[object.Field]("length")

	globalNil        = field[globals]("absent").offset
	globalHashSeed   = field[globals]("hashSeed")
	globalHashFactor = field[globals]("hashFactor")
	globalChars      = field[globals]("chars")
	globalEmpty      = field[globals]("empty")
	globalTypeNames  = field[globals]("typeNames")
	globalEventKeys  = field[globals]("eventKeys")
	globalNextItem   = field[globals]("nextItem")
	globalNextPair   = field[globals]("nextPair")
	globalPcall      = field[globals]("pcall")
)
