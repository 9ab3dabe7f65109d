package object

// A MegamorphicCache finds one key in any shape. It has an entry for each ShapeID that
// existed when it was made: MegamorphicAbsent, MegamorphicHashed, or the key's slot plus
// MegamorphicSlots.
type MegamorphicCache []uint8

const (
	MegamorphicHashed = iota // the key may be in the hash part
	MegamorphicAbsent
	MegamorphicSlots
)

const maxMegamorphicShapes = 1 << 12

// MegamorphicCache returns the megamorphic cache for key.
func (t *Shapes) MegamorphicCache(key *String) MegamorphicCache {
	t.mu.Lock()
	defer t.mu.Unlock()
	count := min(int(t.count.Load()), maxMegamorphicShapes)
	if c := t.megamorphic[key.Text()]; len(c) == 2*count {
		return c
	}
	c := make(MegamorphicCache, 2*count)
	for i := 1; i < count; i++ {
		c[2*i] = MegamorphicAbsent
		if f := t.All[i].Find(key); f != nil {
			c[2*i], c[2*i+1] = f.Slot+MegamorphicSlots, f.Slot+MegamorphicSlots
		}
	}
	if t.megamorphic == nil || len(t.megamorphic) >= 256 {
		t.megamorphic = make(map[string]MegamorphicCache)
	}
	if key.Len <= maxShapeKeyLen {
		t.megamorphic[string(key.Bytes())] = c
	}
	return c
}
