package build

import (
	"hash/fnv"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/jit/internal/ir"
)

// Load forwarding works by versions. Memory is split into alias classes, and an
// abstractState has a current version of each. A load is numbered by its address and
// the version of its class, so it matches an earlier load or store only if nothing has
// written to that class in between. A store starts a new version, and records its own
// value as the result of a load in that version.
//
//	p.width = 7      the class of "width" becomes @3; (p.width @3) is 7
//	q.height = 8     the class of "height" becomes @4
//	return p.width   the class of "width" is still @3, so this is 7, with no load
//
// A store to q.width would have made the version @4 and forced a load, as q may be p.
// No pointers are compared. Keys and captured variables are hashed to a few classes
// each, and a collision only costs a load. A call starts a new version of everything.

// An aliasClass is a part of memory that no store to another class can change. An abstract state
// has a version of each, and loads of one address in one version are one value.
type aliasClass uint8

const (
	shapes aliasClass = iota
	slotStorage
	metatables
	arrayStorage
	lengths
	itemTags
	itemPayloads
	rows // see row.go
	// The next three are all of Table.ItemTag. See item.go.
	intArrays
	floatArrays
	filledArrays
	changedByCalls // of the State, and all else that only a call changes
	goScalars
	// The last two stand for the flags of the write barrier, which only collection
	// and Reset raise again.
	scannedFlags
	snapshotFlags

	firstField
	firstBox   = firstField + fieldClasses
	numClasses = firstBox + boxClasses

	immutable = numClasses
	untracked = numClasses + 1
	// published is memory that other goroutines write, after what it speaks of.
	published = numClasses + 2

	fieldClasses, boxClasses = 31, 13
)

type memory [numClasses]ir.Version

type aliasSet uint64

func (c aliasClass) set() aliasSet { return 1 << c }

const (
	allMemory     aliasSet = 1<<numClasses - 1
	allFields     aliasSet = 1<<firstBox - 1<<firstField
	itemSummaries aliasSet = 1<<intArrays | 1<<floatArrays | 1<<filledArrays
	// tableStructure is what a store that Go performs may change besides a value.
	tableStructure aliasSet = 1<<shapes | 1<<slotStorage | 1<<arrayStorage | 1<<lengths | 1<<itemTags | 1<<itemPayloads | 1<<rows | itemSummaries
)

func (c aliasClass) region() ir.Region {
	switch c {
	case itemPayloads, goScalars:
		return ir.Elements
	case itemTags:
		return ir.Tags
	case lengths:
		return ir.Lengths
	}
	return ir.Anywhere
}

// fieldClass does not use the key's own hash, which differs from run to run.
func fieldClass(key *object.String) aliasClass {
	h := fnv.New32a()
	h.Write(key.Bytes())
	return firstField + aliasClass(h.Sum32()%fieldClasses)
}

func changed(x, y *abstractState) (set aliasSet) {
	for c := aliasClass(0); c < numClasses && x.memory != y.memory; c++ {
		if x.memory[c] != y.memory[c] {
			set |= c.set()
		}
	}
	return set
}

// clobber forgets what is known of the given classes.
func (b *builder) clobber(set aliasSet) {
	if set == 0 || b.dead() {
		return
	}
	// Paths share their versions until one of them writes.
	if !b.st.ownsMemory {
		shared := b.st.memory
		b.st.memory, b.st.ownsMemory = b.memories.New(), true
		*b.st.memory = *shared
	}
	b.versions++
	for c := aliasClass(0); set != 0; c, set = c+1, set>>1 {
		if set&1 != 0 {
			b.st.memory[c] = b.versions
		}
	}
}

func (b *builder) version(c aliasClass) ir.Version {
	switch c {
	case immutable:
		return ir.Immutable
	case untracked:
		return ir.Volatile
	case published:
		return ir.Acquire
	}
	return b.st.memory[c]
}

// loadKey returns the key of a load of m at base, plus index if that is not nil.
func (b *builder) loadKey(base, index *ir.Value, m member) key {
	k := key{op: m.loadOp(), x: b.resolve(base), aux: m.offset, memory: b.version(m.class)}
	if index != nil {
		if n, ok := b.constant(index); ok && uint64(n) < 1<<24 {
			k.aux += n
		} else {
			k.y = index
		}
	}
	return k
}

func (b *builder) load(base *ir.Value, m member) *ir.Value { return b.loadAt(base, nil, m) }

func (b *builder) loadAt(base, index *ir.Value, m member) *ir.Value {
	k := b.loadKey(base, index, m)
	if m.class >= untracked {
		return b.instantiate(k, ir.Word)
	}
	if v := b.lookup(k); v != nil {
		return b.resolve(v)
	}
	v := b.instantiate(k, ir.Word)
	v.Region = m.class.region()
	b.remember(k, v)
	return v
}

func (b *builder) store(base *ir.Value, m member, v *ir.Value) { b.storeAt(base, nil, m, v) }

func (b *builder) storeAt(base, index *ir.Value, m member, v *ir.Value) {
	// The new version comes first, so that the stored value is recorded under it.
	if m.class < numClasses {
		b.clobber(m.class.set())
	}
	b.initAt(base, index, m, v)
}

