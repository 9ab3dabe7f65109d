package luajson

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

// Validate returns text without the space around it, or raises an error. Only
// what it has passed may go to gjson, which takes any nesting on Go's stack.
func Validate(s *vm.State, text string) string {
	text, err := validate(s, text)
	if err != nil {
		s.Failf("%w", err)
	}
	return text
}

// validate works within the limits of s, if that is not nil.
func validate(s *vm.State, text string) (string, error) {
	c := jsonChecker{text: text, s: s, pauseAt: checkedAtOnce}
	end, ok := c.value(c.space(0))
	if ok {
		end = c.space(end)
	}
	if c.spend(end % checkedAtOnce); !ok || end < len(text) {
		return "", c.fault(end)
	}
	return strings.Trim(text, " \t\r\n"), nil
}

func (c *jsonChecker) spend(bytes int) {
	if c.s != nil {
		c.s.Spend(int64(bytes / walk.ScannedPerStep))
	}
}

// checkedAtOnce is the number of bytes between two looks at the limits.
const checkedAtOnce = 64 << 10

// A jsonChecker validates JSON. The libraries' validators can neither be cancelled
// nor told a depth. Its methods take an offset, and return the one at which they stop.
type jsonChecker struct {
	text    string
	s       *vm.State
	pauseAt int
	depth   int
	// keys has those of the objects that are open, while they are few.
	keys     [3 * fewKeys]string
	numKeys  int
	repeated *string
}

// fewKeys is the most keys of one object that are compared one by one.
const fewKeys = 16

// An objectKeys finds a key that an object repeats. Readers differ in which of the two
// counts, so a rule could allow one and the host act on the other.
type objectKeys struct {
	first int // in jsonChecker.keys
	many  map[string]struct{}
}

// add reports whether key is new.
func (o *objectKeys) add(c *jsonChecker, key string) bool {
	if o.many == nil && c.numKeys < min(o.first+fewKeys, len(c.keys)) {
		isNew := !slices.Contains(c.keys[o.first:c.numKeys], key)
		c.keys[c.numKeys] = key
		c.numKeys++
		return isNew
	}
	if o.many == nil {
		o.many = map[string]struct{}{}
		for _, earlier := range c.keys[o.first:c.numKeys] {
			o.many[earlier] = struct{}{}
		}
	}
	n := len(o.many)
	if o.many[key] = struct{}{}; n%1024 == 0 && c.s != nil {
		c.s.Reserve(int64(n) * 48)
	}
	return len(o.many) > n
}

func (c *jsonChecker) fault(at int) error {
	if c.depth > walk.MaxDepth {
		return fmt.Errorf("JSON is nested more than %d deep", walk.MaxDepth)
	}
	if c.repeated != nil {
		return fmt.Errorf("invalid JSON at byte %d: repeated key %.40q", at+1, *c.repeated)
	}
	// Package json has the words for it, but must read all that comes before.
	if at < checkedAtOnce {
		err := json.Unmarshal([]byte(c.text[:min(at+1, len(c.text))]), new(struct{}))
		if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
			return fmt.Errorf("invalid JSON at byte %d: %w", min(at+1, len(c.text)), syntax)
		}
	}
	if at == len(c.text) {
		return fmt.Errorf("invalid JSON at byte %d: unexpected end of JSON input", at)
	}
	return fmt.Errorf("invalid JSON at byte %d: invalid character %q", at+1, c.text[at])
}

// at returns the byte at i, or 0, which is valid nowhere.
func (c *jsonChecker) at(i int) byte {
	if uint(i) < uint(len(c.text)) {
		return c.text[i]
	}
	return 0
}

// Classes of bytes.
const (
	jsonSpace = 1 << iota
	jsonDigit
	jsonHex
	jsonPlain  // stands for itself in a string
	jsonEscape // may follow a backslash, but for u
)

var jsonClasses = func() (classes [256]uint8) {
	for class, members := range map[uint8]string{
		jsonSpace: " \t\r\n", jsonDigit: "0123456789", jsonHex: "0123456789abcdefABCDEF", jsonEscape: `"\/bfnrt`,
	} {
		for _, b := range members {
			classes[b] |= class
		}
	}
	for b := ' '; b < 256; b++ {
		if b != '"' && b != '\\' {
			classes[b] |= jsonPlain
		}
	}
	return classes
}()

