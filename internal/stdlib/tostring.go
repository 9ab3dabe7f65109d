package stdlib

import (
	"hash/fnv"
	"strconv"

	"github.com/tycho-lua/tycho/internal/runtime/heap"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

var words = [...]*object.String{
	object.TagNil:   object.Static("nil"),
	object.TagFalse: object.Static("false"),
	object.TagTrue:  object.Static("true"),
}

// ToString returns the string that Lua's tostring does. It may call a metamethod.
func ToString(s *vm.State, v Value) Value {
	if handler := s.Metamethod(v, object.EventToString); !handler.IsNil() {
		if v = vm.First(s.Call(handler, v)); v.Tag != object.TagString && !v.IsNumber() {
			s.Errorf("'__tostring' must return a string")
		}
	}
	switch {
	case v.Tag == object.TagString:
		return v
	case v.IsNumber():
		return s.NumberToString(v)
	case v.Tag <= object.TagTrue:
		return words[v.Tag].Value()
	}
	kind := v.Tag.TypeName()
	if name := s.Metamethod(v, object.EventName); name.Tag == object.TagString && (!s.Lua51 || object.ClassOf(v) != nil) {
		kind = name.Str().Text()
	}
	b := newBuffer(s)
	b.add(kind)
	b.add(": 0x")
	b.need(16)
	b.bytes = strconv.AppendUint(b.bytes, Address(s, v), 16)
	return b.finish()
}

// maxShortString is the length up to which reference Lua keeps one copy of a string.
const maxShortString = 40

var addressesKey = object.Static("_ADDRESSES")

// Address returns the number that %p shows for v, or 0 if v is no object. Objects
// are numbered as they are asked about, so a script prints the same on every run
// and learns nothing about the host's memory.
func Address(s *vm.State, v Value) uint64 {
	const first, gap = 0x550000000000, 64
	st := Of(s)
	switch {
	case v.Tag < object.TagLight:
		return 0
	case v.Tag != object.TagString:
		known := weakKeyed(s, addressesKey)
		n := s.Get(known, v)
		if n.Tag != object.TagInt {
			st.addresses++
			n = object.Int(st.addresses)
			s.Set(known, v, n)
		}
		return first + gap*n.Bits
	}
	str := v.Str()
	// Which long strings are one object depends on the tier.
	if str.Len <= maxShortString || s.Deterministic() || str.Mark == heap.Shared || str.Mark == heap.Permanent {
		s.Spend(int64(str.Len / scannedPerStep))
		h := fnv.New64a()
		h.Write(str.Bytes())
		return h.Sum64()>>16 | 3<<45
	}
	// A weak table would keep a string for ever. One that a State made has no owner,
	// which leaves room for its number.
	if str.Owner == 0 {
		st.addresses++
		str.Owner = object.UnitID(st.addresses)
	}
	return first + gap*uint64(str.Owner)
}

var weakKeys = newLibrary("", constant("__mode", object.PrivateWeakKeys.Value()))

// weakKeyed returns the table with weak keys that the registry has at key.
func weakKeyed(s *vm.State, key *object.String) *object.Table {
	v := s.GetString(s.Registry, key)
	if v.Tag != object.TagTable {
		v = s.NewTable(0, 0).Value()
		s.SetMetatable(v, weakKeys.newTable(s, 0))
		s.SetString(s.Registry, key, v, object.Literal)
	}
	return v.Table()
}