// init is store for memory that nothing has been loaded from, as in a new object.
func (b *builder) init(base *ir.Value, m member, v *ir.Value) { b.initAt(base, nil, m, v) }

func (b *builder) initAt(base, index *ir.Value, m member, v *ir.Value) {
	if k := b.loadKey(base, index, m); k.y == nil {
		b.effect(m.storeOp(), ir.Void, k.aux, v, k.x).Region = m.class.region()
	} else {
		b.effect(m.storeOp(), ir.Void, k.aux, v, k.x, k.y).Region = m.class.region()
	}
	b.assume(base, index, m, v)
}

// assume records that a load would give v.
func (b *builder) assume(base, index *ir.Value, m member, v *ir.Value) {
	if m.class != untracked {
		if v.Type == ir.Float {
			v = b.op(ir.FloatBits, v)
		}
		b.remember(b.loadKey(base, index, m), v)
	}
}

// valueMembers returns the two words of a Lua value at offset.
func valueMembers(offset int64, c aliasClass) (bits, tag member) {
	return member{offset, 8, c}, member{offset + abi.TagOffset, 8, c}
}

func (b *builder) loadValue(base, index *ir.Value, offset int64, c aliasClass) val {
	bits, tag := valueMembers(offset, c)
	t := b.loadAt(base, index, tag)
	return b.refine(b.dynamic(t, b.loadAt(base, index, bits), object.AnyTag))
}

// storeValue stores an allocated value, and leaves out a tag that is there already.
func (b *builder) storeValue(base *ir.Value, offset int64, c aliasClass, v val) {
	bits, tag := valueMembers(offset, c)
	b.noteStore(cell{base, nil, bits, false})
	b.noteStore(cell{base, nil, tag, true})
	// Ask for the old tag before the payload is stored. That store starts a new version,
	// which hides the tag.
	old := b.lookup(b.loadKey(base, nil, tag))
	sameTag := old != nil && b.resolve(old) == b.resolve(v.tag)
	b.store(base, bits, v.bits)
	if sameTag {
		b.assume(base, nil, tag, b.resolve(v.tag))
	} else {
		// Another new version would forget the payload that was just stored.
		b.init(base, tag, b.resolve(v.tag))
	}
}

func (b *builder) initValue(base, index *ir.Value, offset int64, c aliasClass, v val) {
	bits, tag := valueMembers(offset, c)
	b.initAt(base, index, bits, v.bits)
	b.initAt(base, index, tag, b.resolve(v.tag))
}

func (b *builder) transfer() *ir.Value { return b.load(b.f.Context(), ctxTransfer) }

func (b *builder) barrierKey(obj *ir.Value, flags aliasClass) key {
	return key{op: ir.Barrier, x: obj, aux: int64(flags), memory: b.version(flags)}
}

// barrier must come before each write to obj, which for a table is up to tableBarrier.
// stored is the tags that are written.
func (b *builder) barrier(obj *ir.Value, stored object.TagSet) {
	// A value that is no reference does not concern the collector, only the log by which a
	// State is reset. A barrier is numbered like a load, so a second one on the same
	// object is left out until something may have raised its flags again.
	if stored < object.TagString.Set() {
		if b.lookup(b.barrierKey(obj, snapshotFlags)) == nil {
			b.effect(ir.Barrier, ir.Void, object.InSnapshot, obj)
			b.remember(b.barrierKey(obj, snapshotFlags), obj)
		}
	} else if b.lookup(b.barrierKey(obj, scannedFlags)) == nil {
		b.effect(ir.Barrier, ir.Void, object.InSnapshot|object.Scanned, obj)
		b.passedBarrier(obj)
	}
}

// tableBarrier must come before each write to the table t. log is the helper that tells the
// collector and the undo log of the write, and place its operands after t.
//
// One plain barrier serves any number of stores, but has the table scanned or logged whole. So a
// function that has written to a large table tests the flags at each store instead. That keeps a
// loop from being run in strips, so a store that holds no reference does it only for a snapshot.
func (b *builder) tableBarrier(t *ir.Value, stored object.TagSet, log abi.Helper, place ...*ir.Value) {
	isReference := stored >= object.TagString.Set()
	if !b.wroteSnapshotTable && !(b.wroteOldTable && isReference) {
		b.barrier(t, stored)
		return
	}
	flags, class := int64(object.InSnapshot), snapshotFlags
	if isReference {
		flags, class = object.InSnapshot|object.Scanned, scannedFlags
	}
	// Every helper logs the table itself and its slots, and once is enough for those.
	headLogged := key{op: ir.Helper, x: t, aux: flags, memory: b.version(class)}
	isNew := b.lookup(b.barrierKey(t, class)) != nil
	if !isNew && (log != vm.HelperLogTable || b.lookup(headLogged) == nil) {
		logged := b.newJoin()
		b.when(ir.AnyBits, b.load(t, objectFlags), b.int(flags), cold, func() {
			b.helper(log, append([]*ir.Value{t}, place...)...)
			logged.arrive()
		})
		logged.arrive()
		logged.meet(0)
		b.remember(headLogged, t)
	}
}

func (b *builder) passedBarrier(obj *ir.Value) {
	b.remember(b.barrierKey(obj, snapshotFlags), obj)
	b.remember(b.barrierKey(obj, scannedFlags), obj)
}
