package ffi

import "github.com/tycho-lua/tycho/internal/stdlib/luajson"

// A Document is JSON that has been validated and indexed. It is one word, a pointer to its root.
type Document struct{ parsed *parsed }

type parsed struct {
	root luajson.Node // first, so that a plan takes the word for a pointer to it
	text string
}

// ParseJSON is ffi.ParseJSON.
func ParseJSON(data []byte) (Document, error) {
	root, text, err := luajson.Parse(data)
	if err != nil {
		return Document{}, err
	}
	return Document{&parsed{*root, text}}, nil
}

// Root returns the value of d, or nil for the zero Document.
func Root(d Document) *luajson.Node {
	if d.parsed == nil {
		return nil
	}
	return &d.parsed.root
}

// String returns the JSON, which for the zero Document is null.
func (d Document) String() string {
	if d.parsed == nil {
		return "null"
	}
	return d.parsed.text
}

// MarshalJSON returns the JSON.
func (d Document) MarshalJSON() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalJSON is ParseJSON, for a Document in a struct that package json decodes.
func (d *Document) UnmarshalJSON(data []byte) (err error) {
	*d, err = ParseJSON(data)
	return err
}
