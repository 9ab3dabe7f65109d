//go:build !linux || android || !(amd64 || arm64)

package execmem

import "errors"

// canReplace is false where pages cannot be exchanged under running threads. Android could,
// but lacks the barrier that must follow.
const canReplace = false

func replace([]byte, int, []byte) error { return errors.ErrUnsupported }
