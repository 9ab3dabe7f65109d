// Package ffi declares the types that the public package ffi exports as aliases, and
// documents. Package bind has to recognise them, and cannot import a package that
// imports it. This one has the same name so that messages and %T say "ffi.JSON".
package ffi

// JSON is a document that scripts read in place.
type JSON []byte

// A Module converts to a table of its members.
type Module map[string]any

// Yield suspends the coroutine that called the Go function that returns it.
type Yield struct{ Value any }