// skip passes the bytes of a class. All loops go through it, so it sees to the limits.
func (c *jsonChecker) skip(i int, class uint8) int {
	for {
		piece := c.text[:min(len(c.text), c.pauseAt)]
		for uint(i) < uint(len(piece)) && jsonClasses[piece[i]]&class != 0 {
			i++
		}
		if i < c.pauseAt {
			return i
		}
		c.pauseAt += checkedAtOnce
		c.spend(checkedAtOnce)
	}
}

func (c *jsonChecker) space(i int) int {
	if i < c.pauseAt && c.at(i) > ' ' {
		return i
	}
	return c.skip(i, jsonSpace)
}

func (c *jsonChecker) value(i int) (end int, ok bool) {
	switch c.at(i) {
	case '"':
		return c.string(i)
	case '[':
		return c.container(i, ']')
	case '{':
		return c.container(i, '}')
	case 't':
		return c.word(i, "true")
	case 'f':
		return c.word(i, "false")
	case 'n':
		return c.word(i, "null")
	}
	return c.number(i)
}

func (c *jsonChecker) container(i int, closer byte) (end int, ok bool) {
	if c.depth++; c.depth > walk.MaxDepth {
		return i, false
	}
	i = c.space(i + 1)
	keys := objectKeys{first: c.numKeys}
	for more := c.at(i) != closer; more; {
		if closer == '}' {
			start := i
			if i, ok = c.string(i); !ok {
				return i, false
			}
			key := c.text[start+1 : i-1]
			if !isSimple(key) {
				key = Unquote(c.text[start:i])
			}
			if !keys.add(c, key) {
				c.repeated = new(key)
				return start, false
			}
			if i = c.space(i); c.at(i) != ':' {
				return i, false
			}
			i = c.space(i + 1)
		}
		if i, ok = c.value(i); !ok {
			return i, false
		}
		i = c.space(i)
		if more = c.at(i) == ','; more {
			i = c.space(i + 1)
		} else if c.at(i) != closer {
			return i, false
		}
	}
	c.depth, c.numKeys = c.depth-1, keys.first
	return i + 1, true
}

// isSimple reports whether the inside of a JSON string is ASCII without an escape.
func isSimple(text string) bool {
	for _, b := range []byte(text) {
		if b == '\\' || b >= utf8.RuneSelf {
			return false
		}
	}
	return true
}

func (c *jsonChecker) string(i int) (end int, ok bool) {
	if c.at(i) != '"' {
		return i, false
	}
	for {
		switch i = c.skip(i+1, jsonPlain); {
		case c.at(i) == '"':
			return i + 1, true
		case c.at(i) != '\\':
			return i, false
		}
		class, n := uint8(jsonEscape), 1
		if c.at(i+1) == 'u' {
			i, class, n = i+1, jsonHex, 4
		}
		for range n {
			if i++; jsonClasses[c.at(i)]&class == 0 {
				return i, false
			}
		}
	}
}

func (c *jsonChecker) word(i int, word string) (end int, ok bool) {
	for n := range len(word) {
		if c.at(i+n) != word[n] {
			return i + n, false
		}
	}
	return i + len(word), true
}

func (c *jsonChecker) number(i int) (end int, ok bool) {
	if c.at(i) == '-' {
		i++
	}
	if c.at(i) == '0' {
		i, ok = i+1, true
	} else {
		i, ok = c.digits(i)
	}
	if ok && c.at(i) == '.' {
		i, ok = c.digits(i + 1)
	}
	if ok && c.at(i)|0x20 == 'e' {
		if i++; c.at(i) == '+' || c.at(i) == '-' {
			i++
		}
		i, ok = c.digits(i)
	}
	return i, ok
}

func (c *jsonChecker) digits(i int) (end int, ok bool) {
	end = c.skip(i, jsonDigit)
	return end, end > i
}
