package object

import (
	"maps"
	"testing"
	"unsafe"
)

// slotsOf reads the map m as machine code does, and reports whether it is small.
func slotsOf[K comparable, V any](m map[K]V) (found map[K]V, small bool) {
	p, t := *(*unsafe.Pointer)(unsafe.Pointer(&m)), mapOf[K, V]{}.describe(NoScalar)
	if *(*int)(unsafe.Add(p, MapTablesOffset)) != 0 {
		return nil, false
	}
	found = map[K]V{}
	for i, group := uintptr(0), *(*unsafe.Pointer)(unsafe.Add(p, MapGroupOffset)); group != nil && i < SmallMapSlots; i++ {
		if slot := unsafe.Add(group, SmallMapSlots+i*t.SlotSize); *(*byte)(unsafe.Add(group, i))&SlotIsFree == 0 {
			found[*(*K)(slot)] = *(*V)(unsafe.Add(slot, t.ValueOffset))
		}
	}
	return found, true
}

func checkLayout[K, V comparable](t *testing.T, entry func(i int) (K, V)) {
	m := map[K]V{}
	check := func() {
		found, small := slotsOf(m)
		if length := *(*int)(unsafe.Add(*(*unsafe.Pointer)(unsafe.Pointer(&m)), MapLenOffset)); length != len(m) || small && !maps.Equal(found, m) {
			t.Errorf("%T reads as %d entries %v, want %v", m, length, found, m)
		} else if small != (len(m) <= SmallMapSlots) {
			t.Errorf("a %T of %d entries: small is %v", m, len(m), small)
		}
	}
	for i := range 2 * SmallMapSlots {
		check()
		key, value := entry(i)
		if m[key] = value; i%3 == 1 && len(m) < SmallMapSlots {
			delete(m, key)
		}
	}
}

func TestSmallMapsAreLaidOutAsMachineCodeExpects(t *testing.T) {
	if !KnowsSmallMaps {
		t.Skip("machine code leaves all maps to Go")
	}
	checkLayout(t, func(i int) (string, any) { return string(rune('a' + i)), i })
	checkLayout(t, func(i int) (string, uint8) { return string(rune('a' + i)), uint8(i) })
	checkLayout(t, func(i int) (uint8, uint64) { return uint8(i), uint64(i) << 40 })
	checkLayout(t, func(i int) (uint16, uint8) { return uint16(i) << 8, uint8(i) })
	checkLayout(t, func(i int) (uint32, string) { return uint32(i), string(rune('a' + i)) })
}
