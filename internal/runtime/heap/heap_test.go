package heap

import (
	"math/rand/v2"
	"testing"

	"github.com/tycho-lua/tycho/internal/runtime/abi"
)

type lenient struct{}

func (lenient) Refilling()    {}
func (lenient) Reserve(int64) {}

func newHeap() *Heap {
	h := new(Heap)
	h.Init(new(abi.Region), lenient{})
	return h
}

// A probe is an object that is filled with its own address, after its header.
type probe struct{ addr, size uintptr }

func newProbe(h *Heap, size uintptr) probe {
	p := probe{h.AllocAny(size), size}
	for i := range p.body() {
		p.body()[i] = p.addr
	}
	*At[Header](p.addr) = Header{}
	return p
}

func (p probe) body() []uintptr { return Slice[uintptr](p.addr+8, int(p.size/8-1)) }

func (p probe) mark(m Mark) {
	At[Header](p.addr).Mark = m
	Keep(p.addr, p.size)
}

func TestMarkedObjectsSurviveEverySweep(t *testing.T) {
	h, random := newHeap(), rand.New(rand.NewPCG(1, 2))
	var live []probe
	epoch := Mark(1)
	for round := range 30 {
		for range 8000 {
			size := 16 + 8*uintptr(random.IntN(1<<random.IntN(10)))
			if p := newProbe(h, size); random.IntN(8) == 0 {
				p.mark(epoch)
				live = append(live, p)
			}
		}
		h.Tight = round%3 == 0
		if h.SweepYoung(epoch, true); round%5 == 4 {
			h.Unmark()
			epoch++
			live = live[len(live)/3:]
			for _, p := range live {
				p.mark(epoch)
			}
			h.BeginSweep(epoch, 0, true) // the next round's allocation carries it on
			if round%10 == 4 {
				h.FinishSweep()
				h.Trim(0)
			}
		}
		for _, p := range live {
			for _, word := range p.body() {
				if word != p.addr {
					t.Fatalf("round %d: an object of %d bytes holds %#x, want %#x", round, p.size, word, p.addr)
				}
			}
		}
	}
}

func TestGarbageIsReused(t *testing.T) {
	h := newHeap()
	for range 50 {
		for range 1000 {
			newProbe(h, 64)
		}
		newProbe(h, 10000)
		h.SweepYoung(1, false)
	}
	if got, want := h.Allocated(), int64(50*(64000+10000)); got != want {
		t.Errorf("allocated %d bytes, want %d", got, want)
	}
	if got := h.Footprint(); got > 256<<10 {
		t.Errorf("footprint is %d bytes, want at most 256 KiB", got)
	}
}

func TestSweepInSlicesGivesMemoryBack(t *testing.T) {
	h := newHeap()
	for h.Footprint() < 3*sweepBatch*maxChunk {
		h.Alloc(MaxSmall)
	}
	h.BeginSweep(1, 0, false)
	if h.SweepSome() {
		t.Error("one slice swept three batches")
	}
	if h.FinishSweep(); h.Footprint() != 0 {
		t.Errorf("footprint is %d bytes, want 0", h.Footprint())
	}
}

func TestSizeClassesFitClosely(t *testing.T) {
	for words := MaxSmall/8 + 1; words <= maxSpareObject/8; words++ {
		class := classOf(words)
		if class >= spareClasses || wordsOf(class) < words || wordsOf(class-1) >= words {
			t.Fatalf("%d words are in class %d, of %d words", words, class, wordsOf(class))
		}
	}
}

func TestGrowingObjectReusesItsPredecessors(t *testing.T) {
	h, seen := newHeap(), map[uintptr]bool{}
	const count = 4000
	for i := range uintptr(count) {
		newProbe(h, 4000+8*i)
		if seen[AddressOf(&h.objects[len(h.objects)-1].memory[0])] = true; i%40 == 0 {
			h.SweepYoung(1, false)
		}
	}
	if len(seen) > count/10 {
		t.Errorf("%d objects took %d allocations", count, len(seen))
	}
}

func TestBigObjectsAreKeptOnlyIfTheyRecur(t *testing.T) {
	h := newHeap()
	for size := uintptr(2 << 20); size <= 16<<20; size *= 2 {
		newProbe(h, size)
		if h.SweepYoung(1, false); h.Footprint() != 0 {
			t.Fatalf("growth to %d bytes has left %d", size, h.Footprint())
		}
	}
	for _, size := range []uintptr{2 << 20, 8 << 20} {
		newProbe(h, size)
		h.SweepYoung(1, false)
		kept := h.Footprint()
		if newProbe(h, size); kept < int64(size) || h.Footprint() != kept {
			t.Errorf("an object of %d bytes took the footprint from %d to %d, want it reused", size, kept, h.Footprint())
		}
	}
	for range maxBigSpareAge + 2 {
		h.SweepYoung(1, false)
	}
	if h.Footprint() != 0 {
		t.Errorf("%d bytes are kept for good", h.Footprint())
	}
	h.Crowded = true
	for range 3 {
		newProbe(h, 8<<20)
		if h.SweepYoung(1, false); h.Footprint() != 0 {
			t.Fatalf("a limited heap keeps %d bytes", h.Footprint())
		}
	}
}

func TestMoveKeepsEveryWord(t *testing.T) {
	from, to := make([]uint64, 3*minReleased/8+5), make([]uint64, 3*minReleased/8+5)
	for i := range from {
		from[i] = uint64(i)
	}
	new(Heap).Move(to, from, false)
	for i, word := range to {
		if word != uint64(i) {
			t.Fatalf("word %d is %d", i, word)
		}
	}
}

func TestCursorFindsEveryHoleThatIsLongEnough(t *testing.T) {
	h := newHeap()
	addr, random := h.Alloc(8)&^(blockSize-1), rand.New(rand.NewPCG(1, 2))
	for range 500 {
		b, size := At[block](addr), 8*uintptr(1+random.IntN(40))
		b.marked = bitmap{}
		var want []abi.Region
		for at, end := addr+8*firstWord, addr+blockSize; at < end; {
			hole := abi.Region{Next: at, End: min(at+8*uintptr(random.IntN(1<<random.IntN(8))), end)}
			if hole.End-hole.Next >= size {
				want = append(want, hole)
			}
			if at = min(hole.End+8*uintptr(1+random.IntN(1<<random.IntN(9))), end); at > hole.End {
				Keep(hole.End, at-hole.End)
			}
		}
		b.used = b.marked
		c := cursor{addr, firstWord}
		for _, hole := range append(want, abi.Region{}) {
			if got := c.next(size); got != hole {
				t.Fatalf("for %d bytes got the hole %x, want %x", size, got, hole)
			}
		}
	}
}

func TestRowsThatDieTogetherAreReused(t *testing.T) {
	h, seen := newHeap(), map[uintptr]bool{}
	const rows = 200
	for range 5 {
		for range rows {
			newProbe(h, 64<<10)
			seen[AddressOf(&h.objects[len(h.objects)-1].memory[0])] = true
		}
		h.SweepYoung(1, false)
	}
	if len(seen) != rows {
		t.Errorf("five times %d rows took %d allocations", rows, len(seen))
	}
	for range maxSpareAge + 1 {
		h.SweepYoung(1, false)
	}
	if h.Footprint() != 0 {
		t.Errorf("%d bytes are kept for good", h.Footprint())
	}
}
