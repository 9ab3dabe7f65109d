package tycho_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/tycho-lua/tycho"
	"github.com/tycho-lua/tycho/internal/testing/engines"
)

type (
	protocol string
	speed    int
	byteSize int
	retries  struct{ Count, Delay int }

	validated struct {
		Port     int      `json:"port"`
		Protocol protocol `json:"protocol"`
		Speed    speed    `json:"speed"`
		Size     byteSize `json:"size"`
		Retries  *retries `json:"retries"`
	}
)

func (p *protocol) UnmarshalJSON(data []byte) error {
	if *p = protocol(data); *p != `"tcp"` {
		return errors.New("no such protocol")
	}
	return nil
}

func (s *speed) UnmarshalText(text []byte) error {
	if *s = 1; string(text) != "fast" {
		return fmt.Errorf("no speed %q", text)
	}
	return nil
}

func (b *byteSize) UnmarshalText(text []byte) error {
	n, err := strconv.Atoi(strings.Replace(string(text), "k", "000", 1))
	*b = byteSize(n)
	return err
}

func (r *retries) UnmarshalJSON(data []byte) error {
	type plain retries
	*r = retries{Count: 3, Delay: 1}
	return json.Unmarshal(data, (*plain)(r))
}

func TestEvalValidatesAndInherits(t *testing.T) {
	e, cfg := engines.Default(t), tycho.Config{Globals: map[string]any{
		"defaults": &validated{Port: 80, Speed: 1}, "site": map[string]any{"port": 8080.0, "speed": "fast"},
	}}
	for src, want := range map[string]string{
		`return {protocol = "tcp", speed = "fast", size = 512}`: `{"port":0,"protocol":"\"tcp\"","speed":1,"size":512,"retries":null}`,
		`return {protocol = "x"}`:                               `test.lua:1: protocol: want tycho_test.protocol, got string "x": no such protocol`,
		`return {speed = 77}`:                                   `test.lua:1: speed: want tycho_test.speed, got number 77: no speed "77"`,
		`return {speed = 1 + 2^-52}`:                            `test.lua:1: speed: want tycho_test.speed, got number 1.0: no speed "1.0000000000000002"`,

		`return setmetatable({size = "2k"}, {__index = defaults})`:     `{"port":80,"protocol":"","speed":1,"size":2000,"retries":null}`,
		`return setmetatable({}, {__index = site})`:                    `{"port":8080,"protocol":"","speed":1,"size":0,"retries":null}`,
		`return {retries = setmetatable({}, {__index = {Delay = 5}})}`: `{"port":0,"protocol":"","speed":0,"size":0,"retries":{"Count":3,"Delay":5}}`,
	} {
		if got, err := tycho.Eval[validated](t.Context(), e.Program(src), cfg); err != nil {
			wantText(t, err, want)
		} else {
			wantText(t, string(must(json.Marshal(got))), want)
		}
	}
}
