// Package restoreenv puts back the environment variables that package hideenv has
// blanked. It imports nothing else, so that it runs as soon as objabi has read them.
package restoreenv

import (
	_ "github.com/twitchyliquid64/golang-asm/objabi"

	"github.com/tycho-lua/tycho/jit/internal/asm/hideenv"
)

func init() { hideenv.Restore() }
