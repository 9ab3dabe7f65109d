package debugger

import (
	"fmt"
	"iter"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/stackmap"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// Browsing runs none of the script's code: tables and views are read raw.

// pairs yields the pairs of a table or a view. The caller must run no Lua between them.
func pairs(s *host.Isolate, v object.Value) iter.Seq2[object.Value, object.Value] {
	if !hasPairs(v) {
		return func(func(key, value object.Value) bool) {}
	}
	return s.RawPairs(v)
}

func hasPairs(v object.Value) bool { return vm.TypeOf(v) == object.TagTable }

// Fields returns at most limit of the pairs of v, after the first skip. Other values
// than tables, Go values and JSON views have none.
func (stop *Stop) Fields(v host.Value, skip, limit int) (fields []Variable, err error) {
	err = stop.inspect(func(s *host.Isolate) {
		container := s.Root(s.Import(v))
		stop.export(container) // for the assignments
		for key, value := range pairs(s, container) {
			if len(fields) >= limit {
				break
			} else if skip > 0 {
				skip--
				continue
			}
			kept := stop.export(key)
			fields = append(fields, stop.variable(keyName(s, key), value, func(to object.Value) {
				s.RawSet(container, s.Import(kept), to)
			}))
		}
	})
	return fields, err
}

// Metatable returns the metatable of a table, or nil.
func (stop *Stop) Metatable(v host.Value) (meta host.Value, err error) {
	err = stop.inspect(func(s *host.Isolate) {
		if v := s.Import(v); v.Tag == object.TagTable && v.Table().Meta != 0 && v.Table().Flags&object.Forwards == 0 {
			meta = stop.export(s.Metatable(v).Value())
		}
	})
	return meta, err
}

// A Description is a value as a person is shown it.
type Description struct {
	Text, Type string
	HasFields  bool
}

// Describe describes v, with at most room bytes of a string.
func (stop *Stop) Describe(v host.Value, room int) (d Description, err error) {
	if v.Tag() == object.TagString {
		return Description{Text: quote(v.Text(), room), Type: "string"}, nil
	}
	err = stop.inspect(func(s *host.Isolate) { d = describe(s, s.Import(v)) })
	return d, err
}

func describe(s *host.Isolate, v object.Value) Description {
	d := Description{Text: brief(s, v), Type: strings.Clone(s.TypeName(v)), HasFields: hasPairs(v)}
	if class := object.ClassOf(v); class != nil && !class.Events[object.EventToString].IsNil() {
		if text := vm.First(s.Call(class.Events[object.EventToString], v)); text.Tag == object.TagString {
			d.Text += " " + strings.Join(strings.Fields(clip(text.Str().Text(), previewLength)), " ")
		}
	} else if class != nil && d.HasFields {
		d.Text += " " + preview(s, v)
	} else if d.HasFields {
		d.Text = preview(s, v)
	}
	return d
}

const previewLength, briefString = 80, 40

// preview returns the first pairs of v, as a constructor.
func preview(s *host.Isolate, v object.Value) string {
	var items []string
	length := 0
	for key, value := range pairs(s, v) {
		if length > previewLength {
			items = append(items, "…")
			break
		}
		item := brief(s, value)
		if key != object.Int(int64(len(items)+1)) {
			item = keyName(s, key) + " = " + item
		}
		items, length = append(items, item), length+len(item)+2
	}
	return "{" + strings.Join(items, ", ") + "}"
}

// keyName returns key as a constructor would have it, as in x or [1].
func keyName(s *host.Isolate, key object.Value) string {
	if key.Tag == object.TagString {
		if text := key.Str().Text(); text != "" && word().FindString(text) == text {
			return strings.Clone(text)
		}
		return "[" + quote(key.Str().Text(), 5*briefString) + "]"
	}
	return "[" + brief(s, key) + "]"
}

// brief describes v without looking into it.
func brief(s *host.Isolate, v object.Value) string {
	switch {
	case v.Tag == object.TagFalse || v.Tag == object.TagTrue:
		return strconv.FormatBool(v.Truthy())
	case v.IsNumber():
		return string(s.AppendNumber(nil, v))
	case v.Tag == object.TagString:
		return quote(v.Str().Text(), briefString)
	case v.Tag == object.TagTable:
		return "{…}"
	case v.Tag == object.TagFunction:
		return "function " + stackmap.Name(v.Closure().Proto())
	case v.Tag == object.TagThread:
		return "coroutine (" + s.StatusName(v.Thread()).Text() + ")"
	case v == object.Value{Tag: object.TagLight}:
		return "null"
	}
	return strings.Clone(s.TypeName(v))
}

// clip returns at most room bytes of text, without splitting a character, and an
// ellipsis if that is not all.
func clip(text string, room int) string {
	if len(text) <= room {
		return text
	}
	for end := max(room-utf8.UTFMax, 0); room > end && !utf8.RuneStart(text[room]); {
		room--
	}
	return text[:room] + "…"
}

// quote returns text as a Lua literal.
func quote(text string, room int) string {
	out := []byte{'"'}
	for text = clip(text, room); text != ""; {
		r, size := utf8.DecodeRuneInString(text)
		switch i := strings.IndexRune("\"\\\n\r\t", r); {
		case i >= 0:
			out = append(out, '\\', `"\nrt`[i])
		case unicode.IsPrint(r) && (r != utf8.RuneError || size > 1):
			out = append(out, text[:size]...)
		default:
			for _, c := range []byte(text[:size]) {
				out = fmt.Appendf(out, `\x%02X`, c)
			}
		}
		text = text[size:]
	}
	return string(append(out, '"'))
}
