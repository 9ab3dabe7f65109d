package save

import (
	"bytes"

	"github.com/tycho-lua/tycho/internal/bytecode"
)

// Seal and Unseal let tests get past the checksums.

func Seal(code, data []byte) []byte { return seal(bytecode.Lua54, code, data) }

func Unseal(file []byte) (code, data []byte, err error) {
	return unseal(bytes.NewReader(file), bytecode.Lua54, effective(0))
}
