package plan

import (
	"errors"
	"unsafe"

	"github.com/tycho-lua/tycho/internal/stdlib/pattern"
	"github.com/tycho-lua/tycho/internal/walk"
)

func (m *machine) stringFunction(f builtin, args []value) value {
	x := args[0]
	switch {
	case !x.is(kindString):
	case f == fnLen:
		return integer(x.n)
	case f == fnLower:
		return m.flipCase(x.text(), 'A')
	case f == fnUpper:
		return m.flipCase(x.text(), 'a')
	case len(args) == 2 && args[1].is(kindInt):
		return m.substring(x.text(), args[1].n, -1)
	case len(args) == 3 && args[1].is(kindInt) && args[2].is(kindInt):
		return m.substring(x.text(), args[1].n, args[2].n)
	}
	return value{}
}

// flipCase changes the case of the 26 letters from a on. It copies s only if it has one.
func (m *machine) flipCase(s string, a byte) value {
	if !m.spend(int64(len(s) / walk.ScannedPerStep)) {
		return value{}
	}
	var flipped []byte
	for i := range len(s) {
		if s[i]-a >= 26 {
			continue
		} else if flipped == nil && !m.allocate(len(s)) {
			return value{}
		} else if flipped == nil {
			flipped = []byte(s)
		}
		flipped[i] ^= 0x20
	}
	if flipped != nil {
		s = unsafe.String(&flipped[0], len(s))
	}
	return text(s)
}

// substring takes positions as string.sub does.
func (m *machine) substring(s string, i, j int64) value {
	n := int64(len(s))
	if i < 0 {
		i += n + 1
	}
	if j < 0 {
		j += n + 1
	}
	if i, j = max(i, 1), min(j, n); i > j {
		return text("")
	}
	m.scan(j - i + 1)
	return text(s[i-1 : j])
}

var errLongSearch = errors.New("the search is left to a State, which can be cancelled")

// search is string.find or string.match, from the start of a string.
func (m *machine) search(f builtin, constant unsafe.Pointer, args, results []value) bool {
	if len(args) < 2 || !args[0].is(kindString) || !args[1].is(kindString) {
		return false
	}
	subject, p := args[0].text(), (*pattern.Pattern)(constant)
	matcher := pattern.Matcher{Hook: func(int) error { return errLongSearch }}
	var found bool
	var err error
	if p == nil {
		found, err = matcher.FindPlain(args[1].text(), subject, 0)
	} else {
		found, err = matcher.Find(p, subject, 0, -1)
	}
	// A State also charges for compiling a long pattern.
	if err != nil || !m.spend(int64(matcher.TakeWork())/16+args[1].n/2) {
		return false
	} else if !found {
		return deliver(results)
	}
	var room [2 + maxCaptures]value
	values := room[:0]
	if f == fnFind {
		values = append(values, integer(int64(matcher.Start)+1), integer(int64(matcher.End)))
	}
	for i := 0; p != nil && i < matcher.Values() && (f == fnMatch || p.Captures() > 0); i++ {
		c, err := matcher.Capture(i)
		if err != nil || c.Position || !m.scan(int64(c.End-c.Start)) {
			return false
		}
		values = append(values, text(subject[c.Start:c.End]))
	}
	return deliver(results, values...)
}

const maxCaptures = 4
