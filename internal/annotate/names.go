package annotate

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

var (
	keywords = strings.Fields("and break do else elseif end false for function goto if in local nil not or repeat return then true until while _ENV")
	// visibilities are the words that the server takes for no name after @field.
	visibilities = strings.Fields("public protected private package")
	// reserved has the names of the server's own types, and the words that start one.
	reserved = strings.Fields("any async boolean false fun function integer lightuserdata nil number self string table thread true unknown userdata")
)

func isLetter(r rune) bool { return r == '_' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' }
func isDigit(r rune) bool  { return '0' <= r && r <= '9' }

func isIdentifier(name string) bool {
	return name != "" && isLetter(rune(name[0])) && !slices.Contains(keywords, name) &&
		!strings.ContainsFunc(name, func(r rune) bool { return !isLetter(r) && !isDigit(r) })
}

// className returns name with '_' for all that the name of a class cannot have.
func className(name string) string {
	const longest = 200 // those of nested modules grow with the depth
	name = strings.Map(func(r rune) rune {
		if isLetter(r) || isDigit(r) || r == '.' {
			return r
		}
		return '_'
	}, name[:min(len(name), longest)])
	if name == "" || !isLetter(rune(name[0])) {
		return "_" + name
	}
	return name
}

// newName returns a name like the given one that no class has yet.
func (w *writer) newName(name string) string {
	name = className(name)
	for w.taken[name] {
		name = fmt.Sprintf("%s_%d", name, len(w.taken))
	}
	w.taken[name] = true
	return name
}

// quote returns a literal of text that Lua and the server read alike, on one line.
func quote(text string) string {
	out := []byte{'"'}
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r == '"' || r == '\\' || r == utf8.RuneError || !unicode.IsPrint(r) {
			for _, b := range []byte(text[:size]) {
				out = fmt.Appendf(out, `\%03d`, b)
			}
		} else {
			out = append(out, text[:size]...)
		}
		text = text[size:]
	}
	return string(append(out, '"'))
}
