package stdlib

import (
	"io"
	"slices"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
)

// What one step pays for. Each is some tens of nanoseconds of work.
const (
	bytesPerStep   = 2048 // copied or compared in bulk
	scannedPerStep = 64   // bytes handled one by one
	itemsPerStep   = 64   // of an array part, or arguments
	lookupsPerStep = 4    // of keys that may be hashed, or other work of that order
)

// spendBytes charges for copying n bytes.
func spendBytes(s *vm.State, n int) {
	if n >= bytesPerStep {
		s.NoteBulk(n)
		s.Spend(int64(n / bytesPerStep))
	}
}

// tick charges for iteration i, from 0, of a loop in which a step pays for perStep
// of them. perStep is a power of two.
func tick(s *vm.State, i, perStep int) {
	if i&(perStep-1) == perStep-1 {
		s.Spend(1)
	}
}

// A workspace is Go memory that a State reuses. It holds nothing between calls.
type workspace struct {
	spare    [4][]byte
	spares   int
	matcher  pattern.Matcher
	patterns *patternCaches   // of the State's version
	pattern  *pattern.Pattern // or nil; for those that are not cached
	searches int              // counted until there are filters
}

// workspaceOf makes the workspace at its first use, which keeps a fresh State small.
func workspaceOf(s *vm.State) *workspace {
	if w := Of(s).work; w != nil {
		return w
	}
	return newWorkspace(s)
}

func newWorkspace(s *vm.State) *workspace {
	w := &workspace{patterns: &patterns}
	if s.Lua51 {
		w.patterns = &patterns51
	}
	w.matcher.Hook = func(units int) error {
		chargeMatching(s, units, nil)
		return nil
	}
	Of(s).work = w
	return w
}

// A buffer builds a string for the running builtin, which may call Lua meanwhile.
// A short one is in Go memory that is used again. A long one moves to the State's
// heap, where the memory limit sees it, and an error leaves it to the collector.
type buffer struct {
	s *vm.State
	w *workspace
	// bytes may be appended to directly, within what need has provided.
	bytes []byte
	home  *object.Box // roots the heap string that bytes is in, if it is
}

const maxGoBuffer = 32 << 10

func newBuffer(s *vm.State) buffer {
	w := workspaceOf(s)
	if w.spares == 0 {
		return buffer{s: s, w: w}
	}
	w.spares--
	return buffer{s: s, w: w, bytes: w.spare[w.spares]}
}

// need makes room for n more bytes.
func (b *buffer) need(n int) {
	if n > cap(b.bytes)-len(b.bytes) {
		b.grow(n)
	}
}

func (b *buffer) grow(n int) {
	total := len(b.bytes) + n
	if total <= maxGoBuffer {
		b.bytes = slices.Grow(b.bytes, max(n, 256))
		return
	}
	larger := b.s.AllocString(max(total, min(2*len(b.bytes), object.MaxStringLen)))
	bytes := append(larger.Bytes()[:0], b.bytes...)
	if b.home == nil {
		b.release()
		b.home = b.s.Root(b.s.NewBox(object.Nil).Ref()).Box()
	}
	b.s.Store(b.home, larger.Value())
	b.bytes = bytes
}

// add appends text, and charges for that.
func (b *buffer) add(text string) {
	if len(text) >= bytesPerStep || len(text) > cap(b.bytes)-len(b.bytes) {
		spendBytes(b.s, len(text))
		b.need(len(text))
	}
	// Unlike append, this stores no pointer, and so has no write barrier.
	start := len(b.bytes)
	if b.bytes = b.bytes[:start+len(text)]; len(text) == 1 {
		b.bytes[start] = text[0]
	} else if text != "" {
		copy(b.bytes[start:], text)
	}
}

func (b *buffer) addByte(c byte) {
	b.need(1)
	b.bytes = append(b.bytes, c)
}

// addText appends v and reports true if it is a string or a number.
func (b *buffer) addText(v Value) bool {
	switch {
	case v.Tag == object.TagString:
		b.add(v.Str().Text())
	case v.IsNumber():
		b.need(32)
		b.bytes = b.s.AppendNumber(b.bytes, v)
	default:
		return false
	}
	return true
}

// addAll appends the rest of r.
func (b *buffer) addAll(r io.Reader) error {
	const piece = 16 << 10
	for {
		b.need(piece)
		n, err := r.Read(b.bytes[len(b.bytes) : len(b.bytes)+piece])
		b.bytes = b.bytes[:len(b.bytes)+n]
		b.s.Spend(1 + int64(n/scannedPerStep))
		if err == io.EOF {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// release ends the use of b.
func (b *buffer) release() {
	if w := b.w; b.home == nil && w.spares < len(w.spare) {
		w.spare[w.spares] = b.bytes[:0]
		w.spares++
	}
}

// finish ends the use of b, and returns its string.
func (b *buffer) finish() Value {
	v := b.s.NewStringBytes(b.bytes)
	b.release()
	return v
}
