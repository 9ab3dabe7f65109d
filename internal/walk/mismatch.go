package walk

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tycho-lua/tycho/internal/bytecode"
	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// A Mismatch says where and why a Lua value is not what is wanted.
type Mismatch struct {
	Problem string
	Cause   error
	path    []string // innermost first, each as ".name" or "[2]"
	// places are those on the path, innermost first. They are valid until Lua runs.
	places []errorLocation
}

// An errorLocation is table[key], or the whole table if key is nil.
type errorLocation struct {
	table *object.Table
	key   Value
}

// Mismatchf returns a mismatch that has no path yet.
func Mismatchf(format string, args ...any) *Mismatch {
	return &Mismatch{Problem: fmt.Sprintf(format, args...)}
}

// In notes that the fault is in the table t.
func (m *Mismatch) In(t *object.Table) *Mismatch { return m.At(t, object.Nil) }

// At notes that the fault is that t has key.
func (m *Mismatch) At(t *object.Table, key Value) *Mismatch {
	m.places = append(m.places, errorLocation{t, key})
	return m
}

// Under notes that the fault is at t[key].
func (m *Mismatch) Under(t *object.Table, key Value) *Mismatch {
	m.path = append(m.path, Step(key))
	return m.At(t, key)
}

// Step returns the part of a path that goes to key, as in ".name" or "[2]".
func Step(key Value) string {
	if key.Tag == object.TagString && isName(key.Str().Text()) {
		return "." + key.Str().Text()
	}
	return "[" + Literal(key) + "]"
}

// Messages show at most this many bytes of a string, and steps of a path.
const maxShownText, maxShownSteps = 40, 16

func isName(text string) bool {
	return text != "" && len(text) <= maxShownText && !unicode.IsDigit(rune(text[0])) &&
		!strings.ContainsFunc(text, func(r rune) bool { return r != '_' && !unicode.IsLetter(r) && !unicode.IsDigit(r) })
}

func (m *Mismatch) Error() string {
	if len(m.path) == 0 {
		return m.Problem
	}
	path := slices.Clone(m.path)
	slices.Reverse(path)
	if len(path) > maxShownSteps {
		path = append(path[:maxShownSteps], "...")
	}
	return strings.TrimPrefix(strings.Join(path, ""), ".") + ": " + m.Problem
}

// Literal returns v as a script would write it, or its type.
func Literal(v Value) string {
	switch {
	case v.Tag == object.TagString && v.Str().Len > maxShownText:
		return strconv.Quote(v.Str().Text()[:maxShownText]) + "..."
	case v.Tag == object.TagString:
		return strconv.Quote(v.Str().Text())
	case v.IsNumber():
		return string(vm.AppendNumber(nil, v))
	case v.Tag == object.TagTrue || v.Tag == object.TagFalse:
		return strconv.FormatBool(v.Truthy())
	case v == object.Null:
		return "null"
	case object.ClassOf(v) != nil:
		return strings.Clone(object.ClassOf(v).Events[object.EventName].Str().Text())
	}
	return v.Tag.TypeName()
}

// Describe returns v with its type, as in `string "80"`.
func Describe(v Value) string {
	if v.Tag == object.TagString || !v.IsNil() && v.Tag <= object.TagFloat {
		return v.Tag.TypeName() + " " + Literal(v)
	}
	return Literal(v)
}

// Suggest returns ` (did you mean "name"?)` for the name that is closest to key, if
// one is close, and else "".
func Suggest(key Value, names []string) string {
	if key.Tag != object.TagString {
		return ""
	}
	return SuggestName(key.Str().Text(), names)
}

// SuggestName is Suggest for a key that is text.
func SuggestName(key string, names []string) string {
	if len(key) > 2*maxShownText {
		return ""
	}
	fold := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "_", "")) }
	typed := fold(key)
	best, least := "", min(max(len(typed)/3, 1), len(typed)-1, 3)+1
	for _, name := range names {
		if len(name) > 2*len(key)+least { // too far, even if half of it is underscores
			continue
		}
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

// Origin returns the position of the innermost key or constructor on the path that s has on record, or "" and 0.
func (m *Mismatch) Origin(s *vm.State) (source string, line int) {
	for _, p := range m.places {
		if source, line := s.OriginOf(p.table, p.key); line > 0 {
			return bytecode.ShortSource(source), line
		}
	}
	return "", 0
}
