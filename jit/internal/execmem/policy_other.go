//go:build !darwin || ios

package execmem

// checkPolicy has nothing to ask here: a system that forbids new code refuses the pages.
func checkPolicy() error { return nil }
