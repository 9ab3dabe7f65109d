package luajson

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho/internal/runtime/vm"
	"github.com/tycho-lua/tycho/internal/walk"
)

const sampleJSON = ` {"a": [1, -0.5e+10, 0E1, true, false, null, []], "b\"\\\/\u00e9\n": {"c": "é"}, "cde": {}} `

func checkJSON(t *testing.T, s *vm.State, text string) error {
	if failure := s.Enter(t.Context(), func() { Validate(s, text) }); failure != nil {
		return failure.Cause
	}
	return nil
}

func newState(limits vm.Limits) *vm.State {
	return vm.NewEngine().NewState(limits)
}

func TestJSONCheckAgreesWithPackageJSON(t *testing.T) {
	s := newState(vm.Limits{})
	compare := func(text string) {
		got := checkJSON(t, s, text)
		if want, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(any))); ok != (got != nil) {
			t.Fatalf("%q gives %v, want %v", text, got, want)
		} else if ok {
			// Under GOEXPERIMENT=jsonv2, package json counts from the start of the token.
			var at int64
			if fmt.Sscanf(got.Error(), "invalid JSON at byte %d", &at); at < want.Offset || at > want.Offset+6 {
				t.Fatalf("%q gives %v, want %v at byte %d", text, got, want, want.Offset)
			}
		}
	}
	for i := range len(sampleJSON) {
		compare(sampleJSON[:i])
		compare(sampleJSON[i:])
		compare(sampleJSON[:i] + sampleJSON[i+1:])
		for _, b := range []byte("\x00\x1f\t \"\\,:[]{}01-+.eEugx\x7f\xff") {
			compare(sampleJSON[:i] + string([]byte{b}) + sampleJSON[i:])
			compare(sampleJSON[:i] + string([]byte{b}) + sampleJSON[i+1:])
		}
	}
}

func TestJSONCheckPausesAnywhere(t *testing.T) {
	s := newState(vm.Limits{})
	for i := range len(sampleJSON) {
		text := strings.Repeat(" ", checkedAtOnce-i) + sampleJSON
		if err := checkJSON(t, s, text); err != nil {
			t.Errorf("with a pause at byte %d: %v", i, err)
		}
		want := fmt.Sprintf("invalid JSON at byte %d: invalid character 'x'", len(text)+1)
		if err := checkJSON(t, s, text+"x"); fmt.Sprint(err) != want {
			t.Errorf("error is %v, want %s", err, want)
		}
	}
}

func TestJSONCheckStopsAtALimit(t *testing.T) {
	const size, limit = 64 * checkedAtOnce, 2000
	for _, form := range [][2]string{{"", " "}, {`"`, "x"}, {`"`, `\n`}, {"", "1"}, {"[", "0,"}, {"[", "[],"}} {
		s := newState(vm.Limits{Steps: limit})
		err := checkJSON(t, s, form[0]+strings.Repeat(form[1], size))
		if !errors.Is(err, vm.ErrSteps) || s.Steps() > limit+checkedAtOnce/walk.ScannedPerStep {
			t.Errorf("%q gives %v after %d steps", form, err, s.Steps())
		}
	}
}
