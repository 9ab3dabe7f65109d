package ffi

import "github.com/tycho-lua/tycho/internal/stdlib/luajson"

// Document is what the public one is defined as, so bind knows that by its converting to this.
// It is one word, a pointer to its root.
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

// Text returns the JSON of d.
func Text(d Document) string {
	if d.parsed == nil {
		return "null"
	}
	return d.parsed.text
}
