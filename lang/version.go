package lang

import "github.com/tycho-lua/tycho/internal/bytecode"

// A Version is a version of Lua: its syntax, its numbers and its library.
type Version bytecode.Version

// The versions. Each follows a release of reference Lua: 5.4.8, 5.1.5 and 5.5.0.
const (
	Lua54 = Version(bytecode.Lua54) // the zero value
	Lua51 = Version(bytecode.Lua51)
	Lua55 = Version(bytecode.Lua55)
)

// String returns v as _VERSION has it, such as "Lua 5.4".
func (v Version) String() string { return bytecode.Version(v).String() }

// Check is the function [Check] for source in this version of Lua.
func (v Version) Check(name string, src []byte) error {
	source := bytecode.File(name, src)
	source.Version = bytecode.Version(v)
	return Parse(source, nil)
}
