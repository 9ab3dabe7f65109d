package interp

import _ "embed"

//go:embed amd64.bin
var generated []byte
