// Package hideenv keeps golang-asm from ending the process at start-up.
//
// That library's package objabi reads five variables of the Go toolchain as it is
// initialized, and exits on a value that Go 1.15 did not have, such as
// GOARM=7,softfloat. This package blanks such values before objabi is initialized, and
// package restoreenv puts them back right after.
//
// No import can order this package before objabi, but the language does: of the
// packages whose imports are initialized, the first by import path goes next. objabi
// waits for log. This package sorts before log, so it goes first as long as it imports
// nothing that log does not.
package hideenv

import (
	_ "fmt" // Waiting for it lets more of the host's packages go before this one.
	"os"
)

// hidden has the values that init has blanked, by name.
var hidden = map[string]string{}

func init() {
	hideUnless("GOARM", "5", "6", "7")
	hideUnless("GOMIPS", "hardfloat", "softfloat")
	hideUnless("GOMIPS64", "hardfloat", "softfloat")
	hideUnless("GOPPC64", "power8", "power9")
	hideUnless("GOWASM", "satconv", "signext", "satconv,signext", "signext,satconv")
}

// hideUnless leaves a value alone if objabi accepts it, because an unrelated package
// may be initialized while the others are hidden.
func hideUnless(name string, accepted ...string) {
	value := os.Getenv(name)
	for _, a := range append(accepted, "") {
		if value == a {
			return
		}
	}
	hidden[name] = value
	os.Setenv(name, "")
}

// Restore puts the values back. It is for the init function of package restoreenv.
func Restore() {
	for name, value := range hidden {
		os.Setenv(name, value)
	}
}
