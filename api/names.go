package api

// Names lets a save refer to the Go values that Config does not hold, such as an entity
// that was the argument of a call.
type Names interface {
	// Name returns the name of v, if it has one. v is a pointer to a struct, an array or a slice
	// that is in the host's memory, and otherwise the map, the function or the value itself, so it
	// may not be comparable. If v has no name, Name is asked about what v is a field or an item of.
	Name(v any) (name string, ok bool)
	// Value returns what name stands for. It is converted as a value of Config.Globals is, so
	// scripts can write to it only if it comes in an ffi.Ref. A forged save can ask for any name.
	Value(name string) (any, error)
}
