package ffi

import types "github.com/tycho-lua/tycho/internal/ffi"

// A Document is JSON that scripts read as they do [JSON], but that [ParseJSON] has validated
// and indexed for all of them. It never changes, so any number of rules, States and goroutines
// may read it. The zero Document is null.
type Document types.Document

// ParseJSON returns a Document of a copy of data. Invalid JSON, a repeated key, or nesting
// more than 1,000 deep is an error, and a byte order mark is skipped. The index takes about
// 60 bytes for each value.
func ParseJSON(data []byte) (Document, error) {
	d, err := types.ParseJSON(data)
	return Document(d), err
}

// String returns the JSON, without the space around it.
func (d Document) String() string { return types.Text(types.Document(d)) }

// MarshalJSON returns the JSON.
func (d Document) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSON is [ParseJSON], for a Document in a value that package json decodes.
func (d *Document) UnmarshalJSON(data []byte) (err error) {
	*d, err = ParseJSON(data)
	return err
}
