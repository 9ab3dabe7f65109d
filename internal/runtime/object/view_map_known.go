//go:build !go1.27

package object

// KnowsSmallMaps says that this release of Go lays out a small map as view_map.go describes.
// That is internal/runtime/maps in Go's source, and a test compares the two.
const KnowsSmallMaps = true
