package interp

import _ "embed"

//go:embed arm64.bin
var generated []byte
