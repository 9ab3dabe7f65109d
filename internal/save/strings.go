package save

import "github.com/tycho-lua/tycho/internal/runtime/object"

// Strings that share a buffer, in both directions. Each brings only the bytes that those before it
// have not, so the save has none of a longer string that has gone.

// A writtenBuffer has its number in the save, and how many of its bytes are there.
type writtenBuffer struct{ number, filled int }

func (w *writer) appendString(s *object.String) {
	buffer := s.SavedBuffer()
	b, known := w.buffers[buffer]
	if !known {
		b.number = len(w.buffers)
	}
	w.byte(tagAppendString)
	if w.count(b.number); !known {
		w.count(buffer.Used)
		w.count(buffer.Capacity)
	}
	text := s.Text()
	w.count(len(text))
	w.text(text[min(b.filled, len(text)):])
	w.buffers[buffer] = writtenBuffer{b.number, max(b.filled, len(text))}
}

func (r *reader) appendString() Value {
	number := r.upTo(len(r.buffers))
	if number == len(r.buffers) {
		r.buffers = append(r.buffers, object.SavedBuffer{Used: r.upTo(object.MaxStringLen), Capacity: r.upTo(object.MaxStringLen)})
		r.reserve(int64(r.buffers[number].Capacity))
	}
	s, err := r.s.RestoreAppendString(&r.buffers[number], r.upTo(object.MaxStringLen), r.text())
	check(err)
	r.reserve(0)
	return s.Value()
}
