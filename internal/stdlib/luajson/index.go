package luajson

import (
	"strings"

	"github.com/tycho-lua/tycho/internal/runtime/object"
)

// A Node is a value of a document that Parse has indexed. Nothing changes it afterwards, so
// any number of States and goroutines may read it.
type Node struct {
	// Key is its name, if it is the member of an object.
	Key string
	// Text is what a string stands for, and the JSON of any other value.
	Text string
	// Value is nil, a boolean or a number. For a string, an object or an array it has only the
	// tag, which for those two is TagTable. A number that is out of range has TagDead.
	Value Value
	*Members
}

// Members is the contents of an object or an array.
type Members struct {
	List  []Node
	byKey map[string]int32 // of an object with more than fewKeys
}

// IsArray reports whether n is an array.
func (n *Node) IsArray() bool { return n.Members != nil && n.Text[0] == '[' }

// Find returns the position in an object of the member with the key, or -1.
func (m *Members) Find(key string) int {
	if m.byKey != nil {
		return int(m.byKey[key]) - 1
	}
	for i := range m.List {
		// The first bytes tell most keys apart without a call.
		if k := m.List[i].Key; len(k) == len(key) && (k == "" || k[0] == key[0]) && k == key {
			return i
		}
	}
	return -1
}

// Parse validates a copy of data, as Validate does, and indexes all of it. It also returns
// the copy, without a byte order mark or the space around it.
func Parse(data []byte) (root *Node, text string, err error) {
	if text, err = validate(nil, strings.TrimPrefix(string(data), "\ufeff")); err != nil {
		return nil, "", err
	}
	p := indexer{text: text, open: make([]Node, 0, min(len(text)/2, 24))}
	return new(p.value()), text, nil
}

// An indexer reads valid JSON.
type indexer struct {
	text string
	at   int
	open []Node // the members so far of the objects and arrays that it is inside
}

// next passes white space and separators, and returns the byte after them.
func (p *indexer) next() byte {
	for c := p.text[p.at]; c <= ' ' || c == ',' || c == ':'; c = p.text[p.at] {
		p.at++
	}
	return p.text[p.at]
}

func (p *indexer) value() Node {
	first := p.next()
	start := p.at
	switch first {
	case '"':
		return Node{Text: p.string(), Value: Value{Tag: object.TagString}}
	case '{', '[':
		members := p.members(first == '{')
		return Node{Text: p.text[start:p.at], Value: Value{Tag: object.TagTable}, Members: members}
	}
	for p.at < len(p.text) && p.text[p.at] > ' ' && p.text[p.at] != ',' && p.text[p.at]|0x20 != '}' {
		p.at++
	}
	n := Node{Text: p.text[start:p.at]}
	switch first {
	case 'n':
	case 't', 'f':
		n.Value = object.Bool(first == 't')
	default:
		var ok bool
		if n.Value, ok = parseNumber(n.Text); !ok {
			n.Value = Value{Tag: object.TagDead}
		}
	}
	return n
}

func (p *indexer) string() string {
	start := p.at
	for closed := false; !closed; {
		p.at += 1 + strings.IndexByte(p.text[p.at+1:], '"')
		backslashes := p.at - len(strings.TrimRight(p.text[:p.at], `\`))
		closed = backslashes%2 == 0
	}
	p.at++
	return Unquote(p.text[start:p.at])
}

func (p *indexer) members(isObject bool) *Members {
	first := len(p.open)
	for p.at++; p.next()|0x20 != '}'; { // or ']'
		var key string
		if isObject {
			key = p.string()
		}
		n := p.value()
		n.Key = key
		p.open = append(p.open, n)
	}
	p.at++
	m := &Members{List: append([]Node(nil), p.open[first:]...)}
	if p.open = p.open[:first]; isObject && len(m.List) > fewKeys {
		m.byKey = make(map[string]int32, len(m.List))
		for i := range m.List {
			m.byKey[m.List[i].Key] = int32(i + 1)
		}
	}
	return m
}
