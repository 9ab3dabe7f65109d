//go:build go1.27 || !(amd64 || arm64)

package goabi

const known = false
