package bind

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tycho-lua/tycho/api"
	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/host"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A mismatch says where and why a Lua value is not the Go value that is wanted.
type mismatch struct {
	problem string
	cause   error
	path    []string // innermost first, each as ".name" or "[2]"
	// places are those on the path, innermost first. They are valid until Lua runs.
	places []faultPlace
}

// A faultPlace is table[key], or the whole table if key is nil.
type faultPlace struct {
	table *object.Table
	key   Value
}

func mismatchf(format string, args ...any) *mismatch {
	return &mismatch{problem: fmt.Sprintf(format, args...)}
}

// in notes that the fault is in the table t.
func (m *mismatch) in(t *object.Table) *mismatch { return m.at(t, object.Nil) }

// at notes that the fault is that t has key.
func (m *mismatch) at(t *object.Table, key Value) *mismatch {
	m.places = append(m.places, faultPlace{t, key})
	return m
}

// under notes that the fault is at t[key].
func (m *mismatch) under(t *object.Table, key Value) *mismatch {
	step := "[" + literal(key) + "]"
	if key.Tag == object.TagString && isName(key.Str().Text()) {
		step = "." + key.Str().Text()
	}
	m.path = append(m.path, step)
	return m.at(t, key)
}

// Messages show at most this many bytes of a string, and steps of a path.
const maxShownText, maxShownSteps = 40, 16

func isName(text string) bool {
	return text != "" && len(text) <= maxShownText && !unicode.IsDigit(rune(text[0])) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func (m *mismatch) Error() string {
	if len(m.path) == 0 {
		return m.problem
	}
	path := slices.Clone(m.path)
	slices.Reverse(path)
	if len(path) > maxShownSteps {
		path = append(path[:maxShownSteps], "...")
	}
	return strings.TrimPrefix(strings.Join(path, ""), ".") + ": " + m.problem
}

// public returns m as the error of a host's call, with the position of the
// innermost key or constructor that s has on record. s may be nil.
func (m *mismatch) public(s *host.Isolate) *api.Error {
	e := &api.Error{Message: m.Error(), Cause: m.cause}
	for _, p := range m.places {
		if source, line := s.OriginOf(p.table, p.key); line > 0 {
			e.Source, e.Line = bytecode.ShortSource(source), line
			e.Message = fmt.Sprintf("%s:%d: %s", e.Source, e.Line, e.Message)
			break
		}
	}
	return e
}

// literal returns v as a script would write it, or its type.
func literal(v Value) string {
	switch {
	case v.Tag == object.TagString && v.Str().Len > maxShownText:
		return strconv.Quote(v.Str().Text()[:maxShownText]) + "..."
	case v.Tag == object.TagString:
		return strconv.Quote(v.Str().Text())
	case v.IsNumber():
		return string(vm.AppendNumber(nil, v))
	case v.Tag == object.TagTrue || v.Tag == object.TagFalse:
		return strconv.FormatBool(v.Truthy())
	case v == null:
		return "null"
	case object.ClassOf(v) != nil:
		return strings.Clone(object.ClassOf(v).Events[object.EventName].Str().Text())
	}
	return v.Tag.TypeName()
}

// describe returns v with its type, as in `string "80"`.
func describe(v Value) string {
	if v.Tag == object.TagString || !v.IsNil() && v.Tag <= object.TagFloat {
		return v.Tag.TypeName() + " " + literal(v)
	}
	return literal(v)
}

// suggest returns ` (did you mean "name"?)` for the name that is closest to key, if
// one is close, and else "".
func suggest(key Value, names []string) string {
	if key.Tag != object.TagString || key.Str().Len > 2*maxShownText {
		return ""
	}
	fold := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "_", "")) }
	typed := fold(key.Str().Text())
	best, least := "", min(max(len(typed)/3, 1), len(typed)-1, 3)+1
	for _, name := range names {
		if d := editDistance(typed, fold(name)); d < least {
			best, least = name, d
		}
	}
	if best == "" {
		return ""
	}
	return fmt.Sprintf(" (did you mean %q?)", best)
}

// editDistance counts the insertions, deletions, substitutions and swaps of
// neighbours that turn a into b.
func editDistance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			row[j+1] = min(old[j+1], row[j], old[j]) + 1
			if a[i] == b[j] {
				row[j+1] = min(row[j+1], old[j])
			} else if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
