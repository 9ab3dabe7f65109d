//go:build (amd64 || arm64) && (linux || windows || (darwin && !ios))

package jit

import "testing"

// LimitProgramCode sets the quota of each Program in the Engines that t makes.
func LimitProgramCode(t *testing.T, bytes int64) {
	was := maxProgramCode
	t.Cleanup(func() { maxProgramCode = was })
	maxProgramCode = bytes
}
