package bytecode

import "fmt"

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
