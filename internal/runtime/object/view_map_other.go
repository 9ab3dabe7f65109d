//go:build go1.27

package object

// KnowsSmallMaps is false for the releases of Go whose maps have not been compared with view_map.go.
const KnowsSmallMaps = false
