package object

import (
	"hash/maphash"
	"slices"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/heap"
)

// origins is the optional record of where each live table was made and where its keys
// were set, for errors about a value that is found wrong later. A table has no room for
// that, and only the interpreter keeps it.
//
// Each table has a log of its stores. The library writes to tables without a note, so
// an entry counts only while the table still has that value under that key. A log
// drops the other entries whenever it has doubled, which keeps it in proportion to
// its table.
type origins struct {
	byTable map[uintptr]*tableOrigin // nil while there is no record
	list    []*tableOrigin
	old     int // how many of list have survived a collection
}

type tableOrigin struct {
	table     uintptr
	made      position // zero if no constructor did
	stores    []keyOrigin
	compactAt int
	old       bool // it has survived a collection
}

// size includes its places in the map and in the list.
func (o *tableOrigin) size() int64 { return int64(unsafe.Sizeof(*o)) + 40 + heap.ListBytes(o.stores) }

type position struct {
	in   *bytecode.Proto
	line int
}

// A keyOrigin has fingerprints, so that it keeps nothing alive. A collision costs a wrong line.
type keyOrigin struct {
	key   uint64
	in    *bytecode.Proto
	line  int32
	value uint32
}

var originSeed = maphash.MakeSeed()

func keyFingerprint(key Value) uint64 {
	if key.Tag == TagString {
		const most = 256 // of each end, so that a store takes constant time
		text := key.Str().Text()
		n := min(len(text), most)
		return maphash.String(originSeed, text[:n]) ^ 3*maphash.String(originSeed, text[len(text)-n:]) ^ uint64(len(text))
	}
	if i, ok := key.ToInteger(); ok {
		key = Int(i)
	}
	return key.Bits ^ uint64(key.Tag)<<56
}

func valueFingerprint(v Value) uint32 { return uint32(v.Bits^v.Bits>>32) ^ uint32(v.Tag)<<28 }

// RecordOrigins starts the record.
func (sp *Space) RecordOrigins() { sp.origins.byTable = map[uintptr]*tableOrigin{} }

// RecordsOrigins reports whether the interpreter must call NoteTable and NoteStore.
func (sp *Space) RecordsOrigins() bool { return sp.origins.byTable != nil }

func (sp *Space) originFor(t *Table) *tableOrigin {
	o := sp.origins.byTable[heap.AddressOf(t)]
	if o == nil {
		o = &tableOrigin{table: heap.AddressOf(t)}
		sp.Charge(o.size())
		sp.origins.byTable[o.table], sp.origins.list = o, append(sp.origins.list, o)
		t.Flags |= Recorded
	}
	return o
}

// NoteTable records that a constructor on a line of p has made t.
func (sp *Space) NoteTable(t *Table, p *bytecode.Proto, line int) {
	sp.originFor(t).made = position{p, line}
}

// NoteStore records that a line of p sets t[key] to v. If NoteStore is called again
// for t, that store must have been done.
func (sp *Space) NoteStore(t *Table, key, v Value, p *bytecode.Proto, line int) {
	if v.IsNil() {
		return
	}
	o, store := sp.originFor(t), keyOrigin{keyFingerprint(key), p, int32(line), valueFingerprint(v)}
	const leastLog = 64
	before := o.size()
	if len(o.stores) >= max(o.compactAt, leastLog) {
		sp.compactOrigin(o, t)
	}
	o.stores = append(o.stores, store)
	if growth := o.size() - before; growth != 0 {
		sp.resize(growth, o.old)
	}
}

// compactOrigin keeps the last entry of each key that t has.
func (sp *Space) compactOrigin(o *tableOrigin, t *Table) {
	wanted := map[uint64]bool{}
	for key, _, c := sp.Next(t, 0); !key.IsNil(); key, _, c = sp.Next(t, c) {
		wanted[keyFingerprint(key)] = true
	}
	// The stores until the next time pay for the walk over t, holes included.
	walk, kept := max(len(wanted), t.Span()), len(o.stores)
	for _, store := range slices.Backward(o.stores) {
		if wanted[store.key] {
			delete(wanted, store.key)
			kept--
			o.stores[kept] = store
		}
	}
	o.stores = slices.Clone(o.stores[kept:])
	o.compactAt = len(o.stores) + walk
}

// OriginOf returns the chunk and line that set t[key]. If that is unknown, or key is
// nil, it returns those of t's constructor, or else "" and 0.
func (sp *Space) OriginOf(t *Table, key Value) (source string, line int) {
	o := sp.origins.byTable[heap.AddressOf(t)]
	if o == nil {
		return "", 0
	}
	at := o.made
	if !key.IsNil() {
		k, v := keyFingerprint(key), valueFingerprint(sp.Get(t, key))
		for _, store := range slices.Backward(o.stores) {
			if store.key == k && store.value == v {
				at = position{store.in, int(store.line)}
				break
			}
		}
	}
	if at.in == nil {
		return "", 0
	}
	return at.in.Source, at.line
}

func (sp *Space) sweepOrigins(full bool) {
	o := &sp.origins
	if full {
		o.old = 0
	}
	o.old += len(slices.DeleteFunc(o.list[o.old:], func(t *tableOrigin) bool {
		dead := sp.isDead(t.table)
		if dead {
			delete(o.byTable, t.table)
		}
		t.old = true
		return dead
	}))
	o.list = o.list[:o.old]
}
