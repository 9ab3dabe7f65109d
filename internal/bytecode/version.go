package bytecode

import (
	"fmt"
	"strings"
)

// A Version is a version of Lua. The front end and the library settle what it means:
// they choose the instructions and the builtins, so that no fast path has to ask.
type Version uint8

const (
	Lua54 Version = iota
	Lua51
	Lua55

	NumVersions
)

// Byte returns v as dumps and saves record it, with a digit in each half.
func (v Version) Byte() byte { return [NumVersions]byte{Lua54: 0x54, Lua51: 0x51, Lua55: 0x55}[v] }

// Number returns v as in "5.4".
func (v Version) Number() string { return v.String()[len("Lua "):] }

// String returns v as _VERSION has it.
func (v Version) String() string {
	if v >= NumVersions {
		return fmt.Sprintf("Version(%d)", uint8(v))
	}
	return [NumVersions]string{Lua54: "Lua 5.4", Lua51: "Lua 5.1", Lua55: "Lua 5.5"}[v]
}

// Accept returns nil if recorded is the Byte of v. Otherwise its error says which version
// the thing called what is of.
func (v Version) Accept(what string, recorded byte) error {
	if recorded == v.Byte() {
		return nil
	}
	return fmt.Errorf("%s is of Lua %d.%d, and this Engine runs %s", what, recorded>>4, recorded&15, v)
}

// Remedy55 is the advice for a host whose Engine is given source of Lua 5.5.
const Remedy55 = "set Options.Language to lang.Lua55"

// Env51 names the environment of a function of Lua 5.1, in which _ENV is a name like any other.
// It is the first upvalue of every function, used or not, since getfenv can ask any.
const Env51 = "(environment)"

// ShortSource is the function of that name for the messages of v.
func (v Version) ShortSource(source string) string {
	if v == Lua51 {
		return ShortSource51(source, 60)
	}
	return ShortSource(source)
}

// ShortSource returns the name of p's chunk as messages show it.
func (p *Proto) ShortSource() string { return p.Version.ShortSource(p.Source) }

// ShortSource51 is ShortSource for Lua 5.1, which has a buffer of the given size for it.
func ShortSource51(source string, size int) string {
	const dots, maxPath = "...", 2048
	if !strings.HasPrefix(source, "@") {
		source = source[:min(len(source), size)] // the rest cannot show
	} else if len(source) > 2*maxPath {
		source = "@" + source[len(source)-maxPath:]
	}
	source, _, _ = strings.Cut(source, "\x00")
	if label, ok := strings.CutPrefix(source, "="); ok {
		return label[:min(len(label), size-1)]
	}
	if file, ok := strings.CutPrefix(source, "@"); ok {
		if room := size - 8; len(file) > room {
			return dots + file[len(file)-room:]
		}
		return file
	}
	if end := min(strings.IndexAny(source+"\n", "\r\n"), size-17); end < len(source) {
		source = source[:end] + dots
	}
	return `[string "` + source + `"]`
}
