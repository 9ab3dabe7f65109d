package object

import (
	"slices"
	"sync"
	"sync/atomic"
	"weak"
)

// A field guard moves a check from the loads of a field to its stores, which are fewer.
// It records the tags that the field has held. While all its functions have had one Proto,
// or all its tables one length, it records that too. For one field:
//
//	store             guard afterwards             invalidates code that assumed
//	o.v = {1, 2}      table of length 2
//	o.v = {3, 4}      the same
//	o.v = {1, 2, 3}   table                        the length
//	o.v = false       table or false               the tags
//
// The interpreter calls UpdateGuard before a store, unless the tag is in Unguarded, which
// means that the guard has nothing more to lose by it. Optimized code checks the value
// against the guard that it was compiled with, and deoptimizes if that would have to widen.
//
// The length of a table can change with no store to the field. So a table that is stored
// under a guarded length gets the LengthGuarded flag, and reports its own change.

// A Field is a slot of a shape and of all shapes that extend it, with a guard on
// what it has held in any table of any State. The guard only widens, and does so
// before the store that breaks it, so optimized code may rely on it unchecked.
type Field struct {
	Key  *String
	Hash uint32
	// Unguarded is the set of tags whose values can be stored without a look at the guard.
	Unguarded atomic.Uint32
	Slot      uint8

	family     *Quota // whose chunks use it, or nil if any may
	tags       atomic.Uint32
	proto      atomic.Uintptr // of all functions held, unless Unguarded has TagFunction
	length     atomic.Uint32  // of all tables held, unless Unguarded has TagTable
	weakProto  weak.Pointer[Proto]
	dependents [3]dependents // by Aspect
}

// An Aspect is one of the things that a field guard records.
type Aspect uint8

const (
	AspectTags Aspect = iota
	AspectProto
	AspectLength
)

// A FieldGuard is what a Field has held up to some moment.
type FieldGuard struct {
	Tags TagSet
	// Unguarded is the part of Tags about which nothing more is recorded.
	Unguarded TagSet
	Proto     *Proto // of every function, or nil
	Length    uint32 // of the array part of every table, or 0
}

// maxGuardedLength bounds the arrays whose length a guard records.
const maxGuardedLength = 64

// Guards orders all widening of guards and all installing of code in an Engine.
type Guards struct {
	mu sync.Mutex
	// A table does not know the fields that hold it. When one that is LengthGuarded
	// changes its length, all fields that record that length give it up, in the families
	// whose code its State has run.
	byLength       [maxGuardedLength + 1]map[*Quota][]*Field
	breakpointBits uint // functions that have a BreakpointBit
}

// Read returns the guard of f as it is now.
func (g *Guards) Read(f *Field) FieldGuard {
	g.mu.Lock()
	defer g.mu.Unlock()
	return f.guard()
}

func (f *Field) guard() FieldGuard {
	guard := FieldGuard{Tags: TagSet(f.tags.Load()), Unguarded: TagSet(f.Unguarded.Load())}
	if !guard.Unguarded.Has(TagFunction) {
		guard.Proto = f.weakProto.Value()
	}
	if !guard.Unguarded.Has(TagTable) {
		guard.Length = f.length.Load()
	}
	return guard
}

// UpdateGuard must be called before v is stored in the field f of any table.
func (sp *Space) UpdateGuard(f *Field, v Value) {
	if f.Unguarded.Load()>>(v.Tag&15)&1 == 0 {
		sp.widenGuard(f, v)
	}
}

func (sp *Space) widenGuard(f *Field, v Value) {
	if TagSet(f.tags.Load()).Has(v.Tag) {
		switch {
		case v.Tag == TagFunction && f.proto.Load() == v.Closure().ProtoAddr:
			return
		case v.Tag == TagTable && f.length.Load() == v.Table().Len:
			v.Table().guardLength()
			return
		}
	}
	g := &sp.Shapes.Guards
	g.mu.Lock()
	defer g.mu.Unlock()
	// Code is invalidated before the guard changes: a State that sees the wider
	// guard, and so stores without the lock, must also see that.
	first := !TagSet(f.tags.Load()).Has(v.Tag)
	if first {
		f.dependents[AspectTags].invalidate()
	}
	unguarded := true
	switch v.Tag {
	case TagFunction:
		if first {
			f.weakProto = weak.Make(v.Closure().Proto())
			f.proto.Store(v.Closure().ProtoAddr)
		}
		if unguarded = f.proto.Load() != v.Closure().ProtoAddr; unguarded {
			f.dependents[AspectProto].invalidate()
		}
	case TagTable:
		n := v.Table().Len
		if first && n > 0 && n <= maxGuardedLength {
			f.length.Store(n)
			if g.byLength[n] == nil {
				g.byLength[n] = map[*Quota][]*Field{}
			}
			g.byLength[n][f.family] = append(g.byLength[n][f.family], f)
		}
		if unguarded = n == 0 || f.length.Load() != n; unguarded {
			f.dependents[AspectLength].invalidate()
		} else {
			v.Table().guardLength()
		}
	}
	if unguarded {
		f.Unguarded.Or(uint32(v.Tag.Set()))
	}
	f.tags.Or(uint32(v.Tag.Set()))
}

// guardLength makes every change to the length of t go through unguardLength.
func (t *Table) guardLength() {
	t.Flags |= LengthGuarded
	t.AppendLimit = 0
}

// unguardLength must be called before the length of a LengthGuarded table changes.
func (sp *Space) unguardLength(t *Table) {
	g := &sp.Shapes.Guards
	g.mu.Lock()
	fields := g.byLength[t.Len]
	unguard := func(family *Quota) {
		for _, f := range fields[family] {
			f.dependents[AspectLength].invalidate()
			f.Unguarded.Or(uint32(TagTable.Set()))
		}
		delete(fields, family)
	}
	if len(sp.families) > maxFamilies {
		for family := range fields {
			unguard(family)
		}
	} else if len(fields) > 0 {
		unguard(nil)
		for _, family := range sp.families {
			unguard(family)
		}
	}
	g.mu.Unlock()
	t.Flags &^= LengthGuarded
	t.resetAppendLimit()
}

// forget drops f, whose shapes have gone.
func (g *Guards) forget(f *Field) {
	g.mu.Lock()
	defer g.mu.Unlock()
	fields := g.byLength[f.length.Load()]
	if rest := slices.DeleteFunc(fields[f.family], func(other *Field) bool { return other == f }); len(rest) > 0 {
		fields[f.family] = rest
	} else {
		delete(fields, f.family)
	}
}
