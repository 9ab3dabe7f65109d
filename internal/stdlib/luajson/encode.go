package luajson

import (
	"bytes"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/tycho-lua/tycho/internal/number"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// A GoValue is the Binding of a view of Go data.
type GoValue interface {
	// OwnTable returns the table that has the contents of u if that is the script's own copy, and else nil.
	OwnTable(u *object.Userdata) Value
	// Marshal returns valid JSON for the Go value of u.
	Marshal(m *walk.Meter, u *object.Userdata) (string, *walk.Mismatch)
}

// A jsonWriter keeps a long text in pieces. One slice would leave several times its size
// behind as it grew, and no limit counts that.
type jsonWriter struct {
	*walk.Meter
	inherits bool
	pieces   [][]byte
	tail     []byte
}

const jsonPiece = 256 << 10

func jsonEncode(s *vm.State) Value {
	w := jsonWriter{Meter: &walk.Meter{State: s}}
	if m := w.value(s.CheckAny(1)); m != nil {
		s.Raisef("cannot encode as JSON: %v", m)
	} else if w.pieces == nil {
		return s.NewStringBytes(w.tail)
	}
	text := s.AllocString(w.chargeCopy())
	w.copyTo(text.Bytes())
	return text.Value()
}

// Encode returns v as JSON. If inherits is set, a table also has what it inherits by __index.
func Encode(meter *walk.Meter, v Value, inherits bool) ([]byte, *walk.Mismatch) {
	w := jsonWriter{Meter: meter, inherits: inherits}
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
	w.Charge(int64(n))
	return n
}

func (w *jsonWriter) copyTo(text []byte) {
	for _, piece := range w.pieces {
		text = text[copy(text, piece):]
	}
	copy(text, w.tail)
}

func (w *jsonWriter) value(v Value) *walk.Mismatch {
	w.spill()
	before := len(w.tail)
	v = object.Forwarded(v)
	var goValue GoValue
	if class := object.ClassOf(v); class != nil {
		goValue, _ = class.Binding.(GoValue)
	}
	switch {
	case goValue != nil && !goValue.OwnTable(v.Userdata()).IsNil():
		return w.value(goValue.OwnTable(v.Userdata()))
	case v.IsNil() || v == object.Null:
		w.tail = append(w.tail, "null"...)
	case v.Tag <= object.TagTrue:
		w.tail = strconv.AppendBool(w.tail, v.Truthy())
	case v.Tag == object.TagInt:
		w.tail = strconv.AppendInt(w.tail, v.Int(), 10)
	case v.Tag == object.TagFloat && w.State != nil && w.State.Lua51 && number.SafeBound <= math.Abs(v.Float()) && math.Abs(v.Float()) < 1<<63:
		// It may be an integer from Go or from JSON, and its shortest text would be another.
		w.tail = strconv.AppendInt(w.tail, int64(v.Float()), 10)
	case v.Tag == object.TagFloat && !math.IsInf(v.Float(), 0) && !math.IsNaN(v.Float()):
		text, _ := json.Marshal(v.Float()) // it is finite
		w.tail = append(w.tail, text...)
	case v.Tag == object.TagString:
		return w.string(v.Str().Text())
	case IsDocument(v):
		w.raw(Text(w.State, v))
		return nil
	case goValue != nil:
		text, m := goValue.Marshal(w.Meter, v.Userdata())
		w.raw(text)
		return m
	case vm.TypeOf(v) == object.TagTable:
		return w.table(w.withInherited(v))
	default:
		return walk.Mismatchf("JSON has no %s", walk.Describe(v))
	}
	w.Charge(int64(len(w.tail) - before + 1))
	return nil
}

// raw writes text that is JSON.
func (w *jsonWriter) raw(text string) {
	w.Charge(int64(len(text)))
	for ; len(text) > jsonPiece; text = text[jsonPiece:] {
		w.tail = append(w.tail, text[:jsonPiece]...)
		w.spill()
	}
	w.tail = append(w.tail, text...)
}

func (w *jsonWriter) string(text string) *walk.Mismatch {
	// An escape takes up to six bytes, so a long string goes in pieces.
	const piece = 16 << 10
	if w.Spend(int64(len(text) / walk.ScannedPerStep)); !utf8.ValidString(text) {
		return walk.Mismatchf("string is not UTF-8")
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
		w.Charge(int64(len(w.tail) - before))
	}
	w.tail = append(w.tail, '"')
	w.Charge(3)
	return nil
}

func (w *jsonWriter) table(t *object.Table) *walk.Mismatch {
	if m := w.Enter(t); m != nil {
		return m
	}
	defer w.Leave()
	w.Charge(3)
	if w.LayoutOf(t) == walk.List {
		w.tail = append(w.tail, '[')
		for i, v := range t.Items() {
			if w.Spend(1); i > 0 {
				w.tail = append(w.tail, ',')
			}
			if m := w.value(v); m != nil {
				return m.Under(t, object.Int(int64(i+1)))
			}
		}
		w.tail = append(w.tail, ']')
		return nil
	}
	w.tail = append(w.tail, '{')
	first := true
	for key, v := range w.State.Pairs(t) {
		if w.Spend(1); key.Tag != object.TagString {
			return walk.Mismatchf("table is not a list, and has the key %s, which is not a string", walk.Literal(key)).In(t)
		} else if !first {
			w.tail = append(w.tail, ',')
		}
		first = false
		m := w.string(key.Str().Text())
		if w.tail = append(w.tail, ':'); m == nil {
			m = w.value(v)
		}
		if m != nil {
			return m.Under(t, key)
		}
	}
	w.tail = append(w.tail, '}')
	return nil
}

// withInherited is flatten. It adds what t inherits, if w is to.
func (w *jsonWriter) withInherited(t Value) *object.Table {
	if !w.inherits || t.Tag != object.TagTable || t.Table().Meta == 0 {
		return Flatten(w.Meter, t)
	}
	all := w.State.NewTable(0, 0)
	for _, from := range slices.AppendSeq([]Value{t}, w.Ancestors(t)) {
		for key, v := range w.State.Pairs(Flatten(w.Meter, from)) {
			// A class has its methods and metamethods there too.
			isData := from == t || v.Tag != object.TagFunction && !walk.IsMetamethod(key, v)
			if w.Spend(1); isData && w.State.Get(all, key).IsNil() {
				w.State.Set(all, key, v)
			}
		}
	}
	return all
}
