package luajson

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/tycho-lua/tycho/internal/runtime/object"
	"github.com/tycho-lua/tycho/internal/runtime/vm"
)

// jsonScalar returns the value of valid JSON that is no object or array.
func jsonScalar(s *vm.State, text string) Value {
	switch text[0] {
	case 'n':
		return object.Nil
	case 't', 'f':
		return object.Bool(text[0] == 't')
	case '"':
		return s.NewString(Unquote(text))
	}
	return jsonNumber(s, text)
}

// Unquote returns the text of a valid JSON string.
func Unquote(quoted string) string {
	if plain := quoted[1 : len(quoted)-1]; !strings.Contains(plain, `\`) && utf8.ValidString(plain) {
		return plain
	}
	var text string
	_ = json.Unmarshal([]byte(quoted), &text) // it is valid
	return text
}

// jsonNumber returns a whole number as an integer however it is written, as nothing is
// left of that once encoding/json has made it a float64.
func jsonNumber(s *vm.State, text string) Value {
	v, ok := parseNumber(text)
	if !ok {
		s.Failf("JSON number %.40s is out of range", text)
	}
	return s.Admitted(v)
}

func parseNumber(text string) (v Value, inRange bool) {
	if strings.IndexByte(text, '.') < 0 { // a failure allocates
		if i, err := strconv.ParseInt(text, 10, 64); err == nil {
			return object.Int(i), true
		}
	}
	// An integer that is too large must not be rounded, unless it is a float written out.
	f, _ := strconv.ParseFloat(text, 64)
	if math.IsInf(f, 0) || !strings.ContainsAny(text, ".eE") && strconv.FormatFloat(f, 'f', -1, 64) != text {
		return v, false
	}
	return object.Normalize(object.Float(f)), true
}

// Number converts a json.Number.
func Number(s *vm.State, text string) Value {
	valid, err := json.Marshal(json.Number(text))
	if err != nil {
		s.Failf("json.Number %.40q is not a number", text)
	}
	return jsonNumber(s, string(valid))
}
