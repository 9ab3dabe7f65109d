package bind

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A jsonWriter keeps a long text in pieces. One slice would leave several times its size
// behind as it grew, and no limit counts that.
type jsonWriter struct {
	*decoder
	pieces [][]byte
	tail   []byte
}

const jsonPiece = 256 << 10

func jsonEncode(s *host.Isolate) Value {
	w := jsonWriter{decoder: &decoder{meter: meter{s: s}}}
	if m := w.value(s.CheckAny(1)); m != nil {
		errorf(s, "cannot encode as JSON: %v", m)
	} else if w.pieces == nil {
		return s.NewStringBytes(w.tail)
	}
	text := s.AllocString(w.chargeCopy())
	w.copyTo(text.Bytes())
	return text.Value()
}

// json returns v as JSON.
func (d *decoder) json(v Value) ([]byte, *mismatch) {
	storing := d.storing
	defer func() { d.storing = storing }()
	d.storing = false // the text keeps nothing of v
	w := jsonWriter{decoder: d}
	if m := w.value(v); m != nil || w.pieces == nil {
		return w.tail, m
	}
	text := make([]byte, w.chargeCopy())
	w.copyTo(text)
	return text, nil
}

func (w *jsonWriter) spill() {
	if len(w.tail) >= jsonPiece {
		w.pieces, w.tail = append(w.pieces, bytes.Clone(w.tail)), w.tail[:0]
	}
}

// chargeCopy charges for a copy of the whole text, and returns its length.
func (w *jsonWriter) chargeCopy() int {
	n := len(w.tail)
	for _, piece := range w.pieces {
		n += len(piece)
	}
	w.charge(int64(n))
	return n
}

func (w *jsonWriter) copyTo(text []byte) {
	for _, piece := range w.pieces {
		text = text[copy(text, piece):]
	}
	copy(text, w.tail)
}

func (w *jsonWriter) value(v Value) *mismatch {
	w.spill()
	before := len(w.tail)
	v = w.resolve(v)
	switch b := bindingOf(v); {
	case v.IsNil() || v == null:
		w.tail = append(w.tail, "null"...)
	case v.Tag <= object.TagTrue:
		w.tail = strconv.AppendBool(w.tail, v.Truthy())
	case v.Tag == object.TagInt:
		w.tail = strconv.AppendInt(w.tail, v.Int(), 10)
	case v.Tag == object.TagFloat && !math.IsInf(v.Float(), 0) && !math.IsNaN(v.Float()):
		text, _ := json.Marshal(v.Float()) // it is finite
		w.tail = append(w.tail, text...)
	case v.Tag == object.TagString:
		return w.string(v.Str().Text())
	case object.ClassOf(v) == jsonClass:
		w.raw(documentOf(w.s, v).text)
		return nil
	case b != nil:
		text, m := w.marshal(viewOf(w.s, v))
		w.raw(text)
		return m
	case vm.TypeOf(v) == object.TagTable:
		return w.table(w.withInherited(v))
	default:
		return mismatchf("JSON has no %s", describe(v))
	}
	w.charge(int64(len(w.tail) - before + 1))
	return nil
}

// raw writes text that is JSON.
func (w *jsonWriter) raw(text string) {
	w.charge(int64(len(text)))
	for ; len(text) > jsonPiece; text = text[jsonPiece:] {
		w.tail = append(w.tail, text[:jsonPiece]...)
		w.spill()
	}
	w.tail = append(w.tail, text...)
}

func (w *jsonWriter) string(text string) *mismatch {
	// An escape takes up to six bytes, so a long string goes in pieces.
	const piece = 16 << 10
	if w.spend(int64(len(text) / scannedPerStep)); !utf8.ValidString(text) {
		return mismatchf("string is not UTF-8")
	}
	w.tail = append(w.tail, '"')
	for text != "" {
		w.spill()
		n, before := min(len(text), piece), len(w.tail)
		for n < len(text) && !utf8.RuneStart(text[n]) {
			n++
		}
		quoted := gjson.AppendJSONString(w.tail, text[:n])
		w.tail, text = append(quoted[:before], quoted[before+1:len(quoted)-1]...), text[n:]
		w.charge(int64(len(w.tail) - before))
	}
	w.tail = append(w.tail, '"')
	w.charge(3)
	return nil
}

func (w *jsonWriter) table(t *object.Table) *mismatch {
	if m := w.enter(t); m != nil {
		return m
	}
	defer w.leave()
	w.charge(3)
	if w.naturalCodec(t) == listCodec {
		w.tail = append(w.tail, '[')
		for i, v := range t.Items() {
			if w.spend(1); i > 0 {
				w.tail = append(w.tail, ',')
			}
			if m := w.value(v); m != nil {
				return m.under(t, object.Int(int64(i+1)))
			}
		}
		w.tail = append(w.tail, ']')
		return nil
	}
	w.tail = append(w.tail, '{')
	first := true
	for key, v := range w.s.Pairs(t) {
		if w.spend(1); key.Tag != object.TagString {
			return mismatchf("table is not a list, and has the key %s, which is not a string", literal(key)).in(t)
		} else if !first {
			w.tail = append(w.tail, ',')
		}
		first = false
		m := w.string(key.Str().Text())
		if w.tail = append(w.tail, ':'); m == nil {
			m = w.value(v)
		}
		if m != nil {
			return m.under(t, key)
		}
	}
	w.tail = append(w.tail, '}')
	return nil
}

// withInherited is flatten. For an UnmarshalJSON, it adds what t inherits, as a struct would get that.
func (w *jsonWriter) withInherited(t Value) *object.Table {
	if !w.validating || t.Tag != object.TagTable || t.Table().Meta == 0 {
		return w.flatten(t)
	}
	all := w.s.NewTable(0, 0)
	for _, from := range slices.AppendSeq([]Value{t}, w.ancestors(t)) {
		for key, v := range w.s.Pairs(w.flatten(from)) {
			// A class has its methods and metamethods there too.
			isData := from == t || v.Tag != object.TagFunction && !isMetamethod(key, v)
			if w.spend(1); isData && w.s.Get(all, key).IsNil() {
				w.s.Set(all, key, v)
			}
		}
	}
	return all
}
